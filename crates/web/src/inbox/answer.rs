//! What the buttons of a card do.

use std::sync::Arc;

use axum::extract::{Path, State};
use axum::response::Response;
use crewbook_app::Crewbook;
use crewbook_folder::picks::{self, Pick};
use crewbook_folder::question::{Channel, Reply, Subject};
use crewbook_folder::{Error, Id, Result, text};

use crate::Site;
use crate::form::{Done, Fields, Sent};

pub(super) async fn answer(
    State(site): State<Arc<Site>>,
    Path(id): Path<Id>,
    sent: Sent,
) -> Response {
    site.act(sent, move |site, fields| {
        let crewbook = site.open()?;
        let verb = fields.text("do");
        let reply = match verb.as_str() {
            "approve" | "always" => Reply::Approved { always: verb == "always" },
            "reject" => Reply::Rejected { reason: fields.text("text") },
            "answer" => Reply::Text(fields.text("text")),
            _ => return Err(Error::usage("there is no such action")),
        };
        let edited = if matches!(reply, Reply::Approved { .. }) {
            edit(&crewbook, id, fields)?
        } else {
            None
        };
        let response = crewbook_app::Response {
            reply,
            channel: Channel::Dashboard,
            hash: Some(fields.text("hash")),
            edited,
            lowers_rail: fields.has("rail"),
        };
        if let Some((crewbook, run_lock)) = crewbook.answer_and_go_on(id, response, &site.flags)? {
            site.drive(crewbook, run_lock);
        }
        Ok(Done::here("inbox"))
    })
    .await
}

/// What the owner has made of the item, if anything.
fn edit(crewbook: &Crewbook, id: Id, fields: &Fields) -> Result<Option<Vec<u8>>> {
    if fields.has("edited") {
        let (Ok((_, saved)), typed) = (crewbook.editable(id), fields.text("edited")) else {
            return Ok(None);
        };
        if text::decode(&saved).is_some_and(|shown| text::harmless(&shown) == typed) {
            return Ok(None);
        }
        let as_saved = text::Decoded::new(&saved).and_then(|saved| {
            saved.encode(
                &typed.replace('\n', if saved.text.contains("\r\n") { "\r\n" } else { "\n" }),
            )
        });
        return Ok(Some(as_saved.unwrap_or(typed.into_bytes())));
    }
    let Some(Subject::Decision(decision)) = crewbook.waiting(id)?.map(|item| item.subject) else {
        return Ok(None);
    };
    let (why, items): (_, Vec<String>) = (
        fields.text("text").replace('\n', " "),
        (0..decision.items.len())
            .map(|at| fields.text(&format!("item{at}")).replace('\n', " "))
            .collect(),
    );
    let picks = items.iter().enumerate().map(|(at, item)| {
        if fields.has(&format!("keep{at}")) {
            Pick::approved(item)
        } else {
            Pick::rejected(item, &why)
        }
    });
    Ok((!items.is_empty()).then(|| picks::checklist(picks).into_bytes()))
}
