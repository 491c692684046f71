//! Programs that need the owner's rights, and must still end with Crewbook: workers and MCP servers.

use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde::{Deserialize, Serialize};

use super::{Confinement, INSIDE, Level, Orders, SUPERVISE, Variables};

#[derive(Debug, Clone)]
pub struct Tether {
    /// The program that has the [`SUPERVISE`] subcommand.
    pub program: PathBuf,
    pub variables: Variables,
}

/// What a supervised program reads.
#[derive(Debug, Serialize, Deserialize)]
pub enum Input {
    Empty,
    File(PathBuf),
    /// Whatever is written to the supervisor.
    Relayed,
}

impl Tether {
    /// The process that runs `program` in `folder`, with the owner's environment. Its standard input
    /// must be a pipe: closing that ends it.
    pub fn command(
        &self,
        program: impl AsRef<OsStr>,
        folder: &Path,
        input: Input,
    ) -> io::Result<Command> {
        let orders = Orders::new(Level::None, Confinement::default(), input);
        let mut command = Command::new(&self.program);
        command.args([SUPERVISE, &serde_json::to_string(&orders)?]).arg(program);
        // Whatever it starts in turn, such as a hook, cannot act as the owner or start a run.
        command.env_clear().envs(&self.variables.all).env(INSIDE, "1").current_dir(folder);
        Ok(command)
    }
}
