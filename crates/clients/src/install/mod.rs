//! `host install` and `host uninstall`. Every file is read and merged before the first is written.

mod health;
mod losses;

use std::fs;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crewbook_folder::owner::Owner;
use crewbook_folder::profile::{Profile, Tier};
use crewbook_folder::roster::Roster;
use crewbook_folder::{Context, Error, Hash, Id, Project, Result};
use crewbook_gate::Agent;
use crewbook_hosts::Client;
use crewbook_hosts::install::{self, Mode, Part, Program};
use crewbook_workplace::Machine;
use serde::{Deserialize, Serialize};

pub use self::health::{Health, faults, health};
pub use self::losses::{Loss, losses};

/// Codex lists every role in each request.
const MAX_ROLES: usize = 20;

#[derive(Debug, Serialize)]
pub struct Touched {
    pub file: String,
    /// `created`, `modified` or `deleted`.
    pub change: &'static str,
    pub backup: Option<String>,
}

/// A file's content now and next. `None` is no file.
struct Edit {
    file: String,
    now: Option<String>,
    next: Option<String>,
    record: Option<Record>,
}

/// What lets `uninstall` restore the very bytes.
#[derive(Serialize, Deserialize)]
struct Record {
    original: Option<String>,
    installed: Hash,
}

pub struct Installer<'a> {
    pub project: &'a Project,
    pub host: &'a Machine,
    pub client: Client,
}

impl Installer<'_> {
    /// What [`Self::install`] would touch, but for the roles that `init` is yet to add.
    pub fn preview(&self, mode: Mode) -> Result<Vec<Touched>> {
        Ok(self
            .plan(Some(mode))?
            .iter()
            .filter(|edit| edit.now != edit.next)
            .map(|edit| edit.touched(None))
            .collect())
    }

    pub fn install(&self, mode: Mode) -> Result<Vec<Touched>> {
        self.apply(self.plan(Some(mode))?)
    }

    pub fn uninstall(&self) -> Result<Vec<Touched>> {
        self.apply(self.plan(None)?)
    }

    /// Has Claude Code stop keeping a memory of its own in this project.
    pub fn switch_off_auto_memory(&self) -> Result<Vec<Touched>> {
        let file = self.client.hooks_file().to_owned();
        let now = self.read(&file)?;
        let next = Some(install::without_auto_memory(now.as_deref().unwrap_or_default())?);
        self.apply(vec![Edit { file, now, next, record: None }])
    }

    fn parts(&self, mode: Mode) -> Vec<Part> {
        let roster = Roster::load(self.project);
        let works = |profile: &&Profile| Agent::from(*profile).tier != Tier::Orchestrator;
        let profiles: Vec<&Profile> =
            roster.profiles.iter().filter(works).take(MAX_ROLES).collect();
        let mut parts =
            install::parts(self.client, &program(self.project, self.host), mode, &profiles);
        let Some(folder) = self.client.describe().files.roles else { return parts };
        let roles = fs::read_dir(self.project.path(folder)).into_iter().flatten().flatten();
        for role in roles
            .filter_map(|entry| entry.file_name().into_string().ok())
            .filter(|name| name.ends_with(".toml"))
        {
            let path = format!("{folder}/{role}");
            if parts.iter().all(|part| part.path != path) {
                parts.push(Part::leftover(path));
            }
        }
        parts
    }

    /// With no mode, the plan to uninstall.
    fn plan(&self, mode: Option<Mode>) -> Result<Vec<Edit>> {
        let owner = self.host.owner()?;
        let plan = |part: Part| {
            let now = self.read(&part.path)?;
            let record = owner
                .load(self.project, &record_name(&part.path))
                .and_then(|json| serde_json::from_slice::<Record>(&json).ok());
            let is_edited = now
                .as_ref()
                .zip(record.as_ref())
                .is_some_and(|(now, record)| record.installed != Hash::of(now));
            if part.is_whole() && is_edited && mode.is_some() {
                return Ok(Edit { file: part.path, next: now.clone(), now, record: None });
            }
            let original = match (&now, record) {
                (Some(now), Some(record)) if record.installed == Hash::of(now) => record.original,
                (Some(now), _) => part.taken_from(now)?,
                (None, _) => None,
            };
            let (next, record) = match mode {
                None => (original, None),
                Some(_) => {
                    let next = part.added_to(now.as_deref())?;
                    let record =
                        next.as_ref().map(|next| Record { original, installed: Hash::of(next) });
                    (next, record)
                }
            };
            Ok(Edit { file: part.path, now, next, record })
        };
        self.parts(mode.unwrap_or_default()).into_iter().map(plan).collect()
    }

    fn read(&self, file: &str) -> Result<Option<String>> {
        let path = self.project.path(file);
        // This refuses what is huge or no ordinary file.
        if self.project.read_text(file)?.is_none() {
            return Ok(None);
        }
        let text = String::from_utf8(fs::read(path).cannot(format_args!("read {file}"))?)
            .ok()
            .filter(|text| !text.contains('\0'));
        text.map(Some).ok_or_else(|| {
            Error::failed(format!("{file} is not in UTF-8, so {} cannot read it", self.client))
                .hint("Nothing was changed. Save it as UTF-8, and try again.")
        })
    }

    fn apply(&self, edits: Vec<Edit>) -> Result<Vec<Touched>> {
        let (owner, mut touched) = (self.host.owner()?, Vec::new());
        for (at, edit) in edits.iter().enumerate().filter(|(_, edit)| edit.now != edit.next) {
            match self.make(edit, &owner) {
                Ok(made) => touched.push(made),
                Err(error) => {
                    for made in edits[..at].iter().filter(|edit| edit.now != edit.next) {
                        let _ = self.put(&made.file, made.now.as_deref());
                    }
                    return Err(error);
                }
            }
        }
        Ok(touched)
    }

    fn make(&self, edit: &Edit, owner: &Owner) -> Result<Touched> {
        let backup = edit
            .now
            .as_ref()
            .map(|now| crewbook_folder::backup(self.project, &edit.file, now.as_bytes()))
            .transpose()?;
        if let Some(record) = &edit.record {
            owner.save(
                self.project,
                &record_name(&edit.file),
                serde_json::json!(record).to_string().as_bytes(),
            )?;
        }
        self.put(&edit.file, edit.next.as_deref()).cannot(format_args!("write {}", edit.file))?;
        Ok(edit.touched(backup))
    }

    /// A link stays a link, and its target gets the content.
    fn put(&self, file: &str, text: Option<&str>) -> std::io::Result<()> {
        let path: PathBuf = self.project.resolve(file)?;
        let folder = path.parent().unwrap_or(self.project.root());
        let Some(text) = text else {
            fs::remove_file(&path)?;
            let inside = |folder: &&Path| {
                folder.starts_with(self.project.root()) && *folder != self.project.root()
            };
            let _ = folder.ancestors().take_while(inside).try_for_each(fs::remove_dir);
            return Ok(());
        };
        fs::create_dir_all(folder)?;
        let mut staged = tempfile::NamedTempFile::new_in(folder)?;
        staged.write_all(text.as_bytes())?;
        staged.as_file().set_permissions(
            path.metadata().map_or(PermissionsExt::from_mode(0o644), |file| file.permissions()),
        )?;
        staged.as_file().sync_all()?;
        staged.persist(&path).map(drop).map_err(|failure| failure.error)
    }
}

impl Edit {
    fn touched(&self, backup: Option<String>) -> Touched {
        let change = match (&self.now, &self.next) {
            (None, _) => "created",
            (_, None) => "deleted",
            _ => "modified",
        };
        Touched { file: self.file.clone(), change, backup }
    }
}

fn record_name(file: &str) -> String {
    format!("installed/{}", Id::derived(file))
}

fn program(project: &Project, machine: &Machine) -> Program {
    let name = machine.program.file_name().unwrap_or_default().to_string_lossy();
    let found = machine
        .tether()
        .variables
        .find(&name, project.root())
        .and_then(|path| path.canonicalize().ok());
    Program::new(&machine.program, found == machine.program.canonicalize().ok(), project.root())
}
