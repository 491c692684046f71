//! `crewbook mcp`: the team's operations for any MCP client. None of them answers for the owner.

use crewbook_folder::{Context, Error, Project, Result};
use crewbook_gate::Outcome;
use crewbook_runner::mcp::{self, Invocation};
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::mpsc;

use crate::memory::Draft;
use crate::{Crewbook, Flags, Machine, Report, RunRequest};

/// Serves one client until it leaves. A run that it started then pauses.
pub async fn serve_mcp(
    project: &Project,
    machine: &Machine,
    wire: (impl AsyncRead + Send + Unpin + 'static, impl AsyncWrite + Send + Unpin + 'static),
) -> Result<()> {
    let tools =
        serde_json::from_str(include_str!("../assets/mcp.json")).cannot("load the tools")?;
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
        Ok::<_, Error>(match (name.as_str(), input["id"].as_str()) {
            ("agents", _) => json!(crate::team(project)?),
            ("board", None | Some("")) => json!(open()?.tasks(10)?),
            ("board", Some(id)) => json!(open()?.task(id.parse()?)?),
            ("inbox", _) => json!({ "items": open()?.inbox()? }),
            ("search", _) => match crate::search::as_tool(project, machine, None, &input).await {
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
            ("propose", _) => {
                let draft = Draft::deserialize(&input).map_err(|error| {
                    Error::usage(format!("the input of propose is invalid: {error}"))
                })?;
                json!({ "waits_for_the_owner": open()?.propose(draft)? })
            }
            _ => json!(delegate(&open()?, &input, reply.closed()).await?),
        })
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
    #[derive(Deserialize)]
    struct Input {
        agent: String,
        brief: String,
        #[serde(default)]
        outputs: Vec<String>,
    }
    let Input { agent, brief, outputs } = Input::deserialize(input)
        .map_err(|error| Error::usage(format!("the input of delegate is invalid: {error}")))?;
    let run_lock = crewbook
        .start(&RunRequest { text: brief, agent: Some(agent), outputs }, Flags::default())?;
    crewbook.drive(&run_lock, crate::unobserved(), given_up).await
}
