//! The course of one `Bash` call, read from the journal: it runs once, may leave a held change, and
//! may run again with what the sandbox kept from it.

use crewbook_folder::journal::Fact;
use crewbook_folder::profile::Tier;
use crewbook_folder::question::{Grant, Reply, Subject};
use crewbook_folder::run::Inquiry;
use crewbook_folder::step::Step;
use crewbook_folder::{Result, blobs, text};
use crewbook_gate::Outcome;
use crewbook_gate::sandbox::Level;
use crewbook_gate::shell::Script;
use crewbook_workplace::Obstacle;
use jiff::{SignedDuration, Timestamp};

use super::{Permissions, approved};
use crate::assignment::in_words;
use crate::notes;

const CUT_OFF: &str = "This command was cut off when Crewbook stopped, and its outcome is \
                       unknown. It was not run again. Look at what it did before you repeat it.";

const CONFINED: &str = "\n[The sandbox keeps .git, crew/, governed files and all outside the \
                        project read-only, and the network closed.]";
/// An install may learn of its hosts one at a time.
const MAX_RERUNS: usize = 3;
/// Temporal may forget a result after a day, and asking for it then would run the command again.
const KEPT_BY_FLEET: SignedDuration = SignedDuration::from_hours(23);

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

impl Permissions<'_> {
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
                let fate = if asked.is_approved() { "is in place" } else { "was taken back" };
                notes = format!(
                    "\n[You may not change {paths}, so the owner was asked. {} The change {fate}.]",
                    in_words(&answer.reply)
                );
            }
            Ok(match command.outcome {
                None => Past::CutOff(format!("{CUT_OFF}{notes}")),
                Some((ok, output)) => Past::Ran {
                    ok,
                    output: blobs::get_text(self.opened().project(), output).unwrap_or_default()
                        + &notes,
                },
            })
        })
    }

    /// For a call that the gate has let through.
    pub fn next_for_command(&self, step: &str, script: &Script, level: Level) -> Result<Next> {
        let (mut step, mut grants) = (step.to_owned(), script.openings());
        if script.has_whole_network(&self.opened().standing_grants()?) {
            grants.extend(script.network_grants());
        }
        let mut reruns_left = if level == Level::None { 0 } else { MAX_RERUNS };
        loop {
            let output = match self.past(&step)? {
                Past::CutOff(_) if self.is_sent_out(&step)? => {
                    return Ok(Next::Run { step, grants });
                }
                past @ (Past::Never | Past::CutOff(_)) if self.report_cut_off(&script.text)? => {
                    let text =
                        if let Past::CutOff(text) = past { text } else { CUT_OFF.to_owned() };
                    return Ok(Next::Result(Outcome::Failed(text)));
                }
                Past::Never => return Ok(Next::Run { step, grants }),
                Past::Held => return Ok(Next::Result(Outcome::Waiting)),
                Past::CutOff(text) => return Ok(Next::Result(Outcome::Failed(text))),
                Past::Ran { ok: true, output } => return Ok(Next::Result(Outcome::Done(output))),
                Past::Ran { ok: false, output } => output,
            };
            let failed = |note: &str| Ok(Next::Result(Outcome::Failed(format!("{output}{note}"))));
            let Some(Obstacle { evidence, grants: mut lacked }) = self.obstacle(&step)? else {
                return failed("");
            };
            if lacked.is_empty() || self.agent.tier == Tier::ReadMostly {
                return failed(CONFINED);
            }
            if lacked.iter().any(|grant| matches!(grant, Grant::Network(_))) {
                lacked = script.network_grants();
            }
            lacked.retain(|grant| !grants.contains(grant));
            if lacked.is_empty() || reruns_left == 0 {
                return failed("");
            }
            match self.ask_for_rerun(&step, script, evidence, &lacked)? {
                None => return Ok(Next::Result(Outcome::Waiting)),
                Some(Reply::Approved { .. }) => grants.extend(lacked),
                Some(reply) => {
                    let said = in_words(&reply);
                    return failed(&format!(
                        "\n[The sandbox stopped this, and a rerun needs permission. {said}]"
                    ));
                }
            }
            (step, reruns_left) = (Step::named(&step).rerun().into(), reruns_left - 1);
        }
    }

    /// Whether the fleet has the command of this step. Running that again only collects its result.
    pub fn is_sent_out(&self, step: &str) -> Result<bool> {
        let noted =
            self.with_run(|run| Ok(run.task(self.task)?.note(&notes::sent_out_at(step))))?;
        let is_recent = |sent| Timestamp::now().duration_since(sent) < KEPT_BY_FLEET;
        Ok(noted.flatten().is_some_and(is_recent) && self.opened().config.machines.is_some())
    }

    /// Keeps what the sandbox seems to have kept from the command of this step.
    pub fn note_obstacle(&self, step: &str, obstacle: &Obstacle) -> Result<()> {
        self.record(notes::obstacle_at(step).fact(obstacle))
    }

    fn obstacle(&self, step: &str) -> Result<Option<Obstacle>> {
        self.with_run(|run| {
            let note = run.task(self.task)?.note(&notes::obstacle_at(step));
            // A command that an earlier release ran has no note, but may have a question.
            let asked = self.inquiries(run, step).find_map(|asked| match &asked.question.subject {
                Subject::Rerun { evidence, grants, .. } => {
                    Some(Obstacle { evidence: evidence.clone(), grants: grants.clone() })
                }
                _ => None,
            });
            Ok(note.or(asked))
        })
    }

    fn ask_for_rerun(
        &self,
        step: &str,
        script: &Script,
        evidence: String,
        grants: &[Grant],
    ) -> Result<Option<Reply>> {
        let command = script.text.clone();
        let subject = if script.wants_network {
            let reason = format!("the agent asked for the network, and it failed with: {evidence}");
            Subject::Permission {
                action: format!("Bash: {command}"),
                reason,
                grants: grants.to_vec(),
            }
        } else {
            Subject::Rerun { command, evidence, grants: grants.to_vec() }
        };
        // The owner is not asked twice in a run for a rerun with the same permission.
        let was_refused = |asked: &Inquiry| {
            asked.question.subject.grants() == grants
                && asked.answer.is_some()
                && !asked.is_approved()
        };
        let ask = self.asking(step, subject);
        let answer = self.with_journal(|journal| ask.once_unless(journal, was_refused))?;
        Ok(answer.map(|answer| answer.reply))
    }

    /// Whether this command was once cut off, and the agent is yet to hear of it. An agent that has
    /// lost its conversation asks for it under a new step.
    fn report_cut_off(&self, text: &str) -> Result<bool> {
        self.with_journal(|journal| {
            let commands = &journal.run(self.run)?.task(self.task)?.commands;
            let Some(command) =
                commands.iter().find(|command| command.outcome.is_none() && command.text == text)
            else {
                return Ok(false);
            };
            let fact = Fact::Ran {
                step: command.step.clone(),
                ok: false,
                output: blobs::put(self.opened().project(), CUT_OFF.as_bytes())?,
            };
            journal.commit(self.run, vec![fact.on(self.task)]).map(|()| true)
        })
    }

    /// The hosts, ports and variables that the owner has opened for good, or earlier in this run.
    pub fn opened_for_commands(&self) -> Result<Vec<Grant>> {
        let mut grants = self.opened().standing_grants()?;
        grants.extend(self.with_run(|run| Ok(approved(run, |_| true)))?);
        grants.retain(Grant::lasts_for_the_run);
        Ok(grants)
    }
}
