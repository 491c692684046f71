use crewbook_folder::config::{self, Check};
use crewbook_folder::instructions::Import;
use crewbook_folder::profile::Tier;
use crewbook_folder::question::Grant;
use crewbook_folder::{PathSet, Project, Protection, RelPath, text};

use crate::shell::{self, Ruling, Script};
use crate::{Agent, Place, Refusal, Tool, Verdict};

const FOR_THE_OWNER: &str = "Describe the change in your summary, for the owner to make.";

/// What a tool call would do.
#[derive(Debug, Clone)]
pub enum Action<'a> {
    /// By `Read`, `Glob` or `Grep`.
    Read(Tool, Place),
    /// By `Write` or `Edit`, or by `Bash` for a change that a command turned out to make.
    Write(Tool, Place),
    Shell(&'a Script),
    /// `host` has its port.
    Fetch {
        host: &'a str,
        private: bool,
    },
    Delegate(&'a Agent),
    /// Any use of a tool, before its input is looked at.
    Use(Tool),
    /// A name that is not one of Crewbook's tools.
    Other(&'a str),
}

/// The task that an agent works on, and what the owner has allowed.
#[derive(Debug, Clone, Copy, Default)]
pub struct Scope<'a> {
    pub outputs: &'a [RelPath],
    /// Paths that other tasks are writing now.
    pub taken: &'a [RelPath],
    pub grants: &'a [Grant],
    /// The automation protocol.
    pub auto: bool,
    /// Whether commands run in a sandbox.
    pub confined: bool,
    pub rules: Option<&'a config::Shell>,
    pub checks: &'a [Check],
    /// The hosts and the ports on this machine that the settings open to commands.
    pub domains: &'a [String],
    pub ports: &'a [u16],
    /// For a script: one for each of its [`Script::parts`], or none.
    pub rulings: &'a [Ruling],
    /// What the governed files import or link to, which is governed as they are.
    pub imports: &'a [Import],
}

/// The gate.
pub fn decide(agent: &Agent, scope: &Scope, action: &Action) -> Verdict {
    judge(agent, scope, action).unwrap_or_else(Verdict::Deny)
}

fn judge(agent: &Agent, scope: &Scope, action: &Action) -> Result<Verdict, Refusal> {
    match action {
        Action::Use(tool) => usable(agent, *tool)?,
        Action::Read(tool, place) => read(agent, *tool, place)?,
        Action::Write(tool, place) => write(agent, scope, *tool, place)?,
        Action::Delegate(member) => delegate(agent, member)?,
        Action::Shell(script) => {
            usable(agent, Tool::Bash)?;
            if agent.borrows_shell && !script.only_reads() {
                let reason = "in this task you run only commands that read";
                let instead = "Use such as git log, git blame, git show, grep or ls.";
                return Err(Refusal::new("profile-tools", reason, instead));
            }
            return shell::judge(agent, scope, script);
        }
        Action::Fetch { host, private } => return fetch(agent, scope, host, *private),
        Action::Other(name) => return other(agent, scope, name),
    }
    Ok(Verdict::Allow)
}

impl Scope<'_> {
    /// Allows what the owner has granted, and otherwise asks.
    pub(crate) fn require(&self, grant: Grant, reason: impl Into<String>) -> Verdict {
        if self.grants.contains(&grant) {
            Verdict::Allow
        } else {
            Verdict::Ask { reason: reason.into(), grants: vec![grant] }
        }
    }
}

fn usable(agent: &Agent, tool: Tool) -> Result<(), Refusal> {
    if agent.has(tool) {
        Ok(())
    } else if tool == Tool::ProposeChange {
        Err(Refusal::new(
            "administrator",
            "only the sysadmin proposes changes to the team's rules and settings",
            otherwise(agent),
        ))
    } else if agent.tier_has(tool) {
        Err(Refusal::new(
            "profile-tools",
            format!("your profile does not include {tool}"),
            otherwise(agent),
        ))
    } else {
        Err(Refusal::new(
            "tier",
            format!("the {} tier cannot use {tool}", agent.tier),
            otherwise(agent),
        ))
    }
}

pub(crate) fn otherwise(agent: &Agent) -> &'static str {
    match agent.tier {
        Tier::Orchestrator if agent.is_in_client => {
            "Start a subagent, to give this work to a specialist."
        }
        Tier::Orchestrator => "Use delegate to give this work to a specialist.",
        Tier::Auditor => "Put what you found in your report, with finish.",
        _ => "Do what you can without it, or finish as blocked and say what is needed.",
    }
}

pub(crate) fn narrowed(agent: &Agent, tool: Tool, target: impl std::fmt::Display) -> Refusal {
    Refusal::new(
        "profile-tools",
        format!("your profile's {tool} does not cover {target}"),
        otherwise(agent),
    )
}

pub(crate) fn secret(place: &Place) -> Refusal {
    Refusal::new("secret", format!("{place} holds the owner's secrets"), "Work without it.")
}

fn inside<'a>(agent: &Agent, tool: Tool, place: &'a Place) -> Result<&'a RelPath, Refusal> {
    usable(agent, tool)?;
    match place {
        Place::Inside(path) => Ok(path),
        Place::Secret(_) => Err(secret(place)),
        Place::Outside(_) => Err(Refusal::new(
            "outside-project",
            format!("that path leads to {place}, outside the project"),
            "Use a path inside the project. The owner can copy a file in.",
        )),
    }
}

pub(crate) fn matches_glob(path: &RelPath) -> impl Fn(&str) -> bool {
    move |glob| PathSet::new(&[glob]).is_ok_and(|set| set.matches(path))
}

fn read(agent: &Agent, tool: Tool, place: &Place) -> Result<(), Refusal> {
    let is_memory = |path: &RelPath| {
        path.as_str().starts_with("crew/memory/")
            || [Project::BOARD, Project::INDEX].contains(&path.as_str())
    };
    if agent.tier == Tier::Orchestrator && !matches!(place, Place::Inside(path) if is_memory(path))
    {
        let reason = "the orchestrator reads only its memory and the board";
        return Err(Refusal::new("tier", reason, otherwise(agent)));
    }
    let path = inside(agent, tool, place)?;
    let lower = path.as_str().to_lowercase();
    if lower.starts_with("crew/.local") || lower.starts_with("crew/.cache") {
        let reason = format!("{path} is one of Crewbook's private records");
        return Err(Refusal::new("private-records", reason, "Read the task files in crew/tasks."));
    }
    // Grep shows content too, so what the profile keeps from Read it keeps from Grep.
    let unreadable = agent.has(Tool::Read) && !agent.admits(Tool::Read, matches_glob(path));
    if unreadable || !agent.admits(tool, matches_glob(path)) {
        return Err(narrowed(agent, tool, path));
    }
    Ok(())
}

pub(crate) fn write(
    agent: &Agent,
    scope: &Scope,
    tool: Tool,
    place: &Place,
) -> Result<(), Refusal> {
    let path = inside(agent, tool, place)?;
    let refuse =
        |rule, why: &str, instead: &str| Err(Refusal::new(rule, format!("{path} {why}"), instead));
    match path.protection() {
        Some(Protection::Governed) if path.as_str() == ".gitignore" => {
            let instead = "To offer the owner more lines for it, call propose with the kind \
                           `gitignore` and the lines as text.";
            return refuse("governed", "is governed: no agent may change it", instead);
        }
        Some(Protection::Governed) => {
            return refuse("governed", "is governed: no agent may change it", FOR_THE_OWNER);
        }
        Some(Protection::Git) => {
            return refuse("git", "belongs to git", "Change only the working files.");
        }
        Some(Protection::Records) => {
            return refuse(
                "records",
                "is written only by Crewbook",
                "Report with progress and finish.",
            );
        }
        None => {}
    }
    if let Some(import) = scope.imports.iter().find(|import| import.is(path)) {
        let why = format!("is governed, as {}: no agent may change it", import.reason());
        return refuse("governed", &why, FOR_THE_OWNER);
    }
    if agent.tier == Tier::ReadMostly {
        if tool == Tool::Bash {
            return refuse(
                "tier",
                "is read-only in the shell for your tier",
                "Use Write for your outputs.",
            );
        }
        if !scope.outputs.iter().any(|output| output.contains(path)) {
            let instead = match scope.outputs {
                [] => "Put your findings in your summary.".to_owned(),
                outputs => format!("Write only to {}.", text::list(outputs)),
            };
            return refuse(
                "tier",
                "is not an output of your task, and your tier writes only those",
                &instead,
            );
        }
    }
    if agent.writes.as_ref().is_some_and(|globs| !globs.matches(path)) {
        return refuse("profile-writes", "is outside your profile's `writes`", otherwise(agent));
    }
    if tool != Tool::Bash && !agent.admits(tool, matches_glob(path)) {
        return Err(narrowed(agent, tool, path));
    }
    if scope.taken.iter().any(|taken| taken.overlaps(path)) {
        return refuse("claimed", "is being written by another task", "Keep to your own outputs.");
    }
    Ok(())
}

fn fetch(agent: &Agent, scope: &Scope, host: &str, private: bool) -> Result<Verdict, Refusal> {
    usable(agent, Tool::WebFetch)?;
    let name = host.rsplit_once(':').map_or(host, |(name, _)| name).trim_end_matches('.');
    let in_domain = |pattern: &str| {
        let domain = pattern.trim_start_matches("domain:").trim_start_matches("*.").to_lowercase();
        name == domain || name.ends_with(&format!(".{domain}"))
    };
    if !agent.admits(Tool::WebFetch, in_domain) {
        return Err(narrowed(agent, Tool::WebFetch, name));
    }
    let reason = "the address is on this machine or a private network";
    Ok(if private { scope.require(Grant::Host(host.to_owned()), reason) } else { Verdict::Allow })
}

fn delegate(agent: &Agent, member: &Agent) -> Result<(), Refusal> {
    usable(agent, Tool::Delegate)?;
    let refuse = |why: &str| {
        let instead = "Choose another agent from your roster.";
        Err(Refusal::new("delegation", format!("{} {why}", member.name), instead))
    };
    if member.tier == Tier::Orchestrator || member.name == agent.name {
        return refuse("cannot take a task from you");
    }
    if !agent.admits(Tool::Delegate, |name| text::slug(name) == text::slug(&member.name)) {
        return Err(narrowed(agent, Tool::Delegate, &member.name));
    }
    match (agent.tier, &agent.department) {
        (Tier::Orchestrator, _) => Ok(()),
        (_, Some(_)) if member.department != agent.department => {
            let instead = "Say in your summary what the other department must do. The \
                           orchestrator passes it on.";
            Err(Refusal::new(
                "delegation",
                format!("{} is not in your department", member.name),
                instead,
            ))
        }
        _ if member.has(Tool::Delegate) => {
            refuse("delegates too, and only the orchestrator starts such an agent")
        }
        _ => Ok(()),
    }
}

fn other(agent: &Agent, scope: &Scope, name: &str) -> Result<Verdict, Refusal> {
    if !name.starts_with("mcp__") {
        let offered = Tool::ALL.into_iter().filter(|tool| agent.has(*tool));
        let reason = format!("there is no tool named `{}`", text::clip(name, 80));
        return Err(Refusal::new(
            "unknown-tool",
            reason,
            format!("Use one of: {}.", text::list(offered)),
        ));
    }
    if agent.bars_mcp(name) {
        return Err(Refusal::new(
            "profile-tools",
            format!("your profile bars {name}"),
            otherwise(agent),
        ));
    }
    if agent.names_mcp(name) {
        return Ok(Verdict::Allow);
    }
    Ok(scope
        .require(Grant::Tool(name.to_owned()), "the agent's profile does not name this MCP tool"))
}

#[cfg(test)]
mod tests {
    use crewbook_folder::profile::Profile;

    use super::*;

    fn profile(tools: &[&str]) -> Profile {
        let tools = Some(tools.iter().map(|&tool| tool.to_owned()).collect());
        Profile { name: "a".into(), tools, ..Profile::default() }
    }

    fn at(path: &str) -> Place {
        Place::Inside(path.to_owned().try_into().unwrap())
    }

    fn outcome(profile: &Profile, action: Action) -> &'static str {
        match decide(&profile.into(), &Scope::default(), &action) {
            Verdict::Allow => "allow",
            Verdict::Ask { .. } => "ask",
            Verdict::Deny(refusal) => refusal.rule,
        }
    }

    #[test]
    fn a_profile_gets_the_lowest_tier_that_covers_its_tools() {
        for (tools, tier) in [
            (&[][..], Tier::ReadMostly),
            (&["Read", "grep", "TodoWrite"], Tier::ReadMostly),
            (&["Read", "Bash(git log:*)"], Tier::Restricted),
            (&["edit/editFiles"], Tier::Restricted),
            (&["Read", "WebFetch"], Tier::Standard),
            (&["*"], Tier::Standard),
            (&["Task"], Tier::Full),
        ] {
            assert_eq!(Agent::from(&profile(tools)).tier, tier, "{tools:?}");
        }
    }

    #[test]
    fn a_list_narrows_and_never_widens() {
        let auditor = Profile { tier: Some(Tier::Auditor), ..profile(&["Write"]) };
        assert_eq!(outcome(&auditor, Action::Write(Tool::Write, at("a"))), "tier");
        assert_eq!(outcome(&auditor, Action::Read(Tool::Read, at("a"))), "profile-tools");

        let scoped = profile(&["Write(docs/**)", "WebFetch(domain:docs.rs)"]);
        assert_eq!(outcome(&scoped, Action::Write(Tool::Write, at("docs/a"))), "allow");
        assert_eq!(outcome(&scoped, Action::Write(Tool::Write, at("src/a"))), "profile-tools");
        assert_eq!(
            outcome(&scoped, Action::Fetch { host: "docs.rs:443", private: false }),
            "allow"
        );
        assert_eq!(
            outcome(&scoped, Action::Fetch { host: "xdocs.rs:443", private: false }),
            "profile-tools"
        );

        let barred = Profile {
            disallowed_tools: vec!["Edit".into(), "Read(.env)".into()],
            ..profile(&["*"])
        };
        assert_eq!(outcome(&barred, Action::Use(Tool::Edit)), "profile-tools");
        assert_eq!(outcome(&barred, Action::Read(Tool::Grep, at(".env"))), "profile-tools");
        assert_eq!(outcome(&barred, Action::Read(Tool::Read, at("a"))), "allow");
    }

    #[test]
    fn a_head_delegates_within_its_department_or_else_to_leaves() {
        let member = |tools, department: Option<&str>| {
            Agent::from(&Profile {
                name: "b".into(),
                department: department.map(Into::into),
                ..profile(tools)
            })
        };
        let flat = profile(&["Agent"]);
        assert_eq!(outcome(&flat, Action::Delegate(&member(&["Read"], None))), "allow");
        assert_eq!(outcome(&flat, Action::Delegate(&member(&["Agent"], None))), "delegation");
        let head = Profile { department: Some("QA".into()), ..flat };
        assert_eq!(outcome(&head, Action::Delegate(&member(&["Read"], Some("qa")))), "allow");
        assert_eq!(outcome(&head, Action::Delegate(&member(&["Read"], None))), "delegation");
    }

    #[test]
    fn an_unknown_tool_never_means_allow() {
        let agent = profile(&["mcp__github__*"]);
        assert_eq!(outcome(&agent, Action::Other("mcp__github__issue")), "allow");
        assert_eq!(outcome(&agent, Action::Other("mcp__github2__issue")), "ask");
        assert_eq!(outcome(&agent, Action::Other("Monitor")), "unknown-tool");
    }
}
