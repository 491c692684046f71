//! The owner's answers.

use crewbook_folder::change::Change;
use crewbook_folder::config::Config;
use crewbook_folder::journal::{Event, Fact};
use crewbook_folder::picks::{self, Pick};
use crewbook_folder::proposal::{Amendment, Proposal};
use crewbook_folder::question::{Answer, Branch, Channel, Decision, Reply, Subject};
use crewbook_folder::run::Run;
use crewbook_folder::servers::Server;
use crewbook_folder::{Error, Id, Result, blobs, text};

use crate::assignment::MAX_NOTE_BYTES;
use crate::{OpenProject, proposals, replacements, revisions, rules};

#[derive(Debug, Clone)]
pub struct Response {
    pub reply: Reply,
    pub channel: Channel,
    /// The hash of what the owner saw, or its start.
    pub hash: Option<String>,
    /// For a held change to one file: the content to put in place.
    pub edited: Option<Vec<u8>>,
    /// The owner knows that it lowers a safety rail.
    pub lowers_rail: bool,
}

impl Response {
    pub fn new(reply: Reply, channel: Channel) -> Self {
        Self { reply, channel, hash: None, edited: None, lowers_rail: false }
    }
}

/// Records the answer and does what it decides. Gives the run that may now go on.
pub fn answer(
    opened: &OpenProject,
    id: Id,
    response: Response,
    merge: impl FnOnce(&Branch) -> Result<()>,
) -> Result<Id> {
    opened.with_journal(|journal| {
        let run = journal.run_of(id)?;
        let asked =
            run.open_inquiries().find(|asked| asked.question.id == id).ok_or_else(|| {
                let asked = run.inquiries.iter().find(|asked| asked.question.id == id);
                let answer = asked.and_then(|asked| asked.answer.as_ref());
                let how = answer.map(|answer| format!(": it was {}", how_answered(answer)));
                Error::failed(format!(
                    "{id} does not wait for an answer{}",
                    how.unwrap_or_default()
                ))
                .hint("`crewbook inbox` lists what does.")
            })?;
        let (task, subject, hash) = (asked.task, &asked.question.subject, asked.question.hash());
        if response
            .hash
            .as_ref()
            .is_some_and(|seen| seen.len() < 8 || !hash.to_string().starts_with(seen))
        {
            return Err(Error::failed(format!("{id} is not what that hash names"))
                .hint("Look at it again with `crewbook inbox`."));
        }
        if response.edited.is_some() && editable(opened, subject).is_none() {
            return Err(Error::usage(format!("{id} has nothing that can be edited")));
        }

        let edited = match (subject, &response.edited) {
            (Subject::Decision(decision), Some(edited)) => {
                if !decision.items.is_empty() {
                    picks::read(&decision.items, &text::decode(edited).unwrap_or_default())?;
                }
                Some(blobs::put(opened.project(), edited)?)
            }
            _ => None,
        };
        let answer =
            Answer { reply: response.reply.clone(), hash, channel: response.channel, edited };
        let (mut events, mut writes) =
            (vec![Fact::Answered { question: id, answer }.on(task)], Vec::new());
        match (subject, &response.reply) {
            (_, Reply::Text(text) | Reply::Rejected { reason: text })
                if text.len() > MAX_NOTE_BYTES =>
            {
                return Err(Error::usage(format!("an answer has at most {MAX_NOTE_BYTES} bytes"))
                    .hint("Put long text in a file, and name the file."));
            }
            (_, Reply::Text(text)) if text.trim().is_empty() => {
                return Err(Error::usage("the answer is empty"));
            }
            (Subject::Question { .. } | Subject::Decision(_), _) => {}
            (_, Reply::Text(_)) => {
                return Err(Error::usage(format!("{id} needs a yes or a no"))
                    .hint(format!("Use `crewbook approve {id}` or `crewbook reject {id}`.")));
            }
            (_, Reply::Approved { always: true }) if subject.allows_always() => {
                subject.grants().iter().try_for_each(|grant| opened.grant_always(grant))?;
            }
            (
                Subject::Rerun { .. } | Subject::Change { .. } | Subject::Proposal(_),
                Reply::Approved { always: true },
            ) => {
                return Err(Error::usage("this can be approved only once").hint(
                    "Leave out --always. `sandbox.writable` in crew/crew.toml opens a folder for \
                     good.",
                ));
            }
            (Subject::Trust { settings }, Reply::Approved { .. }) => {
                if *settings != opened.config.sensitive() {
                    return Err(Error::failed("crew/crew.toml has changed since this was asked")
                        .hint("`crewbook resume` asks again."));
                }
                opened.owner.agree(opened.project(), &Config::agreement(settings))?;
            }
            (Subject::Branch(branch), Reply::Approved { .. }) => {
                merge(branch)?;
                events.extend(crate::checks::acceptance(run));
            }
            (Subject::Proof { .. }, Reply::Approved { .. }) => {
                events.extend(crate::checks::acceptance(run))
            }
            (Subject::Server { definition, .. }, Reply::Approved { .. }) => {
                opened.owner.agree(opened.project(), &Server::agreement(definition))?;
            }
            (Subject::Trust { .. }, Reply::Rejected { .. }) => {
                events.extend(cancellation(run, run.id))
            }
            (Subject::Proposal(proposal), Reply::Approved { .. }) => {
                let rails = proposal.revision().map_or(&[][..], |revision| &revision.rails);
                if !rails.is_empty() && !response.lowers_rail {
                    let rails = rails.join(", and ");
                    return Err(Error::failed(format!("{id} lowers a safety rail: {rails}"))
                        .hint(format!("Confirm that with `crewbook approve {id} --lower-rail`.")));
                }
                let (edited, old) =
                    (response.edited.as_deref(), replacements::replaced_by(run, asked));
                let writes = proposals::writes(opened, id, proposal, edited, old.as_ref())?;
                events.push(Fact::Applied { question: id, changes: writes.clone() }.on(task));
                let run = run.id;
                return revisions::apply(opened, journal, (run, id), events, writes).map(|()| run);
            }
            (Subject::Change { changes, .. }, Reply::Approved { .. }) => {
                let (standing, changes) = rules::split_unrestored(opened, changes)?;
                if response.edited.is_some() && !standing.is_empty() {
                    return Err(Error::failed(format!("{id} was never put back"))
                        .hint("Edit the file itself."));
                }
                writes = release(opened, &changes, response.edited.as_deref())?;
                rules::accept(opened, &standing)?;
                let changes = [standing, writes.clone()].concat();
                events.push(Fact::Changed { step: id.into(), changes, by_command: false }.on(task));
            }
            _ => {}
        }
        let run = run.id;
        journal.commit_with(run, events, writes).map(|()| run)
    })
}

/// Such as "approved in the dashboard".
pub fn how_answered(answer: &Answer) -> String {
    let verb = match answer.reply {
        Reply::Approved { always: true } => "approved for good",
        Reply::Approved { always: false } => "approved",
        Reply::Rejected { .. } => "rejected",
        Reply::Text(_) => "answered",
    };
    let place = match answer.channel {
        Channel::Terminal => "at a prompt in a terminal",
        Channel::Command => "from the command line",
        Channel::Dashboard => "in the dashboard",
    };
    format!("{verb} {place}")
}

/// What the owner can edit before approving: a name for it, and its content.
pub fn editable(opened: &OpenProject, subject: &Subject) -> Option<(String, Vec<u8>)> {
    match subject {
        Subject::Decision(Decision { items, .. }) if !items.is_empty() => Some((
            "checklist.md".to_owned(),
            picks::checklist(items.iter().map(|item| Pick::approved(item))).into_bytes(),
        )),
        Subject::Decision(Decision { draft: Some((name, content)), .. }) => {
            Some((name.replace('/', "-"), blobs::get(opened.project(), *content)?))
        }
        Subject::Change { changes, .. } if changes.len() == 1 => {
            Some((changes[0].path.name().to_owned(), changes[0].after?.bytes(opened.project())?))
        }
        Subject::Proposal(Proposal { amendment: Amendment::Files(revision), .. }) => {
            let change = &revision.changes[revisions::editable(&revision.changes)?];
            Some((change.path.name().to_owned(), change.after?.bytes(opened.project())?))
        }
        Subject::Proposal(Proposal { amendment: Amendment::Rule(rule), .. }) => {
            Some(("rule.md".to_owned(), format!("{}\n", rule.text).into_bytes()))
        }
        Subject::Proposal(Proposal { amendment: Amendment::Memory(lesson), .. }) => {
            Some(("memory.md".to_owned(), format!("{}\n", lesson.text).into_bytes()))
        }
        _ => None,
    }
}

/// The events that cancel a task and all that is unfinished below it.
pub fn cancellation(run: &Run, task: Id) -> Vec<Event> {
    let open = run.subtree(task).into_iter().filter(|(_, task)| !task.status.is_over());
    open.map(|(_, task)| Fact::Cancelled.on(task.id)).collect()
}

fn release(opened: &OpenProject, held: &[Change], edited: Option<&[u8]>) -> Result<Vec<Change>> {
    let mut changes = revisions::as_edited(opened.project(), held, edited)?;
    for change in &changes {
        let why = if !change.is_current(opened.project())? {
            "has changed since then"
        } else if change.after.is_some_and(|after| after.bytes(opened.project()).is_none()) {
            "has no held copy"
        } else {
            continue;
        };
        return Err(Error::failed(format!("{} {why}", change.path))
            .hint("Reject this, and make the change by hand if you want it."));
    }
    changes.sort_by_key(|change| change.after.is_some());
    Ok(changes)
}
