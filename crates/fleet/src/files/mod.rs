//! Folders that travel by hash.
//!
//! At home a [`Sender`] stores a folder as a tree. On a machine a [`Replica`] is made to hold that
//! tree, and after a command stores what differs, as a tree too. [`bring_home`] applies that one.
//!
//! `tree` is the format and its limits. `walk` lists a folder, by the rules in `ignoring`, and
//! `upload` stores the listing. `download` fetches and verifies a tree, and `apply` writes it.

mod apply;
mod download;
mod homecoming;
mod ignoring;
mod replica;
mod sender;
#[cfg(test)]
mod tests;
mod tree;
mod upload;
mod walk;

use std::sync::{Mutex, MutexGuard, PoisonError};

use crewbook_folder::{Context, Result};

pub use self::homecoming::bring_home;
pub use self::replica::Replica;
pub use self::sender::Sender;

/// How many requests to the store are under way at once.
const CONCURRENT: usize = 16;

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(work).await.cannot("work on the files")?
}

/// All that is locked here is a cache, which a panic leaves usable.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
