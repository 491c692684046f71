//! The form that starts a request.

use std::collections::HashMap;
use std::sync::Arc;

use axum::extract::State;
use axum::response::Response;
use crewbook_app::{Crewbook, Flags, Route, RunRequest};
use crewbook_folder::Result;
use crewbook_folder::profile::Tier;
use crewbook_folder::spec::{ModelSpec, Provider};
use maud::{Markup, html};

use crate::Site;
use crate::form::{self, Done, Sent};

pub(super) struct Start {
    site: Arc<Site>,
    models: Option<Vec<ModelSpec>>,
}

impl Start {
    pub(super) async fn prepare(site: &Arc<Site>, query: &HashMap<String, String>) -> Self {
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
        Self { site: Arc::clone(site), models }
    }

    pub(super) fn form(&self, crewbook: &Crewbook) -> Result<Markup> {
        let (Self { site, models }, team) = (self, crewbook_app::team(crewbook.project())?);
        Ok(html! {
            form.card.ask method="post" action=(form::action("start")) {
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
        })
    }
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

pub(super) async fn start(State(site): State<Arc<Site>>, sent: Sent) -> Response {
    site.act(sent, |site, fields| {
        let mut crewbook = site.open()?;
        if let Some(model) = fields.words("model") {
            crewbook.set_model(&model.parse()?)?;
            crewbook = crewbook.reopened()?;
        }
        let request = RunRequest {
            text: fields.text("request"),
            agent: fields.words("agent"),
            outputs: Vec::new(),
        };
        let flags = Flags {
            auto: site.flags.auto || fields.has("auto"),
            chat: request.agent.is_none(),
            ..site.flags.clone()
        };
        let run_lock = crewbook.take_request(&request, Route::Agent, flags)?;
        Ok(Done::at(site.drive(crewbook, run_lock)).saying("Started."))
    })
    .await
}
