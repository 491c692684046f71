//! Entries from notes that people keep: a file of lessons, or one incident a file.

use crewbook_folder::{front_matter, pattern, text};

use super::Entry;
use super::entry::Type;

/// The part of an entry that a heading or a label stands for.
fn part_of(label: &str) -> Option<usize> {
    const NAMES: [&[&str]; 6] = [
        &["problem", "symptom", "symptoms", "issue", "summary", "what-happened", "context"],
        &[
            "error",
            "errors",
            "error-signature",
            "error-message",
            "signature",
            "trace",
            "stack-trace",
            "logs",
        ],
        &["root-cause", "cause", "why"],
        &["solution", "fix", "the-fix", "resolution", "remedy", "workaround"],
        &["failed-approaches", "tried", "what-did-not-work", "what-didn-t-work", "failed-attempts"],
        &["lesson", "lessons", "lessons-learned", "takeaway", "prevention"],
    ];
    NAMES.iter().position(|names| names.contains(&text::slug(label).as_str()))
}

/// A heading that names no part starts a new entry. Only those with a solution or a lesson count.
pub fn entries_in(name: &str, page: &str) -> Vec<Entry> {
    let (fields, body) = front_matter::fields(page);
    let kind = fields
        .get("type")
        .and_then(|kind| kind.as_str()?.parse::<Type>().ok())
        .map_or("bug-fix", |kind| kind.0);
    let blank = || Entry { kind: kind.to_owned(), ..Entry::default() };
    let mut found = vec![(
        fields.get("title").and_then(|title| title.as_str()).unwrap_or(name).to_owned(),
        blank(),
    )];
    for (at, value) in fields.iter().filter_map(|(key, value)| {
        Some((
            part_of(&key.replace("rootcause", "cause").replace("errorsignature", "error"))?,
            value.as_str()?,
        ))
    }) {
        value.clone_into(found[0].1.parts_mut()[at]);
    }
    let (mut part, mut in_code) = (0, false);
    for line in body.lines() {
        if line.trim_start().starts_with("```") {
            in_code = !in_code;
            continue;
        }
        let heading = pattern!(r"^#+ +(.+)")
            .captures(line)
            .filter(|_| !in_code)
            .and_then(|found| found.get(1))
            .map(|found| found.as_str());
        let labelled = line
            .split_once(':')
            .filter(|_| !in_code)
            .and_then(|(label, rest)| Some((part_of(label)?, rest.trim_start_matches(['*', ' ']))));
        let said = match (heading, heading.and_then(part_of), labelled) {
            (_, Some(at), _) if line.starts_with("##") => (at, ""),
            (Some(title), ..) => {
                match found.last_mut().filter(|(_, entry)| {
                    entry.solution.is_empty()
                        && entry.lesson.is_empty()
                        && entry.problem.trim().is_empty()
                }) {
                    Some((known, _)) => title.clone_into(known),
                    None => found.push((title.to_owned(), blank())),
                }
                (0, "")
            }
            (_, _, Some(labelled)) => labelled,
            _ => (part, line),
        };
        part = said.0;
        // Code in the account of a problem is its error.
        let at = if in_code && part == 0 { 1 } else { part };
        found.last_mut().into_iter().for_each(|(_, entry)| {
            entry.parts_mut()[at]
                .extend([if at == 1 { said.1.trim_matches('`') } else { said.1 }, "\n"])
        });
    }
    let complete = |(title, mut entry): (String, Entry)| {
        entry.problem = format!("{title}\n\n{}", entry.problem.trim());
        entry.solution = if entry.solution.trim().is_empty() {
            std::mem::take(&mut entry.lesson)
        } else {
            entry.solution
        };
        entry.files = pattern!(r"`([^` ]+\.[a-z]+)`")
            .captures_iter(&entry.solution)
            .map(|file| (file[1].to_owned(), String::new()))
            .collect();
        // A template's own placeholders are no solution.
        entry.solution.contains(char::is_alphanumeric).then_some(entry).filter(|entry| {
            !pattern!(r"^\s*(\[.*\]|<.*>|\{\{.*\}\})\s*$").is_match(&entry.solution)
        })
    };
    found.into_iter().filter_map(complete).collect()
}
