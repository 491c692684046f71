use std::collections::HashMap;
use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use crewbook_folder::servers::{self, Server};
use crewbook_folder::spec::Provider;
use crewbook_folder::{Context, Error, Hash, Project, Result, text};
use crewbook_gate::sandbox::{Input, Tether};
use crewbook_model::{ToolSpec, client_builder};
use crewbook_workplace::process::Companion;
use rmcp::RoleClient;
use rmcp::model::{CallToolRequestParams, ProtocolVersion, Tool};
use rmcp::service::{ClientLifecycleMode, RunningService, serve_client_with_lifecycle};
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::transport::{IntoTransport, StreamableHttpClientTransport};
use serde_json::Value;
use tokio::sync::Mutex;
use tokio::time::timeout;

const START_LIMIT: Duration = Duration::from_secs(60);
const CALL_LIMIT: Duration = Duration::from_secs(600);

/// The servers that a stretch has started. They end with it.
#[derive(Default)]
pub(crate) struct Connections(Mutex<HashMap<String, Arc<Connection>>>);

pub(crate) struct Connection {
    service: RunningService<RoleClient, ()>,
    /// Each under the name that agents know it by.
    tools: Vec<(String, Tool)>,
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
                for provider in Provider::ALL {
                    command.env_remove(provider.variables().0);
                }
                command.env_remove("ANTHROPIC_AUTH_TOKEN");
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
                let http = client_builder(&url).build().map_err(failed)?;
                (greet(StreamableHttpClientTransport::with_client(http, config)).await?, None)
            }
            (None, None) => return Err(Error::failed("it has neither `command` nor `url`")),
        };
        let tools = service.list_all_tools().await.map_err(failed)?;
        let tools =
            tools.into_iter().map(|tool| (full_name(&server.name, &tool.name), tool)).collect();
        Ok(Self { service, tools, _process: process })
    }

    pub(crate) fn tools(&self) -> impl Iterator<Item = ToolSpec> {
        self.tools.iter().map(|(name, tool)| ToolSpec {
            name: name.clone(),
            description: text::clip(tool.description.as_deref().unwrap_or_default(), 2000)
                .into_owned(),
            schema: Value::Object((*tool.input_schema).clone()),
        })
    }

    /// What the tool said, and whether it succeeded.
    pub(crate) async fn call(&self, name: &str, input: &Value) -> (String, bool) {
        let (Some((_, tool)), Some(arguments)) =
            (self.tools.iter().find(|(known, _)| known == name), input.as_object())
        else {
            let names = text::list(self.tools.iter().take(50).map(|(name, _)| name));
            return (format!("Send a JSON object to one of: {names}."), false);
        };
        let request =
            CallToolRequestParams::new(tool.name.clone()).with_arguments(arguments.clone());
        match timeout(CALL_LIMIT, self.service.call_tool(request)).await {
            Ok(Ok(result)) => {
                let parts = result.content.iter().map(|part| {
                    part.as_text()
                        .map_or("[content that is not text is left out]", |part| &part.text)
                });
                let said = parts.collect::<Vec<_>>().join("\n");
                let said = match result.structured_content {
                    _ if !said.trim().is_empty() => said,
                    Some(structured) => structured.to_string(),
                    None => "[no output]".to_owned(),
                };
                (said, result.is_error != Some(true))
            }
            Ok(Err(error)) => (format!("The server failed: {error}."), false),
            Err(_) => (
                "The server did not answer in time. The call's outcome is unknown.".to_owned(),
                false,
            ),
        }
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

/// Providers allow 64 characters.
fn full_name(server: &str, tool: &str) -> String {
    let name = format!("mcp__{server}__{}", servers::tool_name(tool));
    if name.len() <= 64 { name } else { format!("{name:.56}{:.8}", Hash::of(tool)) }
}

fn failed(error: impl Display) -> Error {
    Error::failed(error.to_string())
}
