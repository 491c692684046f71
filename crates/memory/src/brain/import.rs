//! Entries from notes that people keep: a file of lessons, or one incident a file.

use std::collections::BTreeSet;

use crewbook_folder::markdown::{self, Part};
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

/// A heading above the parts starts a new entry. Only those with a solution or a lesson count.
pub fn entries_in(name: &str, page: &str) -> Vec<Entry> {
    // Pasted text has no-break spaces.
    let page = page.replace('\u{a0}', " ");
    let (fields, body) = front_matter::fields(&page);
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
    // `None` in a section that is kept as it is, such as a timeline.
    let (mut part, depth) = (Some(0), depth_of_parts(body));
    for (markup, line) in markdown::parts(body.lines().map(str::trim_end)) {
        let is_prose = markup == Part::Prose;
        let labelled = line
            .split_once(':')
            .filter(|_| is_prose && part.is_some())
            .and_then(|(label, rest)| Some((part_of(label)?, rest.trim_start_matches(['*', ' ']))));
        let said;
        (part, said) = match (heading(line).filter(|_| is_prose), labelled) {
            (Some((2.., title)), _) if part_of(title).is_some() => (part_of(title), ""),
            (Some((level, _)), _) if level >= depth => (None, line),
            (Some((_, title)), _) => {
                match found.last_mut().filter(|(_, entry)| is_blank(entry)) {
                    Some((known, _)) => title.clone_into(known),
                    None => found.push((title.to_owned(), blank())),
                }
                (Some(0), "")
            }
            (None, Some((at, rest))) => (Some(at), rest),
            (None, None) => (part, line),
        };
        let Some((_, entry)) = found.last_mut() else { break };
        match part {
            Some(0 | 1) if matches!(markup, Part::Opening | Part::Closing) => {}
            // Code in the account of a problem is its error.
            Some(at @ (0 | 1)) if at == 1 || markup == Part::Code => {
                entry.error.extend([said.trim_matches('`'), "\n"])
            }
            Some(at) => entry.parts_mut()[at].extend([said, "\n"]),
            None => entry.rest.extend([said, "\n"]),
        }
    }
    let is_about_lessons = pattern!(r"(?i)lesson").is_match(&format!("{name} {}", found[0].0));
    if is_about_lessons {
        let listed = |(title, entry): (String, Entry)| {
            if !entry.solution.is_empty() || !entry.lesson.is_empty() {
                return vec![(title, entry)];
            }
            let lesson = |item: regex::Captures| {
                (text::headline(&item[1], 100), Entry { solution: item[1].to_owned(), ..blank() })
            };
            pattern!(r"(?m)^(?:[-*]|\d+\.) +(.+(?:\n +\S.*)*)")
                .captures_iter(&(entry.problem + &entry.rest))
                .map(lesson)
                .collect()
        };
        found = found.into_iter().flat_map(listed).collect();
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

/// Its level and its words.
fn heading(line: &str) -> Option<(usize, &str)> {
    let (marks, title) = line.split_once(' ')?;
    (!marks.is_empty() && marks.bytes().all(|mark| mark == b'#'))
        .then(|| (marks.len(), title.trim()))
}

/// The level at which a page's headings are parts of an entry, and no titles: the first that names two parts.
fn depth_of_parts(body: &str) -> usize {
    let parts: BTreeSet<(usize, usize)> = body
        .lines()
        .filter_map(heading)
        .filter_map(|(level, title)| Some((level, part_of(title)?)))
        .collect();
    (2..=6)
        .find(|depth| parts.iter().filter(|(level, _)| level == depth).count() > 1)
        .unwrap_or(usize::MAX)
}

fn is_blank(entry: &Entry) -> bool {
    entry.solution.is_empty() && entry.lesson.is_empty() && entry.problem.trim().is_empty()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_incident_stays_whole() {
        let page = "# Incident 2\n## Timeline\n10:00 paged\n## Symptom\nSlow\n## \
                    Fix\n```sh\nreindex\n```\n## Follow-up\nAlert\n## Lessons\nWatch";
        let [entry] = &entries_in("2", page)[..] else { panic!() };
        assert_eq!(entry.problem, "Incident 2\n\nSlow");
        assert_eq!(entry.solution.trim(), "```sh\nreindex\n```");
        assert_eq!(entry.rest, "## Timeline\n10:00 paged\n## Follow-up\nAlert\n");
    }

    #[test]
    fn each_item_of_a_list_of_lessons_is_an_entry() {
        let page = "# Lessons learned\n- Pin the base\n  image\n- Back up first\n";
        let solutions: Vec<String> =
            entries_in("l", page).into_iter().map(|entry| entry.solution).collect();
        assert_eq!(solutions, ["Pin the base\n  image", "Back up first"]);
        assert_eq!(entries_in("l", &format!("{page}## Slow start\nFix: Raise it")).len(), 3);
        assert_eq!(entries_in("l", &page.replace(' ', "\u{a0}")).len(), 2);
        assert_eq!(entries_in("l", "Error: `boom` \nFix: it")[0].error, "boom\n");
        assert!(entries_in("shopping", "# To buy\n- Milk").is_empty());
    }
}
