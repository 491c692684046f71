//! The files that a task must deliver.

use std::fs;
use std::path::Path;

use crewbook_folder::change::Version;
use crewbook_folder::journal::Fact;
use crewbook_folder::run::Run;
use crewbook_folder::task_file::{Section, TaskFile};
use crewbook_folder::{Hash, Project, RelPath, Result, document, text, views};

use super::Completion;
use crate::may_produce;

impl Completion<'_> {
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
             missing input from an output. Check the names, and say which files to write, or \
             declare them with `crewbook run --output FILE`."
        ))?;
        Ok(false)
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

/// What is wrong with an output. White space alone is empty, and so is a folder of nothing else.
pub fn lack(project: &Project, path: &RelPath) -> Option<String> {
    match project.locate(path).map(|real| project.path(real)).filter(|full| full.exists()) {
        Some(full) if is_blank(&full) => Some(format!("the output {path} is empty")),
        Some(_) => document::fault(project, path).map(|fault| format!("the output {path} {fault}")),
        None => Some(format!("the output {path} is missing")),
    }
}

fn is_blank(path: &Path) -> bool {
    match fs::symlink_metadata(path) {
        Ok(folder) if folder.is_dir() => {
            fs::read_dir(path).into_iter().flatten().flatten().all(|entry| is_blank(&entry.path()))
        }
        Ok(file) if file.is_file() && file.len() < 1 << 16 => fs::read(path)
            .map_or(true, |bytes| text::decode(&bytes).is_some_and(|text| text.trim().is_empty())),
        Ok(other) => !other.is_file() && !other.is_symlink(),
        Err(_) => true,
    }
}
