//! What follows from the owner's words and answers, whichever front end they came by.

use crewbook_folder::journal::Kind;
use crewbook_folder::limits::Limit;
use crewbook_folder::spec::ModelSpec;
use crewbook_folder::{Id, Result, pattern};

use crate::{Crewbook, Flags, Lane, Origin, Response, RunLock, RunRequest, models};

/// How a request is to be carried out.
#[derive(Debug, Clone, Copy)]
pub enum Route<'a> {
    /// By the agent that it names, or else the orchestrator.
    Agent,
    /// In a coding lane, by this plan if one is given.
    Lane(Lane, Option<&'a str>),
    /// On a branch: in a lane, or by the agent that it names.
    Branch { lane: Option<Lane>, plan: Option<&'a str>, from: Option<&'a Origin> },
}

impl Crewbook {
    /// Starts a request that the owner has typed. Unlike an agent's, it may ask for automation.
    pub fn take_request(
        &self,
        request: &RunRequest,
        route: Route,
        mut flags: Flags,
    ) -> Result<RunLock> {
        flags.auto |= asks_for_automation(&request.text);
        match route {
            Route::Agent => self.start(request, flags),
            Route::Lane(lane, plan) => self.start_in_lane(&request.text, lane, plan, flags),
            Route::Branch { lane, plan, from } => {
                self.start_on_branch(request, lane, plan, from, flags)
            }
        }
    }

    /// Takes a run up with its own flags, and with `limit` raised. The front end's `usual` flags are
    /// only for a run that Crewbook has queued, which has none yet.
    pub fn go_on(&self, run: Id, limit: Option<Limit>, usual: &Flags) -> Result<RunLock> {
        self.go_on_with(run, None, limit, usual)
    }

    /// As [`Self::go_on`], and on another model if one is given.
    pub fn go_on_with(
        &self,
        run: Id,
        model: Option<ModelSpec>,
        limit: Option<Limit>,
        usual: &Flags,
    ) -> Result<RunLock> {
        if let Some(model) = &model {
            models::check(model, &self.machine, self.project(), &self.opened.config)?;
        }
        let has_no_flags = self.opened.with_journal(|journal| {
            let run = journal.run_of(run)?;
            Ok(run.own && run.root().order.kind == Kind::Plan && run.options.model.is_none())
        })?;
        let mut flags = if has_no_flags { usual.clone() } else { Flags::default() };
        flags.limits = flags.limits.iter().chain(limit).collect();
        flags.model = model.or(flags.model);
        self.resume(Some(run), flags)
    }

    /// Records the answer, and takes up the run that it has set free or queued, if any. A run that
    /// did not wait for this item stays as it is.
    pub fn answer_and_go_on(
        &self,
        id: Id,
        response: Response,
        usual: &Flags,
    ) -> Result<Option<(Self, RunLock)>> {
        let (own_run, held_it_up) = self.opened.with_journal(|journal| {
            Ok(journal.run_of(id).ok().map_or((None, false), |run| {
                (Some(run.id), run.blocking_inquiries().any(|asked| asked.question.id == id))
            }))
        })?;
        let due = self.answer(id, response)?.filter(|run| held_it_up || Some(*run) != own_run);
        let Some(run) = due else { return Ok(None) };
        // The answer may have changed the team or its settings.
        let crewbook = self.reopened()?;
        // If another process is at work on the run, that one sees the answer.
        Ok(crewbook.go_on(run, None, usual).ok().map(|run_lock| (crewbook, run_lock)))
    }
}

/// For the owner's own words alone. They do not count if negated, hedged, asked or only quoted.
pub fn asks_for_automation(request: &str) -> bool {
    let request = request
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ")
        .to_lowercase()
        .replace("use the automation", "use automation");
    request.match_indices("use automation protocol").any(|(at, _)| {
        let clause = request[..at].rsplit(['.', ',', ';', '!', '?']).next().unwrap_or_default();
        let negated = pattern!(
            r"\b(?:not|never|ever|no|dont|cannot|avoid|without|before|unless|if|whether|how)\b",
            r"|n['’]t"
        )
        .is_match(clause);
        let is_question = pattern!(r"^[^.!\n]*\?").is_match(&request[at..]);
        !negated
            && !is_question
            && !clause.ends_with(|c: char| c.is_alphanumeric() || "\"'`“‘".contains(c))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn automation_is_asked_for_in_so_many_words() {
        assert!(asks_for_automation("Do not touch the docs. Use the  Automation Protocol."));
        for request in [
            "Don't ever use automation protocol here",
            "Never, ever use automation protocol here",
            "Ask me before you use automation protocol",
            "Should I use automation protocol?",
            "What does \"use automation protocol\" mean",
        ] {
            assert!(!asks_for_automation(request), "{request}");
        }
    }
}
