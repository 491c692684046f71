//! The claims that a text cites by id.

use std::borrow::Cow;
use std::collections::HashSet;

use crewbook_folder::claims::{Base, ClaimId, FILE};
use crewbook_folder::{pattern, text};
use crewbook_quotations::Work;

use crate::quotations::{Finding, Rule};

/// Each claim once, with the line that first cites it.
pub(crate) fn cited(text: &str) -> Vec<(usize, ClaimId)> {
    let mut seen = HashSet::new();
    let lines = (1..).zip(text.lines());
    let all =
        lines.flat_map(|(number, line)| ClaimId::all_in(line).map(move |(id, _)| (number, id)));
    all.filter(|(_, id)| seen.insert(*id)).collect()
}

/// `base` may be the reason why it cannot be read. `None` if there is nothing to say of the claim.
pub(crate) fn finding(
    base: Result<&Base, &str>,
    file: Option<&str>,
    (line, id): (usize, ClaimId),
) -> Option<Finding> {
    let (rule, message) = match base {
        Err(why) => (Rule::UnknownClaim, format!("{id} cannot be looked up: {why}")),
        Ok(base) if !base.is_in_use() => {
            (Rule::NotChecked, format!("{id} was not checked: the project has no {FILE}"))
        }
        Ok(base) => match Vec::from_iter(base.with_id(id))[..] {
            [] => (
                Rule::UnknownClaim,
                format!("no claim has the id {id}. Search finds those in {FILE}"),
            ),
            [only] => {
                let (doubt, place) = (base.doubt(&only.claim)?, only.claim.place());
                (Rule::DoubtfulClaim, format!("{id} ({place}) is {doubt}"))
            }
            ref all => {
                let lines = text::list(all.iter().map(|entry| entry.line));
                (
                    Rule::UnknownClaim,
                    format!("{id} stands more than once in {FILE}, on lines {lines}"),
                )
            }
        },
    };
    Some(Finding { rule, file: file.map(str::to_owned), line: Some(line), message })
}

/// Each claim that `text` cites, as a work. So words that are quoted from one are held to its source.
pub(crate) fn works(base: &Base, text: &str) -> Vec<Work> {
    let work = |(id, written): (ClaimId, &str)| {
        let source = &base.with_id(id).next()?.claim.source;
        let (key, title) = (written.to_owned(), written.to_owned());
        Some(Work { key, title, files: vec![source.clone()], ..Work::default() })
    };
    HashSet::<_>::from_iter(ClaimId::all_in(text)).into_iter().filter_map(work).collect()
}

/// After a key, a comma would bring in a page. Between two ids it parts two citations.
pub(crate) fn parted(text: &str) -> Cow<'_, str> {
    pattern!(r"CLM.\d+(?:, CLM.\d+)+")
        .replace_all(text, |ids: &regex::Captures| ids[0].replace(',', ";"))
}
