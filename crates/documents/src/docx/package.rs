//! The archive, and those of its parts that hold text.

use std::collections::{BTreeMap, HashMap};
use std::io::{Cursor, Read, Write};

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use zip::write::SimpleFileOptions;
use zip::{ZipArchive, ZipWriter};

use super::xml::Node;
use crate::{MAX_BYTES, Unreadable};

/// Tens of thousands of pages, and a bound on memory.
const MAX_ELEMENTS: usize = 3_000_000;
const KINDS: [&str; 9] = [
    "styles",
    "numbering",
    "footnotes",
    "endnotes",
    "comments",
    "header",
    "footer",
    "diagramData",
    "chart",
];

pub(super) struct Package<'b> {
    bytes: &'b [u8],
    /// The body comes first.
    pub parts: Vec<Part>,
}

pub(super) struct Part {
    pub name: String,
    /// The last word of its relationship's type, such as `footnotes`.
    pub kind: String,
    pub xml: String,
    pub root: Node,
    /// What each relationship's id leads to: an address, or a part's name.
    pub targets: HashMap<String, String>,
    /// The encoding that its byte order mark names.
    marked: Option<&'static Encoding>,
}

struct Relationship {
    id: String,
    kind: String,
    target: String,
}

struct Unpacker<'b> {
    archive: ZipArchive<Cursor<&'b [u8]>>,
    bytes_left: u64,
    elements_left: usize,
}

impl<'b> Package<'b> {
    pub(super) fn open(bytes: &'b [u8]) -> Result<Self, Unreadable> {
        let archive = ZipArchive::new(Cursor::new(bytes)).map_err(|_| Unreadable::DamagedDocx)?;
        let mut zip = Unpacker { archive, bytes_left: MAX_BYTES, elements_left: MAX_ELEMENTS };
        let main = zip.relationships("")?.into_iter().find(|it| it.kind == "officeDocument");
        let main = main.map_or("word/document.xml".into(), |it| it.target);
        let body = zip.part(&main, "document")?.filter(|part| part.root.name == "document");
        let mut parts = vec![body.ok_or(Unreadable::OtherArchive)?];
        let related = zip.relationships(&main)?.into_iter().map(|it| (it.target, it.kind));
        let usual = KINDS[..5].iter().map(|kind| (format!("word/{kind}.xml"), (*kind).to_owned()));
        let mut wanted: BTreeMap<_, _> = usual.collect();
        for (name, kind) in related.filter(|(_, kind)| KINDS.contains(&kind.as_str())) {
            if KINDS[..5].contains(&kind.as_str()) {
                wanted.remove(&format!("word/{kind}.xml"));
            }
            wanted.insert(name, kind);
        }
        for (name, kind) in wanted {
            parts.extend(zip.part(&name, &kind)?);
        }
        for part in &mut parts {
            let related = zip.relationships(&part.name)?;
            part.targets = related.into_iter().map(|it| (it.id, it.target)).collect();
        }
        Ok(Self { bytes, parts })
    }

    pub(super) fn root_of(&self, kind: &str) -> Option<&Node> {
        self.parts.iter().find(|part| part.kind == kind).map(|part| &part.root)
    }

    /// The archive with new XML for some parts. The others are copied without being unpacked.
    pub(super) fn save(&self, changed: &[(&Part, String)]) -> zip::result::ZipResult<Vec<u8>> {
        let mut old = ZipArchive::new(Cursor::new(self.bytes))?;
        let changed: HashMap<_, _> =
            changed.iter().map(|change| (old.index_for_name(&change.0.name), change)).collect();
        let mut new = ZipWriter::new(Cursor::new(Vec::new()));
        new.set_raw_comment(old.comment().into())?;
        for index in 0..old.len() {
            match changed.get(&Some(index)) {
                Some((part, xml)) => {
                    new.start_file(&part.name, SimpleFileOptions::default())?;
                    new.write_all(&part.encode(xml))?;
                }
                None => new.raw_copy_file(old.by_index_raw(index)?)?,
            }
        }
        Ok(new.finish()?.into_inner())
    }
}

impl Part {
    fn encode(&self, xml: &str) -> Vec<u8> {
        let Some(encoding) = self.marked else { return xml.into() };
        let xml = format!("\u{feff}{xml}");
        if encoding == UTF_16LE {
            xml.encode_utf16().flat_map(u16::to_le_bytes).collect()
        } else if encoding == UTF_16BE {
            xml.encode_utf16().flat_map(u16::to_be_bytes).collect()
        } else {
            xml.into()
        }
    }
}

impl Unpacker<'_> {
    fn part(&mut self, name: &str, kind: &str) -> Result<Option<Part>, Unreadable> {
        let Some(index) = self.archive.index_for_name(name) else { return Ok(None) };
        let file = self.archive.by_index(index).map_err(|_| Unreadable::DamagedDocx)?;
        let mut bytes = Vec::new();
        let size = file.take(self.bytes_left + 1).read_to_end(&mut bytes);
        let size = size.map_err(|_| Unreadable::DamagedDocx)? as u64;
        self.bytes_left = self.bytes_left.checked_sub(size).ok_or(Unreadable::UnpacksTooLarge)?;
        let xml = UTF_8.decode(&bytes).0.into_owned();
        if xml.starts_with('\u{feff}') {
            return Err(Unreadable::DamagedDocx);
        }
        Ok(Some(Part {
            name: name.into(),
            kind: kind.into(),
            root: Node::parse(&xml, &mut self.elements_left)?,
            xml,
            targets: HashMap::new(),
            marked: Encoding::for_bom(&bytes).map(|(encoding, _)| encoding),
        }))
    }

    fn relationships(&mut self, of: &str) -> Result<Vec<Relationship>, Unreadable> {
        let (folder, file) = of.split_at(of.rfind('/').map_or(0, |at| at + 1));
        let Some(list) = self.part(&format!("{folder}_rels/{file}.rels"), "")? else {
            return Ok(Vec::new());
        };
        let read = |node: &Node| {
            let target = node.attribute("Target")?;
            let outside = node.attribute("TargetMode") == Some("External");
            Some(Relationship {
                id: node.attribute("Id")?.into(),
                kind: node.attribute("Type")?.rsplit('/').next()?.into(),
                target: if outside { target.into() } else { resolve(folder, target) },
            })
        };
        Ok(list.root.children.iter().filter_map(read).collect())
    }
}

fn resolve(folder: &str, target: &str) -> String {
    let folder = if target.starts_with('/') { "" } else { folder };
    let mut path = Vec::new();
    for step in folder.split('/').chain(target.split('/')) {
        match step {
            "" | "." => {}
            ".." => _ = path.pop(),
            step => path.push(step),
        }
    }
    path.join("/")
}
