//! Which of a tree's paths are its own files, with or without git.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use ignore::WalkBuilder;

use crate::kind::is_packages;

/// The files and folders below `top` that no rule ignores and no tool filled.
pub(super) fn watched(top: &Path) -> BTreeSet<PathBuf> {
    let mut walk = WalkBuilder::new(top);
    walk.standard_filters(false).git_ignore(true).git_exclude(true).require_git(false);
    walk.filter_entry(|entry| {
        let is_folder = entry.depth() > 0 && entry.file_type().is_some_and(|kind| kind.is_dir());
        let is_filled = || is_packages(entry.path()) || is_build_cache(entry.path());
        entry.file_name() != ".git"
            && entry.file_name() != "__pycache__"
            && !(is_folder && is_filled())
    });
    let found = walk.build().flatten();
    found.filter_map(|entry| Some(entry.path().strip_prefix(top).ok()?.to_owned())).collect()
}

/// Such as Cargo's `target`. Each tree has its own.
pub(super) fn is_build_cache(folder: &Path) -> bool {
    let is_cargos = folder.ends_with("target") && folder.with_file_name("Cargo.toml").exists();
    let is_marked =
        folder.join("CACHEDIR.TAG").exists() || (is_cargos && folder.join("debug").is_dir());
    is_marked && !folder.is_symlink() && !is_packages(folder)
}
