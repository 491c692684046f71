//! Works out a project's test commands from its files.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::config::Check;
use crate::{Project, pattern};

/// What can change a test's result in any language: sources, fixtures, data and settings.
const SHARED_PATHS: [&str; 4] = [
    "{src,lib,test,tests,spec,testdata,fixtures,templates,snapshots,__*__}",
    "*.{json,jsonc,json5,jsonl,yaml,yml,toml,ini,cfg,conf,lock,xml,csv,tsv,txt,snap,golden}",
    "*.{sql,proto,graphql,html,css,tmpl,tpl,j2,po,sh,c,cc,cpp,h,hpp}",
    "{.env*,Makefile}",
];

/// The project's test commands, each with the paths that can change its result. The folder needs
/// no `crew/`.
pub fn checks(project: &Project) -> Vec<Check> {
    let folder = Folder(project);
    let found = [cargo, node, python, go].into_iter().filter_map(|detect| detect(folder));
    let mut checks: Vec<Check> = found.collect();
    if checks.is_empty() && folder.text("Makefile").lines().any(|line| line.starts_with("test:")) {
        checks.push(Check { paths: vec!["**".to_owned()], ..Check::new("make", "make test") });
    }
    checks
}

fn check(name: &str, command: &str, paths: &[&str]) -> Check {
    let paths = paths.iter().chain(&SHARED_PATHS).map(|&path| path.to_owned()).collect();
    Check { paths, ..Check::new(name, command) }
}

fn cargo(folder: Folder) -> Option<Check> {
    let is_workspace = pattern!(r"(?m)^\s*\[?workspace[\].]").is_match(&folder.text("Cargo.toml"));
    let command = if is_workspace {
        "cargo test --workspace --no-fail-fast"
    } else {
        "cargo test --no-fail-fast"
    };
    let mut paths = vec!["*.rs", ".cargo", "rust-toolchain"];
    // A page that is included as documentation has its examples run.
    let includes_page =
        |file: &PathBuf| pattern!(r#"include_str!\(.*\.md""#).is_match(&folder.text(file));
    let is_rust = folder.has("Cargo.toml");
    if is_rust && folder.find(|name| name == "lib.rs").iter().any(includes_page) {
        paths.push("*.md");
    }
    is_rust.then(|| check("cargo", command, &paths))
}

fn node(folder: Folder) -> Option<Check> {
    const LOCKS: [(&str, &str); 6] = [
        ("pnpm-lock.yaml", "pnpm"),
        ("pnpm-workspace.yaml", "pnpm"),
        ("yarn.lock", "yarn"),
        ("bun.lock", "bun"),
        ("bun.lockb", "bun"),
        ("package-lock.json", "npm"),
    ];
    let read = |file: &Path| serde_json::from_str::<Value>(&folder.text(file)).unwrap_or_default();
    let has_tests = |package: &Value| {
        package["scripts"]["test"].as_str().is_some_and(|test| !test.contains("no test specified"))
    };
    let package = read("package.json".as_ref());
    let declared = package["packageManager"].as_str().and_then(|name| name.split('@').next());
    let known = LOCKS.iter().find(|(_, manager)| declared == Some(manager));
    let manager = known.or_else(|| LOCKS.iter().find(|(lock, _)| folder.has(lock)));
    let manager = manager.map_or("npm", |(_, manager)| manager);

    let members_have_tests = || {
        (folder.has("pnpm-workspace.yaml") || !package["workspaces"].is_null())
            && folder.find(|name| name == "package.json").iter().any(|f| has_tests(&read(f)))
    };
    let command = match (manager, has_tests(&package)) {
        // `bun test` is Bun's own runner, and ignores the script.
        ("bun", true) => "bun run test",
        (_, true) => &format!("{manager} test"),
        _ if !members_have_tests() => return None,
        ("pnpm", _) => "pnpm --recursive --no-bail run test",
        ("bun", _) => "bun run --filter '*' test",
        ("yarn", _) if folder.has(".yarnrc.yml") => "yarn workspaces foreach --all run test",
        // Yarn 1 stops at a package that has no tests, and npm can run what it installed.
        _ => "npm test --workspaces --if-present",
    };
    let paths = [
        "*.{js,jsx,mjs,cjs,ts,tsx,mts,cts,vue,svelte,astro,scss,less,mdx,lockb,patch}",
        "{.*rc,.*ignore,.node-version,.yarn}",
    ];
    Some(check(manager, command, &paths))
}

fn python(folder: Folder) -> Option<Check> {
    let venv = [".venv", "venv", "env"].into_iter().find(|v| folder.has(format!("{v}/bin/python")));
    let managers = [("uv.lock", "uv"), ("poetry.lock", "poetry"), ("Pipfile.lock", "pipenv")];
    let python = match (venv, managers.iter().find(|(lock, _)| folder.has(lock))) {
        (Some(venv), _) => format!("{venv}/bin/python"),
        (None, Some((_, manager))) => format!("{manager} run python"),
        (None, None) => "python3".to_owned(),
    };
    let is_test = |name: &str| pattern!(r"^test_.*\.py$|_test\.py$|^tests\.py$").is_match(name);
    let mut tests = folder.find(is_test);
    // Elsewhere they may be a vendored library's, unless the project itself is Python.
    if !["pyproject.toml", "setup.py", "setup.cfg", "manage.py"].iter().any(|f| folder.has(f)) {
        tests.retain(|file| ["", "tests", "test"].contains(&top_folder(file)));
    }
    let settings = ["pyproject.toml", "setup.cfg", "tox.ini", "Pipfile"];
    let requirements = ["requirements.txt", "requirements-dev.txt", "requirements-test.txt"];
    let names_pytest = |files: &[&str]| files.iter().any(|f| folder.text(f).contains("pytest"));
    let is_configured = names_pytest(&settings)
        || [
            "pytest.ini",
            ".pytest.ini",
            "pytest.toml",
            ".pytest.toml",
            "conftest.py",
            "tests/conftest.py",
        ]
        .iter()
        .any(|file| folder.has(file));
    if tests.is_empty() && !is_configured {
        return None;
    }
    let uses_pytest = is_configured
        || names_pytest(&requirements)
        || venv.is_some_and(|venv| folder.has(format!("{venv}/bin/pytest")));
    let (name, arguments) = if uses_pytest {
        None
    } else if folder.has("manage.py") {
        Some(("django", "manage.py test".to_owned()))
    } else {
        unittest(folder, &tests).map(|arguments| ("unittest", arguments))
    }
    .unwrap_or(("pytest", "-m pytest -q".to_owned()));
    let paths = ["*.{py,pyi,pyx,pxd}", "{.coveragerc,.python-version,Pipfile}"];
    Some(check(name, &format!("{python} {arguments}"), &paths))
}

/// Python's arguments, if `unittest` would find and run every one of `tests`.
fn unittest(folder: Folder, tests: &[PathBuf]) -> Option<String> {
    let is_package = |path: &Path| folder.has(path.join("__init__.py"));
    let start = Some(top_folder(tests.first()?))
        .filter(|top| ["tests", "test"].contains(top) && !is_package(top.as_ref()))
        .unwrap_or_default();
    let is_run = |file: &PathBuf| {
        let (text, name) = (folder.text(file), file.file_name().unwrap_or_default());
        let mut above = file.ancestors().skip(1).take_while(|path| *path != Path::new(start));
        file.starts_with(start)
            && name.as_encoded_bytes().starts_with(b"test")
            && above.all(is_package)
            && text.contains("unittest")
            && !pattern!(r"(?m)^(?:async )?def test|^(?:import|from) pytest").is_match(&text)
    };
    tests.iter().all(is_run).then(|| match start {
        "" => "-m unittest".to_owned(),
        start => format!("-m unittest discover -s {start}"),
    })
}

/// Empty for a file at the project's top.
fn top_folder(file: &Path) -> &str {
    file.parent().and_then(|folder| folder.iter().next()?.to_str()).unwrap_or_default()
}

fn go(folder: Folder) -> Option<Check> {
    // `./...` does not reach from a workspace's top into its modules.
    let workspace = folder.text("go.work");
    let used = pattern!(r#"(?m)^\s*(?:use\s*\(?\s*)?"?([\w./-]+)"?\s*\)?\s*(?://.*)?$"#);
    let modules = used.captures_iter(&workspace).filter_map(|line| Some(line.get(1)?.as_str()));
    let mut packages: Vec<String> = modules
        .filter(|module| !module.starts_with('/') && !module.contains(".."))
        .filter(|module| folder.has(format!("{module}/go.mod")))
        .map(|module| match module.trim_start_matches("./").trim_end_matches('/') {
            "." | "" => "./...".to_owned(),
            module => format!("./{module}/..."),
        })
        .collect();
    if packages.is_empty() {
        packages.push(folder.has("go.mod").then(|| "./...".to_owned())?);
    }
    let paths = ["*.{go,s}", "go.{mod,sum,work,work.sum}"];
    Some(check("go", &format!("go test {}", packages.join(" ")), &paths))
}

/// A project's files. One that cannot be read counts as empty.
#[derive(Clone, Copy)]
struct Folder<'a>(&'a Project);

impl Folder<'_> {
    /// Packages and tests lie near the top, and a large project must not slow `init` down.
    const DEPTH: usize = 4;
    const MAX_ENTRIES: usize = 20_000;

    fn has(self, path: impl AsRef<Path>) -> bool {
        self.0.path(path).exists()
    }

    fn text(self, path: impl AsRef<Path>) -> String {
        self.0.read_text(path).ok().flatten().unwrap_or_default()
    }

    /// The project's own files with such a name, in order.
    fn find(self, is_wanted: impl Fn(&str) -> bool) -> Vec<PathBuf> {
        let walk = ignore::WalkBuilder::new(self.0.root())
            .max_depth(Some(Self::DEPTH))
            .parents(false)
            .git_global(false)
            .require_git(false)
            .sort_by_file_name(Ord::cmp)
            .filter_entry(|entry| {
                !["node_modules", "site-packages"].iter().any(|name| entry.file_name() == *name)
            })
            .build();
        walk.flatten()
            .take(Self::MAX_ENTRIES)
            .filter(|entry| entry.file_name().to_str().is_some_and(&is_wanted))
            .filter_map(|entry| Some(entry.path().strip_prefix(self.0.root()).ok()?.to_owned()))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TESTED: &str = r#"{"scripts": {"test": "vitest run"}}"#;
    const WORKSPACE: &str = r#"{"workspaces": ["packages/*"]}"#;
    const UNITTEST: &str =
        "import unittest\nclass T(unittest.TestCase):\n    def test_a(self): pass";
    const PYTEST: &str = "def test_a(): pass";

    fn detected(files: &[(&str, &str)]) -> Vec<Check> {
        let dir = tempfile::tempdir().unwrap();
        for (path, text) in files {
            let path = dir.path().join(path);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text).unwrap();
        }
        checks(&Project::at(dir.path()).unwrap())
    }

    #[test]
    fn each_kind_of_project_gets_its_own_command() {
        let (package, member) = (("package.json", TESTED), ("packages/a/package.json", TESTED));
        let declared = r#"{"packageManager": "yarn@4.1.0", "scripts": {"test": "jest"}}"#;
        let work = "go 1.22\nuse (\n\t./a // first\n\t\"b/c\"\n\t../other\n)\nuse .\n";
        let cases: &[(&[(&str, &str)], &str)] = &[
            (&[("README.md", "")], ""),
            (&[("Makefile", "test:\n\ttrue")], "make test"),
            (&[("Cargo.toml", "[package]\nedition.workspace = true")], "cargo test --no-fail-fast"),
            (&[("Cargo.toml", "[workspace]")], "cargo test --workspace --no-fail-fast"),
            (&[package], "npm test"),
            (&[("package.json", "{ not json")], ""),
            (&[package, ("pnpm-lock.yaml", "")], "pnpm test"),
            (&[package, ("yarn.lock", "")], "yarn test"),
            (&[package, ("bun.lockb", "")], "bun run test"),
            (&[("package.json", declared), ("package-lock.json", "")], "yarn test"),
            (&[("package.json", WORKSPACE), member], "npm test --workspaces --if-present"),
            (&[("package.json", WORKSPACE), ("node_modules/a/package.json", TESTED)], ""),
            (&[("pnpm-workspace.yaml", ""), member], "pnpm --recursive --no-bail run test"),
            (&[("tests/unit/test_a.py", PYTEST)], "python3 -m pytest -q"),
            (&[("vendor/test_a.py", PYTEST)], ""),
            (&[("pytest.ini", ""), ("venv/bin/python", "")], "venv/bin/python -m pytest -q"),
            (&[(".pytest.ini", ""), ("uv.lock", "")], "uv run python -m pytest -q"),
            (&[("pytest.ini", ""), ("poetry.lock", "")], "poetry run python -m pytest -q"),
            (
                &[("pytest.ini", ""), ("uv.lock", ""), (".venv/bin/python", "")],
                ".venv/bin/python -m pytest -q",
            ),
            (&[("test_a.py", UNITTEST)], "python3 -m unittest"),
            (&[("tests/test_a.py", UNITTEST)], "python3 -m unittest discover -s tests"),
            (&[("tests/test_a.py", UNITTEST), ("tests/__init__.py", "")], "python3 -m unittest"),
            (&[("tests/deep/test_a.py", UNITTEST)], "python3 -m pytest -q"),
            (&[("test_a.py", UNITTEST), ("test_b.py", PYTEST)], "python3 -m pytest -q"),
            (&[("manage.py", ""), ("shop/tests.py", "")], "python3 manage.py test"),
            (&[("go.mod", "")], "go test ./..."),
            (
                &[("go.work", work), ("go.mod", ""), ("a/go.mod", ""), ("b/c/go.mod", "")],
                "go test ./a/... ./b/c/... ./...",
            ),
        ];
        for (files, expected) in cases {
            let commands: Vec<_> = detected(files).into_iter().map(|check| check.command).collect();
            assert_eq!(commands.join("; "), *expected, "{files:?}");
        }
    }

    #[test]
    fn a_check_covers_what_can_change_its_result() {
        for (marker, files) in [
            (("package.json", TESTED), ".npmrc .mocharc.yml pnpm-lock.yaml a/__snapshots__/b"),
            (("Cargo.toml", ""), "Cargo.lock .cargo/config a/src/grammar.pest a/b.snap"),
            (("pytest.ini", ""), "uv.lock requirements.txt tox.ini app/rates.json"),
            (("go.mod", ""), "go.sum go.work a/testdata/in web/page.tmpl"),
        ] {
            let covered = detected(&[marker])[0].covers().unwrap();
            files.split(' ').for_each(|file| assert!(covered.matches(file), "{file}"));
            assert!(!covered.matches("README.md"));
        }
        let included = ("src/lib.rs", r#"#![doc = include_str!("../README.md")]"#);
        assert!(
            detected(&[("Cargo.toml", ""), included])[0].covers().unwrap().matches("README.md")
        );
    }
}
