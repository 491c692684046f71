//! Older records that say in a sentence what newer ones keep in a note.
//!
//! The patterns are for what earlier versions wrote, so they stay when a message is reworded.

use crate::note::{self, WANTED_LIMIT};
use crate::pattern;
use crate::question::{Question, Subject};
use crate::records::fact::{Entry, Event, Fact};
use crate::step::Step;

/// The notes that the entry would have if it were written today, and lacks.
pub(crate) fn missing_notes(entry: &Entry) -> impl Iterator<Item = Event> {
    let has_note = |task| {
        let is_note =
            |event: &Event| event.task == task && matches!(event.fact, Fact::Noted { .. });
        entry.events.iter().any(is_note)
    };
    let notes = entry.events.iter().filter_map(|event| Some(note_in(&event.fact)?.on(event.task)));
    notes.filter(move |note| !has_note(note.task))
}

fn note_in(fact: &Fact) -> Option<Fact> {
    match fact {
        Fact::Paused { reason } => {
            let found = pattern!(r"--limit ([a-z]+=[0-9.]+)`").captures(reason)?;
            Some(WANTED_LIMIT.fact(&found[1].parse().ok()?))
        }
        Fact::Asked { question: Question { step, subject: Subject::Decision(decision), .. } }
            if Step::named(step).is_blocker() =>
        {
            let found = pattern!(r" is blocked in task (\w+): ").captures(&decision.title)?;
            Some(note::escalated(found[1].parse().ok()?).fact(step))
        }
        _ => None,
    }
}

/// A failed command's stored output, where no note says which advice was added to it.
pub fn without_advice(output: &str) -> &str {
    output.split_once("\n\n[Crewbook").map_or(output, |(own, _)| own)
}

/// The review notes that are caveats, where a task has no note of any.
pub(crate) fn caveats_in(review_notes: &str) -> impl Iterator<Item = &str> {
    review_notes
        .lines()
        .filter(|note| note.contains("unverified") || note.starts_with("skipped the gate"))
}
