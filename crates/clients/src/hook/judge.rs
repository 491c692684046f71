//! The answer to a tool call.
//!
//! The gate only narrows what the client would allow. So where it has no objection, the hook says
//! nothing, and the client's own permissions decide.

use std::path::Path;

use crewbook_folder::accepted::AcceptedRules;
use crewbook_folder::change::Version;
use crewbook_folder::config::Config;
use crewbook_folder::instructions::Instructions;
use crewbook_folder::journal::{Fact, spool};
use crewbook_folder::profile::{Profile, Tier};
use crewbook_folder::roster::Roster;
use crewbook_folder::{Id, Project, Result, text};
use crewbook_gate::sandbox::Level;
use crewbook_gate::shell::Script;
use crewbook_gate::{
    Action, Agent, PathResolver, Place, Refusal, Scope, Tool, Verdict, decide, owner,
};
use crewbook_hosts::hook::Answer;
use crewbook_hosts::{Native, SERVER};
use crewbook_runner::actions_of;
use url::{Host, Url};

use super::session::{Enrolment, Member, Summons};
use super::{Hook, PROOF};
use crate::own_folder;

/// Where Claude Code makes its own worktrees.
pub const WORKTREES: &str = ".claude/worktrees";

pub(super) enum Judgement {
    Answer(Answer),
    Refused(Refusal),
}

/// An agent with a tier, and what its call is judged by.
pub(super) struct Caller {
    pub(super) agent: Agent,
    /// `None` for a main thread.
    pub(super) member: Option<Member>,
    pub(super) config: Config,
    pub(super) resolver: PathResolver,
}

impl Caller {
    pub(super) fn scope(&self) -> Scope<'_> {
        Scope {
            outputs: self.member.as_ref().map_or(&[], |member| &member.outputs),
            ..Scope::default()
        }
    }

    fn decide(&self, action: &Action) -> Verdict {
        let PathResolver { project, secrets, .. } = &self.resolver;
        let imports = match action {
            Action::Write(_, Place::Inside(path)) => Instructions::load(project, secrets)
                .imports_for(project, secrets, path)
                .into_owned(),
            _ => Vec::new(),
        };
        decide(&self.agent, &Scope { imports: &imports, ..self.scope() }, action)
    }
}

impl Hook<'_> {
    pub(super) fn judge(&self) -> Result<Answer> {
        let caller = self.caller()?;
        let judgement = match &caller {
            None => Judgement::Answer(self.for_owner()?),
            Some(caller) => self.for_agent(caller)?,
        };
        if self.payload.session_id == PROOF {
            return Ok(match judgement {
                Judgement::Refused(_) | Judgement::Answer(Answer::Ask(..)) => {
                    Answer::Deny(PROOF.to_owned())
                }
                Judgement::Answer(answer) => answer,
            });
        }
        if let (Judgement::Refused(refusal), Some(caller)) = (&judgement, &caller) {
            let refused = Fact::Refused {
                step: text::headline(&self.payload.tool_use_id, 80),
                tool: text::headline(&self.payload.tool_name, 80),
                target: self.target(&caller.resolver),
                rule: refusal.rule.to_owned(),
                reason: text::clip(&refusal.reason, 1000).into_owned(),
                observed: self.mode.observe,
            };
            self.note(caller, refused)?;
        }
        let answer = match judgement {
            _ if self.mode.observe => Answer::Pass,
            Judgement::Answer(answer) => answer,
            Judgement::Refused(refusal) => return Ok(Answer::Deny(refusal.to_string())),
        };
        self.prepare(caller.as_ref()).map(|()| answer)
    }

    /// `None` for the owner's own thread, and for subagents that have no profile in the project.
    fn caller(&self) -> Result<Option<Caller>> {
        // A profile that an agent has changed decides nothing. The owner's own thread is never held up.
        let rules = AcceptedRules::of(self.project, &self.machine.state);
        let _ = rules.recover();
        let (profile, member) = match (self.enrolment(), self.payload.agent_type.as_deref()) {
            (Enrolment::Member(member), _) => {
                (Some(Roster::load_one(self.project, &member.file)?), Some(member))
            }
            (Enrolment::Outsider, _) => (None, None),
            (Enrolment::Unseen, Some(name)) => (self.profile(name)?, None),
            (Enrolment::Unseen, None)
                if self.mode.orchestrator && self.payload.agent_id.is_none() =>
            {
                let bare =
                    || Profile { name: Profile::ORCHESTRATOR.to_owned(), ..Profile::default() };
                (self.profile(Profile::ORCHESTRATOR)?.or_else(|| Some(bare())), None)
            }
            (Enrolment::Unseen, None) => (None, None),
        };
        let Some(profile) = profile else { return Ok(None) };
        rules.require_now()?;
        let (config, ground) = (Config::load(self.project)?, self.ground()?);
        Ok(Some(Caller {
            agent: Agent::from(&profile).in_client(),
            member,
            resolver: self.machine.resolver(&ground, &config),
            config,
        }))
    }

    /// The project, or the worktree of it that Claude Code has put the caller in.
    pub(super) fn ground(&self) -> Result<Project> {
        let worktrees = self.project.path(WORKTREES);
        let name = self
            .payload
            .cwd
            .as_ref()
            .and_then(|cwd| cwd.strip_prefix(&worktrees).ok()?.iter().next());
        name.map_or_else(|| Ok(self.project.clone()), |name| Project::at(&worktrees.join(name)))
    }

    pub(super) fn is_in_worktree(&self, caller: &Caller) -> bool {
        caller.resolver.project.root() != self.project.root()
    }

    pub(super) fn folder<'m>(&'m self, resolver: &'m PathResolver) -> &'m Path {
        self.payload.cwd.as_deref().unwrap_or(resolver.project.root())
    }

    fn place(&self, resolver: &PathResolver, path: &Path) -> Place {
        resolver.classify(resolver.resolve(self.folder(resolver), path))
    }

    fn target(&self, resolver: &PathResolver) -> String {
        match self.payload.native() {
            Native::Reads("Read", path) => self.place(resolver, &path).to_string(),
            Native::Writes(files) => text::headline(
                &text::list(files.iter().map(|(_, path)| self.place(resolver, path))),
                200,
            ),
            _ => crewbook_runner::target(&self.payload.tool_input),
        }
    }

    /// It reads no settings, so that the owner can have the client repair them.
    fn for_owner(&self) -> Result<Answer> {
        let resolver = || {
            self.ground().map(|project| PathResolver {
                project,
                home: self.machine.home.clone(),
                secrets: Vec::new(),
            })
        };
        let confirmation = match self.payload.native() {
            Native::Writes(files) => {
                let resolver = resolver()?;
                let places = files.iter().map(|(_, path)| self.place(&resolver, path));
                let places = Vec::from_iter(places);
                or_linked(owner::judge_writes(&places), &resolver.project, &places)
            }
            Native::Shell(command) => {
                let resolver = resolver()?;
                let script = Script::survey_from(
                    self.folder(&resolver),
                    command,
                    &resolver,
                    Level::Landlock,
                );
                let places = Vec::from_iter(script.written().cloned());
                or_linked(owner::judge_command(&script), &resolver.project, &places)
            }
            _ => owner::Confirmation::NotNeeded,
        };
        Ok(match confirmation {
            owner::Confirmation::NotNeeded => Answer::Pass,
            owner::Confirmation::Needed { why } => self.ask(&why, None),
        })
    }

    pub(super) fn ask(&self, why: &str, input: Option<serde_json::Value>) -> Answer {
        let reason = if self.client.describe().hooks.can_ask {
            format!("Crewbook asks, because {why}.")
        } else {
            format!(
                "Refused: {why}, and {} cannot ask. The owner can do this by hand.",
                self.client
            )
        };
        Answer::Ask(reason, input)
    }

    fn for_agent(&self, caller: &Caller) -> Result<Judgement> {
        let name = self.payload.tool_name.as_str();
        let verdict = match self.payload.native() {
            Native::Shell(command) => return self.judge_command(caller, command),
            Native::Reads(_, path) if self.is_plan(&caller.resolver, &path) => Verdict::Allow,
            Native::Writes(files)
                if files.iter().all(|(_, path)| self.is_plan(&caller.resolver, path)) =>
            {
                Verdict::Allow
            }
            Native::Reads(_, path) if self.is_own_result(&caller.resolver, &path) => Verdict::Allow,
            Native::Reads("Grep", path) => self.judge_search(caller, &path),
            Native::Fetch(url) => match address(url) {
                Some((host, private)) => caller.decide(&Action::Fetch { host: &host, private }),
                None => {
                    Verdict::Deny(Refusal::new("url", "that is not a web address", "Correct it."))
                }
            },
            Native::Spawn(member) => self.judge_spawn(caller, member.unwrap_or_default())?,
            Native::Mcp { server: SERVER, tool: "delegate" } => self.judge_spawn(
                caller,
                self.payload.tool_input["agent"].as_str().unwrap_or_default(),
            )?,
            // The server cannot tell who calls it, and so would not leave any file out.
            Native::Mcp { server: SERVER, tool: "search" } if caller.agent.reads_selectively() => {
                Verdict::Deny(Refusal::new(
                    "profile-tools",
                    "your profile keeps you from some files, which a search could show",
                    "Use Read.",
                ))
            }
            Native::Mcp { server: SERVER, .. } => Verdict::Allow,
            Native::Mcp { .. } if caller.agent.is_offered(name) => Verdict::Allow,
            _ => {
                let place = |path: &Path| self.place(&caller.resolver, path);
                let actions = actions_of(self.payload, self.client, &caller.agent, place);
                let mut verdicts = actions.iter().map(|action| caller.decide(action));
                verdicts.find(|verdict| *verdict != Verdict::Allow).unwrap_or(Verdict::Allow)
            }
        };
        Ok(match verdict {
            Verdict::Allow => Judgement::Answer(Answer::Pass),
            Verdict::Ask { reason, .. } => Judgement::Answer(self.ask(&reason, None)),
            Verdict::Deny(refusal) => Judgement::Refused(refusal),
        })
    }

    /// The client's search cannot be told which files to leave out, so it may not pass over any.
    fn judge_search(&self, caller: &Caller, path: &Path) -> Verdict {
        let top = caller.resolver.resolve(self.folder(&caller.resolver), path);
        match caller.decide(&Action::Read(Tool::Grep, caller.resolver.classify(top.clone()))) {
            Verdict::Allow
                if top.is_dir()
                    && (caller.agent.reads_selectively()
                        || caller
                            .resolver
                            .secrets
                            .iter()
                            .any(|secret| secret.starts_with(&top) && secret.exists())) =>
            {
                Verdict::Deny(Refusal::new(
                    "secret",
                    "that folder holds files that you may not read",
                    "Search a folder below it, or one file.",
                ))
            }
            verdict => verdict,
        }
    }

    /// Claude Code moves a long result to a file beside the transcript, and has the agent read it there.
    fn is_own_result(&self, resolver: &PathResolver, path: &Path) -> bool {
        let results = self
            .payload
            .transcript_path
            .as_ref()
            .map(|transcript| transcript.with_extension("").join("tool-results"));
        results.is_some_and(|results| {
            path.starts_with(&results)
                && resolver
                    .resolve(&results, path)
                    .starts_with(resolver.resolve(&results, ".".as_ref()))
        })
    }

    /// Where the main thread keeps its plan in plan mode.
    fn is_plan(&self, resolver: &PathResolver, path: &Path) -> bool {
        let resolve = |path: &Path| resolver.resolve(self.folder(resolver), path);
        self.payload.agent_id.is_none()
            && self.client.describe().files.plans.is_some_and(|plans| {
                resolve(path)
                    .starts_with(resolve(&own_folder(self.machine, self.client).join(plans)))
            })
    }

    fn judge_spawn(&self, caller: &Caller, name: &str) -> Result<Verdict> {
        Ok(match (self.profile(name)?, caller.decide(&Action::Use(Tool::Delegate))) {
            (Some(member), _) => match crewbook_team::findings::require_cleared(
                self.project,
                &self.machine.owner()?,
                &member.file,
            ) {
                Ok(()) => caller.decide(&Action::Delegate(&Agent::from(&member))),
                Err(stop) => Verdict::Deny(Refusal::new(
                    "red-finding",
                    stop.message,
                    stop.hint.unwrap_or_default(),
                )),
            },
            // Such an agent has no tier, and would be a way around the caller's own.
            (None, Verdict::Allow) if caller.agent.tier != Tier::Orchestrator => {
                Verdict::Deny(Refusal::new(
                    "delegation",
                    "that agent is not on the team",
                    "Choose one of the project's agents.",
                ))
            }
            (None, verdict) => verdict,
        })
    }

    /// Keeps what later hooks need of a call that may go ahead.
    fn prepare(&self, caller: Option<&Caller>) -> Result<()> {
        let (input, call) = (&self.payload.tool_input, &self.payload.tool_use_id);
        match (self.payload.native(), caller) {
            (Native::Spawn(Some(name)), _) => {
                // Codex encrypts the message, and leaves only the task's name.
                let brief = input["prompt"]
                    .as_str()
                    .map(str::to_owned)
                    .or(input["task_name"].as_str().map(|name| name.replace('_', " ")));
                match (self.profile(name), brief.filter(|brief| !brief.trim().is_empty())) {
                    (Ok(Some(profile)), Some(brief)) => self.session().summon(&Summons {
                        file: profile.file,
                        brief,
                        call: call.clone(),
                    }),
                    _ => Ok(()),
                }
            }
            (Native::Writes(files), Some(caller @ Caller { member: Some(_), .. }))
                if !self.is_in_worktree(caller) =>
            {
                let mut before = Vec::new();
                for (_, path) in &files {
                    if let Place::Inside(path) = self.place(&caller.resolver, path)
                        && before.iter().all(|(known, _)| *known != path)
                    {
                        before.push((path.clone(), Version::capture(self.project, &path)?));
                    }
                }
                self.note(
                    caller,
                    Fact::Editing { step: call.clone(), since: jiff::Timestamp::now(), before },
                )
            }
            _ => Ok(()),
        }
    }

    fn note(&self, caller: &Caller, fact: Fact) -> Result<()> {
        let agent = caller.agent.name.clone();
        let of_session = || Id::derived(&format!("{} {agent}", self.payload.session_id));
        let task = caller.member.as_ref().map_or_else(of_session, |member| member.task);
        spool::leave(self.project, &self.machine.owner()?, &spool::Note { task, agent, fact })
    }
}

/// Links are looked for only if the call writes, and nothing else has it confirmed.
fn or_linked(
    found: owner::Confirmation,
    project: &Project,
    places: &[Place],
) -> owner::Confirmation {
    match found {
        owner::Confirmation::NotNeeded if !places.is_empty() => {
            owner::judge_links(places, &Instructions::linked_from_top(project))
        }
        found => found,
    }
}

/// The host with its port, and whether it is plainly private. A hook has no time to look a name up.
fn address(url: &str) -> Option<(String, bool)> {
    let url = Url::parse(url.trim()).ok()?;
    let private = match url.host()? {
        Host::Domain(name) => name
            .trim_end_matches('.')
            .rsplit('.')
            .next()
            .is_some_and(|top| ["localhost", "local", "internal"].contains(&top)),
        Host::Ipv4(ip) => crewbook_runner::is_private(ip.into()),
        Host::Ipv6(ip) => crewbook_runner::is_private(ip.into()),
    };
    Some((format!("{}:{}", url.host()?, url.port_or_known_default()?), private))
}
