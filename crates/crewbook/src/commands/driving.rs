//! Driving a run with the owner at the terminal: their corrections, Esc, and their answers.

use std::sync::Arc;

use crewbook_app::{Crewbook, Report, RunLock};
use crewbook_folder::{Id, Result, text};

use super::note_repairs;
use super::run::attach;
use crate::live::Live;
use crate::output::{self, BOLD, DIM, Printout, WARN};
use crate::prompt::{self, Interrupts};
use crate::typing::{Input, Typing};

/// How the owner has stopped the work.
#[derive(Clone, Copy)]
enum Stop {
    /// With Ctrl-C or a signal.
    ToLeave,
    /// With Esc.
    ToCorrect,
}

/// In a terminal, questions are asked once nothing else can go on, so nothing is billed meanwhile.
pub(super) async fn drive(
    crewbook: &Crewbook,
    run_lock: RunLock,
    owner: &mut Interrupts,
    live: &Arc<Live>,
) -> Result<Report> {
    let (mut crewbook, run) = (crewbook.followed_by(live.follower()), run_lock.run);
    loop {
        let (mut stop, mut typing) = (None, Typing::new(owner.completions()));
        let listening =
            async { stop = Some(listen(&crewbook, run, owner, &mut typing, live).await) };
        let report = crewbook.drive(&run_lock, live.observer(), listening).await;
        let mut draft = typing.draft().to_owned();
        drop(typing);
        if !draft.is_empty() {
            draft += &owner.keyboard.take_typed_ahead();
        }
        live.show_typing("");
        live.clear();
        note_repairs(&crewbook);
        if matches!(stop, Some(Stop::ToCorrect))
            && report.as_ref().is_ok_and(|report| !report.status.is_over())
        {
            if ask_what_instead(&crewbook, run, owner, draft).await {
                continue;
            }
            return report;
        }
        owner.keep_for_later(draft);
        let report = report?;
        if stop.is_some() || report.questions.is_empty() || !prompt::is_terminal() {
            return Ok(report);
        }
        for item in &report.questions {
            let Some(response) = owner.decide(&crewbook, item).await else {
                return crewbook.report(run);
            };
            crewbook.answer(item.id, response)?;
        }
        // An answer may have hired someone.
        crewbook = crewbook.reopened()?;
    }
}

/// Tells the run each line that is typed, until the owner stops the work.
async fn listen(
    crewbook: &Crewbook,
    run: Id,
    owner: &mut Interrupts,
    typing: &mut Typing,
    live: &Live,
) -> Stop {
    loop {
        let input = tokio::select! {
            biased;
            () = owner.next() => return Stop::ToLeave,
            input = typing.next() => input,
        };
        live.show_typing(typing.draft());
        let line = match input {
            Input::Escape => return Stop::ToCorrect,
            Input::Line(line) if !line.is_empty() => line,
            Input::Line(_) | Input::Edited => continue,
        };
        let mut out = Printout::default();
        out.hanging(BOLD, "› ", "  ", &line);
        if is_command(&line) {
            out.line(DIM, "  A command waits until the work stops.");
            owner.keep_for_later(line);
        } else if let Err(error) = tell(crewbook, run, &line, &mut out) {
            out.line(WARN, format_args!("  Not told: {}.", error.message));
            owner.keep_for_later(line);
        }
        live.print(&out);
    }
}

/// False if the owner leaves the run paused.
async fn ask_what_instead(
    crewbook: &Crewbook,
    run: Id,
    owner: &mut Interrupts,
    mut draft: String,
) -> bool {
    output::note("Stopped. Enter alone goes on, and Ctrl-C leaves the work paused.");
    while let Some(line) = owner.revise("What instead?", &draft).await {
        if is_command(&line) {
            owner.keep_for_later(line);
            return false;
        }
        let mut out = Printout::default();
        match if line.is_empty() { Ok(()) } else { tell(crewbook, run, &line, &mut out) } {
            Ok(()) => {
                out.note();
                return true;
            }
            Err(error) => output::note(format_args!("Not told: {}.", error.message)),
        }
        draft = line;
    }
    false
}

fn tell(crewbook: &Crewbook, run: Id, line: &str, out: &mut Printout) -> Result<()> {
    let files = attach(crewbook, line, out)?;
    let told = crewbook.tell_with(run, line, &files)?;
    let hearers = if told.to.is_empty() { "the team".to_owned() } else { text::list(&told.to) };
    out.line(DIM, format_args!("  Told {hearers}."));
    Ok(())
}

/// A path such as `/etc/hosts` may start a correction.
fn is_command(line: &str) -> bool {
    crewbook_folder::pattern!(r"^(!|/[a-zA-Z]+(\s|$))").is_match(line)
}
