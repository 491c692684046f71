//! Markdown with keys becomes Markdown with citations and a reference list.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use crewbook_folder::{Error, Result, pattern, text};
use hayagriva::{
    BibliographyDriver, BibliographyItem, BibliographyRequest, CitationItem, CitationRequest,
    LocatorPayload, Rendered, SpecificLocator,
};
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use crate::keys::{self, Citation, typed};
use crate::markup::Markup;
use crate::style::LOCALES;
use crate::{Bibliography, HOW_TO_RECORD, Style};

const MOST_CITES: usize = 2000;
const MOST_NAMED: usize = 10;
const FENCE: &str = "::: references";

impl Bibliography {
    /// Refuses a key that is in no bibliography. `style` is asked for only if something is cited.
    pub fn cite(&self, markdown: &str, style: impl FnOnce() -> Result<Style>) -> Result<String> {
        let markdown = &markdown.replace("\r\n", "\n");
        let layout = Layout::of(markdown);
        let mut citations = keys::citations(markdown, &layout.literal);
        if self.files.is_empty() {
            // Where nobody keeps a bibliography, `@ann` is a person.
            citations
                .retain(|it| !it.is_narrative && it.cites.iter().any(|it| it.prefix.is_empty()));
        }
        if citations.is_empty() {
            return Ok(markdown.clone());
        }
        self.require_known(&citations)?;
        let style = style()?;
        citations.sort_by_key(|citation| layout.read_at(citation.at.start));
        let rendered = self.render(&citations, &layout, &style);

        let (mut edits, mut notes) = (Vec::new(), String::new());
        for (number, (mut citation, styled)) in
            citations.into_iter().zip(rendered.citations).enumerate()
        {
            let is_note = style.uses_notes() && layout.note_around(citation.at.start).is_none();
            for cite in &mut citation.cites {
                cite.hides_author =
                    (cite.hides_author || citation.is_narrative) && !style.uses_notes();
            }
            let mut markup = Markup::of(&styled.citation.0, &citation.cites);
            let names = match citation.is_narrative && (is_note || !style.uses_notes()) {
                true => self.names(citation.cites[0].key, markup.hidden_names.take(), &style),
                false => String::new(),
            };
            let (text, Range { mut start, mut end }) = (markup.finish(), citation.at);
            if names.is_empty() && (is_note || text.starts_with("<sup>")) {
                start = markdown[..start].trim_end_matches(' ').len();
            }
            let text = if is_note {
                let label = format!("[^crewbook-citation-{number}]");
                notes += &format!("\n\n{label}: {}", capitalised(&text));
                // A note's mark follows the punctuation.
                let rest = markdown[end..].trim_start_matches(['.', ',', ';', ':', '?', '!']);
                let punctuation = &markdown[end..markdown.len() - rest.len()];
                end += punctuation.len();
                format!("{names}{punctuation}{label}")
            } else if style.uses_notes() {
                let goes_on = !markdown[end..].starts_with('\n') && end < markdown.len();
                text.strip_suffix("\\.").filter(|_| goes_on).unwrap_or(&text).to_owned()
            } else if text == "\\(\\)" {
                // MLA has nothing to add to a name but a page.
                names
            } else if names.is_empty() || text.starts_with("<sup>") {
                names + &text
            } else {
                format!("{names} {text}")
            };
            edits.push((start..end, text));
        }
        let entries =
            Vec::from_iter(rendered.bibliography.iter().flat_map(|it| &it.items).map(reference));
        if !entries.is_empty() {
            edits.push(layout.list(&entries.join("\n\n"), markdown.len(), &style));
        }
        Ok(edited(markdown, edits) + &notes + "\n")
    }

    fn require_known(&self, citations: &[Citation]) -> Result<()> {
        let keys = || citations.iter().flat_map(|it| &it.cites).map(|cite| cite.key);
        if keys().count() > MOST_CITES {
            let why = format!("the text has more than {MOST_CITES} citations");
            return Err(Error::failed(why).hint("Split it into several documents."));
        }
        let unknown = BTreeSet::from_iter(keys().filter(|key| !self.positions.contains_key(*key)));
        if unknown.is_empty() {
            return Ok(());
        }
        let named = unknown.iter().take(MOST_NAMED).map(|key| {
            let nearest = text::nearest(key, self.works.iter().map(|work| work.key.as_str()));
            let nearest = nearest.map(|key| format!(" (the nearest key is {})", typed(key)));
            format!("{}{}", text::clip(&typed(key), 100), nearest.unwrap_or_default())
        });
        let problems = self.problems.iter().take(3).map(|it| format!(" Not loaded: {it}."));
        Err(Error::failed(format!("no bibliography has {}", text::list(named))).hint(format!(
            "{HOW_TO_RECORD} For an @ that cites nothing, write \\@.{}",
            String::from_iter(problems)
        )))
    }

    /// Every key is known, and the citations are in the order in which they are read.
    fn render(&self, citations: &[Citation], layout: &Layout, style: &Style) -> Rendered {
        let (mut driver, locale) = (BibliographyDriver::new(), || Some(style.locale.clone()));
        let mut added_notes = 0;
        for citation in citations {
            let items = citation.cites.iter().map(|cite| {
                let locator = cite.locator.as_ref();
                let locator =
                    locator.map(|(label, at)| SpecificLocator(*label, LocatorPayload::Str(at)));
                CitationItem::with_locator(&self.items[self.positions[cite.key]], locator)
            });
            let read_at = layout.read_at(citation.at.start);
            added_notes += usize::from(read_at == citation.at.start);
            let own_notes = layout.marks.values().filter(|mark| **mark <= read_at).count();
            let note = style.uses_notes().then_some(added_notes + own_notes);
            driver.citation(CitationRequest::new(
                items.collect(),
                &style.csl,
                locale(),
                &LOCALES,
                note,
            ));
        }
        driver.finish(BibliographyRequest::new(&style.csl, locale(), &LOCALES))
    }

    /// The authors as a sentence names them. `styled` is how the citation would have.
    fn names(&self, key: &str, styled: Option<String>, style: &Style) -> String {
        let (work, and) = (&self.works[self.positions[key]], style.word_for_and());
        match styled {
            Some(names) if work.authors.iter().any(|name| name.contains('&')) => names,
            Some(names) => names.replace("\\&", and),
            None => crate::markup::escaped(&match &work.authors[..] {
                [] => work.title.clone(),
                [only] => only.clone(),
                [first, second] => format!("{first} {and} {second}"),
                [first, ..] => format!("{first} et al."),
            }),
        }
    }
}

fn reference(item: &BibliographyItem) -> String {
    let label = Markup::of(item.first_field.as_slice(), &[]).finish();
    let content = Markup::of(&item.content.0, &[]).finish();
    // hayagriva leaves the comma that would have come before a month.
    let content = pattern!(r"(\\\((?:\d{4}[a-z]?|n\\\.d\\\.))\\, ?\\\)").replace(&content, r"$1\)");
    format!("{label} {content}").trim_start().to_owned()
}

fn capitalised(text: &str) -> String {
    let mut letters = text.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}

fn edited(text: &str, mut edits: Vec<(Range<usize>, String)>) -> String {
    edits.sort_by_key(|(at, _)| at.start);
    let (mut result, mut done) = (String::new(), 0);
    for (at, new) in edits {
        result += text.get(done..at.start).unwrap_or_default();
        result += &new;
        done = at.end;
    }
    result + &text[done..]
}

/// What citing needs to know about the Markdown around the keys.
#[derive(Default)]
struct Layout {
    /// Where an `@` is only an `@`.
    literal: Vec<Range<usize>>,
    /// The text of each footnote, and where each is first referred to.
    notes: Vec<(Range<usize>, String)>,
    marks: HashMap<String, usize>,
    /// The end of the line that opens the author's own place for the list.
    fence: Option<usize>,
    ends_with_heading: bool,
}

impl Layout {
    fn of(markdown: &str) -> Self {
        let mut layout = Self::default();
        let options = Options::ENABLE_TABLES | Options::ENABLE_FOOTNOTES;
        for (event, at) in Parser::new_ext(markdown, options).into_offset_iter() {
            if layout.literal.last().is_some_and(|last| last.contains(&at.start)) {
                continue;
            }
            if layout.notes.last().is_none_or(|(note, _)| !note.contains(&at.start))
                && !matches!(event, Event::Start(Tag::FootnoteDefinition(_)))
            {
                layout.ends_with_heading = matches!(event, Event::End(TagEnd::Heading(_)));
            }
            match event {
                Event::Code(_)
                | Event::InlineHtml(_)
                | Event::Start(
                    Tag::CodeBlock(_) | Tag::HtmlBlock | Tag::Link { .. } | Tag::Image { .. },
                ) => {
                    layout.literal.push(at);
                }
                Event::Start(Tag::FootnoteDefinition(label)) => {
                    layout.notes.push((at, label.to_lowercase()))
                }
                Event::FootnoteReference(label) => {
                    layout.marks.entry(label.to_lowercase()).or_insert(at.start);
                }
                Event::Text(text) if &*text == FENCE => {
                    layout.fence = layout.fence.or(Some(at.end))
                }
                _ => {}
            }
        }
        layout
    }

    fn note_around(&self, at: usize) -> Option<&String> {
        let next = self.notes.partition_point(|(note, _)| note.end <= at);
        self.notes.get(next).filter(|(note, _)| note.contains(&at)).map(|(_, label)| label)
    }

    /// A footnote is read where its mark stands.
    fn read_at(&self, at: usize) -> usize {
        self.note_around(at).and_then(|label| self.marks.get(label)).copied().unwrap_or(at)
    }

    /// The edit that adds the reference list.
    fn list(&self, entries: &str, end: usize, style: &Style) -> (Range<usize>, String) {
        match self.fence {
            Some(at) => (at..at, format!("\n{entries}\n")),
            None if self.ends_with_heading => (end..end, format!("\n\n{FENCE}\n{entries}\n:::")),
            None => (end..end, format!("\n\n## {}\n\n{FENCE}\n{entries}\n:::", style.heading())),
        }
    }
}
