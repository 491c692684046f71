//! What a finished run holds that might be worth remembering.

use std::fmt::Write;

use crewbook_folder::journal::Kind;
use crewbook_folder::proposal::Shelf;
use crewbook_folder::question::{Reply, Subject};
use crewbook_folder::run::{Run, Task};
use crewbook_folder::signal::Debrief;
use crewbook_folder::{Id, Project, Result, blobs, redact, text};
use crewbook_memory::notes::Entry;
use crewbook_memory::sessions::corrections_in;
use crewbook_memory::{notes, terms};

use crate::OpenProject;
use crate::proposals::Draft;
use crate::replacements::Candidate;

/// How many candidates one run or conversation may yield.
pub const MAX_CANDIDATES: usize = 3;

pub struct Material {
    /// For a model to pick from. Empty if the run holds nothing worth a call.
    pub notes: String,
    /// The owner's corrections, word for word.
    pub corrections: Vec<Draft>,
    /// What the agents would do next time, word for word.
    pub resolutions: Vec<Draft>,
}

pub(crate) fn debrief(project: &Project, task: &Task) -> Debrief {
    let json = task.debrief.and_then(|hash| blobs::get(project, hash));
    json.and_then(|json| serde_json::from_slice(&json).ok()).unwrap_or_default()
}

/// "None" and "nothing to add" are not.
pub(crate) fn is_substantial(said: &str) -> bool {
    terms::telling(said).len() >= 3
}

pub fn material(project: &Project, run: &Run) -> Material {
    let draft = |agent: &str, shelf, text: &str| Draft {
        text: text.to_owned(),
        agent: Some(agent.to_owned()),
        shelf,
        ..Draft::default()
    };
    let request = blobs::get_text(project, run.root().order.brief).unwrap_or_default();
    let parents: std::collections::HashSet<Id> =
        run.tasks.iter().filter_map(|task| task.order.parent).collect();
    let workers: Vec<&str> = run
        .tasks
        .iter()
        .filter(|task| task.order.kind != Kind::Check && !parents.contains(&task.id))
        .map(|task| task.order.agent.as_str())
        .collect();
    let addressee = match workers[..] {
        [first, ..] if workers.iter().all(|agent| *agent == first) => first,
        _ => notes::TEAM,
    };
    let mut corrections: Vec<Draft> = corrections_in(&request)
        .iter()
        .map(|said| draft(addressee, Shelf::Instruction, said))
        .collect();
    let (mut page, mut resolutions) = (String::new(), Vec::new());
    for task in &run.tasks {
        let (agent, debrief) = (&task.order.agent, debrief(project, task));
        for asked in run.inquiries.iter().filter(|asked| {
            asked.task == task.id && !matches!(asked.question.subject, Subject::Proposal(_))
        }) {
            let Some(reply @ (Reply::Rejected { reason: said } | Reply::Text(said))) =
                asked.answer.as_ref().map(|answer| &answer.reply)
            else {
                continue;
            };
            if is_substantial(said) {
                let _ = writeln!(
                    page,
                    "The owner to {agent}, on \"{}\": {}",
                    asked.question.subject.title(),
                    text::headline(said, 600)
                );
                let rules = if matches!(reply, Reply::Rejected { .. }) {
                    vec![said.clone()]
                } else {
                    corrections_in(said)
                };
                corrections.extend(rules.iter().map(|rule| draft(agent, Shelf::Instruction, rule)));
            }
        }
        for (field, said) in
            debrief.fields().into_iter().skip(1).filter(|(_, said)| is_substantial(said))
        {
            let _ = writeln!(
                page,
                "Debrief of {agent} ({}), {field}: {}",
                task.status,
                text::headline(said, 600)
            );
            resolutions.extend((field == "next_time").then(|| draft(agent, Shelf::Lesson, said)));
        }
    }
    let agents = text::list(
        run.tasks.iter().map(|task| &task.order.agent).collect::<std::collections::BTreeSet<_>>(),
    );
    let notes = if page.is_empty() && corrections.is_empty() {
        page
    } else {
        format!(
            "The agents: {agents}\nThe owner's request: {}\n{}{}",
            text::headline(&request, 1500),
            text::within_tokens(&page, 3000),
            remembered(project, &format!("{request}\n{page}"))
        )
    };
    Material { notes, corrections, resolutions }
}

/// The entries that are nearest to `said`, for a model to tell whether a lesson replaces one.
fn remembered(project: &Project, said: &str) -> String {
    let line = |entry: &Entry| {
        format!("- {} ({}): {}\n", entry.id, entry.file, text::headline(&entry.text, 300))
    };
    let page: String = Entry::all(project).iter().map(line).collect();
    match text::within_tokens(&notes::most_relevant_first(&redact(&page), said), 600) {
        "" => String::new(),
        nearest => format!("\nAlready in memory:\n{nearest}"),
    }
}

/// Offers the first few drafts that are valid and new. `task` is asked for only if there is one.
pub fn offer(
    opened: &OpenProject,
    drafts: Vec<Draft>,
    origin: &str,
    most: usize,
    task: &mut dyn FnMut() -> Result<Id>,
) -> Result<Vec<Id>> {
    offer_candidates(opened, drafts.into_iter().map(Candidate::from).collect(), origin, most, task)
}

/// As [`offer`], for drafts that may name the entry that they replace.
pub fn offer_candidates(
    opened: &OpenProject,
    candidates: Vec<Candidate>,
    origin: &str,
    most: usize,
    task: &mut dyn FnMut() -> Result<Id>,
) -> Result<Vec<Id>> {
    let mut offered = Vec::new();
    for mut candidate in candidates {
        // A lesson is not lost because the model misnamed the entry before it.
        let entries = || {
            Entry::beside(opened.project(), candidate.draft.agent.as_deref().unwrap_or(notes::TEAM))
        };
        candidate.replaces.take_if(|name| Entry::named(entries(), name).is_err());
        let Ok(offer) = candidate.validated(opened, notes::TEAM, origin) else { continue };
        if offered.len() < most && offer.is_new(opened) {
            offered.push(offer.ask(opened, task()?)?);
        }
    }
    Ok(offered)
}
