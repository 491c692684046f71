//! What code can hold against a segment's translation.

use crewbook_folder::pattern;

use crate::glossary::Term;
use crate::{Language, numbers, tagged};

/// The faults in its words. Its tags are the document's to judge.
pub(crate) fn faults(
    (source, from): (&str, &Language),
    (target, into): (&str, &Language),
    terms: &[Term],
) -> Vec<String> {
    let address = pattern!(r#"(?:https?://|www\.)[^\s<>"”»]*[\w/=]|[\w.+-]+@[\w-]+(?:\.[\w-]+)+"#);
    let [old, new] = [source, target].map(tagged::plain);
    let kept = Vec::from_iter(address.find_iter(&new).map(|link| link.as_str()));
    let is_kept = |link: &str| match into.is_one_of("zh ja th ko") {
        true => new.contains(link),
        false => kept.contains(&link),
    };
    let links = address.find_iter(&old).map(|link| link.as_str()).filter(|link| !is_kept(link));
    let mut faults = Vec::from_iter(links.map(|link| format!("the link {link} is missing")));

    let lost = |cut: fn(&str) -> String| {
        let [old, new] =
            [source, target].map(|it| address.replace_all(&cut(it), "\n").into_owned());
        numbers::missing((&old, from), (&new, into))
    };
    // Word may change its format in the middle of a number.
    let lost =
        Some(lost(tagged::parted)).filter(|it| it.is_empty() || !lost(tagged::plain).is_empty());
    faults
        .extend(lost.into_iter().flatten().map(|number| format!("the number {number} is missing")));

    let prose = address.replace_all(&new, " ");
    let unused = terms.iter().filter(|term| !term.is_used_in(&prose, into));
    faults.extend(unused.map(|term| {
        format!("the glossary gives \"{}\" for \"{}\"", term.targets.join("\" or \""), term.source)
    }));
    faults
}

/// The words in which a term counts: not those of an address.
pub(crate) fn prose(source: &str) -> String {
    pattern!(r"\S*(?:://|www\.|\w@\w)\S*").replace_all(&tagged::plain(source), " ").into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_stays_as_it_is_and_its_digits_are_no_numbers() {
        let [from, into] = ["en", "pl"].map(Language::named);
        let source = "See https://a.example/v2, or write to b@a.example by 5<1>2</1>.";
        let faults = |target| faults((source, &from), (target, &into), &[]);
        assert_eq!(faults("Do 5<1>2</1>: b@a.example (https://a.example/v2)."), [""; 0]);
        assert_eq!(
            faults("Do 6<1>2</1>: b@a.example, https://a.example/v2/pl"),
            ["the link https://a.example/v2 is missing", "the number 5 is missing"]
        );
    }
}
