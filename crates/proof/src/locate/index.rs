//! From the name that a runner gives a test to its definition, on either side of a change.

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::ops::Range;
use std::rc::Rc;

use crewbook_folder::RelPath;

use super::outline::{Definition, Outline};
use crate::tokens::{Language, Token};
use crate::{Change, Changed, Content, TestId};

/// One side of a change. Each file is read once, and only if it is asked for.
pub(crate) struct Index<'a> {
    change: &'a Change,
    side: fn(&Changed) -> &Content,
    outlines: RefCell<HashMap<String, Option<Rc<Outline>>>>,
    suites: RefCell<HashMap<(String, Reach), Outlines>>,
    paths: OnceCell<Vec<String>>,
}

type Outlines = Rc<[Rc<Outline>]>;

/// Which files are searched for a test whose suite is not a file.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Reach {
    Changed,
    All,
}

/// A test's definition.
#[derive(Clone)]
pub(crate) struct Found {
    pub(crate) outline: Rc<Outline>,
    at: usize,
    /// What tells it from the other tests of that definition. Empty if it is the only one.
    pub(super) case: String,
}

impl Found {
    pub(crate) fn definition(&self) -> &Definition {
        &self.outline.definitions[self.at]
    }

    pub(super) fn line(&self) -> usize {
        self.outline.tokens[self.definition().name_at].line
    }

    /// Its tokens, and then those of each table that it uses.
    pub(crate) fn parts(&self) -> Vec<Range<usize>> {
        let definition = self.definition();
        let mut whole = definition.whole.clone();
        if self.outline.language == Language::Script && definition.name.contains(['%', '$']) {
            // The loop that makes its cases comes between it and the definition before.
            let earlier = self.outline.definitions[..self.at].iter();
            let ends = earlier.map(|other| {
                if other.whole.end <= whole.start { other.whole.end } else { other.body.start }
            });
            whole.start = ends.max().unwrap_or(0).min(whole.start);
        }
        [vec![whole.clone()], self.outline.tables_of(whole)].concat()
    }

    pub(super) fn body(&self) -> &[Token] {
        &self.outline.tokens[self.definition().body.clone()]
    }
}

/// A project with more files than this is searched only in part.
const MAX_FILES: usize = 20_000;

impl<'a> Index<'a> {
    pub(crate) fn of_base(change: &'a Change) -> Self {
        Self::new(change, |file| &file.before)
    }

    pub(crate) fn of_result(change: &'a Change) -> Self {
        Self::new(change, |file| &file.after)
    }

    fn new(change: &'a Change, side: fn(&Changed) -> &Content) -> Self {
        Self {
            change,
            side,
            outlines: RefCell::default(),
            suites: RefCell::default(),
            paths: OnceCell::new(),
        }
    }

    pub(crate) fn find(&self, test: &TestId) -> Option<Found> {
        let best = |reach| {
            let files = self.files_of(&test.suite, reach);
            files.iter().filter_map(|outline| search(outline, test)).max_by_key(|(fit, _)| *fit)
        };
        let sure = best(Reach::Changed).filter(|(fit, _)| fit.is_in_place);
        sure.or_else(|| best(Reach::All)).map(|(_, found)| found)
    }

    pub(crate) fn outline(&self, path: &str) -> Option<Rc<Outline>> {
        let read = || Some(Rc::new(Outline::new(path, self.text(path)?)));
        self.outlines.borrow_mut().entry(path.to_owned()).or_insert_with(read).clone()
    }

    pub(crate) fn text(&self, path: &str) -> Option<String> {
        let path = RelPath::try_from(path.to_owned()).ok()?;
        let text = |content: &Content| {
            matches!(content, Content::File { .. }).then(|| content.text().into_owned())
        };
        match self.change.files.iter().find(|file| file.path == path) {
            Some(file) => text((self.side)(file)),
            None => text(&Content::at(&self.change.root.join(path))),
        }
    }

    /// The project's files, on either side.
    pub(crate) fn paths(&self) -> &[String] {
        self.paths.get_or_init(|| {
            let root = &self.change.root;
            let walk = ignore::WalkBuilder::new(root)
                .require_git(false)
                .parents(false)
                .git_global(false)
                .filter_entry(|entry| {
                    !matches!(
                        entry.file_name().to_str(),
                        Some("node_modules" | "target" | "vendor")
                    )
                })
                .build();
            let files =
                walk.flatten().filter(|entry| entry.file_type().is_some_and(|kind| kind.is_file()));
            let mut paths: Vec<String> = files
                .take(MAX_FILES)
                .filter_map(|entry| {
                    Some(entry.path().strip_prefix(root).ok()?.to_str()?.to_owned())
                })
                .chain(self.changed().map(str::to_owned))
                .collect();
            paths.sort();
            paths.dedup();
            paths
        })
    }

    fn changed(&self) -> impl Iterator<Item = &str> {
        self.change.files.iter().map(|file| file.path.as_str())
    }

    /// The files that could define the tests of `suite`.
    fn files_of(&self, suite: &str, reach: Reach) -> Outlines {
        let gather = || {
            let is_file = matches!(
                Language::of(suite),
                Language::Python | Language::Script | Language::Hashes
            );
            if let Some(outline) = is_file.then(|| self.outline(suite)).flatten() {
                return Rc::from([outline]);
            }
            let paths = match reach {
                Reach::Changed => Vec::from_iter(self.changed()),
                Reach::All => Vec::from_iter(self.paths().iter().map(String::as_str)),
            };
            let could_hold = |path: &&str| match Language::of(path) {
                Language::Go => {
                    path.ends_with("_test.go")
                        && (suite.is_empty() || is_package(suite, path) || !path.contains('/'))
                }
                // The runner started in a folder below the project's.
                _ if is_file => {
                    path.strip_suffix(suite).is_some_and(|folder| folder.ends_with('/'))
                }
                Language::Rust => self.text(path).is_some_and(|text| text.contains("test")),
                language => {
                    language.is_code()
                        && (path.to_lowercase().contains("test") || path.contains("spec"))
                }
            };
            paths.into_iter().filter(could_hold).filter_map(|path| self.outline(path)).collect()
        };
        self.suites.borrow_mut().entry((suite.to_owned(), reach)).or_insert_with(gather).clone()
    }
}

/// Whether the folder of `path` could be the Go package `suite`. Its module's own name is not known.
fn is_package(suite: &str, path: &str) -> bool {
    path.rsplit_once('/')
        .is_some_and(|(folder, _)| folder.rsplit('/').next() == suite.rsplit('/').next())
}

/// How well a definition matches a test's name. The greatest is the best.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Fit {
    /// Its file is where the name and the suite say that it is.
    is_in_place: bool,
    /// How many of the groups around it are in the name, less those that are not.
    groups: isize,
    /// How many parts of its path are in the suite.
    folders: usize,
}

fn search(outline: &Rc<Outline>, test: &TestId) -> Option<(Fit, Found)> {
    let name = test.name.as_str();
    let (candidates, case) = match outline.language {
        Language::Script | Language::Hashes => by_title(outline, name),
        _ => by_identifier(outline, name),
    };
    let is_in_place = match outline.language {
        Language::Go => is_package(&test.suite, &outline.path) || !outline.path.contains('/'),
        Language::Rust => {
            let module =
                outline.path.trim_end_matches(".rs").trim_end_matches("/mod").rsplit('/').next()?;
            name.split("::").any(|part| part == module) || test.suite.contains(module)
        }
        _ => true,
    };
    let folders = outline.path.split('/').filter(|part| test.suite.contains(part)).count();
    let fits = candidates.into_iter().rev().map(|at| {
        let has =
            |group: &Definition| name.split([':', '.', '>']).any(|part| part.trim() == group.name);
        let score = |group: &Definition| {
            if has(group) {
                2
            } else if name.contains(&group.name) {
                1
            } else {
                -1
            }
        };
        (Fit { is_in_place, groups: outline.lineage(at).skip(1).map(score).sum(), folders }, at)
    });
    let (fit, at) = fits.max_by_key(|(fit, _)| *fit)?;
    Some((fit, Found { outline: outline.clone(), at, case: case.to_owned() }))
}

/// The functions that `name` could mean, and the case that follows.
fn by_identifier<'n>(outline: &Outline, name: &'n str) -> (Vec<usize>, &'n str) {
    let (function, case) = name.split_at(name.find(['[', '/', '(', ' ']).unwrap_or(name.len()));
    let mut parts = function.rsplit([':', '.']).filter(|part| !part.is_empty());
    let last = parts.next().unwrap_or_default();
    match (outline.named(last), parts.next()) {
        // A macro makes a module of the function, with a test for each case.
        ([], Some(outer)) if outline.language == Language::Rust => {
            let is_function = |at: &usize| !outline.definitions[*at].is_group;
            (outline.named(outer).iter().copied().filter(is_function).collect(), last)
        }
        (found, _) => (found.to_vec(), case),
    }
}

/// The tests whose title ends `name`, or else is a template for its end, or else comes just before it.
fn by_title<'n>(outline: &Outline, name: &'n str) -> (Vec<usize>, &'n str) {
    let separator = if name.contains(" > ") { " > " } else { " " };
    let ends = name.match_indices(separator).map(|(at, _)| &name[at + separator.len()..]);
    let mut exact = [name].into_iter().chain(ends).map(|title| outline.named(title));
    if let Some(found) = exact.find(|found| !found.is_empty()) {
        return (found.to_vec(), "");
    }
    let title = name.rsplit(" > ").next().unwrap_or(name);
    let templates = outline
        .definitions
        .iter()
        .enumerate()
        .filter(|(_, test)| !test.is_group && fills(&test.name, title));
    let mut found = Vec::from_iter(templates.map(|(at, _)| at));
    if found.is_empty() {
        // A runner that speaks TAP names each assertion of a test.
        let around = name.rsplit(" > ").nth(1).map_or(&[][..], |outer| outline.named(outer));
        found.extend(around.iter().filter(|at| !outline.definitions[**at].is_group));
    }
    (found, title)
}

/// Whether `title` has, in order, the words of `template` that are not placeholders.
fn fills(template: &str, title: &str) -> bool {
    let is_placeholder = |word: &&str| word.contains(['%', '$', '{', '}']);
    let mut words = title.split(' ');
    template.contains(['%', '$'])
        && template
            .split(' ')
            .filter(|word| !is_placeholder(word))
            .all(|fixed| words.any(|word| word == fixed))
}
