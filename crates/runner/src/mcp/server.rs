use std::sync::Arc;

use crewbook_model::ToolSpec;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation,
    ListToolsResult, PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool,
    ToolAnnotations,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde_json::Value;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::{mpsc, oneshot};

/// A call of one of a server's tools.
pub struct Invocation<T = String> {
    pub name: String,
    pub input: Value,
    /// Takes the result, or what went wrong. It closes if the client gives the call up.
    pub reply: oneshot::Sender<Result<T, String>>,
}

/// What a tool can give back.
pub trait Content: Send + 'static {
    fn blocks(self) -> Vec<ContentBlock>;
}

impl Content for String {
    fn blocks(self) -> Vec<ContentBlock> {
        vec![ContentBlock::text(self)]
    }
}

/// Offers `tools` to one client until it leaves, and hands their calls to `calls`. A client may
/// call a tool that `only_looks` without asking its user.
pub async fn serve(
    wire: (impl AsyncRead + Send + Unpin + 'static, impl AsyncWrite + Send + Unpin + 'static),
    tools: Vec<ToolSpec>,
    only_looks: impl Fn(&str) -> bool,
    calls: mpsc::UnboundedSender<Invocation<impl Content>>,
) {
    let tool = |ToolSpec { name, description, schema }| {
        let annotations = ToolAnnotations::new().read_only(only_looks(&name));
        Tool::new(name, description, Arc::new(schema.as_object().cloned().unwrap_or_default()))
            .annotate(annotations)
    };
    let handler = Handler { tools: tools.into_iter().map(tool).collect(), calls };
    if let Ok(service) = handler.serve(wire).await {
        let _ = service.waiting().await;
    }
}

struct Handler<T> {
    tools: Vec<Tool>,
    calls: mpsc::UnboundedSender<Invocation<T>>,
}

impl<T: Content> ServerHandler for Handler<T> {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build()).with_server_info(
            Implementation::new(crewbook_hosts::SERVER, env!("CARGO_PKG_VERSION")),
        )
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(self.tools.clone()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        if self.tools.iter().all(|tool| tool.name != request.name) {
            return Err(ErrorData::invalid_params(
                format!("there is no tool {}", request.name),
                None,
            ));
        }
        let (reply, result) = oneshot::channel();
        let _ = self.calls.send(Invocation {
            name: request.name.into_owned(),
            input: request.arguments.unwrap_or_default().into(),
            reply,
        });
        Ok(match context.ct.run_until_cancelled(result).await {
            Some(Ok(Ok(result))) => CallToolResult::success(result.blocks()),
            Some(Ok(Err(text))) => CallToolResult::error(vec![ContentBlock::text(text)]),
            _ => CallToolResult::error(vec![ContentBlock::text("Crewbook stopped.")]),
        }
        .into())
    }
}
