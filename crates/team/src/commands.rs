//! The course of one `Bash` call, read from the journal: it runs once, may leave a held change, and
//! may run once more with what the sandbox kept from it.

use crewbook_folder::config::Check;
use crewbook_folder::journal::Fact;
use crewbook_folder::profile::Tier;
use crewbook_folder::question::{Grant, Reply, Subject};
use crewbook_folder::run::{Edit, Run};
use crewbook_folder::{Result, blobs, text};
use crewbook_gate::Outcome;
use crewbook_gate::sandbox::{Level, Stoppage, diagnose};
use crewbook_gate::shell::Script;

use crate::Assignment;
use crate::assignment::{Call, in_words, is_approved};

const CUT_OFF: &str = "This command was cut off when Crewbook stopped, and its outcome is \
                       unknown. It was not run again. Look at what it did before you repeat it.";

#[derive(Debug, PartialEq)]
pub enum Past {
    Never,
    /// A change that it made waits for the owner.
    Held,
    CutOff(String),
    Ran {
        ok: bool,
        output: String,
    },
}

pub enum Next {
    /// Run it under this step, with the sandbox opened for `grants`.
    Run {
        step: String,
        grants: Vec<Grant>,
    },
    Result(Outcome),
}

impl Assignment {
    pub fn past(&self, step: &str) -> Result<Past> {
        self.with_run(|run| {
            let Some(command) =
                run.task(self.task)?.commands.iter().rfind(|command| command.step == step)
            else {
                return Ok(Past::Never);
            };
            let mut notes = String::new();
            for asked in self.inquiries(run, step) {
                let Subject::Change { changes, .. } = &asked.question.subject else { continue };
                let Some(answer) = &asked.answer else { return Ok(Past::Held) };
                let paths = text::clip(&text::list(changes.iter().map(|change| &change.path)), 500)
                    .into_owned();
                let fate = if is_approved(asked) { "is in place" } else { "was taken back" };
                notes = format!(
                    "\n[You may not change {paths}, so the owner was asked. {} The change {fate}.]",
                    in_words(&answer.reply)
                );
            }
            Ok(match command.outcome {
                None => Past::CutOff(format!("{CUT_OFF}{notes}")),
                Some((ok, output)) => Past::Ran {
                    ok,
                    output: blobs::get_text(self.office.project(), output).unwrap_or_default()
                        + &notes,
                },
            })
        })
    }

    /// For a call that the gate has let through.
    pub fn next_for_command(&self, step: &str, script: &Script, level: Level) -> Result<Next> {
        let again = format!("{step}.again");
        let (past, is_first) = match self.past(&again)? {
            Past::Never => (self.past(step)?, true),
            past => (past, false),
        };
        let output = match past {
            Past::Never | Past::CutOff(_) if self.report_cut_off(&script.text)? => {
                let text = if let Past::CutOff(text) = past { text } else { CUT_OFF.to_owned() };
                return Ok(Next::Result(Outcome::Failed(text)));
            }
            Past::Never => {
                return Ok(Next::Run { step: step.to_owned(), grants: script.openings() });
            }
            Past::Held => return Ok(Next::Result(Outcome::Waiting)),
            Past::CutOff(text) => return Ok(Next::Result(Outcome::Failed(text))),
            Past::Ran { ok: true, output } => return Ok(Next::Result(Outcome::Done(output))),
            Past::Ran { ok: false, output } => output,
        };
        let failed = |note: &str| Ok(Next::Result(Outcome::Failed(format!("{output}{note}"))));
        if !is_first || level == Level::None || script.only_reads() {
            return failed("");
        }
        let Some((grants, evidence)) = self.lacked(script, &output) else {
            let protected = output.contains("Read-only file system");
            return failed(if protected {
                "\n[The sandbox keeps .git, crew/, governed files and all outside the project \
                 read-only.]"
            } else {
                ""
            });
        };
        let subject =
            Subject::Rerun { command: script.text.clone(), evidence, grants: grants.clone() };
        let reply = self.with_book(|book| match refused_before(book.run(self.run)?, &grants) {
            Some(reply) => Ok(Some(reply)),
            None => self.ask(book, step, subject),
        })?;
        match reply {
            None => Ok(Next::Result(Outcome::Waiting)),
            Some(Reply::Approved { .. }) => {
                Ok(Next::Run { step: again, grants: [script.openings(), grants].concat() })
            }
            Some(reply) => failed(&format!(
                "\n[The sandbox stopped this, and a rerun needs permission. {}]",
                in_words(&reply)
            )),
        }
    }

    /// Whether this command was once cut off, and the agent is yet to hear of it. An agent that has
    /// lost its conversation asks for it under a new step.
    fn report_cut_off(&self, text: &str) -> Result<bool> {
        self.with_book(|book| {
            let commands = &book.run(self.run)?.task(self.task)?.commands;
            let Some(command) =
                commands.iter().find(|command| command.outcome.is_none() && command.text == text)
            else {
                return Ok(false);
            };
            let fact = Fact::Ran {
                step: command.step.clone(),
                ok: false,
                output: blobs::put(self.office.project(), CUT_OFF.as_bytes())?,
            };
            book.commit(self.run, vec![fact.on(self.task)]).map(|()| true)
        })
    }

    /// What the sandbox seems to have kept from the command, and the line that shows it.
    fn lacked(&self, script: &Script, output: &str) -> Option<(Vec<Grant>, String)> {
        let (stoppage, line) =
            diagnose(output, &self.office.map).filter(|_| self.agent.tier != Tier::ReadMostly)?;
        let mut grants = match stoppage {
            Stoppage::Network => script.network_grants(),
            Stoppage::Write(folder) => vec![Grant::Write(folder.display().to_string())],
        };
        let opened = script.openings();
        grants.retain(|grant| !opened.contains(grant));
        (!grants.is_empty()).then(|| (grants, text::headline(line, 300)))
    }

    /// Asks for what a check needs beyond the owner's trust in its command. `None` once it is allowed.
    pub fn forbids_check(
        &self,
        check: &Check,
        grant: Grant,
        reason: &str,
    ) -> Result<Option<Outcome>> {
        if self.is_granted(&grant)? == Some(true) {
            return Ok(None);
        }
        let call = Call {
            step: &format!("{}{}", Edit::CHECK, check.name),
            tool: "Check",
            target: &check.command,
        };
        self.with_book(|book| self.ask_permission(book, call, reason.to_owned(), vec![grant]))
    }

    /// What the owner has said of this grant for the run's checks, if anything.
    pub fn is_granted(&self, grant: &Grant) -> Result<Option<bool>> {
        if self.office.standing_grants()?.contains(grant) {
            return Ok(Some(true));
        }
        self.with_run(|run| {
            let mut answered = run.inquiries.iter().filter(|asked| {
                asked.answer.is_some() && asked.question.step.starts_with(Edit::CHECK)
            });
            Ok(answered
                .rfind(|asked| asked.question.subject.grants().contains(grant))
                .map(is_approved))
        })
    }
}

/// The owner is not asked twice in a run for a rerun with the same permission.
fn refused_before(run: &Run, grants: &[Grant]) -> Option<Reply> {
    let same = run.inquiries.iter().filter(|asked| match &asked.question.subject {
        Subject::Rerun { grants: known, .. } => known == grants,
        _ => false,
    });
    same.filter(|asked| !is_approved(asked))
        .find_map(|asked| Some(asked.answer.as_ref()?.reply.clone()))
}
