//! What the agents remember: the candidates for it, and the files that hold it.

use std::fs;

use crewbook_folder::front_matter::field_and_body;
use crewbook_folder::journal::Options;
use crewbook_folder::proposal::Shelf;
use crewbook_folder::{Error, Id, Project, Result, text};
use crewbook_hosts::Client;
use crewbook_memory::notes;
use crewbook_memory::sessions::{Sessions, history};
pub use crewbook_team::proposals::Draft;
use crewbook_team::replacements::Candidate;
use crewbook_team::{errand, follow_up, lessons};
use serde::Serialize;

use crate::consult::lessons_in;
use crate::{Activity, Crewbook, Item, Machine, Observer};

/// How many corrections from conversations one review brings up.
const MAX_GATHERED: usize = 10;

#[derive(Debug, Serialize)]
pub struct Notes {
    pub agent: String,
    pub file: String,
    pub text: String,
}

/// Whether Claude Code keeps a memory of its own for this project.
pub fn has_auto_memory(project: &Project, machine: &Machine) -> bool {
    !history::auto_memory(project, &crewbook_clients::own_folder(machine, Client::Claude))
        .is_empty()
}

impl Crewbook {
    /// Offers what a finished run has taught. Without a model's pick, the words themselves are offered.
    pub(crate) async fn curate(
        &self,
        run: Id,
        options: &Options,
        observer: &Observer,
    ) -> Result<()> {
        let material =
            self.opened.with_run(run, |run| Ok(lessons::material(self.project(), run)))?;
        if material.notes.is_empty() {
            return Ok(());
        }
        let [mut drafts, mut resolutions] = [material.corrections, material.resolutions]
            .map(|drafts| drafts.into_iter().map(Candidate::from).collect::<Vec<_>>());
        if self.opened.with_run(run, |run| Ok(follow_up::is_slight(run)))? {
            resolutions.clear();
        } else if self.opened.config.memory.curate {
            let pick = async {
                let adviser = self.adviser(options.model.as_ref(), observer).await?;
                if adviser.engine.traits.small {
                    // It can neither pick nor write a debrief worth keeping.
                    resolutions.clear();
                    return Ok(None);
                }
                self.publish(crate::Update::Remembering { what: "picking lessons" });
                self.consult(&adviser, run, include_str!("../assets/curate.md"), &material.notes)
                    .await
                    .map(Some)
            };
            match pick.await {
                Ok(Some(reply)) => (drafts, resolutions) = (lessons_in(&reply), Vec::new()),
                Ok(None) => {}
                Err(error) => observer(Activity::Notice(&format!(
                    "No lessons were picked, so they are offered as they were said: {}",
                    error.message
                ))),
            }
        }
        drafts.append(&mut resolutions);
        lessons::offer_candidates(
            &self.opened,
            drafts,
            &crewbook_team::proposals::origin_in(run),
            lessons::MAX_CANDIDATES,
            &mut || Ok(run),
        )
        .map(drop)
    }

    /// Offers each batch of drafts, which has its origin, under one errand.
    pub(crate) fn offer(
        &self,
        batches: Vec<(String, Vec<Draft>)>,
        most: usize,
        title: &str,
    ) -> Result<Vec<Id>> {
        let (mut offered, mut errand) = (Vec::new(), None);
        let mut task = || {
            errand.map_or_else(
                || errand::record(&self.opened, title).map(|id| *errand.insert(id)),
                Ok,
            )
        };
        for (origin, drafts) in batches {
            offered.extend(lessons::offer(
                &self.opened,
                drafts,
                &origin,
                most - offered.len(),
                &mut task,
            )?);
        }
        self.opened.tidy().map(|()| offered)
    }

    /// The proposals in the inbox, once the corrections in the latest conversations have joined them.
    pub fn candidates(&self) -> Result<Vec<Item>> {
        if let Some(sessions) = Sessions::find(self.project(), &self.opened.config.memory)? {
            let (mut due, mut count) = (sessions.all()?, 0);
            due.reverse();
            due.retain(|session| {
                count += session.digest.corrections.len();
                !session.digest.corrections.is_empty() && count <= MAX_GATHERED
            });
            let draft = |said: &String| Draft {
                text: said.clone(),
                shelf: Shelf::Instruction,
                ..Draft::default()
            };
            let batches = due.iter().map(|session| {
                (origin_of(session.id), session.digest.corrections.iter().map(draft).collect())
            });
            self.offer(batches.collect(), MAX_GATHERED, "Corrections from your conversations")?;
            due.iter().try_for_each(|session| {
                sessions.revise(session, |digest| digest.corrections.clear())
            })?;
        }
        Ok(self.inbox()?.into_iter().filter(|item| !item.subject.holds_up_work()).collect())
    }

    /// For a client's `propose`. `None` if the owner has it, or has been asked.
    pub(crate) fn propose(&self, candidate: Candidate) -> Result<Option<Id>> {
        let opened = &self.opened;
        let offer = candidate.validated(opened, notes::TEAM, "from your client")?;
        if !offer.is_new(opened) {
            return Ok(None);
        }
        offer.ask(opened, errand::record(opened, "A proposal from your client")?).map(Some)
    }

    /// For a client's `propose` of lines for `.gitignore`.
    pub(crate) fn propose_ignoring(&self, lines: &str) -> Result<Id> {
        let proposal = crewbook_team::proposals::ignoring(&self.opened, lines, None)?;
        let errand = errand::record(&self.opened, "A proposal from your client")?;
        crewbook_team::proposals::ask(&self.opened, errand, proposal)
    }

    /// The owner's own entry, which needs no further approval. Gives the id that undoes it, and its file.
    pub fn remember(&self, draft: Draft) -> Result<(Id, String)> {
        let proposal = draft.validated(&self.opened, notes::TEAM, "from the owner")?;
        let lesson = proposal.lesson().cloned().unwrap_or_default();
        let file = notes::file(self.project(), &lesson.agent);
        if self
            .project()
            .read_text(&file)?
            .is_some_and(|known| known.contains(&format!("- {} _(", lesson.text)))
        {
            return Err(Error::failed(format!("{file} already has this")));
        }
        self.enact(proposal).map(|id| (id, file))
    }

    /// One agent's memory and the team's, or every file.
    pub fn notes(&self, agent: Option<&str>) -> Result<Vec<Notes>> {
        let (project, roster) = (self.project(), self.opened.roster());
        let agents: Vec<&str> = match agent {
            Some(notes::TEAM) => Vec::new(),
            Some(name) => vec![&roster.require(name)?.name],
            None => roster.profiles.iter().map(|profile| profile.name.as_str()).collect(),
        };
        let read = |agent: &str| {
            let file = notes::file(project, agent);
            project
                .read_text(&file)
                .map(|text| text.map(|text| Notes { agent: agent.to_owned(), file, text }))
                .transpose()
        };
        [notes::TEAM].into_iter().chain(agents).filter_map(read).collect()
    }

    /// Offers what Claude Code's own memory of this project holds.
    pub fn import_auto_memory(&self) -> Result<Vec<Id>> {
        let mut drafts = Vec::new();
        for path in history::auto_memory(
            self.project(),
            &crewbook_clients::own_folder(&self.machine, Client::Claude),
        ) {
            let Some(page) = fs::read(&path).ok().and_then(|bytes| text::decode(&bytes)) else {
                continue;
            };
            let draft = |said: &str| Draft { text: text::headline(said, 1000), ..Draft::default() };
            match field_and_body(&page, "description") {
                (Some(_), body) => drafts.push(draft(body)),
                // Its index links to the other files, and may hold notes of its own.
                (None, body) => drafts.extend(
                    body.lines()
                        .filter(|line| !line.starts_with('#') && !line.contains(".md)"))
                        .map(draft),
                ),
            }
        }
        self.offer(
            vec![("from Claude Code's memory".to_owned(), drafts)],
            200,
            "Candidates from Claude Code's memory",
        )
    }
}

pub(crate) fn origin_of(session: Id) -> String {
    format!("from conversation {session}")
}
