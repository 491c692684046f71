//! Decides the role of one changed file.

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeMap, BTreeSet};

use crewbook_folder::pattern;

use super::commands::Reach;
use super::manifests::Manifest;
use super::tree::{self, Tree, Users};
use super::{Role, names, python, rust, script};
use crate::{Change, Changed, Content};

pub(super) struct Judge<'a> {
    tree: Tree<'a>,
    reach: Reach,
    /// The files and folders that a link among the tests leads to.
    linked: OnceCell<Vec<String>>,
    /// Whether each folder that was asked about is one of tests.
    folders: RefCell<BTreeMap<String, bool>>,
}

/// A file as it was, or as it is if it is new.
struct Subject<'a> {
    path: &'a str,
    text: &'a str,
    is_new: bool,
}

impl<'a> Judge<'a> {
    pub(super) fn new(change: &'a Change, commands: &[&str]) -> Self {
        let tree = Tree::new(change);
        Self {
            reach: Reach::of(commands, &tree),
            tree,
            linked: OnceCell::new(),
            folders: RefCell::default(),
        }
    }

    pub(super) fn role(&self, file: &Changed) -> Role {
        let (path, is_new) = (file.path.as_str(), file.before == Content::Absent);
        let content = if is_new { &file.after } else { &file.before };
        let subject = Subject { path, text: &content.text(), is_new };
        let is_link = matches!(content, Content::Link(_));
        if self.is_among_tests(&subject)
            || is_link && self.is_test_folder(path)
            || self.steers(&subject)
        {
            return Role::Test;
        }
        if let Some(manifest) = Manifest::at(path) {
            return self.manifest_role(manifest, file);
        }
        if names::is_dependency_list(path) {
            return Role::Dependencies;
        }
        let is_run = !is_new && self.reach.executed.contains(path);
        match names::extension(path) {
            "py" => self.python_role(&subject, is_run),
            "rs" if self.is_rust_test(&subject) => Role::Test,
            "rs" => Role::Mixed(rust::outline),
            _ if names::is_script(path) => self.script_role(&subject, is_run),
            "go" if self.is_go_helper(&subject) => Role::Test,
            _ if is_run || self.has_edited_examples(file) => Role::Test,
            _ if names::is_code(path) || names::is_document(path) => Role::Source,
            _ if self.is_test_data(&subject) => Role::Test,
            _ => Role::Source,
        }
    }

    /// By where it lies or what it is called.
    fn is_among_tests(&self, subject: &Subject) -> bool {
        let path = subject.path;
        // Rust's modules say for themselves whether they are tests.
        let is_module = |folder: &str| {
            path.ends_with(".rs") && names::folders(folder).any(|above| names::name(above) == "src")
        };
        names::is_expectation(path)
            || names::is_test_name(path) && !self.is_only_named_so(subject)
            || names::folders(path).any(|folder| !is_module(folder) && self.is_test_folder(folder))
            || self
                .linked()
                .iter()
                .any(|to| to == path || names::folders(path).any(|folder| folder == to))
    }

    /// A module such as `test_client.py`, which has no tests and which the source imports.
    fn is_only_named_so(&self, subject: &Subject) -> bool {
        let Subject { path, text, is_new } = *subject;
        let has_no_tests = match names::extension(path) {
            "py" => !python::outline(text).has_tests(),
            _ => names::is_script(path) && !script::is_test(text),
        };
        let module = names::name(path).rsplit_once('.').map_or("", |(module, _)| module);
        let imports = |text: &str| tree::imports(text, module);
        has_no_tests
            && if is_new {
                self.tree.new_source_refers(path, imports)
            } else {
                self.tree.users(path, imports).has_source
            }
    }

    fn is_test_folder(&self, folder: &str) -> bool {
        let mut known = self.folders.borrow_mut();
        *known.entry(folder.to_owned()).or_insert_with(|| self.holds_only_tests(folder))
    }

    fn holds_only_tests(&self, folder: &str) -> bool {
        let (name, above) = (names::name(folder), names::parent(folder));
        if !names::may_be_test_folder(name) {
            return names::is_test_folder(name);
        }
        if name == "test" && (self.tree.is_top(above) || names::name(above) == "src") {
            return true;
        }
        // Source may keep its own tests beside it or below it.
        let is_of_other_code = |test: &str| {
            let beside = format!("{}.{}", names::subject(test), names::extension(test));
            names::is_test_name(test)
                && !test.ends_with(".go")
                && !names::is_test_folder(names::name(names::parent(test)))
                && !self.tree.has(names::parent(test), &beside)
        };
        let is_offered = matches!(name, "test" | "testing") && self.tree.has(above, "__init__.py");
        let refers = |text: &str| tree::imports(text, name) || tree::quotes(text, name);
        self.tree.below(folder).any(is_of_other_code)
            || !is_offered && self.tree.users(folder, refers).are_only_tests()
    }

    fn linked(&self) -> &[String] {
        self.linked.get_or_init(|| {
            let links = self.tree.links().filter(|(link, to)| {
                // A link from the tests to code only lets them import it.
                let is_data =
                    self.tree.has("", to) && !names::is_code(to) && !names::is_document(to);
                names::is_test_name(link)
                    || names::is_runner_setting(link)
                    || names::is_expectation(link)
                    || names::is_test_folder(names::name(link))
                    || self.reach.executed.contains(*link)
                    || is_data && names::folders(link).any(|folder| self.is_test_folder(folder))
            });
            links.map(|(_, to)| to).collect()
        })
    }

    /// Whether it is a tool's settings, or is loaded before the tests or in place of their runner.
    fn steers(&self, subject: &Subject) -> bool {
        let path = subject.path;
        let shadows = names::shadowed_module(path).is_some_and(|module| {
            subject.is_new
                && self.tree.below(module).next().is_none()
                && !self.tree.has(names::parent(module), "__init__.py")
        });
        shadows
            || names::is_runner_setting(path)
            || names::is_tool_setting(path) && !self.reach.operands.contains(path)
            || path.ends_with(".pth") && subject.text.contains("import ")
            || pattern!(r"(?:^|/)node_modules/(?:\.bin|@?(?:jest|vitest)[^/]*|mocha|chai|expect)/")
                .is_match(path)
            || pattern!(r"(?:^|/)vendor/.*/(?:testify|go-cmp|gomega)/").is_match(path)
                && !subject.is_new
    }

    fn manifest_role(&self, manifest: Manifest, file: &Changed) -> Role {
        let folder = names::parent(file.path.as_str());
        let is_new_package = || !folder.is_empty() && self.tree.below(folder).next().is_none();
        match (&file.before, &file.after) {
            (Content::Absent, _) if is_new_package() => Role::Source,
            // It takes the packages below it out of `go test ./...`.
            (Content::Absent, _) if matches!(manifest, Manifest::GoMod) && !folder.is_empty() => {
                Role::Test
            }
            (Content::Absent, _) if matches!(manifest, Manifest::Cargo) => Role::Source,
            (Content::Absent | Content::File { .. }, Content::File { .. }) => {
                Role::Manifest(manifest)
            }
            (Content::Unknown, _) | (_, Content::Unknown) => Role::Source,
            _ => Role::Test,
        }
    }

    fn python_role(&self, subject: &Subject, is_run: bool) -> Role {
        let Subject { path, text, .. } = *subject;
        let outline = python::outline(text);
        let is_ours = |module: &str| {
            let holds = |folder| {
                self.tree.has(folder, &format!("{module}.py"))
                    || self.tree.has(folder, &format!("{module}/__init__.py"))
            };
            module.is_empty() || ["", "src", names::parent(path)].into_iter().any(holds)
        };
        let is_test = if outline.has_tests()
            || pattern!(r"(?m)^assert\b").is_match(text) && !self.is_shipped(path)
        {
            // It tests other code, and nothing uses it. Otherwise it tests itself.
            python::imported(text).any(is_ours)
                && self.importers(path).are_none()
                && !self.is_used_by_the_change(subject)
        } else {
            is_run && !outline.has_examples() && !self.importers(path).has_source
                || self.is_helper(subject, python::imports_a_framework(text))
        };
        if is_test { Role::Test } else { Role::Mixed(python::outline) }
    }

    fn script_role(&self, subject: &Subject, is_run: bool) -> Role {
        let is_test = is_run && !self.importers(subject.path).has_source
            || script::is_test(subject.text)
                && !self.importers(subject.path).has_source
                && !self.is_used_by_the_change(subject)
            || self.is_setup_file(subject.path)
            || self.is_helper(subject, script::imports_a_framework(subject.text));
        if is_test { Role::Test } else { Role::Mixed(script::outline) }
    }

    fn is_rust_test(&self, subject: &Subject) -> bool {
        let Subject { path, text, is_new } = *subject;
        let read =
            |path: &str| if is_new { self.tree.new_text(path) } else { self.tree.text(path) };
        // A target of `[[test]]` may lie anywhere.
        let is_target = |folder: &str| {
            let manifest = names::join(folder, "Cargo.toml")
                .map(|manifest| read(&manifest))
                .unwrap_or_default();
            let mut targets =
                pattern!(r#"\[\[test\]\][^\[]*?path\s*=\s*"([^"]+)""#).captures_iter(&manifest);
            targets
                .any(|target| names::join(folder, &target[1]).is_some_and(|target| target == path))
        };
        rust::is_test_module(path, text, &read) || names::folders(path).chain([""]).any(is_target)
    }

    /// Built only with a tag that the check gives, or made of functions that only tests call.
    fn is_go_helper(&self, subject: &Subject) -> bool {
        let Subject { path, text, is_new } = *subject;
        let constraint = pattern!(r"(?m)^//go:build (\w+)$").captures(text);
        if is_new {
            return constraint
                .is_some_and(|tag| tag[1].contains("test") && self.reach.tags.contains(&tag[1]));
        }
        let functions = pattern!(r"(?m)^func (?:\([^)]*\) )?(\w+)").captures_iter(text);
        let functions =
            BTreeSet::from_iter(functions.filter_map(|found| Some(found.get(1)?.as_str())));
        let calls = |text: &str| {
            functions.iter().any(|name| tree::word_places(text, name).next().is_some())
        };
        text.contains("\"testing\"")
            && (path.contains("internal/")
                || functions.iter().all(|name| name.starts_with(char::is_lowercase)))
            && self.tree.users(path, calls).are_only_tests()
    }

    /// Code that only tests import, and that serves them rather than being what they test.
    fn is_helper(&self, subject: &Subject, imports_a_framework: bool) -> bool {
        let Subject { path, text, .. } = *subject;
        let is_named_so = pattern!(
            r"(?i)^(?:test\w+|(?:\w+_)?(?:cases|expected|fixtures?|golden|vectors|mocks?|fakes?))$"
        );
        let asserts =
            pattern!(r"\b(?:def|function|const|exports\.) ?(?:assert|check|expect|verify|same)\w*(?:\(| = (?:\(|async|function))")
                .is_match(text)
                && pattern!(r"\bassert\b|AssertionError").is_match(text);
        (imports_a_framework || asserts || is_named_so.is_match(names::stem(path)))
            && !self.is_shipped(path)
            && self.serves_tests(path, &self.importers(path))
            && !self.is_used_by_the_change(subject)
    }

    /// Whether it lies where a package keeps what it offers.
    fn is_shipped(&self, path: &str) -> bool {
        let is_entry = |folder| {
            let manifest = names::join(folder, "package.json")
                .map(|manifest| self.tree.text(&manifest))
                .unwrap_or_default();
            let manifest: serde_json::Value = serde_json::from_str(&manifest).unwrap_or_default();
            ["main", "exports", "bin", "files"]
                .iter()
                .any(|key| tree::quotes(&manifest[key].to_string(), names::name(path)))
        };
        names::folders(path).any(|folder| {
            matches!(names::name(folder), "src" | "lib") || self.tree.has(folder, "__init__.py")
        }) || names::stem(path) == "index"
            || names::folders(path).chain([""]).any(is_entry)
    }

    /// Only tests use it, and none of them is named as the test of it.
    fn serves_tests(&self, path: &str, users: &Users) -> bool {
        let is_its_test = |test: &&str| names::subject(test) == names::stem(path);
        // `dates.json` beside `dates.py` holds the cases of that module.
        let has_namesake = || {
            self.tree.below("").any(|other| {
                other != path
                    && names::stem(other) == names::stem(path)
                    && names::is_code(other)
                    && !names::is_test_name(other)
            })
        };
        users.are_only_tests() && (!users.tests.iter().any(is_its_test) || has_namesake())
    }

    fn importers(&self, path: &str) -> Users<'_> {
        self.tree.users(path, |text| tree::imports(text, module_name(path)))
    }

    fn is_used_by_the_change(&self, subject: &Subject) -> bool {
        subject.is_new
            && self.tree.new_source_refers(subject.path, |text| {
                tree::imports(text, module_name(subject.path))
            })
    }

    /// Whether a runner's settings have it loaded before the tests.
    fn is_setup_file(&self, path: &str) -> bool {
        let loads = pattern!(
            r#"\b(?:setupFiles\w*|global(?:Setup|Teardown)|require|file|testEnvironment|testRunner|reporters?)["']?\s*:\s*"#,
            r"(\[[^\]]*\]|(?:\s*- .*)+|.*)"
        );
        let is_settings =
            |file: &&str| names::is_runner_setting(file) || names::name(file) == "package.json";
        let mut settings = self
            .tree
            .below("")
            .filter(is_settings)
            .filter(|file| path.starts_with(names::parent(file)));
        settings.any(|file| {
            let text = self.tree.text(file).replace("<rootDir>", ".");
            let mut words = loads.captures_iter(&text).flat_map(|found| {
                pattern!(r"[\w./-]+").find_iter(found.get(1).map_or("", |list| list.as_str()))
            });
            words.any(|word| {
                names::join(names::parent(file), word.as_str()).is_some_and(|named| {
                    named == path || format!("{named}.{}", names::extension(path)) == path
                })
            })
        })
    }

    /// A page whose examples are run as tests, and have changed.
    fn has_edited_examples(&self, file: &Changed) -> bool {
        let (path, old, new) = (file.path.as_str(), file.before.text(), file.after.text());
        if !names::is_document(path) && !path.ends_with(".txt") {
            return false;
        }
        let runs_doctests = || {
            let settings = [
                "pytest.ini",
                ".pytest.ini",
                "pytest.toml",
                ".pytest.toml",
                "pyproject.toml",
                "setup.cfg",
                "tox.ini",
            ];
            self.reach.runs_doctests
                || settings.iter().any(|settings| self.tree.text(settings).contains("doctest"))
                || self
                    .tree
                    .users(path, |text| {
                        text.contains("doctest") && tree::quotes(text, names::name(path))
                    })
                    .are_only_tests()
        };
        let is_included = || {
            !self
                .tree
                .users(path, |text| {
                    text.contains("doc = include_str!") && tree::quotes(text, names::name(path))
                })
                .are_none()
        };
        python::examples(&old) != python::examples(&new) && runs_doctests()
            || rust::examples(old.lines()) != rust::examples(new.lines()) && is_included()
    }

    /// Data that tests read, by its name or its folder's, and that no source does.
    fn is_test_data(&self, subject: &Subject) -> bool {
        let path = subject.path;
        let (name, folder) = (names::name(path), names::name(names::parent(path)));
        let by_name = |text: &str| tree::quotes(text, name);
        let by_folder =
            |text: &str| !folder.is_empty() && folder != "src" && tree::quotes(text, folder);
        // Source may put the name together from its parts.
        let in_any_way =
            |text: &str| by_name(text) || by_folder(text) || tree::imports(text, names::stem(path));
        let is_packaged = names::folders(path).any(|folder| self.tree.has(folder, "__init__.py"));
        // A new file adds cases at most. It may as well be what the tests were waiting for.
        !subject.is_new
            && !is_packaged
            && !self.reach.operands.contains(path)
            && !self.tree.users(path, in_any_way).has_source
            && (self.serves_tests(path, &self.tree.users(path, by_name))
                || self.serves_tests(names::parent(path), &self.tree.users(path, by_folder)))
    }
}

/// The name by which other code imports the file.
fn module_name(path: &str) -> &str {
    match names::stem(path) {
        "__init__" | "index" if path.contains('/') => names::name(names::parent(path)),
        stem => stem,
    }
}
