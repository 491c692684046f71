//! `memory sweep`.

use std::fs;

use crewbook_folder::task_file::TaskFile;
use crewbook_folder::{Context, Error, Result};
use crewbook_memory::sessions::Sessions;
use crewbook_team::retention;
pub use crewbook_team::retention::{Class, Stale};
use crewbook_team::watch::WriteAccess;

use crate::Crewbook;

impl Crewbook {
    pub fn is_sweep_due(&self) -> bool {
        retention::is_due(&self.opened)
    }

    /// What a sweep would remove.
    pub fn stale(&self, with_transcripts: bool) -> Result<Vec<Stale>> {
        let mut stale = retention::stale(&self.opened, |run| self.is_driven(run))?;
        if with_transcripts
            && let Some(sessions) = Sessions::find(self.project(), &self.opened.config.memory)?
        {
            stale.extend(retention::stale_transcripts(self.project(), &sessions)?);
        }
        Ok(stale)
    }

    /// Removes those of `confirmed` that are still stale, and gives them.
    pub fn sweep(&self, confirmed: &[Stale]) -> Result<Vec<Stale>> {
        let _access = WriteAccess::try_take(&self.opened)?
            .ok_or_else(|| Error::failed("agents are at work").hint("Sweep when they are done."))?;
        let confirmed: std::collections::HashSet<_> =
            confirmed.iter().map(|stale| (stale.class as u8, &stale.path)).collect();
        let mut stale =
            self.stale(confirmed.iter().any(|(class, _)| *class == Class::Transcript as u8))?;
        stale.retain(|stale| confirmed.contains(&(stale.class as u8, &stale.path)));
        for run in stale.iter().filter_map(|stale| stale.abandons) {
            self.opened.with_journal(|journal| {
                let events = crewbook_team::inbox::cancellation(journal.run(run)?, run);
                let cancelled: Vec<_> = events.iter().map(|event| event.task).collect();
                if !events.is_empty() {
                    journal.commit(run, events)?;
                }
                // Cancelling has moved their files among the completed ones.
                for task in
                    journal.run(run)?.tasks.iter().filter(|task| cancelled.contains(&task.id))
                {
                    let _ = fs::remove_file(self.project().path(TaskFile::path(task)));
                }
                Ok(())
            })?;
        }
        for Stale { path, class, .. } in stale.iter().filter(|stale| stale.abandons.is_none()) {
            let path = self.project().path(path);
            fs::remove_file(&path).cannot(format_args!("remove {}", path.display()))?;
            if *class == Class::Backup {
                let _ = path
                    .ancestors()
                    .skip(1)
                    .take_while(|folder| !folder.ends_with("backups"))
                    .try_for_each(fs::remove_dir);
            }
        }
        self.opened.tidy().map(|()| stale)
    }
}
