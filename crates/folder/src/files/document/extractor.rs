//! Where a document is taken apart: in a child process, so that no file can take Crewbook's memory,
//! time or life. A program that installs no [`Extractor`] gets a thread, and only the limit on time.

use std::ffi::OsString;
use std::io::{Read, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::{OnceLock, mpsc};
use std::thread;
use std::time::Duration;

use crewbook_documents::{Content, Kind, Unreadable};
use rustix::process::{Pid, Signal, kill_process_group};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::Picture;
use super::child::{self, EXTRACT, Request};
use crate::Project;

/// A reader may panic on an unusual file. That is caught, and a program's panic hook can tell it by
/// this thread name and stay quiet.
pub const READER_THREAD: &str = "pdf-reader";

const TIME_LIMIT: Duration = Duration::from_secs(120);

static INSTALLED: OnceLock<Extractor> = OnceLock::new();

pub struct Extractor {
    /// It must call [`serve`](super::serve) when its only argument is [`EXTRACT`].
    pub program: PathBuf,
    /// The value of `PATH`, in which to look for tesseract.
    pub path: OsString,
    /// The value of `TESSDATA_PREFIX`.
    pub tesseract_data: Option<OsString>,
}

impl Extractor {
    /// For every project of this process. Only the first call counts.
    pub fn install(self) {
        let _ = INSTALLED.set(self);
    }

    fn command(&self, program: &PathBuf) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(self.tesseract_data.iter().map(|data| ("TESSDATA_PREFIX", data)));
        command.stderr(Stdio::null());
        command
    }

    fn ask(&self, request: &Request, bytes: &[u8]) -> Result<Vec<u8>, Unreadable> {
        let mut command = self.command(&self.program);
        command.arg(EXTRACT).stdin(Stdio::piped()).stdout(Stdio::piped()).process_group(0);
        let head = child::head(request, bytes).ok_or(Unreadable::NoProcess)?;
        let mut child = command.spawn().map_err(|_| Unreadable::NoProcess)?;
        // The child lives only while this pipe is open.
        let (mut lifeline, output) = (child.stdin.take(), child.stdout.take());
        if let Some(input) = &mut lifeline {
            // How it ended says more than a broken pipe does.
            let _ = input.write_all(&head).and_then(|()| input.write_all(bytes));
        }
        let reply = in_time(move || {
            let mut reply = Vec::new();
            output.map(|mut output| output.read_to_end(&mut reply));
            reply
        });
        if reply.is_err() {
            let _ = kill_process_group(Pid::from_child(&child), Signal::KILL);
        }
        let (status, reply) = (child.wait().map_err(|_| Unreadable::NoProcess)?, reply?);
        match status.signal().and_then(Signal::from_named_raw) {
            _ if status.success() => Ok(reply),
            Some(Signal::KILL | Signal::TERM | Signal::INT | Signal::HUP) => {
                Err(Unreadable::Interrupted)
            }
            _ => Err(Unreadable::Crashed),
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Tesseract {
    pub(super) program: PathBuf,
    /// As in `eng+pol`.
    pub(super) languages: String,
}

impl Tesseract {
    /// Each language slows it down, and some systems install over a hundred.
    const MOST_LANGUAGES: usize = 6;

    /// Never one inside the project, where an agent could have put it.
    pub(super) fn path(project: &Project) -> Option<PathBuf> {
        let folders = std::env::split_paths(&INSTALLED.get()?.path).filter(|it| it.is_absolute());
        let is_outside = |path: &PathBuf| {
            !project.home().into_iter().chain([project.root()]).any(|top| path.starts_with(top))
        };
        let folders = folders.filter_map(|folder| folder.canonicalize().ok()).filter(is_outside);
        folders.map(|folder| folder.join("tesseract")).find(|program| program.is_file())
    }

    pub(super) fn find(project: &Project) -> Option<Self> {
        let program = Self::path(project)?;
        let listed = INSTALLED.get()?.command(&program).arg("--list-langs").output().ok()?.stdout;
        let listed = String::from_utf8_lossy(&listed);
        // Those two are models, and no languages.
        let all = listed.lines().skip(1).filter(|name| !matches!(*name, "osd" | "snum"));
        let mut languages: Vec<&str> = all.collect();
        if languages.len() > Self::MOST_LANGUAGES {
            languages = vec!["eng"];
        }
        (!languages.is_empty()).then(|| Self { program, languages: languages.join("+") })
    }
}

pub(super) fn extract(bytes: &[u8]) -> Result<(Kind, Content), Unreadable> {
    ask(Request::Content, bytes)
}

pub(super) fn render(bytes: &[u8], page: usize) -> Result<Picture, Unreadable> {
    Picture::fit(&ask::<Vec<u8>>(Request::Picture { page }, bytes)?)
}

pub(super) fn recognise(bytes: &[u8], page: usize, with: &Tesseract) -> Result<String, Unreadable> {
    ask(Request::Recognition { page, tesseract: with.clone() }, bytes)
}

fn ask<T: DeserializeOwned>(request: Request, bytes: &[u8]) -> Result<T, Unreadable> {
    let reply = match INSTALLED.get() {
        Some(extractor) => extractor.ask(&request, bytes)?,
        None => {
            let bytes = bytes.to_vec();
            in_time(move || request.answer(&bytes))?
        }
    };
    postcard::from_bytes(&reply).unwrap_or(Err(Unreadable::Crashed))
}

fn in_time<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T, Unreadable> {
    let (sender, receiver) = mpsc::channel();
    let reader = thread::Builder::new().name(READER_THREAD.to_owned()).stack_size(8 << 20);
    reader.spawn(move || drop(sender.send(work()))).map_err(|_| Unreadable::NoThread)?;
    receiver.recv_timeout(TIME_LIMIT).map_err(|error| match error {
        mpsc::RecvTimeoutError::Timeout => Unreadable::TooSlow,
        mpsc::RecvTimeoutError::Disconnected => Unreadable::Damaged,
    })
}
