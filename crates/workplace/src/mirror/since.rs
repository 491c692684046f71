//! What has changed where no snapshot looks: among installed packages, and in what git ignores.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crewbook_folder::{Project, RelPath};
use jiff::Timestamp;

use super::survey::{is_build_cache, watched};
use crate::copy::{entries, is_scratch};
use crate::kind::{Kind, is_packages};

/// Programs that a test script starts by name, and that no package has reason to provide.
const SHADOWED: [&str; 10] =
    ["node", "npm", "npx", "pnpm", "yarn", "sh", "bash", "env", "make", "python"];

/// Whether packages were meant to be installed in that time.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Installs {
    Expected,
    Unexpected,
}

/// Ignored files that are newer than some moment.
#[derive(Debug, Default, PartialEq)]
pub struct Unwatched {
    /// Among installed packages, and not the work of an install.
    pub in_packages: Vec<RelPath>,
    pub elsewhere: Vec<RelPath>,
}

/// A file among packages, and whether it is newer.
type Dated = (PathBuf, bool);

impl Unwatched {
    pub fn since(tree: &Project, moment: Timestamp, installs: Installs) -> Self {
        let (mut found, watched) = (Self::default(), watched(tree.root()));
        let inside = |paths: Vec<PathBuf>| {
            Vec::from_iter(paths.iter().filter_map(|path| tree.relative(path)))
        };
        for folder in watched.iter().filter(|path| !tree.path(path).is_symlink()) {
            for path in entries(&tree.path(folder)).iter().map(|name| folder.join(name)) {
                let full = tree.path(&path);
                if watched.contains(&path)
                    || tree.relative(&full).is_none_or(|path| path.protection().is_some())
                {
                    continue;
                }
                if is_packages(&full) {
                    found.in_packages.extend(inside(tampered(
                        &full,
                        dated(&full, moment),
                        installs,
                    )));
                } else if !is_build_cache(&full) && Kind::of(&full) == Kind::Generated {
                    found.elsewhere.extend(inside(newer(dated(&full, moment))));
                }
            }
        }
        found
    }
}

fn dated(top: &Path, moment: Timestamp) -> Vec<Dated> {
    let (mut files, mut pending) = (Vec::new(), vec![top.to_owned()]);
    while let Some(path) = pending.pop() {
        let Ok(found) = path.symlink_metadata() else { continue };
        if !found.is_dir() {
            // No command can set the time of change back, but a new hard link elsewhere moves it on.
            let (seconds, nanos) = match found.nlink() {
                1 => (found.ctime(), found.ctime_nsec()),
                _ => (found.mtime(), found.mtime_nsec()),
            };
            files.push((path, Timestamp::new(seconds, nanos as i32).is_ok_and(|at| at > moment)));
        } else if !path.ends_with("__pycache__") && !is_scratch(&path) {
            pending.extend(entries(&path).iter().map(|name| path.join(name)));
        }
    }
    files
}

fn newer(files: Vec<Dated>) -> Vec<PathBuf> {
    files.into_iter().filter_map(|(path, is_newer)| is_newer.then_some(path)).collect()
}

fn tampered(packages: &Path, mut files: Vec<Dated>, installs: Installs) -> Vec<PathBuf> {
    // Package managers keep their notes there.
    files.retain(|(path, _)| !(path.parent() == Some(packages) && name(path).starts_with('.')));
    match installs {
        Installs::Unexpected => newer(files),
        Installs::Expected if packages.ends_with("node_modules") => {
            patched_modules(packages, files)
        }
        Installs::Expected => unrecorded(newer(files)),
    }
}

/// An install replaces a package whole, so one that is only partly new has been patched.
fn patched_modules(packages: &Path, files: Vec<Dated>) -> Vec<PathBuf> {
    let project = packages.parent().unwrap_or(packages);
    let (mut patched, mut by_package) = (Vec::new(), BTreeMap::<PathBuf, Vec<Dated>>::new());
    for (path, is_newer) in files {
        if path.parent().is_some_and(|folder| folder.ends_with(".bin")) {
            let leads_out = path.canonicalize().is_ok_and(|real| !real.starts_with(project));
            if is_newer && (leads_out || SHADOWED.contains(&name(&path))) {
                patched.push(path);
            }
        } else if is_newer && is_package(&path) && path.is_file() {
            // Node loads a loose file as it would a package, and no install writes one.
            patched.push(path);
        } else if let Some(package) = path.ancestors().find(|folder| is_package(folder)) {
            by_package.entry(package.to_owned()).or_default().push((path, is_newer));
        }
    }
    // Hard links from a store keep their old times, and a build step adds to them.
    let is_patched = |files: &Vec<Dated>| {
        files.iter().any(|(path, is_newer)| {
            !is_newer && path.metadata().is_ok_and(|file| file.nlink() == 1)
        })
    };
    patched.extend(by_package.into_values().filter(is_patched).flat_map(newer));
    patched
}

fn is_package(folder: &Path) -> bool {
    let Some(parent) = folder.parent() else { return false };
    let is_scoped =
        name(parent).starts_with('@') && parent.with_file_name("").ends_with("node_modules");
    is_scoped || (parent.ends_with("node_modules") && !name(folder).starts_with(['@', '.']))
}

/// Python's installers list each file that they write.
fn unrecorded(files: Vec<PathBuf>) -> Vec<PathBuf> {
    let mut recorded = BTreeSet::new();
    for record in files.iter().filter(|path| path.ends_with("RECORD")) {
        let site = record.ancestors().nth(2).unwrap_or(record);
        let text = fs::read_to_string(record).unwrap_or_default();
        let paths = text.lines().filter_map(|line| line.rsplitn(3, ',').nth(2));
        recorded.extend(paths.map(|path| site.join(path.trim_matches('"'))));
    }
    let is_code = |path: &Path| {
        path.components().any(|part| part.as_os_str() == "site-packages")
            && path.extension().is_some_and(|end| end == "py" || end == "pth")
            && !["_virtualenv.py", "_virtualenv.pth", "easy-install.pth"].contains(&name(path))
    };
    files.into_iter().filter(|path| is_code(path) && !recorded.contains(path)).collect()
}

fn name(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_install_is_told_from_a_patch() {
        let top = tempfile::tempdir().unwrap();
        let project = Project::at(top.path()).unwrap();
        let write = |path: &str, text: &str| {
            fs::create_dir_all(project.path(path).parent().unwrap()).unwrap();
            fs::write(project.path(path), text).unwrap();
        };
        write(".gitignore", ".cargo/\n");
        ["node_modules/old/a.js", "node_modules/old/b.js", ".venv/pyvenv.cfg"]
            .iter()
            .for_each(|path| write(path, ""));
        let moment = Timestamp::now();
        // The disk's clock ticks more coarsely than ours.
        while newer(dated(&project.path(".venv"), moment)).is_empty() {
            write(".venv/pyvenv.cfg", "");
        }
        let site = ".venv/lib/site-packages";
        write(&format!("{site}/new-1.dist-info/RECORD"), "new/a.py,,\n");
        for path in ["new/a.py", "sitecustomize.py"] {
            write(&format!("{site}/{path}"), "");
        }
        for path in
            ["old/b.js", "@s/new/a.js", ".bin/new", ".bin/node", ".cache/x", ".package-lock.json"]
        {
            write(&format!("node_modules/{path}"), "");
        }
        write(".cargo/config.toml", "");

        let found = Unwatched::since(&project, moment, Installs::Expected);
        let paths = |paths: &[RelPath]| Vec::from_iter(paths.iter().map(RelPath::to_string));
        let expected = [
            &format!("{site}/sitecustomize.py"),
            "node_modules/.bin/node",
            "node_modules/old/b.js",
        ];
        assert_eq!(paths(&found.in_packages), expected);
        assert_eq!(paths(&found.elsewhere), [".cargo/config.toml"]);
        let all = paths(&Unwatched::since(&project, moment, Installs::Unexpected).in_packages);
        assert!(all.contains(&"node_modules/@s/new/a.js".to_owned()) && all.len() == 8, "{all:?}");
    }
}
