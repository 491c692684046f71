//! Following names from file to file, and prefixes from router to router.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use super::calls::method;
use super::read::facts_of;
use super::{Facts, Handler, Mount, Route, Term};
use crate::CodeMap;
use crate::index::source_of;
use crate::language::Language;

/// How many names or mounts are followed in a row. Both can go in circles.
const MAX_HOPS: usize = 12;
const MAX_PREFIXES: usize = 32;

/// A file, and a router's place in it.
type Key = (String, usize);

impl Facts {
    /// What a name's start is bound to, in the innermost scope that has it, and the rest of the name.
    pub(super) fn lookup<'p>(
        &self,
        scope: &str,
        path: &'p [String],
    ) -> Option<(&Term, &'p [String])> {
        let scopes = std::iter::successors(Some(scope), |scope| Some(scope.rsplit_once('/')?.0));
        let bound = |scope: &str| {
            (1..=path.len()).rev().find_map(|length| {
                Some((
                    self.bindings.get(&format!("{scope}/{}", path[..length].join("/")))?,
                    &path[length..],
                ))
            })
        };
        scopes.filter_map(bound).next().or_else(|| self.field(path))
    }

    /// The second part of a name, as a field of whatever object.
    fn field<'p>(&self, path: &'p [String]) -> Option<(&Term, &'p [String])> {
        Some((self.bindings.get(&format!("/.{}", path.get(1)?))?, &path[2..]))
    }

    /// The term, with more of a dotted name after it.
    pub(super) fn extended(&self, term: &Term, rest: &[String]) -> Term {
        let mut term = match term {
            _ if rest.is_empty() => return term.clone(),
            // `new UserRouter().router` is a field of its class.
            Term::Router(at) => {
                self.routers.get(*at).map_or(Term::Unknown, |made| made.class.clone())
            }
            _ => term.clone(),
        };
        let (Term::Name { path, .. } | Term::Import { path, .. }) = &mut term else {
            return Term::Unknown;
        };
        path.extend_from_slice(rest);
        term
    }
}

struct Resolver<'a> {
    map: &'a CodeMap,
    /// A file is read when a name first leads to it.
    files: RefCell<HashMap<String, Rc<Facts>>>,
    /// Each router's parents, with the prefix and whether that replaces its own.
    mounts: HashMap<Key, Vec<(Option<Key>, String, bool)>>,
}

pub(crate) fn resolve(map: &CodeMap, files: &[String]) -> Vec<Route> {
    let mut resolver = Resolver { map, files: RefCell::default(), mounts: HashMap::new() };
    for file in files {
        for mount in &resolver.facts(file).mounts {
            resolver.mount(file, mount);
        }
    }
    let mut routes = BTreeSet::new();
    for file in files {
        for handler in &resolver.facts(file).handlers {
            for path in resolver.texts(file, &handler.path) {
                routes.extend(resolver.routes(file, handler, &path));
            }
        }
    }
    let mut routes: Vec<Route> = routes.into_iter().collect();
    routes.sort_by_cached_key(|route| crate::is_aside(&route.file));
    routes
}

fn joined(start: &str, end: &str) -> String {
    if end.is_empty() {
        start.to_owned()
    } else {
        format!("{}/{}", start.trim_end_matches('/'), end.trim_start_matches('/'))
    }
}

impl Resolver<'_> {
    fn mount(&mut self, file: &str, mount: &Mount) {
        let (parent, mut prefixes) =
            (self.routers(file, &mount.parent).pop(), self.texts(file, &mount.prefix));
        prefixes.extend(prefixes.is_empty().then(String::new));
        for child in self.routers(file, &mount.child) {
            if Some(&child) != parent.as_ref() {
                let above =
                    prefixes.iter().map(|prefix| (parent.clone(), prefix.clone(), mount.replaces));
                self.mounts.entry(child).or_default().extend(above);
            }
        }
    }

    /// One for each method, and each way to the handler's router.
    fn routes(&self, file: &str, handler: &Handler, written: &str) -> Vec<Route> {
        let router = self.routers(file, &handler.router).pop();
        let listed = self.texts(file, &handler.listed);
        let listed: Vec<String> =
            listed.iter().filter_map(|name| method(&name.to_lowercase())).collect();
        // Go's own patterns may start with the method.
        let (methods, path) = match written.split_once(' ') {
            Some((method, path)) => (vec![method.to_owned()], path.trim()),
            None if listed.is_empty() => (handler.methods.clone(), written),
            None => (listed, written),
        };
        let is_path = path.starts_with(['/', '*'])
            || (router.is_some() && (path.is_empty() || file.ends_with(".go")));
        if !is_path || (!handler.is_certain && router.is_none()) {
            return Vec::new();
        }
        // Only Python's frameworks tell `/users/` from `/users`.
        let path = if path == "/" && !file.ends_with(".py") { "" } else { path };
        let under = |prefix: String| {
            let path = joined(&prefix, path);
            methods.iter().map(move |method| Route {
                method: method.clone(),
                path: if path.is_empty() { "/".to_owned() } else { path.clone() },
                file: file.to_owned(),
                line: handler.line,
            })
        };
        self.prefixes(router.as_ref(), 0).into_iter().flat_map(under).collect()
    }

    fn facts(&self, file: &str) -> Rc<Facts> {
        let read = || {
            Language::of(file)
                .zip(source_of(&self.map.project, file).ok())
                .map(|(language, source)| facts_of(language, &source))
                .unwrap_or_default()
                .into()
        };
        Rc::clone(self.files.borrow_mut().entry(file.to_owned()).or_insert_with(read))
    }

    fn prefixes(&self, router: Option<&Key>, hops: usize) -> BTreeSet<String> {
        let Some(key @ (file, at)) = router.filter(|_| hops < MAX_HOPS) else {
            return [String::new()].into();
        };
        let facts = self.facts(file);
        let Some(made) = facts.routers.get(*at) else { return BTreeSet::new() };
        let own = self
            .text(
                file,
                made.prefix
                    .as_ref()
                    .unwrap_or(&facts.extended(&made.class, &["#prefix".to_owned()])),
                0,
            )
            .unwrap_or_default();
        let Some(mounts) = self.mounts.get(key) else { return [own].into() };
        let own = &own;
        let through = |(parent, prefix, replaces): &(Option<Key>, String, bool)| {
            let below = joined(prefix, if *replaces { "" } else { own });
            self.prefixes(parent.as_ref(), hops + 1)
                .into_iter()
                .map(move |above| joined(&above, &below))
        };
        mounts.iter().flat_map(through).take(MAX_PREFIXES).collect()
    }

    fn routers(&self, file: &str, term: &Term) -> Vec<Key> {
        self.values(file, term, 0)
            .into_iter()
            .filter_map(
                |(file, value)| if let Term::Router(at) = value { Some((file, at)) } else { None },
            )
            .collect()
    }

    /// Each text of a list, or the one text.
    fn texts(&self, file: &str, term: &Term) -> Vec<String> {
        let values = self.values(file, term, 0).into_iter().take(MAX_PREFIXES);
        values.filter_map(|(file, value)| self.text(&file, &value, 0)).collect()
    }

    fn text(&self, file: &str, term: &Term, hops: usize) -> Option<String> {
        match self.values(file, term, hops).into_iter().next()? {
            (_, Term::Text(text)) => Some(text),
            (file, Term::Joined(pieces)) => {
                pieces.iter().map(|piece| self.text(&file, piece, hops + 1)).collect()
            }
            _ => None,
        }
    }

    /// What a term comes to, each value with its file.
    fn values(&self, file: &str, term: &Term, hops: usize) -> Vec<(String, Term)> {
        match term {
            _ if hops > MAX_HOPS => Vec::new(),
            Term::Several(terms) => {
                terms.iter().flat_map(|term| self.values(file, term, hops + 1)).collect()
            }
            Term::Name { scope, path } => {
                let facts = self.facts(file);
                let (nearest, field) = (facts.lookup(scope, path), facts.field(path));
                [nearest, field.filter(|_| field != nearest)]
                    .into_iter()
                    .flatten()
                    .map(|(term, rest)| self.values(file, &facts.extended(term, rest), hops + 1))
                    .find(|found| !found.is_empty())
                    .unwrap_or_else(|| self.by_definition(file, path, hops))
            }
            Term::Import { module, path } => {
                let inside = |(other, path): (String, Vec<String>)| {
                    Some(self.values(&other, &Term::Name { scope: String::new(), path }, hops + 1))
                        .filter(|found| !found.is_empty())
                };
                self.modules(file, module, path).into_iter().find_map(inside).unwrap_or_else(|| {
                    let whole: Vec<String> = module
                        .split(['/', ':', '.'])
                        .map(str::to_owned)
                        .chain(path.iter().cloned())
                        .collect();
                    self.by_definition(file, &whole, hops)
                })
            }
            Term::Unknown => Vec::new(),
            value => vec![(file.to_owned(), value.clone())],
        }
    }

    /// The files that an import may mean, each with the name to look for there.
    fn modules(&self, file: &str, module: &str, path: &[String]) -> Vec<(String, Vec<String>)> {
        let mut folder: Vec<&str> = file.split('/').collect();
        folder.pop();
        let closest = |ends: &[String]| {
            let fits = |known: &&str| {
                ends.iter().any(|end| {
                    known
                        .strip_suffix(end.as_str())
                        .is_some_and(|start| start.is_empty() || start.ends_with('/'))
                })
            };
            self.map
                .paths()
                .filter(fits)
                .max_by_key(|known| (shared(known, file), std::cmp::Reverse(known.len())))
                .map(str::to_owned)
        };
        match Language::of(file) {
            Some(Language::Python) => {
                let ups = module.len() - module.trim_start_matches('.').len();
                folder.truncate(if ups == 0 { 0 } else { (folder.len() + 1).saturating_sub(ups) });
                let parts: Vec<&str> = folder
                    .into_iter()
                    .chain(module.split('.').filter(|part| !part.is_empty()))
                    .chain(path.iter().map(String::as_str))
                    .collect();
                let split = |at: usize| {
                    Some((
                        closest(&[".py", "/__init__.py"].map(|end| parts[..at].join("/") + end))?,
                        parts[at..].iter().map(|part| (*part).to_owned()).collect(),
                    ))
                };
                (1..parts.len()).rev().filter_map(split).collect()
            }
            Some(Language::JavaScript | Language::TypeScript)
                if module.starts_with(['.', '@', '~']) =>
            {
                folder.retain(|_| module.starts_with('.'));
                for part in module
                    .trim_end_matches(".js")
                    .split('/')
                    .filter(|part| !["", ".", "@", "~"].contains(part))
                {
                    if part == ".." { _ = folder.pop() } else { folder.push(part) }
                }
                let ends = ["", ".js", ".ts", ".mjs", ".cjs", "/index.js", "/index.ts"]
                    .map(|end| folder.join("/") + end);
                // `require(…).router` names an export, and no field of the default one.
                let names = [path, path.get(1..).unwrap_or_default()]
                    .into_iter()
                    .filter(|name| !name.is_empty());
                closest(&ends)
                    .into_iter()
                    .flat_map(|other| names.clone().map(move |name| (other.clone(), name.to_vec())))
                    .collect()
            }
            _ => Vec::new(),
        }
    }

    /// For a function of a Go package or a Rust module, a method, or a setting: the definition of that name whose
    /// file or type the rest of the path points to best.
    fn by_definition(&self, file: &str, path: &[String], hops: usize) -> Vec<(String, Term)> {
        let Some(at) = path.iter().rposition(|part| !part.starts_with('#')) else {
            return Vec::new();
        };
        let is_by_package = matches!(Language::of(file), Some(Language::Go | Language::Rust));
        let mut sites = self.map.definitions(&path[at]).unwrap_or_default();
        sites.retain(|site| {
            site.name == path[at]
                && Language::of(&site.file) == Language::of(file)
                && (is_by_package || (at > 0 && !site.within.is_empty()))
        });
        let hints: Vec<String> = path[..at]
            .iter()
            .map(|part| part.to_lowercase())
            .filter(|part| part.len() > 1)
            .collect();
        let fit = |site: &crate::Site| {
            let words = format!("{}/{}", site.file.replace('.', "/"), site.within).to_lowercase();
            let is_named = |hint: &String| {
                words.split('/').any(|word| {
                    word == hint || (word.len() > 3 && hint.contains(word.trim_end_matches('s')))
                })
            };
            (
                hints.last().is_some_and(is_named),
                hints.iter().filter(|hint| is_named(hint)).count(),
                shared(&site.file, file),
            )
        };
        let Some(site) = sites.iter().max_by_key(|site| fit(site)) else { return Vec::new() };
        let facts = self.facts(&site.file);
        let bound = facts
            .lookup(&format!("/{}", site.within), &path[at..])
            .map(|(term, rest)| facts.extended(term, rest));
        // The name may be what led here.
        bound.map(|term| self.values(&site.file, &term, hops + 4)).unwrap_or_default()
    }
}

/// How much of their start two paths share.
fn shared(one: &str, other: &str) -> usize {
    one.split('/').zip(other.split('/')).take_while(|(one, other)| one == other).count()
}
