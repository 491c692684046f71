//! Pages as a citation names them, and as a source has them.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The pages that a citation gives, as it writes them: `417`, `xii` or `S12`.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct PageRange {
    pub first: String,
    pub last: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct PageNumber {
    /// In the file, from 1.
    pub position: usize,
    pub printed: Option<String>,
}

impl PageRange {
    /// `417–19` ends on page 419.
    pub fn new(first: &str, last: Option<&str>) -> Self {
        let last = last.unwrap_or(first);
        let is_number = |page: &str| page.bytes().all(|byte| byte.is_ascii_digit());
        let left_out = match is_number(first) && is_number(last) {
            true => &first[..first.len().saturating_sub(last.len())],
            false => "",
        };
        Self { first: first.to_owned(), last: format!("{left_out}{last}") }
    }

    /// By its printed number, or by its position.
    pub fn includes(&self, page: &PageNumber) -> bool {
        let ends = self.first.parse::<usize>().ok().zip(self.last.parse().ok());
        let is_between =
            |number| ends.is_some_and(|(first, last)| (first..=last).contains(&number));
        is_between(page.position)
            || page.printed.as_ref().is_some_and(|printed| {
                printed.parse().is_ok_and(is_between)
                    || [&self.first, &self.last].iter().any(|end| end.eq_ignore_ascii_case(printed))
            })
    }
}

impl fmt::Display for PageRange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.first == self.last {
            true => write!(f, "page {}", self.first),
            false => write!(f, "pages {}–{}", self.first, self.last),
        }
    }
}

impl fmt::Display for PageNumber {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.printed.as_ref().filter(|printed| **printed != self.position.to_string()) {
            Some(printed) => write!(f, "page {printed} (page {} of the file)", self.position),
            None => write!(f, "page {}", self.position),
        }
    }
}
