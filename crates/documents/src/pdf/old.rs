//! PDF.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use pdf_extract::{Document, PlainTextOutput, output_doc_page};

use crate::Unreadable;

/// The extractor panics on unusual files. Those panics are caught, and a program's panic hook can
/// tell them by this thread name and stay quiet.
pub const READER_THREAD: &str = "pdf-reader";

const TIME_LIMIT: Duration = Duration::from_secs(120);

/// A page with no text, such as a scanned one, is empty.
pub fn pages(bytes: &[u8]) -> Result<Vec<String>, Unreadable> {
    let (sender, receiver) = mpsc::channel();
    let bytes = bytes.to_vec();
    let reader = thread::Builder::new().name(READER_THREAD.to_owned());
    reader.spawn(move || sender.send(extract(&bytes))).map_err(|_| Unreadable::NoThread)?;
    receiver.recv_timeout(TIME_LIMIT).unwrap_or_else(|error| match error {
        mpsc::RecvTimeoutError::Timeout => Err(Unreadable::TooSlow),
        mpsc::RecvTimeoutError::Disconnected => Err(Unreadable::DamagedPdf),
    })
}

fn extract(bytes: &[u8]) -> Result<Vec<String>, Unreadable> {
    let mut document = Document::load_mem(bytes).map_err(|_| Unreadable::DamagedPdf)?;
    if document.is_encrypted() {
        document.decrypt("").map_err(|_| Unreadable::NeedsPassword)?;
    }
    let pages = document.get_pages();
    if pages.is_empty() {
        return Err(Unreadable::DamagedPdf);
    }
    let text = |(number, id)| {
        let sound = !has_cycle(&document, id);
        sound.then(|| page(&document, number)).flatten().unwrap_or_default()
    };
    Ok(pages.into_iter().map(text).collect())
}

/// One bad page must not hide the others.
fn page(document: &Document, number: u32) -> Option<String> {
    let mut text = String::new();
    let extract = || output_doc_page(document, &mut PlainTextOutput::new(&mut text), number);
    catch_unwind(AssertUnwindSafe(extract)).ok()?.ok()?;
    let lines: Vec<&str> = text.lines().map(str::trim_end).filter(|l| !l.is_empty()).collect();
    // A search for "significant" must find it with its ligature.
    const LIGATURES: [(char, &str); 6] =
        [('ﬀ', "ff"), ('ﬁ', "fi"), ('ﬂ', "fl"), ('ﬃ', "ffi"), ('ﬄ', "ffl"), ('\0', "")];
    Some(
        LIGATURES
            .iter()
            .fold(lines.join("\n"), |text, (ligature, letters)| text.replace(*ligature, letters)),
    )
}

/// Whether the page is its own ancestor or draws a form that draws itself. The extractor would
/// overflow its stack on either, and that cannot be caught.
fn has_cycle(document: &Document, page: pdf_extract::ObjectId) -> bool {
    let parent = |node| document.get_dict_in_dict(node, b"Parent").ok();
    let lineage: Vec<_> =
        std::iter::successors(document.get_dictionary(page).ok(), |node| parent(*node))
            .take(65)
            .collect();
    let resources =
        lineage.iter().find_map(|node| document.get_dict_in_dict(node, b"Resources").ok());
    let content = document.get_page_content(page).unwrap_or_default();
    lineage.len() > 64
        || resources.is_some_and(|found| nests_too_deep(document, found, &content, 0))
}

fn nests_too_deep(
    document: &Document,
    resources: &pdf_extract::Dictionary,
    content: &[u8],
    depth: usize,
) -> bool {
    let Ok(forms) = document.get_dict_in_dict(resources, b"XObject") else { return false };
    let Ok(content) = pdf_extract::content::Content::decode(content) else { return false };
    let drawn = content.operations.iter().filter(|operation| operation.operator == "Do");
    let mut drawn = drawn.filter_map(|operation| {
        forms
            .get_deref(operation.operands.first()?.as_name().ok()?, document)
            .ok()?
            .as_stream()
            .ok()
    });
    drawn.any(|form| {
        let is_image = form
            .dict
            .get(b"Subtype")
            .and_then(|kind| kind.as_name())
            .is_ok_and(|kind| kind == b"Image");
        let resources = document.get_dict_in_dict(&form.dict, b"Resources").unwrap_or(resources);
        let content = || form.decompressed_content().unwrap_or_else(|_| form.content.clone());
        !is_image && (depth > 24 || nests_too_deep(document, resources, &content(), depth + 1))
    })
}
