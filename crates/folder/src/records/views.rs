//! The files that show the journal to a person: task files, the inbox and the board.

use std::fmt::Write;

use crate::change::Change;
use crate::question::Subject;
use crate::records::fact::{Event, Fact, Kind};
use crate::records::updates::Updates;
use crate::run::{Inquiry, Run, Status};
use crate::task_file::TaskFile;
use crate::{Context, Id, Project, RelPath, Result, redact, text};

/// How many runs the board shows, besides the unfinished ones.
pub const BOARD_RUNS: usize = 20;

/// What follows from `events`, which `run` already reflects.
pub(crate) fn follow(project: &Project, run: &Run, events: &[Event]) -> Result<Updates> {
    use Fact::*;
    let shown = |fact: &Fact| {
        matches!(
            fact,
            Created(_)
                | Started { .. }
                | Waiting
                | Paused { .. }
                | Cancelled
                | Finished { .. }
                | Accepted
                | Progress(_)
        )
    };
    let mut updates = Updates::default();
    for task in &run.tasks {
        let facts = events.iter().filter(|event| event.task == task.id).map(|event| &event.fact);
        let facts: Vec<&Fact> = facts.filter(|fact| shown(fact)).collect();
        if !facts.is_empty() && task.order.kind != Kind::Program {
            TaskFile::update(project, task, &facts, &mut updates)?;
        }
    }
    let writes = &mut updates.writes;
    if events.iter().any(|e| matches!(e.fact, Asked { .. } | Answered { .. } | Cancelled)) {
        for asked in &run.inquiries {
            let id = asked.question.id;
            let path = inbox_path(id);
            writes.push(if run.open_inquiries().any(|open| open.question.id == id) {
                Change::writing(project, path, inbox_page(asked).as_bytes())?
            } else {
                Change::removing(project, path)?
            });
        }
    }
    for event in events {
        if let Withdrawn { question } = event.fact {
            writes.push(Change::removing(project, inbox_path(question))?);
        }
    }
    writes.retain(|write| write.before != write.after);
    Ok(updates)
}

fn inbox_path(question: Id) -> RelPath {
    RelPath::trusted(format!("crew/inbox/{question}.md"))
}

fn inbox_page(asked: &Inquiry) -> String {
    let (id, subject) = (asked.question.id, &asked.question.subject);
    let details = redact(&subject.details()).replace('\n', "\n    ");
    let reply = match subject {
        Subject::Question { .. } => format!("`crewbook answer {id} TEXT`"),
        _ => format!("`crewbook approve {id}`"),
    };
    format!(
        "# {}\n\n    {details}\n\nTask {} waits for {reply} or `crewbook reject {id}`. Editing this \
         file answers nothing.\n",
        inline(&subject.title(), 120),
        asked.task,
    )
}

/// Writes `crew/BOARD.md` for these runs, which come oldest first.
pub fn write_board(project: &Project, runs: &[&Run]) -> Result<()> {
    let mut page = "# Board\n\nCrewbook writes this file from the journal.\n".to_owned();
    for (heading, open) in [("Unfinished", true), ("Latest", false)] {
        let mut runs = runs
            .iter()
            .rev()
            .filter(|run| run.root().status.is_over() != open && !run.is_errand())
            .peekable();
        if runs.peek().is_some() {
            let _ = write!(
                page,
                "\n## {heading}\n\n| task | agent | status | about |\n|---|---|---|---|\n"
            );
        }
        for (depth, task) in runs.flat_map(|run| run.subtree(run.id)) {
            let file = TaskFile::path(task);
            let status = match &task.progress {
                Some(progress) if !task.status.is_over() => {
                    format!("{} ({}%)", task.status, progress.percent)
                }
                _ => task.status.to_string(),
            };
            let about =
                if task.status == Status::Done { task.summary() } else { &task.order.title };
            let _ = writeln!(
                page,
                "| [{}](<{}>) | {}{} | {status} | {} |",
                task.id,
                file.as_str().trim_start_matches("crew/").replace(['<', '>', '|', '\n'], ""),
                "↳ ".repeat(depth),
                inline(&task.order.agent, 120),
                inline(about, 120),
            );
        }
    }
    project.replace(&project.path(Project::BOARD), page.as_bytes()).cannot("write crew/BOARD.md")
}

/// One line in which nothing is markup or a secret.
pub fn inline(text: &str, limit: usize) -> String {
    let mut escaped = String::new();
    for c in text::harmless(&text::headline(&redact(text), limit)).chars() {
        if matches!(c, '\\' | '|' | '<' | '>' | '[' | ']' | '`' | '*') {
            escaped.push('\\');
        }
        escaped.push(c);
    }
    escaped
}
