//! What the team has cost, and how its tasks ended.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::Router;
use axum::extract::{Query, State};
use axum::response::Response;
use axum::routing::get;
use crewbook_app::costs::{Costs, RunCost};
use crewbook_app::learning::{Effect, Row, Trend};
use crewbook_folder::price::Spend;
use crewbook_folder::text;
use jiff::civil::Date;
use maud::{Markup, html};

use crate::Site;
use crate::page::{Section, page};
use crate::paging::Paging;
use crate::widgets::{badge, clock, empty, tokens};

/// How many days the chart has.
const DAYS: usize = 30;
const RUNS_A_PAGE: usize = 50;

pub(crate) fn routes() -> Router<Arc<Site>> {
    Router::new().route("/costs", get(show))
}

async fn show(State(site): State<Arc<Site>>, Query(paging): Query<Paging>) -> Response {
    page(&site, Section::Costs, move |crewbook| {
        let (costs, stats) = (crewbook.costs()?, crewbook.stats()?);
        let today = jiff::tz::TimeZone::system().to_datetime(jiff::Timestamp::now()).date();
        Ok(html! {
            h1 { "Costs" }
            @if costs.runs.is_empty() {
                (empty("Nothing has been spent", "Each model call will be counted here, by day, model, agent and run."))
            } @else {
                p.dim { "Every model call counts, also those of work that was cancelled or is unfinished." }
                div.figures #figures {
                    (figure("In all", costs.total))
                    (figure("Today", costs.days.get(&today).copied().unwrap_or_default()))
                }
                (chart(&costs, today))
                (runs(&costs.runs, paging))
                div.grid #shares {
                    (shares("model", &costs.models, &stats.models))
                    (shares("agent", &costs.agents, &stats.agents))
                }
                (days(&costs, &stats.days))
                @if !stats.rules.is_empty() { h2 { "What the playbooks' rules changed" } }
                @for rule in &stats.rules { (effect(rule)) }
            }
        })
    })
    .await
}

fn figure(title: &str, spend: Spend) -> Markup {
    html! {
        p.card {
            span.dim { (title) }
            strong { (spend.cost()) }
            span.small.dim { (tokens(spend.tokens)) " in " (text::count(spend.turns as usize, "call")) }
        }
    }
}

/// A bar for each of the latest days. It is of tokens where nothing had a price.
fn chart(costs: &Costs, today: Date) -> Markup {
    let earlier = std::iter::successors(Some(today), |day| day.yesterday().ok()).take(DAYS);
    let mut days: Vec<(Date, Spend)> =
        earlier.map(|day| (day, costs.days.get(&day).copied().unwrap_or_default())).collect();
    days.reverse();
    let is_priced = days.iter().any(|(_, spend)| spend.micros > 0);
    let size = |spend: &Spend| if is_priced { spend.micros } else { spend.tokens };
    let top = days.iter().map(|(_, spend)| *spend).max_by_key(size).unwrap_or_default();
    let (title, most) =
        if is_priced { ("Cost a day", top.cost()) } else { ("Tokens a day", tokens(top.tokens)) };
    html! {
        figure.card #chart {
            figcaption { h2 { (title) } }
            p.axis { (most) }
            svg.chart viewBox={ "0 0 " (10 * DAYS) " 100" } preserveAspectRatio="none" role="img" aria-label=(title) {
                @for (at, (day, spend)) in days.iter().enumerate() {
                    @let height = 100.0 * size(spend) as f64 / size(&top).max(1) as f64;
                    rect.running x=(10 * at + 1) width="8" y=(100.0 - height) height=(height) {
                        title { (day) ": " (spend.cost()) ", " (tokens(spend.tokens)) }
                    }
                }
            }
            p.axis {
                @if let Some((first, _)) = days.first() { span { (first.strftime("%-d %b")) } }
                span { "Today" }
            }
        }
    }
}

fn runs(runs: &[RunCost], paging: Paging) -> Markup {
    let (shown, has_more) = paging.of(runs, RUNS_A_PAGE);
    html! {
        section.card #runs {
            h2 { "By run" }
            ul.records {
                @for run in shown {
                    li id={ "cost-" (run.id) } {
                        div {
                            a href={ "run/" (run.id) } { (run.title) }
                            p.small.dim {
                                (badge(run.status)) " " (clock(run.started, "%-d %b %Y, %H:%M"))
                                " · " (tokens(run.spend.tokens))
                            }
                        }
                        strong.amount { (run.spend.cost()) }
                    }
                }
            }
            (paging.links("costs?", "Older runs", has_more))
        }
    }
}

/// The dearest first.
fn shares(heading: &str, spent: &BTreeMap<String, Spend>, results: &[Row]) -> Markup {
    let mut rows: Vec<_> = spent.iter().map(|(name, spend)| (name.clone(), *spend)).collect();
    rows.sort_by_key(|(_, spend)| std::cmp::Reverse((spend.micros, spend.tokens)));
    breakdown(heading, &rows, results)
}

fn days(costs: &Costs, results: &[Row]) -> Markup {
    let rows = costs.days.iter().rev().map(|(day, spend)| (day.to_string(), *spend));
    breakdown("day", &rows.collect::<Vec<_>>(), results)
}

/// `results` are of the tasks that finished, under the same names.
fn breakdown(heading: &str, rows: &[(String, Spend)], results: &[Row]) -> Markup {
    html! {
        section.card id={ "by-" (heading) } {
            h2 { "By " (heading) }
            ul.records {
                @for (name, spend) in rows {
                    li {
                        div {
                            (name)
                            p.small.dim {
                                (tokens(spend.tokens))
                                @if let Some(Row { tally, .. }) = results.iter().find(|row| row.name == *name) {
                                    " · " (text::count(tally.episodes, "task")) " finished, "
                                    (format!("{:.0}%", 100.0 * tally.success)) " done"
                                    @if let Some(score) = tally.score { (format!(" · scored {score:.2}")) }
                                }
                            }
                        }
                        strong.amount { (spend.cost()) }
                    }
                }
            }
        }
    }
}

fn effect(effect: &Effect) -> Markup {
    html! {
        article.card {
            p { strong { (effect.playbook) ", rule " (effect.number) ": " } (effect.rule) }
            p.dim {
                "Before: " (effect.before) ". After: " (effect.after) "."
                @if effect.verdict == Trend::TooFew { " There are too few to tell." }
            }
        }
    }
}
