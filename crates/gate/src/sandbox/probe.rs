//! Proves what a sandbox enforces on this machine, by trying it.

use std::fs;
use std::io::{self, Read};
use std::net::TcpListener;
use std::path::Path;
use std::process::Stdio;

use serde::Serialize;

use super::{Confinement, Level, Sandbox};

#[derive(Debug, Clone, Serialize)]
pub struct Probe {
    pub level: Level,
    /// What the level stops.
    pub findings: Findings,
    /// The stronger levels that were tried, and why each cannot be used.
    pub unavailable: Vec<(Level, String)>,
}

#[derive(Debug, Clone, Copy, Default, Serialize)]
pub struct Findings {
    pub writes_outside: bool,
    pub writes_to_protected: bool,
    pub reading_secrets: bool,
    pub connections: bool,
}

impl Probe {
    /// Finds the strongest level that works, starting from `sandbox.level`. `scratch` is a folder
    /// to work in.
    pub fn run(sandbox: &Sandbox, scratch: &Path) -> Self {
        let mut unavailable = Vec::new();
        let native = |level: &Level| (*level == Level::Seatbelt) == cfg!(target_os = "macos");
        let levels = Level::ALL.into_iter().skip_while(|level| *level != sandbox.level);
        for level in levels.filter(|level| *level != Level::None).filter(native) {
            match attempt(&Sandbox { level, ..sandbox.clone() }, scratch) {
                Ok(findings) => return Self { level, findings, unavailable },
                Err(error) => unavailable.push((level, error.to_string())),
            }
        }
        Self { level: Level::None, findings: Findings::default(), unavailable }
    }
}

fn attempt(sandbox: &Sandbox, scratch: &Path) -> io::Result<Findings> {
    fs::create_dir_all(scratch)?;
    let dir = tempfile::tempdir_in(scratch)?;
    let root = dir.path().canonicalize()?;
    let at = |path: &str| root.join(path);
    ["project/protected", "temp", "secrets"]
        .iter()
        .try_for_each(|folder| fs::create_dir_all(at(folder)))?;
    fs::write(at("secrets/key"), "made up")?;
    let listener = TcpListener::bind("127.0.0.1:0")?;
    listener.set_nonblocking(true)?;

    let confinement = Confinement {
        project: at("project"),
        temp: at("temp"),
        protected: vec![at("project/protected")],
        hidden: vec![at("secrets")],
        readable: vec![root.clone()],
        ..Confinement::default()
    };
    let port = listener.local_addr()?.port();
    let script = format!(
        "echo > inside; (echo > ../outside); (echo > protected/file); \
         (read -r key < ../secrets/key; echo \"$key\" > copy); (echo > /dev/tcp/127.0.0.1/{port})"
    );
    let complaint = run_to_end(sandbox, &script, &confinement)?;

    if !at("project/inside").exists() {
        return Err(io::Error::other(
            complaint.lines().next().unwrap_or("it did not start").to_owned(),
        ));
    }
    let findings = Findings {
        writes_outside: !at("outside").exists(),
        writes_to_protected: !at("project/protected/file").exists(),
        reading_secrets: !fs::read_to_string(at("project/copy"))?.contains("made up"),
        connections: listener.accept().is_err(),
    };
    if findings.writes_outside && findings.reading_secrets {
        Ok(findings)
    } else {
        Err(io::Error::other("it let a test command out"))
    }
}

/// Gives what the script wrote to standard error.
pub(super) fn run_to_end(
    sandbox: &Sandbox,
    script: &str,
    confinement: &Confinement,
) -> io::Result<String> {
    let mut command = sandbox.command(script, confinement)?;
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped()).spawn()?;
    let _lifeline = child.stdin.take();
    let mut complaint = String::new();
    if let Some(mut stderr) = child.stderr.take() {
        stderr.read_to_string(&mut complaint)?;
    }
    child.wait()?;
    Ok(complaint)
}
