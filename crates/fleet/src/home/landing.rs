//! Applies a machine's changes, as far as the sandbox at home would have let the command make them.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use crewbook_folder::{Context, Result};
use crewbook_gate::sandbox::Confinement;

use crate::order::Report;
use crate::{Store, files};

/// The most files that are held open.
const AWAITED: usize = 64;

/// Gives the path for whose sake the tree's changes were all left out, if there is one.
pub(super) async fn land(
    store: &Store,
    report: &Report,
    confinement: &Confinement,
) -> Result<Option<PathBuf>> {
    let Confinement { project, temp, .. } = confinement;
    let awaited = awaited_files(temp);
    // The tree comes last, so that it stays as it was if anything is missing.
    files::bring_home(store, report.temp_changes, temp, |_| true).await?;
    for (path, file) in awaited {
        fill(&path, file).cannot(format_args!("write {}", path.display()))?;
    }
    let forbidden = OnceLock::new();
    let is_open = |path: &Path| {
        let is_open = may_write(confinement, path);
        if !is_open {
            forbidden.get_or_init(|| path.strip_prefix(project).unwrap_or(path).to_owned());
        }
        is_open
    };
    let landed = files::bring_home(store, report.tree_changes, project, is_open).await;
    match forbidden.into_inner() {
        Some(path) => Ok(Some(path)),
        None => landed.map(|()| None),
    }
}

fn may_write(confinement: &Confinement, path: &Path) -> bool {
    let Confinement { project, read_only, protected, hidden, spared, .. } = confinement;
    let deliverables = project.join("crew/projects");
    // What protects `crew` leaves the deliverables open.
    let protects = |top: &PathBuf| {
        is_within(path, top) && (top.starts_with(&deliverables) || !path.starts_with(&deliverables))
    };
    (!read_only || spared.iter().any(|top| path.starts_with(top)))
        && !hidden.iter().any(|top| top.starts_with(project) && is_within(path, top))
        && !protected.iter().filter(|top| top.starts_with(project)).any(protects)
}

/// Letter case is ignored, as some file systems do.
fn is_within(path: &Path, top: &Path) -> bool {
    let mut parts = path.iter();
    top.iter().all(|part| parts.next().is_some_and(|own| own.eq_ignore_ascii_case(part)))
}

/// The empty files in the temporary folder. A check's reader holds such a file open, and would not
/// see another that took its name.
fn awaited_files(temp: &Path) -> Vec<(PathBuf, File)> {
    let entries = ignore::WalkBuilder::new(temp).standard_filters(false).max_depth(Some(2)).build();
    let empty = entries.flatten().filter(|entry| {
        entry
            .metadata()
            .is_ok_and(|found| found.is_file() && found.len() == 0 && found.nlink() == 1)
    });
    let opened = empty.filter_map(|entry| {
        let file = File::options().write(true).open(entry.path()).ok()?;
        Some((entry.into_path(), file))
    });
    opened.take(AWAITED).collect()
}

/// Copies into `held` what has taken its place at `path`.
fn fill(path: &Path, mut held: File) -> io::Result<()> {
    let is_direct = path.canonicalize().is_ok_and(|real| real == path);
    if is_direct && fs::metadata(path)?.is_file() && held.metadata()?.nlink() == 0 {
        io::copy(&mut File::open(path)?, &mut held)?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_the_sandbox_would_allow_is_written() {
        let paths = |names: &[&str]| names.iter().map(|name| Path::new("/t").join(name)).collect();
        let open = Confinement {
            project: "/t".into(),
            protected: paths(&["crew", "AGENTS.md", "crew/projects/brief.md"]),
            hidden: paths(&[".env"]),
            ..Confinement::default()
        };
        let closed = Confinement { read_only: true, spared: paths(&["docs"]), ..open.clone() };
        for (path, expected) in [
            ("src/a.rs", [true, false]),
            ("docs/a.md", [true, true]),
            ("crew/projects/a.md", [true, false]),
            ("crew/projects/brief.md", [false, false]),
            ("crew/crew.toml", [false, false]),
            ("agents.md", [false, false]),
            (".env", [false, false]),
        ] {
            let found = [&open, &closed].map(|rules| may_write(rules, &Path::new("/t").join(path)));
            assert_eq!(found, expected, "{path}");
        }
    }

    #[test]
    fn a_reader_that_holds_a_file_sees_what_replaced_it() {
        let folder = tempfile::tempdir().unwrap();
        let temp = folder.path().canonicalize().unwrap();
        fs::write(temp.join("events"), "").unwrap();
        let reader = File::open(temp.join("events")).unwrap();
        let awaited = awaited_files(&temp);
        fs::write(temp.join("draft"), "passed").unwrap();
        fs::rename(temp.join("draft"), temp.join("events")).unwrap();
        awaited.into_iter().for_each(|(path, file)| fill(&path, file).unwrap());
        assert_eq!(io::read_to_string(reader).unwrap(), "passed");
    }
}
