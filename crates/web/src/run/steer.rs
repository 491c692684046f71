//! What the forms of a run's page do.

use std::sync::Arc;

use axum::extract::{Path, State};
use axum::response::Response;
use crewbook_app::{Flags, LaterEdits, RunRequest};
use crewbook_folder::{Error, Id, Result, text};

use crate::Site;
use crate::form::{Done, Fields, Sent};

pub(super) async fn steer(
    State(site): State<Arc<Site>>,
    Path((id, verb)): Path<(Id, String)>,
    sent: Sent,
) -> Response {
    site.act(sent, move |site, fields| {
        let crewbook = site.open()?;
        let run = crewbook.overview(id)?.id;
        let undone = || -> Result<String> {
            let state = crewbook.overview(run)?.undo;
            Ok(state.map_or("No file had to be restored.".to_owned(), |state| state.to_string()))
        };
        let said = match verb.as_str() {
            "pause" => crewbook.pause(run).map(|()| "It has stopped.".to_owned())?,
            "retry" => crewbook.try_now(run).map(|()| "Trying again.".to_owned())?,
            "cancel" => crewbook.cancel(id).map(|_| "Cancelled.".to_owned())?,
            "undo" => crewbook.undo(Some(id), LaterEdits::Keep).and_then(|_| undone())?,
            "force-undo" => {
                crewbook.undo(Some(id), LaterEdits::Overwrite).and_then(|_| undone())?
            }
            "redo" => {
                crewbook.put_back(run, LaterEdits::Keep)?;
                match crewbook.overview(run)?.undo {
                    Some(state) if !state.undos.is_empty() => "Some files could not be put back.",
                    _ => "Its changes are back.",
                }
                .to_owned()
            }
            "resume" => resume(site, run, fields)?,
            "tell" => {
                let to = fields.words("to").map_or(Ok(run), |task| task.parse())?;
                let told = crewbook.tell(to, &fields.text("words"))?;
                match (&told.to[..], told.resume) {
                    ([], _) | (_, Some(_)) => {
                        "It will be passed on when the work goes on.".to_owned()
                    }
                    (agents, None) => {
                        format!("The {} will hear it before the next step.", text::list(agents))
                    }
                }
            }
            "follow-up" => {
                let request =
                    RunRequest { text: fields.text("request"), agent: None, outputs: Vec::new() };
                let chat = crewbook.last_turn()? == Some(run);
                let flags = Flags { chat, ..site.flags.clone() };
                let run_lock = crewbook.follow_up(Some(run), &request, flags)?;
                return Ok(Done::at(site.drive(crewbook, run_lock)));
            }
            _ => return Err(Error::usage("there is no such action")),
        };
        Ok(Done::here(format!("run/{run}")).saying(said))
    })
    .await
}

/// A limit is either typed, or the one that the page has offered.
fn resume(site: &Site, run: Id, fields: &Fields) -> Result<String> {
    let typed = fields.words("amount").map(|amount| format!("{}={amount}", fields.text("kind")));
    let limit = typed.or(fields.words("limit")).map(|limit| limit.parse()).transpose()?;
    let model = fields.words("model").map(|model| model.parse()).transpose()?;
    let crewbook = site.open()?;
    let run_lock = crewbook.go_on_with(run, model, limit, &site.flags)?;
    site.drive(crewbook, run_lock);
    Ok("It goes on.".to_owned())
}
