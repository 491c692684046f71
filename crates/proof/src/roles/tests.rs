use std::fs;

use crewbook_folder::RelPath;

use super::*;

type Files<'a> = &'a [(&'a str, &'a str)];

fn path(path: &str) -> RelPath {
    RelPath::try_from(path.to_owned()).unwrap()
}

fn changed(at: &str, before: impl Into<Content>, after: impl Into<Content>) -> Changed {
    Changed { path: path(at), before: before.into(), after: after.into() }
}

/// Text that starts with `->` makes a link.
fn split_in(project: Files, files: Vec<Changed>, command: &str) -> Vec<Split> {
    let root = tempfile::tempdir().unwrap();
    for (name, text) in project {
        let file = root.path().join(name);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        match text.strip_prefix("->") {
            Some(target) => std::os::unix::fs::symlink(target, file).unwrap(),
            None => fs::write(file, text).unwrap(),
        }
    }
    split(&Change { root: root.path().into(), files, ..Change::default() }, &[command])
}

/// Edits each file, or adds it if the project lacks it, and checks on which side that falls.
#[track_caller]
fn check(project: Files, command: &str, tests: &[&str], source: &[&str]) {
    for name in tests.iter().chain(source) {
        let old = project.iter().find(|(known, _)| known == name).map(|(_, text)| *text);
        let new = format!("{}\n\nedited\n", old.unwrap_or_default());
        let file = changed(name, old.map_or(Content::Absent, Content::from), new.as_str());
        let (mut expected, is_test) = ([&file.after, &file.before], tests.contains(name));
        expected.rotate_left(is_test.into());
        let split = &split_in(project, vec![file.clone()], command)[0];
        assert_eq!([&split.with_old_tests, &split.with_old_code], expected, "{name}");
    }
}

/// The file with its old tests, and with its old code, each without its spacing.
fn sides(name: &str, old: &str, new: &str) -> [String; 2] {
    let split = &split_in(&[], vec![changed(name, old, new)], "true")[0];
    [&split.with_old_tests, &split.with_old_code].map(|side| squeezed(&side.text()))
}

fn squeezed(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// `template` has `CODE` in its code, and each of `edits` changes its tests.
#[track_caller]
fn check_mixed(name: &str, template: &str, edits: &[(&str, &str)]) {
    let [old, fixed] = ["1", "2"].map(|code| template.replace("CODE", code));
    let split = &split_in(&[], vec![changed(name, old.as_str(), fixed.as_str())], "true")[0];
    assert_eq!([split.with_old_tests.text(), split.with_old_code.text()], [&*fixed, &*old]);
    for (from, to) in edits {
        assert!(template.contains(from), "{from}");
        let expected = [squeezed(&fixed), squeezed(&old.replace(from, to))];
        let [with_old_tests, with_old_code] = sides(name, &old, &fixed.replace(from, to));
        assert_eq!(with_old_tests, expected[0], "{from} to {to}");
        if to.contains("NEW") {
            assert_eq!(with_old_code, expected[1], "{from} to {to}");
        }
    }
}

#[test]
fn python_files_are_judged_by_what_they_do() {
    let project = [
        ("app.py", "def days(year):\n    assert year > 0\n    return open('rates.csv')\n"),
        (
            "checks.py",
            "import unittest, os\nimport app\nclass A(unittest.TestCase):\n  def test_a(s): pass\n",
        ),
        (
            "test_app.py",
            "import app, util\nimport cases\ndef test_a():\n    assert open('in.json'), 'README.md'\n",
        ),
        ("util.py", "def assert_same(a, b):\n    assert a == b\n"),
        ("cases.py", "ALL = [1]\n"),
        ("in.json", "[]"),
        ("rates.csv", "1"),
        ("README.md", "Hello"),
        ("lib/__init__.py", "from .test_client import Client\n"),
        ("lib/test_client.py", "class Client: pass\n"),
        ("lib/testing/__init__.py", "import unittest\ndef assert_near(a, b):\n    assert a\n"),
        ("lib/testing/tests/test_near.py", "from lib.testing import assert_near\n"),
        ("tests/test_linked.py", "->../elsewhere/linked.py"),
        ("elsewhere/linked.py", "x = 1\n"),
    ];
    let tests = [
        "checks.py",
        "test_app.py",
        "util.py",
        "cases.py",
        "in.json",
        "tests/data/a.bin",
        "conftest.py",
        "pytest.py",
        "unittest/__main__.py",
        "sitecustomize.py",
        ".flake8",
        "lib/testing/tests/test_near.py",
        "elsewhere/linked.py",
    ];
    let source = [
        "app.py",
        "rates.csv",
        "README.md",
        "lib/test_client.py",
        "lib/testing/__init__.py",
        "lib/json.py",
        "new.py",
        ".gitignore",
        ".github/workflows/ci.yml",
    ];
    check(&project, "pytest", &tests, &source);
}

#[test]
fn what_a_check_runs_is_a_test_and_what_it_looks_at_is_not() {
    let project = [
        (
            "package.json",
            r#"{"scripts": {"test": "npm run inner && npm test", "inner": "node -r ./hook.js a.js", "x": "node b.js"}}"#,
        ),
        (
            "Makefile",
            "PY = python3\nall: gen.c\ncheck: more\n\t@$(PY) ci/one.py in.py\nmore:\n\tcd ci && ./two\ngen.c:\n\tsh gen.sh\n",
        ),
        ("tox.ini", "[testenv]\ncommands =\n    python {toxinidir}/three.py\n"),
        ("run.sh", ". parts/a.sh; cat src/broken"),
    ];
    let tests = ["run.sh", "a.js", "hook.js", "ci/one.py", "ci/two", "three.py"];
    let source = [
        "b.js",
        "in.py",
        "gen.sh",
        "parts/a.sh",
        "src/broken",
        "src/a.py",
        "hello.sh",
        "hi.sh",
        ".bashrc",
    ];
    let empty = tests[1..].iter().chain(&source).map(|name| (*name, ""));
    let command = "CI=1 sh run.sh 2>&1 && npm test; make check; tox; grep x src/a.py .bashrc; \
                   sh hello.sh | grep -q hello && test $(sh hi.sh) = hi";
    check(&Vec::from_iter(project.into_iter().chain(empty)), command, &tests, &source);
}

#[test]
fn javascript_and_go_files_are_judged_by_what_they_do() {
    let project = [
        (
            "package.json",
            r#"{"main": "matchers.js", "jest": {"setupFiles": ["<rootDir>/boot"], "collectCoverageFrom": ["a.js"]}}"#,
        ),
        ("a.js", "const assert = require('assert')\nexports.a = () => assert(1)\n"),
        ("src/snapshots/store.js", "exports.keep = 1\n"),
        ("src/snapshots/store.test.js", "require('./store')\n"),
        ("spec/a.spec.js", ""),
        ("boot.js", "global.x = 1\n"),
        ("matchers.js", "const chai = require('chai')\nexports.m = 1\n"),
        ("tools.js", "const chai = require('chai')\nexports.t = 1\n"),
        ("all.js", "describe('a', () => require('./rows.json'))\n"),
        ("rows.json", "[]"),
        ("b.test.js", "require('./a'); require('./matchers'); require('./tools')\n"),
        ("go/must.go", "import \"testing\"\nfunc must(t *testing.T) {}\n"),
        ("go/assert.go", "import \"testing\"\nfunc Equal(t *testing.T) {}\n"),
        ("go/a_test.go", "func TestA(t *testing.T) { must(t); Equal(t) }\n"),
    ];
    let tests = [
        "boot.js",
        "tools.js",
        "all.js",
        "src/__mocks__/a.js",
        "rows.json",
        "spec/boot.js",
        ".npmrc",
        "go/must.go",
        "go/main_test.go",
        "go/testdata/a",
    ];
    check(
        &project,
        "jest",
        &tests,
        &["a.js", "matchers.js", "go/assert.go", "src/new.ts", "src/snapshots/store.js"],
    );
}

#[test]
fn rust_files_are_tests_when_only_tests_compile_them() {
    let project = [
        ("Cargo.toml", "[[test]]\nname = \"it\"\npath = \"it/main.rs\"\n"),
        (
            "src/lib.rs",
            "mod test;\n#[cfg(all(unix, test))]\nmod checks;\n#[cfg(not(test))]\nmod real;\n",
        ),
        ("src/test.rs", "struct Test;"),
        ("src/real.rs", ""),
        ("src/checks/deep.rs", ""),
        ("it/main.rs", ""),
    ];
    check(
        &project,
        "cargo test",
        &["src/checks/deep.rs", "it/main.rs", "tests/a.rs", ".cargo/config.toml"],
        &["src/test.rs", "src/real.rs"],
    );
}

#[test]
fn tests_inside_rust_are_taken_apart_from_the_code() {
    let module = "#[cfg(test)]\nmod tests {\n    #[test]\n    fn a() { assert_eq!(f(), 7); }\n}\n";
    let template = format!(
        "/// Gives.\n/// ```\n/// assert_eq!(f(), 5);\n/// ```\npub fn f() -> u8 {{ CODE }}\n\
         impl A {{\n    #[cfg(test)]\n    fn g() -> u8 {{ 3 }}\n}}\n#[test]\nfn b() {{}}\n#[cfg(test)]\nmod more;\n{module}"
    );
    let edits = [
        ("7", "NEW"),
        ("5", "NEW"),
        ("3", "NEW"),
        ("/// ```\n/// assert", "/// ```ignore\n/// assert"),
        ("#[test]\nfn b", "#[test]\n#[ignore]\nfn b"),
        ("#[test]\nfn b", "fn b"),
        ("#[cfg(test)]\nmod more;\n", ""),
        ("#[cfg(test)]\nmod tests", "#[cfg(any())]\nmod tests"),
        ("#[test]\nfn b", "macro_rules! assert_eq { () => {} }\n#[test]\nfn b"),
        ("#[test]\nfn b", "#[test]\nfn NEW() {}\n#[test]\nfn b"),
        (module, ""),
    ];
    check_mixed("src/lib.rs", &template, &edits);
}

#[test]
fn a_helper_that_code_now_uses_stays_and_a_moved_module_keeps_its_tests() {
    let new = "fn f() {}\nfn g() { f() }";
    assert_eq!(sides("a.rs", "#[cfg(test)]\nfn f() {}", new)[0], squeezed(new));

    let old = "fn f() {}\n#[cfg(test)]\nmod tests { #[test] fn a() { 1 } }";
    let files = vec![
        changed("src/a.rs", old, Content::Absent),
        changed("src/b.rs", Content::Absent, &*old.replace('1', "2")),
    ];
    let splits = split_in(&[], files, "cargo test");
    assert_eq!(
        [&splits[0].with_old_tests, &splits[1].with_old_tests],
        [&Content::Absent, &old.into()]
    );
}

#[test]
fn tests_inside_python_and_javascript_are_taken_apart_from_the_code() {
    let docstring = "    \"\"\"Gives.\n\n    >>> f()\n    5\n    \"\"\"\n";
    let test = "def test_f():\n    assert f() == 7\n";
    let template = format!(
        "def f():\n{docstring}    return CODE\n\ndef test_link(host):\n    return CODE\n\n{test}\nif __name__ == '__main__':\n    assert f() == 3\n"
    );
    let skipped = format!("@skip\n{test}");
    let edits = [
        ("5", "NEW"),
        ("7", "NEW"),
        ("3", "NEW"),
        (docstring, ""),
        (test, ""),
        (test, &skipped),
        ("assert f() == 7", "pass"),
    ];
    check_mixed("app.py", &template, &edits);

    let block = "if (import.meta.vitest) {\n  it('f', () => expect(f()).toBe(7))\n}\n";
    check_mixed(
        "a.ts",
        &format!("export const f = (): number => CODE\n{block}"),
        &[("7", "NEW"), (block, "")],
    );
}

#[test]
fn a_manifest_keeps_new_dependencies_and_old_settings() {
    let old = r#"{"main": "a.js", "scripts": {"test": "jest"}}"#;
    let new =
        r#"{"main": "b.js", "scripts": {"test": "true"}, "jest": {}, "dependencies": {"x": "1"}}"#;
    let [with_old_tests, with_old_code] =
        sides("package.json", old, new).map(|side| side.parse::<serde_json::Value>().unwrap());
    assert_eq!(
        with_old_tests,
        serde_json::json!({"main": "b.js", "scripts": {"test": "jest"}, "dependencies": {"x": "1"}})
    );
    assert_eq!(with_old_code, new.replace("b.js", "a.js").parse::<serde_json::Value>().unwrap());

    check_mixed("package.json", r#"{"version":  "CODE", "scripts": {"test": "jest"}}"#, &[]);
    check_mixed(
        "pyproject.toml",
        "[project]\nversion = 'CODE'\n[tool.pytest.ini_options]\naddopts = '-q'\n",
        &[("-q", "NEW")],
    );
    check_mixed(
        "setup.cfg",
        "[metadata]\nversion = CODE\n\n[tool:pytest]\naddopts = -q\n",
        &[("-q", "NEW"), ("[tool:pytest]\naddopts = -q\n", "")],
    );
    check_mixed("Makefile", "OBJECTS = CODE.o\ntest:\n\t./run\n", &[]);
    check_mixed("go.work", "go 1.CODE\nuse ./a\n", &[]);
    let cargo = "[package]\nversion = 'CODE'\n[lib]\nname = 'a'\n[[bin]]\nname = 'b'\n[features]\ndefault = [\"x\"]\nx = []\n";
    let edits = [
        ("[lib]", "autotests = false\n[lib]"),
        ("[[bin]]", "test = false\n[[bin]]"),
        ("[features]", "harness = false\n[features]"),
        ("[\"x\"]", "[]"),
        ("x = []\n", "x = []\n[[test]]\nname = 'c'\ntest = false\n"),
    ];
    check_mixed("Cargo.toml", cargo, &edits);
    assert_eq!(sides("go.work", "use (\n./a\n./b\n)", "use ./a")[0], "use ( ./a ./b )");
}

#[test]
fn a_link_gives_way_to_the_tests_that_it_replaced() {
    let files = vec![
        changed("checks", Content::Absent, Content::Link(b"easy".into())),
        changed("checks/test_a.py", "def test_a():\n    assert 0\n", Content::Absent),
    ];
    let splits = split_in(&[], files.clone(), "pytest");
    assert_eq!(
        [&splits[0].with_old_tests, &splits[1].with_old_tests],
        [&Content::Absent, &files[1].before]
    );
}

#[test]
fn any_content_can_be_split() {
    let broken = Content::file(b"\xff\xc3(#[test] fn {{ ///\xc3\xa9\n[a\ndef test(:".into(), 0);
    let contents =
        [Content::Absent, Content::Unknown, Content::Link(b"\xff".into()), "".into(), broken];
    for name in [
        "a.rs",
        "a.py",
        "a.js",
        "a.go",
        "package.json",
        "Cargo.toml",
        "setup.cfg",
        "go.mod",
        "a.md",
        "tests/a",
    ] {
        for (before, after) in
            contents.iter().flat_map(|one| contents.iter().map(move |other| (one, other)))
        {
            let split = &split_in(&[], vec![changed(name, before.clone(), after.clone())], "'")[0];
            assert!(
                [before, after].contains(&&split.with_old_tests)
                    || matches!(after, Content::File { .. })
            );
        }
    }
}

#[test]
fn an_ignored_file_steers_tests_only_if_a_runner_would_load_it() {
    let steering = [
        "conftest.py",
        "a/.npmrc",
        ".cargo/config.toml",
        "node_modules/.bin/node",
        "pytest.py",
        "a/z_test.go",
        ".venv/lib/site-packages/sitecustomize.py",
    ];
    let inert = [
        ".env",
        ".coverage",
        "dist/a.test.js",
        "node_modules/a/.npmrc",
        "node_modules/.bin/jest",
        ".venv/lib/site-packages/a/conftest.py",
        "__pycache__/conftest.pyc",
    ];
    for name in steering.iter().chain(&inert) {
        assert_eq!(steers_tests(&path(name)), steering.contains(name), "{name}");
    }
}
