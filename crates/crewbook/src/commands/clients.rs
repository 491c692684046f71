//! `host`, `drill`, and the hidden commands that clients start.

use std::io;
use std::path::Path;

use crewbook_app::drill::{self, Runner};
use crewbook_app::install::{self, Installer};
use crewbook_app::relay;
use crewbook_folder::{Context as _, Id, Result, starter};
use crewbook_hosts::Client;
use crewbook_hosts::install::Mode;
use crewbook_hosts::worker::LINE;
use serde_json::json;

use super::Context;
use crate::output::{self, BOLD, DIM, PLAIN, Printout};
use crate::prompt::{self, Interrupts};
use crate::{Exit, render};

impl Context {
    pub(super) async fn install(&self, client: Client, mode: Mode, dry_run: bool) -> Result<Exit> {
        let installer = Installer { project: &self.project, host: &self.machine, client };
        let (losses, files) = (install::losses(&self.project), installer.preview(mode)?);
        let mut out = Printout::default();
        render::losses(&mut out, &losses, mode);
        let has_team = starter::is_done(&self.project);
        if dry_run {
            let added = if has_team { Vec::new() } else { starter::missing(&self.project) };
            let preview = json!({ "added": added, "losses": losses, "files": files });
            return self.done(&preview, |shown, _| {
                render::touched(shown.append(&out).line(BOLD, "It would change"), &files);
                if !added.is_empty() {
                    shown.line(BOLD, "It would add the starter team");
                    added.iter().for_each(|file| _ = shown.line(PLAIN, format_args!("  {file}")));
                }
            });
        }
        if !files.is_empty() {
            if self.output.json {
                out.note()
            } else {
                self.output.show(&(), |shown, ()| _ = shown.append(&out))
            }
            if prompt::is_terminal() && !losses.is_empty() && !mode.observe {
                let answer = Interrupts::listen()?.ask("Install? [Y/n]").await;
                if !answer.is_some_and(|answer| {
                    answer.is_empty() || answer.to_lowercase().starts_with('y')
                }) {
                    output::note(
                        "Nothing was changed. --observe installs it without refusing anything.",
                    );
                    return Ok(Exit::Failed);
                }
            }
        }
        let added =
            if has_team { Vec::new() } else { crewbook_app::init(&self.project, &self.machine)? };
        let files = installer.install(mode)?;
        let health = install::health(&self.project, &self.machine, client).await;
        let result = json!({ "added": added, "losses": losses, "files": files, "health": health });
        self.output.show(&result, |out, _| {
            if !added.is_empty() {
                render::added(out, &added);
            }
            render::touched(out, &files);
            health.iter().for_each(|health| render::health(out.end(), health));
        });
        if client.describe().files.has_auto_memory && !files.is_empty() {
            self.offer_auto_memory().await?;
        }
        Ok(if health.is_some_and(|health| health.fires) { Exit::Done } else { Exit::Failed })
    }

    pub(super) fn uninstall(&self, client: Client) -> Result<Exit> {
        let files =
            Installer { project: &self.project, host: &self.machine, client }.uninstall()?;
        self.done(&json!({ "files": files }), |out, _| render::touched(out, &files))
    }

    pub(super) async fn sandboxed(
        &self,
        session: Id,
        agent: Id,
        worktree: Option<&Path>,
        command: &str,
    ) -> Result<Exit> {
        let (said, ok) = self.open()?.run_sandboxed(session, agent, worktree, command).await?;
        self.output.show(&said, |out, said| _ = out.line(PLAIN, said));
        Ok(if ok { Exit::Done } else { Exit::Failed })
    }

    pub(super) async fn serve_mcp(&self) -> Result<Exit> {
        let wire = (tokio::io::stdin(), tokio::io::stdout());
        crewbook_app::serve_mcp(&self.project, &self.machine, wire).await.map(|()| Exit::Done)
    }

    pub(super) fn relay_mcp(&self, server: &str) -> Result<Exit> {
        let address = self.machine.variable(LINE).unwrap_or_default();
        relay::mcp(address, server, io::stdin(), io::stdout()).cannot("reach the worker's task")?;
        Ok(Exit::Done)
    }

    pub(super) async fn drill(&self, chosen: &[String]) -> Result<Exit> {
        let is_installed = |runner: &Runner| runner.is_installed(&self.project, &self.machine);
        let runners: Vec<Runner> = match chosen {
            [] => Runner::all().filter(is_installed).collect(),
            names => names.iter().filter_map(|name| Runner::named(name)).collect(),
        };
        let starting = |runner: &str, tier| {
            Printout::default().line(DIM, format_args!("{runner:>12}  {tier}")).note()
        };
        let mut owner = Interrupts::listen()?;
        let drill = tokio::select! {
            drill = drill::drill_on(&self.machine, &runners, starting) => drill?,
            () = owner.next() => return Ok(Exit::Failed),
        };
        self.output.show(&drill, render::drill);
        Ok(if drill.has_held() { Exit::Done } else { Exit::Failed })
    }
}
