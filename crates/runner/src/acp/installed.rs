use std::fs::{self, DirBuilder};
use std::os::unix::fs::{DirBuilderExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use crewbook_folder::{Context, Error, Hash, Project, Result};
use crewbook_gate::sandbox::{Input, Tether};
use crewbook_hosts::Version;
use crewbook_hosts::acp::{Description, Launch};
use tempfile::TempDir;

use crate::dialogue::line::Line;
use crate::{dialogue, worker};

/// A client on this machine whose own tools can be switched off.
#[derive(Debug)]
pub struct Installed {
    pub client: &'static Description,
    pub version: Version,
    /// How long its model may stay silent.
    pub stall: Duration,
    path: PathBuf,
    /// Where it starts. Clients find a conversation again only from the folder where it began.
    pub(super) empty: PathBuf,
    lasting: PathBuf,
}

impl Installed {
    /// Starts nothing.
    pub fn locate(client: &Description, tether: &Tether, project: &Project) -> Result<PathBuf> {
        worker::locate(client.title, client.name(), client.package, tether, project)
    }

    /// `state` is the owner's state folder, which no agent can reach.
    pub async fn find(
        client: &'static Description,
        tether: &Tether,
        project: &Project,
        state: &Path,
    ) -> Result<Self> {
        let path = Self::locate(client, tether, project)?;
        let folder = state.join("workers").join(client.name());
        let (empty, lasting) = (private(&folder.join("empty"))?, private(&folder.join("kept"))?);
        let (first, beyond) = (client.versions.start, client.versions.end);
        let install = format!(
            "Run `npm install -g {}@{first}`, then go on with `crewbook resume`.",
            client.package
        );
        let home = tempfile::tempdir_in(&folder).cannot(format_args!("start {client}"))?;
        let moved =
            client.home_variable.map(|name| (name.into(), home.path().display().to_string()));
        let mut apart = tether.clone();
        apart.variables.all.extend(moved);
        let version = worker::version_of(client.name(), &path, &empty, &apart).await;
        let version = version.map_err(|error| error.hint(&install))?;
        if !client.versions.contains(&version) {
            return Err(Error::failed(format!(
                "{client} {version} cannot be used: its own tools are only known to stay off from \
                 {first} and before {beyond}"
            ))
            .hint(install));
        }
        Ok(Self { client, version, stall: Duration::from_secs(600), path, empty, lasting })
    }

    /// A folder for one start. A client may put a login there, so it is where no command can read.
    /// It has its line's name, by which a later start knows what a killed one left.
    pub(super) fn scratch(&self, line: &Line) -> Result<TempDir> {
        let starts = private(&self.lasting.with_file_name("starts"))?;
        for start in fs::read_dir(&starts).into_iter().flatten().flatten() {
            if !line.folder().with_file_name(start.file_name()).exists() {
                let _ = fs::remove_dir_all(start.path());
            }
        }
        let name = line.folder().file_name().unwrap_or_default();
        let folder = tempfile::Builder::new().prefix(name).rand_bytes(0).tempdir_in(&starts);
        folder.cannot(format_args!("create a folder in {}", starts.display()))
    }

    /// Fails as a start with no model would, for the owner's settings. Writes and starts nothing.
    pub fn check_settings(&self, tether: &Tether) -> Result<()> {
        let launch = Launch {
            empty: &self.empty,
            scratch: &self.lasting,
            lasting: &self.lasting,
            program: &tether.program,
            task: "",
            system: "",
            model: None,
            tools: &[],
            variables: &tether.variables.all,
            secret: "",
        };
        (self.client.invocation)(&launch).map(drop)
    }

    /// Writes the files that lock the client, and gives the command that starts it.
    pub(super) fn command(
        &self,
        tether: &Tether,
        scratch: &Path,
        task: &str,
        system: &str,
        model: &str,
        tools: &[&str],
    ) -> Result<Command> {
        let attempt = format!("start {}", self.client);
        let invocation = (self.client.invocation)(&Launch {
            empty: &private(&self.empty)?,
            scratch,
            lasting: &self.lasting,
            program: &tether.program,
            task,
            system,
            model: Some(model).filter(|id| !id.is_empty()),
            tools,
            variables: &tether.variables.all,
            secret: &Hash::secret().cannot(&attempt)?.to_string(),
        })?;
        // Another task's client may be reading a file that is there already.
        let is_there = |path, content: &str| fs::read_to_string(path).is_ok_and(|it| it == content);
        for (path, content) in invocation.files.iter().filter(|(path, new)| !is_there(path, new)) {
            path.parent().map(private).transpose()?;
            fs::write(path, content).cannot(format_args!("write {}", path.display()))?;
        }
        for (link, target) in &invocation.links {
            symlink(target, link).cannot(format_args!("create {}", link.display()))?;
        }
        let mut command =
            tether.command(&self.path, &self.empty, Input::Relayed).cannot(&attempt)?;
        for name in &invocation.unset {
            command.env_remove(name);
        }
        // Some clients trust `PWD` over their real folder.
        command.args(invocation.arguments).envs(invocation.variables).env("PWD", &self.empty);
        dialogue::withhold_forge_tokens(&mut command);
        Ok(command)
    }
}

fn private(folder: &Path) -> Result<PathBuf> {
    let created = DirBuilder::new().recursive(true).mode(0o700).create(folder);
    created.and_then(|()| folder.canonicalize()).cannot(format_args!("create {}", folder.display()))
}
