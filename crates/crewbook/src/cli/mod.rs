//! The command line. Parsing has no side effects.

mod code;
mod machine;
mod memory;
mod team;
mod workflow;

use std::path::PathBuf;
use std::str::FromStr;

use clap::{Args, Parser, Subcommand};
use crewbook_app::drill::Runner;
use crewbook_folder::Id;
use crewbook_folder::limits::Limit;
use crewbook_folder::spec::ModelSpec;
use crewbook_hosts::Client;
use crewbook_hosts::install::Mode;

pub(crate) use self::code::{BrainAction, IndexAction};
pub(crate) use self::machine::{JoinArgs, MachineAction};
pub(crate) use self::memory::{MemoryAction, SearchArgs, SessionAction};
pub(crate) use self::team::{AgentAction, AuditAction, AuditArgs, DepartmentAction};
pub(crate) use self::workflow::WorkflowAction;

const HELP: &str = include_str!("help.txt");

/// Run a team of AI agents out of a project folder, under rules that code enforces
#[derive(Debug, Parser)]
#[command(name = "crewbook", version, help_template = HELP)]
pub(crate) struct Cli {
    /// Use the project in DIR
    #[arg(short = 'C', value_name = "DIR", global = true, display_order = 100)]
    pub(crate) directory: Option<PathBuf>,

    /// Print the result as JSON
    #[arg(long, global = true, display_order = 101)]
    pub(crate) json: bool,

    /// Hold the conversation with this model
    #[arg(long, value_name = "SPEC", value_parser = parsed::<ModelSpec>)]
    pub(crate) model: Option<ModelSpec>,

    #[command(subcommand)]
    pub(crate) command: Option<Command>,
}

#[derive(Debug, Subcommand)]
pub(crate) enum Command {
    /// Take a request through the team
    Run {
        /// What you want done, or - to read it from standard input
        #[arg(required_unless_present_any = ["plan", "issue"])]
        request: Vec<String>,
        /// For code: answer (read-only), small (one coder) or full (plan, waves and a branch)
        #[arg(long, value_parser = parsed::<crewbook_app::Lane>, conflicts_with_all = ["agent", "output", "plan"])]
        lane: Option<crewbook_app::Lane>,
        /// Carry out the plan in this JSON file, in the full lane
        #[arg(long, value_name = "FILE", conflicts_with_all = ["agent", "output"])]
        plan: Option<String>,
        /// Work in a worktree and commit on a branch, leaving your checkout alone
        #[arg(long, conflicts_with = "follows")]
        branch: bool,
        /// Resolve this GitHub issue, or repair this pull request, on a branch
        #[arg(long, value_name = "N|URL", conflicts_with_all = ["plan", "follows"])]
        issue: Option<String>,
        /// Give the request straight to this agent
        #[arg(long, value_name = "NAME")]
        agent: Option<String>,
        /// A file that must exist before the request is done (repeatable)
        #[arg(long, value_name = "PATH")]
        output: Vec<String>,
        /// Follow up on the latest run, or on the run or task whose id comes before the request
        #[arg(long = "continue", conflicts_with_all = ["lane", "plan"])]
        follows: bool,
        #[command(flatten)]
        flags: RunFlags,
    },
    /// List, check, draw, create or run workflows
    Workflow {
        #[command(subcommand)]
        action: Option<WorkflowAction>,
    },
    /// Go on with a run that paused or was interrupted
    Resume {
        /// Any task of the run [default: the latest unfinished run]
        #[arg(value_parser = parsed::<Id>)]
        task: Option<Id>,
        #[command(flatten)]
        flags: RunFlags,
    },
    /// Say something to a run or a task while it works
    Tell {
        /// A run, for everyone in it, or one of its tasks
        #[arg(value_parser = parsed::<Id>)]
        id: Id,
        /// Your words, or - to read them from standard input
        #[arg(required = true)]
        text: Vec<String>,
    },
    /// List tasks, or show, diff or cancel one
    Tasks {
        /// List the unfinished runs and the latest N [default: 10, or all with --json]
        #[arg(long, value_name = "N")]
        last: Option<usize>,
        /// List every run
        #[arg(long, conflicts_with = "last")]
        all: bool,
        #[command(subcommand)]
        action: Option<TaskAction>,
    },
    /// Take back what a run or a task changed
    Undo {
        /// A task, or an earlier undo [default: the latest run, or its undo]
        #[arg(value_parser = parsed::<Id>)]
        id: Option<Id>,
        /// Also restore files that were edited afterwards
        #[arg(long)]
        force: bool,
    },
    /// List what waits for you
    Inbox {
        #[command(subcommand)]
        action: Option<InboxAction>,
    },
    /// Say yes to an item in the inbox
    Approve {
        #[arg(value_parser = parsed::<Id>)]
        id: Id,
        /// Approve only if the item has this hash
        #[arg(long, value_name = "H")]
        hash: Option<String>,
        /// Edit it first, or go through its list in your editor
        #[arg(long)]
        edit: bool,
        /// Of a list, approve only these items and reject the rest
        #[arg(long, value_name = "N,N", value_delimiter = ',', conflicts_with = "edit")]
        only: Vec<usize>,
        /// Confirm that it lowers a safety rail
        #[arg(long)]
        lower_rail: bool,
        /// Allow the same in this project from now on
        #[arg(long)]
        always: bool,
        /// Push the branch and open a pull request, in place of merging it
        #[arg(long, conflicts_with_all = ["only", "lower_rail", "always"])]
        pr: bool,
        /// Only show what --pr would send, and where
        #[arg(long, requires = "pr", conflicts_with_all = ["hash", "edit", "only", "lower_rail", "always"])]
        dry_run: bool,
    },
    /// Say no to an item in the inbox
    Reject {
        #[arg(value_parser = parsed::<Id>)]
        id: Id,
        /// What to tell the agent
        #[arg(long, value_name = "R")]
        reason: Option<String>,
    },
    /// Answer an agent's question
    Answer {
        #[arg(value_parser = parsed::<Id>)]
        id: Id,
        #[arg(required = true)]
        text: Vec<String>,
    },
    /// Search conversations, tasks, memory, projects and documents
    Search(SearchArgs),
    /// List, show, import, summarise or forget conversations
    Sessions {
        #[command(subcommand)]
        action: Option<SessionAction>,
    },
    /// Add to or show what agents remember, or sweep old records
    Memory {
        #[command(subcommand)]
        action: Option<MemoryAction>,
    },
    /// Find a symbol, module, route or error, and say what to do next
    Brief {
        /// Or - to read it from standard input. Put -- before one that starts with a dash
        #[arg(required = true)]
        query: Vec<String>,
    },
    /// Keep the problems that were solved
    Brain {
        #[command(subcommand)]
        action: Option<BrainAction>,
    },
    /// Build the code map, or list its HTTP routes
    Index {
        #[command(subcommand)]
        action: Option<IndexAction>,
    },
    /// Serve the dashboard on this machine, and print its address
    Serve {
        /// [default: any that is free]
        #[arg(long, value_name = "N")]
        port: Option<u16>,
        /// Also open it in your browser
        #[arg(long)]
        open: bool,
        #[command(flatten)]
        flags: RunFlags,
    },
    /// Print the completions for a shell
    #[command(hide = true)]
    Completions { shell: clap_complete::Shell },
    /// Print the man page
    #[command(hide = true)]
    Manual {
        /// Print the reference of every command, in Markdown
        #[arg(long)]
        markdown: bool,
    },
    /// Add crew/ and the starter roles to a folder
    Init,
    /// List the team, change it, or see how it does
    Agents {
        /// Draw who answers to whom
        #[arg(long)]
        tree: bool,
        #[command(subcommand)]
        action: Option<AgentAction>,
    },
    /// Check the team against its rules. Exits 1 on a red finding
    Audit(AuditArgs),
    /// Show the journal, or verify it
    Log {
        /// Only this task and those below it
        #[arg(value_parser = parsed::<Id>)]
        task: Option<Id>,
        /// Show the last N events [default: 200, or all with --json]
        #[arg(long, value_name = "N")]
        last: Option<usize>,
        /// Check the chain of hashes, and name the first damaged entry
        #[arg(long, conflicts_with_all = ["task", "last"])]
        verify: bool,
    },
    /// Prove what a change did to the tests, or a document's quotations
    Verify(VerifyArgs),
    /// Say what is enforced on this machine
    Doctor {
        /// Try every check in the sandbox and in a worktree
        #[arg(long, group = "trial")]
        checks: bool,
        /// Give this model one small task, and say what works: tools, usage, caching, images and price
        #[arg(long, group = "trial", value_name = "SPEC", value_parser = parsed::<ModelSpec>)]
        model: Option<ModelSpec>,
        /// Trust the checks and other settings in crew/crew.toml
        #[arg(long, requires = "trial")]
        trust: bool,
    },
    /// Have a scripted agent of each tier try what it may not do, at no cost
    Drill {
        /// Only on this runner (repeatable) [default: each that is installed]
        #[arg(long, value_name = "NAME", value_parser = clap::builder::PossibleValuesParser::new(Runner::all().map(Runner::name)))]
        runner: Vec<String>,
    },
    /// Answer a client's hook, whose payload is on standard input
    #[command(hide = true)]
    Hook(HookArgs),
    /// Run a subagent's command in the sandbox
    #[command(hide = true, name = crewbook_app::hosted::SANDBOXED)]
    Sandboxed {
        #[arg(value_parser = parsed::<Id>)]
        session: Id,
        #[arg(value_parser = parsed::<Id>)]
        agent: Id,
        #[arg(long)]
        worktree: Option<PathBuf>,
        command: String,
    },
    /// Install the team and its rules in Claude Code or Codex, or take them out
    Host {
        #[command(subcommand)]
        action: HostAction,
    },
    /// Join this machine to a fleet, or list those that have joined
    Machine {
        #[command(subcommand)]
        action: Option<MachineAction>,
    },
    /// Serve the team's tools over MCP, on standard input and output
    #[command(hide = true)]
    Mcp {
        /// Relay to this server of the task that started this worker
        #[arg(long, value_name = "SERVER")]
        worker: Option<String>,
    },
}

#[derive(Debug, clap::Args)]
pub(crate) struct VerifyArgs {
    /// Look up the quotations in these documents [default: prove the change in this git repository]
    #[arg(value_name = "FILE", conflicts_with_all = ["base", "check", "markdown", "trust"])]
    pub(crate) files: Vec<String>,
    /// Write a page that shows each quotation beside its passage
    #[arg(long, value_name = "PAGE", requires = "files")]
    pub(crate) html: Option<PathBuf>,
    /// What the change started from [default: HEAD, or with nothing uncommitted the main branch]
    #[arg(long, value_name = "REV")]
    pub(crate) base: Option<String>,
    /// Run this in place of the project's checks (repeatable)
    #[arg(long, value_name = "COMMAND")]
    pub(crate) check: Vec<String>,
    /// Print the receipt as Markdown, for a pull request
    #[arg(long)]
    pub(crate) markdown: bool,
    /// Let the base's [sandbox] settings in crew/crew.toml count
    #[arg(long)]
    pub(crate) trust: bool,
}

#[derive(Debug, Subcommand)]
pub(crate) enum InboxAction {
    /// Go through the items: approve, edit, answer or reject each
    Review,
}

#[derive(Debug, Subcommand)]
pub(crate) enum TaskAction {
    /// Show a task's brief, progress and result
    Show {
        #[arg(value_parser = parsed::<Id>)]
        id: Id,
    },
    /// Show what a task and those below it changed
    Diff {
        #[arg(value_parser = parsed::<Id>)]
        id: Id,
    },
    /// Commit what a task and those below it changed in your files, and nothing else
    Commit {
        #[arg(value_parser = parsed::<Id>)]
        id: Id,
        /// The commit's message [default: the agent's]
        #[arg(short, long)]
        message: Option<String>,
    },
    /// Show an approved plan, or add, drop or rewrite tasks that are not merged
    Plan(PlanArgs),
    /// Stop a task, those below it and their processes
    Cancel {
        #[arg(value_parser = parsed::<Id>)]
        id: Id,
    },
}

#[derive(Debug, Args)]
pub(crate) struct PlanArgs {
    /// The run, or any of the plan's tasks
    #[arg(value_parser = parsed::<Id>)]
    pub(crate) id: Id,
    /// Leave out the task that has this id in the plan (repeatable)
    #[arg(long, value_name = "TASK")]
    pub(crate) drop: Vec<String>,
    /// Give a task a new brief, or add one (repeatable)
    #[arg(long, num_args = 2, value_names = ["TASK", "BRIEF"])]
    pub(crate) set: Vec<String>,
    /// Change the whole plan in your editor
    #[arg(long, conflicts_with_all = ["drop", "set", "file"])]
    pub(crate) edit: bool,
    /// Replace it with the plan in this JSON file
    #[arg(long, conflicts_with_all = ["drop", "set"])]
    pub(crate) file: Option<String>,
}

#[derive(Debug, Subcommand)]
pub(crate) enum HostAction {
    /// Register the hooks, the MCP server and the slash commands in this project
    Install {
        /// claude or codex
        #[arg(value_parser = parsed::<Client>)]
        host: Client,
        #[command(flatten)]
        mode: HostMode,
        /// Only show what agents would lose and which files would change
        #[arg(long)]
        dry_run: bool,
    },
    /// Take out what install put in
    Uninstall {
        /// claude or codex
        #[arg(value_parser = parsed::<Client>)]
        host: Client,
    },
}

#[derive(Debug, Clone, Copy, Parser)]
pub(crate) struct HookArgs {
    #[arg(value_parser = parsed::<Client>)]
    pub(crate) host: Client,
    /// Relay it to the task that started this worker
    #[arg(long)]
    pub(crate) worker: bool,
    /// Let input that cannot be read pass, as no tool call waits on this hook
    #[arg(long)]
    pub(crate) never_block: bool,
    #[command(flatten)]
    pub(crate) mode: HostMode,
}

#[derive(Debug, Clone, Copy, Args)]
pub(crate) struct HostMode {
    /// Record what the gate would refuse, and refuse nothing
    #[arg(long)]
    observe: bool,
    /// Make the main thread the orchestrator, which can only delegate
    #[arg(long)]
    orchestrator: bool,
    /// Prove the main thread's work too when it stops, and send it back if that fails
    #[arg(long)]
    verify: bool,
}

impl From<HostMode> for Mode {
    fn from(HostMode { observe, orchestrator, verify }: HostMode) -> Self {
        Self { observe, orchestrator, verify }
    }
}

#[derive(Debug, Args)]
pub(crate) struct RunFlags {
    /// claude[:MODEL], codex[:MODEL], anthropic:ID, openai:ID, ollama:ID, local, local:REPO or the path of a GGUF file
    #[arg(long, value_name = "SPEC", value_parser = parsed::<ModelSpec>)]
    model: Option<ModelSpec>,
    /// Run whatever the sandbox confines without asking, for this request
    #[arg(long)]
    auto: bool,
    /// Trust the settings in this folder's crew/crew.toml
    #[arg(long)]
    trust: bool,
    /// Pause at tokens, dollars, turns, spawns, depth or minutes = N (repeatable)
    #[arg(long, value_name = "KIND=N", value_parser = parsed::<Limit>)]
    limit: Vec<Limit>,
    /// Work in crew/projects/NAME, which is created if it is new
    #[arg(long, value_name = "NAME")]
    project: Option<String>,
    /// When a model is limited or down, wait and go on by itself
    #[arg(long)]
    wait: bool,
}

impl From<RunFlags> for crewbook_app::Flags {
    fn from(RunFlags { model, auto, trust, limit, project, wait }: RunFlags) -> Self {
        let model = model.map(from_here);
        Self { model, auto, trust, limits: limit.into_iter().collect(), project, chat: false, wait }
    }
}

/// On the command line a path starts where the owner is, and elsewhere at the project's top.
pub(crate) fn from_here(spec: ModelSpec) -> ModelSpec {
    match std::path::absolute(&spec.id) {
        Ok(path) if spec.is_file() && path.exists() => {
            ModelSpec { id: path.display().to_string(), ..spec }
        }
        _ => spec,
    }
}

fn parsed<T: FromStr<Err = crewbook_folder::Error>>(typed: &str) -> Result<T, String> {
    // Clap already repeats the value, so only the hint is news.
    typed.parse().map_err(|error: crewbook_folder::Error| error.hint.unwrap_or(error.message))
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    #[test]
    fn the_help_lists_every_command() {
        let first_column =
            HELP.lines().filter_map(|line| line.strip_prefix("  ")?.split("  ").next());
        let mut listed: Vec<&str> = first_column.flat_map(|names| names.split(", ")).collect();
        let cli = Cli::command();
        let shown = cli.get_subcommands().filter(|command| !command.is_hide_set());
        let mut commands: Vec<&str> = shown.map(clap::Command::get_name).collect();
        listed.sort_unstable();
        commands.sort_unstable();
        assert_eq!(listed, commands);
    }
}
