//! What the buttons of a run do.

use std::sync::Arc;

use axum::extract::{Path, State};
use axum::response::Response;
use crewbook_app::LaterEdits;
use crewbook_folder::{Error, Id, text};

use crate::Site;
use crate::form::{Done, Sent};

pub(super) async fn steer(
    State(site): State<Arc<Site>>,
    Path((run, verb)): Path<(Id, String)>,
    sent: Sent,
) -> Response {
    site.act(sent, move |site, fields| {
        let crewbook = site.open()?;
        let done = Done::here(format!("run/{}", crewbook.report(run)?.task));
        match verb.as_str() {
            "resume" => {
                let limit = fields.words("limit").map(|limit| limit.parse()).transpose()?;
                let run_lock = crewbook.go_on(run, limit, &site.flags)?;
                site.drive(crewbook, run_lock);
                Ok(done)
            }
            "cancel" => crewbook.cancel(run).map(|_| done),
            "undo" => match &crewbook.undo(Some(run), LaterEdits::Keep)?.skipped[..] {
                [] => Ok(done),
                skipped => Err(Error::failed(format!(
                    "These were left as they are: {}",
                    text::list(
                        skipped.iter().map(|file| format!("{} ({})", file.path, file.reason))
                    )
                ))),
            },
            _ => Err(Error::usage("there is no such action")),
        }
    })
    .await
}
