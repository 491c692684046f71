//! A [`Document`] as a Word file. Whatever can be a style is one, so that its owner can restyle it.

mod body;
mod package;
mod reference;
mod styles;

use self::body::{INDENT, Story};
use self::package::{OFFICE, PACKAGE, Relations, WORD, XML, escape};
use self::reference::Numbering;
pub use self::reference::Reference;
use crate::Error;
use crate::document::{DEEPEST, Document, List, Page};
use crate::picture::Data;

pub(crate) fn write(
    document: &Document,
    page: Page,
    reference: Option<&Reference>,
) -> Result<Vec<u8>, Error> {
    let Reference {
        styles, mut package, mut relations, mut margins, mut set_up, numbering, ..
    } = reference.cloned().unwrap_or_default();
    if !reference.is_some_and(|it| it.has_own_foot) {
        let footer = format!(
            r#"<w:p><w:pPr><w:pStyle w:val="{}"/><w:jc w:val="center"/></w:pPr><w:fldSimple w:instr=" PAGE "><w:r><w:t>1</w:t></w:r></w:fldSimple></w:p>"#,
            styles.id("Footer")
        );
        package.add_word("page-number.xml", "footer", part("ftr", &footer));
        let id = relations.add("footer", "page-number.xml");
        margins += &format!(r#"<w:footerReference w:type="default" r:id="{id}"/>"#);
    }
    if set_up.is_empty() {
        set_up = r#"<w:pgSz w:w="11906" w:h="16838"/><w:pgMar w:top="1440" w:right="1440" w:bottom="1440" w:left="1440" w:header="720" w:footer="720" w:gutter="0"/>"#.to_owned();
    }
    let first_list = numbering.as_ref().map_or(0, |it| it.highest_id) + 1;
    for (kind, xml) in [
        ("styles", styles.xml.clone()),
        ("numbering", lists(&document.lists, first_list, numbering)),
        ("settings", settings(reference.is_some_and(|it| it.has_even_pages))),
    ] {
        package.add_word(&format!("{kind}.xml"), kind, xml);
        relations.add(kind, &format!("{kind}.xml"));
    }
    relations.add("footnotes", "footnotes.xml");

    let mut story = Story::new(document, &styles, page, first_list, relations);
    story.body();
    let (body, relations) = story.take();
    let body = format!("<w:body>{body}<w:sectPr>{margins}{set_up}</w:sectPr></w:body>");
    package.add_word("document.xml", "document.main", part("document", &body));
    package.relate("word/document.xml", &relations);
    story.notes();
    let (notes, relations) = story.take();
    package.add_word("footnotes.xml", "footnotes", part("footnotes", &notes));
    package.relate("word/footnotes.xml", &relations);

    for (index, picture) in document.pictures.iter().enumerate() {
        let (Data::Jpeg(bytes) | Data::Png(bytes)) = &picture.data;
        let (name, kind) = body::media(index, picture);
        package.add(&format!("word/{name}"), kind, bytes.clone());
    }
    let properties = format!(
        r#"{XML}<cp:coreProperties xmlns:cp="{PACKAGE}/metadata/core-properties" xmlns:dc="http://purl.org/dc/elements/1.1/"><dc:title>{}</dc:title></cp:coreProperties>"#,
        escape(&document.title())
    );
    let kind = "application/vnd.openxmlformats-package.core-properties+xml";
    package.add("docProps/core.xml", kind, properties);
    let mut top = Relations::default();
    top.add("officeDocument", "word/document.xml");
    top.add("core-properties", "docProps/core.xml");
    package.relate("", &top);
    package.pack()
}

fn part(root: &str, content: &str) -> String {
    format!(
        r#"{XML}<w:{root} xmlns:w="{WORD}" xmlns:r="{OFFICE}" xmlns:wp="http://schemas.openxmlformats.org/drawingml/2006/wordprocessingDrawing">{content}</w:{root}>"#
    )
}

fn settings(has_even_pages: bool) -> String {
    let even = if has_even_pages { "<w:evenAndOddHeaders/>" } else { "" };
    let rest = r#"<w:footnotePr><w:footnote w:id="-1"/><w:footnote w:id="0"/></w:footnotePr><w:compat><w:compatSetting w:name="compatibilityMode" w:uri="http://schemas.microsoft.com/office/word" w:val="15"/></w:compat>"#;
    part("settings", &format!("{even}{rest}"))
}

/// Two definitions, for bullets and for numbers, and an instance for each list so that it counts anew.
fn lists(lists: &[List], first: usize, theirs: Option<Numbering>) -> String {
    let mut xml = String::new();
    for (id, format) in [(first, "bullet"), (first + 1, "decimal")] {
        xml += &format!(
            r#"<w:abstractNum w:abstractNumId="{id}"><w:multiLevelType w:val="multilevel"/>"#
        );
        for level in 0..DEEPEST {
            let number = format!("%{}.", level + 1);
            let label = if id == first { ["•", "–"][level % 2] } else { &number };
            xml += &format!(
                r#"<w:lvl w:ilvl="{level}"><w:start w:val="1"/><w:numFmt w:val="{format}"/><w:lvlText w:val="{label}"/><w:lvlJc w:val="left"/><w:pPr><w:ind w:left="{}" w:hanging="{INDENT}"/></w:pPr></w:lvl>"#,
                INDENT * (level + 1)
            );
        }
        xml += "</w:abstractNum>";
    }
    for (id, List { start, level }) in (first..).zip(lists) {
        let restart = start.map(|start| {
            format!(
                r#"<w:lvlOverride w:ilvl="{level}"><w:startOverride w:val="{start}"/></w:lvlOverride>"#
            )
        });
        xml += &format!(
            r#"<w:num w:numId="{id}"><w:abstractNumId w:val="{}"/>{}</w:num>"#,
            first + usize::from(start.is_some()),
            restart.unwrap_or_default()
        );
    }
    match theirs {
        Some(Numbering { xml: mut all, seam, .. }) => {
            all.insert_str(seam, &xml);
            all
        }
        None => part("numbering", &xml),
    }
}
