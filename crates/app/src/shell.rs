//! Commands: through the gate, into the sandbox, and between two snapshots.

use std::fs;
use std::os::unix::fs::DirBuilderExt;
use std::time::Duration;

use crewbook_folder::journal::Fact;
use crewbook_folder::profile::Tier;
use crewbook_folder::question::Grant;
use crewbook_folder::{Context, Result, blobs};
use crewbook_gate::sandbox::{Confinement, Level, Sandbox};
use crewbook_gate::shell::Script;
use crewbook_gate::{Action, Outcome, Tool};
use crewbook_runner::Desk;
use crewbook_team::Call;
use crewbook_team::commands::{Next, Past};
use crewbook_team::watch::{Launch, Turn};
use crewbook_workplace::process::{self, Finished};
use serde::Deserialize;
use serde_json::Value;

use crate::desk::TeamDesk;
use crate::{Activity, Crewbook};

const DEFAULT_MILLIS: u64 = 120_000;
pub(crate) const MAX_MILLIS: u64 = 600_000;
/// How much of a command's output an agent is shown, in bytes.
pub(crate) const SHOWN: usize = 20_000;

#[derive(Deserialize)]
struct Input {
    command: String,
    timeout: Option<u64>,
    network: Option<bool>,
}

impl Crewbook {
    /// Waits until no other task, in any process, is writing to the project.
    pub(crate) async fn turn(&self) -> Result<Turn> {
        loop {
            match Turn::try_take(&self.office)? {
                Some(turn) => return Ok(turn),
                None => tokio::time::sleep(Duration::from_millis(5)).await,
            }
        }
    }
}

impl TeamDesk {
    pub(crate) fn sandbox(&self) -> &Sandbox {
        self.crewbook.sandbox.get_or_init(|| {
            let (sandbox, _) = self.crewbook.host.probe(&self.crewbook.office.config.sandbox);
            if sandbox.level == Level::None {
                let notice = "No sandbox works here, so any command that does more than read asks \
                              first. See `crewbook doctor`.";
                (self.observer)(Activity::Notice(notice));
            }
            sandbox
        })
    }

    pub(crate) async fn bash(&self, step: &str, input: &Value) -> Result<Outcome> {
        let Input { command, timeout, network } = match Input::deserialize(input) {
            Ok(input) if !input.command.trim().is_empty() && !input.command.contains('\0') => input,
            _ => {
                return Ok(Outcome::Failed(
                    "Bash needs a `command`, and `timeout` is a whole number.".to_owned(),
                ));
            }
        };
        let level = self.sandbox().level;
        let mut script = Script::survey(&command, &self.crewbook.office.map, level);
        script.wants_network = network == Some(true);
        let limit = Duration::from_millis(timeout.unwrap_or(DEFAULT_MILLIS).clamp(100, MAX_MILLIS));

        if self.assignment.past(step)? == Past::Never {
            let call = Call { step, tool: Tool::Bash.name(), target: &command };
            if let Some(outcome) =
                self.assignment.forbids(call, &Action::Shell(&script), level != Level::None)?
            {
                self.show_refusal(&outcome);
                return Ok(outcome);
            }
        }
        // The journal says how far this call has come, so the loop also resumes one.
        loop {
            match self.assignment.next_for_command(step, &script, level)? {
                Next::Result(outcome) => return Ok(outcome),
                Next::Run { step, grants } => {
                    if let Some(waiting) = self.launch(step, &script, &grants, limit).await? {
                        return Ok(waiting);
                    }
                }
            }
        }
    }

    pub(crate) async fn launch(
        &self,
        step: String,
        script: &Script,
        grants: &[Grant],
        limit: Duration,
    ) -> Result<Option<Outcome>> {
        let mut confinement = self.confinement()?;
        confinement.open(grants);
        confinement.read_only =
            script.only_reads() || self.assignment.agent.tier == Tier::ReadMostly;
        let harmless =
            script.only_reads() || (confinement.read_only && self.sandbox().level != Level::None);
        let turn = if harmless { None } else { Some(self.crewbook.turn().await?) };
        if let Some(turn) = &turn
            && let Some(waiting) = self.take_baselines(turn, None).await?
        {
            return Ok(Some(waiting));
        }

        self.show(&format!("Bash {}", script.text));
        let ran = |finished: &Finished| {
            let ending = match finished.code {
                Some(0) if finished.output.trim().is_empty() => "[no output]".to_owned(),
                Some(0) => String::new(),
                Some(code) => format!("\n[exit code {code}]"),
                None => format!("\n[stopped at its time limit of {} s]", limit.as_secs_f64()),
            };
            let said = finished.excerpt(SHOWN) + &ending;
            let advice = if finished.code == Some(0) {
                String::new()
            } else {
                self.assignment.advise(&said)?
            };
            let output = blobs::put(
                self.crewbook.project(),
                (said + &advice).trim_start_matches('\n').as_bytes(),
            )?;
            Ok(Fact::Ran { step: step.clone(), ok: finished.code == Some(0), output })
        };
        let launched = Fact::Launched { step: step.clone(), command: script.text.clone() };
        self.execute(
            turn.as_ref(),
            self.plan(&step, &script.text, &confinement),
            &confinement,
            limit,
            Some(launched),
            ran,
        )
        .await?;
        Ok(None)
    }

    pub(crate) fn confinement(&self) -> Result<Confinement> {
        let office = &self.crewbook.office;
        let temp = self.crewbook.host.temp(self.assignment.task);
        let made = fs::DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&temp)
            .and_then(|()| temp.canonicalize());
        let mut confinement =
            Confinement::new(&office.map, &made.cannot(format_args!("create {}", temp.display()))?);
        let cache = self.crewbook.host.build_caches(office.project());
        let made = fs::create_dir_all(&cache).and_then(|()| cache.canonicalize());
        confinement.cache = Some(made.cannot(format_args!("create {}", cache.display()))?);
        for folder in &office.config.sandbox.writable {
            let folder = office.map.resolve(office.project().root(), folder.as_ref());
            // A cache that does not exist yet could not be mounted, or created from inside.
            let _ = fs::create_dir_all(&folder);
            confinement.writable.push(folder);
        }
        Ok(confinement)
    }

    pub(crate) fn plan(&self, step: &str, command: &str, confinement: &Confinement) -> Launch {
        let shielded = self.sandbox().shielded(confinement);
        let shielded = shielded
            .iter()
            .filter_map(|folder| self.crewbook.office.workplace().relative(folder))
            .collect();
        Launch {
            run: self.assignment.run,
            task: self.assignment.task,
            step: step.to_owned(),
            command: command.to_owned(),
            shielded,
        }
    }

    /// Runs a command and journals its `outcome`. With a `turn`, what it changed is journalled too.
    pub(crate) async fn execute(
        &self,
        turn: Option<&Turn>,
        launch: Launch,
        confinement: &Confinement,
        limit: Duration,
        launched: Option<Fact>,
        outcome: impl FnOnce(&Finished) -> Result<Fact>,
    ) -> Result<Finished> {
        let command =
            self.sandbox().command(&launch.command, confinement).cannot("set up the sandbox")?;
        let watch = match turn {
            Some(turn) => Some(turn.watch(launch, launched)?),
            None => {
                launched.map(|fact| self.assignment.record(fact)).transpose()?;
                None
            }
        };
        let finished = process::run(command, limit).await.cannot("start the command")?;
        let fact = outcome(&finished)?;
        match watch {
            Some(watch) => watch.close(fact)?,
            None => self.assignment.record(fact)?,
        }
        Ok(finished)
    }
}
