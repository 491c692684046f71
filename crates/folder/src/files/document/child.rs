//! The process that takes one document apart.
//!
//! Its input is the length of a request and of a document, and then the two. Its output is the answer.

use std::io::{self, Read, Write};
use std::panic::catch_unwind;
use std::process::{Command, Stdio};
use std::thread;

use crewbook_documents::{Unreadable, pdf};
use rustix::process::{self, Resource, Rlimit, Signal};
use serde::{Deserialize, Serialize};

use super::extractor::Tesseract;

/// The hidden subcommand that calls [`serve`].
pub const EXTRACT: &str = "__extract";

const MEMORY_LIMIT: u64 = 2 << 30;

/// Answers one request. It limits this process, and ends it when `input` closes.
pub fn serve(mut input: impl Read + Send + 'static, mut output: impl Write) -> io::Result<()> {
    for (resource, most) in [(Resource::Data, MEMORY_LIMIT), (Resource::Core, 0)] {
        let most = Some(process::getrlimit(resource).current.map_or(most, |had| had.min(most)));
        // macOS does not limit memory in this way, and may refuse.
        let _ = process::setrlimit(resource, Rlimit { current: most, maximum: most });
    }
    let [request, document] = [length(&mut input)?, length(&mut input)?].map(|length| {
        let mut bytes = Vec::new();
        input.by_ref().take(length).read_to_end(&mut bytes).map(|_| bytes)
    });
    let request: Request = postcard::from_bytes(&request?).map_err(io::Error::other)?;
    thread::Builder::new().spawn(move || {
        let _ = io::copy(&mut input, &mut io::sink());
        // The group that this process leads holds tesseract too.
        process::kill_process_group(process::getpid(), Signal::KILL)
    })?;
    output.write_all(&request.answer(&document?))?;
    output.flush()
}

fn length(input: &mut impl Read) -> io::Result<u64> {
    let mut bytes = [0; 8];
    input.read_exact(&mut bytes).map(|()| u64::from_le_bytes(bytes))
}

/// What goes before the document.
pub(super) fn head(request: &Request, document: &[u8]) -> Option<Vec<u8>> {
    let request = postcard::to_stdvec(request).ok()?;
    let lengths = [request.len(), document.len()].map(|length| (length as u64).to_le_bytes());
    Some([lengths.concat(), request].concat())
}

#[derive(Serialize, Deserialize)]
pub(super) enum Request {
    Content,
    Picture { page: usize },
    Recognition { page: usize, tesseract: Tesseract },
}

impl Request {
    /// A `Result` of what was asked for, in postcard's encoding.
    pub(super) fn answer(&self, bytes: &[u8]) -> Vec<u8> {
        let answer = catch_unwind(|| match self {
            Self::Content => postcard::to_stdvec(&crewbook_documents::extract(bytes)),
            Self::Picture { page } => {
                postcard::to_stdvec(&pdf::render(bytes, *page).map(|picture| picture.bytes))
            }
            Self::Recognition { page, tesseract } => {
                let picture = pdf::render_for_ocr(bytes, *page);
                postcard::to_stdvec(&picture.and_then(|picture| recognise(&picture, tesseract)))
            }
        });
        let damaged = |_| postcard::to_stdvec(&Err::<(), _>(Unreadable::Damaged));
        answer.unwrap_or_else(damaged).unwrap_or_default()
    }
}

fn recognise(picture: &[u8], tesseract: &Tesseract) -> Result<String, Unreadable> {
    let mut command = Command::new(&tesseract.program);
    // Its threads only wait for each other on a busy machine.
    command.args(["stdin", "stdout", "-l", &tesseract.languages]).env("OMP_THREAD_LIMIT", "1");
    let run = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().and_then(|mut child| {
        child.stdin.take().map(|mut input| input.write_all(picture));
        child.wait_with_output()
    });
    let output = run.ok().filter(|output| output.status.success()).ok_or(Unreadable::NoProcess)?;
    Ok(paragraphs(&String::from_utf8_lossy(&output.stdout)))
}

/// A line for each paragraph, with the words whole that a hyphen split.
fn paragraphs(recognised: &str) -> String {
    let joined = crate::pattern!(r"(\p{Ll})-\n(\p{Ll})").replace_all(recognised, "$1$2");
    let paragraphs = joined.split("\n\n").map(|lines| lines.split_whitespace().collect::<Vec<_>>());
    paragraphs
        .filter(|words| !words.is_empty())
        .map(|words| words.join(" "))
        .collect::<Vec<_>>()
        .join("\n")
}

#[cfg(test)]
mod tests {
    #[test]
    fn recognised_lines_are_joined() {
        let text = super::paragraphs("Bees like na-\ntive\nflowers.\n\n \n\nLawns\n\u{c}");
        assert_eq!(text, "Bees like native flowers.\nLawns");
    }
}
