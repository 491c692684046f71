//! What one file defines, and the names that it uses.

use std::collections::HashMap;

use crewbook_folder::text;
use tree_sitter::{Node, Parser};

use crate::language::{Language, Role};

#[derive(Debug, Default)]
pub(crate) struct Symbols {
    pub(crate) definitions: Vec<Definition>,
    /// The [`mark`] of each name, in order, with the line of its first use.
    pub(crate) uses: Vec<(u32, u32)>,
}

#[derive(Debug)]
pub(crate) struct Definition {
    pub(crate) name: String,
    pub(crate) kind: &'static str,
    pub(crate) line: u32,
    /// The type or function that it is in.
    pub(crate) within: String,
}

/// FNV-1a. Two names may share one, so a use is looked at before it is reported.
pub(crate) fn mark(name: &[u8]) -> u32 {
    name.iter().fold(0x811c_9dc5, |hash, byte| (hash ^ u32::from(*byte)).wrapping_mul(0x0100_0193))
}

/// One for each thread.
#[derive(Default)]
pub(crate) struct Reader {
    parser: Parser,
    /// By the id of each kind of node, which is far quicker than by its name.
    roles: HashMap<Language, Vec<Role>>,
}

impl Reader {
    /// `None` if nothing can be made of it.
    pub(crate) fn read(&mut self, language: Language, source: &str) -> Option<Symbols> {
        let Some(grammar) = language.grammar() else { return Some(headings(source)) };
        let roles = self.roles.entry(language).or_insert_with(|| {
            (0..grammar.node_kind_count() as u16)
                .map(|id| {
                    Role::of(
                        grammar
                            .node_kind_for_id(id)
                            .filter(|_| grammar.node_kind_is_named(id))
                            .unwrap_or_default(),
                    )
                })
                .collect()
        });
        let tree = language.parse(&mut self.parser, source)?;
        let (mut symbols, mut cursor) = (Symbols::default(), tree.walk());
        // What the cursor is inside: where that ends, whether it is a function, and its name.
        let mut scopes: Vec<(usize, bool, &str)> = Vec::new();
        let mut defined_at = usize::MAX;
        'walk: loop {
            let node = cursor.node();
            let role = roles.get(usize::from(node.kind_id())).copied().unwrap_or(Role::Other);
            let line = |node: Node| node.start_position().row as u32 + 1;
            match role {
                Role::Name if node.start_byte() != defined_at => symbols.uses.push((
                    mark(source.as_bytes().get(node.byte_range()).unwrap_or_default()),
                    line(node),
                )),
                Role::Name | Role::Text | Role::Other => {}
                _ => {
                    while scopes.pop_if(|(end, ..)| *end <= node.start_byte()).is_some() {}
                    let (_, is_local, within) = scopes.last().copied().unwrap_or_default();
                    let named =
                        kind_of(node, role, is_local).and_then(|kind| Some((kind, name_of(node)?)));
                    let name =
                        named.and_then(|(_, name)| source.get(name.byte_range())).unwrap_or(within);
                    if let Some((kind, at)) = named {
                        defined_at = at.start_byte();
                        symbols.definitions.push(Definition {
                            name: name.to_owned(),
                            kind,
                            line: line(at),
                            within: owner_of(node, source).unwrap_or(within).to_owned(),
                        });
                    }
                    if role != Role::Value {
                        scopes.push((
                            node.end_byte(),
                            matches!(role, Role::Function | Role::Closure),
                            name,
                        ));
                    }
                }
            }
            if matches!(role, Role::Name | Role::Text) || !cursor.goto_first_child() {
                while !cursor.goto_next_sibling() {
                    if !cursor.goto_parent() {
                        break 'walk;
                    }
                }
            }
        }
        symbols.uses.sort_unstable();
        symbols.uses.dedup_by_key(|(mark, _)| *mark);
        (!tree.root_node().has_error() || !symbols.definitions.is_empty()).then_some(symbols)
    }
}

fn kind_of(node: Node, role: Role, is_local: bool) -> Option<&'static str> {
    let value = || node.child_by_field_name("value").or(node.child_by_field_name("right"));
    let is_function = || value().is_some_and(|value| Role::of(value.kind()) == Role::Closure);
    // `const x = require(…)` only imports it.
    let is_import = || {
        value().and_then(|value| value.child_by_field_name("function")).is_some_and(|callee| {
            callee.byte_range().len() == "require".len()
                && value()
                    .and_then(|call| call.child_by_field_name("arguments")?.named_child(0))
                    .is_some_and(|argument| argument.kind() == "string")
        })
    };
    match role {
        Role::Function => Some("function"),
        Role::Type if node.kind() == "mod_item" => {
            node.child_by_field_name("body").map(|_| "module")
        }
        Role::Type => Some("type"),
        Role::Record => node.child_by_field_name("body").map(|_| "type"),
        Role::Value if is_function() => Some("function"),
        Role::Value if !is_local && node.kind() != "assignment_expression" && !is_import() => {
            Some("value")
        }
        _ => None,
    }
}

/// C wraps a name in one declarator after another.
fn name_of(definition: Node) -> Option<Node> {
    let inner = |node: Node<'_>| {
        ["name", "declarator", "left", "property"]
            .iter()
            .position(|field| node.child_by_field_name(field).is_some())
    };
    let mut node = definition;
    while Role::of(node.kind()) != Role::Name {
        node = match inner(node) {
            Some(field) => {
                node.child_by_field_name(["name", "declarator", "left", "property"][field])?
            }
            None if node.kind().ends_with("_declarator") => node.named_child(0)?,
            None => return None,
        };
    }
    Some(node)
}

/// The type of a method that is written outside it, as in Rust, Go and C++.
fn owner_of<'a>(definition: Node, source: &'a str) -> Option<&'a str> {
    let owner = match definition.kind() {
        "function_item" => definition.parent()?.parent()?.child_by_field_name("type")?,
        "method_declaration" => definition
            .child_by_field_name("receiver")?
            .named_child(0)?
            .child_by_field_name("type")?,
        "function_definition" => definition
            .child_by_field_name("declarator")?
            .child_by_field_name("declarator")?
            .child_by_field_name("scope")?,
        _ => return None,
    };
    source.get(owner.byte_range())?.trim_start_matches(['*', '&']).split(['<', '[']).next()
}

fn headings(page: &str) -> Symbols {
    let heading = |(line, text): (usize, &str)| {
        let name = text
            .strip_prefix('#')?
            .trim_start_matches('#')
            .strip_prefix(' ')?
            .trim_matches([' ', '#', '`']);
        Some(Definition {
            name: text::clip(name, 200).into_owned(),
            kind: "heading",
            line: line as u32,
            within: String::new(),
        })
    };
    Symbols { definitions: text::prose(page).filter_map(heading).collect(), uses: Vec::new() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_language_gives_its_definitions() {
        for (file, source, wanted) in [
            (
                "a.rs",
                "struct A; impl<T> A<T> { fn b() { let x = 1; } } const C: u8 = 1; mod m; \
                 macro_rules! d { () => {} }",
                "A A.b C d",
            ),
            ("a.py", "X = 1\nclass A:\n  y: int\n  async def b(self):\n    z = 2", "X A A.y A.b"),
            (
                "a.ts",
                "interface A { b(): void } export const c = () => { const x = 1 }; type D = 1; \
                 enum E {}",
                "A A.b c D E",
            ),
            (
                "a.js",
                "const fs = require('fs'); class A { b() {} } exports.c = function () {}; \
                 function* d() {}",
                "A A.b c d",
            ),
            (
                "a.go",
                "package p\ntype A struct{}\nfunc (a *A) B() { var x = 1 }\nconst C = 1",
                "A A.B C",
            ),
            (
                "a.java",
                "class A { int b = 1; A() { int x = 1; } void c() {} enum D { E } }",
                "A A.b A.c A.D D.E",
            ),
            ("a.cs", "class A { int B { get; } void C() {} } record D();", "A A.B A.C D"),
            (
                "a.c",
                "#define A 1\ntypedef struct { int x; } B;\nstatic char *c(struct Z z) { int y = \
                 1; }\nint proto(void);",
                "A B c",
            ),
            (
                "a.cpp",
                "class A { void d() {} }; int A::b() { return 1; } template <class T> T &c() {}",
                "A A.d A.b c",
            ),
            ("a.md", "# One two\n```\n# no\n```", "One two"),
        ] {
            let found =
                Reader::default().read(Language::of(file).unwrap(), source).unwrap().definitions;
            let names: Vec<String> = found
                .iter()
                .map(|found| {
                    format!("{}.{}", found.within, found.name).trim_start_matches('.').to_owned()
                })
                .collect();
            assert_eq!(names.join(" "), wanted, "{file}");
        }
    }
}
