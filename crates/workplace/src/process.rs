//! Supervised processes: a command with a time limit and bounded output, or a program to talk to.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe::Receiver;

/// What is kept of each end of the output. A check's failures are read from all of it.
const KEPT_BYTES: usize = 512 << 10;

#[derive(Debug)]
pub struct Finished {
    /// `None` if it ran out of time.
    pub code: Option<i32>,
    /// Standard output and standard error, as they were interleaved.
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
pub async fn run(mut command: Command, limit: Duration) -> io::Result<Finished> {
    let (reader, writer) = io::pipe()?;
    let mut running =
        Running(command.stdin(Stdio::piped()).stderr(writer.try_clone()?).stdout(writer).spawn()?);
    drop(command);

    let mut reader = Receiver::from_owned_fd(reader.into())?;
    let (mut head, mut tail, mut dropped) = (Vec::new(), VecDeque::<u8>::new(), 0);
    let read = async {
        let mut buffer = vec![0; 64 << 10];
        while let length @ 1.. = reader.read(&mut buffer).await? {
            let (first, rest) = buffer[..length].split_at(length.min(KEPT_BYTES - head.len()));
            head.extend_from_slice(first);
            tail.extend(rest);
            dropped += tail.drain(..tail.len().saturating_sub(KEPT_BYTES)).len();
        }
        io::Result::Ok(())
    };
    let ended = tokio::time::timeout(limit, read).await.ok().transpose()?;
    let code = running.stop();

    let gap = if dropped > 0 {
        format!("\n[… {dropped} bytes are left out …]\n")
    } else {
        String::new()
    };
    head.extend(gap.bytes().chain(tail));
    Ok(Finished {
        code: ended.map(|()| code.unwrap_or(-1)),
        output: String::from_utf8_lossy(&head).replace('\0', ""),
    })
}

/// A program that runs until this is dropped. As for [`run`], it ends with its standard input.
pub struct Companion {
    /// A socket, since that can be closed while others still hold it.
    input: UnixStream,
    errors: File,
    running: Running,
}

impl Companion {
    /// Gives its standard output too.
    pub fn start(mut command: Command) -> io::Result<(Self, Receiver)> {
        let ((input, theirs), (reader, writer)) = (UnixStream::pair()?, io::pipe()?);
        let errors = tempfile::tempfile()?;
        command.stdin(OwnedFd::from(theirs)).stdout(writer).stderr(errors.try_clone()?);
        let companion = Self { input, errors, running: Running(command.spawn()?) };
        Ok((companion, Receiver::from_owned_fd(reader.into())?))
    }

    pub fn input(&self) -> io::Result<tokio::net::UnixStream> {
        self.input.set_nonblocking(true)?;
        tokio::net::UnixStream::from_std(self.input.try_clone()?)
    }

    /// Ends it, and gives its exit code and the last that it said on standard error.
    pub fn end(mut self) -> (Option<i32>, String) {
        let _ = self.input.shutdown(Shutdown::Both);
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

impl Drop for Companion {
    fn drop(&mut self) {
        let _ = self.input.shutdown(Shutdown::Both);
    }
}

struct Running(Child);

impl Running {
    /// Returns once the processes are gone, so that what they wrote can be looked at.
    fn stop(&mut self) -> Option<i32> {
        drop(self.0.stdin.take());
        let deadline = Instant::now() + Duration::from_secs(2);
        while matches!(self.0.try_wait(), Ok(None)) && Instant::now() < deadline {
            std::thread::sleep(Duration::from_micros(200));
        }
        let _ = self.0.kill();
        self.0.wait().ok()?.code()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.stop();
    }
}
