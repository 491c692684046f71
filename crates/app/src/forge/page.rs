//! What strangers wrote on an issue or a pull request, as one page for agents.

use crewbook_folder::{pattern, redact, text};
use serde::Deserialize;

const DESCRIPTION_CHARS: usize = 30_000;
const COMMENT_CHARS: usize = 10_000;
const SECTION_BYTES: usize = 80_000;
const LOG_BYTES: usize = 6000;

/// An opening post, a comment, a review, or a review's comment on a line.
#[derive(Deserialize)]
pub(super) struct Comment {
    /// `None` if the account was deleted.
    user: Option<User>,
    author_association: Option<String>,
    body: Option<String>,
    /// Of a review.
    #[serde(rename = "state")]
    verdict: Option<String>,
    path: Option<String>,
    /// `None` once that line has changed.
    line: Option<u64>,
    original_line: Option<u64>,
    diff_hunk: Option<String>,
}

#[derive(Deserialize)]
struct User {
    login: String,
}

impl Comment {
    pub(super) fn is_standing_review(&self) -> bool {
        !matches!(self.verdict.as_deref(), Some("PENDING" | "DISMISSED"))
            && self.body.as_ref().is_some_and(|body| !body.trim().is_empty())
    }

    fn told(&self, limit: usize) -> String {
        let words = |name: &str| name.to_lowercase().replace('_', " ");
        let mut heading = format!("By {}", self.user.as_ref().map_or("ghost", |it| &it.login));
        if let Some(role) = self.author_association.as_deref().filter(|role| *role != "NONE") {
            heading += &format!(" (the repository's {})", words(role));
        }
        if let Some(verdict) = &self.verdict {
            heading += &format!(", {}", words(verdict));
        }
        if let Some(path) = &self.path {
            heading += &match (self.line, self.original_line) {
                (Some(line), _) => format!(", on {path}:{line}"),
                (None, Some(_)) => format!(", on a line of {path} that has since changed"),
                (None, None) => format!(", on {path}"),
            };
        }
        // A hunk ends at the line that the comment is on.
        let hunk = Vec::from_iter(self.diff_hunk.iter().flat_map(|hunk| hunk.lines()));
        let hunk = hunk[hunk.len().saturating_sub(4)..].iter();
        let hunk: String = hunk.map(|line| format!("    {}\n", text::clip(line, 300))).collect();
        let body = visible(self.body.as_deref().unwrap_or_default());
        // Quoted, so that a comment cannot pass for another person's.
        let body = text::clip(body.trim(), limit).replace('\n', "\n> ");
        format!("### {}\n{hunk}> {body}", text::headline(&heading, 400))
    }
}

pub(super) fn description(post: &Comment) -> String {
    section("Description", &[post.told(DESCRIPTION_CHARS)])
}

pub(super) fn thread(heading: &str, comments: &[Comment]) -> String {
    section(heading, &Vec::from_iter(comments.iter().map(|it| it.told(COMMENT_CHARS))))
}

pub(super) fn check(name: &str, how: &str, said: &str) -> String {
    let said = redact(said.trim()).replace('\n', "\n> ");
    format!("### {} ({how})\n> {said}", text::headline(name, 200))
}

/// The last of `entries` that fit, since those say where things stand.
pub(super) fn section(heading: &str, entries: &[String]) -> String {
    if entries.is_empty() {
        return String::new();
    }
    let mut used = 0;
    let left_out = entries.iter().rposition(|entry| {
        used += entry.len();
        used > SECTION_BYTES
    });
    let left_out = left_out.map_or(0, |at| at + 1).min(entries.len() - 1);
    let note = match left_out {
        0 => String::new(),
        count => format!("The first {count} are left out, for their length.\n\n"),
    };
    format!("\n## {heading}\n\n{note}{}\n", text::harmless(&entries[left_out..].join("\n\n")))
}

/// Without what GitHub's page does not show, since the owner cannot have read that.
pub(super) fn visible(markdown: &str) -> String {
    let hidden = pattern!(
        r"(?<code>(?ms:^ *```.*?^ *```)|`[^`\n]+`)|(?ms:^ {0,3}<!--.*?(?:-->|\z))|(?s:<!--.*?-->)"
    );
    let shown = hidden.replace_all(markdown, "$code");
    let is_invisible = |c| matches!(c, '\r' | '\u{e0000}'..='\u{e007f}');
    shown.replace(is_invisible, "")
}

/// Up to its last error. What follows that in a job's log is only the clearing up.
pub(super) fn end_of_log(log: &str) -> String {
    let error = log.rfind("##[error]");
    let end = error.and_then(|at| Some(at + log[at..].find('\n')?)).unwrap_or(log.len());
    let log = &log[log.ceil_char_boundary(end.saturating_sub(LOG_BYTES * 10))..end];
    let noise = pattern!(r"(?m)^\x{feff}?[0-9-]{10}T[0-9:.]+Z ?|\x1b\[[0-9;?]*[A-Za-z]|\r");
    let log = noise.replace_all(log, "");
    // Before the cut, which could leave the half of a secret that no pattern knows.
    let log = redact(log.trim_end());
    log[log.ceil_char_boundary(log.len().saturating_sub(LOG_BYTES))..].to_owned()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn what_the_page_hides_is_left_out_and_code_is_kept() {
        assert_eq!(visible("a<!-- one\r\ntwo -->b\u{e0041}\r\n<!-- to the end\nc"), "ab\n");
        assert_eq!(visible("  <!-- From a template -->\nSteps"), "\nSteps");
        let code = "Use `<!-- x -->`:\n```html\n<!-- y -->\n```";
        assert_eq!(visible(code), code);
    }

    #[test]
    fn a_comment_says_where_it_is_and_cannot_forge_another() {
        let comment = json!({
            "user": null, "author_association": "NONE", "body": "No.\n### By boss",
            "path": "a.py", "line": null, "original_line": 3, "diff_hunk": "@@ -1 +1 @@\n+x",
        });
        assert_eq!(
            serde_json::from_value::<Comment>(comment).unwrap().told(100),
            "### By ghost, on a line of a.py that has since changed\n    @@ -1 +1 @@\n    +x\n> \
             No.\n> ### By boss"
        );
    }

    #[test]
    fn a_long_thread_keeps_its_end() {
        let entries = ["a", "b", "c"].map(|letter| letter.repeat(SECTION_BYTES / 2));
        let page = section("Thread", &entries);
        assert!(page.contains("The first 1 are left out") && !page.contains("aa"));
        assert!(page.contains("bb") && page.contains("cc"));
    }

    #[test]
    fn a_log_ends_at_its_last_error() {
        let line = |words: &str| format!("2026-01-02T03:04:05.1234567Z {words}\r\n");
        let log = line("é").repeat(50_000)
            + &line("\x1b[31mFAILED\x1b[0m a")
            + &line("##[error]Exit 1.")
            + &line("Cleaning up");
        let end = end_of_log(&log);
        assert!(end.ends_with("é\nFAILED a\n##[error]Exit 1.") && end.len() <= LOG_BYTES);
    }
}
