//! Paragraphs, tables and runs, as WordprocessingML.

use std::collections::HashMap;
use std::mem::take;

use pulldown_cmark::Alignment;

use super::package::{Relations, escape};
use super::styles::Styles;
use crate::document::{
    Block, Container, Content, Document, Inline, Link, Page, Role, Script, Span, Table,
    column_widths, plain,
};
use crate::picture::{Data, Picture};

/// Of one level of list or quotation, in twentieths of a point.
pub(super) const INDENT: usize = 400;
const DRAWING: &str = "http://schemas.openxmlformats.org/drawingml/2006";
const EMU_A_POINT: f32 = 12_700.0;

/// Writes the body, and then the notes, each of which is a part with its own relationships.
pub(super) struct Story<'a> {
    document: &'a Document,
    styles: &'a Styles,
    page: Page,
    first_list: usize,
    bookmarks: HashMap<&'a str, usize>,
    drawings: usize,
    in_note: bool,
    xml: String,
    relations: Relations,
}

impl<'a> Story<'a> {
    pub(super) fn new(
        document: &'a Document,
        styles: &'a Styles,
        page: Page,
        first_list: usize,
        relations: Relations,
    ) -> Self {
        let anchors = document.body.iter().filter_map(|block| block.anchor.as_deref());
        let (bookmarks, xml) = (anchors.zip(1..).collect(), String::new());
        Self {
            document,
            styles,
            page,
            first_list,
            bookmarks,
            drawings: 0,
            in_note: false,
            xml,
            relations,
        }
    }

    pub(super) fn take(&mut self) -> (String, Relations) {
        (take(&mut self.xml), take(&mut self.relations))
    }

    pub(super) fn body(&mut self) {
        self.blocks(&self.document.body, "");
        if self.document.body.is_empty() {
            self.xml += "<w:p/>";
        }
    }

    pub(super) fn notes(&mut self) {
        self.in_note = true;
        for (id, kind) in [(-1, "separator"), (0, "continuationSeparator")] {
            self.xml += &format!(
                r#"<w:footnote w:type="{kind}" w:id="{id}"><w:p><w:pPr><w:spacing w:after="0"/></w:pPr><w:r><w:{kind}/></w:r></w:p></w:footnote>"#
            );
        }
        let number =
            self.note_run("<w:footnoteRef/>") + r#"<w:r><w:t xml:space="preserve"> </w:t></w:r>"#;
        for (id, note) in (1..).zip(&self.document.notes) {
            self.xml += &format!(r#"<w:footnote w:id="{id}">"#);
            self.blocks(note, &number);
            self.xml += "</w:footnote>";
        }
    }

    /// `opening` goes at the start of the first paragraph.
    fn blocks(&mut self, blocks: &[Block], mut opening: &str) {
        for (at, block) in blocks.iter().enumerate() {
            let indent = INDENT * block.within.len();
            let room = (self.page.text_width() - indent as f32 / 20.0).max(72.0);
            let next = blocks.get(at + 1).map(|next| &next.content);
            match &block.content {
                Content::Paragraph(role, spans) => {
                    let has_caption = matches!(next, Some(Content::Paragraph(Role::Caption, _)));
                    self.open_paragraph(block, *role, has_caption);
                    self.xml += take(&mut opening);
                    let bookmark = block.anchor.as_deref().and_then(|it| self.bookmarks.get(it));
                    if let Some(id) = bookmark {
                        self.xml += &format!(
                            r#"<w:bookmarkStart w:id="{id}" w:name="_Heading{id}"/><w:bookmarkEnd w:id="{id}"/>"#
                        );
                    }
                    self.spans(spans, room);
                    self.xml += "</w:p>";
                }
                Content::Table(table) => self.table(table, indent, room),
                Content::Rule => {
                    self.xml += r#"<w:p><w:pPr><w:pBdr><w:bottom w:val="single" w:sz="4" w:space="1" w:color="999999"/></w:pBdr></w:pPr></w:p>"#;
                }
            }
        }
    }

    fn open_paragraph(&mut self, block: &Block, role: Role, keeps_next: bool) {
        let style = match role {
            Role::Body | Role::Compact if self.in_note => "FootnoteText",
            Role::Body | Role::Compact if block.within.contains(&Container::Quote) => "Quote",
            Role::Body => "BodyText",
            Role::Compact => "ListParagraph",
            Role::Title => "Title",
            Role::Subtitle => "Subtitle",
            Role::Heading(level) => &format!("Heading{level}"),
            Role::Code => "SourceCode",
            Role::Figure => "Figure",
            Role::Caption => "Caption",
            Role::Reference => "Bibliography",
        };
        self.xml += &format!(r#"<w:p><w:pPr><w:pStyle w:val="{}"/>"#, self.styles.id(style));
        if keeps_next {
            self.xml += "<w:keepNext/>";
        }
        let indent = INDENT * block.within.len();
        if let Some((list, _)) = block.item {
            self.xml += &format!(
                r#"<w:numPr><w:ilvl w:val="{}"/><w:numId w:val="{}"/></w:numPr><w:ind w:left="{indent}" w:hanging="{INDENT}"/>"#,
                self.document.lists[list].level,
                self.first_list + list
            );
        } else if role == Role::Reference {
            // Word's own Bibliography style has no indent, and a reference may bring that one.
            self.xml += r#"<w:ind w:left="720" w:hanging="720"/>"#;
        } else if block.within.len() > usize::from(style == "Quote") {
            self.xml += &format!(r#"<w:ind w:left="{indent}"/>"#);
        }
        self.xml += "</w:pPr>";
    }

    fn table(&mut self, table: &Table, indent: usize, room: f32) {
        let mut needs = vec![(24.0_f32, 24.0_f32); table.columns.len()];
        for row in &table.rows {
            for (need, cell) in needs.iter_mut().zip(row) {
                let width = |text: &str| text.chars().map(letter_width).sum::<f32>() + 16.0;
                let pictures = cell.iter().filter_map(|span| match span.inline {
                    Inline::Picture { index, .. } => {
                        Some(self.document.pictures[index].fit(room, room).0)
                    }
                    _ => None,
                });
                let text = plain(cell);
                need.0 = text.split_whitespace().map(width).fold(need.0, f32::max);
                need.1 = text.lines().map(width).chain(pictures).fold(need.1, f32::max);
            }
        }
        let widths = column_widths(&needs, room);
        let twips = |points: f32| (points * 20.0) as u32;
        self.xml += &format!(
            r#"<w:tbl><w:tblPr><w:tblStyle w:val="{}"/><w:tblW w:w="{}" w:type="dxa"/><w:tblInd w:w="{indent}" w:type="dxa"/><w:tblLook w:val="0020" w:firstRow="1"/></w:tblPr><w:tblGrid>"#,
            self.styles.id("Table"),
            twips(widths.iter().sum())
        );
        self.xml.extend(widths.iter().map(|it| format!(r#"<w:gridCol w:w="{}"/>"#, twips(*it))));
        self.xml += "</w:tblGrid>";
        for (number, row) in table.rows.iter().enumerate() {
            let is_short = row.iter().all(|cell| plain(cell).len() < 400);
            self.xml += "<w:tr><w:trPr>";
            self.xml += if is_short { "<w:cantSplit/>" } else { "" };
            self.xml += if number == 0 { "<w:tblHeader/></w:trPr>" } else { "</w:trPr>" };
            for ((cell, width), alignment) in row.iter().zip(&widths).zip(&table.columns) {
                let alignment = match alignment {
                    Alignment::Center => r#"<w:jc w:val="center"/>"#,
                    Alignment::Right => r#"<w:jc w:val="right"/>"#,
                    Alignment::Left | Alignment::None => "",
                };
                self.xml += &format!(
                    r#"<w:tc><w:tcPr><w:tcW w:w="{}" w:type="dxa"/></w:tcPr><w:p><w:pPr><w:pStyle w:val="{}"/>{}{alignment}</w:pPr>"#,
                    twips(*width),
                    self.styles.id("TableText"),
                    if number == 0 { "<w:keepNext/>" } else { "" }
                );
                self.spans(cell, (width - 10.0).max(1.0));
                self.xml += "</w:p></w:tc>";
            }
            self.xml += "</w:tr>";
        }
        // A table has no space after it, and Word would join two that touch.
        self.xml += r#"</w:tbl><w:p><w:pPr><w:spacing w:before="0" w:after="0" w:line="180" w:lineRule="exact"/></w:pPr></w:p>"#;
    }

    fn spans(&mut self, spans: &[Span], room: f32) {
        for linked in spans.chunk_by(|one, next| one.link == next.link) {
            let target = match &linked[0].link {
                Some(Link::Web(to)) => {
                    Some(format!(r#"r:id="{}""#, self.relations.add("hyperlink", to)))
                }
                Some(Link::Anchor(to)) => {
                    self.bookmarks.get(to.as_str()).map(|id| format!(r#"w:anchor="_Heading{id}""#))
                }
                None => None,
            };
            let runs: String =
                linked.iter().map(|it| self.run(it, target.is_some(), room)).collect();
            self.xml += &match target {
                Some(target) => format!("<w:hyperlink {target}>{runs}</w:hyperlink>"),
                None => runs,
            };
        }
    }

    fn run(&mut self, span: &Span, is_link: bool, room: f32) -> String {
        let text = match &span.inline {
            Inline::Text(text) => text,
            Inline::Note(index) => {
                return self.note_run(&format!(r#"<w:footnoteReference w:id="{}"/>"#, index + 1));
            }
            Inline::Picture { index, description } => {
                return self.drawing(*index, description, room);
            }
        };
        let named = |style: &str| format!(r#"<w:rStyle w:val="{}"/>"#, self.styles.id(style));
        let (style, language) = (span.style, self.document.language.as_deref());
        let properties = [
            (is_link, &*named("Hyperlink")),
            (style.code && !is_link, &named("VerbatimChar")),
            (style.bold, "<w:b/>"),
            (style.italic, "<w:i/>"),
            (style.struck, "<w:strike/>"),
            (style.script == Some(Script::Super), r#"<w:vertAlign w:val="superscript"/>"#),
            (style.script == Some(Script::Sub), r#"<w:vertAlign w:val="subscript"/>"#),
            (
                language.is_some(),
                &format!(r#"<w:lang w:val="{}"/>"#, escape(language.unwrap_or_default())),
            ),
        ]
        .iter()
        .filter_map(|(applies, xml)| applies.then_some(*xml))
        .collect::<String>();
        const OPEN: &str = r#"<w:t xml:space="preserve">"#;
        let text = escape(text)
            .replace('\n', &format!("</w:t><w:br/>{OPEN}"))
            .replace('\t', &format!("</w:t><w:tab/>{OPEN}"));
        match properties.as_str() {
            "" => format!("<w:r>{OPEN}{text}</w:t></w:r>"),
            _ => format!("<w:r><w:rPr>{properties}</w:rPr>{OPEN}{text}</w:t></w:r>"),
        }
    }

    fn note_run(&self, content: &str) -> String {
        let style = self.styles.id("FootnoteReference");
        format!(r#"<w:r><w:rPr><w:rStyle w:val="{style}"/></w:rPr>{content}</w:r>"#)
    }

    fn drawing(&mut self, index: usize, description: &str, room: f32) -> String {
        let picture = &self.document.pictures[index];
        let (width, height) = picture.fit(room, self.page.text_height() * 0.8);
        let [width, height] = [width, height].map(|points| (points * EMU_A_POINT) as u64);
        let size = format!(r#"cx="{width}" cy="{height}""#);
        let file = self.relations.add("image", &media(index, picture).0);
        self.drawings += 1;
        // Well above the ids of any pictures in the reference's headers.
        let (id, description) = (10_000 + self.drawings, escape(description));
        format!(
            r#"<w:r><w:drawing><wp:inline distT="0" distB="0" distL="0" distR="0"><wp:extent {size}/><wp:docPr id="{id}" name="Picture {index}" descr="{description}"/><a:graphic xmlns:a="{DRAWING}/main"><a:graphicData uri="{DRAWING}/picture"><pic:pic xmlns:pic="{DRAWING}/picture"><pic:nvPicPr><pic:cNvPr id="{id}" name="Picture {index}"/><pic:cNvPicPr/></pic:nvPicPr><pic:blipFill><a:blip r:embed="{file}"/><a:stretch><a:fillRect/></a:stretch></pic:blipFill><pic:spPr><a:xfrm><a:off x="0" y="0"/><a:ext {size}/></a:xfrm><a:prstGeom prst="rect"><a:avLst/></a:prstGeom></pic:spPr></pic:pic></a:graphicData></a:graphic></wp:inline></w:drawing></w:r>"#
        )
    }
}

/// A picture's name under `word/`, and its content type.
pub(super) fn media(index: usize, picture: &Picture) -> (String, &'static str) {
    match picture.data {
        Data::Jpeg(_) => (format!("media/body-picture{index}.jpeg"), "image/jpeg"),
        Data::Png(_) => (format!("media/body-picture{index}.png"), "image/png"),
    }
}

/// In points. The reader's font is unknown, so this is a generous guess for sharing out a table.
fn letter_width(letter: char) -> f32 {
    match letter {
        ' ' | '.' | ',' | 'i' | 'j' | 'l' => 3.8,
        'm' | 'w' | 'M' | 'W' | '%' | '\u{2E80}'.. => 10.0,
        _ if letter.is_uppercase() => 7.6,
        _ => 6.4,
    }
}
