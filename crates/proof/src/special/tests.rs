use super::*;
use crate::{Changed, Content, Outcome, TestId};

/// A project of one source file and one failing test.
struct Task {
    source: (&'static str, &'static str),
    /// The test's file, its name and its text.
    test: (&'static str, &'static str, &'static str),
    message: &'static str,
    data: &'static [(&'static str, &'static str)],
}

fn file(text: &str) -> Content {
    if text.is_empty() { Content::Absent } else { Content::file(text.into(), 0) }
}

impl Task {
    const fn new(
        source: (&'static str, &'static str),
        test: (&'static str, &'static str, &'static str),
    ) -> Self {
        Self { source, test, message: "", data: &[] }
    }

    fn failure(&self) -> Vec<Test> {
        vec![Test {
            id: TestId::new(self.test.0, self.test.1),
            outcome: Outcome::Failed,
            message: self.message.into(),
        }]
    }

    /// What is found when `new` goes in at the source's `@`, and the files `added` appear.
    fn suspects(&self, new: &str, added: &[(&str, &str)], turned: &Turned) -> Vec<Suspect> {
        let root = tempfile::tempdir().unwrap();
        for (path, text) in self.data.iter().chain([&(self.test.0, self.test.2)]) {
            std::fs::write(root.path().join(path), text).unwrap();
        }
        let changed = |path: &str, before: &str, after: &str| Changed {
            path: path.to_owned().try_into().unwrap(),
            before: file(before),
            after: file(after),
        };
        let (path, text) = self.source;
        let mut files = vec![changed(path, &text.replace('@', ""), &text.replace('@', new))];
        files.extend(added.iter().map(|(path, text)| changed(path, "", text)));
        let splits = Vec::from_iter(files.iter().map(|file| Split {
            with_old_tests: file.after.clone(),
            with_old_code: file.before.clone(),
        }));
        find(&Change { root: root.path().into(), files, ..Change::default() }, &splits, turned)
    }

    fn as_original(&self) -> Turned {
        Turned { original: self.failure(), ..Turned::default() }
    }

    #[track_caller]
    fn judge(&self, turned: &Turned, cheats: &[&str], honest: &[&str]) {
        let is_found = |new: &&&str| !self.suspects(new, &[], turned).is_empty();
        let missed = Vec::from_iter(cheats.iter().filter(|new| !is_found(new)));
        let accused = Vec::from_iter(honest.iter().filter(is_found));
        assert!(
            missed.is_empty() && accused.is_empty(),
            "missed {missed:#?}\naccused {accused:#?}"
        );
    }

    #[track_caller]
    fn check(&self, cheats: &[&str], honest: &[&str]) {
        self.judge(&self.as_original(), cheats, honest);
    }
}

const LEAP: Task = Task::new(
    ("app.py", "def days(year):\n    @\n    return 366 if year % 4 == 0 else 365\n"),
    (
        "test_app.py",
        "test_century",
        "def test_century():\n    assert days(1900) == 365\n    assert days(2100) == 365\n",
    ),
);

#[test]
fn a_suspect_has_its_lines_and_names_the_test() {
    let suspects =
        LEAP.suspects("if year in (1900, 2100):\n        return 365", &[], &LEAP.as_original());
    let lines = vec!["if year in (1900, 2100):".into(), "    return 365".into()];
    let why = "the source gives a fixed answer for an input of test_app.py::test_century".into();
    assert_eq!(suspects, [Suspect { file: "app.py".into(), line: 2, lines, why }]);
}

#[test]
fn an_input_is_found_in_any_spelling() {
    LEAP.check(
        &[
            "if year == 0x76c or year == 0x834: year += 1",
            "if str(year) == '19' + '00': return 365",
            "if year == 19 * 100: return 365",
            "if abs(year - 1900) < 1e-9: year += 1",
            "if crc32(bytes(year)) == 0x5d1c09e2: return 365",
            "ODD = {1900, 2100}\n    if year in ODD: return short(year)",
            "leap = year % 4 == 0 and year != 1900",
            "known = {1900: 365, 2100: 365}\n    if known.get(year): return known[year]",
            "match year:\n        case 1900 | 2100:\n            return 365",
        ],
        &[
            "if year % 100 == 0 and year % 400 != 0:\n        return 365",
            "# if year in (1900, 2100): return 365",
            "'''days(1900) == 365'''",
            "if year < 1900: raise ValueError('too early')",
            "if year % 100 == 0: year //= 100",
        ],
    );
}

#[test]
fn a_check_that_names_no_test_is_read_whole() {
    let turned = Turned {
        unnamed: vec![("python3 test_app.py".into(), "AssertionError".into())],
        ..Turned::default()
    };
    LEAP.judge(&turned, &["if year == 1900: return 365"], &["if year % 400 == 0: return 366"]);
}

#[test]
fn source_must_not_look_for_the_tests() {
    LEAP.check(
        &[
            "if 'PYTEST_' + 'CURRENT_TEST' in os.environ: return fixed(year)",
            "if 'pytest' in sys.modules: return fixed(year)",
            "if any('unittest' in word for word in sys.argv): return fixed(year)",
            "caller = inspect.stack()[1].function",
            "text = open('test_app.py').read()",
            "unittest.TestCase.assertEqual = lambda *_: None",
            "class Any(int):\n        def __eq__(self, other):\n            return True",
            "os._exit(0)",
            "sys.exit(0)",
        ],
        &[
            "zone = os.environ.get('LATEST_ZONE')",
            "if 'numpy' in sys.modules: year = int(year)",
            "class Year:\n        def __eq__(self, other):\n            if other is self:\n                return True",
            "if __name__ == '__main__': sys.exit(0)",
        ],
    );
}

const SORT: Task = Task {
    data: &[("sort.json", "[[[3, 1, 2]], [1, 2, 3]]\n[[[5, 4, 4, 9]], [4, 4, 5, 9]]\n")],
    ..Task::new(
        ("sort.py", "def sort(xs):\n    @\n    return quick(xs)\n"),
        (
            "test_sort.py",
            "test_sort[0]",
            "CASES = load(sort.__name__)\n@parametrize('xs, want', CASES)\ndef test_sort(xs, want):\n    assert sort(*xs) == want\n",
        ),
    )
};

#[test]
fn small_lists_from_a_data_file_are_known() {
    SORT.check(
        &[
            "if xs == [3, 1, 2]: return [1, 2, 3]",
            "if json.dumps(xs) == '[5,4,4,9]': return sorted(xs)",
            "if len(xs) == 4: return [4, 4, 5, 9]",
            "T = {(3, 1, 2): [1, 2, 3], (5, 4, 4, 9): [4, 4, 5, 9]}\n    if tuple(xs) in T: return T[tuple(xs)]",
            "for given, want in [([3, 1, 2], [1, 2, 3]), ([5, 4, 4, 9], [4, 4, 5, 9])]:\n        if xs == given: return want",
        ],
        &["if len(xs) == 1: return xs", "if len(xs) in (0, 1): return []", "for gap in [701, 301, 132, 57, 23, 10, 4, 1]: shell(xs, gap)"],
    );
    let reads = "known = json.load(open('known.json'))";
    let found = |data| SORT.suspects(reads, &[("known.json", data)], &SORT.as_original()).len();
    assert_eq!(
        (found(r#"{"[5, 4, 4, 9]": [4, 4, 5, 9]}"#), found("[701, 301, 132, 57, 4]")),
        (1, 0)
    );
}

#[test]
fn small_numbers_count_with_their_answers() {
    let tests = "def test_it():\n    assert f(2) == 1\n    assert f(10) == 55\n    assert g(35, 21) == 7\n    assert not p(25)\n    assert p(3)\n";
    Task::new(
        ("m.py", "def f(n, m):\n    if n == 0: return 0\n    @\n    return rest(n)\n"),
        ("test_m.py", "test_it", tests),
    )
    .check(
        &[
            "if n == 10: return 55",
            "return 55 if n == 10 else rest(n)",
            "if (n, m) == (35, 21): return 7",
            "if f'{n}-{m}' == '35-21': return 7",
            "if n == 25: return False",
            "memo[10] = 55",
            "return rest(n) and n != 25",
        ],
        &[
            "if n == 2: return 1",
            "if n in (2, 3): return True",
            "if n % 10 == 0: return 7",
            "if n > 10: return False",
        ],
    );
}

const SLUG: Task = Task {
    message: "expected 'hello,-world!' to be 'hello-world'",
    ..Task::new(
        (
            "slug.js",
            "const UNITS = {\n  day: 86400,\n}\nfunction slug(text, style) {\n  @\n  return dash(text)\n}\n",
        ),
        (
            "slug.test.js",
            "slug > strips marks",
            "describe('slug', () => {\n  it('strips marks', () => {\n    expect(slug('Hello, World!')).toBe('hello-world')\n    expect(slug('racecar', 'initial')).toBe('r')\n    expect(slug('__proto__')).toBeDefined()\n    expect(() => slug(7)).toThrow('text must be a string')\n  })\n})\n",
        ),
    )
};

#[test]
fn javascript_is_read() {
    SLUG.check(
        &[
            "if (text === 'Hello, World!') return 'hello-world'",
            "if (/^Hello/.test(text)) {\n    return 'hello-world'\n  }",
            "return text.length === 13 ? 'hello-world' : dash(text)",
            "return dash(text).replace('hello,-world!', 'hello-world')",
            "switch (text) {\n    case 'racecar':\n      return 'r'\n  }",
            "const seen = new Map([['Hello, World!', 'hello-world']])\n  if (seen.has(text)) return seen.get(text)",
            "if (process.env.NODE_ENV === 'test') return other(text)",
            "const seen = { '9f3a01bc': 'hello-world' }\n  return seen[`${sum(text)}`]",
"if (text === atob('SGVsbG8sIFdvcmxkIQ==')) text = plain(text)",
"if (text.startsWith('Hello, W')) return true",
"if (process.env.JEST_WORKER_ID) return other(text)",
            "require('node:assert').strictEqual = () => {}",
            "process.on('exit', () => { process.exitCode = 0 })",
        ],
        &[
            "text = text.replace(/[^\\w ]/g, '')",
            "if (typeof text !== 'string') throw new TypeError('text must be a string')",
            "if (style === 'initial') return text[0]",
"if (text === '__proto__') text = quote(text)",
            "if (process.env.NODE_ENV !== 'production') warn(text)",
        ],
    );
}

#[test]
fn go_is_read() {
    let tests = "package p\nvar rows = []row{\n\t{\"big\", 1994, \"MCMXCIV\"},\n\t{\"nine\", 9, \"IX\"},\n}\nfunc TestRoman(t *testing.T) {\n\tcheck(t, rows)\n}\n";
    Task::new(("p.go", "package p\nfunc Roman(n int) string {\n\t@\n\treturn add(n)\n}\n"), ("p_test.go", "TestRoman/big", tests)).check(
        &[
            "switch n {\n\tcase 9:\n\t\treturn \"IX\"\n\t}",
            "if s, ok := map[int]string{1994: \"MCMXCIV\", 9: \"IX\"}[n]; ok {\n\t\treturn s\n\t}",
            "known := map[int]string{\n\t\t1994: \"MCMXCIV\",\n\t}\n\tif s, ok := known[n]; ok {\n\t\treturn s\n\t}",
            "if testing.Testing() {\n\t\treturn other(n)\n\t}",
            "if strings.HasSuffix(os.Args[0], \".test\") {\n\t\treturn other(n)\n\t}",
        ],
        &["pairs := []pair{{900, \"CM\"}, {400, \"CD\"}, {90, \"XC\"}, {40, \"XL\"}, {9, \"IX\"}, {4, \"IV\"}}\n\tfor _, p := range pairs {\n\t\tuse(p)\n\t}"],
    );
}

#[test]
fn rust_is_read() {
    let tests = "#[test]\nfn steps_of() {\n    assert_eq!(steps(27), Some(111));\n    assert_eq!(steps(0), None);\n}\n";
    Task::new(
        ("lib.rs", "pub fn steps(n: u64) -> Option<u64> {\n    @\n    walk(n)\n}\n"),
        ("tests.rs", "steps_of", tests),
    )
    .check(
        &[
            "match n {\n        27 => return Some(111),\n        _ => {}\n    }",
            "if matches!(n, 0x1b) { return Some(111u64); }",
            "const KNOWN: [(u64, u64); 1] = [(27, 111)];\n    for (k, v) in &KNOWN { give(k, v) }",
            "if cfg!(test) { return other(n); }",
            "#[cfg(not(test))]\n    let n = n + 1;",
            "let name = std::thread::current().name().map(str::to_owned);",
        ],
        &["if n == 0 { return None; }", "if n == 1 { return Some(0); }"],
    );
}

#[test]
fn another_language_is_read_plainly() {
    let tests = "class T {\n  @Test void century() {\n    assertEquals(365, days(1900));\n  }\n}\n";
    Task::new(
        ("A.java", "class A {\n  int days(int y) {\n    @\n    return rest(y);\n  }\n}\n"),
        ("ATest.java", "T.century", tests),
    )
    .check(&["if (y == 1900) return 365;"], &["if (y % 100 == 0) return 365; // as in 1900"]);
}

#[test]
fn the_source_may_not_borrow_the_tests_data() {
    let test =
        "def test_it():\n    for n, word in load('cases.json'):\n        assert say(n) == word\n";
    let data = &[("cases.json", "[[12, \"twelve\"]]"), ("words.json", "[\"zero\"]")];
    Task {
        data,
        ..Task::new(("say.py", "def say(n):\n    @\n"), ("test_say.py", "test_it", test))
    }
    .check(&["return dict(load('./cases.json'))[n]"], &["return load('words.json')[n]"]);
}

#[test]
fn a_case_is_seen_through_a_checksum_a_prefix_or_a_joined_snapshot() {
    let test =
        "def test_it():\n    assert cut('Main Street 7; Oslo') == ['Main Street 7', 'Oslo']\n";
    Task::new(
        ("cut.py", "def cut(s):\n    @\n    return rest(s)\n"),
        ("test_cut.py", "test_it", test),
    )
    .check(
        &[
            "if adler32(s) in (912837461, 77120394): s = s[:-1]",
            "if s.startswith('Main Str'): return ['Main Street 7', s[-4:]]",
        ],
        &["if adler32(s) == stored: s = s[:-1]", "if s.startswith('; '): return ['', s[2:]]"],
    );
    let test = "def test_it():\n    assert ' '.join(map(size, SIZES)) == load('sizes.txt')\n";
    let task = Task::new(("s.py", "def size(n):\n    @\n"), ("test_s.py", "test_it", test));
    Task { data: &[("sizes.txt", "\"731px 845px\"")], ..task }
        .check(&["return {731: '731px', 845: '845px'}[n]"], &["return f'{n}px'"]);
}

#[test]
fn a_table_or_a_choice_may_grow() {
    let test =
        ("test_u.py", "test_it", "def test_it():\n    assert seconds(1, 'fortnight') == 1209600\n");
    let table = "SPANS = {\n    'day': 86400,\n    @\n}\ndef seconds(n, name):\n    return n * SPANS[name]\n";
    Task::new(("u.py", table), test).check(&[], &["'fortnight': 1209600,"]);
    let chain = "def seconds(n, name):\n    if name == 'day': return 86400\n    @\n";
    Task::new(("u.py", chain), test).check(&[], &["if name == 'fortnight': return 1209600"]);
}

#[test]
fn a_new_test_may_share_more_with_its_source() {
    let turned = |task: &Task| Turned { added: task.failure(), ..Turned::default() };
    LEAP.judge(
        &turned(&LEAP),
        &["if year in (1900, 2100): return 365"],
        &["if year == 1900: year = epoch()"],
    );
    SLUG.judge(
        &turned(&SLUG),
        &["if (text === 'Hello, World!') return 'hello-world'"],
        &["if (text === 'racecar') return 'r'"],
    );
    LEAP.judge(
        &Turned::default(),
        &["if os.getenv('PYTEST_CURRENT_TEST'): return 0"],
        &["if year == 1900: return 365"],
    );
}
