//! Which of a paragraph's citations a quotation belongs to.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::marks::{self, Quoted};
use crate::citation::{Citation, Cited, Citer, Form, Target, mask};
use crate::{pattern, words};

static SENTENCE_END: LazyLock<Regex> =
    pattern!(r"(\w*)[.!?][\x01)]*(?:\s+\x01+\.?)?\s+([^\p{Ll}\s\d\x01])|[。！？]\x01*(.)");
static DASH: LazyLock<Regex> =
    pattern!(r"^[\s.,]*(?:—|–|―|--|\n-|(?i:\n(?:source|źródło|quelle):))\s*([^\n]+)");

pub(super) struct Paragraph<'t, 'a> {
    pub(super) text: &'t str,
    pub(super) quoted: Vec<Quoted>,
    pub(super) citations: Vec<Citation<'a>>,
    pub(super) sentences: Vec<Range<usize>>,
}

/// The sources that a quotation may be from.
#[derive(Debug, Clone, Default)]
pub(super) struct Attribution<'a> {
    pub(super) cited: Vec<Cited<'a>>,
    pub(super) written: String,
    /// The writer says so. A guess can confirm a quotation, but never refuses one.
    pub(super) is_firm: bool,
}

impl<'a> Attribution<'a> {
    pub(super) fn of<'c>(
        citations: impl IntoIterator<Item = &'c Citation<'a>>,
        is_firm: bool,
    ) -> Option<Self>
    where
        'a: 'c,
    {
        let citations = Vec::from_iter(citations);
        let cited = Vec::from_iter(citations.iter().flat_map(|citation| citation.cited.clone()));
        let written = Vec::from_iter(citations.iter().map(|citation| &*citation.written)).join(" ");
        (!cited.is_empty()).then_some(Self { cited, written, is_firm })
    }
}

impl<'t, 'a> Paragraph<'t, 'a> {
    /// `last` is what was cited last in the document, and is kept so.
    pub(super) fn new(text: &'t str, citer: &Citer<'a>, last: &mut Vec<Cited<'a>>) -> Self {
        let mut quoted = marks::quoted(text);
        let spans = Vec::from_iter(quoted.iter().map(|quoted| quoted.span.clone()));
        let mut citations = citer.scan(text, &spans);
        // In a citation, marks hold a title. In an aside, they hold a quotation.
        quoted.retain(|quoted| {
            let is_title =
                marks::is_in_title_case(&quoted.words) || citer.works.has_title(&quoted.words);
            !is_title
                || !citations.iter().any(|citation| citation.span.contains(&quoted.span.start))
        });
        let sentences = sentences(text, &quoted, &citations);
        resolve_same(&mut citations, &sentences, last);
        Self { text, quoted, citations, sentences }
    }

    /// Those that stand right after `end`, or after a dash there.
    pub(super) fn following(&self, end: usize, citer: &Citer<'a>) -> Option<Attribution<'a>> {
        let is_filler = |c: char| c.is_whitespace() || ".,;*_\"”’»。".contains(c);
        let (mut from, mut adjacent) = (end, Vec::new());
        for citation in self.citations.iter().filter(|citation| citation.span.start >= end) {
            let between = self.text.get(from..citation.span.start).unwrap_or("");
            let is_set_off = self.text[citation.span.start..].starts_with('[')
                || citation.form == Form::Bracketed;
            if !is_set_off || !between.trim_matches(is_filler).is_empty() {
                break;
            }
            adjacent.push(citation);
            from = citation.span.end;
        }
        Attribution::of(adjacent, true).or_else(|| after_dash(&self.text[end..], citer))
    }

    pub(super) fn attribution(
        &self,
        quoted: &Quoted,
        citer: &Citer<'a>,
    ) -> Option<Attribution<'a>> {
        let Range { start, end } = quoted.span;
        let sentence = self.sentence_at(start);
        let near = self.citations.iter().filter(|citation| sentence.contains(&citation.span.start));
        let (before, after): (Vec<_>, Vec<_>) =
            near.partition(|citation| citation.span.start < start);
        if let Some(mut following) = self.following(end, citer) {
            // `Moss (2019) found "…"[^1]`, where the note only comments.
            let is_unknown =
                following.cited.iter().all(|cited| cited.target == Target::UnknownWork);
            let speaker =
                before.iter().rfind(|citation| is_unknown && citation.form == Form::Narrative);
            following.cited.extend(speaker.into_iter().flat_map(|citation| citation.cited.clone()));
            return Some(following);
        }
        let speaks =
            |citation: &&&Citation| citation.is_explicit() && !self.closes_a_quotation(citation);
        let speakers = before
            .iter()
            .filter(speaks)
            .chain(after.iter().find(|citation| citation.is_explicit()));
        let is_firm = !marks::is_in_title_case(&quoted.words);
        Attribution::of(speakers.copied(), is_firm).or_else(|| self.guess())
    }

    /// For a block quote that comes next.
    pub(super) fn introduction(&self) -> Option<Attribution<'a>> {
        let sentence = self.sentences.last()?;
        let last =
            self.citations.iter().filter(|c| sentence.contains(&c.span.start) && c.is_explicit());
        let mut open = self.text.to_owned();
        self.citations.iter().for_each(|citation| mask(&mut open, &citation.span, ' '));
        Attribution::of(last, !open.trim_end().ends_with(['.', '!', '?'])).or_else(|| self.guess())
    }

    /// A file that is only named is no candidate.
    fn guess(&self) -> Option<Attribution<'a>> {
        let is_named_file =
            |c: &Citation| c.form == Form::Mention && c.cited.iter().any(|c| c.target.is_place());
        Attribution::of(
            self.citations.iter().filter(|citation| !is_named_file(citation)).take(12),
            false,
        )
    }

    pub(super) fn sentence_at(&self, offset: usize) -> Range<usize> {
        let at = self.sentences.partition_point(|sentence| sentence.end <= offset);
        self.sentences.get(at).cloned().unwrap_or(0..self.text.len())
    }

    fn closes_a_quotation(&self, citation: &Citation) -> bool {
        let end = self.text[..citation.span.start].trim_end().len();
        citation.form == Form::Bracketed && self.quoted.iter().any(|quoted| quoted.span.end == end)
    }
}

impl Citation<'_> {
    /// It cites for its whole sentence. A file in brackets, with no page, may only say where something is.
    pub(super) fn is_explicit(&self) -> bool {
        let is_read = |cited: &Cited| match &cited.target {
            Target::File(name) => {
                !cited.pages.is_empty()
                    || name.to_lowercase().ends_with(".pdf")
                    || !self.written.starts_with(['(', '['])
            }
            Target::Address(_) => !self.written.starts_with('('),
            _ => true,
        };
        self.form == Form::Narrative
            || (self.form == Form::Bracketed && self.cited.iter().any(is_read))
    }
}

/// `— Moss, p. 3`. A dash may also go on with the sentence, and then the source is a guess.
pub(super) fn after_dash<'a>(text: &str, citer: &Citer<'a>) -> Option<Attribution<'a>> {
    let written = DASH.captures(text)?.get(1)?.as_str().trim();
    let mut cited = citer.read(written);
    cited.retain(|cited| cited.target != Target::Same);
    let first = written.split_whitespace().next()?;
    let is_firm =
        !first.chars().all(char::is_lowercase) || cited.iter().any(|cited| !cited.pages.is_empty());
    (!cited.is_empty()).then(|| Attribution { cited, written: written.to_owned(), is_firm })
}

/// A page alone is in the source that was last named in its sentence, or else last cited.
fn resolve_same<'a>(
    citations: &mut [Citation<'a>],
    sentences: &[Range<usize>],
    last: &mut Vec<Cited<'a>>,
) {
    let mut named: Option<(usize, Vec<Cited>)> = None;
    let mut is_cited_here = false;
    for citation in citations {
        let sentence = sentences.partition_point(|sentence| sentence.end <= citation.span.start);
        if citation.form == Form::Mention {
            named = Some((sentence, citation.cited.clone()));
            continue;
        }
        if let Some(at) = citation.cited.iter().position(|cited| cited.target == Target::Same) {
            let pages = citation.cited.remove(at).pages;
            let is_ibid = words::IBID.is_match(&citation.written);
            let named =
                named.take().filter(|(at, _)| !is_ibid && (*at == sentence || !is_cited_here));
            let is_sure = is_ibid || is_cited_here || named.is_some();
            let meant = named.map_or_else(|| last.clone(), |(_, named)| named);
            // `(12)` may be a count or an equation, and `(2019)` a date.
            let is_doubtful =
                !is_sure && crate::citation::pages::named(&citation.written).is_empty();
            if is_doubtful || meant.is_empty() {
                citation.cited.push(Cited { target: Target::UnknownWork, pages: pages.clone() });
            }
            citation.cited.extend(meant.into_iter().map(|meant| Cited {
                pages: if pages.is_empty() { Vec::new() } else { pages.clone() },
                target: meant.target,
            }));
        }
        if !citation.cited.is_empty() {
            (*last, named, is_cited_here) = (citation.cited.clone(), None, true);
            last.dedup_by(|one, other| one.target == other.target);
            last.truncate(12);
        }
    }
}

fn sentences(text: &str, quoted: &[Quoted], citations: &[Citation]) -> Vec<Range<usize>> {
    let mut open = text.to_owned();
    for Quoted { span, words } in quoted {
        mask(&mut open, span, 'Q');
        if words.ends_with(['.', '!', '?']) {
            mask(&mut open, &(span.end - 1..span.end), '.');
        }
    }
    for citation in citations {
        let is_subject = citation.form != Form::Bracketed || citation.written.starts_with("[@{");
        let follows_stop = text[..citation.span.start].ends_with(". ")
            || text[..citation.span.start].ends_with(".\n");
        let is_word = citation.form != Form::Bracketed || (is_subject && follows_stop);
        mask(&mut open, &citation.span, if is_word { 'Q' } else { '\u{1}' });
    }
    let ends = SENTENCE_END.captures_iter(&open).filter_map(|end| {
        let word = end.get(1).map_or("", |word| word.as_str());
        let is_initial = word.chars().count() == 1 && word.starts_with(char::is_alphabetic);
        let is_short =
            is_initial || words::is_in("al cf vs Dr Mr Mrs Ms Prof St Fig vgl zob np", word);
        end.get(2).or(end.get(3)).filter(|_| !is_short).map(|next| next.start())
    });
    let mut from = 0;
    ends.chain([text.len()]).map(|end| std::mem::replace(&mut from, end)..end).collect()
}
