//! A reply as it arrives, and what it has used so far.

use crewbook_folder::price::Usage;
use serde_json::Value;

use crate::http::Events;
use crate::{Block, Fault, OnText, Reply, Stop};

/// Real text stays below this, so a longer reply has ignored its limit.
const MOST_BYTES_A_TOKEN: u64 = 5;
const FEWEST_BYTES_A_TOKEN: u64 = 3;

pub(crate) struct Stream<'a> {
    events: Events,
    on_text: OnText<'a>,
    /// As the provider has reported it.
    pub(crate) usage: Usage,
    /// Bytes of prose, thinking and arguments.
    written: u64,
    most_written: u64,
}

impl<'a> Stream<'a> {
    pub(crate) fn new(events: Events, max_output: u64, on_text: OnText<'a>) -> Self {
        let most_written = max_output.max(256).saturating_mul(MOST_BYTES_A_TOKEN);
        Self { events, on_text, usage: Usage::default(), written: 0, most_written }
    }

    /// The next event, or `None` once the reply is too long to be read any further.
    pub(crate) async fn next(&mut self) -> Result<Option<Value>, Fault> {
        if self.has_overrun() {
            return Ok(None);
        }
        let event = self.events.next().await?;
        (self.on_text)("");
        Ok(Some(event))
    }

    /// A piece of the reply's prose.
    pub(crate) fn say(&mut self, piece: &str) {
        if !piece.is_empty() {
            self.count(piece);
            (self.on_text)(piece);
        }
    }

    /// Anything else that the model wrote.
    pub(crate) fn count(&mut self, piece: &str) {
        self.written += piece.len() as u64;
    }

    /// What a provider did not count is estimated, so that it still meets the budget.
    pub(crate) fn end(self, read: Result<(Vec<Block>, Stop), Fault>) -> Result<Reply, Fault> {
        let (mut usage, estimate) = (self.usage, self.written.div_ceil(FEWEST_BYTES_A_TOKEN));
        if (usage.output == 0 || read.is_err() || self.has_overrun()) && estimate > usage.output {
            (usage.output, usage.estimated) = (estimate, true);
        }
        let (blocks, stop) = read.map_err(|fault| Fault { usage, ..fault })?;
        Ok(Reply { blocks, stop: if self.has_overrun() { Stop::Length } else { stop }, usage })
    }

    fn has_overrun(&self) -> bool {
        self.written > self.most_written
    }
}
