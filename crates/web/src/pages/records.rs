//! The team, its memory and its audit.

use std::collections::HashMap;
use std::sync::Arc;

use axum::extract::{Query, State};
use axum::response::Response;
use crewbook_app::search::{Search, search};
use crewbook_app::{Hit, Kind};
use crewbook_folder::{Id, text};
use maud::{Markup, html};

use super::{empty, marked, page};
use crate::Site;

const MAX_FINDINGS: usize = 200;

pub(crate) async fn team(State(site): State<Arc<Site>>) -> Response {
    page(&site, "Team", |_| {
        let mut team = crewbook_app::team(&site.project)?;
        team.agents.sort_by(|a, b| a.department.cmp(&b.department));
        Ok(html! {
            h1 { "Team" }
            @for problem in &team.problems {
                p.card.trouble { strong { (problem.file) } " did not load: " (problem.message) }
            }
            @for group in team.agents.chunk_by(|a, b| a.department == b.department) {
                @if let Some(department) = &group[0].department { h2 { (department) } }
                div.grid {
                    @for agent in group {
                        article.card {
                            p { strong { (agent.name) } " " span.badge { (agent.tier) } }
                            p { (text::headline(&agent.description, 200)) }
                            p.small.dim {
                                (text::list(agent.tools.iter().flatten().chain(&agent.model)))
                            }
                        }
                    }
                }
            }
            p.dim {
                "To add someone, ask on the board for a hire, or put a profile in "
                code { ".claude/agents/" }
                "."
            }
        })
    })
}

pub(crate) async fn memory(
    State(site): State<Arc<Site>>,
    Query(query): Query<HashMap<String, String>>,
) -> Response {
    let words = query.get("q").map_or("", |words| words.trim());
    let asked = Search { text: words.to_owned(), limit: 20, ..Search::default() };
    let found = if words.is_empty() {
        None
    } else {
        Some(search(&site.project, &site.machine, &asked, &crewbook_app::unobserved()).await)
    };
    page(&site, "Memory", |crewbook| {
        let notes = crewbook.notes(None)?;
        Ok(html! {
            h1 { "Memory" }
            form.row action="memory" role="search" {
                input type="search" name="q" value=(words) aria-label="Search"
                    placeholder="Search conversations, tasks and documents";
                button.primary { "Search" }
            }
            @if let Some(found) = found.transpose()? {
                @for each in &found.hits { (hit(each)) }
                @if found.hits.is_empty() {
                    (empty("Nothing was found", "Try fewer words, or other ones."))
                }
            } @else {
                @for notes in &notes {
                    article.card {
                        h2 { (notes.agent) } p.said { (notes.text) } p.small.dim { (notes.file) }
                    }
                }
                @if notes.is_empty() {
                    (empty(
                        "Nothing is remembered yet",
                        "After a run, lessons come to your inbox. Those that you approve are kept here.",
                    ))
                }
            }
        })
    })
}

fn hit(hit: &Hit) -> Markup {
    let ends = [0]
        .into_iter()
        .chain(hit.highlights.iter().flat_map(|range| [range.start, range.end]))
        .chain([hit.snippet.len()])
        .collect::<Vec<_>>();
    html! {
        article.card {
            p.small.dim {
                span.badge { (hit.kind) } " "
                @if let (Kind::Tasks, Ok(task)) = (hit.kind, hit.id.parse::<Id>()) {
                    a href={ "run/" (task) } { (hit.source) }
                } @else {
                    (hit.source)
                }
                " · " (hit.place) " · " (hit.date)
            }
            p {
                @for (at, piece) in ends.windows(2).filter_map(|range| hit.snippet.get(range[0]..range[1])).enumerate() {
                    @if at % 2 == 1 { mark { (piece) } } @else { (piece) }
                }
            }
        }
    }
}

pub(crate) async fn audit(
    State(site): State<Arc<Site>>,
    Query(query): Query<HashMap<String, String>>,
) -> Response {
    page(&site, "Audit", |crewbook| {
        let findings = crewbook.open_findings()?;
        let advice = if query.contains_key("ran") {
            "The team keeps to its rules."
        } else {
            "The audit holds the team against its rules. It calls no model, and costs nothing."
        };
        Ok(html! {
            div.row {
                h1 { "Audit" }
                form method="post" action="audit" { button.primary { "Run the audit" } }
            }
            @if findings.is_empty() {
                (empty("No finding is open", advice))
            }
            @for finding in findings.iter().take(MAX_FINDINGS) {
                form.card method="post" action="audit" {
                    p.small.dim {
                        span class={ "badge " (finding.severity) } { (finding.severity) }
                        " " (finding.rule) " · " (finding.file) ":" (finding.line)
                    }
                    p { strong { (marked(&finding.message)) } }
                    p.dim { (marked(&finding.remedy)) }
                    details id={ "waive-" (finding.id) } {
                        summary { "Waive" }
                        div.row {
                            input type="text" name="reason" required aria-label="Why"
                                placeholder="Why it is acceptable";
                            button name="waive" value=(finding.id) { "Waive it" }
                        }
                    }
                }
            }
            @if findings.len() > MAX_FINDINGS {
                p.dim {
                    "and " (findings.len() - MAX_FINDINGS) " more, which "
                    code { "crewbook audit --all" }
                    " lists"
                }
            }
        })
    })
}
