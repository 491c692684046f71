//! How a page of a PDF is put to an agent, and what it is told of pages that it cannot rely on.

use std::ops::RangeInclusive;

use crewbook_folder::document::{Page, Paged, Reliability};
use crewbook_folder::{RelPath, text};

/// `number` is the page's position, by which it is asked for and cited.
pub(super) fn heading(number: usize, page: &Page) -> String {
    let label = page.label.as_ref().filter(|label| **label != number.to_string());
    let label = label.map(|label| format!(", printed as {}", text::headline(label, 40)));
    let warning = match page.reliability {
        Reliability::Sound => "",
        Reliability::Textless => " is unreadable: it is a scan, or blank",
        Reliability::Garbled => {
            ": its text came out garbled, so do not rely on it. Read it with `image` to see it"
        }
        Reliability::Recognised => ": recognised in a picture, so letters and figures may be wrong",
    };
    format!("[page {number}{}{warning}]", label.unwrap_or_default())
}

pub(super) fn content(page: &Page) -> String {
    let apart = [("[footnotes]", &page.footnotes), ("[running heads and feet]", &page.margins)];
    let apart = apart.into_iter().filter(|(_, text)| !text.is_empty());
    let parts = apart.flat_map(|(heading, text)| [heading, text.trim_end()]);
    let parts = [page.body.trim_end()].into_iter().chain(parts).filter(|part| !part.is_empty());
    parts.collect::<Vec<_>>().join("\n")
}

/// What a search of the `wanted` pages may have missed.
pub(super) fn caveats(
    path: &RelPath,
    paged: &Paged,
    wanted: &RangeInclusive<usize>,
) -> Vec<String> {
    let waiting =
        Vec::from_iter(paged.unrecognised.iter().filter(|number| wanted.contains(number)));
    let pages = |count| (count > 0).then(|| format!("{} of {path}", text::count(count, "page")));
    let that_are = |reliability| {
        let searched = (1..).zip(&paged.pages);
        let searched = searched.filter(|(at, _)| wanted.contains(at) && !waiting.contains(&at));
        pages(searched.filter(|(_, page)| page.reliability == reliability).count())
    };
    let caveats = [
        that_are(Reliability::Textless)
            .map(|pages| format!("not searched: {pages}, scanned or blank")),
        pages(waiting.len()).zip(waiting.first()).map(|(pages, first)| {
            format!("not searched: {pages}, yet to be recognised. Go on with pages \"{first}-\"")
        }),
        that_are(Reliability::Garbled).map(|pages| format!("may be missed: {pages}, garbled")),
        that_are(Reliability::Recognised)
            .map(|pages| format!("may be misread: {pages}, recognised in pictures")),
    ];
    caveats.into_iter().flatten().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_page_has_its_printed_number_its_warning_and_its_parts() {
        let page = Page {
            label: Some("417".into()),
            body: "Bees.".into(),
            footnotes: "1 Wasps.".into(),
            margins: "Journal".into(),
            reliability: Reliability::Garbled,
        };
        assert!(
            heading(3, &page).starts_with("[page 3, printed as 417: its text came out garbled")
        );
        assert_eq!(
            content(&page),
            "Bees.\n[footnotes]\n1 Wasps.\n[running heads and feet]\nJournal"
        );

        let paged = Paged { pages: vec![page; 4], unrecognised: vec![3, 4] };
        assert_eq!(
            caveats(&"a.pdf".to_owned().try_into().unwrap(), &paged, &(2..=3)),
            [
                "not searched: 1 page of a.pdf, yet to be recognised. Go on with pages \"3-\"",
                "may be missed: 1 page of a.pdf, garbled"
            ]
        );
    }
}
