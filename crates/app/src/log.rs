//! The journal, to be read.

use std::collections::{HashMap, VecDeque};

use crewbook_folder::journal::{self, Event, Fact, Lines, Verification};
use crewbook_folder::{Id, Result};
use jiff::Timestamp;
use serde::Serialize;

use crate::Crewbook;

#[derive(Debug, Default, Serialize)]
pub struct LogPage {
    pub events: VecDeque<LogLine>,
    /// How many earlier events were left out.
    pub omitted: usize,
}

#[derive(Debug, Serialize)]
pub struct LogLine {
    pub seq: u64,
    pub at: Timestamp,
    pub run: Id,
    pub agent: String,
    #[serde(flatten)]
    pub event: Event,
}

impl LogLine {
    /// Who did it, which need not be the agent whose task it is.
    pub fn actor(&self) -> &str {
        match &self.event.fact {
            Fact::Answered { .. } | Fact::Applied { .. } | Fact::Undone { .. } => "you",
            // Of all notes, only the owner's remarks have words.
            note @ Fact::Noted { .. } if note.in_words().is_some() => "you",
            _ => &self.agent,
        }
    }
}

impl Crewbook {
    /// The `last` events that are `wanted`: of a task and those below it, or of every task.
    pub fn log(
        &self,
        task: Option<Id>,
        last: usize,
        wanted: impl Fn(&Fact) -> bool,
    ) -> Result<LogPage> {
        let below = |id| {
            self.opened.with_journal(|journal| {
                Ok(journal.run_of(id)?.subtree(id).iter().map(|(_, task)| task.id).collect())
            })
        };
        let tasks: Option<Vec<Id>> = task.map(below).transpose()?;
        let (mut page, mut agents) = (LogPage::default(), HashMap::new());
        for line in Lines::from(self.project(), 0)? {
            let Ok(journal::Link { entry, .. }) = line?.link else { continue };
            for event in entry.events {
                if let Fact::Created(order) = &event.fact {
                    agents.insert(event.task, order.agent.clone());
                }
                if wanted(&event.fact)
                    && tasks.as_ref().is_none_or(|tasks| tasks.contains(&event.task))
                {
                    let agent = agents.get(&event.task).cloned().unwrap_or_default();
                    page.events.push_back(LogLine {
                        seq: entry.seq,
                        at: entry.at,
                        run: entry.run,
                        agent,
                        event,
                    });
                    page.omitted +=
                        page.events.drain(..page.events.len().saturating_sub(last)).len();
                }
            }
        }
        Ok(page)
    }

    pub fn verify(&self) -> Result<Verification> {
        // Locked, so that an append under way is not taken for damage.
        self.opened.with_journal(|_| journal::verify(self.project()))
    }
}
