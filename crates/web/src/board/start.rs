//! The form that starts a request.

use std::collections::HashMap;
use std::sync::Arc;

use axum::extract::State;
use axum::response::Response;
use crewbook_app::{Crewbook, Flags, Route, RunRequest};
use crewbook_folder::Result;
use crewbook_folder::profile::Tier;
use crewbook_folder::spec::ModelSpec;
use maud::{Markup, html};

use crate::form::{self, Done, Sent};
use crate::{Site, documents, models};

pub(super) struct Start {
    /// Those to choose from, if there is a choice to make.
    models: Option<Vec<ModelSpec>>,
}

impl Start {
    pub(super) async fn prepare(site: &Arc<Site>, query: &HashMap<String, String>) -> Self {
        let models = match query.contains_key("model") {
            true => Some(site.found_models().await),
            false => models::offered(site).await,
        };
        Self { models }
    }

    pub(super) fn form(&self, crewbook: &Crewbook) -> Result<Markup> {
        let team = crewbook_app::team(crewbook.project())?;
        Ok(html! {
            form.card.ask id="start" method="post" action=(form::action("start")) {
                label for="request" { "What should the team do?" }
                textarea id="request" name="request" rows="2" required
                    placeholder="Summarise my PDFs in summary.docx" {}
                (models::field(crewbook, self.models.as_deref())?)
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
                    @if crewbook.is_in_repository() {
                        label.check { input type="checkbox" name="branch"; "Work on a branch, for me to review" }
                    }
                    button.primary { "Start" }
                }
            }
            (documents::drop_form())
        })
    }
}

pub(super) async fn start(State(site): State<Arc<Site>>, sent: Sent) -> Response {
    site.act(sent, |site, fields| {
        let crewbook = site.open_with_model_of(fields)?;
        let request = RunRequest {
            text: fields.text("request"),
            agent: fields.words("agent"),
            outputs: Vec::new(),
        };
        let route = match fields.has("branch") {
            true => Route::Branch { lane: None, plan: None, from: None },
            false => Route::Agent,
        };
        let flags = Flags {
            auto: site.flags.auto || fields.has("auto"),
            chat: request.agent.is_none() && matches!(route, Route::Agent),
            ..site.flags.clone()
        };
        let run_lock = crewbook.take_request(&request, route, flags)?;
        Ok(Done::at(site.drive(crewbook, run_lock)).saying("Started."))
    })
    .await
}
