//! The models that run in this process: `--model local`, and those of `search`.

use crewbook_folder::price::Tariff;
use crewbook_folder::spec::{ModelSpec, Provider};
use crewbook_folder::{Error, Result};
use crewbook_local::store::{self, Progress, Store, pins};
use crewbook_local::{Bert, Local};
use crewbook_memory::search::{Encoder, Reranker};
use crewbook_runner::BuiltInLoop;

use crate::models::Engine;
use crate::search::{Role, SearchModel};
use crate::{Activity, Crewbook, Machine, Observer};

const NOTICE: &str = "The built-in model is good for trying Crewbook and for short, private text \
                      jobs. It makes mistakes, and cannot code or use the web. For real work, \
                      pass --model claude, codex, opencode, gemini, anthropic:ID, openai:ID or \
                      ollama:ID, or type /model in a conversation.";

/// `chosen` is the run's own model.
pub(crate) async fn start(
    crewbook: &Crewbook,
    spec: &ModelSpec,
    chosen: Option<&ModelSpec>,
    observer: &Observer,
) -> Result<Engine> {
    let Crewbook { opened, machine, .. } = crewbook;
    if crewbook.engines.lock().await.keys().all(|known| known.provider != spec.provider) {
        observer(Activity::Notice(NOTICE));
    }
    let path = if spec.is_file() {
        opened.resolver().resolve(opened.project().root(), spec.id.as_ref())
    } else {
        // A profile is not among the settings that the owner is asked to trust.
        if !store::is_pinned(&spec.id)
            && chosen != Some(spec)
            && !opened.config.aliases.values().chain(&opened.config.fallback).any(|set| set == spec)
        {
            return Err(Error::failed(format!("a profile cannot start the download of {spec}"))
                .hint(
                    "Give it a name under [aliases] in crew/crew.toml, or choose it as the run's model.",
                ));
        }
        store(machine).fetch(&spec.id, &shown_to(observer)).await?
    };
    let model = Local::load(&path).await?;
    Ok(Engine {
        traits: model.traits(),
        runner: Box::new(BuiltInLoop(Box::new(model))),
        tariff: Some(Tariff::FREE),
        search: None,
    })
}

/// Fetches it if it must.
pub(crate) async fn search_model(
    machine: &Machine,
    role: Role,
    observer: &Observer,
) -> Result<Box<dyn SearchModel>> {
    let pin = pin_of(role);
    let folder = store(machine).fetch_encoder(&pin, &shown_to(observer)).await?;
    Ok(Box::new(Named(pin.repository, Bert::load(&folder)?)))
}

/// Only if it needs no download.
pub(crate) fn model_at_hand(machine: &Machine, role: Role) -> Option<Box<dyn SearchModel>> {
    let pin = pin_of(role);
    let model = Bert::load(&store(machine).cached_encoder(&pin)?).ok()?;
    Some(Box::new(Named(pin.repository, model)))
}

fn pin_of(role: Role) -> pins::Pin {
    match role {
        Role::English => pins::ENGLISH,
        Role::Multilingual => pins::MULTILINGUAL,
        Role::Reranker => pins::RERANKER,
    }
}

struct Named(&'static str, Bert);

impl SearchModel for Named {}

impl Encoder for Named {
    fn name(&self) -> &str {
        self.0
    }

    fn embed(&self, texts: &[&str]) -> Result<Vec<Vec<f32>>> {
        self.1.embed(texts)
    }
}

impl Reranker for Named {
    fn relevance(&self, query: &str, text: &str) -> Result<f32> {
        self.1.relevance(query, text)
    }
}

fn store(machine: &Machine) -> Store {
    let (token, hub) = Provider::Local.variables();
    let [token, hub] = [token, hub].map(|name| machine.variable(name).map(str::to_owned));
    Store { cache: machine.models(), hub, token }
}

fn shown_to(observer: &Observer) -> impl Fn(Progress) + Sync {
    |progress| match progress {
        Progress::Says(notice) => observer(Activity::Notice(notice)),
        Progress::Downloaded { bytes, total } => observer(Activity::Downloading { bytes, total }),
    }
}
