//! The document as lines: its paragraphs, tables and text boxes, and then what stands beside the body.

use std::collections::HashMap;
use std::mem::take;

use super::inline::Field;
use super::line::{Line, Piece};
use super::package::{Package, Part};
use super::styles::Styles;
use super::xml::Node;

/// Where a paragraph stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Place {
    Body,
    Table,
    TextBox,
    Footnote,
    Endnote,
    Comment,
    Header,
    Footer,
}

pub(super) struct Layout<'a> {
    pub package: &'a Package<'a>,
    pub lines: Vec<Line<'a>>,
    /// Each comes before those of its text boxes.
    pub paragraphs: Vec<(&'a Part, &'a Node, Place)>,
    /// Each text box, with the copy that Word keeps of it for older programs.
    pub twins: Vec<(&'a Part, &'a Node, &'a Node)>,
    pub styles: Styles<'a>,
    /// The number of each note and comment by its kind and id, in the order of their anchors.
    numbers: HashMap<&'static str, HashMap<&'a str, usize>>,
    /// A field may go on over many paragraphs.
    pub fields: Vec<Field>,
    /// Text boxes that wait for the end of the line that they are anchored in.
    pub boxes: Vec<&'a Node>,
    /// A dropped capital is a paragraph of its own, and the first letter of the next.
    carried: Vec<Piece<'a>>,
}

struct Story<'a> {
    part: &'a Part,
    root: &'a Node,
    place: Place,
    /// What starts its next line, and what starts those after that.
    label: String,
    indent: &'static str,
}

impl<'a> Story<'a> {
    fn new(part: &'a Part, root: &'a Node, place: Place, indent: &'static str) -> Self {
        Self { part, root, place, label: indent.into(), indent }
    }

    fn line(&self) -> Line<'a> {
        Line::new(self.part, self.root, &self.label)
    }
}

impl<'a> Layout<'a> {
    pub(super) fn of(package: &'a Package<'a>) -> Self {
        let mut layout = Self {
            package,
            lines: Vec::new(),
            paragraphs: Vec::new(),
            twins: Vec::new(),
            styles: Styles::of(package),
            numbers: HashMap::new(),
            fields: Vec::new(),
            boxes: Vec::new(),
            carried: Vec::new(),
        };
        let of_kind = |kind| package.parts.iter().filter(move |part| part.kind == kind);
        for part in of_kind("document") {
            layout.story(Story::new(part, &part.root, Place::Body, ""));
        }
        for (kind, place) in [
            ("footnotes", Place::Footnote),
            ("endnotes", Place::Endnote),
            ("comments", Place::Comment),
        ] {
            of_kind(kind).for_each(|part| layout.notes(part, kind, place));
        }
        for (kind, place, label) in
            [("header", Place::Header, "[header] "), ("footer", Place::Footer, "[footer] ")]
        {
            of_kind(kind).for_each(|part| layout.story(Story::new(part, &part.root, place, label)));
        }
        layout
    }

    pub(super) fn text(&self) -> String {
        self.lines.iter().flat_map(|line| [&line.text, "\n"]).collect()
    }

    pub(super) fn number(&mut self, kind: &'static str, id: &'a str) -> usize {
        let numbers = self.numbers.entry(kind).or_default();
        let next = numbers.len() + 1;
        *numbers.entry(id).or_insert(next)
    }

    fn notes(&mut self, part: &'a Part, kind: &'static str, place: Place) {
        // The others are the rules that stand above the notes.
        let is_note = |note: &&Node| matches!(note.attribute("type"), None | Some("normal"));
        let notes = part.root.children.iter().filter(is_note);
        let mut notes: Vec<_> = notes
            .filter_map(|note| Some((self.number(kind, note.attribute("id")?), note)))
            .collect();
        notes.sort_by_key(|(number, _)| *number);
        for (number, note) in notes {
            let label = match (place, note.attribute("author")) {
                (Place::Footnote, _) => format!("[^{number}]: "),
                (Place::Endnote, _) => format!("[^e{number}]: "),
                (_, None | Some("")) => format!("[comment {number}]: "),
                (_, Some(author)) => {
                    format!("[comment {number} by {}]: ", author.replace(char::is_control, " "))
                }
            };
            self.story(Story { label, ..Story::new(part, note, place, "    ") });
        }
    }

    fn story(&mut self, mut story: Story<'a>) {
        let outer = take(&mut self.fields);
        self.blocks(story.root, &mut story);
        self.fields = outer;
    }

    fn blocks(&mut self, parent: &'a Node, story: &mut Story<'a>) {
        let blocks = within(parent, &["p", "tbl", "altChunk"]);
        for (at, node) in blocks.iter().copied().enumerate() {
            let mut line = story.line();
            match node.name.as_str() {
                "p" => {
                    let frame = node.at(&["pPr", "framePr"]).and_then(|it| it.attribute("dropCap"));
                    let is_followed = blocks.get(at + 1).is_some_and(|next| next.name == "p");
                    if matches!(frame, Some("drop" | "margin")) && is_followed {
                        self.paragraphs.push((story.part, node, story.place));
                        self.carried = self.pieces(story.part, node);
                        continue;
                    }
                    line.paragraph = Some(node);
                    if self.paragraph(node, story.place, &mut line, "") {
                        self.finish(line, story);
                    }
                    self.text_boxes(story.part);
                }
                "tbl" => self.table(node, story),
                _ => {
                    line.text += "[an embedded document, not read]";
                    self.finish(line, story);
                }
            }
        }
    }

    fn finish(&mut self, line: Line<'a>, story: &mut Story<'a>) {
        self.lines.push(line);
        story.label = story.indent.into();
    }

    fn text_boxes(&mut self, part: &'a Part) {
        for content in take(&mut self.boxes) {
            let label = match part.kind.as_str() {
                "header" => "[header] ",
                "footer" => "[footer] ",
                _ => "[text box] ",
            };
            self.story(Story::new(part, content, Place::TextBox, label));
        }
    }

    /// Adds `gap` and the paragraph to the line, unless it is empty.
    fn paragraph(&mut self, node: &'a Node, place: Place, line: &mut Line<'a>, gap: &str) -> bool {
        self.paragraphs.push((line.part, node, place));
        let mut pieces = take(&mut self.carried);
        pieces.extend(self.pieces(line.part, node));
        let ends = node.at(&["pPr", "rPr", "del"]).is_none();
        let stays = pieces.iter().any(|piece| !piece.look.deleted);
        let prefix = if ends || stays { self.styles.prefix(node) } else { String::new() };
        if pieces.iter().all(|piece| piece.text.trim().is_empty()) {
            return false;
        }
        // Word puts a space between a note's number and its words.
        if line.text.ends_with("]: ") && pieces[0].text.starts_with([' ', '\t']) {
            line.text.pop();
            line.prefix = line.text.len()..line.text.len();
        }
        line.text += gap;
        line.text += &prefix.replace(char::is_control, " ");
        if line.paragraph.is_some() {
            line.prefix.end = line.text.len();
        }
        line.push_paragraph(node, pieces);
        if !ends && stays {
            line.text += "{--¶--}";
        }
        true
    }

    fn table(&mut self, table: &'a Node, story: &mut Story<'a>) {
        let count = |node: &Node, path: &[&str]| {
            node.value(path).and_then(|count| count.parse::<usize>().ok()).unwrap_or(0).min(63)
        };
        for (at, row) in within(table, &["tr"]).into_iter().enumerate() {
            let mut line = story.line();
            let mut columns = count(row, &["trPr", "gridBefore"]);
            line.text += &"|  ".repeat(columns);
            for cell in within(row, &["tc"]) {
                line.text += "| ";
                self.cell(cell, &mut line);
                let more = count(cell, &["tcPr", "gridSpan"]).saturating_sub(1);
                line.text += " ";
                line.text += &"|  ".repeat(more);
                columns += 1 + more;
            }
            line.text += "|";
            self.finish(line, story);
            if at == 0 {
                let mut rule = story.line();
                rule.text += &("| --- ".repeat(columns) + "|");
                self.finish(rule, story);
            }
        }
        self.text_boxes(story.part);
    }

    /// A table inside a cell has `<br>` between its rows, and `¦` between its cells.
    fn cell(&mut self, cell: &'a Node, line: &mut Line<'a>) {
        let start = line.text.len();
        let blocks = within(cell, &["p", "tbl"]);
        for node in blocks.iter().copied() {
            let gap = |line: &Line| if line.text.len() > start { "<br>" } else { "" };
            if node.name == "p" {
                self.paragraph(node, Place::Table, line, gap(line));
                continue;
            }
            for row in within(node, &["tr"]) {
                line.text += gap(line);
                for (at, cell) in within(row, &["tc"]).into_iter().enumerate() {
                    line.text += if at > 0 { " ¦ " } else { "" };
                    self.cell(cell, line);
                }
            }
        }
        if let Some(empty) = blocks.last().filter(|it| it.name == "p" && line.text.len() == start) {
            line.push_paragraph(empty, Vec::new());
        }
    }
}

/// The children with one of these names, looking through content controls and other wrappers.
fn within<'a>(parent: &'a Node, names: &[&str]) -> Vec<&'a Node> {
    let of = |node: &'a Node| match node.name.as_str() {
        name if names.contains(&name) => vec![node],
        "Fallback" | "sdtPr" => Vec::new(),
        _ => within(node, names),
    };
    parent.children.iter().flat_map(of).collect()
}
