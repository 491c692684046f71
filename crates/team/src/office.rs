use std::sync::{Mutex, PoisonError};

use crewbook_folder::config::Config;
use crewbook_folder::journal::{Book, Ledger};
use crewbook_folder::owner::Owner;
use crewbook_folder::question::Grant;
use crewbook_folder::roster::Roster;
use crewbook_folder::run::{Run, Status};
use crewbook_folder::skill::Skill;
use crewbook_folder::{Error, Id, Project, Result, skill, views};
use crewbook_gate::Map;
use crewbook_memory::sessions::Sessions;

/// One project, open: its settings, its team and its journal.
pub struct Office {
    pub map: Map,
    pub config: Config,
    pub owner: Owner,
    roster: std::sync::OnceLock<Roster>,
    skills: std::sync::OnceLock<Vec<Skill>>,
    ledger: Mutex<Ledger>,
}

impl Office {
    const GRANT: &str = "always ";

    pub fn open(map: Map, config: Config, owner: Owner) -> Result<Self> {
        let ledger = Mutex::new(Ledger::open(&map.project, &owner)?);
        Ok(Self {
            map,
            config,
            owner,
            roster: Default::default(),
            skills: Default::default(),
            ledger,
        })
    }

    pub fn project(&self) -> &Project {
        &self.map.project
    }

    pub fn roster(&self) -> &Roster {
        self.roster.get_or_init(|| Roster::load(self.project()))
    }

    pub fn skills(&self) -> &[Skill] {
        self.skills.get_or_init(|| skill::load_all(self.project()))
    }

    /// Works with the journal locked. `work` must not call this again.
    pub fn with_book<T>(&self, work: impl FnOnce(&mut Book) -> Result<T>) -> Result<T> {
        work(&mut self.ledger.lock().unwrap_or_else(PoisonError::into_inner).lock()?)
    }

    /// As [`Self::with_book`], unless the task has been cancelled or paused meanwhile.
    pub fn while_running<T>(
        &self,
        run: Id,
        task: Id,
        work: impl FnOnce(&mut Book) -> Result<T>,
    ) -> Result<T> {
        self.with_book(|book| match book.run(run)?.task(task)?.status {
            Status::Running => work(book),
            status => Err(Error::failed(format!("task {task} is {status}"))),
        })
    }

    pub fn with_run<T>(&self, run: Id, look: impl FnOnce(&Run) -> Result<T>) -> Result<T> {
        self.with_book(|book| look(book.run(run)?))
    }

    /// The conversations, opened for the moment. It creates their database.
    pub fn sessions(&self) -> Result<Sessions> {
        Sessions::open(self.project(), &self.config.memory)
    }

    /// What the journal repaired or skipped.
    pub fn take_notices(&self) -> Vec<String> {
        self.ledger.lock().unwrap_or_else(PoisonError::into_inner).take_notices()
    }

    /// Brings the board and the index up to date.
    pub fn tidy(&self) -> Result<()> {
        self.with_book(|book| {
            book.save();
            views::write_board(self.project(), &book.recent(views::BOARD_RUNS)?)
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
        let agreements = self.owner.agreements(self.project())?;
        Ok(agreements
            .iter()
            .filter_map(|line| serde_json::from_str(line.strip_prefix(Self::GRANT)?).ok())
            .collect())
    }

    pub(crate) fn grant_always(&self, grant: &Grant) -> Result<()> {
        self.owner.agree(self.project(), &format!("{}{}", Self::GRANT, serde_json::json!(grant)))
    }
}
