//! HTTP routes. Each file is read into facts about its routers, and those are then joined across files.

mod calls;
mod imports;
mod read;
mod resolve;

use std::collections::HashMap;

use crewbook_folder::pattern;
use serde::{Deserialize, Serialize};

pub(crate) use self::resolve::resolve;
use crate::language::Language;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Route {
    /// As the framework writes it.
    pub path: String,
    /// `ANY` where it takes every one.
    pub method: String,
    pub file: String,
    pub line: usize,
}

impl Route {
    /// How well a request's path fits: higher is better. A prefix that is not in the code may come before it.
    pub fn fit(&self, request: &str) -> Option<usize> {
        let parts = |path: &str| {
            path.split('/').filter(|part| !part.is_empty()).map(str::to_owned).collect::<Vec<_>>()
        };
        let (mut own, asked) = (parts(&self.path), parts(request));
        own.pop_if(|last| last == "{$}");
        while own.len() > asked.len() && own.pop_if(|last| last.ends_with('?')).is_some() {}
        // In net/http a final slash takes all that is below it.
        let is_subtree = self.file.ends_with(".go") && self.path.ends_with('/');
        let is_open = |part: &str| part.contains(['{', '<', '*']) || part.starts_with(':');
        let takes_rest = own.last().is_some_and(|last| {
            is_subtree
                || last.contains('*')
                || last.contains("...")
                || last.contains(":path")
                || last.contains("path:")
        });
        let fits_from = |start: usize| {
            let rest = &asked[start..];
            let fits = (rest.len() == own.len() || (takes_rest && rest.len() > own.len()))
                && own.iter().zip(rest).all(|(own, asked)| own == asked || is_open(own));
            let exact = own.iter().zip(rest).filter(|(own, asked)| own == asked).count();
            (fits && (start == 0 || exact > 0))
                .then(|| if start == 0 { 1000 } else { 0 } + 2 * exact + usize::from(!takes_rest))
        };
        (0..=asked.len().min(3)).find_map(fits_from)
    }
}

/// A look that spares most files a second parse.
pub(crate) fn may_be_in(language: Language, source: &str) -> bool {
    match language {
        Language::Python => pattern!(
            r"include_router|register_blueprint|add_url_rule|add_api_route",
            r"|(?m-u:^\s*@[\w.]+\.(?:get|post|put|patch|delete|head|options|route",
            r"|api_route|websocket)\()"
        )
        .is_match(source),
        Language::JavaScript | Language::TypeScript => pattern!(
            r"express|(?-u:(?:[aA]pp|[rR]outer|[sS]erver)\.(?:get|post|put|patch|delete",
            r"|all|use|route)\()"
        )
        .is_match(source),
        Language::Go => pattern!(r"net/http|go-chi/|gin-gonic/").is_match(source),
        Language::Rust => source.contains("Router"),
        _ => false,
    }
}

/// An expression, as far as routes care.
#[derive(Debug, Clone, PartialEq)]
enum Term {
    Text(String),
    /// A dotted name, and the functions that it is used in.
    Name {
        scope: String,
        path: Vec<String>,
    },
    /// A module as it is written, and a name in it.
    Import {
        module: String,
        path: Vec<String>,
    },
    /// Pieces of text, one after another.
    Joined(Vec<Term>),
    /// Any of these.
    Several(Vec<Term>),
    /// Its place among the file's routers.
    Router(usize),
    Unknown,
}

/// A router that is made in the file, or given to one of its functions.
#[derive(Debug)]
struct Router {
    prefix: Option<Term>,
    /// It may set the prefix itself.
    class: Term,
}

#[derive(Debug)]
struct Mount {
    parent: Term,
    child: Term,
    prefix: Term,
    /// Flask's prefix takes the place of the blueprint's own.
    replaces: bool,
}

#[derive(Debug)]
struct Handler {
    router: Term,
    methods: Vec<String>,
    /// A list of methods, or a view that has some. It takes the place of `methods` if it can be followed.
    listed: Term,
    path: Term,
    line: usize,
    /// Whether only a router could have been meant. `client.get("/x", …)` may be a request.
    is_certain: bool,
}

#[derive(Debug, Default)]
struct Facts {
    /// By `scope/name`. A function stands for what it returns.
    bindings: HashMap<String, Term>,
    routers: Vec<Router>,
    mounts: Vec<Mount>,
    handlers: Vec<Handler>,
}
