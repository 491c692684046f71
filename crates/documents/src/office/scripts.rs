//! Raised and lowered text. anydoc drops the difference, and 10⁶ would read as 106.
//!
//! So such text is put between marks before anydoc sees it, and spelt out afterwards.

use std::collections::HashMap;
use std::io::{Cursor, Read, Write};

use quick_xml::Reader;
use quick_xml::events::{BytesStart, Event};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use crate::{Format, MAX_BYTES};

// Unicode keeps these for a program's own use, so no document has them.
const RAISED: char = '\u{FDD0}';
const LOWERED: char = '\u{FDD1}';
const END: char = '\u{FDD2}';

#[derive(Default)]
pub(super) struct Marked {
    /// `None` if there is nothing to mark, or the file is beyond this. anydoc then judges it.
    pub(super) bytes: Option<Vec<u8>>,
    /// Seen on the same pass. anydoc leaves such cells out without a word.
    pub(super) hides_cells: bool,
}

pub(super) fn mark(bytes: &[u8]) -> Marked {
    let mut survey = Survey::default();
    let bytes = match Format::of(bytes) {
        Some(Format::Rtf) => mark_rtf(bytes),
        Some(Format::Zip) => survey.mark_archive(bytes),
        _ => None,
    };
    Marked { bytes, hides_cells: survey.hides_cells }
}

/// Digits and signs become Unicode's own, as in 10⁻⁶. Anything else is written as `<sub>max</sub>`, as in a .docx.
pub(super) fn spell(marked: &str) -> String {
    const PLAIN: &str = "0123456789+-−=()";
    let joined = [RAISED, LOWERED].iter().fold(marked.to_owned(), |text, mark| join(&text, *mark));
    let mut text = String::new();
    for piece in joined.split_inclusive(END) {
        let piece = piece.trim_end_matches(END);
        let (before, shifted) =
            piece.split_at(piece.find([RAISED, LOWERED]).unwrap_or(piece.len()));
        let (tag, forms) = if shifted.starts_with(RAISED) {
            ("sup", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁼⁽⁾")
        } else {
            ("sub", "₀₁₂₃₄₅₆₇₈₉₊₋₋₌₍₎")
        };
        let shifted = shifted.replace([RAISED, LOWERED], "");
        let form = |c: char| match PLAIN.chars().zip(forms.chars()).find(|(plain, _)| *plain == c) {
            Some((_, form)) => Some(form),
            None => c.is_whitespace().then_some(c),
        };
        let spelt: Option<String> = shifted.chars().map(form).collect();
        text += before;
        text += &spelt.unwrap_or_else(|| format!("<{tag}>{shifted}</{tag}>"));
    }
    text
}

/// Makes one stretch of those of the same `mark` that touch.
fn join(text: &str, mark: char) -> String {
    let (mut joined, mut open) = (String::with_capacity(text.len()), None);
    for c in text.chars() {
        if c == mark && open == Some(mark) && joined.ends_with(END) {
            joined.pop();
            continue;
        }
        if matches!(c, RAISED | LOWERED) {
            open = Some(c);
        }
        joined.push(c);
    }
    joined
}

/// Marks the text that follows `\super` or `\sub` and the control words beside it.
fn mark_rtf(bytes: &[u8]) -> Option<Vec<u8>> {
    let shifted = regex::bytes::Regex::new(
        r"(?-u)\\\\|(\\su(per|b)\b\s*(?:\\(?:[a-tv-z]|u[a-z])[a-z]*-?\d* ?[\r\n]*)*)((?:[^\\{}]|\\'[[:xdigit:]]{2}|\\u-?\d+)*)",
    );
    let marked = shifted.ok()?.replace_all(bytes, |found: &regex::bytes::Captures| {
        let (Some(words), Some(text)) = (found.get(1), found.get(3)) else {
            return found[0].to_vec();
        };
        let is_undone = words
            .as_bytes()
            .split(|byte| *byte == b'\\')
            .any(|word| [&b"nosupersub"[..], b"plain", b"chftn"].contains(&word.trim_ascii_end()));
        if is_undone || text.as_bytes().trim_ascii().is_empty() {
            return found[0].to_vec();
        }
        let escape = |mark: char| format!(r"{{\uc1\u{}?}}", mark as u16 as i16).into_bytes();
        let mark = if &found[2] == b"per" { RAISED } else { LOWERED };
        [words.as_bytes(), &escape(mark), text.as_bytes(), &escape(END)].concat()
    });
    Some(marked.into_owned())
}

#[derive(Default)]
struct Survey {
    /// OpenDocument's styles that shift their text, by name.
    styles: HashMap<String, char>,
    hides_cells: bool,
}

impl Survey {
    fn mark_archive(&mut self, bytes: &[u8]) -> Option<Vec<u8>> {
        let mut archive = ZipArchive::new(Cursor::new(bytes)).ok()?;
        let mut copy = ZipWriter::new(Cursor::new(Vec::new()));
        // OpenDocument's content uses the styles.
        let styles = archive.index_for_name("styles.xml");
        let others = (0..archive.len()).filter(|index| Some(*index) != styles);
        let (mut room, mut is_changed) = (MAX_BYTES, false);
        for index in styles.into_iter().chain(others) {
            let mut part = archive.by_index(index).ok()?;
            let (name, mut xml) =
                (String::from_utf8_lossy(part.name_raw()).into_owned(), Vec::new());
            if [".xml", "html", ".htm"].iter().any(|end| name.ends_with(end)) {
                room -= part.by_ref().take(room).read_to_end(&mut xml).ok()? as u64;
            }
            drop(part);
            match str::from_utf8(&xml).ok().filter(|_| room > 0).and_then(|xml| self.mark_xml(xml))
            {
                Some(marked) => {
                    let stored =
                        SimpleFileOptions::default().compression_method(CompressionMethod::Stored);
                    copy.start_file(name, stored).ok()?;
                    copy.write_all(marked.as_bytes()).ok()?;
                    is_changed = true;
                }
                None => copy.raw_copy_file(archive.by_index_raw(index).ok()?).ok()?,
            }
        }
        is_changed.then_some(copy.finish().ok()?.into_inner())
    }

    /// `None` if nothing in it is shifted.
    fn mark_xml(&mut self, xml: &str) -> Option<String> {
        let xml = xml.trim_start_matches('\u{FEFF}');
        let mut reader = Reader::from_str(xml);
        let (mut marked, mut copied) = (String::new(), 0);
        // For each open element, the mark of its text.
        let (mut open, mut style): (Vec<Option<char>>, _) = (Vec::new(), None);
        loop {
            let start = reader.buffer_position() as usize;
            let event = reader.read_event().ok()?;
            let current = open.last().copied().flatten();
            match &event {
                Event::Start(tag) | Event::Empty(tag) => {
                    let (mut own, depth) = (current, open.len());
                    let mut shift_ancestor = |up: usize, mark| {
                        if let Some(run) = depth.checked_sub(up).and_then(|at| open.get_mut(at)) {
                            *run = mark;
                        }
                    };
                    match tag.local_name().as_ref() {
                        "sup" if tag.name().as_ref() == "sup" => own = Some(RAISED),
                        "sub" if tag.name().as_ref() == "sub" => own = Some(LOWERED),
                        "rPr" => shift_ancestor(1, shift(value(tag, "baseline"))),
                        "vertAlign" => shift_ancestor(2, shift(value(tag, "val"))),
                        "style" => style = value(tag, "name"),
                        "text-properties" => {
                            self.styles
                                .extend(style.take().zip(shift(value(tag, "text-position"))));
                        }
                        "span" => {
                            let named = value(tag, "style-name");
                            own = named.and_then(|name| self.styles.get(&name).copied()).or(own);
                        }
                        // A note's text lies inside the raised anchor.
                        "note" => own = None,
                        "row" | "col" | "sheet" => {
                            let hidden = value(tag, "hidden").or_else(|| value(tag, "state"));
                            self.hides_cells |= matches!(
                                hidden.as_deref(),
                                Some("1" | "true" | "hidden" | "veryHidden")
                            );
                        }
                        _ => {}
                    }
                    if matches!(event, Event::Start(_)) {
                        open.push(own);
                    }
                }
                Event::End(_) => drop(open.pop()),
                Event::Text(_) | Event::GeneralRef(_) if let Some(mark) = current => {
                    let end = reader.buffer_position() as usize;
                    let text = xml.get(start..end)?;
                    if !text.trim().is_empty() {
                        marked += &format!("{}{mark}{text}{END}", xml.get(copied..start)?);
                        copied = end;
                    }
                }
                Event::Eof if copied == 0 => return None,
                Event::Eof => return Some(marked + xml.get(copied..)?),
                _ => {}
            }
        }
    }
}

fn value(tag: &BytesStart, name: &str) -> Option<String> {
    let found = tag.attributes().flatten().find(|found| found.key.local_name().as_ref() == name)?;
    Some(found.value.into_owned())
}

/// From a word, or from a distance above the line such as `30000` or `-33% 58%`.
fn shift(position: Option<String>) -> Option<char> {
    match position?.split([' ', '%']).next()? {
        "super" | "superscript" => Some(RAISED),
        "sub" | "subscript" => Some(LOWERED),
        distance => {
            let distance = distance.parse::<f64>().ok().filter(|distance| *distance != 0.0)?;
            Some(if distance > 0.0 { RAISED } else { LOWERED })
        }
    }
}
