//! What passes between Crewbook and a client that keeps its own loop, from one prompt to the next.
//!
//! Both kinds of worker rest on this: those with hooks, and those on the Agent Client Protocol.

pub(crate) mod line;
mod session;

use std::collections::HashSet;
use std::process::Command;
use std::sync::{Mutex, PoisonError};

use crewbook_folder::delay::Outage;
use crewbook_folder::{Error, Id, Result, text};
use crewbook_gate::Outcome;
use crewbook_hosts::worker::Ending;
use crewbook_model::lifts_at;
use jiff::Timestamp;

use self::session::SessionRecord;
pub use self::session::session_of;
use crate::stretch::{INSTRUCTION_TOKENS, KEPT, REMINDER};
use crate::stuck::{Move, REMEMBERED, Stuck};
use crate::tools::Made;
use crate::{Desk, Rest, Toolbox, tools};

const BRIEFING_TOKENS: u64 = 24_000;
pub(crate) const SHORTEST_REPLY: u64 = 256;

pub(crate) const QUEUED: &str = "Queued. End your turn now, and you will be given the result.";
pub(crate) const WAITING: &str = "Not run: an earlier call has no result yet. End your turn now.";

/// A client that can be given a prompt.
pub(crate) trait Prompted: Sync {
    /// Starts it, and returns once it has been ended.
    fn prompt(
        &self,
        system: &str,
        prompt: &str,
        session: Option<&str>,
    ) -> impl Future<Output = Result<Exit>> + Send;

    /// For the end of the system prompt.
    fn about_tools(&self) -> String;

    fn explain(&self, ending: &Ending) -> Error;
}

pub(crate) enum Exit {
    Rest(Rest),
    /// The agent ended its turn with these words, and its task is not over.
    Said(String),
    /// With the last time that the client named for its next try.
    Failed(Ending, Option<Timestamp>),
    /// The client ended before it had a conversation.
    NeverBegan(Ending),
}

pub(crate) struct Dialogue<'a, D> {
    pub(crate) toolbox: Toolbox<'a, D>,
    pub(crate) record: SessionRecord,
    /// The local instructions that the agent has had.
    told: Mutex<HashSet<String>>,
    /// The last of the owner's remarks in the prompt, until a reply shows that it has arrived.
    remark_in_flight: Mutex<Option<u64>>,
    /// The latest first.
    moves: Mutex<Vec<Move>>,
}

/// What follows once the calls that were owed have been made.
enum Next {
    /// The agent goes on, and is told this.
    Tell(String),
    Rest(Rest),
}

impl<'a, D: Desk> Dialogue<'a, D> {
    pub(crate) fn new(toolbox: Toolbox<'a, D>) -> Self {
        Self {
            record: SessionRecord::load(&toolbox.resolver.project, toolbox.job),
            toolbox,
            told: Mutex::default(),
            remark_in_flight: Mutex::default(),
            moves: Mutex::default(),
        }
    }

    pub(crate) async fn run(&self, client: &impl Prompted) -> Result<Rest> {
        let desk = self.toolbox.desk;
        let mut news = match self.catch_up().await? {
            Next::Tell(news) => news,
            Next::Rest(rest) => return Ok(rest),
        };
        self.record.take_over(&self.toolbox).await?;
        let mut session = self.record.session();
        loop {
            let opening = desk.briefing(BRIEFING_TOKENS).await?;
            let prompt = match (&session, news.is_empty()) {
                (Some(_), _) if let Some(task) = self.record.next_task() => {
                    format!("{task}\n\n{}{news}", self.untold(BRIEFING_TOKENS)?)
                }
                (Some(_), true) => "You were interrupted. Go on with your task.".to_owned(),
                (Some(_), false) => news.clone(),
                (None, _) => {
                    format!("{}\n\n{}{news}", opening.task, self.untold(BRIEFING_TOKENS)?)
                }
            } + &self.remarks_for(session.as_deref())?;
            let system = format!("{}\n\n{}", opening.system, client.about_tools());
            let said = match client.prompt(&system, &prompt, session.as_deref()).await? {
                Exit::Rest(rest) => return Ok(rest),
                Exit::NeverBegan(_) if session.take().is_some() => {
                    desk.show("goes on from its task file, as its conversation is gone");
                    continue;
                }
                Exit::NeverBegan(ending) => return Err(failure(client, &ending, None)),
                Exit::Failed(ending, next_try) => return Err(failure(client, &ending, next_try)),
                Exit::Said(said) => said,
            };
            // A command that was still running has been cut off, and the agent must hear of that.
            news = match self.catch_up_on_calls().await? {
                Next::Tell(news) => news,
                Next::Rest(rest) => return Ok(rest),
            };
            if news.is_empty() {
                news = match self.conclude(&Id::random().to_string(), &said).await? {
                    Next::Tell(news) => news,
                    Next::Rest(rest) => return Ok(rest),
                };
            }
            self.note(Move::Words(said.clone()));
            if let Some(stuck) = self.stuck() {
                return desk.give_up(&stuck.to_string()).map(|()| Rest::Finished);
            }
            let is_kept = news.is_empty() && !said.trim().is_empty() && desk.keep_answer(&said)?;
            let reminder = if is_kept { KEPT } else { REMINDER };
            (session, news) = (self.record.session(), format!("{news}\n\n{reminder}"));
        }
    }

    /// The owner's remarks that this conversation lacks, to end a prompt with.
    fn remarks_for(&self, session: Option<&str>) -> Result<String> {
        let remarks = self.toolbox.desk.remarks()?;
        *self.remark_in_flight.lock().unwrap_or_else(PoisonError::into_inner) = remarks.unheard();
        let due = remarks.all.iter().filter(|it| session.is_none() || it.number > remarks.heard);
        Ok(due.flat_map(|remark| ["\n\n", &remark.words]).collect())
    }

    /// The client has shown that it has the prompt.
    pub(crate) fn prompt_arrived(&self) -> Result<()> {
        let sent = self.remark_in_flight.lock().unwrap_or_else(PoisonError::into_inner).take();
        sent.map_or(Ok(()), |number| self.toolbox.desk.has_heard(number))
    }

    pub(crate) fn note(&self, made: Move) {
        let mut moves = self.moves.lock().unwrap_or_else(PoisonError::into_inner);
        moves.insert(0, made);
        moves.truncate(REMEMBERED);
    }

    pub(crate) fn stuck(&self) -> Option<Stuck> {
        Stuck::after(&self.moves.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// The local instructions that the agent is yet to hear: at least one, and more within `room`.
    pub(crate) fn untold(&self, room: u64) -> Result<String> {
        let due = self.toolbox.desk.local_instructions(INSTRUCTION_TOKENS)?;
        let (mut told, mut page) =
            (self.told.lock().unwrap_or_else(PoisonError::into_inner), String::new());
        for text in due {
            let fits = page.is_empty() || text::tokens(&page) + text::tokens(&text) <= room;
            if fits && told.insert(text.clone()) {
                page.extend([&text, "\n\n"]);
            }
        }
        Ok(page)
    }

    /// As [`crate::Stretch::consult`].
    pub(crate) async fn consult(
        &self,
        client: &impl Prompted,
        system: &str,
        prompt: &str,
    ) -> Result<String> {
        match client.prompt(system, prompt, None).await? {
            Exit::Said(said) => Ok(said),
            Exit::Failed(ending, _) | Exit::NeverBegan(ending) => {
                let mut error = client.explain(&ending);
                error.hint = None;
                Err(error)
            }
            Exit::Rest(_) => Ok(String::new()),
        }
    }

    /// Makes the calls that have no result yet, as the built-in loop does after a wait or a crash.
    async fn catch_up(&self) -> Result<Next> {
        if let Some((step, said)) = self.record.conclusion() {
            return self.conclude(&step, &said).await;
        }
        let amendment =
            self.record.session().and(self.toolbox.desk.amendment()?).unwrap_or_default();
        Ok(match self.catch_up_on_calls().await? {
            Next::Tell(news) => Next::Tell(format!("{news}\n\n{amendment}").trim().to_owned()),
            rest => rest,
        })
    }

    async fn catch_up_on_calls(&self) -> Result<Next> {
        let (mut news, mut waiting) = (Vec::new(), false);
        for owed in self.record.owed() {
            let result = match owed.result {
                Some(result) => result,
                None => match self.toolbox.make(&owed.step, &owed.tool, &owed.input).await?.outcome
                {
                    Outcome::Done(result) | Outcome::Failed(result) => {
                        self.record.answer(&owed.step, &result)?;
                        result
                    }
                    Outcome::Waiting => {
                        waiting = true;
                        continue;
                    }
                    Outcome::Finished => return Ok(Next::Rest(Rest::Finished)),
                },
            };
            let call = format!("{} {}", owed.tool, tools::target(&owed.input));
            news.push(format!("The result of your call `{call}`:\n{result}"));
        }
        Ok(if waiting { Next::Rest(Rest::Waiting) } else { Next::Tell(news.join("\n\n")) })
    }

    async fn conclude(&self, step: &str, said: &str) -> Result<Next> {
        self.record.set_conclusion(Some((step, said)))?;
        let news = match self.toolbox.desk.conclude(step, said).await? {
            Some(Outcome::Waiting) => return Ok(Next::Rest(Rest::Waiting)),
            Some(Outcome::Finished) => return Ok(Next::Rest(Rest::Finished)),
            Some(Outcome::Done(news) | Outcome::Failed(news)) => news,
            None => String::new(),
        };
        self.record.set_conclusion(None).map(|()| Next::Tell(news))
    }

    /// Makes a call under a new step. That is saved first, so that a kill cannot double the call.
    pub(crate) async fn make(&self, tool: &str, input: &serde_json::Value) -> Result<Made> {
        let step = Id::random().to_string();
        self.record.owe(&step, tool, input)?;
        let made = self.toolbox.make(&step, tool, input).await?;
        if let Outcome::Done(text) | Outcome::Failed(text) = &made.outcome {
            self.record.answer(&step, text)?;
        }
        Ok(made)
    }
}

fn failure(client: &impl Prompted, ending: &Ending, next_try: Option<Timestamp>) -> Error {
    let (error, now) = (client.explain(ending), Timestamp::now());
    let Some(outage) = ending.outage() else { return error };
    let end = next_try.filter(|moment| *moment > now).or_else(|| lifts_at(ending.words(), now));
    error.caused_by(end.map_or(outage, Outage::Until))
}

/// A prompt that no client takes for one of its own commands.
pub(crate) fn as_plain_words(prompt: &str) -> String {
    let label = if prompt.trim_start().starts_with(['/', '!', '$']) { "Your task: " } else { "" };
    format!("{label}{}", prompt.trim())
}

/// Crewbook alone talks to the forge.
pub(crate) fn withhold_forge_tokens(command: &mut Command) {
    for token in ["GH_TOKEN", "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"] {
        command.env_remove(token);
    }
}

/// For a client whose process ended unasked.
pub(crate) fn death(code: Option<i32>, complaint: &str) -> Ending {
    let how = match code {
        Some(code @ 129..) => format!("it was ended by signal {}", code - 128),
        code => format!("it exited with code {}", code.unwrap_or(-1)),
    };
    Ending::Failed(format!("{how}. {complaint}"))
}
