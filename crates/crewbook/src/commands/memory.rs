//! `memory`.

use crewbook_app::entries::Entry;
use crewbook_app::install::Installer;
use crewbook_app::memory::{self, Draft};
use crewbook_folder::{Id, Result, text};
use crewbook_hosts::Client;
use serde_json::json;

use super::Context;
use crate::cli::MemoryAction;
use crate::output::{self, BOLD, PLAIN, Printout, WARN};
use crate::prompt::{self, Interrupts};
use crate::{Exit, editor, render};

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
                self.add_entry(draft)
            }
            MemoryAction::Show { agent } => self.show_memory(agent.as_deref()),
            MemoryAction::Edit { id, text } => {
                let crewbook = self.open()?;
                let entry = crewbook.entry(&id)?;
                let typed = if text.is_empty() {
                    let old = format!("{}\n", entry.text);
                    text::decode(&editor::edit(&self.machine, "memory.md", old.as_bytes())?)
                        .unwrap_or_default()
                } else {
                    text.join(" ")
                };
                self.corrected("Changed in", &entry, crewbook.edit_entry(&entry, &typed)?)
            }
            MemoryAction::Remove { id } => {
                let crewbook = self.open()?;
                let entry = crewbook.entry(&id)?;
                self.corrected("Removed from", &entry, crewbook.remove_entry(&entry)?)
            }
            MemoryAction::Import { switch_off } => self.import_auto_memory(switch_off),
            MemoryAction::Sweep { yes, transcripts } => self.sweep(yes, transcripts).await,
        }
    }

    fn add_entry(&self, draft: Draft) -> Result<Exit> {
        let crewbook = self.open_or_init()?;
        let (before, (id, file)) = (crewbook.replacements()?, crewbook.remember(draft)?);
        let offer = crewbook.replacements()?.into_iter().find(|offer| !before.contains(offer));
        let replacement = offer.as_ref().map(|(id, old)| json!({ "id": id, "of": old }));
        self.done(&json!({ "id": id, "file": file, "replacement": replacement }), |out, _| {
            out.line(PLAIN, format_args!("Added to {file}. `crewbook undo {id}` takes it back."));
            if let Some((offer, old)) = &offer {
                let said = text::headline(&old.text, 200);
                out.line(WARN, format_args!("It seems to contradict the entry {}: {said}", old.id));
                out.line(
                    PLAIN,
                    format_args!(
                        "`crewbook approve {offer}` replaces that entry, and `crewbook reject \
                         {offer}` keeps both."
                    ),
                );
            }
        })
    }

    fn corrected(&self, how: &str, entry: &Entry, undo: Id) -> Result<Exit> {
        let Entry { id, file, text } = entry;
        self.done(&json!({ "id": undo, "entry": id, "file": file }), |out, _| {
            out.line(PLAIN, format_args!("{how} {file}. It said: {}", text::headline(text, 200)));
            out.line(PLAIN, format_args!("`crewbook undo {undo}` takes that back."));
        })
    }

    fn show_memory(&self, agent: Option<&str>) -> Result<Exit> {
        let (notes, mut entries) = match self.find()? {
            Some(crewbook) => (crewbook.notes(agent)?, crewbook.entries()),
            None => Default::default(),
        };
        entries.retain(|entry| notes.iter().any(|notes| notes.file == entry.file));
        self.done(&json!({ "memory": notes, "entries": entries }), |out, _| {
            if notes.is_empty() {
                out.line(
                    PLAIN,
                    "Nothing is remembered yet. `crewbook memory add \"…\"` adds an entry.",
                );
            }
            for notes in &notes {
                out.line(BOLD, &notes.file).line(PLAIN, &notes.text);
                let mut unmarked = entries
                    .iter()
                    .filter(|entry| {
                        entry.file == notes.file && !notes.text.contains(entry.id.as_str())
                    })
                    .peekable();
                if unmarked.peek().is_some() {
                    out.line(PLAIN, "The ids of the entries that were written by hand:");
                }
                for Entry { id, text, .. } in unmarked {
                    out.line(PLAIN, format_args!("  {id}  {}", text::headline(text, 70)));
                }
            }
        })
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
        let has_store = crewbook.has_fleet();
        let asks =
            !yes && (has_store || !stale.is_empty()) && prompt::is_terminal() && !self.output.json;
        if asks {
            let mut out = Printout::default();
            render::stale(&mut out, &stale);
            if has_store {
                out.line(PLAIN, "The old files in the fleet's store");
            }
            out.note();
        }
        let removed = yes || (asks && Interrupts::listen()?.confirm("Remove them?").await);
        let files = if removed { crewbook.sweep(&stale)? } else { stale };
        let store = if removed && has_store { Some(crewbook.sweep_store().await?) } else { None };
        let mut result = json!({ "files": files, "removed": removed });
        if let Some(swept) = &store {
            result["store"] = json!(swept);
        }
        self.done(&result, |out, _| {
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
            if let Some(swept) = &store {
                let objects = text::count(swept.objects as usize, "object");
                out.line(PLAIN, format_args!("Removed {objects} from the fleet's store."));
            } else if has_store {
                out.line(PLAIN, "--yes also removes old files from the fleet's store.");
            }
        })
    }
}
