//! What is inside a paragraph: runs, links, fields, anchors, pictures and equations.

use super::layout::Layout;
use super::line::{Leaf, Look, Origin, Piece};
use super::math;
use super::package::Part;
use super::symbols::{self, Script};
use super::xml::Node;

pub(super) const PICTURE: &str = "[picture]";

#[derive(Default)]
pub(super) struct Field {
    instruction: String,
    /// What follows its instruction is its result, which Word shows.
    in_result: bool,
    link: Option<String>,
}

struct Paragraph<'a> {
    part: &'a Part,
    node: &'a Node,
    /// The child that is being read.
    top: &'a Node,
    pieces: Vec<Piece<'a>>,
}

impl<'a> Paragraph<'a> {
    fn push(&mut self, text: String, origin: Origin<'a>, look: &Look) {
        let mut look = look.clone();
        if !matches!(origin, Origin::Text(..)) {
            look.script = None;
        }
        if !text.is_empty() {
            self.pieces.push(Piece { text, origin, look, top: self.top });
        }
    }
}

impl<'a> Layout<'a> {
    pub(super) fn pieces(&mut self, part: &'a Part, node: &'a Node) -> Vec<Piece<'a>> {
        let mut paragraph = Paragraph { part, node, top: node, pieces: Vec::new() };
        for child in &node.children {
            paragraph.top = child;
            self.inline(child, node, &Look::default(), &mut paragraph);
        }
        paragraph.pieces
    }

    fn inline(&mut self, node: &'a Node, parent: &'a Node, look: &Look, to: &mut Paragraph<'a>) {
        let mut look = look.clone();
        match node.name.as_str() {
            "pPr" | "sdtPr" | "sdtEndPr" | "Fallback" => return,
            "r" => return self.run(node, parent, look, to),
            "oMath" | "oMathPara" => {
                return to.push(format!("${}$", math::latex(node)), Origin::Fixed(to.top), &look);
            }
            "ins" | "moveTo" => look.inserted = true,
            "del" | "moveFrom" => look.deleted = true,
            "fldSimple" => look.link = node.attribute("instr").and_then(address).or(look.link),
            "hyperlink" => {
                let target = node.attribute("id").and_then(|id| to.part.targets.get(id));
                look.link = target.map(|target| match node.attribute("anchor") {
                    Some(anchor) => format!("{target}#{anchor}"),
                    None => target.clone(),
                });
            }
            _ => {}
        }
        node.children.iter().for_each(|child| self.inline(child, node, &look, to));
    }

    fn run(&mut self, run: &'a Node, parent: &'a Node, mut look: Look, to: &mut Paragraph<'a>) {
        let property = |name| self.styles.of_run(to.node, run, name);
        let is_on = |name| property(name).is_some_and(Node::is_on);
        look.struck = is_on("strike") || is_on("dstrike");
        look.hidden = is_on("vanish");
        look.script = match property("vertAlign").and_then(|it| it.attribute("val")) {
            Some("superscript") => Some(Script::Raised),
            Some("subscript") => Some(Script::Lowered),
            _ => None,
        };
        let font = property("rFonts").and_then(|it| it.attribute("ascii")).unwrap_or_default();
        let in_symbol_font = symbols::is_symbol_font(font);
        for node in &run.children {
            let leaf = Leaf { node, run, parent, in_symbol_font };
            match node.name.as_str() {
                "fldChar" => self.field(node, &look, to),
                "instrText" => self.fields.last_mut().into_iter().for_each(|field| {
                    field.instruction += &node.text;
                }),
                _ if self.fields.last().is_some_and(|field| !field.in_result) => {}
                _ => {
                    let link = self.fields.iter().rev().take(9).find_map(|it| it.link.clone());
                    let look = Look { link: look.link.clone().or(link), ..look.clone() };
                    self.leaf(leaf, font, &look, to);
                }
            }
        }
    }

    fn field(&mut self, node: &'a Node, look: &Look, to: &mut Paragraph<'a>) {
        match (node.attribute("fldCharType"), self.fields.last_mut()) {
            (Some("begin"), _) => {
                self.fields.push(Field::default());
                if let Some(form) = node.child("ffData").and_then(form_value) {
                    to.push(form, Origin::Fixed(to.top), look);
                }
            }
            (Some("separate"), Some(field)) => {
                (field.in_result, field.link) = (true, address(&field.instruction));
            }
            (Some("end"), _) => {
                self.fields.pop();
                if let Some(last) = to.pieces.last_mut() {
                    last.top = to.top;
                }
            }
            _ => {}
        }
    }

    fn leaf(&mut self, leaf: Leaf<'a>, font: &str, look: &Look, to: &mut Paragraph<'a>) {
        let node = leaf.node;
        let id = node.attribute("id").unwrap_or_default();
        let (text, object) = (Origin::Text(leaf, None), Origin::Object(leaf));
        let (shown, origin) = match node.name.as_str() {
            "t" | "delText" if leaf.in_symbol_font => {
                let shown: Option<_> =
                    node.text.chars().map(|c| symbols::in_font(font, c)).collect();
                shown.map_or((format!("[symbol in {font}]"), object), |shown| (shown, text))
            }
            "t" | "delText" => (node.text.clone(), text),
            "tab" | "ptab" => ("\t".into(), text),
            "noBreakHyphen" => ("-".into(), text),
            "sym" => {
                let font = node.attribute("font").unwrap_or(font);
                let code = node.attribute("char").and_then(|hex| u32::from_str_radix(hex, 16).ok());
                match code.and_then(char::from_u32).and_then(|code| symbols::in_font(font, code)) {
                    Some(symbol) => (symbol.into(), text),
                    None => (format!("[symbol in {font}]"), object),
                }
            }
            "br" if matches!(node.attribute("type"), Some("page" | "column")) => {
                if to.pieces.is_empty() {
                    return;
                }
                (" ".into(), Origin::Fixed(to.top))
            }
            "br" | "cr" => ("<br>".into(), object),
            "footnoteReference" => (format!("[^{}]", self.number("footnotes", id)), object),
            "endnoteReference" => (format!("[^e{}]", self.number("endnotes", id)), object),
            "commentReference" => {
                (format!("[comment {}]", self.number("comments", id)), Origin::Fixed(to.top))
            }
            "ruby" => {
                let of = |name| node.child(name).map(words).unwrap_or_default();
                (format!("{}({})", of("rubyBase"), of("rt")), object)
            }
            "drawing" | "pict" | "object" | "AlternateContent" => {
                (self.drawing(node, to.part), object)
            }
            _ => return,
        };
        to.push(shown, origin, look);
    }

    /// Names it, and sets its text boxes aside.
    fn drawing(&mut self, whole: &'a Node, part: &'a Part) -> String {
        let node = whole.child("Choice").unwrap_or(whole);
        let boxes = node.find("txbxContent");
        let copies = whole.child("Fallback").map(|it| it.find("txbxContent")).unwrap_or_default();
        self.twins.extend(boxes.iter().zip(copies).map(|(content, copy)| (part, *content, copy)));
        self.boxes.extend(&boxes);

        let first = |name, key| node.find(name).first().and_then(|it| it.attribute(key));
        let words_of = |id: &str| {
            let name = part.targets.get(id);
            let found = self.package.parts.iter().find(|it| Some(&it.name) == name);
            let lines = found.map(|it| it.root.find("p")).unwrap_or_default();
            let lines = lines.into_iter().map(words).filter(|it| !it.is_empty());
            lines.collect::<Vec<_>>().join("; ")
        };
        let (kind, about) = if let Some(id) = first("relIds", "dm") {
            ("diagram", words_of(id))
        } else if let Some(id) = first("chart", "id") {
            ("chart, its data not read", words_of(id))
        } else if let Some(program) = first("OLEObject", "ProgID") {
            ("embedded object, not read", program.into())
        } else if let Some(art) = first("textpath", "string") {
            ("shaped text", art.into())
        } else if let Some(emoji) = whole.at(&["Fallback", "t"]) {
            return emoji.text.clone();
        } else if !boxes.is_empty() {
            return String::new();
        } else {
            let is_picture = !node.find("blip").is_empty() || !node.find("imagedata").is_empty();
            let about = first("docPr", "descr").or(first("shape", "alt")).unwrap_or_default();
            (if is_picture { "picture" } else { "drawing" }, about.trim().into())
        };
        if about.is_empty() { format!("[{kind}]") } else { format!("[{kind}: {about}]") }
    }
}

fn words(node: &Node) -> String {
    node.find("t").iter().map(|it| it.text.as_str()).collect()
}

/// Where a field such as `HYPERLINK "https://…" \l "part"` leads, if that is outside the document.
fn address(instruction: &str) -> Option<String> {
    let rest = instruction.trim_start().strip_prefix("HYPERLINK")?.trim_start();
    let first = |text: &str| match text.trim_start().strip_prefix('"') {
        Some(quoted) => quoted.split('"').next().map(str::to_owned),
        None => text.split_whitespace().next().map(str::to_owned),
    };
    let target = first(rest).filter(|_| !rest.starts_with('\\'))?;
    match rest.split_once(" \\l ").and_then(|(_, anchor)| first(anchor)) {
        Some(anchor) => Some(format!("{target}#{anchor}")),
        None => Some(target),
    }
}

/// A form's tick box or list keeps its value in its settings, and not in its text.
fn form_value(form: &Node) -> Option<String> {
    if let Some(tick) = form.child("checkBox") {
        let is_ticked = tick.child("checked").or(tick.child("default")).is_some_and(Node::is_on);
        return Some(if is_ticked { "☒" } else { "☐" }.into());
    }
    let list = form.child("ddList")?;
    let chosen =
        list.value(&["result"]).or(list.value(&["default"])).and_then(|it| it.parse().ok());
    list.all("listEntry").nth(chosen.unwrap_or(0))?.attribute("val").map(str::to_owned)
}
