//! The languages, and which of their nodes define a name.

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use tree_sitter::{ParseOptions, Parser, Tree};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Language {
    Rust,
    Python,
    TypeScript,
    Tsx,
    JavaScript,
    Go,
    Java,
    CSharp,
    C,
    Cpp,
    Markdown,
}

/// Some text sends a grammar's recovery from errors on a very long search.
const PATIENCE: Duration = Duration::from_secs(5);

impl Language {
    pub(crate) fn of(path: &str) -> Option<Self> {
        Some(match path.rsplit_once('.')?.1 {
            "rs" => Self::Rust,
            "py" | "pyi" => Self::Python,
            "ts" | "mts" | "cts" => Self::TypeScript,
            "tsx" => Self::Tsx,
            "js" | "jsx" | "mjs" | "cjs" => Self::JavaScript,
            "go" => Self::Go,
            "java" => Self::Java,
            "cs" => Self::CSharp,
            "c" => Self::C,
            "h" | "cc" | "cpp" | "cxx" | "hh" | "hpp" | "hxx" => Self::Cpp,
            "md" | "mdx" | "markdown" => Self::Markdown,
            _ => return None,
        })
    }

    pub(crate) fn grammar(self) -> Option<tree_sitter::Language> {
        let grammar = match self {
            Self::Rust => tree_sitter_rust::LANGUAGE,
            Self::Python => tree_sitter_python::LANGUAGE,
            Self::TypeScript => tree_sitter_typescript::LANGUAGE_TYPESCRIPT,
            Self::Tsx => tree_sitter_typescript::LANGUAGE_TSX,
            Self::JavaScript => tree_sitter_javascript::LANGUAGE,
            Self::Go => tree_sitter_go::LANGUAGE,
            Self::Java => tree_sitter_java::LANGUAGE,
            Self::CSharp => tree_sitter_c_sharp::LANGUAGE,
            Self::C => tree_sitter_c::LANGUAGE,
            Self::Cpp => tree_sitter_cpp::LANGUAGE,
            Self::Markdown => return None,
        };
        Some(grammar.into())
    }

    pub(crate) fn parse(self, parser: &mut Parser, text: &str) -> Option<Tree> {
        parser.set_language(&self.grammar()?).ok()?;
        let deadline = Instant::now() + PATIENCE;
        let mut watch = |_: &_| {
            if Instant::now() < deadline {
                ControlFlow::Continue(())
            } else {
                ControlFlow::Break(())
            }
        };
        let options = ParseOptions::new().progress_callback(&mut watch);
        parser.parse_with_options(
            &mut |at, _| text.as_bytes().get(at..).unwrap_or_default(),
            None,
            Some(options),
        )
    }
}

/// What a kind of node means for the map. The grammars' names for nodes do not clash.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    Name,
    Function,
    Type,
    /// A type only where it has a body, as in C.
    Record,
    /// A definition only outside a function.
    Value,
    /// A function with no name.
    Closure,
    /// It has no names in it.
    Text,
    Other,
}

impl Role {
    pub(crate) fn of(kind: &str) -> Self {
        match kind {
            "identifier"
            | "type_identifier"
            | "field_identifier"
            | "property_identifier"
            | "private_property_identifier"
            | "shorthand_property_identifier"
            | "shorthand_property_identifier_pattern"
            | "namespace_identifier" => Self::Name,
            "function_item"
            | "function_signature_item"
            | "macro_definition"
            | "function_definition"
            | "function_declaration"
            | "generator_function_declaration"
            | "method_definition"
            | "method_signature"
            | "abstract_method_signature"
            | "function_signature"
            | "method_declaration"
            | "method_elem"
            | "local_function_statement"
            | "preproc_function_def" => Self::Function,
            "struct_item"
            | "enum_item"
            | "union_item"
            | "trait_item"
            | "type_item"
            | "mod_item"
            | "class_definition"
            | "class_declaration"
            | "abstract_class_declaration"
            | "interface_declaration"
            | "type_alias_declaration"
            | "enum_declaration"
            | "type_spec"
            | "type_alias"
            | "record_declaration"
            | "struct_declaration"
            | "annotation_type_declaration"
            | "delegate_declaration"
            | "type_definition"
            | "alias_declaration"
            | "internal_module"
            | "namespace_definition"
            | "concept_definition"
            | "type_alias_statement"
            | "associated_type" => Self::Type,
            "struct_specifier" | "class_specifier" | "enum_specifier" | "union_specifier" => {
                Self::Record
            }
            "const_item"
            | "static_item"
            | "enum_variant"
            | "assignment"
            | "variable_declarator"
            | "public_field_definition"
            | "field_definition"
            | "const_spec"
            | "var_spec"
            | "enum_constant"
            | "enum_member_declaration"
            | "property_declaration"
            | "enumerator"
            | "preproc_def"
            | "init_declarator"
            | "declaration"
            | "enum_body"
            | "enum_assignment"
            | "property_signature"
            | "pair"
            | "formal_parameter"
            | "parameter"
            | "assignment_expression" => Self::Value,
            "arrow_function"
            | "function_expression"
            | "func_literal"
            | "lambda"
            | "lambda_expression"
            | "closure_expression"
            | "constructor_declaration" => Self::Closure,
            "comment"
            | "line_comment"
            | "block_comment"
            | "string_literal"
            | "string_content"
            | "interpreted_string_literal" => Self::Text,
            _ => Self::Other,
        }
    }
}
