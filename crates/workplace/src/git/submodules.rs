//! A worktree's submodules. They borrow the objects of the owner's, so they need no network.

use std::path::{Path, PathBuf};
use std::{fs, io};

use crewbook_folder::git::Git;
use crewbook_folder::{Context, Result};

use super::Repository;
use super::furnish::replace;
use crate::copy::{is_real_folder, key, remove};

pub(super) struct Submodules<'a> {
    pub(super) repository: &'a Repository<'a>,
    /// The worktree's top.
    pub(super) tree: PathBuf,
    /// Git's records of the worktree.
    pub(super) records: PathBuf,
}

pub(super) struct Submodule {
    /// From the worktree's top.
    pub(super) path: PathBuf,
    /// `None` if it is not checked out.
    pub(super) git: Option<Git>,
}

impl<'a> Submodules<'a> {
    /// Checks out those that the owner has, nested ones too. `top` is git in the worktree.
    pub(super) fn check_out(&self, top: &Git) -> Result<Vec<Submodule>> {
        self.walk(top, Path::new(""), &|path, commit| self.check_out_one(path, commit))
    }

    /// Points each at its own records again, whatever a command left as its `.git`. Git would
    /// otherwise read that one's settings.
    pub(super) fn reconnect(&self, top: &Git) -> Result<Vec<Submodule>> {
        self.walk(top, Path::new(""), &|path, _| {
            let (link, records) = (self.tree.join(path).join(".git"), self.records_of(path));
            let git = records.is_dir().then(|| self.git(path));
            let linked = format!("gitdir: {}\n", records.display());
            if git.is_some() { replace(&link, &linked) } else { remove(&link) }
                .cannot(format_args!("write {}", link.display()))?;
            Ok(git)
        })
    }

    /// The files that differ from the submodules' commits, from the worktree's top.
    pub(super) fn changes(&self, top: &Git) -> Result<Vec<PathBuf>> {
        let mut changes = Vec::new();
        for Submodule { path, git } in self.reconnect(top)? {
            match git {
                Some(git) => changes.extend(
                    git.status(&[])?.iter().filter_map(|line| Some(path.join(line.get(3..)?))),
                ),
                None => {
                    let entries = fs::read_dir(self.tree.join(&path)).into_iter().flatten();
                    changes.extend(entries.flatten().map(|entry| path.join(entry.file_name())));
                }
            }
        }
        Ok(changes)
    }

    fn walk(
        &self,
        git: &Git,
        below: &Path,
        open: &dyn Fn(&Path, &str) -> Result<Option<Git>>,
    ) -> Result<Vec<Submodule>> {
        let mut found = Vec::new();
        for entry in git.names(&["ls-files", "-z", "--stage"])? {
            let link = entry.strip_prefix("160000 ").and_then(|rest| rest.split_once('\t'));
            let Some((object, path)) = link else { continue };
            let (commit, path) = (object.split(' ').next().unwrap_or(object), below.join(path));
            if is_real_folder(&self.tree, &path) {
                let git = open(&path, commit)?;
                let nested = git.as_ref().map(|git| self.walk(git, &path, open)).transpose()?;
                found.push(Submodule { path, git });
                found.extend(nested.into_iter().flatten());
            }
        }
        Ok(found)
    }

    fn check_out_one(&self, path: &Path, commit: &str) -> Result<Option<Git>> {
        let checkout = self.repository.top.join(path);
        let theirs = self.repository.git_in(&checkout);
        if !checkout.join(".git").exists() || theirs.run(&["cat-file", "-e", commit]).is_err() {
            return Ok(None);
        }
        let source = checkout.join(theirs.run(&["rev-parse", "--git-common-dir"])?);
        let format = theirs.run(&["rev-parse", "--show-object-format"])?;
        let records = self.records_of(path);
        fs::create_dir_all(self.records.join("modules")).cannot("check out a submodule")?;
        self.repository.git_in(&self.tree.join(path)).run(&[
            "init",
            "--quiet",
            "--template=",
            &format!("--object-format={format}"),
            &format!("--separate-git-dir={}", records.display()),
        ])?;
        borrow_objects(&source, &records).cannot("check out a submodule")?;
        let git = self.git(path);
        git.clone()
            .with_setting(format!("lfs.storage={}", source.join("lfs").display()))
            .run(&["checkout", "--quiet", "--detach", commit])?;
        Ok(Some(git))
    }

    fn records_of(&self, path: &Path) -> PathBuf {
        self.records.join("modules").join(key(path))
    }

    fn git(&self, path: &Path) -> Git {
        let (checkout, tree) = (self.repository.top.join(path), self.tree.join(path));
        self.repository.git_in_copy(&checkout, &tree, &self.records_of(path))
    }
}

fn borrow_objects(source: &Path, records: &Path) -> io::Result<()> {
    if source.join("shallow").exists() {
        fs::copy(source.join("shallow"), records.join("shallow"))?;
    }
    let objects = format!("{}\n", source.join("objects").display());
    fs::write(records.join("objects/info/alternates"), objects)
}
