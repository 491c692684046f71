//! One line as it is shown, and where in the XML each stretch of it came from.

use std::ops::Range;

use super::package::Part;
use super::symbols::Script;
use super::xml::Node;

pub(super) struct Line<'a> {
    pub part: &'a Part,
    /// `None` for a table's row, and for what is only named.
    pub paragraph: Option<&'a Node>,
    /// The body, note or text box that it is in.
    pub story: &'a Node,
    pub text: String,
    /// Where its heading marks and list number stand. Before them is the story's label.
    pub prefix: Range<usize>,
    /// In order. What no span covers cannot be changed.
    pub spans: Vec<Span<'a>>,
}

pub(super) struct Span<'a> {
    pub shown: Range<usize>,
    pub origin: Origin<'a>,
}

pub(super) enum Origin<'a> {
    /// Where a paragraph's words begin. It shows nothing.
    Start(&'a Node),
    /// One character is shown for each of the leaf's. With a script, they are its shifted forms.
    Text(Leaf<'a>, Option<Script>),
    /// A picture, a line break or a note's anchor, which can only go as a whole.
    Object(Leaf<'a>),
    /// It goes only with all that it `wraps`. Text typed after it follows the node `after`.
    Mark { wraps: Range<usize>, after: Option<&'a Node> },
    /// An equation or a comment's anchor, with the node that text typed after it follows.
    Fixed(&'a Node),
}

/// A child of a run.
#[derive(Clone, Copy)]
pub(super) struct Leaf<'a> {
    pub node: &'a Node,
    pub run: &'a Node,
    pub parent: &'a Node,
    pub in_symbol_font: bool,
}

/// A leaf or an equation, before it has its place in a line.
pub(super) struct Piece<'a> {
    pub text: String,
    pub origin: Origin<'a>,
    pub look: Look,
    /// The paragraph's child with which it, or the field that it is last in, ends.
    pub top: &'a Node,
}

#[derive(Clone, Default, PartialEq)]
pub(super) struct Look {
    pub link: Option<String>,
    pub inserted: bool,
    pub deleted: bool,
    pub hidden: bool,
    pub struck: bool,
    pub script: Option<Script>,
}

/// The marks that may stand around text, outermost first.
#[derive(Clone, Copy)]
enum Layer {
    Link,
    Change,
    Hidden,
    Struck,
    Script,
}

impl Look {
    fn marks(&self, layer: Layer) -> Option<(&'static str, &str)> {
        match layer {
            Layer::Link => self.link.as_deref().map(|address| ("[", address)),
            Layer::Change if self.deleted => Some(("{--", "--}")),
            Layer::Change => self.inserted.then_some(("{++", "++}")),
            Layer::Hidden => self.hidden.then_some(("[hidden: ", "]")),
            Layer::Struck => self.struck.then_some(("~~", "~~")),
            Layer::Script => self.script.map(|script| match script {
                Script::Raised => ("<sup>", "</sup>"),
                Script::Lowered => ("<sub>", "</sub>"),
            }),
        }
    }
}

impl<'a> Line<'a> {
    pub(super) fn new(part: &'a Part, story: &'a Node, label: &str) -> Self {
        let prefix = label.len()..label.len();
        Self { part, paragraph: None, story, text: label.into(), prefix, spans: Vec::new() }
    }

    pub(super) fn push_paragraph(&mut self, paragraph: &'a Node, pieces: Vec<Piece<'a>>) {
        self.push("", Origin::Start(paragraph));
        let layers = [Layer::Link, Layer::Change, Layer::Hidden, Layer::Struck, Layer::Script];
        self.push_pieces(pieces, &layers);
    }

    fn push(&mut self, text: &str, origin: Origin<'a>) {
        let start = self.text.len();
        self.text.extend(text.chars().map(|c| match c {
            '\t' => c,
            c if c.is_control() || (c.is_whitespace() && c != '\u{3000}') => ' ',
            c => c,
        }));
        self.spans.push(Span { shown: start..self.text.len(), origin });
    }

    fn push_pieces(&mut self, pieces: Vec<Piece<'a>>, layers: &[Layer]) {
        let Some((&layer, inner)) = layers.split_first() else {
            for Piece { text, origin, look, top } in pieces {
                let gone = Origin::Mark { wraps: 0..0, after: Some(top) };
                self.push(&text, if look.deleted { gone } else { origin });
            }
            return;
        };
        let mut pieces = pieces.into_iter().peekable();
        while let Some(first) = pieces.next() {
            let look = first.look.clone();
            let mut group = vec![first];
            while let Some(next) = pieces.next_if(|it| it.look.marks(layer) == look.marks(layer)) {
                group.push(next);
            }
            let Some((open, close)) = look.marks(layer) else {
                self.push_pieces(group, inner);
                continue;
            };
            let words: String = group.iter().map(|piece| piece.text.as_str()).collect();
            let (close, needed) = match (layer, look.script) {
                (Layer::Link, _) => {
                    (format!("]({close})"), words != close.trim_start_matches("mailto:"))
                }
                (Layer::Script, Some(script)) => {
                    let is_ordinal = self.text.ends_with(|c: char| c.is_ascii_digit())
                        && matches!(words.trim_end(), "st" | "nd" | "rd" | "th");
                    (close.into(), !is_ordinal && !shift(&mut group, script))
                }
                _ => (close.into(), true),
            };
            if !needed {
                self.push_pieces(group, inner);
                continue;
            }
            let after = group.last().map(|piece| piece.top);
            let opening = self.spans.len();
            self.push(open, Origin::Mark { wraps: 0..0, after: None });
            let start = self.text.len();
            self.push_pieces(group, inner);
            let wraps = start..self.text.len();
            self.spans[opening].origin = Origin::Mark { wraps: wraps.clone(), after: None };
            self.push(&close, Origin::Mark { wraps, after });
        }
    }
}

/// Writes the pieces in Unicode's raised or lowered forms, if each character has one.
fn shift(pieces: &mut [Piece], script: Script) -> bool {
    if pieces.iter().flat_map(|piece| piece.text.chars()).any(|c| script.shift(c).is_none()) {
        return false;
    }
    for piece in pieces {
        piece.text = piece.text.chars().filter_map(|c| script.shift(c)).collect();
        if let Origin::Text(_, shifted) = &mut piece.origin {
            *shifted = Some(script);
        }
    }
    true
}
