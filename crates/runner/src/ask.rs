//! One model call: within the budget, and tried again where that can help.

use std::ops::RangeInclusive;
use std::pin::pin;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use crewbook_folder::delay::{Delay, Next};
use crewbook_folder::price::Usage;
use crewbook_folder::spec::{ModelSpec, Provider};
use crewbook_folder::{Error, Result, text};
use crewbook_model::{Block, Fault, FaultKind, Message, Reply, Request, Stop};
use jiff::Timestamp;
use tokio::sync::Notify;

use crate::conversation::Conversation;
use crate::guide::{MENU_TOKENS, Menu};
use crate::{Desk, Stretch};

/// A call is not worth making if the budget leaves less than this for its reply.
const SHORTEST_REPLY: u64 = 256;
/// A silence of this length is recorded.
const NOTICEABLE: Duration = Duration::from_secs(30);

pub(crate) enum Answer {
    Reply(Reply),
    /// The conversation has outgrown the window, by the provider's word if there is a fault.
    Overflow(Option<Fault>),
}

impl<D: Desk> Stretch<'_, D> {
    pub(crate) async fn ask(&self, conversation: &Conversation) -> Result<Answer> {
        // For a first request the provider's own count decides: the estimate is a high one.
        if conversation.tokens > self.job.room() && conversation.messages.len() > 1 {
            return Ok(Answer::Overflow(None));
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
            images: if guided.is_some() { &[] } else { &conversation.images },
        };

        let prompt = conversation.tokens + if traits.small { MENU_TOKENS } else { 0 };
        let (mut shortest, mut failures) = (SHORTEST_REPLY.min(traits.max_output), 0);
        let (pattern, mut failing_since) = (menu.as_ref().and_then(Menu::pattern), None);
        loop {
            let (allowed, outcome) =
                self.attempt(request, pattern, prompt, shortest..=traits.max_output).await?;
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
                Err(fault) if fault.kind == FaultKind::Overflow => {
                    return Ok(Answer::Overflow(Some(fault)));
                }
                Err(fault) => {
                    failures += 1;
                    let since = *failing_since.get_or_insert_with(Timestamp::now);
                    self.wait_out(&fault, failures, since).await?
                }
            }
        }
    }

    /// Fails if there is to be no other attempt.
    async fn wait_out(&self, fault: &Fault, failures: u32, since: Timestamp) -> Result<()> {
        let is_avoidable = fault.outage().is_some_and(|it| self.desk.has_way_round(it, failures));
        let wait = fault.delay(failures).filter(|_| !is_avoidable);
        let wait = wait.ok_or_else(|| explain(&self.job.model, fault))?;
        let next = Next::Retry { until: after(Timestamp::now(), wait) };
        self.desk.delayed(Delay { since, cause: fault.to_string(), next })?;
        self.desk.show(&format!("tries again in {:.1} s: {fault}", wait.as_secs_f64()));
        tokio::time::sleep(wait).await;
        Ok(())
    }

    /// One question with no tools and no second try, for Crewbook's own errands.
    pub async fn consult(&self, system: &str, prompt: &str) -> Result<String> {
        let (traits, messages) = (self.job.traits, [Message::User(prompt.to_owned())]);
        let request =
            Request { system, messages: &messages, context: traits.context, ..Request::default() };
        // A model that thinks may spend much of its reply on that.
        let output = traits.max_output.min(2000)..=traits.max_output;
        let size = text::tokens(system) + text::tokens(prompt);
        let (allowed, outcome) = self.attempt(request, None, size, output).await?;
        let why = match outcome {
            Ok(Reply { stop: Stop::Length, .. }) => {
                format!("its reply was cut off at {allowed} tokens")
            }
            Ok(Reply { stop: Stop::Refused, .. }) => "it refused to answer".to_owned(),
            Ok(reply) => return Ok(Block::text_of(&reply.blocks)),
            Err(fault) => fault.to_string(),
        };
        Err(Error::failed(format!("{}: {why}", self.job.model)))
    }

    /// Gives the output that the budget allowed, and what came of the call.
    async fn attempt(
        &self,
        request: Request<'_>,
        pattern: Option<&str>,
        prompt: u64,
        output: RangeInclusive<u64>,
    ) -> Result<(u64, Result<Reply, Fault>)> {
        let max_output = self.desk.admit(prompt, output).await?;
        let (arrived, heard) = (Mutex::new(String::new()), Notify::new());
        let on_text = |piece: &str| {
            heard.notify_one();
            if !piece.is_empty() {
                let mut arrived = arrived.lock().unwrap_or_else(PoisonError::into_inner);
                arrived.push_str(piece);
                self.desk.show_reply(&arrived);
            }
        };
        self.desk.show_reply("");
        let request = Request { max_output, ..request };
        let call = match pattern {
            Some(pattern) => self.model.complete_matching(&request, pattern, &on_text),
            None => self.model.complete(&request, &on_text),
        };
        let outcome = self.listen(call, &heard).await?;

        // A server that reports no usage must still run into the limits.
        let arrived = text::tokens(&arrived.into_inner().unwrap_or_else(PoisonError::into_inner));
        let mut usage = outcome.as_ref().map_or_else(|fault| fault.usage, |reply| reply.usage);
        if usage.output == 0 && arrived > 0 {
            usage = Usage { output: arrived, estimated: true, ..usage };
        }
        let was_turned_away = outcome.is_err() && usage.total() == 0;
        if usage.prompt() == 0 {
            usage = Usage { input: prompt, estimated: true, ..usage };
        }
        self.desk.settle((!was_turned_away).then_some(usage))?;
        Ok((max_output, outcome))
    }

    /// Awaits a call, and records each long silence in it as it happens.
    async fn listen<T>(&self, call: impl Future<Output = T>, heard: &Notify) -> Result<T> {
        let Some(patience) = self.model.patience() else { return Ok(call.await) };
        let (mut call, noticeable) = (pin!(call), NOTICEABLE.min(patience / 2));
        let (mut since, mut is_silent) = (Timestamp::now(), false);
        loop {
            tokio::select! {
                biased;
                outcome = &mut call => return Ok(outcome),
                () = heard.notified() => {
                    since = Timestamp::now();
                    if std::mem::take(&mut is_silent) {
                        self.desk.recovered()?;
                    }
                }
                () = tokio::time::sleep(noticeable), if !is_silent => {
                    is_silent = true;
                    let cause = format!("{} has not answered for a while", self.job.model);
                    let next = Next::Listen { until: after(since, patience) };
                    let delay = Delay { since, cause, next };
                    self.desk.show(&format!("waits, as {delay}"));
                    self.desk.delayed(delay)?;
                }
            }
        }
    }
}

fn after(start: Timestamp, wait: Duration) -> Timestamp {
    start.checked_add(wait).unwrap_or(Timestamp::MAX)
}

fn explain(model: &ModelSpec, fault: &Fault) -> Error {
    let (key, url) = model.provider.variables();
    let ollama = model.provider == Provider::Ollama;
    let hint = match fault.kind {
        FaultKind::Unauthorised if ollama && model.id.ends_with("cloud") => {
            "Sign in with `ollama signin`".to_owned()
        }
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
            "Move to another model with `crewbook resume --model SPEC`, or put that right"
                .to_owned()
        }
    };
    let error = Error::failed(format!("{model}: {fault}"));
    let error = error.hint(format!("{hint}, then go on with `crewbook resume`."));
    fault.outage().into_iter().fold(error, Error::caused_by)
}
