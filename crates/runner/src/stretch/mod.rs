//! The loop: deal with the last reply, then ask for the next.

mod written_call;

use crewbook_folder::{Error, Result, text};
use crewbook_gate::{Outcome, PathResolver, Tool};
use crewbook_model::{Block, Call, Fault, Message, Model, Stop, ToolSpec};

use self::written_call::NOT_MADE;
use crate::ask::Answer;
use crate::conversation::{Conversation, Header};
use crate::stuck::{self, MAX_RESTARTS, Stuck};
use crate::{Desk, Job, Toolbox, tools};

const MAX_CUT_OFF: usize = 3;
const MAX_CALLS: usize = 100;
/// For one file of local instructions. A worker's hook can pass on little more.
pub(crate) const INSTRUCTION_TOKENS: u64 = 2400;

pub(crate) const REMINDER: &str =
    "Reply with a tool call. When the work is over, or cannot be done, call finish.";
pub(crate) const KEPT: &str = "If that was your answer, it is kept: call finish with an empty \
                               summary, and do not repeat it. Otherwise go on, with a tool call.";
const REPEATING: &str =
    "You have made this same call three times. Do something else, or finish as blocked.";
const FILLING: &str = "Your context is nearly full, and will then be cleared. Call progress now \
                       with all that you need to go on.";
const CLEARED: &str = "Your context was full and has been cleared. Your last calls were:";
const HANDED_OVER: &str = "Another model began this task. Its last calls were:";

/// Why a stretch ended. An error pauses the task.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Rest {
    Waiting,
    Finished,
}

pub struct Stretch<'a, D> {
    pub(crate) job: &'a Job,
    pub(crate) model: &'a dyn Model,
    pub(crate) resolver: &'a PathResolver,
    pub(crate) desk: &'a D,
    toolbox: Toolbox<'a, D>,
}

impl<'a, D: Desk> Stretch<'a, D> {
    pub fn new(toolbox: Toolbox<'a, D>, model: &'a dyn Model) -> Self {
        let Toolbox { job, resolver, desk, .. } = toolbox;
        Self { job, model, resolver, desk, toolbox: toolbox.searching_with(model) }
    }

    pub async fn run(self) -> Result<Rest> {
        let (mut conversation, mut amendment) =
            match Conversation::resume(&self.resolver.project, self.job.task) {
                Some(saved) if saved.suits(self.job) => (saved, self.desk.amendment()?),
                None if let Some(earlier) = self.toolbox.take_over().await? => (earlier, None),
                other => (self.begin(other.as_ref()).await?, None),
            };
        let (mut cut_off, mut is_overtaken) = (0, self.desk.remarks()?.unheard().is_some());
        loop {
            let is_overtaken = std::mem::take(&mut is_overtaken);
            if let Some(rest) = self.deal_with_reply(&mut conversation, is_overtaken).await? {
                return Ok(rest);
            }
            let outgrown = (conversation.header.restarts > MAX_RESTARTS).then_some(Stuck::Outgrown);
            if let Some(stuck) = Stuck::after(&conversation.moves()).or(outgrown) {
                return self.desk.give_up(&stuck.to_string()).map(|()| Rest::Finished);
            }
            match amendment.take().filter(|text| !conversation.was_told(text)) {
                Some(text) => conversation.tell(text)?,
                None => self.advise(&mut conversation)?,
            }
            self.pass_on_remarks(&mut conversation)?;
            let answer = self.ask(&conversation).await?;
            cut_off = if matches!(&answer, Answer::Reply(reply) if reply.stop == Stop::Length) {
                cut_off + 1
            } else {
                0
            };
            match answer {
                Answer::Reply(_) if cut_off == MAX_CUT_OFF => {
                    let (model, longest) = (&self.job.model, self.job.traits.max_output);
                    return Err(Error::failed(format!(
                        "{MAX_CUT_OFF} replies in a row were cut off at {longest} tokens"
                    ))
                    .hint(format!(
                        "Raise `max_output` under [models.\"{model}\"] in crew/crew.toml, or ask \
                         for less."
                    )));
                }
                Answer::Reply(_) if cut_off > 0 => conversation.add_cut_off()?,
                Answer::Reply(mut reply) => {
                    if conversation.was_told(NOT_MADE) {
                        reply.blocks =
                            written_call::made_real(reply.blocks, &conversation.header.tools);
                    }
                    conversation.add_reply(reply.blocks, reply.usage.total())?
                }
                Answer::Overflow(fault) if conversation.messages.len() > 1 => {
                    let said = in_brackets(fault);
                    self.desk
                        .show(&format!("goes on from its task file, as its context is full{said}"));
                    conversation = self.begin(Some(&conversation)).await?
                }
                Answer::Overflow(fault) => {
                    let (model, context) = (&self.job.model, self.job.traits.context);
                    return Err(Error::failed(format!(
                        "the briefing alone does not fit the window of {model}, taken to be \
                         {context} tokens{}",
                        in_brackets(fault)
                    ))
                    .hint(format!(
                        "Shorten the brief, choose another model, or set `context` under \
                         [models.\"{model}\"] in crew/crew.toml."
                    )));
                }
            }
        }
    }

    /// Opens a conversation from the briefing, which holds what the task file says so far.
    async fn begin(&self, earlier: Option<&Conversation>) -> Result<Conversation> {
        let traits = self.job.traits;
        let budget = if traits.small { 1000 } else { (traits.context / 4).min(24_000) };
        let mut opening = self.desk.briefing(budget).await?;
        let room = if traits.small { 300 } else { self.job.room() / 4 };
        opening.task.extend(self.untold(room, |_| false)?.iter().flat_map(|text| ["\n\n", text]));
        let outgrown = earlier.filter(|earlier| earlier.suits(self.job));
        match (outgrown, earlier) {
            (Some(outgrown), _) => opening.task.push_str(&self.recap(CLEARED, outgrown)),
            (None, Some(others)) if !traits.small && !others.exchanges().is_empty() => {
                opening.task.push_str(&self.recap(HANDED_OVER, others))
            }
            _ => {}
        }
        let header = Header {
            model: self.job.model.clone(),
            small: traits.small,
            opening,
            tools: self.offered().await?,
            restarts: outgrown.map_or(0, |earlier| earlier.header.restarts + 1),
        };
        Conversation::begin(&self.resolver.project, self.job.task, header)
    }

    /// The conversation itself shows which it has had, so a kill neither loses nor doubles one.
    fn pass_on_remarks(&self, conversation: &mut Conversation) -> Result<()> {
        let remarks = self.desk.remarks()?;
        for remark in &remarks.all {
            if !conversation.was_told(&remark.words) {
                conversation.tell(&remark.words)?;
            }
        }
        remarks.unheard().map_or(Ok(()), |latest| self.desk.has_heard(latest))
    }

    /// The local instructions that the agent is yet to hear, as many as fit in `room`.
    fn untold(&self, mut room: u64, was_told: impl Fn(&str) -> bool) -> Result<Vec<String>> {
        let each = if self.job.traits.small { 200 } else { self.job.part_tokens() };
        let mut untold = self.desk.local_instructions(each.min(INSTRUCTION_TOKENS))?;
        untold.retain(|text| {
            let left = room.checked_sub(text::tokens(text)).filter(|_| !was_told(text));
            left.map(|left| room = left).is_some()
        });
        Ok(untold)
    }

    async fn offered(&self) -> Result<Vec<ToolSpec>> {
        if self.job.traits.small {
            return Ok(Vec::new());
        }
        let mut offered = tools::specs_for(self.desk.agent(), &self.job.tools)?;
        offered.extend(self.toolbox.server_tools().await.into_iter().flat_map(|(_, tools)| tools));
        Ok(offered)
    }

    /// The last calls. The results of the very last were never shown, so they come whole if they fit.
    fn recap(&self, heading: &str, outgrown: &Conversation) -> String {
        let (exchanges, mut room) = (outgrown.exchanges(), self.job.room() / 3);
        let unseen = exchanges.len().saturating_sub(
            outgrown.replies().next().map_or(0, |blocks| Block::calls_of(blocks).count()),
        );
        let mut recap = format!("\n\n{heading}");
        for (at, (call, result)) in exchanges.iter().enumerate().skip(unseen.saturating_sub(10)) {
            let shown = match room.checked_sub(text::tokens(&result.text)) {
                _ if at < unseen => {
                    text::headline(result.text.lines().last().unwrap_or_default(), 120)
                }
                Some(left) => {
                    room = left;
                    result.text.clone()
                }
                None => "you never saw its result".to_owned(),
            };
            recap.push_str(&format!("\n- {} {}: {shown}", call.name, tools::target(&call.input)));
        }
        recap
    }

    /// Makes the calls that have no result yet. After a wait or a crash, this is all of resuming.
    ///
    /// A reply is overtaken if the owner has spoken since its work stopped. Its calls that had not
    /// begun are then not made.
    async fn deal_with_reply(
        &self,
        conversation: &mut Conversation,
        is_overtaken: bool,
    ) -> Result<Option<Rest>> {
        let Some(pending) = &conversation.pending else { return Ok(None) };
        let (key, calls) = (pending.key, pending.calls.clone());
        if calls.is_empty() {
            if written_call::find(&pending.text, &conversation.header.tools).is_some() {
                return conversation.tell(NOT_MADE).map(|()| None);
            }
            return match self.desk.conclude(key.as_str(), &pending.text).await? {
                Some(Outcome::Waiting) => Ok(Some(Rest::Waiting)),
                Some(Outcome::Done(news)) => conversation.tell(news).map(|()| None),
                Some(_) => Ok(Some(Rest::Finished)),
                None if !self.job.traits.small
                    && !pending.text.trim().is_empty()
                    && self.desk.keep_answer(&pending.text)? =>
                {
                    conversation.tell(KEPT).map(|()| None)
                }
                None => conversation.tell(REMINDER).map(|()| None),
            };
        }

        let is = |call: &Call, tool| Tool::named(&call.name) == Some(tool);
        let (mut waiting, mut premature) = (false, false);
        let stopped_at = calls.iter().position(|(_, result)| result.is_none()).unwrap_or(0);
        for (at, (call, result)) in calls.iter().enumerate() {
            // Delegations wait side by side. Anything else keeps its place in the order.
            if waiting && !is(call, Tool::Delegate) {
                break;
            }
            let mut failed = result.as_ref().is_some_and(|result| result.is_error);
            if result.is_none() {
                let (mut rest, mut pictures) = (None, Vec::new());
                let outcome = if at >= MAX_CALLS {
                    Outcome::Failed(format!("Not run: a reply may have at most {MAX_CALLS} calls."))
                } else if is_overtaken && at > stopped_at && !is(call, Tool::Delegate) {
                    Outcome::Failed("Not run: the owner has said something since.".to_owned())
                } else if at > 0 && !self.has_room_for(conversation, call) {
                    Outcome::Failed(
                        "Not run: your context has no room for more results at once.".to_owned(),
                    )
                } else if premature && is(call, Tool::Finish) {
                    Outcome::Failed(
                        "Not run: read the results of your other calls, then finish.".to_owned(),
                    )
                } else {
                    let step = format!("{key}.{at}");
                    let mut input = call.input.clone();
                    // The other calls of the reply must still be made, and their results read.
                    if is(call, Tool::Delegate) && (premature || at + 1 < calls.len()) {
                        input.as_object_mut().map(|fields| fields.remove("final"));
                    }
                    let made = self.toolbox.make(&step, &call.name, &input).await?;
                    (rest, pictures) = (made.rest, made.pictures);
                    made.outcome
                };
                failed = matches!(outcome, Outcome::Failed(_));
                match outcome {
                    Outcome::Done(text) | Outcome::Failed(text) => {
                        conversation.add_result(at, text, failed, rest, &pictures)?
                    }
                    Outcome::Waiting if is(call, Tool::Delegate) => waiting = true,
                    Outcome::Waiting => return Ok(Some(Rest::Waiting)),
                    Outcome::Finished => return Ok(Some(Rest::Finished)),
                }
            }
            premature |= failed || is(call, Tool::Delegate) || is(call, Tool::AskOwner);
        }
        Ok(waiting.then_some(Rest::Waiting))
    }

    /// Passes on the instructions that the last calls have made due, and warns of what is about to
    /// happen while the agent can still act on it.
    fn advise(&self, conversation: &mut Conversation) -> Result<()> {
        if self.job.traits.small
            || !matches!(conversation.messages.last(), Some(Message::Results(_)))
        {
            return Ok(());
        }
        let room = (self.job.room() * 3 / 4).saturating_sub(conversation.tokens);
        let was_told = |text: &str| {
            conversation.header.opening.task.contains(text) || conversation.was_told(text)
        };
        self.untold(room, was_told)?.into_iter().try_for_each(|text| conversation.tell(text))?;
        if conversation.tokens > self.job.room() * 3 / 4 && !conversation.was_told(FILLING) {
            conversation.tell(FILLING)
        } else if stuck::repeats(&conversation.moves(), 3) {
            conversation.tell(REPEATING)
        } else {
            Ok(())
        }
    }

    /// A result that overflowed the window would count as read, and never be seen.
    fn has_room_for(&self, conversation: &Conversation, call: &Call) -> bool {
        let is_long =
            matches!(Tool::named(&call.name), Some(Tool::Read | Tool::Grep | Tool::WebFetch));
        !is_long || conversation.tokens + self.job.part_tokens() * 3 / 2 < self.job.room()
    }
}

fn in_brackets(fault: Option<Fault>) -> String {
    fault.map(|fault| format!(" ({fault})")).unwrap_or_default()
}

#[cfg(test)]
mod tests;
