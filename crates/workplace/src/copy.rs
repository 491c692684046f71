//! Copies between the checkout and a worktree or a mirror. No copy is a hard link, which a command could write
//! through, and no link at the destination is followed, since a command may have put it there.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File, Metadata};
use std::io;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Component, Path, PathBuf};
use std::time::{Duration, SystemTime};

use crewbook_folder::Hash;
use rayon::prelude::*;

/// What tools keep among installed packages about the sources beside them.
const SCRATCH: [&str; 5] = [".cache", ".vite", ".vite-temp", ".vitest", ".tmp"];
const MAX_SCRIPT_BYTES: u64 = 1 << 20;
/// What Cargo needs in order not to build dependencies again.
const BUILT: [&str; 3] = ["debug/.fingerprint", "debug/build", "debug/deps"];
/// Past this, a copy of the owner's build would mostly be leftovers.
const MAX_BUILT_BYTES: u64 = 2 << 30;

pub(crate) struct Copier<'a> {
    /// The top that copies come from.
    pub(crate) from: &'a Path,
    /// The top that they go to.
    pub(crate) to: &'a Path,
    pub(crate) hidden: &'a [PathBuf],
    /// A file at the destination that has not been touched since then need not be copied again.
    pub(crate) intact_until: Option<SystemTime>,
}

impl<'a> Copier<'a> {
    pub(crate) fn new(from: &'a Path, to: &'a Path) -> Self {
        Self { from, to, hidden: &[], intact_until: None }
    }

    /// Makes `path` at the destination what it is at the source.
    pub(crate) fn mirror(&self, path: &Path) -> io::Result<()> {
        make_way(self.to, path)?;
        self.copy(path, true)
    }

    /// Like [`Self::mirror`], but what only the destination has stays.
    pub(crate) fn overlay(&self, path: &Path) -> io::Result<()> {
        make_way(self.to, path)?;
        self.copy(path, false)
    }

    /// Starts Cargo's folder at `target` with the source's built dependencies, unless it is there.
    pub(crate) fn seed_build(&self, target: &Path) -> io::Result<()> {
        let built = BUILT.map(|part| target.join(part));
        let is_worth_it = |part: &PathBuf| {
            self.from.join(part).is_dir() && fits(&self.from.join(part), MAX_BUILT_BYTES)
        };
        if self.to.join(target).symlink_metadata().is_err() && built.iter().all(is_worth_it) {
            built.iter().try_for_each(|part| self.mirror(part))?;
        }
        Ok(())
    }

    fn copy(&self, path: &Path, prunes: bool) -> io::Result<()> {
        let (source, copy) = (self.from.join(path), self.to.join(path));
        let is_hidden = self.hidden.iter().any(|secret| source.starts_with(secret));
        let original = source.symlink_metadata().ok().filter(|_| !is_hidden && !is_scratch(path));
        let Some(original) = original else { return remove(&copy) };
        let present = copy.symlink_metadata().ok();

        if original.is_dir() {
            let mut names = entries(&source);
            if !present.is_some_and(|present| present.is_dir()) {
                remove(&copy)?;
                fs::create_dir(&copy)?;
            } else if prunes {
                names.extend(entries(&copy));
            }
            return names.par_iter().try_for_each(|name| self.copy(&path.join(name), prunes));
        }
        if original.is_symlink() {
            let target = self.retarget(path, fs::read_link(&source)?);
            if fs::read_link(&copy).is_ok_and(|known| known == target) {
                return Ok(());
            }
            return remove(&copy).and_then(|()| symlink(target, &copy));
        }
        if let Some(present) = present {
            if is_alike(&original, &present) && self.is_intact(&present) && !names_its_place(path) {
                return Ok(());
            }
            remove(&copy)?;
        }
        if original.is_file() { self.copy_file(path, &original) } else { Ok(()) }
    }

    /// The copy keeps the original's time. It is thus older than the sources of a new worktree, and
    /// a build tool takes it for stale.
    fn copy_file(&self, path: &Path, original: &Metadata) -> io::Result<()> {
        let (source, copy) = (self.from.join(path), self.to.join(path));
        if names_its_place(path)
            && original.len() <= MAX_SCRIPT_BYTES
            && let Ok(text) = fs::read_to_string(&source)
            && let (Some(from), Some(to)) = (self.from.to_str(), self.to.to_str())
            && text.contains(from)
        {
            fs::write(&copy, relocated(&text, from, to))?;
            return fs::set_permissions(&copy, original.permissions());
        }
        // This clones, where the file system can.
        match fs::copy(&source, &copy) {
            Ok(_) => File::open(&copy)?.set_modified(original.modified()?),
            Err(_) if File::open(&source).is_err() => Ok(()),
            Err(error) => Err(error),
        }
    }

    /// The kernel sets this time on every write, so no command can fake it.
    fn is_intact(&self, file: &Metadata) -> bool {
        let changed = Duration::new(file.ctime().unsigned_abs(), file.ctime_nsec() as u32);
        self.intact_until.is_some_and(|until| SystemTime::UNIX_EPOCH + changed < until)
    }

    /// A link within the source leads within the destination. Any other leads where it did.
    fn retarget(&self, link: &Path, target: PathBuf) -> PathBuf {
        if let Ok(inside) = target.strip_prefix(self.from) {
            return self.to.join(inside);
        }
        let climbs = target.components().take_while(|part| *part == Component::ParentDir).count();
        if climbs < link.components().count() {
            return target;
        }
        self.from.join(link).with_file_name(target)
    }
}

/// Launchers and the records of editable installs, which hold the path that they were installed at.
fn names_its_place(path: &Path) -> bool {
    let name = path.file_name().and_then(OsStr::to_str).unwrap_or_default();
    path.parent().is_some_and(|folder| folder.ends_with("bin") || folder.ends_with(".bin"))
        || [".pth", ".egg-link"].iter().any(|end| name.ends_with(end))
        || ["__editable__", "_editable", ".pnpm-workspace-state"]
            .iter()
            .any(|start| name.starts_with(start))
        || ["pyvenv.cfg", "direct_url.json"].contains(&name)
}

/// `/code/app` is replaced in `/code/app/src`, but not in `/code/app-two` or `/old/code/app`.
fn relocated(text: &str, from: &str, to: &str) -> String {
    let is_of_a_name = |c: char| c.is_alphanumeric() || "-_.".contains(c);
    let (mut result, mut done) = (String::new(), 0);
    for (at, _) in text.match_indices(from) {
        let end = at + from.len();
        if !text[..at].ends_with(is_of_a_name) && !text[end..].starts_with(is_of_a_name) {
            result.extend([&text[done..at], to]);
            done = end;
        }
    }
    result + &text[done..]
}

pub(crate) fn is_scratch(path: &Path) -> bool {
    let is_in = |name| path.parent().is_some_and(|folder| folder.ends_with(name));
    is_in("node_modules") && SCRATCH.iter().any(|name| path.ends_with(name))
}

pub(crate) fn is_alike(one: &Metadata, other: &Metadata) -> bool {
    let traits = |file: &Metadata| (file.len(), file.mode(), file.modified().ok());
    traits(one) == traits(other)
}

/// A short name for a path.
pub(crate) fn key(path: &Path) -> String {
    format!("{:.16}", Hash::of(path.as_os_str().as_encoded_bytes()))
}

/// Empty for what cannot be read.
pub(crate) fn entries(folder: &Path) -> BTreeSet<OsString> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.file_name()).collect()
}

/// Whether `path` is a folder that is reached from `top` through no link.
pub(crate) fn is_real_folder(top: &Path, path: &Path) -> bool {
    path.ancestors().all(|part| top.join(part).symlink_metadata().is_ok_and(|part| part.is_dir()))
}

/// Creates the folders above `path`.
pub(crate) fn make_way(top: &Path, path: &Path) -> io::Result<()> {
    let mut folder = top.to_owned();
    for part in path.parent().into_iter().flatten() {
        folder.push(part);
        if !folder.symlink_metadata().is_ok_and(|present| present.is_dir()) {
            fs::create_dir(&folder)?;
        }
    }
    Ok(())
}

/// Whatever is at `path`, if anything.
pub(crate) fn remove(path: &Path) -> io::Result<()> {
    match path.symlink_metadata() {
        Ok(present) if present.is_dir() => fs::remove_dir_all(path),
        Ok(_) => fs::remove_file(path),
        Err(_) => Ok(()),
    }
}

/// Whether all that is at `path` comes to no more than `bytes`. A small file counts as one block.
pub(crate) fn fits(path: &Path, mut bytes: u64) -> bool {
    let mut pending = vec![path.to_owned()];
    while let Some(path) = pending.pop() {
        let Ok(found) = path.symlink_metadata() else { continue };
        let Some(left) = bytes.checked_sub(found.len().max(4096)) else { return false };
        bytes = left;
        if found.is_dir() {
            pending.extend(entries(&path).iter().map(|name| path.join(name)));
        }
    }
    true
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_whole_path_is_relocated() {
        let text = "#!/a/b/bin/python\n'/a/b' /a/b-two /old/a/b file:///a/b";
        assert_eq!(
            relocated(text, "/a/b", "/t"),
            "#!/t/bin/python\n'/t' /a/b-two /old/a/b file:///t"
        );
    }

    #[test]
    fn a_used_copy_is_made_true_again_and_no_link_is_written_through() {
        let top = tempfile::tempdir().unwrap();
        let [from, to, outside] = ["from", "to", "outside"].map(|name| top.path().join(name));
        for folder in [from.join("p/lib"), to.clone(), outside.clone()] {
            fs::create_dir_all(folder).unwrap();
        }
        ["p/a", "p/lib/b"].iter().for_each(|file| fs::write(from.join(file), "true").unwrap());
        symlink("../../outside", from.join("p/sibling")).unwrap();
        Copier::new(&from, &to).mirror("p".as_ref()).unwrap();
        let made = to.join("p/a").metadata().unwrap();
        let changed = Duration::new(made.ctime() as u64, made.ctime_nsec() as u32);

        fs::write(to.join("p/a"), "fake").unwrap();
        File::open(to.join("p/a")).unwrap().set_modified(made.modified().unwrap()).unwrap();
        fs::write(to.join("p/extra"), "").unwrap();
        fs::remove_dir_all(to.join("p/lib")).unwrap();
        symlink(&outside, to.join("p/lib")).unwrap();
        let intact_until = Some(SystemTime::UNIX_EPOCH + changed);
        Copier { intact_until, ..Copier::new(&from, &to) }.mirror("p".as_ref()).unwrap();

        assert_eq!(fs::read_to_string(to.join("p/a")).unwrap(), "true");
        assert_eq!(entries(&to.join("p")), entries(&from.join("p")));
        assert!(entries(&outside).is_empty() && to.join("p/sibling").is_dir());
    }
}
