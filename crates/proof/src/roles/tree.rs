//! The project as it was before the change, read only as far as a question needs.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};

use crewbook_folder::pattern;

use super::{names, script};
use crate::{Change, Changed, Content};

pub(super) struct Tree<'a> {
    change: &'a Change,
    changed: BTreeMap<&'a str, &'a Changed>,
    paths: OnceCell<BTreeSet<String>>,
    code: OnceCell<Vec<Code>>,
}

/// A file of code. Its tests, if it has any, are the end of its text.
struct Code {
    path: String,
    text: String,
    tests_from: usize,
}

/// Who refers to something.
#[derive(Default)]
pub(super) struct Users<'a> {
    pub(super) tests: Vec<&'a str>,
    pub(super) has_source: bool,
}

impl Users<'_> {
    pub(super) fn are_only_tests(&self) -> bool {
        !self.has_source && !self.tests.is_empty()
    }

    pub(super) fn are_none(&self) -> bool {
        !self.has_source && self.tests.is_empty()
    }
}

impl<'a> Tree<'a> {
    pub(super) fn new(change: &'a Change) -> Self {
        let changed = change.files.iter().map(|file| (file.path.as_str(), file)).collect();
        Self { change, changed, paths: OnceCell::new(), code: OnceCell::new() }
    }

    pub(super) fn content(&self, path: &str) -> Content {
        self.changed.get(path).map_or_else(|| self.on_disk(path), |file| file.before.clone())
    }

    /// Empty if there was no such file.
    pub(super) fn text(&self, path: &str) -> String {
        self.content(path).text().into_owned()
    }

    /// As the change leaves it.
    pub(super) fn new_text(&self, path: &str) -> String {
        self.changed
            .get(path)
            .map_or_else(|| self.text(path), |file| file.after.text().into_owned())
    }

    fn on_disk(&self, path: &str) -> Content {
        Content::at(&self.change.root.join(path))
    }

    pub(super) fn has(&self, folder: &str, name: &str) -> bool {
        names::join(folder, name).is_some_and(|path| match self.changed.get(path.as_str()) {
            Some(file) => file.before != Content::Absent,
            None => self.change.root.join(path).is_file(),
        })
    }

    /// Whether `folder` is the top of the project or of a package in it.
    pub(super) fn is_top(&self, folder: &str) -> bool {
        let manifests = ["package.json", "Cargo.toml", "go.mod", "pyproject.toml", "setup.py"];
        folder.is_empty() || manifests.iter().any(|name| self.has(folder, name))
    }

    /// Every file below `folder` that git does not ignore.
    pub(super) fn below(&self, folder: &str) -> impl Iterator<Item = &str> {
        let start = if folder.is_empty() { String::new() } else { format!("{folder}/") };
        let paths = self.paths.get_or_init(|| self.list()).range(start.clone()..);
        paths.map(String::as_str).take_while(move |path| path.starts_with(&start))
    }

    fn list(&self) -> BTreeSet<String> {
        let root = &self.change.root;
        let mut walk = ignore::WalkBuilder::new(root);
        walk.standard_filters(false).git_ignore(true).require_git(false).filter_entry(|entry| {
            let name = entry.file_name().to_string_lossy();
            entry.depth() == 0 || !matches!(&*name, ".git" | "node_modules" | ".venv" | "target")
        });
        let files = walk
            .build()
            .flatten()
            .filter(|entry| entry.file_type().is_some_and(|kind| !kind.is_dir()));
        let unchanged = files
            .filter_map(|entry| Some(entry.path().strip_prefix(root).ok()?.to_str()?.to_owned()))
            .filter(|path| !self.changed.contains_key(path.as_str()));
        let changed = self.change.files.iter().filter(|file| file.before != Content::Absent);
        unchanged.chain(changed.map(|file| file.path.to_string())).collect()
    }

    /// Each link, and the path in the project that it leads to.
    pub(super) fn links(&self) -> impl Iterator<Item = (&str, String)> {
        let may_be_link = |path: &&str| {
            self.changed.contains_key(path) || self.change.root.join(path).is_symlink()
        };
        self.below("").filter(may_be_link).filter_map(|path| match self.content(path) {
            Content::Link(to) => {
                Some((path, names::join(names::parent(path), str::from_utf8(&to).ok()?)?))
            }
            _ => None,
        })
    }

    /// The code, other than that at or below `own`, of which `refers` is true.
    pub(super) fn users(&self, own: &str, refers: impl Fn(&str) -> bool) -> Users<'_> {
        let mut users = Users::default();
        let is_own = |path: &str| {
            path.strip_prefix(own).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
        };
        for code in
            self.code.get_or_init(|| self.read_code()).iter().filter(|code| !is_own(&code.path))
        {
            let (source, tests) = code.text.split_at(code.tests_from);
            users.has_source = users.has_source || refers(source);
            if refers(tests) {
                users.tests.push(&code.path);
            }
        }
        users
    }

    /// Whether the change's own source, outside `own`, refers to something.
    pub(super) fn new_source_refers(&self, own: &str, refers: impl Fn(&str) -> bool) -> bool {
        let files = self.changed.iter().filter(|(path, _)| **path != own && names::is_code(path));
        files
            .map(|(path, file)| Code::new(path, file.after.text().into_owned()))
            .any(|code| refers(&code.text[..code.tests_from]))
    }

    fn read_code(&self) -> Vec<Code> {
        // A shell script counts for neither side: what a test script uses is the product.
        let is_read =
            |path: &&str| names::is_code(path) && !matches!(names::extension(path), "sh" | "bash");
        self.below("").filter(is_read).map(|path| Code::new(path, self.text(path))).collect()
    }
}

impl Code {
    fn new(path: &str, text: String) -> Self {
        let is_test = names::is_test_name(path)
            || names::is_runner_setting(path)
            || names::is_script(path) && script::is_test(&text)
            || path.ends_with(".py")
                && pattern!(r"(?m)^class \w+\([\w.]*TestCase\)").is_match(&text)
                && text.contains("def test")
            || names::folders(path)
                .map(names::name)
                .any(|name| name == "test" || names::is_test_folder(name));
        let inner = pattern!(r"#\[cfg\(test\)\]\s*mod \w+ \{|if \(import\.meta\.vitest\)");
        let tests_from =
            if is_test { 0 } else { inner.find(&text).map_or(text.len(), |found| found.start()) };
        Self { path: path.to_owned(), text, tests_from }
    }
}

/// Whether `text` has `name` as a whole part of a quoted path.
pub(super) fn quotes(text: &str, name: &str) -> bool {
    let edges = ['"', '\'', '`', '/'];
    text.match_indices(name)
        .any(|(at, _)| text[..at].ends_with(edges) && text[at + name.len()..].starts_with(edges))
}

/// Whether a line of `text` imports a module of this name.
pub(super) fn imports(text: &str, module: &str) -> bool {
    word_places(text, module).any(|at| {
        let line = &text[text[..at].rfind('\n').map_or(0, |end| end + 1)..at];
        pattern!(r#"^\s*(?:from|import)\s[\w\s.,]*$|(?:\bfrom|\bimport|\brequire)[\s(]*["'][^"']*/$|^\s*(?:import )?(?:\w+ )?"[\w./-]+/$"#)
            .is_match(line)
    })
}

/// Where `word` stands in `text`, other than as a part of a longer word.
pub(super) fn word_places<'t>(text: &'t str, word: &'t str) -> impl Iterator<Item = usize> + 't {
    let is_of_a_word = |c: char| c.is_alphanumeric() || c == '_';
    let places = text.match_indices(word).map(|(at, _)| at);
    places.filter(move |&at| {
        !text[..at].ends_with(is_of_a_word) && !text[at + word.len()..].starts_with(is_of_a_word)
    })
}
