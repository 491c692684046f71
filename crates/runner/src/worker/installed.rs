use std::path::{Path, PathBuf};
use std::time::Duration;

use crewbook_folder::{Context, Error, Project, Result, text};
use crewbook_gate::sandbox::{Input, Tether};
use crewbook_hosts::codex::{self, Listed};
use crewbook_hosts::{Client, Version};
use crewbook_workplace::process::{self, Companion};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

const PATIENCE: Duration = Duration::from_secs(60);

/// A client on this machine that can be held to the gate.
#[derive(Debug)]
pub struct Installed {
    pub client: Client,
    pub version: Version,
    pub(super) path: PathBuf,
    /// What makes Codex run a worker's hooks, and no others.
    pub(super) trust: Option<String>,
    /// The MCP servers in the owner's own configuration of Codex.
    pub(super) own_servers: Vec<String>,
}

impl Installed {
    /// Starts nothing.
    pub fn locate(client: Client, tether: &Tether, project: &Project) -> Result<PathBuf> {
        tether.variables.find(client.name(), project.root()).ok_or_else(|| {
            Error::usage(format!(
                "{client} is not installed: there is no `{}` on the PATH",
                client.name()
            ))
            .hint(format!("Install it with `npm install -g {}`, and sign in.", client.package()))
        })
    }

    pub async fn find(client: Client, tether: &Tether, project: &Project) -> Result<Self> {
        let path = Self::locate(client, tether, project)?;
        let attempt = format!("start {}", path.display());
        let mut command = tether.command(&path, project.root(), Input::Empty).cannot(&attempt)?;
        command.arg("--version");
        let printed = process::run(command, PATIENCE).await.cannot(&attempt)?;
        let update = format!(
            "Update it (`npm install -g {}`), then run `crewbook resume`.",
            client.package()
        );
        let version = Version::find(&printed.output)
            .filter(|_| printed.code == Some(0))
            .ok_or_else(|| {
                let said = text::headline(&printed.output, 200);
                Error::failed(format!("`{} --version` gave no version: {said}", client.name()))
                    .hint(&update)
            })?;
        if version < client.oldest() {
            let needed = client.oldest();
            return Err(Error::failed(format!(
                "{client} {version} is too old: before {needed} it may run a tool whose hook has failed"
            ))
            .hint(update));
        }
        let mut installed = Self { client, version, path, trust: None, own_servers: Vec::new() };
        if client.describe().hooks.trusted_by_hash {
            let hooks;
            (hooks, installed.own_servers) =
                installed.hooks(tether, project, Some(&tether.program)).await?;
            installed.trust =
                Some(codex::hook_trust(&hooks).ok_or_else(|| installed.ungoverned())?);
        }
        Ok(installed)
    }

    /// Codex's hooks in this project, with those of a worker for `program`, and its MCP servers. None of them runs.
    pub async fn hooks(
        &self,
        tether: &Tether,
        project: &Project,
        program: Option<&Path>,
    ) -> Result<(Vec<Listed>, Vec<String>)> {
        const ATTEMPT: &str = "ask Codex for its hooks";
        let (arguments, query) = codex::hook_query(project.root(), program);
        let mut command =
            tether.command(&self.path, project.root(), Input::Relayed).cannot(ATTEMPT)?;
        command.args(arguments);
        let (process, output) = Companion::start(command).cannot(ATTEMPT)?;
        let answer = async {
            process.input().ok()?.write_all(query.as_bytes()).await.ok()?;
            let mut lines = BufReader::new(output).split(b'\n');
            let (mut hooks, mut servers) = (None, None);
            while hooks.is_none() || servers.is_none() {
                let line = lines.next_segment().await.ok()??;
                (hooks, servers) = (
                    hooks.or(codex::listed_hooks(&line)),
                    servers.or(codex::listed_servers(&line)),
                );
            }
            hooks.zip(servers)
        };
        let answer = tokio::time::timeout(PATIENCE, answer).await.ok().flatten();
        answer.ok_or_else(|| {
            Error::failed(format!("cannot {ATTEMPT}: {}", process.end().1))
                .hint("`codex doctor` checks its installation.")
        })
    }

    pub(super) fn ungoverned(&self) -> Error {
        let client = self.client;
        Error::failed(format!(
            "{client} does not run Crewbook's hooks here, so no tier can be enforced on it"
        ))
        .hint("A managed policy may switch hooks off. Go on with `crewbook resume --model SPEC`.")
    }
}
