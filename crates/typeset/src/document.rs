//! A document between parsing and layout. It is flat, as Word's is: a block knows how deep it stands.

use pulldown_cmark::Alignment;

use crate::picture::Picture;

/// Word's lists have nine levels.
pub(crate) const DEEPEST: usize = 9;

#[derive(Default)]
pub(crate) struct Document {
    pub(crate) body: Vec<Block>,
    /// In the order of their first marks.
    pub(crate) notes: Vec<Vec<Block>>,
    pub(crate) pictures: Vec<Picture>,
    pub(crate) lists: Vec<List>,
    pub(crate) language: Option<String>,
}

impl Document {
    /// The title, or else the first heading.
    pub(crate) fn title(&self) -> String {
        let title = self.body.iter().find_map(|block| match &block.content {
            Content::Paragraph(Role::Title | Role::Heading(_), spans) => Some(plain(spans)),
            _ => None,
        });
        title.unwrap_or_default()
    }
}

#[derive(Clone, Copy)]
pub(crate) struct List {
    /// `None` for bullets.
    pub(crate) start: Option<u64>,
    /// From 0.
    pub(crate) level: usize,
}

pub(crate) struct Block {
    pub(crate) content: Content,
    /// What it stands in, outermost first.
    pub(crate) within: Vec<Container>,
    /// If it opens an item: the list, and how many items come before.
    pub(crate) item: Option<(usize, u64)>,
    /// What a link to a heading says after `#`.
    pub(crate) anchor: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Container {
    Quote,
    List,
}

pub(crate) enum Content {
    Paragraph(Role, Vec<Span>),
    Table(Table),
    Rule,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Role {
    Body,
    /// An item of a list without blank lines.
    Compact,
    Title,
    Subtitle,
    Heading(u8),
    Code,
    Figure,
    Caption,
    /// An entry of the reference list.
    Reference,
}

pub(crate) struct Table {
    pub(crate) columns: Vec<Alignment>,
    /// The first is the head.
    pub(crate) rows: Vec<Vec<Vec<Span>>>,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Span {
    pub(crate) inline: Inline,
    pub(crate) style: Style,
    pub(crate) link: Option<Link>,
}

impl Span {
    pub(crate) fn plain(text: impl Into<String>) -> Self {
        Self { inline: Inline::Text(text.into()), style: Style::default(), link: None }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Inline {
    /// A newline breaks the line.
    Text(String),
    /// The first mark of a note. A later one is only raised text.
    Note(usize),
    Picture {
        index: usize,
        description: String,
    },
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) struct Style {
    pub(crate) bold: bool,
    pub(crate) italic: bool,
    pub(crate) struck: bool,
    pub(crate) code: bool,
    pub(crate) script: Option<Script>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Script {
    Sub,
    Super,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Link {
    Web(String),
    Anchor(String),
}

pub(crate) fn plain(spans: &[Span]) -> String {
    let texts = spans.iter().filter_map(|span| match &span.inline {
        Inline::Text(text) => Some(text.as_str()),
        _ => None,
    });
    texts.collect()
}

/// The paper and its margins, in points.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Page {
    pub(crate) width: f32,
    pub(crate) height: f32,
    pub(crate) top: f32,
    pub(crate) right: f32,
    pub(crate) bottom: f32,
    pub(crate) left: f32,
}

impl Default for Page {
    /// A4, with margins of an inch.
    fn default() -> Self {
        Self { width: 595.3, height: 841.9, top: 72.0, right: 72.0, bottom: 72.0, left: 72.0 }
    }
}

impl Page {
    pub(crate) fn text_width(self) -> f32 {
        self.width - self.left - self.right
    }

    pub(crate) fn text_height(self) -> f32 {
        self.height - self.top - self.bottom
    }
}

/// Shares `room` among columns, given the width of each one's longest word and of its longest cell.
pub(crate) fn column_widths(needs: &[(f32, f32)], room: f32) -> Vec<f32> {
    let (least, most) = needs.iter().fold((0.0, 0.0), |sum, it| (sum.0 + it.0, sum.1 + it.1));
    if most <= room {
        return needs.iter().map(|need| need.1).collect();
    }
    // Narrow columns get all that they need, so that a number is not broken for the sake of prose.
    let cap = |widths: Vec<f32>, mut room: f32| {
        let mut sorted = widths.clone();
        sorted.sort_by(f32::total_cmp);
        let mut share = room;
        for (done, width) in sorted.iter().enumerate() {
            share = room / (sorted.len() - done) as f32;
            if *width > share {
                break;
            }
            room -= width;
        }
        widths.into_iter().map(move |width| width.min(share))
    };
    if least >= room {
        return cap(needs.iter().map(|need| need.0).collect(), room).collect();
    }
    let extra = cap(needs.iter().map(|need| need.1 - need.0).collect(), room - least);
    needs.iter().zip(extra).map(|(need, extra)| need.0 + extra).collect()
}
