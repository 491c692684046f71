//! The `@path` imports in a page of instructions.

use std::path::Path;

use pulldown_cmark::{Event, Parser, Tag};

use crate::pattern;

/// The paths that `page` imports, as written. Code and comments import nothing.
pub(super) fn named_in(page: &str) -> Vec<String> {
    if !page.contains('@') {
        return Vec::new();
    }
    let (mut prose, mut end) = (String::new(), 0);
    for (event, span) in Parser::new(page).into_offset_iter() {
        let is_inert = match event {
            Event::Code(_) | Event::Start(Tag::CodeBlock(_)) => true,
            Event::InlineHtml(_) | Event::Start(Tag::HtmlBlock) => {
                page[span.clone()].trim_start().starts_with("<!--")
            }
            _ => false,
        };
        if is_inert && span.start >= end {
            prose.extend([&page[end..span.start], "\n"]);
            end = span.end;
        }
    }
    prose.push_str(&page[end..]);
    pattern!(r"(?:^|[\s*(])@((?:\\ |[^\s\\#@])+)")
        .captures_iter(&prose)
        .map(|found| found[1].trim_end_matches(|c| ".,;:!?)*\"'".contains(c)).replace("\\ ", " "))
        .filter(|path| !path.is_empty())
        .collect()
}

/// Whether its name says that a file holds keys, or is a record of git's or of Crewbook's.
pub(super) fn is_private(path: &Path) -> bool {
    pattern!(
        r"(?i)(?:^|/)(?:\.env(?:rc|[._-][^/]*)?|\.git|crew/\.(?:local|cache)|\.ssh|\.aws)(?:/|$)",
        r"|(?:^|/)(?:\.(?:npmrc|netrc|pypirc|pgpass|git-credentials)|id_(?:rsa|ecdsa|ed25519))$",
        r"|\.(?:env|pem|key)$"
    )
    .is_match(&path.to_string_lossy())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_prose_imports() {
        for (page, expected) in [
            ("@a.md", &["a.md"][..]),
            ("See @docs/a_b.md, and (@../c.md#top).", &["docs/a_b.md", "../c.md"]),
            ("- **@my\\ notes.md**", &["my notes.md"]),
            ("Write to me@example.org about `@a.md` or `` @b.md ``", &[]),
            ("````\n```\n@a.md\n````\n@b.md", &["b.md"]),
            ("Text\n\n    @a.md\n\n<!-- @b.md -->\n", &[]),
        ] {
            assert_eq!(named_in(page), expected, "{page}");
        }
    }

    #[test]
    fn keys_are_known_by_name() {
        for path in [".env", "web/.env.local", "prod.env", ".git/config", "tls/a.PEM", ".envrc"] {
            assert!(is_private(path.as_ref()), "{path}");
        }
        for path in ["docs/env.md", ".github/style.md", "keys.md", ".environment.md"] {
            assert!(!is_private(path.as_ref()), "{path}");
        }
    }
}
