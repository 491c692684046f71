//! What one hook of a session leaves for the next: a small file for each subagent.

use std::fs;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use crewbook_folder::{Context, Id, Project, RelPath, Result};
use crewbook_gate::sandbox::Level;
use crewbook_hosts::Client;
use serde::{Deserialize, Serialize};

pub(super) struct Session<'a> {
    project: &'a Project,
    pub(super) key: Id,
}

/// A subagent that has one of the project's profiles.
#[derive(Serialize, Deserialize)]
pub(super) struct Member {
    pub(super) client: Client,
    /// The profile's file.
    pub(super) file: String,
    pub(super) task: Id,
    /// The new files that its brief names.
    pub(super) outputs: Vec<RelPath>,
    pub(super) level: Level,
}

/// A subagent that was asked for and has not started. Only the request holds its brief.
#[derive(Serialize, Deserialize)]
pub(super) struct Summons {
    pub(super) file: String,
    pub(super) brief: String,
}

impl<'a> Session<'a> {
    pub(super) fn new(project: &'a Project, id: &str) -> Self {
        Self::with_key(project, Id::derived(id))
    }

    pub(super) fn with_key(project: &'a Project, key: Id) -> Self {
        Self { project, key }
    }

    fn folder(&self) -> PathBuf {
        self.project.local(format!("clients/{}", self.key))
    }

    fn save(&self, name: &str, value: &impl Serialize) -> Result<()> {
        let json = serde_json::json!(value).to_string();
        self.project
            .replace(&self.folder().join(name), json.as_bytes())
            .cannot("write to crew/.local/clients")
    }

    fn all<T: serde::de::DeserializeOwned>(
        &self,
        kind: &str,
    ) -> impl Iterator<Item = (PathBuf, T)> {
        let files =
            fs::read_dir(self.folder()).into_iter().flatten().flatten().map(|entry| entry.path());
        let files = files.filter(move |path| path.extension().is_some_and(|found| found == kind));
        files.filter_map(|path| {
            Some((path.clone(), serde_json::from_slice(&fs::read(path).ok()?).ok()?))
        })
    }

    /// The inner `None` is a subagent that is known to have no profile here.
    pub(super) fn member(&self, agent: Id) -> Option<Option<Member>> {
        serde_json::from_slice(&fs::read(self.folder().join(format!("{agent}.member"))).ok()?).ok()
    }

    pub(super) fn admit(&self, agent: Id, member: Option<&Member>) -> Result<()> {
        self.save(&format!("{agent}.member"), &member)
    }

    pub(super) fn members(&self) -> impl Iterator<Item = Member> {
        self.all("member").map(|(_, member)| member)
    }

    pub(super) fn summon(&self, call: &str, summons: &Summons) -> Result<()> {
        self.save(&format!("{}.summons", Id::derived(call)), summons)
    }

    /// Takes the brief of this call or, where the client does not say which, the profile's oldest.
    pub(super) fn take_brief(&self, file: &str, call: Option<&str>) -> Option<String> {
        let age = |path: &PathBuf| {
            path.metadata()
                .and_then(|m| m.modified())
                .ok()
                .and_then(|at| SystemTime::now().duration_since(at).ok())
        };
        let mut open: Vec<(PathBuf, Summons)> =
            self.all::<Summons>("summons").filter(|(_, summons)| summons.file == file).collect();
        let named = call.map(|call| self.folder().join(format!("{}.summons", Id::derived(call))));
        // An old one was turned down, and its subagent never started.
        open.retain(|(path, _)| {
            Some(path) == named.as_ref() || age(path) < Some(Duration::from_secs(600))
        });
        open.sort_by_cached_key(|(path, _)| {
            (Some(path) != named.as_ref(), std::cmp::Reverse(age(path)))
        });
        open.into_iter()
            .find(|(path, _)| fs::remove_file(path).is_ok())
            .map(|(_, summons)| summons.brief)
    }

    pub(super) fn forget(&self) {
        let _ = fs::remove_dir_all(self.folder());
    }
}
