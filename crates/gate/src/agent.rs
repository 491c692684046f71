use crewbook_folder::journal::{Duty, Post, Terms};
use crewbook_folder::profile::{Profile, Tier};
use crewbook_folder::{PathSet, RelPath, text};

use crate::Tool;

/// A profile's permissions: its tier, narrowed by its `tools`, `disallowedTools` and `writes`.
#[derive(Debug, Clone)]
pub struct Agent {
    pub name: String,
    pub tier: Tier,
    pub(crate) department: Option<String>,
    pub(crate) writes: Option<PathSet>,
    /// The same, as written.
    pub(crate) write_globs: Vec<String>,
    /// `None` leaves the tier whole.
    listed: Option<Vec<Permit>>,
    barred: Vec<Permit>,
    duty: Option<Duty>,
    /// Its profile has no shell, and its duty lends it one for commands that only read.
    pub(crate) borrows_shell: bool,
    /// It works in the owner's own client, where work is handed on by starting a subagent.
    pub(crate) is_in_client: bool,
}

/// One entry of a tool list, such as `Bash(git diff:*)`.
#[derive(Debug, Clone)]
struct Permit {
    name: String,
    tools: Vec<Tool>,
    /// What stands in the brackets. With none, every use is meant.
    only: Option<Vec<String>>,
}

impl Permit {
    fn new(entry: &str) -> Self {
        let (name, only) =
            entry.split_once('(').map_or((entry, None), |(name, rest)| (name, Some(rest)));
        let only = only
            .map(|rest| rest.strip_suffix(')').unwrap_or(rest))
            .filter(|only| only.trim() != "*");
        Self {
            name: name.trim().to_owned(),
            tools: Tool::meant_by(name.trim()),
            only: only.map(|only| only.split(',').map(|item| item.trim().to_owned()).collect()),
        }
    }

    fn covers(&self, tool: Tool, fits: &impl Fn(&str) -> bool) -> bool {
        self.tools.contains(&tool)
            && self.only.as_ref().is_none_or(|only| only.iter().any(|o| fits(o)))
    }

    /// `mcp__server` and `mcp__server__*` both name all of a server's tools.
    fn names_mcp(&self, tool: &str) -> bool {
        let server = self.name.trim_end_matches('*').trim_end_matches("__");
        self.name == tool || (server.starts_with("mcp") && tool.starts_with(&format!("{server}__")))
    }
}

impl From<&Profile> for Agent {
    fn from(profile: &Profile) -> Self {
        let permits = |names: &Vec<String>| names.iter().map(|name| Permit::new(name)).collect();
        let everything = |names: &&Vec<String>| names.iter().any(|name| name == "*");
        let listed: Option<Vec<Permit>> =
            profile.tools.as_ref().filter(|n| !everything(n)).map(permits);
        let leads = profile.is_called(Profile::ORCHESTRATOR).then_some(Tier::Orchestrator);
        // Loading checks the globs. Were one invalid all the same, nothing would be writable.
        let globs = |globs: &Vec<String>| PathSet::new(globs).unwrap_or_default();
        Self {
            name: profile.name.clone(),
            tier: profile.tier.or(leads).unwrap_or_else(|| lowest_tier(listed.as_deref())),
            department: profile.department.as_deref().map(text::slug),
            writes: profile.writes.as_ref().map(globs),
            write_globs: profile.writes.clone().unwrap_or_default(),
            listed,
            barred: permits(&profile.disallowed_tools),
            duty: None,
            borrows_shell: false,
            is_in_client: false,
        }
    }
}

fn lowest_tier(listed: Option<&[Permit]>) -> Tier {
    let Some(listed) = listed else { return Tier::Standard };
    let any =
        |wanted: &[Tool]| listed.iter().flat_map(|p| &p.tools).any(|tool| wanted.contains(tool));
    if any(&[Tool::Delegate]) {
        Tier::Full
    } else if any(&[Tool::WebFetch, Tool::WebSearch]) {
        Tier::Standard
    } else if any(&[Tool::Write, Tool::Edit, Tool::Bash]) {
        Tier::Restricted
    } else {
        Tier::ReadMostly
    }
}

impl Agent {
    /// The same agent in the owner's own client.
    #[must_use]
    pub fn in_client(self) -> Self {
        Self { is_in_client: true, ..self }
    }

    /// Narrows the agent to what a plan has set for its task.
    pub fn keep_to(&mut self, terms: &Terms) {
        if terms.read_only && matches!(self.tier, Tier::Full | Tier::Standard | Tier::Restricted) {
            self.tier = Tier::ReadMostly;
        }
        self.duty = terms.duty;
        // Such commands show no more than `Read` does, unless the profile keeps files from that.
        let reads_all = self.has(Tool::Read) && !self.reads_selectively();
        if self.duty == Some(Duty::Answer)
            && self.tier == Tier::ReadMostly
            && reads_all
            && let Some(listed) = &mut self.listed
            && !listed.iter().any(|permit| permit.tools.contains(&Tool::Bash))
        {
            listed.push(Permit::new(Tool::Bash.name()));
            self.borrows_shell = true;
        }
    }

    /// The globs of its profile's `writes`, if that has any.
    pub fn writes(&self) -> Option<&[String]> {
        self.writes.as_ref().map(|_| &self.write_globs[..])
    }

    pub fn duty(&self) -> Option<Duty> {
        self.duty
    }

    /// Whether the agent can use the tool for anything at all.
    pub fn has(&self, tool: Tool) -> bool {
        let barred = self.barred.iter().any(|permit| permit.covers(tool, &|_| false));
        if matches!(tool, Tool::ProposeChange | Tool::Brief) {
            return self.tier_has(tool) && (tool != Tool::Brief || self.has(Tool::Read));
        }
        tool.is_for_reporting() || (self.tier_has(tool) && !barred && self.lists(tool, &|_| true))
    }

    pub fn post(&self) -> Option<Post> {
        Some(Post { department: self.department.clone()?, is_head: self.tier == Tier::Full })
    }

    /// What this agent may do that `earlier` may not.
    pub fn gains_over(&self, earlier: &Self) -> Vec<String> {
        let is_wider = |tool: &Tool| {
            self.has(*tool)
                && (!earlier.has(*tool)
                    || (earlier.narrows(*tool) && self.scope_of(*tool) != earlier.scope_of(*tool)))
        };
        let mut gains: Vec<String> =
            Tool::ALL.into_iter().filter(is_wider).map(|tool| tool.to_string()).collect();
        let writes_freely = |agent: &Self| agent.can_write() && agent.tier != Tier::ReadMostly;
        gains.extend(
            (writes_freely(self) && !writes_freely(earlier))
                .then(|| "writing outside its outputs".to_owned()),
        );
        let servers =
            self.listed.iter().flatten().filter(|permit| {
                permit.name.starts_with("mcp__") && !earlier.names_mcp(&permit.name)
            });
        gains.into_iter().chain(servers.map(|permit| permit.name.clone())).collect()
    }

    fn narrows(&self, tool: Tool) -> bool {
        !self.scope_of(tool).is_empty()
    }

    fn scope_of(&self, tool: Tool) -> Vec<&String> {
        self.listed
            .iter()
            .flatten()
            .chain(&self.barred)
            .filter(|permit| permit.tools.contains(&tool))
            .flat_map(|permit| permit.only.iter().flatten())
            .collect()
    }

    /// The tools that its profile lists and its tier does not have.
    pub fn excess(&self) -> Vec<Tool> {
        let listed = self
            .listed
            .iter()
            .flatten()
            .filter(|permit| !permit.tools.iter().any(|tool| self.tier_has(*tool)));
        listed.filter_map(|permit| permit.tools.first().copied()).collect()
    }

    /// A message for each tool in its list that is unknown, and one letter from a known one.
    pub fn misspelt_tools(&self) -> impl Iterator<Item = String> {
        self.listed.iter().flatten().filter(|permit| permit.tools.is_empty()).filter_map(
            |Permit { name, .. }| {
                let meant = Tool::ALL.into_iter().find(|tool| text::is_typo(name, tool.name()))?;
                Some(format!("`{name}` is not a tool: did you mean `{meant}`?"))
            },
        )
    }

    /// Whether the agent can create or change a file.
    pub fn can_write(&self) -> bool {
        let by_shell = self.has(Tool::Bash) && self.tier != Tier::ReadMostly;
        self.has(Tool::Write) || self.has(Tool::Edit) || by_shell
    }

    pub(crate) fn tier_has(&self, tool: Tool) -> bool {
        use Tier::*;
        match tool {
            Tool::Read
            | Tool::Search
            | Tool::Propose
            | Tool::Progress
            | Tool::AskOwner
            | Tool::Finish => true,
            Tool::ProposeChange => {
                crewbook_folder::text::slug(&self.name) == Profile::ADMINISTRATOR
            }
            Tool::Glob | Tool::Grep | Tool::Skill | Tool::Brief => self.tier != Orchestrator,
            Tool::Write | Tool::Edit | Tool::Bash => !matches!(self.tier, Orchestrator | Auditor),
            Tool::WebFetch | Tool::WebSearch => matches!(self.tier, Full | Standard),
            Tool::Delegate => matches!(self.tier, Full | Orchestrator),
        }
    }

    /// Whether the profile's brackets admit a use. `fits` holds one pattern against that use.
    pub(crate) fn admits(&self, tool: Tool, fits: impl Fn(&str) -> bool) -> bool {
        self.lists(tool, &fits) && !self.barred.iter().any(|permit| permit.covers(tool, &fits))
    }

    fn lists(&self, tool: Tool, fits: &impl Fn(&str) -> bool) -> bool {
        let Some(listed) = &self.listed else { return true };
        // An orchestrator that forgot to list it would be able to do nothing.
        let implied = (self.tier, tool) == (Tier::Orchestrator, Tool::Delegate)
            && !listed.iter().any(|permit| permit.tools.contains(&tool));
        implied || listed.iter().any(|permit| permit.covers(tool, fits))
    }

    /// Whether to offer an MCP tool. As in Claude Code, a profile with no list is offered them all.
    pub fn is_offered(&self, tool: &str) -> bool {
        (self.names_mcp(tool) || self.is_open_handed()) && !self.bars_mcp(tool)
    }

    /// Whether any tool of this MCP server could be offered.
    pub fn wants_server(&self, server: &str) -> bool {
        let start = format!("mcp__{server}__");
        self.is_offered(&start)
            || self.listed.iter().flatten().any(|permit| permit.name.starts_with(&start))
    }

    fn is_open_handed(&self) -> bool {
        self.listed.is_none() && matches!(self.tier, Tier::Full | Tier::Standard | Tier::Restricted)
    }

    /// Whether the profile's brackets let the agent read this file.
    pub fn may_see(&self, path: &RelPath) -> bool {
        !self.reads_selectively() || self.admits(Tool::Read, crate::policy::matches_glob(path))
    }

    /// Whether the profile keeps some files from the tools that read.
    pub fn reads_selectively(&self) -> bool {
        let reads = |permit: &&Permit| {
            permit.tools.iter().any(|tool| matches!(tool, Tool::Read | Tool::Glob | Tool::Grep))
        };
        self.listed
            .iter()
            .flatten()
            .chain(&self.barred)
            .filter(reads)
            .any(|permit| permit.only.is_some())
    }

    pub(crate) fn names_mcp(&self, tool: &str) -> bool {
        self.listed.iter().flatten().any(|permit| permit.names_mcp(tool))
    }

    pub(crate) fn bars_mcp(&self, tool: &str) -> bool {
        self.barred.iter().any(|permit| permit.names_mcp(tool))
    }
}
