//! What the forms of a run's page do.

use std::sync::Arc;

use axum::extract::{Path, State};
use axum::response::Response;
use crewbook_app::{Crewbook, Flags, LaterEdits, RunRequest};
use crewbook_folder::spec::ModelSpec;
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
            "pause" => crewbook.pause(run).map(|()| "Paused.".to_owned())?,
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
            "resume" => resume(site, crewbook, run, fields)?,
            "tell" => tell(&crewbook, run, fields)?,
            "follow-up" => return follow_up(site, crewbook, run, fields),
            _ => return Err(Error::usage("there is no such action")),
        };
        Ok(Done::here(format!("run/{run}")).saying(said))
    })
    .await
}

/// A limit is either typed, or the one that the page has offered.
fn resume(site: &Site, crewbook: Crewbook, run: Id, fields: &Fields) -> Result<String> {
    let typed = fields.words("amount").map(|amount| format!("{}={amount}", fields.text("kind")));
    let limit = typed.or(fields.words("limit")).map(|limit| limit.parse()).transpose()?;
    let run_lock = crewbook.go_on_with(run, model(fields)?, limit, &site.flags)?;
    site.drive(crewbook, run_lock);
    Ok("It goes on.".to_owned())
}

fn tell(crewbook: &Crewbook, run: Id, fields: &Fields) -> Result<String> {
    let to = fields.words("to").map_or(Ok(run), |task| task.parse())?;
    let told = crewbook.tell(to, &fields.text("words"))?;
    Ok(if told.to.is_empty() || told.resume.is_some() {
        "It will be passed on when the work goes on.".to_owned()
    } else {
        format!("It reaches these before their next step: {}.", text::list(&told.to))
    })
}

fn follow_up(site: &Site, crewbook: Crewbook, run: Id, fields: &Fields) -> Result<Done> {
    let request = RunRequest { text: fields.text("request"), agent: None, outputs: Vec::new() };
    let chat = crewbook.last_turn()? == Some(run);
    let flags = Flags { model: model(fields)?, chat, ..site.flags.clone() };
    let run_lock = crewbook.follow_up(Some(run), &request, flags)?;
    Ok(Done::at(site.drive(crewbook, run_lock)))
}

fn model(fields: &Fields) -> Result<Option<ModelSpec>> {
    fields.words("model").map(|model| model.parse()).transpose()
}
