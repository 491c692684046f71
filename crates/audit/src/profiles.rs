//! Rules for profiles, and for the team as a whole.

use std::collections::BTreeMap;

use crewbook_folder::config::Config;
use crewbook_folder::finding::{Finding, Severity};
use crewbook_folder::front_matter::field_and_body;
use crewbook_folder::profile::{Profile, Tier};
use crewbook_folder::roster::{Roster, markdown_files};
use crewbook_folder::workflow::Team;
use crewbook_folder::{Project, text};
use crewbook_gate::Agent;

use crate::{Audit, Sheet};

const MAX_LINES: usize = 200;

pub(crate) fn one(sheet: &mut Sheet) {
    let (text, tools_line, tier_line) = (sheet.text, sheet.line_of("tools"), sheet.line_of("tier"));
    let lines = text.lines().count();
    let mut length = sheet.rule("kiss-length", "Cut it, or move what is how-to into a skill.");
    if lines > MAX_LINES {
        length(
            Severity::Amber,
            MAX_LINES + 1,
            format!("it has {lines} lines, and the limit is {MAX_LINES}"),
        );
    }
    drop(length);
    let parsed = Profile::parse(sheet.file, text);
    let mut unreadable =
        sheet.rule("unreadable-profile", "Correct it. Until then it is not on the team.");
    let profile = match parsed {
        Ok(profile) => profile,
        Err((line, message)) => return unreadable(Severity::Red, line, message),
    };
    drop(unreadable);

    let agent = Agent::from(&profile);
    let mut mistyped = sheet.rule("mistyped", "Correct it. As it is, it is ignored.");
    profile
        .doubts
        .iter()
        .cloned()
        .chain(agent.misspelt_tools().map(|message| (tools_line, message)))
        .for_each(|(line, message)| mistyped(Severity::Amber, line, message));
    drop(mistyped);
    let excess = Some(agent.excess()).filter(|excess| !excess.is_empty());
    let excess = excess.map(|tools| {
        format!("it lists {}, which the {} tier does not have", text::list(tools), agent.tier)
    });
    // With no tier written, a downloaded orchestrator is only narrowed, and breaks no rule.
    let severity = if profile.tier.is_some() { Severity::Red } else { Severity::Amber };
    excess.into_iter().for_each({
        let mut rule = sheet.rule("tools-beyond-tier", "Remove those tools, or raise the tier.");
        move |message| rule(severity, tools_line, message)
    });

    let is_hired = field_and_body(text, "hired").0.is_some();
    let has = |section: &&str| {
        profile
            .body
            .lines()
            .any(|line| line.starts_with('#') && text::slug(line) == text::slug(section))
    };
    let missing = [("a description", &profile.description), ("instructions", &profile.body)]
        .into_iter()
        .filter(|(_, text)| text.is_empty())
        .map(|(part, _)| part.to_owned());
    let missing: Vec<String> = missing
        .chain(
            Profile::SECTIONS
                .into_iter()
                .filter(|section| is_hired && !has(section))
                .map(|section| format!("the section {section}")),
        )
        .collect();
    let mut rule = sheet.rule("missing-section", "Add it.");
    missing.into_iter().for_each(|part| rule(Severity::Amber, 1, format!("it lacks {part}")));
    drop(rule);

    if profile.is_called(Profile::AUDITOR) {
        let mut rule = sheet.rule("auditor-independence", "Set `tier: auditor`.");
        if agent.tier != Tier::Auditor && (agent.can_write() || profile.tier.is_some()) {
            rule(
                Severity::Red,
                tier_line,
                format!("the auditor has the {} tier, and could change what it audits", agent.tier),
            );
        }
    }
}

pub(crate) fn team(Team { project, roster, .. }: Team, audit: &mut Audit) {
    for duplicate in &roster.duplicates {
        audit.findings.push(Finding::new(
            Severity::Red,
            "duplicate-name",
            (&duplicate.file, 1),
            duplicate.to_string(),
            "Only the first is on the team.",
        ));
    }
    if !roster.profiles.is_empty()
        && project.path(Project::CONFIG).exists()
        && roster.get(Profile::AUDITOR).is_none()
    {
        audit.findings.push(Finding::new(
            Severity::Amber,
            "auditor-independence",
            (Project::AGENTS, 1),
            "the team has no auditor",
            "`crewbook init` adds one.",
        ));
    }
    memories(project, roster, audit);
}

/// Those that the settings or a department count on.
pub(crate) fn vacancies(Team { project, roster, .. }: Team, config: &Config) -> Vec<Finding> {
    let vacancy = |file: &str, message: String, remedy| {
        Finding::new(Severity::Amber, "dead-reference", (file, 1), message, remedy)
    };
    let posts: Vec<_> = roster
        .profiles
        .iter()
        .filter_map(|profile| Some((Agent::from(profile).post()?, profile)))
        .collect();
    let headless = posts.iter().filter(|(post, _)| {
        !posts.iter().any(|(other, _)| other.is_head && other.department == post.department)
    });
    let mut findings: Vec<Finding> = headless
        .map(|(post, profile)| {
            vacancy(
                &profile.file,
                format!("the department {} has no head", post.department),
                "Give one of its agents `tier: full`.",
            )
        })
        .collect();
    let (learning, reviewer) = (&config.learning, config.departments.reviewer.as_str());
    let named = [
        Some(Profile::ORCHESTRATOR),
        learning.evaluation.then_some(learning.evaluator.as_str()),
        Some(reviewer).filter(|name| !["owner", "reviewer"].contains(&text::slug(name).as_str())),
    ];
    let missing = named
        .into_iter()
        .flatten()
        .filter(|name| project.path(Project::CONFIG).exists() && roster.get(name).is_none());
    findings.extend(missing.map(|name| {
        vacancy(
            Project::CONFIG,
            format!("there is no agent `{name}`"),
            "Correct the name, or add that agent.",
        )
    }));
    findings
}

fn memories(project: &Project, roster: &Roster, audit: &mut Audit) {
    // `writer.md`, `writer-old.md` and `writer/notes.md` are all the writer's.
    let mut memories: BTreeMap<Option<&String>, Vec<String>> = BTreeMap::new();
    for path in markdown_files(project, "crew/memory") {
        let name = text::slug(
            &path.strip_prefix("crew/memory").unwrap_or(&path).with_extension("").to_string_lossy(),
        );
        let starts =
            std::iter::successors(Some(name.as_str()), |name| Some(name.rsplit_once('-')?.0));
        let agent =
            starts.filter_map(|start| roster.get(start)).next().map(|profile| &profile.name);
        let file = path.display().to_string();
        audit.matrix.entry(file.clone()).or_default().push("kiss-memory");
        memories.entry(agent).or_default().extend((name != "team").then_some(file));
    }
    for (agent, files) in memories {
        let is_own = |file: &&String| {
            agent.is_some_and(|agent| {
                text::slug(file) == text::slug(&format!("crew/memory/{agent}.md"))
            })
        };
        let own = files.iter().find(is_own);
        for file in files.iter().filter(|file| Some(*file) != own) {
            let (severity, message) =
                agent.map_or((Severity::Green, "it is no agent's memory".to_owned()), |agent| {
                    (
                        Severity::Amber,
                        format!("{agent} has one memory file, and this one is never read"),
                    )
                });
            audit.findings.push(Finding::new(
                severity,
                "kiss-memory",
                (file, 1),
                message,
                "Move what still holds into crew/memory/NAME.md.",
            ));
        }
    }
}
