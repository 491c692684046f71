//! The line that the owner is typing, which stays below everything else.

use indicatif::{ProgressBar, ProgressStyle};

use super::Live;
use super::columns::{room, wrap};
use crate::output::Printout;

/// Of a longer draft, only the end is shown.
const ROWS: usize = 4;

impl Live {
    pub(crate) fn show_typing(&self, draft: &str) {
        let screen = &mut *self.screen();
        if draft.is_empty() {
            screen.draft.take().inspect(|bar| bar.finish_and_clear());
            return;
        }
        screen.break_speech();
        let bar = screen.draft.get_or_insert_with(|| {
            let style = ProgressStyle::with_template("{msg}");
            let style = style.unwrap_or_else(|_| ProgressStyle::default_spinner());
            self.spinners.add(ProgressBar::new_spinner().with_style(style))
        });
        // The terminal's own cursor is at the end of the row.
        let rows = wrap(&format!("› {draft}▏"), room(1));
        bar.set_message(rows[rows.len().saturating_sub(ROWS)..].join("\n"));
        bar.force_draw();
    }

    /// Above the footer.
    pub(crate) fn print(&self, out: &Printout) {
        self.screen().break_speech();
        self.spinners.suspend(|| out.note());
    }
}
