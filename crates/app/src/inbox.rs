//! What waits for the owner.

use std::time::Duration;

use crewbook_folder::journal::{Fact, Kind};
use crewbook_folder::proposal::Revision;
use crewbook_folder::question::{Reply, Subject};
use crewbook_folder::run::{Inquiry, Run};
use crewbook_folder::{Error, Hash, Id, Result, text};
use crewbook_plans::Conductor;
use crewbook_plans::coding::Landing;
use crewbook_team::inbox::{self, Response};
use crewbook_team::{replacements, undo};
use serde::Serialize;

use crate::Crewbook;

/// How long an approval waits for its turn to write.
const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Debug, Clone, Serialize)]
pub struct Item {
    pub id: Id,
    /// Such as `question`, `permission`, `gate` or `memory`.
    pub kind: String,
    pub title: String,
    /// Names exactly this item, for `approve --hash`.
    pub hash: Hash,
    pub task: Id,
    pub agent: String,
    pub details: String,
    /// Of a held change or a proposal.
    pub diff: Option<String>,
    /// Approving it takes a confirmation of its own.
    pub lowers_rail: bool,
    /// A file that it would change has changed since.
    pub is_stale: bool,
    #[serde(skip)]
    pub subject: Subject,
}

impl Crewbook {
    /// Oldest first.
    pub fn inbox(&self) -> Result<Vec<Item>> {
        self.opened.with_journal(|journal| {
            Ok(journal
                .recent(0)?
                .iter()
                .flat_map(|run| run.open_inquiries().map(|asked| self.item(run, asked)))
                .collect())
        })
    }

    /// The item with this id, if it still waits.
    pub fn waiting(&self, id: Id) -> Result<Option<Item>> {
        self.opened.with_journal(|journal| {
            let Ok(run) = journal.run_of(id) else { return Ok(None) };
            let asked = run.open_inquiries().find(|asked| asked.question.id == id);
            Ok(asked.map(|asked| self.item(run, asked)))
        })
    }

    /// Records the answer. Gives the run, if it has work left to resume.
    pub fn answer(&self, id: Id, response: Response) -> Result<Option<Id>> {
        let approved =
            self.waiting(id)?.filter(|_| matches!(response.reply, Reply::Approved { .. }));
        if let Some(item) = &approved {
            let rails = self.rails_lowered(item, response.edited.as_deref())?;
            // The proposal's own are asked about where it is applied.
            if !rails.is_empty() && !item.lowers_rail && !response.lowers_rail {
                let rails = rails.join(", and ");
                return Err(Error::failed(format!("your edit lowers a safety rail: {rails}"))
                    .hint(format!(
                        "Confirm that with `crewbook approve {id} --edit --lower-rail`."
                    )));
            }
        }
        let was_trusted = self.opened.untrusted_settings()?.is_empty();
        // During another task's command, what this puts in place would count as that command's work.
        let busy = || {
            Error::failed("an agent's command or check is changing your files just now").hint(
                "Nothing was changed. Approve again when that has ended, or stop it with `crewbook \
                 tasks cancel ID`.",
            )
        };
        let workshop = self.machine.workshop();
        // Before any lock is taken, since a proof takes as long as the tests do.
        let landing = match &approved {
            Some(Item { subject: Subject::Branch(branch), task, .. }) => {
                let landing = Landing::prepare(&self.opened, &workshop, branch)?;
                self.prove_rebased(*task, branch, &landing).map(|()| Some(landing))?
            }
            _ => None,
        };
        let access = match approved.as_ref().map(|item| &item.subject) {
            Some(Subject::Branch(_) | Subject::Change { .. }) => {
                Some(self.write_access_within(PATIENCE)?.ok_or_else(busy)?)
            }
            _ => None,
        };
        let run = inbox::answer(&self.opened, id, response, |_| {
            landing
                .ok_or_else(|| Error::failed(format!("{id} has only just come: look at it first")))?
                .merge()
        })?;
        drop(access);
        let remedy = match approved {
            Some(Item { subject: Subject::Report(report), .. }) => self.queue_remedy(&report)?,
            Some(Item { subject: Subject::Proposal(proposal), title, details, .. }) => {
                let message =
                    format!("{title}\n\n{}", details.split_once('\n').unwrap_or_default().1.trim());
                self.after_applying(id, &message, was_trusted)?;
                proposal.lesson().map(|lesson| self.offer_to_settle(id, lesson)).transpose()?;
                None
            }
            _ => None,
        };
        self.close_hire(run, id)?;
        self.opened.tidy()?;
        self.opened.with_run(run, |run| Ok(remedy.or((!run.status().is_over()).then_some(run.id))))
    }

    /// The safety rails that approving `item` lowers, as the owner has `edited` it. An edit that
    /// could not have been proposed is refused.
    pub fn rails_lowered(&self, item: &Item, edited: Option<&[u8]>) -> Result<Vec<String>> {
        crewbook_plans::governance::vet(&self.opened, &item.subject, edited)
    }

    /// The branch that approved work is merged into. `None` on a detached HEAD.
    pub fn checked_out(&self) -> Option<String> {
        crewbook_plans::coding::target(&self.opened, &self.machine.workshop())
    }

    /// A run that is only a hire has nothing left to do once `question` is answered.
    fn close_hire(&self, run: Id, question: Id) -> Result<()> {
        let is_due = self.opened.with_run(run, |run| {
            let mut own = run.inquiries.iter().filter(|asked| asked.task == run.id);
            Ok(run.root().order.kind == Kind::Plan
                && run.own
                && !run.status().is_over()
                && own.any(|asked| {
                    asked.question.id == question && asked.question.subject.kind() == "hire"
                }))
        })?;
        // Whoever is driving it will see to that.
        let Some(_lock) = is_due.then(|| self.take_run(run).ok()).flatten() else { return Ok(()) };
        self.opened.with_journal(|journal| journal.commit(run, vec![Fact::Woken.on(run)]))?;
        Conductor::new(&self.opened, self.machine.workshop(), run, run)?.advance()
    }

    /// A name for what the owner can edit of item `id`, and its content.
    pub fn editable(&self, id: Id) -> Result<(String, Vec<u8>)> {
        self.waiting(id)?
            .and_then(|item| self.editable_of(&item))
            .ok_or_else(|| Error::usage(format!("{id} has nothing that can be edited")))
    }

    pub fn editable_of(&self, item: &Item) -> Option<(String, Vec<u8>)> {
        inbox::editable(&self.opened, &item.subject)
    }

    pub(crate) fn item(&self, run: &Run, asked: &Inquiry) -> Item {
        let subject = asked.question.subject.clone();
        let (mut title, mut details) = (subject.title(), self.details_of(&subject));
        if let (Subject::Branch(_), Some(other)) = (&subject, crate::forge::alternative(run)) {
            let command = format!("`crewbook approve {} --pr`", asked.question.id);
            title += &format!(", or {other} with {command}");
            details += &format!(" To {other} instead, use {command}.");
        }
        if let Some(old) = replacements::replaced_by(run, asked) {
            title += &format!(" (in place of: {})", text::headline(&old.text, 100));
        }
        Item {
            id: asked.question.id,
            kind: subject.kind().to_owned(),
            title,
            hash: asked.question.hash(),
            task: asked.task,
            agent: run.task(asked.task).map(|task| task.order.agent.clone()).unwrap_or_default(),
            details,
            lowers_rail: revision(&subject).is_some_and(|revision| !revision.rails.is_empty()),
            is_stale: revision(&subject).is_some_and(|revision| {
                revision
                    .changes
                    .iter()
                    .any(|change| !change.is_current(self.project()).unwrap_or(true))
            }),
            diff: match &subject {
                Subject::Change { changes, .. } => Some(undo::diff(self.project(), changes)),
                other => {
                    revision(other).map(|revision| undo::diff(self.project(), &revision.changes))
                }
            },
            subject,
        }
    }
}

fn revision(subject: &Subject) -> Option<&Revision> {
    subject.proposal()?.revision()
}
