//! `brief`, `index` and `brain`.

use std::sync::Arc;

use crewbook_app::code::{self, Indexed};
use crewbook_folder::{Context as _, Error, Result, text};
use crewbook_memory::brain::{Brain, Entry, State};
use serde_json::json;

use super::{Context, run};
use crate::Exit;
use crate::cli::{BrainAction, IndexAction};
use crate::live::Live;
use crate::output::{BOLD, DIM, GOOD, PLAIN, Printout, WARN};

impl Context {
    pub(super) fn brief(&self, query: &str) -> Result<Exit> {
        let query = if query == "-" { run::standard_input()? } else { query.to_owned() };
        let capsule = code::brief(
            &self.project,
            &self.machine,
            &query,
            &Arc::new(Live::default()).observer(),
        )?;
        self.done(&capsule, |out, capsule| _ = out.line(PLAIN, capsule))
    }

    pub(super) fn index(&self, action: Option<IndexAction>) -> Result<Exit> {
        let observer = Arc::new(Live::default()).observer();
        let counts = |out: &mut Printout, Indexed { status, skipped }: &Indexed| {
            out.line(
                PLAIN,
                format_args!(
                    "{} fresh, {} changed, {} missing, {} new.",
                    status.fresh, status.changed, status.missing, status.new
                ),
            );
            skipped.iter().for_each(|(reason, count)| {
                _ = out.line(DIM, format_args!("{count} skipped as {reason}"))
            });
        };
        match action {
            None => self.done(&code::index(&self.project, &observer)?, |out, indexed| {
                counts(
                    out.line(PLAIN, "The index is now up to date.")
                        .put(PLAIN, "Before it was updated: "),
                    indexed,
                )
            }),
            Some(IndexAction::Status) => self.done(&code::index_status(&self.project)?, counts),
            Some(IndexAction::Routes) => {
                let routes = code::routes(&self.project, &observer)?;
                self.done(&json!({ "routes": routes }), |out, _| {
                    for route in &routes {
                        out.put(BOLD, format_args!("{:<7} {}", route.method, route.path))
                            .line(DIM, format_args!("  {}:{}", route.file, route.line));
                    }
                    out.line(PLAIN, text::count(routes.len(), "route"));
                })
            }
        }
    }

    pub(super) fn brain(&self, action: BrainAction) -> Result<Exit> {
        let crewbook = self.open_or_init()?;
        let brain = crewbook.brain();
        let entry = match action {
            BrainAction::List => {
                let entries = brain.entries();
                return self.done(&json!({ "entries": entries }), |out, _| match &entries[..] {
                    [] => {
                        _ = out.line(
                            PLAIN,
                            "The brain is empty. `crewbook brain add` records a solved problem.",
                        )
                    }
                    entries => entries.iter().for_each(|entry| row(out, entry)),
                });
            }
            BrainAction::Import { path } => {
                let learnt =
                    crewbook.import_notes(&std::path::absolute(path).cannot("find the notes")?)?;
                return self.done(&learnt, |out, learnt| {
                    out.line(
                        PLAIN,
                        format_args!(
                            "Added {}, and {} known.",
                            text::count(learnt.added.len(), "candidate"),
                            learnt.known
                        ),
                    );
                    learnt.skipped.iter().take(10).for_each(|file| {
                        _ = out.line(WARN, format_args!("{file} has no Solution, Fix or Lesson."))
                    });
                });
            }
            BrainAction::Show { id } => {
                let (entry, file) = (
                    brain.get(&id)?,
                    self.project.read_text(Brain::file_of(&id))?.unwrap_or_default(),
                );
                return self.done(&entry, |out, entry| {
                    row(
                        out.line(PLAIN, crewbook_folder::front_matter::fields(&file).1).end(),
                        entry,
                    )
                });
            }
            BrainAction::Add(new) => match brain.add((*new).into())? {
                (entry, false) if entry.state == State::Rejected => {
                    return Err(Error::failed(format!("you rejected this fix as {}", entry.id))
                        .hint(format!("`crewbook brain verify {}` takes that back.", entry.id)));
                }
                (entry, _) => entry,
            },
            BrainAction::Verify { id } => brain.set_state(brain.get(&id)?, State::Verified, "")?,
            BrainAction::Reject { id, reason } => {
                brain.set_state(brain.get(&id)?, State::Rejected, &reason)?
            }
            BrainAction::Supersede { id, by } if id == by => {
                return Err(Error::usage("an entry cannot take its own place"));
            }
            BrainAction::Supersede { id, by } => brain.set_state(
                brain.get(&id)?,
                State::Superseded,
                &format!("By {}.", brain.get(&by)?.id),
            )?,
        };
        self.done(&entry, row)
    }
}

fn row(out: &mut Printout, entry: &Entry) {
    out.put(DIM, &entry.id).put(
        if entry.state == State::Verified { GOOD } else { WARN },
        format_args!("  {:<11}", entry.state),
    );
    out.put(DIM, format_args!("{:<13}", entry.kind)).line(
        PLAIN,
        if entry.problem.is_empty() {
            "It has no `## Problem` section.".to_owned()
        } else {
            text::headline(&entry.problem, 80)
        },
    );
}
