//! `run --continue [ID] REQUEST`.

use crewbook_app::{Flags, RunRequest};
use crewbook_folder::{Id, Result};

use super::{Context, run};
use crate::Exit;

impl Context {
    pub(super) async fn follow_up(
        &self,
        words: &[String],
        agent: Option<String>,
        outputs: Vec<String>,
        flags: Flags,
    ) -> Result<Exit> {
        let crewbook = self.open()?;
        // "Refactor" has the form of an id too. One with a digit is no word, even if it is mistyped.
        let is_meant = |id: &Id| {
            id.as_str().contains(|c: char| c.is_ascii_digit()) || crewbook.report(*id).is_ok()
        };
        let earlier = words.first().and_then(|word| word.parse().ok()).filter(is_meant);
        let text = match words[usize::from(earlier.is_some())..].join(" ") {
            text if text == "-" => run::standard_input()?,
            text => text,
        };
        let run_lock = crewbook.follow_up(earlier, &RunRequest { text, agent, outputs }, flags)?;
        self.see_through(&crewbook, run_lock).await
    }
}
