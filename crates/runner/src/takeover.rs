//! A follow-up goes on with the conversation of the task before it, whichever runner that is on.
//!
//! The conversation moves to the new task, so that no two tasks go on with one.

use std::fs;

use crewbook_folder::{Hash, Id, Project, Result};

use crate::conversation::Conversation;
use crate::worker::session_of;
use crate::{Desk, Job, Toolbox};

/// A longer conversation costs more in each call than reading the files again would.
const MAX_TOKENS: u64 = 100_000;

/// Tells a task's saved conversation from any other. A worker's is its client's session.
pub fn fingerprint(project: &Project, task: Id) -> Option<Hash> {
    let saved = || fs::read(Conversation::path(project, task)).ok().map(Hash::of);
    session_of(project, task).map(Hash::of).or_else(saved)
}

impl Job {
    /// Whether a conversation of this size leaves enough room for another task.
    pub(crate) fn can_take_over(&self, tokens: u64) -> bool {
        !self.traits.small && tokens <= MAX_TOKENS.min(self.room() / 2)
    }
}

impl<D: Desk> Toolbox<'_, D> {
    /// The task whose conversation this one may take over, if that is still as the task left it.
    pub(crate) fn predecessor(&self) -> Result<Option<Id>> {
        let is_intact =
            |(task, left): &(Id, Hash)| fingerprint(&self.resolver.project, *task) == Some(*left);
        Ok(self.desk.predecessor()?.filter(is_intact).map(|(task, _)| task))
    }

    /// The predecessor's conversation on the built-in loop, with this task as its last message.
    pub(crate) async fn take_over(&self) -> Result<Option<Conversation>> {
        let earlier = self.predecessor()?;
        let earlier = earlier.and_then(|task| Conversation::resume(&self.resolver.project, task));
        let fits =
            |saved: &Conversation| saved.suits(self.job) && self.job.can_take_over(saved.tokens);
        let Some(earlier) = earlier.filter(fits) else { return Ok(None) };
        let task = self.desk.next_task(self.job.room() / 8).await?;
        earlier.pass_to(self.job.task, task)
    }
}
