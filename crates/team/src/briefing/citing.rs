//! How to cite, for an agent that writes in a project with a bibliography.

use std::fmt::Write;

use crewbook_bibliography::{Bibliography, HOW_TO_RECORD, typed};
use crewbook_folder::{RelPath, text};
use crewbook_gate::{Action, Scope, Tool, Verdict, decide};

use super::Briefer;

/// A longer list costs more than the search that it saves.
const MOST_LISTED: usize = 12;

impl Briefer<'_> {
    pub(super) fn citing(&self) -> Option<String> {
        if !self.agent.can_write() || !self.agent.has(Tool::Read) {
            return None;
        }
        let readable = |path: &RelPath| {
            let place = self.opened().resolver().place(path);
            decide(&self.agent, &Scope::default(), &Action::Read(Tool::Read, place))
                == Verdict::Allow
        };
        let all = Bibliography::load_readable(self.opened().project(), readable);
        all.files().first()?;
        let mut section = format!(
            "Cite by key, with the page after a quotation: \"the words\" [@key, p. 3]. In a sentence: @key argues. \
             Write to a .docx or .pdf styles each citation and adds the reference list, so type neither. \
             Read names a source's key, or Grep {} for it. {HOW_TO_RECORD}",
            text::list(all.files().iter().take(3))
        );
        for work in all.works().iter().filter(|_| all.works().len() <= MOST_LISTED) {
            let _ = write!(
                section,
                "\n- {}",
                text::headline(&format!("{}: {}", typed(&work.key), work.title), 90)
            );
        }
        for problem in all.problems().iter().take(3) {
            let _ = write!(section, "\nNot loaded: {}", text::headline(&problem.to_string(), 200));
        }
        Some(section)
    }
}
