//! What a card's buttons do. Nothing that the owner has typed is dropped: it is used, or asked about.

use std::sync::Arc;

use axum::extract::{Path, State};
use axum::response::Response;
use crewbook_app::{Card, Crewbook};
use crewbook_folder::picks::{self, Pick};
use crewbook_folder::question::{Channel, Reply, Subject};
use crewbook_folder::{Error, Id, Result, text};

use super::card::{approve_button, words_button};
use super::subject::checklist;
use crate::Site;
use crate::form::{Done, Fields, Sent};

pub(super) async fn answer(
    State(site): State<Arc<Site>>,
    Path(id): Path<Id>,
    sent: Sent,
) -> Response {
    site.act(sent, move |site, fields| {
        let crewbook = site.open()?;
        let card = waiting(&crewbook, id)?;
        let (response, aside) = read(&crewbook, &card, fields)?;
        let said = confirmation(&crewbook, &card, &response, aside.is_some());
        if let Some((crewbook, run_lock)) =
            crewbook.settle(&card, response, aside.as_deref(), &site.flags)?
        {
            site.drive(crewbook, run_lock);
        }
        let page = if fields.has("review") {
            format!("review/{}", card.item.task)
        } else {
            "inbox".to_owned()
        };
        Ok(Done::here(page).saying(said))
    })
    .await
}

fn waiting(crewbook: &Crewbook, id: Id) -> Result<Card> {
    let why = match crewbook.card(id)? {
        Some(card) if card.waits() => return Ok(card),
        Some(card) => format!("This was already {}.", card.state),
        None => "This was withdrawn, and no longer waits for you.".to_owned(),
    };
    Err(Error::failed(why).hint("What you pressed just now changed nothing."))
}

/// The answer, and the words that come with it if it is an approval.
fn read(
    crewbook: &Crewbook,
    card: &Card,
    fields: &Fields,
) -> Result<(crewbook_app::Response, Option<String>)> {
    let verb = fields.text("do");
    let reply = match verb.as_str() {
        "approve" | "always" => Reply::Approved { always: verb == "always" },
        "reject" => Reply::Rejected { reason: fields.text("text") },
        "answer" => Reply::Text(fields.text("text")),
        _ => return Err(Error::usage("there is no such action")),
    };
    let mut response = crewbook_app::Response {
        hash: Some(fields.text("hash")),
        lowers_rail: fields.has("rail"),
        ..crewbook_app::Response::new(reply, Channel::Dashboard)
    };
    let edited = edited_draft(crewbook, card, fields);
    match response.reply {
        Reply::Rejected { .. } => return Ok((response, None)),
        Reply::Text(_) if edited.is_some() => {
            return Err(Error::usage("You have edited it, and only Approve takes an edit.")
                .hint("Clear your words and press Approve, or take the edit back."));
        }
        Reply::Text(_) => return Ok((response, None)),
        Reply::Approved { .. } => {}
    }
    let list = checklist(&card.item);
    // With an item unticked, the words are the reason for that.
    let keeps_all = (0..list.len()).all(|at| fields.has(&format!("keep{at}")));
    let aside = fields.words("text").filter(|_| keeps_all);
    if aside.is_some() && !card.passes_words_on() {
        return Err(about_words(card));
    }
    response.edited = edited.or_else(|| picked(list, fields));
    let rails = crewbook.rails_lowered(&card.item, response.edited.as_deref())?;
    if !rails.is_empty() && !response.lowers_rail {
        return Err(Error::failed(format!("This lowers a safety rail: {}.", rails.join(", and ")))
            .hint(
                "If you mean that, tick the box about the safety rail and press Approve again.",
            ));
    }
    if matches!(card.item.subject, Subject::Branch(_))
        && crewbook.review(card.item.id)?.is_some_and(|review| !review.comments.is_empty())
    {
        return Err(Error::usage("Your comments on this branch have not been acted on.")
            .hint("Press Send back, or remove them in the review to merge it as it is."));
    }
    Ok((response, aside))
}

fn about_words(card: &Card) -> Error {
    let approve = approve_button(card);
    let other = match words_button(card) {
        Some(button) => format!("Press {button} to have them acted on"),
        None if !checklist(&card.item).is_empty() => {
            "Untick the items that they are about".to_owned()
        }
        None => "Press Reject to give them as your reason".to_owned(),
    };
    Error::usage(format!("{approve} takes this as it stands, and would not use your words."))
        .hint(format!("{other}, or clear them and press {approve} again."))
}

fn confirmation(
    crewbook: &Crewbook,
    Card { item, .. }: &Card,
    response: &crewbook_app::Response,
    has_aside: bool,
) -> String {
    let said = match (&item.subject, &response.reply) {
        (Subject::Branch(branch), Reply::Approved { .. }) => {
            let target = crewbook.checked_out().unwrap_or_else(|| "your checkout".to_owned());
            format!("Merged {} into {target}.", branch.name)
        }
        (Subject::Branch(_), Reply::Text(_)) => {
            "Sent back. The branch returns for review once it is repaired and proved.".to_owned()
        }
        (Subject::Branch(branch), _) => format!("Rejected. The branch {} stays.", branch.name),
        (Subject::Proposal(_) | Subject::Change { .. }, Reply::Approved { .. }) => {
            let version = if response.edited.is_some() { "Your version" } else { "The change" };
            format!("Approved. {version} is in place.")
        }
        (_, Reply::Text(_)) => "Your answer is sent.".to_owned(),
        (subject, Reply::Approved { always: true }) => {
            format!("Approved from now on: {}.", text::list(subject.grants()))
        }
        (subject, Reply::Approved { .. }) => format!("Approved: {}", subject.title()),
        (subject, Reply::Rejected { .. }) => format!("Rejected: {}", subject.title()),
    };
    if has_aside { format!("The {} has your words. {said}", item.agent) } else { said }
}

/// The draft as the owner has changed it, in the encoding and with the line ends that it had.
fn edited_draft(crewbook: &Crewbook, card: &Card, fields: &Fields) -> Option<Vec<u8>> {
    let (_, saved) = crewbook.editable_of(&card.item).filter(|_| fields.has("edited"))?;
    let typed = fields.text("edited");
    let shown = text::decode(&saved).unwrap_or_default().replace("\r\n", "\n");
    if text::harmless(&shown) == typed {
        return None;
    }
    let as_saved = text::Decoded::new(&saved).and_then(|saved| {
        saved.encode(&typed.replace('\n', if saved.text.contains("\r\n") { "\r\n" } else { "\n" }))
    });
    Some(as_saved.unwrap_or(typed.into_bytes()))
}

/// The checklist as the owner has left it.
fn picked(list: &[String], fields: &Fields) -> Option<Vec<u8>> {
    let line = |name: &str| fields.text(name).replace('\n', " ");
    let picks = (0..list.len()).map(|at| {
        let item = line(&format!("item{at}"));
        if fields.has(&format!("keep{at}")) {
            Pick::approved(&item)
        } else {
            Pick::rejected(&item, &line("text"))
        }
    });
    (!list.is_empty()).then(|| picks::checklist(picks).into_bytes())
}
