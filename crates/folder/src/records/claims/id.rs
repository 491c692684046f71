//! A claim's id, and the ids in a text.

use std::fmt;

use serde::{Deserialize, Serialize};

const PREFIX: &str = "CLM";

/// Written `CLM-0843`.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize,
)]
pub struct ClaimId(pub(super) u64);

impl ClaimId {
    /// Each with the words that name it. Word processors and models often use another hyphen.
    pub fn all_in(text: &str) -> impl Iterator<Item = (Self, &str)> {
        text.match_indices(PREFIX).filter_map(|(at, _)| {
            let found = Self::at_start(&text[at..])?;
            (!text[..at].ends_with(|c: char| c.is_ascii_alphanumeric())).then_some(found)
        })
    }

    pub(super) fn at_start(text: &str) -> Option<(Self, &str)> {
        let number = text.strip_prefix(PREFIX)?.strip_prefix(['-', '‐', '‑', '–'])?;
        let rest = number.trim_start_matches(|c: char| c.is_ascii_digit());
        let id = Self(number[..number.len() - rest.len()].parse().ok()?);
        let is_whole = !rest.starts_with(|c: char| c.is_ascii_alphabetic());
        is_whole.then_some((id, &text[..text.len() - rest.len()]))
    }
}

impl fmt::Display for ClaimId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{PREFIX}-{:04}", self.0)
    }
}
