use std::collections::HashMap;
use std::sync::Arc;

use axum::extract::{Query, State};
use axum::response::Response;
use crewbook_app::TaskRow;
use crewbook_folder::profile::Tier;
use crewbook_folder::run::Status;
use crewbook_folder::spec::{ModelSpec, Provider};
use crewbook_folder::text;
use maud::{Markup, html};

use super::{badge, clock, empty, marked, page, tokens};
use crate::Site;

/// How many runs are shown at first.
const LATEST: usize = 20;

pub(crate) async fn board(
    State(site): State<Arc<Site>>,
    Query(query): Query<HashMap<String, String>>,
) -> Response {
    let lacks_model = site.flags.model.is_none()
        && site
            .open()
            .and_then(|crewbook| crewbook.usual_model())
            .is_ok_and(|model| model.is_none());
    let models = if lacks_model || query.contains_key("model") {
        Some(crewbook_app::found_models(&site.machine, &site.project).await)
    } else {
        None
    };
    page(&site, "Board", |crewbook| {
        let latest = query.get("runs").and_then(|runs| runs.parse().ok()).unwrap_or(LATEST);
        let (tasks, team) = (crewbook.tasks(latest)?.tasks, crewbook_app::team(&site.project)?);
        let runs: Vec<&[TaskRow]> = tasks.chunk_by(|_, next| next.depth > 0).rev().collect();
        let (ended, open): (Vec<&[TaskRow]>, Vec<&[TaskRow]>) =
            runs.iter().partition(|run| run[0].status.is_over());
        let (working, stopped): (Vec<_>, Vec<_>) =
            open.into_iter().partition(|run| run.iter().any(|task| task.status == Status::Running));
        let columns = [
            ("Working", working, "Nobody is at work."),
            ("Waiting for you", stopped, "Nothing is held up."),
            ("Finished", ended, "Results will be here."),
        ];
        Ok(html! {
            h1 { "Board" }
            form.card.ask method="post" action="start" {
                label for="request" { "What should the team do?" }
                textarea id="request" name="request" rows="2" required
                    placeholder="Summarise the PDFs in papers/ in summary.md" {}
                @if let Some(models) = &models {
                    (chooser(models))
                } @else if let Some(model) = crewbook.usual_model().unwrap_or_default().filter(|_| site.flags.model.is_none()) {
                    p.small.dim { "It runs on " (model) ". " a href="board?model" { "Choose another model" } }
                }
                div.row {
                    select name="agent" aria-label="Who gets it" {
                        option value="" { "Let the orchestrator choose" }
                        @for agent in team.agents.iter().filter(|agent| agent.tier != Tier::Orchestrator) {
                            option { (agent.name) }
                        }
                    }
                    label.check {
                        input type="checkbox" name="auto"; "Run sandboxed commands without asking"
                    }
                    button.primary { "Start" }
                }
            }
            @if runs.is_empty() {
                (empty(
                    "No tasks yet",
                    "Say above what you want done. The orchestrator hands it to a specialist, and Crewbook checks the result.",
                ))
            } @else {
                div.columns {
                    @for (title, runs, nothing) in columns {
                        section {
                            h2 { (title) span.dim { (runs.len()) } }
                            @for run in &runs { (card(run)) }
                            @if runs.is_empty() { p.empty.dim { (nothing) } }
                        }
                    }
                }
                @if runs.len() >= latest {
                    p {
                        a href={ "board?runs=" (latest.saturating_mul(5)) } { "Show earlier runs" }
                    }
                }
            }
        })
    })
}

fn chooser(models: &[ModelSpec]) -> Markup {
    html! {
        @if models.is_empty() {
            p.warn {
                "No model was found. Install Claude Code, Codex or Ollama, or set an API key."
            }
        } @else {
            label.row {
                "Which model should it use? Your choice is kept."
                select name="model" {
                    @for model in models {
                        option value=(model) {
                            (model)
                            @if model.provider == Provider::Local {
                                " (built in, a 3.4 GB download)"
                            }
                        }
                    }
                }
            }
        }
    }
}

fn card(run: &[TaskRow]) -> Markup {
    let (root, paused) = (&run[0], run.iter().find(|task| task.status == Status::Paused));
    let status =
        run.iter().find(|task| task.status == Status::Running).or(paused).unwrap_or(root).status;
    html! {
        a.card.run id={ "run-" (root.id) } href={ "run/" (root.id) } {
            strong { (root.title) }
            p.dim { (marked(&text::headline(&paused.unwrap_or(root).summary, 160))) }
            @for task in run.iter().filter(|task| task.status == Status::Running).take(4) {
                p.small {
                    (task.agent) " " progress max="100" value=[task.percent] aria-label="Progress" {}
                }
            }
            @if let Some(delay) = run.iter().find_map(|task| task.delay.as_ref()) {
                p.small { (delay) }
            }
            p.small.dim {
                (badge(status)) " " (clock(root.created, "%-d %b %H:%M")) " · "
                (tokens(run.iter().map(|task| task.cost.tokens).sum()))
            }
        }
    }
}
