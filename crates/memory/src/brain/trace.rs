//! Reads a program's output into the lines that say what went wrong, and the places where it did.

use crewbook_folder::pattern;

/// Output this short is all message.
const SHORT: usize = 4;
const MAX_LINES: usize = 5000;

#[derive(Debug, Default)]
pub(super) struct Trace {
    pub(super) message: Vec<String>,
    /// The project's own, the innermost first.
    pub(super) frames: Vec<Frame>,
    /// As a shell or a client reports it.
    pub(super) status: Option<String>,
    /// Whether the text has a stack, or words that tell of failure.
    pub(super) is_error: bool,
    /// Rust gives a panic's place always, and its stack only on request.
    pub(super) is_panic: bool,
}

/// What the line before has led the reader to expect.
#[derive(Clone, Copy, Default, PartialEq)]
enum Next {
    /// More of a message, once something has told of failure.
    #[default]
    Message,
    /// The source that Python echoes, and then its exception.
    Echo,
    /// An exception of any name, which ends at an empty line.
    Exception,
    /// The place and the source of a compiler's warning.
    Warning,
    Anything,
}

#[derive(Default)]
struct Reader {
    trace: Trace,
    next: Next,
    /// Each line of prose, and whether it is part of the message.
    said: Vec<(bool, String)>,
    /// Go, Rust and pytest name a function before they give its place.
    function: String,
}

impl Trace {
    pub(super) fn of(output: &str) -> Self {
        let output = pattern!(r"\x1b\[[0-9;]*m").replace_all(output, "");
        let mut reader = Reader::default();
        for line in output.lines().map(str::trim_end).take(MAX_LINES) {
            reader.read(&line[..line.floor_char_boundary(1000)]);
        }
        let Reader { mut trace, said, .. } = reader;
        if output.contains("Traceback (most recent call last)") || output.contains("\nE  ") {
            trace.frames.reverse();
        }
        let is_short = said.len() <= SHORT && trace.frames.is_empty();
        let message = said.into_iter().filter(|(is_message, _)| *is_message || is_short);
        Self { message: message.map(|(_, line)| line).collect(), ..trace }
    }
}

impl Reader {
    fn read(&mut self, line: &str) {
        let is_of_warning = || {
            self.next == Next::Warning
                && pattern!(r"^\s*(?:--> |::: |[0-9]* *\||= |\.\.\.|note: |help: )").is_match(line)
        };
        if line.is_empty() {
            let has_begun = self.said.last().is_some_and(|(is_message, _)| *is_message);
            if self.next == Next::Exception && has_begun {
                self.next = Next::Anything;
            }
        } else if let Some(status) = pattern!(r"^\[?[Ee]xit code ([0-9]+)\]?$").captures(line) {
            self.trace.status = Some(status[1].to_owned());
        } else if is_of_warning()
            || pattern!(r"^warning|:[0-9]+: (?:warning|[A-Za-z]+Warning): ").is_match(line)
        {
            self.next = Next::Warning;
        } else if let Some(frame) = Frame::read(line) {
            self.place(frame, line);
        } else if let Some(detail) = pattern!(
            r"^ *\|[ |_-]*\^+ (.+)|^ +((?:status|statusCode|code|actual|expected): [^{\[]+?),?$"
        )
        .captures(line)
        {
            // What rustc writes under the source, and the fields of an error in Node.
            let said = detail.iter().skip(1).flatten();
            self.said.extend(said.map(|said| (true, said.as_str().to_owned())));
        } else if pattern!(r"^\s*[~^]+$").is_match(line) {
            // Node points at the source, and then gives what was thrown.
            let is_node = self.trace.frames.last().is_some_and(|frame| frame.file.ends_with("js"));
            self.next = match self.next {
                Next::Echo => Next::Echo,
                _ if is_node => Next::Exception,
                _ => Next::Anything,
            };
            self.said.pop_if(|_| is_node);
        } else {
            self.note_function(line);
            if is_noise(line) {
                self.next = Next::Anything;
            } else if !(self.next == Next::Echo && line.starts_with(' ')) {
                self.prose(line);
            }
        }
    }

    fn place(&mut self, mut frame: Frame, line: &str) {
        let (named_before, is_panic) =
            (std::mem::take(&mut self.function), line.contains(" panicked at "));
        if frame.function.is_empty() {
            // A compiler or a test says what is wrong after the place.
            let after = pattern!(r"^.*?:[0-9]+(?::[0-9]+)?: (.+)").captures(line);
            self.said.extend(after.map(|found| (true, found[1].to_owned())));
            // A Rust test's thread has the test's name.
            let thread = pattern!(r"^thread '([A-Za-z0-9_:]+)'").captures(line);
            frame.function = thread.map_or(named_before, |thread| thread[1].to_owned());
        }
        self.next = match line.trim_start().starts_with("File ") {
            true => Next::Echo,
            false if is_panic => Next::Message,
            false => Next::Anything,
        };
        self.trace.is_error = true;
        self.trace.is_panic |= is_panic;
        self.trace.frames.extend((!frame.is_library()).then_some(frame));
    }

    fn note_function(&mut self, line: &str) {
        let named = pattern!(
            r"^([A-Za-z0-9_./-]+\.[A-Za-z0-9_.()*\[\]]+)\([^()]*\)$|^ +[0-9]+: ([A-Za-z_<].*)",
            r"|^[> ] +(?:async )?def ([A-Za-z0-9_]+)\("
        )
        .captures(line);
        // A `def` after the first is one inside the function that pytest shows.
        let named = named.filter(|named| named.get(3).is_none() || self.function.is_empty());
        if let Some(name) = named.and_then(|named| named.iter().skip(1).flatten().next()) {
            name.as_str().clone_into(&mut self.function);
        }
    }

    fn prose(&mut self, line: &str) {
        let is_grave = pattern!(
            r"(?i-u)error|exception|panic|fail|fatal|denied|refused|not found|cannot|can't",
            r"|unable|undefined|no such|killed|timed out|traceback",
            r"|exit(?:ed)? (?:code|status|with|[0-9])|HTTP[/ 0-9.:]{0,5}[45][0-9][0-9]",
            r"|^E  "
        )
        .is_match(line);
        self.trace.is_error |= is_grave;
        self.next = match self.next {
            Next::Echo | Next::Exception => Next::Exception,
            Next::Message if self.trace.is_error || self.said.is_empty() => Next::Message,
            _ => Next::Anything,
        };
        // An indented line is source, unless a message is going on.
        let is_source = line.starts_with("  ") && line.contains(['(', ';']);
        let goes_on = self.next != Next::Anything && self.trace.is_error;
        self.said.push((goes_on || (is_grave && !is_source), line.to_owned()));
    }
}

/// A tool's own progress, counts and decoration, which differ from run to run.
fn is_noise(line: &str) -> bool {
    pattern!(
        r"^\s*(?:[0-9]* *\||note: |= |\.\.\. [0-9]+ more|stack backtrace",
        r"|[0-9]+: |Traceback |warning|Compiling |Running |running [0-9]|Node\.js v",
        r"|test result:|ok |test .* ok$|goroutine |> |[=_-]{3}|duration_ms",
        r"|(?:#|ℹ) [a-z_]+ [0-9.]+$)|\[ *[0-9]+%\]$",
        r"|[0-9]+ (?:passed|failed|previous error)|^[A-Za-z0-9_./()*]+\(.*\)$",
        r"|^(?:FAILED|FAIL|error: (?:test failed|could not compile))"
    )
    .is_match(line)
}

#[derive(Debug)]
pub(crate) struct Frame {
    /// As written.
    pub(crate) file: String,
    pub(crate) line: usize,
    pub(super) function: String,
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
            pattern!(r"^ +(?<function>[^ (]+) \((?<file>[^()]+?):(?<line>[0-9]+):[0-9]+\)$"),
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

    /// Its path, and then ever shorter ends of it. One may be its path in the project.
    pub(crate) fn tails(&self) -> impl Iterator<Item = &str> {
        std::iter::successors(Some(self.file.as_str()), |tail| Some(tail.split_once('/')?.1))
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

    pub(super) fn is_test(&self) -> bool {
        pattern!(r"(?:^|[/_.])[tT]ests?[/_.A-Z]|Test|[._]spec\.").is_match(&self.file)
            || self.function.contains("test")
    }

    pub(super) fn name(&self) -> (&str, &str) {
        (self.file.rsplit('/').next().unwrap_or_default(), &self.function)
    }
}
