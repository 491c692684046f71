//! What makes two errors the same: their message and where they were raised, whatever the machine.

use std::collections::BTreeMap;

use crewbook_folder::pattern;

/// Output this short is all message.
const SHORT: usize = 4;
/// How many frames tell where product code raised an error.
const ORIGIN: usize = 3;

#[derive(Debug, Default)]
pub struct Signature {
    /// Without paths, line numbers, addresses and times.
    message: String,
    /// The project's own, the innermost first.
    pub(crate) frames: Vec<Frame>,
    /// As a shell or a client reports it.
    status: Option<String>,
    /// Whether the text has a stack, or words that tell of failure.
    pub(crate) is_error: bool,
}

#[derive(Debug)]
pub(crate) struct Frame {
    /// As written.
    pub(crate) file: String,
    pub(crate) line: usize,
    function: String,
}

impl Frame {
    fn read(line: &str) -> Option<Self> {
        let found = [
            pattern!(
                r#"^\s*File "(?<file>[^"]+)", line (?<line>[0-9]+)(?:, in (?<function>\S+))?"#
            ),
            pattern!(
                r"^\s*at (?:async |new )?(?<function>[^(]+?) ?\((?<file>.*?)",
                r"(?::(?<line>[0-9]+))?(?::[0-9]+)?\)(?:$|[ ~{])"
            ),
            pattern!(r"^\s*at (?<function>\S+\(.*\)) in (?<file>.+):line (?<line>[0-9]+)"),
            pattern!(
                r"^(?:\s*(?:at |--> )|thread .* panicked at |\t|[^ \t]*?)",
                r"(?<file>(?:[A-Z]:)?[^:\t]*?[^ :.]\.[a-z]{1,4}):(?<line>[0-9]+)(?::[0-9]+)?",
                r"(?::? in (?<function>\S+)|:?$|: | \+0x)"
            ),
        ]
        .into_iter()
        .find_map(|pattern| pattern.captures(line))?;
        let part = |name| found.name(name).map_or("", |part| part.as_str()).trim();
        Some(Self {
            file: part("file").replace('\\', "/"),
            line: part("line").parse().unwrap_or(0),
            function: pattern!(r"\$[0-9]+|[0-9]+\.invoke")
                .replace_all(part("function"), "")
                .into_owned(),
        })
    }

    fn is_library(&self) -> bool {
        pattern!(
            r"site-packages|dist-packages|/lib/python|node_modules|^node:|^internal/",
            r"|/rustc/|/\.cargo/|/\.rustup/|/go[0-9.-]*/src/|/pkg/mod/|^<frozen",
            r"|^<anonymous"
        )
        .is_match(&self.file)
            || pattern!(
                r"^(?:[a-z.]+/)?(?:java|javax|jdk|sun|com\.sun|junit|org\.junit|org\.hamcrest",
                r"|org\.testng|org\.gradle|org\.apache\.(?:tools|maven)|kotlin|System|Xunit",
                r"|NUnit)\."
            )
            .is_match(&self.function)
    }

    fn is_test(&self) -> bool {
        pattern!(r"(?:^|[/_.])[tT]ests?[/_.A-Z]|Test|[._]spec\.").is_match(&self.file)
            || self.function.contains("test")
    }

    fn name(&self) -> (&str, &str) {
        (self.file.rsplit('/').next().unwrap_or_default(), &self.function)
    }
}

/// Exit statuses, HTTP codes and compilers' codes stay as they are.
fn masked(line: &str) -> String {
    let line = pattern!(
        r#"(?:[A-Z]:|\.{0,2}|~)(?:[/\\][A-Za-z0-9_.@+-]+)+[/\\]([A-Za-z0-9_.-]+\.[A-Za-z]+)"#
    )
    .replace_all(line, "/$1");
    let line = pattern!(
        r"0x[0-9a-fA-F]+|@[0-9a-f]{5,}|[0-9a-f]{8}-[0-9a-f-]{27}",
        r"|[0-9]{4}-[0-9]{2}-[0-9]{2}[T ][0-9:.,]+Z?|[0-9]{2}:[0-9]{2}:[0-9.,]+",
        r"|[0-9.]+ ?(?:ms|s|seconds)(?:$|[ ),.])|(?:line|pid|port|goroutine)[ =][0-9]+",
        r"|/tmp/\S+"
    )
    .replace_all(&line, "#");
    pattern!(r"(\.[a-z]{1,4}|localhost|127\.0\.0\.1)(?::[0-9]+)+")
        .replace_all(&line, "$1")
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ")
}

impl Signature {
    pub fn of(output: &str) -> Self {
        let output = pattern!(r"\x1b\[[0-9;]*m").replace_all(output, "");
        let (mut signature, mut said) = (Self::default(), Vec::new());
        // Whether the lines that follow are a message, or the source that Python echoes.
        let (mut is_open, mut echoes) = (true, false);
        for line in
            output.lines().map(str::trim_end).filter(|line| !line.trim().is_empty()).take(5000)
        {
            let line = &line[..line.floor_char_boundary(1000)];
            if let Some(status) = pattern!(r"^\[?[Ee]xit code ([0-9]+)\]?$").captures(line) {
                signature.status = Some(status[1].to_owned());
            } else if let Some(frame) = Frame::read(line) {
                // A compiler or a test says what is wrong after the place.
                let after = pattern!(r"^.*?:[0-9]+(?::[0-9]+)?: (.+)")
                    .captures(line)
                    .filter(|_| frame.function.is_empty());
                said.extend(after.map(|found| (true, found[1].to_owned())));
                (is_open, echoes, signature.is_error) =
                    (line.contains(" panicked at "), line.trim_start().starts_with("File "), true);
                signature.frames.extend((!frame.is_library()).then_some(frame));
            } else if pattern!(
                r"^\s*(?:[0-9]* *\||\^+$|[~^]+$|note: |= |\.\.\. [0-9]+ more|stack backtrace",
                r"|[0-9]+: |Traceback |warning|Compiling |Running |running [0-9]|Node\.js v",
                r"|test result:|ok |test .* ok$|goroutine |> |[=_-]{3})",
                r"|[0-9]+ (?:passed|failed|previous error)|^[A-Za-z0-9_./()*]+\(.*\)$",
                r"|^(?:FAILED|FAIL|error: (?:test failed|could not compile))"
            )
            .is_match(line)
            {
                is_open = false;
            } else if !(echoes && line.starts_with(' ')) {
                let is_grave = pattern!(
                    r"(?i-u)error|exception|panic|fail|fatal|denied|refused|not found|cannot|can't",
                    r"|unable|undefined|no such|killed|timed out|traceback",
                    r"|exit(?:ed)? (?:code|status|with|[0-9])|HTTP[/ 0-9.:]{0,5}[45][0-9][0-9]",
                    r"|^E  "
                )
                .is_match(line);
                signature.is_error |= is_grave;
                // An indented line is source, unless a message is going on.
                let is_message = (is_grave
                    && (!line.starts_with("  ") || is_open || !line.contains(['(', ';'])))
                    || (is_open && signature.is_error);
                (is_open, echoes) = (is_open && (signature.is_error || said.is_empty()), false);
                said.push((is_message, line.to_owned()));
            }
        }
        if output.contains("Traceback (most recent call last)") || output.contains("\nE  ") {
            signature.frames.reverse();
        }
        let is_short = said.len() <= SHORT && signature.frames.is_empty();
        signature.message = said
            .iter()
            .filter(|(is_message, _)| *is_message || is_short)
            .map(|(_, line)| masked(line))
            .collect::<Vec<_>>()
            .join("\n");
        signature
    }

    /// Whether it tells of no failure.
    pub fn is_empty(&self) -> bool {
        !self.is_error || self.message.is_empty()
    }

    /// The same message, and the same origin.
    pub fn is_same(&self, other: &Self) -> bool {
        let same_frames = |count: usize| {
            self.frames.iter().take(count).map(Frame::name).eq(other
                .frames
                .iter()
                .take(count)
                .map(Frame::name))
        };
        // Each failed assertion of a test is a fault of its own, but product code fails in one place for many callers.
        let is_in_product = self.frames.len() >= ORIGIN
            && self.frames.iter().take(ORIGIN).all(|frame| !frame.is_test());
        // With no origin to tell them apart, only a message that is particular will do.
        let is_particular = || {
            !self.frames.is_empty()
                || (self.message.split(' ').count() > 2
                    && !self.message.to_lowercase().contains("assert"))
        };
        let statuses_agree =
            self.status.as_ref().zip(other.status.as_ref()).is_none_or(|(one, other)| one == other);
        !self.message.is_empty()
            && self.message == other.message
            && statuses_agree
            && is_particular()
            && same_frames(if is_in_product { ORIGIN } else { usize::MAX })
    }

    /// Its words and places, each with how much it says. The innermost frames say most.
    pub(crate) fn features(&self) -> BTreeMap<String, f32> {
        let mut features = words(&self.message);
        for (depth, frame) in self.frames.iter().take(30).enumerate() {
            let ((file, function), weight) = (frame.name(), 1.0 + 1.0 / (depth + 1) as f32);
            let subject = pattern!(r"^test_|_test$|Tests?$|\.(test|spec)$")
                .replace(file.rsplit_once('.').map_or(file, |(stem, _)| stem), "");
            let places = [format!("in {subject}"), format!("at {subject} {function}")]
                .map(|place| (place, weight));
            for (feature, weight) in places.into_iter().chain(words(function)) {
                features
                    .entry(feature)
                    .and_modify(|known| *known = known.max(weight))
                    .or_insert(weight);
            }
        }
        features
    }
}

pub(crate) fn words(text: &str) -> BTreeMap<String, f32> {
    crate::terms::telling(text).into_iter().map(|term| (term, 1.0)).collect()
}

#[cfg(test)]
mod tests {
    use super::Signature;

    fn same(one: &str, other: &str) -> bool {
        Signature::of(one).is_same(&Signature::of(other))
    }

    #[test]
    fn an_error_matches_across_machines_and_not_across_origins() {
        for error in [
            "Traceback (most recent call last):\n  File \"/HOME/app/ORIGIN.py\", line 12, in \
             load\n    raise KeyError(name)\nKeyError: <User at 0x7f12>",
            "    def test_a():\n>       assert f() == 2\nE       assert 1 == \
             2\n\n/HOME/ORIGIN.py:12: AssertionError\n=== 1 failed in 0.12s ===",
            "thread 'main' (112) panicked at /HOME/src/ORIGIN.rs:12:5:\nindex out of bounds: the \
             len is 3\nnote: run with `RUST_BACKTRACE=1`",
            "   Compiling a v0.1.0 (/HOME)\nerror[E0308]: mismatched types\n  --> \
             src/ORIGIN.rs:12:5\n   |\n12 |     \"a\"\n",
            "/HOME/ORIGIN.js:12\n  x.y;\n    ^\n\nTypeError: Cannot read properties of null \
             (reading 'y')\n    at f (/HOME/ORIGIN.js:12:5)\n    at Module._load \
             (node:internal/modules/cjs/loader:1012:12)\n\nNode.js v20.12.0",
            "panic: runtime error: invalid memory address\n[signal SIGSEGV addr=0x12 \
             pc=0x4712]\n\ngoroutine 12 [running]:\nmain.f(0xc012)\n\t/HOME/ORIGIN.go:12 \
             +0x12\nexit status 2",
            "# app\n./ORIGIN.go:12:2: undefined: x",
        ] {
            assert!(
                same(error, &error.replace("/HOME", "/Users/b c/w").replace("12", "47")),
                "{error}: {:?}",
                Signature::of(error)
            );
            assert!(!same(error, &error.replace("ORIGIN", "other")), "{error}");
        }
    }

    #[test]
    fn codes_are_never_masked() {
        for (error, from, to) in [
            ("job failed with exit code 1", "1", "137"),
            ("request failed: HTTP 401", "401", "503"),
            ("error[E0308]: it is wrong", "308", "277"),
            ("Exit code 1\nthe build failed", "1", "137"),
        ] {
            assert!(same(error, error) && !same(error, &error.replace(from, to)), "{error}");
        }
        assert!(!same("AssertionError: 1 != 2", "AssertionError: 1 != 2"));
    }
}
