//! The calls with which FastAPI, Flask, Express, net/http, chi, gin and axum declare routes.

use crewbook_folder::pattern;
use tree_sitter::Node;

use super::read::{Reading, children, field};
use super::{Handler, Mount, Term};
use crate::language::Language;

pub(super) const METHODS: [&str; 8] =
    ["get", "post", "put", "patch", "delete", "head", "options", "trace"];

struct Call<'t> {
    /// In lower case.
    name: String,
    /// What it is a method of.
    receiver: Term,
    arguments: Vec<Node<'t>>,
    keywords: Vec<Node<'t>>,
    line: usize,
}

pub(super) fn method(name: &str) -> Option<String> {
    match name {
        "all" | "any" => Some("ANY".to_owned()),
        _ => METHODS.contains(&name).then(|| name.to_uppercase()),
    }
}

impl Reading<'_> {
    pub(super) fn call(&mut self, node: Node) -> Option<Term> {
        let callee = field(node, &["function", "constructor"])?;
        let callee = field(callee, &["function"])
            .filter(|_| callee.kind() == "generic_function")
            .unwrap_or(callee);
        let last = field(callee, &["attribute", "property", "field", "name"]).unwrap_or(callee);
        let listed = field(node, &["arguments"]).map(children).unwrap_or_default();
        let (keywords, arguments) =
            listed.into_iter().partition(|argument| argument.kind() == "keyword_argument");
        let receiver = field(callee, &["object", "operand", "value"])
            .map_or(Term::Unknown, |receiver| self.term(receiver));
        let call = Call {
            name: self.text(last).to_lowercase(),
            receiver,
            arguments,
            keywords,
            line: last.start_position().row + 1,
        };

        let prefix = self.keyword(&call, &["prefix", "url_prefix"]);
        if call.name == "require" {
            return Some(Term::Import {
                module: self.text(*call.arguments.first()?).trim_matches(['"', '\'']).to_owned(),
                path: vec!["default".to_owned()],
            });
        } else if call.name == "__init__" {
            // A subclass that sets its own prefix.
            self.facts.bindings.extend(prefix.map(|prefix| {
                (format!("{}/#prefix", self.scope.trim_end_matches("/__init__")), prefix)
            }));
            return None;
        } else if let Some(term) = self.declaration(&call, node) {
            return Some(term);
        }
        // Only a plain name is read a second time, so that a chain declares nothing twice.
        let is_plain = !self.text(callee).contains('(');
        let function = if is_plain {
            self.term(callee)
        } else {
            Term::Name {
                scope: String::new(),
                path: vec![".".to_owned(), self.text(last).to_owned()],
            }
        };
        let is_maker = pattern!(
            r"(^|\.)([A-Z]\w*)?(Router|Blueprint)$",
            r"|(^|\.)(FastAPI|Flask|express|New(ServeMux|Mux))$",
            r"|^(chi\.NewRouter|gin\.(Default|New))$|Router(::<.*>)?::(new|default)$"
        )
        .is_match(self.text(callee));
        let is_own_function = matches!(self.language, Language::Go)
            && !self.text(callee).starts_with("chi.")
            && call.name.ends_with("router");
        if (is_maker && !is_own_function) || (self.language == Language::Python && prefix.is_some())
        {
            return Some(self.new_router(prefix, function));
        }
        for (at, argument) in call.arguments.iter().enumerate() {
            let (parent, mut parameter) = (self.term(*argument), function.clone());
            if let (
                Term::Router(_) | Term::Name { .. },
                Term::Name { path, .. } | Term::Import { path, .. },
            ) = (&parent, &mut parameter)
                && self.is_router(&parent)
            {
                path.push(format!("#{at}"));
                self.mount(parent, parameter, Term::Text(String::new()));
            }
        }
        // Such as `.layer(…)` and `.With(…)`.
        Some(
            if self.is_router(&call.receiver)
                || (self.language == Language::Rust && call.receiver != Term::Unknown)
            {
                call.receiver
            } else {
                function
            },
        )
    }

    /// `None` if the call declares nothing. Its arguments are then still unread.
    fn declaration(&mut self, call: &Call, node: Node) -> Option<Term> {
        let (first, count) = (call.arguments.first().copied(), call.arguments.len());
        let is_decorator = node.parent().is_some_and(|parent| parent.kind() == "decorator");
        let router = Some(call.receiver.clone()).filter(|receiver| *receiver != Term::Unknown)?;
        match (self.language, call.name.as_str()) {
            (Language::Python, "route" | "api_route" | "add_api_route" | "add_url_rule") => {
                self.handle(call, first, vec!["GET".to_owned()], true)
            }
            (Language::Python, "websocket") if is_decorator => {
                self.handle(call, first, vec!["WEBSOCKET".to_owned()], true)
            }
            (Language::Python, "include_router" | "register_blueprint") => {
                let (child, prefix) = (
                    first.map(|child| self.term(child)).or(self.keyword(call, &["router"]))?,
                    self.keyword(call, &["prefix", "url_prefix"]),
                );
                let replaces = call.name == "register_blueprint" && prefix.is_some();
                self.facts.mounts.push(Mount {
                    parent: router.clone(),
                    child,
                    prefix: prefix.unwrap_or(Term::Text(String::new())),
                    replaces,
                });
            }
            (Language::Python, name) => {
                self.handle(call, first, vec![method(name).filter(|_| is_decorator)?], true)
            }

            (Language::Rust, "route" | "route_service") if count == 2 => {
                let methods = self.methods_of_chain(call.arguments[1]);
                self.handle(
                    call,
                    first,
                    if methods.is_empty() { vec!["ANY".to_owned()] } else { methods },
                    true,
                );
            }
            (Language::Rust, "nest" | "merge")
            | (Language::Go, "mount")
            | (Language::JavaScript | Language::TypeScript, "use") => {
                let mut terms: Vec<Term> =
                    call.arguments.iter().map(|argument| self.term(*argument)).collect();
                let prefix = if count > 1
                    && !self.is_router(&terms[0])
                    && first?.kind() != "call_expression"
                {
                    terms.remove(0)
                } else {
                    Term::Text(String::new())
                };
                self.mount(router.clone(), Term::Several(terms), prefix);
            }
            (Language::Rust, _) => return None,

            (Language::Go, "handle" | "handlefunc" | "method" | "methodfunc") if count >= 2 => {
                match (self.stripping(call.arguments[count - 1]), methods_in(self.text(first?))) {
                    (Some([prefix, child]), _) => {
                        let (prefix, child) = (self.term(prefix), self.term(child));
                        self.mount(router.clone(), child, prefix);
                    }
                    (None, methods) if count > 2 => {
                        self.handle(call, Some(call.arguments[1]), methods, true)
                    }
                    (None, _) => self.handle(call, first, vec!["ANY".to_owned()], true),
                }
            }
            (Language::Go, "match") if count > 2 => {
                self.handle(call, Some(call.arguments[1]), methods_in(self.text(first?)), false)
            }
            (_, "group" | "route") if count > 0 => {
                let body = call.arguments.last().filter(|last| last.kind() == "func_literal");
                let prefix = if count == 1 && body.is_some() {
                    Term::Text(String::new())
                } else {
                    self.term(first?)
                };
                let child = self.new_router(None, Term::Unknown);
                self.mount(router, child.clone(), prefix);
                match (
                    body,
                    call.arguments
                        .get(1)
                        .filter(|_| call.name == "route")
                        .map(|named| (named, self.text(*named))),
                ) {
                    (Some(body), _) => {
                        _ = self.function(
                            *body,
                            &format!("fn{}", body.start_byte()),
                            Some(child.clone()),
                        )
                    }
                    (None, Some((_, name))) => {
                        let path = name.split('.').chain(["#0"]).map(str::to_owned).collect();
                        self.mount(
                            child.clone(),
                            Term::Name { scope: self.scope.clone(), path },
                            Term::Text(String::new()),
                        );
                    }
                    _ => {}
                }
                return Some(child);
            }
            // `router.route("/x").get(handler)` has its path already.
            (_, name)
                if self.text(node).contains(".route(")
                    && matches!(router, Term::Router(_))
                    && !first?.kind().contains("string") =>
            {
                self.handle(call, None, vec![method(name)?], true)
            }
            (_, name) if count >= 2 => {
                let is_usual = |name: &String| pattern!(r"(?i)(app|router|server)$").is_match(name);
                let is_named_so =
                    matches!(&router, Term::Name { path, .. } if path.last().is_some_and(is_usual));
                self.handle(
                    call,
                    first,
                    vec![method(name)?],
                    is_named_so && call.arguments[count - 1].kind() != "object",
                );
            }
            _ => return None,
        }
        Some(router)
    }

    /// In `get(show).delete(remove)`, and not in the handlers' own bodies.
    fn methods_of_chain(&self, chain: Node) -> Vec<String> {
        let callees = std::iter::successors(field(chain, &["function"]), |callee| {
            field(field(*callee, &["value"])?, &["function"])
        });
        let names = callees.map(|callee| field(callee, &["field", "name"]).unwrap_or(callee));
        names.filter_map(|name| method(self.text(name).trim_end_matches("_service"))).collect()
    }

    /// The arguments of `http.StripPrefix`, under whatever middleware.
    fn stripping<'t>(&self, mut handler: Node<'t>) -> Option<[Node<'t>; 2]> {
        loop {
            let arguments = children(field(handler, &["arguments"])?);
            if self.text(handler).starts_with("http.StripPrefix(") {
                let [prefix, child] = arguments.try_into().ok()?;
                let wrapped = field(child, &["arguments"]).and_then(|list| children(list).pop());
                return Some([
                    prefix,
                    wrapped.filter(|inner| self.names_router(*inner)).unwrap_or(child),
                ]);
            }
            handler = *arguments.last()?;
        }
    }

    fn names_router(&self, node: Node) -> bool {
        self.is_router(&Term::Name {
            scope: self.scope.clone(),
            path: vec![self.text(node).to_owned()],
        })
    }

    fn handle(&mut self, call: &Call, path: Option<Node>, methods: Vec<String>, is_certain: bool) {
        let path = path
            .map(|path| self.term(path))
            .or_else(|| self.keyword(call, &["path", "rule"]))
            .unwrap_or(Term::Text(String::new()));
        let listed =
            self.keyword(call, &["methods"]).or_else(|| self.keyword(call, &["view_func"]));
        let listed = listed.unwrap_or(Term::Unknown);
        self.facts.handlers.push(Handler {
            router: call.receiver.clone(),
            methods,
            listed,
            path,
            line: call.line,
            is_certain,
        });
    }

    fn mount(&mut self, parent: Term, child: Term, prefix: Term) {
        self.facts.mounts.push(Mount { parent, child, prefix, replaces: false });
    }

    fn keyword(&mut self, call: &Call, names: &[&str]) -> Option<Term> {
        let named = call.keywords.iter().find(|keyword| {
            field(**keyword, &["name"]).is_some_and(|name| names.contains(&self.text(name)))
        })?;
        Some(self.term(field(*named, &["value"])?))
    }

    /// As far as this file can tell.
    fn is_router(&self, term: &Term) -> bool {
        match term {
            Term::Router(_) => true,
            Term::Name { scope, path } => {
                matches!(self.facts.lookup(scope, path), Some((Term::Router(_), [])))
            }
            _ => false,
        }
    }
}

/// In `["GET", "POST"]` or `http.MethodGet`.
fn methods_in(text: &str) -> Vec<String> {
    text.to_lowercase()
        .split(|c: char| !c.is_alphabetic())
        .filter_map(|word| method(word.trim_start_matches("method")))
        .collect()
}
