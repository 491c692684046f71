//! The XML for an edit: runs that are cut and added, and paragraphs that come and go.

use std::ops::Range;

use super::layout::Layout;
use super::line::{Leaf, Line, Origin};
use super::package::Part;
use super::splice::{Pen, Splices};
use super::xml::Node;
use super::{Refusal, Revision};

/// A run's `rPr` and its text.
type Run = (String, String);

/// Some characters of a leaf go, and these runs follow them.
pub(super) struct Cut {
    pub gone: Range<usize>,
    pub runs: Vec<Run>,
}

pub(super) struct Rewriter<'a> {
    layout: &'a Layout<'a>,
    revision: Option<Revision<'a>>,
    last_id: u32,
    splices: Splices<'a>,
}

impl<'a> Rewriter<'a> {
    pub(super) fn new(layout: &'a Layout<'a>, revision: Option<Revision<'a>>) -> Self {
        let ids = layout.package.parts.iter().map(|part| part.root.highest_id());
        Self { layout, revision, last_id: ids.max().unwrap_or(0), splices: Splices::default() }
    }

    pub(super) fn save(mut self) -> Result<Vec<u8>, Refusal> {
        if self.splices.is_empty() {
            return Err(Refusal::NoChange);
        }
        self.layout.twins.iter().rev().for_each(|twin| self.splices.mirror(*twin));
        self.splices.save(self.layout)
    }

    /// New words in the format of `model`, or else in that of the line's longest plain stretch.
    pub(super) fn runs(&self, line: &Line, model: Option<&Origin>, text: &str) -> Vec<Run> {
        let pen = Pen::of(line.part);
        let usual = || {
            let leaves = line.spans.iter().filter_map(|span| match span.origin {
                Origin::Text(leaf, None) if leaf.parent.name != "hyperlink" => Some(leaf),
                _ => None,
            });
            leaves.max_by_key(|leaf| leaf.node.text.len())
        };
        let (leaf, script, mut left_out) = match model {
            Some(Origin::Text(leaf, script)) => (Some(*leaf), *script, vec!["rPrChange"]),
            _ => (usual(), None, vec!["rPrChange", "vertAlign", "strike", "vanish", "rStyle"]),
        };
        if leaf.is_some_and(|leaf| leaf.in_symbol_font) {
            left_out.push("rFonts");
        }
        let format =
            |left_out: &[&str]| leaf.map_or(String::new(), |it| pen.format(it.run, left_out));
        let own = format(&left_out);
        // Beside a `⁶`, a new `⁷` is a raised 7, and other characters stand on the line.
        let level = format(&[&left_out[..], &["vertAlign", "rStyle"]].concat());
        let mut runs: Vec<Run> = Vec::new();
        for c in text.chars() {
            let (format, c) = match script {
                Some(script) => script.level(c).map_or((&level, c), |c| (&own, c)),
                None => (&own, c),
            };
            match runs.last_mut() {
                Some(last) if last.0 == *format => last.1.push(c),
                _ => runs.push((format.clone(), c.into())),
            }
        }
        runs
    }

    fn opening(&mut self, pen: Pen, name: &str, revision: Revision) -> String {
        self.last_id += 1;
        pen.revision(name, self.last_id, revision)
    }

    /// Wraps the XML in an `ins` or a `del`, if changes are tracked.
    fn tracked(&mut self, pen: Pen, name: &str, xml: String) -> String {
        let Some(revision) = self.revision else { return xml };
        format!("{}{xml}</{}{name}>", self.opening(pen, name, revision), pen.w)
    }

    fn inserted(&mut self, pen: Pen, runs: Vec<Run>) -> String {
        let runs =
            runs.into_iter().map(|(format, text)| pen.element("r", &(format + &pen.typed(&text))));
        self.tracked(pen, "ins", runs.collect())
    }

    pub(super) fn insert_first(&mut self, part: &'a Part, paragraph: &Node, runs: Vec<Run>) {
        let pen = Pen::of(part);
        let (range, xml) = pen.at_start(paragraph, self.inserted(pen, runs));
        self.splices.put(part, range, xml);
    }

    pub(super) fn insert_after(&mut self, part: &'a Part, node: &Node, runs: Vec<Run>) {
        let xml = self.inserted(Pen::of(part), runs);
        self.splices.put(part, node.range.end..node.range.end, xml);
    }

    /// The cuts are in order. A leaf that is not a `t` stays or goes as a whole.
    pub(super) fn cut(&mut self, part: &'a Part, leaf: Leaf, is_text: bool, cuts: Vec<Cut>) {
        let (pen, Leaf { node, run, parent, .. }) = (Pen::of(part), leaf);
        let is_divisible = is_text && node.name == "t";
        let letters: Vec<char> = if is_divisible { node.text.chars().collect() } else { vec![' '] };
        let stretch =
            |range: Range<usize>| letters.get(range).map_or(String::new(), String::from_iter);
        let format = pen.format(run, &[]);
        let old_run = |name: &str, text: &str| match (text.is_empty(), node.name == "t") {
            (true, _) => String::new(),
            (_, true) if is_divisible => {
                pen.element("r", &(format.clone() + &pen.characters(name, text)))
            }
            (_, true) => pen.element("r", &(format.clone() + &pen.characters(name, &node.text))),
            (_, false) => pen.element("r", &(format.clone() + pen.source(node))),
        };

        let (mut xml, mut kept, mut done) = (String::new(), String::new(), 0);
        for Cut { gone, runs } in cuts {
            let gone = gone.start.min(letters.len())..gone.end.min(letters.len());
            kept += &stretch(done..gone.start);
            done = gone.end;
            let is_alike = |(own, text): &Run| *own == format && !text.contains(['\t', '\n']);
            if self.revision.is_none() && is_divisible && runs.iter().all(is_alike) {
                kept.extend(runs.into_iter().map(|(_, text)| text));
                continue;
            }
            xml += &old_run("t", &std::mem::take(&mut kept));
            if !gone.is_empty() {
                match self.revision {
                    Some(_) => xml += &self.tracked(pen, "del", old_run("delText", &stretch(gone))),
                    None => self.remove_note(node),
                }
            }
            if !runs.is_empty() {
                let inserted = self.inserted(pen, runs);
                xml += &self.outside_insertion(pen, parent, inserted);
            }
        }
        xml += &old_run("t", &(kept + &stretch(done..letters.len())));

        // The run's other children stay, in runs of their own on either side.
        let content = || run.children.iter().filter(|child| child.name != "rPr");
        let is_it = |child: Option<&Node>| child.is_some_and(|child| std::ptr::eq(child, node));
        let mut range = node.range.clone();
        if is_it(content().next()) {
            range.start = run.range.start;
        } else {
            xml.insert_str(0, &pen.xml[run.inner.end..run.range.end]);
        }
        if is_it(content().next_back()) {
            range.end = run.range.end;
        } else {
            xml.extend([&pen.xml[run.range.start..run.inner.start], &format]);
        }
        self.splices.put(part, range, xml);
    }

    /// One tracked insertion cannot hold another, so the older is closed and opened again.
    fn outside_insertion(&mut self, pen: Pen, parent: &Node, xml: String) -> String {
        if self.revision.is_none() || !matches!(parent.name.as_str(), "ins" | "moveTo") {
            return xml;
        }
        let [author, date] =
            ["author", "date"].map(|key| parent.attribute(key).unwrap_or_default());
        let again = self.opening(pen, &parent.name, Revision { author, date });
        format!("{}{xml}{again}", &pen.xml[parent.inner.end..parent.range.end])
    }

    /// A note goes with its anchor.
    fn remove_note(&mut self, anchor: &Node) {
        let Some(kind) = anchor.name.strip_suffix("Reference") else { return };
        for part in &self.layout.package.parts {
            for note in
                part.root.all(kind).filter(|it| it.attribute("id") == anchor.attribute("id"))
            {
                self.splices.put(part, note.range.clone(), String::new());
            }
        }
    }

    /// `model`'s `pPr`. If changes are tracked, its paragraph mark is an `ins` or a `del`.
    fn properties(&mut self, pen: Pen, model: Option<&Node>, change: &str) -> String {
        let own = model.and_then(|paragraph| paragraph.child("pPr"));
        let mark = own.and_then(|own| own.child("rPr"));
        let is_new = change == "ins";
        let inserted = mark.and_then(|mark| mark.child("ins")).filter(|_| !is_new);
        let mark = inserted.map_or("", |it| pen.source(it)).to_owned()
            + &self.tracked(pen, change, String::new())
            + &pen.children_but(mark, &["ins", "del", "moveFrom", "moveTo", "rPrChange"]);
        let history = own.and_then(|own| own.child("pPrChange")).filter(|_| !is_new);
        let content = pen.children_but(own, &["rPr", "sectPr", "pPrChange"])
            + &pen.element("rPr", &mark)
            + history.map_or("", |it| pen.source(it));
        pen.element("pPr", &content)
    }

    pub(super) fn add_paragraph(
        &mut self,
        part: &'a Part,
        at: usize,
        model: Option<&Node>,
        runs: Vec<Run>,
    ) {
        let pen = Pen::of(part);
        let content = self.properties(pen, model, "ins") + &self.inserted(pen, runs);
        self.splices.put(part, at..at, pen.element("p", &content));
    }

    /// Its words have been cut already.
    pub(super) fn remove_paragraph(&mut self, part: &'a Part, paragraph: &Node) {
        if self.revision.is_none() {
            return self.splices.put(part, paragraph.range.clone(), String::new());
        }
        let start = paragraph.inner.start;
        let range = paragraph.child("pPr").map_or(start..start, |it| it.range.clone());
        let properties = self.properties(Pen::of(part), Some(paragraph), "del");
        self.splices.put(part, range, properties);
    }
}
