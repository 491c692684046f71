//! A stretch on a client that speaks the Agent Client Protocol.
//!
//! The client keeps its own loop, and nothing else. It starts in an empty folder with its own tools
//! off, and is served the toolbox over MCP. So each call passes the same [`Desk`] as on the built-in
//! loop, and whatever the client itself asks for is refused.

mod calls;
mod installed;
mod meter;
mod process;
mod updates;
mod wire;

use crewbook_folder::{Error, Result};
use crewbook_hosts::worker::Ending;
use futures_util::future::BoxFuture;

pub use self::installed::Installed;
use self::process::ClientProcess;
use crate::consultation::NoTools;
use crate::dialogue::{Dialogue, Exit, Prompted};
use crate::{Consultation, Desk, Rest, Runner, Toolbox};

struct Worker<'a, D> {
    dialogue: Dialogue<'a, D>,
    installed: &'a Installed,
}

impl<D: Desk> Runner<D> for Installed {
    fn run<'a>(&'a self, toolbox: Toolbox<'a, D>) -> BoxFuture<'a, Result<Rest>> {
        Box::pin(async move {
            let worker = Worker { dialogue: Dialogue::new(toolbox), installed: self };
            worker.dialogue.run(&worker).await
        })
    }

    fn consult<'a>(&'a self, asked: Consultation<'a>) -> BoxFuture<'a, Result<String>> {
        Box::pin(async move {
            let desk = NoTools::new(asked.budget);
            let worker = Worker { dialogue: Dialogue::new(asked.toolbox(&desk)), installed: self };
            worker.dialogue.consult(&worker, asked.system, asked.prompt).await
        })
    }

    fn can_guide(&self) -> bool {
        false
    }
}

impl<D: Desk> Prompted for Worker<'_, D> {
    async fn prompt(&self, system: &str, prompt: &str, session: Option<&str>) -> Result<Exit> {
        ClientProcess::work(self, system, prompt, session).await
    }

    fn about_tools(&self) -> String {
        format!(
            "The name of each of your tools starts with `{}`. They work in the project, so give \
             them paths relative to it. Any other working directory that you are told of is \
             empty, and is not the project.",
            self.installed.client.tool_prefix
        )
    }

    fn explain(&self, ending: &Ending) -> Error {
        let client = self.installed.client;
        ending.explained_for(client.title, &format!("{}, then go on with", client.sign_in))
    }
}
