//! `serve`.

use std::process::{Command, Stdio};
use std::sync::Arc;

use crewbook_app::Flags;
use crewbook_folder::Result;
use crewbook_web::Dashboard;
use serde_json::json;

use super::Context;
use crate::Exit;
use crate::live::Live;
use crate::output::{self, PLAIN};
use crate::prompt::Interrupts;

impl Context {
    pub(super) async fn serve(&self, port: u16, open: bool, flags: Flags) -> Result<Exit> {
        let (crewbook, mut owner) = (self.open_or_init()?, Interrupts::listen()?);
        // A misspelt model in the environment would fail every page.
        if flags.model.is_none() {
            crewbook.usual_model()?;
        }
        let dashboard = Dashboard::bind(&self.project, &self.machine, port, flags).await?;
        let url = dashboard.url();
        self.output.show(&json!({ "url": url }), |out, _| _ = out.line(PLAIN, &url));
        output::note(
            "Open that address in your browser. Ctrl-C stops the dashboard, and pauses its work.",
        );
        // On a command line, any process could read the token.
        let doorway = open
            .then(|| {
                self.machine.private_file(
                    "dashboard.html",
                    &format!("<meta http-equiv=\"refresh\" content=\"0;url={url}\">"),
                )
            })
            .transpose()?;
        if let Some(doorway) = &doorway {
            let mut opener =
                Command::new(if cfg!(target_os = "macos") { "open" } else { "xdg-open" });
            if opener
                .arg(doorway)
                .stdin(Stdio::null())
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .spawn()
                .is_err()
            {
                output::note("No browser could be opened.");
            }
        }
        let live = Arc::new(Live::default());
        let outcome =
            dashboard.followed_by(live.follower()).serve(live.observer(), owner.next()).await;
        doorway.iter().for_each(|doorway| _ = std::fs::remove_file(doorway));
        outcome.map(|()| Exit::Done)
    }
}
