//! The team tools.
//!
//! A type that is not `Deserialize` only says what is asked for. Its tool reads more loosely, into
//! a type of the crate that acts on it.

use schemars::JsonSchema;
use serde::Deserialize;

/// Give a task to an agent on your roster. The result is its signal, once it has ended. Calls in
/// one reply run in parallel if their outputs differ.
#[derive(Deserialize, JsonSchema)]
pub struct Delegate {
    pub agent: String,
    /// The goal, the inputs and what a good result is
    pub brief: String,
    /// Files that it must write
    #[serde(default)]
    pub outputs: Vec<String>,
    /// Its summary, if it ends done, is your whole answer
    #[serde(default, rename = "final")]
    pub is_final: bool,
    /// Unrelated to the turns that it remembers
    #[serde(default)]
    pub fresh: bool,
}

/// Search earlier conversations and tasks, the team's memory and the project's documents.
#[derive(Deserialize, JsonSchema)]
pub struct Search {
    pub query: String,
    #[serde(rename = "in")]
    #[schemars(extend("enum" = ["sessions", "tasks", "memory", "projects", "documents"]))]
    pub kind: Option<String>,
    pub agent: Option<String>,
    /// YYYY-MM-DD
    pub since: Option<String>,
    pub until: Option<String>,
}

/// Find a symbol, module or HTTP route in the code, or what is known of an error. Cheaper than a
/// search, and says what to do next.
#[derive(Default, Deserialize, JsonSchema)]
pub struct Brief {
    pub query: String,
}

/// Propose one lasting rule or lesson for an agent's memory, such as the owner's correction. The
/// owner decides later.
#[derive(JsonSchema)]
pub struct Propose {
    pub text: String,
    /// Or "team" for all
    pub agent: Option<String>,
    #[schemars(extend("enum" = ["instruction", "lesson", "pattern", "gitignore"]))]
    pub kind: Option<String>,
    /// The words of an outdated entry
    pub replaces: Option<String>,
}

/// Propose a change to a governed file, for the owner to approve. Give old_string and new_string,
/// or content, or delete. A glob as file_path makes it a sweep, which needs a dry run first.
#[derive(JsonSchema)]
pub struct ProposeChange {
    pub file_path: String,
    pub old_string: Option<String>,
    pub new_string: Option<String>,
    /// The whole file
    pub content: Option<String>,
    pub delete: Option<bool>,
    pub dry_run: Option<bool>,
    pub reason: String,
    /// A risk that the owner should know of
    pub concern: Option<String>,
}

/// On a long task, save where you are. If you are interrupted, this is all that you will remember.
#[derive(Deserialize, JsonSchema)]
pub struct Progress {
    #[schemars(with = "u32")]
    pub percent: f64,
    #[serde(default)]
    #[schemars(!default)]
    pub notes: String,
    #[serde(default)]
    #[schemars(!default)]
    pub next_step: String,
}

/// Ask the owner something that only they can decide. Work stops until they answer.
#[derive(Deserialize, JsonSchema)]
pub struct AskOwner {
    #[serde(alias = "text")]
    pub question: String,
}

/// End your task. Crewbook checks the work before it accepts done. The owner reads your summary
/// word for word.
#[derive(JsonSchema)]
pub struct Finish {
    #[schemars(extend("enum" = ["done", "blocked", "needs-review"]))]
    pub signal: String,
    pub summary: String,
    /// Files that you produced
    pub artifacts: Option<Vec<String>>,
    pub blockers: Option<Vec<String>>,
    /// True only if no test fails
    pub tests_pass: Option<bool>,
    /// Tests that are wrong, or that the request makes you change. The owner decides
    pub wrong_tests: Option<Vec<WrongTest>>,
    /// Files that the request or your summary names, and that do not exist
    pub absent: Option<Vec<String>>,
    pub debrief: Debrief,
}

#[derive(JsonSchema)]
pub struct WrongTest {
    pub test: String,
    pub reason: String,
}

#[derive(JsonSchema)]
pub struct Debrief {
    pub task: String,
    pub discovered: String,
    pub patterns: String,
    pub next_time: String,
}

/// Needed with done
#[derive(JsonSchema)]
pub struct Plan {
    pub tasks: Vec<PlannedTask>,
}

#[derive(JsonSchema)]
pub struct PlannedTask {
    pub id: String,
    pub brief: String,
    /// The ids of the tasks that it needs
    pub after: Option<Vec<String>>,
    /// The files that it changes
    pub files: Option<Vec<String>>,
    pub check: Option<String>,
}
