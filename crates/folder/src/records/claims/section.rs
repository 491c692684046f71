//! One claim's section of the file. Whatever else the owner writes there is left as it is.

use super::{Claim, ClaimId, Doubt, Entry};

pub(super) const TITLE: &str = "# Claims\n\nCrewbook adds to this file, and you may edit it. Cite a \
                                claim by the id in its heading.\n";
pub(super) const VERSION: &str = "Version";
pub(super) const STATUS: &str = "Status";
const SAME_AS: &str = "Same as";
/// A statement that starts with one of these would be read as something else.
const MARKUP: [char; 5] = ['#', '>', '-', '*', '\\'];

/// A section runs from a heading that starts with an id to the next heading.
pub(super) fn all(text: &str) -> Vec<Entry> {
    let (mut entries, mut open, mut at) = (Vec::new(), None, 0);
    // An empty heading ends the last section.
    for (line, words) in (1..).zip(text.split_inclusive('\n').chain(["#"])) {
        let title = words.trim_start_matches('#');
        if title.len() < words.len() && !title.starts_with(|c: char| !c.is_whitespace()) {
            if let Some((id, line, start)) = open {
                entries.push(Entry { id, line, claim: read(&text[start..at]), bytes: start..at });
            }
            open = ClaimId::at_start(title.trim_start()).map(|(id, _)| (id, line, at));
        }
        at += words.len();
    }
    entries
}

fn read(section: &str) -> Claim {
    let (mut claim, mut prose, mut quoted) = (Claim::default(), Vec::new(), Vec::new());
    for line in section.lines().skip(1).map(str::trim).filter(|line| !line.is_empty()) {
        if let Some(words) = line.strip_prefix('>') {
            quoted.push(words.trim());
        } else if let Some(version) = value(line, VERSION) {
            claim.version = Some(version.to_owned());
        } else if let Some(status) = value(line, STATUS) {
            let is_said = |doubt: &Doubt| status.to_lowercase().starts_with(word(*doubt));
            claim.mark = [Doubt::Changed, Doubt::Unchecked].into_iter().find(is_said);
        } else if value(line, SAME_AS).is_none() {
            prose.push(line.strip_prefix('\\').unwrap_or(line));
        }
    }
    quoted.retain(|words| !words.is_empty());
    let dashes = ["— ", "– ", "-- ", "- "];
    if let Some(place) =
        quoted.last().and_then(|last| dashes.iter().find_map(|dash| last.strip_prefix(dash)))
    {
        let (source, page) = place.rsplit_once(", p. ").unzip();
        (claim.source, claim.page) = (source.unwrap_or(place).to_owned(), page.map(str::to_owned));
        quoted.pop();
    }
    Claim { statement: prose.join(" "), quotation: quoted.join(" "), ..claim }
}

fn value<'a>(line: &'a str, key: &str) -> Option<&'a str> {
    let (known, value) = line.trim().strip_prefix(['-', '*'])?.split_once(':')?;
    known.trim().eq_ignore_ascii_case(key).then(|| value.trim())
}

pub(super) fn word(doubt: Doubt) -> &'static str {
    match doubt {
        Doubt::Changed | Doubt::Gone => "stale",
        Doubt::Unchecked => "unchecked",
    }
}

/// The claim's texts must each be on one line.
pub(super) fn write(id: ClaimId, claim: &Claim, same_as: Option<ClaimId>) -> String {
    let Claim { statement, quotation, version, mark, .. } = claim;
    let escape = if statement.starts_with(MARKUP) { "\\" } else { "" };
    let mut section =
        format!("\n## {id}\n\n{escape}{statement}\n\n> {quotation}\n> — {}\n\n", claim.place());
    for (key, value) in [
        (VERSION, version.clone()),
        (STATUS, mark.map(|doubt| word(doubt).to_owned())),
        (SAME_AS, same_as.map(|id| id.to_string())),
    ] {
        section.extend(value.map(|value| format!("- {key}: {value}\n")));
    }
    section
}

/// `section` with this value for the key, or without the key.
pub(super) fn with(section: &str, key: &str, new: Option<&str>, line_end: &str) -> String {
    let body = section.trim_end();
    let mut lines = Vec::from_iter(body.lines().map(str::to_owned));
    let at = lines.iter().position(|line| value(line, key).is_some());
    lines.retain(|line| value(line, key).is_none());
    if let Some(new) = new {
        lines.insert(at.unwrap_or(lines.len()), format!("- {key}: {new}"));
    }
    lines.join(line_end) + &section[body.len()..]
}
