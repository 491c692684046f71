//! A stretch on Claude Code or Codex.
//!
//! The client keeps its own loop and its own tools. Its hooks and its MCP servers are Crewbook again,
//! in processes that only relay to this one. So every decision is made here, by the same [`Desk`] that
//! serves the built-in loop.

mod callers;
mod calls;
mod installed;
mod meter;
mod native;
mod process;
pub mod relay;
mod shell;

use crewbook_folder::{Error, Result, text};
use crewbook_gate::Tool;
use crewbook_hosts::SERVER;
use crewbook_hosts::worker::Ending;

pub use self::installed::Installed;
pub(crate) use self::installed::{locate, version_of};
use self::process::ClientProcess;
pub use crate::dialogue::session_of;
use crate::dialogue::{Dialogue, Exit, Prompted};
use crate::{Desk, Rest, Search, Toolbox};

pub struct Worker<'a, D> {
    dialogue: Dialogue<'a, D>,
    installed: &'a Installed,
}

impl<'a, D: Desk> Worker<'a, D> {
    pub fn new(toolbox: Toolbox<'a, D>, installed: &'a Installed) -> Self {
        Self { dialogue: Dialogue::new(toolbox), installed }
    }

    pub async fn run(self) -> Result<Rest> {
        let tools = &self.dialogue.toolbox.job.tools;
        if let Some(fault) = &self.installed.sandbox_fault
            && [Tool::Bash, Tool::Write, Tool::Edit].iter().any(|tool| tools.contains(tool))
        {
            return Err(fault.clone());
        }
        self.dialogue.run(&self).await
    }

    /// As [`crate::Stretch::consult`].
    pub async fn consult(&self, system: &str, prompt: &str) -> Result<String> {
        self.dialogue.consult(self, system, prompt).await
    }

    /// Whether the client's own tool does this, and can be held to the agent's permissions.
    fn is_native(&self, tool: Tool) -> bool {
        let can_read = self.installed.client.describe().tools.can_read;
        match tool {
            Tool::Write | Tool::Edit | Tool::Bash => true,
            Tool::WebSearch => matches!(self.dialogue.toolbox.job.search, Some(Search::Provider)),
            Tool::Read | Tool::WebFetch => can_read,
            Tool::Glob | Tool::Grep => {
                can_read && !self.dialogue.toolbox.desk.agent().reads_selectively()
            }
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
        self.dialogue.toolbox.job.tools.iter().copied().filter(is_served).collect()
    }
}

impl<D: Desk> Prompted for Worker<'_, D> {
    async fn prompt(&self, system: &str, prompt: &str, session: Option<&str>) -> Result<Exit> {
        ClientProcess::work(self, system, prompt, session).await
    }

    fn explain(&self, ending: &Ending) -> Error {
        ending.explained(self.installed.client)
    }

    fn about_tools(&self) -> String {
        let shell = if self.dialogue.toolbox.job.tools.contains(&Tool::Bash) {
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
