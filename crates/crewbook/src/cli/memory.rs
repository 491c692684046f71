//! The arguments of `search`, `sessions` and `memory`.

use std::path::PathBuf;

use clap::{Args, Subcommand, ValueEnum};
use crewbook_app::search::Search;
use crewbook_folder::proposal::Shelf;
use crewbook_folder::spec::ModelSpec;
use crewbook_memory::search::Kind;
use jiff::civil::Date;

use super::parsed;

#[derive(Debug, Args)]
pub(crate) struct SearchArgs {
    /// Plain words. No character is special. Put -- before a query that starts with a dash
    #[arg(required = true)]
    query: Vec<String>,
    /// Only sessions, tasks, memory, projects or documents (repeatable)
    #[arg(long = "in", value_name = "KIND", value_delimiter = ',', value_parser = parsed::<Kind>)]
    kinds: Vec<Kind>,
    /// Only this agent's tasks, memory and conversations
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// Only from this day on
    #[arg(long, value_name = "YYYY-MM-DD")]
    since: Option<Date>,
    /// Only up to this day
    #[arg(long, value_name = "YYYY-MM-DD")]
    until: Option<Date>,
    /// How many hits to show
    #[arg(long, value_name = "N", default_value_t = 10)]
    limit: usize,
    /// Also search by meaning, with a local model
    #[arg(long)]
    semantic: bool,
    /// Have a second local model reorder the best hits
    #[arg(long)]
    rerank: bool,
}

impl From<SearchArgs> for Search {
    fn from(
        SearchArgs { query, kinds, agent, since, until, limit, semantic, rerank }: SearchArgs,
    ) -> Self {
        Self { text: query.join(" "), kinds, agent, since, until, limit, semantic, rerank }
    }
}

#[derive(Debug, Subcommand)]
pub(crate) enum SessionAction {
    /// List the conversations
    List {
        /// Only those that cite this task, lesson, claim or id of your own
        #[arg(long, value_name = "ID")]
        cites: Option<String>,
    },
    /// Show a conversation's page
    Show {
        /// Its id, its page's number or its transcript's name
        name: String,
        /// Show every message too
        #[arg(long)]
        messages: bool,
    },
    /// Read Claude Code's and Codex's transcripts
    Import {
        /// Files or folders [default: this project's history]
        paths: Vec<PathBuf>,
    },
    /// Have a model extend a conversation's page from what is new in it
    Save {
        /// [default: the latest]
        name: Option<String>,
        /// The model to use
        #[arg(long, value_name = "SPEC", value_parser = parsed::<ModelSpec>)]
        model: Option<ModelSpec>,
    },
    /// Remove a conversation, and never capture it again
    Forget {
        /// Its id, its page's number or its transcript's name
        name: String,
    },
}

#[derive(Debug, Subcommand)]
pub(crate) enum MemoryAction {
    /// Add an entry
    Add {
        /// What to remember, in quotes. An agent's name may come before it
        #[arg(required = true)]
        text: Vec<String>,
        /// Whose memory [default: the whole team's]
        #[arg(long, value_name = "NAME")]
        agent: Option<String>,
        /// The section that it goes under
        #[arg(long, value_enum, default_value_t = Section::Instruction)]
        kind: Section,
    },
    /// Show what an agent remembers, or all of them
    Show { agent: Option<String> },
    /// Reword an entry
    Edit {
        /// The entry's id, which `memory show` lists, or its words
        id: String,
        /// The new text [default: open the entry in your editor]
        text: Vec<String>,
    },
    /// Remove an entry
    Remove {
        /// The entry's id, which `memory show` lists, or its words
        id: String,
    },
    /// Offer Claude Code's own memory of this project as candidates
    Import {
        /// Also switch that memory off, in .claude/settings.json
        #[arg(long)]
        switch_off: bool,
    },
    /// Show which old records would go, and remove them once you confirm
    Sweep {
        /// Remove them without asking
        #[arg(long, short)]
        yes: bool,
        /// Also the clients' own transcripts, where they are fully captured
        #[arg(long)]
        transcripts: bool,
    },
}

#[derive(Debug, Clone, Copy, ValueEnum)]
pub(crate) enum Section {
    Instruction,
    Lesson,
    Pattern,
}

impl From<Section> for Shelf {
    fn from(section: Section) -> Self {
        Self::ALL[section as usize]
    }
}
