//! The single entries of the memory files, as the owner names, edits and removes them.

use std::ops::Range;

use crewbook_folder::roster::markdown_files;
use crewbook_folder::text::{self, Decoded};
use crewbook_folder::{Error, Id, Project, Result, pattern};
use serde::{Deserialize, Serialize};

use super::{BULLETS, TEAM, file, unfit};

/// An item of a list with what is indented below it, or a paragraph.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    /// That of the proposal that added it. One that was written by hand has an id made of its text.
    pub id: Id,
    pub file: String,
    /// Without its bullet and its provenance.
    pub text: String,
}

/// An entry as it stands in its page.
struct Written<'a> {
    entry: Entry,
    /// With its last line end.
    place: Range<usize>,
    bullet: &'a str,
    provenance: &'a str,
}

impl Entry {
    /// Of every memory file that can be read.
    pub fn all(project: &Project) -> Vec<Self> {
        let files = markdown_files(project, "crew/memory");
        files.iter().flat_map(|file| Self::in_file(project, &file.to_string_lossy())).collect()
    }

    /// Those that meet a new entry for `agent` in some briefing.
    pub fn beside(project: &Project, agent: &str) -> Vec<Self> {
        if agent == TEAM {
            return Self::all(project);
        }
        [agent, TEAM]
            .iter()
            .flat_map(|agent| Self::in_file(project, &file(project, agent)))
            .collect()
    }

    fn in_file(project: &Project, file: &str) -> Vec<Self> {
        let page = project.locate(file).and_then(|inside| project.read_text(inside).ok()?);
        written(file, &page.unwrap_or_default()).into_iter().map(|found| found.entry).collect()
    }

    /// The one of `entries` that has this id, or else these words.
    pub fn named(entries: Vec<Self>, name: &str) -> Result<Self> {
        let plain =
            |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ").to_lowercase();
        let words = plain(name.trim().trim_start_matches("- "));
        let is_exact = |entry: &Self| entry.id.as_str() == words || plain(&entry.text) == words;
        let (exact, mut partial): (Vec<Self>, Vec<Self>) = entries.into_iter().partition(is_exact);
        // A single word is more likely a mistyped id than a quotation.
        partial.retain(|entry| words.contains(' ') && plain(&entry.text).contains(&words));
        let mut found = if exact.is_empty() { partial } else { exact };
        found.dedup();
        let name = text::headline(name, 80);
        match &found[..] {
            [entry] => Ok(entry.clone()),
            [] => Err(Error::usage(format!("no memory entry is `{name}`"))
                .hint("Give its id, which `crewbook memory show` lists, or its exact words.")),
            several => {
                let line = |entry: &Self| format!("{} in {}", entry.id, entry.file);
                Err(Error::usage(format!("`{name}` fits several entries")).hint(format!(
                    "Name one of {}.",
                    text::list(several.iter().take(10).map(line))
                )))
            }
        }
    }

    /// The bytes of its file with `text` in its place, or with `None` without it. Every other byte stays
    /// as it was, and so does its provenance.
    pub fn rewritten(&self, old: &[u8], text: Option<&str>) -> Result<Vec<u8>> {
        let file = Decoded::new(old).ok_or_else(|| unfit(&self.file, "is not text"))?;
        let page = &file.text;
        let found = written(&self.file, page).into_iter().find(|found| found.entry == *self);
        let Written { place, bullet, provenance, .. } = found.ok_or_else(|| {
            Error::failed(format!("the entry {} has changed in the meantime", self.id))
                .hint("`crewbook memory show` has it as it is now.")
        })?;
        let end = if page.contains("\r\n") { "\r\n" } else { "\n" };
        let mut new = String::new();
        for (at, line) in text.unwrap_or_default().lines().enumerate() {
            new.extend(if at == 0 { [bullet, line, provenance, end] } else { ["", line, "", end] });
        }
        file.encode(&[&page[..place.start], &new, &page[place.end..]].concat()).ok_or_else(|| {
            unfit(&self.file, "has an encoding that lacks a character of this entry")
        })
    }
}

fn written<'a>(file: &str, page: &'a str) -> Vec<Written<'a>> {
    let bullet = |line: &'a str| {
        let number = || Some(pattern!(r"^\d{1,4}[.)] ").find(line)?.as_str());
        BULLETS.into_iter().find(|bullet| line.starts_with(bullet)).or_else(number)
    };
    let (mut places, mut start) = (Vec::<Range<usize>>::new(), 0);
    let (mut is_open, mut was_blank) = (false, true);
    for line in page.split_inclusive('\n') {
        let (end, is_blank) = (start + line.len(), line.trim().is_empty());
        let continues = line.starts_with([' ', '\t']) || (!was_blank && bullet(line).is_none());
        match places.last_mut() {
            _ if is_blank => {}
            _ if line.trim_start_matches('\u{feff}').starts_with('#') => is_open = false,
            Some(place) if is_open && continues => place.end = end,
            _ => {
                places.push(start..end);
                is_open = true;
            }
        }
        (start, was_blank) = (end, is_blank);
    }
    let read = |place: Range<usize>| {
        let mut lines = page[place.clone()].lines().map(str::trim_end);
        let first = lines.next().unwrap_or_default();
        let said = super::without_provenance(first);
        let (bullet, provenance) = (bullet(said).unwrap_or_default(), &first[said.len()..]);
        let text = [&said[bullet.len()..]].into_iter().chain(lines).collect::<Vec<_>>().join("\n");
        let id = super::lesson_ids(provenance).last().and_then(|id| id.parse().ok());
        let id = id.unwrap_or_else(|| Id::derived(&format!("{file} {text}")));
        Written { entry: Entry { id, file: file.to_owned(), text }, place, bullet, provenance }
    };
    places.into_iter().map(read).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_entry_changes_and_no_other_byte_does() {
        let page = "\u{feff}# Łódź\r\n- Old _(2026-01-01, here, lesson 00000000)_\r\n  - below\r\n\
                    \r\n## Mine\r\n1. First\r\n2. Second\r\n\r\nProse\r\ngoes on";
        let entries: Vec<Entry> = written("a.md", page).into_iter().map(|at| at.entry).collect();
        let texts: Vec<&str> = entries.iter().map(|entry| entry.text.as_str()).collect();
        assert_eq!(texts, ["Old\n  - below", "First", "Second", "Prose\ngoes on"]);
        let rewritten = |name, text| {
            let entry = Entry::named(entries.clone(), name).unwrap();
            String::from_utf8(entry.rewritten(page.as_bytes(), text).unwrap()).unwrap()
        };
        assert_eq!(rewritten("00000000", Some("New\n  - below")), page.replace("Old", "New"));
        assert_eq!(rewritten("first", None), page.replace("1. First\r\n", ""));
        assert!(Entry::named(entries.clone(), "Pro").is_err());
    }
}
