//! A model behind an HTTP API.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use crewbook_folder::config::OpenAiApi;
use crewbook_folder::price::{Price, Tariff};
use crewbook_folder::spec::{ModelSpec, Provider};
use crewbook_folder::{Error, Result, catalog};
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use reqwest::{Method, RequestBuilder, Url};
use serde_json::{Value, json};

use crate::adjust::Adjustments;
use crate::fault::Refusal;
use crate::http::{self, Events};
use crate::stream::Stream;
use crate::{
    Fault, Message, Model, OnText, Pending, Reply, Request, Traits, anthropic, chat, ollama,
    responses,
};

const MOST_REFUSALS: usize = 20;
const UNSEEN: &str = "\n[The image is left out, because your model cannot see images.]";

#[derive(Clone, Default)]
pub struct Endpoint {
    /// With none, the provider's usual one.
    pub base_url: Option<String>,
    pub key: Option<String>,
    /// Anthropic only: a token that is sent as `Authorization: Bearer`.
    pub bearer: Option<String>,
    pub stall: Option<Duration>,
    /// More headers, by name. They take the place of any that Crewbook would send.
    pub headers: Vec<(String, String)>,
    /// With none, the one that suits the server.
    pub api: Option<OpenAiApi>,
    /// Whether the model can see images. With none, it is looked up or tried.
    pub images: Option<bool>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Wire {
    Anthropic,
    Chat,
    Responses,
    Ollama,
}

pub struct Api {
    spec: ModelSpec,
    wire: Wire,
    base: Url,
    endpoint: Endpoint,
    headers: HeaderMap,
    http: reqwest::Client,
    /// What the server has been found to need.
    adjustments: Mutex<Adjustments>,
}

impl Api {
    /// Models up to this size, in billions of parameters, are guided.
    const SMALL: f64 = 4.5;

    pub fn new(spec: ModelSpec, endpoint: Endpoint) -> Result<Self> {
        let typed = match (spec.provider, endpoint.base_url.as_deref()) {
            (Provider::Claude | Provider::Codex | Provider::OpenCode | Provider::Gemini, _) => {
                return Err(Error::usage(format!("{spec} is a program, and has no API")));
            }
            (Provider::Local, _) => {
                return Err(Error::usage("this Crewbook was built without the built-in model")
                    .hint("Install it with its default features, or choose another model."));
            }
            (Provider::Ollama, Some(host)) => ollama::base_url(host),
            (_, Some(url)) => url.trim().to_owned(),
            (Provider::Anthropic, None) => "https://api.anthropic.com".to_owned(),
            (Provider::OpenAi, None) => "https://api.openai.com/v1".to_owned(),
            (Provider::Ollama, None) => "http://127.0.0.1:11434".to_owned(),
        };
        let base = Url::parse(&typed).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let base = base.ok_or_else(|| {
            Error::usage(format!("`{typed}` is not a base URL for {spec}"))
                .hint("Write it as https://HOST/PATH.")
        })?;
        let is_openai = base.host_str().is_some_and(|host| host.ends_with("api.openai.com"));
        let wire = match (spec.provider, endpoint.api) {
            (Provider::Anthropic, _) => Wire::Anthropic,
            (Provider::Ollama, _) => Wire::Ollama,
            (_, Some(OpenAiApi::Responses)) => Wire::Responses,
            (_, None) if is_openai || is_azure(&base) && !typed.contains("/deployments/") => {
                Wire::Responses
            }
            _ => Wire::Chat,
        };
        let http = http::client_builder(&base).build();
        let http = http.map_err(|error| {
            Error::failed(format!("cannot set up HTTPS: {}", http::describe(&error)))
        })?;
        let mut adjustments = Adjustments::default();
        adjustments.is_blind = endpoint.images.or(catalog::listing(&spec).images) == Some(false);
        let headers = header_map(&endpoint.headers)?;
        Ok(Self { spec, wire, base, endpoint, headers, http, adjustments: adjustments.into() })
    }

    /// Asks Ollama, and looks other models up or judges them by their names.
    pub async fn traits(&self) -> Traits {
        let small = billions(&self.spec.id).is_some_and(|size| size <= Self::SMALL);
        let (context, max_output) = match self.wire {
            _ if small => (8192, 2048),
            Wire::Anthropic => (200_000, 16_000),
            Wire::Chat | Wire::Responses => (128_000, 16_000),
            Wire::Ollama => (32_768, 8192),
        };
        let guess = Traits { context, max_output, small, thinks: !small };
        if self.wire != Wire::Ollama {
            return Traits {
                context: catalog::listing(&self.spec).context.unwrap_or(context),
                ..guess
            };
        }
        let request =
            self.request(Method::POST, "api/show").json(&json!({ "model": self.spec.id }));
        let shown = async { Events::open(request, Duration::from_secs(10)).await?.whole().await };
        let Ok(shown) = shown.await else { return guess };
        let sees = self.endpoint.images.or(ollama::can(&shown, "vision"));
        self.adjustments().is_blind = sees == Some(false);
        ollama::traits(&shown, guess, Self::SMALL, self.is_local())
    }

    /// The list price, or nothing for a model on the owner's own Ollama.
    pub fn price(&self) -> Option<Price> {
        self.tariff().map(|tariff| tariff.price)
    }

    /// As [`Self::price`], for a prompt of any length.
    pub fn tariff(&self) -> Option<Tariff> {
        if self.is_local() { Some(Tariff::FREE) } else { catalog::listing(&self.spec).tariff() }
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
            Wire::Anthropic | Wire::Ollama => base.trim_end_matches("/v1"),
            _ if is_azure(&self.base) && matches!(base, "" | "/openai") => "/openai/v1",
            _ if base.is_empty() => "/v1",
            _ => base,
        };
        url.set_path(&format!("{base}/{path}"));
        let request = self.http.request(method, url);
        let Endpoint { key, bearer, .. } = &self.endpoint;
        let (request, bearer) = match (self.wire, key) {
            (Wire::Anthropic, Some(key)) => (request.header("x-api-key", key), bearer),
            (Wire::Anthropic, None) => (request, bearer),
            _ => (request, key),
        };
        let mut request = bearer.iter().fold(request, RequestBuilder::bearer_auth);
        if self.wire == Wire::Anthropic {
            request = request.header("anthropic-version", "2023-06-01");
        }
        request.headers(self.headers.clone())
    }

    fn adjustments(&self) -> MutexGuard<'_, Adjustments> {
        self.adjustments.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn stall(&self) -> Duration {
        // A model on a CPU can read a long prompt for many minutes before its first word.
        let usual = Duration::from_secs(if self.is_local() { 900 } else { 300 });
        self.endpoint.stall.unwrap_or(usual)
    }

    async fn post(&self, path: &str, body: Value) -> Result<Events, Refusal> {
        let request = self.request(Method::POST, path).json(&body);
        drop(body);
        Events::open(request, self.stall()).await
    }

    fn body(&self, request: &Request, adjustments: &Adjustments) -> Value {
        if adjustments.is_blind && !request.images.is_empty() {
            let messages = &without_images(request);
            return self.body(&Request { messages, images: &[], ..*request }, adjustments);
        }
        let id = &self.spec.id;
        let mut body = match self.wire {
            Wire::Anthropic => anthropic::body(id, request),
            Wire::Chat => chat::body(id, request, adjustments.dialect()),
            Wire::Responses => responses::body(id, request),
            Wire::Ollama => ollama::body(id, request),
        };
        adjustments.apply(&mut body);
        body
    }

    /// A refused request costs nothing, so it is put again without what the server objects to.
    /// Only the changes that led to a reply are remembered.
    async fn send(&self, request: &Request<'_>) -> Result<Events, Fault> {
        let path = match self.wire {
            Wire::Anthropic => "v1/messages",
            Wire::Chat => "chat/completions",
            Wire::Responses => "responses",
            Wire::Ollama => "api/chat",
        };
        let (mut adjustments, mut refusals) = (self.adjustments().clone(), 0);
        loop {
            match self.post(path, self.body(request, &adjustments)).await {
                Ok(events) if refusals == 0 => return Ok(events),
                Ok(events) => {
                    *self.adjustments() = adjustments;
                    return Ok(events);
                }
                Err(refusal) => {
                    let sent = self.body(request, &adjustments);
                    refusals += 1;
                    if refusals > MOST_REFUSALS
                        || !adjustments.learn(&refusal, sent, !request.images.is_empty())
                    {
                        return Err(refusal.fault);
                    }
                }
            }
        }
    }
}

impl Model for Api {
    fn complete<'a>(&'a self, request: &'a Request<'a>, on_text: OnText<'a>) -> Pending<'a, Reply> {
        Box::pin(async move {
            let mut stream = Stream::new(self.send(request).await?, request.max_output, on_text);
            let read = match self.wire {
                Wire::Anthropic => anthropic::read(&mut stream).await,
                Wire::Chat => chat::read(&mut stream).await,
                Wire::Responses => responses::read(&mut stream).await,
                Wire::Ollama => ollama::read(&mut stream).await,
            };
            stream.end(read)
        })
    }

    fn search<'a>(&'a self, query: &'a str) -> Pending<'a, Reply> {
        Box::pin(async move {
            match self.wire {
                Wire::Anthropic => {
                    let body = anthropic::search_body(&self.spec.id, query);
                    let events = self.post("v1/messages", body).await?;
                    let mut stream = Stream::new(events, anthropic::SEARCH_OUTPUT, &|_| {});
                    let read = anthropic::read(&mut stream).await;
                    stream.end(read).map(anthropic::search_results)
                }
                Wire::Ollama => {
                    let events = self.post("api/web_search", json!({ "query": query })).await?;
                    let blocks = ollama::search_results(&events.whole().await?);
                    Ok(Reply { blocks, ..Reply::default() })
                }
                Wire::Chat | Wire::Responses => Err(Fault::fatal("this model has no web search")),
            }
        })
    }

    fn sees(&self) -> bool {
        !self.adjustments().is_blind
    }

    fn patience(&self) -> Option<Duration> {
        Some(self.stall())
    }
}

fn is_azure(base: &Url) -> bool {
    let domains = [".azure.com", ".azure.us", ".azure.cn"];
    base.host_str().is_some_and(|host| domains.iter().any(|domain| host.ends_with(domain)))
}

/// A value may be a key, so no message shows one.
fn header_map(headers: &[(String, String)]) -> Result<HeaderMap> {
    let parse = |(name, value): &(String, String)| {
        let parsed = name.parse::<HeaderName>().ok().zip(value.parse::<HeaderValue>().ok());
        parsed.ok_or_else(|| {
            Error::usage(format!("the custom header {name:?} has a character that no header has"))
                .hint("Write each header as `Name: value`, on a line of its own.")
        })
    };
    headers.iter().map(parse).collect()
}

fn without_images(request: &Request) -> Vec<Message> {
    let mut messages = request.messages.to_vec();
    for image in request.images {
        if let Some(Message::Results(results)) = messages.get_mut(image.message)
            && let Some(result) = results.get_mut(image.result)
        {
            result.text.push_str(UNSEEN);
        }
    }
    messages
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn openai_and_azure_get_the_responses_api() {
        let azure = "https://mine.openai.azure.com/openai/v1/";
        for (base, wire, url) in [
            (None, Wire::Responses, "https://api.openai.com/v1/"),
            (Some("https://mine.openai.azure.com"), Wire::Responses, azure),
            (Some(azure), Wire::Responses, azure),
            (Some("https://api.groq.com/openai/v1"), Wire::Chat, "https://api.groq.com/openai/v1/"),
        ] {
            let endpoint = Endpoint { base_url: base.map(Into::into), ..Endpoint::default() };
            let api = Api::new("openai:m".parse().unwrap(), endpoint).unwrap();
            assert!(api.wire == wire, "{base:?}");
            assert_eq!(api.request(Method::POST, "").build().unwrap().url().as_str(), url);
        }
    }
}
