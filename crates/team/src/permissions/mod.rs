//! What an agent may do: the gate's verdict on its task, and what the owner has allowed.

mod checks;
pub(crate) mod claude_rules;
pub mod commands;
mod room;
mod servers;
mod standing;
mod writes;

use std::borrow::Cow;
use std::ops::Deref;

use crewbook_folder::instructions::Import;
use crewbook_folder::journal::LockedJournal;
use crewbook_folder::question::{Grant, Reply, Subject};
use crewbook_folder::run::{Run, Status};
use crewbook_folder::step::Step;
use crewbook_folder::{RelPath, Result};
pub use crewbook_gate::Clearance;
use crewbook_gate::shell::Ruling;
use crewbook_gate::{Action, Outcome, Place, Refusal, Scope, Tool, Verdict, decide};

use crate::{Assignment, Call, schedule};

/// An [`Assignment`]'s way through the gate, and to the owner where the gate asks.
#[derive(Clone, Copy)]
pub struct Permissions<'a>(pub(crate) &'a Assignment);

impl Deref for Permissions<'_> {
    type Target = Assignment;

    fn deref(&self) -> &Assignment {
        self.0
    }
}

/// What the owner has said to a request.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Consent {
    Given,
    Refused,
    Pending,
}

impl Consent {
    fn of(reply: Option<&Reply>) -> Self {
        match reply {
            Some(Reply::Approved { .. }) => Self::Given,
            Some(Reply::Rejected { .. } | Reply::Text(_)) => Self::Refused,
            None => Self::Pending,
        }
    }
}

impl Permissions<'_> {
    /// Passes an action through the gate. `confined` says whether commands run in a sandbox.
    pub fn clear(&self, call: Call, action: &Action, confined: bool) -> Result<Clearance> {
        self.with_journal(|journal| {
            let run = journal.run(self.run)?;
            let mut verdict = self.decide(run, action, &[], confined)?;
            if let Verdict::Ask { .. } = verdict {
                let mut grants = self.opened().standing_grants()?;
                if self.rulings(action).contains(&Ruling::Ask) {
                    grants.retain(|grant| !matches!(grant, Grant::Script(_)));
                }
                let here = self.inquiries(run, call.step).filter(|asked| asked.is_approved());
                grants.extend(here.flat_map(|asked| asked.question.subject.grants()).cloned());
                let earlier = approved(run, |_| true);
                grants.extend(earlier.into_iter().filter(Grant::lasts_for_the_run));
                verdict = self.decide(run, action, &grants, confined)?;
            }
            match verdict {
                Verdict::Allow => Ok(Clearance::Allowed),
                Verdict::Deny(refusal) => {
                    self.refuse(journal, call, &refusal).map(Clearance::Stopped)
                }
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
            imports: &self.imports(action),
        };
        Ok(decide(&self.agent, &scope, action))
    }

    fn imports(&self, action: &Action) -> Cow<'_, [Import]> {
        let opened = self.opened();
        match action {
            Action::Write(Tool::Write | Tool::Edit, Place::Inside(path)) => opened
                .instructions()
                .imports_for(opened.workplace(), &opened.resolver().secrets, path),
            Action::Write(..) | Action::Shell(_) => opened.instructions().imports().into(),
            _ => Cow::default(),
        }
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

    /// Allowed once the owner has approved exactly these grants for this step.
    pub fn ask_permission(
        &self,
        journal: &mut LockedJournal,
        call: Call,
        reason: String,
        grants: Vec<Grant>,
    ) -> Result<Clearance> {
        let subject = Subject::Permission {
            action: format!("{}: {}", call.tool, call.target),
            reason,
            grants,
        };
        match self.ask(journal, call.step, subject)? {
            None => Ok(Clearance::Stopped(Outcome::Waiting)),
            Some(Reply::Approved { .. }) => Ok(Clearance::Allowed),
            Some(Reply::Rejected { reason } | Reply::Text(reason)) => {
                let reason = if reason.is_empty() {
                    "the owner said no".to_owned()
                } else {
                    format!("the owner said no: {reason}")
                };
                let refusal =
                    Refusal::new("owner", reason, "Go on without it, or finish as blocked.");
                self.refuse(journal, call, &refusal).map(Clearance::Stopped)
            }
        }
    }
}

/// The grants of the approved questions whose step `counts`.
fn approved(run: &Run, counts: impl Fn(Step) -> bool) -> Vec<Grant> {
    let asked = run
        .inquiries
        .iter()
        .filter(|asked| asked.is_approved() && counts(Step::named(&asked.question.step)));
    asked.flat_map(|asked| asked.question.subject.grants()).cloned().collect()
}
