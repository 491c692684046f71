//! Which model an agent gets, and how to reach it.

use std::sync::Arc;
use std::time::Duration;

use crewbook_folder::config::Config;
use crewbook_folder::price::Tariff;
use crewbook_folder::profile::Profile;
use crewbook_folder::spec::{ModelSpec, Provider};
use crewbook_folder::{Error, Project, Result, catalog};
use crewbook_hosts::Client;
use crewbook_hosts::acp::{self, Description};
use crewbook_model::{Api, Endpoint, Traits};
use crewbook_runner::acp::Installed as AcpClient;
use crewbook_runner::worker::Installed;
use crewbook_runner::{BuiltInLoop, Runner, Search};

use crate::desk::TeamDesk;
use crate::{Activity, Crewbook, Machine, Observer};

/// What a profile's short names mean when the run is on Claude.
const CLAUDE: [(&str, &str); 4] = [
    ("sonnet", "claude-sonnet-5-6"),
    ("opus", "claude-opus-5-6"),
    ("haiku", "claude-haiku-5-5"),
    ("fable", "claude-fable-5-2"),
];
const OPENAI: &str = "gpt-6.2-sol";
/// What is taken to hold of the model behind a client.
const WORKER: Traits = Traits { context: 200_000, max_output: 16_000, small: false, thinks: true };
pub(crate) const VARIABLE: &str = "CREWBOOK_MODEL";

/// A model that is ready to be called.
pub(crate) struct Engine {
    pub(crate) runner: Box<dyn Runner<TeamDesk>>,
    pub(crate) traits: Traits,
    pub(crate) tariff: Option<Tariff>,
    pub(crate) search: Option<Search>,
}

impl Crewbook {
    /// Starts a model the first time that it is needed. `chosen` is the run's own model.
    #[cfg_attr(
        not(feature = "local"),
        expect(unused_variables, reason = "only that model needs it")
    )]
    pub(crate) async fn engine(
        &self,
        spec: &ModelSpec,
        chosen: Option<&ModelSpec>,
        observer: &Observer,
    ) -> Result<Arc<Engine>> {
        if let Some(engine) = self.engines.lock().await.get(spec) {
            return Ok(Arc::clone(engine));
        }
        let config = &self.opened.config;
        let found = match (spec.provider, Client::of(spec.provider)) {
            #[cfg(feature = "local")]
            (Provider::Local, _) => crate::built_in::start(self, spec, chosen, observer).await?,
            (_, Some(client)) => {
                let tether = self.machine.tether();
                let installed = Installed::find(client, &tether, self.project()).await?;
                installed.warnings(&tether).iter().for_each(|it| observer(Activity::Notice(it)));
                Engine::of_worker(spec, installed)
            }
            _ if let Some(client) = Description::of(spec.provider) => {
                let (tether, state) = (self.machine.tether(), &self.machine.state);
                let mut installed = AcpClient::find(client, &tether, self.project(), state).await?;
                let stall = config.settings_of(spec).stall_seconds;
                installed.stall = stall.map_or(installed.stall, Duration::from_secs);
                Engine::of_acp_client(spec, installed)
            }
            _ => Engine::of_api(connect(spec, &self.machine, config)?).await,
        };
        let engine = Arc::new(found.with_settings(spec, config));
        if engine.tariff.is_none() {
            observer(Activity::Notice(&format!(
                "The price of {spec} is unknown, so the limits on tokens and turns bound it, and \
                 not the one on dollars."
            )));
        }
        self.engines.lock().await.insert(spec.clone(), Arc::clone(&engine));
        Ok(engine)
    }
}

impl Engine {
    async fn of_api(api: Api) -> Self {
        let search = api.searches().then_some(Search::Provider);
        Self {
            traits: api.traits().await,
            tariff: api.tariff(),
            search,
            runner: Box::new(BuiltInLoop(Box::new(api))),
        }
    }

    /// The price holds until the client says which model answers it.
    fn of_worker(spec: &ModelSpec, installed: Installed) -> Self {
        let usual = installed.client.describe().default_model;
        let named = usual.filter(|_| spec.id.is_empty()).unwrap_or(&spec.id);
        let id = CLAUDE.iter().find(|(alias, _)| *alias == named).map_or(named, |(_, id)| id);
        Self {
            runner: Box::new(installed),
            traits: WORKER,
            tariff: catalog::listing(&ModelSpec { id: id.to_owned(), ..*spec }).tariff(),
            search: Some(Search::Provider),
        }
    }

    /// Its own search is off with its other tools. It may name a model as `PROVIDER/ID`.
    fn of_acp_client(spec: &ModelSpec, installed: AcpClient) -> Self {
        let id = spec.id.rsplit('/').next().unwrap_or_default().to_owned();
        let tariff = catalog::listing(&ModelSpec { id, ..*spec }).tariff();
        Self { runner: Box::new(installed), traits: WORKER, tariff, search: None }
    }

    fn with_settings(self, spec: &ModelSpec, config: &Config) -> Self {
        let settings = config.settings_of(spec);
        let context = settings.context.unwrap_or(self.traits.context);
        let traits = Traits {
            context,
            max_output: settings
                .max_output
                .unwrap_or(self.traits.max_output.min(context / 4))
                .min(context / 2),
            small: self.runner.can_guide()
                && (settings.small.unwrap_or(self.traits.small)
                    || spec.provider == Provider::Local),
            thinks: self.traits.thinks,
        };
        let can_search = !matches!(spec.provider, Provider::OpenAi | Provider::Local)
            && Description::of(spec.provider).is_none();
        let by_provider = can_search && config.web.provider_search.unwrap_or(self.search.is_some());
        let search = config
            .web
            .searxng
            .clone()
            .map(Search::Searxng)
            .or(by_provider.then_some(Search::Provider));
        Self { tariff: settings.tariff().or(self.tariff), traits, search, ..self }
    }
}

/// Tells early, and with no request, that a key or a client is missing.
pub(crate) fn check(
    spec: &ModelSpec,
    machine: &Machine,
    project: &Project,
    config: &Config,
) -> Result<()> {
    match Client::of(spec.provider) {
        Some(client) => Installed::locate(client, &machine.tether(), project).map(drop),
        None if let Some(client) = Description::of(spec.provider) => {
            AcpClient::locate(client, &machine.tether(), project).map(drop)
        }
        None if cfg!(feature = "local") && spec.provider == Provider::Local => Ok(()),
        None => connect(spec, machine, config).map(drop),
    }
}

fn connect(spec: &ModelSpec, machine: &Machine, config: &Config) -> Result<Api> {
    let (key_name, url_name) = spec.provider.variables();
    let variable = |name| machine.variable(name).map(str::to_owned);
    let settings = config.settings_of(spec);
    let endpoint = Endpoint {
        base_url: variable(url_name).or_else(|| config.endpoints.get(&spec.provider).cloned()),
        key: variable(key_name),
        bearer: variable("ANTHROPIC_AUTH_TOKEN").filter(|_| spec.provider == Provider::Anthropic),
        stall: settings.stall_seconds.map(Duration::from_secs),
        headers: custom_headers(spec.provider, machine),
        api: settings.api,
        images: settings.images,
    };
    // A server of the owner's own may need no key.
    if matches!(spec.provider, Provider::Anthropic | Provider::OpenAi)
        && [&endpoint.base_url, &endpoint.key, &endpoint.bearer].iter().all(|given| given.is_none())
    {
        return Err(Error::usage(format!("{spec} needs a key")).hint(format!("Set {key_name}.")));
    }
    Api::new(spec.clone(), endpoint)
}

/// From the variables that the provider's own SDK reads.
fn custom_headers(provider: Provider, machine: &Machine) -> Vec<(String, String)> {
    let (lines, single): (_, &[(&str, &str)]) = match provider {
        Provider::Anthropic => ("ANTHROPIC_CUSTOM_HEADERS", &[]),
        Provider::OpenAi => (
            "OPENAI_CUSTOM_HEADERS",
            &[("OpenAI-Organization", "OPENAI_ORG_ID"), ("OpenAI-Project", "OPENAI_PROJECT_ID")],
        ),
        _ => return Vec::new(),
    };
    let single = single.iter().filter_map(|&(name, from)| Some((name, machine.variable(from)?)));
    let lines = machine.variable(lines).into_iter().flat_map(str::lines);
    let headers = single.chain(lines.filter_map(|line| line.split_once(':')));
    headers.map(|(name, value)| (name.trim().to_owned(), value.trim().to_owned())).collect()
}

/// The model of a run that was given none.
pub(crate) fn configured(machine: &Machine, config: &Config) -> Result<Option<ModelSpec>> {
    Ok(machine.variable(VARIABLE).map(str::parse).transpose()?.or_else(|| config.model.clone()))
}

/// A spec in the profile wins. Any other name goes through the aliases, and else the run's model serves.
pub(crate) fn for_profile(
    profile: &Profile,
    run: Option<&ModelSpec>,
    config: &Config,
) -> Option<ModelSpec> {
    let Some(name) = profile.model.as_deref() else { return run.cloned() };
    let aliased = || {
        config
            .aliases
            .iter()
            .find(|(alias, _)| alias.eq_ignore_ascii_case(name))
            .map(|(_, spec)| spec.clone())
    };
    let built_in = || {
        let on_api =
            |run: &ModelSpec| run.provider == Provider::Anthropic && run.id.starts_with("claude-");
        let provider = run.filter(|run| on_api(run) || run.provider == Provider::Claude)?.provider;
        let (alias, id) = CLAUDE.iter().find(|(alias, _)| alias.eq_ignore_ascii_case(name))?;
        // Claude Code knows which model each name means for the owner's account.
        let id = if provider == Provider::Claude { alias } else { id };
        // An owner who chose one Sonnet means that one.
        let same_family = run.filter(|run| run.id.contains(&name.to_lowercase())).cloned();
        same_family.or(Some(ModelSpec { provider, id: (*id).to_owned() }))
    };
    name.parse().ok().or_else(aliased).or_else(built_in).or_else(|| run.cloned())
}

pub(crate) fn none_chosen() -> Error {
    Error::usage("no model is chosen").hint(format!(
        "Pass --model, or set `model` in crew/crew.toml. The choices: {}.",
        ModelSpec::CHOICES
    ))
}

/// The models that this machine has a client, a key or a server for.
pub async fn found_models(machine: &Machine, project: &Project) -> Vec<ModelSpec> {
    let spec = |provider, id: &str| ModelSpec { provider, id: id.to_owned() };
    let has_key = |spec: &ModelSpec| machine.variable(spec.provider.variables().0).is_some();
    let installed =
        |client: &Client| Installed::locate(*client, &machine.tether(), project).is_ok();
    let workers =
        Client::ALL.into_iter().filter(installed).map(|client| spec(client.provider(), ""));
    let more = acp::CLIENTS
        .into_iter()
        .filter(|client| AcpClient::locate(client, &machine.tether(), project).is_ok());
    let workers = workers.chain(more.map(|client| spec(client.provider, "")));
    let apis = [spec(Provider::Anthropic, CLAUDE[0].1), spec(Provider::OpenAi, OPENAI)];
    let mut found: Vec<ModelSpec> = workers.chain(apis.into_iter().filter(has_key)).collect();
    if let Ok(ollama) = connect(&spec(Provider::Ollama, ""), machine, &Config::default()) {
        found.extend(
            ollama
                .installed()
                .await
                .unwrap_or_default()
                .iter()
                .map(|id| spec(Provider::Ollama, id)),
        );
    }
    found.extend(cfg!(feature = "local").then(|| spec(Provider::Local, ModelSpec::BUILT_IN)));
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    fn model_for(named: Option<&str>, run: &str) -> String {
        let profile = Profile { model: named.map(str::to_owned), ..Profile::default() };
        let mut config = Config::default();
        config.aliases.insert("fast".to_owned(), "ollama:tiny".parse().unwrap());
        for_profile(&profile, Some(&run.parse().unwrap()), &config).unwrap().to_string()
    }

    #[test]
    fn a_spec_wins_over_an_alias_and_an_alias_over_the_runs_model() {
        assert_eq!(model_for(Some("openai:big"), "codex"), "openai:big");
        assert_eq!(model_for(Some("Fast"), "codex"), "ollama:tiny");
        assert_eq!(model_for(Some("inherit"), "codex"), "codex");
        assert_eq!(model_for(None, "codex"), "codex");
    }

    #[test]
    fn a_short_name_means_a_claude_model_only_on_claude() {
        assert_eq!(model_for(Some("haiku"), "claude"), "claude:haiku");
        assert_eq!(
            model_for(Some("haiku"), "anthropic:claude-opus-4"),
            "anthropic:claude-haiku-5-5"
        );
        assert_eq!(model_for(Some("opus"), "anthropic:claude-opus-4"), "anthropic:claude-opus-4");
        assert_eq!(model_for(Some("haiku"), "openai:big"), "openai:big");
    }
}
