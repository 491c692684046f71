//! What styles say of a paragraph or a run, and the numbers that Word counts out for lists.

use std::collections::{HashMap, HashSet};
use std::iter::successors;

use super::package::Package;
use super::xml::Node;

const LEVELS: usize = 9;

pub(super) struct Styles<'a> {
    styles: HashMap<&'a str, &'a Node>,
    lists: HashMap<&'a str, &'a Node>,
    definitions: HashMap<&'a str, &'a Node>,
    /// Lists that share a definition count together.
    counts: HashMap<&'a str, [Option<u32>; LEVELS]>,
    begun: HashSet<(&'a str, usize)>,
}

impl<'a> Styles<'a> {
    pub(super) fn of(package: &'a Package) -> Self {
        let index = |kind, name: &'static str, key| {
            let nodes = package.root_of(kind).into_iter().flat_map(|root| root.all(name));
            nodes.filter_map(|node| Some((node.attribute(key)?, node))).collect()
        };
        Self {
            styles: index("styles", "style", "styleId"),
            lists: index("numbering", "num", "numId"),
            definitions: index("numbering", "abstractNum", "abstractNumId"),
            counts: HashMap::new(),
            begun: HashSet::new(),
        }
    }

    /// A style and those that it is based on, which may form a ring.
    fn chain(&self, id: Option<&str>) -> impl Iterator<Item = &'a Node> {
        let style = |id: Option<&str>| self.styles.get(id?).copied();
        successors(style(id), move |last| style(last.value(&["basedOn"]))).take(20)
    }

    /// A property of a run: its own, its style's or its paragraph's style's.
    pub(super) fn of_run(
        &self,
        paragraph: &'a Node,
        run: &'a Node,
        name: &str,
    ) -> Option<&'a Node> {
        let own = self.chain(run.value(&["rPr", "rStyle"]));
        let styles = own.chain(self.chain(paragraph.value(&["pPr", "pStyle"])));
        [run].into_iter().chain(styles).find_map(|node| node.at(&["rPr", name]))
    }

    fn of_paragraph(&self, paragraph: &'a Node, path: &[&str]) -> Option<&'a str> {
        let styles = self.chain(paragraph.value(&["pPr", "pStyle"]));
        [paragraph].into_iter().chain(styles).find_map(|node| node.child("pPr")?.value(path))
    }

    /// What stands before a paragraph's words, such as `## 2.1 ` or `  - `. It counts the paragraph.
    pub(super) fn prefix(&mut self, paragraph: &'a Node) -> String {
        let label = self.label(paragraph).filter(|(_, label)| !label.is_empty());
        match (self.heading(paragraph), label) {
            (Some(level), Some((_, label))) => format!("{} {label} ", "#".repeat(level)),
            (Some(level), None) => format!("{} ", "#".repeat(level)),
            (None, Some((level, label))) => format!("{}{label} ", "  ".repeat(level)),
            (None, None) => String::new(),
        }
    }

    fn heading(&self, paragraph: &'a Node) -> Option<usize> {
        let by_name = |name: &str| match name.to_lowercase().as_str() {
            "title" => Some(1),
            name => name.strip_prefix("heading")?.trim().parse().ok(),
        };
        let id = paragraph.value(&["pPr", "pStyle"]);
        let level = match self.of_paragraph(paragraph, &["outlineLvl"]) {
            Some(level) => level.parse::<usize>().ok()?.saturating_add(1),
            None => {
                self.chain(id).filter_map(|it| it.value(&["name"])).chain(id).find_map(by_name)?
            }
        };
        (1..=LEVELS).contains(&level).then_some(level)
    }

    fn definition(&self, list: &'a Node) -> Option<(&'a str, &'a Node)> {
        let of = |list: &'a Node| {
            let id = list.value(&["abstractNumId"])?;
            Some((id, *self.definitions.get(id)?))
        };
        let own = of(list)?;
        let style = self.chain(own.1.value(&["numStyleLink"])).next();
        let linked =
            style.and_then(|style| self.lists.get(style.value(&["pPr", "numPr", "numId"])?));
        linked.and_then(|list| of(list)).or(Some(own))
    }

    fn label(&mut self, paragraph: &'a Node) -> Option<(usize, String)> {
        let id = self.of_paragraph(paragraph, &["numPr", "numId"])?;
        let list = *self.lists.get(id)?;
        let (shared, definition) = self.definition(list)?;
        let depth_of = |node: &Node| node.attribute("ilvl")?.parse::<usize>().ok();
        let style = paragraph.value(&["pPr", "pStyle"]);
        let by_style = || definition.all("lvl").find(|it| it.value(&["pStyle"]) == style);
        let depth = match self.of_paragraph(paragraph, &["numPr", "ilvl"]) {
            Some(depth) => depth.parse().ok().filter(|depth| *depth < LEVELS)?,
            None => style.and(by_style()).and_then(depth_of).unwrap_or(0).min(LEVELS - 1),
        };
        let change = |at| list.all("lvlOverride").find(|it| depth_of(it) == Some(at));
        let level = |at| {
            let changed = change(at).and_then(|change| change.child("lvl"));
            changed.or_else(|| definition.all("lvl").find(|it| depth_of(it) == Some(at)))
        };
        let restart = |at| change(at)?.value(&["startOverride"])?.parse::<u32>().ok();
        let start = |at| restart(at).or_else(|| level(at)?.value(&["start"])?.parse().ok());

        let counts = self.counts.entry(shared).or_default();
        if self.begun.insert((id, depth)) && restart(depth).is_some() {
            counts[depth] = None;
        }
        let next = counts[depth].map(|count| count.saturating_add(1));
        counts[depth] = next;
        for (at, count) in counts.iter_mut().enumerate() {
            let after = level(at).and_then(|it| it.value(&["lvlRestart"])?.parse().ok());
            if at <= depth {
                count.get_or_insert(start(at).unwrap_or(1));
            } else if depth < after.unwrap_or(at) {
                *count = None;
            }
        }

        let own = level(depth)?;
        let mut label: String = own.value(&["lvlText"])?.trim().chars().take(100).collect();
        if own.value(&["numFmt"]) == Some("bullet") {
            let is_box = matches!(label.as_str(), "" | "☐" | "☑" | "☒");
            return Some((depth, if is_box { label } else { "-".into() }));
        }
        for (at, count) in counts.iter().enumerate() {
            let format = level(at).and_then(|it| it.value(&["numFmt"]));
            let format = format.filter(|_| own.child("isLgl").is_none()).unwrap_or_default();
            label = label.replace(&format!("%{}", at + 1), &spell(count.unwrap_or(1), format));
        }
        Some((depth, label))
    }
}

fn spell(number: u32, format: &str) -> String {
    let letters = |alphabet: &str| {
        let (at, size) = (number as usize - 1, alphabet.chars().count());
        String::from_iter(alphabet.chars().nth(at % size)).repeat(at / size + 1)
    };
    match format {
        "none" => String::new(),
        _ if !(1..4000).contains(&number) => number.to_string(),
        "decimalZero" => format!("{number:02}"),
        "lowerLetter" => letters("abcdefghijklmnopqrstuvwxyz"),
        "upperLetter" => spell(number, "lowerLetter").to_uppercase(),
        "russianLower" => letters("абвгдежзиклмнопрстуфхцчшщыэюя"),
        "russianUpper" => spell(number, "russianLower").to_uppercase(),
        "lowerRoman" => roman(number),
        "upperRoman" => roman(number).to_uppercase(),
        _ => number.to_string(),
    }
}

fn roman(mut number: u32) -> String {
    let values = [1000, 900, 500, 400, 100, 90, 50, 40, 10, 9, 5, 4, 1];
    let mut text = String::new();
    for (value, sign) in values.into_iter().zip("m cm d cd c xc l xl x ix v iv i".split(' ')) {
        text += &sign.repeat((number / value) as usize);
        number %= value;
    }
    text
}
