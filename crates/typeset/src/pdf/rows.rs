//! Blocks, as rows: strips across the page, between which a page may end.

use std::rc::Rc;

use pulldown_cmark::Alignment;

use super::lines::{self, Colour, Line, Shaper, Type};
use crate::document::{
    Block, Container, Content, Document, Role, Span, Table, column_widths, plain,
};

const BODY: f32 = 11.5;
const NOTE: f32 = 9.5;
const LEADING: f32 = 1.32;
const INDENT: f32 = 20.0;
const HANGING: f32 = 36.0;
const PADDING: f32 = 5.0;
const HEADING: Colour = [0.12, 0.21, 0.31];
const SHADE: Colour = [0.955; 3];
const FAINT: Colour = [0.75; 3];
pub(super) const DARK: Colour = [0.3; 3];

#[derive(Default)]
pub(super) struct Row {
    pub(super) height: f32,
    /// The space above it, which is dropped at the top of a page.
    pub(super) gap: f32,
    pub(super) keeps_next: bool,
    /// Each with its left edge and its baseline, from the row's top left corner.
    pub(super) lines: Vec<(f32, f32, Line)>,
    pub(super) boxes: Vec<Shade>,
    pub(super) heading: Option<Heading>,
    /// The head of its table, for when it opens a page.
    pub(super) head: Option<Rc<[Rc<Row>]>>,
}

pub(super) struct Shade {
    pub(super) left: f32,
    pub(super) top: f32,
    pub(super) width: f32,
    pub(super) height: f32,
    pub(super) colour: Colour,
}

pub(super) struct Heading {
    pub(super) level: u8,
    pub(super) text: String,
    pub(super) anchor: String,
}

impl Row {
    pub(super) fn of(line: Line, left: f32, size: f32) -> Self {
        let baseline = size.max(line.tallest() + 1.0);
        let height = baseline + size * (LEADING - 1.0);
        Self { height, lines: vec![(left, baseline, line)], ..Self::default() }
    }

    pub(super) fn rule(left: f32, width: f32, height: f32, colour: Colour) -> Self {
        let boxes = vec![Shade { left, top: 0.0, width, height, colour }];
        Self { height, boxes, ..Self::default() }
    }

    /// The notes whose marks it holds.
    pub(super) fn notes(&self) -> impl Iterator<Item = usize> {
        self.lines.iter().flat_map(|(_, _, line)| &line.pieces).filter_map(|piece| piece.note)
    }

    fn pad(&mut self, above: f32, below: f32) {
        self.lines.iter_mut().for_each(|line| line.1 += above);
        self.height += above + below;
    }

    fn shade(&mut self, left: f32, width: f32, colour: Colour) {
        // A little over, or a viewer shows hairlines between rows.
        self.boxes.push(Shade { left, top: 0.0, width, height: self.height + 0.4, colour });
    }
}

pub(super) struct Setter<'a> {
    pub(super) document: &'a Document,
    pub(super) shaper: Shaper<'a>,
    pub(super) width: f32,
}

impl Setter<'_> {
    pub(super) fn body(&mut self) -> Vec<Rc<Row>> {
        self.blocks(&self.document.body, BODY, 0.0).into_iter().map(Rc::new).collect()
    }

    pub(super) fn note(&mut self, index: usize) -> Vec<Rc<Row>> {
        let mut rows = self.blocks(&self.document.notes[index], NOTE, 14.0);
        let number = self.shaper.label(&(index + 1).to_string(), Type::of(NOTE * 0.75));
        if let Some(first) = rows.first_mut() {
            first.gap = 2.0;
            first.lines.insert(0, (11.0 - number.width, NOTE * 0.7, number));
        }
        rows.into_iter().map(Rc::new).collect()
    }

    fn blocks(&mut self, blocks: &[Block], size: f32, margin: f32) -> Vec<Row> {
        let (mut all, mut previous) = (Vec::<Row>::new(), None::<(&Block, f32)>);
        let step = INDENT.min(self.width / 18.0);
        for block in blocks {
            let left = margin + step * block.within.len() as f32;
            let mut rows = match &block.content {
                Content::Paragraph(role, spans) => self.paragraph(block, *role, spans, size, left),
                Content::Table(table) => self.table(table, size * 0.88, left),
                Content::Rule => vec![Row::rule(left, self.width - left, 0.5, FAINT)],
            };
            let (above, below) = spacing(&block.content);
            if let Some(first) = rows.first_mut() {
                first.gap = size * gap(previous, block, above);
                if let Some((list, earlier)) = block.item {
                    let list = self.document.lists[list];
                    let number = list.start.map(|start| format!("{}.", start + earlier));
                    let label = number.as_deref().unwrap_or(["•", "–"][list.level % 2]);
                    let label = self.shaper.label(label, Type::of(size));
                    let baseline = first.lines.first().map_or(size, |line| line.1);
                    first.lines.insert(0, (left - 6.0 - label.width, baseline, label));
                }
            }
            for (depth, _) in block.within.iter().enumerate().filter(|it| *it.1 == Container::Quote)
            {
                let goes_on =
                    previous.is_some_and(|it| it.0.within.get(depth) == Some(&Container::Quote));
                for (at, row) in rows.iter_mut().enumerate() {
                    let top = if at == 0 && !goes_on { 0.0 } else { -row.gap };
                    let (left, height) =
                        (margin + step * (depth as f32 + 0.4), row.height - top + 0.3);
                    row.boxes.push(Shade { left, top, width: 1.5, height, colour: FAINT });
                }
            }
            if matches!(block.content, Content::Paragraph(Role::Caption, _)) {
                all.last_mut().into_iter().for_each(|figure| figure.keeps_next = true);
            }
            all.extend(rows);
            previous = Some((block, below));
        }
        all
    }

    fn paragraph(
        &mut self,
        block: &Block,
        role: Role,
        spans: &[Span],
        size: f32,
        left: f32,
    ) -> Vec<Row> {
        let base = look(role, size);
        let inset = if role == Role::Code { PADDING } else { 0.0 };
        let hanging = if role == Role::Reference { HANGING } else { 0.0 };
        let right = if block.within.contains(&Container::Quote) { INDENT } else { 0.0 };
        let room = self.width - left - right - 2.0 * inset;
        let lines = lines::fill(self.shaper.words(spans, base, room), room, room - hanging);
        let (last, mut rows) = (lines.len() - 1, Vec::new());
        for (at, line) in lines.into_iter().enumerate() {
            let start = match role {
                Role::Figure | Role::Caption => (room - line.width) / 2.0,
                _ if at > 0 => inset + hanging,
                _ => inset,
            };
            let mut row = Row::of(line, left + start, base.size);
            // No page ends after a heading, or leaves one line of a paragraph alone.
            row.keeps_next = matches!(role, Role::Heading(_) | Role::Title)
                || (at < last && (at == 0 || at + 1 == last));
            if role == Role::Code {
                row.pad(
                    if at == 0 { PADDING } else { 0.0 },
                    if at == last { PADDING } else { 0.0 },
                );
                row.shade(left, room + 2.0 * inset, SHADE);
            }
            if let (0, Role::Heading(level), Some(anchor)) = (at, role, &block.anchor) {
                row.heading = Some(Heading { level, text: plain(spans), anchor: anchor.clone() });
            }
            rows.push(row);
        }
        rows
    }

    fn table(&mut self, table: &Table, size: f32, left: f32) -> Vec<Row> {
        let room = self.width - left;
        // Smaller type is easier to read than broken words.
        let (mut size, smallest) = (size, size * 0.7);
        let mut needs = self.needs(table, size, room);
        while needs.iter().map(|need| need.0).sum::<f32>() > room && size > smallest {
            size -= 1.0;
            needs = self.needs(table, size, room);
        }
        let widths = column_widths(&needs, room);
        let whole: f32 = widths.iter().sum();
        let rule =
            |height, colour| Row { keeps_next: true, ..Row::rule(left, whole, height, colour) };
        let head = |this: &mut Self| {
            let cells = table.rows.first().map_or(&[][..], Vec::as_slice);
            let mut rows = this.table_row(table, cells, &widths, cell_type(0, size), left);
            for row in &mut rows {
                row.shade(left, whole, SHADE);
                row.keeps_next = true;
            }
            rows.insert(0, rule(0.8, DARK));
            rows.push(rule(0.4, DARK));
            rows
        };
        let again: Rc<[_]> = head(self).into_iter().map(Rc::new).collect();
        let mut rows = head(self);
        for (number, cells) in table.rows.iter().enumerate().skip(1) {
            let mut strips = self.table_row(table, cells, &widths, cell_type(number, size), left);
            let (height, colour) =
                if number + 1 == table.rows.len() { (0.8, DARK) } else { (0.3, FAINT) };
            strips.push(Row::rule(left, whole, height, colour));
            rows.extend(strips.into_iter().map(|row| Row { head: Some(again.clone()), ..row }));
        }
        rows.last_mut().into_iter().for_each(|last| last.keeps_next = false);
        rows
    }

    fn needs(&mut self, table: &Table, size: f32, room: f32) -> Vec<(f32, f32)> {
        let mut needs = vec![(size, size); table.columns.len()];
        for (number, row) in table.rows.iter().enumerate() {
            for (need, cell) in needs.iter_mut().zip(row) {
                let (word, line) =
                    lines::extent(&self.shaper.words(cell, cell_type(number, size), room));
                *need = (need.0.max(word), need.1.max(line));
            }
        }
        needs.into_iter().map(|(word, line)| (word + 2.0 * PADDING, line + 2.0 * PADDING)).collect()
    }

    /// A strip for each line of the tallest cell, so that a very tall one can cross pages.
    fn table_row(
        &mut self,
        table: &Table,
        cells: &[Vec<Span>],
        widths: &[f32],
        base: Type,
        mut left: f32,
    ) -> Vec<Row> {
        const MOST_KEPT_TOGETHER: usize = 12;
        let mut strips: Vec<Row> = Vec::new();
        for ((cell, width), alignment) in cells.iter().zip(widths).zip(&table.columns) {
            let room = (width - 2.0 * PADDING).max(1.0);
            let lines = lines::fill(self.shaper.words(cell, base, room), room, room);
            strips.resize_with(strips.len().max(lines.len()), Row::default);
            for (strip, line) in strips.iter_mut().zip(lines) {
                let start = match alignment {
                    Alignment::Center => (room - line.width) / 2.0,
                    Alignment::Right => room - line.width,
                    Alignment::Left | Alignment::None => 0.0,
                };
                let row = Row::of(line, left + PADDING + start, base.size);
                strip.height = strip.height.max(row.height);
                strip.lines.extend(row.lines);
            }
            left += width;
        }
        let count = strips.len();
        for (at, strip) in strips.iter_mut().enumerate() {
            strip.pad(if at == 0 { 3.0 } else { 0.0 }, if at + 1 == count { 3.0 } else { 0.0 });
            strip.keeps_next = count <= MOST_KEPT_TOGETHER || at == 0 || at + 2 >= count;
        }
        strips
    }
}

fn cell_type(row: usize, size: f32) -> Type {
    let mut base = Type::of(size);
    base.style.bold = row == 0;
    base
}

fn look(role: Role, size: f32) -> Type {
    let (scale, colour) = match role {
        Role::Title => (2.1, HEADING),
        Role::Subtitle => (1.1, DARK),
        Role::Heading(1) => (1.65, HEADING),
        Role::Heading(2) => (1.3, HEADING),
        Role::Heading(3) => (1.12, HEADING),
        Role::Heading(_) => (1.0, HEADING),
        Role::Code => (0.75, [0.0; 3]),
        Role::Caption => (0.9, [0.0; 3]),
        Role::Body | Role::Compact | Role::Figure | Role::Reference => (1.0, [0.0; 3]),
    };
    let mut base = Type { colour, ..Type::of(size * scale) };
    base.style.bold = matches!(role, Role::Title | Role::Heading(..=5));
    base.style.italic = matches!(role, Role::Caption | Role::Heading(5..));
    base.style.code = role == Role::Code;
    base
}

/// The least space above and below a block, in sizes of the text.
fn spacing(content: &Content) -> (f32, f32) {
    match content {
        Content::Paragraph(Role::Heading(1), _) => (1.9, 0.5),
        Content::Paragraph(Role::Heading(2), _) => (1.5, 0.4),
        Content::Paragraph(Role::Heading(_), _) => (1.2, 0.3),
        Content::Paragraph(Role::Title | Role::Subtitle, _) => (0.0, 1.2),
        Content::Paragraph(Role::Figure, _) => (1.0, 1.0),
        Content::Paragraph(Role::Caption, _) => (0.0, 1.0),
        Content::Paragraph(..) => (0.0, 0.6),
        Content::Table(_) | Content::Rule => (0.9, 1.0),
    }
}

fn gap(previous: Option<(&Block, f32)>, block: &Block, above: f32) -> f32 {
    let Some((previous, below)) = previous else { return 0.0 };
    match (&previous.content, &block.content) {
        (Content::Paragraph(Role::Compact, _), Content::Paragraph(Role::Compact, _))
            if block.within.len() > 1 || block.item.is_none_or(|(_, earlier)| earlier > 0) =>
        {
            0.18
        }
        (_, Content::Paragraph(Role::Subtitle | Role::Caption, _)) => 0.25,
        _ => above.max(below),
    }
}
