//! Takes the place of anydoc's PDF reader, which is several times the size of anydoc itself.
//!
//! Crewbook reads PDFs in `crewbook_documents::pdf`, and never gives one to anydoc. These are the
//! names that anydoc needs in order to compile. A build without this patch behaves the same.

pub enum PdfError {
    Encrypted,
    Io(std::io::Error),
    NotAPdf(String),
    InvalidStructure,
    Parse(String),
}

pub struct Extracted {
    pub pages_needing_ocr: Vec<u32>,
    pub page_count: u32,
    pub has_encoding_issues: bool,
    pub markdown: Option<String>,
    pub pdf_type: (),
}

pub fn process_pdf_mem(_: &[u8]) -> Result<Extracted, PdfError> {
    Err(PdfError::Parse("anydoc was built without its PDF reader".to_owned()))
}

pub fn extract_pages_markdown_mem(bytes: &[u8], _: Option<&[u32]>) -> Result<Extracted, PdfError> {
    process_pdf_mem(bytes)
}
