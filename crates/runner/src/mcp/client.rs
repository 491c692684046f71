use std::collections::HashMap;
use std::fmt::Display;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use crewbook_folder::servers::{self, Server};
use crewbook_folder::spec::Provider;
use crewbook_folder::{Context, Error, Hash, Project, Result, text};
use crewbook_gate::sandbox::{Input, Tether};
use crewbook_model::{ToolSpec, client_builder, portable_schema};
use crewbook_workplace::process::Companion;
use reqwest::redirect::Policy;
use rmcp::RoleClient;
use rmcp::model::{CallToolRequestParams, ClientRequest, ListToolsRequest, ProtocolVersion};
use rmcp::service::{ClientLifecycleMode, RunningService, serve_client_with_lifecycle};
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::transport::{IntoTransport, StreamableHttpClientTransport};
use serde_json::{Value, json};
use tokio::sync::Mutex;
use tokio::time::timeout;

use super::Said;

const START_LIMIT: Duration = Duration::from_secs(60);
const CALL_LIMIT: Duration = Duration::from_secs(600);
const MOST_PAGES: usize = 100;

/// The servers that a stretch has started. They end with it.
#[derive(Default)]
pub(crate) struct Connections(Mutex<HashMap<String, Arc<Connection>>>);

pub(crate) struct Connection {
    service: RunningService<RoleClient, ()>,
    /// Each by the server's name for it, and as agents are offered it.
    tools: Vec<(String, ToolSpec)>,
    /// What is wrong with each tool that cannot be offered.
    pub(crate) left_out: Vec<String>,
    _process: Option<Companion>,
}

impl Connections {
    pub(crate) async fn to(
        &self,
        server: &Server,
        tether: &Tether,
        project: &Project,
    ) -> Result<Arc<Connection>> {
        let mut open = self.0.lock().await;
        if let Some(connection) =
            open.get(&server.name).filter(|known| !known.service.is_transport_closed())
        {
            return Ok(Arc::clone(connection));
        }
        let started = timeout(START_LIMIT, Connection::open(server, tether, project)).await;
        let connection = started
            .unwrap_or_else(|_| Err(Error::failed("it did not answer in time")))
            .map_err(|error| Error::failed(format!("`{}` did not start: {error}", server.name)))?;
        Ok(Arc::clone(open.entry(server.name.clone()).insert_entry(Arc::new(connection)).get()))
    }
}

impl Connection {
    async fn open(server: &Server, tether: &Tether, project: &Project) -> Result<Self> {
        let expand = |text: &String| servers::expand(text, &tether.variables.all);
        let (service, process) = match (&server.command, &server.url) {
            (Some(program), _) => {
                let mut command = tether
                    .command(expand(program)?, project.root(), Input::Relayed)
                    .cannot("start it")?;
                // A server gets a model's key only if its own `env` asks for it.
                for provider in Provider::KNOWN {
                    command.env_remove(provider.variables().0);
                }
                for name in
                    ["ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_CUSTOM_HEADERS", "OPENAI_CUSTOM_HEADERS"]
                {
                    command.env_remove(name);
                }
                command.args(server.args.iter().map(expand).collect::<Result<Vec<_>>>()?);
                for (name, value) in &server.env {
                    command.env(name, expand(value)?);
                }
                let (process, output) = Companion::start(command).cannot("start it")?;
                match greet((output, process.input().cannot("start it")?)).await {
                    Ok(service) => (service, Some(process)),
                    Err(error) => {
                        return Err(Error::failed(format!("{error}. {}", process.end().1)));
                    }
                }
            }
            (None, Some(url)) => {
                let url = url::Url::parse(&expand(url)?).map_err(failed)?;
                let mut headers = HashMap::new();
                for (name, value) in &server.headers {
                    headers.insert(
                        name.parse().map_err(failed)?,
                        expand(value)?.parse().map_err(failed)?,
                    );
                }
                let config = StreamableHttpClientTransportConfig::with_uri(url.as_str())
                    .custom_headers(headers);
                let moved = Arc::new(OnceLock::new());
                let http = client_builder(&url).redirect(within_origin(Arc::clone(&moved)));
                let http = http.build().map_err(failed)?;
                let service = greet(StreamableHttpClientTransport::with_client(http, config)).await;
                (service.map_err(|error| unreachable(server, moved.get(), error))?, None)
            }
            (None, None) => return Err(Error::failed("it has neither `command` nor `url`")),
        };
        let mut connection =
            Self { service, tools: Vec::new(), left_out: Vec::new(), _process: process };
        for tool in connection.listed().await? {
            connection.add(&server.name, &tool);
        }
        Ok(connection)
    }

    /// As plain JSON, since one malformed tool would fail a typed list.
    async fn listed(&self) -> Result<Vec<Value>> {
        let (mut tools, mut params) = (Vec::new(), None);
        for _ in 0..MOST_PAGES {
            let request = ListToolsRequest { params, ..ListToolsRequest::default() };
            let page = self.service.send_request(ClientRequest::ListToolsRequest(request)).await;
            let page = json!(page.map_err(failed)?);
            tools.extend(page["tools"].as_array().into_iter().flatten().cloned());
            let Some(cursor) = page["nextCursor"].as_str().filter(|it| !it.is_empty()) else {
                break;
            };
            params = serde_json::from_value(json!({ "cursor": cursor })).map_err(failed)?;
        }
        Ok(tools)
    }

    fn add(&mut self, server: &str, tool: &Value) {
        let Some(own) = tool["name"].as_str() else { return };
        if self.tools.iter().any(|(known, _)| known == own) {
            return;
        }
        match portable_schema(&tool["inputSchema"]) {
            Ok(schema) => {
                let mut name = format!("mcp__{server}__{}", servers::tool_name(own));
                // Providers allow 64 characters, and `a.b` must not pass for `a_b`.
                if name.len() > 64 || self.tools.iter().any(|(_, known)| known.name == name) {
                    name = format!("{name:.56}{:.8}", Hash::of(own));
                }
                let description = tool["description"].as_str().unwrap_or_default();
                let description = text::clip(description, 2000).into_owned();
                self.tools.push((own.to_owned(), ToolSpec { name, description, schema }));
            }
            Err(why) => self.left_out.push(format!("`{own}` of `{server}`, as {why}")),
        }
    }

    pub(crate) fn tools(&self) -> impl Iterator<Item = ToolSpec> {
        self.tools.iter().map(|(_, tool)| tool.clone())
    }

    fn find(&self, name: &str) -> Option<&(String, ToolSpec)> {
        self.tools.iter().find(|(_, tool)| tool.name == name)
    }

    pub(crate) fn schema(&self, name: &str) -> &Value {
        self.find(name).map_or(&Value::Null, |(_, tool)| &tool.schema)
    }

    pub(crate) async fn call(&self, name: &str, input: &Value) -> Said {
        let (Some((own, _)), Some(arguments)) = (self.find(name), input.as_object()) else {
            let names = text::list(self.tools.iter().take(50).map(|(_, tool)| &tool.name));
            return Said::failure(format_args!("Send a JSON object to one of: {names}."));
        };
        let request = CallToolRequestParams::new(own.clone()).with_arguments(arguments.clone());
        match timeout(CALL_LIMIT, self.service.call_tool(request)).await {
            // Scaling an image would hold up every other agent.
            Ok(Ok(result)) => {
                tokio::task::spawn_blocking(|| result.into()).await.unwrap_or_else(Said::failure)
            }
            Ok(Err(error)) => Said::failure(format_args!("The server failed: {error}.")),
            Err(_) => {
                Said::failure("The server did not answer in time. The call's outcome is unknown.")
            }
        }
    }
}

/// The owner trusted one address with the entry's headers, so those go to no other.
/// `moved` gets the address of a redirect that is not followed.
fn within_origin(moved: Arc<OnceLock<url::Url>>) -> Policy {
    Policy::custom(move |attempt| {
        let from = attempt.previous().first().map(url::Url::origin);
        let keeps_request = matches!(attempt.status().as_u16(), 307 | 308);
        if keeps_request && from == Some(attempt.url().origin()) && attempt.previous().len() < 5 {
            return attempt.follow();
        }
        let _ = moved.set(attempt.url().clone());
        attempt.stop()
    })
}

fn unreachable(server: &Server, moved: Option<&url::Url>, error: Error) -> Error {
    match (moved, server.transport.as_deref()) {
        (Some(to), _) => Error::failed(format!("it redirects to {to}"))
            .hint("If you trust that address, make it the `url` in .mcp.json."),
        (None, Some("sse")) => {
            Error::failed("Crewbook does not speak the older transport, \"sse\"")
                .hint("Use the server's streamable HTTP address, which often ends in /mcp.")
        }
        _ => error,
    }
}

async fn greet<E, A>(
    transport: impl IntoTransport<RoleClient, E, A>,
) -> Result<RunningService<RoleClient, ()>>
where
    E: std::error::Error + Send + Sync + 'static,
{
    let lifecycle = ClientLifecycleMode::Auto {
        preferred_versions: vec![ProtocolVersion::LATEST],
        legacy_version: None,
    };
    serve_client_with_lifecycle((), transport, lifecycle).await.map_err(failed)
}

fn failed(error: impl Display) -> Error {
    Error::failed(error.to_string())
}
