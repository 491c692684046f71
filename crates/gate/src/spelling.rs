//! Names on a disk that ignores letter case, as a Mac's does, and Windows's under WSL.
//!
//! There `.SSH` opens `.ssh`. Rules compare paths as text, so a path is first given the spelling
//! that its folders list.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::fs::{DirEntryExt, MetadataExt};
use std::path::{Path, PathBuf};

/// `path` as the disk spells it. If it starts with `known`, that part is left as it is.
pub(crate) fn on_disk(known: &Path, path: &Path) -> PathBuf {
    let (top, rest) = path.strip_prefix(known).map_or((Path::new(""), path), |rest| (known, rest));
    rest.iter().fold(top.to_owned(), |mut folder, name| {
        let listed = listed_name(&folder, name);
        folder.push(listed.as_deref().unwrap_or(name));
        folder
    })
}

/// What such a disk compares. Going both ways also joins `ſ` with `s`, and `ẞ` with `ss`.
pub(crate) fn folded(name: &str) -> String {
    name.to_lowercase().to_uppercase().to_lowercase()
}

/// `None` if there is no such file. The folder is read only if the name in another case opens one too.
fn listed_name(folder: &Path, name: &OsStr) -> Option<OsString> {
    let name = name.to_str()?;
    let inode = |name: &str| Some(folder.join(name).symlink_metadata().ok()?.ino());
    let other = [name.to_uppercase(), name.to_lowercase()].into_iter().find(|case| case != name)?;
    // The two inodes are not compared, as some drivers give each spelling its own.
    let file = inode(&other).and_then(|_| inode(name))?;
    let entries = fs::read_dir(folder).ok()?.flatten();
    closest(name, file, entries.map(|entry| (entry.file_name(), entry.ino())))
}

/// The inode comes last, as a hard link shares it. It finds a name whose accents are stored otherwise.
fn closest(
    name: &str,
    inode: u64,
    entries: impl Iterator<Item = (OsString, u64)>,
) -> Option<OsString> {
    let wanted = folded(name);
    let ranked = entries.filter_map(|(listed, its_inode)| {
        let likeness =
            [listed == name, folded(&listed.to_string_lossy()) == wanted, its_inode == inode];
        Some((likeness.iter().position(|holds| *holds)?, listed))
    });
    ranked.min().map(|(_, listed)| listed)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_matched_to_its_entry() {
        let entries = [("a link", 1), (".ssh", 1), ("CLAUDE.md", 2), ("cafe\u{301}", 3)];
        for (typed, inode, listed) in [
            (".SSH", 1, Some(".ssh")),
            (".ſsh", 1, Some(".ssh")),
            (".ẞh", 1, Some(".ssh")),
            ("a link", 1, Some("a link")),
            ("claude.md", 2, Some("CLAUDE.md")),
            ("CAFÉ", 3, Some("cafe\u{301}")),
            ("other", 4, None),
        ] {
            let entries = entries.iter().map(|(name, inode)| (name.into(), *inode));
            assert_eq!(closest(typed, inode, entries), listed.map(Into::into), "{typed}");
        }
    }

    #[test]
    fn a_path_is_respelt_only_where_the_disk_ignores_case() {
        let dir = tempfile::tempdir().unwrap();
        let at = |path| dir.path().join(path);
        fs::create_dir_all(at("Keys/old")).unwrap();
        let expected = if at("KEYS").exists() { "Keys/old/New" } else { "keys/OLD/New" };
        assert_eq!(on_disk(dir.path(), &at("keys/OLD/New")), at(expected));
        assert_eq!(on_disk(Path::new("/elsewhere"), &at("keys/OLD/New")), at(expected));
    }
}
