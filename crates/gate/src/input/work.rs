//! The work tools, which have Claude Code's names and fields.

use crewbook_folder::Replacement;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

/// Read text, a PDF, an office file, an EPUB or a notebook, or look at an image. Long files come in
/// parts, and the last line says how much you have read.
#[derive(Deserialize, JsonSchema)]
pub struct Read {
    /// Relative to the project
    pub file_path: String,
    #[serde(flatten)]
    pub selection: Selection,
    /// Show a PDF's pages as pictures
    pub image: Option<bool>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
pub struct Selection {
    /// The first line, counted from 1
    pub offset: Option<usize>,
    /// How many lines
    pub limit: Option<usize>,
    /// Where to go on in a line that is longer than a part, in characters from 0.
    #[schemars(skip)]
    pub column: Option<usize>,
    /// For a PDF: "3" or "3-7"
    #[schemars(with = "Option<String>")]
    pub pages: Option<Value>,
}

/// Create a file, or replace all of one that you have read. For a .docx or .pdf, give Markdown.
#[derive(Deserialize, JsonSchema)]
pub struct Write {
    pub file_path: String,
    pub content: String,
}

/// Replace exact text in a text or .docx file. old_string must occur once, unless replace_all is set. Leave out
/// Read's line numbers.
#[derive(Deserialize, JsonSchema)]
pub struct Edit {
    pub file_path: String,
    #[serde(flatten)]
    pub replacement: Replacement,
    /// In a .docx, make it a tracked change
    #[serde(default)]
    pub tracked: bool,
}

/// List the files that match a pattern such as **/*.rs. Ignored files are left out.
#[derive(Deserialize, JsonSchema)]
pub struct Glob {
    pub pattern: String,
    /// The folder to look in
    pub path: Option<String>,
    #[serde(flatten)]
    #[schemars(skip)]
    pub paging: Paging,
}

/// Search text and documents, line by line, for a regular expression.
#[derive(Deserialize, JsonSchema)]
pub struct Grep {
    pub pattern: String,
    /// A file or folder
    pub path: Option<String>,
    pub glob: Option<String>,
    pub output_mode: Option<OutputMode>,
    /// Ignore case
    #[serde(rename = "-i", default)]
    pub ignore_case: bool,
    #[serde(rename = "-A")]
    #[schemars(skip)]
    pub after: Option<usize>,
    #[serde(rename = "-B")]
    #[schemars(skip)]
    pub before: Option<usize>,
    /// Lines of context
    #[serde(rename = "-C", alias = "context")]
    pub around: Option<usize>,
    #[serde(flatten)]
    pub paging: Paging,
    /// For a PDF: "3" or "3-7"
    #[schemars(with = "Option<String>")]
    pub pages: Option<Value>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum OutputMode {
    Content,
    FilesWithMatches,
    Count,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
pub struct Paging {
    pub head_limit: Option<usize>,
    #[serde(default)]
    pub offset: usize,
}

/// Run a bash command in the project's folder, in a sandbox with no network. Git can read but not
/// commit. What it starts ends with the call, unless run_in_background. $TMPDIR lasts for your task.
#[derive(Deserialize, JsonSchema)]
pub struct Bash {
    pub command: String,
    /// Milliseconds: 120000 by default, 600000 at most
    pub timeout: Option<u64>,
    /// For a dev server: it runs until your task ends, and writes only to folders that git ignores.
    /// The same command again restarts it
    pub run_in_background: Option<bool>,
    /// Hosts to ask the owner for. An installer's usual registry needs no mention
    pub hosts: Option<Vec<String>>,
    /// It needs hosts that you cannot name. The owner is asked for those that it tries
    pub network: Option<bool>,
}

/// Fetch a web page or PDF as text. Long ones come in parts.
#[derive(Deserialize, JsonSchema)]
pub struct WebFetch {
    pub url: String,
    #[serde(flatten)]
    pub selection: Selection,
}

/// Search the web. Fetch a result before you cite it.
#[derive(Deserialize, JsonSchema)]
pub struct WebSearch {
    pub query: String,
}

/// Load the instructions of a skill that your briefing lists.
#[derive(Default, Deserialize, JsonSchema)]
pub struct Skill {
    #[serde(alias = "name", alias = "command")]
    pub skill: String,
    #[serde(default)]
    pub args: String,
}
