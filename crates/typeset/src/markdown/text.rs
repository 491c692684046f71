//! What plain text holds that CommonMark does not know: `10^6^`, `H~2~O` and bare web addresses.

use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};

use crate::document::{Link, Script};

const LONGEST_SCRIPT: usize = 24;
const NOT_IN_ADDRESS: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'<').add(b'>').add(b'\\');

#[derive(Debug, PartialEq)]
pub(super) enum Part<'a> {
    Plain(&'a str),
    Script(Script, &'a str),
    Address(&'a str),
}

/// `escaped` has, in order, the offsets of the characters that stood after a backslash.
pub(super) fn parts<'a>(text: &'a str, escaped: &[usize]) -> Vec<Part<'a>> {
    let is_plain = |at: usize| escaped.binary_search(&at).is_err();
    let (mut parts, mut done) = (Vec::new(), 0);
    for (at, letter) in text.char_indices() {
        let found = match letter {
            _ if at < done => None,
            'h' => address(&text[at..]).map(|address| (Part::Address(address), address.len())),
            '^' | '~' => script(&text[at + 1..], letter)
                .filter(|inner| is_plain(at) && is_plain(at + 1 + inner.len()))
                .map(|inner| {
                    let script = if letter == '^' { Script::Super } else { Script::Sub };
                    (Part::Script(script, inner), inner.len() + 2)
                }),
            _ => None,
        };
        if let Some((part, length)) = found {
            parts.extend([Part::Plain(&text[done..at]), part]);
            done = at + length;
        }
    }
    parts.push(Part::Plain(&text[done..]));
    parts
}

/// What stands before the closing mark. `x^2+y^2` and `~5-~10` mean something else, and give none.
pub(super) fn script(rest: &str, mark: char) -> Option<&str> {
    let (end, _) = rest.char_indices().take(LONGEST_SCRIPT).find(|(_, letter)| *letter == mark)?;
    let (inner, next) = (&rest[..end], rest[end + 1..].chars().next().unwrap_or(' '));
    let is_simple = inner.trim_start_matches(['-', '−', '+']).chars().all(char::is_alphanumeric);
    let goes_on = next.is_alphanumeric() || "({/".contains(next);
    let is_script = !inner.is_empty()
        && inner.chars().all(|it| it.is_alphanumeric() || "+-−–=().,/*†‡®™".contains(it))
        && !next.is_ascii_digit()
        && (is_simple || !goes_on);
    is_script.then_some(inner)
}

fn address(text: &str) -> Option<&str> {
    let rest = text.strip_prefix("https://").or_else(|| text.strip_prefix("http://"))?;
    if !rest.starts_with(char::is_alphanumeric) {
        return None;
    }
    let word = text.split(|it: char| it.is_whitespace() || "<>\"".contains(it)).next()?;
    let closers = if word.contains('(') { ".,;:!?'’”»]" } else { ".,;:!?'’”»])" };
    Some(word.trim_end_matches(|it| closers.contains(it)))
}

/// Only these kinds are live, since a reader's program would open or run any other.
pub(super) fn link(target: &str) -> Option<Link> {
    if let Some(anchor) = target.strip_prefix('#') {
        return Some(Link::Anchor(decoded(anchor).to_lowercase()));
    }
    let (scheme, _) = target.split_once(':')?;
    let is_live = ["http", "https", "mailto"].iter().any(|it| scheme.eq_ignore_ascii_case(it));
    is_live.then(|| Link::Web(utf8_percent_encode(target, NOT_IN_ADDRESS).to_string()))
}

pub(super) fn decoded(target: &str) -> String {
    percent_decode_str(target).decode_utf8_lossy().into_owned()
}

/// A heading's anchor, as GitHub makes it.
pub(super) fn slug(heading: &str) -> String {
    let kept = |letter: &char| letter.is_alphanumeric() || "-_".contains(*letter);
    heading.trim().to_lowercase().replace(' ', "-").chars().filter(kept).collect()
}

/// Neither XML nor a font has a place for control characters.
pub(super) fn printable(text: &str) -> String {
    let is_unfit =
        |it: char| (it.is_control() && !"\n\t".contains(it)) || "\u{FFFE}\u{FFFF}".contains(it);
    text.replace(is_unfit, "\u{FFFD}")
}

/// The fields of a title block, and the text after it. Anything else between rules is text.
pub(super) fn front_matter(text: &str) -> Option<(Vec<(&str, &str)>, &str)> {
    let (block, rest) = text.strip_prefix("---\n")?.split_once("\n---\n")?;
    let fields = block.lines().map(|line| {
        let (key, value) = line.split_once(": ")?;
        let value = value.trim();
        let bare = ['"', '\''].iter().find_map(|it| value.strip_prefix(*it)?.strip_suffix(*it));
        let is_known = ["title", "subtitle", "author", "date", "lang"].contains(&key);
        is_known.then_some((key, bare.unwrap_or(value)))
    });
    Some((fields.collect::<Option<_>>()?, rest))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mark_that_means_something_else_stays_as_typed() {
        for text in ["x^2+y^2", "a^n+b^n", "~5-~10", "~5 or ~6", "~/a:~/b", "2^10", "^^", "http://"]
        {
            assert_eq!(parts(text, &[]), [Part::Plain(text)]);
        }
        assert_eq!(parts("10^6^", &[2]), [Part::Plain("10^6^")]);
        assert_eq!(parts("10^-6^ m", &[])[1], Part::Script(Script::Super, "-6"));
        assert_eq!(parts("H~2~O", &[])[1], Part::Script(Script::Sub, "2"));
        assert_eq!(parts("(https://a.org/~b~c).", &[])[1], Part::Address("https://a.org/~b~c"));
    }
}
