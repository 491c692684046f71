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
        // The names ahead of the cursor that are definitions, and so no uses.
        let mut defined_at: Vec<usize> = Vec::new();
        let text_of =
            |name: Node| source.get(name.byte_range()).unwrap_or_default().trim_start_matches('#');
        'walk: loop {
            let node = cursor.node();
            let role = roles.get(usize::from(node.kind_id())).copied().unwrap_or(Role::Other);
            let line = |node: Node| node.start_position().row as u32 + 1;
            match role {
                Role::Name => match defined_at.iter().position(|at| *at == node.start_byte()) {
                    Some(at) => _ = defined_at.swap_remove(at),
                    None => symbols.uses.push((mark(text_of(node).as_bytes()), line(node))),
                },
                Role::Text | Role::Other => {}
                _ => {
                    while scopes.pop_if(|(end, ..)| *end <= node.start_byte()).is_some() {}
                    let (_, is_local, within) = scopes.last().copied().unwrap_or_default();
                    let named = kind_of(node, role, is_local).map(|kind| (kind, names_of(node)));
                    let ((kind, names), mut name) = (named.unwrap_or_default(), within);
                    for at in names {
                        defined_at.push(at.start_byte());
                        name = text_of(at);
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
        Role::Closure if node.kind() == "function_expression" => Some("function"),
        // A record's parameters are its fields.
        Role::Value if node.kind().ends_with("parameter") => (!is_local
            && node.parent()?.parent()?.kind() == "record_declaration")
            .then_some("value"),
        Role::Value if node.kind() == "pair" => {
            (node.named_child(0)?.kind() == "property_identifier" && is_function())
                .then_some("function")
        }
        Role::Value
            if node.kind() == "declaration"
                && node.child(0)?.child(0).is_some_and(|word| word.kind() == "extern") =>
        {
            None
        }
        Role::Value if is_function() => Some("function"),
        Role::Value if !is_local && node.kind() != "assignment_expression" && !is_import() => {
            Some("value")
        }
        _ => None,
    }
}

/// C wraps a name in one declarator after another, and a pattern or a list holds several.
fn names_of(definition: Node) -> Vec<Node> {
    let (mut names, mut open, mut cursor) = (Vec::new(), vec![definition], definition.walk());
    while let Some(node) = open.pop() {
        let start = open.len();
        match node.kind() {
            kind if Role::of(kind) == Role::Name => names.push(node),
            // A prototype defines nothing, and a variable with a value is met by itself.
            "function_declarator" | "init_declarator" if definition.kind() == "declaration" => {}
            "enum_body" => open.extend(
                node.named_children(&mut cursor)
                    .filter(|member| member.kind() == "property_identifier"),
            ),
            "object_pattern" | "array_pattern" | "pattern_list" | "tuple_pattern"
            | "list_pattern" | "rest_pattern" => open.extend(node.named_children(&mut cursor)),
            "pair_pattern" => open.extend(node.child_by_field_name("value")),
            kind => match ["name", "declarator", "left", "property", "key"]
                .into_iter()
                .find(|field| node.child_by_field_name(field).is_some())
            {
                Some(field) => open.extend(node.children_by_field_name(field, &mut cursor)),
                None if kind.ends_with("_declarator")
                    || ["type", "generic_type"].contains(&kind) =>
                {
                    open.extend(node.named_child(0))
                }
                None => {}
            },
        }
        open[start..].reverse();
    }
    names
}

/// The type of a method that is written outside it, as in Rust, Go and C++.
pub(crate) fn owner_of<'a>(definition: Node, source: &'a str) -> Option<&'a str> {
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
    let lines: Vec<(usize, &str)> = text::prose(page).collect();
    let is_underlined = |at: usize| {
        let below = lines.get(at + 1).map_or("", |(_, below)| below.trim_end());
        let starts_block = at.checked_sub(1).is_none_or(|above| lines[above].1.trim().is_empty());
        starts_block
            && below.len() > 1
            && ['=', '-'].iter().any(|mark| below.chars().all(|c| c == *mark))
    };
    let heading = |(at, &(line, text)): (usize, &(usize, &str))| {
        let name = match text.strip_prefix('#') {
            Some(rest) => rest.trim_start_matches('#').strip_prefix(' ')?,
            None if text.starts_with(char::is_alphanumeric) && is_underlined(at) => text,
            None => return None,
        };
        let name = name.trim_matches([' ', '#', '`']);
        Some(Definition {
            name: text::clip(name, 200).into_owned(),
            kind: "heading",
            line: line as u32,
            within: String::new(),
        })
    };
    Symbols {
        definitions: lines.iter().enumerate().filter_map(heading).collect(),
        uses: Vec::new(),
    }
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
            (
                "a.js",
                "const o = { a: () => 1, b: 2, c() {} }; on(function d() {}); const { e, f: [g] } = o; class H { #i = 1 }",
                "o a c d e g H H.i",
            ),
            ("a.ts", "enum A { B, C = 1 } interface D { e: string }", "A A.B A.C D D.e"),
            (
                "a.c",
                "static int a, *b; extern int no; char *proto(void); void f() { int x; }",
                "a b f",
            ),
            ("a.cpp", "namespace n { template <class T> concept C = true; }", "n n.C"),
            ("a.py", "type A = int\ntype B[T] = list[T]\nc, d = 1, {k: lambda: 1}", "A B c d"),
            ("a.go", "package p\nvar a, b = 1, 2", "a b"),
            ("a.rs", "trait A { type B; fn c(x: u8); }", "A A.B A.c"),
            ("a.java", "record A(int b) { void c(int x) {} }", "A A.b A.c"),
            ("a.cs", "record A(int B); delegate void C(int x);", "A A.B C"),
            ("a.md", "---\na: b\n---\n\nOne\n===\n\nTwo\n---", "One Two"),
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
