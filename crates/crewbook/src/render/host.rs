use std::collections::BTreeMap;

use crewbook_app::install::{Health, Loss, Touched};
use crewbook_folder::text;
use crewbook_hosts::install::Mode;

use crate::output::{BAD, BOLD, DIM, GOOD, PLAIN, Printout};

pub(crate) fn losses(out: &mut Printout, losses: &[Loss], mode: Mode) {
    if losses.is_empty() {
        return;
    }
    out.line(
        BOLD,
        if mode.observe {
            "What your agents would lose without --observe"
        } else {
            "What your agents lose"
        },
    );
    out.line(PLAIN, Loss::FOR_ALL);
    let mut alike: BTreeMap<&[String], Vec<&str>> = BTreeMap::new();
    losses.iter().for_each(|loss| alike.entry(&loss.loses).or_default().push(&loss.agent));
    for (loses, agents) in alike.into_iter().rev() {
        out.end().line(BOLD, text::list(agents));
        out.line(
            PLAIN,
            if loses.is_empty() {
                "  nothing more".to_owned()
            } else {
                format!("  also: {}", loses.join("; "))
            },
        );
    }
    out.end();
}

pub(crate) fn touched(out: &mut Printout, files: &[Touched]) {
    if files.is_empty() {
        out.line(PLAIN, "No file needed a change.");
    }
    for Touched { file, change, .. } in files {
        out.put(DIM, format_args!("  {change:<9}")).line(PLAIN, file);
    }
    if files.iter().any(|file| file.backup.is_some()) {
        out.line(DIM, "The earlier versions are in crew/.local/backups.");
    }
}

pub(crate) fn health(out: &mut Printout, health: &Health) {
    let Mode { observe, orchestrator, verify } = health.mode.unwrap_or_default();
    out.put(BOLD, format_args!("In {}: ", health.client));
    out.put(
        PLAIN,
        if orchestrator {
            "the main thread is the orchestrator"
        } else {
            "the main thread is your own"
        },
    );
    out.put(PLAIN, if verify { ", and its work is proved" } else { "" });
    out.line(PLAIN, if observe { ", and the gate only observes (see `crewbook log`)" } else { "" });
    if health.fires {
        out.put(GOOD, "  ✓ ").line(PLAIN, "The registered hook answered a made-up call.");
    }
    if let Some(caveat) = health.client.describe().caveat {
        out.line(DIM, format_args!("  {caveat}"));
    }
    for problem in &health.problems {
        out.put(BAD, "  ✗ ").line(PLAIN, problem);
    }
}
