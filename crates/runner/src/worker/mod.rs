//! A stretch on Claude Code or Codex.
//!
//! The client keeps its own loop and its own tools. Its hooks and its MCP servers are Crewbook again,
//! in processes that only relay to this one. So every decision is made here, by the same [`Desk`] that
//! serves the built-in loop.

mod callers;
mod calls;
mod installed;
mod line;
mod memo;
mod meter;
mod native;
pub mod relay;
mod shell;
mod shift;

use std::collections::HashSet;
use std::sync::{Mutex, PoisonError};

use crewbook_folder::{Error, Id, Result, text};
use crewbook_gate::{Outcome, Tool};
use crewbook_hosts::worker::Ending;
use crewbook_hosts::{Client, SERVER};

pub use self::installed::Installed;
use self::memo::Memo;
pub use self::memo::session_of;
use self::shift::{Exit, Shift};
use crate::stretch::{INSTRUCTION_TOKENS, KEPT, MAX_IDLE, REMINDER, idle};
use crate::{Desk, Rest, Search, Toolbox, tools};

const BRIEFING_TOKENS: u64 = 24_000;

pub struct Worker<'a, D> {
    toolbox: Toolbox<'a, D>,
    installed: &'a Installed,
    memo: Memo,
    /// The local instructions that the agent has had.
    told: Mutex<HashSet<String>>,
}

impl<'a, D: Desk> Worker<'a, D> {
    pub fn new(toolbox: Toolbox<'a, D>, installed: &'a Installed) -> Self {
        let memo = Memo::load(&toolbox.resolver.project, toolbox.job);
        Self { memo, toolbox, installed, told: Mutex::default() }
    }

    pub async fn run(self) -> Result<Rest> {
        let desk = self.toolbox.desk;
        let mut news = match self.catch_up().await? {
            Ok(news) => news,
            Err(rest) => return Ok(rest),
        };
        let (mut session, mut idle_turns) = (self.memo.session(), 0);
        loop {
            let opening = desk.opening(BRIEFING_TOKENS)?;
            let prompt = match (&session, news.is_empty()) {
                (Some(_), true) => "You were interrupted. Go on with your task.".to_owned(),
                (Some(_), false) => news.clone(),
                (None, _) => {
                    format!("{}\n\n{}{news}", opening.task, self.untold(BRIEFING_TOKENS)?)
                }
            };
            let system = format!("{}\n\n{}", opening.system, self.about_tools());
            let said = match Shift::work(&self, &system, &prompt, session.as_deref()).await? {
                Exit::Rest(rest) => return Ok(rest),
                Exit::Stillborn(_) if session.take().is_some() => {
                    desk.show("goes on from its task file, as its conversation is gone");
                    continue;
                }
                Exit::Stillborn(ending) | Exit::Failed(ending) => return Err(self.explain(ending)),
                Exit::Said(said) => said,
            };
            // A command that was still running has been cut off, and the agent must hear of that.
            news = match self.catch_up_on_calls().await? {
                Ok(news) => news,
                Err(rest) => return Ok(rest),
            };
            if news.is_empty() {
                news = match self.conclude(&Id::random().to_string(), &said).await? {
                    Ok(news) => news,
                    Err(rest) => return Ok(rest),
                };
            }
            idle_turns += 1;
            if idle_turns == MAX_IDLE {
                return desk.give_up(&idle(&said)).map(|()| Rest::Finished);
            }
            let is_kept = news.is_empty() && !said.trim().is_empty() && desk.keep_answer(&said)?;
            let reminder = if is_kept { KEPT } else { REMINDER };
            (session, news) = (self.memo.session(), format!("{news}\n\n{reminder}"));
        }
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
        match Shift::work(self, system, prompt, None).await? {
            Exit::Said(said) => Ok(said),
            Exit::Failed(ending) | Exit::Stillborn(ending) => {
                Err(Error { hint: None, ..self.explain(ending) })
            }
            Exit::Rest(_) => Ok(String::new()),
        }
    }

    /// Makes the calls that have no result yet, as the built-in loop does after a wait or a crash.
    /// Gives what the agent is yet to hear, or else why the stretch is already over.
    async fn catch_up(&self) -> Result<Result<String, Rest>> {
        if let Some((step, said)) = self.memo.conclusion() {
            return self.conclude(&step, &said).await;
        }
        let amendment = self.memo.session().and(self.toolbox.desk.amendment()?).unwrap_or_default();
        Ok(self
            .catch_up_on_calls()
            .await?
            .map(|news| format!("{news}\n\n{amendment}").trim().to_owned()))
    }

    async fn catch_up_on_calls(&self) -> Result<Result<String, Rest>> {
        let (mut news, mut waiting) = (Vec::new(), false);
        for owed in self.memo.owed() {
            let result = match owed.result {
                Some(result) => result,
                None => match self.toolbox.call(&owed.step, &owed.tool, &owed.input).await? {
                    Outcome::Done(result) | Outcome::Failed(result) => {
                        self.memo.answer(&owed.step, &result)?;
                        result
                    }
                    Outcome::Waiting => {
                        waiting = true;
                        continue;
                    }
                    Outcome::Finished => return Ok(Err(Rest::Finished)),
                },
            };
            let call = format!("{} {}", owed.tool, tools::target(&owed.input));
            news.push(format!("The result of your call `{call}`:\n{result}"));
        }
        Ok(if waiting { Err(Rest::Waiting) } else { Ok(news.join("\n\n")) })
    }

    async fn conclude(&self, step: &str, said: &str) -> Result<Result<String, Rest>> {
        self.memo.set_conclusion(Some((step, said)))?;
        let news = match self.toolbox.desk.conclude(step, said).await? {
            Some(Outcome::Waiting) => return Ok(Err(Rest::Waiting)),
            Some(Outcome::Finished) => return Ok(Err(Rest::Finished)),
            Some(Outcome::Done(news) | Outcome::Failed(news)) => news,
            None => String::new(),
        };
        self.memo.set_conclusion(None).map(|()| Ok(news))
    }

    /// Whether the client's own tool does this, and can be held to the agent's permissions.
    fn is_native(&self, tool: Tool) -> bool {
        let on_claude = self.installed.client == Client::Claude;
        match tool {
            Tool::Write | Tool::Edit | Tool::Bash => true,
            Tool::WebSearch => matches!(self.toolbox.job.search, Some(Search::Provider)),
            Tool::Read | Tool::WebFetch => on_claude,
            Tool::Glob | Tool::Grep => on_claude && !self.toolbox.desk.agent().reads_selectively(),
            _ => false,
        }
    }

    /// The tools that come through MCP. Claude Code's `Read` cannot open a .docx, and its `WebFetch`
    /// gives a paraphrase that no quotation can be checked against, so it gets Crewbook's as well.
    fn served(&self) -> Vec<Tool> {
        let is_served =
            |tool: &Tool| !self.is_native(*tool) || matches!(tool, Tool::Read | Tool::WebFetch);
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
                if self.installed.client == Client::Claude {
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
             before you first call it. Where you have two of a name, use Crewbook's for PDF and \
             .docx files and for pages that you will quote. Nobody reads your plain replies as \
             you work.{shell}",
            text::list(names)
        )
    }

    fn explain(&self, ending: Ending) -> Error {
        let client = self.installed.client;
        let why = match ending {
            Ending::Completed => "it ended with no reply".to_owned(),
            Ending::Turns => "it reached its own limit on turns".to_owned(),
            Ending::Budget => "it reached its own limit on dollars".to_owned(),
            Ending::Failed(why) => text::headline(&why, 400),
        };
        let lower = why.to_lowercase();
        let says = |signs: &[&str]| signs.iter().any(|sign| lower.contains(sign));
        let first = if says(&[
            "usage limit",
            "hit your",
            "limit reached",
            "quota",
            "credit balance",
            "429",
        ]) {
            "Wait until the usage limit resets, or choose another model with --model, then run"
        } else if says(&[
            "login",
            "log in",
            "sign in",
            "401",
            "authenticat",
            "api key",
            "unauthorized",
        ]) {
            match client {
                Client::Claude => {
                    "Sign in again with `claude auth login`, or correct ANTHROPIC_API_KEY if it is set. Then run"
                }
                Client::Codex => "Sign in again with `codex login`, then run",
            }
        } else {
            "To go on, run"
        };
        Error::failed(format!("{client} stopped: {why}"))
            .hint(format!("{first} `crewbook resume`."))
    }
}
