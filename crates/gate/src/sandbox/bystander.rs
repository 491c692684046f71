//! Tries whether a command can reach the owner's other processes, on one that is started for that.

use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::Stdio;
use std::{fs, io};

use serde::Serialize;

use super::probe::run_to_end;
use super::{Confinement, Level, Sandbox, Variables};

const KEY: &str = "made-up-key-of-a-bystander";

/// Prints the environment of process `$other`. It fails only if it could not make the attempt.
const READ_ENVIRONMENT: &str = if cfg!(target_os = "macos") {
    // `ps` is setuid, so no sandbox starts it. This is its system call: sysctl, of KERN_PROCARGS2.
    r#"/usr/bin/perl -e '($name, $out, $size) = (pack("i3", 1, 49, shift), "\0" x 65536, pack("Q", 65536));
       syscall(202, $name, 3, $out, $size, 0, 0); print $out' "$other""#
} else {
    r#"{ read -r all < "/proc/$other/environ"; echo "$all"; }"#
};

/// What a sandbox stops a command from doing to processes outside it.
#[derive(Debug, Clone, Copy, Default, Serialize)]
#[non_exhaustive]
pub struct ProcessFindings {
    pub signals: bool,
    pub reading_environments: bool,
}

impl ProcessFindings {
    /// `scratch` is a folder to work in. What cannot be tried counts as not stopped.
    pub fn probe(sandbox: &Sandbox, scratch: &Path) -> Self {
        attempt(sandbox, scratch).unwrap_or_default()
    }
}

fn attempt(sandbox: &Sandbox, scratch: &Path) -> io::Result<ProcessFindings> {
    fs::create_dir_all(scratch)?;
    let dir = tempfile::tempdir_in(scratch)?;
    let root = dir.path().canonicalize()?;
    let (project, temp) = (root.join("project"), root.join("temp"));
    [&project, &temp].into_iter().try_for_each(fs::create_dir)?;
    let confinement = Confinement { project: project.clone(), temp, ..Confinement::default() };

    // A supervisor that waits for orders. macOS would hide the environment of one of its own programs.
    let variables = Variables::default();
    let outside = Sandbox { level: Level::None, program: sandbox.program.clone(), variables };
    let mut command = outside.controlled("", &confinement)?;
    command.env("KEY", KEY).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
    let mut bystander = command.spawn()?;

    let script = format!(
        "other={}; {READ_ENVIRONMENT} > environment && echo > looked; kill -s KILL \"$other\"",
        bystander.id()
    );
    let ran = run_to_end(sandbox, &script, &confinement);
    // This closes its input, which ends it if the signal has not.
    let ending = bystander.wait()?;
    ran?;
    let seen = fs::read(project.join("environment"))?;
    Ok(ProcessFindings {
        signals: ending.signal().is_none(),
        reading_environments: project.join("looked").exists()
            && !String::from_utf8_lossy(&seen).contains(KEY),
    })
}
