//! Refuses early what the machine has no room for.

use std::fs;
use std::path::Path;

use crewbook_folder::{Error, Result};
use rustix::process::{Resource, getrlimit};

const SMALLER: &str = "or take a smaller model, such as local:HuggingFaceTB/SmolLM2-360M-Instruct";

pub(crate) fn size(bytes: u64) -> String {
    match bytes {
        ..1_000_000_000 => format!("{} MB", bytes.div_ceil(1_000_000)),
        _ => format!("{:.1} GB", bytes as f64 / 1e9),
    }
}

pub(crate) fn require_disk(folder: &Path, needed: u64) -> Result<()> {
    let free = rustix::fs::statvfs(folder)
        .map_or(u64::MAX, |disk| disk.f_bavail.saturating_mul(disk.f_frsize));
    if free >= needed {
        return Ok(());
    }
    Err(Error::failed(format!(
        "the model needs {} of disk in {}, and {} is free",
        size(needed),
        folder.display(),
        size(free)
    ))
    .hint(format!("Free some space, point XDG_CACHE_HOME to another disk, {SMALLER}.")))
}

/// For a model whose file has this size. Running out would get the process killed with no word.
pub(crate) fn require_memory(weights: u64) -> Result<()> {
    let number = |path: &str, label: &str| -> Option<u64> {
        fs::read_to_string(path).ok()?.split_once(label)?.1.split_whitespace().next()?.parse().ok()
    };
    let system = number("/proc/meminfo", "MemAvailable:").map(|kilobytes| kilobytes * 1024);
    let limits = [
        system,
        number("/sys/fs/cgroup/memory.max", ""),
        getrlimit(Resource::As).current,
        getrlimit(Resource::Data).current,
    ];
    let needed = weights.saturating_add(weights / 5).saturating_add(200_000_000);
    match limits.into_iter().flatten().min() {
        Some(free) if free < needed => Err(Error::failed(format!(
            "the model needs {} of memory, and {} is free",
            size(needed),
            size(free)
        ))
        .hint(format!("Close other programs, {SMALLER}."))),
        _ => Ok(()),
    }
}
