//! The ten points that a workflow is held to. Only what would keep it from running is an error.

use std::collections::HashSet;

use super::outline::{Outline, Section, is_footer};
use super::{Failure, Step, Team, WorkflowFile, is_open, prose};
use crate::profile::Profile;
use crate::roster::Roster;
use crate::{Result, pattern, skill, text};

/// Finds a role's profile, or says why there is none.
pub(super) type Lookup = for<'a> fn(&'a Roster, &str) -> Result<&'a Profile>;

pub(super) fn apply(page: &mut WorkflowFile, outline: &Outline, team: Team, lookup: Lookup) {
    header(page, outline);
    let steps = std::mem::take(&mut page.workflow.steps);
    let read: HashSet<&String> = steps.iter().flat_map(|step| &step.reads).collect();
    for step in &steps {
        roles(page, step, team, lookup);
        files(page, step, &read, team);
    }
    let has_gate = steps.iter().any(|step| step.gate);
    let handled = |failure: &Failure| steps.iter().any(|step| step.responses.contains_key(failure));
    let needed = [Failure::FailedAgent, Failure::MissingInput, Failure::EmptyOutput]
        .into_iter()
        .chain(has_gate.then_some(Failure::OwnerRejection));
    for failure in needed.filter(|failure| !handled(failure)) {
        page.warn(
            outline.line_of(Section::Errors),
            "errors",
            format!("nothing says what to do on {failure}, so the workflow would stop"),
        );
    }
    for (line, cells) in outline.rows(Section::Roles) {
        if cells.len() > 2 && cells.last().is_some_and(|deliverable| deliverable.is_empty()) {
            page.warn(line, "deliverables", "this role has no deliverable");
        }
        if !has_gate && cells.first().is_some_and(|role| text::slug(role).starts_with("owner")) {
            page.warn(line, "gates", "the owner has a role, but no step is the owner's");
        }
    }
    page.workflow.steps = steps;
    references(page, outline, team);
}

fn header(page: &mut WorkflowFile, outline: &Outline) {
    let line = |label| outline.labelled(label).next().map_or(1, |(line, _)| line);
    let is_vague = |words: &str| {
        pattern!(
            r"(?i)\b(as needed|when (needed|appropriate|necessary)|if (needed|necessary)",
            r"|sometimes|feels?|seems?|good enough|tbd)\b"
        )
        .is_match(words)
    };
    if page.workflow.purpose.is_empty() {
        page.warn(1, "purpose", "there is no `**Purpose:**` line");
    } else if pattern!(r"[.;] +\p{Lu}|(?i)\band also\b").is_match(&page.workflow.purpose) {
        page.warn(line("purpose"), "purpose", "the purpose should be one sentence about one job");
    }
    if page.workflow.trigger.is_empty() {
        page.warn(
            1,
            "trigger",
            "there is no `**Trigger:**` line, so the orchestrator cannot tell when to start it",
        );
    } else if is_vague(&page.workflow.trigger) {
        page.warn(
            line("trigger"),
            "trigger",
            "the trigger is a matter of opinion: name an event or a request",
        );
    }
    let mut ending =
        outline.within(Section::Termination).filter(|line| !is_footer(&line.text)).peekable();
    if ending.peek().is_none() && outline.labelled("termination").next().is_none() {
        page.warn(
            outline.line_of(Section::Termination),
            "termination",
            "no section says when the workflow is complete",
        );
    }
    for vague in ending.filter(|line| is_vague(&line.text)) {
        page.warn(vague.number, "termination", "this cannot be verified: name a file or a result");
    }
    let version = outline.labelled("version").next();
    let is_dated = version
        .into_iter()
        .chain(outline.labelled("created"))
        .any(|(_, value)| pattern!(r"\d{4}-\d\d-\d\d").is_match(value));
    if !is_dated
        || !version.is_some_and(|(_, value)| {
            value.trim_start_matches(['"', 'v']).starts_with(|c: char| c.is_ascii_digit())
        })
    {
        let last = outline.lines.last().map_or(1, |line| line.number);
        page.warn(
            version.map_or(last, |(line, _)| line),
            "version",
            "end with `*Version: 1.0 | Created: YYYY-MM-DD*`",
        );
    }
}

fn roles(page: &mut WorkflowFile, step: &Step, team: Team, lookup: Lookup) {
    let (line, number) = (step.line, step.number);
    let agents = (!step.gate)
        .then_some(&step.role)
        .into_iter()
        .chain(step.review.as_ref().map(|review| &review.role));
    for role in agents.filter(|role| !role.is_empty() && !is_open(role)) {
        match lookup(team.roster, role) {
            Ok(profile) if profile.is_called(Profile::ORCHESTRATOR) => page.error(
                line,
                "deliverables",
                format!(
                    "step {number} is the orchestrator's, which does no work: give it to a \
                     specialist"
                ),
            ),
            Ok(_) => {}
            Err(error) => page.error(line, "references", format!("step {number}: {error}")),
        }
    }
    if step.review.as_ref().is_some_and(|review| text::slug(&review.role) == text::slug(&step.role))
    {
        page.error(
            line,
            "gates",
            format!("step {number} would be reviewed by the role that does it"),
        );
    }
    if step.gate && (step.review.is_some() || step.check.is_some()) {
        page.error(
            line,
            "gates",
            format!("step {number} is the owner's, and takes no review or check"),
        );
    }
    if !step.gate
        && pattern!(r"(?i)\b(owner|human)\b[^.]{0,20}\b(approves|signs off|decides|confirms)")
            .is_match(&step.text)
    {
        page.warn(
            line,
            "gates",
            format!(
                "step {number} speaks of the owner's decision, but only a step of the owner's \
                 waits for one"
            ),
        );
    }
    for name in step.skills.iter().filter(|name| skill::find(team.skills, name).is_none()) {
        page.error(
            line,
            "references",
            format!("step {number} loads /{name}, and there is no .claude/skills/{name}/SKILL.md"),
        );
    }
}

fn files(page: &mut WorkflowFile, step: &Step, read: &HashSet<&String>, team: Team) {
    let (line, number) = (step.line, step.number);
    if step.writes.is_empty() && step.check.is_none() && !step.gate {
        page.warn(
            line,
            "deliverables",
            format!("step {number} writes no file, so only its summary is passed on"),
        );
    }
    for output in step.writes.iter().filter(|output| {
        output.format.is_empty()
            && output.fields.is_empty()
            && read.contains(&output.path)
            && !step.reads.contains(&output.path)
    }) {
        page.warn(
            line,
            "handoffs",
            format!(
                "no handoff says where {} is or what it holds, so it is taken as written",
                output.path
            ),
        );
    }
    for output in step.writes.iter().filter(|output| step.gate && output.format.contains("same as"))
    {
        page.warn(
            line,
            "handoffs",
            format!(
                "{} will have the fields of what the owner reviews, whatever its handoff says",
                output.path
            ),
        );
    }
    let uses = step
        .reads
        .iter()
        .map(|path| (path, false))
        .chain(step.writes.iter().map(|output| (&output.path, true)));
    for (path, writes) in uses.filter(|(path, _)| !is_open(path)) {
        match team.project.locate(path).filter(|_| !path.starts_with('~')) {
            None => page.error(
                line,
                "paths",
                format!(
                    "{path} is outside the project: copy it in, and start its path at the \
                     project's top"
                ),
            ),
            Some(inside) if writes && inside.protection().is_some() => {
                page.error(line, "paths", format!("no step may write {path}"))
            }
            Some(_) => {}
        }
    }
}

fn references(page: &mut WorkflowFile, outline: &Outline, team: Team) {
    for line in outline.lines.iter().filter(|line| !line.in_code) {
        let is_command =
            super::outline::label_of(&line.text).is_some_and(|(label, _)| label == "check");
        if let Some(found) = pattern!(r"(?:^|[\s`(])((?:~|/[\w.-]+|[A-Z]:)[/\\][^\s`]*)")
            .captures(&line.text)
            .filter(|_| !is_command)
        {
            page.warn(line.number, "paths", format!("{} is not rooted at the project", &found[1]));
        }
        if line.section != Section::References {
            continue;
        }
        let exists = |path: &String| {
            [path.clone(), format!("crew/workflows/{path}")]
                .iter()
                .any(|path| team.project.path(path).exists())
        };
        let paths = prose::paths(&line.text.replace("](", "] "))
            .filter(|path| !is_open(path) && !exists(path))
            .collect::<Vec<_>>();
        let skills = prose::skills(&line.text)
            .into_iter()
            .filter(|name| skill::find(team.skills, name).is_none())
            .map(|name| format!("/{name}"));
        paths.into_iter().chain(skills).for_each(|dead| {
            page.warn(line.number, "references", format!("{dead} does not exist"))
        });
    }
}
