//! `crewbook mcp`: the team's operations for any MCP client. None of them answers for the owner.

use crewbook_folder::{Error, Project, Result};
use crewbook_gate::input::{self, Described, describe};
use crewbook_gate::{Outcome, Tool};
use crewbook_runner::mcp::{self, Invocation};
use crewbook_runner::spec;
use crewbook_team::replacements::Candidate;
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::mpsc;

use crate::{Crewbook, Flags, Machine, Report, RunRequest};

const DELEGATE: &str = "Have Crewbook run an agent on the team's own model, sandboxed and within \
                        its budget, and return the checked result.";

/// List the project's team.
#[derive(JsonSchema)]
struct Agents {}

/// List the team's unfinished and latest tasks, or show one.
#[derive(Default, Deserialize, JsonSchema)]
struct Board {
    id: Option<String>,
}

/// List what waits for the owner, who answers with the crewbook command.
#[derive(JsonSchema)]
struct Inbox {}

/// Serves one client until it leaves. A run that it started then pauses.
pub async fn serve_mcp(
    project: &Project,
    machine: &Machine,
    wire: (impl AsyncRead + Send + Unpin + 'static, impl AsyncWrite + Send + Unpin + 'static),
) -> Result<()> {
    let mut schema = Tool::Delegate.described().schema;
    // Each call is a run of its own, with no orchestrator and no earlier turns.
    if let Some(fields) = schema["properties"].as_object_mut() {
        fields.retain(|name, _| name != "final" && name != "fresh");
    }
    let tools = vec![
        spec("agents", describe::<Agents>()),
        spec("board", describe::<Board>()),
        spec("inbox", describe::<Inbox>()),
        spec("search", Tool::Search.described()),
        spec("brief", Tool::Brief.described()),
        spec("propose", Tool::Propose.described()),
        spec("delegate", Described { description: DELEGATE.to_owned(), schema }),
    ];
    let (calls, mut called) = mpsc::unbounded_channel();
    let (mut serving, mut working) = (
        std::pin::pin!(mcp::serve(
            wire,
            tools,
            |name| !["delegate", "propose"].contains(&name),
            calls
        )),
        FuturesUnordered::new(),
    );
    loop {
        tokio::select! {
            () = &mut serving => return Ok(()),
            Some(call) = called.recv() => working.push(answer(project, machine, call)),
            Some(()) = working.next() => {}
        }
    }
}

/// The project is opened for each call, since a client stays for hours while its settings change.
async fn answer(project: &Project, machine: &Machine, call: Invocation) {
    let Invocation { name, input, mut reply } = call;
    let open = || Crewbook::open(project, machine);
    let result = async {
        Ok::<_, Error>(
            match (name.as_str(), Board::deserialize(&input).unwrap_or_default().id.as_deref()) {
                ("agents", _) => json!(crate::team(project)?),
                ("board", None | Some("")) => json!(open()?.tasks(10)?),
                ("board", Some(id)) => json!(open()?.task(id.parse()?)?),
                ("inbox", _) => json!({ "items": open()?.inbox()? }),
                ("search", _) => match crate::search::as_tool(project, machine, None, &input).await
                {
                    Outcome::Failed(why) => return Err(Error::failed(why)),
                    Outcome::Done(hits) => hits.into(),
                    _ => Value::Null,
                },
                ("brief", _) => crate::code::brief(
                    project,
                    machine,
                    input["query"].as_str().unwrap_or_default(),
                    &crate::unobserved(),
                )?
                .to_string()
                .into(),
                ("propose", _) if crewbook_team::proposals::is_for_gitignore(&input) => {
                    let lines = input["text"].as_str().unwrap_or_default();
                    json!({ "waits_for_the_owner": open()?.propose_ignoring(lines)? })
                }
                ("propose", _) => {
                    let draft = Candidate::deserialize(&input).map_err(|error| {
                        Error::usage(format!("the input of propose is invalid: {error}"))
                    })?;
                    json!({ "waits_for_the_owner": open()?.propose(draft)? })
                }
                _ => json!(delegate(&open()?, &input, reply.closed()).await?),
            },
        )
    };
    let result = result
        .await
        .map(|value| value.as_str().map_or_else(|| value.to_string(), str::to_owned))
        .map_err(|error| error.to_string());
    let _ = reply.send(result);
}

async fn delegate(
    crewbook: &Crewbook,
    input: &Value,
    given_up: impl Future<Output = ()>,
) -> Result<Report> {
    let input::Delegate { agent, brief, outputs, .. } = input::Delegate::deserialize(input)
        .map_err(|error| Error::usage(format!("the input of delegate is invalid: {error}")))?;
    let run_lock = crewbook
        .start(&RunRequest { text: brief, agent: Some(agent), outputs }, Flags::default())?;
    crewbook_team::follow_up::mark_as_relayed(&crewbook.opened, run_lock.run)?;
    crewbook.drive(&run_lock, crate::unobserved(), given_up).await
}
