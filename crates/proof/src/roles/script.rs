//! Tests in JavaScript and TypeScript.

use crewbook_folder::pattern;

use super::graft::{Kind, Outline, children, field, outline_of};

/// Finds Vitest's in-source tests.
pub(super) fn outline(text: &str) -> Outline {
    const GUARD: &str = "import.meta.vitest";
    let find = |language: tree_sitter::Language| {
        outline_of(if text.contains(GUARD) { text } else { "" }, &language, |program, outline| {
            for node in children(program) {
                if node.kind() == "if_statement" && field(node, "condition", text).contains(GUARD) {
                    outline.add("", GUARD, Kind::Test, node.byte_range());
                }
            }
        })
    };
    let has_markup = text.contains("</") || text.contains("/>");
    let language = if has_markup {
        tree_sitter_typescript::LANGUAGE_TSX
    } else {
        tree_sitter_typescript::LANGUAGE_TYPESCRIPT
    };
    let mut outline = find(language.into());
    outline.ends.insert(String::new(), text.len());
    outline
}

/// Whether loading the file registers tests, or asserts and offers nothing.
pub(super) fn is_test(text: &str) -> bool {
    let registers = pattern!(r#"(?m)^(?:await )?(?:describe|suite|test|it)(?:\.\w+)*\(\s*["'`\[]"#);
    let asserts = pattern!(
        r"(?m)^(?:assert(?:\.\w+)*|expect|beforeEach|beforeAll|afterEach|expect\.extend)\("
    );
    let exports = pattern!(r"(?m)^export\b|\bexports\b|^#!");
    (registers.is_match(text) || asserts.is_match(text)) && !exports.is_match(text)
}

/// Node's `assert` is not one: much plain source uses it.
pub(super) fn imports_a_framework(text: &str) -> bool {
    pattern!(r#"(?:from |require\()["'](?:node:test|vitest|mocha|chai|sinon|tape?|ava|expect|@jest/globals)["']"#).is_match(text)
}
