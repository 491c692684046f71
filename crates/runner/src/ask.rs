//! One model call: within the budget, and tried again where that can help.

use std::ops::RangeInclusive;
use std::sync::{Mutex, PoisonError};

use crewbook_folder::price::Usage;
use crewbook_folder::spec::{ModelSpec, Provider};
use crewbook_folder::{Error, Result, text};
use crewbook_model::{Block, Fault, FaultKind, Message, Reply, Request, Stop};

use crate::conversation::Conversation;
use crate::guide::MENU_TOKENS;
use crate::{Desk, Stretch};

/// A call is not worth making if the budget leaves less than this for its reply.
const SHORTEST_REPLY: u64 = 256;

pub(crate) enum Answer {
    Reply(Reply),
    /// The conversation has outgrown the window.
    Overflow,
}

impl<D: Desk> Stretch<'_, D> {
    pub(crate) async fn ask(&self, conversation: &Conversation) -> Result<Answer> {
        // For a first request the provider's own count decides: the estimate is a high one.
        if conversation.tokens > self.job.room() && conversation.messages.len() > 1 {
            return Ok(Answer::Overflow);
        }
        let traits = self.job.traits;
        let menu = if traits.small { Some(self.menu(conversation)?) } else { None };
        let guided =
            menu.as_ref().map(|menu| (menu.messages(&conversation.messages), menu.schema()));
        let request = Request {
            system: &conversation.header.opening.system,
            messages: guided.as_ref().map_or(&conversation.messages, |(messages, _)| messages),
            tools: &conversation.header.tools,
            schema: guided.as_ref().and_then(|(_, schema)| schema.as_ref()),
            max_output: traits.max_output,
            context: traits.context,
            effort: self.job.effort.filter(|_| traits.thinks && !traits.small),
        };

        let prompt = conversation.tokens + if traits.small { MENU_TOKENS } else { 0 };
        let (mut shortest, mut failures) = (SHORTEST_REPLY.min(traits.max_output), 0);
        loop {
            let (allowed, outcome) =
                self.attempt(request, prompt, shortest..=traits.max_output).await?;
            match outcome {
                // The budget cut it short, so only a call with more room is worth repeating.
                Ok(reply) if reply.stop == Stop::Length && allowed < traits.max_output => {
                    shortest = allowed + 1
                }
                Ok(reply) if reply.stop == Stop::Refused => {
                    let said = text::headline(&Block::text_of(&reply.blocks), 200);
                    return Err(Error::failed(
                        format!("{} refused to go on. {said}", self.job.model).trim_end(),
                    )
                    .hint("Reword the request, or go on with `crewbook resume --model SPEC`."));
                }
                Ok(reply) => {
                    return Ok(Answer::Reply(
                        menu.iter().fold(reply, |reply, menu| menu.interpret(reply)),
                    ));
                }
                Err(fault) if fault.kind == FaultKind::Overflow => return Ok(Answer::Overflow),
                Err(fault) => {
                    failures += 1;
                    let delay =
                        fault.delay(failures).ok_or_else(|| explain(&self.job.model, &fault))?;
                    self.desk
                        .show(&format!("tries again in {:.1} s: {fault}", delay.as_secs_f64()));
                    tokio::time::sleep(delay).await;
                }
            }
        }
    }

    /// One question with no tools and no second try, for Crewbook's own errands.
    pub async fn consult(&self, system: &str, prompt: &str) -> Result<String> {
        let (traits, messages) = (self.job.traits, [Message::User(prompt.to_owned())]);
        let request =
            Request { system, messages: &messages, context: traits.context, ..Request::default() };
        let longest = traits.max_output.min(2000);
        let (_, outcome) = self
            .attempt(request, text::tokens(system) + text::tokens(prompt), longest..=longest)
            .await?;
        outcome
            .map(|reply| Block::text_of(&reply.blocks))
            .map_err(|fault| Error::failed(format!("{}: {fault}", self.job.model)))
    }

    /// Gives the output that the budget allowed, and what came of the call.
    async fn attempt(
        &self,
        request: Request<'_>,
        prompt: u64,
        output: RangeInclusive<u64>,
    ) -> Result<(u64, Result<Reply, Fault>)> {
        let max_output = self.desk.admit(prompt, output).await?;
        let arrived = Mutex::new(String::new());
        let on_text = |piece: &str| {
            let mut arrived = arrived.lock().unwrap_or_else(PoisonError::into_inner);
            arrived.push_str(piece);
            self.desk.show_reply(&arrived);
        };
        on_text("");
        let outcome = self.model.complete(&Request { max_output, ..request }, &on_text).await;

        // A server that reports no usage must still run into the limits.
        let arrived = text::tokens(&arrived.into_inner().unwrap_or_else(PoisonError::into_inner));
        let estimate = Usage { input: prompt, output: arrived, ..Usage::default() };
        self.desk.settle(match &outcome {
            Ok(reply) if reply.usage.total() > 0 => Some(reply.usage),
            Err(fault) if fault.usage.total() > 0 => {
                Some(Usage { output: fault.usage.output.max(estimate.output), ..fault.usage })
            }
            Err(_) if arrived == 0 => None,
            _ => Some(estimate),
        })?;
        Ok((max_output, outcome))
    }
}

fn explain(model: &ModelSpec, fault: &Fault) -> Error {
    let (key, url) = model.provider.variables();
    let ollama = model.provider == Provider::Ollama;
    let hint = match fault.kind {
        FaultKind::Unauthorised => format!("Check the key in {key}"),
        FaultKind::SpendLimit => "Raise the spend limit or add credit with the provider".to_owned(),
        FaultKind::Unreachable if ollama => format!("Start it with `ollama serve`, or check {url}"),
        FaultKind::Unreachable => format!("Check your connection and {url}"),
        FaultKind::UnknownModel if ollama => {
            format!("Fetch the model with `ollama pull {}`", model.id)
        }
        FaultKind::UnknownModel => format!("Check the model's name and {url}"),
        FaultKind::Transient { .. } => "Wait for the provider to recover".to_owned(),
        FaultKind::Overflow | FaultKind::Fatal => {
            "Put that right, or choose another model with --model".to_owned()
        }
    };
    Error::failed(format!("{model}: {fault}")).hint(format!("{hint}, then run `crewbook resume`."))
}
