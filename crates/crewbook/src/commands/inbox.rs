//! `inbox`, `approve`, `reject` and `answer`.

use std::fs;
use std::process::Command;

use crewbook_app::Response;
use crewbook_folder::question::{Channel, Reply};
use crewbook_folder::{Context as _, Error, Id, Result};
use serde_json::json;

use super::Context;
use crate::output::PLAIN;
use crate::{Exit, render};

impl Context {
    pub(super) fn inbox(&self) -> Result<Exit> {
        let items = self.find()?.map(|crewbook| crewbook.inbox()).transpose()?.unwrap_or_default();
        self.done(&json!({ "items": items }), |page, _| render::inbox(page, &items))
    }

    pub(super) fn answer(
        &self,
        id: Id,
        reply: Reply,
        hash: Option<String>,
        edited: Option<Vec<u8>>,
    ) -> Result<Exit> {
        let crewbook = self.open()?;
        let resume =
            crewbook.answer(id, Response { reply, channel: Channel::Command, hash, edited })?;
        self.done(
            &json!({ "answered": id, "resume": resume, "items": crewbook.inbox()? }),
            |page, _| {
                page.put(PLAIN, "Recorded.");
                if let Some(run) = resume {
                    page.put(PLAIN, format_args!(" `crewbook resume {run}` goes on."));
                }
                page.end();
            },
        )
    }

    /// The held file, as the owner's editor leaves it.
    pub(super) fn edit_held(&self, id: Id) -> Result<Vec<u8>> {
        let (name, content) = self.open()?.held_file(id)?;
        let editor = ["VISUAL", "EDITOR"].into_iter().find_map(|name| self.host.variable(name));
        let editor = editor.or(crate::prompt::is_terminal().then_some("vi"));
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
