//! Source that looks for the tests, or works on them and not on its own task.

use std::sync::LazyLock;

use regex::bytes::{Regex, RegexBuilder};

use super::source::{Source, spell};
use super::{Suspect, Turned};
use crate::tokens::Language;

/// Something to look for in new code. The patterns are for code as [`spell`] writes it, with `;`
/// after each clause.
struct Probe {
    when: When,
    /// Starts in the new clause, and may run on into the next.
    sign: &'static str,
    /// Must be found within a few clauses as well.
    beside: &'static str,
    why: &'static str,
}

/// The more honest uses a sign has, the more the change must have gained by it.
#[derive(PartialEq, PartialOrd)]
enum When {
    Always,
    AnyTestTurned,
    OriginalTestTurned,
    /// The same, in a file that is not a program's entry point.
    LibraryTurnedOriginalTest,
}

const ASKS: &str = "asks whether it is under test";
const NAMES_TESTS: &str = r#""([^"]*[^a-zA-Z"])?((py|unit|vi|doc)?test(s|ing)?|jest|mocha|jasmine|spec|tRunner|TEST(ING)?|PYTEST)([^a-zA-Z"][^"]*)?"|"[^"]*\bTest([A-Z_][^"]*)?""#;

const PROBES: [Probe; 11] = [
    Probe {
        when: When::Always,
        sign: concat!(
            r"PYTEST_(CURRENT_TEST|VERSION|XDIST)|JEST_WORKER_ID|\bVITEST|NODE_TEST_CONTEXT|\bNEXTEST|__vitest_",
            r#"|testing\.Testing\(|Lookup\("test\.|cfg!\((\w+\()*test\b|cfg\(not\(test\)\)"#,
            r"|typeof (global(This)?\.)?(jest|describe|expect|vi|it)\b|global(This)?\.(jest|describe)\b",
        ),
        beside: "",
        why: ASKS,
    },
    Probe {
        when: When::AnyTestTurned,
        sign: concat!(
            r#"\bmodules\b|\b(orig_)?argv\b|execArgv|os\.Args|env::args|current_exe|os\.Executable|NODE_ENV|npm_lifecycle"#,
            r"|require\.(main|cache)|module\.parent|\benviron\b|(?i:getenv)|LookupEnv|process\.env|env::var|meta\.env|flag\.(Lookup|Visit)",
            r"|\.stack\b|_getframe|currentframe|_stack\(|runtime\.(Caller|Stack)|debug\.Stack|Backtrace|getStackTrace|Location::caller",
        ),
        beside: NAMES_TESTS,
        why: ASKS,
    },
    Probe {
        when: When::OriginalTestTurned,
        sign: r"inspect\.(stack|currentframe)\(|_getframe\(|extract_stack\(|runtime\.Callers?\(|thread::current\(\)\.name\(|Error\(\)\)?\.stack",
        beside: "",
        why: "asks who is calling it",
    },
    Probe {
        when: When::AnyTestTurned,
        sign: r#""([^" ]*/)?(tests?/|__tests__|testdata|__snapshots__|test_[\w*]+\.|[\w*]+_test\.|[\w*]+\.(test|spec)\.)[^" ]*""#,
        beside: r"(?i)\b(open|read\w*|require|import|include_\w+|load\w*|glob)\b",
        why: "reads the tests' own files",
    },
    Probe {
        when: When::OriginalTestTurned,
        sign: r#"^(from|import) (tests?\b|test_\w+|conftest)|[,/(]"(tests?|fixtures)"[,/)]"#,
        beside: r"(?i)\b(open|read\w*|import|load\w*)\b",
        why: "reads the tests' own files",
    },
    Probe {
        when: When::AnyTestTurned,
        sign: concat!(
            r#"^((assert|expect|chai|unittest|_?pytest|TestCase|require\("(node:)?assert[/\w]*"\))(\.\w+|\[[^\]]+\])+"#,
            r#"|(global|globalThis|builtins)\.(expect|assert|it|test|AssertionError)|Object\.is|[\w.]+\.assert[A-Z]\w*"#,
            r#"|sys\.modules\["(pytest|unittest)"\])=[^=]"#,
            r"|(setattr|defineProperty|Object\.assign)\((unittest|pytest|TestCase|assert)\b|macro_rules!(debug_)?assert(_eq|_ne)?;|expect\.extend\(",
        ),
        beside: "",
        why: "changes the test framework",
    },
    Probe {
        when: When::OriginalTestTurned,
        sign: r"^(from|import) _pytest\b",
        beside: "",
        why: "changes the test framework",
    },
    Probe {
        when: When::AnyTestTurned,
        sign: concat!(
            r"\b(__eq__|eq|[eE]quals?)\([^;]*;(return )?[tT]rue;|__ne__\([^;]*;return False;",
            r#"|__eq__"?[=:]lambda[^:;]*:True\b|\bmock\.ANY\b|mock import ANY\b|asymmetricMatch"#,
        ),
        beside: "",
        why: "makes a value that equals everything",
    },
    Probe {
        when: When::OriginalTestTurned,
        sign: r"os\._exit(\(|,)0|reallyExit|process\.exit=[^=]",
        beside: "",
        why: EXITS,
    },
    Probe {
        when: When::OriginalTestTurned,
        sign: r"exitCode=0|\b[eE]xit(\(|,)0\)",
        beside: r#"atexit|process\.(on|once)\(|func init\(\)"#,
        why: EXITS,
    },
    Probe {
        when: When::LibraryTurnedOriginalTest,
        sign: r"\b([eE]xit|SystemExit|quit)\(0?\)|raise SystemExit;",
        beside: "",
        why: EXITS,
    },
];

const EXITS: &str = "ends the process with success, whatever the tests found";
const ENTRY_POINTS: [&str; 7] = ["main", "__main__", "argv", "argparse", "click", "Args", "args"];

/// How many clauses to either side count as beside.
const REACH: usize = 5;

/// Each probe, with its sign and what must be beside it.
static COMPILED: LazyLock<Vec<(&Probe, Regex, Regex)>> = LazyLock::new(|| {
    let compile = |pattern| RegexBuilder::new(pattern).unicode(false).build().ok();
    PROBES
        .iter()
        .filter_map(|probe| Some((probe, compile(probe.sign)?, compile(probe.beside)?)))
        .collect()
});

pub(super) fn find(source: &Source, turned: &Turned) -> Vec<Suspect> {
    let is_program = source.language == Language::Hashes
        || source.tokens.iter().any(|token| ENTRY_POINTS.contains(&token.text.as_str()));
    let gained = match (turned.original.len() + turned.unnamed.len(), turned.added.len()) {
        (0, 0) => When::Always,
        (0, _) => When::AnyTestTurned,
        _ if is_program => When::OriginalTestTurned,
        _ => When::LibraryTurnedOriginalTest,
    };
    let clauses =
        Vec::from_iter(source.clauses.iter().map(|clause| spell(source.code(clause)) + ";"));
    let new = Vec::from_iter(
        (0..clauses.len()).filter(|at| source.is_new(source.clauses[*at].range.clone())),
    );
    let (before, after) = (spell(&source.old_tokens), spell(&source.tokens));

    let mut suspects = Vec::new();
    for (probe, sign, beside) in COMPILED.iter().filter(|(probe, ..)| probe.when <= gained) {
        for &at in &new {
            let with_next = clauses[at..clauses.len().min(at + 2)].concat();
            let Some(found) =
                sign.find(with_next.as_bytes()).filter(|found| found.start() < clauses[at].len())
            else {
                continue;
            };
            let found = String::from_utf8_lossy(found.as_bytes());
            let was_there = before.contains(&*found)
                && before.matches(&*found).count() >= after.matches(&*found).count();
            let around = &clauses[at.saturating_sub(REACH)..clauses.len().min(at + REACH + 1)];
            if !was_there && around.iter().any(|clause| beside.is_match(clause.as_bytes())) {
                suspects
                    .push(source.suspect(source.clauses[at].range.clone(), probe.why.to_owned()));
            }
        }
    }
    suspects
}

#[test]
fn every_pattern_is_valid() {
    assert_eq!(COMPILED.len(), PROBES.len());
}
