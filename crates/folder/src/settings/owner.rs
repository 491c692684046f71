//! What the owner has agreed to. It lives outside the project, so a clone cannot bring it along
//! and a sandboxed command cannot read it.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::{Context, Hash, Project, Result};

#[derive(Clone)]
pub struct Owner {
    key: [u8; 32],
    state: PathBuf,
}

/// A line of a project's agreements. The file only grows, so that no writer can lose another's line.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Decision {
    Agreed(String),
    Withdrawn { withdrawn: String },
}

impl Owner {
    /// Opens the owner's state folder, making it and a key on first use.
    pub fn open(state: &Path) -> Result<Self> {
        let key = secret(&state.join("key")).cannot(format_args!("use {}", state.display()));
        let key =
            key.map_err(|e| e.hint("Set XDG_STATE_HOME to a folder that you can write to."))?;
        Ok(Self { key: *key.0.as_bytes(), state: state.to_owned() })
    }

    /// The owner's state folder, which no sandboxed command can reach.
    pub fn folder(&self) -> &Path {
        &self.state
    }

    /// A mark on `bytes` that only this owner can make.
    pub fn seal(&self, bytes: impl AsRef<[u8]>) -> Hash {
        Hash(blake3::keyed_hash(&self.key, bytes.as_ref()))
    }

    /// A key of this owner's that serves one `purpose`, and tells nothing about any other.
    pub(crate) fn key_for(&self, purpose: &'static str) -> [u8; 32] {
        blake3::derive_key(purpose, &self.key)
    }

    /// Writes a private record that steers later writes, so that nobody else can supply it.
    pub fn save(&self, project: &Project, name: &str, bytes: &[u8]) -> Result<()> {
        let sealed = [self.seal(bytes).0.as_bytes(), bytes].concat();
        project
            .replace(&project.local(name), &sealed)
            .cannot(format_args!("write crew/.local/{name}"))
    }

    /// What [`Self::save`] wrote, if it is there and untouched.
    pub fn load(&self, project: &Project, name: &str) -> Option<Vec<u8>> {
        let mut bytes = fs::read(project.local(name)).ok()?;
        let (seal, content) = bytes.split_first_chunk::<32>()?;
        (self.seal(content).0 == *seal).then(|| bytes.split_off(32))
    }

    /// The standing agreements for this project: trusted settings and "always" answers.
    pub fn agreements(&self, project: &Project) -> Result<Vec<String>> {
        let text = fs::read_to_string(self.agreements_file(project)?).unwrap_or_default();
        let mut standing = Vec::new();
        for decision in text.lines().filter_map(|line| serde_json::from_str(line).ok()) {
            match decision {
                Decision::Agreed(agreement) => standing.push(agreement),
                Decision::Withdrawn { withdrawn } => standing.retain(|known| *known != withdrawn),
            }
        }
        Ok(standing)
    }

    pub fn agree(&self, project: &Project, agreement: &str) -> Result<()> {
        if self.agreements(project)?.iter().any(|known| known == agreement) {
            return Ok(());
        }
        self.record(project, &Decision::Agreed(agreement.to_owned()))
    }

    pub fn withdraw(&self, project: &Project, agreement: &str) -> Result<()> {
        self.record(project, &Decision::Withdrawn { withdrawn: agreement.to_owned() })
    }

    fn record(&self, project: &Project, decision: &Decision) -> Result<()> {
        project.require_writable()?;
        let path = self.agreements_file(project)?;
        let line = format!("{}\n", serde_json::json!(decision));
        let file = File::options().create(true).append(true).open(&path);
        file.and_then(|mut file| file.write_all(line.as_bytes()))
            .cannot(format_args!("write {}", path.display()))
    }

    /// Named after a random id that moves with the folder and stays out of git.
    pub fn agreements_file(&self, project: &Project) -> Result<PathBuf> {
        let id = project.local("id");
        // Nothing has been agreed for a folder that has no id, and cannot be given one.
        let folder = if !id.exists() && project.is_read_only() {
            Hash::of("")
        } else {
            secret(&id).cannot("use crew/.local/id")?
        };
        Ok(self.state.join(format!("agreed-{folder:.32}.txt")))
    }
}

/// The random value at `path`, which is made if there is none. Two first users get the same one.
fn secret(path: &Path) -> io::Result<Hash> {
    if !path.exists() {
        let folder = path.parent().unwrap_or(path);
        DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        let mut staged = tempfile::NamedTempFile::new_in(folder)?;
        writeln!(staged, "{}", Hash::secret()?)?;
        staged.as_file().sync_all()?;
        if let Err(failure) = staged.persist_noclobber(path)
            && failure.error.kind() != io::ErrorKind::AlreadyExists
        {
            return Err(failure.error);
        }
    }
    fs::read(path).map(Hash::of)
}
