//! What one hook of a session leaves for the next: a small file for each subagent.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use crewbook_folder::owner::Owner;
use crewbook_folder::{Context, Id, Project, RelPath, Result};
use crewbook_gate::sandbox::Level;
use crewbook_hosts::Client;
use serde::{Deserialize, Serialize};

use super::proof::Start;

pub(super) struct Session<'a> {
    project: &'a Project,
    pub(super) key: Id,
}

/// What the session knows of an agent.
pub(super) enum Enrolment {
    Member(Member),
    /// A subagent that has no profile in the project.
    Outsider,
    /// A main thread, or a subagent whose start has not been seen.
    Unseen,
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
    /// The client's ids for the subagent, and for the call that started it.
    pub(super) id: String,
    pub(super) call: Option<String>,
}

/// A subagent that was asked for and has not started. Only the request holds its brief.
#[derive(Serialize, Deserialize)]
pub(super) struct Summons {
    pub(super) file: String,
    pub(super) brief: String,
    pub(super) call: String,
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

    pub(super) fn enrolment(&self, agent: Id) -> Enrolment {
        let saved = fs::read(self.folder().join(format!("{agent}.member"))).unwrap_or_default();
        match serde_json::from_slice(&saved) {
            Ok(Some(member)) => Enrolment::Member(member),
            Ok(None) => Enrolment::Outsider,
            Err(_) => Enrolment::Unseen,
        }
    }

    pub(super) fn admit(&self, agent: Id, member: Option<&Member>) -> Result<()> {
        self.save(&format!("{agent}.member"), &member)
    }

    pub(super) fn dismiss(&self, agent: Id) {
        let _ = fs::remove_file(self.folder().join(format!("{agent}.member")));
    }

    pub(super) fn members(&self) -> impl Iterator<Item = Member> {
        self.all("member").map(|(_, member)| member)
    }

    pub(super) fn summon(&self, summons: &Summons) -> Result<()> {
        self.save(&format!("{}.summons", Id::derived(&summons.call)), summons)
    }

    /// Those for this profile, the oldest first. An old one was turned down, and its subagent never started.
    pub(super) fn summonses(&self, file: &str) -> Vec<Summons> {
        let age = |path: &PathBuf| path.metadata().ok()?.modified().ok()?.elapsed().ok();
        let mut open: Vec<_> =
            self.all::<Summons>("summons").map(|(path, summons)| (age(&path), summons)).collect();
        open.retain(|(age, summons)| summons.file == file && *age < Some(Duration::from_hours(12)));
        open.sort_by_key(|(age, _)| std::cmp::Reverse(*age));
        open.into_iter().map(|(_, summons)| summons).collect()
    }

    pub(super) fn withdraw(&self, call: &str) {
        let _ = fs::remove_file(self.folder().join(format!("{}.summons", Id::derived(call))));
    }

    /// Notes a subagent that has started, and whose brief cannot be told yet.
    pub(super) fn postpone(&self, agent: Id) -> Result<()> {
        self.save(&format!("{agent}.postponed"), &())
    }

    /// True only once.
    pub(super) fn take_postponed(&self, agent: Id) -> bool {
        fs::remove_file(self.folder().join(format!("{agent}.postponed"))).is_ok()
    }

    pub(super) fn is_postponed(&self, agent: Id) -> bool {
        self.folder().join(format!("{agent}.postponed")).exists()
    }

    /// Sealed, since it says what the files were.
    pub(super) fn keep_start(&self, owner: &Owner, agent: Id, start: &Start) -> Result<()> {
        owner.save(
            self.project,
            &self.start_file(agent),
            serde_json::json!(start).to_string().as_bytes(),
        )
    }

    pub(super) fn start(&self, owner: &Owner, agent: Id) -> Option<Start> {
        serde_json::from_slice(&owner.load(self.project, &self.start_file(agent))?).ok()
    }

    fn start_file(&self, agent: Id) -> String {
        format!("clients/{}/{agent}.start", self.key)
    }

    pub(super) fn forget(&self) {
        let _ = fs::remove_dir_all(self.folder());
    }
}
