//! How a blocker is put to whoever takes it up next.

use crewbook_folder::run::Task;
use crewbook_folder::text;

pub use crate::deprecated::escalation::*;
use crate::lessons;

/// The reason for a blocker, what was tried, and the way out that was suggested.
pub fn account(project: &crewbook_folder::Project, tried: &[&Task]) -> String {
    let reason = |task: &Task| {
        task.signal
            .iter()
            .flat_map(|signal| signal.payload.blockers.first())
            .next()
            .map_or(task.summary(), String::as_str)
            .to_owned()
    };
    let way_out = tried
        .iter()
        .rev()
        .map(|task| lessons::debrief(project, task).next_time)
        .find(|said| !said.trim().is_empty());
    let attempts: String = tried
        .iter()
        .take(12)
        .map(|task| format!("\n- {}: {}", task.order.agent, text::headline(task.summary(), 400)))
        .collect();
    format!(
        "Reason: {}\nTried:{attempts}\nSuggested way out: {}",
        tried.last().map(|last| reason(last)).unwrap_or_default(),
        way_out.as_deref().unwrap_or("none was given")
    )
}
