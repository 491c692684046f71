//! Departments, scores and what is learnt from them.

use crewbook_folder::journal::Fact;
use crewbook_folder::playbook::{self, Playbook};
use crewbook_folder::price::Spend;
use crewbook_folder::proposal::{Amendment, Proposal, Revision};
use crewbook_folder::roster::markdown_files;
use crewbook_folder::{Error, Id, Result};
use crewbook_plans::Plan;
pub use crewbook_plans::governance::department::Department;
use crewbook_plans::learning::Improve;
use crewbook_plans::learning::stats::{self, Episode};
pub use crewbook_plans::learning::stats::{Effect, Row, Tally, Trend};
use crewbook_team::{errand, proposals, revisions};
use serde::Serialize;

use crate::{Cost, Crewbook, Flags, Item, RunLock};

#[derive(Debug, Default, Serialize)]
pub struct Stats {
    pub agents: Vec<Row>,
    pub models: Vec<Row>,
    /// ISO weeks, in the owner's time zone.
    pub weeks: Vec<Row>,
    pub days: Vec<Row>,
    pub rules: Vec<Effect>,
    pub flags: Vec<String>,
    /// Of every run. The rows leave out tasks that are unfinished or cancelled.
    pub total: Cost,
}

impl Crewbook {
    pub fn propose_department(&self, department: &Department) -> Result<Item> {
        let revision = department.revision(&self.opened)?;
        let errand = errand::record(&self.opened, &revision.title)?;
        let id = proposals::ask(
            &self.opened,
            errand,
            Proposal { amendment: Amendment::Files(revision), reason: String::new() },
        )?;
        self.waiting(id)?.ok_or_else(|| Error::failed("the proposal has been answered already"))
    }

    fn with_episodes<T>(&self, look: impl FnOnce(&[Episode]) -> Result<T>) -> Result<T> {
        self.opened.with_journal(|journal| look(&Episode::all(&journal.recent(usize::MAX)?)))
    }

    /// JSON Lines.
    pub fn export_episodes(&self) -> Result<String> {
        self.with_episodes(|episodes| {
            Ok(episodes.iter().map(|episode| format!("{}\n", serde_json::json!(episode))).collect())
        })
    }

    pub fn stats(&self) -> Result<Stats> {
        let (project, zone) = (self.project(), jiff::tz::TimeZone::system());
        self.opened.with_journal(|journal| {
            let (runs, mut total) = (journal.recent(usize::MAX)?, Spend::default());
            runs.iter().for_each(|run| total += run.spend());
            let (episodes, mut rules) = (&Episode::all(&runs), Vec::new());
            for name in markdown_files(project, playbook::FOLDER)
                .iter()
                .filter_map(|file| file.file_stem()?.to_str())
            {
                let own: Vec<&Episode> =
                    episodes.iter().filter(|episode| episode.works_by(name)).collect();
                rules.extend(
                    Playbook::load(project, name)
                        .iter()
                        .flat_map(Playbook::rules)
                        .map(|rule| Effect::of(name, rule, &own)),
                );
            }
            let agents = stats::by(episodes, |episode| episode.agent.to_owned());
            let flag = |row: &Row| {
                let scores: Vec<f64> = episodes
                    .iter()
                    .filter(|episode| episode.agent == row.name)
                    .filter_map(|episode| episode.score)
                    .collect();
                Some(format!(
                    "{}: {}",
                    row.name,
                    stats::flag(&scores, self.opened.config.learning.reject)?
                ))
            };
            Ok(Stats {
                flags: agents.iter().filter(|row| row.tally.scored > 0).filter_map(flag).collect(),
                agents,
                models: stats::by(episodes, |episode| episode.model.to_string()),
                weeks: stats::by(episodes, |episode| {
                    zone.to_datetime(episode.started).strftime("%G-W%V").to_string()
                }),
                days: stats::by(episodes, |episode| {
                    zone.to_datetime(episode.started).date().to_string()
                }),
                rules,
                total: total.into(),
            })
        })
    }

    /// Proposes, once for each, to withdraw the rules after which results fell.
    pub fn propose_withdrawals(&self, stats: &Stats) -> Result<()> {
        for Effect { playbook, number, before, after, .. } in
            stats.rules.iter().filter(|effect| effect.verdict == Trend::Fell)
        {
            let title = format!("Withdraw rule {number} of {playbook}");
            let id = Id::derived(&title);
            let is_new = self.opened.with_journal(|journal| {
                journal
                    .run(id)
                    .is_err()
                    .then(|| {
                        errand::record_as(
                            self.project(),
                            journal,
                            id,
                            errand::CREWBOOK,
                            &title,
                            &title,
                        )
                    })
                    .transpose()
            })?;
            if is_new.is_some() {
                let change = revisions::of_playbook(self.project(), playbook, |playbook| {
                    playbook.archive(*number, "Withdrawn, as results fell after it.")
                })?;
                let revision = Revision {
                    label: "proposal".to_owned(),
                    title,
                    changes: vec![change],
                    ..Revision::default()
                };
                proposals::ask(
                    &self.opened,
                    id,
                    Proposal {
                        amendment: Amendment::Files(revision),
                        reason: format!("Results fell from {before} to {after}."),
                    },
                )?;
            }
        }
        Ok(())
    }

    /// The owner's score takes the place of any other.
    pub fn score(&self, task: Id, score: f64) -> Result<()> {
        self.opened.with_journal(|journal| {
            let run = journal.run_of(task)?;
            if !(1.0..=5.0).contains(&score) || run.task(task)?.signal.is_none() {
                return Err(Error::usage(
                    "a score is from 1 to 5, and for a task that has finished",
                ));
            }
            let run = run.id;
            journal.commit(
                run,
                vec![
                    Fact::Scored { score, by: "the owner".to_owned(), critique: String::new() }
                        .on(task),
                ],
            )
        })
    }

    pub fn start_improving(&self, name: Option<&str>, flags: Flags) -> Result<RunLock> {
        let improve = self.with_episodes(|episodes| Improve::new(&self.opened, name, episodes))?;
        self.launch(
            Plan::Improve(improve).order(&self.opened)?,
            self.opened.roster().require(Improve::ANALYST)?,
            flags,
        )
    }
}
