//! What a merge or a sync tool leaves behind: markers in a page, and second copies of a file.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use crate::{Project, pattern, text};

/// The line of the first merge marker. One in fenced code is taken for an example.
pub fn first_marker(page: &str) -> Option<usize> {
    if !page.contains("<<<<<<<") && !page.contains(">>>>>>>") {
        return None;
    }
    let is_marker = |line: &str| matches!(marker(line), Some('<' | '>'));
    text::prose(page).find(|(_, line)| is_marker(line)).map(|(number, _)| number)
}

/// The page with only those lines of each unresolved merge that both sides have.
pub fn undisputed(page: &str) -> Cow<'_, str> {
    let mut page = Cow::Borrowed(page);
    // One at a time, since a merge may have left a fence open that hides the next.
    while let Some(number) = first_marker(&page) {
        let lines: Vec<&str> = page.split_inclusive('\n').collect();
        let (before, rest) = lines.split_at(number - 1);
        let closing = rest.iter().position(|line| marker(line) == Some('>'));
        let (dispute, after) = rest.split_at(closing.unwrap_or(0) + 1);
        let sides = Vec::from_iter(dispute[1..].split(|line| marker(line).is_some()));
        // The closing marker leaves an empty piece, and git may show the base between the sides.
        let agreed: Vec<&str> = match sides[..] {
            [ours, .., theirs, _] => ours.iter().filter(|l| theirs.contains(l)).copied().collect(),
            [only, _] => only.to_vec(),
            _ => Vec::new(),
        };
        page = Cow::Owned([before, &agreed, after].concat().concat());
    }
    page
}

fn marker(line: &str) -> Option<char> {
    let is_marker = pattern!(r"^(?:(?:<{7,}|>{7}|\|{7,})(?: .*)?|={7,})\s*$").is_match(line);
    line.chars().next().filter(|_| is_marker)
}

/// Whether a sync or merge tool has marked this file, or a folder of it, as the loser of a conflict.
pub fn is_marked(path: &Path) -> bool {
    pattern!(
        // Dropbox, Nextcloud, Seafile and pCloud, in the languages that they write.
        r"(?i)\((?:[^)/]*conflicted copy[^)/]*|conflicted(?: \d+)?|case conflict[^)/]*)\)",
        r"|\([^)/]*(?:confli[ct]|konflikt|конфликт|競合|冲突|충돌)[^)/]*\d{4}-\d\d[^)/]*\)",
        // Syncthing, ownCloud and Synology.
        r"|\.sync-conflict-\d|_conflict-\d{8}|\d_conflict(?:[./]|$)",
        // OneDrive adds the computer's name.
        r"|(?-i:-(?:DESKTOP|LAPTOP)-[A-Z0-9]{7,8}|-[^/]*MacBook[^/.]*)(?:-\d+)?(?:[./]|$)",
        // Git's merge tools.
        r"|\.orig(?:[./]|$)|(?-i:_(?:BACKUP|BASE|LOCAL|REMOTE)_\d+)(?:\.|$)"
    )
    .is_match(&path.to_string_lossy())
}

/// The file beside it that `path` is named after, as `a 2.md`, `a (1).md` and `a copy.md` are.
pub fn original_of(project: &Project, path: &Path) -> Option<PathBuf> {
    let ending = pattern!(r"(?i)(?: \d{1,2}| ?\(\d{1,2}\)|(?: -)? copy(?: \d+| \(\d+\))?)([./]|$)");
    let name = path.to_str()?;
    let without = |found: regex::Captures| {
        let whole = found.get_match();
        PathBuf::from([&name[..whole.start()], &found[1], &name[whole.end()..]].concat())
    };
    ending.captures_iter(name).map(without).find(|original| project.path(original).is_file())
}

/// Whether `path` is a second copy of a file, which holds no rules.
pub fn is_copy(project: &Project, path: &Path) -> bool {
    is_marked(path) || original_of(project, path).is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_both_sides_say_is_kept() {
        for (page, expected) in [
            ("a\n<<<<<<< HEAD\nb\nc\n=======\nc\nd\n>>>>>>> 12ab\ne", "a\nc\ne"),
            ("<<<<<<< a\r\nb\r\n||||||| base\r\nb\r\n=======\r\nc\r\n>>>>>>> d\r\n", ""),
            ("<<<<<<<\n=======\nb\n>>>>>>>\n<<<<<<< a\nc\n=======\nc\n>>>>>>> b", "c\n"),
            ("a\n>>>>>>> half resolved\nb\n<<<<<<< HEAD\nc\n", "a\nb\nc\n"),
            ("<<<<<<< a\n```\n=======\n>>>>>>> b\n<<<<<<< a\nc\n=======\n>>>>>>> b\n", ""),
        ] {
            assert_eq!(undisputed(page), expected, "{page}");
        }
        for page in ["Title\n=======\n", "```\n<<<<<<< a\n=======\n>>>>>>> b\n```", "`<<<<<<< a`"] {
            assert_eq!((first_marker(page), &*undisputed(page)), (None, page));
        }
    }

    #[test]
    fn copies_are_known_by_name() {
        let dir = tempfile::tempdir().unwrap();
        let project = Project::at(dir.path()).unwrap();
        std::fs::create_dir(project.path("d")).unwrap();
        ["a.md", "d/a.md"].iter().for_each(|file| std::fs::write(project.path(file), "").unwrap());
        for copy in [
            "b (Zoë's conflicted copy 2026-12-01).md",
            "b (In Konflikt stehende Kopie von Jo 2026-12-01).md",
            "b (conflicted).md",
            "b.sync-conflict-20261201-101010-ABCDEFG.md",
            "b_PC_Dec-01-101010-2026_Conflict.md",
            "b-DESKTOP-4F7K2QA.md",
            "b-Jo’s MacBook Pro.md",
            "b.md.orig",
            "b_REMOTE_4417.md",
            "a 2.md",
            "a (1).md",
            "a - Copy.md",
            "d 2/a.md",
        ] {
            assert!(is_copy(&project, copy.as_ref()), "{copy}");
        }
        for own in ["b 2.md", "a-2.md", "conflict-resolver.md", "b (conflicts).md", "a.origin.md"] {
            assert!(!is_copy(&project, own.as_ref()), "{own}");
        }
    }
}
