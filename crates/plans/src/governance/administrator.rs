//! What becomes of a change that the administrator proposes. It is refused, or pushed back, or goes to
//! the owner with its backup and any concern.

use std::fs;

use crewbook_audit::Audit;
use crewbook_folder::change::{Change, Version};
use crewbook_folder::config::Config;
use crewbook_folder::finding::{Finding, Severity, WAIVERS};
use crewbook_folder::profile::{Profile, Tier};
use crewbook_folder::proposal::Revision;
use crewbook_folder::{Error, PathSet, Project, Protection, Replacement, Result, text};
use crewbook_gate::{Agent, Refusal};
use crewbook_team::{OpenProject, revisions};
use serde::Deserialize;
use serde_json::Value;

use super::rails;
pub use crate::deprecated::administrator::*;

/// How many files of a sweep go in one proposal.
const BATCH: usize = 10;

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct AdminRequest {
    #[serde(alias = "file", alias = "path")]
    pub file_path: String,
    old_string: Option<String>,
    new_string: String,
    content: Option<String>,
    delete: bool,
    pub dry_run: bool,
    pub reason: String,
    concern: String,
}

#[derive(Debug, PartialEq)]
pub struct Hook {
    pub event: String,
    pub matcher: String,
    pub command: String,
}

/// The hooks in a client's settings. One that is malformed has no command.
pub fn hooks_in(settings: &Value) -> Vec<Hook> {
    let mut hooks = Vec::new();
    for (event, groups) in settings["hooks"].as_object().into_iter().flatten() {
        for group in groups.as_array().map_or(std::slice::from_ref(groups), Vec::as_slice) {
            let hook = |hook: &Value| {
                let command = hook["command"]
                    .as_str()
                    .filter(|_| hook["type"] == "command" && groups.is_array())
                    .unwrap_or_default()
                    .to_owned();
                Hook {
                    event: event.clone(),
                    matcher: group["matcher"].as_str().unwrap_or_default().to_owned(),
                    command,
                }
            };
            let listed = group["hooks"].as_array().map_or(&[Value::Null][..], Vec::as_slice);
            hooks.extend(
                listed
                    .iter()
                    .filter(|hook| {
                        !["prompt", "agent", "http"].iter().any(|kind| hook["type"] == *kind)
                    })
                    .map(hook),
            );
        }
    }
    hooks
}

fn refuse(why: String) -> Refusal {
    Refusal::new("administrator", why, "Report that. Only the owner can do it, by hand.")
}

fn push_back(why: impl Into<String>) -> Refusal {
    Refusal::new(
        "push-back",
        why,
        "Propose something else, or report why the request cannot be met.",
    )
}

impl AdminRequest {
    pub fn is_sweep(&self) -> bool {
        self.file_path.contains(['*', '{'])
    }

    /// Names a sweep, whether or not it is a dry run.
    pub fn signature(&self) -> String {
        format!(
            "sweep {}",
            crewbook_folder::Hash::of(format!(
                "{:?}",
                (&self.file_path, &self.old_string, &self.new_string)
            ))
        )
    }

    /// One revision for each batch. `findings` are those that the owner has approved for this task.
    /// An edit goes on top of `draft`, which is what the task has already proposed for the file.
    pub fn review(
        &self,
        opened: &OpenProject,
        findings: &[Finding],
        draft: Option<Version>,
    ) -> Result<Vec<Revision>, Refusal> {
        if self.reason.trim().is_empty() {
            return Err(push_back("a change needs a reason"));
        }
        let changes =
            self.changes(opened.project(), draft).map_err(|error| push_back(error.to_string()))?;
        let revision = |changes: &[Change]| {
            let (mut review, mut lowered) = (Vec::new(), Vec::new());
            for change in changes {
                let cited = findings.iter().filter(|finding| finding.file == change.path.as_str());
                let [old, new] = [change.before, change.after]
                    .map(|version| revisions::text_of(opened.project(), version));
                let rails = rails::lowered(opened.team(), change.path.as_str(), &old, &new);
                boundaries(opened, change, [&old, &new], cited.count() > 0, &rails)?;
                revisions::validate(opened, std::slice::from_ref(change))
                    .map_err(|error| push_back(error.message))?;
                review.extend(conflicts(opened, change, [&old, &new])?);
                lowered.extend(rails);
            }
            review.extend(
                findings
                    .iter()
                    .map(|finding| format!("For the finding {}: {}", finding.id, finding.message)),
            );
            review.extend(
                (!self.concern.trim().is_empty())
                    .then(|| format!("Concern: {}", text::headline(&self.concern, 500))),
            );
            review.extend(
                changes
                    .iter()
                    .any(|change| change.before.is_some())
                    .then(|| "It is valid, and what it replaces is backed up first.".to_owned()),
            );
            let title = format!("Change {}", text::list(changes.iter().map(|change| &change.path)));
            Ok(Revision {
                label: "proposal".to_owned(),
                title,
                changes: changes.to_vec(),
                review,
                rails: lowered,
                is_awaited: false,
            })
        };
        changes.chunks(BATCH).map(revision).collect()
    }

    fn changes(&self, project: &Project, draft: Option<Version>) -> Result<Vec<Change>> {
        let read = |file: &str| {
            let inside = project
                .locate(file)
                .filter(|inside| project.read_text(inside).is_ok_and(|text| text.is_some()));
            inside.and_then(|inside| fs::read(project.path(inside)).ok()).ok_or_else(|| {
                Error::failed(format!("{file} does not exist, or is not a small text file"))
            })
        };
        let edit = self.old_string.clone().map(|old_string| Replacement {
            old_string,
            new_string: self.new_string.clone(),
            replace_all: self.is_sweep(),
        });
        let file = self.file_path.trim();
        if !self.is_sweep()
            && project
                .locate(file)
                .is_none_or(|inside| inside.protection() != Some(Protection::Governed))
        {
            return Err(Error::failed(format!("{file} is not a governed file of this project")));
        }
        let mut changes = match (edit, &self.content, self.delete) {
            (Some(edit), None, false) if self.is_sweep() => {
                let files = PathSet::new(&[file])?;
                let holds = |bytes: &Vec<u8>| {
                    text::decode(bytes).is_some_and(|page| page.contains(&edit.old_string))
                };
                let matched = crewbook_audit::governed(project)
                    .into_iter()
                    .filter(|file| files.matches(file))
                    .filter_map(|file| Some((read(&file).ok().filter(holds)?, file)));
                matched
                    .map(|(old, file)| revisions::change(project, &file, Some(&edit.apply(&old)?)))
                    .collect::<Result<_>>()?
            }
            (Some(edit), None, false) => {
                let old =
                    draft.and_then(|draft| draft.bytes(project)).map_or_else(|| read(file), Ok)?;
                vec![revisions::change(project, file, Some(&edit.apply(&old)?))?]
            }
            (None, Some(content), false) if !self.is_sweep() => {
                vec![revisions::change(project, file, Some(content.as_bytes()))?]
            }
            (None, None, true) if !self.is_sweep() => vec![revisions::change(project, file, None)?],
            _ => {
                return Err(Error::failed(
                    "give old_string and new_string, or content, or delete. A sweep can only replace",
                ));
            }
        };
        changes.retain(|change| change.before != change.after);
        changes.dedup_by(|a, b| a.path == b.path);
        for change in changes.iter_mut().filter(|change| {
            change.before.is_none()
                && self.content.as_ref().is_some_and(|content| content.starts_with("#!"))
        }) {
            change.after = change
                .after
                .and_then(Version::blob)
                .map(|blob| Version::File { blob, mode: 0o755 });
        }
        if changes.is_empty() {
            Err(Error::failed(format!("nothing in {file} matches, or would change")))
        } else {
            Ok(changes)
        }
    }
}

/// What the administrator may never do.
fn boundaries(
    opened: &OpenProject,
    change: &Change,
    [old, new]: [&str; 2],
    is_cited: bool,
    rails: &[String],
) -> Result<(), Refusal> {
    let file = change.path.as_str();
    let lower = file.to_lowercase();
    if change.path.protection() != Some(Protection::Governed) {
        return Err(refuse(format!("{file} is not a governed file")));
    }
    if change.before.is_some_and(|before| before.bytes(opened.project()).is_none()) {
        return Err(refuse(format!(
            "no backup of {file} can be made, so this could not be undone"
        )));
    }
    if lower == WAIVERS || lower == format!("crew/memory/{}.md", Profile::AUDITOR) {
        return Err(refuse(format!("{file} belongs to the auditor's independence")));
    }
    if ["crew/memory/", "crew/playbooks/", "crew/rubrics/"]
        .iter()
        .any(|folder| lower.starts_with(folder))
        && !is_cited
    {
        return Err(refuse(format!("{file} holds other agents' operating rules")));
    }
    if !lower.starts_with(Project::AGENTS) {
        return Ok(());
    }
    let [before, after] = [old, new].map(|page| Profile::parse(file, page).ok());
    let audits = |profile: &Profile| {
        profile.is_called(Profile::AUDITOR) || Agent::from(profile).tier == Tier::Auditor
    };
    match (before, after) {
        (Some(before), _) if audits(&before) => Err(refuse(
            "the auditor is independent, and its profile is the owner's alone".to_owned(),
        )),
        _ if change.before.is_none() || change.after.is_none() => Err(refuse(
            "agents join and leave only through `crewbook agents hire` and `retire`".to_owned(),
        )),
        (Some(before), _) if before.is_called(Profile::ADMINISTRATOR) && !rails.is_empty() => {
            Err(refuse("no agent may widen its own permissions".to_owned()))
        }
        (Some(before), Some(after)) if before.name != after.name => {
            Err(refuse("a new name would be a new agent".to_owned()))
        }
        (Some(before), Some(after))
            if before.body != after.body
                && !is_cited
                && !before.is_called(Profile::ADMINISTRATOR)
                && !only_paths_differ(&before.body, &after.body) =>
        {
            Err(refuse(format!("this changes the operating rules of {}", before.name)))
        }
        _ => Ok(()),
    }
}

/// A folder that has moved changes no rule.
fn only_paths_differ(old: &str, new: &str) -> bool {
    let words = |page: &str| {
        page.split_whitespace()
            .map(|word| if word.contains('/') { String::new() } else { word.to_owned() })
            .collect::<Vec<_>>()
    };
    words(old) == words(new)
}

/// A rule that the change would break pushes it back. What was wrong before is logged as a concern.
pub(super) fn conflicts(
    opened: &OpenProject,
    change: &Change,
    [old, new]: [&str; 2],
) -> Result<Vec<String>, Refusal> {
    let file = change.path.as_str();
    if let Some(config) = (file == Project::CONFIG).then(|| Config::parse(new).ok()).flatten()
        && let Some(rule) = config.shell.allow.iter().find(|rule| config.shell.deny.contains(rule))
    {
        return Err(push_back(format!("`{rule}` would be both allowed and denied")));
    }
    let audit = |version: Option<Version>, page| {
        version.map(|_| Audit::of_text(opened.team(), file, page)).unwrap_or_default()
    };
    let (known, mut concerns) = (audit(change.before, old), Vec::new());
    for finding in audit(change.after, new) {
        if finding.severity != Severity::Green
            && finding.rule != "hooks-off"
            && known.iter().all(|known| known.id != finding.id)
        {
            return Err(push_back(format!(
                "it conflicts with the rule {}: {file}:{}: {}",
                finding.rule, finding.line, finding.message
            )));
        }
        concerns.push(format!("Concern: {file}:{}: {}", finding.line, finding.message));
    }
    concerns.truncate(5);
    Ok(concerns)
}
