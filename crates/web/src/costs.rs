//! What was spent, and what came of it.

use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::response::Response;
use axum::routing::get;
use crewbook_app::learning::{Row, Trend};
use maud::{Markup, html};

use crate::Site;
use crate::page::{Section, page};
use crate::widgets::{cost, empty, tokens};

const DAYS: usize = 30;

pub(crate) fn routes() -> Router<Arc<Site>> {
    Router::new().route("/costs", get(costs))
}

async fn costs(State(site): State<Arc<Site>>) -> Response {
    page(&site, Section::Costs, move |crewbook| {
        let stats = crewbook.stats()?;
        let days = &stats.days[stats.days.len().saturating_sub(DAYS)..];
        let total: Option<f64> = days.iter().map(|day| day.tally.dollars).sum();
        let spent = |day: &Row| format!("{}, {}", dollars(day), tokens(day.tally.tokens));
        Ok(html! {
            h1 { "Costs and results" }
            p.dim { "In all, with unfinished work: " (cost(&stats.total)) }
            @if days.is_empty() {
                (empty(
                    "No task has finished yet",
                    "Tokens, cost and results will be here, by day, agent and model.",
                ))
            } @else {
                div.grid {
                    @if total.is_some_and(|total| total > 0.0) {
                        (chart("Cost a day", days, |day| [day.tally.dollars.unwrap_or(0.0), 0.0], |top| format!("${top:.2}"), spent))
                    } @else {
                        (chart("Tokens a day", days, |day| [day.tally.tokens as f64, 0.0], |top| tokens(top as u64), spent))
                    }
                    (chart("Tasks a day, done and not", days, done_and_not, |top| format!("{top:.0}"), |day| day.tally.to_string()))
                }
                (table("Agent", &stats.agents))
                (table("Model", &stats.models))
                @for effect in &stats.rules {
                    article.card {
                        p {
                            strong { (effect.playbook) ", rule " (effect.number) ": " }
                            (effect.rule)
                        }
                        p.dim {
                            "Before: " (effect.before) ". After: " (effect.after) "."
                            @if effect.verdict == Trend::TooFew {
                                " There are too few to tell."
                            }
                        }
                    }
                }
            }
        })
    }).await
}

fn done_and_not(Row { tally, .. }: &Row) -> [f64; 2] {
    [tally.success, 1.0 - tally.success].map(|share| share * tally.episodes as f64)
}

fn dollars(row: &Row) -> String {
    row.tally.dollars.map_or("cost unknown".to_owned(), |dollars| format!("${dollars:.2}"))
}

/// A bar for each day, in two parts.
fn chart(
    title: &str,
    days: &[Row],
    parts: impl Fn(&Row) -> [f64; 2],
    unit: impl Fn(f64) -> String,
    label: impl Fn(&Row) -> String,
) -> Markup {
    let total = |day: &Row| parts(day).iter().sum::<f64>();
    let top = days.iter().map(total).fold(0.0, f64::max);
    let scale = 100.0 / top.max(1e-9);
    html! {
        figure.card {
            figcaption { h2 { (title) } }
            p.axis { (unit(top)) }
            svg.chart.few[days.len() < 4] viewBox={ "0 0 " (10 * days.len()) " 100" } preserveAspectRatio="none" role="img" aria-label=(title) {
                @for (at, day) in days.iter().enumerate() {
                    @let [low, high] = parts(day).map(|part| part * scale);
                    g {
                        title { (day.name) ": " (label(day)) }
                        rect.running x=(10 * at + 1) width="8" y=(100.0 - low) height=(low) {}
                        rect.blocked x=(10 * at + 1) width="8" y=(100.0 - low - high) height=(high) {}
                    }
                }
            }
            p.axis {
                @for day in days.first().into_iter().chain(days[1..].last()) { span { (day.name) } }
            }
        }
    }
}

fn table(heading: &str, rows: &[Row]) -> Markup {
    html! {
        div.card.scrolls tabindex="0" {
            table {
                tr {
                    @for title in [heading, "Cost", "Tasks", "Done", "Score", "Use"] {
                        th scope="col" { (title) }
                    }
                }
                @for row in rows {
                    tr {
                        td { (row.name) } td { (dollars(row)) } td { (row.tally.episodes) }
                        td { (format!("{:.0}%", 100.0 * row.tally.success)) }
                        td {
                            (row.tally.score.map_or("–".to_owned(), |score| format!("{score:.2}")))
                        } td { (tokens(row.tally.tokens)) }
                    }
                }
            }
        }
    }
}
