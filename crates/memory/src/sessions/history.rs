//! Finds transcripts on this machine.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use crewbook_folder::Project;
use crewbook_hosts::{json, transcript};

/// The `.jsonl` files below `folder`, oldest first.
pub fn below(folder: &Path) -> Vec<PathBuf> {
    let walk = ignore::WalkBuilder::new(folder).standard_filters(false).build().flatten();
    let files = walk.filter(|entry| {
        entry.path().extension().is_some_and(|found| found.eq_ignore_ascii_case("jsonl"))
    });
    let mut files: Vec<_> = files
        .filter_map(|entry| Some((entry.metadata().ok()?.modified().ok()?, entry.into_path())))
        .collect();
    files.sort();
    files.into_iter().map(|(_, path)| path).collect()
}

/// The transcripts of conversations that were held in the project. `claude` and `codex` are the user's
/// own folders of the two clients.
pub fn of_project(project: &Project, claude: &Path, codex: &Path) -> Vec<PathBuf> {
    let folders = claude_folders(project, claude)
        .chain(["sessions", "archived_sessions"].map(|name| codex.join(name)));
    folders
        .flat_map(|folder| below(&folder))
        .filter(|path| was_held_in(project, path) == Some(true))
        .collect()
}

/// The name of such a folder loses every character but letters and digits, so it only narrows the search.
fn claude_folders(project: &Project, claude: &Path) -> impl Iterator<Item = PathBuf> {
    let start = transcript::claude_folder(project.root());
    let entries = fs::read_dir(claude.join("projects")).into_iter().flatten().flatten();
    entries
        .filter(move |entry| entry.file_name().to_string_lossy().starts_with(&start))
        .map(|entry| entry.path())
}

/// The files of Claude Code's own memory of the project.
pub fn auto_memory(project: &Project, claude: &Path) -> Vec<PathBuf> {
    let folder =
        claude.join("projects").join(transcript::claude_folder(project.root())).join("memory");
    let files = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut files: Vec<PathBuf> =
        files.filter(|path| path.extension().is_some_and(|found| found == "md")).collect();
    files.sort();
    files
}

/// By the first folder that the transcript names. A team of its own inside the project is another project.
fn was_held_in(project: &Project, path: &Path) -> Option<bool> {
    let mut lines = BufReader::new(File::open(path).ok()?.take(super::MAX_LINE_BYTES))
        .split(b'\n')
        .map_while(Result::ok);
    let folder = PathBuf::from(
        lines.find_map(|line| transcript::read(&json::parse(&line).ok()?)?.1.folder)?,
    );
    let folder = folder.canonicalize().unwrap_or(folder);
    let is_worktree = folder.starts_with(project.path(".claude/worktrees"));
    let mut between = folder.ancestors().take_while(|at| *at != project.root());
    Some(
        folder.starts_with(project.root())
            && (is_worktree || !between.any(|at| at.join(Project::CONFIG).exists())),
    )
}
