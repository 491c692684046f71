//! Holds a command to its ceilings.
//!
//! The kernel limits the size of files. Its limits on memory count address space, of which runtimes
//! and sanitizers reserve terabytes, and its limit on processes spares root and counts all of a
//! user's. So those two are measured, in `/proc`. Where there is none, they do not hold.

use std::collections::{HashMap, HashSet};
use std::time::Duration;
use std::{fs, io, thread};

use crewbook_folder::ceilings::{Ceiling, Ceilings, Resource};
use crewbook_folder::config;
use rustix::process::{self, Rlimit};

const INTERVAL: Duration = Duration::from_millis(100);
/// What `/proc` gives as the parent of the first process.
const NO_PARENT: u32 = 0;

/// Those that `settings` come to on this machine.
pub fn ceilings(settings: &config::Sandbox) -> Ceilings {
    let set = settings.ceilings();
    // The JVM's ZGC keeps its heap in a file, so by default one may be as large as the memory.
    let memory = total_memory().filter(|_| settings.file_mb.is_none());
    Ceilings { file_mb: set.file_mb.max(memory.map_or(0, |kib| kib * 1024 / 1_000_000)), ..set }
}

/// In kilobytes.
fn total_memory() -> Option<u64> {
    kilobytes(&fs::read_to_string("/proc/meminfo").ok()?, "MemTotal:")
}

/// For this process and all that it starts. A lower limit that it has already stays.
pub(super) fn limit_file_size(ceilings: Ceilings) -> io::Result<()> {
    let had = process::getrlimit(process::Resource::Fsize).current;
    let bytes = ceilings.file_mb.saturating_mul(1_000_000).min(i64::MAX.cast_unsigned());
    let bytes = Some(had.map_or(bytes, |had| had.min(bytes)));
    Ok(process::setrlimit(process::Resource::Fsize, Rlimit { current: bytes, maximum: bytes })?)
}

/// Waits until the processes below this one pass a ceiling. `None` if they cannot be measured.
pub(super) fn wait_for_excess(ceilings: Ceilings) -> Option<Ceiling> {
    let allowed = (total_memory()? as f64 * ceilings.memory_percent / 100.0) as u64;
    let mut strangers = HashSet::new();
    loop {
        thread::sleep(INTERVAL);
        let below = descendants(&mut strangers);
        if below.len() as u64 > ceilings.processes {
            return Some(ceilings.of(Resource::Processes));
        }
        let sum =
            |size: fn(u32) -> Option<u64>| below.iter().filter_map(|pid| size(*pid)).sum::<u64>();
        // The first measure is quick, and counts twice what a fork shares with its parent.
        if sum(resident) > allowed && sum(|pid| share(pid).or_else(|| resident(pid))) > allowed {
            return Some(ceilings.of(Resource::Memory));
        }
    }
}

/// Those that are alive. Orphans are among them, since the supervisor adopts those.
///
/// `strangers` are the machine's other processes. None of them can become a descendant, so each is
/// read only once.
fn descendants(strangers: &mut HashSet<u32>) -> Vec<u32> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    let all: HashSet<u32> =
        entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
    strangers.retain(|pid| all.contains(pid));
    let (me, mut children) = (std::process::id(), HashMap::<u32, Vec<u32>>::new());
    for &pid in all.difference(strangers).filter(|pid| **pid != me) {
        if let Some(parent) = parent_if_alive(pid) {
            children.entry(parent).or_default().push(pid);
        }
    }
    let mut below = |mut parents: Vec<u32>| {
        let mut found = Vec::new();
        while let Some(parent) = parents.pop() {
            let next = children.remove(&parent).unwrap_or_default();
            found.extend(&next);
            parents.extend(next);
        }
        found
    };
    // A process whose parent has just ended is in neither tree, and is read again next time.
    strangers.extend(below(strangers.iter().copied().chain([NO_PARENT]).collect()));
    below(vec![me])
}

fn parent_if_alive(pid: u32) -> Option<u32> {
    let stat = read(pid, "stat")?;
    let mut fields = stat.rsplit_once(") ")?.1.split(' ');
    let (state, parent, threads) = (fields.next()?, fields.next()?, fields.nth(15)?);
    // A process whose first thread has ended shows as a zombie too.
    parent.parse().ok().filter(|_| state != "Z" || threads != "1")
}

/// Mapped files are left out, as the kernel can drop their pages.
fn resident(pid: u32) -> Option<u64> {
    let status = read(pid, "status")?;
    Some(kilobytes(&status, "RssAnon:")? + kilobytes(&status, "RssShmem:")?)
}

/// As [`resident`], with each shared page divided among its users.
fn share(pid: u32) -> Option<u64> {
    let rollup = read(pid, "smaps_rollup")?;
    Some(kilobytes(&rollup, "Pss_Anon:")? + kilobytes(&rollup, "Pss_Shmem:")?)
}

/// A process's name is in some of these files, and need not be UTF-8.
fn read(pid: u32, file: &str) -> Option<String> {
    Some(String::from_utf8_lossy(&fs::read(format!("/proc/{pid}/{file}")).ok()?).into_owned())
}

fn kilobytes(table: &str, label: &str) -> Option<u64> {
    let value = table.lines().find_map(|line| line.strip_prefix(label))?;
    value.split_whitespace().next()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_heap_fits_in_a_file_unless_the_owner_says_otherwise() {
        let file_mb =
            |file_mb| ceilings(&config::Sandbox { file_mb, ..Default::default() }).file_mb;
        assert!(file_mb(None) >= 10_000.max(total_memory().unwrap_or(0) / 1000));
        assert_eq!(file_mb(Some(2)), 2);
    }
}
