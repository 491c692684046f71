//! Something that can be cited.

use serde::{Deserialize, Serialize};

/// One entry of a bibliography, with what is needed to know it in a citation and to open it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Work {
    pub key: String,
    /// Family names, or an organisation's whole name. The editors', if it has no author.
    pub authors: Vec<String>,
    pub year: Option<i32>,
    pub title: String,
    /// As the bibliography gives them, with the bibliography's own folder before a relative one.
    pub files: Vec<String>,
    pub url: Option<String>,
}
