//! An agent's words in a pull request, where the owner is their author.

use crewbook_folder::pattern;
use crewbook_folder::text::{self, Mark};

/// Markdown that calls nobody, closes no issue, loads no image and hides nothing. Lists, emphasis
/// and code spans stay.
pub(super) fn inert(words: &str) -> String {
    let words = text::harmless(words);
    let spans = text::marked(&words).into_iter().map(|span| match span.mark {
        // In a table, a bar would end the span.
        Mark::Code if !span.whole.contains('|') => span.whole.to_owned(),
        _ => {
            let escaped = pattern!(r"[\\`<\[&~]").replace_all(span.whole, r"\$0");
            // GitHub links these even after a backslash, but not across a zero-width space.
            let linking = pattern!(r"(?i)([@#]|\bgh-|://|\bwww\.)(\w)");
            linking.replace_all(&escaped, "${1}&#8203;${2}").into_owned()
        }
    });
    spans.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_do_nothing_on_github() {
        for (words, expected) in [
            ("- **Fixed** `a[0] < @b`", "- **Fixed** `a[0] < @b`"),
            ("Closes #3, GH-4, @all", "Closes #&#8203;3, GH-&#8203;4, @&#8203;all"),
            ("![](https://a.test) <!--", r"!\[](https://&#8203;a.test) \<!--"),
            ("```\n&#64;", "\\`\\`\\`\n\\&#&#8203;64;"),
        ] {
            assert_eq!(inert(words), expected);
        }
    }
}
