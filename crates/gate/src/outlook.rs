use crewbook_folder::RelPath;
use crewbook_folder::run::Status;

/// Where a task stands, from which the calls that a small model is offered follow.
#[derive(Debug, Clone, Default)]
pub struct Outlook {
    pub brief: String,
    /// The existing files that the brief names, besides the outputs.
    pub inputs: Vec<RelPath>,
    pub outputs: Vec<RelPath>,
    /// The outputs that this task and those below it have yet to write.
    pub unwritten: Vec<RelPath>,
    /// The agents that could take the task over, and have not tried.
    pub agents: Vec<String>,
    pub delegated: usize,
    /// How a delegated task ended that was not done, if no later one made up for it.
    pub setback: Option<Status>,
    /// Whether the task has read only part of a source.
    pub partly_read: bool,
}
