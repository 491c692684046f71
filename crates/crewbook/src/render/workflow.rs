use std::fmt::Write;

use crewbook_app::workflows::Rehearsal;
use crewbook_folder::text;
use crewbook_folder::workflow::{self, Severity, Step, Then, Workflow};

use crate::output::{BAD, BOLD, DIM, GOOD, PLAIN, Printout, WARN};

pub(crate) fn workflows(out: &mut Printout, pages: &[workflow::WorkflowFile]) {
    if pages.is_empty() {
        out.line(PLAIN, "There are no workflows. `crewbook workflow new NAME` starts one.");
    }
    for found in pages {
        let values: String =
            found.workflow.placeholders().iter().map(|key| format!(" {key}=…")).collect();
        out.put(BOLD, &found.workflow.name).put(DIM, values);
        out.line(BAD, if found.is_sound() { "" } else { "  has errors" })
            .line(PLAIN, format_args!("  {}", found.workflow.trigger));
    }
}

pub(crate) fn workflow(out: &mut Printout, found: &workflow::WorkflowFile) {
    let Workflow { title, trigger, automation, steps, .. } = &found.workflow;
    out.line(BOLD, title).line(DIM, format_args!("Trigger: {trigger}"));
    if *automation {
        out.line(WARN, "It asks for the automation protocol, which counts once you trust it.");
    }
    steps.iter().for_each(|each| step(out.end(), each));
    out.end();
    for problem in &found.problems {
        out.put(DIM, format_args!("{}:{}: ", found.file, problem.line));
        out.put(if problem.severity == Severity::Error { BAD } else { WARN }, problem.severity)
            .line(PLAIN, format_args!(": {}", problem.message));
    }
    for point in workflow::WorkflowFile::POINTS {
        let (style, mark) = match found
            .problems
            .iter()
            .filter(|problem| problem.point == point)
            .map(|problem| problem.severity)
            .min()
        {
            None => (GOOD, '✓'),
            Some(Severity::Warning) => (WARN, '!'),
            Some(Severity::Error) => (BAD, '✗'),
        };
        out.put(style, format_args!("{mark} {point}"))
            .put(PLAIN, if ["errors", "version"].contains(&point) { "\n" } else { "  " });
    }
}

fn step(out: &mut Printout, step: &Step) {
    out.put(
        BOLD,
        format_args!("{}. {}", step.number, if step.gate { "You, at a gate" } else { &step.role }),
    )
    .line(DIM, format_args!("  {}", step.title));
    let mut detail = |label: &str, text: String| {
        if !text.is_empty() {
            out.put(DIM, format_args!("   {label:<8}")).line(PLAIN, text);
        }
    };
    detail("after", text::list(&step.after));
    detail("if", text::list(&step.condition));
    detail("each", text::list(step.each()));
    detail("reads", text::list(&step.reads));
    for output in &step.writes {
        let fields = if output.fields.is_empty() {
            String::new()
        } else {
            format!(", with {}", text::list(&output.fields))
        };
        detail(
            if output.appends { "adds to" } else { "writes" },
            format!("{}{fields}", output.path),
        );
    }
    detail("skills", text::list(&step.skills));
    detail("check", text::list(&step.check));
    detail(
        "review",
        text::list(step.review.iter().map(|review| {
            format!("{}, at most {}", review.role, text::count(review.rounds, "round"))
        })),
    );
    if let Some(repeat) = &step.repeat {
        let until = repeat.until.as_ref().map_or("done".to_owned(), ToString::to_string);
        detail(
            "repeats",
            format!(
                "from step {} until {until}, at most {}",
                repeat.from,
                text::count(repeat.rounds, "round")
            ),
        );
    }
    step.responses
        .iter()
        .for_each(|(failure, response)| detail("on", format!("{failure}: {response}")));
}

pub(crate) fn rehearsal(out: &mut Printout, rehearsal: &Rehearsal) {
    for each in &rehearsal.steps {
        step(out, &each.step);
        each.brief
            .lines()
            .filter(|_| !each.step.gate)
            .for_each(|line| _ = out.put(DIM, "   │ ").line(PLAIN, line));
        out.end();
    }
    rehearsal.missing.iter().for_each(|missing| _ = out.line(WARN, missing));
    out.line(PLAIN, "This was a dry run. No model was called, and nothing was changed.");
}

pub(crate) fn mermaid(workflow: &Workflow) -> String {
    // Mermaid's own escapes, for whatever could end a label or be taken for markup.
    let inert =
        |words: &str| {
            text::headline(words, 60)
                .chars()
                .map(|c| {
                    if "\"#<>&`|".contains(c) {
                        format!("#{};", u32::from(c))
                    } else {
                        c.to_string()
                    }
                })
                .collect::<String>()
        };
    let mut graph = "flowchart TD\n".to_owned();
    for step @ Step { number, .. } in &workflow.steps {
        let (label, (open, close)) = (
            inert(&format!("{number}. {} {}", step.title, format_args!("({})", step.role))),
            if step.gate { ('{', '}') } else { ('[', ']') },
        );
        let _ = writeln!(graph, "    s{number}{open}\"{label}\"{close}");
        let condition = step
            .condition
            .as_ref()
            .map(|condition| format!("|\"{}\"|", inert(&condition.to_string())))
            .unwrap_or_default();
        graph.extend(
            step.after.iter().map(|earlier| format!("    s{earlier} -->{condition} s{number}\n")),
        );
        graph.extend(step.repeat.iter().map(|repeat| {
            format!("    s{number} -.->|\"at most {} rounds\"| s{}\n", repeat.rounds, repeat.from)
        }));
        graph.extend(step.review.iter().map(|review| {
            format!("    s{number} -.->|\"{} reviews\"| s{number}\n", inert(&review.role))
        }));
        for (failure, response) in &step.responses {
            if let Then::SkipTo(target) = response.then {
                let _ = writeln!(graph, "    s{number} -.->|\"{failure}\"| s{target}");
            }
        }
    }
    graph
}
