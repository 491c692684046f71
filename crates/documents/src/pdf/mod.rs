//! PDF: each page as text, or as a picture.
//!
//! A PDF only says where each glyph goes. hayro interprets it, and the text is put together here:
//! `glyphs` collects them, `spans` makes words, `margins` takes off running heads, `columns` finds
//! the reading order, `footnotes` takes off the notes, and `prose` makes paragraphs.
//! Nothing here limits time or memory, so call it in a process that has such limits.

mod columns;
mod footnotes;
mod forms;
mod glyphs;
mod hyphens;
mod labels;
mod margins;
mod nonsense;
mod prose;
mod spans;
#[cfg(test)]
mod tests;

use std::panic::{AssertUnwindSafe, catch_unwind};

use hayro::hayro_interpret::{InterpreterCache, InterpreterSettings};
use hayro::hayro_syntax::{DecryptionError, LoadPdfError, Pdf};
use hayro::vello_cpu::color::palette::css::WHITE;
use hayro::{PixmapSettings, RenderCache, RenderSettings};
use image::{DynamicImage, RgbaImage};

use self::hyphens::Vocabulary;
use self::spans::Sheet;
use crate::Unreadable;
use crate::page::{Page, Reliability};
use crate::picture::{self, Picture};

/// Every page, in order. One that cannot be read is marked, and does not hide the others.
pub fn read(bytes: &[u8]) -> Result<Vec<Page>, Unreadable> {
    let pdf = open(bytes)?;
    let cache = InterpreterCache::new();
    let sheet = |page| {
        let mut sheet = Sheet::of(glyphs::draw(page, &cache));
        forms::fill_in(page, &mut sheet.spans);
        sheet
    };
    let mut sheets: Vec<Sheet> = pdf.pages().iter().map(sheet).collect();
    let margins = margins::take(&mut sheets);
    let labels = labels::declared(&pdf);
    let vocabulary = Vocabulary::of(sheets.iter().flat_map(|sheet| &sheet.spans));
    let body_size = spans::usual_size(sheets.iter().flat_map(|sheet| &sheet.spans));

    let mut pages: Vec<Page> = Vec::new();
    for (index, (mut sheet, mut margin)) in sheets.into_iter().zip(margins).enumerate() {
        let (beside, numbers) = footnotes::take_beside(&mut sheet.spans, body_size);
        margin.rows.extend((!numbers.is_empty()).then(|| numbers.join(" ")));
        let mut columns = columns::arrange(sheet.spans);
        let notes = footnotes::take(&mut columns, &sheet.rules, body_size);
        let notes = [&notes[..], &[beside]].map(|notes| prose::notes(notes, &vocabulary)).concat();
        let before = pages.last().map_or("", |page| &page.body);
        let mut body = prose::body(&columns, before, body_size, &vocabulary);
        body.extend(sheet.turned);
        let mut page = Page {
            label: labels.get(index).cloned().flatten().or(margin.number),
            body: body.join("\n\n"),
            footnotes: notes.join("\n\n"),
            margins: margin.rows.join("\n"),
            reliability: Reliability::Sound,
        };
        if sheet.damaged || nonsense::found_in(&page.body) {
            page.reliability = Reliability::Garbled;
        } else if page.body.is_empty() && page.footnotes.is_empty() {
            page.reliability = Reliability::Textless;
        }
        if let Some(before) = pages.last_mut() {
            vocabulary.mend_across_pages(&mut before.body, &mut page.body);
        }
        pages.push(page);
    }
    Ok(pages)
}

/// A page, counted from 1, as large as a model takes it.
pub fn render(bytes: &[u8], number: usize) -> Result<Picture, Unreadable> {
    let image = paint(bytes, number, picture::scale_to_limits)?;
    Picture::fit(&picture::png(&image).map_err(|_| Unreadable::DamagedPdf)?)
}

/// A page as a grey PNG of about 250 dots an inch. OCR misreads small print in what [`render`] gives.
pub fn render_for_ocr(bytes: &[u8], number: usize) -> Result<Vec<u8>, Unreadable> {
    let image = paint(bytes, number, |width, height| 2800.0 / width.max(height))?;
    picture::png(&image.into_luma8().into()).map_err(|_| Unreadable::DamagedPdf)
}

/// `scale` is given the page's width and height.
fn paint(
    bytes: &[u8],
    number: usize,
    scale: fn(f64, f64) -> f64,
) -> Result<DynamicImage, Unreadable> {
    let pdf = open(bytes)?;
    let page = pdf.pages().get(number.wrapping_sub(1)).ok_or(Unreadable::DamagedPdf)?;
    let (width, height) = page.render_dimensions();
    let scale = scale(width.into(), height.into()) as f32;
    let size = PixmapSettings { x_scale: scale, y_scale: scale, bg_color: WHITE };
    let paint = || {
        let (cache, settings) = (RenderCache::new(), InterpreterSettings::default());
        hayro::render(page, &cache, &settings, &RenderSettings::default(), &size)
    };
    let pixels = catch_unwind(AssertUnwindSafe(paint)).map_err(|_| Unreadable::DamagedPdf)?;
    let (width, height) = (pixels.width().into(), pixels.height().into());
    let image = RgbaImage::from_raw(width, height, pixels.data_as_u8_slice().to_vec());
    image.map(DynamicImage::from).ok_or(Unreadable::DamagedPdf)
}

fn open(bytes: &[u8]) -> Result<Pdf, Unreadable> {
    match catch_unwind(|| Pdf::new(bytes.to_vec())) {
        Ok(Ok(pdf)) if !pdf.pages().is_empty() => Ok(pdf),
        Ok(Err(LoadPdfError::Decryption(DecryptionError::PasswordProtected))) => {
            Err(Unreadable::NeedsPassword)
        }
        _ => Err(Unreadable::DamagedPdf),
    }
}

/// A string outside a page's content, such as a field's value.
fn text_string(bytes: &[u8]) -> String {
    if let Some((encoding, mark)) = encoding_rs::Encoding::for_bom(bytes) {
        return encoding.decode_without_bom_handling(&bytes[mark..]).0.into_owned();
    }
    // PDFDocEncoding is Latin-1, but for these from 0x80 on.
    const OWN: &str = "•†‡…—–ƒ⁄‹›−‰„“”‘’‚™ﬁﬂŁŒŠŸŽıłœšž\u{FFFD}€";
    let own = |byte: u8| OWN.chars().nth(byte.checked_sub(0x80)?.into());
    bytes.iter().map(|&byte| own(byte).unwrap_or(byte.into())).collect()
}
