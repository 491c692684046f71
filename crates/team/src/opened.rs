use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use crewbook_folder::accepted::AcceptedRules;
use crewbook_folder::change::Change;
use crewbook_folder::config::Config;
use crewbook_folder::instructions::{Import, Instructions, Tie};
use crewbook_folder::journal::{Event, Journal, LockedJournal};
use crewbook_folder::owner::Owner;
use crewbook_folder::question::Grant;
use crewbook_folder::roster::Roster;
use crewbook_folder::run::{Run, Status};
use crewbook_folder::skill::Skill;
use crewbook_folder::workflow::Team;
use crewbook_folder::{Error, Id, Project, Result, skill, views};
use crewbook_gate::PathResolver;
use crewbook_memory::sessions::Sessions;

use crate::permissions::claude_rules::ClaudeRules;

/// One project, open: its settings, its team and its journal.
#[derive(Clone)]
pub struct OpenProject {
    /// The same as [`Self::resolver`].
    pub map: PathResolver,
    pub config: Config,
    pub owner: Owner,
    /// The owner's checkout, wherever the resolver leads.
    project: Project,
    roster: Arc<OnceLock<Roster>>,
    skills: Arc<OnceLock<Vec<Skill>>>,
    claude_folder: Option<PathBuf>,
    claude_rules: Arc<OnceLock<ClaudeRules>>,
    /// Those of the owner's checkout.
    secrets: Arc<[PathBuf]>,
    instructions: Arc<OnceLock<Instructions>>,
    accepted_rules: AcceptedRules,
    journal: Arc<Mutex<Journal>>,
}

impl OpenProject {
    const GRANT: &str = "always ";

    pub fn open(resolver: PathResolver, config: Config, owner: Owner) -> Result<Self> {
        let (project, journal) =
            (resolver.project.clone(), Arc::new(Journal::open(&resolver.project, &owner)?.into()));
        Ok(Self {
            secrets: resolver.secrets.as_slice().into(),
            instructions: Arc::default(),
            accepted_rules: AcceptedRules::of(&project, owner.folder()),
            map: resolver,
            config,
            owner,
            project,
            roster: Arc::default(),
            skills: Arc::default(),
            claude_folder: None,
            claude_rules: Arc::default(),
            journal,
        })
    }

    /// Makes the rules for commands in Claude Code's settings count. `folder` has the owner's own.
    #[must_use]
    pub fn with_claude_settings(self, folder: PathBuf) -> Self {
        Self { claude_folder: Some(folder), ..self }
    }

    /// The same team and journal, at work in the worktree that `resolver` is of.
    pub fn in_tree(&self, resolver: PathResolver) -> Self {
        Self { map: resolver, ..self.clone() }
    }

    pub fn resolver(&self) -> &PathResolver {
        &self.map
    }

    pub fn is_tree(&self) -> bool {
        self.workplace().home().is_some()
    }

    /// Where the team's own files are.
    pub fn project(&self) -> &Project {
        &self.project
    }

    /// Where agents read and write.
    pub fn workplace(&self) -> &Project {
        &self.map.project
    }

    /// Commits `events`, and makes `writes` in the workplace.
    pub(crate) fn commit_work(
        &self,
        journal: &mut LockedJournal,
        run: Id,
        events: Vec<Event>,
        writes: Vec<Change>,
    ) -> Result<()> {
        if !self.is_tree() {
            return journal.commit_with(run, events, writes);
        }
        journal.commit(run, events)?;
        writes.iter().try_for_each(|write| write.apply(self.workplace()))
    }

    pub fn roster(&self) -> &Roster {
        self.roster.get_or_init(|| Roster::load(self.project()))
    }

    pub fn skills(&self) -> &[Skill] {
        self.skills.get_or_init(|| skill::load_all(self.project()))
    }

    pub(crate) fn claude_rules(&self) -> &ClaudeRules {
        let load = |own: &PathBuf| ClaudeRules::load(self.project(), own);
        self.claude_rules.get_or_init(|| self.claude_folder.as_ref().map(load).unwrap_or_default())
    }

    /// Trusts the allow rules in the project's Claude Code settings, until they change.
    pub fn trust_claude_rules(&self) -> Result<()> {
        self.claude_rules().trust().try_for_each(|grant| self.grant_always(grant))
    }

    /// The skills that an agent is told of, and may load.
    pub fn skills_for_agents(&self) -> Vec<Skill> {
        self.skills().iter().filter(|skill| !skill.is_for_owner).cloned().collect()
    }

    /// Always those of the owner's checkout, which has the files that git ignores too.
    pub fn instructions(&self) -> &Instructions {
        self.instructions.get_or_init(|| Instructions::load(self.project(), &self.secrets))
    }

    /// The record of what commands have done to the rules of the owner's checkout.
    pub fn accepted_rules(&self) -> &AcceptedRules {
        &self.accepted_rules
    }

    /// Fails unless the rules that this process has read can be taken for the owner's.
    pub fn require_accepted_rules(&self) -> Result<()> {
        self.accepted_rules.require()?;
        self.load_rules();
        self.accepted_rules.require_now()
    }

    /// Reads now what is otherwise read on first use, when a command might have changed it.
    pub(crate) fn load_rules(&self) {
        let _ = (self.roster(), self.skills(), self.claude_rules(), self.instructions());
    }

    /// What the rules import or link to, for a sandbox to keep read-only.
    pub fn imported_files(&self) -> impl Iterator<Item = PathBuf> {
        // Each is a mount. The rest are only compared afterwards.
        const MOST: usize = 200;
        let tree = self.workplace();
        let imports = self.instructions().imports().iter();
        let real =
            imports.filter(|import| tree.locate(&import.path).as_ref() == Some(&import.path));
        let present = real.filter_map(|Import { path, tie, .. }| {
            let full = tree.path(path);
            (full.is_file() || (full.is_dir() && *tie == Tie::Linked)).then_some(full)
        });
        present.chain(self.instructions().outside().iter().cloned()).take(MOST)
    }

    pub fn team(&self) -> Team<'_> {
        Team { project: self.project(), roster: self.roster(), skills: self.skills() }
    }

    /// Works with the journal locked. `work` must not call this again.
    pub fn with_journal<T>(&self, work: impl FnOnce(&mut LockedJournal) -> Result<T>) -> Result<T> {
        work(&mut self.journal.lock().unwrap_or_else(PoisonError::into_inner).lock()?)
    }

    /// As [`Self::with_journal`], unless the task has been cancelled or paused meanwhile.
    pub fn while_running<T>(
        &self,
        run: Id,
        task: Id,
        work: impl FnOnce(&mut LockedJournal) -> Result<T>,
    ) -> Result<T> {
        self.with_journal(|journal| match journal.run(run)?.task(task)?.status {
            Status::Running => work(journal),
            status => Err(Error::failed(format!("task {task} is {status}"))),
        })
    }

    pub fn with_run<T>(&self, run: Id, look: impl FnOnce(&Run) -> Result<T>) -> Result<T> {
        self.with_journal(|journal| look(journal.run(run)?))
    }

    /// The conversations, opened for the moment. It creates their database.
    pub fn sessions(&self) -> Result<Sessions> {
        Sessions::open(self.project(), &self.config.memory)
    }

    /// What the journal repaired or skipped.
    pub fn take_notices(&self) -> Vec<String> {
        self.journal.lock().unwrap_or_else(PoisonError::into_inner).take_notices()
    }

    /// Brings the board and the index up to date.
    pub fn tidy(&self) -> Result<()> {
        self.with_journal(|journal| {
            journal.save();
            views::write_board(self.project(), &journal.recent(views::BOARD_RUNS)?)
        })
    }

    /// As [`Self::tidy`], without the index.
    pub fn refresh_board(&self) -> Result<()> {
        self.with_journal(|journal| {
            views::write_board(self.project(), &journal.recent(views::BOARD_RUNS)?)
        })
    }

    /// The settings that wait for the owner's trust. While there are any, nothing runs.
    pub fn untrusted_settings(&self) -> Result<Vec<String>> {
        let settings = self.config.sensitive();
        let trusted = settings.is_empty()
            || self.owner.agreements(self.project())?.contains(&Config::agreement(&settings));
        Ok(if trusted { Vec::new() } else { settings })
    }

    /// What the owner has allowed with "always".
    pub fn standing_grants(&self) -> Result<Vec<Grant>> {
        Ok(standing_grants_in(&self.owner.agreements(self.project())?))
    }

    pub(crate) fn grant_always(&self, grant: &Grant) -> Result<()> {
        self.owner.agree(self.project(), &Self::agreement_to(grant))
    }

    pub(crate) fn agreement_to(grant: &Grant) -> String {
        format!("{}{}", Self::GRANT, serde_json::json!(grant))
    }
}

/// Those of the owner's agreements that are an "always".
pub fn standing_grants_in(agreements: &[String]) -> Vec<Grant> {
    let grant = |line: &String| serde_json::from_str(line.strip_prefix(OpenProject::GRANT)?).ok();
    agreements.iter().filter_map(grant).collect()
}
