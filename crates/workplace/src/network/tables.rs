//! Reads Linux's tables of a network. Elsewhere there are none, and nothing is found.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Seek};

use crewbook_gate::sandbox::control::Table;

/// The ports that something on this machine listens on.
pub(crate) fn served_here() -> BTreeSet<u16> {
    listening(&Vec::from_iter([Table::Tcp, Table::Tcp6].into_iter().flat_map(Table::open)))
}

pub(super) fn listening(tables: &[File]) -> BTreeSet<u16> {
    const LISTEN: &str = "0A";
    let port = |row: &str| match row.split_whitespace().collect::<Vec<_>>()[..] {
        [_, local, _, LISTEN, ..] => u16::from_str_radix(local.rsplit_once(':')?.1, 16).ok(),
        _ => None,
    };
    tables.iter().map(read).collect::<String>().lines().filter_map(port).collect()
}

/// Whether a TCP connection has been refused in that network.
pub(super) fn has_failed_attempts(counters: &File) -> bool {
    let text = read(counters);
    let mut rows = text.lines().filter(|row| row.starts_with("Tcp:")).map(str::split_whitespace);
    let (Some(names), Some(values)) = (rows.next(), rows.next()) else { return false };
    names.zip(values).any(|(name, value)| name == "AttemptFails" && value != "0")
}

fn read(mut table: &File) -> String {
    table.rewind().and_then(|()| io::read_to_string(table)).unwrap_or_default()
}
