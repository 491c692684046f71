//! Asking the owner once, however often the step that asks is replayed.

use crewbook_folder::journal::{Fact, LockedJournal};
use crewbook_folder::question::{Answer, Question, Subject};
use crewbook_folder::run::Inquiry;
use crewbook_folder::{Id, Result};

/// A question that a step of a task has for the owner. Each way to put it gives the answer, or
/// `None` while there is none.
pub struct Ask {
    run: Id,
    task: Id,
    question: Question,
    beside: Vec<Fact>,
}

impl Ask {
    pub fn new(run: Id, task: Id, step: &str, subject: Subject) -> Self {
        Self { run, task, question: Question::new(step, subject), beside: Vec::new() }
    }

    /// Commits `fact` with the question, if that is put.
    #[must_use]
    pub fn with(mut self, fact: Fact) -> Self {
        self.beside.push(fact);
        self
    }

    /// Puts it, unless this step has already.
    pub fn once(self, journal: &mut LockedJournal) -> Result<Option<Answer>> {
        self.once_unless(journal, |_| false)
    }

    /// As [`Self::once`], but any question of the run that `stands_in` for this one is taken first.
    pub fn once_unless(
        self,
        journal: &mut LockedJournal,
        stands_in: impl Fn(&Inquiry) -> bool,
    ) -> Result<Option<Answer>> {
        let earlier = &journal.run(self.run)?.inquiries;
        let same = || earlier.iter().find(|asked| self.is_at_step(asked) && self.is_about(asked));
        match earlier.iter().find(|asked| stands_in(asked)).or_else(same) {
            Some(asked) => Ok(asked.answer.clone()),
            None => self.put(journal),
        }
    }

    /// As [`Self::once`], for a subject that can change. Only the step's last question counts, and
    /// one that is out of date is withdrawn.
    pub fn superseding(mut self, journal: &mut LockedJournal) -> Result<Option<Answer>> {
        match journal.run(self.run)?.inquiries.iter().rfind(|asked| self.is_at_step(asked)) {
            Some(asked) if self.is_about(asked) => return Ok(asked.answer.clone()),
            Some(asked) if asked.answer.is_none() => {
                self.beside.push(Fact::Withdrawn { question: asked.question.id });
            }
            _ => {}
        }
        self.put(journal)
    }

    fn is_at_step(&self, asked: &Inquiry) -> bool {
        asked.task == self.task && asked.question.step == self.question.step
    }

    fn is_about(&self, asked: &Inquiry) -> bool {
        asked.question.subject == self.question.subject
    }

    fn put(self, journal: &mut LockedJournal) -> Result<Option<Answer>> {
        let facts = self.beside.into_iter().chain([Fact::Asked { question: self.question }]);
        journal.commit(self.run, facts.map(|fact| fact.on(self.task)).collect()).map(|()| None)
    }
}
