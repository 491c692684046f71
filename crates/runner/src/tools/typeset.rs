//! `Write` to the name of a document: Markdown is set, and no document is ever flattened.

use std::fs;
use std::path::Path;

use crewbook_bibliography::{Bibliography, Style};
use crewbook_folder::change::MAX_KEPT_BYTES;
use crewbook_folder::config::Documents;
use crewbook_folder::{Error, Project, RelPath, Result, text};
use crewbook_gate::{Outcome, PathResolver, Place, Tool};
use crewbook_typeset::{Format, Reference, Set};

use super::{Attempt, Worked, blocking};
use crate::{Desk, Toolbox};

/// How a PDF, a zip archive, an older Office file and RTF start.
const SIGNATURES: [&[u8]; 4] = [b"%PDF-", b"PK\x03\x04", b"\xD0\xCF\x11\xE0", RTF.as_bytes()];
const RTF: &str = "{\\rtf";

/// What a file's name promises.
#[derive(Clone, Copy)]
pub(crate) enum Promise {
    Text,
    Set(Format),
    /// A kind that Crewbook cannot make, and what to do instead.
    Other(&'static str),
}

impl Promise {
    pub(crate) fn of(path: &RelPath) -> Self {
        match extension(path).as_str() {
            "docx" => Self::Set(Format::Docx),
            "pdf" => Self::Set(Format::Pdf),
            "xlsx" | "xlsm" | "xlsb" | "xltx" | "xls" | "ods" | "ots" | "numbers" => {
                Self::Other("Write a .csv, which any spreadsheet opens, or a table in a .docx.")
            }
            "pptx" | "pptm" | "ppsx" | "potx" | "ppt" | "odp" | "otp" | "odg" => {
                Self::Other("Write the slides' text as Markdown to a .md, .docx or .pdf.")
            }
            "doc" | "docm" | "dotx" | "dotm" | "odt" | "ott" | "rtf" | "pages" | "epub" => {
                Self::Other("Write Markdown to a .docx or a .pdf.")
            }
            _ => Self::Text,
        }
    }
}

fn extension(path: &RelPath) -> String {
    path.name().rsplit_once('.').map(|(_, end)| end.to_lowercase()).unwrap_or_default()
}

/// Refuses text that would not be what its name says, or that would replace a document.
pub(super) fn check_text(path: &RelPath, old: &[u8], content: &str) -> Result<()> {
    // RTF is text, and a model can write it out.
    if extension(path) == "rtf" && content.starts_with(RTF) {
        return Ok(());
    }
    if let Promise::Other(instead) = Promise::of(path) {
        let why = format!("Write cannot make {path}: text under that name would not open");
        return Err(Error::failed(why).hint(instead));
    }
    if is_document(old) {
        let why = format!("{path} is a document or an archive, which Write would flatten");
        return Err(Error::failed(why).hint("Write to a new name."));
    }
    Ok(())
}

fn is_document(bytes: &[u8]) -> bool {
    SIGNATURES.iter().any(|signature| bytes.starts_with(signature))
}

fn check_replaceable(path: &RelPath, format: Format, old: &[u8]) -> Result<()> {
    // An earlier release saved the Markdown itself under such names.
    let has_pdf_header = old.windows(5).take(1024).any(|it| it == b"%PDF-");
    let is_text = !is_document(old) && !has_pdf_header && text::decode(old).is_some();
    if is_text || crewbook_typeset::is_untouched(old) {
        return Ok(());
    }
    let why = format!(
        "{path} was not made by Write, or has been changed since, and Write would flatten it"
    );
    Err(Error::failed(why).hint(match format {
        Format::Docx => "Change a passage with Edit, or write to a new name.",
        Format::Pdf => "Write to a new name.",
    }))
}

impl<D: Desk> Toolbox<'_, D> {
    pub(super) async fn typeset(
        &self,
        attempt: &Attempt<'_>,
        path: &RelPath,
        format: Format,
        markdown: String,
    ) -> Worked {
        let (resolver, readable) = (self.resolver.clone(), self.desk.readable(Tool::Read));
        let (reference, target) = (self.desk.reference_document(), path.clone());
        let settings = self.desk.documents();
        // A failure is kept for the desk, which knows whether this step has been made already.
        let set = blocking(move || {
            let pictures = |name: &str| picture(&resolver, &readable, &target, name);
            let cite = |markdown: &str| cited(markdown, &resolver.project, &readable, &settings);
            Ok(reference.and_then(|reference| set(&markdown, format, reference, &pictures, cite)))
        })
        .await?;
        let remarks = set.iter().flat_map(|set| &set.remarks).take(10);
        let remarks: String = remarks.map(|remark| format!(" {remark}")).collect();
        let content = |old: Option<&[u8]>| {
            check_replaceable(path, format, old.unwrap_or_default())?;
            Ok(set?.bytes)
        };
        let mut made = self.change(attempt, path, content).await?;
        if let Outcome::Done(text) = &mut made.outcome {
            text.push_str(&remarks);
        }
        Ok(made)
    }
}

/// The one place where an agent's Markdown becomes a document. Whatever rewrites it goes first here.
fn set(
    markdown: &str,
    format: Format,
    reference: Option<Vec<u8>>,
    pictures: crewbook_typeset::Pictures,
    cite: impl FnOnce(&str) -> Result<String>,
) -> Result<Set> {
    let markdown = &cite(markdown)?;
    let reference = reference.as_deref().map(Reference::read).transpose().map_err(|error| {
        Error::failed(format!("the reference document under [documents] is unusable: {error}"))
            .hint("Only the owner can correct that.")
    })?;
    crewbook_typeset::set(markdown, format, reference.as_ref(), pictures)
        .map_err(|error| Error::failed(format!("Nothing was written: {error}.")))
}

fn cited(
    markdown: &str,
    project: &Project,
    readable: impl Fn(&RelPath) -> bool,
    settings: &Documents,
) -> Result<String> {
    // Text that is too long is refused when it is set.
    if !markdown.contains('@') || markdown.len() > crewbook_typeset::MAX_BYTES {
        return Ok(markdown.to_owned());
    }
    let (style, locale) = (settings.citation_style.as_deref(), settings.citation_locale.as_deref());
    let bibliography = Bibliography::load_readable(project, readable);
    bibliography.cite(markdown, || Style::load(project, style, locale)).map_err(|mut error| {
        error.message = format!("Nothing was written: {}", error.message);
        error
    })
}

/// Looks beside the document, as Markdown does, and then from the project's root, as tools do.
fn picture(
    resolver: &PathResolver,
    readable: &impl Fn(&RelPath) -> bool,
    document: &RelPath,
    name: &str,
) -> Result<Vec<u8>, String> {
    let project = &resolver.project;
    let beside = project.path(document);
    let found = [beside.parent().unwrap_or(project.root()), project.root()]
        .into_iter()
        .filter_map(|folder| match resolver.classify(resolver.resolve(folder, Path::new(name))) {
            Place::Inside(path) if readable(&path) => Some(project.path(&path)),
            _ => None,
        })
        .find(|full| full.is_file())
        .ok_or("the project has no such file that you may read")?;
    if found.metadata().is_ok_and(|file| file.len() > MAX_KEPT_BYTES) {
        return Err("it is over the limit of 20 MB".to_owned());
    }
    fs::read(found).map_err(|error| error.to_string())
}
