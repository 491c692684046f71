//! A file's content on a page, with its quotations leading to their sources.

use std::iter::once;

use crewbook_app::Crewbook;
use crewbook_app::files::{FileCopy, Reading};
use crewbook_folder::Result;
use crewbook_folder::document::{Page, Reliability};
use crewbook_quotations::{Checked, Passage};
use maud::{Markup, html};

use super::{Address, word};
use crate::markdown::{self, Highlights, Link, Sought};
use crate::quotations;

/// Enough of a passage to find it by.
const PASSAGE_WORDS: usize = 120;

pub(super) struct Reader<'a> {
    crewbook: &'a Crewbook,
    copy: &'a FileCopy,
    address: &'a Address,
    extent: Extent,
    looks_up_quotations: bool,
}

/// How much of a file is shown.
#[derive(Clone, Copy, PartialEq)]
struct Extent {
    bytes: usize,
    rows: usize,
    pages: usize,
}

impl Extent {
    const OPENING: Self = Self { bytes: 100_000, rows: 200, pages: 20 };
    const WHOLE: Self = Self { bytes: 3_000_000, rows: 5000, pages: 50 };
}

impl<'a> Reader<'a> {
    /// For the file's own page.
    pub(super) fn whole(crewbook: &'a Crewbook, copy: &'a FileCopy, address: &'a Address) -> Self {
        let looks_up_quotations = address.find.is_none();
        Self { crewbook, copy, address, extent: Extent::WHOLE, looks_up_quotations }
    }

    /// For a page that has other things too.
    pub(super) fn opening(
        crewbook: &'a Crewbook,
        copy: &'a FileCopy,
        address: &'a Address,
        looks_up_quotations: bool,
    ) -> Self {
        Self { crewbook, copy, address, extent: Extent::OPENING, looks_up_quotations }
    }

    pub(super) fn show(&self) -> Result<Markup> {
        let reading = self.crewbook.read(self.copy);
        let quotations = self.quotations()?;
        let sought = match &self.address.find {
            Some(words) => Sought::Passage(words),
            None if quotations.is_empty() => Sought::Nothing,
            None => Sought::Links(quotations.iter().filter_map(|it| self.link(it)).collect()),
        };
        let plain = |text| Highlights::new(once(text), &sought).next(text);
        Ok(html! {
            @match &reading {
                Reading::Markdown(text) => (self.start_of(text, |text| markdown::file(text, &sought))),
                Reading::Word(text) => (self.start_of(text, |text| markdown::file(&word::as_markdown(text), &sought))),
                Reading::Prose(text) => (self.start_of(text, |text| html! { div.document.said dir="auto" { (plain(text)) } })),
                Reading::Code(text) => (self.start_of(text, |text| html! { pre.said { (plain(text)) } })),
                Reading::Table(rows) => (self.table(rows, &sought)),
                Reading::Pages(pages) => (self.pages(pages, &sought)),
                Reading::Picture => img.picture src=(self.address.at("download")) alt=(self.copy.path.name());,
                Reading::Unreadable(why) => p.dim { "It cannot be shown here: " (why) ". You can still download it." },
            }
            @if !quotations.is_empty() { (self.list(&quotations)) }
        })
    }

    fn quotations(&self) -> Result<Vec<Checked>> {
        if !self.looks_up_quotations {
            return Ok(Vec::new());
        }
        let all = self.crewbook.quotations_in(self.copy)?;
        Ok(all.into_iter().filter(|quotation| !quotation.citation.is_empty()).collect())
    }

    /// `None` unless the source is a file that can be opened here.
    fn link<'q>(&self, quotation: &'q Checked) -> Option<Link<'q>> {
        let source = quotation.source.as_ref().filter(|source| self.crewbook.has_file(source))?;
        let passage = quotations::passage(quotation);
        let start = |Passage { words, .. }: &Passage| {
            Vec::from_iter(words.split_whitespace().take(PASSAGE_WORDS)).join(" ")
        };
        let address = Address {
            find: passage.map(start),
            page: passage.and_then(|passage| Some(passage.page.as_ref()?.position)),
            ..Address::of(source, None)
        };
        let (class, label) = quotations::standing(quotation);
        let title = format!("{label}. Open {source}");
        Some(Link { words: &quotation.words, address: address.at("file"), class, title })
    }

    fn list(&self, quotations: &[Checked]) -> Markup {
        html! {
            details.quotations {
                summary { "Its quotations, beside their sources (" (quotations.len()) ")" }
                @for quotation in quotations {
                    @let (class, label) = quotations::standing(quotation);
                    div class={ "checked " (class) } {
                        p { span class={ "badge " (class) } { (label) } " " q dir="auto" { (quotation.words) } }
                        @if let Some(Passage { before, words, after, .. }) = quotations::passage(quotation) {
                            blockquote.dim dir="auto" { (before) mark { (words) } (after) }
                        }
                        @for remark in quotations::remarks(quotation) { p.small { (remark) } }
                        @let source = quotation.source.as_ref().unwrap_or(&quotation.citation);
                        p.small.dim {
                            @match self.link(quotation) {
                                Some(link) => a href=(link.address) { "Open it in " (source) },
                                None => (source),
                            }
                        }
                    }
                }
            }
        }
    }

    fn start_of<'t>(&self, text: &'t str, show: impl FnOnce(&'t str) -> Markup) -> Markup {
        let shown = &text[..text.floor_char_boundary(self.extent.bytes)];
        html! {
            @if text.trim().is_empty() { p.dim { "It is empty." } }
            (show(shown))
            @if shown.len() < text.len() { (self.more()) }
        }
    }

    fn more(&self) -> Markup {
        html! {
            p.notice {
                @if self.extent == Extent::WHOLE {
                    "The rest is too long to show. Download has all of it."
                } @else {
                    "That is only the start. " a href=(self.address.at("file")) { "Read it all" } "."
                }
            }
        }
    }

    fn table(&self, rows: &[Vec<String>], sought: &Sought) -> Markup {
        let shown = &rows[..rows.len().min(self.extent.rows)];
        let mut highlights = Highlights::new(shown.iter().flatten().map(String::as_str), sought);
        html! {
            div.document.wide { div.scrolls tabindex="0" { table {
                @for (at, row) in shown.iter().enumerate() {
                    tr {
                        @for cell in row.iter().map(|cell| highlights.next(cell)) {
                            @if at == 0 { th { (cell) } } @else { td { (cell) } }
                        }
                    }
                }
            } } }
            @if shown.len() < rows.len() { (self.more()) }
        }
    }

    /// From the page that was asked for, or else from the one that has what is sought.
    fn pages(&self, pages: &[Page], sought: &Sought) -> Markup {
        let found = || {
            Some(Highlights::new(pieces(pages), sought).first_among(pieces(pages))? % pages.len())
        };
        let first = self.address.page.map(|page| page.saturating_sub(1)).or_else(found);
        let first = first.unwrap_or(0).min(pages.len().saturating_sub(1));
        let shown = &pages[first..pages.len().min(first + self.extent.pages)];
        let mut highlights = Highlights::new(pieces(shown), sought);
        let parts = Vec::from_iter(pieces(shown).map(|piece| highlights.next(piece)));
        let (bodies, notes) = parts.split_at(shown.len());
        let from = |at: usize| {
            Address { page: Some(at + 1), ..Address::of(&self.address.path, self.address.run) }
                .at("file")
        };
        html! {
            @if first > 0 {
                p { a href=(from(first.saturating_sub(Extent::WHOLE.pages))) { "Earlier pages" } }
            }
            @for (at, page) in shown.iter().enumerate() {
                div.document.leaf {
                    p.folio.small.dim {
                        "Page " (first + at + 1) " of " (pages.len())
                        @if let Some(label) = page.label.as_ref().filter(|it| **it != (first + at + 1).to_string()) {
                            ", numbered " (label)
                        }
                        (caution(page.reliability))
                    }
                    div.said dir="auto" { (bodies[at]) }
                    @if !page.footnotes.trim().is_empty() { div.said.small.feet dir="auto" { (notes[at]) } }
                }
            }
            @if first + shown.len() < pages.len() {
                p { a href=(from(first + shown.len())) { "Later pages" } }
            }
        }
    }
}

/// A passage may run over a page's end, so the notes come after all the bodies.
fn pieces(pages: &[Page]) -> impl Iterator<Item = &str> {
    let bodies = pages.iter().map(|page| page.body.trim_end());
    bodies.chain(pages.iter().map(|page| page.footnotes.trim_end()))
}

fn caution(reliability: Reliability) -> &'static str {
    match reliability {
        Reliability::Sound => "",
        Reliability::Garbled => " · Its text came out garbled",
        Reliability::Textless => " · It has no text that can be shown",
        Reliability::Recognised => " · Recognised in a scan, so it may have mistakes",
    }
}
