//! Facts on their way into the journal.
//!
//! A hook before a tool call has no time to open the journal and sync it. It leaves its facts here,
//! and the next process that opens the journal takes them in.

use std::fs::File;
use std::io::{self, Read, Write};

use serde::{Deserialize, Serialize};

use crate::owner::Owner;
use crate::records::fact::Fact;
use crate::{Context, Id, Project, Result};

const FILE: &str = "spool";

#[derive(Debug, Serialize, Deserialize)]
pub struct Note {
    /// The first task of its run. It may not exist yet.
    pub task: Id,
    pub agent: String,
    pub fact: Fact,
}

pub fn leave(project: &Project, owner: &Owner, note: &Note) -> Result<()> {
    let leave = || {
        let (json, mut file) = (serde_json::to_string(note)?, open(project)?);
        // The line end in front closes a line that a kill cut off.
        file.write_all(format!("\n{} {json}\n", owner.seal(&json)).as_bytes())
    };
    leave().cannot("write to crew/.local/spool")
}

/// Gives this owner's notes to `take`, in order, and then forgets them.
pub fn drain(
    project: &Project,
    owner: &Owner,
    take: impl FnOnce(Vec<Note>) -> Result<()>,
) -> Result<()> {
    if project.local(FILE).metadata().map_or(0, |file| file.len()) == 0 || project.is_read_only() {
        return Ok(());
    }
    let (mut file, mut bytes) = (open(project).cannot("read crew/.local/spool")?, Vec::new());
    file.read_to_end(&mut bytes).cannot("read crew/.local/spool")?;
    let note = |line: &str| {
        let (seal, json) = line.split_once(' ')?;
        serde_json::from_str(json).ok().filter(|_| owner.seal(json).to_string() == seal)
    };
    take(String::from_utf8_lossy(&bytes).lines().filter_map(note).collect())?;
    file.set_len(0).cannot("write to crew/.local/spool")
}

fn open(project: &Project) -> io::Result<File> {
    std::fs::create_dir_all(project.local(""))?;
    let file = File::options().read(true).append(true).create(true).open(project.local(FILE))?;
    file.lock().map(|()| file)
}
