//! What home and a machine say to each other. Only a [`Reply`] and an order's hash enter Temporal.

use std::path::{Path, PathBuf};
use std::time::Duration;

use crewbook_folder::ceilings::Ceilings;
use crewbook_folder::{Context, Error, Hash, Result};
use crewbook_gate::sandbox::{Confinement, Level, hosts};
use crewbook_workplace::Refused;
use crewbook_workplace::process::Finished;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::Store;
use crate::roll::Member;

/// One command, with all that a machine needs to run it.
#[derive(Serialize, Deserialize)]
pub(crate) struct Order {
    pub(crate) script: String,
    pub(crate) setup: Option<String>,
    pub(crate) limit: Duration,
    pub(crate) kept_bytes: usize,
    pub(crate) wants_hosts: bool,
    pub(crate) weakest: Level,
    pub(crate) is_repeatable: bool,
    pub(crate) bounds: Bounds,
    pub(crate) tree: Folder,
    pub(crate) temp: Folder,
    /// Orders that agree on this share a replica.
    pub(crate) replica: Hash,
    /// Orders that agree on this share their build caches.
    pub(crate) cache: Hash,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Folder {
    pub(crate) at_home: PathBuf,
    pub(crate) content: Hash,
}

/// The part of a [`Confinement`] that means the same on another machine. Paths are relative to the
/// tree. The owner's variables, ports and other folders stay at home.
#[derive(Serialize, Deserialize)]
pub(crate) struct Bounds {
    pub(crate) read_only: bool,
    pub(crate) is_tree: bool,
    /// Whether the tree has a `target` that ignores itself, as a worktree is given for Cargo.
    pub(crate) has_build_folder: bool,
    pub(crate) protected: Vec<PathBuf>,
    pub(crate) spared: Vec<PathBuf>,
    pub(crate) network: bool,
    pub(crate) domains: Vec<String>,
    pub(crate) ceilings: Option<Ceilings>,
}

impl Bounds {
    pub(crate) const BUILD_FOLDER: &str = "target";
    pub(crate) const IGNORE_ALL: &[u8] = b"*\n";

    pub(crate) fn of(confinement: &Confinement) -> Self {
        let tree = &confinement.project;
        let inside = |paths: &[PathBuf]| {
            paths
                .iter()
                .filter_map(|path| path.strip_prefix(tree).ok())
                .map(Path::to_owned)
                .collect()
        };
        // There, these would be the machine's own servers.
        let is_loopback = |domain: &&String| {
            ["localhost", "127.0.0.1", "[::1]"].contains(&hosts::split(domain).0)
        };
        let rules = std::fs::read(tree.join(Self::BUILD_FOLDER).join(".gitignore"));
        Self {
            read_only: confinement.read_only,
            is_tree: confinement.is_tree,
            has_build_folder: rules.is_ok_and(|rules| rules == Self::IGNORE_ALL),
            protected: inside(&confinement.protected),
            spared: inside(&confinement.spared),
            network: confinement.network,
            domains: confinement.domains.iter().filter(|d| !is_loopback(d)).cloned().collect(),
            ceilings: confinement.ceilings,
        }
    }
}

/// How a machine ends an activity.
#[derive(Serialize, Deserialize)]
pub(crate) enum Reply {
    /// It had no free slot, and ran nothing.
    Busy,
    /// The hash of a [`Report`].
    Done(Hash),
    /// The hash of the [`Finished`] of `worktrees.setup`. The command did not run.
    SetupFailed(Hash),
    /// The fault is the machine's, and not the command's.
    Failed { why: String, is_the_store: bool, has_begun: bool },
    /// It was told to stop.
    Left { has_begun: bool },
}

/// What came of an order. It names home's paths, and none of the machine's.
#[derive(Serialize, Deserialize)]
pub(crate) struct Report {
    pub(crate) member: Member,
    pub(crate) finished: Finished,
    pub(crate) refused: Refused,
    pub(crate) tree_changes: Hash,
    pub(crate) temp_changes: Hash,
}

pub(crate) async fn put(store: &Store, message: &impl Serialize) -> Result<Hash> {
    store.put(serde_json::to_vec(message).cannot("write a message to the store")?).await
}

pub(crate) async fn get<T: DeserializeOwned>(store: &Store, hash: Hash) -> Result<T> {
    serde_json::from_slice(&store.get(hash).await?).map_err(|cause| {
        Error::failed(format!("the message {hash} in the store cannot be read"))
            .hint("Run the same version of Crewbook on every machine.")
            .caused_by(cause)
    })
}
