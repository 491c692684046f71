use std::collections::BTreeMap;

use crewbook_app::install::{Health, Loss, Touched};
use crewbook_folder::text;
use crewbook_hosts::Client;
use crewbook_hosts::install::Mode;

use crate::output::{BAD, BOLD, DIM, GOOD, PLAIN, Page};

pub(crate) fn losses(page: &mut Page, losses: &[Loss], mode: Mode) {
    if losses.is_empty() {
        return;
    }
    page.line(
        BOLD,
        if mode.observe {
            "What your agents would lose without --observe"
        } else {
            "What your agents lose"
        },
    );
    page.line(PLAIN, Loss::FOR_ALL);
    let mut alike: BTreeMap<&[String], Vec<&str>> = BTreeMap::new();
    losses.iter().for_each(|loss| alike.entry(&loss.loses).or_default().push(&loss.agent));
    for (loses, agents) in alike.into_iter().rev() {
        page.end().line(BOLD, text::list(agents));
        page.line(
            PLAIN,
            if loses.is_empty() {
                "  nothing more".to_owned()
            } else {
                format!("  also: {}", loses.join("; "))
            },
        );
    }
    page.end();
}

pub(crate) fn touched(page: &mut Page, files: &[Touched]) {
    if files.is_empty() {
        page.line(PLAIN, "No file needed a change.");
    }
    for Touched { file, change, .. } in files {
        page.put(DIM, format_args!("  {change:<9}")).line(PLAIN, file);
    }
    if files.iter().any(|file| file.backup.is_some()) {
        page.line(DIM, "The earlier versions are in crew/.local/backups.");
    }
}

pub(crate) fn health(page: &mut Page, health: &Health) {
    let Mode { observe, orchestrator, verify } = health.mode.unwrap_or_default();
    page.put(BOLD, format_args!("In {}: ", health.client));
    page.put(
        PLAIN,
        if orchestrator {
            "the main thread is the orchestrator"
        } else {
            "the main thread is your own"
        },
    );
    page.put(PLAIN, if verify { ", and its work is proved" } else { "" });
    page.line(
        PLAIN,
        if observe { ", and the gate only observes (see `crewbook log`)" } else { "" },
    );
    if health.fires {
        page.put(GOOD, "  ✓ ").line(PLAIN, "The registered hook answered a made-up call.");
    }
    if health.client == Client::Claude {
        page.line(
            DIM,
            "  Start Claude Code in the project's top folder. Started below it, it runs no hook, \
             and no rule holds.",
        );
    }
    for problem in &health.problems {
        page.put(BAD, "  ✗ ").line(PLAIN, problem);
    }
}
