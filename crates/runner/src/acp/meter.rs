//! Holds a client to the budget, though the protocol shows no model call.
//!
//! A call is admitted before each prompt and each tool result, and is taken to be over when the next
//! tool call arrives. Clients give their counts only when a prompt ends by itself, so until then the
//! size of what has passed through Crewbook stands in.

use agent_client_protocol::v1::schema;
use crewbook_folder::price::Usage;
use crewbook_folder::{Result, text};
use crewbook_hosts::acp::Reported;
use serde_json::Value;

use super::process::ClientProcess;
use crate::Desk;
use crate::dialogue::SHORTEST_REPLY;

#[derive(Default)]
pub(super) struct Meter {
    /// A model call has been admitted, and is not yet settled.
    pub(super) reserved: bool,
    /// Something of its reply has arrived.
    is_replying: bool,
    /// The size of the conversation, in tokens.
    pub(super) context: u64,
    /// What the model has written since the last charge, in tokens.
    pub(super) written: u64,
    /// For this prompt.
    charged: Usage,
}

impl Meter {
    /// About what a client adds to the system prompt.
    pub(super) const OVERHEAD_TOKENS: u64 = 500;
    pub(super) const PICTURE_TOKENS: u64 = 1600;

    fn estimate(&self) -> Usage {
        let (input, output) = (self.context, self.written.max(1));
        Usage { input, output, estimated: true, ..Usage::default() }
    }

    /// The charge for a prompt's last call. A report of nothing is no report.
    fn last(&self, reported: Option<Usage>, covers: Reported) -> Usage {
        match (reported.filter(|usage| usage.total() > 0), covers) {
            (None, _) => self.estimate(),
            (Some(usage), Reported::LastCall) => usage,
            (Some(usage), Reported::WholePrompt) if self.charged.total() == 0 => usage,
            (Some(usage), Reported::WholePrompt) => Usage {
                input: usage.prompt().saturating_sub(self.charged.prompt()),
                output: usage.output.saturating_sub(self.charged.output).max(1),
                ..Usage::default()
            },
        }
    }
}

impl<D: Desk> ClientProcess<'_, D> {
    pub(super) async fn admit(&self) -> Result<()> {
        let traits = self.dialogue.toolbox.job.traits;
        // A client shortens a conversation that outgrows the window.
        let prompt = self.state().meter.context.min(traits.context);
        self.desk.admit(prompt, SHORTEST_REPLY.min(traits.max_output)..=traits.max_output).await?;
        let meter = &mut self.state().meter;
        (meter.reserved, meter.is_replying, meter.context) = (true, false, prompt);
        Ok(())
    }

    /// A reply shows that the prompt and the results before it have arrived.
    pub(super) fn reply_began(&self) -> Result<()> {
        {
            let mut state = self.state();
            if std::mem::replace(&mut state.meter.is_replying, true) {
                return Ok(());
            }
            state.said.clear();
        }
        self.dialogue.prompt_arrived()?;
        self.dialogue.record.delivered()
    }

    /// The first call of a reply ends a model call. The others are charged with the next.
    pub(super) fn settle_call(&self, input: &Value) -> Result<()> {
        self.reply_began()?;
        let usage = {
            let meter = &mut self.state().meter;
            meter.written += text::tokens(&input.to_string());
            meter.reserved.then(|| meter.estimate())
        };
        usage.map_or(Ok(()), |usage| self.charge(usage))
    }

    pub(super) fn settle_last(&self, reported: Option<&schema::Usage>) -> Result<()> {
        let usage = self.state().meter.last(reported.map(counts), self.installed.client.usage);
        self.charge(usage)
    }

    /// The prompt failed. A call of which nothing arrived was turned away.
    pub(super) fn release(&self) -> Result<()> {
        let Meter { reserved, is_replying, .. } = self.state().meter;
        match (reserved, is_replying) {
            (true, true) => self.settle_last(None),
            (true, false) => self.desk.settle(None),
            (false, _) => Ok(()),
        }
    }

    fn charge(&self, usage: Usage) -> Result<()> {
        let meter = &mut self.state().meter;
        meter.reserved = false;
        meter.context += std::mem::take(&mut meter.written);
        meter.charged = meter.charged.zip(usage, u64::saturating_add);
        self.desk.settle(Some(usage))?;
        self.dialogue.record.set_context(meter.context)
    }
}

/// Clients differ on whether the input holds the cached tokens, so the total decides.
fn counts(usage: &schema::Usage) -> Usage {
    let output = usage.output_tokens.saturating_add(usage.thought_tokens.unwrap_or(0));
    let cache_read = usage.cached_read_tokens.unwrap_or(0);
    let cache_write = usage.cached_write_tokens.unwrap_or(0);
    let rest = Usage { output, cache_read, cache_write, ..Usage::default() };
    let uncached = usage.input_tokens.saturating_sub(rest.prompt());
    Usage { input: usage.total_tokens.saturating_sub(rest.total()).max(uncached), ..rest }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_call_is_never_free() {
        let usage = |input, output| Usage { input, output, ..Usage::default() };
        let meter = Meter { context: 900, charged: usage(800, 20), ..Meter::default() };
        let total = |reported, covers| meter.last(reported, covers).total();
        assert_eq!(total(None, Reported::WholePrompt), 901);
        assert_eq!(total(Some(usage(0, 0)), Reported::LastCall), 901);
        assert_eq!(total(Some(usage(2000, 50)), Reported::LastCall), 2050);
        assert_eq!(total(Some(usage(2000, 50)), Reported::WholePrompt), 1230);
        assert_eq!(total(Some(usage(100, 10)), Reported::WholePrompt), 1);
    }
}
