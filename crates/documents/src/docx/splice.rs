//! New XML for stretches of a part, and the runs and revision marks that go into them.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

use quick_xml::escape::{escape, partial_escape};

use super::Refusal;
use super::layout::Layout;
use super::package::Part;
use super::xml::Node;
use crate::Unreadable;

/// Whose tracked change it is.
#[derive(Debug, Clone, Copy)]
pub struct Revision<'a> {
    pub author: &'a str,
    /// Such as `2026-03-01T09:30:00Z`.
    pub date: &'a str,
}

/// Its start, whether it replaces anything, its end and its turn: the order in which they apply.
type Key = (usize, bool, Reverse<usize>, usize);

#[derive(Default)]
pub(super) struct Splices<'a>(BTreeMap<&'a str, BTreeMap<Key, String>>);

impl<'a> Splices<'a> {
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn put(&mut self, part: &'a Part, range: Range<usize>, xml: String) {
        let splices = self.0.entry(&part.name).or_default();
        splices.insert((range.start, !range.is_empty(), Reverse(range.end), splices.len()), xml);
    }

    /// A stretch of the part with its splices. One that lies inside another is void.
    pub(super) fn applied(&self, part: &Part, range: Range<usize>) -> String {
        let (mut xml, mut done) = (String::new(), range.start);
        let from = (range.start, false, Reverse(usize::MAX), 0);
        let splices = self.0.get(part.name.as_str()).into_iter().flat_map(|all| all.range(from..));
        for ((start, _, Reverse(end), _), new) in splices.take_while(|(key, _)| key.0 <= range.end)
        {
            if *start >= done && *end <= range.end {
                xml.extend([&part.xml[done..*start], new]);
                done = *end;
            }
        }
        xml + &part.xml[done..range.end]
    }

    /// Else the old words of a changed text box would stay in the file, in its copy.
    pub(super) fn mirror(&mut self, (part, content, copy): (&'a Part, &Node, &Node)) {
        let now = self.applied(part, content.inner.clone());
        if now != part.xml[content.inner.clone()] && !copy.inner.is_empty() {
            self.put(part, copy.inner.clone(), now);
        }
    }

    pub(super) fn save(&self, layout: &Layout) -> Result<Vec<u8>, Refusal> {
        let changed =
            layout.package.parts.iter().filter(|it| self.0.contains_key(it.name.as_str()));
        let changed: Vec<_> = changed.map(|it| (it, self.applied(it, 0..it.xml.len()))).collect();
        for (_, xml) in &changed {
            Node::parse(xml, &mut { usize::MAX })?;
        }
        layout.package.save(&changed).map_err(|_| Unreadable::DamagedDocx.into())
    }
}

/// Writes XML with the prefix that a part uses.
#[derive(Clone, Copy)]
pub(super) struct Pen<'a> {
    pub xml: &'a str,
    pub w: &'a str,
}

impl<'a> Pen<'a> {
    pub(super) fn of(part: &'a Part) -> Self {
        Self { xml: &part.xml, w: part.root.prefix(&part.xml) }
    }

    pub(super) fn element(self, name: &str, content: &str) -> String {
        let w = self.w;
        if content.is_empty() { String::new() } else { format!("<{w}{name}>{content}</{w}{name}>") }
    }

    pub(super) fn source(self, node: &Node) -> &'a str {
        &self.xml[node.range.clone()]
    }

    pub(super) fn children_but(self, node: Option<&Node>, left_out: &[&str]) -> String {
        let children = node.into_iter().flat_map(|node| &node.children);
        children
            .filter(|it| !left_out.contains(&it.name.as_str()))
            .map(|it| self.source(it))
            .collect()
    }

    /// A run's `rPr`, without some of its properties.
    pub(super) fn format(self, run: &Node, left_out: &[&str]) -> String {
        self.element("rPr", &self.children_but(run.child("rPr"), left_out))
    }

    /// `name` is `t` or `delText`.
    pub(super) fn characters(self, name: &str, text: &str) -> String {
        let w = self.w;
        format!("<{w}{name} xml:space=\"preserve\">{}</{w}{name}>", partial_escape(text))
    }

    /// A run's content, with tabs and line breaks as Word's own.
    pub(super) fn typed(self, text: &str) -> String {
        let mut xml = String::new();
        for stretch in text.split_inclusive(['\t', '\n']) {
            let words = stretch.trim_end_matches(['\t', '\n']);
            if !words.is_empty() {
                xml += &self.characters("t", words);
            }
            match &stretch[words.len()..] {
                "\t" => xml += &format!("<{}tab/>", self.w),
                "\n" => xml += &format!("<{}br/>", self.w),
                _ => {}
            }
        }
        xml
    }

    /// The start tag of an `ins` or a `del`.
    pub(super) fn revision(
        self,
        name: &str,
        id: u32,
        Revision { author, date }: Revision,
    ) -> String {
        let (w, author) = (self.w, escape(author.replace(char::is_control, " ")));
        let date =
            if date.is_empty() { String::new() } else { format!(" {w}date=\"{}\"", escape(date)) };
        format!("<{w}{name} {w}id=\"{id}\" {w}author=\"{author}\"{date}>")
    }

    /// Where content goes at the start of a paragraph, and the XML that puts it there.
    pub(super) fn at_start(self, paragraph: &Node, content: String) -> (Range<usize>, String) {
        let end = paragraph.range.end;
        if paragraph.inner.start == end {
            return (end - "/>".len()..end, format!(">{content}</{}p>", self.w));
        }
        let at = paragraph.child("pPr").map_or(paragraph.inner.start, |it| it.range.end);
        (at..at, content)
    }
}
