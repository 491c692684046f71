//! Finds the citations in a paragraph.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::{ADDRESS, Cited, Citer, KEY, Target, address, pages, with_pages};
use crate::syntax::closing;
use crate::{pattern, words};

/// The authors before a bracket: `Moss, Reed and van Dam's`, `Moss et al.`
static NAMES: LazyLock<Regex> = pattern!(
    r"\b\p{Lu}[\p{L}'’-]+(?:(?:,?\s+(?:and|&|i|und|et|y|e|и|oraz|of|for|van|von|der?)|,)*\s+\p{Lu}[\p{L}'’-]+){0,5}(?:,?\s+(?:et\s+al\.?|i\s+in(?:\.|ni)|u\.\s?a\.|и\s+др\.|and\s+colleagues|and\s+others)(?:['’]s?)?)?\s*$"
);
static STARTS_WITH_YEAR: LazyLock<Regex> = pattern!(r"^(?:(?:1[5-9]|20)\d\d[a-z]?\b|n\.\s?d\.)");
static NAME: LazyLock<Regex> = pattern!(r"\b\p{Lu}\p{L}+");

#[derive(Debug, Clone)]
pub(crate) struct Citation<'a> {
    pub(crate) span: Range<usize>,
    pub(crate) form: Form,
    pub(crate) cited: Vec<Cited<'a>>,
    /// As it is written. For a note, the note's text.
    pub(crate) written: String,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Form {
    /// In brackets or in a note.
    Bracketed,
    /// Part of the sentence: `Moss (2019)`, `@moss2019` or `according to bees.txt`.
    Narrative,
    Link,
    /// An author or a file that is only named.
    Mention,
}

/// Overwrites a part of `text` with an ASCII character, so that no offset moves.
pub(crate) fn mask(text: &mut String, span: &Range<usize>, with: char) {
    text.replace_range(span.clone(), &with.to_string().repeat(span.len()));
}

impl<'a> Citer<'a> {
    /// In order. Brackets within the `quoted` spans are the source's own.
    pub(crate) fn scan(&self, text: &str, quoted: &[Range<usize>]) -> Vec<Citation<'a>> {
        let mut open = text.to_owned();
        quoted.iter().for_each(|span| mask(&mut open, span, '\u{1}'));
        let (mut found, mut from) = (Vec::<Citation>::new(), 0);
        while let Some(start) = open[from..].find(['(', '[']).map(|at| from + at) {
            let citation = self.bracket(text, &open, start);
            from = citation.as_ref().map_or(start + 1, |citation| citation.span.end);
            found.extend(citation.inspect(|citation| mask(&mut open, &citation.span, '\u{1}')));
        }
        let mut add = |open: &mut String, span: Range<usize>, form, targets: Vec<Target<'a>>| {
            let end = span.end + pages::leading(&open[span.end..]);
            let pages = pages::named(&text[span.start..end]);
            let span = span.start..end;
            mask(open, &span, '\u{1}');
            let written = words::one_line(&text[span.clone()]);
            found.push(Citation { span, form, cited: with_pages(targets, pages), written });
        };
        let seen = open.replace('\u{1}', " ");
        for url in ADDRESS.find_iter(&seen) {
            let end = url.start() + url.as_str().trim_end_matches(['.', ',', ':', ';']).len();
            add(&mut open, url.start()..end, Form::Mention, vec![address(url.as_str())]);
        }
        for key in KEY.captures_iter(&open.clone()) {
            let Some((all, name)) = key.get(1).zip(key.get(2).or(key.get(3))) else { continue };
            let targets = self.key(name.as_str(), false);
            if !targets.is_empty() {
                add(&mut open, all.range(), Form::Narrative, targets);
            }
        }
        for (start, name) in self.files(&open.clone()) {
            let end = open[start..].find(&name).map(|at| start + at + name.len());
            if let Some(end) = end {
                add(&mut open, start..end, Form::Mention, vec![Target::File(name)]);
            }
        }
        for name in NAME.find_iter(&open.clone()).filter(|name| self.works.is_author(name.as_str()))
        {
            let works = self.library.works().iter().filter(|work| {
                work.authors
                    .first()
                    .is_some_and(|first| words::folded(first).contains(&words::fold(name.as_str())))
            });
            add(&mut open, name.range(), Form::Mention, works.map(Target::Work).collect());
        }
        found.sort_by_key(|citation| citation.span.start);
        found.iter_mut().for_each(|citation| citation.heed_cues(text));
        found
    }

    fn bracket(&self, text: &str, open: &str, start: usize) -> Option<Citation<'a>> {
        let is_square = open[start..].starts_with('[');
        let end = closing(open, start, if is_square { (b'[', b']') } else { (b'(', b')') })?;
        let (inner, mut span) = (text[start + 1..end].trim(), start..end + 1);
        let before = &open[open.floor_char_boundary(start.saturating_sub(120))..start];
        let citation = |span: Range<usize>, form, cited: Vec<Cited<'a>>| {
            let written = words::one_line(&text[span.clone()]);
            (!cited.is_empty()).then_some(Citation { span, form, cited, written })
        };
        if let Some(label) = inner.strip_prefix('^').filter(|_| is_square) {
            let note = self.notes.get(label).map_or("", String::as_str);
            let written = words::one_line(note);
            return Some(Citation { span, form: Form::Bracketed, cited: self.note(note), written });
        }
        if let Some(last) = closing(open, end + 1, (b'(', b')')).filter(|_| is_square) {
            span.end = last + 1;
            let mut cited = self.read(&text[span.clone()]);
            cited.retain(|cited| !matches!(cited.target, Target::Same | Target::UnknownWork));
            return citation(span, Form::Link, cited);
        }
        // Words in brackets may be an aside that holds a quotation and its citation.
        if inner.len() > 500
            || open[start..end].contains("\u{1} (")
            || open[start..end].contains("\u{1} [")
        {
            return None;
        }
        let key = KEY.captures_iter(before).last().and_then(|key| key.get(1));
        if let Some(key) =
            key.filter(|key| before[key.end()..].trim().is_empty() && !pages::any(inner).is_empty())
        {
            span.start -= before.len() - key.start();
            return citation(span.clone(), Form::Narrative, self.keys(&text[span]));
        }
        if STARTS_WITH_YEAR.is_match(inner) {
            let Some(names) = NAMES.find(before) else {
                return citation(
                    span,
                    Form::Bracketed,
                    with_pages([Target::Same], pages::any(inner)),
                );
            };
            span.start -= before.len() - names.start();
            return citation(
                span,
                Form::Narrative,
                self.read(&format!("{} {inner}", names.as_str())),
            );
        }
        let cited = match is_square {
            true => self.numbered(inner).unwrap_or_else(|| match inner.contains('@') {
                true => inner
                    .split(';')
                    .flat_map(|part| self.keys(&format!("[{}", part.trim())))
                    .collect(),
                false if self.entries.contains_key(inner) => {
                    with_pages(self.entry(inner), Vec::new())
                }
                false => self.read(inner),
            }),
            false => self.read(inner),
        };
        citation(span, Form::Bracketed, cited)
    }

    /// A note is a citation, or prose with citations in it.
    fn note(&self, note: &str) -> Vec<Cited<'a>> {
        let whole = self.read(note);
        if whole.iter().any(|cited| cited.target != Target::UnknownWork) {
            return whole;
        }
        let within = self.scan(&note.replace("[^", "["), &[]).into_iter();
        let within = within.filter(|citation| citation.form != Form::Mention).flat_map(|c| c.cited);
        let within = Vec::from_iter(within.filter(|cited| cited.target != Target::Same));
        if within.is_empty() { with_pages([Target::UnknownWork], Vec::new()) } else { within }
    }
}

impl Citation<'_> {
    /// A document is cited, and not just named, if it has a page or is said to speak.
    fn heed_cues(&mut self, text: &str) {
        let before =
            &text[text.floor_char_boundary(self.span.start.saturating_sub(40))..self.span.start];
        let after = &text[self.span.end..];
        let is_labelled = after.starts_with(':') && self.written.to_lowercase().ends_with(".pdf");
        let is_cued =
            words::ACCORDING_TO.is_match(before) || words::SAYS.is_match(after) || is_labelled;
        let speaks = |cited: &Cited| {
            !cited.pages.is_empty()
                || (is_cued && cited.target.is_place() && cited.target.is_document())
        };
        if matches!(self.form, Form::Mention | Form::Link) && self.cited.iter().any(speaks) {
            self.form = Form::Narrative;
        }
    }
}
