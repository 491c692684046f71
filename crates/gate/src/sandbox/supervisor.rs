use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::mpsc;
use std::thread;

use rustix::process::{Pid, Signal};

#[cfg(target_os = "linux")]
use super::linux;
use super::sweep::Fence;
use super::{Confinement, Input, Orders, control, hosts, usage};

/// Runs `program` under `orders`, leaves no process behind, and gives the program's exit code.
pub fn supervise(orders: &str, program: &OsStr, arguments: &[OsString]) -> io::Result<u8> {
    let orders: Orders = serde_json::from_str(orders)?;
    // With no terminal, a command can neither prompt nor type into the owner's.
    let _ = rustix::process::setsid();
    #[cfg(target_os = "linux")]
    linux::adopt_orphans();
    let fence = Fence::find(orders.level);

    let (controlled, ceilings) = (orders.controlled, orders.confinement.ceilings);
    ceilings.map(usage::limit_file_size).transpose()?;
    let proxy = if controlled { control::obey()? } else { None };
    // Only the thread that starts the shell is confined, so the shell cannot signal the rest.
    let started =
        thread::scope(|scope| scope.spawn(|| start(&orders, proxy, program, arguments)).join());
    let mut child = started.map_err(|_| io::Error::other("the shell did not start"))??;
    let (pid, input) = (Pid::from_child(&child), child.stdin.take());
    let end_group = move || {
        let _ = rustix::process::kill_process_group(pid, Signal::KILL);
    };
    let end_shell = move || {
        end_group();
        // The shell may have left its group.
        let _ = rustix::process::kill_process(pid, Signal::KILL);
    };
    // A quick command must not end before this answer. If nobody hears it, the input has ended too.
    if controlled {
        let _ = control::answer(None);
    }
    thread::spawn(move || {
        if controlled {
            let _ = control::obey();
        } else {
            relay(input);
        }
        end_shell();
    });
    let (report, reached) = mpsc::channel();
    thread::spawn(move || {
        if let Some(ceiling) = ceilings.and_then(usage::wait_for_excess) {
            let _ = report.send(ceiling);
            end_shell();
        }
    });

    let status = child.wait()?;
    end_group();
    #[cfg(target_os = "linux")]
    linux::end_children();
    if let Some(fence) = fence {
        fence.end_all_inside();
    }
    if let Ok(ceiling) = reached.try_recv() {
        // This is the command's own output, which is all that leaves the sandbox.
        let _ = writeln!(io::stderr(), "\n{}", ceiling.notice());
    }
    let code = status.code().or(status.signal().map(|signal| 128 + signal));
    Ok(code.and_then(|code| code.try_into().ok()).unwrap_or(1))
}

/// Passes the standard input on, until it ends.
fn relay(input: Option<ChildStdin>) {
    // A program that has stopped reading must not keep the end of the input from being noticed.
    let (relay, chunks) = mpsc::channel::<Vec<u8>>();
    if let Some(mut input) = input {
        thread::spawn(move || chunks.iter().try_for_each(|chunk| input.write_all(&chunk)));
    }
    let mut buffer = [0; 8192];
    while let Ok(length @ 1..) = io::stdin().read(&mut buffer) {
        let _ = relay.send(buffer[..length].to_vec());
    }
}

fn start(
    orders: &Orders,
    proxy: Option<u16>,
    program: &OsStr,
    arguments: &[OsString],
) -> io::Result<Child> {
    let input = match &orders.input {
        Input::Empty => Stdio::null(),
        Input::File(path) => File::open(path)?.into(),
        Input::Relayed => Stdio::piped(),
    };
    let mut command = Command::new(program);
    command.args(arguments).stdin(input).process_group(0);
    if let Some(port) = proxy {
        name_proxy(&mut command, port, &orders.confinement);
    }
    #[cfg(target_os = "linux")]
    linux::confine(orders.level, &orders.confinement, proxy).map_err(io::Error::other)?;
    command.spawn()
}

fn name_proxy(command: &mut Command, port: u16, confinement: &Confinement) {
    // A test's own server is reached directly, unless the owner has opened all of that address.
    let mut direct = vec!["localhost", "127.0.0.1", "::1"];
    direct.retain(|name| !hosts::allows(&confinement.domains, name, None));
    for name in ["HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"] {
        command.env(name, format!("http://127.0.0.1:{port}"));
    }
    for name in ["NO_PROXY", "no_proxy"] {
        command.env(name, direct.join(","));
    }
    command.env("NODE_USE_ENV_PROXY", "1");
}
