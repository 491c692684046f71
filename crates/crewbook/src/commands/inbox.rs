//! `inbox`, `approve`, `reject` and `answer`.

use std::fs;
use std::process::Command;

use crewbook_app::Response;
use crewbook_folder::question::{Decision, Reply, Subject};
use crewbook_folder::{Context as _, Error, Id, Result};
use serde_json::json;

use super::Context;
use crate::output::{self, PLAIN};
use crate::prompt::{self, Interrupts};
use crate::{Exit, render};

impl Context {
    pub(super) fn inbox(&self) -> Result<Exit> {
        let items = self.find()?.map(|crewbook| crewbook.inbox()).transpose()?.unwrap_or_default();
        self.done(&json!({ "items": items }), |page, _| render::inbox(page, &items))
    }

    pub(super) async fn review(&self, owner: &mut Interrupts) -> Result<Exit> {
        let crewbook = self.open()?;
        let items = crewbook.candidates()?;
        if !prompt::is_terminal() || self.output.json || crewbook.inbox()?.is_empty() {
            return self.done(&json!({ "items": items }), |page, _| render::inbox(page, &items));
        }
        for item in &crewbook.inbox()? {
            match owner.decide(item).await {
                Some(response) => crewbook
                    .answer(item.id, response)?
                    .into_iter()
                    .for_each(|run| output::note(format_args!("`crewbook resume {run}` goes on."))),
                None if owner.has_left => return Ok(Exit::Waiting),
                None => {}
            }
        }
        Ok(Exit::Done)
    }

    pub(super) fn answer(&self, id: Id, response: Response) -> Result<Exit> {
        let crewbook = self.open()?;
        let is_approval = matches!(response.reply, Reply::Approved { .. });
        let approved = crewbook.waiting(id)?.filter(|_| is_approval);
        let effect = match approved.map(|item| item.subject) {
            Some(Subject::Branch(branch)) => {
                let target = crewbook.checked_out().unwrap_or_else(|| "a detached HEAD".to_owned());
                format!("Merged {} into your checkout, on {target}.", branch.name)
            }
            Some(Subject::Proposal(_)) => format!("Applied. `crewbook undo {id}` takes that back."),
            _ => "Recorded.".to_owned(),
        };
        let resume = crewbook.answer(id, response)?;
        self.done(
            &json!({ "answered": id, "resume": resume, "items": crewbook.inbox()? }),
            |page, _| {
                page.put(PLAIN, effect);
                if let Some(run) = resume {
                    page.put(PLAIN, format_args!(" `crewbook resume {run}` goes on."));
                }
                page.end();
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
        let picks = (1..)
            .zip(&items)
            .map(|(number, item)| (item.as_str(), (!only.contains(&number)).then_some("")));
        Ok(Some(Decision::checklist(picks).into_bytes()))
    }

    /// The held file, as the owner's editor leaves it.
    pub(super) fn edit_held(&self, id: Id) -> Result<Vec<u8>> {
        let (name, content) = self.open()?.editable(id)?;
        let editor = ["VISUAL", "EDITOR"].into_iter().find_map(|name| self.host.variable(name));
        let editor = editor.or(prompt::is_terminal().then_some("vi"));
        let editor =
            editor.ok_or_else(|| Error::usage("--edit needs an editor").hint("Set EDITOR."))?;
        let folder = tempfile::tempdir().cannot("create a temporary folder")?;
        let path = folder.path().join(name);
        fs::write(&path, content).cannot("write a temporary file")?;
        // The variable may hold arguments. The file's name is passed beside it, and stays text.
        let status =
            Command::new("sh").args(["-c", &format!("{editor} \"$1\""), "sh"]).arg(&path).status();
        if !status.cannot("start the editor")?.success() {
            return Err(Error::failed("the editor failed, so nothing was approved"));
        }
        fs::read(path).cannot("read the edited file")
    }
}
