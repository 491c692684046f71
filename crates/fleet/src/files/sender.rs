//! Home's side: stores a folder as a tree.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use crewbook_folder::{Context, Error, Hash, Result, dotenv};
use crewbook_gate::PathResolver;
use futures_util::future::try_join;

use super::ignoring::{Repository, Rules};
use super::tree::Listing;
use super::upload::{Changed, Uploader};
use super::walk::{Purpose, StatCache, Walk};
use super::{blocking, lock};
use crate::Store;

/// How often a folder is listed again when a file changes under the sender's hands.
const RETRIES: usize = 2;

/// Keep it, since it remembers what it has read and stored.
///
/// A file may have 2 GiB, and a tree 16 GiB and 500,000 paths.
pub struct Sender {
    uploader: Uploader,
    roots: Arc<Mutex<HashMap<PathBuf, Arc<Mutex<Source>>>>>,
}

/// What is remembered of one root.
#[derive(Default)]
struct Source {
    stats: StatCache,
    repository: Repository,
}

impl Sender {
    pub fn new(store: Store) -> Self {
        Self { uploader: Uploader::new(store), roots: Arc::default() }
    }

    /// Leaves out `.git`, what git ignores and does not track, and the `hidden` paths, which are
    /// absolute or from `root`.
    pub async fn send(&self, root: &Path, hidden: &[PathBuf]) -> Result<Hash> {
        let hidden = Arc::<[PathBuf]>::from(hidden);
        self.send_listed(root, move |source, root| source.list(root, &hidden)).await
    }

    /// Leaves out only `.git`.
    pub async fn send_all(&self, root: &Path) -> Result<Hash> {
        self.send_listed(root, Source::list_all).await
    }

    async fn send_listed(
        &self,
        root: &Path,
        list: impl Fn(&mut Source, &Path) -> Result<(Listing, Rules)> + Clone + Send + 'static,
    ) -> Result<Hash> {
        let mut retries = 0..RETRIES;
        loop {
            let (roots, top, list) = (self.roots.clone(), root.to_owned(), list.clone());
            let listed = blocking(move || {
                let source = {
                    let mut roots = lock(&roots);
                    roots.retain(|root, _| root.exists());
                    roots.entry(top.clone()).or_default().clone()
                };
                list(&mut lock(&source), &top)
            });
            let ((listing, rules), ()) = try_join(listed, self.uploader.store.check()).await?;
            match self.uploader.upload(root, listing, rules).await {
                Err(error) if Changed::is_cause_of(&error) && retries.next().is_some() => {}
                sent => return sent,
            }
        }
    }
}

impl Source {
    fn list(&mut self, root: &Path, hidden: &[PathBuf]) -> Result<(Listing, Rules)> {
        let real = root.canonicalize().cannot(format_args!("read {}", root.display()))?;
        let hides_dotenv = hidden.iter().any(|path| path.ends_with(PathResolver::DOTENV_FILES));
        let hidden = inside(root, &real, hidden)?;
        self.repository.refresh(&real)?;
        let walk = Walk {
            root,
            purpose: Purpose::Send,
            rules: Some(&Rules { outer: self.repository.outer_rules(), ..Rules::default() }),
            is_tracked: &|path| self.repository.tracked.contains(path),
            is_hidden: &|path| {
                hidden.iter().any(|secret| secret == path)
                    || hides_dotenv && dotenv::is_one(&root.join(path))
            },
        };
        walk.run(&mut self.stats)
    }

    fn list_all(&mut self, root: &Path) -> Result<(Listing, Rules)> {
        let (is_tracked, is_hidden) = (&|_: &_| false, &|_: &_| false);
        Walk { root, purpose: Purpose::Send, rules: None, is_tracked, is_hidden }
            .run(&mut self.stats)
    }
}

/// The hidden paths in `root`, from there. Where one is a link, what it leads to is hidden too.
fn inside(root: &Path, real_root: &Path, hidden: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for path in hidden.iter().map(|path| root.join(path)) {
        for path in path.canonicalize().into_iter().chain([path]) {
            if real_root.starts_with(&path) {
                let message = format!("{} is hidden, so it cannot be sent", root.display());
                return Err(Error::failed(message).hint("Check `sandbox.hidden`."));
            }
            let tops = [root, real_root].into_iter();
            found.extend(tops.filter_map(|top| Some(path.strip_prefix(top).ok()?.to_owned())));
        }
    }
    found.dedup();
    Ok(found)
}
