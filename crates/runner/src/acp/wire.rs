//! The connection to a client. The protocol calls that program the agent, and Crewbook the client.

use std::io;

use agent_client_protocol::schema::ProtocolVersion;
use agent_client_protocol::v1::ConnectionTo;
use agent_client_protocol::v1::schema::{
    CancelNotification, ContentBlock, InitializeRequest, LoadSessionRequest, McpServer,
    NewSessionRequest, PermissionOptionKind, PromptRequest, PromptResponse,
    RequestPermissionOutcome, RequestPermissionRequest, RequestPermissionResponse,
    SelectedPermissionOutcome, SessionId, SessionNotification, SessionUpdate, TextContent,
};
use agent_client_protocol::{
    Agent, Client, Error, Lines, Result, UntypedMessage, on_receive_notification,
    on_receive_request,
};
use futures_util::{sink, stream};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::UnixStream;
use tokio::net::unix::pipe::Receiver;
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;

pub(super) struct Wire {
    connection: ConnectionTo<Agent>,
    _ended_on_drop: JoinSet<Result<()>>,
}

impl Wire {
    /// It offers no files and no terminal, and refuses every request.
    pub(super) async fn open(
        input: UnixStream,
        output: Receiver,
        updates: mpsc::UnboundedSender<SessionUpdate>,
    ) -> Result<Self> {
        let outgoing = sink::unfold(input, |mut input, line: String| async move {
            input.write_all((line + "\n").as_bytes()).await.map(|()| input)
        });
        let incoming = stream::unfold(BufReader::new(output).lines(), |mut lines| async move {
            let line: io::Result<String> = lines.next_line().await.transpose()?;
            Some((line, lines))
        });
        let (opened, connection) = oneshot::channel();
        let mut driver = JoinSet::new();
        driver.spawn(
            Client
                .v1()
                .on_receive_notification(
                    async move |notice: SessionNotification, _| {
                        let _ = updates.send(notice.update);
                        Ok(())
                    },
                    on_receive_notification!(),
                )
                .on_receive_request(
                    async |asked: RequestPermissionRequest, responder, _| {
                        responder.respond(refusal(&asked))
                    },
                    on_receive_request!(),
                )
                .on_receive_request(
                    async |_: UntypedMessage, responder, _| {
                        responder.respond_with_error(Error::method_not_found())
                    },
                    on_receive_request!(),
                )
                .connect_with(
                    Lines::new(Box::pin(outgoing), Box::pin(incoming)),
                    |connection: ConnectionTo<Agent>| async move {
                        let _ = opened.send(connection.clone());
                        connection.incoming_closed().await;
                        Ok(())
                    },
                ),
        );
        let connection = connection.await.map_err(Error::into_internal_error)?;
        connection.send_request(InitializeRequest::new(ProtocolVersion::V1)).block_task().await?;
        Ok(Self { connection, _ended_on_drop: driver })
    }

    /// Goes on with `earlier`, or begins a conversation.
    pub(super) async fn session(
        &self,
        earlier: Option<&str>,
        folder: &std::path::Path,
        servers: Vec<McpServer>,
    ) -> Result<SessionId> {
        let Some(id) = earlier.map(|id| SessionId::new(id.to_owned())) else {
            let request = NewSessionRequest::new(folder).mcp_servers(servers);
            return Ok(self.connection.send_request(request).block_task().await?.session_id);
        };
        let request = LoadSessionRequest::new(id.clone(), folder).mcp_servers(servers);
        self.connection.send_request(request).block_task().await.map(|_| id)
    }

    pub(super) async fn prompt(&self, session: &SessionId, text: String) -> Result<PromptResponse> {
        let blocks = vec![ContentBlock::Text(TextContent::new(text))];
        self.connection.send_request(PromptRequest::new(session.clone(), blocks)).block_task().await
    }

    /// A client that is gone needs no telling.
    pub(super) fn cancel(&self, session: &SessionId) {
        let _ = self.connection.send_notification(CancelNotification::new(session.clone()));
    }
}

fn refusal(asked: &RequestPermissionRequest) -> RequestPermissionResponse {
    let no = asked.options.iter().find(|option| option.kind == PermissionOptionKind::RejectOnce);
    RequestPermissionResponse::new(no.map_or(RequestPermissionOutcome::Cancelled, |no| {
        RequestPermissionOutcome::Selected(SelectedPermissionOutcome::new(no.option_id.clone()))
    }))
}
