//! Joining lines. The document's own words tell a broken word from a compound, in any language.

use std::collections::HashSet;

use super::spans::Span;

pub(super) struct Vocabulary(HashSet<String>);

impl Vocabulary {
    pub(super) fn of<'a>(spans: impl Iterator<Item = &'a Span>) -> Self {
        let (mut words, mut broken) = (HashSet::new(), false);
        for span in spans {
            let text = span.text.to_lowercase();
            let found = text.split(|c: char| !c.is_alphabetic() && c != '-');
            for word in found.skip(broken.into()).filter(|word| !word.ends_with('-')) {
                if !words.contains(word) {
                    words.insert(word.to_owned());
                }
            }
            broken = text.ends_with('-');
        }
        Self(words)
    }

    /// Adds the next line of a paragraph.
    pub(super) fn join(&self, text: &mut String, line: &str) {
        let mut ending = text.chars().rev();
        let (last, attached) = (ending.next(), ending.next().is_some_and(|c| c != ' '));
        match last {
            Some('-') if attached && self.is_suspended(line) => text.push(' '),
            Some('-') if self.is_broken(&text[..text.len() - 1], line) => drop(text.pop()),
            Some('-' | '–' | '—' | '/') if attached => {}
            Some(last) if is_unspaced(last) && line.starts_with(is_unspaced) => {}
            Some(_) => text.push(' '),
            None => {}
        }
        text.push_str(line);
    }

    /// Moves the end of a broken word back to the page on which it began.
    pub(super) fn mend_across_pages(&self, before: &mut String, after: &mut String) {
        if before.strip_suffix('-').is_some_and(|text| text.ends_with(char::is_alphabetic))
            && after.starts_with(char::is_lowercase)
            && let Some((word, rest)) = after.split_once(char::is_whitespace)
        {
            self.join(before, word);
            *after = rest.trim_start().to_owned();
        }
    }

    /// As in "pre- and post-war".
    fn is_suspended(&self, line: &str) -> bool {
        let mut words = line.split(' ');
        matches!(words.next(), Some("and" | "or")) && words.next().is_some_and(|w| w.contains('-'))
    }

    fn is_broken(&self, text: &str, line: &str) -> bool {
        let before = text.trim_end_matches(char::is_alphabetic);
        let head = &text[before.len()..];
        let tail = &line[..line.len() - line.trim_start_matches(char::is_alphabetic).len()];
        let changes_case =
            tail.starts_with(char::is_uppercase) && head.ends_with(char::is_lowercase);
        let (head, tail) = (head.to_lowercase(), tail.to_lowercase());
        let is_word = |part: &str, least| part.chars().count() >= least && self.0.contains(part);
        if head.chars().count() < 2 || tail.is_empty() {
            false
        } else if self.0.contains(&format!("{head}{tail}")) {
            true
        } else {
            let least = if before.ends_with('-') { 2 } else { 4 };
            let compound = self.0.contains(&format!("{head}-{tail}"))
                || is_word(&head, least) && is_word(&tail, least);
            !compound && !changes_case
        }
    }
}

/// Chinese and Japanese have no spaces between words.
fn is_unspaced(letter: char) -> bool {
    matches!(letter, '\u{3000}'..='\u{30FF}' | '\u{3400}'..='\u{9FFF}' | '\u{FF00}'..='\u{FF60}')
}
