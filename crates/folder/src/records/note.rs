//! What a task keeps in the journal for later, each under a key that fixes its type.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt::Display;
use std::marker::PhantomData;

use serde::Serialize;

use crate::limits::Limit;
use crate::records::fact::Fact;
use crate::remark::Remark;
use crate::spec::ModelSpec;
use crate::{Hash, Id};

/// The higher limit that would let a paused task go on.
pub(crate) const WANTED_LIMIT: NoteKey<Limit> = NoteKey::new("wanted limit");

/// The model that a task was meant for, and the fallback that it has moved to.
pub const MOVED: NoteKey<(ModelSpec, ModelSpec)> = NoteKey::new("moved");

/// What the agent saw in each file, in the conversation that its task has taken over.
pub const CARRIED_READINGS: NoteKey<BTreeMap<String, Hash>> = NoteKey::new("carried readings");

/// The name of the note with which the owner changes a plan under way. The plan looks again.
pub const REVISED_PLAN: &str = "revised plan";

/// The kind of note that names the memory entry that a proposal replaces.
pub const REPLACES: &str = "replaces";

/// The name of the note, on a run's first task, of the files that an undo had to leave.
pub const LEFT_BY_UNDO: &str = "left by undo";

/// The kind of note that holds the owner's review of the branch that a task has offered.
pub const REVIEW: &str = "branch review";

/// Whether a note of this name is kept when its task is over.
pub(crate) fn outlives_task(name: &str) -> bool {
    name.starts_with(REPLACES) || name.starts_with(REVIEW) || name == LEFT_BY_UNDO
}

pub fn remark(number: u64) -> NoteKey<Remark> {
    NoteKey::about(Remark::KIND, number)
}

/// The step at which the owner was asked about this blocked task.
pub fn escalated(blocked: Id) -> NoteKey<String> {
    NoteKey::about("escalated", blocked)
}

/// Names a note that holds a `T`. [`Self::fact`] writes it, and `Task::note` reads it.
#[derive(Debug)]
pub struct NoteKey<T> {
    name: Cow<'static, str>,
    holds: PhantomData<fn() -> T>,
}

impl<T> NoteKey<T> {
    /// Journals store the name, so it cannot change.
    pub const fn new(name: &'static str) -> Self {
        Self { name: Cow::Borrowed(name), holds: PhantomData }
    }

    /// For a kind of note that a task may have several of.
    pub fn about(kind: &str, subject: impl Display) -> Self {
        Self { name: format!("{kind} {subject}").into(), holds: PhantomData }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn fact(&self, value: &T) -> Fact
    where
        T: Serialize,
    {
        Fact::Noted { name: self.name().to_owned(), value: serde_json::json!(value) }
    }
}
