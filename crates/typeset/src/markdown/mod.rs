//! Markdown's events, folded into a [`Document`].

mod inline;
mod text;

use std::collections::HashMap;
use std::mem::take;
use std::ops::Range;

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use unicode_normalization::UnicodeNormalization;

use crate::document::{
    Block, Container, Content, DEEPEST, Document, Inline, Link, List, Role, Span, Style, Table,
    plain,
};
use crate::{Error, Pictures, Remark};

const MOST_COLUMNS: usize = 20;

pub(crate) fn parse(markdown: &str, pictures: Pictures) -> Result<(Document, Vec<Remark>), Error> {
    let markdown = markdown.trim_start_matches('\u{FEFF}').replace("\r\n", "\n");
    let markdown: String = markdown.replace('\r', "\n").nfc().collect();
    let (fields, source) = text::front_matter(&markdown).unwrap_or((Vec::new(), &markdown));
    let mut builder = Builder { source, ..Builder::default() };
    for (key, value) in fields {
        if key == "lang" {
            builder.document.language = Some(text::printable(value));
        } else {
            builder.role = Some(if key == "title" { Role::Title } else { Role::Subtitle });
            builder.push_text(value);
            builder.end_paragraph();
        }
    }
    let options = Options::ENABLE_TABLES
        | Options::ENABLE_FOOTNOTES
        | Options::ENABLE_STRIKETHROUGH
        | Options::ENABLE_TASKLISTS;
    for (event, range) in Parser::new_ext(source, options).into_offset_iter() {
        builder.take_in(event, range, pictures)?;
    }
    Ok(builder.finish())
}

#[derive(Default)]
struct Builder<'a> {
    source: &'a str,
    document: Document,
    remarks: Vec<Remark>,
    /// The body's, or those of the note that is being defined.
    blocks: Vec<Block>,
    within: Vec<Container>,
    /// Each open list, with the number of its items so far.
    lists: Vec<(usize, u64)>,
    /// The item that the next block opens.
    item: Option<(usize, u64)>,
    role: Option<Role>,
    in_references: bool,
    table: Option<Table>,
    spans: Vec<Span>,
    /// Text that has not been searched for scripts yet, and where it had backslashes.
    pending: String,
    escaped: Vec<usize>,
    style: Style,
    link: Option<Link>,
    /// For each open inline tag: what held before it, and the text that closes it.
    outer: Vec<(Style, Option<Link>, String)>,
    /// For each open picture, where its description starts among the spans.
    descriptions: Vec<usize>,
    known_pictures: HashMap<String, usize>,
    anchors: HashMap<String, usize>,
    note_numbers: HashMap<String, usize>,
    /// For each open note: its label, and the blocks and containers that it interrupts.
    open_notes: Vec<(String, Vec<Block>, Vec<Container>)>,
    definitions: Vec<(String, Vec<Block>)>,
}

impl Builder<'_> {
    fn take_in(&mut self, event: Event, at: Range<usize>, pictures: Pictures) -> Result<(), Error> {
        if !matches!(event, Event::Text(_) | Event::SoftBreak) {
            self.flush();
        }
        match event {
            Event::Start(tag) => self.start(tag, at)?,
            Event::End(tag) => self.end(tag),
            Event::Text(text) if self.role == Some(Role::Code) => self.push_text(&text),
            Event::Text(text) => self.text(&text, at),
            Event::Code(code) => self.push_styled(&code, Style { code: true, ..self.style }),
            Event::Html(html) | Event::InlineMath(html) | Event::DisplayMath(html) => {
                self.push_text(&html)
            }
            Event::InlineHtml(html) => self.html(&html),
            Event::FootnoteReference(label) => self.note_mark(&label),
            Event::SoftBreak => self.pending.push(' '),
            Event::HardBreak => self.push_text("\n"),
            Event::Rule => {
                self.end_paragraph();
                self.push_block(Content::Rule);
            }
            Event::TaskListMarker(done) => self.push_text(if done { "☑ " } else { "☐ " }),
        }
        self.load_pictures(pictures)
    }

    fn start(&mut self, tag: Tag, at: Range<usize>) -> Result<(), Error> {
        if is_inline(tag.to_end()) {
            self.start_inline(tag, at);
            return Ok(());
        }
        // The text of an item without blank lines has no paragraph of its own to end.
        if !self.spans.is_empty() && tag != Tag::Paragraph {
            self.end_paragraph();
        }
        match tag {
            Tag::Paragraph => self.role = Some(Role::Body),
            Tag::Heading { level, .. } => self.role = Some(Role::Heading(level as u8)),
            Tag::CodeBlock(_) => self.role = Some(Role::Code),
            Tag::BlockQuote(_) => self.within.push(Container::Quote),
            Tag::List(start) => {
                self.end_empty_item();
                let level = self.lists.len().min(DEEPEST - 1);
                self.lists.push((self.document.lists.len(), 0));
                self.document.lists.push(List { start, level });
                self.within.push(Container::List);
            }
            Tag::Item => {
                self.item = self.lists.last().copied();
                self.lists.last_mut().into_iter().for_each(|list| list.1 += 1);
            }
            Tag::FootnoteDefinition(label) => {
                let (blocks, within) = (take(&mut self.blocks), take(&mut self.within));
                self.open_notes.push((label.to_lowercase(), blocks, within));
            }
            Tag::Table(columns) if columns.len() > MOST_COLUMNS => {
                return Err(Error::TooManyColumns(columns.len()));
            }
            Tag::Table(columns) => {
                self.end_empty_item();
                self.table = Some(Table { columns, rows: Vec::new() });
            }
            Tag::TableHead | Tag::TableRow => {
                self.table.iter_mut().for_each(|table| table.rows.push(Vec::new()));
            }
            _ => {}
        }
        Ok(())
    }

    fn end(&mut self, tag: TagEnd) {
        match tag {
            _ if is_inline(tag) => {
                let (style, link, closing) = self.outer.pop().unwrap_or_default();
                (self.style, self.link) = (style, link);
                match tag {
                    TagEnd::Image => self.picture(&closing),
                    _ => self.push_text(&closing),
                }
            }
            TagEnd::HtmlBlock => {
                let html = plain(&take(&mut self.spans));
                self.html(html.trim());
                self.role = Some(Role::Body);
                self.end_paragraph();
            }
            TagEnd::TableCell => {
                let row = self.table.as_mut().and_then(|table| table.rows.last_mut());
                row.into_iter().for_each(|row| row.push(take(&mut self.spans)));
                self.style = Style::default();
            }
            _ => self.end_paragraph(),
        }
        match tag {
            TagEnd::Item => self.end_empty_item(),
            TagEnd::BlockQuote(_) => _ = self.within.pop(),
            TagEnd::List(_) => _ = (self.within.pop(), self.lists.pop()),
            TagEnd::Table => {
                if let Some(table) = self.table.take() {
                    self.push_block(Content::Table(table));
                }
            }
            TagEnd::FootnoteDefinition => {
                let (label, blocks, within) = self.open_notes.pop().unwrap_or_default();
                self.definitions.push((label, std::mem::replace(&mut self.blocks, blocks)));
                self.within = within;
            }
            _ => {}
        }
    }

    fn push_text(&mut self, text: &str) {
        self.push_styled(text, self.style);
    }

    fn push_styled(&mut self, text: &str, style: Style) {
        if !text.is_empty() {
            let (inline, link) = (Inline::Text(text::printable(text)), self.link.clone());
            self.spans.push(Span { inline, style, link });
        }
    }

    fn end_paragraph(&mut self) {
        let (role, mut spans) = (self.role.take().unwrap_or(Role::Compact), take(&mut self.spans));
        self.style = Style::default();
        let mut caption = String::new();
        let role = match (role, &spans[..]) {
            (_, []) => return,
            (Role::Code, _) => {
                spans = vec![Span::plain(plain(&spans).trim_end_matches('\n'))];
                role
            }
            (Role::Body, [Span { inline: Inline::Picture { description, .. }, .. }]) => {
                caption.clone_from(description);
                Role::Figure
            }
            (Role::Body, _) if self.in_references && self.within.is_empty() => Role::Reference,
            _ => role,
        };
        self.push_block(Content::Paragraph(role, spans));
        if !caption.is_empty() {
            self.push_block(Content::Paragraph(Role::Caption, vec![Span::plain(caption)]));
        }
    }

    /// An item that opens with no text still has its bullet or number.
    fn end_empty_item(&mut self) {
        if self.item.is_some() {
            self.push_block(Content::Paragraph(Role::Compact, Vec::new()));
        }
    }

    fn push_block(&mut self, content: Content) {
        let anchor = match &content {
            Content::Paragraph(Role::Heading(_), spans) => {
                let slug = text::slug(&plain(spans));
                let earlier =
                    self.anchors.entry(slug.clone()).and_modify(|it| *it += 1).or_default();
                Some(if *earlier == 0 { slug } else { format!("{slug}-{earlier}") })
            }
            _ => None,
        };
        let within = self.within.iter().copied().take(DEEPEST).collect();
        self.blocks.push(Block { content, within, item: self.item.take(), anchor });
    }

    fn remark(&mut self, remark: Remark) {
        if !self.remarks.contains(&remark) {
            self.remarks.push(remark);
        }
    }

    fn finish(mut self) -> (Document, Vec<Remark>) {
        self.document.notes.resize_with(self.note_numbers.len(), Vec::new);
        for (label, blocks) in self.definitions {
            match self.note_numbers.get(&label).and_then(|at| self.document.notes.get_mut(*at)) {
                Some(note) => note.extend(blocks),
                None => self.remarks.push(Remark::UnusedNote(label)),
            }
        }
        // A note's number needs a line of text to stand in.
        for note in &mut self.document.notes {
            let opens_with_text = note.first().is_some_and(|it| {
                matches!(it.content, Content::Paragraph(Role::Body, _)) && it.within.is_empty()
            });
            if !opens_with_text {
                let content = Content::Paragraph(Role::Body, Vec::new());
                note.insert(0, Block { content, within: Vec::new(), item: None, anchor: None });
            }
        }
        (Document { body: self.blocks, ..self.document }, self.remarks)
    }
}

fn is_inline(tag: TagEnd) -> bool {
    use TagEnd::{Emphasis, Image, Link, Strikethrough, Strong};
    matches!(tag, Emphasis | Strong | Strikethrough | Link | Image)
}
