use std::path::{Path, PathBuf};
use std::time::Duration;

use crewbook_folder::{Context, Error, Project, Result, text};
use crewbook_gate::sandbox::{Input, Tether};
use crewbook_hosts::codex::{self, Listed};
use crewbook_hosts::settings::Kept;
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
    pub(super) kept: Kept,
    /// Why the client's own sandbox cannot start, without which it changes and runs nothing.
    pub(super) sandbox_fault: Option<Error>,
}

impl Installed {
    /// Starts nothing.
    pub fn locate(client: Client, tether: &Tether, project: &Project) -> Result<PathBuf> {
        locate(client.describe().title, client.name(), client.package(), tether, project)
    }

    pub async fn find(client: Client, tether: &Tether, project: &Project) -> Result<Self> {
        let path = Self::locate(client, tether, project)?;
        let update = format!(
            "Update it (`npm install -g {}`), then go on with `crewbook resume`.",
            client.package()
        );
        let version = version_of(client.name(), &path, project.root(), tether)
            .await
            .map_err(|error| error.hint(&update))?;
        if version < client.oldest() {
            let needed = client.oldest();
            return Err(Error::failed(format!(
                "{client} {version} is too old: before {needed}, the rules are not known to hold on it"
            ))
            .hint(update));
        }
        let mut installed = Self {
            client,
            version,
            kept: Self::kept(client, tether)?,
            sandbox_fault: Self::try_sandbox(client, &path, tether, project).await.err(),
            path,
            trust: None,
            own_servers: Vec::new(),
        };
        if client.describe().hooks.trusted_by_hash {
            let hooks;
            (hooks, installed.own_servers) =
                installed.hooks(tether, project, Some(&tether.program)).await?;
            installed.trust =
                Some(codex::hook_trust(&hooks).ok_or_else(|| installed.ungoverned())?);
        }
        Ok(installed)
    }

    /// What the owner should know before anything is spent.
    pub fn warnings(&self, tether: &Tether) -> Vec<String> {
        let (client, worker) = (self.client, &self.client.describe().worker);
        let is_set = |name: &str| {
            let value = self.kept.variables.get(name).or(tether.variables.all.get(name));
            value.is_some_and(|value| !["", "0"].contains(&value.as_str()))
        };
        let key = worker.key_variable;
        let is_billed = is_set(key) && !worker.cloud_variables.iter().any(|name| is_set(name));
        let billed = format!(
            "{key} is set, so {client} bills that key, and not your subscription. Unset it to use \
             your login."
        );
        let faults = self.sandbox_fault.iter().map(ToString::to_string);
        is_billed.then_some(billed).into_iter().chain(faults).collect()
    }

    /// Only from the owner's own file. A project's could send the key elsewhere, or run a command.
    fn kept(client: Client, tether: &Tether) -> Result<Kept> {
        let (about, variables) = (client.describe(), &tether.variables.all);
        let usual = || Some(Path::new(variables.get("HOME")?).join(format!(".{}", client.name())));
        let folder =
            variables.get(about.files.own_folder_variable).map(PathBuf::from).or_else(usual);
        folder.map_or(Ok(Kept::default()), |folder| Kept::load(client, &folder))
    }

    async fn try_sandbox(
        client: Client,
        path: &Path,
        tether: &Tether,
        project: &Project,
    ) -> Result<()> {
        let Some(trial) = client.describe().worker.sandbox_trial else { return Ok(()) };
        let attempt = format!("try the sandbox of {client}");
        let mut command = tether.command(path, project.root(), Input::Empty).cannot(&attempt)?;
        command.args(trial.arguments);
        let printed = process::run(command, PATIENCE).await.cannot(&attempt)?;
        if printed.code == Some(0) {
            return Ok(());
        }
        let said = text::headline(&printed.output, 300);
        let why = format!("the sandbox of {client} cannot start, so it can change no file: {said}");
        Err(Error::failed(why).hint(trial.remedy))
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

/// A client's command on the `PATH`.
pub(crate) fn locate(
    title: &str,
    name: &str,
    package: &str,
    tether: &Tether,
    project: &Project,
) -> Result<PathBuf> {
    tether.variables.find(name, project.root()).ok_or_else(|| {
        Error::usage(format!("{title} is not installed: there is no `{name}` on the PATH"))
            .hint(format!("Install it with `npm install -g {package}`, and sign in."))
    })
}

pub(crate) async fn version_of(
    name: &str,
    path: &Path,
    folder: &Path,
    tether: &Tether,
) -> Result<Version> {
    let attempt = format!("start {}", path.display());
    let mut command = tether.command(path, folder, Input::Empty).cannot(&attempt)?;
    command.arg("--version");
    let printed = process::run(command, PATIENCE).await.cannot(&attempt)?;
    Version::find(&printed.output).filter(|_| printed.code == Some(0)).ok_or_else(|| {
        let said = text::headline(&printed.output, 200);
        Error::failed(format!("`{name} --version` gave no version: {said}"))
    })
}
