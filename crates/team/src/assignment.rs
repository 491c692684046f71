//! One agent on one task: its way through the gate, to the owner and into the journal.

use std::sync::Arc;

use crewbook_folder::change::{Change, Version};
use crewbook_folder::journal::{Fact, LockedJournal, Progress};
use crewbook_folder::limits::Limits;
use crewbook_folder::profile::Profile;
use crewbook_folder::question::{Grant, Reply, Subject};
use crewbook_folder::run::{Inquiry, Run, Status};
use crewbook_folder::{ErrorKind, Id, RelPath, Result, skill, text};
use crewbook_gate::shell::Ruling;
use crewbook_gate::{Action, Agent, Outcome, Place, Refusal, Scope, Tool, Verdict, decide};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{Ask, OpenProject, schedule};

/// The most that a summary, a note or a question may hold.
pub(crate) const MAX_NOTE_BYTES: usize = 50_000;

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

    pub fn opened(&self) -> &Arc<OpenProject> {
        &self.office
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
        self.opened().config.limits.with(&run.options.limits)
    }

    /// Passes an action through the gate. `Some` is the outcome of one that may not go ahead.
    /// `confined` says whether commands run in a sandbox.
    pub fn forbids(&self, call: Call, action: &Action, confined: bool) -> Result<Option<Outcome>> {
        self.with_journal(|journal| {
            let run = journal.run(self.run)?;
            let mut verdict = self.decide(run, action, &[], confined)?;
            if let Verdict::Ask { .. } = verdict {
                let mut grants = self.opened().standing_grants()?;
                if self.rulings(action).contains(&Ruling::Ask) {
                    grants.retain(|grant| !matches!(grant, Grant::Script(_)));
                }
                let approved = self.inquiries(run, call.step).filter(|asked| asked.is_approved());
                grants.extend(approved.flat_map(|asked| asked.question.subject.grants()).cloned());
                let earlier = crate::commands::approved(run, |_| true);
                grants.extend(earlier.into_iter().filter(Grant::lasts_for_the_run));
                verdict = self.decide(run, action, &grants, confined)?;
            }
            match verdict {
                Verdict::Allow => Ok(None),
                Verdict::Deny(refusal) => self.refuse(journal, call, &refusal).map(Some),
                Verdict::Ask { reason, grants } => {
                    self.ask_permission(journal, call, reason, grants)
                }
            }
        })
    }

    pub(crate) fn decide(
        &self,
        run: &Run,
        action: &Action,
        grants: &[Grant],
        confined: bool,
    ) -> Result<Verdict> {
        let config = &self.opened().config;
        let order = &run.task(self.task)?.order;
        let scope = Scope {
            outputs: &order.outputs,
            taken: &self.taken(run),
            grants,
            auto: run.options.auto || order.terms.auto,
            confined,
            rules: Some(&config.shell),
            checks: &config.checks,
            domains: &config.sandbox.domains,
            ports: &config.sandbox.ports,
            rulings: &self.rulings(action),
            imports: match action {
                Action::Write(..) | Action::Shell(_) => self.opened().instructions().imports(),
                _ => &[],
            },
        };
        Ok(decide(&self.agent, &scope, action))
    }

    fn rulings(&self, action: &Action) -> Vec<Ruling> {
        match action {
            Action::Shell(script) => self.opened().claude_rules().rulings(script),
            _ => Vec::new(),
        }
    }

    /// The paths that other tasks are writing now.
    pub fn taken(&self, run: &Run) -> Vec<RelPath> {
        let others =
            run.tasks.iter().filter(|task| task.status == Status::Running && task.id != self.task);
        others
            .filter(|_| !self.opened().is_tree())
            .flat_map(|task| schedule::claims(run, task))
            .cloned()
            .collect()
    }

    /// `None` once the owner has approved exactly these grants for this step.
    pub fn ask_permission(
        &self,
        journal: &mut LockedJournal,
        call: Call,
        reason: String,
        grants: Vec<Grant>,
    ) -> Result<Option<Outcome>> {
        let subject = Subject::Permission {
            action: format!("{}: {}", call.tool, call.target),
            reason,
            grants,
        };
        match self.ask(journal, call.step, subject)? {
            None => Ok(Some(Outcome::Waiting)),
            Some(Reply::Approved { .. }) => Ok(None),
            Some(Reply::Rejected { reason } | Reply::Text(reason)) => {
                let reason = if reason.is_empty() {
                    "the owner said no".to_owned()
                } else {
                    format!("the owner said no: {reason}")
                };
                let refusal =
                    Refusal::new("owner", reason, "Go on without it, or finish as blocked.");
                self.refuse(journal, call, &refusal).map(Some)
            }
        }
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

    /// Changes one file and journals it, in one transaction. The gate is asked again here, since
    /// another task may have started on the path while this one waited for its turn.
    pub fn write(
        &self,
        call: Call,
        tool: Tool,
        path: &RelPath,
        change: impl FnOnce() -> Result<Change>,
    ) -> Result<Outcome> {
        self.with_journal(|journal| {
            let done = Outcome::Done(format!("Wrote {path}."));
            let run = journal.run(self.run)?;
            if let Some(edit) =
                run.edits.iter().find(|edit| edit.by == self.task && edit.step == call.step)
            {
                // The journal replays only its writes to the owner's files.
                for change in edit.changes.iter().filter(|_| edit.in_tree) {
                    if change.is_current(self.opened().workplace())? {
                        change.apply(self.opened().workplace())?;
                    }
                }
                return Ok(done);
            }
            if let Verdict::Deny(refusal) =
                self.decide(run, &Action::Write(tool, Place::Inside(path.clone())), &[], false)?
            {
                return self.refuse(journal, call, &refusal);
            }
            let change = match change()
                .and_then(|change| change.check(self.opened().workplace()).map(|()| change))
            {
                Ok(change) => change,
                Err(error) if error.kind == ErrorKind::DiskFull => return Err(error),
                Err(error) => return Ok(Outcome::Failed(error.to_string())),
            };
            let seen = run.task(self.task)?.seen.get(path.as_str()).copied();
            let found = change.before.and_then(Version::blob);
            if tool == Tool::Write && seen.zip(found).is_some_and(|(seen, found)| seen != found) {
                return Ok(Outcome::Failed(format!(
                    "{path} has changed since you read it. Read it again."
                )));
            }
            let fact = Fact::Changed {
                step: call.step.to_owned(),
                changes: vec![change.clone()],
                by_command: false,
            };
            self.opened()
                .commit_work(journal, self.run, vec![fact.on(self.task)], vec![change])
                .map(|()| done)
        })
    }

    pub fn progress(&self, input: &Value) -> Result<Outcome> {
        #[derive(Deserialize)]
        struct Input {
            percent: f64,
            #[serde(default)]
            notes: String,
            #[serde(default)]
            next_step: String,
        }
        let Input { percent, notes, next_step } = match parse(Tool::Progress, input) {
            Ok(input) => input,
            Err(outcome) => return Ok(outcome),
        };
        let progress = Progress { percent: percent.clamp(0.0, 100.0) as u8, notes, next_step };
        match progress.flaw() {
            Some(flaw) => Ok(Outcome::Failed(format!(
                "Not saved: {flaw}. Say briefly where the work stands, and the exact next step."
            ))),
            None => {
                self.record(Fact::Progress(progress)).map(|()| Outcome::Done("Saved.".to_owned()))
            }
        }
    }

    pub fn ask_owner(&self, step: &str, input: &Value) -> Result<Outcome> {
        #[derive(Deserialize)]
        struct Input {
            #[serde(alias = "text")]
            question: String,
        }
        let text = match parse::<Input>(Tool::AskOwner, input) {
            Ok(input) if input.question.trim().is_empty() => {
                return Ok(Outcome::Failed("The question is empty.".to_owned()));
            }
            Ok(input) => input.question,
            Err(outcome) => return Ok(outcome),
        };
        let reply =
            self.with_journal(|journal| self.ask(journal, step, Subject::Question { text }))?;
        Ok(reply.map_or(Outcome::Waiting, |reply| Outcome::Done(in_words(&reply))))
    }

    pub fn skill(&self, input: &Value) -> Outcome {
        let name = ["skill", "name", "command"]
            .iter()
            .find_map(|field| input[field].as_str())
            .unwrap_or_default();
        let skills = &self.opened().skills_for_agents();
        match skill::find(skills, name) {
            Some(skill) => {
                let body =
                    skill.body.replace("$ARGUMENTS", input["args"].as_str().unwrap_or_default());
                Outcome::Done(format!(
                    "{}\n\n[The skill's files are in {}.]",
                    text::clip(&body, 60_000),
                    skill.folder
                ))
            }
            None if skill::find(self.opened().skills(), name).is_some() => {
                Outcome::Failed("Only the owner may start that skill. Go on without it.".to_owned())
            }
            None if skills.is_empty() => Outcome::Failed("This project has no skills.".to_owned()),
            None => Outcome::Failed(format!(
                "There is no such skill. There are: {}.",
                text::list(skills.iter().take(50).map(|s| &s.name))
            )),
        }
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

/// A team tool's input, or what to tell the agent about it.
pub(crate) fn parse<T: DeserializeOwned>(tool: Tool, input: &Value) -> Result<T, Outcome> {
    let limit = if tool == Tool::Delegate { 2 * crate::MAX_BRIEF_BYTES } else { MAX_NOTE_BYTES };
    if input.to_string().len() > limit {
        return Err(Outcome::Failed(format!(
            "The input of {tool} is over {limit} bytes. Put long text in a file."
        )));
    }
    // Models often send null for a field that they mean to leave out.
    let mut input = input.clone();
    input.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, value| !value.is_null()));
    T::deserialize(input)
        .map_err(|error| Outcome::Failed(format!("The input of {tool} is invalid: {error}.")))
}
