//! Questions in place. Without a terminal nothing prompts.

use std::io::{self, IsTerminal};

use crewbook_app::Item;
use crewbook_folder::question::{Reply, Subject};
use crewbook_folder::spec::ModelSpec;
use crewbook_folder::{Context, Result};
use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::output::{BOLD, PLAIN, Page};
use crate::render;

/// Ctrl-C, and the signals that mean the same.
pub(crate) struct Interrupts([Signal; 3]);

impl Interrupts {
    pub(crate) fn listen() -> Result<Self> {
        let listen = |kind| signal(kind).cannot("listen for Ctrl-C");
        Ok(Self([
            listen(SignalKind::interrupt())?,
            listen(SignalKind::terminate())?,
            listen(SignalKind::hangup())?,
        ]))
    }

    pub(crate) async fn next(&mut self) {
        let [interrupt, terminate, hangup] = &mut self.0;
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
            _ = hangup.recv() => {}
        }
    }

    /// A line from the owner. `None` at Ctrl-C or at the end of input.
    pub(crate) async fn ask(&mut self, question: &str) -> Option<String> {
        Page::default().put(BOLD, question).put(PLAIN, " ").note();
        let read = tokio::task::spawn_blocking(|| io::stdin().lines().next()?.ok());
        let line = tokio::select! {
            line = read => line.ok().flatten(),
            () = self.next() => None,
        };
        if line.is_none() {
            Page::default().end().note();
        }
        line.map(|line| line.trim().to_owned())
    }

    /// Anything but a yes is a no.
    pub(crate) async fn confirm(&mut self, question: &str) -> bool {
        self.ask(&format!("{question} [y/N]"))
            .await
            .is_some_and(|answer| answer.to_lowercase().starts_with('y'))
    }

    /// `None` leaves the item in the inbox.
    pub(crate) async fn decide(&mut self, item: &Item) -> Option<Reply> {
        let mut page = Page::default();
        render::item(page.end(), item);
        page.note();
        let choices = match item.subject {
            Subject::Question { .. } => {
                return self
                    .ask("Your answer, or Enter to answer later:")
                    .await
                    .filter(|text| !text.is_empty())
                    .map(Reply::Text);
            }
            Subject::Permission { .. } => "[o]nce, [a]lways, [n]o or [l]ater?",
            _ => "[y]es, [n]o or [l]ater?",
        };
        loop {
            match self.ask(choices).await?.to_lowercase().as_str() {
                "y" | "yes" | "o" | "once" => return Some(Reply::Approved { always: false }),
                "a" | "always" if choices.contains("[a]") => {
                    return Some(Reply::Approved { always: true });
                }
                "n" | "no" => return Some(Reply::Rejected { reason: String::new() }),
                "l" | "later" => return None,
                _ => {}
            }
        }
    }

    pub(crate) async fn choose(&mut self, models: &[ModelSpec]) -> Option<ModelSpec> {
        let mut page = Page::default();
        page.line(PLAIN, "No model is chosen. This machine has:");
        for (number, model) in (1..).zip(models) {
            page.line(PLAIN, format_args!("  {number}. {model}"));
        }
        page.line(PLAIN, "To keep a choice, set `model` in crew/crew.toml.").note();
        loop {
            let typed = self.ask("Which one?").await?;
            let numbered = typed
                .parse::<usize>()
                .ok()
                .and_then(|number| models.get(number.checked_sub(1)?))
                .cloned();
            if let Some(model) = numbered.or_else(|| typed.parse().ok()) {
                return Some(model);
            }
        }
    }
}

pub(crate) fn is_terminal() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}
