//! Choosing the model that new runs get.

use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::response::Response;
use axum::routing::get;
use crewbook_app::{ClientCheck, Crewbook, ModelOrigin};
use crewbook_folder::spec::{ModelSpec, Provider};
use crewbook_folder::{Error, Result, text};
use maud::{Markup, html};

use crate::Site;
use crate::form::{self, Done, Fields, Sent};
use crate::page::{Section, page};

pub(crate) fn routes() -> Router<Arc<Site>> {
    Router::new().route("/model", get(show).post(save))
}

impl Site {
    /// The models on this machine when they were last looked for. That asks Ollama, so it is slow.
    pub(crate) async fn found_models(&self) -> Vec<ModelSpec> {
        let known = self.found_models.lock().await.clone();
        match known {
            Some(found) => found,
            None => self.look_for_models().await,
        }
    }

    async fn look_for_models(&self) -> Vec<ModelSpec> {
        let found = crewbook_app::found_models(&self.machine, &self.project).await;
        *self.found_models.lock().await = Some(found.clone());
        found
    }

    /// Saves the model that a form names, if it names one, and opens the project with it.
    pub(crate) fn open_with_model_of(&self, fields: &Fields) -> Result<Crewbook> {
        if let Some(model) = fields.words("model") {
            self.model.choose(&self.open()?, &model.parse()?)?;
        }
        self.open()
    }
}

async fn show(State(site): State<Arc<Site>>) -> Response {
    let (found, shared) = (site.look_for_models().await, Arc::clone(&site));
    let clients = crewbook_app::check_clients(&site.machine, &site.project).await;
    page(&site, Section::Model, move |crewbook| {
        let (current, origin) = shared.model.current(crewbook)?.unzip();
        let saved = crewbook.saved_model();
        let unlisted = saved.filter(|saved| !found.contains(saved));
        let choices = Vec::from_iter(unlisted.into_iter().chain(&found).cloned());
        Ok(html! {
            h1 { "Model" }
            section.card id="current" {
                @if let (Some(model), Some(origin)) = (&current, origin) {
                    p.small.dim { "New runs use" }
                    p.current { (model) }
                    p.dim { (whence(origin, saved.filter(|saved| *saved != model))) }
                } @else {
                    p.current { "No model is chosen yet" }
                    p.dim { "The team needs one to work. Choose it below." }
                }
            }
            div.grid {
                @if current.is_some() || !found.is_empty() {
                    form.card id="found" method="post" action=(form::action("model")) {
                        label.field { "Found on this computer" select name="model" { (options(current.as_ref(), &choices)) } }
                        div.row { button.primary { "Save" } }
                    }
                }
                form.card id="typed" method="post" action=(form::action("model")) {
                    label.field {
                        "Any model, by its name"
                        input type="text" name="model" required placeholder="ollama:qwen3:8b" autocomplete="off" spellcheck="false";
                    }
                    div.row { button { "Use this one" } }
                }
            }
            @for warning in clients.iter().filter_map(ClientCheck::warning) {
                p.notice.warning { (warning) }
            }
            (advice(&found))
            (ways())
        })
    })
    .await
}

async fn save(State(site): State<Arc<Site>>, sent: Sent) -> Response {
    site.act(sent, |site, fields| {
        fields
            .words("model")
            .ok_or_else(|| Error::usage("no model is named").hint("Type its name."))?;
        let model = site.open_with_model_of(fields)?.usual_model()?;
        Ok(Done::here("model").saying(format!("Saved. New runs use {}.", text::list(model))))
    })
    .await
}

/// `overridden` is the saved model, if that is another.
fn whence(origin: ModelOrigin, overridden: Option<&ModelSpec>) -> Markup {
    html! {
        @match origin {
            ModelOrigin::Settings => "It is saved in this project's settings.",
            ModelOrigin::Given => "It was named when this dashboard was started.",
            ModelOrigin::Environment => "It comes from this computer's environment, as CREWBOOK_MODEL.",
        }
        @if let Some(saved) = overridden { " That wins over " (saved) ", which is saved in this project's settings." }
        @match origin {
            ModelOrigin::Settings => " An agent whose profile names a model keeps its own.",
            ModelOrigin::Given => " What you save here takes its place, until the dashboard is started that way again.",
            ModelOrigin::Environment => " What you save here takes its place in this dashboard, also after a restart.",
        }
    }
}

/// The part of a form that starts work: the current model, or the choice if `found` is given.
pub(crate) fn field(crewbook: &Crewbook, found: Option<&[ModelSpec]>) -> Result<Markup> {
    let current = crewbook.usual_model()?;
    Ok(html! {
        div.model id="model-field" {
            @match (found, &current) {
                (None, Some(model)) => p.small.dim { "It runs on " (model) ". " a href="model" { "Choose another model" } },
                (found, _) => {
                    @let found = found.unwrap_or_default();
                    @if current.is_some() || !found.is_empty() {
                        label.field {
                            "Which model should it use? Your choice is kept."
                            select name="model" { (options(current.as_ref(), found)) }
                        }
                    }
                    (advice(found))
                    p.small { a href="model" { "Name another model, or see how to get one" } }
                }
            }
        }
    })
}

/// What [`field`] offers while no model is chosen.
pub(crate) async fn offered(site: &Site) -> Option<Vec<ModelSpec>> {
    let lacks_model =
        site.open().and_then(|it| it.usual_model()).is_ok_and(|model| model.is_none());
    if lacks_model { Some(site.found_models().await) } else { None }
}

/// The `option`s of a `select`, with the current one selected.
pub(crate) fn options(current: Option<&ModelSpec>, found: &[ModelSpec]) -> Markup {
    let unlisted = current.filter(|current| !found.contains(current));
    html! {
        @for model in unlisted.into_iter().chain(found) {
            option value=(model) selected[Some(model) == current] {
                @match model.provider {
                    Provider::Local if model.id == ModelSpec::BUILT_IN => "The built-in model (a 3.4 GB download)",
                    Provider::Claude if model.id.is_empty() => "Claude Code, on your own login",
                    Provider::Codex if model.id.is_empty() => "Codex, on your own login",
                    Provider::OpenCode if model.id.is_empty() => "OpenCode, on your own login",
                    Provider::Gemini if model.id.is_empty() => "Gemini CLI, on your own login",
                    _ => (model),
                }
            }
        }
    }
}

/// For an owner who has no key, no client and no server.
fn advice(found: &[ModelSpec]) -> Markup {
    html! {
        @if found.iter().all(|model| model.provider == Provider::Local) {
            p.notice.warning id="no-key" {
                "No key, coding client or Ollama was found. "
                @if found.is_empty() {
                    "This copy of Crewbook has no built-in model either. "
                } @else {
                    "The built-in model needs no account, and is good for trying Crewbook and for \
                     short, private jobs on about 600 words. It is too small for long documents or code. "
                }
                "For real work, install Ollama, Claude Code, Codex, OpenCode or Gemini CLI, or get a key from Anthropic or OpenAI."
            }
        }
    }
}

fn ways() -> Markup {
    let ways = [
        (
            "Ollama",
            "Free and private, on this computer. Install it from ollama.com, download a model in its window, and open this page again.",
            ["ollama:qwen3:8b", "ollama:gemma3"],
        ),
        (
            "A coding client",
            "On the plan that you already pay for. Install Claude Code, Codex, OpenCode or Gemini CLI, sign in, and open this page again.",
            ["claude", "opencode"],
        ),
        (
            "Anthropic or OpenAI",
            "Paid by use. Make a key on their site, save it among this computer's environment variables as ANTHROPIC_API_KEY or OPENAI_API_KEY, and start Crewbook again.",
            ["anthropic:ID", "openai:ID"],
        ),
    ];
    html! {
        h2 { "How to get another" }
        div.grid {
            @for (name, how, [one, other]) in ways {
                section.card { h3.way { (name) } p { (how) } p.small.dim { "Named like " code { (one) } " or " code { (other) } } }
            }
        }
    }
}
