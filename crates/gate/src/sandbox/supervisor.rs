use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, Stdio};
use std::thread;

use rustix::process::{Pid, Signal};

#[cfg(target_os = "linux")]
use super::linux;
use super::{Input, Orders};

/// Runs `program` under `orders`, leaves no process behind, and gives the program's exit code.
pub fn supervise(orders: &str, program: &OsStr, arguments: &[OsString]) -> io::Result<u8> {
    let orders: Orders = serde_json::from_str(orders)?;
    // With no terminal, a command can neither prompt nor type into the owner's.
    let _ = rustix::process::setsid();
    #[cfg(target_os = "linux")]
    linux::adopt_orphans();

    // Only the thread that starts the shell is confined, so the shell cannot signal the rest.
    let started = thread::scope(|scope| scope.spawn(|| start(&orders, program, arguments)).join());
    let mut child = started.map_err(|_| io::Error::other("the shell did not start"))??;
    let pid = Pid::from_child(&child);
    let end_group = move || {
        let _ = rustix::process::kill_process_group(pid, Signal::KILL);
    };
    // A program that has stopped reading must not keep the end of the input from being noticed.
    let (relay, chunks) = std::sync::mpsc::channel::<Vec<u8>>();
    if let Some(mut input) = child.stdin.take() {
        thread::spawn(move || chunks.iter().try_for_each(|chunk| input.write_all(&chunk)));
    }
    thread::spawn(move || {
        let mut buffer = [0; 8192];
        while let Ok(length @ 1..) = io::stdin().read(&mut buffer) {
            let _ = relay.send(buffer[..length].to_vec());
        }
        end_group();
        // The shell may have left its group.
        let _ = rustix::process::kill_process(pid, Signal::KILL);
    });

    let status = child.wait()?;
    end_group();
    #[cfg(target_os = "linux")]
    linux::end_children();
    let code = status.code().or(status.signal().map(|signal| 128 + signal));
    Ok(code.and_then(|code| code.try_into().ok()).unwrap_or(1))
}

fn start(orders: &Orders, program: &OsStr, arguments: &[OsString]) -> io::Result<Child> {
    let input = match &orders.input {
        Input::Empty => Stdio::null(),
        Input::File(path) => File::open(path)?.into(),
        Input::Relayed => Stdio::piped(),
    };
    let mut command = Command::new(program);
    command.args(arguments).stdin(input).process_group(0);
    #[cfg(target_os = "linux")]
    linux::confine(orders.level, &orders.confinement).map_err(io::Error::other)?;
    command.spawn()
}
