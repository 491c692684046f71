//! `.env` files, in which projects keep their keys.

use std::collections::VecDeque;
use std::fs;
use std::path::{Path, PathBuf};

const SAMPLES: [&str; 6] = ["example", "sample", "template", "dist", "defaults", "schema"];

/// A search comes before each command, so it must stay quick in a project of any size.
const MOST_ENTRIES: usize = 20_000;

/// Samples are left out, and so is a folder called `.env`, which is a Python environment.
pub fn is_one(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let rest = name.strip_prefix(".env");
    (name.ends_with(".env")
        || rest.is_some_and(|rest| rest == "rc" || rest.starts_with(['.', '_', '-'])))
        && !name.split(['.', '_', '-']).any(|word| SAMPLES.contains(&word))
        && path.is_file()
}

/// Those at and below `top`, as resolved paths. The nearest folders are searched first.
pub fn find(top: &Path) -> Vec<PathBuf> {
    let (mut found, mut folders, mut seen) = (Vec::new(), VecDeque::from([top.to_owned()]), 0);
    while seen < MOST_ENTRIES
        && let Some(folder) = folders.pop_front()
    {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            seen += 1;
            let (name, path) = (entry.file_name(), entry.path());
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                let others = [".git", ".local", ".cache", ".venv", "node_modules", "target"];
                folders.extend(others.iter().all(|other| name != *other).then_some(path));
            } else if is_one(&path) {
                found.extend(path.canonicalize());
            }
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_with_keys_are_found_and_samples_are_not() {
        let dir = tempfile::tempdir().unwrap();
        let top = dir.path().canonicalize().unwrap();
        let keys = [".env.local", ".envrc", "prod.env", "web/api/.env"];
        for path in keys.into_iter().chain([".env.example", ".env/pyvenv.cfg", "env.py"]) {
            fs::create_dir_all(top.join(path).parent().unwrap()).unwrap();
            fs::write(top.join(path), "").unwrap();
        }
        let mut found = find(&top);
        found.sort();
        assert_eq!(found, keys.map(|path| top.join(path)));
    }
}
