//! The substance of a run as it happens: what was edited, what commands said, and what it has cost.
//!
//! An [`Activity`](crate::Activity) says who is doing what. An [`Update`] says what came of it, cut to a
//! length that can be read in passing and with secrets redacted. A front end only draws it.

use std::sync::Arc;
use std::time::Duration;

use crewbook_folder::change::{Change, Version};
use crewbook_folder::tally::Tally;
use crewbook_folder::{Id, Project, RelPath, redact, text};
use serde::Serialize;
use similar::{ChangeTag, TextDiff};

use crate::{Alert, Cost, Crewbook, Report};

const DIFF_LINES: usize = 12;
const OUTPUT_LINES: usize = 5;
const LINE_CHARS: usize = 200;
/// A comparison runs on the thread that all agents share, so it is held to this size and time.
const DIFF_BYTES: usize = 1 << 20;
const DIFF_TIME: Duration = Duration::from_millis(100);

#[derive(Debug, Clone, Copy, Serialize)]
#[serde(tag = "type", rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Update<'a> {
    /// One call changed these files, and `more` besides.
    Edited {
        task: Id,
        files: &'a [FileEdit],
        more: usize,
    },
    /// A command has ended. It has no code if it ran out of time.
    Ran {
        task: Id,
        code: Option<i32>,
        output: &'a Excerpt,
    },
    Checked {
        task: Id,
        check: &'a str,
        has_passed: bool,
        output: &'a Excerpt,
    },
    /// The task's latest reply is its result, which the report will have.
    Concluded {
        task: Id,
    },
    /// More items of a `For each:` step have ended.
    Counted {
        task: Id,
        tally: &'a Tally,
    },
    /// The run's totals so far, several times a second.
    Spent {
        run: Id,
        cost: &'a Cost,
        seconds: f64,
    },
    /// The work has stopped. Lessons may yet add to the report's proposals and its cost.
    Rested(&'a Report),
    Alert(&'a Alert),
    /// A model call after the work has begun: "picking lessons".
    Remembering {
        what: &'static str,
    },
}

pub type Follower = Arc<dyn Fn(Update) + Send + Sync>;

impl Crewbook {
    /// The same project, which tells `follower` of each update in the runs that it drives.
    #[must_use]
    pub fn followed_by(&self, follower: Follower) -> Self {
        Self { follower: Some(follower), ..self.clone() }
    }

    pub(crate) fn publish(&self, update: Update) {
        if let Some(follower) = &self.follower {
            follower(update);
        }
    }
}

/// A few lines of a longer text.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Excerpt {
    pub lines: Vec<String>,
    pub left_out: usize,
}

impl Excerpt {
    /// The end of a command's output, without its empty lines.
    pub(crate) fn end_of(output: &str) -> Self {
        let output = redact(output);
        // A progress bar draws over its own line.
        let last_drawn = output.lines().filter_map(|line| line.trim_end().rsplit('\r').next());
        let lines = Vec::from_iter(last_drawn.filter(|line| !line.is_empty()));
        let left_out = lines.len().saturating_sub(OUTPUT_LINES);
        Self::of(lines.into_iter().skip(left_out), left_out)
    }

    fn of<'a>(lines: impl Iterator<Item = &'a str>, left_out: usize) -> Self {
        Self { lines: lines.map(|line| text::clip(line, LINE_CHARS).into()).collect(), left_out }
    }
}

#[derive(Debug, Clone, Serialize)]
pub struct FileEdit {
    pub path: RelPath,
    /// `created`, `modified` or `deleted`.
    pub change: &'static str,
    pub added: usize,
    pub removed: usize,
    /// The start of a unified diff. It is empty for a file that is deleted, large or not text.
    pub diff: Excerpt,
}

impl FileEdit {
    pub(crate) fn of(project: &Project, change: &Change) -> Self {
        let content = |version: Option<Version>| match version {
            None => Some(String::new()),
            Some(kept) => text::decode(&kept.bytes(project).filter(|it| it.len() <= DIFF_BYTES)?),
        };
        let (old, new) = content(change.before).zip(content(change.after)).unwrap_or_default();
        Self::between(change, &old, &new)
    }

    fn between(change: &Change, old: &str, new: &str) -> Self {
        let compared = TextDiff::configure().timeout(DIFF_TIME).diff_lines(old, new);
        let count = |tag| compared.iter_all_changes().filter(|line| line.tag() == tag).count();
        let mut lines = Vec::new();
        for hunk in compared.unified_diff().context_radius(1).iter_hunks() {
            lines.extend(change.before.map(|_| hunk.header().to_string()));
            let marked = |line: similar::Change<&str>| format!("{}{}", line.tag(), line.value());
            lines.extend(hunk.iter_changes().map(marked));
        }
        lines.retain(|_| change.after.is_some());
        let start = Vec::from_iter(lines.iter().take(DIFF_LINES).map(|line| line.trim_end()));
        Self {
            path: change.path.clone(),
            change: change.verb(),
            added: count(ChangeTag::Insert),
            removed: count(ChangeTag::Delete),
            diff: Excerpt::of(redact(&start.join("\n")).lines(), lines.len() - start.len()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn output_is_cut_to_its_end_as_a_terminal_would_leave_it() {
        let end = Excerpt::end_of("1\n2\n3\n\n4\r\n10%\r100%\r\nDB_PASSWORD=swordfish\nok\n\n");
        assert_eq!(end.lines, ["3", "4", "100%", "DB_PASSWORD=[redacted]", "ok"]);
        assert_eq!(end.left_out, 2);
    }

    #[test]
    fn a_long_diff_is_cut_and_counted_whole() {
        let (path, some) = ("a.txt".to_owned().try_into().unwrap(), Some(Version::crowd()));
        let change = Change { path, before: some, after: some };
        let edit = FileEdit::between(&change, "a\nb\nc\n", &format!("a\nb\n{}", "x\n".repeat(30)));
        assert_eq!(edit.diff.lines[..4], ["@@ -2,2 +2,31 @@", " b", "-c", "+x"]);
        assert_eq!((edit.added, edit.removed, edit.diff.left_out), (30, 1, 21));
    }
}
