//! Spreadsheets, slides, OpenDocument, EPUB, RTF and Office's older files, as anydoc's Markdown.

mod scripts;

use anydoc::ConvertError;

use crate::{Format, Kind, Unreadable};

const HIDDEN: &str = "\n[Hidden sheets, rows or columns are left out.]\n";

pub(crate) fn text(bytes: &[u8]) -> Result<String, Unreadable> {
    let marked = scripts::mark(bytes);
    let source = marked.bytes.as_deref().unwrap_or(bytes);
    let text = anydoc::to_markdown_bytes(source, None).map_err(|error| match error {
        ConvertError::Encrypted => Unreadable::Locked,
        ConvertError::ResourceLimit { .. } => Unreadable::TooComplex,
        _ => Unreadable::Damaged,
    })?;
    Ok(scripts::spell(&text) + if marked.hides_cells { HIDDEN } else { "" })
}

pub(crate) fn kind(bytes: &[u8]) -> Option<Kind> {
    use anydoc::Format as Found;
    Some(match anydoc::Format::from_bytes(bytes)? {
        Found::Docx => Kind::Docx,
        Found::Doc => Kind::Doc,
        Found::Excel if Format::of(bytes) == Some(Format::Compound) => Kind::Xls,
        Found::Excel => Kind::Xlsx,
        Found::Pptx => Kind::Pptx,
        Found::Ppt => Kind::Ppt,
        Found::Odt => Kind::Odt,
        Found::Ods => Kind::Ods,
        Found::Odp => Kind::Odp,
        Found::Epub => Kind::Epub,
        Found::Rtf => Kind::Rtf,
        Found::Pdf | Found::Csv => return None,
    })
}

/// A password hides a file's kind too, so any of Office's readers can tell.
pub(crate) fn is_locked(bytes: &[u8]) -> bool {
    matches!(anydoc::to_document(bytes, anydoc::Format::Docx), Err(ConvertError::Encrypted))
}

#[cfg(test)]
mod tests;
