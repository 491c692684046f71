//! `doctor --model`: one small task on a live model, in a scratch project.

use std::fs;
use std::sync::Arc;

use crewbook_folder::config::{Config, Memory};
use crewbook_folder::document::Picture;
use crewbook_folder::journal::Fact;
use crewbook_folder::limits::{Limit, LimitKind};
use crewbook_folder::owner::Owner;
use crewbook_folder::price::{Tariff, Usage};
use crewbook_folder::spec::{ModelSpec, Provider};
use crewbook_folder::{Context, Project, Result, catalog, starter};
use crewbook_team::OpenProject;
use serde::Serialize;

use crate::{Cost, Crewbook, Flags, Machine, Observer, RunRequest};

const REQUEST: &str = "Read note.txt. After that, read card.png. Then finish, with the note's word \
                       and the card's colour as your summary.";
const COLOURS: [(&str, [u8; 3]); 4] = [
    ("green", [0, 170, 0]),
    ("yellow", [255, 240, 0]),
    ("purple", [128, 0, 160]),
    ("orange", [255, 140, 0]),
];
const MOST_TURNS: f64 = 6.0;

#[derive(Debug, Serialize)]
pub struct ModelTrial {
    pub model: ModelSpec,
    /// It called a tool, and answered again once it had the result.
    pub tools: bool,
    /// The provider counted the tokens of every call.
    pub usage: bool,
    /// Part of a prompt was read from the provider's cache.
    pub caching: bool,
    /// It named the colour of an image.
    pub images: bool,
    pub price: Option<Tariff>,
    /// The date of Crewbook's list prices.
    pub prices_from: &'static str,
    pub context: u64,
    /// Why the task stopped short.
    pub problem: Option<String>,
    #[serde(flatten)]
    pub cost: Cost,
}

/// Of the project's settings, only those for models and their endpoints count.
pub async fn try_model(
    project: &Project,
    machine: &Machine,
    model: ModelSpec,
    trust: bool,
    observer: Observer,
) -> Result<ModelTrial> {
    const ATTEMPT: &str = "set up the trial";
    let Config { models, endpoints, .. } = Config::load(project)?;
    if let Some(crewbook) = Crewbook::find(project, machine)?.filter(|_| !endpoints.is_empty()) {
        crewbook.require_trust(trust)?;
    }
    fs::create_dir_all(&machine.cache).cannot(ATTEMPT)?;
    let scratch = tempfile::Builder::new().prefix("trial-").tempdir_in(&machine.cache);
    let scratch = scratch.cannot(ATTEMPT)?;
    let folder = scratch.path().join("project");
    let (colour, rgb) = COLOURS[std::process::id() as usize % COLOURS.len()];
    lay(&folder, &model, rgb).cannot(ATTEMPT)?;

    let (project, owner) = (Project::at(&folder)?, Owner::open(&scratch.path().join("state"))?);
    starter::init(&project, &owner)?;
    let memory = Memory { capture: false, curate: false, ..Memory::default() };
    let config = Config { models, endpoints, memory, ..Config::default() };
    let opened = OpenProject::open(machine.resolver(&project, &config), config, owner)?;
    let crewbook = Crewbook::of(opened, machine);

    let request =
        RunRequest { text: REQUEST.to_owned(), agent: Some("probe".into()), outputs: Vec::new() };
    let limits = Limit::new(LimitKind::Turns, MOST_TURNS).into_iter().collect();
    let flags = Flags { model: Some(model.clone()), trust: true, limits, ..Flags::default() };
    let run_lock = crewbook.start(&request, flags)?;
    let engine = crewbook.engine(&model, Some(&model), &observer).await?;
    let report = crewbook.drive(&run_lock, Arc::clone(&observer), std::future::pending()).await?;

    let facts = crewbook.log(None, usize::MAX, |_| true)?.events;
    let facts = || facts.iter().map(|line| &line.event.fact);
    let usage_in = |fact: &Fact| match fact {
        Fact::Spent { usage, spend, .. } if spend.turns > 0 => Some(*usage),
        _ => None,
    };
    let calls: Vec<Usage> = facts().filter_map(usage_in).collect();
    let has_called = facts().any(|fact| matches!(fact, Fact::Called { .. }));
    Ok(ModelTrial {
        model,
        tools: has_called && calls.len() > 1,
        usage: !calls.is_empty() && calls.iter().all(|usage| !usage.estimated),
        caching: calls.iter().any(|usage| usage.cache_read > 0),
        images: report.status.is_over() && report.summary.to_lowercase().contains(colour),
        price: engine.tariff,
        prices_from: catalog::date(),
        context: engine.traits.context,
        problem: (!report.status.is_over()).then_some(report.summary),
        cost: report.cost,
    })
}

fn lay(folder: &std::path::Path, model: &ModelSpec, colour: [u8; 3]) -> std::io::Result<()> {
    // A provider caches no prompt that is under about 4,000 tokens.
    let lines = if matches!(model.provider, Provider::Ollama | Provider::Local) { 0 } else { 250 };
    let padding = "This line only makes the prompt long enough for the provider to cache it.\n";
    let profile = format!(
        "---\nname: probe\ndescription: Tries a model.\ntools: Read\n---\n{}",
        padding.repeat(lines)
    );
    fs::create_dir_all(folder.join(Project::AGENTS))?;
    fs::write(folder.join(Project::AGENTS).join("probe.md"), profile)?;
    fs::write(folder.join("note.txt"), "The word is lantern.\n")?;
    fs::write(folder.join("card.png"), Picture::swatch(colour))
}
