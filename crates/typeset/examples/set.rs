//! `set IN.md OUT.pdf|OUT.docx [REFERENCE.docx]`, for looking at the pages after a change to the layout.

use std::error::Error;
use std::fs;
use std::path::PathBuf;

use crewbook_typeset::{Format, Reference, set};

fn main() -> Result<(), Box<dyn Error>> {
    let paths = Vec::from_iter(std::env::args_os().skip(1).map(PathBuf::from));
    let [source, target, reference @ ..] = &paths[..] else {
        return Err("usage: set IN.md OUT.pdf|OUT.docx [REFERENCE.docx]".into());
    };
    let format =
        if target.extension() == Some("pdf".as_ref()) { Format::Pdf } else { Format::Docx };
    let reference = reference.first().map(fs::read).transpose()?;
    let reference = reference.as_deref().map(Reference::read).transpose()?;
    let pictures = |path: &str| fs::read(source.with_file_name(path)).map_err(|it| it.to_string());
    let made = set(&fs::read_to_string(source)?, format, reference.as_ref(), &pictures)?;
    Ok(fs::write(target, made.bytes)?)
}
