//! Manifests, which hold both a project's dependencies and the settings of its test runner.

use std::collections::BTreeSet;

use crewbook_folder::pattern;
use serde_json::{Map, Value};
use toml_edit::{DocumentMut, Item, Table};

use super::graft::{Kind, Outline, graft};
use super::{names, tree};
use crate::Change;

#[derive(Clone, Copy)]
pub(super) enum Manifest {
    Package,
    Pyproject,
    SetupCfg,
    Cargo,
    GoMod,
    GoWork,
    Makefile,
}

const PACKAGE_TESTS: [&str; 14] = [
    "scripts",
    "config",
    "jest",
    "mocha",
    "vitest",
    "ava",
    "tap",
    "c8",
    "nyc",
    "babel",
    "eslintConfig",
    "prettier",
    "xo",
    "standard",
];
const PACKAGE_DEPENDENCIES: [&str; 2] = ["dependencies", "devDependencies"];
/// Of the tables under `tool`, those that build or install the project.
const PACKAGING: [&str; 9] = [
    "setuptools",
    "setuptools_scm",
    "poetry",
    "hatch",
    "pdm",
    "uv",
    "flit",
    "maturin",
    "scikit-build",
];
const PYPROJECT_TESTS: [&str; 2] = ["tool.hatch.envs", "tool.pdm.scripts"];
const CARGO_TESTS: [&str; 12] = [
    "test",
    "lib.test",
    "lib.doctest",
    "lib.harness",
    "package.autotests",
    "workspace.exclude",
    "lints",
    "workspace.lints",
    "profile.test",
    "profile.dev.overflow-checks",
    "profile.dev.debug-assertions",
    "profile.dev.panic",
];
/// Lists that run fewer tests as they shrink.
const CARGO_LISTS: [&str; 2] = ["workspace.default-members", "features.default"];

impl Manifest {
    pub(super) fn at(path: &str) -> Option<Self> {
        Some(match names::name(path) {
            "package.json" => Self::Package,
            "pyproject.toml" => Self::Pyproject,
            "setup.cfg" => Self::SetupCfg,
            "Cargo.toml" => Self::Cargo,
            "go.mod" => Self::GoMod,
            "go.work" => Self::GoWork,
            "Makefile" | "makefile" => Self::Makefile,
            _ => return None,
        })
    }

    /// `new` with the runner's settings of `old`. `None` if it has them already.
    pub(super) fn with_old_tests(self, old: &str, new: &str, change: &Change) -> Option<String> {
        match self {
            Self::Package => edit_json(new, old, copy_package_tests),
            Self::Pyproject => edit_toml(new, old, copy_tools),
            Self::SetupCfg => graft(new, old, sections),
            Self::Cargo => edit_toml(new, old, |new, old| {
                copy_cargo_tests(new, old);
                CARGO_LISTS.iter().for_each(|path| keep_listed(new, old, path));
                // The original tests may use a crate that the new ones do without.
                let is_used = |name: &str| {
                    let name = name.replace('-', "_");
                    let mut files =
                        change.files.iter().filter(|file| file.path.as_str().ends_with(".rs"));
                    files.any(|file| tree::word_places(&file.before.text(), &name).next().is_some())
                };
                add_missing(new, old, "dev-dependencies", is_used);
            }),
            Self::GoMod => graft(new, old, replaced_frameworks),
            Self::GoWork => {
                let modules =
                    |text| BTreeSet::from_iter(words(text).filter(|word| word.starts_with('.')));
                (!modules(old).is_subset(&modules(new))).then(|| old.to_owned())
            }
            Self::Makefile => {
                (!old.is_empty() && !differ_in_sources_only(old, new)).then(|| old.to_owned())
            }
        }
    }

    /// `old` with the runner's settings and the dependencies of `new`.
    pub(super) fn with_old_code(self, old: &str, new: &str) -> Option<String> {
        match self {
            Self::Package => edit_json(old, new, |old, new| {
                copy_package_tests(old, new);
                for key in PACKAGE_DEPENDENCIES {
                    if let Some(Value::Object(added)) = new.get(key)
                        && let Value::Object(known) = old.entry(key).or_insert(Map::new().into())
                    {
                        known.extend(added.clone());
                    }
                }
            }),
            Self::Pyproject => edit_toml(old, new, |old, new| {
                copy_tools(old, new);
                for path in
                    ["project.dependencies", "project.optional-dependencies", "dependency-groups"]
                {
                    copy(old, new, path);
                }
            }),
            Self::SetupCfg => graft(old, new, sections),
            Self::Cargo => edit_toml(old, new, |old, new| {
                copy_cargo_tests(old, new);
                for path in ["dependencies", "dev-dependencies", "workspace.dependencies"] {
                    add_missing(old, new, path, |_| true);
                }
            }),
            Self::GoMod => Some(new.to_owned()),
            Self::GoWork => None,
            Self::Makefile => (!differ_in_sources_only(old, new)).then(|| new.to_owned()),
        }
    }
}

/// `text` as `edit` leaves it, which is also given `other`. `None` if it means the same as before.
fn edit_json(
    text: &str,
    other: &str,
    edit: impl FnOnce(&mut Map<String, Value>, &Map<String, Value>),
) -> Option<String> {
    let parse = |text: &str| match text.trim_start_matches('\u{feff}') {
        "" => Some(Map::new()),
        text => serde_json::from_str(text).ok(),
    };
    let (original, other) = (parse(text)?, parse(other)?);
    let mut edited = original.clone();
    edit(&mut edited, &other);
    (edited != original).then(|| format!("{:#}\n", Value::Object(edited)))
}

fn copy_package_tests(to: &mut Map<String, Value>, from: &Map<String, Value>) {
    for key in PACKAGE_TESTS {
        match from.get(key) {
            Some(value) => to.insert(key.to_owned(), value.clone()),
            None => to.remove(key),
        };
    }
}

/// As [`edit_json`].
fn edit_toml(text: &str, other: &str, edit: impl FnOnce(&mut Item, &Item)) -> Option<String> {
    let (mut edited, other) =
        (text.parse::<DocumentMut>().ok()?, other.parse::<DocumentMut>().ok()?);
    edit(edited.as_item_mut(), other.as_item());
    let edited = edited.to_string();
    (edited.parse::<toml::Table>().ok() != text.parse().ok()).then_some(edited)
}

fn copy_tools(to: &mut Item, from: &Item) {
    let tools =
        [&*to, from].into_iter().filter_map(|manifest| manifest.get("tool")?.as_table_like());
    let names = tools.flat_map(|tools| tools.iter().map(|(name, _)| name));
    let paths = BTreeSet::from_iter(
        names.filter(|name| !PACKAGING.contains(name)).map(|name| format!("tool.{name}")),
    );
    paths.iter().map(String::as_str).chain(PYPROJECT_TESTS).for_each(|path| copy(to, from, path));
}

fn copy_cargo_tests(to: &mut Item, from: &Item) {
    CARGO_TESTS.iter().for_each(|path| copy(to, from, path));
    let theirs = from.get("bin").and_then(Item::as_array_of_tables);
    let ours = to.as_table_mut().and_then(|to| to.get_mut("bin")?.as_array_of_tables_mut());
    for program in ours.into_iter().flat_map(|programs| programs.iter_mut()) {
        let name = |program: &Table| program.get("name").and_then(Item::as_str).map(str::to_owned);
        let other =
            theirs.and_then(|theirs| theirs.iter().find(|other| name(other) == name(program)));
        for key in ["test", "harness"] {
            match other.and_then(|other| other.get(key)) {
                Some(value) => program.insert(key, value.clone()),
                None => program.remove(key),
            };
        }
    }
}

/// Gives a list back what it lost, as far as that still exists.
fn keep_listed(new: &mut Item, old: &Item, path: &str) {
    let list = |manifest: &Item, path: &str| {
        let entries = find(manifest, path)?.as_array()?.iter().filter_map(|entry| entry.as_str());
        Some(Vec::from_iter(entries.map(str::to_owned)))
    };
    let Some(listed) = list(old, path) else {
        // Without the list, a workspace tests all of its members.
        if path.starts_with("workspace") {
            copy(new, old, path);
        }
        return;
    };
    let was_removed = |name: &String| {
        let exists = |manifest: &Item| {
            find(manifest, &format!("features.{name}")).is_some()
                || list(manifest, "workspace.members").is_some_and(|members| members.contains(name))
        };
        exists(old) && !exists(new)
    };
    let mut entries = list(new, path).unwrap_or_default();
    let lost = Vec::from_iter(
        listed.into_iter().filter(|name| !entries.contains(name) && !was_removed(name)),
    );
    if !lost.is_empty() {
        entries.extend(lost);
        set(new, path, Some(toml_edit::value(toml_edit::Array::from_iter(entries))));
    }
}

fn add_missing(to: &mut Item, from: &Item, table: &str, is_wanted: impl Fn(&str) -> bool) {
    for (name, _) in
        find(from, table).and_then(Item::as_table_like).into_iter().flat_map(|table| table.iter())
    {
        let path = format!("{table}.{name}");
        if find(to, &path).is_none() && is_wanted(name) {
            copy(to, from, &path);
        }
    }
}

fn find<'a>(manifest: &'a Item, path: &str) -> Option<&'a Item> {
    path.split('.').try_fold(manifest, |item, key| item.get(key))
}

fn copy(to: &mut Item, from: &Item, path: &str) {
    set(to, path, find(from, path).cloned());
}

fn set(item: &mut Item, path: &str, value: Option<Item>) {
    let Some(table) = item.as_table_like_mut() else { return };
    match (path.split_once('.'), value) {
        (None, Some(value)) => _ = table.insert(path, value),
        (None, None) => _ = table.remove(path),
        (Some((key, _)), None) if !table.contains_key(key) => {}
        (Some((key, rest)), value) => {
            set(table.entry(key).or_insert(toml_edit::table()), rest, value)
        }
    }
}

/// The sections of a `setup.cfg` that belong to tools.
fn sections(text: &str) -> Outline {
    let mut outline = Outline::default();
    outline.ends.insert(String::new(), text.len());
    for section in pattern!(r"(?m)^\[(.+)\].*(?:\n+[^\[\n].*)*").captures_iter(text) {
        if !pattern!(r"^(?:metadata|options|[bs]dist|build|egg_info|bumpversion)")
            .is_match(&section[1])
        {
            outline.add("", &section[1], Kind::Test, section.get_match().range());
        }
    }
    outline
}

/// The lines of a `go.mod` that put other code in the place of a library of assertions.
fn replaced_frameworks(text: &str) -> Outline {
    let mut outline = Outline::default();
    for line in pattern!(r"(?m)^.*(testify|go-cmp|gomega|ginkgo|gotest\.tools|quicktest).*=>.*$")
        .captures_iter(text)
    {
        outline.add("", &line[1], Kind::Test, line.get_match().range());
    }
    outline
}

/// Whether two Makefiles differ only in which sources they compile.
fn differ_in_sources_only(old: &str, new: &str) -> bool {
    let is_source =
        |word: &str| pattern!(r"\.(?:[coh]|cc|[ch]pp)$").is_match(word) && !word.contains("test");
    let rest = |text| words(text).filter(|word| !is_source(word) && *word != "\\");
    rest(old).eq(rest(new))
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    let lines = text.lines().filter(|line| !line.starts_with('#'));
    lines.flat_map(|line| line.split("//").next().unwrap_or(line).split_whitespace())
}
