//! Tests inside Python source: test functions and classes, self-checks, and doctests.

use crewbook_folder::pattern;
use tree_sitter::Node;

use super::graft::{Kind, Outline, children, field, outline_of};

pub(super) fn outline(text: &str) -> Outline {
    outline_of(text, &tree_sitter_python::LANGUAGE.into(), |module, outline| {
        document(module, "", text, outline);
        for node in children(module) {
            let (name, kind) = statement(node, text);
            if kind == Kind::Code {
                definitions(node, "", text, outline);
            }
            outline.add("", name, kind, node.byte_range());
        }
    })
}

fn statement<'t>(node: Node, text: &'t str) -> (&'t str, Kind) {
    let own = &text[node.byte_range()];
    let definition = node.child_by_field_name("definition").unwrap_or(node);
    let name = match field(definition, "name", text) {
        name if definition.kind().ends_with("_definition") => name,
        _ => own.split(['=', '\n']).next().unwrap_or_default().trim(),
    };
    let has_test_methods = || pattern!(r"\n\s+(?:async )?def test").is_match(own);
    let is_test = match definition.kind() {
        "function_definition" => name.starts_with("test") && asserts(own) || name == "load_tests",
        "class_definition" => {
            (name.starts_with("Test")
                || field(definition, "superclasses", text).contains("TestCase"))
                && has_test_methods()
        }
        "if_statement" => {
            name.contains("__name__")
                && (asserts(own)
                    || pattern!(r"\b(?:(?:unittest|pytest)\.main|testmod)\(").is_match(own))
        }
        "import_statement" | "import_from_statement" if imports_a_framework(own) => {
            return (name, Kind::Import);
        }
        _ if matches!(name, "pytestmark" | "__test__" | "__unittest_skip__") => {
            return (name, Kind::Helper);
        }
        _ => false,
    };
    (name, if is_test { Kind::Test } else { Kind::Code })
}

/// Adds the docstring of a function, or those of a class and its methods.
fn definitions(node: Node, class: &str, text: &str, outline: &mut Outline) {
    let node = node.child_by_field_name("definition").unwrap_or(node);
    let Some(body) =
        node.child_by_field_name("body").filter(|_| node.kind().ends_with("_definition"))
    else {
        return;
    };
    let name = format!("{class}.{}", field(node, "name", text));
    document(body, &name, text, outline);
    if node.kind() == "class_definition" && class.is_empty() {
        children(body).into_iter().for_each(|member| definitions(member, &name, text, outline));
    }
}

/// Adds the whole lines of the docstring that opens `body`, or else the place for them.
fn document(body: Node, owner: &str, text: &str, outline: &mut Outline) {
    let Some(first) = children(body).into_iter().find(|node| node.kind() != "comment") else {
        return;
    };
    let start = text[..first.start_byte()].rfind('\n').map_or(0, |end| end + 1);
    if !text[start..first.start_byte()].trim().is_empty() {
        return;
    }
    let is_docstring = first.kind() == "expression_statement"
        && first.named_child(0).is_some_and(|node| node.kind() == "string");
    let line_end =
        text[first.end_byte()..].find('\n').map_or(text.len(), |end| first.end_byte() + end + 1);
    let range = start..if is_docstring { line_end } else { start };
    outline.add(
        "",
        &format!(">>> {owner}"),
        Kind::Documentation(examples(&text[range.clone()])),
        range,
    );
}

/// The doctests in a docstring or a page, with their expected output.
pub(super) fn examples(text: &str) -> String {
    pattern!(r"(?m)^[ \t]*>>>.*(?:\n[ \t]*\S.*)*")
        .find_iter(text)
        .map(|found| found.as_str())
        .collect()
}

fn asserts(text: &str) -> bool {
    pattern!(r"(?m)^\s*assert\b|\bassert_?\w+\(|\bpytest\.(?:raises|fail)\(").is_match(text)
}

pub(super) fn imports_a_framework(text: &str) -> bool {
    pattern!(r"(?m)^(?:import|from) (?:pytest|unittest|doctest|hypothesis)\b").is_match(text)
}

/// The first name of each module that the file imports. It is empty for a relative import.
pub(super) fn imported(text: &str) -> impl Iterator<Item = &str> {
    let imports = pattern!(r"(?m)^\s*(?:from|import) +(\w*)").captures_iter(text);
    imports.filter_map(|found| Some(found.get(1)?.as_str()))
}
