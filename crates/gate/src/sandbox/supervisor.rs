use std::ffi::OsStr;
use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, Stdio};
use std::thread;

use rustix::process::{Pid, Signal};

use super::Orders;
#[cfg(target_os = "linux")]
use super::linux;

/// Runs `script` under `orders`, leaves no process behind, and gives the shell's exit code.
pub fn supervise(orders: &str, shell: &OsStr, script: &OsStr) -> io::Result<u8> {
    let orders: Orders = serde_json::from_str(orders)?;
    // With no terminal, a command can neither prompt nor type into the owner's.
    let _ = rustix::process::setsid();
    #[cfg(target_os = "linux")]
    linux::adopt_orphans();

    // Only the thread that starts the shell is confined, so the shell cannot signal the rest.
    let started = thread::scope(|scope| scope.spawn(|| start(&orders, shell, script)).join());
    let mut child = started.map_err(|_| io::Error::other("the shell did not start"))??;
    let pid = Pid::from_child(&child);
    let end_group = move || {
        let _ = rustix::process::kill_process_group(pid, Signal::KILL);
    };
    thread::spawn(move || {
        let _ = io::copy(&mut io::stdin(), &mut io::sink());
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

#[cfg_attr(not(target_os = "linux"), expect(unused_variables))]
fn start(orders: &Orders, shell: &OsStr, script: &OsStr) -> io::Result<Child> {
    let mut command = Command::new(shell);
    command.args(["-c".as_ref(), script]).stdin(Stdio::null()).process_group(0);
    #[cfg(target_os = "linux")]
    linux::confine(orders.level, &orders.confinement).map_err(io::Error::other)?;
    command.spawn()
}
