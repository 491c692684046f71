//! Word's `.docx`.

use std::io::{Cursor, Read};

use quick_xml::Reader;
use quick_xml::escape::resolve_predefined_entity;
use quick_xml::events::Event;

use crate::{MAX_BYTES, Unreadable};

/// The body, a line for each paragraph or table row, and then the footnotes and endnotes.
pub fn text(bytes: &[u8]) -> Result<String, Unreadable> {
    let mut archive =
        zip::ZipArchive::new(Cursor::new(bytes)).map_err(|_| Unreadable::DamagedDocx)?;
    if archive.by_name("word/document.xml").is_err() {
        return Err(Unreadable::OtherArchive);
    }
    let mut text = String::new();
    for name in ["word/document.xml", "word/footnotes.xml", "word/endnotes.xml"] {
        let Ok(part) = archive.by_name(name) else { continue };
        let mut xml = Vec::new();
        part.take(MAX_BYTES + 1).read_to_end(&mut xml).map_err(|_| Unreadable::DamagedDocx)?;
        if xml.len() as u64 > MAX_BYTES {
            return Err(Unreadable::UnpacksTooLarge);
        }
        append_part(&encoding_rs::UTF_8.decode(&xml).0, &mut text)
            .map_err(|_| Unreadable::DamagedDocx)?;
    }
    if text.trim().is_empty() {
        return Err(Unreadable::ScannedDocx);
    }
    Ok(text)
}

fn append_part(xml: &str, text: &mut String) -> quick_xml::Result<()> {
    let mut reader = Reader::from_str(xml);
    let (mut in_text, mut cells) = (false, 0_usize);
    loop {
        match reader.read_event()? {
            Event::Start(tag) => match tag.local_name().as_ref() {
                "t" => in_text = true,
                "tc" => cells += 1,
                // Tab stops are not tabs, and the others repeat text that stands elsewhere.
                "pPr" | "Fallback" | "moveFrom" => _ = reader.read_to_end(tag.name())?,
                _ => {}
            },
            Event::End(tag) => match tag.local_name().as_ref() {
                "t" => in_text = false,
                "p" if cells > 0 => text.push(' '),
                "p" | "tr" => text.push('\n'),
                "tc" => {
                    cells = cells.saturating_sub(1);
                    text.push_str("| ");
                }
                _ => {}
            },
            Event::Empty(tag) => match tag.local_name().as_ref() {
                "tab" => text.push('\t'),
                "br" | "cr" => text.push('\n'),
                "noBreakHyphen" => text.push('-'),
                _ => {}
            },
            Event::Text(content) if in_text => text.push_str(&content.xml10_content()),
            Event::GeneralRef(entity) if in_text => match entity.resolve_char_ref()? {
                Some(character) => text.push(character),
                None => text.extend(resolve_predefined_entity(&entity.xml10_content())),
            },
            Event::Eof => return Ok(()),
            _ => {}
        }
    }
}
