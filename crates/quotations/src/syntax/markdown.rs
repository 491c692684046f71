//! Markdown as blocks.

use std::mem::take;

use pulldown_cmark::{Event, LinkType, Options, Parser, Tag, TagEnd};

use super::{Block, Kind, html};

#[derive(Default)]
struct Reader {
    blocks: Vec<Block>,
    text: String,
    line: usize,
    /// What each open container makes of the paragraphs in it.
    kinds: Vec<Kind>,
    /// The next number of each open list.
    lists: Vec<Option<u64>>,
    link_ends: Vec<String>,
    head: Vec<String>,
    cells: Vec<String>,
    is_hidden: bool,
    /// The last block is a paragraph of the block quote that is still open.
    is_quoting: bool,
}

pub(super) fn blocks(text: &str) -> Vec<Block> {
    read(text, true)
}

/// HTML comes here as Markdown, so what is left of its tags is text.
pub(super) fn blocks_without_html(text: &str) -> Vec<Block> {
    read(text, false)
}

fn read(text: &str, has_html: bool) -> Vec<Block> {
    let mut options = Options::ENABLE_TABLES | Options::ENABLE_FOOTNOTES | Options::ENABLE_GFM;
    options.set(Options::ENABLE_YAML_STYLE_METADATA_BLOCKS, text.starts_with("---\n"));
    let breaks = Vec::from_iter(text.match_indices('\n').map(|(at, _)| at));
    let mut reader = Reader::default();
    for (event, range) in Parser::new_ext(text, options).into_offset_iter() {
        let line = breaks.partition_point(|at| *at < range.start) + 1;
        if reader.text.is_empty() && !matches!(event, Event::End(_)) {
            reader.line = line;
        }
        match event {
            Event::Start(Tag::HtmlBlock) if has_html => {
                reader.end_block();
                let blocks = html::blocks(&text[range]).into_iter().flatten();
                reader.blocks.extend(blocks.map(|b| Block { line: b.line + line - 1, ..b }));
            }
            // Rules further down look like front matter to the parser.
            Event::Start(Tag::MetadataBlock(_)) => reader.is_hidden = range.start == 0,
            Event::Start(tag) => reader.start(tag),
            Event::End(tag) => reader.end(tag),
            Event::Text(words) if !reader.is_hidden => reader.text.push_str(&words),
            Event::Code(code) => reader.text.push_str(&inert(&code)),
            Event::Html(tag) | Event::InlineHtml(tag) if !has_html => reader.text.push_str(&tag),
            Event::InlineHtml(tag) => reader.text.push_str(html::inline(&tag)),
            Event::FootnoteReference(label) => reader.text.push_str(&format!("[^{label}]")),
            Event::SoftBreak | Event::HardBreak => reader.text.push('\n'),
            _ => {}
        }
    }
    reader.end_block();
    reader.blocks
}

/// Code may be a file's name or part of a quotation, but it neither quotes nor cites.
pub(super) fn inert(code: &str) -> String {
    let code = code.replace(['"', '\'', '“', '”', '„', '‘', '«', '»'], "");
    code.replace('@', "＠").replace('[', "［").replace(']', "］")
}

impl Reader {
    fn start(&mut self, tag: Tag) {
        let kind = match tag {
            Tag::Heading { .. } => Kind::Heading,
            Tag::BlockQuote(None) => Kind::Quote,
            Tag::BlockQuote(Some(_)) => Kind::Prose,
            Tag::FootnoteDefinition(label) => Kind::Note(label.to_string()),
            Tag::CodeBlock(code) => {
                self.is_hidden = code.is_fenced();
                Kind::Indented
            }
            Tag::List(first) => return self.lists.push(first),
            Tag::Item => match (self.kinds.last(), self.lists.last_mut()) {
                (Some(outer @ (Kind::Quote | Kind::Note(_))), _) => outer.clone(),
                (_, Some(Some(next))) => {
                    *next += 1;
                    Kind::Item((*next - 1).to_string())
                }
                _ => Kind::Prose,
            },
            Tag::Link { link_type: LinkType::Autolink | LinkType::Email, .. } => {
                return self.link_ends.push(String::new());
            }
            Tag::Link { dest_url, .. } => {
                self.text.push('[');
                return self.link_ends.push(format!("]({})", dest_url.replace(' ', "%20")));
            }
            Tag::Paragraph | Tag::Table(_) => return self.end_block(),
            _ => return,
        };
        self.end_block();
        self.kinds.push(kind);
    }

    fn end(&mut self, tag: TagEnd) {
        match tag {
            TagEnd::Heading(_)
            | TagEnd::BlockQuote(_)
            | TagEnd::FootnoteDefinition
            | TagEnd::CodeBlock
            | TagEnd::Item => {
                self.end_block();
                self.kinds.pop();
                self.is_hidden = false;
                self.is_quoting &= self.kinds.contains(&Kind::Quote);
            }
            TagEnd::MetadataBlock(_) | TagEnd::Paragraph => {
                self.end_block();
                self.is_hidden = false;
            }
            TagEnd::List(_) => drop(self.lists.pop()),
            TagEnd::Link => self.text.extend(self.link_ends.pop()),
            TagEnd::TableCell => self.cells.push(take(&mut self.text)),
            TagEnd::TableHead => self.head = take(&mut self.cells),
            TagEnd::TableRow => {
                let fields = self.head.iter().cloned().zip(take(&mut self.cells)).collect();
                let kind = Kind::Record(fields);
                self.blocks.push(Block { kind, text: String::new(), line: self.line });
            }
            _ => {}
        }
    }

    fn end_block(&mut self) {
        let text = take(&mut self.text).trim().to_owned();
        if text.is_empty() {
            return;
        }
        let kind = self.kinds.last().cloned().unwrap_or(Kind::Prose);
        let is_quote = kind == Kind::Quote;
        // A block quote runs on until it gives a source.
        let is_open = |last: &&mut Block| {
            !last.text.trim_end_matches('.').ends_with([')', ']']) && !last.text.contains("\n—")
        };
        match self.blocks.last_mut().filter(|_| is_quote && self.is_quoting).filter(is_open) {
            Some(last) => last.text.push_str(&format!("\n\n{text}")),
            None => self.blocks.push(Block { kind, text, line: self.line }),
        }
        self.is_quoting = is_quote;
    }
}
