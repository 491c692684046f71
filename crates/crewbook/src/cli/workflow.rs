//! The arguments of `workflow`.

use clap::Subcommand;

use super::RunFlags;

#[derive(Debug, Subcommand)]
pub(crate) enum WorkflowAction {
    /// List the workflows and their triggers
    List,
    /// Show how each step is understood, and what is wrong
    Check {
        /// Its name or its file
        workflow: String,
    },
    /// Print the steps as a Mermaid graph
    Graph {
        /// Its name or its file
        workflow: String,
    },
    /// Write a page to start from
    New { name: String },
    /// Run a workflow
    Run {
        /// Its name or its file
        workflow: String,
        /// A value for each [PLACEHOLDER]
        #[arg(value_name = "KEY=VALUE")]
        values: Vec<String>,
        /// Show what each step would be told, and call no model
        #[arg(long)]
        dry_run: bool,
        /// Run only this step
        #[arg(long, value_name = "N")]
        step: Option<usize>,
        /// Also do the files that have not changed since an earlier run
        #[arg(long)]
        all: bool,
        #[command(flatten)]
        flags: RunFlags,
    },
}
