//! A document's own notes and reference list.

use std::sync::LazyLock;

use regex::Regex;

use crate::citation::Citer;
use crate::syntax::{Block, Kind};
use crate::{pattern, words};

static LABEL: LazyLock<Regex> = pattern!(r"(?m)^\s*\[(\^[^\]\s]+|\d{1,3})\]:?\s+");
/// How an entry starts in an author-date list: `Moss, A.` or `Moss, Ann, and`.
static AUTHOR: LazyLock<Regex> = pattern!(r"^\p{Lu}[\p{L}'’-]+, \p{Lu}(?:\.|\p{L}+[.,])");

/// Gives `citer` the labelled entries, and says of each block whether it is an entry or a note.
pub(super) fn collect(blocks: &[Block], citer: &mut Citer) -> Vec<bool> {
    let mut is_listing = false;
    let each = |block: &Block| {
        let is_heading = words::heads_references(&block.text);
        if block.kind == Kind::Heading || is_heading {
            is_listing = is_heading;
        }
        let labels = Vec::from_iter(LABEL.captures_iter(&block.text));
        let is_labelled =
            labels.first().and_then(|first| first.get(0)).is_some_and(|first| first.start() == 0);
        match &block.kind {
            Kind::Note(label) => {
                citer.notes.entry(label.clone()).or_default().push_str(&format!("{} ", block.text));
                return true;
            }
            _ if is_labelled => {
                for (label, entry) in labels.iter().zip(LABEL.split(&block.text).skip(1)) {
                    match label[1].strip_prefix('^') {
                        Some(note) => citer.notes.insert(note.to_owned(), entry.to_owned()),
                        None => citer.entries.insert(label[1].to_owned(), entry.to_owned()),
                    };
                }
            }
            Kind::Item(label) if is_listing => {
                drop(citer.entries.insert(label.clone(), block.text.clone()))
            }
            _ => {}
        }
        is_listing || is_labelled || AUTHOR.is_match(&block.text)
    };
    blocks.iter().map(each).collect()
}

/// Whether only names and a year come `before` some marks in an entry, which then hold a title.
pub(super) fn leads_to_title(before: &str) -> bool {
    let start = LABEL.find_iter(before).last().map_or(0, |label| label.end());
    let names = before[start..]
        .rsplit([';', '\n'])
        .find(|part| !part.trim().is_empty())
        .unwrap_or("")
        .trim_end();
    names.ends_with([',', '.', ')'])
        && words::split(names)
            .all(|word| !word.starts_with(char::is_lowercase) || words::joins_names(word))
}
