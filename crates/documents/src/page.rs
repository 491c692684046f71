//! One page of a document that has pages.

use serde::{Deserialize, Serialize};

/// A page's text in reading order. A sentence goes on from one page's `body` to the next one's.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Page {
    /// The number that is printed on the page, such as `417` or `xii`.
    pub label: Option<String>,
    pub body: String,
    pub footnotes: String,
    /// Running heads and feet.
    pub margins: String,
    pub reliability: Reliability,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Reliability {
    #[default]
    Sound,
    /// The text came out as nonsense, wholly or in part.
    Garbled,
    /// The page has no text that can be extracted, as with a scan.
    Textless,
    /// The text was recognised in a picture of the page.
    Recognised,
}
