//! `search` and `sessions`.

use std::sync::Arc;

use crewbook_app::search::{self, Search};
use crewbook_folder::{Result, text};
use serde_json::json;

use super::Context;
use crate::cli::SessionAction;
use crate::live::Live;
use crate::output::{PLAIN, Printout, WARN};
use crate::{Exit, render};

impl Context {
    pub(super) async fn search(&self, query: &Search) -> Result<Exit> {
        let live = Arc::new(Live::default());
        let found = search::search(&self.project, &self.machine, query, &live.observer()).await;
        live.clear();
        let found = found?;
        warn(&found.notes);
        self.done(&found, |out, found| render::hits(out, &found.hits))
    }

    pub(super) async fn sessions(&self, action: SessionAction) -> Result<Exit> {
        let observer = Arc::new(Live::default()).observer();
        match action {
            SessionAction::List { cites } => {
                let sessions = self
                    .find()?
                    .map(|crewbook| crewbook.sessions(cites.as_deref()))
                    .transpose()?
                    .unwrap_or_default();
                self.done(&json!({ "sessions": sessions }), |out, _| {
                    render::sessions(out, &sessions)
                })
            }
            SessionAction::Show { name, messages: in_full } => {
                let (session, messages) = self.open()?.session(&name)?;
                let result = json!({
                    "session": session,
                    "summary": session.digest.summary(),
                    "messages": messages,
                });
                self.done(&result, |out, _| {
                    render::session(out, &session, if in_full { &messages } else { &[] })
                })
            }
            SessionAction::Import { paths } => {
                let crewbook = self.open_or_init()?;
                let imported = crewbook.import(&paths, &observer)?;
                warn(&imported.warnings);
                self.output.show(&imported, render::imported);
                if paths.is_empty() {
                    self.offer_auto_memory().await?;
                }
                Ok(if imported.failed > 0 && imported.failed == imported.files {
                    Exit::Failed
                } else {
                    Exit::Done
                })
            }
            SessionAction::Save { name, model } => {
                let saved = self.open()?.save(name.as_deref(), 1, model, &observer).await?;
                self.done(&json!({ "sessions": saved }), |out, _| match &saved[..] {
                    [] => _ = out.line(PLAIN, "There is nothing new to summarise."),
                    saved => saved.iter().for_each(|session| render::session(out, session, &[])),
                })
            }
            SessionAction::Forget { name } => {
                let session = self.open()?.forget(&name)?;
                let left = session
                    .transcript
                    .as_ref()
                    .filter(|path| path.exists())
                    .map(|path| path.display().to_string());
                self.done(&json!({ "forgotten": session.id, "transcript": left }), |out, _| {
                    out.line(
                        PLAIN,
                        format_args!(
                            "Forgot {} and its {}.",
                            session.id,
                            text::count(session.digest.messages, "message")
                        ),
                    );
                    match &left {
                        Some(path) => {
                            _ = out.line(
                                PLAIN,
                                format_args!("The client's own transcript is still at {path}."),
                            )
                        }
                        None if session.digest.client == "crewbook" => {
                            _ = out.line(PLAIN, "The run's task files and journal entries stay.")
                        }
                        None => {}
                    }
                })
            }
        }
    }
}

fn warn(warnings: &[String]) {
    const SHOWN: usize = 20;
    let mut out = Printout::default();
    warnings.iter().take(SHOWN).for_each(|warning| _ = out.line(WARN, warning));
    if warnings.len() > SHOWN {
        out.line(WARN, format_args!("and {} more, which --json lists", warnings.len() - SHOWN));
    }
    out.note();
}
