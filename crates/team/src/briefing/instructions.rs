//! Which of the owner's instruction files an agent is given, and when.

use std::collections::BTreeSet;

use crewbook_folder::instructions::Instruction;
use crewbook_folder::profile::Tier;
use crewbook_folder::task_file::{Section as Part, TaskFile};
use crewbook_folder::{RelPath, Result, text};

use super::{Briefer, Origin, Section};

/// A command is looked at in the turn after it, so older ones have had their effect.
const LAST_COMMANDS: usize = 20;

impl Briefer<'_> {
    /// Those that hold for any work, but for what a client that reads the files in `loaded` has.
    pub(super) fn general_instructions(&self, loaded: &[&str]) -> Vec<Section> {
        let is_loaded = |file: &Instruction| {
            let first = file.imported_by.as_ref().unwrap_or(&file.name);
            if first.rsplit('/').next() == Some("AGENTS.md") {
                loaded.contains(&"AGENTS.md") && file.imported_by.is_none()
            } else {
                // Whoever reads that also reads the rules, and follows imports.
                loaded.contains(&"CLAUDE.md")
            }
        };
        let general = self.opened().instructions().general();
        general.filter(|file| self.may_see(file) && !is_loaded(file)).map(section).collect()
    }

    /// Those for the files that the task's brief names, or that it has read or changed so far. Each is
    /// ready to be told, has about `tokens` at most, and comes out the same every time.
    pub fn local_instructions(&self, tokens: u64) -> Result<Vec<String>> {
        let mut local = self.opened().instructions().local().peekable();
        if local.peek().is_none() || self.agent.tier == Tier::Orchestrator {
            return Ok(Vec::new());
        }
        let touched = self.touched()?;
        let due = local
            .filter(|file| touched.iter().any(|path| file.is_about(path)) && self.may_see(file));
        let told = |file: &Instruction| {
            let mut section = section(file);
            let start = text::within_tokens(&file.text, tokens);
            if start.len() < file.text.len() {
                section.text = format!("{start}… [Read the rest in {}.]", file.name);
            }
            format!("The owner's instructions for files that you work on:\n{section}")
        };
        Ok(due.map(told).collect())
    }

    /// An import does not show an agent what its profile keeps from it.
    fn may_see(&self, file: &Instruction) -> bool {
        file.imported_by.is_none()
            || RelPath::try_from(file.name.clone()).map_or(true, |path| self.agent.may_see(&path))
    }

    fn touched(&self) -> Result<BTreeSet<RelPath>> {
        self.with_run(|run| {
            let task = run.task(self.task)?;
            let file = TaskFile::load(self.opened().project(), task);
            let commands = task.commands.iter().rev().take(LAST_COMMANDS);
            let texts = commands.map(|command| &*command.text).chain([file.section(Part::Brief)]);
            let root = format!("{}/", self.opened().workplace().root().display());
            let mut paths: BTreeSet<RelPath> =
                texts.flat_map(|text| paths_in(&text.replace(&root, ""))).collect();
            paths.extend(task.sources.iter().filter_map(|read| read.name.clone().try_into().ok()));
            let edits = run.edits.iter().filter(|edit| edit.by == task.id && !edit.is_by_check());
            paths.extend(edits.flat_map(|edit| &edit.changes).map(|change| change.path.clone()));
            paths.extend(task.order.outputs.iter().cloned());
            Ok(paths)
        })
    }
}

fn section(file: &Instruction) -> Section {
    Section { origin: Origin::File(file.name.clone()), text: file.text.clone() }
}

/// The words that could be paths in the project. They need not exist yet.
fn paths_in(text: &str) -> Vec<RelPath> {
    // A diff's headers put `b/` before each path.
    let text = text.replace("\n+++ b/", "\n");
    let words = text.split(|c: char| c.is_whitespace() || "\"'`“”‘’,;:=<>|&".contains(c));
    let path = |word: &str| {
        let word = word.trim_start_matches(['(', '*', '@']).trim_start_matches("./");
        let word = word.trim_end_matches(['.', ')', '*', '?', '!']);
        word.contains(['/', '.']).then(|| word.trim_end_matches('/').to_owned().try_into().ok())?
    };
    words.filter_map(path).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn paths_are_found_in_prose_commands_and_diffs() {
        let text = "Fix `web/a.js:3` (and ./api/). Done.\ncat 'b.ts'|wc /etc/x\n+++ b/app/[id]/c";
        assert_eq!(super::text::list(super::paths_in(text)), "web/a.js, api, b.ts, app/[id]/c");
    }
}
