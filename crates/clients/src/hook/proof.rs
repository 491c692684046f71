//! Proves an agent's work when it stops, and sends it back if that fails.

use crewbook_folder::snapshot::Snapshot;
use crewbook_folder::{Id, Result};
use crewbook_gate::sandbox::Level;
use crewbook_hosts::hook::Answer;
use crewbook_proof::{Receipt, Verdict};
use crewbook_team::hosted::{self, WAY_OUT};
use crewbook_team::watch::WriteAccess;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::session::Member;
use super::{Hook, within_cap};
use crate::{Operations, ProvedWork, Work};

/// How often one piece of work is sent back before it is let end.
const MAX_RETURNS: usize = 3;
/// Stands for the main thread, which has no id.
const MAIN: &str = "";

/// The owner's files as they were when an agent began, and how its proofs have gone since.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Start {
    /// `None` if another task was writing just then.
    files: Option<(Snapshot, Timestamp)>,
    /// `None` while the main thread waits for a prompt.
    asked: Option<String>,
    returns: usize,
    was_warned: bool,
    /// The reply that a proof is under way for. The client may end the hook before that is over.
    pub(super) unproved: Option<String>,
}

enum Ruling {
    SendBack(String),
    Let(Option<Receipt>),
}

impl Hook<'_> {
    pub(super) fn start_of(&self, agent: &str) -> Result<Option<Start>> {
        Ok(self.session().start(&self.machine.owner()?, Id::derived(agent)))
    }

    fn keep_start(&self, agent: &str, start: &Start) -> Result<()> {
        self.session().keep_start(&self.machine.owner()?, Id::derived(agent), start)
    }

    pub(super) fn note_start(
        &self,
        crewbook: &dyn Operations,
        agent: &str,
        asked: Option<&str>,
    ) -> Result<()> {
        let access = WriteAccess::try_take(crewbook.opened())?;
        let files = access
            .map(|access| access.lock.snapshot())
            .transpose()?
            .map(|files| (files, Timestamp::now()));
        self.keep_start(
            agent,
            &Start { files, asked: asked.map(str::to_owned), ..Start::default() },
        )
    }

    /// Work that was interrupted is still to be proved, so its start is kept.
    pub(super) fn start_main_thread(&self) -> Result<()> {
        if !self.mode.verify || self.start_of(MAIN)?.is_some_and(|start| start.asked.is_some()) {
            return Ok(());
        }
        self.note_start(&*self.open()?, MAIN, self.payload.prompt.as_deref())
    }

    pub(super) fn stop_main_thread(&self) -> Result<Answer> {
        // It stops too while it waits for subagents, whose work is then half made.
        let is_waiting = self.payload.background_tasks.as_ref().is_some_and(|tasks| {
            self.session()
                .members()
                .any(|member| tasks.iter().any(|task| task["id"] == member.id.as_str()))
        });
        if !self.mode.verify || is_waiting {
            return Ok(Answer::Pass);
        }
        let crewbook = self.open()?;
        match self.rule(&*crewbook, MAIN, self.start_of(MAIN)?.unwrap_or_default())? {
            Ruling::SendBack(why) => Ok(Answer::Block(why)),
            Ruling::Let(receipt) => {
                self.note_start(&*crewbook, MAIN, None)?;
                Ok(receipt
                    .map_or(Answer::Pass, |receipt| Answer::Tell(format!("Crewbook: {receipt}"))))
            }
        }
    }

    pub(super) fn stop_subagent(&self) -> Result<Answer> {
        let Some(member) = self.member() else { return Ok(Answer::Pass) };
        let crewbook = self.open()?;
        let start =
            self.start_of(&member.id)?.filter(|_| self.may_have_worked(&*crewbook, &member));
        let ruling = match start {
            Some(start) => self.rule(&*crewbook, &member.id, start)?,
            None => Ruling::Let(None),
        };
        match ruling {
            Ruling::SendBack(why) => Ok(Answer::Block(why)),
            Ruling::Let(receipt) => self.end(&member, self.reply(), receipt).map(|()| Answer::Pass),
        }
    }

    /// Where its commands are recorded, one that changed nothing is not held to what others changed.
    fn may_have_worked(&self, crewbook: &dyn Operations, member: &Member) -> bool {
        let look = crewbook.opened().with_run(member.task, |run| {
            let has_edited = !run.edits.is_empty() || !run.root().open_edits.is_empty();
            Ok(!run.status().is_over() && (has_edited || member.level == Level::None))
        });
        look.unwrap_or(false)
    }

    fn reply(&self) -> &str {
        self.payload.last_assistant_message.as_deref().unwrap_or_default()
    }

    fn rule(&self, crewbook: &dyn Operations, agent: &str, mut start: Start) -> Result<Ruling> {
        start.unproved = Some(self.reply().to_owned());
        self.keep_start(agent, &start)?;
        let (asked, claims) =
            (start.asked.clone().unwrap_or_default(), hosted::claims_in(self.reply()));
        let proved = crewbook.prove(Work { start: start.files.as_ref(), asked, claims })?;
        start.unproved = None;
        let Some(ProvedWork { receipt, failures }) = proved else {
            return self.keep_start(agent, &start).map(|()| Ruling::Let(None));
        };

        let is_unexplained =
            receipt.lacks_a_reason() && !std::mem::replace(&mut start.was_warned, true);
        let says_done = agent == MAIN || hosted::says_done(self.reply());
        let goes_back = (receipt.verdict == Verdict::Failed || is_unexplained)
            && says_done
            && start.returns < MAX_RETURNS
            && !self.mode.observe;
        start.returns += 1;
        self.keep_start(agent, &start)?;
        let outputs: String =
            failures.iter().map(|(command, output)| format!("\n\n$ {command}\n{output}")).collect();
        Ok(match goes_back {
            true => Ruling::SendBack(within_cap(&format!(
                "Crewbook has run the project's checks, and your work is not done: {receipt}\n\n\
                 Put that right, and report again. {WAY_OUT}{outputs}"
            ))),
            false => Ruling::Let(Some(receipt)),
        })
    }
}
