//! One agent on one task: its way to the owner and into the journal.

use std::sync::Arc;

use crewbook_folder::journal::{Fact, LockedJournal};
use crewbook_folder::limits::Limits;
use crewbook_folder::profile::Profile;
use crewbook_folder::question::{Reply, Subject};
use crewbook_folder::run::{Inquiry, Run};
use crewbook_folder::{Id, RelPath, Result, text};
use crewbook_gate::{Agent, Outcome, Place, Refusal};

use crate::{Ask, Briefer, Completion, OpenProject, Permissions, TeamTools, mentions};

/// The most that a summary, a note or a question may hold.
pub(crate) const MAX_NOTE_BYTES: usize = 50_000;

/// One agent on one task. Its work is in four views: [`Briefer`], [`Permissions`], [`TeamTools`] and
/// [`Completion`].
#[derive(Clone)]
pub struct Assignment {
    /// The same as [`Self::opened`].
    pub office: Arc<OpenProject>,
    pub run: Id,
    pub task: Id,
    pub profile: Profile,
    pub agent: Agent,
}

impl Assignment {
    pub fn new(opened: &Arc<OpenProject>, run: Id, task: Id, profile: &Profile) -> Self {
        Self {
            office: Arc::clone(opened),
            run,
            task,
            profile: profile.clone(),
            agent: profile.into(),
        }
    }

    /// For a check that is a task of its own. No agent works on it, so it has no tools.
    pub fn of_check(opened: &Arc<OpenProject>, run: Id, task: Id) -> Self {
        Self::new(opened, run, task, &Profile::with_no_tools())
    }

    pub fn opened(&self) -> &Arc<OpenProject> {
        &self.office
    }

    pub fn briefer(&self) -> Briefer<'_> {
        Briefer(self)
    }

    pub fn permissions(&self) -> Permissions<'_> {
        Permissions(self)
    }

    pub fn tools(&self) -> TeamTools<'_> {
        TeamTools(self)
    }

    pub fn completion(&self) -> Completion<'_> {
        Completion(self)
    }

    pub fn with_run<T>(&self, look: impl FnOnce(&Run) -> Result<T>) -> Result<T> {
        self.opened().with_run(self.run, look)
    }

    /// Works with the journal locked, unless the task has been cancelled meanwhile.
    pub fn with_journal<T>(&self, work: impl FnOnce(&mut LockedJournal) -> Result<T>) -> Result<T> {
        self.opened().while_running(self.run, self.task, work)
    }

    pub fn record(&self, fact: Fact) -> Result<()> {
        self.opened().with_journal(|journal| journal.commit(self.run, vec![fact.on(self.task)]))
    }

    pub fn limits(&self, run: &Run) -> Limits {
        crate::budget::limits(&self.opened().config, run)
    }

    /// The owner's reply, or `None` while there is none. The question is put only once.
    pub fn ask(
        &self,
        journal: &mut LockedJournal,
        step: &str,
        subject: Subject,
    ) -> Result<Option<Reply>> {
        Ok(self.asking(step, subject).once(journal)?.map(|answer| answer.reply))
    }

    pub(crate) fn asking(&self, step: &str, subject: Subject) -> Ask {
        Ask::new(self.run, self.task, step, subject)
    }

    pub fn inquiries<'a>(
        &self,
        run: &'a Run,
        step: &'a str,
    ) -> impl Iterator<Item = &'a Inquiry> + use<'a> {
        let task = self.task;
        run.inquiries.iter().filter(move |asked| asked.task == task && asked.question.step == step)
    }

    /// The places in the project that the text names. They need not exist.
    pub fn named_files(&self, brief: &str) -> Vec<RelPath> {
        let places = mentions::files(brief, self.opened().workplace())
            .into_iter()
            .map(|name| self.opened().resolver().place(name));
        let inside = places.filter_map(|place| match place {
            Place::Inside(path) => Some(path),
            _ => None,
        });
        inside.collect()
    }

    pub fn refuse(
        &self,
        journal: &mut LockedJournal,
        call: Call,
        refusal: &Refusal,
    ) -> Result<Outcome> {
        let fact = Fact::Refused {
            step: call.step.to_owned(),
            tool: text::headline(call.tool, 80),
            target: text::headline(call.target, 200),
            rule: refusal.rule.to_owned(),
            reason: text::clip(&refusal.reason, 1000).into_owned(),
            observed: false,
        };
        journal.commit(self.run, vec![fact.on(self.task)])?;
        Ok(Outcome::Failed(refusal.to_string()))
    }
}

/// A tool call, as the journal and the owner see it.
#[derive(Debug, Clone, Copy)]
pub struct Call<'a> {
    pub step: &'a str,
    pub tool: &'a str,
    pub target: &'a str,
}

pub(crate) fn in_words(reply: &Reply) -> String {
    match reply {
        Reply::Approved { .. } => "The owner says yes.".to_owned(),
        Reply::Rejected { reason } => format!("The owner says no. {reason}").trim_end().to_owned(),
        Reply::Text(text) => format!("The owner says: {text}"),
    }
}
