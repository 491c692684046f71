//! From an issue to a pull request, through the owner's own `gh` and `git`.
//!
//! An [`Issue`] is read before its run starts. Its text is a stranger's, so it is never part of the
//! request: it is attached to the run as fenced data. The run ends with a branch in the inbox. A
//! [`Submission`] is all that approving it with `--pr` would send, and is put together offline.
//!
//! No agent and no tool call reaches this module.

mod address;
mod gh;
mod issue;
mod markdown;
mod page;
mod remotes;
mod secrets;
mod submission;
mod submit;

use crewbook_folder::note::NoteKey;
use crewbook_folder::run::Run;
use serde::{Deserialize, Serialize};

use self::address::Address;
pub use self::issue::Issue;
pub use self::submission::Submission;
pub use self::submit::Submitted;

/// On a run's first task.
const SOURCE: NoteKey<Source> = NoteKey::new("issue");

/// The issue or the pull request that a run works on.
#[derive(Debug, Clone, Serialize, Deserialize)]
struct Source {
    /// The remote whose repository has it.
    remote: String,
    address: Address,
    number: u64,
    title: String,
    default_branch: String,
    /// Of a pull request.
    head: Option<Head>,
}

/// Where a pull request's commits are.
#[derive(Debug, Clone, Serialize, Deserialize)]
struct Head {
    remote: String,
    branch: String,
}

/// What else can be done with the branch of a run that works on an issue.
pub(crate) fn alternative(run: &Run) -> Option<String> {
    let Source { number, head, .. } = run.root().note(&SOURCE)?;
    Some(match head {
        Some(_) => format!("push it to #{number}"),
        None => format!("open a pull request for #{number}"),
    })
}
