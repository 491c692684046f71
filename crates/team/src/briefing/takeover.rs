//! What an agent is told when a new task takes over its conversation.

use std::collections::BTreeMap;

use crewbook_folder::journal::Fact;
use crewbook_folder::note::CARRIED_READINGS;
use crewbook_folder::run::Task;
use crewbook_folder::task_file::TaskFile;
use crewbook_folder::{Hash, Id, Result, text};
use crewbook_workplace::git::Workshop;

use super::{Briefer, surroundings};
use crate::{follow_up, notes};

const OPENING: &str = "<next-task>Your last task is over, and this one follows on from it. What \
                       you have read still holds, unless a file is named below as changed. If you \
                       are sure of an edit, call finish in the same reply.</next-task>";

impl Briefer<'_> {
    /// Notes the rules that the agent starts under. A conversation is not taken over under others.
    pub fn rules_in_force(&self) -> Result<Fact> {
        self.rules().map(|rules| notes::RULES.fact(&rules))
    }

    fn rules(&self) -> Result<Hash> {
        let sections = self.sections("", &[])?.into_iter().map(|section| section.to_string());
        let checks = self.opened().config.checks.iter().map(|check| check.command.clone());
        Ok(Hash::of(sections.chain(checks).collect::<String>()))
    }

    /// The task whose conversation this one may go on with, and that conversation's fingerprint.
    pub fn conversation_to_take_over(&self) -> Result<Option<(Id, Hash)>> {
        let (has_begun, rules) = self.with_run(|run| {
            let task = run.task(self.task)?;
            Ok((task.spend.turns > 0, task.note(&notes::RULES)))
        })?;
        let earlier =
            self.predecessor()?.filter(|task| !has_begun && task.note(&notes::RULES) == rules);
        Ok(earlier.and_then(|task| Some((task.id, task.note(&notes::CONVERSATION)?))))
    }

    /// Notes the conversation as it stands at a `finish`, so that no other can later pass for it.
    pub fn vouch_for_conversation(&self, fingerprint: Hash) -> Result<()> {
        let is_ours = self.with_run(|run| Ok(follow_up::began_here(run)))?;
        if is_ours { self.record(notes::CONVERSATION.fact(&fingerprint)) } else { Ok(()) }
    }

    pub(super) fn predecessor(&self) -> Result<Option<Task>> {
        self.opened().with_journal(|journal| {
            let earlier = journal.run(self.run)?.task(self.task)?.note(&notes::PREDECESSOR);
            Ok(earlier.and_then(|id| journal.run_of(id).ok()?.task(id).ok().cloned()))
        })
    }

    /// The task, for an agent that has its last conversation. What it read there counts as read only
    /// if the file is still the same.
    pub fn take_over(&self, budget: u64, workshop: &Workshop) -> Result<String> {
        let Some(earlier) = self.predecessor()? else { return Ok(String::new()) };
        let mut known = self.opened().with_journal(|journal| {
            let edits = journal.run_of(earlier.id)?.edits.iter();
            let own = edits.filter(|edit| edit.by == earlier.id && !edit.is_by_check());
            let written = own
                .flat_map(|edit| &edit.changes)
                .filter_map(|change| Some((change.path.to_string(), change.after?.blob()?)));
            Ok(BTreeMap::from_iter(written))
        })?;
        known.extend(earlier.seen.clone());
        let place = self.opened().workplace();
        let now = |path: &str| std::fs::read(place.path(place.locate(path)?)).ok().map(Hash::of);
        known.retain(|path, seen| !path.contains("://") && now(path) != Some(*seen));
        let mut carried = earlier.seen.clone();
        carried.retain(|path, _| !known.contains_key(path));
        self.record(CARRIED_READINGS.fact(&carried))?;

        let task = self.with_run(|run| {
            let task = run.task(self.task)?;
            Ok(self.task_text(run, task, &TaskFile::load(self.opened().project(), task), budget))
        })?;
        let mut page = format!("{OPENING}\n\n{task}{}", self.earlier_turns(Some(&earlier))?);
        if !known.is_empty() {
            page += "\n\nThese have changed since you saw them, so read them again: ";
            page += &text::clip(&text::list(known.keys()), 2000);
        }
        Ok(format!("{page}\n\n{}{}", surroundings::today(), self.situation(workshop)?))
    }
}
