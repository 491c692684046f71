//! What the owner says to a task while its run is under way.

use serde::{Deserialize, Serialize};

/// The owner's own words. They are kept as a note, so only a sealed entry can add any.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Remark {
    /// Greater than that of any earlier remark in the project.
    pub number: u64,
    pub words: String,
}

impl Remark {
    /// Starts the name of its note.
    pub(super) const KIND: &str = "remark";

    /// The remark that a note holds, if it is of that kind.
    pub(super) fn in_note(name: &str, value: &serde_json::Value) -> Option<Self> {
        let (kind, _) = name.split_once(' ')?;
        (kind == Self::KIND).then(|| Self::deserialize(value).ok())?
    }
}
