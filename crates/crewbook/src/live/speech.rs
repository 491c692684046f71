//! The orchestrator's side of a conversation, printed word by word.

use crewbook_folder::Id;

use crate::output::Printout;
use crate::prose;

pub(super) struct Speech {
    pub(super) task: Id,
    /// Its latest reply so far.
    said: String,
    /// How much of that has been printed, while its line is open.
    shown: Option<usize>,
}

impl Speech {
    pub(super) fn of(task: Id) -> Self {
        Self { task, said: String::new(), shown: None }
    }

    pub(super) fn hear(&mut self, so_far: &str) {
        if !so_far.starts_with(&self.said) {
            self.finish();
        }
        so_far.clone_into(&mut self.said);
        self.print(prose::settled(so_far));
    }

    pub(super) fn has_said(&self, words: &str) -> bool {
        self.said.trim() == words
    }

    /// Whether the cursor is in the middle of it, so that nothing else may be drawn.
    pub(super) fn is_open(&self) -> bool {
        self.shown.is_some()
    }

    fn print(&mut self, end: usize) {
        let shown = *self.shown.get_or_insert(0);
        let Some(fresh) = self.said.get(shown..end).filter(|fresh| !fresh.is_empty()) else {
            return;
        };
        let [old, new] = [shown, end].map(|end| prose::lay_out(&self.said[..end], prose::width()));
        new.beyond(&old).unwrap_or_else(|| prose::lay_out(fresh, None)).note();
        self.shown = Some(end);
    }

    pub(super) fn finish(&mut self) {
        if self.shown.is_some() {
            self.print(self.said.len());
            self.shown = None;
            Printout::default().end().note();
        }
    }
}
