//! The finished work that the deep audit examines.

use std::collections::BTreeSet;

use crewbook_folder::journal::Kind;
use crewbook_folder::profile::Profile;
use crewbook_folder::run::{Run, Status, Task};
use crewbook_folder::task_file::TaskFile;
use crewbook_folder::{Project, RelPath, text};

const SAMPLES: usize = 5;
const FILES_A_SAMPLE: usize = 10;

/// A line for each of the latest tasks that delivered something. `runs` has the oldest first. Tasks that
/// left files come before those that only answered.
pub(super) fn of(project: &Project, runs: &[&Run]) -> Vec<String> {
    let (mut with_files, mut answers, mut seen) = (Vec::new(), Vec::new(), BTreeSet::new());
    for run in runs.iter().rev() {
        for task in run.tasks.iter().rev().filter(|task| is_work(run, task)) {
            let changed = run.changes(&[task.id]).into_iter().map(|change| change.path);
            let mut files: Vec<RelPath> =
                task.order.outputs.iter().cloned().chain(changed).collect();
            let (page, agent) = (TaskFile::path(task), &task.order.agent);
            // What only reads and leaves no file is a review, a plan or a challenge.
            if files.is_empty() && !task.order.terms.read_only {
                answers.push(format!("The answer in {page}, by {agent}"));
            }
            // A file now holds the work of the last task that wrote it.
            files.retain(|file| project.path(file).exists() && seen.insert(file.to_string()));
            if !files.is_empty() {
                let files = text::list(files.iter().take(FILES_A_SAMPLE));
                with_files.push(format!("{files}, by {agent}, for the brief in {page}"));
            }
        }
    }
    with_files.into_iter().chain(answers).take(SAMPLES).collect()
}

/// Not an audit's, and not that of an agent that only handed it on.
fn is_work(run: &Run, task: &Task) -> bool {
    let delegates = || run.children(task.id).any(|child| child.order.kind != Kind::Check);
    task.status == Status::Done
        && task.order.kind == Kind::Agent
        && ![Profile::AUDITOR, Profile::ADMINISTRATOR]
            .contains(&text::slug(&task.order.agent).as_str())
        && !delegates()
}
