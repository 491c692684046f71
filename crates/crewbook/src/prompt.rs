//! Questions in place. Without a terminal nothing prompts.

use std::io::{self, IsTerminal};

use crewbook_app::{Item, Response};
use crewbook_folder::question::{Channel, Decision, Reply, Subject};
use crewbook_folder::spec::{ModelSpec, Provider};
use crewbook_folder::{Context, Result};
use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::output::{BOLD, DIM, PLAIN, Page};
use crate::render;

/// Ctrl-C, and the signals that mean the same.
pub(crate) struct Interrupts {
    signals: [Signal; 3],
    /// Whether a question has met Ctrl-C or the end of input.
    pub(crate) has_left: bool,
}

impl Interrupts {
    pub(crate) fn listen() -> Result<Self> {
        let listen = |kind| signal(kind).cannot("listen for Ctrl-C");
        Ok(Self {
            has_left: false,
            signals: [
                listen(SignalKind::interrupt())?,
                listen(SignalKind::terminate())?,
                listen(SignalKind::hangup())?,
            ],
        })
    }

    pub(crate) async fn next(&mut self) {
        let [interrupt, terminate, hangup] = &mut self.signals;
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
        self.has_left = line.is_none();
        if self.has_left {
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
    pub(crate) async fn decide(&mut self, item: &Item) -> Option<Response> {
        let (reply, edited) = self.reply_to(item).await?;
        let lowers_rail = item.lowers_rail && matches!(reply, Reply::Approved { .. });
        if lowers_rail && !self.confirm("It lowers a safety rail. Do you mean that?").await {
            return None;
        }
        Some(Response {
            reply,
            channel: Channel::Terminal,
            hash: Some(item.hash.to_string()),
            edited,
            lowers_rail,
        })
    }

    async fn reply_to(&mut self, item: &Item) -> Option<(Reply, Option<Vec<u8>>)> {
        let mut page = Page::default();
        render::item(page.end(), item);
        page.note();
        let choices = match &item.subject {
            Subject::Question { .. } => {
                let text = self.ask("Your answer, or Enter to answer later:").await;
                return text.filter(|text| !text.is_empty()).map(|text| (Reply::Text(text), None));
            }
            Subject::Permission { .. } => "[o]nce, [a]lways, [n]o or [l]ater?",
            Subject::Decision(decision) if !decision.items.is_empty() => {
                "[y]es to all, [n]o to all, [i]tem by item or [l]ater?"
            }
            Subject::Decision(_) => "[y]es, [n]o, [s]ay what to change or [l]ater?",
            Subject::Proposal(proposal) if proposal.revision().is_none() => {
                "[a]pprove, [e]dit, [r]eject or [l]ater?"
            }
            _ => "[y]es, [n]o or [l]ater?",
        };
        let approved = Reply::Approved { always: false };
        loop {
            let reply = match (self.ask(choices).await?.to_lowercase().as_str(), &item.subject) {
                ("y" | "yes" | "o" | "once", _) => approved,
                ("a" | "always", Subject::Permission { .. }) => Reply::Approved { always: true },
                ("a" | "approve", _) => approved,
                ("e" | "edit", _) if choices.contains("[e]") => {
                    return Some((
                        approved,
                        Some(
                            self.ask("In your words:")
                                .await
                                .filter(|text| !text.is_empty())?
                                .into_bytes(),
                        ),
                    ));
                }
                ("n" | "no" | "r" | "reject", _) => Reply::Rejected { reason: String::new() },
                ("s" | "say", Subject::Decision(_)) => {
                    Reply::Text(self.ask("What?").await.filter(|text| !text.is_empty())?)
                }
                ("i" | "item", Subject::Decision(decision)) if !decision.items.is_empty() => {
                    return Some((approved, Some(self.pick(decision).await?.into_bytes())));
                }
                ("l" | "later", _) => return None,
                _ => continue,
            };
            return Some((reply, None));
        }
    }

    async fn pick(&mut self, decision: &Decision) -> Option<String> {
        let mut picks: Vec<(String, Option<String>)> = Vec::new();
        while let Some(item) = decision.items.get(picks.len()) {
            Page::default().line(PLAIN, format_args!("{}. {item}", picks.len() + 1)).note();
            match self.ask("[a]pprove, [e]dit or [r]eject?").await?.to_lowercase().as_str() {
                "a" | "approve" | "y" => picks.push((item.clone(), None)),
                "e" | "edit" => picks.extend(
                    Some(self.ask("In your words:").await?)
                        .filter(|text| !text.is_empty())
                        .map(|text| (text, None)),
                ),
                "r" | "reject" | "n" => picks.push((item.clone(), Some(self.ask("Why?").await?))),
                _ => {}
            }
        }
        Some(Decision::checklist(picks.iter().map(|(item, why)| (item.as_str(), why.as_deref()))))
    }

    pub(crate) async fn choose(&mut self, models: &[ModelSpec]) -> Option<ModelSpec> {
        let mut page = Page::default();
        page.line(PLAIN, "No model is chosen. This machine has:");
        for (number, model) in (1..).zip(models) {
            let note = if model.provider == Provider::Local {
                "  built in: no account, a 3.4 GB download, for short text jobs"
            } else {
                ""
            };
            page.put(PLAIN, format_args!("  {number}. {model}")).line(DIM, note);
        }
        page.note();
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
