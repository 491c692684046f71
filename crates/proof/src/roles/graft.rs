//! Puts the tests of one version of a file into another version of it.

use std::collections::BTreeMap;
use std::ops::Range;

use tree_sitter::{Language, Node, Parser};

/// The pieces of a file that a graft may touch, in order.
#[derive(Default)]
pub(super) struct Outline {
    parts: Vec<Part>,
    /// Where each scope ends. The file's own has no name.
    pub(super) ends: BTreeMap<String, usize>,
    counts: BTreeMap<(String, String), usize>,
}

struct Part {
    scope: String,
    name: String,
    /// How many before it have the same name.
    twin: usize,
    kind: Kind,
    range: Range<usize>,
}

#[derive(PartialEq)]
pub(super) enum Kind {
    /// It takes the place of its namesake, even of one that is no longer marked as a test.
    Test,
    /// It is there only for tests, and gives way to code of the same name.
    Helper,
    /// Tests need it, and code may too. It is added with them and never removed.
    Import,
    /// Documentation, or the empty place for it, with these runnable examples.
    Documentation(String),
    Code,
}

impl Outline {
    pub(super) fn add(&mut self, scope: &str, name: &str, kind: Kind, range: Range<usize>) {
        let count = self.counts.entry((scope.to_owned(), name.to_owned())).or_default();
        self.parts.push(Part {
            scope: scope.to_owned(),
            name: name.to_owned(),
            twin: *count,
            kind,
            range,
        });
        *count += 1;
    }

    pub(super) fn has_tests(&self) -> bool {
        self.parts.iter().any(|part| part.kind == Kind::Test)
    }

    pub(super) fn has_examples(&self) -> bool {
        self.parts.iter().any(Part::has_examples)
    }

    /// Whether it has tests, and `other` has most of its parts.
    pub(super) fn is_mostly_in(&self, other: &Self) -> bool {
        let shared = self.counts.keys().filter(|key| other.counts.contains_key(*key)).count();
        self.has_tests() && shared * 3 > self.counts.len() * 2
    }

    /// The part that stands for `part`, which is of another version.
    fn counterpart(&self, part: &Part) -> Option<&Part> {
        let namesakes =
            self.parts.iter().filter(|own| own.name == part.name && own.scope == part.scope);
        namesakes
            .min_by_key(|own| (own.is_for_tests() != part.is_for_tests(), own.twin != part.twin))
    }
}

impl Part {
    fn is_for_tests(&self) -> bool {
        matches!(self.kind, Kind::Test | Kind::Helper)
    }

    fn has_examples(&self) -> bool {
        matches!(&self.kind, Kind::Documentation(examples) if !examples.is_empty())
    }
}

/// `code` with the tests of `donor` in place of its own. `None` if they are the same.
pub(super) fn graft(code: &str, donor: &str, outline: fn(&str) -> Outline) -> Option<String> {
    let (ours, theirs) = (outline(code), outline(donor));
    let mut edits: Vec<(Range<usize>, String)> = Vec::new();
    let mut taken = Vec::new();
    // Backwards, so that a part which `code` lacks can go before the one that followed it.
    let mut places = ours.ends.clone();
    for part in theirs.parts.iter().rev().filter(|part| part.kind != Kind::Code) {
        let text = &donor[part.range.clone()];
        let own = ours
            .counterpart(part)
            .filter(|own| !taken.contains(&own.range) || own.range.is_empty());
        match (&part.kind, own) {
            (Kind::Documentation(_), Some(own)) if part.has_examples() && own.kind != part.kind => {
                edits.push((own.range.clone(), text.to_owned()));
            }
            (Kind::Documentation(_), _) | (Kind::Import, Some(_)) => {}
            (Kind::Import, None) if !theirs.has_tests() => {}
            (Kind::Helper, Some(own)) if !own.is_for_tests() => {}
            (_, Some(own)) => {
                taken.push(own.range.clone());
                places.insert(part.scope.clone(), own.range.start);
                if code[own.range.clone()] != *text {
                    edits.push((own.range.clone(), text.to_owned()));
                }
            }
            (_, None) => {
                edits.extend(places.get(&part.scope).map(|&at| (at..at, format!("\n{text}\n"))))
            }
        }
    }
    edits.reverse();
    let is_promoted = |own: &Part| {
        theirs.counterpart(own).is_some_and(|part| part.kind == Kind::Code)
            && ours.counts.get(&(own.scope.clone(), own.name.clone())) == Some(&1)
    };
    for own in ours.parts.iter().filter(|own| own.is_for_tests() && !taken.contains(&own.range)) {
        // Code that only now serves tests alone is as the donor has it, since its tests may use it.
        let text = theirs
            .counterpart(own)
            .filter(|_| is_promoted(own))
            .map_or("", |part| &donor[part.range.clone()]);
        edits.push((own.range.clone(), text.to_owned()));
    }
    (!edits.is_empty()).then(|| apply(code, edits))
}

/// An edit within an earlier one is dropped.
fn apply(text: &str, mut edits: Vec<(Range<usize>, String)>) -> String {
    edits.sort_by_key(|(range, _)| (range.start, !range.is_empty()));
    let (mut edited, mut done) = (String::new(), 0);
    for (range, new) in edits {
        if range.start >= done {
            edited.extend([&text[done..range.start], &new]);
            done = range.end;
        }
    }
    edited + &text[done..]
}

/// The outline that `visit` makes of the file's syntax.
pub(super) fn outline_of(
    text: &str,
    language: &Language,
    visit: impl FnOnce(Node, &mut Outline),
) -> Outline {
    let mut outline = Outline::default();
    outline.ends.insert(String::new(), text.len());
    let mut parser = Parser::new();
    if let Some(tree) = parser.set_language(language).ok().and_then(|()| parser.parse(text, None)) {
        visit(tree.root_node(), &mut outline);
    }
    outline
}

pub(super) fn children(node: Node) -> Vec<Node> {
    node.named_children(&mut node.walk()).collect()
}

/// The text of a field of `node`, or nothing.
pub(super) fn field<'t>(node: Node, name: &str, text: &'t str) -> &'t str {
    node.child_by_field_name(name).map_or("", |field| &text[field.byte_range()])
}
