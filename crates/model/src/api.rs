//! A model behind an HTTP API.

use std::time::Duration;

use crewbook_folder::price::{Price, Usage};
use crewbook_folder::spec::{ModelSpec, Provider};
use crewbook_folder::{Error, Result};
use reqwest::{Method, RequestBuilder, Url};
use serde_json::{Value, json};

use crate::http::{self, Events};
use crate::{Fault, Model, OnText, Pending, Reply, Request, Traits, anthropic, ollama, openai};

#[derive(Clone, Default)]
pub struct Endpoint {
    /// With none, the provider's usual one.
    pub base_url: Option<String>,
    pub key: Option<String>,
    /// Anthropic only: a token that is sent as `Authorization: Bearer`.
    pub bearer: Option<String>,
    pub stall: Option<Duration>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Wire {
    Anthropic,
    OpenAi,
    Ollama,
}

pub struct Api {
    spec: ModelSpec,
    wire: Wire,
    base: Url,
    endpoint: Endpoint,
    http: reqwest::Client,
}

impl Api {
    /// Models up to this size, in billions of parameters, are guided.
    const SMALL: f64 = 4.5;

    pub fn new(spec: ModelSpec, endpoint: Endpoint) -> Result<Self> {
        let wire = match spec.provider {
            Provider::Anthropic => Wire::Anthropic,
            Provider::OpenAi => Wire::OpenAi,
            Provider::Ollama => Wire::Ollama,
            Provider::Claude | Provider::Codex => {
                return Err(Error::usage(format!("{spec} is a program, and has no API")));
            }
            Provider::Local => {
                return Err(Error::usage("this Crewbook was built without the built-in model")
                    .hint("Install it with its default features, or choose another model."));
            }
        };
        let typed = match (endpoint.base_url.as_deref(), wire) {
            (Some(host), Wire::Ollama) => ollama::base_url(host),
            (Some(url), _) => url.trim().to_owned(),
            (None, Wire::Anthropic) => "https://api.anthropic.com".to_owned(),
            (None, Wire::OpenAi) => "https://api.openai.com/v1".to_owned(),
            (None, Wire::Ollama) => "http://127.0.0.1:11434".to_owned(),
        };
        let base = Url::parse(&typed).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let base = base.ok_or_else(|| {
            Error::usage(format!("`{typed}` is not a base URL for {spec}"))
                .hint("Write it as https://HOST/PATH.")
        })?;
        let http = http::client_builder(&base).build();
        let http = http.map_err(|error| {
            Error::failed(format!("cannot set up HTTPS: {}", http::describe(&error)))
        })?;
        Ok(Self { spec, wire, base, endpoint, http })
    }

    /// Asks Ollama, and judges other models by their names.
    pub async fn traits(&self) -> Traits {
        let small = billions(&self.spec.id).is_some_and(|size| size <= Self::SMALL);
        let (context, max_output) = match self.wire {
            _ if small => (8192, 2048),
            Wire::Anthropic => (200_000, 16_000),
            Wire::OpenAi => (128_000, 16_000),
            Wire::Ollama => (32_768, 8192),
        };
        let guess = Traits { context, max_output, small, thinks: !small };
        if self.wire != Wire::Ollama {
            return guess;
        }
        let request =
            self.request(Method::POST, "api/show").json(&json!({ "model": self.spec.id }));
        match async { Events::open(request, Duration::from_secs(10)).await?.whole().await }.await {
            Ok(shown) => ollama::traits(&shown, guess, Self::SMALL, self.is_local()),
            Err(_) => guess,
        }
    }

    /// The list price, or nothing for a model on the owner's own Ollama.
    pub fn price(&self) -> Option<Price> {
        if self.is_local() { Some(Price::FREE) } else { Price::listed(&self.spec) }
    }

    /// Whether this is an endpoint that is known to search the web.
    pub fn searches(&self) -> bool {
        matches!(self.base.host_str(), Some("api.anthropic.com" | "ollama.com"))
    }

    /// The models that an Ollama server has.
    pub async fn installed(&self) -> Result<Vec<String>, Fault> {
        let tags = Events::open(self.request(Method::GET, "api/tags"), Duration::from_secs(2))
            .await?
            .whole()
            .await?;
        Ok(http::items(&tags["models"])
            .iter()
            .map(|model| http::text(&model["name"]).to_owned())
            .collect())
    }

    fn is_local(&self) -> bool {
        let in_cloud =
            self.base.host_str() == Some("ollama.com") || self.spec.id.ends_with("cloud");
        self.wire == Wire::Ollama && !in_cloud
    }

    fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let mut url = self.base.clone();
        let base = self.base.path().trim_end_matches('/');
        // People give a base URL both with and without its `/v1`.
        let base = match self.wire {
            Wire::OpenAi if base.is_empty() => "/v1",
            Wire::OpenAi => base,
            _ => base.trim_end_matches("/v1"),
        };
        url.set_path(&format!("{base}/{path}"));
        let request = self.http.request(method, url);
        let Endpoint { key, bearer, .. } = &self.endpoint;
        let (request, bearer) = match (self.wire, key) {
            (Wire::Anthropic, Some(key)) => (request.header("x-api-key", key), bearer),
            (Wire::Anthropic, None) => (request, bearer),
            _ => (request, key),
        };
        let request = bearer.iter().fold(request, RequestBuilder::bearer_auth);
        if self.wire == Wire::Anthropic {
            request.header("anthropic-version", "2023-06-01")
        } else {
            request
        }
    }

    async fn post(&self, path: &str, body: Value) -> Result<Events, Fault> {
        // A model on a CPU can read a long prompt for many minutes before its first word.
        let usual = Duration::from_secs(if self.is_local() { 900 } else { 300 });
        let request = self.request(Method::POST, path).json(&body);
        drop(body);
        Events::open(request, self.endpoint.stall.unwrap_or(usual)).await
    }
}

impl Model for Api {
    fn complete<'a>(&'a self, request: &'a Request<'a>, on_text: OnText<'a>) -> Pending<'a, Reply> {
        Box::pin(async move {
            let id = &self.spec.id;
            match self.wire {
                Wire::Anthropic => {
                    anthropic::read(
                        self.post("v1/messages", anthropic::body(id, request)).await?,
                        on_text,
                    )
                    .await
                }
                Wire::OpenAi => {
                    openai::read(
                        self.post("chat/completions", openai::body(id, request)).await?,
                        on_text,
                    )
                    .await
                }
                Wire::Ollama => {
                    ollama::read(self.post("api/chat", ollama::body(id, request)).await?, on_text)
                        .await
                }
            }
        })
    }

    fn search<'a>(&'a self, query: &'a str) -> Pending<'a, Reply> {
        Box::pin(async move {
            match self.wire {
                Wire::Anthropic => {
                    let events = self
                        .post("v1/messages", anthropic::search_body(&self.spec.id, query))
                        .await?;
                    anthropic::read(events, &|_| {}).await.map(anthropic::search_results)
                }
                Wire::Ollama => {
                    let found = self
                        .post("api/web_search", json!({ "query": query }))
                        .await?
                        .whole()
                        .await?;
                    Ok(Reply {
                        blocks: ollama::search_results(&found),
                        usage: Usage::default(),
                        ..Reply::default()
                    })
                }
                Wire::OpenAi => Err(Fault::fatal("the chat completions API has no web search")),
            }
        })
    }
}

/// The size in a name such as `qwen3:1.7b` or `SmolLM2-135M-Instruct`.
fn billions(id: &str) -> Option<f64> {
    let id = id.to_lowercase();
    id.split(['-', '_', ':', '/']).find_map(|word| match word.strip_suffix('b') {
        Some(size) => size.parse().ok(),
        // `1m` names a context window, not a size.
        None => word
            .strip_suffix('m')?
            .parse::<f64>()
            .ok()
            .filter(|size| *size > 50.0)
            .map(|size| size / 1000.0),
    })
}
