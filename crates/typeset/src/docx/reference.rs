//! What is taken from the owner's .docx: styles, page set-up, headers and footers. Its text, notes,
//! comments, properties and macros are not.

use std::collections::BTreeMap;
use std::io::{Cursor, Read};

use roxmltree::{Document, Node};

use super::package::{OFFICE, Package, Relations, WORD, escape, relations_of};
use super::styles::Styles;
use crate::Error;
use crate::document::Page;

/// The most that is unpacked of a reference, in all.
const MOST_BYTES: u64 = 50 << 20;
/// The children of a section that are kept, in the order that Word wants.
const SET_UP: [&str; 8] =
    ["pgSz", "pgMar", "pgBorders", "lnNumType", "pgNumType", "cols", "titlePg", "docGrid"];

/// The house style.
#[derive(Debug, Clone, Default)]
pub struct Reference {
    pub(crate) page: Page,
    pub(super) styles: Styles,
    /// The headers, footers and theme, with the pictures in them.
    pub(super) package: Package,
    pub(super) relations: Relations,
    /// The section's references to headers and footers, and the rest of it.
    pub(super) margins: String,
    pub(super) set_up: String,
    /// Whether it has a footer, or numbers the pages in its header.
    pub(super) has_own_foot: bool,
    pub(super) has_even_pages: bool,
    /// Its styles may number headings by this.
    pub(super) numbering: Option<Numbering>,
}

#[derive(Debug, Clone)]
pub(super) struct Numbering {
    pub(super) xml: String,
    /// Where more definitions and instances go.
    pub(super) seam: usize,
    pub(super) highest_id: usize,
}

impl Reference {
    pub fn read(bytes: &[u8]) -> Result<Self, Error> {
        Self::unpack(bytes).map_err(|error| Error::Reference(error.to_string()))
    }

    fn unpack(bytes: &[u8]) -> Fallible<Self> {
        let mut source = Source::open(bytes)?;
        let main = source.relations("")?.into_iter().find(|it| it.kind == "officeDocument");
        let main = main.ok_or("it has no main part")?.part;
        let (relations, xml) = (source.relations(&main)?, source.text(&main)?);
        let document = Document::parse(&xml)?;
        if document.root_element().lookup_namespace_uri(Some("w")) != Some(WORD) {
            return Err("it is no Word document, or was saved as Strict Open XML".into());
        }
        let mut this = Self::default();
        for Relation { kind, part, .. } in &relations {
            match kind.as_str() {
                "styles" => this.styles = Styles::over(&source.text(part)?)?,
                "numbering" => {
                    // Its bullets may be pictures.
                    this.copy(&mut source, part)?;
                    this.numbering = Numbering::of(source.text(part)?)?;
                }
                "theme" => _ = this.adopt(&mut source, kind, part)?,
                "settings" => {
                    let settings = source.text(part)?;
                    let settings = Document::parse(&settings)?;
                    this.has_even_pages = child(settings.root_element(), "evenAndOddHeaders")
                        .is_some_and(|it| {
                            !matches!(it.attribute((WORD, "val")), Some("0" | "false" | "off"))
                        });
                }
                _ => {}
            }
        }
        // The last section counts, and inherits the headers and footers that it does not name.
        let is_section = |node: &Node| {
            node.has_tag_name((WORD, "sectPr"))
                && !node.parent().is_some_and(|it| it.has_tag_name((WORD, "sectPrChange")))
        };
        let sections = Vec::from_iter(document.descendants().filter(is_section));
        let margins = sections.iter().flat_map(Node::children).filter_map(|node| {
            let kind = node.tag_name().name().strip_suffix("Reference")?;
            let id = node.attribute((OFFICE, "id"))?;
            let relation = relations.iter().find(|it| it.id == id && it.kind == kind)?;
            Some(((kind, node.attribute((WORD, "type"))?), &relation.part))
        });
        for ((kind, pages), part) in BTreeMap::from_iter(margins) {
            let content = source.text(part)?;
            // Word saves an empty footer beside any header, and ours takes its place.
            let is_empty =
                !["</w:t>", "<w:drawing", "<w:pict", "PAGE"].iter().any(|it| content.contains(it));
            if (kind, pages, is_empty) == ("footer", "default", true) {
                continue;
            }
            let id = this.adopt(&mut source, kind, part)?;
            this.has_own_foot |=
                pages == "default" && (kind == "footer" || content.contains("PAGE"));
            this.margins +=
                &format!(r#"<w:{kind}Reference w:type="{}" r:id="{id}"/>"#, escape(pages));
        }
        if let Some(section) = sections.last().filter(|it| child(**it, "pgSz").is_some()) {
            this.page = page(*section)?;
            let kept = SET_UP.iter().filter_map(|name| child(*section, name));
            this.set_up = kept.map(|node| &xml[node.range()]).collect();
        }
        Ok(this)
    }

    /// Copies a part, and gives its id in the new document.
    fn adopt(&mut self, source: &mut Source, kind: &str, part: &str) -> Fallible<String> {
        self.copy(source, part)?;
        let target = part.strip_prefix("word/").map_or_else(|| format!("/{part}"), str::to_owned);
        Ok(self.relations.add(kind, &target))
    }

    /// Copies a part with all that it uses.
    fn copy(&mut self, source: &mut Source, part: &str) -> Fallible<()> {
        let mut due = vec![part.to_owned()];
        while let Some(part) = due.pop() {
            if self.package.has(&part) {
                continue;
            }
            self.package.add(&part, &source.content_type(&part)?, source.bytes(&part)?);
            let relations = relations_of(&part);
            if source.zip.by_name(&relations).is_ok() {
                self.package.add(&relations, "", source.bytes(&relations)?);
                due.extend(source.relations(&part)?.into_iter().map(|it| it.part));
            }
        }
        Ok(())
    }
}

impl Numbering {
    fn of(xml: String) -> Fallible<Option<Self>> {
        let document = Document::parse(&xml)?;
        let root = document.root_element();
        let Some(seam) = child(root, "num").map(|first| first.range().start) else {
            return Ok(None);
        };
        let ids = root.children().flat_map(|it| {
            ["numId", "abstractNumId"].map(|id| it.attribute((WORD, id))?.parse::<u32>().ok())
        });
        let highest_id = ids.flatten().max().unwrap_or_default() as usize;
        Ok(Some(Self { xml, seam, highest_id }))
    }
}

fn page(section: Node) -> Fallible<Page> {
    let points = |name: &str, attribute: &str, usual: f32| {
        let typed = child(section, name).and_then(|it| it.attribute((WORD, attribute)));
        let twips = typed.and_then(|it| it.parse::<f32>().ok()).filter(|it| it.is_finite());
        twips.map_or(usual, |twips| twips.abs() / 20.0)
    };
    let usual = Page::default();
    let page = Page {
        width: points("pgSz", "w", usual.width),
        height: points("pgSz", "h", usual.height),
        top: points("pgMar", "top", usual.top),
        right: points("pgMar", "right", usual.right),
        bottom: points("pgMar", "bottom", usual.bottom),
        left: points("pgMar", "left", usual.left),
    };
    if page.text_width().min(page.text_height()) < 144.0 {
        return Err("its page leaves under two inches for the text".into());
    }
    Ok(page)
}

fn child<'a, 'x>(node: Node<'a, 'x>, name: &str) -> Option<Node<'a, 'x>> {
    node.children().find(|it| it.has_tag_name((WORD, name)))
}

type Fallible<T> = Result<T, Box<dyn std::error::Error>>;

struct Source<'a> {
    zip: zip::ZipArchive<Cursor<&'a [u8]>>,
    allowance: u64,
}

/// One that leads to another part.
struct Relation {
    id: String,
    kind: String,
    part: String,
}

impl<'a> Source<'a> {
    fn open(bytes: &'a [u8]) -> Fallible<Self> {
        Ok(Self { zip: zip::ZipArchive::new(Cursor::new(bytes))?, allowance: MOST_BYTES })
    }

    fn bytes(&mut self, part: &str) -> Fallible<Vec<u8>> {
        let mut bytes = Vec::new();
        let file = self.zip.by_name(part).map_err(|_| format!("it lacks {part}"))?;
        let length = file.take(self.allowance + 1).read_to_end(&mut bytes)? as u64;
        self.allowance = self.allowance.checked_sub(length).ok_or("it unpacks to over 50 MB")?;
        Ok(bytes)
    }

    fn text(&mut self, part: &str) -> Fallible<String> {
        Ok(String::from_utf8(self.bytes(part)?)?.trim_start_matches('\u{FEFF}').to_owned())
    }

    fn relations(&mut self, part: &str) -> Fallible<Vec<Relation>> {
        if self.zip.by_name(&relations_of(part)).is_err() {
            return Ok(Vec::new());
        }
        let xml = self.text(&relations_of(part))?;
        let document = Document::parse(&xml)?;
        let inner =
            document.descendants().filter(|it| it.attribute("TargetMode") != Some("External"));
        let relations = inner.filter_map(|node| {
            Some(Relation {
                id: node.attribute("Id")?.to_owned(),
                kind: node.attribute("Type")?.rsplit('/').next()?.to_owned(),
                part: resolve(part, node.attribute("Target")?),
            })
        });
        Ok(relations.collect())
    }

    fn content_type(&mut self, part: &str) -> Fallible<String> {
        let xml = self.text("[Content_Types].xml")?;
        let types = Document::parse(&xml)?;
        let by = |attribute: &str, value: &str| {
            let is_it = |it: &Node| {
                it.attribute(attribute).is_some_and(|it| it.eq_ignore_ascii_case(value))
            };
            types.descendants().find(is_it)?.attribute("ContentType")
        };
        let kind = by("PartName", &format!("/{part}"))
            .or_else(|| by("Extension", part.rsplit('.').next()?));
        Ok(kind.ok_or_else(|| format!("{part} has no type"))?.to_owned())
    }
}

fn resolve(from: &str, target: &str) -> String {
    let mut path =
        if target.starts_with('/') { Vec::new() } else { Vec::from_iter(from.split('/')) };
    path.pop();
    for step in target.split('/') {
        match step {
            "" | "." => {}
            ".." => _ = path.pop(),
            _ => path.push(step),
        }
    }
    path.join("/")
}
