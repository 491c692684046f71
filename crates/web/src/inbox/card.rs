//! One item, with the fields and buttons that answer it.

use crewbook_app::{Card, CardState, Crewbook};
use crewbook_folder::question::{Reply, Subject};
use crewbook_folder::text;
use maud::{Markup, html};

use super::subject;
use crate::form;

/// Only its last row changes when it is settled, so the cards below stay where they are.
pub(super) fn card(crewbook: &Crewbook, card: &Card) -> Markup {
    let item = &card.item;
    html! {
        form.card.item.lowers-rail[item.lowers_rail].settled[!card.waits()]
            id={ "item-" (item.id) } data-steady
            method="post" action=(form::action(&format!("inbox/{}", item.id))) {
            p.origin.small.dim {
                span.badge.waiting { (item.kind) }
                @if let Some(request) = &card.request {
                    span {
                        @if card.is_from_agent { "From the " (item.agent) ", in " } @else { "From " }
                        a href={ "run/" (card.run) } { (request) }
                    }
                } @else {
                    span { "From Crewbook, outside any run" }
                }
            }
            h2 { (subject::title(crewbook, card)) }
            (subject::body(crewbook, card))
            (amendments(crewbook, card))
            (controls(card))
        }
    }
}

/// What the owner can change or must confirm before approving.
fn amendments(crewbook: &Crewbook, card: &Card) -> Markup {
    let (item, is_closed) = (&card.item, !card.waits());
    let list = subject::checklist(item);
    let draft = list.is_empty().then(|| text::decode(&crewbook.editable_of(item)?.1)).flatten();
    let has_files = item.subject.proposal().is_some_and(|proposal| proposal.revision().is_some());
    html! {
        @if !list.is_empty() {
            p.dim { "Untick what you do not want, and reword what you like. Approve keeps the rest." }
        }
        @for (at, entry) in list.iter().enumerate() {
            div.row.entry {
                input type="checkbox" name={ "keep" (at) } checked disabled[is_closed]
                    aria-label={ "Approve item " (at + 1) };
                textarea name={ "item" (at) } rows="1" readonly[is_closed]
                    aria-label={ "Item " (at + 1) } { (entry) }
            }
        }
        @if let Some(draft) = draft {
            details id={ "edit-" (item.id) } {
                summary { "Edit it first" }
                // A browser drops the first line break.
                textarea.code name="edited" rows="12" readonly[is_closed] aria-label="Your version" {
                    "\n" (draft)
                }
                p.small.dim { "Approve checks the text as you leave it, and takes it if it is valid." }
                @if has_files && !item.lowers_rail {
                    label.check.small {
                        input type="checkbox" name="rail" disabled[is_closed];
                        "My edit may lower a safety rail"
                    }
                }
            }
        }
        @if item.lowers_rail {
            label.check.warn {
                input type="checkbox" name="rail" disabled[is_closed];
                "I know that this lowers a safety rail"
            }
        }
    }
}

/// The name of the button that takes words as the answer, if the card has one.
pub(super) fn words_button(card: &Card) -> Option<&'static str> {
    card.takes_words().then_some(match &card.item.subject {
        Subject::Branch(_) => "Send back",
        Subject::Decision(decision) if decision.draft.is_some() => "Ask for changes",
        _ => "Answer",
    })
}

/// The name of the button that approves.
pub(super) fn approve_button(card: &Card) -> &'static str {
    if matches!(card.item.subject, Subject::Branch(_)) { "Merge" } else { "Approve" }
}

/// The owner's words and the buttons, or how it was settled.
pub(crate) fn controls(card: &Card) -> Markup {
    let item = &card.item;
    let is_question = matches!(item.subject, Subject::Question { .. });
    let invitation = if is_question {
        "Your answer"
    } else if card.takes_words() {
        "What to change, or why not"
    } else if card.passes_words_on() {
        "A word to the agent, or why not (optional)"
    } else {
        "Why not (optional)"
    };
    html! {
        // Enter in a field presses the first button, which must not be an approval.
        @if !is_question { button disabled hidden {} }
        input type="hidden" name="hash" value=(item.hash);
        div.controls id={ "controls-" (item.id) } {
            input.words id={ "words-" (item.id) } type="text" name="text" autocomplete="off"
                readonly[!card.waits()] aria-label="Your words" placeholder=(invitation);
            @if card.waits() {
                div.buttons id={ "buttons-" (item.id) } {
                    @if item.is_stale {
                        span.warn.small { "Its file has changed since. Reject it, and ask again." }
                    } @else if !is_question {
                        button.primary name="do" value="approve" { (approve_button(card)) }
                    }
                    @if item.subject.allows_always() { button name="do" value="always" { "Always" } }
                    @if let Some(name) = words_button(card) {
                        button.primary[is_question] name="do" value="answer" { (name) }
                    }
                    button name="do" value="reject" { "Reject" }
                }
            } @else {
                (outcome(card))
            }
        }
    }
}

fn outcome(card: &Card) -> Markup {
    let (tone, words) = match &card.state {
        CardState::Answered(answer) => match &answer.reply {
            Reply::Approved { .. } => ("done", ""),
            Reply::Rejected { reason } => ("blocked", reason.as_str()),
            Reply::Text(words) => ("running", words.as_str()),
        },
        CardState::SentBack(_) => ("running", ""),
        CardState::Waiting | CardState::Lapsed => ("", ""),
    };
    html! {
        p class={ "outcome " (tone) } id={ "outcome-" (card.item.id) } {
            strong { "This was " (card.state) "." }
            @if matches!(&card.state, CardState::Answered(answer) if answer.edited.is_some()) {
                " Your own version of it counts."
            }
            @if !words.is_empty() { " " q { (text::headline(words, 200)) } }
            @if let CardState::SentBack(repair) = card.state {
                " " a href={ "run/" (repair) } { "Watch the repair" }
            }
        }
    }
}
