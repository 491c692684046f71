//! Whole paragraphs as text with numbered tags, to be translated and put back.
//!
//! `<1>…</1>` stands around a link, or around words whose format is not the paragraph's usual one.
//! `<2/>` stands for what has no words to change, such as a note's anchor, a picture or one end of a
//! field. A literal `<` is `&lt;`, and `&` is `&amp;`. A tab is `\t`, and a line break `\n`.

use std::collections::BTreeMap;
use std::ops::Range;

use super::layout::Layout;
use super::package::{Package, Part};
use super::refusal::refuse_controls;
use super::splice::{Pen, Splices};
use super::symbols::is_symbol_font;
use super::xml::Node;
use super::{Place, Refusal};
use crate::Unreadable;

#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Segment {
    /// Names the paragraph, in these bytes and in what [`replace_segments`] makes of them.
    pub id: usize,
    pub place: Place,
    pub text: String,
}

/// Each paragraph that has words, in the order in which they are read.
pub fn segments(bytes: &[u8]) -> Result<Vec<Segment>, Unreadable> {
    let package = Package::open(bytes)?;
    let layout = Layout::of(&package);
    let segments = layout.paragraphs.iter().enumerate().filter_map(|(id, &(part, node, place))| {
        let tagged = Tagged::of(part, node);
        tagged.has_words.then_some(Segment { id, place, text: tagged.text })
    });
    Ok(segments.collect())
}

/// The document with new text for some segments, by id. Tags may move, but each is used once.
pub fn replace_segments(bytes: &[u8], texts: &BTreeMap<usize, String>) -> Result<Vec<u8>, Refusal> {
    let package = Package::open(bytes)?;
    let layout = Layout::of(&package);
    let mut splices = Splices::default();
    // Backwards, so that a text box is done before the paragraph that holds it.
    for (&id, text) in texts.iter().rev() {
        let &(part, node, _) = layout.paragraphs.get(id).ok_or(Refusal::NoSuchSegment(id))?;
        let tagged = Tagged::of(part, node);
        if !tagged.has_words {
            return Err(Refusal::NoSuchSegment(id));
        }
        refuse_controls(text)?;
        if *text == tagged.text {
            continue;
        }
        let held = layout.twins.iter().rev().filter(|twin| std::ptr::eq(twin.0, part));
        held.filter(|twin| node.range.contains(&twin.1.range.start))
            .for_each(|it| splices.mirror(*it));
        let xml = tagged.fill(text, |range| splices.applied(part, range));
        let start = node.child("pPr").map_or(node.inner.start, |it| it.range.end);
        splices.put(part, start..node.inner.end, xml.map_err(|tag| Refusal::BadTag(id, tag))?);
    }
    layout.twins.iter().rev().for_each(|twin| splices.mirror(*twin));
    splices.save(&layout)
}

enum Item<'a> {
    /// A run's `rPr`, and its words.
    Words(String, String),
    /// Nodes that stay as they are, each with the run that it is in.
    Kept(Vec<(&'a Node, Option<&'a Node>)>),
    /// A link or the like: the element, and the one inside it that holds the runs.
    Open(&'a Node, &'a Node),
    Close,
}

struct Tagged<'a> {
    pen: Pen<'a>,
    text: String,
    has_words: bool,
    /// The format of the words that have no tag.
    usual: String,
    /// Tag 1 comes first.
    tags: Vec<Item<'a>>,
}

impl<'a> Tagged<'a> {
    fn of(part: &'a Part, paragraph: &'a Node) -> Self {
        let (pen, mut items) = (Pen::of(part), Vec::new());
        collect(pen, paragraph, &mut items);
        let mut lengths: BTreeMap<&str, usize> = BTreeMap::new();
        let mut depth = 0;
        for item in &items {
            match item {
                Item::Words(format, words) if !words.trim().is_empty() => {
                    // Else untagged words might come out as a link's, or raised.
                    let is_apart = depth > 0 || format.contains("vertAlign");
                    *lengths.entry(format).or_default() += if is_apart { 0 } else { words.len() };
                }
                Item::Open(..) => depth += 1,
                Item::Close => depth -= 1,
                _ => {}
            }
        }
        let usual = lengths.into_iter().max_by_key(|(_, length)| *length).map(|it| it.0.to_owned());
        let (has_words, usual) = (usual.is_some(), usual.unwrap_or_default());
        let (mut text, mut tags, mut open) = (String::new(), Vec::new(), Vec::new());
        let escaped = |words: &str| words.replace('&', "&amp;").replace('<', "&lt;");
        for item in items {
            let number = tags.len() + 1;
            text += &match &item {
                Item::Words(format, words) if *format == usual => escaped(words),
                Item::Words(_, words) => format!("<{number}>{}</{number}>", escaped(words)),
                Item::Kept(_) => format!("<{number}/>"),
                Item::Open(..) => {
                    open.push(number);
                    format!("<{number}>")
                }
                Item::Close => format!("</{}>", open.pop().unwrap_or_default()),
            };
            match &item {
                Item::Words(format, _) if *format == usual => {}
                Item::Close => {}
                _ => tags.push(item),
            }
        }
        Self { pen, text, has_words, usual, tags }
    }

    /// The paragraph's new content. The error is the tag at fault.
    fn fill(&self, text: &str, copy: impl Fn(Range<usize>) -> String) -> Result<String, String> {
        let (pen, mut xml) = (self.pen, String::new());
        let (mut used, mut last_field) = (vec![false; self.tags.len()], 0);
        let mut open: Vec<(usize, &Item)> = Vec::new();
        let mut rest = text;
        while !rest.is_empty() {
            let next = rest.match_indices('<').find_map(|(at, _)| Some((at, tag_at(&rest[at..])?)));
            let words = &rest[..next.map_or(rest.len(), |(at, _)| at)];
            if !words.is_empty() {
                let format = open.iter().rev().find_map(|(_, item)| match item {
                    Item::Words(format, _) => Some(format),
                    _ => None,
                });
                let words = words.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&");
                xml += &pen
                    .element("r", &(format.unwrap_or(&self.usual).clone() + &pen.typed(&words)));
            }
            let Some((at, (tag, number))) = next else { break };
            rest = &rest[at + tag.len()..];
            if tag.starts_with("</") {
                let (_, item) = open.pop().filter(|(last, _)| *last == number).ok_or(tag)?;
                if let Item::Open(outer, inner) = item {
                    xml += &pen.xml[inner.inner.end..outer.range.end];
                }
                continue;
            }
            let item = number.checked_sub(1).and_then(|at| self.tags.get(at)).ok_or(tag)?;
            let is_repeated = std::mem::replace(&mut used[number - 1], true);
            if is_repeated || tag.ends_with("/>") != matches!(item, Item::Kept(_)) {
                return Err(tag.into());
            }
            match item {
                Item::Kept(nodes) => {
                    // The ends of a field or a range must stay in their order.
                    let is_end = |name: &str| {
                        name == "fldChar" || name.ends_with("Start") || name.ends_with("End")
                    };
                    if nodes.iter().any(|(node, _)| is_end(&node.name))
                        && std::mem::replace(&mut last_field, number) > number
                    {
                        return Err(tag.into());
                    }
                    xml.extend(nodes.iter().map(|(node, run)| match run {
                        Some(run) => {
                            pen.element("r", &(pen.format(run, &[]) + &copy(node.range.clone())))
                        }
                        None => copy(node.range.clone()),
                    }));
                    continue;
                }
                Item::Open(outer, inner) => {
                    xml += &pen.xml[outer.range.start..content_start(inner)]
                }
                Item::Words(..) | Item::Close => {}
            }
            open.push((number, item));
        }
        match (open.last(), used.iter().position(|used| !used)) {
            (Some((number, _)), _) => Err(format!("</{number}>")),
            (_, Some(at)) if matches!(self.tags[at], Item::Kept(_)) => {
                Err(format!("<{}/>", at + 1))
            }
            (_, Some(at)) => Err(format!("<{}>", at + 1)),
            _ => Ok(xml),
        }
    }
}

/// The tag with which `text` starts, and its number.
fn tag_at(text: &str) -> Option<(&str, usize)> {
    let end = text.bytes().take(12).position(|byte| byte == b'>')?;
    Some((&text[..=end], text[1..end].trim_matches('/').parse().ok()?))
}

/// After the properties with which an element may begin.
fn content_start(node: &Node) -> usize {
    let properties = node.children.first().filter(|first| first.name.ends_with("Pr"));
    properties.map_or(node.inner.start, |it| it.range.end)
}

fn collect<'a>(pen: Pen, parent: &'a Node, items: &mut Vec<Item<'a>>) {
    let keep = |items: &mut Vec<Item<'a>>, node, run| match items.last_mut() {
        Some(Item::Kept(nodes)) => nodes.push((node, run)),
        _ => items.push(Item::Kept(vec![(node, run)])),
    };
    let start = content_start(parent);
    for node in parent.children.iter().filter(|node| node.range.start >= start) {
        match node.name.as_str() {
            "proofErr" | "pPr" => {}
            "r" => {
                let format = pen.format(node, &[]);
                let font = node.at(&["rPr", "rFonts"]).and_then(|it| it.attribute("ascii"));
                for leaf in &node.children {
                    let words = match leaf.name.as_str() {
                        "rPr" | "lastRenderedPageBreak" | "softHyphen" => continue,
                        "t" if !font.is_some_and(is_symbol_font) => leaf.text.as_str(),
                        "tab" => "\t",
                        "noBreakHyphen" => "\u{2011}",
                        "br" if leaf.attribute("type").is_none() => "\n",
                        _ => {
                            keep(items, leaf, Some(node));
                            continue;
                        }
                    };
                    match items.last_mut() {
                        Some(Item::Words(last, text)) if *last == format => text.push_str(words),
                        _ if words.is_empty() => {}
                        _ => items.push(Item::Words(format.clone(), words.into())),
                    }
                }
            }
            "hyperlink" | "ins" | "moveTo" | "smartTag" | "customXml" | "fldSimple" | "sdt"
            | "dir" | "bdo"
                if !node.find("t").is_empty() =>
            {
                let inner = node.child("sdtContent").unwrap_or(node);
                items.push(Item::Open(node, inner));
                collect(pen, inner, items);
                items.push(Item::Close);
            }
            _ => keep(items, node, None),
        }
    }
}
