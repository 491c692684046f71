//! A stretch on Claude Code or Codex.
//!
//! The client keeps its own loop and its own tools. Its hooks and its MCP servers are Crewbook again,
//! in processes that only relay to this one. So every decision is made here, by the same [`Desk`] that
//! serves the built-in loop.

mod callers;
mod calls;
mod installed;
mod line;
mod meter;
mod native;
mod process;
pub mod relay;
mod session;
mod shell;

use std::collections::HashSet;
use std::sync::{Mutex, PoisonError};

use crewbook_folder::delay::Outage;
use crewbook_folder::{Error, Id, Result, text};
use crewbook_gate::{Outcome, Tool};
use crewbook_hosts::SERVER;
use crewbook_hosts::worker::Ending;
use crewbook_model::lifts_at;
use jiff::Timestamp;

pub use self::installed::Installed;
use self::process::{ClientProcess, Exit};
use self::session::SessionRecord;
pub use self::session::session_of;
use crate::stretch::{INSTRUCTION_TOKENS, KEPT, REMINDER};
use crate::stuck::{Move, REMEMBERED, Stuck};
use crate::{Desk, Rest, Search, Toolbox, tools};

const BRIEFING_TOKENS: u64 = 24_000;

pub struct Worker<'a, D> {
    toolbox: Toolbox<'a, D>,
    installed: &'a Installed,
    record: SessionRecord,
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

impl<'a, D: Desk> Worker<'a, D> {
    pub fn new(toolbox: Toolbox<'a, D>, installed: &'a Installed) -> Self {
        let record = SessionRecord::load(&toolbox.resolver.project, toolbox.job);
        Self {
            record,
            toolbox,
            installed,
            told: Mutex::default(),
            remark_in_flight: Mutex::default(),
            moves: Mutex::default(),
        }
    }

    pub async fn run(self) -> Result<Rest> {
        let (desk, tools) = (self.toolbox.desk, &self.toolbox.job.tools);
        if let Some(fault) = &self.installed.sandbox_fault
            && [Tool::Bash, Tool::Write, Tool::Edit].iter().any(|tool| tools.contains(tool))
        {
            return Err(fault.clone());
        }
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
            let system = format!("{}\n\n{}", opening.system, self.about_tools());
            let said =
                match ClientProcess::work(&self, &system, &prompt, session.as_deref()).await? {
                    Exit::Rest(rest) => return Ok(rest),
                    Exit::NeverBegan(_) if session.take().is_some() => {
                        desk.show("goes on from its task file, as its conversation is gone");
                        continue;
                    }
                    Exit::NeverBegan(ending) => return Err(self.failure(&ending, None)),
                    Exit::Failed(ending, next_try) => return Err(self.failure(&ending, next_try)),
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
    fn prompt_arrived(&self) -> Result<()> {
        let sent = self.remark_in_flight.lock().unwrap_or_else(PoisonError::into_inner).take();
        sent.map_or(Ok(()), |number| self.toolbox.desk.has_heard(number))
    }

    fn failure(&self, ending: &Ending, next_try: Option<Timestamp>) -> Error {
        let (error, now) = (ending.explained(self.installed.client), Timestamp::now());
        let Some(outage) = ending.outage() else { return error };
        let end = next_try.filter(|moment| *moment > now).or_else(|| lifts_at(ending.words(), now));
        error.caused_by(end.map_or(outage, Outage::Until))
    }

    fn note(&self, made: Move) {
        let mut moves = self.moves.lock().unwrap_or_else(PoisonError::into_inner);
        moves.insert(0, made);
        moves.truncate(REMEMBERED);
    }

    fn stuck(&self) -> Option<Stuck> {
        Stuck::after(&self.moves.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// The local instructions that the agent is yet to hear: at least one, and more within `room`.
    fn untold(&self, room: u64) -> Result<String> {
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
    pub async fn consult(&self, system: &str, prompt: &str) -> Result<String> {
        match ClientProcess::work(self, system, prompt, None).await? {
            Exit::Said(said) => Ok(said),
            Exit::Failed(ending, _) | Exit::NeverBegan(ending) => {
                let mut error = ending.explained(self.installed.client);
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

    /// Whether the client's own tool does this, and can be held to the agent's permissions.
    fn is_native(&self, tool: Tool) -> bool {
        let can_read = self.installed.client.describe().tools.can_read;
        match tool {
            Tool::Write | Tool::Edit | Tool::Bash => true,
            Tool::WebSearch => matches!(self.toolbox.job.search, Some(Search::Provider)),
            Tool::Read | Tool::WebFetch => can_read,
            Tool::Glob | Tool::Grep => can_read && !self.toolbox.desk.agent().reads_selectively(),
            _ => false,
        }
    }

    /// The tools that come through MCP. Claude Code's `Read` cannot open a .docx, and its `WebFetch`
    /// gives a paraphrase that no quotation can be checked against, so it gets Crewbook's as well.
    /// Only Crewbook's `Write` and `Edit` can make or change a document.
    fn served(&self) -> Vec<Tool> {
        let is_served = |tool: &Tool| {
            !self.is_native(*tool)
                || matches!(tool, Tool::Read | Tool::Write | Tool::Edit | Tool::WebFetch)
        };
        self.toolbox.job.tools.iter().copied().filter(is_served).collect()
    }

    fn about_tools(&self) -> String {
        let shell = if self.toolbox.job.tools.contains(&Tool::Bash) {
            format!(
                "\nWhatever your shell tool's description says: each command starts afresh, so \
                 `cd` does not carry over. It has {} at most, and git cannot commit. It has no \
                 network, unless it ends with the comment `{}`, which asks the owner. What it \
                 starts ends with it, unless it ends with the comment `{}`: such a server runs \
                 until your task ends, and writes only to folders that git ignores.",
                if self.installed.client.describe().tools.takes_timeout {
                    "two minutes, or with `timeout` ten"
                } else {
                    "ten minutes"
                },
                native::NETWORK,
                native::BACKGROUND
            )
        } else {
            String::new()
        };
        let names = self.served().into_iter().map(|tool| format!("mcp__{SERVER}__{tool}"));
        format!(
            "Crewbook, which runs the team, gives you these tools: {}. Look up a tool's input \
             before you first call it. Where you have two of a name, use Crewbook's for PDF, \
             office and EPUB files and for pages that you will quote. Nobody reads your plain replies as \
             you work.{shell}",
            text::list(names)
        )
    }
}
