//! The file in which an agent hands in the claims of one source.

use crewbook_folder::claims::{self, Claim, Doubt, Mined};
use crewbook_folder::{Project, RelPath, pattern, text};
use crewbook_quotations::{
    Checked, Lookup, MissingNumbers, Obstacle, Opened, Outcome, PageNumber, PageRange, Refusal,
    Report, Source,
};
use serde::Deserialize;
use serde_json::Value;

use crate::quotations::Sources;

/// What an agent is told that is to write one.
pub(crate) const FORM: &str = include_str!("../../assets/claims.md");
const ENDS: [&str; 2] = [".claims.yaml", ".claims.yml"];
const MAX_CLAIMS: usize = 200;
const MAX_CHARACTERS: usize = 2000;
/// Fewer are found in any source, and support nothing.
const MIN_QUOTED_LETTERS: usize = 12;

#[derive(Deserialize)]
struct Handoff {
    source: String,
    claims: Vec<Entry>,
}

#[derive(Deserialize)]
struct Entry {
    claim: String,
    #[serde(alias = "quote")]
    quotation: String,
    #[serde(default)]
    page: Value,
}

pub(crate) fn is_one(path: &RelPath) -> bool {
    let name = path.name().to_lowercase();
    ENDS.iter().any(|end| name.ends_with(end))
}

/// The claims may be added only if the report refuses no quotation. The error completes "FILE …".
pub(crate) fn read(
    project: &Project,
    sources: &Sources,
    text: &str,
) -> Result<(Mined, Report), String> {
    let Handoff { source, claims: entries } = serde_saphyr::from_str(text).map_err(|error| {
        let error = text::headline(&error.to_string(), 200);
        format!("is not a file of claims: {error}\n{FORM}")
    })?;
    if entries.len() > MAX_CLAIMS {
        return Err(format!("has more than {MAX_CLAIMS} claims. Keep those that matter most"));
    }
    let unusable =
        |why: &str| format!("names the source {}, but {why}", text::headline(&source, 200));
    let (name, opened) = match sources.open(source.trim()) {
        Opened::Source { name, source } => (name, source),
        Opened::Unreadable { why, .. } => return Err(unusable(&why)),
        Opened::Absent => return Err(unusable("there is no such file in the project")),
    };
    let version =
        claims::version_of(project, &name)
            .filter(|_| !name.contains(char::is_control))
            .ok_or_else(|| unusable("a source must be a file in the project, with a plain name"))?;

    let is_quotation = |(_, line): &(usize, &str)| pattern!(r"^\W*quot\w+\W?:").is_match(line);
    let mut lines = (1..).zip(text.lines()).filter(is_quotation).map(|(number, _)| number);
    let (mut claims, mut report) = (Vec::new(), Report::default());
    for (number, entry) in (1..).zip(entries) {
        if let Some(flaw) = entry.flaw() {
            return Err(format!("has {flaw} in entry {number}"));
        }
        claims.push(entry.look_up(&name, &opened, lines.next().unwrap_or(1), &mut report));
    }
    Ok((Mined { source: name, version, claims }, report))
}

impl Entry {
    fn flaw(&self) -> Option<String> {
        let letters = self.quotation.chars().filter(|c| c.is_alphanumeric()).count();
        let is_long = |text: &&String| text.chars().nth(MAX_CHARACTERS).is_some();
        if !self.claim.contains(char::is_alphanumeric) {
            Some("an empty claim".to_owned())
        } else if letters < MIN_QUOTED_LETTERS {
            Some("a quotation that is too short to support a claim".to_owned())
        } else if [&self.claim, &self.quotation].iter().any(is_long) {
            Some(format!("a claim or a quotation of more than {MAX_CHARACTERS} characters"))
        } else {
            None
        }
    }

    fn pages(&self) -> Option<PageRange> {
        let written = self.page.as_str().map_or_else(|| self.page.to_string(), str::to_owned);
        let found = pattern!(r"(\w+)(?:\s*[-–]\s*(\w+))?\W*$").captures(&written);
        let found = found.filter(|_| !self.page.is_null())?;
        Some(PageRange::new(&found[1], found.get(2).map(|last| last.as_str())))
    }

    /// The claim gets the page that the words were found on, and not the one that it was given.
    fn look_up(self, name: &str, source: &Source, line: usize, report: &mut Report) -> Claim {
        let pages = self.pages();
        let (page, mark, outcome) = match source.look_up(&self.quotation, pages.as_ref()) {
            Lookup::Found(found) => (found.passage.page.clone(), None, Outcome::Found(found)),
            Lookup::Refused { fault, nearest } => {
                (None, None, Outcome::Refused { reason: Refusal::Unfaithful(fault), nearest })
            }
            Lookup::Unreliable { page, nearest } => {
                let reason = Obstacle::UnreliablePage(page.clone());
                (Some(page), Some(Doubt::Unchecked), Outcome::NotChecked { reason, nearest })
            }
        };
        let numbers = source.missing_numbers(&self.claim, None);
        if !numbers.is_empty() {
            let (sentence, source) = (self.claim.clone(), name.to_owned());
            report.advice.push(MissingNumbers { line, sentence, source, numbers });
        }
        let (words, citation) = (text::headline(&self.quotation, MAX_CHARACTERS), name.to_owned());
        let source = Some(citation.clone());
        report.quotations.push(Checked { line, words, citation, source, pages, outcome });
        let cited = |PageNumber { position, printed }| printed.unwrap_or(position.to_string());
        let Self { claim: statement, quotation, .. } = self;
        Claim { statement, quotation, page: page.map(cited), mark, ..Claim::default() }
    }
}
