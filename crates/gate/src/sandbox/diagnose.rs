//! Tells from a failed command's output what the sandbox seems to have stopped.

use std::path::{Path, PathBuf};

use crate::{PathResolver, Place};

#[derive(Debug, PartialEq)]
pub enum Stoppage {
    Network,
    /// A write to this folder outside the project.
    Write(PathBuf),
}

const NO_NETWORK: [&str; 13] = [
    "network is unreachable",
    "could not resolve host",
    "temporary failure in name resolution",
    "name or service not known",
    "nodename nor servname",
    "failed to lookup address",
    "dial tcp: lookup",
    "unknownhostexception",
    "getaddrinfo enotfound",
    "eai_again",
    "enetunreach",
    "--offline was specified",
    "offline mode",
];
const NO_WRITE: [&str; 4] =
    ["read-only file system", "permission denied", "erofs", "operation not permitted"];

/// The stoppage, and the line that shows it. The output is the command's word, so this only ever
/// leads to a question for the owner.
pub fn diagnose<'a>(output: &'a str, resolver: &PathResolver) -> Option<(Stoppage, &'a str)> {
    output.lines().rev().find_map(|line| {
        let lower = line.to_lowercase();
        if NO_NETWORK.iter().any(|sign| lower.contains(sign)) {
            return Some((Stoppage::Network, line));
        }
        NO_WRITE.iter().find(|sign| lower.contains(*sign))?;
        let words = line.split(['\'', '"', '`', '‘', '’', ':']).map(str::trim);
        let path = words.rev().find(|word| word.starts_with('/') || word.starts_with("../"))?;
        let Place::Outside(path) = resolver.place(path) else { return None };
        // A program's name in front of its complaint is not what it tried to write.
        let folder =
            path.ancestors().find(|folder| folder.is_dir()).filter(|folder| !is_system(folder))?;
        Some((Stoppage::Write(folder.to_owned()), line))
    })
}

fn is_system(folder: &Path) -> bool {
    folder.parent().is_none()
        || ["/usr", "/bin", "/etc", "/proc", "/sys", "/dev", "/private/etc", "/System"]
            .iter()
            .any(|top| folder.starts_with(top))
}
