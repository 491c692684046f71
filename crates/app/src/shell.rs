//! The `Bash` tool: through the gate, to the workplace, and into the journal.

use std::path::Path;
use std::time::Duration;

use crewbook_folder::journal::Fact;
use crewbook_folder::profile::Tier;
use crewbook_folder::question::Grant;
use crewbook_folder::{ErrorKind, Id, Result, blobs, dotenv, text};
use crewbook_gate::sandbox::{Confinement, Level, Sandbox};
use crewbook_gate::shell::Script;
use crewbook_gate::{Action, Outcome, Tool, input};
use crewbook_team::Call;
use crewbook_team::Clearance;
use crewbook_team::commands::{Next, Past};
use crewbook_team::watch::WriteAccess;
use crewbook_workplace::{Job, Launch, Ran, Started, Workplace};
use serde::Deserialize;
use serde_json::Value;

use crate::active::ActiveTask;
use crate::fleet::Purpose;
use crate::{Activity, Crewbook};

const DEFAULT_MILLIS: u64 = 120_000;
pub(crate) const MAX_MILLIS: u64 = 600_000;
/// How much of a command's output an agent is shown, in bytes.
pub(crate) const SHOWN: usize = 20_000;
const OWN_LOOPBACK: &str = "\n[A connection was refused. The sandbox has a localhost of its own, \
                            with only the servers that this command or run_in_background started. \
                            The owner can open this machine's ports with `sandbox.ports`.]";

const NO_DOTENV: &str = "\n[The project's .env files were hidden from this command. Only the \
                         exact command of one of its checks can read them.]";

/// How long a command runs.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Manner {
    Awaited(Duration),
    /// Until its task ends.
    InBackground,
}

impl Crewbook {
    /// Waits until no other task, in any process, is writing to the project.
    pub(crate) async fn write_access(&self) -> Result<WriteAccess> {
        loop {
            match WriteAccess::try_take(&self.opened)? {
                Some(access) => return Ok(access),
                None => tokio::time::sleep(Duration::from_millis(5)).await,
            }
        }
    }

    /// Ends the background commands of each task that `is_over`.
    pub(crate) fn dismiss(&self, is_over: impl Fn(Id) -> bool) {
        if let Some(workplace) = self.workplace.get() {
            workplace.dismiss(is_over);
        }
    }
}

impl ActiveTask {
    pub(crate) fn workplace(&self) -> &Workplace {
        self.crewbook.workplace.get_or_init(|| {
            let (sandbox, _) = self.crewbook.machine.probe(&self.crewbook.opened.config.sandbox);
            if sandbox.level == Level::None {
                let notice = "No sandbox works here, so any command that does more than read asks \
                              first. See `crewbook doctor`.";
                (self.observer)(Activity::Notice(notice));
            }
            Workplace::new(sandbox)
        })
    }

    pub(crate) fn sandbox(&self) -> &Sandbox {
        self.workplace().sandbox()
    }

    pub(crate) async fn bash(&self, step: &str, input: &Value) -> Result<Outcome> {
        let failed = |why: &str| Ok(Outcome::Failed(why.to_owned()));
        let input = match input::Bash::deserialize(input) {
            Ok(input) if !input.command.trim().is_empty() && !input.command.contains('\0') => input,
            _ => return failed("Bash needs a `command`, and `timeout` is a whole number."),
        };
        let level = self.sandbox().level;
        let mut script = Script::survey(&input.command, self.crewbook.opened.resolver(), level);
        script.wants_network = input.network == Some(true);
        script.hosts = input.hosts.unwrap_or_default();
        let manner = match (input.run_in_background, level) {
            (Some(true), Level::None) => {
                return failed(
                    "With no sandbox, nothing may outlive its call. Start a server and use it in \
                     one command.",
                );
            }
            (Some(true), _) => Manner::InBackground,
            _ => Manner::Awaited(Duration::from_millis(
                input.timeout.unwrap_or(DEFAULT_MILLIS).clamp(100, MAX_MILLIS),
            )),
        };
        if self.assignment.permissions().past(step)? == Past::Never {
            let call = Call { step, tool: Tool::Bash.name(), target: &input.command };
            if let Clearance::Stopped(outcome) = self.assignment.permissions().clear(
                call,
                &Action::Shell(&script),
                level != Level::None,
            )? {
                self.show_refusal(&outcome);
                return Ok(outcome);
            }
        }
        // The journal says how far this call has come, so the loop also resumes one.
        loop {
            match self.assignment.permissions().next_for_command(step, &script, level)? {
                Next::Result(outcome) => return Ok(outcome),
                Next::Run { step, grants } => {
                    let clearance = self.launch(step, &script, &grants, manner).await?;
                    if let Clearance::Stopped(outcome) = clearance {
                        return Ok(outcome);
                    }
                }
            }
        }
    }

    /// Runs the command and journals how it went, unless the owner must first allow it for lack of room.
    pub(crate) async fn launch(
        &self,
        step: String,
        script: &Script,
        grants: &[Grant],
        manner: Manner,
    ) -> Result<Clearance> {
        let mut job = self.job(script, grants, manner)?;
        let harmless = script.only_reads()
            || (job.confinement.read_only && self.sandbox().level != Level::None);
        let access = if harmless { None } else { Some(self.crewbook.write_access().await?) };

        self.show(&format!("Bash {}", script.text));
        // A command whose result is collected from the fleet was launched by an earlier process.
        let launched = (!self.assignment.permissions().is_sent_out(&step)?)
            .then(|| Fact::Launched { step: step.clone(), command: script.text.clone() });
        let announce = || launched.clone().map_or(Ok(()), |fact| self.assignment.record(fact));
        let purpose =
            if script.only_reads() { Purpose::Reading } else { Purpose::Command { step: &step } };
        match (manner, access) {
            (Manner::InBackground, access) => {
                if access.is_some() {
                    self.set_up_at_home(&job).await?;
                }
                // It outlasts the write lock, so it gets only the folders that nothing watches.
                job.confinement.read_only = true;
                if let Some(access) = access {
                    job.confinement.spared = access.lock.unwatched_folders().await?;
                    job.confinement.spared.retain(|folder| self.may_fill(folder));
                }
                announce()?;
                self.assignment.record(self.start(&step, &job).await?)?;
            }
            (Manner::Awaited(_), Some(access)) => {
                let before = access.lock.snapshot_aside().await?;
                if let stopped @ Clearance::Stopped(_) =
                    self.assignment.permissions().clear_shortage(&before)?
                {
                    return Ok(stopped);
                }
                let mut watch =
                    access.begin(before, self.launch_of(&step, &job), launched.clone())?;
                let unkept = Vec::from_iter(watch.tree.before().unkept().cloned());
                let (agent, tree) = (&self.assignment.agent, self.crewbook.opened.workplace());
                job.confinement.keep_to_writes(agent, tree, &unkept);
                let ran = self.run(&job, purpose, Some(&watch.tree)).await?.ran;
                // Advice on a failure reads the brain, and may write to it.
                watch.conclude(&ran.changes)?;
                let outcome = self.outcome(&step, &job, &ran)?;
                watch.record(ran.changes, Some(outcome))?;
                self.show_edits(&step)?;
            }
            (Manner::Awaited(_), None) => {
                announce()?;
                let ran = self.run(&job, purpose, None).await?.ran;
                self.assignment.record(self.outcome(&step, &job, &ran)?)?;
            }
        }
        Ok(Clearance::Allowed)
    }

    /// Whether a command that nothing watches may write in this folder.
    fn may_fill(&self, folder: &Path) -> bool {
        let (opened, tree) = (&self.crewbook.opened, self.crewbook.opened.workplace());
        tree.relative(folder).is_some_and(|folder| {
            self.assignment.agent.may_fill(tree, &folder)
                && !opened.instructions().depend_on(&folder)
        })
    }

    fn job(&self, script: &Script, grants: &[Grant], manner: Manner) -> Result<Job> {
        let mut confinement = self.confinement()?;
        confinement.open(grants);
        let opened = &self.crewbook.opened;
        if opened.config.checks.iter().all(|check| check.command != script.text.trim()) {
            confinement.hidden.extend(opened.resolver().dotenv_files());
        }
        if !script.only_reads() {
            confinement.open(&self.assignment.permissions().opened_for_commands()?);
        }
        confinement.read_only =
            script.only_reads() || self.assignment.agent.tier == Tier::ReadMostly;
        let limit = match manner {
            Manner::Awaited(limit) => limit,
            Manner::InBackground => Duration::MAX,
        };
        Ok(Job {
            task: Some(self.assignment.task),
            wants_hosts: script.connects(),
            ..Job::new(&script.text, confinement, limit)
        })
    }

    async fn start(&self, step: &str, job: &Job) -> Result<Fact> {
        match self.workplace().start(self.assignment.task, job).await {
            Ok(Started::Ended(ran)) => self.outcome(step, job, &ran),
            Ok(Started::Running { ports, log, output }) => {
                let serves = match &ports[..] {
                    [] => String::new(),
                    ports => format!(", on port {} of localhost", text::list(ports)),
                };
                self.show(&format!("leaves it running{serves}"));
                let said = format!(
                    "{}\n[It runs until your task ends{serves}. Its output goes to $TMPDIR/{log}.]",
                    text::clip(output.trim_end(), SHOWN)
                );
                self.ran(step, true, &said)
            }
            Err(error) if error.kind == ErrorKind::Usage => {
                self.ran(step, false, &error.to_string())
            }
            Err(error) => Err(error),
        }
    }

    /// What the agent is to read of a command that has ended.
    fn outcome(&self, step: &str, job: &Job, ran: &Ran) -> Result<Fact> {
        let finished = &ran.finished;
        self.show_output(finished);
        let mut said = finished.excerpt(SHOWN);
        match finished.code {
            Some(0) if said.trim().is_empty() => return self.ran(step, true, "[no output]"),
            Some(0) => return self.ran(step, true, &said),
            Some(code) => said += &format!("\n[exit code {code}]"),
            None => {
                said += &format!("\n[stopped at its time limit of {} s]", job.limit.as_secs_f64());
            }
        }
        said += &self.assignment.briefer().advise_at(step, &said)?;
        if let Some(globs) = self.assignment.agent.writes() {
            said +=
                &format!("\n[Your profile lets commands write only to: {}.]", text::list(globs));
        }
        let Confinement { hidden, project, .. } = &job.confinement;
        if hidden.iter().any(|path| path.starts_with(project) && dotenv::is_one(path)) {
            said += NO_DOTENV;
        }
        if ran.refused.loopback {
            said += OWN_LOOPBACK;
        }
        if let Some(obstacle) = self.workplace().obstacle(job, ran, self.crewbook.opened.resolver())
        {
            self.assignment.permissions().note_obstacle(step, &obstacle)?;
        }
        self.ran(step, false, &said)
    }

    fn ran(&self, step: &str, ok: bool, said: &str) -> Result<Fact> {
        let output = blobs::put(self.crewbook.project(), said.trim_start_matches('\n').as_bytes())?;
        Ok(Fact::Ran { step: step.to_owned(), ok, output })
    }

    pub(crate) fn confinement(&self) -> Result<Confinement> {
        let Crewbook { opened, machine, .. } = &self.crewbook;
        let mut confinement = machine.confinement(
            opened.project(),
            opened.resolver(),
            &opened.config.sandbox,
            self.assignment.task,
        )?;
        confinement.protected.extend(opened.imported_files());
        Ok(confinement)
    }

    pub(crate) fn launch_of(&self, step: &str, job: &Job) -> Launch {
        let tree = self.crewbook.opened.workplace();
        let shielded = self.sandbox().shielded(&job.confinement);
        Launch {
            run: self.assignment.run,
            task: self.assignment.task,
            step: step.to_owned(),
            command: job.script.clone(),
            shielded: shielded.iter().filter_map(|folder| tree.relative(folder)).collect(),
        }
    }
}
