//! `memory`.

use crewbook_app::install::Installer;
use crewbook_app::memory::{self, Draft};
use crewbook_folder::{Result, text};
use crewbook_hosts::Client;
use serde_json::json;

use super::Context;
use crate::cli::MemoryAction;
use crate::output::{self, BOLD, PLAIN, Printout};
use crate::prompt::{self, Interrupts};
use crate::{Exit, render};

impl Context {
    pub(super) async fn memory(&self, action: MemoryAction) -> Result<Exit> {
        match action {
            MemoryAction::Add { mut text, mut agent, kind } => {
                // `memory add writer "Use short words"`
                if agent.is_none()
                    && let [name, said] = &text[..]
                    && !name.contains(' ')
                    && said.trim().contains(|c: char| c == ' ' || !c.is_ascii())
                {
                    agent = Some(text.remove(0));
                }
                let draft = Draft {
                    text: text.join(" "),
                    agent,
                    shelf: kind.into(),
                    reason: String::new(),
                };
                let (id, file) = self.open_or_init()?.remember(draft)?;
                self.done(&json!({ "id": id, "file": file }), |out, _| {
                    out.line(
                        PLAIN,
                        format_args!("Added to {file}. `crewbook undo {id}` takes it back."),
                    );
                })
            }
            MemoryAction::Show { agent } => {
                let notes = self
                    .find()?
                    .map(|crewbook| crewbook.notes(agent.as_deref()))
                    .transpose()?
                    .unwrap_or_default();
                self.done(&json!({ "memory": notes }), |out, _| {
                    if notes.is_empty() {
                        out.line(
                            PLAIN,
                            "Nothing is remembered yet. `crewbook memory add \"…\"` adds an entry.",
                        );
                    }
                    notes
                        .iter()
                        .for_each(|notes| _ = out.line(BOLD, &notes.file).line(PLAIN, &notes.text));
                })
            }
            MemoryAction::Import { switch_off } => self.import_auto_memory(switch_off),
            MemoryAction::Sweep { yes, transcripts } => self.sweep(yes, transcripts).await,
        }
    }

    fn import_auto_memory(&self, switch_off: bool) -> Result<Exit> {
        let candidates = self.open_or_init()?.import_auto_memory()?;
        let installer =
            Installer { project: &self.project, host: &self.machine, client: Client::Claude };
        let files = if switch_off { installer.switch_off_auto_memory()? } else { Vec::new() };
        self.done(&json!({ "candidates": candidates, "files": files }), |out, _| {
            out.line(
                PLAIN,
                format_args!(
                    "{} from Claude Code's memory. `crewbook inbox review` goes through them.",
                    text::count(candidates.len(), "new candidate")
                ),
            );
            out.line(
                PLAIN,
                if switch_off {
                    "Its own memory is off in this project."
                } else {
                    "--switch-off stops it keeping its own."
                },
            );
        })
    }

    pub(super) async fn offer_auto_memory(&self) -> Result<()> {
        if !memory::has_auto_memory(&self.project, &self.machine) {
            return Ok(());
        }
        output::note(
            "Claude Code keeps a memory of its own for this project, which you have not approved.",
        );
        if !prompt::is_terminal() || self.output.json {
            output::note(
                "`crewbook memory import` offers it as candidates, and with --switch-off stops it.",
            );
            return Ok(());
        }
        let mut owner = Interrupts::listen()?;
        if owner.confirm("Offer it as candidates for the team's memory?").await {
            self.import_auto_memory(owner.confirm("Switch it off here?").await)?;
        }
        Ok(())
    }

    async fn sweep(&self, yes: bool, transcripts: bool) -> Result<Exit> {
        let crewbook = self.open()?;
        let stale = crewbook.stale(transcripts)?;
        let asks = !yes && !stale.is_empty() && prompt::is_terminal() && !self.output.json;
        if asks {
            let mut out = Printout::default();
            render::stale(&mut out, &stale);
            out.note();
        }
        let removed = yes || (asks && Interrupts::listen()?.confirm("Remove them?").await);
        let files = if removed { crewbook.sweep(&stale)? } else { stale };
        self.done(&json!({ "files": files, "removed": removed }), |out, _| {
            if !asks {
                render::stale(out, &files);
            }
            out.line(
                PLAIN,
                match (files.len(), removed) {
                    (0, _) => "Nothing is due.".to_owned(),
                    (count, true) => format!("Removed {}.", text::count(count, "file")),
                    (_, false) => "Nothing was removed. --yes removes them.".to_owned(),
                },
            );
        })
    }
}
