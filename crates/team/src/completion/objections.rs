//! What can be held against "done" without running anything.

use std::collections::BTreeSet;

use crewbook_folder::profile::Tier;
use crewbook_folder::run::{Run, Status, Task};
use crewbook_folder::{RelPath, blobs, pattern, text};

use super::{Claim, Completion, lack};
use crate::checks::Standing;
use crate::{mentions, setbacks};

impl Completion<'_> {
    pub(super) fn objections(&self, run: &Run, task: &Task, claim: &Claim) -> Vec<String> {
        let project = self.opened().workplace();
        let mut found: Vec<String> =
            task.order.outputs.iter().filter_map(|path| lack(project, path)).collect();
        found.extend(self.misshapen(run, task));
        let changed = |path: &RelPath| {
            run.edits.iter().flat_map(|edit| &edit.changes).any(|change| change.path == *path)
        };
        for artifact in claim.artifacts.iter().filter(|artifact| !artifact.contains("://")) {
            let path = project.locate(artifact.trim());
            if !path.is_some_and(|path| {
                project.path(&path).exists() || changed(&path) || task.order.outputs.contains(&path)
            }) {
                found.push(format!(
                    "the artifact {} is not a file in the project",
                    text::headline(artifact, 200)
                ));
            }
        }
        if claim.summary.trim().is_empty() {
            found.push("the summary is empty".to_owned());
        }
        let empty = claim
            .debrief
            .fields()
            .into_iter()
            .filter(|(_, text)| text.trim().is_empty() && !claim.plain);
        found.extend(empty.map(|(field, _)| format!("the debrief's `{field}` is empty")));
        // A later task may have ruined what an earlier one delivered.
        let is_said_absent = |path: &RelPath| {
            claim.absent.iter().any(|absent| project.locate(absent.trim()).as_ref() == Some(path))
        };
        for path in self.delivered(run) {
            // Plain text has no field in which to say so.
            let is_said_gone = claim.plain
                && pattern!(r"(?i)\b(?:delet|remov|renam|mov|merg|replac)(?:e|ing)")
                    .is_match(&claim.summary);
            let is_promised = mentions::names(&claim.summary, path.as_str())
                && !is_said_absent(path)
                && !is_said_gone;
            found
                .extend(lack(project, path).filter(|_| project.path(path).exists() || is_promised));
        }
        if run.edits.iter().all(|edit| edit.changes.is_empty() || edit.is_by_check()) {
            let mut invented = self.absent_files(run, task);
            // One that could have written the file must account for it, however it words its summary.
            let could_write = self.agent.can_write() && self.agent.tier != Tier::ReadMostly;
            invented.retain(|path| !is_said_absent(path));
            found.extend(invented.iter().filter_map(|path| {
                let who = if mentions::names(&claim.summary, path.as_str()) {
                    "the summary speaks of"
                } else {
                    could_write.then_some("the request names")?
                };
                Some(format!("{who} {path}, which does not exist and is not listed in `absent`"))
            }));
        }
        // The doubts of one that is held back come up through its receipt.
        let failed =
            setbacks(run, self.task).into_iter().filter(|child| !Standing::holds_back(child));
        found.extend(failed.map(|child| match child.status {
            Status::Done => {
                format!("the work of {} in task {} did not pass", child.order.agent, child.id)
            }
            status => format!("the task {} of {} ended {status}", child.id, child.order.agent),
        }));
        found
    }

    /// The outputs of the tasks below this one that are done.
    pub(super) fn delivered<'a>(&self, run: &'a Run) -> BTreeSet<&'a RelPath> {
        let below = run.subtree(self.task).into_iter().skip(1).map(|(_, task)| task);
        below
            .filter(|task| task.status == Status::Done)
            .flat_map(|task| &task.order.outputs)
            .collect()
    }

    /// The files that the owner's request names, and that neither exist nor were removed by the run.
    pub(super) fn absent_files(&self, run: &Run, task: &Task) -> Vec<RelPath> {
        let project = self.opened().workplace();
        let request = task
            .order
            .parent
            .is_none()
            .then(|| blobs::get_text(project, task.order.brief))
            .flatten();
        let mut named = self.named_files(&request.unwrap_or_default());
        // A bare name may mean a file in any folder.
        let is_known = |path: &RelPath| {
            let read =
                run.tasks.iter().flat_map(|task| &task.sources).map(|source| source.name.as_str());
            let changed =
                run.edits.iter().flat_map(|edit| &edit.changes).map(|change| change.path.as_str());
            read.chain(changed).any(|known| known.ends_with(path.as_str()))
        };
        named.retain(|path| {
            !project.path(path).exists() && !task.order.outputs.contains(path) && !is_known(path)
        });
        named
    }
}
