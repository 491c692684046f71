//! The operating system's sandbox around every command and check.
//!
//! Crewbook starts itself as a supervisor, inside bubblewrap or Seatbelt where there is one. The
//! supervisor applies Landlock, runs the shell, and ends everything that the shell started once
//! the shell exits or its own standard input closes. So no process outlives Crewbook.

mod bubblewrap;
mod bystander;
mod caches;
pub mod control;
mod diagnose;
mod environment;
pub mod hosts;
#[cfg(target_os = "linux")]
mod linux;
mod probe;
mod seatbelt;
mod supervisor;
mod sweep;
mod tether;
mod usage;
mod worktree;
mod writes;

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fmt, io};

use crewbook_folder::ceilings::Ceilings;
use crewbook_folder::question::Grant;
use serde::{Deserialize, Serialize};

pub use self::bystander::ProcessFindings;
pub use self::caches::pnpm_store;
pub use self::diagnose::{Stoppage, diagnose};
pub use self::environment::{INSIDE, Variables};
pub use self::probe::{Findings, Probe};
pub use self::supervisor::supervise;
pub use self::tether::{Input, Tether};
pub use self::usage::ceilings;
use crate::PathResolver;

/// The hidden subcommand that must call [`supervise`] with its arguments.
pub const SUPERVISE: &str = "supervise";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    /// With Landlock inside it, where the kernel has that.
    Bubblewrap,
    Landlock,
    Seatbelt,
    None,
}

impl Level {
    pub const ALL: [Self; 4] = [Self::Bubblewrap, Self::Landlock, Self::Seatbelt, Self::None];
}

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Bubblewrap => "bubblewrap",
            Self::Landlock => "landlock",
            Self::Seatbelt => "seatbelt",
            Self::None => "none",
        })
    }
}

#[derive(Debug, Clone)]
pub struct Sandbox {
    pub level: Level,
    /// The program that has the [`SUPERVISE`] subcommand.
    pub program: PathBuf,
    pub variables: Variables,
}

/// What one command may touch. Every path is resolved.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Confinement {
    pub project: PathBuf,
    pub read_only: bool,
    pub is_tree: bool,
    /// The task's own temporary folder.
    pub temp: PathBuf,
    /// Read-only, although what is around them may be writable.
    pub protected: Vec<PathBuf>,
    pub hidden: Vec<PathBuf>,
    /// Outside the project. Only those in `/tmp` need a mention, since it is replaced.
    pub readable: Vec<PathBuf>,
    /// Outside the project.
    pub writable: Vec<PathBuf>,
    /// The whole network.
    pub network: bool,
    /// Without `network`: the ports on this machine's loopback that are open.
    #[serde(default)]
    pub ports: Vec<u16>,
    /// Without `network`: the hosts that the proxy lets through.
    #[serde(default)]
    pub domains: Vec<String>,
    /// More of the owner's variables to pass on.
    #[serde(default)]
    pub variables: Vec<String>,
    /// A folder for build caches, which outlasts the task.
    #[serde(default)]
    pub cache: Option<PathBuf>,
    /// Inside the project, and writable even if that is read-only.
    #[serde(default)]
    pub spared: Vec<PathBuf>,
    /// In a worktree: the project's folder in the owner's checkout.
    #[serde(default)]
    pub checkout: Option<PathBuf>,
    /// With none, it may use all that the owner may.
    #[serde(default)]
    pub ceilings: Option<Ceilings>,
}

impl Confinement {
    /// The protected paths at a project's top. Mounting a whole folder keeps it from being renamed.
    const PROTECTED: [&str; 14] = [
        ".git",
        ".claude",
        ".codex",
        ".gemini",
        ".opencode",
        "opencode.json",
        "opencode.jsonc",
        "crew",
        ".mcp.json",
        ".gitignore",
        "CLAUDE.md",
        "CLAUDE.local.md",
        "AGENTS.md",
        "GEMINI.md",
    ];

    pub fn new(resolver: &PathResolver, temp: &Path) -> Self {
        let project = &resolver.project;
        let protected =
            Self::PROTECTED.iter().map(|name| resolver.resolve(project.root(), name.as_ref()));
        let private = [project.local(""), project.cache("")];
        Self {
            project: project.root().to_owned(),
            temp: temp.to_owned(),
            protected: protected
                .filter(|path| path.exists() && path.starts_with(project.root()))
                .collect(),
            hidden: resolver
                .secrets
                .iter()
                .cloned()
                .chain(private)
                .filter(|path| path.exists())
                .collect(),
            readable: [&*resolver.home]
                .into_iter()
                .chain(
                    project
                        .home()
                        .and_then(|home| home.ancestors().find(|top| top.join(".git").exists())),
                )
                .map(Path::to_owned)
                .collect(),
            is_tree: project.home().is_some(),
            checkout: project.home().map(Path::to_owned),
            ..Self::default()
        }
    }

    /// Opens what the owner granted.
    pub fn open(&mut self, grants: &[Grant]) {
        for grant in grants {
            match grant {
                Grant::Network(_) => self.network = true,
                Grant::Read(path) => self.readable.push(path.into()),
                Grant::Write(path) => self.writable.push(path.into()),
                Grant::Domain(host) => self.domains.push(host.clone()),
                Grant::Port(port) => self.ports.push(*port),
                Grant::Variable(name) => self.variables.push(name.clone()),
                _ => {}
            }
        }
    }

    /// `ports`, and those that `domains` names as in `localhost:4873`.
    pub fn open_ports(&self) -> Vec<u16> {
        let named = self.domains.iter().filter_map(|pattern| {
            let (host, port) = hosts::split(pattern);
            port.filter(|_| ["localhost", "127.0.0.1", "[::1]"].contains(&host))
        });
        self.ports.iter().copied().chain(named).collect::<BTreeSet<u16>>().into_iter().collect()
    }

    /// Whether it may reach any other machine.
    pub fn is_online(&self) -> bool {
        self.network || !self.domains.is_empty()
    }

    /// What is writable of the one folder below a protected one that agents write to.
    fn deliverables(&self) -> Vec<PathBuf> {
        let all = self.project.join("crew/projects");
        let spared = self.spared.iter().filter(|path| path.starts_with(&all)).cloned();
        let mut open = if self.read_only { spared.collect() } else { vec![all] };
        open.retain(|path| path.is_dir() && !path.is_symlink());
        open
    }

    /// The protected paths that are to be closed before the deliverables are opened, and after.
    fn protected_around_deliverables(&self) -> (Vec<&PathBuf>, Vec<&PathBuf>) {
        self.protected
            .iter()
            .partition(|path| !path.starts_with(self.project.join("crew/projects")))
    }

    /// Whether a command could rename this folder of the project.
    fn can_move(&self, folder: &Path) -> bool {
        let is_below = |top: &PathBuf| folder.starts_with(top) && folder != top;
        let is_open =
            if self.read_only { self.spared.iter().any(is_below) } else { is_below(&self.project) };
        is_open && !self.protected.iter().any(|top| folder.starts_with(top))
    }
}

/// What the supervisor is told.
#[derive(Serialize, Deserialize)]
struct Orders {
    level: Level,
    confinement: Confinement,
    input: Input,
    /// Whether its standard input is a socket that brings [`control::Order`]s.
    #[serde(default)]
    controlled: bool,
}

impl Orders {
    fn new(level: Level, confinement: Confinement, input: Input) -> Self {
        Self { level, confinement, input, controlled: false }
    }
}

impl Sandbox {
    /// The process that runs `script`. Its standard input must be a pipe: closing that ends it.
    pub fn command(&self, script: &str, confinement: &Confinement) -> io::Result<Command> {
        self.supervised(script, Orders::new(self.level, confinement.clone(), Input::Empty))
    }

    /// As [`Self::command`], but its standard input must be a socket, and it waits there for
    /// [`control::Order`]s. Only such a command can be given its `ports` and `domains`.
    pub fn controlled(&self, script: &str, confinement: &Confinement) -> io::Result<Command> {
        let orders = Orders::new(self.level, confinement.clone(), Input::Empty);
        self.supervised(script, Orders { controlled: true, ..orders })
    }

    fn supervised(&self, script: &str, orders: Orders) -> io::Result<Command> {
        let mut confinement = orders.confinement;
        confinement.writable.extend(self.variables.toolchain_caches(confinement.is_online()));
        confinement.spared.extend(confinement.build_folder());
        confinement.writable.extend(confinement.cache.clone());
        // Outside the project, only what would be writable needs a cover.
        let Confinement { protected, project, writable, .. } = &mut confinement;
        protected.retain(|path| {
            let overlaps = |open: &PathBuf| path.starts_with(open) || open.starts_with(path);
            path.starts_with(&*project) || writable.iter().any(overlaps)
        });
        confinement.readable.extend(confinement.prepare_python()?);
        confinement.readable.extend(self.variables.toolchains().chain([self.program.clone()]));

        let mut arguments: Vec<OsString> = match self.level {
            Level::Bubblewrap => {
                let bwrap = self.variables.find("bwrap", &confinement.project);
                let bwrap = bwrap.ok_or_else(|| io::Error::other("bwrap is not installed"))?;
                // Beside the temporary folder, where no command can reach it. Git refuses /dev/null.
                let empty = confinement.temp.with_file_name("empty");
                std::fs::File::create(&empty)?;
                [bwrap.into()]
                    .into_iter()
                    .chain(bubblewrap::arguments(&confinement, &empty))
                    .collect()
            }
            Level::Seatbelt => seatbelt::arguments(&confinement),
            Level::Landlock | Level::None => Vec::new(),
        };
        let shell =
            ["bash", "sh"].iter().find_map(|name| self.variables.find(name, &confinement.project));
        let environment = self.variables.for_command(self.level, &confinement);
        let project = confinement.project.clone();
        let orders = serde_json::to_string(&Orders { confinement, ..orders })?;
        arguments.extend([self.program.clone().into(), SUPERVISE.into(), orders.into()]);
        arguments.extend([
            shell.unwrap_or_else(|| "/bin/sh".into()).into(),
            "-c".into(),
            script.into(),
        ]);

        let mut command = Command::new(arguments.remove(0));
        command.args(arguments).env_clear().envs(environment).current_dir(project);
        if self.level == Level::Bubblewrap {
            // Out of reach of the terminal's Ctrl-C. The supervisor does the same for itself.
            command.process_group(0);
        }
        Ok(command)
    }

    /// The names of the owner's variables that a command does not get. Models' keys are not among
    /// them, so that nothing offers to pass one on.
    pub fn withheld_variables(&self, confinement: &Confinement) -> Vec<&str> {
        let passed = self.variables.for_command(self.level, confinement);
        let is_for_models = |name: &str| {
            "ANTHROPIC_ OPENAI_ OLLAMA_ CLAUDE_ CODEX_ OPENCODE_ GEMINI_ GOOGLE_API_KEY CREWBOOK_"
                .split(' ')
                .any(|start| name.starts_with(start))
        };
        let names = self.variables.all.keys().map(String::as_str);
        names.filter(|name| !passed.contains_key(*name) && !is_for_models(name)).collect()
    }

    /// The folders that a command cannot have touched. A single file is not among them, because it
    /// loses its mount when the owner's editor saves it by renaming.
    pub fn shielded(&self, confinement: &Confinement) -> Vec<PathBuf> {
        let mounts = matches!(self.level, Level::Bubblewrap | Level::Seatbelt);
        confinement.protected.iter().filter(|path| mounts && path.is_dir()).cloned().collect()
    }
}
