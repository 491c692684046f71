//! Landlock, seccomp and capabilities. Each binds the calling thread and what it starts.

use std::error::Error;
use std::fs;
use std::path::{Path, PathBuf};

use landlock::{
    ABI, Access, AccessFs, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetStatus, Scope,
    path_beneath_rules,
};
use rustix::io::Errno;
use rustix::process::{Pid, Signal, WaitOptions};
use rustix::thread::CapabilitySet;
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule,
};

use super::{Confinement, Level};

type Outcome = Result<(), Box<dyn Error + Send + Sync>>;

/// The newest that this was tested with. An older kernel enforces what it has.
const TESTED: ABI = ABI::V9;

pub(super) fn confine(level: Level, confinement: &Confinement) -> Outcome {
    let alone = match level {
        Level::Landlock => true,
        Level::Bubblewrap => false,
        Level::Seatbelt | Level::None => return Ok(()),
    };
    let enforced = restrict_paths(confinement, alone)?;
    if alone {
        if !enforced {
            return Err("this kernel has no Landlock".into());
        }
        drop_privileges()?;
        if !confinement.network {
            forbid_sockets()?;
        }
    }
    Ok(())
}

fn restrict_paths(confinement: &Confinement, alone: bool) -> Result<bool, landlock::RulesetError> {
    let read = AccessFs::from_read(TESTED);
    let write = AccessFs::from_all(TESTED) & !read;
    let mut readable = Vec::new();
    // Rights flow down from a folder, so nothing inside the project can be hidden this way.
    let hidden =
        confinement.hidden.iter().filter(|path| alone && !path.starts_with(&confinement.project));
    let hidden: Vec<&PathBuf> = hidden.collect();
    all_except(Path::new("/"), &hidden, &mut readable);

    let mut writable = Vec::new();
    confinement.writable.iter().for_each(|folder| all_except(folder, &hidden, &mut writable));
    writable.extend((!confinement.read_only).then(|| confinement.project.clone()));
    writable.push(if alone { confinement.temp.clone() } else { "/tmp".into() });
    let devices: &[&str] =
        if alone { &["/dev/null", "/dev/zero", "/dev/full", "/dev/shm"] } else { &["/dev"] };

    let status = Ruleset::default()
        .handle_access(AccessFs::from_all(TESTED))?
        .scope(Scope::from_all(TESTED))?
        .create()?
        .add_rules(path_beneath_rules(["/"], AccessFs::ReadDir))?
        .add_rules(path_beneath_rules(readable, read))?
        .add_rules(path_beneath_rules(writable, write))?
        .add_rules(path_beneath_rules(devices, write))?
        .restrict_self()?;
    Ok(status.ruleset != RulesetStatus::NotEnforced)
}

/// Landlock only allows, so hiding a path means naming everything around it.
fn all_except(path: &Path, hidden: &[&PathBuf], found: &mut Vec<PathBuf>) {
    if !hidden.iter().any(|secret| secret.starts_with(path)) {
        found.push(path.to_owned());
    } else if !hidden.iter().any(|secret| *secret == path) {
        let entries = fs::read_dir(path).into_iter().flatten().flatten();
        for entry in entries.filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_symlink()))
        {
            all_except(&entry.path(), hidden, found);
        }
    }
}

/// Root keeps only its right to work in another user's project.
fn drop_privileges() -> Outcome {
    let mut sets = rustix::thread::capabilities(None)?;
    let kept = CapabilitySet::DAC_OVERRIDE | CapabilitySet::FOWNER;
    sets.effective &= kept;
    sets.permitted &= kept;
    sets.inheritable = CapabilitySet::empty();
    Ok(rustix::thread::set_capabilities(None, sets)?)
}

/// Landlock's network rules know ports but not addresses, so every network socket is refused.
fn forbid_sockets() -> Outcome {
    let not_local =
        SeccompCondition::new(0, SeccompCmpArgLen::Dword, SeccompCmpOp::Ne, libc::AF_UNIX as u64)?;
    let rules = [
        (libc::SYS_socket, vec![SeccompRule::new(vec![not_local])?]),
        (libc::SYS_io_uring_setup, vec![]),
    ];
    let refusal = SeccompAction::Errno(Errno::NETUNREACH.raw_os_error().unsigned_abs());
    let filter = SeccompFilter::new(
        rules.into(),
        SeccompAction::Allow,
        refusal,
        std::env::consts::ARCH.try_into()?,
    )?;
    Ok(seccompiler::apply_filter(&BpfProgram::try_from(filter)?)?)
}

/// Makes processes that detach themselves become children of this one.
pub(super) fn adopt_orphans() {
    let _ = rustix::process::set_child_subreaper(Some(rustix::process::getpid()));
}

/// Ends every child, and the orphans that this leaves, until none is left.
pub(super) fn end_children() {
    let me = std::process::id().to_string();
    while let Ok(reaped) = rustix::process::wait(WaitOptions::NOHANG) {
        if reaped.is_some() {
            continue;
        }
        for entry in fs::read_dir("/proc").into_iter().flatten().flatten() {
            let pid = entry.file_name().to_str().and_then(|name| Pid::from_raw(name.parse().ok()?));
            let Some(pid) = pid else { continue };
            let stat = fs::read(entry.path().join("stat")).unwrap_or_default();
            let stat = String::from_utf8_lossy(&stat);
            if stat.rsplit_once(") ").and_then(|(_, rest)| rest.split(' ').nth(1)) == Some(&me) {
                let _ = rustix::process::kill_process(pid, Signal::KILL);
            }
        }
        std::thread::sleep(std::time::Duration::from_millis(1));
    }
}
