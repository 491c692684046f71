//! A file one line or page at a time, so that a large text file is never in memory as a whole.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Seek};
use std::ops::RangeInclusive;

use crewbook_documents::{Format, Unreadable, notebook};
use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::{Extracted, Page, open, unreadable, without_junk};
use crate::files::encoding;
use crate::{Context, Project, RelPath, Result};

pub enum Reader {
    Lines {
        lines: Box<dyn Iterator<Item = String>>,
        /// The name of a text file's encoding, unless that is UTF-8.
        encoding: Option<&'static str>,
    },
    Pages(Paged),
}

#[derive(Debug, Clone)]
pub struct Paged {
    pub pages: Vec<Page>,
    /// The pages, counted from 1, whose text will be recognised once they are asked for.
    pub unrecognised: Vec<usize>,
}

impl Reader {
    /// `wanted` is as for [`Extracted::open`].
    pub fn open(project: &Project, path: &RelPath, wanted: RangeInclusive<usize>) -> Result<Self> {
        let mut file = BufReader::new(open(project, path)?);
        let start = file.fill_buf().cannot(format_args!("read {path}"))?;
        if Format::of(without_junk(path.name(), start)).is_some()
            || notebook::is_named_like_one(path.name())
        {
            return Extracted::open(project, path, wanted).map(Self::from);
        }
        let text = Self::of_text(file).cannot(format_args!("read {path}"))?;
        text.ok_or_else(|| unreadable(path, Unreadable::NotADocument.reason()))
    }

    fn of_text(mut file: BufReader<File>) -> io::Result<Option<Self>> {
        let encoding = match Encoding::for_bom(file.fill_buf()?) {
            Some((marked, _)) => marked,
            None => encoding::detect(&mut file)?,
        };
        file.rewind()?;
        let mut text =
            BufReader::new(DecodeReaderBytesBuilder::new().encoding(Some(encoding)).build(file));
        if text.fill_buf()?.contains(&0) {
            return Ok(None);
        }
        let lines = text.lines().map_while(Result::ok);
        let lines = lines.flat_map(|line| line.split('\r').map(str::to_owned).collect::<Vec<_>>());
        let encoding = (encoding != UTF_8).then(|| encoding.name());
        Ok(Some(Self::Lines { lines: Box::new(lines), encoding }))
    }
}

impl From<Extracted> for Reader {
    fn from(extracted: Extracted) -> Self {
        match extracted {
            Extracted::Text(text) => {
                let lines: Vec<String> = text.lines().map(str::to_owned).collect();
                Self::Lines { lines: Box::new(lines.into_iter()), encoding: None }
            }
            Extracted::Pages(paged) => Self::Pages(paged),
        }
    }
}
