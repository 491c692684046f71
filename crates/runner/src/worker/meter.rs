//! Holds a worker to the budget, call by call.
//!
//! A client asks no leave for a model call. But it waits for a hook after its tools have run, and that
//! is where the next call is admitted.

use std::fs::File;
use std::io::{BufRead, BufReader, Seek, SeekFrom};
use std::path::PathBuf;

use crewbook_folder::Result;
use crewbook_folder::price::Usage;
use crewbook_hosts::description::UsageReader;

use super::process::ClientProcess;
use crate::Desk;
use crate::dialogue::SHORTEST_REPLY;

/// About what a client's own prompt and tools take.
const OVERHEAD_TOKENS: u64 = 4000;

#[derive(Default)]
pub(super) struct Meter {
    /// The next call has been admitted.
    pub(super) reserved: bool,
    /// A call was made without leave, so the limits are to be looked at now.
    pub(super) overdue: bool,
    /// How many calls were settled.
    pub(super) replies: usize,
    /// The client's record of its calls, and how far it has been read.
    transcript: Option<(PathBuf, u64)>,
}

impl Meter {
    /// What the file already holds belongs to earlier starts.
    pub(super) fn follow(&mut self, transcript: PathBuf) {
        let length = transcript.metadata().map_or(0, |file| file.len());
        self.transcript.get_or_insert((transcript, length));
    }

    fn news(&mut self, usage_in: UsageReader) -> Option<Vec<Usage>> {
        let (path, offset) = self.transcript.as_mut()?;
        let mut file = BufReader::new(File::open(path).ok()?);
        file.seek(SeekFrom::Start(*offset)).ok()?;
        let (mut used, mut line) = (Vec::new(), Vec::new());
        while file.read_until(b'\n', &mut line).is_ok() && line.ends_with(b"\n") {
            *offset += line.len() as u64;
            used.extend(usage_in(&line));
            line.clear();
        }
        Some(used)
    }
}

impl<D: Desk> ClientProcess<'_, D> {
    /// `news` is the size of what is about to be added to the conversation, in tokens.
    pub(super) async fn admit(&self, news: u64) -> Result<()> {
        if std::mem::replace(&mut self.state().meter.reserved, true) {
            return Ok(());
        }
        let prompt =
            self.worker.dialogue.record.context().max(OVERHEAD_TOKENS).saturating_add(news);
        let longest = self.worker.dialogue.toolbox.job.traits.max_output;
        let admitted = self.desk.admit(prompt, SHORTEST_REPLY.min(longest)..=longest).await;
        self.state().meter.reserved = admitted.is_ok();
        admitted.map(drop)
    }

    pub(super) fn used(&self, usage: Usage) -> Result<()> {
        let meter = &mut self.state().meter;
        meter.overdue = !std::mem::take(&mut meter.reserved);
        meter.replies += 1;
        self.desk.settle(Some(usage))?;
        self.worker.dialogue.record.charge(usage)?;
        // A reply shows that the results before it arrived.
        self.worker.dialogue.record.delivered()
    }

    pub(super) fn read_transcript(&self) -> Result<()> {
        let Some(usage_in) = self.about.worker.usage_in_transcript else { return Ok(()) };
        let news = self.state().meter.news(usage_in);
        news.into_iter().flatten().try_for_each(|usage| self.used(usage))
    }

    /// Charges the calls that the client made on the side, as for a search or a summary.
    pub(super) fn top_up(&self, total: Usage) -> Result<()> {
        let more = self.worker.dialogue.record.uncharged(total);
        if more == Usage::default() { Ok(()) } else { self.used(more) }
    }

    /// The call that was admitted last was never made.
    pub(super) fn release(&self) -> Result<()> {
        let reserved = std::mem::take(&mut self.state().meter.reserved);
        if reserved { self.desk.settle(None) } else { Ok(()) }
    }
}
