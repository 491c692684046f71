//! Where sources come from.

use std::rc::Rc;

use crate::{Source, Work};

/// The caller's files and bibliographies. It opens each source once.
pub trait Library {
    fn works(&self) -> &[Work];

    /// `name` is a path, or the end of one, as a citation or a [`Work`] writes it.
    fn file(&self, name: &str) -> Opened;

    fn address(&self, url: &str) -> Opened;
}

#[derive(Clone)]
pub enum Opened {
    /// `name` is the path in the project, or the address.
    Source {
        name: String,
        source: Rc<Source>,
    },
    Unreadable {
        name: String,
        why: String,
    },
    Absent,
}
