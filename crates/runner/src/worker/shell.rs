//! A worker's shell commands run in Crewbook's sandbox, like any other agent's.
//!
//! The hook replaces a command with a stand-in. That tells which folder the client chose, which Codex
//! keeps from its hooks, waits while Crewbook runs the real command, and prints the result. It talks
//! through named pipes, as Codex's own sandbox allows no socket.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crewbook_hosts::shell::quote;
use rustix::fs::{Mode, OFlags};
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::net::unix::pipe::Receiver;

pub(super) struct StandIn {
    folder: TempDir,
    whereabouts: Receiver,
    verdict: File,
}

impl StandIn {
    pub(super) fn new(scratch: &Path) -> io::Result<Self> {
        let folder = tempfile::tempdir_in(scratch)?;
        let whereabouts = Receiver::from_file(pipe(&folder.path().join("folder"))?)?;
        Ok(Self { verdict: pipe(&folder.path().join("code"))?, whereabouts, folder })
    }

    pub(super) fn command(&self) -> String {
        let [folder, code, output] =
            ["folder", "code", "output"].map(|name| quote(self.folder.path().join(name)));
        format!("{{ pwd -P; read -r code < {code}; }} >> {folder}; cat {output}; (exit \"$code\")")
    }

    /// Waits until the client has started the stand-in, and gives the folder that it is in.
    pub(super) async fn started(&mut self) -> io::Result<PathBuf> {
        let mut line = String::new();
        BufReader::new((&mut self.whereabouts).take(8192)).read_line(&mut line).await?;
        // With the stand-in as its only writer, the pipe ends when that does.
        self.whereabouts = tokio::net::unix::pipe::OpenOptions::new()
            .open_receiver(self.folder.path().join("folder"))?;
        Ok(line.trim_end_matches('\n').into())
    }

    /// Completes if the client ends the stand-in, as when the agent interrupts its command.
    pub(super) async fn ended(&mut self) {
        let _ = self.whereabouts.read_to_end(&mut Vec::new()).await;
    }

    /// The result can be read for as long as this is kept.
    pub(super) fn deliver(&mut self, output: &str, ok: bool) -> io::Result<()> {
        fs::write(self.folder.path().join("output"), format!("{output}\n"))?;
        self.verdict.write_all(if ok { b"0\n" } else { b"1\n" })
    }
}

/// Open at both ends, so that neither side waits for the other to open it.
fn pipe(path: &Path) -> io::Result<File> {
    #[cfg(not(target_vendor = "apple"))]
    rustix::fs::mkfifoat(rustix::fs::CWD, path, Mode::RUSR | Mode::WUSR)?;
    #[cfg(target_vendor = "apple")]
    std::process::Command::new("/usr/bin/mkfifo").arg(path).status()?;
    Ok(rustix::fs::open(path, OFlags::RDWR | OFlags::NONBLOCK | OFlags::CLOEXEC, Mode::empty())?
        .into())
}
