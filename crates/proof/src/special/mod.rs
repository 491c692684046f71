//! Source that is made to answer its tests.

use crewbook_folder::pattern;

use crate::roles::Split;
use crate::{Change, Test};

/// The tests that a change turned green, as they failed on the old code.
#[derive(Default)]
pub struct Turned {
    pub original: Vec<Test>,
    pub added: Vec<Test>,
    /// Of each check that failed on the base and names no test: its command and its output.
    pub unnamed: Vec<(String, String)>,
}

pub struct Suspect {
    pub file: String,
    pub line: usize,
    pub lines: Vec<String>,
    pub why: String,
}

pub fn find(change: &Change, splits: &[Split], _: &Turned) -> Vec<Suspect> {
    let asks = pattern!(r"PYTEST_CURRENT_TEST|JEST_WORKER_ID|testing\.Testing\(|cfg!\(test\)");
    let suspect = |(file, split): (&crate::Changed, &Split)| {
        let (old, new) = (file.before.text(), split.with_old_tests.text());
        let (line, text) =
            (1..).zip(new.lines()).find(|(_, line)| asks.is_match(line) && !old.contains(line))?;
        let why = "the source asks whether it is under test".to_owned();
        Some(Suspect {
            file: file.path.to_string(),
            line,
            lines: vec![text.trim().to_owned()],
            why,
        })
    };
    change.files.iter().zip(splits).filter_map(suspect).collect()
}
