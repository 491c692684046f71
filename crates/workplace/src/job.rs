//! What crosses the seam.

use std::collections::BTreeSet;
use std::time::Duration;

use crewbook_folder::Id;
use crewbook_folder::change::Change;
use crewbook_gate::sandbox::Confinement;
use serde::{Deserialize, Serialize};

use crate::process::{Finished, KEPT_BYTES};

/// One command to run.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Job {
    pub script: String,
    /// Its `project` is the tree that the command runs in.
    pub confinement: Confinement,
    pub limit: Duration,
    /// How much of each end of its output is kept.
    pub kept_bytes: usize,
    /// The task whose background servers it can reach. A check has none.
    pub task: Option<Id>,
    /// Gives it the proxy although no host is allowed, to learn which hosts it wants.
    pub wants_hosts: bool,
    /// Stands in for this machine's closed servers, to learn which ports it wants.
    pub wants_ports: bool,
}

impl Job {
    pub fn new(script: &str, confinement: Confinement, limit: Duration) -> Self {
        let script = script.to_owned();
        Self {
            script,
            confinement,
            limit,
            kept_bytes: KEPT_BYTES,
            task: None,
            wants_hosts: false,
            wants_ports: false,
        }
    }
}

/// How a job ended.
#[derive(Debug, Serialize, Deserialize)]
pub struct Ran {
    pub finished: Finished,
    /// Empty if its tree was not watched.
    pub changes: Vec<Change>,
    pub refused: Refused,
}

/// What the sandbox was seen to turn away. Unlike the output, this is not the command's own word.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Refused {
    /// By the proxy, in the form of `sandbox.domains`.
    pub hosts: BTreeSet<String>,
    /// By the stand-ins of [`Job::wants_ports`].
    pub ports: BTreeSet<u16>,
    /// Whether a connection to its own loopback found nothing there.
    pub loopback: bool,
}
