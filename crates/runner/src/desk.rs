use crewbook_folder::change::Change;
use crewbook_folder::config::Documents;
use crewbook_folder::delay::{Delay, Outage};
use crewbook_folder::journal::Reading;
use crewbook_folder::price::Usage;
use crewbook_folder::profile::Effort;
use crewbook_folder::remark::Remark;
use crewbook_folder::servers::Server;
use crewbook_folder::spec::ModelSpec;
use crewbook_folder::{Hash, Id, RelPath, Result};
use crewbook_gate::{Action, Agent, Clearance, Outcome, Outlook, Tool};
use crewbook_model::Traits;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// What a runner needs in order to start.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Job {
    pub task: Id,
    pub model: ModelSpec,
    pub traits: Traits,
    pub effort: Option<Effort>,
    /// The tools to offer. The gate judges a call whether or not it was offered.
    pub tools: Vec<Tool>,
    pub search: Option<Search>,
    /// The project's MCP servers that the owner trusts.
    pub servers: Vec<Server>,
}

impl Job {
    /// The most that one part of a long text may take.
    pub(crate) fn part_tokens(&self) -> u64 {
        (self.room() / 5).clamp(300, 12_000)
    }

    /// The largest request that leaves space for a reply.
    pub(crate) fn room(&self) -> u64 {
        self.traits.context.saturating_sub(self.traits.max_output)
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Search {
    Provider,
    /// The instance's base URL.
    Searxng(String),
}

/// The start of a conversation.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Opening {
    pub system: String,
    pub task: String,
}

/// What the owner has said during the run that concerns a task.
#[derive(Debug, Default)]
pub struct Remarks {
    /// Oldest first, each as the agent is to read it.
    pub all: Vec<Remark>,
    /// The number of the last that the agent has had.
    pub heard: u64,
}

impl Remarks {
    /// The number of the latest, if the agent is yet to have it.
    pub(crate) fn unheard(&self) -> Option<u64> {
        self.all.last().map(|remark| remark.number).filter(|latest| *latest > self.heard)
    }
}

/// The team, as one task sees it.
///
/// A `step` names one tool call, and stays the same when the call is made again after a wait or a
/// crash. That is how a write, a command or a delegation happens only once. An `Err` pauses the task.
pub trait Desk: Send + Sync {
    fn agent(&self) -> &Agent;

    /// The briefing as of now, within about this many tokens.
    fn opening(&self, budget: u64) -> Result<Opening>;

    /// As [`Self::opening`], for a desk that can make it without holding up the runtime.
    fn briefing(&self, budget: u64) -> impl Future<Output = Result<Opening>> + Send {
        async move { self.opening(budget) }
    }

    /// The task whose conversation this one may take over, and the fingerprint that it must still have.
    fn predecessor(&self) -> Result<Option<(Id, Hash)>> {
        Ok(None)
    }

    /// The task, for an agent that goes on with its predecessor's conversation.
    fn next_task(&self, budget: u64) -> impl Future<Output = Result<String>> + Send {
        async move { self.briefing(budget).await.map(|opening| opening.task) }
    }

    /// What the owner has changed in the task file.
    fn amendment(&self) -> Result<Option<String>>;

    /// A runner passes these on before its next model call. The task cannot end before it has.
    fn remarks(&self) -> Result<Remarks> {
        Ok(Remarks::default())
    }

    /// Records that the agent has had the remarks up to this one.
    fn has_heard(&self, _number: u64) -> Result<()> {
        Ok(())
    }

    /// A tool's result, with nothing left in it that could pass for one of [`Self::remarks`].
    fn as_hearsay(&self, result: String) -> String {
        result
    }

    /// The owner's instructions for the files that the task has named or touched so far, each within
    /// about this many tokens. The runner tells those that the agent has not had.
    fn local_instructions(&self, _tokens: u64) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    /// Offers a plain reply as the summary of the `finish` that follows. False if it is not kept.
    fn keep_answer(&self, _text: &str) -> Result<bool> {
        Ok(false)
    }

    fn outlook(&self) -> Result<Outlook>;

    fn mould(&self, _output: &RelPath) -> Result<Mould> {
        Ok(Mould::default())
    }

    /// Reserves one model call, and gives the longest reply within `output` that the budget allows.
    fn admit(
        &self,
        prompt: u64,
        output: std::ops::RangeInclusive<u64>,
    ) -> impl Future<Output = Result<u64>> + Send;

    /// Settles the reserved call. `None` is a call that the provider turned away.
    fn settle(&self, usage: Option<Usage>) -> Result<()>;

    /// Records that the model is silent or has failed, and what happens next.
    fn delayed(&self, _: Delay) -> Result<()> {
        Ok(())
    }

    /// Records that a silent model has begun to answer.
    fn recovered(&self) -> Result<()> {
        Ok(())
    }

    /// Whether to end the stretch sooner than try again, because the team has a better way out.
    fn has_way_round(&self, _: Outage, _failures: u32) -> bool {
        false
    }

    /// A worker says which model answers it, and that model's price applies from here on.
    fn served_by(&self, model: &str);

    /// Passes an action through the gate.
    fn clear(&self, step: &str, tool: &str, target: &str, action: &Action) -> Result<Clearance> {
        #[expect(
            deprecated,
            reason = "a desk that was written for the first release has only that"
        )]
        let stopped = self.forbids(step, tool, target, action)?;
        Ok(stopped.map_or(Clearance::Allowed, Clearance::Stopped))
    }

    #[deprecated = "implement and call `clear`"]
    fn forbids(&self, _: &str, tool: &str, _: &str, _: &Action) -> Result<Option<Outcome>> {
        Ok(Some(Outcome::Failed(format!("Refused: you have no tool {tool}."))))
    }

    /// Which files a search may show.
    fn readable(&self, tool: Tool) -> impl Fn(&RelPath) -> bool + Send + 'static;

    /// The owner's .docx that gives written documents their house style.
    fn reference_document(&self) -> Result<Option<Vec<u8>>> {
        Ok(None)
    }

    /// The owner's settings for written documents.
    fn documents(&self) -> Documents {
        Documents::default()
    }

    fn record(&self, tool: &str, target: &str, ok: bool, read: Option<Reading>) -> Result<()>;

    /// Changes one file. `change` is called once no other task can write, and not at all if this
    /// step has already been made.
    fn write(
        &self,
        step: &str,
        tool: Tool,
        path: &RelPath,
        change: impl FnOnce() -> Result<Change> + Send,
    ) -> impl Future<Output = Result<Outcome>> + Send;

    /// Has a worker change files with its own tool. `edit` is awaited once no other task can write, and
    /// ends when the worker has made the change. `Some` is the outcome of one that may not go ahead.
    fn lend(
        &self,
        step: &str,
        files: &[(Tool, RelPath)],
        edit: impl Future<Output = ()> + Send,
    ) -> impl Future<Output = Result<Option<Outcome>>> + Send;

    /// Does something outside Crewbook, unless this step has already begun it.
    fn once(
        &self,
        step: &str,
        what: &str,
        work: impl Future<Output = Outcome> + Send,
    ) -> impl Future<Output = Result<Outcome>> + Send;

    /// `Bash`, `Skill` and the team tools.
    fn call(
        &self,
        step: &str,
        tool: Tool,
        input: &Value,
    ) -> impl Future<Output = Result<Outcome>> + Send;

    /// Offers a reply with no call as the task's result. `None` if it cannot be one.
    fn conclude(
        &self,
        step: &str,
        text: &str,
    ) -> impl Future<Output = Result<Option<Outcome>>> + Send;

    /// Ends the task as blocked.
    fn give_up(&self, reason: &str) -> Result<()>;

    /// Tells whoever watches what the agent is doing.
    fn show(&self, activity: &str);

    /// Tells whoever watches what has arrived of a reply.
    fn show_reply(&self, so_far: &str);
}

/// The length and form that the brief states for an output, to which a small model is held.
#[derive(Debug, Default)]
pub struct Mould {
    /// A regular expression for the whole text.
    pub pattern: Option<String>,
    pub is_json: bool,
    /// How the file as written differs, in words that follow its name.
    pub misfit: Option<String>,
}
