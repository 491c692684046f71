//! `inbox`, `approve`, `reject` and `answer`.

use crewbook_app::{Crewbook, Response};
use crewbook_folder::picks::{self, Pick};
use crewbook_folder::question::{Reply, Subject};
use crewbook_folder::{Error, Id, Result};
use serde_json::json;

use super::Context;
use crate::output::{self, PLAIN};
use crate::prompt::{self, Interrupts};
use crate::{Exit, editor, render};

impl Context {
    pub(super) fn inbox(&self) -> Result<Exit> {
        let items = self.find()?.map(|crewbook| crewbook.inbox()).transpose()?.unwrap_or_default();
        self.done(&json!({ "items": items }), |out, _| render::inbox(out, &items))
    }

    pub(super) async fn review(&self, owner: &mut Interrupts) -> Result<Exit> {
        let crewbook = self.open()?;
        let items = crewbook.candidates()?;
        if !prompt::is_terminal() || self.output.json || crewbook.inbox()?.is_empty() {
            return self.done(&json!({ "items": items }), |out, _| render::inbox(out, &items));
        }
        for run in self.go_through(&crewbook, owner).await? {
            output::note(format_args!("`crewbook resume {run}` goes on."));
        }
        Ok(if owner.has_left { Exit::Waiting } else { Exit::Done })
    }

    /// Asks about each item of the inbox. Gives the runs that can go on now.
    pub(super) async fn go_through(
        &self,
        crewbook: &Crewbook,
        owner: &mut Interrupts,
    ) -> Result<Vec<Id>> {
        let mut runs = Vec::new();
        for listed in crewbook.inbox()? {
            // An answer can settle another item, or make it stale.
            let Some(item) = crewbook.waiting(listed.id)? else { continue };
            match owner.decide(crewbook, &item).await {
                Some(response) => {
                    let effect = effect_of(crewbook, item.id, &response)?;
                    match crewbook.answer(item.id, response) {
                        Ok(run) => {
                            output::note(effect);
                            runs.extend(run.filter(|run| !runs.contains(run)));
                        }
                        Err(error) => _ = self.output.error(&error),
                    }
                }
                None if owner.has_left => break,
                None => {}
            }
        }
        Ok(runs)
    }

    pub(super) fn answer(&self, id: Id, response: Response) -> Result<Exit> {
        let crewbook = self.open()?;
        let effect = effect_of(&crewbook, id, &response)?;
        let resume = crewbook.answer(id, response)?;
        self.done(
            &json!({ "answered": id, "resume": resume, "items": crewbook.inbox()? }),
            |out, _| {
                out.put(PLAIN, effect);
                if let Some(run) = resume {
                    out.put(PLAIN, format_args!(" `crewbook resume {run}` goes on."));
                }
                out.end();
            },
        )
    }

    /// The checklist that approves `only` these items. With none, there is no checklist.
    pub(super) fn choose(&self, id: Id, only: &[usize]) -> Result<Option<Vec<u8>>> {
        if only.is_empty() {
            return Ok(None);
        }
        let items = match self.open()?.waiting(id)?.map(|item| item.subject) {
            Some(Subject::Decision(decision)) => decision.items,
            _ => Vec::new(),
        };
        if let Some(number) = only.iter().find(|number| !(1..=items.len()).contains(number)) {
            return Err(Error::usage(format!("{id} has no item {number}"))
                .hint("`crewbook inbox` numbers the items of a list."));
        }
        let picks = (1..).zip(&items).map(|(number, item)| {
            if only.contains(&number) { Pick::approved(item) } else { Pick::rejected(item, "") }
        });
        Ok(Some(picks::checklist(picks).into_bytes()))
    }

    /// The held file, as the owner's editor leaves it.
    pub(super) fn edit_held(&self, id: Id) -> Result<Vec<u8>> {
        let (name, content) = self.open()?.editable(id)?;
        editor::edit(&self.machine, &name, &content)
    }
}

/// What to tell the owner once this answer is recorded.
fn effect_of(crewbook: &Crewbook, id: Id, response: &Response) -> Result<String> {
    let is_approval = matches!(response.reply, Reply::Approved { .. });
    let approved = crewbook.waiting(id)?.filter(|_| is_approval);
    Ok(match approved.map(|item| item.subject) {
        Some(Subject::Branch(branch)) => {
            let target = crewbook.checked_out().unwrap_or_else(|| "a detached HEAD".to_owned());
            format!("Merged {} into your checkout, on {target}.", branch.name)
        }
        Some(Subject::Proposal(_)) => format!("Applied. `crewbook undo {id}` takes that back."),
        _ => "Recorded.".to_owned(),
    })
}
