//! What the agents remember, entry by entry.

use std::collections::HashMap;
use std::sync::Arc;

use axum::Router;
use axum::extract::{Path, Query, State};
use axum::response::Response;
use axum::routing::{get, post};
use crewbook_app::entries::Entry;
use crewbook_app::memory::Draft;
use crewbook_app::{AgentRow, Crewbook, LaterEdits};
use crewbook_folder::proposal::Shelf;
use crewbook_folder::{Error, Id, Result};
use maud::{Markup, html};

use crate::form::{self, Done, Fields, Sent};
use crate::markdown::marked;
use crate::page::{Section, page};
use crate::paging::Paging;
use crate::widgets::{button, empty};
use crate::{Site, search};

pub(crate) fn routes() -> Router<Arc<Site>> {
    Router::new()
        .route("/memory", get(show).post(add))
        .route("/memory/edit", post(edit))
        .route("/memory/remove", post(remove))
        .route("/memory/put-back/{removal}", post(put_back))
}

/// The id of the part of the page that has this file's entries.
pub(crate) fn anchor(file: &str) -> String {
    format!("memory-{}", Id::derived(file))
}

/// Changes with the entry's words, so that a form cannot act on words that the owner has not seen.
fn key(entry: &Entry) -> Id {
    Id::derived(&format!("{} {} {}", entry.id, entry.file, entry.text))
}

async fn show(
    State(site): State<Arc<Site>>,
    Query(query): Query<HashMap<String, String>>,
    Query(paging): Query<Paging>,
) -> Response {
    // Search used to be at this address.
    if query.get("q").is_some_and(|words| !words.trim().is_empty()) {
        return search::show(State(site), Query(query), Query(paging)).await;
    }
    let removal = query.get("removed").and_then(|id| id.parse::<Id>().ok());
    page(&site, Section::Memory, move |crewbook| {
        let (entries, team) = (crewbook.entries(), crewbook_app::team(crewbook.project())?);
        Ok(html! {
            h1 { "Memory" }
            p.dim { "Agents are told these with each task." }
            @if let Some(removal) = removal {
                div.notice.row #removed {
                    p { "The entry is removed." }
                    (button(&format!("memory/put-back/{removal}"), "Put it back"))
                }
            }
            @if entries.is_empty() {
                (empty(
                    "Nothing is remembered yet",
                    "After a run, lessons come to your Inbox. Those that you approve are kept here.",
                ))
            }
            @for group in entries.chunk_by(|a, b| a.file == b.file) {
                @let file = &group[0].file;
                section.card.memory id=(anchor(file)) {
                    h2 { (file.trim_start_matches("crew/memory/").trim_end_matches(".md")) span.dim { (file) } }
                    ul.records { @for each in group { (entry(each)) } }
                }
            }
            (new_entry(&team.agents))
        })
    })
    .await
}

fn entry(entry: &Entry) -> Markup {
    let shown = html! { input type="hidden" name="entry" value=(key(entry)); };
    html! {
        li id={ "entry-" (entry.id) } {
            div {
                p.said { (marked(&entry.text)) }
                details {
                    summary.small { "Edit or remove" }
                    form method="post" action=(form::action("memory/edit")) {
                        (shown)
                        textarea name="text" required aria-label="The entry's words" { (entry.text) }
                        button.primary { "Save" }
                    }
                    form method="post" action=(form::action("memory/remove")) {
                        (shown)
                        button.danger { "Remove" }
                    }
                }
            }
        }
    }
}

fn new_entry(agents: &[AgentRow]) -> Markup {
    html! {
        form.card #new-entry method="post" action=(form::action("memory")) {
            h2 { "Add an instruction" }
            div.row {
                input type="text" name="text" required aria-label="What to remember"
                    placeholder="Use British spelling";
                select name="agent" aria-label="Who remembers it" {
                    option value="" { "The whole team" }
                    @for agent in agents { option value=(agent.name) { (agent.name) } }
                }
                button.primary { "Remember" }
            }
        }
    }
}

fn as_shown(crewbook: &Crewbook, fields: &Fields) -> Result<Entry> {
    let shown = fields.text("entry");
    crewbook.entries().into_iter().find(|entry| key(entry).as_str() == shown).ok_or_else(|| {
        Error::failed("this entry was changed or removed in the meantime")
            .hint("Read it as it is now, and then try again.")
    })
}

async fn add(State(site): State<Arc<Site>>, sent: Sent) -> Response {
    site.act(sent, |site, fields| {
        let (text, agent) = (fields.text("text"), fields.words("agent"));
        site.open()?.remember(Draft {
            text,
            agent,
            shelf: Shelf::Instruction,
            ..Draft::default()
        })?;
        Ok(Done::here("memory").saying("Remembered."))
    })
    .await
}

async fn edit(State(site): State<Arc<Site>>, sent: Sent) -> Response {
    site.act(sent, |site, fields| {
        let crewbook = site.open()?;
        crewbook.edit_entry(&as_shown(&crewbook, fields)?, &fields.text("text"))?;
        Ok(Done::here("memory").saying("The entry is saved."))
    })
    .await
}

async fn remove(State(site): State<Arc<Site>>, sent: Sent) -> Response {
    site.act(sent, |site, fields| {
        let crewbook = site.open()?;
        let removal = crewbook.remove_entry(&as_shown(&crewbook, fields)?)?;
        Ok(Done::at(format!("memory?removed={removal}")))
    })
    .await
}

async fn put_back(State(site): State<Arc<Site>>, Path(removal): Path<Id>, sent: Sent) -> Response {
    site.act(sent, move |site, _| match site.open()?.undo(Some(removal), LaterEdits::Keep)?.id {
        Some(_) => Ok(Done::at("memory").saying("The entry is back.")),
        None => Err(Error::failed("the entry was not put back, as its file has changed since")
            .hint("If it is missing, add it again below.")),
    })
    .await
}
