//! Questions in place. Without a terminal nothing prompts.

use std::collections::VecDeque;
use std::io::{self, IsTerminal};

use crewbook_app::{ClientCheck, Crewbook, Item, Response};
use crewbook_folder::picks::{self, Pick};
use crewbook_folder::proposal::Amendment;
use crewbook_folder::question::{Channel, Decision, Reply, Subject};
use crewbook_folder::spec::{ModelSpec, Provider};
use crewbook_folder::{Context, Id, Result, pattern};
use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::completion::Completions;
use crate::keyboard::{Keyboard, Typed};
use crate::output::{self, DIM, PLAIN, Printout, WARN};
use crate::{editor, render};

/// The owner at the terminal: what they type, and Ctrl-C.
pub(crate) struct Interrupts {
    signals: Signals,
    pub(crate) keyboard: Keyboard,
    /// Whether a question has met Ctrl-C or the end of input.
    pub(crate) has_left: bool,
    /// Whether that was `/quit`, which ends a conversation too.
    has_quit: bool,
    /// Typed while agents worked, and told to nobody. Each starts a later line of a conversation.
    typed_ahead: VecDeque<String>,
    /// The last item that was shown in full.
    pub(crate) last_shown: Option<Id>,
}

/// Ctrl-C, and the signals that mean the same.
struct Signals([Signal; 4]);

impl Signals {
    fn listen() -> Result<Self> {
        let listen = |kind| signal(kind).cannot("listen for Ctrl-C");
        Ok(Self([
            listen(SignalKind::interrupt())?,
            listen(SignalKind::terminate())?,
            listen(SignalKind::hangup())?,
            listen(SignalKind::quit())?,
        ]))
    }

    async fn next(&mut self) {
        let [interrupt, terminate, hangup, quit] = &mut self.0;
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
            _ = hangup.recv() => {}
            _ = quit.recv() => {}
        }
    }
}

impl Interrupts {
    pub(crate) fn listen() -> Result<Self> {
        Ok(Self {
            signals: Signals::listen()?,
            keyboard: Keyboard::default(),
            has_left: false,
            has_quit: false,
            typed_ahead: VecDeque::new(),
            last_shown: None,
        })
    }

    pub(crate) async fn next(&mut self) {
        self.signals.next().await;
    }

    pub(crate) fn completions(&self) -> Completions {
        self.keyboard.completions.clone()
    }

    pub(crate) fn keep_for_later(&mut self, words: String) {
        self.typed_ahead.extend(Some(words).filter(|words| !words.trim().is_empty()));
    }

    /// Keeps what has been typed so far from answering the question that comes next.
    pub(crate) fn set_aside_typed_ahead(&mut self) {
        let typed = self.keyboard.take_typed_ahead();
        self.keep_for_later(typed);
    }

    /// What the next line of a conversation will start as.
    pub(crate) fn draft(&self) -> Option<String> {
        self.typed_ahead.front().map(|draft| draft.trim().to_owned())
    }

    /// The next line of a conversation. A Ctrl-C from before does not count against it.
    pub(crate) async fn converse(&mut self) -> Result<Typed> {
        if self.has_quit {
            return Ok(Typed::End);
        }
        (self.signals, self.has_left) = (Signals::listen()?, false);
        let draft = self.typed_ahead.pop_front().unwrap_or_default();
        Ok(self.keyboard.read("› ", draft.trim(), self.signals.next()).await)
    }

    /// A line from the owner. `None` at Ctrl-C or at the end of input.
    pub(crate) async fn ask(&mut self, question: &str) -> Option<String> {
        self.revise(question, "").await
    }

    pub(crate) async fn revise(&mut self, question: &str, draft: &str) -> Option<String> {
        let typed = self.keyboard.read(&format!("{question} "), draft, self.signals.next()).await;
        let line = if let Typed::Line(line) = typed { Some(line) } else { None };
        self.has_quit = matches!(line.as_deref(), Some("/quit" | "/exit"));
        let line = line.filter(|_| !self.has_quit);
        self.has_left = line.is_none();
        line
    }

    /// Anything but a yes is a no.
    pub(crate) async fn confirm(&mut self, question: &str) -> bool {
        self.ask(&format!("{question} [y/N]"))
            .await
            .is_some_and(|answer| answer.to_lowercase().starts_with('y'))
    }

    /// Enter is a yes, and anything unclear is asked again.
    pub(crate) async fn offer(&mut self, question: &str) -> bool {
        while let Some(answer) = self.ask(&format!("{question} [Y/n]")).await {
            match answer.to_lowercase().as_str() {
                "" | "y" | "yes" => return true,
                "n" | "no" => break,
                _ => output::note("Type y or n."),
            }
        }
        false
    }

    /// `None` leaves the item in the inbox.
    pub(crate) async fn decide(&mut self, crewbook: &Crewbook, item: &Item) -> Option<Response> {
        self.set_aside_typed_ahead();
        self.last_shown = Some(item.id);
        let (reply, edited) = self.reply_to(crewbook, item).await?;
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

    async fn reply_to(
        &mut self,
        crewbook: &Crewbook,
        item: &Item,
    ) -> Option<(Reply, Option<Vec<u8>>)> {
        let mut out = Printout::default();
        render::item(out.end(), item);
        out.note();
        let file = crewbook.editable_of(item);
        let choices = match &item.subject {
            Subject::Question { .. } => {
                let text = self.ask("Your answer, or Enter to answer later:").await;
                return text.filter(|text| !text.is_empty()).map(|text| (Reply::Text(text), None));
            }
            _ if item.is_stale => "[r]eject or [l]ater?",
            subject if subject.allows_always() => "[o]nce, [a]lways, [n]o or [l]ater?",
            Subject::Decision(decision) if !decision.items.is_empty() => {
                "[y]es to all, [n]o to all, [i]tem by item or [l]ater?"
            }
            Subject::Decision(_) => "[y]es, [n]o, [s]ay what to change or [l]ater?",
            Subject::Proposal(proposal) if proposal.revision().is_none() => {
                "[a]pprove, [e]dit, [r]eject or [l]ater?"
            }
            _ if file.is_some() => "[y]es, [n]o, [e]dit or [l]ater?",
            _ => "[y]es, [n]o or [l]ater?",
        };
        let approved = Reply::Approved { always: false };
        loop {
            let typed = self.ask(choices).await?;
            let reply = match (typed.to_lowercase().as_str(), &item.subject) {
                _ if let Some(reason) = reason_for_no(&typed) => Reply::Rejected {
                    reason: if reason.is_empty() && item.subject.holds_up_work() && !item.is_stale {
                        self.ask("Why, or what instead? Enter gives no reason:").await?
                    } else {
                        reason.to_owned()
                    },
                },
                ("l" | "later", _) => return None,
                _ if item.is_stale => continue,
                ("y" | "yes" | "o" | "once", _) => approved,
                ("a" | "always", subject) if subject.allows_always() => {
                    Reply::Approved { always: true }
                }
                ("a" | "approve", _) => approved,
                ("e" | "edit", _) if !wording(item).is_empty() => {
                    let words = self
                        .revise("In your words:", wording(item))
                        .await
                        .filter(|text| !text.is_empty())?;
                    return Some((approved, Some(words.into_bytes())));
                }
                ("s" | "say", Subject::Decision(_)) => {
                    Reply::Text(self.ask("What?").await.filter(|text| !text.is_empty())?)
                }
                ("i" | "item", Subject::Decision(decision)) if !decision.items.is_empty() => {
                    return Some((approved, Some(self.pick(decision).await?.into_bytes())));
                }
                ("e" | "edit", _) if let Some((name, content)) = &file => {
                    match editor::edit(crewbook.machine(), name, content) {
                        Ok(edited) => return Some((approved, Some(edited))),
                        Err(error) => {
                            output::note(error.message);
                            continue;
                        }
                    }
                }
                _ => {
                    output::note("Type one of the letters in brackets.");
                    continue;
                }
            };
            return Some((reply, None));
        }
    }

    async fn pick(&mut self, decision: &Decision) -> Option<String> {
        let mut picks: Vec<Pick> = Vec::new();
        while let Some(item) = decision.items.get(picks.len()) {
            Printout::default().line(PLAIN, format_args!("{}. {item}", picks.len() + 1)).note();
            match self.ask("[a]pprove, [e]dit or [r]eject?").await?.to_lowercase().as_str() {
                "a" | "approve" | "y" => picks.push(Pick::approved(item)),
                "e" | "edit" => picks.extend(
                    Some(self.revise("In your words:", item).await?)
                        .filter(|text| !text.is_empty())
                        .map(|text| Pick::approved(&text)),
                ),
                "r" | "reject" | "n" => picks.push(Pick::rejected(item, &self.ask("Why?").await?)),
                _ => {}
            }
        }
        Some(picks::checklist(picks))
    }

    pub(crate) async fn choose(
        &mut self,
        models: &[ModelSpec],
        clients: &[ClientCheck],
    ) -> Option<ModelSpec> {
        let mut out = Printout::default();
        out.line(PLAIN, "This machine has these models:");
        for (number, model) in (1..).zip(models) {
            let note = if model.provider == Provider::Local {
                "  built in: no account, a 3.4 GB download, for short text jobs"
            } else {
                ""
            };
            out.put(PLAIN, format_args!("  {number}. {model}")).line(DIM, note);
            let client = clients.iter().find(|client| client.model == *model);
            if let Some(warning) = client.and_then(ClientCheck::warning) {
                out.line(WARN, format_args!("     {warning}"));
            }
        }
        out.note();
        loop {
            let typed = self.ask("Which one? [1]").await?;
            let number = if typed.is_empty() { Some(1) } else { typed.parse::<usize>().ok() };
            let numbered = number.and_then(|number| models.get(number.checked_sub(1)?)).cloned();
            if let Some(model) = numbered.or_else(|| typed.parse().ok()) {
                return Some(model);
            }
            output::note(format_args!(
                "Type a number from the list, or one of: {}.",
                ModelSpec::CHOICES
            ));
        }
    }
}

impl Drop for Interrupts {
    fn drop(&mut self) {
        for words in &self.typed_ahead {
            output::note(format_args!("You typed this, and no agent got it: {}", words.trim()));
        }
    }
}

/// What follows a no, as in "no, use the other file". `None` if the line is not a no.
pub(crate) fn reason_for_no(line: &str) -> Option<&str> {
    let no = pattern!(r"(?i)^(no|n|reject|r)([\s,.:;!]+|$)").find(line)?;
    // Without its first word, "no need for that" would say the opposite.
    let is_one_phrase = no.as_str().trim().eq_ignore_ascii_case("no") && no.end() < line.len();
    Some(if is_one_phrase { line } else { &line[no.end()..] })
}

/// Of a lesson or a rule.
fn wording(item: &Item) -> &str {
    match item.subject.proposal().map(|proposal| &proposal.amendment) {
        Some(Amendment::Memory(lesson)) => &lesson.text,
        Some(Amendment::Rule(rule)) => &rule.text,
        _ => "",
    }
}

pub(crate) fn is_terminal() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reason_keeps_its_sense() {
        let lines = ["No", "n too slow", "no, use B", "no need for that", "nothing", "run it"];
        assert_eq!(
            lines.map(reason_for_no),
            [Some(""), Some("too slow"), Some("use B"), Some("no need for that"), None, None]
        );
    }
}
