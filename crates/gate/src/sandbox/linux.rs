//! Landlock, seccomp and capabilities. Each binds the calling thread and what it starts.

use std::error::Error;
use std::fs;
use std::path::{Path, PathBuf};

use landlock::{
    ABI, Access, AccessFs, AccessNet, CompatLevel, Compatible, NetPort, Ruleset, RulesetAttr,
    RulesetCreatedAttr, RulesetStatus, Scope, path_beneath_rules,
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

pub(super) fn confine(level: Level, confinement: &Confinement, proxy: Option<u16>) -> Outcome {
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
            let ports = confinement.open_ports();
            let has_ports =
                (proxy.is_some() || !ports.is_empty()) && open_ports(&ports, proxy).is_ok();
            filter(if has_ports { all_but_tcp()? } else { all_sockets()? })?;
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
    let rules = confinement
        .protected
        .iter()
        .filter(|path| alone && !path.starts_with(&confinement.project));
    let closed = Vec::from_iter(rules.chain(hidden));
    for folder in &confinement.writable {
        if !closed.iter().any(|top| folder.starts_with(top)) {
            all_except(folder, &closed, &mut writable);
        }
    }
    writable.extend((!confinement.read_only).then(|| confinement.project.clone()));
    writable.extend(confinement.spared.iter().cloned());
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

/// Landlock knows ports but not addresses, so these are open on every address. It fails before
/// Linux 6.7.
fn open_ports(ports: &[u16], proxy: Option<u16>) -> Result<(), landlock::RulesetError> {
    let both = AccessNet::BindTcp | AccessNet::ConnectTcp;
    let rules = ports.iter().map(|port| NetPort::new(*port, both));
    let rules = rules.chain(proxy.map(|port| NetPort::new(port, AccessNet::ConnectTcp)));
    Ruleset::default()
        .set_compatibility(CompatLevel::HardRequirement)
        .handle_access(both)?
        .create()?
        .add_rules(rules.map(Ok::<_, landlock::RulesetError>))?
        .restrict_self()
        .map(drop)
}

/// System calls, each with the uses of it that are refused.
type Refusals = Vec<(i64, Vec<SeccompRule>)>;

fn all_sockets() -> Result<Refusals, seccompiler::BackendError> {
    Ok(vec![(libc::SYS_socket, vec![SeccompRule::new(vec![is_not(0, libc::AF_UNIX)?])?])])
}

/// Whatever Landlock's rules for ports do not cover.
fn all_but_tcp() -> Result<Refusals, seccompiler::BackendError> {
    use libc::*;
    let mut sockets = vec![
        SeccompRule::new(vec![is_not(0, AF_UNIX)?, is_not(0, AF_INET)?, is_not(0, AF_INET6)?])?,
        SeccompRule::new(vec![is_not(0, AF_UNIX)?, is_not(2, 0)?, is_not(2, IPPROTO_TCP)?])?,
    ];
    // The low four bits are the socket's type, and a stream has only the lowest.
    for bit in [2, 4, 8] {
        sockets.push(SeccompRule::new(vec![is_not(0, AF_UNIX)?, has_bit(1, bit)?])?);
    }
    let mut refusals = vec![(SYS_socket, sockets)];
    // TCP Fast Open connects without `connect`.
    for (call, flags) in [(SYS_sendto, 3), (SYS_sendmsg, 2), (SYS_sendmmsg, 3)] {
        refusals.push((call, vec![SeccompRule::new(vec![has_bit(flags, MSG_FASTOPEN)?])?]));
    }
    Ok(refusals)
}

fn is_not(argument: u8, value: i32) -> Result<SeccompCondition, seccompiler::BackendError> {
    SeccompCondition::new(argument, SeccompCmpArgLen::Dword, SeccompCmpOp::Ne, value as u64)
}

fn has_bit(argument: u8, bit: i32) -> Result<SeccompCondition, seccompiler::BackendError> {
    let bit = bit as u64;
    SeccompCondition::new(argument, SeccompCmpArgLen::Dword, SeccompCmpOp::MaskedEq(bit), bit)
}

fn filter(mut refusals: Refusals) -> Outcome {
    refusals.push((libc::SYS_io_uring_setup, Vec::new()));
    let filter = SeccompFilter::new(
        refusals.into_iter().collect(),
        SeccompAction::Allow,
        SeccompAction::Errno(Errno::NETUNREACH.raw_os_error().unsigned_abs()),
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
