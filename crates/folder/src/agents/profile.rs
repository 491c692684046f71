//! An agent's profile, in Claude Code's format.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::front_matter::{Field, MarkdownFile, Mistake, RESTRICTIONS};
use crate::{PathSet, text};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Profile {
    pub name: String,
    /// Relative to the project.
    pub file: String,
    pub description: String,
    /// As written. Without one, the gate infers it from `tools`.
    pub tier: Option<Tier>,
    /// As written. `None` leaves the tier whole, and an empty list allows nothing.
    pub tools: Option<Vec<String>>,
    pub disallowed_tools: Vec<String>,
    /// Path globs that narrow where the agent writes.
    pub writes: Option<Vec<String>>,
    pub department: Option<String>,
    pub model: Option<String>,
    /// Set if the profile asks for extended thinking.
    pub effort: Option<Effort>,
    /// Skills that are loaded into every briefing.
    pub skills: Vec<String>,
    pub body: String,
    /// Keys that are ignored, but look like a setting.
    pub doubts: Vec<Mistake>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Tier {
    Orchestrator,
    Full,
    Standard,
    Restricted,
    ReadMostly,
    Auditor,
}

impl Tier {
    pub const ALL: [Self; 6] = [
        Self::Orchestrator,
        Self::Full,
        Self::Standard,
        Self::Restricted,
        Self::ReadMostly,
        Self::Auditor,
    ];
}

impl fmt::Display for Tier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Orchestrator => "orchestrator",
            Self::Full => "full",
            Self::Standard => "standard",
            Self::Restricted => "restricted",
            Self::ReadMostly => "read-mostly",
            Self::Auditor => "auditor",
        })
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Effort {
    Low,
    Medium,
    High,
    XHigh,
    Max,
}

impl Profile {
    /// For work that is Crewbook's own, and in which the gate is to refuse every call.
    pub fn with_no_tools() -> Self {
        Self { name: "crewbook".to_owned(), tools: Some(Vec::new()), ..Self::default() }
    }

    pub const ORCHESTRATOR: &str = "orchestrator";
    pub const AUDITOR: &str = "auditor";
    /// The only agent that proposes configuration.
    pub const ADMINISTRATOR: &str = "sysadmin";
    /// What a profile that HR drafts must have.
    pub const SECTIONS: [&str; 3] = ["Role", "Rules", "Reporting"];
    const MAX_NAME: usize = 100;

    /// A restriction that cannot be read is a mistake: it never falls back to "everything".
    pub fn parse(file: &str, text: &str) -> Result<Self, Mistake> {
        if let Some(line) = crate::conflict::first_marker(text) {
            return Err((line, "it has the markers of an unresolved merge".to_owned()));
        }
        let page = MarkdownFile::parse(text)?;
        if let Some(mistake) = misspelt(&page, &RESTRICTIONS).next() {
            return Err(mistake);
        }
        let name = page.text("name")?.filter(|name| {
            !text::slug(name).is_empty() && name.len() <= Self::MAX_NAME && !name.contains('\n')
        });
        let name =
            name.ok_or((1, "the front matter needs a short `name` on one line".to_owned()))?;
        let list = |keys: &[&str]| page.field(keys)?.map(Field::list).transpose();
        let tools = |keys: &[&str]| list(keys).map(|names| names.map(split_at_spaces));

        let writes = list(&["writes"])?;
        if let (Some(field), Some(Err(error))) =
            (page.field(&["writes"])?, writes.as_deref().map(PathSet::new))
        {
            return Err((field.line, format!("`writes`: {error}")));
        }
        Ok(Self {
            name,
            file: file.to_owned(),
            description: page.text("description")?.unwrap_or_default(),
            tier: page.field(&["tier"])?.map(tier).transpose()?,
            tools: tools(&["tools", "allowedtools"])?,
            disallowed_tools: tools(&["disallowedtools"])?.unwrap_or_default(),
            writes,
            department: page.text("department")?,
            model: page.text("model")?,
            effort: effort(&page)?,
            skills: list(&["skills"]).unwrap_or_default().unwrap_or_default(),
            body: page.body.to_owned(),
            doubts: misspelt(&page, &["description", "department", "model", "effort", "skills"])
                .collect(),
        })
    }

    /// Whether `name` means this agent, whatever its letter case and separators.
    pub fn is_called(&self, name: &str) -> bool {
        self.name == name || text::slug(&self.name) == text::slug(name)
    }
}

/// `Read Grep Glob` is three tools, and `Bash(git diff)` is one.
fn split_at_spaces(names: Vec<String>) -> Vec<String> {
    let split = |name: &String| -> Vec<String> {
        if name.contains('(') {
            return vec![name.clone()];
        }
        name.split([' ', '\t', '\u{a0}', ';']).filter(|w| !w.is_empty()).map(Into::into).collect()
    };
    names.iter().flat_map(split).collect()
}

fn misspelt(page: &MarkdownFile, settings: &[&str]) -> impl Iterator<Item = Mistake> {
    // Other programs read these two.
    let keys = page.fields.iter().filter(|field| !["writer", "mode"].contains(&field.key.as_str()));
    keys.filter_map(|Field { key, line, .. }| {
        let meant = settings.iter().find(|known| text::is_typo(key, known))?;
        Some((*line, format!("`{key}` is not a setting: did you mean `{meant}`?")))
    })
}

fn tier(field: &Field) -> Result<Tier, Mistake> {
    let typed = field.text();
    Tier::ALL.into_iter().find(|tier| tier.to_string() == text::slug(&typed)).ok_or_else(|| {
        (field.line, format!("`{typed}` is not a tier: use one of {}", text::list(Tier::ALL)))
    })
}

fn effort(page: &MarkdownFile) -> Result<Option<Effort>, Mistake> {
    let Some(field) = page.field(&["effort"])?.or(page.field(&["thinking"])?) else {
        return Ok(None);
    };
    match field.text().to_lowercase().as_str() {
        "" | "false" | "no" | "off" | "none" => Ok(None),
        "true" | "yes" | "on" | "extended" | "adaptive" => Ok(Some(Effort::High)),
        typed => serde_json::from_value(typed.into()).map(Some).map_err(|_| {
            (field.line, format!("`{typed}` is not an effort: use low, medium, high, xhigh or max"))
        }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<Profile, Mistake> {
        Profile::parse("a.md", &text::decode(text.as_bytes()).unwrap())
    }

    #[test]
    fn loose_front_matter_keeps_its_restrictions() {
        for head in [
            "name: a\ndescription: Checks things [ref: A-1]\ntools: Read\nmodel: sonnet",
            "name: a\ndescription: Checks things\n<example>\nuser: hi\nassistant: \
             \"ok\n</example>\ntools: Read\nmodel: sonnet",
            "Name: a\nDescription: Checks things: all\nTOOLS: [Read]\nModel: 'sonnet'",
            "name: a\ndescription: Checks things: all\ntools:\n- Read\nmodel: sonnet",
            "name: a\ndescription: Checks things\n tools: Read\nmodel: sonnet",
            "name: a\ndescription: Checks things\ntools = \"Read\"\nmodel: sonnet",
            "name:a\ndescription:Checks things\ntools:Read\nmodel:sonnet",
            "  name: a\n  description: Checks things: all\n  allowed-tools: “Read”\n  model: \
             sonnet",
        ] {
            let plain = format!("---\n{head}\n---\nBody\n");
            for text in [format!("\u{feff}{}", plain.replace('\n', "\r\n")), plain] {
                let profile = parse(&text).unwrap();
                assert_eq!(profile.name, "a");
                assert!(profile.description.starts_with("Checks things"), "{head}");
                assert_eq!(profile.tools.unwrap(), ["Read"], "{head}");
                assert_eq!(profile.model.unwrap(), "sonnet");
                assert_eq!(profile.body, "Body");
            }
        }
    }

    #[test]
    fn lists() {
        for (written, expected) in [
            ("*", &["*"][..]),
            ("[]", &[]),
            ("", &[]),
            ("Read Grep", &["Read", "Grep"]),
            ("Agent(a, b), Bash(git diff:*)", &["Agent(a, b)", "Bash(git diff:*)"]),
        ] {
            let profile = parse(&format!("---\nname: a\ntools: {written}\n---\n")).unwrap();
            assert_eq!(profile.tools.unwrap(), expected);
        }
    }

    #[test]
    fn a_mistake_has_a_line_and_never_means_all_tools() {
        for (text, line, expected) in [
            ("# Just notes", 1, "no front matter"),
            ("---\nname: a\ntools: Read\n", 1, "the front matter is never closed"),
            ("---\ndescription: x\n---", 1, "the front matter needs a short `name`"),
            ("---\nname: a\ntool: Read\n---", 3, "`tool` is not a setting"),
            ("---\nname: a\n\ntier: admin\n---", 4, "`admin` is not a tier"),
            ("---\nname: a\ntools: Read\ntools: Bash\n---", 4, "`tools` is given twice"),
            ("---\nname: a\ntools:\n  write: false\n---", 3, "`tools` must be a list"),
        ] {
            let (found, message) = parse(text).unwrap_err();
            assert!(message.starts_with(expected), "{message}");
            assert_eq!(found, line, "{message}");
        }
    }
}
