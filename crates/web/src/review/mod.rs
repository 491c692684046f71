//! The review of a branch: what it changes, what was proved of it, and the owner's decision.

mod files;

use std::sync::Arc;

use axum::Router;
use axum::extract::{Path, Query, State};
use axum::response::Response;
use axum::routing::{get, post};
use crewbook_app::review::{Comment, Review};
use crewbook_app::{CardState, Crewbook};
use crewbook_folder::run::Status;
use crewbook_folder::{Id, Result, redact, text};
use maud::{Markup, html};

use self::files::View;
use crate::Site;
use crate::form::{self, Done, Fields, Sent};
use crate::inbox::card::controls;
use crate::markdown::document;
use crate::page::{Section, page};
use crate::receipt::receipt;
use crate::widgets::empty;

pub(crate) fn routes() -> Router<Arc<Site>> {
    Router::new()
        .route("/review/{id}", get(review))
        .route("/review/{id}/comments", post(add_comment))
        .route("/review/{id}/comments/{comment}/remove", post(remove_comment))
}

async fn review(
    State(site): State<Arc<Site>>,
    Path(id): Path<Id>,
    Query(view): Query<View>,
) -> Response {
    page(&site, Section::Inbox, move |crewbook| match crewbook.review(id)? {
        Some(review) => whole(crewbook, &review, &View { page: Some(id), ..view }),
        None => Ok(html! {
            h1 { "Review" }
            (empty("There is no branch to review", "One is shown here when the run offers it."))
            p { a href={ "run/" (id) } { "Back to the run" } }
        }),
    })
    .await
}

fn whole(crewbook: &Crewbook, review: &Review, view: &View) -> Result<Markup> {
    let Review { card, branch, .. } = review;
    Ok(html! {
        div.row {
            h1 { "Review" }
            @if card.waits() { a.onward href={ (view.address()) "#decision" } { "Go to your decision" } }
        }
        p {
            "The branch " code.branch { (branch.name) } " merges into "
            @if let Some(target) = crewbook.checked_out() { code.branch { (target) } }
            @else { "your checkout, which is on no branch" }
            "."
        }
        p.dim { "From " a href={ "run/" (card.run) } { (card.request.as_deref().unwrap_or("its run")) } }
        (standing(crewbook, review)?)
        div.grid.overview #overview {
            section.card {
                h2 { "What was done" }
                (document(&redact(&review.summary)))
                @if !review.earlier.is_empty() {
                    h3 { "You had asked" }
                    (listed(&review.earlier))
                }
            }
            @match &review.receipt {
                Some(proof) => (receipt(proof)),
                None => section.card { h2 { "Receipt" } p.dim { "No check has been run on this work." } },
            }
        }
        (files::changes(crewbook, review, view)?)
        section #decision {
            form.card.item.settled[!card.waits()] id={ "item-" (card.item.id) } data-steady
                method="post" action=(form::action(&format!("inbox/{}", card.item.id))) {
                h2 { "Your decision" }
                (listed(&review.comments))
                p.dim {
                    "Send back gives your comments and your words to the coder. The repaired branch "
                    "is proved again, and returns here. If you reject it, the branch stays in git."
                }
                input type="hidden" name="review" value="on";
                (controls(card))
            }
        }
    })
}

fn standing(crewbook: &Crewbook, Review { card, repair, .. }: &Review) -> Result<Markup> {
    Ok(html! {
        div #standing {
            @match (&card.state, repair) {
                (CardState::Waiting, None) => {}
                (CardState::Waiting, Some(repair)) => p.notice.warning {
                    a href={ "run/" (repair) } { "The repair" }
                    " ended without a new version, so this is the branch as it was."
                },
                (CardState::SentBack(repair), _) => p.notice {
                    "You sent this back. The new version appears here once "
                    a href={ "run/" (repair) } { "the repair" } " is proved. "
                    @let report = crewbook.report(*repair)?;
                    @if !report.questions.is_empty() {
                        strong { "It waits for you in " a href="inbox" { "the inbox" } "." }
                    } @else if report.tasks.iter().any(|task| task.status == Status::Paused) {
                        strong { "It is paused, and its page says why." }
                    }
                },
                (state, _) => p.notice { "Merging it was " (state) "." },
            }
        }
    })
}

fn listed(comments: &[Comment]) -> Markup {
    html! {
        @if !comments.is_empty() {
            ul.remarks {
                @for Comment { file, place, words, .. } in comments {
                    li { span.dim { code { (file) } ", " (place) ": " } (text::headline(words, 300)) }
                }
            }
        }
    }
}

async fn add_comment(State(site): State<Arc<Site>>, Path(offer): Path<Id>, sent: Sent) -> Response {
    site.act(sent, move |site, fields| {
        let (file, place) = (fields.text("path"), fields.text("line").parse()?);
        let comment = site.open()?.comment(offer, &file, place, &fields.text("words"))?;
        let page = format!("{}#comment-{}", view_in(fields, offer).address(), comment.id);
        Ok(Done::at(page).saying("Your comment is kept. Send back gives it to the coder."))
    })
    .await
}

async fn remove_comment(
    State(site): State<Arc<Site>>,
    Path((offer, comment)): Path<(Id, Id)>,
    sent: Sent,
) -> Response {
    site.act(sent, move |site, fields| {
        site.open()?.remove_comment(offer, comment)?;
        Ok(Done::here(view_in(fields, offer).address()).saying("The comment is removed."))
    })
    .await
}

/// The part of the review that a form was on.
fn view_in(fields: &Fields, offer: Id) -> View {
    let [file, from] = ["file", "from"].map(|name| fields.text(name).parse().unwrap_or(0));
    View { page: fields.text("page").parse().ok().or(Some(offer)), file, from, on: None }
}
