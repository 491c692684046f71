//! A Word file or a Markdown page: its segments, and the same document with other words.

use std::collections::BTreeMap;

use crewbook_folder::docx::{self, Place, Refusal};
use crewbook_folder::text::{self, Decoded};
use crewbook_folder::{Error, Result};

use crate::markdown::{self, CELL, Run};
use crate::tagged;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Word,
    Markdown,
}

impl Format {
    pub fn named(path: &str) -> Option<Self> {
        match path.rsplit_once('.')?.1.to_lowercase().as_str() {
            "docx" => Some(Self::Word),
            "md" | "markdown" => Some(Self::Markdown),
            _ => None,
        }
    }
}

pub struct Document {
    content: Content,
    /// In order of id.
    pub(crate) segments: Vec<Segment>,
}

enum Content {
    Word(Vec<u8>),
    Markdown(String, Vec<Run>),
}

pub(crate) struct Segment {
    pub(crate) id: usize,
    pub(crate) text: String,
    /// Where it stands and what its tags hide, for the translator.
    pub(crate) note: String,
}

impl Document {
    pub fn open(format: Format, bytes: Vec<u8>) -> Result<Self> {
        if format == Format::Word {
            let found = docx::segments(&bytes).map_err(|why| Error::failed(why.reason()))?;
            let mut segments = Vec::from_iter(found.into_iter().map(|it| Segment {
                id: it.id,
                note: name_of(it.place).to_owned(),
                text: it.text,
            }));
            segments.sort_by_key(|segment| segment.id);
            return Ok(Self { content: Content::Word(bytes), segments });
        }
        let page = Decoded::new(&bytes).ok_or_else(|| Error::failed("it is not text"))?.text;
        let runs = markdown::runs(&page);
        let segments = runs.iter().enumerate().map(|(id, run)| {
            let lone = (1..).zip(&run.tags).filter(|(_, (_, end))| end.is_empty());
            let lone = lone.filter(|(_, (written, _))| written.contains(char::is_alphanumeric));
            let lone = lone.map(|(n, (it, _))| format!("<{n}/> is {}", text::headline(it, 60)));
            let place = (!run.place.is_empty()).then(|| run.place.to_owned());
            let note = text::list(place.into_iter().chain(lone));
            Segment { id, text: tagged::join(&run.pieces), note }
        });
        Ok(Self { segments: segments.collect(), content: Content::Markdown(page, runs) })
    }

    /// The document with these texts for these segments. A Markdown page comes out in UTF-8.
    pub(crate) fn with(&self, texts: &BTreeMap<usize, String>) -> Result<Vec<u8>> {
        let texts = self.spaced(texts);
        match &self.content {
            Content::Word(bytes) => {
                docx::replace_segments(bytes, &texts).map_err(|why| Error::failed(why.to_string()))
            }
            Content::Markdown(page, runs) => {
                let (mut new, mut end) = (String::new(), 0);
                for (id, text) in texts.iter().filter(|(id, it)| self.segments[**id].text != **it) {
                    let run = &runs[*id];
                    let parts = page.get(end..run.range.start).zip(run.fill(text));
                    let (between, written) =
                        parts.ok_or_else(|| Error::failed(format!("segment {id} does not fit")))?;
                    new.extend([between, &written]);
                    end = run.range.end;
                }
                Ok((new + &page[end..]).into_bytes())
            }
        }
    }

    /// Those of `texts` that the document cannot take, and why.
    pub(crate) fn misfits(&self, texts: &BTreeMap<usize, String>) -> BTreeMap<usize, String> {
        let fault = |(id, text): (&usize, &String)| {
            let is_barred = |c: &char| {
                (c.is_control() && !matches!(c, '\t' | '\n'))
                    || matches!(c, '\u{fffe}' | '\u{ffff}')
            };
            let barred =
                text.chars().find(is_barred).map(|c| format!("it has the character {c:?}"));
            let source = &self.segment(*id)?.text;
            let fault = barred.or_else(|| tagged::fault(source, text)).or_else(|| {
                let Content::Markdown(_, runs) = &self.content else { return None };
                runs[*id].fill(text).is_none().then(|| {
                    "Markdown cannot format it so: put each pair of tags around whole words, \
                     with punctuation outside"
                        .to_owned()
                })
            });
            Some((*id, fault?))
        };
        let mut misfits = BTreeMap::from_iter(texts.iter().filter_map(fault));
        if let Content::Word(bytes) = &self.content {
            // Only the file knows which tags are the ends of a field.
            let mut rest = texts.clone();
            rest.retain(|id, _| !misfits.contains_key(id));
            while let Err(Refusal::BadTag(id, tag)) = docx::replace_segments(bytes, &rest)
                && rest.remove(&id).is_some()
            {
                misfits.insert(id, format!("the tag {tag} must keep its order among the others"));
            }
        }
        misfits
    }

    fn segment(&self, id: usize) -> Option<&Segment> {
        self.segments.get(self.segments.binary_search_by_key(&id, |segment| segment.id).ok()?)
    }

    /// With the white space that each source had around it.
    fn spaced(&self, texts: &BTreeMap<usize, String>) -> BTreeMap<usize, String> {
        let spaced = texts.iter().filter_map(|(id, text)| {
            let source = &self.segment(*id)?.text;
            Some((*id, source.replacen(source.trim(), text, 1)))
        });
        spaced.collect()
    }
}

fn name_of(place: Place) -> &'static str {
    match place {
        Place::Table => CELL,
        Place::TextBox => "text box",
        Place::Footnote => "footnote",
        Place::Endnote => "endnote",
        Place::Comment => "comment",
        Place::Header => "page header",
        Place::Footer => "page footer",
        _ => "",
    }
}
