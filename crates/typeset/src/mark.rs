//! A file from here carries the hash of its other bytes, so any later change shows, on any machine.
//! It guards against accidents, and is no proof of who wrote the file.

use std::ops::Range;

const LABEL: &str = "crewbook-typeset-";
const DIGITS: usize = 64;

/// Whether [`crate::set`] made these bytes, and nobody has changed them since.
pub fn is_untouched(bytes: &[u8]) -> bool {
    find(bytes).is_some_and(|(at, hash)| bytes[at] == *hash.as_bytes())
}

/// What a writer puts, uncompressed, after all of the author's text.
pub(crate) fn blank() -> String {
    format!("{LABEL}{}", "0".repeat(DIGITS))
}

pub(crate) fn sign(mut bytes: Vec<u8>) -> Vec<u8> {
    if let Some((at, hash)) = find(&bytes) {
        bytes[at].copy_from_slice(hash.as_bytes());
    }
    bytes
}

/// Where the hash stands, and what it should be.
fn find(bytes: &[u8]) -> Option<(Range<usize>, String)> {
    let start = bytes.windows(LABEL.len()).rposition(|it| it == LABEL.as_bytes())? + LABEL.len();
    let after = bytes.get(start + DIGITS..)?;
    let hash = blake3::Hasher::new().update(&bytes[..start]).update(after).finalize();
    Some((start..start + DIGITS, hash.to_string()))
}
