//! The answer to a tool call.
//!
//! The gate only narrows what the client would allow. So where it has no objection, the hook says
//! nothing, and the client's own permissions decide.

use std::path::{Path, PathBuf};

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
use crewbook_hosts::{Client, Native, SERVER};
use url::{Host, Url};

use super::session::{Member, Summons};
use super::{Hook, PROOF};

pub(super) const WORKTREES: &str = ".claude/worktrees";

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
        let instructions = match action {
            Action::Write(..) => Instructions::load(&self.resolver.project, &self.resolver.secrets),
            _ => Instructions::default(),
        };
        decide(&self.agent, &Scope { imports: instructions.imports(), ..self.scope() }, action)
    }
}

impl Hook<'_> {
    pub(super) fn judge(&self) -> Result<Answer> {
        let is_proof = self.payload.session_id == PROOF;
        let caller = self.caller()?;
        let answer = match &caller {
            None => Ok(self.for_owner()?),
            Some(caller) => self.for_agent(caller)?,
        };
        let watches = self.mode.observe && !is_proof;
        if let (Err(refusal), Some(caller), false) = (&answer, &caller, is_proof) {
            self.note(
                caller,
                Fact::Refused {
                    step: text::headline(&self.payload.tool_use_id, 80),
                    tool: text::headline(&self.payload.tool_name, 80),
                    target: self.target(&caller.resolver),
                    rule: refusal.rule.to_owned(),
                    reason: text::clip(&refusal.reason, 1000).into_owned(),
                    observed: watches,
                },
            )?;
        }
        if (answer.is_ok() || watches) && !is_proof {
            self.prepare(caller.as_ref())?;
        }
        Ok(if watches {
            Answer::Pass
        } else {
            answer.unwrap_or_else(|refusal| {
                Answer::Deny(
                    refusal
                        .to_string()
                        .replace("Use delegate to give", "Start a subagent, to give"),
                )
            })
        })
    }

    /// `None` for the owner's own thread, and for subagents that have no profile in the project.
    fn caller(&self) -> Result<Option<Caller>> {
        let (profile, member) = match (self.member(), self.payload.agent_type.as_deref()) {
            (Some(Some(member)), _) => {
                (Some(Roster::load_one(self.project, &member.file)?), Some(member))
            }
            (Some(None), _) => (None, None),
            (None, Some(name)) => (self.profile(name)?, None),
            (None, None) if self.mode.orchestrator && self.payload.agent_id.is_none() => {
                let bare =
                    || Profile { name: Profile::ORCHESTRATOR.to_owned(), ..Profile::default() };
                (self.profile(Profile::ORCHESTRATOR)?.or_else(|| Some(bare())), None)
            }
            (None, None) => (None, None),
        };
        let Some(profile) = profile else { return Ok(None) };
        let (config, ground) = (Config::load(self.project)?, self.ground()?);
        Ok(Some(Caller {
            agent: Agent::from(&profile),
            member,
            resolver: self.host.resolver(&ground, &config),
            config,
        }))
    }

    /// The project, or the worktree of it that Claude Code has put the caller in.
    fn ground(&self) -> Result<Project> {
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
                home: self.host.home.clone(),
                secrets: Vec::new(),
            })
        };
        let why = match self.payload.native() {
            Native::Writes(files) => {
                let resolver = resolver()?;
                files
                    .iter()
                    .find_map(|(_, path)| owner::confirms_write(&self.place(&resolver, path)))
            }
            Native::Shell(command) => {
                let resolver = resolver()?;
                owner::confirms_command(&Script::survey_from(
                    self.folder(&resolver),
                    command,
                    &resolver,
                    Level::Landlock,
                ))
            }
            _ => None,
        };
        Ok(why.map_or(Answer::Pass, |why| self.ask(&why, None)))
    }

    pub(super) fn ask(&self, why: &str, input: Option<serde_json::Value>) -> Answer {
        let reason = match self.client {
            Client::Claude => format!("Crewbook asks, because {why}."),
            Client::Codex => {
                format!("Refused: {why}, and Codex cannot ask. The owner can do this by hand.")
            }
        };
        Answer::Ask(reason, input)
    }

    fn for_agent(&self, caller: &Caller) -> Result<Result<Answer, Refusal>> {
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
            Native::Reads(tool, path) => {
                self.judge_read(caller, Tool::named(tool).unwrap_or(Tool::Read), &path)
            }
            Native::Writes(files) => {
                let write = |(tool, path): &(&str, PathBuf)| {
                    let tool = Tool::named(tool)
                        .filter(|tool| self.client == Client::Claude || caller.agent.has(*tool));
                    caller.decide(&Action::Write(
                        tool.unwrap_or(Tool::Write),
                        self.place(&caller.resolver, path),
                    ))
                };
                files
                    .iter()
                    .map(write)
                    .find(|verdict| *verdict != Verdict::Allow)
                    .unwrap_or(Verdict::Allow)
            }
            Native::Fetch(url) => match address(url) {
                Some((host, private)) => caller.decide(&Action::Fetch { host: &host, private }),
                None => {
                    Verdict::Deny(Refusal::new("url", "that is not a web address", "Correct it."))
                }
            },
            Native::WebSearch => caller.decide(&Action::Use(Tool::WebSearch)),
            Native::Skill => caller.decide(&Action::Use(Tool::Skill)),
            Native::Steer => caller.decide(&Action::Use(Tool::Delegate)),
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
            Native::Harmless | Native::Mcp { server: SERVER, .. } => Verdict::Allow,
            Native::Mcp { .. } if caller.agent.is_offered(name) => Verdict::Allow,
            Native::Mcp { .. } | Native::Unknown => caller.decide(&Action::Other(name)),
        };
        Ok(match verdict {
            Verdict::Allow => Ok(Answer::Pass),
            Verdict::Ask { reason, .. } => Ok(self.ask(&reason, None)),
            Verdict::Deny(refusal) => Err(refusal),
        })
    }

    /// The client's search cannot be told which files to leave out, so it may not pass over any.
    fn judge_read(&self, caller: &Caller, tool: Tool, path: &Path) -> Verdict {
        let top = caller.resolver.resolve(self.folder(&caller.resolver), path);
        match caller.decide(&Action::Read(tool, caller.resolver.classify(top.clone()))) {
            Verdict::Allow
                if tool == Tool::Grep
                    && top.is_dir()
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
            && resolve(path)
                .starts_with(resolve(&self.host.folder_of(Client::Claude).join("plans")))
    }

    fn judge_spawn(&self, caller: &Caller, name: &str) -> Result<Verdict> {
        Ok(match (self.profile(name)?, caller.decide(&Action::Use(Tool::Delegate))) {
            (Some(member), _) => match crewbook_team::findings::require_cleared(
                self.project,
                &self.host.owner()?,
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
        spool::leave(self.project, &self.host.owner()?, &spool::Note { task, agent, fact })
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
