//! Whether an ellipsis or an insertion is faithful to the words that it stands for.

use std::collections::HashSet;
use std::sync::LazyLock;

use super::letters::{letters, words};
use super::numbers::NUMBER;
use super::{Fault, Omission};

/// More words than this make two passages of one.
const MAX_OMITTED_WORDS: usize = 100;

static NEGATIONS: LazyLock<HashSet<String>> = LazyLock::new(|| {
    let lines = include_str!("../../assets/negations.txt").lines();
    lines.filter(|line| !line.starts_with('#')).flat_map(plain_words).collect()
});

pub(super) fn plain_words(text: &str) -> Vec<String> {
    words(&letters(text)).into_iter().map(|(_, word)| word).collect()
}

/// The first one in `text`, as it is written there.
pub(super) fn negation(text: &str) -> Option<String> {
    let pieces = text.split(|c: char| !c.is_alphanumeric() && !matches!(c, '\'' | '’' | '-'));
    let mut pieces =
        pieces.filter(|piece| plain_words(piece).iter().any(|w| NEGATIONS.contains(w)));
    pieces.next().map(str::to_owned)
}

/// Whether a space beside this word tells "not able" from "notable".
pub(super) fn negates_its_neighbour(word: &str) -> bool {
    NEGATIONS.contains(word) || ["a", "in", "im", "un", "dis", "less", "now"].contains(&word)
}

/// `omitted` is all of the source between two pieces of a quotation, with its punctuation.
pub(super) fn judge(omitted: &str, inserted: &str) -> Result<Option<Omission>, Fault> {
    let (left_out, put_in) = (plain_words(omitted), plain_words(inserted));
    if left_out.concat() == put_in.concat() {
        return Ok(None);
    }
    // The brackets are the source's own, so they do not stand for the words beside them.
    if !inserted.is_empty() && omitted.contains(&format!("[{inserted}]")) {
        return Err(Fault::NotThere);
    }
    if left_out.len() > MAX_OMITTED_WORDS {
        return Err(Fault::FarApart { words: left_out.len() });
    }
    // A whole sentence may go, with its negation.
    let sentences = Vec::from_iter(super::text::SENTENCE_END.split(omitted));
    let mut cut = sentences.first().into_iter().chain(sentences.last());
    match (cut.find_map(|part| negation(part)), negation(inserted)) {
        (Some(word), None) => return Err(Fault::HidesNegation { word }),
        (None, Some(word)) => return Err(Fault::AddsNegation { word }),
        _ => {}
    }
    let [old, new] =
        [omitted, inserted].map(|text| Vec::from_iter(NUMBER.find_iter(text).map(|n| n.as_str())));
    if !old.is_empty() && new.iter().any(|number| !old.contains(number)) {
        return Err(Fault::ChangesNumber);
    }
    Ok(Some(Omission::new(omitted, inserted)))
}
