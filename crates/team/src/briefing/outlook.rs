//! What a small model is told of where its task stands.

use crewbook_folder::profile::{Profile, Tier};
use crewbook_folder::task_file::{Section, TaskFile};
use crewbook_folder::{RelPath, Result};
use crewbook_gate::{Agent, Outlook};

use super::Briefer;
use crate::{may_produce, mentions, setbacks, undo};

/// The most agents that a small model chooses among.
const MAX_AGENTS: usize = 12;

impl Briefer<'_> {
    pub fn outlook(&self) -> Result<Outlook> {
        let project = self.opened().workplace();
        self.with_run(|run| {
            let task = run.task(self.task)?;
            let brief =
                TaskFile::load(self.opened().project(), task).section(Section::Brief).to_owned()
                    + &crate::remarks::plainly(run, task);
            let outputs = task.order.outputs.clone();
            let changes = undo::changes_of(run, self.task);
            // A file that was written with what it already held has no net change, but was written.
            let below: Vec<_> = run.subtree(self.task).iter().map(|(_, task)| task.id).collect();
            let edits = || {
                run.edits
                    .iter()
                    .filter(|edit| below.contains(&edit.by))
                    .flat_map(|edit| &edit.changes)
            };
            let is_written = |path: &RelPath| {
                edits().any(|c| path.contains(&c.path)) && crate::lack(project, path).is_none()
            };
            let is_input = |path: &RelPath| {
                let is_new =
                    changes.iter().any(|change| change.path == *path && change.before.is_none());
                project.path(path).is_file() && !is_new
            };
            let mut inputs: Vec<RelPath> =
                self.named_files(&brief).into_iter().filter(is_input).collect();
            // An output is read first only if it is the one thing to work from.
            if inputs.iter().any(|path| !outputs.contains(path)) {
                inputs.retain(|path| !outputs.contains(path));
            }
            let fits = |profile: &&Profile| {
                let agent = Agent::from(*profile);
                let untried =
                    run.children(self.task).all(|child| child.order.agent != profile.name);
                untried && outputs.iter().all(|path| may_produce(&agent, path))
            };
            let mut members: Vec<&Profile> =
                self.members(&brief).into_iter().filter(fits).collect();
            // Those who mostly read are the last resort for a request that wants a file.
            let is_maker = |profile: &&Profile| {
                !matches!(Agent::from(*profile).tier, Tier::ReadMostly | Tier::Auditor)
            };
            if !outputs.is_empty() && members.iter().any(is_maker) {
                members
                    .retain(|profile| is_maker(profile) || mentions::names(&brief, &profile.name));
            }
            let is_replaced = |name: &str| {
                outputs.iter().any(|path| path.as_str() == name && !inputs.contains(path))
            };
            let mut sources = task.sources.iter().filter(|source| !is_replaced(&source.name));
            Ok(Outlook {
                partly_read: sources.any(|source| source.read() < source.total),
                inputs,
                unwritten: outputs.iter().filter(|path| !is_written(path)).cloned().collect(),
                agents: members
                    .iter()
                    .take(MAX_AGENTS)
                    .map(|profile| profile.name.clone())
                    .collect(),
                delegated: run.children(self.task).count(),
                setback: setbacks(run, self.task).last().map(|child| child.status),
                brief,
                outputs,
            })
        })
    }
}
