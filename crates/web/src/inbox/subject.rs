//! What each kind of item is about. Prose is rendered, and what would run is shown exactly as it is.

use crewbook_app::{Blueprint, Card, Crewbook, Item};
use crewbook_folder::finding::Report;
use crewbook_folder::proposal::{Amendment, Proposal};
use crewbook_folder::question::{Decision, Grant, Subject};
use crewbook_folder::{redact, text};
use maud::{Markup, html};

use crate::markdown::{document, marked};
use crate::widgets::diff;

/// The decisions whose text quotes commands or their output.
const VERBATIM: [&str; 3] = ["trust", "check", "worktree"];
const FINDINGS_SHOWN: usize = 30;

pub(super) fn title(crewbook: &Crewbook, card: &Card) -> Markup {
    let item = &card.item;
    html! {
        @match &item.subject {
            Subject::Question { .. } => { "A question from the " (item.agent) }
            Subject::Permission { .. } => "Allow this?",
            Subject::Rerun { .. } => "Run this again with more access?",
            Subject::Branch(branch) => {
                "Merge " code { (branch.name) } " into "
                @if let Some(target) = crewbook.checked_out() { code { (target) } }
                @else { "your checkout" }
            }
            Subject::Proposal(Proposal { amendment: Amendment::Memory(lesson), .. }) => {
                "Remember this, for " (lesson.agent) "?"
            }
            Subject::Proposal(Proposal { amendment: Amendment::Rule(rule), .. }) => {
                "A rule for " (rule.playbook)
            }
            other => (marked(&other.title())),
        }
    }
}

/// What can be decided item by item.
pub(super) fn checklist(item: &Item) -> &[String] {
    if let Subject::Decision(decision) = &item.subject { &decision.items } else { &[] }
}

pub(super) fn body(crewbook: &Crewbook, card: &Card) -> Markup {
    let item = &card.item;
    html! {
        @match &item.subject {
            Subject::Question { text } => (document(&redact(text))),
            Subject::Permission { action, reason, grants } => {
                pre.verbatim { (action) }
                (needs("Why it asks", reason, grants))
            }
            Subject::Rerun { command, evidence, grants } => {
                pre.verbatim { (command) }
                (needs("It failed with", evidence, grants))
            }
            Subject::Decision(Decision { label, text, .. }) => {
                @if let Some(blueprint) = crewbook.plan_in(item) { (plan(&blueprint)) }
                @else if VERBATIM.contains(&label.as_str()) { p.said { (text) } }
                @else { (document(text)) }
            }
            Subject::Proposal(offered) => (proposal(offered, card.replaces.as_deref())),
            Subject::Report(report) => (audit(report)),
            Subject::Branch(branch) => {
                (document(&redact(&branch.report)))
                p { a.onward href={ "review/" (item.task) } { "Review its changes" } }
            }
            Subject::Proof { receipt, .. } => {
                pre.verbatim { (redact(receipt)) }
                p {
                    "Approve if that is what you asked for, and the run is done. If you reject it, "
                    "the files stay as they are, and "
                    a href={ "run/" (card.run) } { "the run's page" } " can undo them."
                }
            }
            Subject::Change { .. } | Subject::Trust { .. } | Subject::Server { .. } => {
                p.said { (item.details) }
            }
        }
        @if let Some(changes) = &item.diff { (diff(changes)) }
    }
}

fn needs(label: &str, why: &str, grants: &[Grant]) -> Markup {
    html! {
        dl.facts {
            dt { (label) } dd.said { (why) }
            @if !grants.is_empty() { dt { "It needs to" } dd.said { (text::list(grants)) } }
        }
    }
}

fn plan(blueprint: &Blueprint) -> Markup {
    html! {
        @for (wave, tasks) in (1..).zip(blueprint.waves()) {
            h3 { "Wave " (wave) }
            @for task in tasks {
                div.planned {
                    strong { (task.id) }
                    (document(&task.brief))
                    @let facts = [("After", &task.after), ("Files", &task.files), ("Must pass", &task.check)];
                    @for (label, entries) in facts.iter().filter(|(_, entries)| !entries.is_empty()) {
                        p.small {
                            span.dim { (label) }
                            @for entry in *entries { " " code.said { (entry) } }
                        }
                    }
                }
            }
        }
    }
}

fn proposal(Proposal { amendment, reason }: &Proposal, replaces: Option<&str>) -> Markup {
    html! {
        @match amendment {
            Amendment::Files(revision) => {
                @if !revision.rails.is_empty() {
                    div.notice.warning {
                        strong { "⚠ This lowers a safety rail" }
                        ul { @for rail in &revision.rails { li { (rail) } } }
                    }
                }
                @if !reason.is_empty() { (document(&text::clip(&redact(reason), 4000))) }
                @if !revision.review.is_empty() {
                    ul.small.dim { @for note in &revision.review { li { (marked(note)) } } }
                }
            }
            Amendment::Memory(lesson) => {
                blockquote.entry-text { (marked(&lesson.text)) }
                dl.facts {
                    @if let Some(old) = replaces { dt { "In place of" } dd { (marked(old)) } }
                    dt { "Kept under" } dd { (lesson.shelf.heading()) ", " (lesson.origin) }
                    (why(reason))
                }
            }
            Amendment::Rule(rule) => {
                blockquote.entry-text { (marked(&rule.text)) }
                dl.facts {
                    @if let Some(old) = rule.supersedes { dt { "In place of" } dd { "Rule " (old) } }
                    dt { "Confidence" } dd { (rule.confidence) ", at " (rule.risk) " risk" }
                    dt { "Evidence" }
                    dd {
                        (marked(&rule.evidence))
                        @for id in &rule.episodes { " " a href={ "run/" (id) } { (id) } }
                    }
                    (why(reason))
                }
            }
        }
    }
}

fn why(reason: &str) -> Markup {
    html! { @if !reason.is_empty() { dt { "Why" } dd { (marked(&redact(reason))) } } }
}

fn audit(Report { findings, notes, .. }: &Report) -> Markup {
    let (shown, more) = findings.split_at(findings.len().min(FINDINGS_SHOWN));
    html! {
        @for finding in shown {
            div.reported {
                span class={ "badge " (finding.severity) } { (finding.severity) }
                div {
                    p { (marked(&redact(&finding.message))) }
                    p.small.dim { code { (finding.file) } ", line " (finding.line) " · " (finding.rule) }
                    @if !finding.remedy.is_empty() { p.small { (marked(&redact(&finding.remedy))) } }
                }
            }
        }
        @if !more.is_empty() { p.dim { "There are " (more.len()) " more, none of them worse." } }
        @if !notes.is_empty() { (document(&redact(notes))) }
        @if !findings.is_empty() {
            p.dim {
                "Approve hands the findings to the administrator, who proposes remedies. "
                a href="audit" { "The audit's page" } " lists them all, and can waive one."
            }
        }
    }
}
