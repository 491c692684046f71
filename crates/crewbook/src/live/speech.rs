//! The orchestrator's side of a conversation, printed word by word.

use crewbook_folder::Id;

use crate::output::Printout;
use crate::prose;

pub(super) struct Speech {
    pub(super) task: Id,
    /// Its latest reply so far.
    said: String,
    /// How much of that has been printed, until it is finished.
    shown: Option<usize>,
    is_open: bool,
}

impl Speech {
    pub(super) fn of(task: Id) -> Self {
        Self { task, said: String::new(), shown: None, is_open: false }
    }

    pub(super) fn hear(&mut self, so_far: &str) {
        self.keep(so_far);
        self.is_open = true;
        self.print(prose::settled(so_far));
    }

    /// To be printed later.
    pub(super) fn keep(&mut self, so_far: &str) {
        if !so_far.starts_with(&self.said) {
            self.finish();
        }
        so_far.clone_into(&mut self.said);
        self.shown.get_or_insert(0);
    }

    pub(super) fn has_said(&self, words: &str) -> bool {
        self.said.trim() == words
    }

    /// Whether the cursor is in the middle of it, so that nothing else may be drawn.
    pub(super) fn is_open(&self) -> bool {
        self.is_open
    }

    pub(super) fn is_unfinished(&self) -> bool {
        self.shown.is_some()
    }

    pub(super) fn break_line(&mut self) {
        if std::mem::take(&mut self.is_open) {
            Printout::default().end().note();
        }
    }

    fn print(&mut self, end: usize) {
        let shown = *self.shown.get_or_insert(0);
        let Some(fresh) = self.said.get(shown..end).filter(|fresh| !fresh.is_empty()) else {
            return;
        };
        let [old, new] = [shown, end].map(|end| prose::lay_out(&self.said[..end], prose::width()));
        new.beyond(&old).unwrap_or_else(|| prose::lay_out(fresh, None)).note();
        (self.shown, self.is_open) = (Some(end), true);
    }

    pub(super) fn finish(&mut self) {
        if self.shown.is_some() {
            self.print(self.said.len());
            self.shown = None;
            self.break_line();
        }
    }
}
