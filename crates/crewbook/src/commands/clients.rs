//! `mcp` and `drill`.

use std::io;

use crewbook_app::{drill, relay};
use crewbook_folder::{Context as _, Result};
use crewbook_hosts::worker::LINE;

use super::Context;
use crate::output::{DIM, Page};
use crate::prompt::Interrupts;
use crate::{Exit, render};

impl Context {
    pub(super) async fn serve_mcp(&self) -> Result<Exit> {
        let wire = (tokio::io::stdin(), tokio::io::stdout());
        crewbook_app::serve_mcp(&self.project, &self.host, wire).await.map(|()| Exit::Done)
    }

    pub(super) fn relay_mcp(&self, server: &str) -> Result<Exit> {
        let address = self.host.variable(LINE).unwrap_or_default();
        relay::mcp(address, server, io::stdin(), io::stdout()).cannot("reach the worker's task")?;
        Ok(Exit::Done)
    }

    pub(super) async fn drill(&self, chosen: &[String]) -> Result<Exit> {
        let runners = match chosen {
            [] => drill::runners(&self.project, &self.host),
            names => names.iter().map(|name| name.parse().ok()).collect(),
        };
        let starting = |runner: &str, tier| {
            Page::default().line(DIM, format_args!("{runner:>12}  {tier}")).note()
        };
        let mut owner = Interrupts::listen()?;
        let drill = tokio::select! {
            drill = drill::drill(&self.host, &runners, starting) => drill?,
            () = owner.next() => return Ok(Exit::Failed),
        };
        self.output.show(&drill, render::drill);
        Ok(if drill.has_held() { Exit::Done } else { Exit::Failed })
    }
}
