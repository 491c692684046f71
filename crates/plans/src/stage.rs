//! What a plan can do. Each call has a name, and happens once.

use std::sync::Arc;

use crewbook_folder::change::Change;
use crewbook_folder::journal::{Fact, LockedJournal, Order, Terms};
use crewbook_folder::question::{Answer, Decision, Subject};
use crewbook_folder::run::{Inquiry, Run, Status};
use crewbook_folder::signal::{Ending, Payload};
use crewbook_folder::task_file::TaskFile;
use crewbook_folder::{Error, Id, Project, Result};
use crewbook_proof::Receipt;
use crewbook_team::checks::Standing;
use crewbook_team::follow_up::{self, Start};
use crewbook_team::{Ask, MAX_BRIEF_BYTES, OpenProject, budget};
use crewbook_workplace::git::Workshop;
use jiff::Timestamp;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;

/// Why a pass over a plan stops short.
pub(crate) enum Halt {
    /// For a task or for the owner.
    Waiting,
    /// The plan pauses.
    Trouble(Error),
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Trouble(error)
    }
}

pub(crate) type Pending<T> = Result<T, Halt>;

/// `None` while it waits, so that the caller can get on with other branches.
pub(crate) fn so_far<T>(pending: Pending<T>) -> Result<Option<T>> {
    match pending {
        Ok(value) => Ok(Some(value)),
        Err(Halt::Waiting) => Ok(None),
        Err(Halt::Trouble(error)) => Err(error),
    }
}

/// Work for an agent.
#[derive(Debug, Clone, Default)]
pub(crate) struct Job {
    pub(crate) agent: String,
    pub(crate) title: String,
    pub(crate) brief: String,
    pub(crate) outputs: Vec<String>,
    pub(crate) terms: Terms,
}

impl Job {
    pub(crate) fn new(agent: &str, title: impl Into<String>, brief: String) -> Self {
        Self { agent: agent.to_owned(), title: title.into(), brief, ..Self::default() }
    }

    #[must_use]
    pub(crate) fn read_only(self) -> Self {
        Self { terms: Terms { read_only: true, ..self.terms }, ..self }
    }
}

/// How far a task that a plan orders has come.
enum Progress {
    NotOrdered,
    UnderWay,
    Over(Box<Ended>),
}

/// A task that is over.
#[derive(Debug, Clone)]
pub(crate) struct Ended {
    pub(crate) id: Id,
    pub(crate) status: Status,
    pub(crate) payload: Payload,
    pub(crate) created: Timestamp,
    pub(crate) standing: Option<Standing>,
}

impl Ended {
    /// Whether the work can go on from it. What its proof leaves in doubt goes to the owner at the end.
    pub(crate) fn stands(&self) -> bool {
        self.status == Status::Done
            || self.standing.as_ref().is_some_and(|standing| standing.is_held)
    }

    /// Its summary and its blockers.
    pub(crate) fn account(&self) -> String {
        let Payload { summary, blockers, .. } = &self.payload;
        let more =
            blockers.iter().filter(|blocker| !summary.contains(blocker.trim_end_matches('…')));
        let said = more.fold(summary.clone(), |said, blocker| format!("{said}\n- {blocker}"));
        if self.status == Status::Cancelled { "The owner cancelled it.".to_owned() } else { said }
    }
}

/// How a plan ends.
pub(crate) struct Verdict {
    pub(crate) ending: Ending,
    pub(crate) payload: Payload,
    pub(crate) standing: Option<Standing>,
    /// Notes to commit with the ending.
    pub(crate) notes: Vec<Fact>,
}

impl Verdict {
    pub(crate) fn new(ending: Ending, summary: impl Into<String>) -> Self {
        Self {
            ending,
            payload: Payload { summary: summary.into(), ..Payload::default() },
            standing: None,
            notes: Vec::new(),
        }
    }

    /// Holds the ending to the receipt of the whole work.
    #[must_use]
    pub(crate) fn with(mut self, receipt: Option<Receipt>) -> Self {
        let Some(receipt) = receipt else { return self };
        let standing = Standing::of_work(self.ending, receipt);
        standing.add_to(&mut self.payload);
        Self { ending: standing.ending(self.ending), standing: Some(standing), ..self }
    }
}

/// The JSON object in what an agent said.
pub(crate) fn json_in(said: &str) -> &str {
    said.find('{')
        .zip(said.rfind('}'))
        .and_then(|(start, end)| said.get(start..=end))
        .unwrap_or(said)
}

impl From<Ended> for Verdict {
    fn from(ended: Ended) -> Self {
        let ending = match ended.status {
            Status::Done => Ending::Done,
            Status::NeedsReview => Ending::NeedsReview,
            _ => Ending::Blocked,
        };
        Self {
            ending,
            payload: Payload {
                summary: ended.account(),
                artifacts: ended.payload.artifacts,
                ..Payload::default()
            },
            standing: ended.standing,
            notes: Vec::new(),
        }
    }
}

pub(crate) struct Stage {
    pub(crate) opened: Arc<OpenProject>,
    pub(crate) workshop: Workshop,
    pub(crate) run: Id,
    pub(crate) task: Id,
}

impl Stage {
    pub(crate) fn project(&self) -> &Project {
        self.opened.project()
    }

    pub(crate) fn look<T>(&self, look: impl FnOnce(&Run) -> Result<T>) -> Result<T> {
        self.opened.with_run(self.run, look)
    }

    /// A pass that was overtaken by Ctrl-C or a cancellation commits nothing more.
    pub(crate) fn with_journal<T>(
        &self,
        work: impl FnOnce(&mut LockedJournal) -> Result<T>,
    ) -> Result<T> {
        self.opened.while_running(self.run, self.task, work)
    }

    pub(crate) fn agent(&self, name: &str, job: impl FnOnce() -> Result<Job>) -> Pending<Ended> {
        self.agent_from(Start::Afresh, name, job)
    }

    /// As [`Self::agent`], for one that may go on with an earlier conversation.
    pub(crate) fn agent_from(
        &self,
        start: Start,
        name: &str,
        job: impl FnOnce() -> Result<Job>,
    ) -> Pending<Ended> {
        self.child_from(start, name, || {
            let Job { agent, title, brief, outputs, terms } = job()?;
            let mut agent = crewbook_gate::Agent::from(self.opened.roster().require(&agent)?);
            agent.keep_to(&terms);
            let brief = &brief[..brief.floor_char_boundary(MAX_BRIEF_BYTES)];
            let (id, mut order) = crewbook_team::order(&self.opened, &agent, brief, &outputs)?;
            order.claims.retain(|_| terms.tree.is_none());
            self.look(|run| {
                let limits = budget::limits(&self.opened.config, run);
                budget::refuses_child(run, &limits, self.task)
                    .map_or(Ok(()), |kind| Err(budget::reached(kind, &limits, run.id)))
            })?;
            Ok((id, Order { title: TaskFile::title(&title), terms, ..order }))
        })
    }

    pub(crate) fn child(
        &self,
        name: &str,
        order: impl FnOnce() -> Result<(Id, Order)>,
    ) -> Pending<Ended> {
        self.child_from(Start::Afresh, name, order)
    }

    fn child_from(
        &self,
        start: Start,
        name: &str,
        order: impl FnOnce() -> Result<(Id, Order)>,
    ) -> Pending<Ended> {
        let progress = self.look(|run| {
            Ok(match run.child(self.task, name) {
                None => Progress::NotOrdered,
                Some(task) if !task.status.is_over() => Progress::UnderWay,
                Some(task) => Progress::Over(Box::new(Ended {
                    id: task.id,
                    status: task.status,
                    payload: task
                        .signal
                        .as_ref()
                        .map(|signal| signal.payload.clone())
                        .unwrap_or_default(),
                    created: task.created,
                    standing: Standing::of(task),
                })),
            })
        })?;
        match progress {
            Progress::Over(ended) => return Ok(*ended),
            Progress::UnderWay => {}
            Progress::NotOrdered => {
                let (id, order) = order()?;
                let order = Order { parent: Some(self.task), step: Some(name.to_owned()), ..order };
                self.with_journal(|journal| {
                    let events =
                        follow_up::new_task(self.project(), journal, self.run, (id, order), start)?;
                    journal.commit(self.run, events)
                })?;
            }
        }
        Err(Halt::Waiting)
    }

    /// If the decision has changed since it was put, the owner is asked about the new one.
    pub(crate) fn ask(&self, name: &str, decision: Decision) -> Pending<Answer> {
        self.ask_about(name, Subject::Decision(decision))
    }

    pub(crate) fn ask_about(&self, name: &str, subject: Subject) -> Pending<Answer> {
        let ask = Ask::new(self.run, self.task, name, subject);
        self.with_journal(|journal| ask.superseding(journal))?.ok_or(Halt::Waiting)
    }

    /// Leaves something in the inbox that nothing waits for.
    pub(crate) fn offer(&self, name: &str, subject: Subject) -> Result<()> {
        let ask = Ask::new(self.run, self.task, name, subject);
        let is_here = |asked: &Inquiry| asked.task == self.task && asked.question.step == name;
        self.with_journal(|journal| ask.once_unless(journal, is_here)).map(drop)
    }

    /// For a question that the owner has settled in another way.
    pub(crate) fn withdraw(&self, name: &str) -> Result<()> {
        self.with_journal(|journal| {
            let open = journal
                .run(self.run)?
                .open_inquiries()
                .find(|asked| asked.task == self.task && asked.question.step == name);
            let moot =
                open.map(|asked| Fact::Withdrawn { question: asked.question.id }.on(self.task));
            moot.map_or(Ok(()), |moot| journal.commit(self.run, vec![moot]))
        })
    }

    pub(crate) fn noted<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        self.look(|run| {
            Ok(run.task(self.task)?.notes.get(name).and_then(|value| T::deserialize(value).ok()))
        })
    }

    /// Keeps `value`, and makes `writes` in the same transaction.
    pub(crate) fn note(
        &self,
        name: &str,
        value: &impl Serialize,
        writes: Vec<Change>,
    ) -> Result<()> {
        let mut facts = vec![Fact::Noted { name: name.to_owned(), value: json!(value) }];
        if !writes.is_empty() {
            writes.iter().try_for_each(|write| write.check(self.project()))?;
            facts.push(Fact::Changed {
                step: name.to_owned(),
                changes: writes.clone(),
                by_command: false,
            });
        }
        self.with_journal(|journal| {
            journal.commit_with(
                self.run,
                facts.into_iter().map(|fact| fact.on(self.task)).collect(),
                writes,
            )
        })
    }

    /// For whatever looks at the world or changes it. A crash can make `work` start over.
    pub(crate) fn once<T: Serialize + DeserializeOwned>(
        &self,
        name: &str,
        work: impl FnOnce() -> Pending<T>,
    ) -> Pending<T> {
        if let Some(value) = self.noted(name)? {
            return Ok(value);
        }
        let value = work()?;
        self.note(name, &value, Vec::new())?;
        Ok(value)
    }

    /// Tasks that have begun are let finish first, and the others are cancelled.
    pub(crate) fn finish(
        &self,
        Verdict { ending, payload, standing, notes }: Verdict,
    ) -> Result<()> {
        self.with_journal(|journal| {
            let run = journal.run(self.run)?;
            let (begun, fresh): (Vec<_>, Vec<_>) = run
                .children(self.task)
                .filter(|child| !child.status.is_over())
                .partition(|child| child.model.is_some() || child.status == Status::Running);
            let mut events: Vec<_> =
                fresh.iter().map(|child| Fact::Cancelled.on(child.id)).collect();
            let moot = run.blocking_inquiries().filter(|asked| asked.task == self.task);
            events.extend(
                moot.map(|asked| Fact::Withdrawn { question: asked.question.id }.on(self.task)),
            );
            if begun.is_empty() {
                let facts = standing.iter().flat_map(|standing| standing.facts(run, self.task));
                events.extend(facts.chain(notes).map(|fact| fact.on(self.task)));
                events.push(crewbook_team::finished(
                    run,
                    run.task(self.task)?,
                    ending,
                    payload,
                    None,
                ));
            }
            if events.is_empty() { Ok(()) } else { journal.commit(self.run, events) }
        })
    }
}
