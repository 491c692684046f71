//! A subagent's start, edits and end, as a task on the board.

use std::fs;

use crewbook_folder::profile::Profile;
use crewbook_folder::roster::Roster;
use crewbook_folder::run::Status;
use crewbook_folder::spec::ModelSpec;
use crewbook_folder::{Error, Id, Project, Result, text};
use crewbook_gate::sandbox::Level;
use crewbook_gate::{Agent, Tool};
use crewbook_hosts::hook::Event;
use crewbook_proof::Receipt;
use crewbook_team::OpenProject;
use crewbook_team::{Assignment, edits, hosted, lessons};
use serde_json::Value;

use super::Hook;
use super::session::{Enrolment, Member, Session};
use crate::Operations;

/// Leaves room, under the cap, for how to end.
const BRIEFING_TOKENS: u64 = 2800;

/// A subagent in the owner's client, and the task that it is at work on.
pub struct Subagent {
    pub profile: Profile,
    pub task: Id,
}

impl Subagent {
    /// By the keys that a hook has put into a command that it wrapped.
    pub fn at_work(opened: &OpenProject, session: Id, agent: Id) -> Result<Self> {
        let session = Session::with_key(opened.project(), session);
        let Enrolment::Member(mut member) = session.enrolment(agent) else {
            return Err(Error::failed("that subagent's session is over"));
        };
        let profile = Roster::load_one(opened.project(), &member.file)?;
        let (status, title) = opened
            .with_run(member.task, |run| Ok((run.status(), run.root().order.title.clone())))?;
        if status == Status::Cancelled {
            return Err(Error::failed("the owner has cancelled your task").hint("Stop here."));
        }
        // Another tool's hook can keep a subagent going after its stop.
        if status != Status::Running {
            let model = ModelSpec { provider: member.client.provider(), id: String::new() };
            member.task = hosted::begin(opened, &profile, &title, model)?;
            session.admit(agent, Some(&member))?;
        }
        Ok(Self { profile, task: member.task })
    }
}

impl Hook<'_> {
    pub(super) fn enrolment(&self) -> Enrolment {
        let agent = self.payload.agent_id.as_deref();
        agent.map_or(Enrolment::Unseen, |id| self.session().enrolment(Id::derived(id)))
    }

    pub(super) fn member(&self) -> Option<Member> {
        match self.enrolment() {
            Enrolment::Member(member) => Some(member),
            Enrolment::Outsider | Enrolment::Unseen => None,
        }
    }

    /// The project's profile of this name. `None` is an agent of the client's, a plugin's or the user's
    /// own. A profile that cannot be read is an error, since it must not pass for one of those.
    pub(super) fn profile(&self, name: &str) -> Result<Option<Profile>> {
        let usual =
            Roster::load_one(self.project, &format!("{}/{}.md", Project::AGENTS, text::slug(name)));
        match usual {
            Ok(profile) if profile.is_called(name) && !self.client.has_built_in(name) => {
                Ok(Some(profile))
            }
            Ok(profile) if profile.name == name => Ok(Some(profile)),
            _ if name.is_empty() || name.contains(':') || self.client.has_built_in(name) => {
                Ok(None)
            }
            _ => {
                let roster = Roster::load(self.project);
                if roster.get(name).is_none() && roster.problem_of(name).is_none() {
                    return Ok(None);
                }
                roster.require(name).cloned().map(Some)
            }
        }
    }

    pub(super) fn briefing(
        &self,
        crewbook: &dyn Operations,
        profile: &Profile,
        brief: &str,
        also_loaded: &[&str],
    ) -> Result<String> {
        crewbook.opened().require_accepted_rules()?;
        let loaded = self.client.describe().files.instructions;
        let nobody = Id::derived("");
        Assignment::new(crewbook.opened(), nobody, nobody, profile).briefer().briefing_without(
            &[loaded, also_loaded].concat(),
            brief,
            BRIEFING_TOKENS,
        )
    }

    pub(super) fn start_subagent(&self) -> Result<Option<String>> {
        let (Some(id), Some(name)) = (&self.payload.agent_id, &self.payload.agent_type) else {
            return Ok(None);
        };
        let Some(profile) = self.profile(name)? else {
            return self.session().admit(Id::derived(id), None).map(|()| None);
        };
        // The same hook may be registered twice, and both then run at once.
        let _alone = self.project.lock("subagents")?;
        let (crewbook, agent) = (self.open()?, Id::derived(id));
        let is_open = |member: &Member| {
            crewbook.opened().with_run(member.task, |run| Ok(run.is_in_client())).unwrap_or(false)
        };
        if self.session().is_postponed(agent) || self.member().as_ref().is_some_and(is_open) {
            if self.payload.event == Event::SubagentStart {
                return Ok(None);
            }
        } else if self.client.describe().hooks.links_subagents
            && self.spawning_call(id).is_none()
            && self.session().summonses(&profile.file).len() > 1
        {
            // The client says which call started it only once it runs.
            self.session().postpone(agent)?;
        } else {
            self.enrol(&*crewbook, id, &profile)?;
        }
        let reads_profiles = self.client.describe().files.roles.is_none();
        let own: &[&str] = if reads_profiles { &[&profile.file] } else { &[] };
        let title = self.member().and_then(|member| {
            crewbook.opened().with_run(member.task, |run| Ok(run.root().order.title.clone())).ok()
        });
        let briefing = self.briefing(&*crewbook, &profile, &title.unwrap_or_default(), own)?;
        let is_proved =
            Agent::from(&profile).can_write() && !crewbook.opened().config.checks.is_empty();
        let way_out = if is_proved { format!("{} ", hosted::WAY_OUT) } else { String::new() };
        Ok(Some(format!(
            "{briefing}\n\nYour tier is {}. {way_out}{}",
            Agent::from(&profile).tier,
            hosted::HOW_TO_END
        )))
    }

    /// Gives a task to a subagent that got none at its start.
    pub(super) fn enrol_if_postponed(&self) -> Result<()> {
        let (Some(id), Some(name)) = (&self.payload.agent_id, &self.payload.agent_type) else {
            return Ok(());
        };
        if self.payload.event == Event::SubagentStart
            || !self.session().is_postponed(Id::derived(id))
        {
            return Ok(());
        }
        let _alone = self.project.lock("subagents")?;
        if let Some(profile) =
            self.profile(name)?.filter(|_| matches!(self.enrolment(), Enrolment::Unseen))
        {
            self.enrol(&*self.open()?, id, &profile)?;
        }
        self.session().take_postponed(Id::derived(id));
        Ok(())
    }

    fn enrol(&self, crewbook: &dyn Operations, id: &str, profile: &Profile) -> Result<()> {
        let (session, call) = (self.session(), self.spawning_call(id));
        let summons = session
            .summonses(&profile.file)
            .into_iter()
            .find(|summons| call.as_ref().is_none_or(|call| *call == summons.call));
        summons.iter().for_each(|summons| session.withdraw(&summons.call));
        let (brief, call) = summons.map_or_else(
            || (format!("Work that {} gave it", self.client), None),
            |summons| (summons.brief, Some(summons.call)),
        );
        let model = ModelSpec { provider: self.client.provider(), id: String::new() };
        let task = hosted::begin(crewbook.opened(), profile, &brief, model)?;
        let mut outputs =
            Assignment::new(crewbook.opened(), task, task, profile).named_files(&brief);
        outputs.retain(|path| !self.project.path(path).exists());
        let wraps = !self.client.describe().tools.has_own_sandbox
            && !self.mode.observe
            && Agent::from(profile).has(Tool::Bash);
        let level = if wraps {
            self.machine.probe(&crewbook.opened().config.sandbox).0.level
        } else {
            Level::None
        };
        if Agent::from(profile).can_write() && !crewbook.opened().config.checks.is_empty() {
            self.note_start(crewbook, id, Some(&brief))?;
        }
        let member = Member {
            client: self.client,
            file: profile.file.clone(),
            task,
            outputs,
            level,
            id: id.to_owned(),
            call,
        };
        session.admit(Id::derived(id), Some(&member))?;
        crewbook.opened().tidy()
    }

    /// Claude Code notes it beside the subagent's transcript.
    fn spawning_call(&self, agent: &str) -> Option<String> {
        let session = self.payload.transcript_path.as_ref()?.with_extension("");
        let meta: Value = serde_json::from_slice(
            &fs::read(session.join(format!("subagents/agent-{agent}.meta.json"))).ok()?,
        )
        .ok()?;
        meta["toolUseId"].as_str().map(str::to_owned)
    }

    /// Another tool's hook, such as a formatter, runs beside this one and may change the file again.
    /// Where there are batches, that is counted in when the batch ends.
    pub(super) fn close_edits(&self) -> Result<()> {
        let Some(Member { task, .. }) = self.member() else { return Ok(()) };
        let (opened, call) = (self.open()?.opened().clone(), &self.payload.tool_use_id);
        match self.payload.event {
            Event::PostToolBatch => edits::close_abandoned(&opened, task),
            _ if self.client.describe().hooks.has_batches => {
                edits::close_and_watch(&opened, task, call)
            }
            _ => edits::close(&opened, task, task, call),
        }
    }

    /// A subagent that runs out of turns or meets an error fires no stop, and only its caller hears of it.
    pub(super) fn spawn_returned(&self) -> Result<()> {
        let (response, call) = (&self.payload.tool_response, &self.payload.tool_use_id);
        if !self.client.describe().hooks.links_subagents || response["status"] == "async_launched" {
            return Ok(());
        }
        self.session().withdraw(call);
        let is_it = |member: &Member| {
            member.call.as_ref() == Some(call) || response["agentId"] == member.id.as_str()
        };
        self.session().members().filter(is_it).try_for_each(|member| self.end(&member, "", None))
    }

    /// When the main thread stops, only the subagents in the background can still be at work.
    pub(super) fn end_the_vanished(&self) -> Result<()> {
        let Some(running) = &self.payload.background_tasks else { return Ok(()) };
        let session = self.session();
        let vanished = session
            .members()
            .filter(|member| running.iter().all(|task| task["id"] != member.id.as_str()));
        vanished.collect::<Vec<_>>().iter().try_for_each(|member| {
            self.end(member, "", None).map(|()| session.dismiss(Id::derived(&member.id)))
        })
    }

    pub(super) fn end(&self, member: &Member, reply: &str, receipt: Option<Receipt>) -> Result<()> {
        let crewbook = self.open()?;
        match self.start_of(&member.id)?.and_then(|start| start.unproved) {
            Some(reply) => {
                hosted::end_with(crewbook.opened(), member.task, &reply, Some(cut_off()))?
            }
            None => hosted::end_with(crewbook.opened(), member.task, reply, receipt)?,
        }
        let material = crewbook
            .opened()
            .with_run(member.task, |run| Ok(lessons::material(self.project, run)))?;
        lessons::offer(
            crewbook.opened(),
            material.resolutions,
            &crewbook_team::proposals::origin_in(member.task),
            1,
            &mut || Ok(member.task),
        )?;
        crewbook.clean_up(member.task)
    }

    pub(super) fn end_session(&self) -> Result<()> {
        let members: Vec<Member> = self.session().members().collect();
        if !members.is_empty() {
            let crewbook = self.open()?;
            members
                .iter()
                .try_for_each(|member| hosted::interrupt(crewbook.opened(), member.task))?;
            crewbook.opened().tidy()?;
        }
        self.session().forget();
        Ok(())
    }
}

/// For work whose proof did not get to its end.
fn cut_off() -> Receipt {
    Receipt::unverified(
        "the proof was cut off. If the client ended it, run `crewbook host install` again, which \
         gives it more time",
    )
}
