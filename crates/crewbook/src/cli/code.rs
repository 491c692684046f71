//! The arguments of `brain` and `index`.

use std::path::PathBuf;

use clap::{Args, Subcommand};
use crewbook_memory::brain::{Entry, State, Type};

use super::parsed;

#[derive(Debug, Subcommand)]
pub(crate) enum IndexAction {
    /// Count the files that are fresh, changed, missing and new
    Status,
    /// List the HTTP routes
    Routes,
}

#[derive(Debug, Subcommand)]
pub(crate) enum BrainAction {
    /// Record a solved problem
    Add(Box<NewEntry>),
    /// List the entries and their states
    List,
    /// Show an entry
    Show { id: String },
    /// Say that an entry holds for the code as it is now
    Verify { id: String },
    /// Say that a newer entry takes this one's place
    Supersede { id: String, by: String },
    /// Say that an entry is wrong, so that it is never captured again
    Reject {
        id: String,
        /// Why
        #[arg(long, default_value = "")]
        reason: String,
    },
    /// Read a file of lessons, or a folder of incident notes
    Import { path: PathBuf },
}

#[derive(Debug, Args)]
pub(crate) struct NewEntry {
    /// bug-fix, feature, pattern, decision, optimization or refactor
    #[arg(long = "type", value_name = "T", default_value = "bug-fix", value_parser = parsed::<Type>)]
    kind: Type,
    /// What was wrong, or wanted
    #[arg(long, value_name = "P", allow_hyphen_values = true)]
    problem: String,
    /// What worked
    #[arg(long, value_name = "S", allow_hyphen_values = true)]
    solution: String,
    /// The error, with its stack
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    error: Option<String>,
    /// Why it happened
    #[arg(long, value_name = "TEXT")]
    root_cause: Option<String>,
    /// Something that did not work (repeatable)
    #[arg(long, value_name = "TEXT")]
    failed: Vec<String>,
    /// What to take from it
    #[arg(long, value_name = "TEXT")]
    lesson: Option<String>,
    /// Files that it cites. It turns stale when one changes
    #[arg(long, value_name = "PATH", num_args = 1..)]
    file: Vec<String>,
    /// You know that it works
    #[arg(long)]
    verified: bool,
}

impl From<NewEntry> for Entry {
    fn from(new: NewEntry) -> Self {
        let mut entry = Self::new(new.kind.0, &new.problem, &new.solution, "the owner");
        [entry.error, entry.root_cause, entry.lesson] =
            [new.error, new.root_cause, new.lesson].map(Option::unwrap_or_default);
        entry.failed_approaches = new.failed.join("\n");
        entry.files = new.file.into_iter().map(|file| (file, String::new())).collect();
        entry.state = if new.verified { State::Verified } else { State::Candidate };
        entry
    }
}
