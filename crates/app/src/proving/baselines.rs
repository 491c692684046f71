//! How checks fared on trees that they have met, so that none is run twice on the same base.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crewbook_folder::config::Check;
use crewbook_folder::{Hash, Id};
use crewbook_proof::{Baseline, Origin, Trial};
use serde::{Deserialize, Serialize};

use super::Bench;

/// The machine changes too, and no hash of a tree shows that.
const KEPT_FOR: Duration = Duration::from_hours(7 * 24);

/// They are in the user's cache, where no command can write. One that is lost only costs time.
pub(super) struct Baselines<'a> {
    pub(super) bench: Bench<'a>,
    /// The run, or the one use of `verify`.
    pub(super) work: Id,
    /// Where its result is checked.
    pub(super) place: Place,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) enum Place {
    Checkout,
    Worktree,
    Mirror,
}

#[derive(Serialize, Deserialize)]
struct Kept {
    trial: Trial,
    work: Id,
    place: Place,
}

impl Baselines<'_> {
    /// `tree` names its files.
    pub(super) fn get(&self, check: &Check, tree: &str) -> Option<Baseline> {
        let file = self.file(check, tree);
        let kept: Kept = serde_json::from_slice(&fs::read(&file).ok()?).ok()?;
        let origin = match kept.work == self.work {
            true => self.origin(kept.place),
            // Only this work's own run can show that it ran out of time, or could not run.
            false if kept.trial.is_telling() && !is_stale(&file) => Origin::Earlier,
            false => return None,
        };
        Some(Baseline { trial: kept.trial, origin })
    }

    pub(super) fn put(&self, check: &Check, tree: &str, trial: &Trial, place: Place) -> Baseline {
        let (file, kept) =
            (self.file(check, tree), Kept { trial: trial.clone(), work: self.work, place });
        let folder = self.folder();
        let old = fs::read_dir(&folder).into_iter().flatten().flatten().map(|entry| entry.path());
        old.filter(|file| is_stale(file)).for_each(|file| _ = fs::remove_file(file));
        let draft = file.with_extension(Id::random().as_str());
        let _ = fs::create_dir_all(&folder)
            .and_then(|()| fs::write(&draft, serde_json::json!(kept).to_string()))
            .and_then(|()| fs::rename(&draft, file));
        Baseline { trial: kept.trial, origin: self.origin(place) }
    }

    fn origin(&self, place: Place) -> Origin {
        if place == self.place { Origin::Alike } else { Origin::Elsewhere }
    }

    fn folder(&self) -> PathBuf {
        let project = Hash::of(self.bench.project.root().as_os_str().as_encoded_bytes());
        self.bench.machine.cache.join(format!("baselines/{project:.16}"))
    }

    fn file(&self, Check { command, report, .. }: &Check, tree: &str) -> PathBuf {
        let (settings, path) = (&self.bench.config.sandbox, self.bench.machine.variable("PATH"));
        let version = env!("CARGO_PKG_VERSION");
        // What a machine says of the base must excuse no failure in a proof that is kept at home.
        let fleet = self.bench.config.machines.as_ref().filter(|_| self.bench.uses_fleet());
        let key = (version, tree, command, report, settings, path, fleet);
        let key = Hash::of(format!("{key:?}"));
        self.folder().join(format!("{key:.32}"))
    }
}

fn is_stale(file: &Path) -> bool {
    let age = file.metadata().and_then(|file| file.modified()).map(|time| time.elapsed());
    matches!(age, Ok(Ok(age)) if age > KEPT_FOR)
}
