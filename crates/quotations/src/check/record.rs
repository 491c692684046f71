//! The quotations in a table's row or a mapping. A field's name is a hint, and its value may do without.

use super::paragraph::{Attribution, Paragraph};
use super::{Checker, marks};
use crate::citation::{Target, pages};
use crate::syntax::{Block, Kind};
use crate::words::{self, Field, field};

/// A field with more words and no telling name is prose.
const MAX_SOURCE_WORDS: usize = 8;

impl<'a> Checker<'a> {
    pub(super) fn record(&mut self, fields: &[(String, String)], record: &Block) {
        let source = self.source_of(fields);
        let has_column = fields.iter().any(|(name, _)| field(name) == Some(Field::Quotation));
        let is_named = fields.iter().any(|(name, _)| words::names_a_source(name));
        // A mapping comes once for each of its strings, which is then first.
        let own = if record.text.is_empty() { fields } else { &fields[..1] };
        for (name, text) in own {
            let block = Block { kind: Kind::Prose, text: text.clone(), line: record.line };
            let paragraph = Paragraph::new(text, &self.citer, &mut self.last);
            self.note_keys(&paragraph, &block);
            let whole = marks::whole(text);
            // In French, a "citation" is the quotation.
            let is_french = !has_column
                && name.trim().eq_ignore_ascii_case("citation")
                && fields.iter().any(|(other, _)| other != name && words::names_a_source(other))
                && self.citer.read(text).is_empty();
            let is_column = field(name) == Some(Field::Quotation) || is_french;
            if field(name) == Some(Field::Source) && !is_french && whole.is_none() {
                continue;
            }
            let starts_marked = paragraph.quoted.first().is_some_and(|first| {
                first.span.start == 0 || text[..first.span.start].trim_end().ends_with(':')
            });
            if is_column && !starts_marked {
                let (end, own) = self.closing_citation(&paragraph);
                // What leads nowhere is the quoted sentence's own reference.
                let own = own.filter(|own| {
                    source.is_none() || own.cited.iter().any(|c| c.target != Target::UnknownWork)
                });
                let end = if own.is_some() { end } else { text.len() };
                self.add(marks::unmarked(&text[..end]), record.line, own.or(source.clone()), text);
                continue;
            }
            let fallback = source.clone().map(|source| {
                let is_document = source.cited.iter().all(|cited| cited.target.is_document());
                let is_plain = whole.as_ref().is_some_and(|words| !marks::is_in_title_case(words));
                let is_firm = is_column || (!has_column && is_document && (is_plain || is_named));
                Attribution { is_firm, ..source }
            });
            self.quotations(&paragraph, &block, fallback.as_ref());
            self.advise(&paragraph, &block);
        }
    }

    fn source_of(&self, fields: &[(String, String)]) -> Option<Attribution<'a>> {
        let holding =
            |kind| fields.iter().filter(move |(name, _)| field(name) == kind).map(|(_, text)| text);
        let is_short = |text: &&String| {
            text.split_whitespace().count() <= MAX_SOURCE_WORDS && marks::quoted(text).is_empty()
        };
        let read = |text: &String| {
            let mut cited = match text.trim().starts_with('[') {
                true => self.citer.scan(text, &[]).into_iter().flat_map(|c| c.cited).collect(),
                false => self.citer.read(text),
            };
            cited.retain(|cited| cited.target != Target::Same);
            (!cited.is_empty()).then(|| (cited, text.trim().to_owned()))
        };
        let mut found = Vec::from_iter(holding(Some(Field::Source)).filter_map(read));
        if found.is_empty() {
            found.extend(holding(None).filter(is_short).filter_map(read));
        }
        // A title beside a file's name is no second source.
        if found.iter().any(|(cited, _)| cited[0].target != Target::UnknownWork) {
            found.retain(|(cited, _)| cited[0].target != Target::UnknownWork);
        }
        let (cited, written): (Vec<_>, Vec<_>) = found.into_iter().unzip();
        let mut cited = cited.concat();
        let page = holding(Some(Field::Page)).next().map(|page| match pages::named(page) {
            named if named.is_empty() => pages::named(&format!("p. {page}")),
            named => named,
        });
        for cited in cited.iter_mut().filter(|cited| cited.pages.is_empty()) {
            cited.pages = page.clone().unwrap_or_default();
        }
        (!cited.is_empty()).then(|| Attribution {
            cited,
            written: written.join(", "),
            is_firm: true,
        })
    }
}
