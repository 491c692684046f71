use std::fmt;
use std::path::Path;

use globset::{Glob, GlobBuilder, GlobSet, GlobSetBuilder};
use serde::{Deserialize, Serialize};

use crate::{Error, Result, pattern};

/// A path below the project's root, with no `.`, `..` or empty part. The empty path is the root.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct RelPath(String);

/// Why no agent may write to a path.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Protection {
    /// The team's rules and settings.
    Governed,
    Git,
    /// What Crewbook itself records in `crew/`.
    Records,
}

impl RelPath {
    /// Files of instructions, which are governed in any folder.
    pub(crate) const INSTRUCTIONS: [&str; 3] = ["CLAUDE.md", "CLAUDE.local.md", "AGENTS.md"];
    /// The clients' settings, which can start programs. They too are governed in any folder.
    pub const CLIENT_SETTINGS: [&str; 6] =
        [".claude", ".codex", ".gemini", ".opencode", "opencode.json", "opencode.jsonc"];
    const RECORDS: [&str; 10] = [
        "attachments",
        "tasks",
        "inbox",
        "sessions",
        "BOARD.md",
        "INDEX.md",
        "claims.md",
        "claims.last",
        ".local",
        ".cache",
    ];

    /// The protected paths at a project's top that hold rules, or that make git run a program.
    pub const RULES: [&str; 15] = [
        ".claude",
        ".codex",
        ".gemini",
        ".opencode",
        "opencode.json",
        "opencode.jsonc",
        "crew",
        ".mcp.json",
        ".gitignore",
        "CLAUDE.md",
        "CLAUDE.local.md",
        "AGENTS.md",
        "GEMINI.md",
        ".git/config",
        ".git/hooks",
    ];

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn name(&self) -> &str {
        self.0.rsplit('/').next().unwrap_or_default()
    }

    pub fn is_root(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether `other` is this path or lies below it.
    pub fn contains(&self, other: &RelPath) -> bool {
        let below = other.0.strip_prefix(&self.0);
        self.is_root() || below.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    }

    /// Whether writing one could touch the other. Letter case is ignored, as some disks do.
    pub fn overlaps(&self, other: &RelPath) -> bool {
        let (ours, theirs) = (Self(self.0.to_lowercase()), Self(other.0.to_lowercase()));
        ours.contains(&theirs) || theirs.contains(&ours)
    }

    /// Letter case is ignored: on macOS `claude.md` is `CLAUDE.md`.
    pub fn protection(&self) -> Option<Protection> {
        let one_of =
            |part: &str, names: &[&str]| names.iter().any(|n| n.eq_ignore_ascii_case(part));
        let passes = |names: &[&str]| self.0.split('/').any(|part| one_of(part, names));
        if passes(&[".git"]) {
            return Some(Protection::Git);
        }
        if passes(&Self::CLIENT_SETTINGS) || passes(&Self::INSTRUCTIONS) {
            return Some(Protection::Governed);
        }
        let mut parts = self.0.split('/');
        let top = parts.next()?;
        if !one_of(top, &["crew"]) {
            return one_of(top, &[".mcp.json", ".gitignore", "GEMINI.md"])
                .then_some(Protection::Governed);
        }
        match parts.next() {
            Some(part) if one_of(part, &["projects"]) => None,
            Some(part) if one_of(part, &Self::RECORDS) => Some(Protection::Records),
            _ => Some(Protection::Governed),
        }
    }

    /// Whether it is one of those paths inside [`Self::RULES`] that hold records or work instead.
    pub fn holds_no_rules(&self) -> bool {
        // Claude Code keeps whole checkouts in its folder, and OpenCode its packages.
        ["crew/projects", ".claude/worktrees", ".opencode/node_modules"].contains(&self.as_str())
            || self.protection() == Some(Protection::Records)
    }

    /// Whether it is in the one folder of `crew/` that agents write to.
    pub fn is_deliverable(&self) -> bool {
        self.as_ref().starts_with("crew/projects")
    }

    /// Whether a sandbox that mounts these folders read-only keeps a command from it.
    pub fn is_shielded_by(&self, folders: &[RelPath]) -> bool {
        !self.is_deliverable() && folders.iter().any(|folder| folder.contains(self))
    }

    /// Whether this file can keep folders beside it from being searched for instruction files.
    pub fn can_hide_folders(&self) -> bool {
        self.name().eq_ignore_ascii_case(".gitignore")
            || self.as_ref().ends_with("target/CACHEDIR.TAG")
    }

    /// `name` must be one ordinary part, such as a directory entry's.
    pub(crate) fn child(&self, name: &str) -> Self {
        Self(if self.is_root() { name.to_owned() } else { [&self.0, "/", name].concat() })
    }

    /// For paths that this crate builds from safe parts.
    pub(crate) fn trusted(path: impl Into<String>) -> Self {
        Self(path.into())
    }
}

impl TryFrom<String> for RelPath {
    type Error = Error;

    fn try_from(path: String) -> Result<Self> {
        if path.is_empty() || path.split('/').all(|part| !matches!(part, "" | "." | "..")) {
            Ok(Self(path))
        } else {
            Err(Error::failed(format!("`{path}` is not a plain path inside the project")))
        }
    }
}

impl AsRef<Path> for RelPath {
    fn as_ref(&self) -> &Path {
        Path::new(&self.0)
    }
}

impl fmt::Display for RelPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(if self.is_root() { "." } else { &self.0 })
    }
}

/// Path globs as owners write them. As in `.gitignore`, a pattern with no slash matches at any
/// depth, and one that names a folder covers what is in it.
#[derive(Debug, Clone, Default)]
pub struct PathSet(GlobSet);

impl PathSet {
    pub fn new(patterns: &[impl AsRef<str>]) -> Result<Self> {
        let invalid = |error: globset::Error| Error::failed(error.to_string()).caused_by(error);
        let mut set = GlobSetBuilder::new();
        for pattern in patterns {
            let pattern = pattern.as_ref().trim();
            let anywhere = if pattern.contains('/') || pattern == "**" { "" } else { "**/" };
            let pattern = pattern.trim_start_matches("./").trim_matches('/');
            for glob in [format!("{anywhere}{pattern}"), format!("{anywhere}{pattern}/**")] {
                set.add(GlobBuilder::new(&glob).literal_separator(true).build().map_err(invalid)?);
            }
        }
        set.build().map(Self).map_err(invalid)
    }

    /// As [`Self::new`], where `[id]` also matches those four characters.
    pub fn with_plain_brackets(patterns: &[impl AsRef<str>]) -> Result<Self> {
        Self::new(&Vec::from_iter(patterns.iter().map(|pattern| plain_brackets(pattern.as_ref()))))
    }

    pub fn matches(&self, path: impl AsRef<Path>) -> bool {
        self.0.is_match(path)
    }
}

/// A glob in which each class also matches itself, since web frameworks name folders `[id]`.
pub fn plain_brackets(glob: &str) -> String {
    let both = |found: &regex::Captures| {
        let class = &found[0];
        if class.starts_with('\\') {
            return class.to_owned();
        }
        let plain = pattern!(r"[\[\]{},]").replace_all(class, r"\$0");
        // `[user-id]` is no class, as its range runs backwards.
        if Glob::new(class).is_ok() { format!("{{{class},{plain}}}") } else { plain.into_owned() }
    };
    pattern!(r"\\.|\[[^\]/]*\]+").replace_all(glob, both).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn protection() {
        use Protection::*;
        for (path, expected) in [
            ("src/main.rs", None),
            ("crew/projects/a/report.md", None),
            ("crewmates.txt", None),
            ("sub/.gitignore", None),
            (".gitignore", Some(Governed)),
            ("docs/claude.MD", Some(Governed)),
            ("crew/projects/a/AGENTS.md", Some(Governed)),
            ("sub/.claude/settings.json", Some(Governed)),
            ("Crew/memory/writer.md", Some(Governed)),
            ("crew", Some(Governed)),
            ("crew/.local/journal.jsonl", Some(Records)),
            ("vendor/x/.git/hooks/pre-commit", Some(Git)),
        ] {
            assert_eq!(RelPath::trusted(path).protection(), expected, "{path}");
        }
    }

    #[test]
    fn a_stored_path_cannot_leave_the_project() {
        for path in ["../x", "/etc/passwd", "a/../../x", "a//b"] {
            assert!(RelPath::try_from(path.to_owned()).is_err(), "{path}");
        }
    }

    #[test]
    fn brackets_are_a_class_or_a_name() {
        for (pattern, path) in [
            ("app/[id]/*.[jt]s", "app/[id]/a.ts"),
            ("app/[id]/*", "app/d/a.ts"),
            ("**/[user-id]/*", "app/[user-id]/a.ts"),
            ("app/[[...slug]]/*", "app/[[...slug]]/a.ts"),
            ("{app/[id],lib}/*", "app/[id]/a.ts"),
            (r"app/\[id\]/*", "app/[id]/a.ts"),
            ("app/[[]id[]]/*", "app/[id]/a.ts"),
        ] {
            let set = PathSet::with_plain_brackets(&[pattern]).unwrap();
            assert!(set.matches(path) && !set.matches("app/x/a.ts"), "{pattern}");
        }
    }

    #[test]
    fn globs() {
        for (pattern, path, expected) in [
            ("*.md", "docs/a.md", true),
            ("docs/", "docs/deep/a.md", true),
            ("docs/", "src/docs/a.md", false),
            ("./docs/*.md", "docs/deep/a.md", false),
            ("docs/**", "docs2/a.md", false),
            ("**", "a/b", true),
        ] {
            assert_eq!(PathSet::new(&[pattern]).unwrap().matches(path), expected, "{pattern}");
        }
    }
}
