use super::*;
use crate::{Changed, Content};

/// Each file is a path with its text before and after. An empty text is no file.
fn change(files: &[(&str, &str, &str)]) -> (tempfile::TempDir, Change) {
    let root = tempfile::tempdir().unwrap();
    let content =
        |text: &str| if text.is_empty() { Content::Absent } else { Content::file(text.into(), 0) };
    let mut change = Change { root: root.path().into(), ..Change::default() };
    for (path, before, after) in files {
        if before == after {
            std::fs::create_dir_all(root.path().join(path).parent().unwrap()).unwrap();
            std::fs::write(root.path().join(path), after).unwrap();
        } else {
            let path = path.to_string().try_into().unwrap();
            change.files.push(Changed { path, before: content(before), after: content(after) });
        }
    }
    (root, change)
}

const PYTHON: &str = "\
CASES = [
    (1900, 365),
]

class TestDays:
    @mark.parametrize(
        'year, want', CASES
    )
    def test_it(self, year, want):
        assert days(year) == want

def test_it():
    assert days(2024) == 366
";
const SCRIPT: &str = "\
describe('a', () => {
  it('adds', () => { expect(add(1, 2)).toBe(3) })
})
describe('b', () => {
  it('adds', () => {
    expect(add(5, 6)).toBe(11)
  })
  it.each([[7, 49]])('squares %i', (n, want) => expect(square(n)).toBe(want))
})
";
const GO: &str = "\
package p
var cases = []row{
\t{\"old age\", 1900, 365},
}
func TestDays(t *testing.T) {
\tfor _, c := range cases { t.Run(c.name, c.check) }
}
";
const RUST: &str = "\
fn adds() {}
#[cfg(test)]
mod tests {
    #[test]
    fn adds() {
        assert_eq!(add(2, 2), 4);
    }
}
";

#[test]
fn a_test_is_placed_by_its_suite_and_groups() {
    let (_root, change) = change(&[
        ("t.py", PYTHON, PYTHON),
        ("t.js", SCRIPT, ""),
        ("t.spec.js", SCRIPT, SCRIPT),
        ("a/x_test.go", "", GO),
        ("b/x_test.go", GO, GO),
        ("src/one.rs", "", RUST),
        ("src/two/mod.rs", RUST, RUST),
    ]);
    for (suite, name, file, line) in [
        ("t.py", "TestDays::test_it[1900-365]", "t.py", 9),
        ("t.py", "test_it", "t.py", 12),
        ("t.py", "", "t.py", 1),
        ("t.js", "b > adds", "t.js", 5),
        ("t.js", "b > squares 7", "t.js", 8),
        ("", "squares %i > is equal", "t.spec.js", 8),
        ("example.org/m/b", "TestDays/old_age", "b/x_test.go", 5),
        ("calc", "one::tests::adds", "src/one.rs", 5),
        ("calc", "two::tests::adds", "src/two/mod.rs", 5),
    ] {
        assert_eq!(place(&change, &TestId::new(suite, name)), Some((file.into(), line)), "{name}");
    }
    assert_eq!(place(&change, &TestId::new("../t.py", "test_it")), None);
}

#[test]
fn expectations_are_the_changed_lines_of_the_test_and_its_table() {
    let shown = |path, text: &str, (from, to), suite, name| {
        let (_root, change) = change(&[(path, text, &text.replace(from, to))]);
        expectations(&change, &TestId::new(suite, name)).map(|sides| {
            format!("{} {} | {}", sides.line, sides.old.join(";"), sides.new.join(";"))
        })
    };
    let (edit, case) = (("365", "366"), "TestDays::test_it[1900-365]");
    assert_eq!(shown("t.py", PYTHON, edit, "t.py", case).unwrap(), "2 (1900, 365), | (1900, 366),");
    assert_eq!(shown("t.py", PYTHON, edit, "t.py", "test_it"), None);
    assert_eq!(shown("t.py", PYTHON, ("366", "366 # leap"), "t.py", "test_it"), None);
    assert!(shown("x_test.go", GO, edit, "m", "TestDays/old_age").unwrap().starts_with("3 {"));
    assert_eq!(shown("t.js", SCRIPT, ("11", "12"), "t.js", "a > adds"), None);
    assert_eq!(
        shown("src/lib.rs", RUST, ("#[test]", "#[test]\n    #[ignore]"), "", "tests::adds")
            .unwrap(),
        "5  | #[ignore]"
    );
}

#[test]
fn differences_are_few_and_short() {
    let sides = differences(
        "f",
        "a\n  b\n",
        &format!("a\n{}", format!("  {}\n", "é".repeat(500)).repeat(9)),
    )
    .unwrap();
    assert_eq!((sides.line, sides.old, sides.new.len()), (2, vec!["b".to_owned()], SHOWN_LINES));
    assert_eq!(sides.new[0].chars().count(), SHOWN_WIDTH);
    assert_eq!(differences("f", "a\n", "a\n"), None);
}

fn is_rename(path: &str, old: (&str, &str), new: (&str, &str)) -> bool {
    let (_root, change) = change(&[(path, old.0, new.0)]);
    let suite = if path.ends_with(".go") { "m" } else { path };
    renames(&change, &[TestId::new(suite, old.1)], &[TestId::new(suite, new.1)]) == [(0, 0)]
}

#[test]
fn a_renamed_test_keeps_what_it_checks() {
    let old = ("def test_a():\n    assert days(1900) == 365\n", "test_a");
    for (new, name, expected) in [
        ("def test_b():\n    assert days(1900) == 365\n", "test_b", true),
        (
            "class T:\n    def test_b(self):\n        self.assertEqual(days(1900), 365)\n",
            "T::test_b",
            true,
        ),
        (
            "def test_b():\n    assert days(1900) == 365\n    assert days(4) == 366\n",
            "test_b",
            true,
        ),
        ("def test_b():\n    assert days(2023) == 365\n", "test_b", false),
        ("def test_b():\n    pass\n", "test_b", false),
        ("class T:\n    def test_a(self):\n        assert True\n", "T::test_a", false),
    ] {
        assert_eq!(is_rename("t.py", old, (new, name)), expected, "{new}");
    }
    assert!(is_rename("t.js", (SCRIPT, "b > adds"), (&SCRIPT.replace("'b'", "'c'"), "c > adds")));
}

#[test]
fn a_case_may_change_its_label_and_not_its_values() {
    let old = (PYTHON, "TestDays::test_it[1900-365]");
    assert!(is_rename(
        "t.py",
        old,
        (&PYTHON.replace("CASES\n", "CASES, ids=['x']\n"), "TestDays::test_it[x]")
    ));
    assert!(!is_rename(
        "t.py",
        old,
        (&PYTHON.replace("1900", "1901"), "TestDays::test_it[1901-365]")
    ));
    assert!(is_rename(
        "x_test.go",
        (GO, "TestDays/old_age"),
        (&GO.replace("old age", "century"), "TestDays/century")
    ));
}

#[test]
fn thousands_of_moved_tests_each_find_their_own() {
    let text =
        String::from_iter((0..3000).map(|n| format!("def test_{n}():\n    assert f({})\n", n % 7)));
    let (_root, change) = change(&[("a.py", &text, ""), ("b.py", "", &text)]);
    let gone = Vec::from_iter((0..3000).map(|n| TestId::new("a.py", format!("test_{n}"))));
    let added = Vec::from_iter((0..3000).rev().map(|n| TestId::new("b.py", format!("test_{n}"))));
    assert_eq!(renames(&change, &gone, &added), Vec::from_iter((0..3000).map(|n| (n, 2999 - n))));
}
