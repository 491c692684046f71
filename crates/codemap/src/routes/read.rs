//! One file's syntax, as terms. The four languages differ mostly in what they call their nodes.

use tree_sitter::{Node, Parser};

use super::calls::METHODS;
use super::{Facts, Router, Term};
use crate::language::Language;
use crate::symbols::owner_of;

/// How deep the syntax is followed, which bounds the stack.
const MAX_DEPTH: usize = 400;

pub(super) struct Reading<'a> {
    pub(super) language: Language,
    pub(super) source: &'a str,
    pub(super) facts: Facts,
    /// The functions and classes that it is in, each after a slash.
    pub(super) scope: String,
    depth: usize,
}

pub(super) fn facts_of(language: Language, source: &str) -> Facts {
    let mut reading =
        Reading { language, source, facts: Facts::default(), scope: String::new(), depth: 0 };
    language.parse(&mut Parser::new(), source).map(|tree| reading.term(tree.root_node()));
    reading.facts
}

pub(super) fn children(node: Node) -> Vec<Node> {
    node.named_children(&mut node.walk())
        .filter(|child| !child.kind().contains("comment"))
        .collect()
}

pub(super) fn field<'t>(node: Node<'t>, names: &[&str]) -> Option<Node<'t>> {
    names.iter().find_map(|name| node.child_by_field_name(name))
}

impl<'a> Reading<'a> {
    pub(super) fn text(&self, node: Node) -> &'a str {
        self.source.get(node.byte_range()).unwrap_or_default()
    }

    pub(super) fn bind(&mut self, name: &str, term: Term) {
        if term != Term::Unknown {
            self.facts.bindings.entry(format!("{}/{name}", self.scope)).or_insert(term);
        }
    }

    pub(super) fn new_router(&mut self, prefix: Option<Term>, class: Term) -> Term {
        self.facts.routers.push(Router { prefix, class });
        Term::Router(self.facts.routers.len() - 1)
    }

    /// Also notes whatever the node and those below it declare.
    pub(super) fn term(&mut self, node: Node) -> Term {
        if self.depth == MAX_DEPTH {
            return Term::Unknown;
        }
        self.depth += 1;
        let term = self.read(node).unwrap_or(Term::Unknown);
        self.depth -= 1;
        term
    }

    fn terms(&mut self, node: Node) -> Vec<Term> {
        children(node).into_iter().map(|child| self.term(child)).collect()
    }

    fn read(&mut self, node: Node) -> Option<Term> {
        match node.kind() {
            "identifier"
            | "this"
            | "self"
            | "shorthand_property_identifier"
            | "crate"
            | "super"
            | "type_identifier" => Some(Term::Name {
                scope: self.scope.clone(),
                path: vec![self.text(node).to_owned()],
            }),
            "attribute"
            | "member_expression"
            | "selector_expression"
            | "field_expression"
            | "scoped_identifier" => {
                let last =
                    self.text(field(node, &["attribute", "property", "field", "name"])?).to_owned();
                let object = self.term(field(node, &["object", "operand", "value", "path"])?);
                Some(self.facts.extended(&object, &[last]))
            }
            "composite_literal" => {
                field(node, &["body"]).map(|body| self.term(body));
                Some(self.term(field(node, &["type"])?))
            }
            // Two blocks side by side may use one name.
            "block"
                if self.language == Language::Go && node.parent()?.kind() == "statement_list" =>
            {
                self.within(node, |inner| _ = inner.terms(node));
                None
            }
            "string_content"
            | "string_fragment"
            | "interpreted_string_literal_content"
            | "raw_string_literal_content" => Some(Term::Text(self.text(node).to_owned())),
            "string_start" | "string_end" | "escape_sequence" => Some(Term::Text(String::new())),
            "escape_interpolation" => Some(Term::Text(self.text(node).get(..1)?.to_owned())),
            "string"
            | "template_string"
            | "string_literal"
            | "interpreted_string_literal"
            | "raw_string_literal"
            | "concatenated_string"
            | "binary_operator"
            | "binary_expression" => Some(Term::Joined(self.terms(node))),
            "list" | "tuple" | "set" | "array" | "array_expression" => {
                Some(Term::Several(self.terms(node)))
            }
            "call" | "call_expression" | "new_expression" => self.call(node),
            "assignment"
            | "assignment_expression"
            | "variable_declarator"
            | "short_var_declaration"
            | "assignment_statement"
            | "var_spec"
            | "const_spec"
            | "let_declaration"
            | "const_item"
            | "static_item"
            | "public_field_definition"
            | "field_definition"
            | "pair"
            | "keyed_element" => self.assignment(node),
            "for_statement" | "for_in_statement" if node.child_by_field_name("right").is_some() => {
                let (name, each) =
                    (self.text(field(node, &["left"])?), self.term(field(node, &["right"])?));
                // Two loops may use one name.
                self.within(node, |inner| {
                    inner.bind(name, each);
                    field(node, &["body"]).map(|body| inner.term(body));
                });
                None
            }
            "function_definition"
            | "function_declaration"
            | "method_declaration"
            | "function_item"
            | "class_definition"
            | "class_declaration"
            | "mod_item" => {
                let name = self.text(field(node, &["name"])?);
                let returned = self.function(node, name, None);
                if let Some(owner) =
                    owner_of(node, self.source).filter(|_| self.language == Language::Go)
                {
                    self.bind(&format!("{owner}/{name}"), Term::Several(returned.clone()));
                }
                if node.kind() == "class_definition" {
                    self.bind_view(name);
                }
                self.bind(name, Term::Several(returned));
                Some(Term::Name { scope: self.scope.clone(), path: vec![name.to_owned()] })
            }
            "func_literal" | "arrow_function" | "function_expression" => {
                Some(Term::Several(self.function(node, &format!("fn{}", node.start_byte()), None)))
            }
            "return_statement" | "return_expression" => {
                let returned = self.term(node.named_child(0)?);
                self.bind("return", returned);
                None
            }
            "import_statement"
            | "import_from_statement"
            | "export_statement"
            | "use_declaration"
            | "import_spec" => self.import(node),
            // A block's value is its last part's, and so is that of brackets, `await` and the like.
            _ => self.terms(node).pop(),
        }
    }

    /// Reads in a scope that is the node's own.
    fn within(&mut self, node: Node, read: impl FnOnce(&mut Self)) {
        let outer = self.scope.len();
        self.scope += &format!("/block{}", node.start_byte());
        read(self);
        self.scope.truncate(outer);
    }

    /// Flask's `as_view` takes the methods that its class defines.
    fn bind_view(&mut self, class: &str) {
        let is_defined = |method: &&str| {
            self.facts.bindings.contains_key(&format!("{}/{class}/{method}", self.scope))
        };
        let methods =
            METHODS.into_iter().filter(is_defined).map(|name| Term::Text(name.to_owned()));
        self.bind(&format!("{class}/as_view"), Term::Several(methods.collect()));
    }

    fn assignment(&mut self, node: Node) -> Option<Term> {
        let target = field(node, &["left", "name", "pattern", "property", "key"])?;
        let value = self.term(field(node, &["right", "value"])?);
        if target.kind() == "object_pattern" {
            self.unpack(target, &value);
        }
        let name = self.text(target).trim_start_matches("mut ").split(',').next()?;
        match name.trim_start_matches("module.").split_once('.') {
            _ if name == "module.exports" => self.bind("default", value.clone()),
            Some(("exports", name)) => self.bind(name, value.clone()),
            // An object's field is known by its name throughout the file.
            Some((_, name)) => {
                _ = self.facts.bindings.entry(format!("/.{name}")).or_insert(value.clone())
            }
            None if ["public_field_definition", "field_definition", "keyed_element"]
                .contains(&node.kind()) =>
            {
                _ = self.facts.bindings.entry(format!("/.{name}")).or_insert(value.clone())
            }
            None => self.bind(name, value.clone()),
        }
        Some(value)
    }

    /// Gives what it returns. `given` is its first parameter, where that is known.
    pub(super) fn function(
        &mut self,
        node: Node,
        name: &str,
        mut given: Option<Term>,
    ) -> Vec<Term> {
        let outer = self.scope.clone();
        // Methods of two types may have one name.
        let is_known = self.facts.bindings.contains_key(&format!("{outer}/{name}"));
        self.scope +=
            &if is_known { format!("/{name}{}", node.start_byte()) } else { format!("/{name}") };
        for (at, parameter) in
            field(node, &["parameters"]).map(children).unwrap_or_default().into_iter().enumerate()
        {
            let takes_router = crewbook_folder::pattern!(
                r"Router|ServeMux|gin\.(Engine|IRoutes)|Mux\b",
                r"|FastAPI|Flask|Express\b|^(app|router)\b"
            )
            .is_match(self.text(parameter));
            let name = self.text(
                field(parameter, &["name", "pattern"])
                    .or(parameter.named_child(0))
                    .unwrap_or(parameter),
            );
            if let Some(router) =
                given.take().or_else(|| takes_router.then(|| self.new_router(None, Term::Unknown)))
            {
                self.bind(&format!("#{at}"), router.clone());
                self.bind(name, router);
            }
        }
        let last = field(node, &["body"])
            .map(|body| self.term(body))
            .filter(|_| self.language == Language::Rust);
        let returned = self.facts.bindings.get(&format!("{}/return", self.scope)).cloned();
        self.scope = outer;
        returned.into_iter().chain(last).collect()
    }
}
