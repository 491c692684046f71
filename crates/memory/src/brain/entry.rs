//! One solved problem, and its Markdown file.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::str::FromStr;

use crewbook_folder::{Error, Result, front_matter, text};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub(super) const TYPES: [&str; 6] =
    ["bug-fix", "feature", "pattern", "decision", "optimization", "refactor"];
const SECTIONS: [&str; 6] =
    ["Problem", "Error", "Root cause", "Solution", "Failed approaches", "Lesson"];

#[derive(Debug, Clone, Default, Serialize)]
pub struct Entry {
    pub id: String,
    #[serde(rename = "type")]
    pub kind: String,
    pub state: State,
    pub problem: String,
    pub error: String,
    pub root_cause: String,
    pub solution: String,
    pub failed_approaches: String,
    pub lesson: String,
    /// The files that it cites, each with the start of its hash.
    pub files: BTreeMap<String, String>,
    pub by: String,
    pub commit: String,
    pub date: String,
    /// Why it is in its state.
    pub note: String,
    /// The owner's mark on a verified entry.
    #[serde(skip)]
    pub(super) seal: String,
    /// Whatever the owner has added under other headings.
    #[serde(skip)]
    pub(super) rest: String,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    #[default]
    Candidate,
    Verified,
    /// The code that it cites has changed or gone. It is never stored.
    Stale,
    Superseded,
    Rejected,
}

impl std::fmt::Display for State {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(json!(self).as_str().unwrap_or_default())
    }
}

/// One of [`TYPES`].
#[derive(Debug, Clone)]
pub struct Type(pub &'static str);

impl FromStr for Type {
    type Err = Error;

    fn from_str(typed: &str) -> Result<Self> {
        let known = TYPES.into_iter().find(|known| {
            known.replace('-', "")
                == text::slug(typed).replace('-', "").replace("isation", "ization")
        });
        known.map(Self).ok_or_else(|| {
            Error::usage(format!("`{typed}` is not a type"))
                .hint(format!("Use one of {}.", text::list(TYPES)))
        })
    }
}

impl Entry {
    pub fn new(kind: &str, problem: &str, solution: &str, by: &str) -> Self {
        Self {
            kind: kind.to_owned(),
            problem: problem.to_owned(),
            solution: solution.to_owned(),
            by: by.to_owned(),
            ..Self::default()
        }
    }

    pub(super) fn parts_mut(&mut self) -> [&mut String; 6] {
        [
            &mut self.problem,
            &mut self.error,
            &mut self.root_cause,
            &mut self.solution,
            &mut self.failed_approaches,
            &mut self.lesson,
        ]
    }

    pub(super) fn parts(&self) -> [&String; 6] {
        [
            &self.problem,
            &self.error,
            &self.root_cause,
            &self.solution,
            &self.failed_approaches,
            &self.lesson,
        ]
    }

    pub(super) fn parse(id: &str, page: &str) -> Self {
        let (fields, body) = front_matter::fields(page);
        let plain = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        let field = |key: &str| {
            fields.get(key).filter(|value| !value.is_null()).map(plain).unwrap_or_default()
        };
        let mut entry = Self {
            id: id.to_owned(),
            kind: field("type"),
            state: serde_json::from_value(field("state").to_lowercase().into()).unwrap_or_default(),
            files: fields
                .get("files")
                .and_then(Value::as_object)
                .into_iter()
                .flatten()
                .map(|(path, hash)| (path.clone(), plain(hash)))
                .collect(),
            by: field("by"),
            commit: field("commit"),
            date: field("date"),
            note: field("note"),
            seal: field("seal"),
            ..Self::default()
        };
        let mut section = None;
        for line in body.lines() {
            if let Some(heading) = line.strip_prefix("## ") {
                section =
                    SECTIONS.iter().position(|known| known.eq_ignore_ascii_case(heading.trim()));
                if section.is_some() {
                    continue;
                }
            }
            match section {
                Some(1) => entry.error.extend([line.strip_prefix("    ").unwrap_or(line), "\n"]),
                Some(at) => entry.parts_mut()[at].extend([
                    line.strip_prefix('\\').filter(|rest| rest.starts_with("## ")).unwrap_or(line),
                    "\n",
                ]),
                None => entry.rest.extend([line, "\n"]),
            }
        }
        entry
            .parts_mut()
            .into_iter()
            .for_each(|part| *part = part.trim_start_matches('\n').trim_end().to_owned());
        entry
    }

    pub(super) fn render(&self) -> String {
        let mut page = format!(
            "---\ntype: {}\nstate: {}\nfiles: {}\n",
            self.kind,
            self.state,
            json!(self.files)
        );
        for (key, value) in [
            ("by", &self.by),
            ("commit", &self.commit),
            ("date", &self.date),
            ("note", &self.note),
            ("seal", &self.seal),
        ] {
            page.extend((!value.is_empty()).then(|| format!("{key}: {}\n", json!(value))));
        }
        page += "---\n";
        for (heading, part) in
            SECTIONS.into_iter().zip(self.parts()).filter(|(_, part)| !part.is_empty())
        {
            let _ = write!(page, "\n## {heading}\n\n");
            let start = |line: &str| {
                if heading == "Error" {
                    "    "
                } else if line.starts_with("## ") {
                    "\\"
                } else {
                    ""
                }
            };
            page.extend(part.lines().map(|line| format!("{}{line}\n", start(line))));
        }
        page.extend((!self.rest.trim().is_empty()).then(|| format!("\n{}\n", self.rest.trim())));
        page
    }
}
