//! A segment's text: words, with `<1>…</1>` around what is formatted and `<2/>` for what has no words.
//!
//! A literal `<` is `&lt;`, and `&` is `&amp;`, as in the segments of a Word file.

use std::collections::BTreeMap;
use std::fmt;

use crewbook_folder::pattern;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Piece {
    Words(String),
    Open(usize),
    Close(usize),
    Lone(usize),
}

impl fmt::Display for Piece {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Words(words) => f.write_str(&words.replace('&', "&amp;").replace('<', "&lt;")),
            Self::Open(number) => write!(f, "<{number}>"),
            Self::Close(number) => write!(f, "</{number}>"),
            Self::Lone(number) => write!(f, "<{number}/>"),
        }
    }
}

pub(crate) fn pieces(text: &str) -> Vec<Piece> {
    let words = |text: &str| {
        let words = text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&");
        (!words.is_empty()).then_some(Piece::Words(words))
    };
    let (mut pieces, mut end) = (Vec::new(), 0);
    for tag in pattern!(r"<(/?)([0-9]{1,6}) ?(/?)>").captures_iter(text) {
        pieces.extend(words(&text[end..tag.get_match().start()]));
        let number = tag[2].parse().unwrap_or_default();
        pieces.push(match (&tag[1], &tag[3]) {
            ("", "") => Piece::Open(number),
            ("", _) => Piece::Lone(number),
            _ => Piece::Close(number),
        });
        end = tag.get_match().end();
    }
    pieces.extend(words(&text[end..]));
    pieces
}

pub(crate) fn join(pieces: &[Piece]) -> String {
    pieces.iter().map(Piece::to_string).collect()
}

/// The words alone. A change of format may come within a word.
pub(crate) fn plain(text: &str) -> String {
    let words = pieces(text).into_iter().map(|piece| match piece {
        Piece::Words(words) => words,
        Piece::Lone(_) => " ".to_owned(),
        _ => String::new(),
    });
    words.collect()
}

/// The words, cut at each tag, so that a raised digit is no part of the number before it.
pub(crate) fn parted(text: &str) -> String {
    let words = pieces(text).into_iter().map(|piece| match piece {
        Piece::Words(words) => words,
        _ => "\n".to_owned(),
    });
    words.collect()
}

/// In scripts that have no spaces, each character counts as one.
pub(crate) fn words(plain: &str) -> impl Iterator<Item = &str> {
    pattern!(
        r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]",
        r"|[\pL\pM\pN--\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]+[+#]*"
    )
    .find_iter(plain)
    .map(|word| word.as_str())
}

/// As a model reads and writes it.
pub(crate) fn on_one_line(text: &str) -> String {
    text.replace('\n', "<br>").replace('\t', "<tab>")
}

pub(crate) fn from_line(line: &str) -> String {
    let text = pattern!(r"<br ?/?>").replace_all(line, "\n").replace("<tab>", "\t");
    join(&pieces(text.trim()))
}

/// Why the tags of `target` cannot stand for those of `source`.
pub(crate) fn fault(source: &str, target: &str) -> Option<String> {
    let (source, target) = (pieces(source), pieces(target));
    let mut balance: BTreeMap<&Piece, isize> = BTreeMap::new();
    for (pieces, weight) in [(&source, 1), (&target, -1)] {
        for tag in pieces.iter().filter(|piece| !matches!(piece, Piece::Words(_))) {
            *balance.entry(tag).or_default() += weight;
        }
    }
    if let Some((tag, balance)) = balance.into_iter().find(|(_, balance)| *balance != 0) {
        let why = if balance > 0 { "is missing" } else { "is one too many" };
        return Some(format!("the tag {tag} {why}"));
    }
    let (wanted, found) = (pairs(&source), pairs(&target));
    wanted.iter().find_map(|(number, (parent, has_words))| match found.get(number) {
        Some((other, _)) if other != parent => Some(format!("<{number}> is not nested as it was")),
        Some((_, false)) if *has_words => Some(format!("<{number}> has lost its words")),
        Some(_) => None,
        None => Some(format!("<{number}> and </{number}> are out of order")),
    })
}

/// Each pair that is closed in turn, with the one that it is in and whether it holds words.
fn pairs(pieces: &[Piece]) -> BTreeMap<usize, (Option<usize>, bool)> {
    let (mut open, mut pairs) = (Vec::<(usize, bool)>::new(), BTreeMap::new());
    for piece in pieces {
        match piece {
            Piece::Open(number) => open.push((*number, false)),
            Piece::Words(words) if !words.trim().is_empty() => {
                open.iter_mut().for_each(|(_, has_words)| *has_words = true)
            }
            Piece::Close(number) => {
                if let Some((_, has_words)) = open.pop_if(|(last, _)| last == number) {
                    pairs.insert(*number, (open.last().map(|(parent, _)| *parent), has_words));
                }
            }
            _ => {}
        }
    }
    pairs
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tags_may_move_and_nothing_else() {
        for (target, wanted) in [
            ("<3/><2>d</2> <1>c</1>", None),
            ("<1>c</1> <2>d</2>", Some("the tag <3/> is missing")),
            ("<1>c</1><2>d</2><3/><3/>", Some("the tag <3/> is one too many")),
            ("<1>c<2>d</2></1><3/>", Some("<2> is not nested as it was")),
            ("</1>c<1><2>d</2><3/>", Some("<1> and </1> are out of order")),
            ("<1></1>c<2>d</2><3/>", Some("<1> has lost its words")),
        ] {
            assert_eq!(fault("<1>a</1> <2>b</2><3/>", target).as_deref(), wanted);
        }
    }

    #[test]
    fn a_models_line_is_read_with_or_without_escapes() {
        assert_eq!(from_line(" a < b & c &amp; <1 /><br/>d "), "a &lt; b &amp; c &amp; <1/>\nd");
    }
}
