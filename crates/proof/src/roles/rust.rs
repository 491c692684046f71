//! Tests inside Rust source: marked items, the files of marked modules, and doc tests.

use crewbook_folder::markdown::{self, Part};
use crewbook_folder::pattern;
use tree_sitter::Node;

use super::graft::{Kind, Outline, children, field, outline_of};
use super::names;

/// Scopes that are nested more deeply are taken as code.
const DEPTH: usize = 32;

pub(super) fn outline(text: &str) -> Outline {
    outline_of(text, &tree_sitter_rust::LANGUAGE.into(), |file, outline| {
        visit(file, "", text, outline)
    })
}

fn visit(body: Node, scope: &str, text: &str, outline: &mut Outline) {
    let nodes = children(body);
    let source = |node: &Node| &text[node.byte_range()];
    let inner =
        Vec::from_iter(nodes.iter().copied().filter(|node| source(node).starts_with("//!")));
    let top = if scope.is_empty() { 0 } else { body.start_byte() + 1 };
    document(&inner, top, scope, "//!", text, outline);

    let mut leading = Vec::new();
    for node in nodes {
        match node.kind() {
            "attribute_item" => leading.push(node),
            "line_comment" | "block_comment" if source(&node).starts_with("///") => {
                leading.push(node)
            }
            "line_comment" | "block_comment" => {}
            _ => item(node, &std::mem::take(&mut leading), scope, text, outline),
        }
    }
}

/// `leading` are its attributes and doc comments.
fn item(node: Node, leading: &[Node], scope: &str, text: &str, outline: &mut Outline) {
    let (attributes, comments): (Vec<Node>, Vec<Node>) =
        leading.iter().partition(|node| node.kind() == "attribute_item");
    let has =
        |is_it: fn(&str) -> bool| attributes.iter().any(|node| is_it(&text[node.byte_range()]));
    let (own, name) = (&text[node.byte_range()], name_of(node, text));
    let kind = match node.kind() {
        _ if has(marks_a_test) => Kind::Test,
        "mod_item" if has(needs_test) && (own.contains("test]") || name.contains("test")) => {
            Kind::Test
        }
        _ if has(needs_test) => Kind::Helper,
        "macro_invocation" | "expression_statement" if own.contains("#[test]") => Kind::Test,
        // It would stand in for the standard library's in the tests below it.
        "macro_definition"
            if pattern!(r" (?:assert(?:_eq|_ne)?|panic)$").is_match(&name)
                && !has(|attribute| attribute.contains("macro_export")) =>
        {
            Kind::Helper
        }
        _ => Kind::Code,
    };
    let start = leading.first().unwrap_or(&node).start_byte();
    let is_code = kind == Kind::Code;
    if is_code {
        document(&comments, start, scope, &format!("/// {name}"), text, outline);
    }
    outline.add(scope, &name, kind, start..node.end_byte());
    if let Some(body) = node.child_by_field_name("body")
        && is_code
        && body.kind() == "declaration_list"
        && text[body.byte_range()].ends_with('}')
        && scope.matches('\n').count() < DEPTH
    {
        let scope = format!("{scope}\n{name}");
        outline.ends.insert(scope.clone(), body.end_byte() - 1);
        visit(body, &scope, text, outline);
    }
}

fn name_of(node: Node, text: &str) -> String {
    let name = match node.kind() {
        "impl_item" => &format!("{} for {}", field(node, "trait", text), field(node, "type", text)),
        "use_declaration" => field(node, "argument", text),
        _ if node.child_by_field_name("name").is_some() => field(node, "name", text),
        _ => text[node.byte_range()].split(['!', '\n']).next().unwrap_or_default(),
    };
    format!("{} {name}", node.kind())
}

/// Adds the doc `comments`, or else the place at which they would be.
fn document(
    comments: &[Node],
    place: usize,
    scope: &str,
    name: &str,
    text: &str,
    outline: &mut Outline,
) {
    let range = match (comments.first(), comments.last()) {
        (Some(first), Some(last)) => first.start_byte()..last.end_byte(),
        _ => place..place,
    };
    let lines = comments.iter().map(|comment| &text[comment.byte_range()][3..]);
    outline.add(scope, name, Kind::Documentation(examples(lines)), range);
}

/// The fenced code in Markdown that rustdoc would run.
pub(super) fn examples<'t>(lines: impl Iterator<Item = &'t str>) -> String {
    let is_rust = pattern!(
        r"^(?:```|~~~)[`~]*(?:[ ,]*(?:rust|should_panic|no_run|compile_fail|edition\d+))*$"
    );
    let (mut examples, mut is_run) = (String::new(), false);
    for (part, line) in markdown::parts(lines.map(str::trim)) {
        is_run = match part {
            Part::Opening => is_rust.is_match(line),
            Part::Code => is_run,
            Part::Closing | Part::Prose => false,
        };
        if is_run {
            examples.extend([line, "\n"]);
        }
    }
    examples
}

fn marks_a_test(attribute: &str) -> bool {
    pattern!(
        r"^#\[\s*(?:\w+::)*(?:test|rstest|test_case|bench|quickcheck|proptest|\w+_test)\s*[\](]"
    )
    .is_match(attribute)
}

fn needs_test(attribute: &str) -> bool {
    pattern!(r"^#!?\[\s*cfg\s*\(\s*(?:all\s*\((?:[^()]|\([^()]*\))*?)?\b(?:doc)?test\s*[,)]")
        .is_match(attribute)
}

/// Whether only tests compile the file. `read` gives the text of another.
pub(super) fn is_test_module(path: &str, text: &str, read: &dyn Fn(&str) -> String) -> bool {
    if text.lines().any(|line| line.starts_with("#![") && needs_test(line)) {
        return true;
    }
    let own = path.strip_suffix("/mod.rs").or(path.strip_suffix(".rs")).unwrap_or(path);
    let declaration =
        pattern!(r"((?:#\[.*\]\s*(?://.*\s*)*)*)(?:pub(?:\([^)]*\))?\s+)?mod\s+(\w+)\s*;");
    let is_marked = |module: &str| {
        let folder = names::parent(module);
        let owners =
            ["mod.rs", "lib.rs", "main.rs"].iter().filter_map(|name| names::join(folder, name));
        owners.chain([format!("{folder}.rs")]).any(|owner| {
            declaration.captures_iter(&read(&owner)).any(|found| {
                let is_ours = found[2] == *names::name(module)
                    || found[1].contains(&format!("\"{}.rs\"", names::name(module)));
                is_ours
                    && found[1].split_inclusive(']').any(|attribute| needs_test(attribute.trim()))
            })
        })
    };
    names::folders(own).chain([own]).any(is_marked)
}
