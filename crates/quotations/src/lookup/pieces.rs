//! A quotation as the pieces that must stand in the source, and the gaps between them.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::gap::negation;
use super::letters::{Letter, letters};
use crate::pattern;

static GAP: LazyLock<Regex> =
    pattern!(r"[\[(]\s*(?:…|\.\s?\.\s?\.)\s*[\])]|…|\.(?:\s?\.){2,}|\[([^\[\]]*)\]");
/// `[C]omponent` and `[in]consistent`: these letters must be the source's.
static PREFIX: LazyLock<Regex> = pattern!(r"\[(\p{L}+)\](\p{L})");
static ABOUT_THE_QUOTATION: LazyLock<Regex> =
    pattern!(r"(?i)\[(sic!?|emphasis [^\]]*|italics [^\]]*)\]");

/// `[4]`, `[Cha93b]` and `[Hale, 2004]` are the source's own, and stand for nothing. A year may be inserted.
static REFERENCE_MARK: LazyLock<Regex> = pattern!(
    r"\[+((?:\^?\d{1,3}|\p{Lu}[\p{L}+]*\+?\s?\d{2}[a-z]?|\p{Lu}[^\[\]]*, \d{4}[a-z]?)(?:\s*[,;–-][^\[\]]*)?)\]+"
);

/// The longest ending that an insertion may give a word, as in `stud[ies]`.
const MAX_ENDING: usize = 3;

pub(super) struct Piece {
    /// What stands in brackets before it. `None` if no gap does.
    pub(super) gap: Option<String>,
    pub(super) letters: Vec<Letter>,
    /// Whether its last word goes on in brackets.
    pub(super) has_new_ending: bool,
}

/// The pieces, and what is inserted after the last.
pub(super) fn pieces(quotation: &str) -> (Vec<Piece>, Option<String>) {
    let quotation = ABOUT_THE_QUOTATION.replace_all(quotation, " ");
    let quotation = REFERENCE_MARK.replace_all(&quotation, "($1)");
    let quotation = PREFIX.replace_all(&quotation, "$1$2");
    let quotation = GAP.replace_all(&quotation, |gap: &Captures| {
        let (before, inserted) = (&quotation[..gap.get_match().start()], gap.get(1));
        let is_in_word = |text: &&str| {
            before.ends_with(char::is_alphabetic)
                && text.chars().all(|c| c.is_alphabetic() || matches!(c, '\'' | '’'))
        };
        let is_ending = |text: &str| {
            text.chars().count() <= MAX_ENDING && negation(text).is_none() && !text.ends_with('t')
        };
        // `harm[less]` is another word, which the source must have.
        let inserted = inserted.map(|inserted| inserted.as_str()).filter(is_in_word);
        inserted.filter(|text| !is_ending(text)).unwrap_or(&gap[0]).to_owned()
    });
    let (mut pieces, mut pending, mut from) = (Vec::new(), None::<String>, 0);
    for gap in GAP.captures_iter(&quotation) {
        let (text, inserted) =
            (&quotation[from..gap.get_match().start()], gap.get(1).map(|m| m.as_str()));
        from = gap.get_match().end();
        let letters = letters(text);
        let has_new_ending = text.ends_with(char::is_alphabetic)
            && inserted.is_some_and(|ending| ending.chars().all(char::is_alphabetic));
        if !letters.is_empty() {
            pieces.push(Piece { gap: pending.take(), letters, has_new_ending });
        }
        pending = Some(match (pending.take(), inserted) {
            (None, inserted) => inserted.unwrap_or_default().trim().to_owned(),
            (Some(so_far), None) if so_far.is_empty() => so_far,
            (Some(so_far), Some(inserted)) if so_far.is_empty() => format!("… {inserted}"),
            (Some(so_far), inserted) => format!("{so_far} {}", inserted.unwrap_or("…")),
        });
    }
    let letters = letters(&quotation[from..]);
    if !letters.is_empty() {
        pieces.push(Piece { gap: pending.take(), letters, has_new_ending: false });
    }
    (pieces, pending)
}
