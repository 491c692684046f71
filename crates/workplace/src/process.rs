//! Supervised processes: a command with a time limit and bounded output, or a program to talk to.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe::Receiver;

/// What is usually kept of each end of the output.
pub(crate) const KEPT_BYTES: usize = 512 << 10;

#[derive(Debug, Serialize, Deserialize)]
pub struct Finished {
    /// `None` if it ran out of time.
    pub code: Option<i32>,
    /// Standard output and standard error, as they were interleaved, without colour codes.
    pub output: String,
}

impl Finished {
    /// The output within about `limit` bytes. The end, where failures are summed up, gets more.
    pub fn excerpt(&self, limit: usize) -> String {
        let output = self.output.trim_end();
        if output.len() <= limit {
            return output.to_owned();
        }
        let head = &output[..output.floor_char_boundary(limit / 3)];
        let tail = &output[output.ceil_char_boundary(output.len() - limit * 2 / 3)..];
        format!("{head}\n[… the middle of the output is left out …]\n{tail}")
    }
}

/// `command` must end all that it started when its standard input closes, as the sandbox's
/// supervisor does. That happens when time is up, when this future is dropped, and when Crewbook dies.
///
/// Call it on a thread that lasts: bubblewrap dies with the thread that started it.
pub async fn run(command: Command, limit: Duration) -> io::Result<Finished> {
    Process::controlled(command)?.0.finish(limit, KEPT_BYTES).await
}

/// A supervised command under way.
pub(crate) struct Process {
    pub(crate) output: Receiver,
    pub(crate) running: Running,
}

impl Process {
    /// Gives the other end of its standard input too.
    pub(crate) fn controlled(mut command: Command) -> io::Result<(Self, tokio::net::UnixStream)> {
        let (reader, writer) = io::pipe()?;
        command.stderr(writer.try_clone()?).stdout(writer);
        let running = Running::start(command)?;
        let input = running.input()?;
        Ok((Self { output: Receiver::from_owned_fd(reader.into())?, running }, input))
    }

    pub(crate) async fn finish(mut self, limit: Duration, kept: usize) -> io::Result<Finished> {
        let (mut head, mut tail, mut dropped) = (Vec::new(), VecDeque::<u8>::new(), 0);
        let read = async {
            let mut buffer = vec![0; 64 << 10];
            while let length @ 1.. = self.output.read(&mut buffer).await? {
                let (first, rest) = buffer[..length].split_at(length.min(kept - head.len()));
                head.extend_from_slice(first);
                tail.extend(rest);
                dropped += tail.drain(..tail.len().saturating_sub(kept)).len();
            }
            io::Result::Ok(())
        };
        let ended = tokio::time::timeout(limit, read).await.ok().transpose()?;
        let code = self.running.stop().unwrap_or(-1);

        if dropped > 0 {
            head.extend(format!("\n[… {dropped} bytes are left out …]\n").bytes());
        }
        head.extend(tail);
        Ok(Finished { code: ended.map(|()| code), output: plain(&head) })
    }
}

pub(crate) fn plain(output: &[u8]) -> String {
    anstream::adapter::strip_str(&String::from_utf8_lossy(output)).to_string()
}

/// A program that runs until this is dropped. As for [`run`], it ends with its standard input.
pub struct Companion {
    errors: File,
    running: Running,
}

impl Companion {
    /// Gives its standard output too.
    pub fn start(mut command: Command) -> io::Result<(Self, Receiver)> {
        let (errors, (reader, writer)) = (tempfile::tempfile()?, io::pipe()?);
        command.stdout(writer).stderr(errors.try_clone()?);
        let companion = Self { errors, running: Running::start(command)? };
        Ok((companion, Receiver::from_owned_fd(reader.into())?))
    }

    pub fn input(&self) -> io::Result<tokio::net::UnixStream> {
        self.running.input()
    }

    /// Ends it, and gives its exit code and the last that it said on standard error.
    pub fn end(mut self) -> (Option<i32>, String) {
        let (code, mut said) = (self.running.stop(), Vec::new());
        let _ = self
            .errors
            .seek(SeekFrom::End(-2000))
            .or_else(|_| self.errors.seek(SeekFrom::Start(0)));
        let _ = self.errors.read_to_end(&mut said);
        let said = String::from_utf8_lossy(&said);
        let lines: Vec<&str> = said.lines().filter(|line| !line.trim().is_empty()).collect();
        (code, lines[lines.len().saturating_sub(3)..].join(" "))
    }
}

pub(crate) struct Running {
    child: Child,
    /// A socket, since that can be closed while others still hold it.
    input: UnixStream,
}

impl Running {
    fn start(mut command: Command) -> io::Result<Self> {
        let (input, theirs) = UnixStream::pair()?;
        Ok(Self { child: command.stdin(OwnedFd::from(theirs)).spawn()?, input })
    }

    fn input(&self) -> io::Result<tokio::net::UnixStream> {
        self.input.set_nonblocking(true)?;
        tokio::net::UnixStream::from_std(self.input.try_clone()?)
    }

    /// Returns once the processes are gone, so that what they wrote can be looked at.
    pub(crate) fn stop(&mut self) -> Option<i32> {
        let _ = self.input.shutdown(Shutdown::Both);
        let deadline = Instant::now() + Duration::from_secs(2);
        while matches!(self.child.try_wait(), Ok(None)) && Instant::now() < deadline {
            std::thread::sleep(Duration::from_micros(200));
        }
        let _ = self.child.kill();
        self.child.wait().ok()?.code()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.stop();
    }
}
