use crewbook_app::{
    Cost, FileRow, Item, Report, TaskDetail, TaskList, TaskRow, Undone, Unfinished,
};
use crewbook_folder::journal::Kind;
use crewbook_folder::question::Subject;
use crewbook_folder::run::Status;
use crewbook_folder::text;
use crewbook_proof::{Account, Receipt};

use crate::output::{BAD, BOLD, DIM, GOOD, PLAIN, Printout, WARN, style_of};

const MAX_FILES_SHOWN: usize = 50;

pub(crate) fn report(out: &mut Printout, report: &Report) {
    answer(out, report);
    closing(out, report);
}

/// The part of a report that is known as soon as the work is over.
pub(crate) fn answer(out: &mut Printout, report: &Report) {
    // The specialists first, and the orchestrator's word on them last.
    let (root, specialists) = report.tasks.split_at(report.tasks.len().min(1));
    let mut results: Vec<&TaskRow> =
        specialists.iter().chain(root).filter(|task| task.status.is_over()).collect();
    // A plan or the orchestrator may only pass on what its one agent said.
    results.retain(|task| {
        task.kind != Kind::Check
            && ((task.kind != Kind::Plan
                && (task.id != report.task || task.status != Status::Done))
                || specialists
                    .iter()
                    .all(|below| below.id == task.id || below.summary != task.summary))
    });
    results.iter().for_each(|task| result(out.end(), task, report.receipt.as_ref()));
    // The paths are the project's, which need not be the folder that the owner is in.
    let elsewhere =
        std::env::current_dir().is_ok_and(|here| here != std::path::Path::new(&report.project));
    files(
        out,
        &if elsewhere { format!("Files in {}", report.project) } else { "Files".to_owned() },
        &report.files,
    );
    if report.files.is_empty() && report.status.is_over() {
        out.end().line(
            DIM,
            if report.branch.is_some() {
                "Your checkout is untouched."
            } else {
                "No file was changed."
            },
        );
    }
    report.receipt.iter().for_each(|receipt| super::receipt(out.end(), receipt));
    // Where one task has all the quotations, its own note has counted them.
    if let Some(tally) = report.quotations.map(|tally| tally.to_string())
        && !results.iter().any(|task| task.notes.contains(&tally))
    {
        out.end().line(PLAIN, format_args!("In all, {tally}."));
    }
    report.claims.iter().for_each(|claims| _ = out.end().line(PLAIN, format_args!("{claims}.")));
}

/// What waits for the owner, and what the run has cost.
pub(crate) fn closing(out: &mut Printout, report: &Report) {
    for item in &report.questions {
        self::item(out.end(), item);
        reply_hint(out, item);
    }
    if !report.proposals.is_empty() {
        out.end().line(BOLD, "To review with `crewbook inbox review`");
    }
    for proposal in &report.proposals {
        out.put(DIM, format_args!("  {}  ", proposal.id)).line(PLAIN, &proposal.title);
    }
    let mut pauses: Vec<&str> = report
        .tasks
        .iter()
        .filter(|task| task.status == Status::Paused)
        .map(|task| task.summary.as_str())
        .collect();
    pauses.sort_unstable();
    pauses.dedup();
    for reason in pauses {
        out.end().put(WARN, "Paused: ").line(PLAIN, reason);
    }
    out.end().put(style_of(report.status).bold(), report.status);
    out.line(
        DIM,
        format_args!(
            " · task {} · {} · {}",
            report.task,
            cost(&report.cost),
            duration(report.seconds)
        ),
    );
    if report.status == Status::Waiting {
        out.line(PLAIN, "Once you have answered, `crewbook resume` goes on.");
    }
    if report.status == Status::NeedsReview && report.branch.is_none() {
        out.line(
            PLAIN,
            format_args!(
                "Look at it with `crewbook tasks diff {0}`. `crewbook undo {0}` takes it back.",
                report.task
            ),
        );
    }
}

/// The summary stands word for word, on lines of its own. What `receipt` will say is left to it.
fn result(out: &mut Printout, task: &TaskRow, receipt: Option<&Receipt>) {
    let findings = receipt.iter().flat_map(|receipt| &receipt.findings).map(ToString::to_string);
    let checks = receipt.iter().flat_map(|receipt| &receipt.checks).map(Account::headline);
    let in_receipt = Vec::from_iter(findings.chain(checks));
    out.put(BOLD, &task.agent)
        .put(PLAIN, " · ")
        .put(style_of(task.status), task.status)
        .line(DIM, format_args!(" · {}", task.id));
    if !task.summary.is_empty() {
        out.prose(task.summary.trim_end());
    }
    for blocker in task
        .blockers
        .iter()
        .filter(|blocker| !task.summary.starts_with(blocker.trim_end_matches('…')))
        .filter(|blocker| !in_receipt.contains(blocker))
    {
        out.put(BAD, "  ✗ ").line(PLAIN, blocker);
    }
    for note in task.notes.iter().filter(|note| !in_receipt.contains(note)) {
        out.put(WARN, "  • ").line(PLAIN, note);
    }
}

fn files(out: &mut Printout, heading: &str, files: &[FileRow]) {
    if !files.is_empty() {
        out.end().line(BOLD, heading);
    }
    for file in files.iter().take(MAX_FILES_SHOWN) {
        out.put(DIM, format_args!("  {:<9}", file.change)).line(PLAIN, &file.path);
    }
    if files.len() > MAX_FILES_SHOWN {
        out.line(DIM, format_args!("  and {} more", files.len() - MAX_FILES_SHOWN));
    }
}

pub(crate) fn cost(cost: &Cost) -> String {
    let digits = cost.tokens.to_string();
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    format!("{} tokens · {}", groups.join(","), cost.spend.cost())
}

pub(crate) fn duration(seconds: f64) -> String {
    match seconds as u64 {
        0..60 => format!("{seconds:.1} s"),
        whole => format!("{} min {} s", whole / 60, whole % 60),
    }
}

pub(crate) fn tasks(out: &mut Printout, list: &TaskList) {
    if list.tasks.is_empty() {
        out.line(PLAIN, "No tasks yet. Start one with `crewbook run \"…\"`.");
    }
    rows(out, &list.tasks);
}

fn rows(out: &mut Printout, tasks: &[TaskRow]) {
    let name =
        |task: &TaskRow| format!("{}{}", "  ".repeat(task.depth), text::clip(&task.agent, 28));
    let width = tasks.iter().map(|task| name(task).chars().count()).max().unwrap_or(0);
    for task in tasks {
        let status = match task.percent.filter(|_| !task.status.is_over()) {
            Some(percent) => format!("{} {percent}%", task.status),
            None => task.status.to_string(),
        };
        out.put(DIM, task.id).put(style_of(task.status), format_args!("  {status:<12}"));
        out.put(BOLD, format_args!("  {:<width$}  ", name(task)))
            .line(PLAIN, text::clip(&task.title, 70));
        if let Some(delay) = &task.delay {
            out.line(WARN, format_args!("  {delay}"));
        }
    }
}

pub(crate) fn task(out: &mut Printout, detail: &TaskDetail) {
    let Some((task, below)) = detail.tasks.split_first() else { return };
    result(out, task, detail.receipt.as_ref());
    detail.receipt.iter().for_each(|receipt| super::receipt(out.end(), receipt));
    for (heading, text) in [
        ("Brief", &detail.brief),
        ("Progress", &detail.progress),
        ("Next step", &detail.next_step),
        ("Debrief", &detail.debrief),
    ] {
        if !text.is_empty() {
            out.end().line(BOLD, heading).prose(text);
        }
    }
    detail.handoff.iter().for_each(|handoff| _ = out.end().line(PLAIN, handoff));
    if !below.is_empty() {
        rows(out.end().line(BOLD, "Delegated"), below);
    }
    files(out, "Files", &detail.files);
    out.end().line(DIM, format_args!("{} · {}", cost(&task.cost), task.file));
}

pub(crate) fn diff(out: &mut Printout, diff: &str) {
    if diff.is_empty() {
        out.line(PLAIN, "No file was changed.");
    }
    for line in diff.lines() {
        let style = match line.as_bytes() {
            [b'd', ..] | [b'+', b'+', b'+', ..] | [b'-', b'-', b'-', ..] => BOLD,
            [b'+', ..] => GOOD,
            [b'-', ..] => BAD,
            [b'@', ..] => DIM,
            _ => PLAIN,
        };
        out.line(style, line);
    }
}

pub(crate) fn undone(out: &mut Printout, undone: &Undone) {
    for path in &undone.restored {
        out.put(GOOD, "restored  ").line(PLAIN, path);
    }
    for path in &undone.removed {
        out.put(GOOD, "removed   ").line(PLAIN, path);
    }
    for skipped in &undone.skipped {
        out.put(BAD, "skipped   ")
            .line(PLAIN, format_args!("{}: {}", skipped.path, skipped.reason));
    }
    if undone.skipped.iter().any(|skipped| skipped.can_be_forced) {
        out.line(
            PLAIN,
            format_args!(
                "`crewbook undo {} --force` goes ahead anyway, and can itself be undone.",
                undone.of
            ),
        );
    }
    if undone.ran_commands {
        out.line(
            DIM,
            "Commands ran. What they did in ignored folders or outside the project cannot be \
             restored.",
        );
    }
    match undone.id {
        Some(id) => out
            .line(PLAIN, format_args!("Undid {}. `crewbook undo {id}` reverses this.", undone.of)),
        None if let Some(branch) = &undone.branch => out.line(
            PLAIN,
            format_args!(
                "Its work is in the commits of {branch}. If you have merged them, `git revert` \
                 takes them back."
            ),
        ),
        None => out.line(PLAIN, format_args!("Nothing of {} was there to restore.", undone.of)),
    };
}

pub(crate) fn unfinished(out: &mut Printout, run: &Unfinished) {
    out.put(WARN, "Unfinished: ")
        .put(PLAIN, format_args!("\"{}\": {}. ", text::clip(&run.request, 60), run.state));
    out.line(PLAIN, format_args!("`crewbook resume {}` goes on.", run.task));
}

pub(crate) fn inbox(out: &mut Printout, items: &[Item]) {
    if items.is_empty() {
        out.line(PLAIN, "Nothing waits for you.");
    }
    for (at, waiting) in items.iter().enumerate() {
        item(if at > 0 { out.end() } else { out }, waiting);
        reply_hint(out, waiting);
    }
}

pub(crate) fn item(out: &mut Printout, item: &Item) {
    out.put(WARN.bold(), &item.kind);
    if item.agent != item.kind {
        out.put(PLAIN, format_args!(" · {}", item.agent));
    }
    out.line(DIM, format_args!(" · {} · hash {:.12}", item.id, item.hash));
    // The bar keeps an agent's text from passing for Crewbook's.
    if matches!(item.subject, Subject::Question { .. }) {
        out.hanging(DIM, "│ ", "│ ", &item.details);
    } else {
        // What is approved, such as a command, is shown exactly as it is.
        item.details.lines().for_each(|line| _ = out.put(DIM, "│ ").line(PLAIN, line));
    }
    if let Some(changes) = &item.diff {
        diff(out, changes);
    }
    if item.is_stale {
        out.line(WARN, "It is stale: its file has changed since. Reject it, and ask again.");
    }
}

fn reply_hint(out: &mut Printout, item: &Item) {
    let id = item.id;
    let yes = match &item.subject {
        Subject::Decision(decision) if !decision.items.is_empty() => {
            format!("approve {id} [--only 1,3 | --edit]")
        }
        Subject::Decision(decision)
            if ["plan", "review", "blocker"].contains(&decision.label.as_str()) =>
        {
            format!(
                "approve {id}{}`, `crewbook answer {id} TEXT",
                if decision.draft.is_some() { " [--edit]" } else { "" }
            )
        }
        Subject::Decision(decision) if decision.draft.is_some() => format!("approve {id} [--edit]"),
        Subject::Report(report) if report.findings.is_empty() => {
            out.line(PLAIN, format_args!("`crewbook approve {id}` puts it away."));
            return;
        }
        Subject::Question { .. } => format!("answer {id} TEXT"),
        _ if item.subject.allows_always() => format!("approve {id} [--always]"),
        Subject::Proposal(_) if item.lowers_rail => format!("approve {id} --lower-rail"),
        Subject::Proposal(_) => format!("approve {id} [--edit]"),
        _ => format!("approve {id}"),
    };
    out.line(PLAIN, format_args!("Reply with `crewbook {yes}` or `crewbook reject {id}`."));
}
