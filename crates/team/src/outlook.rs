//! What a small model is told of where its task stands.

use crewbook_folder::change::Version;
use crewbook_folder::journal::Fact;
use crewbook_folder::profile::{Profile, Tier};
use crewbook_folder::run::Run;
use crewbook_folder::task_file::{Section, TaskFile};
use crewbook_folder::{Hash, Project, RelPath, Result, text, views};
use crewbook_gate::{Agent, Outlook, Place};

use crate::delegate::may_produce;
use crate::{Assignment, mentions, setbacks, undo};

/// The most agents that a small model chooses among.
const MAX_AGENTS: usize = 12;

impl Assignment {
    pub fn outlook(&self) -> Result<Outlook> {
        let project = self.opened().workplace();
        self.with_run(|run| {
            let task = run.task(self.task)?;
            let brief =
                TaskFile::load(self.opened().project(), task).section(Section::Brief).to_owned();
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
                edits().any(|c| path.contains(&c.path))
                    && crate::finish::lack(project, path).is_none()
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
            Ok(Outlook {
                inputs,
                unwritten: outputs.iter().filter(|path| !is_written(path)).cloned().collect(),
                agents: members
                    .iter()
                    .take(MAX_AGENTS)
                    .map(|profile| profile.name.clone())
                    .collect(),
                delegated: run.children(self.task).count(),
                setback: setbacks(run, self.task).last().map(|child| child.status),
                partly_read: task.sources.iter().any(|source| source.read() < source.total),
                brief,
                outputs,
            })
        })
    }

    /// A small model cannot be trusted to say what a request should produce. So the one file that the
    /// request names and that does not exist, or that it produced before, is declared as the output.
    ///
    /// False if that is in doubt. The task is then blocked, before a model can invent a missing input.
    pub fn declare_outputs(&self) -> Result<bool> {
        let project = self.opened().project();
        let doubt = self.with_journal(|journal| {
            let run = journal.run(self.run)?;
            let task = run.task(self.task)?;
            if task.order.parent.is_some() || task.spend.turns > 0 {
                return Ok(None);
            }
            let named = self.named_files(TaskFile::load(project, task).section(Section::Brief));
            let declared = task.order.outputs.clone();
            let absent: Vec<&RelPath> = named
                .iter()
                .filter(|path| !project.path(path).exists() && !declared.contains(path))
                .collect();
            let brief = task.order.brief;
            let output = match absent[..] {
                [] if declared.is_empty() => {
                    earlier_output(project, &journal.recent(views::BOARD_RUNS)?, brief)?
                }
                [] => None,
                [only] if declared.is_empty() => Some(only.clone()),
                _ => return Ok(Some(text::list(absent))),
            };
            if let Some(output) = output.filter(|path| may_produce(&self.agent, path)) {
                journal.commit(
                    self.run,
                    vec![Fact::Declared { outputs: vec![output] }.on(self.task)],
                )?;
            }
            Ok(None)
        })?;
        let Some(absent) = doubt else { return Ok(true) };
        self.give_up(&format!(
            "The request names files that do not exist: {absent}. A small model cannot tell a \
             missing input from an output. Check the names, and give each file to write with \
             --output."
        ))?;
        Ok(false)
    }

    pub fn named_files(&self, brief: &str) -> Vec<RelPath> {
        let places = mentions::files(brief, self.opened().workplace())
            .into_iter()
            .map(|name| self.opened().resolver().place(name));
        let inside = places.filter_map(|place| match place {
            Place::Inside(path) => Some(path),
            _ => None,
        });
        inside.collect()
    }
}

/// What the same request produced before, if nobody has touched that file since.
fn earlier_output(project: &Project, runs: &[&Run], brief: Hash) -> Result<Option<RelPath>> {
    for run in runs.iter().rev().filter(|run| run.root().order.brief == brief) {
        if let [output] = &run.root().order.outputs[..] {
            let now = Version::capture(project, output)?;
            let mut changes = run.edits.iter().flat_map(|edit| &edit.changes);
            return Ok(changes
                .any(|change| change.path == *output && change.after == now)
                .then(|| output.clone()));
        }
    }
    Ok(None)
}
