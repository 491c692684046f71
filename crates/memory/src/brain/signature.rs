//! What makes two errors the same: their message and where they were raised, whatever the machine.

use std::collections::BTreeMap;
use std::path::Path;

use crewbook_folder::{Project, pattern};

use super::trace::{Frame, Trace};

/// How many frames tell where product code raised an error.
const ORIGIN: usize = 3;

#[derive(Debug, Default)]
pub struct Signature {
    /// Without paths, line numbers, addresses and times.
    message: String,
    pub(crate) frames: Vec<Frame>,
    status: Option<String>,
    pub(crate) is_error: bool,
    is_panic: bool,
}

/// Exit statuses, HTTP codes and compilers' codes stay as they are.
fn masked(line: &str, frames: &[Frame]) -> String {
    // A path that starts as the code's does is this machine's. Another may be a route.
    let line = pattern!(r"(/[A-Za-z0-9_.-]+/)(?:[A-Za-z0-9_.@+-]+/)*").replace_all(
        line,
        |path: &regex::Captures| {
            let is_local =
                &path[1] != "/tmp/" && frames.iter().any(|frame| frame.file.starts_with(&path[1]));
            if is_local { "/".to_owned() } else { path[0].to_owned() }
        },
    );
    let line = pattern!(
        r#"(?:[A-Z]:|\.{0,2}|~)(?:[/\\][A-Za-z0-9_.@+-]+)+[/\\]([A-Za-z0-9_.-]+\.[A-Za-z]+)"#
    )
    .replace_all(&line, "/$1");
    let line = pattern!(
        r"0x[0-9a-fA-F]+|@[0-9a-f]{5,}|[0-9a-f]{8}-[0-9a-f-]{27}",
        r"|[0-9]{4}-[0-9]{2}-[0-9]{2}[T ][0-9:.,]+Z?|[0-9]{2}:[0-9]{2}:[0-9.,]+",
        r"|[0-9.]+ ?(?:ms|s|seconds)(?:$|[ ),.])|(?:line|pid|port|goroutine)[ =][0-9]+",
        r"|/tmp/\S+|^ *not ok [0-9]+"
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
        let Trace { message, frames, status, is_error, is_panic } = Trace::of(output);
        let lines: Vec<String> = message.iter().map(|line| masked(line, &frames)).collect();
        Self { message: lines.join("\n"), frames, status, is_error, is_panic }
    }

    /// Whether it tells of no failure.
    pub fn is_empty(&self) -> bool {
        !self.is_error || self.message.is_empty()
    }

    /// The same message, and the same origin.
    pub fn is_same(&self, other: &Self) -> bool {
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
            && self.origin(other).len() == other.origin(self).len()
            && self.origin(other).iter().zip(other.origin(self)).all(|(own, theirs)| {
                own.name() == theirs.name()
                    && self.folder_of(own).zip(other.folder_of(theirs)).is_none_or(|(a, b)| a == b)
            })
    }

    /// The same, where the project can tell two files of one name apart.
    pub(super) fn is_same_in(&self, other: &Self, project: &Project) -> bool {
        let file = |frame: &Frame| {
            frame
                .tails()
                .find_map(|tail| project.locate(tail).filter(|path| project.path(path).is_file()))
        };
        self.is_same(other)
            && (self.origin(other).iter().zip(other.origin(self)))
                .all(|(own, theirs)| file(own).zip(file(theirs)).is_none_or(|(a, b)| a == b))
    }

    /// The frames to compare with another's.
    fn origin(&self, other: &Self) -> &[Frame] {
        // Each failed assertion of a test is a fault of its own, but product code fails in one place
        // for many callers.
        match self.frames.get(..ORIGIN) {
            _ if self.is_panic && other.frames.len() == 1 => {
                self.frames.get(..1).unwrap_or_default()
            }
            Some(innermost) if !innermost.iter().any(Frame::is_test) => innermost,
            _ => &self.frames,
        }
    }

    /// The name of a frame's folder, if that is surely inside the project and so on every machine.
    fn folder_of<'a>(&self, frame: &'a Frame) -> Option<&'a std::ffi::OsStr> {
        let folder = Path::new(&frame.file).parent()?;
        let is_rooted = |frame: &Frame| frame.file.starts_with('/') || frame.file.contains(':');
        let is_outside =
            |other: &Frame| is_rooted(other) && !Path::new(&other.file).starts_with(folder);
        folder.file_name().filter(|_| !is_rooted(frame) || self.frames.iter().any(is_outside))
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
    fn the_function_the_folder_and_the_details_tell_errors_apart() {
        for error in [
            "panic: boom\n\ngoroutine 1 [running]:\nmain.(*S).ONE(0x1)\n\t/a/s.go:3 +0x1",
            "    def test_ONE():\n>       assert f()\nE       assert 0\n\nt.py:3: AssertionError",
            "thread 'tests::ONE' panicked at src/a.rs:3:5:\ncalled `unwrap()` on a `None` value",
            "thread 'main' panicked at src/ONE/mod.rs:3:5:\ncalled `unwrap()` on a `None` value",
            "thread 'main' panicked at a.rs:3:5:\nno\nstack backtrace:\n   0: a::ONE\n   at ./a.rs:3:5",
            "error[E0308]: mismatched types\n --> a.rs:3:5\n  |\n3 |  x\n  |  ^ expected `ONE`",
            "Traceback (most recent call last):\n  File \"a.py\", line 3, in f\n    f()\n    ^^^\n\
             a.Spent: 1 field\nONE",
            "Traceback (most recent call last):\n  File \"/w/main.py\", line 1, in f\n  File \
             \"/w/ONE/util.py\", line 3, in g\nKeyError: 1",
            "/w/a.js:3\n  throw x;\n  ^\n\nSpent: ONE\n    at f (/w/a.js:3:3)",
            "Error: no\n    at f (/w/a.js:3:3) {\n  status: ONE\n}",
            "not ok 1 - a\n  error: 'no'\n  stack: |-\n    ONE (/w/a.js:3:3)",
        ] {
            let one = Signature::of(error);
            assert!(same(error, error) && !same(error, &error.replace("ONE", "TWO")), "{one:?}");
        }
    }

    #[test]
    fn what_surrounds_an_error_does_not_count() {
        let (panic, python) = (
            "thread 'main' panicked at a.rs:3:5:\nno room\n",
            "Traceback (most recent call last):\n  File \"/w/a.py\", line 3, in f\nOSError: '/w/in'",
        );
        for (one, other) in [
            (panic, format!("warning: unused `x`\n --> b.rs:1:1\n  |\n  |  ^ here\n\n{panic}")),
            (panic, format!("{panic}stack backtrace:\n   0: a::f\n      at ./a.rs:3:5")),
            (panic, format!("a.py::b FAILED [ 50%]\n{panic}# fail 2")),
            (python, python.replace("/w/", "/home/b/shop/")),
            (python, format!("/w/b.py:9: DeprecationWarning: old\n{python}")),
        ] {
            assert!(same(one, &other) && same(&other, one), "{:?}", Signature::of(&other));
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
