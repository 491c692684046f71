//! What an audit finds, and what the owner has waived.

use std::fmt;

use serde::{Deserialize, Serialize};
use toml_edit::{DocumentMut, Item, TableLike, Value};

use crate::{Error, Hash, Id, Project, RelPath, Result, pattern, text};

pub const WAIVERS: &str = "crew/waivers.toml";

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// Work by what it concerns is stopped.
    Red,
    Amber,
    /// A recommendation.
    Green,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    /// It stays the same while the fault does, also if its line moves.
    pub id: Id,
    pub severity: Severity,
    pub rule: String,
    pub file: String,
    pub line: usize,
    pub message: String,
    pub remedy: String,
    /// For an agent's finding, which no rule can repeat: the content of the file that it is about.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub basis: Option<Hash>,
}

/// It goes straight to the owner.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Report {
    pub title: String,
    /// The worst first.
    pub findings: Vec<Finding>,
    pub notes: String,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Waivers {
    pub waived: Vec<Waiver>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Waiver {
    pub id: Id,
    #[serde(default)]
    pub finding: String,
    pub reason: String,
}

impl Finding {
    pub fn new(
        severity: Severity,
        rule: &str,
        (file, line): (&str, usize),
        message: impl Into<String>,
        remedy: impl Into<String>,
    ) -> Self {
        let message = message.into();
        // A count or a position may change while the fault stays.
        let lasting = pattern!(r"\b(?:line|column) \d+|\d+ lines|: \d+$").replace_all(&message, "");
        let id = Id::derived(&format!("{rule}\n{file}\n{lasting}"));
        Self {
            id,
            severity,
            rule: rule.to_owned(),
            file: file.to_owned(),
            line,
            message,
            remedy: remedy.into(),
            basis: None,
        }
    }

    /// The findings in an auditor's report, and the rest. It is asked for lines of the form
    /// `RED | broken | FILE:LINE | what | remedy`, but a looser one must not be lost.
    pub fn read_all(project: &Project, report: &str) -> (Vec<Self>, String) {
        let (mut findings, mut rest) = (Vec::new(), Vec::new());
        for line in report.lines() {
            match Self::read(project, line) {
                Some(finding) => findings.push(finding),
                None => rest.push(line),
            }
        }
        (findings, rest.join("\n").trim().to_owned())
    }

    fn read(project: &Project, line: &str) -> Option<Self> {
        let start =
            pattern!(r"(?i)^[\W\d]*(red|amber|green)[*`\]]*\s*[|:—–-]\s*(.*)").captures(line)?;
        let claimed: Severity = serde_json::from_value(start[1].to_lowercase().into()).ok()?;
        let said = start[2].trim_end_matches(['|', ' ']);
        let cells: Vec<&str> =
            said.splitn(4, '|').map(|cell| cell.trim_matches([' ', '*', '`'])).collect();
        let (kind, place, message, remedy) = match cells[..] {
            [kind, place, message, remedy] => (kind, place, message, remedy),
            [kind, place, message] => (kind, place, message, ""),
            _ => (
                "broken",
                said.split(' ').find(|word| place_of(project, word).2.is_some())?,
                said,
                "",
            ),
        };
        let (file, line, inside) = place_of(project, place);
        // Only a broken rule, in a file that exists, can stop work.
        let (rule, worst) = match text::slug(kind).as_str() {
            "broken" => {
                ("broken-rule", if inside.is_some() { Severity::Red } else { Severity::Amber })
            }
            "style" => ("style", Severity::Green),
            _ => ("unclear-rule", Severity::Amber),
        };
        let file = inside.map_or(file.to_owned(), |inside| inside.to_string());
        Some(Self {
            basis: Some(basis_of(project, &file)),
            ..Self::new(claimed.max(worst), rule, (&file, line), message, remedy)
        })
    }

    /// Whether an agent's finding is about what its file still holds.
    pub fn stands(&self, project: &Project) -> bool {
        self.basis == Some(basis_of(project, &self.file))
    }
}

/// The file and the line that `place` names, and where that file is if it exists.
fn place_of<'a>(project: &Project, place: &'a str) -> (&'a str, usize, Option<RelPath>) {
    let place = place.trim_matches(['`', '*', ',', '(', ')']).trim_end_matches(['.', ':']);
    let numbered = pattern!(r"(?i)^(.+?)`?(?::|#L|,? \(?lines? )(\d{1,9})").captures(place);
    let (file, line) = numbered
        .and_then(|found| Some((found.get(1)?.as_str(), found[2].parse().ok()?)))
        .unwrap_or((place, 1));
    let inside = [".", Project::AGENTS, "crew", Project::WORKFLOWS]
        .iter()
        .filter_map(|folder| project.locate(std::path::Path::new(folder).join(file)))
        .find(|inside| project.path(inside).is_file());
    (file, line, inside)
}

fn basis_of(project: &Project, file: &str) -> Hash {
    Hash::of(
        project.locate(file).and_then(|inside| project.read_text(inside).ok()?).unwrap_or_default(),
    )
}

impl Waivers {
    pub fn load(project: &Project) -> Result<Self> {
        let invalid = |error: toml::de::Error| {
            Error::failed(format!("{WAIVERS}: {}", error.message()))
                .hint("Each [[waived]] needs an `id` and a `reason`.")
                .caused_by(error)
        };
        toml::from_str(&project.read_text(WAIVERS)?.unwrap_or_default()).map_err(invalid)
    }

    pub fn cover(&self, finding: &Finding) -> bool {
        self.waived.iter().any(|waiver| waiver.id == finding.id)
    }

    /// What to add to the file.
    pub fn entry(finding: &Finding, reason: &str) -> String {
        let waiver = Waiver {
            id: finding.id,
            finding: format!("{}: {}", finding.file, finding.message),
            reason: reason.to_owned(),
        };
        toml::to_string(&Self { waived: vec![waiver] }).unwrap_or_default()
    }

    /// `page` without the waivers of finding `id`. The others keep their comments and layout.
    pub fn page_without(page: &str, id: Id) -> Result<String> {
        let mut document: DocumentMut =
            page.parse().map_err(|error| Error::failed(format!("{WAIVERS}: {error}")))?;
        let stays = |waiver: &dyn TableLike| {
            waiver.get("id").and_then(Item::as_str).and_then(|id| id.parse().ok()) != Some(id)
        };
        match document.get_mut("waived") {
            Some(Item::ArrayOfTables(waivers)) => waivers.retain(|waiver| stays(waiver)),
            Some(Item::Value(Value::Array(waivers))) => {
                waivers.retain(|waiver| waiver.as_inline_table().is_none_or(|it| stays(it)));
            }
            _ => {}
        }
        Ok(document.to_string())
    }
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(["RED", "AMBER", "GREEN"][*self as usize])
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { id, severity, rule, file, line, message, remedy, .. } = self;
        write!(
            f,
            "{severity} {id} [{rule}] {file}:{line}: {}. {remedy}",
            message.trim_end_matches('.')
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_waiver_goes_and_the_rest_of_the_page_stays() {
        let without =
            |page: &str| Waivers::page_without(page, "00000000".parse().unwrap()).unwrap();
        let kept = "# Agreed in May\n[[waived]]\nid = '11111111'\nreason = 'Known' # Mine\n";
        assert_eq!(without(&format!("{kept}\n[[waived]]\nid = '00000000'\nreason = 'x'\n")), kept);
        assert_eq!(without("waived = [{ id = '00000000', reason = 'x' }]\n"), "waived = []\n");
    }

    #[test]
    fn a_red_finding_survives_a_loose_form() {
        let folder = tempfile::tempdir().unwrap();
        let project = Project::at(folder.path()).unwrap();
        std::fs::create_dir_all(project.path(Project::AGENTS)).unwrap();
        std::fs::write(project.path(".claude/agents/coder.md"), "").unwrap();
        for line in [
            "1. RED | broken | .claude/agents/coder.md:9 | contradiction | remove",
            "| **Red** | broken | `.claude/agents/coder.md:9-12` | contradiction |",
            "- RED | broken | coder.md, line 9 | contradiction | remove",
            "RED: coder.md:9 contradicts the charter",
        ] {
            let (found, rest) = Finding::read_all(&project, &format!("{line}\nRED: none"));
            let [Finding { severity: Severity::Red, file, line: 9, .. }] = &found[..] else {
                panic!("{line}: {found:?}")
            };
            assert_eq!((file.as_str(), rest.as_str()), (".claude/agents/coder.md", "RED: none"));
        }
    }
}
