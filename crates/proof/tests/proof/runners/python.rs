use super::*;

const PYTEST: &str = "command -v pytest";
const SUMS: &str = r#"
import os, subprocess, sys, pytest

@pytest.fixture
def leaky():
    yield
    raise OSError("left open")

def test_a_wrong(): assert 1 + 1 == 3
def test_teardown(leaky): pass
@pytest.mark.xfail
def test_known(): assert False
@pytest.mark.skip
def test_later(): pass
class TestSums:
    @pytest.mark.parametrize("n", [1, __file__])
    def test_each(self, n): pass
def test_nested():
    assert "CREWBOOK_REPORT" not in os.environ and "PYTHONPATH" not in os.environ
    assert subprocess.run([sys.executable, "-m", "pytest", "inner/inner.py"]).returncode == 1
    assert pytest.main(["inner/inner.py"]) == 1
"#;

fn sums() -> Project {
    Project::with(&[
        ("tests/test_sums.py", SUMS),
        ("tests/test_broken.py", "import missing"),
        ("inner/inner.py", "def test_inner(): assert False"),
    ])
}

#[test]
fn pytest_names_every_test_and_keeps_going() {
    for (probe, command) in [
        (PYTEST, "pytest -x"),
        ("pytest -h | grep xdist", "pytest -x -n 1"),
        ("command -v pytest-7", "pytest-7 -x"),
    ] {
        if !have(probe) {
            continue;
        }
        let ran = sums().run(command);
        ran.has(
            1,
            &[
                "FAIL tests/test_broken.py |",
                "FAIL tests/test_sums.py | test_a_wrong",
                "FAIL tests/test_sums.py | test_teardown",
                "skip tests/test_sums.py | test_known",
                "skip tests/test_sums.py | test_later",
                "pass tests/test_sums.py | TestSums::test_each[1]",
                "pass tests/test_sums.py | TestSums::test_each[tests/test_sums.py]",
                "pass tests/test_sums.py | test_nested",
            ],
        );
        ran.says("test_a_wrong", &["(1 + 1) == 3"]).says("tests/test_broken.py", &["'missing'"]);
        assert!(!ran.reading.output.contains("_crewbook"), "{}", ran.reading.output);
    }
}

#[test]
fn pytest_runs_only_what_matters() {
    if have(PYTEST) {
        let check = Check::new("tests", "pytest inner/inner.py && cd tests && pytest test_sums.py");
        let only = [TestId::new("tests/test_sums.py", "test_later")];
        sums().check(&check, &only).has(0, &["skip tests/test_sums.py | test_later"]);
    }
}

#[test]
fn pytest_that_ends_early_fails_as_a_suite() {
    if !have(PYTEST) {
        return;
    }
    let project = Project::with(&[
        ("test_dies.py", "import os\ndef test_a(): pass\ndef test_b(): os._exit(0)"),
        ("test_quits.py", "import pytest\ndef test_a(): pytest.exit('enough', 0)"),
        ("sub/conftest.py", "import missing"),
    ]);
    project
        .run("pytest test_dies.py")
        .has(0, &["pass test_dies.py | test_a", "FAIL test_dies.py |"])
        .says("test_dies.py", &["at test_b"]);
    project.run("pytest test_quits.py").has(0, &["FAIL . |"]).says(".", &["enough"]);
    project.run("pytest sub").has(4, &["FAIL . |"]);
}

#[test]
fn the_commands_own_python_path_and_sitecustomize_still_count() {
    if !have(PYTEST) {
        return;
    }
    let project = Project::with(&[
        ("src/sitecustomize.py", "import sys\nsys.customized = True"),
        (
            "test_a.py",
            "import os, sys\ndef test_a(): assert sys.customized and os.environ['PYTHONPATH'] == 'src'",
        ),
    ]);
    project.run("PYTHONPATH=src pytest").has(0, &["pass test_a.py | test_a"]);
    // Out of the hook's reach, the check runs as before.
    let ran = project.run("sh -c 'PYTHONPATH=src pytest'");
    assert_eq!((ran.code, ran.reading.is_complete), (Some(0), false));
}

#[test]
fn unittest_names_every_test_and_keeps_going() {
    if !have("command -v python3") {
        return;
    }
    let sums = r#"
import unittest
class Sums(unittest.TestCase):
    def test_a_wrong(self): self.assertEqual(1 + 1, 3)
    def test_right(self): pass
    @unittest.expectedFailure
    def test_known(self): self.fail()
    def test_each(self):
        for n in 1, 2:
            with self.subTest(n=n, of=object()): self.assertEqual(n, 1)
"#;
    let unready = "import unittest\nclass T(unittest.TestCase):\n  @classmethod\n  \
        def setUpClass(cls): 1 / 0\n  def test_a(self): pass";
    let project = Project::with(&[
        ("test_sums.py", sums),
        ("test_unready.py", unready),
        ("test_broken.py", "import missing"),
        ("quits.py", "raise SystemExit(0)"),
    ]);
    project
        .run("python3 -m unittest --failfast")
        .has(
            1,
            &[
                "FAIL test_broken.py |",
                "FAIL test_unready.py |",
                "FAIL test_sums.py | Sums::test_a_wrong",
                "pass test_sums.py | Sums::test_right",
                "skip test_sums.py | Sums::test_known",
                "FAIL test_sums.py | Sums::test_each",
                "pass test_sums.py | Sums::test_each (n=1, of=<object object>)",
                "FAIL test_sums.py | Sums::test_each (n=2, of=<object object>)",
            ],
        )
        .says("Sums::test_a_wrong", &["2 != 3"])
        .says("test_broken.py", &["'missing'"]);
    project.run("python3 -m unittest quits").has(0, &["FAIL . |"]);
}
