//! The arguments of `agents` and `audit`.

use clap::{Args, Subcommand};
use crewbook_folder::Id;

use super::{RunFlags, parsed};

#[derive(Debug, Subcommand)]
pub(crate) enum AgentAction {
    /// Have HR draft a profile and the auditor review it, for you to approve
    Hire {
        /// What the new agent is to do
        #[arg(required_unless_present_any = ["from", "template"])]
        need: Vec<String>,
        /// Start from a ready profile: academic-writer or synthesiser
        #[arg(long, value_name = "NAME", conflicts_with = "from")]
        template: Option<String>,
        /// Take this profile through the same review
        #[arg(long, value_name = "FILE")]
        from: Option<String>,
        #[command(flatten)]
        flags: RunFlags,
    },
    /// Move an agent's profile and memory to crew/archive
    Retire { name: String },
    /// Add a department
    Department {
        #[command(subcommand)]
        action: DepartmentAction,
    },
    /// Show results by agent, model and week, and before and after each rule
    Stats {
        /// Print every episode as JSON Lines
        #[arg(long)]
        export: bool,
    },
    /// Give a task your own score, from 1 to 5
    Score {
        #[arg(value_parser = parsed::<Id>)]
        task: Id,
        score: f64,
    },
    /// Have HR study weak episodes and propose changes
    Improve {
        /// An agent or a department [default: the agent with the most]
        name: Option<String>,
        #[command(flatten)]
        flags: RunFlags,
    },
}

#[derive(Debug, Subcommand)]
pub(crate) enum DepartmentAction {
    /// Propose a head, a playbook and a rubric
    Add {
        name: String,
        /// research, architecture, build, design, qa, growth, reporting, tracker-sync or blank [default: by its name]
        #[arg(long)]
        template: Option<String>,
        /// An agent to take in (repeatable)
        #[arg(long, value_name = "AGENT", value_delimiter = ',')]
        member: Vec<String>,
        /// An MCP server in .mcp.json, for its head to use
        #[arg(long, value_name = "NAME")]
        server: Option<String>,
    },
}

#[derive(Debug, Args)]
pub(crate) struct AuditArgs {
    /// List every finding, and not only the first of each rule
    #[arg(long)]
    pub(crate) all: bool,
    /// Show which rule was held against which file
    #[arg(long)]
    pub(crate) matrix: bool,
    /// Also have the auditor agent look, which calls a model
    #[arg(long)]
    pub(crate) deep: bool,
    /// Have a second agent dispute each of the auditor's findings
    #[arg(long, requires = "deep")]
    pub(crate) challenge: bool,
    /// A domain or research brief for the auditor (repeatable)
    #[arg(long, value_name = "FILE", requires = "deep")]
    pub(crate) evidence: Vec<String>,
    #[command(flatten)]
    pub(crate) flags: RunFlags,
    #[command(subcommand)]
    pub(crate) action: Option<AuditAction>,
}

#[derive(Debug, Subcommand)]
pub(crate) enum AuditAction {
    /// Accept a finding, in crew/waivers.toml
    Waive {
        #[arg(value_parser = parsed::<Id>)]
        id: Id,
        /// Why it is acceptable
        #[arg(long)]
        reason: String,
    },
}
