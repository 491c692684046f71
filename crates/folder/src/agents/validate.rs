//! Whether a governed file would still be read after a change.

use std::collections::BTreeMap;

use crate::config::Config;
use crate::front_matter::MarkdownFile;
use crate::profile::Profile;
use crate::rubric::{self, Rubric};
use crate::workflow::{self, Severity, Team};
use crate::{Error, Project, RelPath, Result, text};

/// `old` is what the file holds now. A heading that was already out of order may stay so.
pub fn file(team: Team, path: &RelPath, old: &str, new: &[u8]) -> Result<()> {
    let invalid = |why: String| Error::usage(format!("{path} would be invalid: {why}"));
    let at = |(line, why): (usize, String)| invalid(format!("line {line}: {why}"));
    let new = text::decode(new).ok_or_else(|| invalid("it is not text".to_owned()))?;
    let is_below = |folder: &str| path.as_str().starts_with(&format!("{folder}/"));
    match path.name().rsplit('.').next().unwrap_or_default().to_lowercase().as_str() {
        "json" => serde_json::from_str::<serde_json::Value>(&new)
            .map(drop)
            .map_err(|error| invalid(error.to_string())),
        "yaml" | "yml" => serde_saphyr::from_str::<serde_json::Value>(&new)
            .map(drop)
            .map_err(|error| invalid(text::headline(&error.to_string(), 300))),
        "toml" if path.as_str() == Project::CONFIG => {
            Config::parse(&new).map(drop).map_err(|error| invalid(error.message))
        }
        "toml" if is_below(rubric::FOLDER) => Rubric::parse(&new).map(drop).map_err(invalid),
        "toml" => toml::from_str::<toml::Table>(&new)
            .map(drop)
            .map_err(|error| invalid(error.message().to_owned())),
        "md" => {
            if is_below(Project::AGENTS) {
                Profile::parse(path.as_str(), &new).map_err(at)?;
            } else if is_below(Project::SKILLS) && (new.starts_with("---") || new.trim().is_empty())
            {
                MarkdownFile::parse(&new).map_err(at)?;
            } else if is_below(Project::WORKFLOWS) {
                let problems =
                    workflow::WorkflowFile::read(team, path.as_ref(), &new, &BTreeMap::new())
                        .problems;
                problems
                    .into_iter()
                    .find(|problem| problem.severity == Severity::Error)
                    .map_or(Ok(()), |problem| Err(at((problem.line, problem.message))))?;
            }
            let known: Vec<&str> = leaps(old).map(|(_, heading)| heading).collect();
            leaps(&new)
                .find(|(_, heading)| !known.contains(heading))
                .map_or(Ok(()), |(line, heading)| {
                    Err(at((line, format!("`{heading}` skips a level of headings"))))
                })
        }
        _ => Ok(()),
    }
}

/// The headings that are more than one level below the last.
fn leaps(page: &str) -> impl Iterator<Item = (usize, &str)> {
    let mut last = usize::MAX - 1;
    text::prose(page).filter(move |(_, line)| {
        let level = line.bytes().take_while(|byte| *byte == b'#').count();
        level > 0
            && line[level..].starts_with(' ')
            && level > std::mem::replace(&mut last, level) + 1
    })
}
