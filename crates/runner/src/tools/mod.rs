//! The work tools. Each says what it would do, and the desk's gate answers.

mod coerce;
mod fetch;
mod find;
mod matches;
mod pages;
mod parts;
mod read;
mod remote;
mod search;
mod typeset;
mod word;
mod write;

use crewbook_folder::document::Picture;
use crewbook_folder::journal::{Duty, Reading};
use crewbook_folder::profile::Tier;
use crewbook_folder::{Error, Hash, RelPath, Result, text};
use crewbook_gate::input::{self, Described};
use crewbook_gate::sandbox::Tether;
use crewbook_gate::{Action, Agent, Clearance, Outcome, PathResolver, Place, Tool};
use crewbook_model::{Model, ToolSpec};
use serde::de::DeserializeOwned;
use serde_json::Value;

pub use self::fetch::is_private;
pub(crate) use self::find::list_files;
use self::parts::{Part, Style};
pub(crate) use self::typeset::Promise;
use crate::mcp::Connections;
use crate::{Desk, Job};

const BLIND: &str = "Your model cannot see images, so do not guess what it shows.";

/// The tools of one stretch, whichever runner calls them.
pub struct Toolbox<'a, D> {
    pub(crate) job: &'a Job,
    pub(crate) resolver: &'a PathResolver,
    pub(crate) desk: &'a D,
    pub(crate) tether: &'a Tether,
    /// For its provider's web search.
    model: Option<&'a dyn Model>,
    connections: Connections,
}

impl<'a, D> Toolbox<'a, D> {
    pub fn new(job: &'a Job, resolver: &'a PathResolver, desk: &'a D, tether: &'a Tether) -> Self {
        Self { job, resolver, desk, tether, model: None, connections: Connections::default() }
    }

    pub(crate) fn searching_with(self, model: &'a dyn Model) -> Self {
        Self { model: Some(model), ..self }
    }
}

pub fn specs(tools: &[Tool]) -> Result<Vec<ToolSpec>> {
    let offered = Tool::ALL.into_iter().filter(|tool| tools.contains(tool));
    Ok(offered.map(|tool| spec(tool.name(), tool.described())).collect())
}

pub fn spec(name: &str, Described { description, schema }: Described) -> ToolSpec {
    ToolSpec { name: name.to_owned(), description, schema }
}

/// As [`specs`], with the fields that only this agent's duty has.
pub(crate) fn specs_for(agent: &Agent, tools: &[Tool]) -> Result<Vec<ToolSpec>> {
    let mut specs = specs(tools)?;
    let finish = specs.iter_mut().find(|spec| spec.name == Tool::Finish.name());
    if let Some(fields) = finish.and_then(|spec| spec.schema["properties"].as_object_mut()) {
        if agent.duty() == Some(Duty::Plan) {
            let Described { description, mut schema } = input::describe::<input::Plan>();
            schema["description"] = description.into();
            fields.insert("plan".to_owned(), schema);
        }
        let writes_code = agent.has(Tool::Bash)
            && matches!(agent.tier, Tier::Full | Tier::Standard | Tier::Restricted);
        if writes_code {
            let description = "If you changed files: a commit message for the whole change, in \
                               the style of the last commits. A subject, a blank line, and why";
            let schema = serde_json::json!({ "type": "string", "description": description });
            fields.insert("commit".to_owned(), schema);
        }
        // It sees no test, and its prompt is paid for in every turn.
        if agent.tier == Tier::Orchestrator {
            fields.remove("wrong_tests");
        }
    }
    let delegate = specs.iter_mut().find(|spec| spec.name == Tool::Delegate.name());
    if let Some(fields) = delegate.and_then(|spec| spec.schema["properties"].as_object_mut())
        && agent.tier != Tier::Orchestrator
    {
        fields.remove("final");
    }
    Ok(specs)
}

/// What a call is about, for the journal and the owner.
pub fn target(input: &Value) -> String {
    let fields = [
        "file_path",
        "command",
        "url",
        "query",
        "pattern",
        "skill",
        "agent",
        "signal",
        "next_step",
        "question",
    ];
    text::headline(fields.iter().find_map(|field| input[field].as_str()).unwrap_or_default(), 200)
}

/// A call that gave no result.
enum Halt {
    /// The gate's answer.
    Gate(Outcome),
    /// The agent's to put right.
    Mistake(String),
    /// Not the agent's fault. The task pauses.
    Trouble(Error),
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Trouble(error)
    }
}

fn mistake(error: impl ToString) -> Halt {
    Halt::Mistake(error.to_string())
}

type Worked = Result<Made, Halt>;

/// What came of a call.
pub(crate) struct Made {
    pub(crate) outcome: Outcome,
    /// For part of a long text, the fields that read on.
    pub(crate) rest: Option<Value>,
    pub(crate) pictures: Vec<Picture>,
    reading: Option<Reading>,
}

impl From<Outcome> for Made {
    fn from(outcome: Outcome) -> Self {
        Self { outcome, rest: None, pictures: Vec::new(), reading: None }
    }
}

impl Made {
    /// `copy` names the content that was read.
    fn reading(Part { text, reading, rest }: Part, copy: Option<Hash>) -> Self {
        Self { rest, reading: Some(Reading { copy, ..reading }), ..Outcome::Done(text).into() }
    }
}

/// One call, on its way through the gate.
struct Attempt<'a> {
    step: &'a str,
    tool: Tool,
    target: &'a str,
    input: &'a Value,
}

impl Attempt<'_> {
    fn input<T: DeserializeOwned>(&self) -> Result<T, Halt> {
        T::deserialize(self.input)
            .map_err(|error| mistake(format!("The input of {} is invalid: {error}.", self.tool)))
    }
}

impl<D: Desk> Toolbox<'_, D> {
    pub(crate) async fn make(&self, step: &str, name: &str, input: &Value) -> Result<Made> {
        let mut made = self.call(step, name, input).await?;
        if let Outcome::Done(text) | Outcome::Failed(text) = &mut made.outcome {
            *text = self.desk.as_hearsay(std::mem::take(text));
        }
        Ok(made)
    }

    async fn call(&self, step: &str, name: &str, input: &Value) -> Result<Made> {
        let Some(tool) = Tool::named(name) else {
            return self.call_server(step, name, input).await;
        };
        let input = &coerce::to_schema(input, &tool.described().schema);
        let target = target(input);
        let attempt = Attempt { step, tool, target: &target, input };
        let mut made = match self.work(&attempt).await {
            Ok(made) => made,
            Err(Halt::Mistake(text)) => Outcome::Failed(text).into(),
            Err(Halt::Gate(outcome)) => return Ok(outcome.into()),
            Err(Halt::Trouble(error)) => return Err(error),
        };
        // The desk journals what it does itself.
        if !is_for_desk(tool) && made.outcome != Outcome::Waiting {
            let ok = matches!(made.outcome, Outcome::Done(_));
            self.desk.record(tool.name(), &target, ok, made.reading.take())?;
        }
        Ok(made)
    }

    async fn work(&self, attempt: &Attempt<'_>) -> Worked {
        self.pass(attempt, &Action::Use(attempt.tool))?;
        if !attempt.input.is_object() {
            return Err(mistake("The input was not a valid JSON object. Send the call again."));
        }
        match attempt.tool {
            Tool::Read => self.read(attempt).await,
            Tool::Write => self.write(attempt).await,
            Tool::Edit => self.edit(attempt).await,
            Tool::Glob => self.glob(attempt).await,
            Tool::Grep => self.grep(attempt).await,
            Tool::WebFetch => self.fetch(attempt).await,
            Tool::WebSearch => self.search(attempt).await,
            tool => Ok(self.desk.call(attempt.step, tool, attempt.input).await?.into()),
        }
    }

    fn pass(&self, attempt: &Attempt, action: &Action) -> Result<(), Halt> {
        match self.desk.clear(attempt.step, attempt.tool.name(), attempt.target, action)? {
            Clearance::Allowed => Ok(()),
            Clearance::Stopped(outcome) => Err(Halt::Gate(outcome)),
        }
    }

    /// Passes a path through the gate, and gives where it really leads.
    fn enter(
        &self,
        attempt: &Attempt,
        path: &str,
        action: fn(Tool, Place) -> Action<'static>,
    ) -> Result<RelPath, Halt> {
        if path.len() > 4096 || path.contains(char::is_control) {
            return Err(mistake("A path has at most 4096 bytes, and no control characters."));
        }
        let place = self.resolver.place(path);
        self.pass(attempt, &action(attempt.tool, place.clone()))?;
        self.desk.show(&format!("{} {}", attempt.tool, attempt.target));
        match place {
            Place::Inside(path) => Ok(path),
            _ => Err(mistake("That path is outside the project.")),
        }
    }

    /// A worker's client knows for itself whether its model can.
    fn sees(&self) -> bool {
        !self.job.traits.small && self.model.is_none_or(Model::sees)
    }

    fn style(&self) -> Style {
        Style { tokens: self.job.part_tokens(), numbered: !self.job.traits.small }
    }
}

fn is_for_desk(tool: Tool) -> bool {
    matches!(tool, Tool::Bash | Tool::Delegate | Tool::Progress | Tool::AskOwner | Tool::Finish)
}

/// Keeps slow file work off the thread that all agents share.
async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Halt> + Send + 'static,
) -> Result<T, Halt> {
    tokio::task::spawn_blocking(work)
        .await
        .map_err(|_| mistake("The tool failed on that input."))?
}
