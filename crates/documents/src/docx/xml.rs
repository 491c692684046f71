//! A tree of XML elements, each of which knows where it stands in its source.

use std::ops::Range;

use quick_xml::Reader;
use quick_xml::escape::{resolve_predefined_entity, unescape};
use quick_xml::events::{BytesStart, Event};

use crate::Unreadable;

/// The tree is walked by recursion.
const MAX_DEPTH: usize = 200;

#[derive(Default)]
pub(super) struct Node {
    /// Without its prefix, which differs between programs.
    pub name: String,
    attributes: Vec<(String, String)>,
    pub children: Vec<Node>,
    /// Empty if it has children.
    pub text: String,
    pub range: Range<usize>,
    /// Between its tags. For `<a/>` this is empty, and at the end of `range`.
    pub inner: Range<usize>,
}

impl Node {
    /// `room` is how many more elements the document may have.
    pub(super) fn parse(xml: &str, room: &mut usize) -> Result<Self, Unreadable> {
        const DAMAGED: Unreadable = Unreadable::DamagedDocx;
        let mut reader = Reader::from_str(xml);
        let mut open = vec![Self::default()];
        loop {
            let start = reader.buffer_position() as usize;
            let event = reader.read_event().map_err(|_| DAMAGED)?;
            let end = reader.buffer_position() as usize;
            if let Event::Start(tag) | Event::Empty(tag) = &event {
                *room = room.checked_sub(1).ok_or(Unreadable::UnpacksTooLarge)?;
                open.push(Self::opened(tag, start..end));
            }
            let depth = open.len();
            let node = open.last_mut().filter(|_| depth <= MAX_DEPTH).ok_or(DAMAGED)?;
            match &event {
                Event::End(_) => (node.inner.end, node.range.end) = (start, end),
                Event::Text(text) => node.text.push_str(&text.xml10_content()),
                Event::CData(text) => node.text.push_str(&text.xml10_content()),
                Event::GeneralRef(name) => match name.resolve_char_ref().map_err(|_| DAMAGED)? {
                    Some(character) => node.text.push(character),
                    None => node.text.extend(resolve_predefined_entity(&name.xml10_content())),
                },
                Event::Eof => return node.children.pop().filter(|_| depth == 1).ok_or(DAMAGED),
                _ => {}
            }
            if matches!(event, Event::End(_) | Event::Empty(_)) {
                let mut node = open.pop().ok_or(DAMAGED)?;
                node.children.shrink_to_fit();
                if !node.children.is_empty() {
                    node.text = String::new();
                }
                open.last_mut().ok_or(DAMAGED)?.children.push(node);
            }
        }
    }

    fn opened(tag: &BytesStart, range: Range<usize>) -> Self {
        let attributes = tag.attributes().flatten().filter_map(|attribute| {
            let name: &str = attribute.key.local_name().into_inner();
            let value = unescape(&attribute.value).ok()?;
            (!name.starts_with("rsid")).then(|| (name.to_owned(), value.into_owned()))
        });
        Self {
            name: tag.local_name().into_inner().to_owned(),
            attributes: attributes.collect(),
            inner: range.end..range.end,
            range,
            ..Self::default()
        }
    }

    pub(super) fn attribute(&self, name: &str) -> Option<&str> {
        self.attributes.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    pub(super) fn child(&self, name: &str) -> Option<&Self> {
        self.children.iter().find(|child| child.name == name)
    }

    pub(super) fn all<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Self> {
        self.children.iter().filter(move |child| child.name == name)
    }

    pub(super) fn at(&self, path: &[&str]) -> Option<&Self> {
        path.iter().try_fold(self, |node, name| node.child(name))
    }

    /// The `val` of the element at `path`.
    pub(super) fn value(&self, path: &[&str]) -> Option<&str> {
        self.at(path)?.attribute("val")
    }

    /// A switch such as `<w:strike/>` is on unless it says otherwise.
    pub(super) fn is_on(&self) -> bool {
        !matches!(self.attribute("val"), Some("0" | "false" | "off"))
    }

    /// The outermost elements of this name below it, in order.
    pub(super) fn find(&self, name: &str) -> Vec<&Self> {
        let (mut found, mut rest) = (Vec::new(), Vec::from_iter(self.children.iter().rev()));
        while let Some(node) = rest.pop() {
            if node.name == name {
                found.push(node);
            } else {
                rest.extend(node.children.iter().rev());
            }
        }
        found
    }

    pub(super) fn highest_id(&self) -> u32 {
        let own = self.attribute("id").and_then(|id| id.parse().ok()).filter(|id| *id < 1 << 30);
        self.children.iter().map(Self::highest_id).chain(own).max().unwrap_or(0)
    }

    /// Its name's prefix with the colon, such as `w:`.
    pub(super) fn prefix<'x>(&self, xml: &'x str) -> &'x str {
        let tag = &xml[self.range.start + 1..self.inner.start];
        let name = tag.split([' ', '\t', '\r', '\n', '/', '>']).next().unwrap_or_default();
        name.strip_suffix(self.name.as_str()).unwrap_or_default()
    }
}
