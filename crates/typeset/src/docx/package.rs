//! The zip archive of a .docx: its parts, their types and their relationships.

use std::collections::BTreeMap;
use std::io::{Cursor, Write};

use zip::write::SimpleFileOptions;

use crate::{Error, mark};

pub(super) const WORD: &str = "http://schemas.openxmlformats.org/wordprocessingml/2006/main";
pub(super) const OFFICE: &str =
    "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
pub(super) const PACKAGE: &str = "http://schemas.openxmlformats.org/package/2006";
pub(super) const XML: &str = r#"<?xml version="1.0" encoding="UTF-8" standalone="yes"?>"#;

#[derive(Debug, Clone, Default)]
pub(super) struct Package {
    /// By name, each with its content type.
    parts: BTreeMap<String, (String, Vec<u8>)>,
}

impl Package {
    pub(super) fn add(&mut self, name: &str, kind: &str, bytes: impl Into<Vec<u8>>) {
        self.parts.insert(name.to_owned(), (kind.to_owned(), bytes.into()));
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.parts.contains_key(name)
    }

    /// Adds one of Word's own kinds of part, under `word/`.
    pub(super) fn add_word(&mut self, name: &str, kind: &str, xml: String) {
        let kind =
            format!("application/vnd.openxmlformats-officedocument.wordprocessingml.{kind}+xml");
        self.add(&format!("word/{name}"), &kind, xml);
    }

    /// `part` is empty for the package's own relationships.
    pub(super) fn relate(&mut self, part: &str, relations: &Relations) {
        let xml = format!(
            r#"{XML}<Relationships xmlns="{PACKAGE}/relationships">{}</Relationships>"#,
            relations.xml
        );
        let kind = "application/vnd.openxmlformats-package.relationships+xml";
        self.add(&relations_of(part), kind, xml);
    }

    pub(super) fn pack(&self) -> Result<Vec<u8>, Error> {
        self.zip().map_err(|error| Error::Packing(error.to_string()))
    }

    fn zip(&self) -> zip::result::ZipResult<Vec<u8>> {
        let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
        let options = SimpleFileOptions::default().last_modified_time(zip::DateTime::default());
        zip.start_file("[Content_Types].xml", options)?;
        let mut types = format!(
            r#"{XML}<Types xmlns="{PACKAGE}/content-types"><Default Extension="xml" ContentType="application/xml"/><Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>"#
        );
        for (name, (kind, _)) in self.parts.iter().filter(|(name, _)| !name.ends_with(".rels")) {
            let (name, kind) = (escape(name), escape(kind));
            types += &format!(r#"<Override PartName="/{name}" ContentType="{kind}"/>"#);
        }
        zip.write_all((types + "</Types>").as_bytes())?;
        for (name, (_, bytes)) in &self.parts {
            zip.start_file(name, options)?;
            zip.write_all(bytes)?;
        }
        zip.set_comment(mark::blank())?;
        Ok(zip.finish()?.into_inner())
    }
}

#[derive(Debug, Clone, Default)]
pub(super) struct Relations {
    xml: String,
    count: usize,
}

impl Relations {
    /// Gives the new relationship's id. A hyperlink leads outside, and any other kind to a part.
    pub(super) fn add(&mut self, kind: &str, target: &str) -> String {
        self.count += 1;
        let id = format!("rId{}", self.count);
        let mode = if kind == "hyperlink" { r#" TargetMode="External""# } else { "" };
        let base = match kind {
            "core-properties" => &format!("{PACKAGE}/relationships/metadata"),
            _ => OFFICE,
        };
        let target = escape(target);
        self.xml +=
            &format!(r#"<Relationship Id="{id}" Type="{base}/{kind}" Target="{target}"{mode}/>"#);
        id
    }
}

pub(super) fn relations_of(part: &str) -> String {
    let (folder, name) = part.split_at(part.rfind('/').map_or(0, |slash| slash + 1));
    format!("{folder}_rels/{name}.rels")
}

pub(super) fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}
