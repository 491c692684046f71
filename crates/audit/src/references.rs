//! What a page points to.

use std::collections::HashSet;
use std::path::Path;

use crewbook_folder::finding::Severity;
use crewbook_folder::profile::Profile;
use crewbook_folder::{Project, pattern, skill, text};

use crate::Sheet;

/// `outputs` are files that need not exist yet.
pub(crate) fn dead(sheet: &mut Sheet, outputs: &[String]) {
    let Sheet { team, file, text: page, .. } = *sheet;
    let (is_workflow, beside) =
        (file.starts_with(Project::WORKFLOWS), Path::new(file).parent().unwrap_or(Path::new("")));
    let exists = |path: &str| {
        [Path::new(""), beside].iter().any(|folder| team.project.path(folder.join(path)).exists())
            || outputs.iter().any(|output| output.starts_with(path))
    };
    let (mut skills, mut agents, mut paths) = (Vec::new(), Vec::new(), Vec::new());
    if let Some(profile) =
        file.starts_with(Project::AGENTS).then(|| Profile::parse(file, page).ok()).flatten()
    {
        skills.extend(profile.skills.into_iter().map(|name| (sheet.line_of("skills"), name)));
        let delegates = profile.tools.iter().flatten().filter_map(|tool| {
            tool.strip_prefix("Agent(").or(tool.strip_prefix("Task("))?.strip_suffix(')')
        });
        agents.extend(
            delegates
                .flat_map(|names| names.split(','))
                .map(|name| (sheet.line_of("tools"), name.trim().to_owned()))
                .filter(|(_, name)| name != "*"),
        );
    }
    for (number, line) in text::prose(page).filter(|(_, line)| line.contains(['/', '`', '@', '(']))
    {
        let first = |found: regex::Captures| {
            found.iter().skip(1).flatten().next().map(|name| (number, name.as_str().to_owned()))
        };
        skills.extend(
            pattern!(
                r"(?i:loads?|use|invoke|run|follow) (?:the )?(?:skill )?`?/([a-z][a-z0-9-]+)",
                r"(?:[\s`,;]|\.\s|\.?$)|[\s`]/([a-z][a-z0-9-]+)`? skill",
                r"|`([a-z][a-z0-9-]+)` skill|[Ss]kill `([a-z][a-z0-9-]+)`"
            )
            .captures_iter(line)
            .filter_map(first),
        );
        agents.extend(
            pattern!(
                r"`([a-z][a-z0-9-]+)` (?:sub)?agent(?-u:\b)|[Aa]gent `([a-z][a-z0-9-]+)`",
                r"|(?:[Dd]elegate|[Hh]and|[Ee]scalate)[a-z]*(?: [A-Za-z]+){0,2} to ",
                r"(?:the )?[`@]([a-z][a-z0-9-]+)|@agent-([a-z0-9-]+)"
            )
            .captures_iter(line)
            .filter_map(first),
        );
        for found in pattern!(
            r"`([^`]+)`|\]\(<?([^)#>]+)[^)]*\)",
            r"|(?:^|[\s(@])((?:\.claude|crew)/[^\s`]*[^\s`.,;:)]",
            r"|[A-Za-z0-9_-]+(?:/[A-Za-z0-9_.-]+)+\.md(?-u:\b))"
        )
        .captures_iter(line)
        {
            // What the page has someone create is not there yet. The last verb before it counts.
            let verbs = pattern!(
                r"(?i-u)\b(?:(writ|creat|sav|output|generat|stor|append|produc|e\.g|example",
                r"|such as)|(?:reads?|follow|consult|against|see)\b)"
            );
            let verb = verbs.captures_iter(&line[..found.get_match().start()]).last();
            let is_made = !is_workflow && verb.as_ref().is_some_and(|verb| verb.get(1).is_some());
            // A bare name could be any folder's, unless it is a page that is to be read.
            let is_page = |path: &str| {
                verb.is_some() && !is_workflow && pattern!(r"^[\w-]+\.md$").is_match(path)
            };
            let is_link = found.get(2).is_some();
            paths.extend(
                first(found)
                    .map(|(number, path)| (number, path.replace("%20", " ")))
                    .filter(|(_, path)| !is_made && names_a_place(path, is_link || is_page(path))),
            );
        }
    }
    let is_command = |name: &str| {
        team.project.path(format!(".claude/commands/{name}.md")).exists()
            || ["compact", "clear", "help", "init", "review", "agents", "hooks", "tmp"]
                .contains(&name)
    };
    let mut rule = sheet.rule("dead-reference", "Correct it, or remove it.");
    for (line, name) in skills
        .into_iter()
        .filter(|(_, name)| skill::find(team.skills, name).is_none() && !is_command(name))
    {
        rule(Severity::Amber, line, format!("there is no skill `{name}`"));
    }
    for (line, name) in agents.into_iter().filter(|(_, name)| team.roster.get(name).is_none()) {
        rule(Severity::Amber, line, format!("there is no agent `{name}`"));
    }
    let mut seen = HashSet::new();
    for (line, path) in paths
        .into_iter()
        .filter(|(_, path)| seen.insert(path.clone()) && !exists(path.trim_start_matches("./")))
    {
        rule(Severity::Amber, line, format!("{path} does not exist"));
    }
}

/// One file or folder of the project, and not a pattern, a command or an address.
fn names_a_place(path: &str, may_be_bare: bool) -> bool {
    let is_generated = ["crew/BOARD.md", "crew/INDEX.md", "crew/inbox", "crew/sessions", "crew/."]
        .iter()
        .any(|start| path.starts_with(start));
    let has_shape = path.ends_with('/')
        || pattern!(r"\.[A-Za-z]{1,5}$").is_match(path)
        || path.starts_with("crew/")
        || path.starts_with(".claude/");
    has_shape
        && (may_be_bare || path.contains('/'))
        && !is_generated
        && !pattern!(
            r"^[/~@-]|[\[\]{}<>*$:=|(),…]|\.\.\.|NAME|^[a-z0-9]+ |^path/to/",
            r"|^[\w-]+\.(?:com|org|io|net|js)/|/\.\w{1,3}$"
        )
        .is_match(path)
}

pub(crate) fn absolute(sheet: &mut Sheet) {
    let page = sheet.text;
    let mut prose = text::prose(page).map(|(number, _)| number).peekable();
    let mut rule = sheet.rule("absolute-path", "Start the path at the project's top.");
    for (number, line) in (1..).zip(page.lines()) {
        let is_prose = prose.next_if_eq(&number).is_some();
        let found = pattern!(
            r#"(?:^|[\s`'"(=<@“*_\[:|]|file://)"#,
            r#"((?:~[a-z]*|\$HOME|\$\{HOME\}|%USERPROFILE%|[A-Za-z]:"#,
            r#"|/(?:home|Users|root|opt|var|mnt|srv|usr/local|tmp|Volumes|work"#,
            r#"|workspace))[/\\][^\s`'")>”*|\]]+)"#
        )
        .captures_iter(line);
        // A command may need one, but not for the team's own files.
        for found in found
            .filter(|found| is_prose || found[1].contains(".claude") || found[1].contains("/crew/"))
        {
            rule(
                Severity::Amber,
                number,
                format!("{} holds only on one machine", found[1].trim_end_matches(['.', ','])),
            );
        }
    }
}
