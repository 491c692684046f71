//! The names that a file takes from others, and gives to them.

use tree_sitter::Node;

use super::Term;
use super::read::{Reading, children, field};
use crate::language::Language;

impl Reading<'_> {
    pub(super) fn import(&mut self, node: Node) -> Option<Term> {
        match self.language {
            Language::Python => self.in_python(node),
            Language::Rust => self.in_rust(field(node, &["argument"])?, &[]),
            Language::Go => {
                let module = self.text(field(node, &["path"])?).trim_matches('"').to_owned();
                let name = field(node, &["name"])
                    .map_or(module.rsplit('/').next()?, |name| self.text(name))
                    .to_owned();
                self.bind(&name, Term::Import { module, path: Vec::new() });
            }
            _ => _ = self.in_javascript(node),
        }
        None
    }

    fn in_python(&mut self, node: Node) {
        let from = field(node, &["module_name"]).map(|module| self.text(module));
        for imported in node.children_by_field_name("name", &mut node.walk()).collect::<Vec<_>>() {
            let (name, alias) = (
                self.text(field(imported, &["name"]).unwrap_or(imported)),
                field(imported, &["alias"]).map(|alias| self.text(alias)),
            );
            let top = name.split('.').next().unwrap_or(name);
            let term = match from {
                Some(module) => {
                    Term::Import { module: module.to_owned(), path: vec![name.to_owned()] }
                }
                None => Term::Import {
                    module: if alias.is_some() { name } else { top }.to_owned(),
                    path: Vec::new(),
                },
            };
            self.bind(alias.unwrap_or(top), term);
        }
    }

    fn in_rust(&mut self, node: Node, outer: &[String]) {
        let whole = |node: Node| {
            outer
                .iter()
                .cloned()
                .chain(self.text(node).split("::").map(str::to_owned))
                .filter(|part| part != "self")
                .collect::<Vec<_>>()
        };
        let mut path = whole(
            field(node, &["path"]).filter(|_| node.kind() != "scoped_identifier").unwrap_or(node),
        );
        match node.kind() {
            "use_list" => children(node).into_iter().for_each(|child| self.in_rust(child, outer)),
            "scoped_use_list" => {
                field(node, &["list"]).into_iter().for_each(|list| self.in_rust(list, &path))
            }
            _ => {
                let Some(last) = path.pop() else { return };
                let name = field(node, &["alias"])
                    .map_or(last.clone(), |alias| self.text(alias).to_owned());
                self.bind(&name, Term::Import { module: path.join("::"), path: vec![last] });
            }
        }
    }

    fn in_javascript(&mut self, node: Node) -> Option<()> {
        let module = field(node, &["source"])
            .map(|source| self.text(source).trim_matches(['"', '\'']).to_owned());
        let named = |name: &str| match &module {
            Some(module) => Term::Import { module: module.clone(), path: vec![name.to_owned()] },
            None => Term::Name { scope: String::new(), path: vec![name.to_owned()] },
        };
        if let Some(exported) = field(node, &["value", "declaration"]) {
            let term = self.term(exported);
            return self
                .text(node)
                .starts_with("export default")
                .then(|| self.bind("default", term));
        }
        let mut open = children(node);
        while let Some(part) = open.pop() {
            match part.kind() {
                "identifier" => self.bind(self.text(part), named("default")),
                "namespace_import" => self.bind(
                    self.text(part.named_child(0)?),
                    Term::Import { module: module.clone()?, path: Vec::new() },
                ),
                "import_specifier" | "export_specifier" => self.bind(
                    self.text(field(part, &["alias", "name"])?),
                    named(self.text(field(part, &["name"])?)),
                ),
                _ => open.extend(children(part)),
            }
        }
        None
    }

    /// `const { a, b: c } = require("…")`.
    pub(super) fn unpack(&mut self, pattern: Node, value: &Term) {
        let Term::Import { module, .. } = value else { return };
        for part in children(pattern) {
            let [key, name] =
                ["key", "value"].map(|name| self.text(field(part, &[name]).unwrap_or(part)));
            self.bind(name, Term::Import { module: module.clone(), path: vec![key.to_owned()] });
        }
    }
}
