//! The ids that a conversation cites: tasks, lessons, claims, and the owner's own patterns.

use std::cell::OnceCell;
use std::collections::HashSet;
use std::fs;

use crewbook_folder::claims::ClaimId;
use crewbook_folder::{Error, Project, Result};
use regex::Regex;
use rusqlite::{OptionalExtension, params};

use super::{Digest, FILE, Sessions};
use crewbook_folder::db::InDb;

const MAX_ON_PAGE: usize = 100;

pub(super) struct Linker {
    project: Project,
    pattern: Option<Regex>,
    /// Listed when a message first holds something like one.
    known: OnceCell<HashSet<String>>,
}

impl Linker {
    pub(super) fn new(project: &Project, patterns: &[String]) -> Result<Self> {
        let any =
            patterns.iter().map(|pattern| format!("(?:{pattern})")).collect::<Vec<_>>().join("|");
        let invalid = |error| {
            Error::failed(format!("{}: `memory.ids`: {error}", Project::CONFIG))
                .hint("Each must be a regular expression, such as 'CLM-\\d+'.")
        };
        let pattern =
            if patterns.is_empty() { None } else { Some(Regex::new(&any).map_err(invalid)?) };
        Ok(Self { project: project.clone(), pattern, known: OnceCell::new() })
    }

    fn cited<'a>(&self, said: &'a str) -> Vec<&'a str> {
        let (mut cited, mut before) = (Vec::new(), "");
        for word in said.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty())
        {
            let is_announced = || {
                ["task", "lesson", "run", "resume", "undo", "show"]
                    .iter()
                    .any(|cue| cue.eq_ignore_ascii_case(before))
            };
            if word.len() == 8
                && (word.contains(|c: char| c.is_ascii_digit()) || is_announced())
                && self.known().contains(word)
            {
                cited.push(word);
            }
            before = word;
        }
        let own = self
            .pattern
            .iter()
            .flat_map(|pattern| pattern.find_iter(said))
            .map(|found| found.as_str());
        cited.extend(own.filter(|id| (1..100).contains(&id.len())));
        cited
    }

    fn known(&self) -> &HashSet<String> {
        self.known.get_or_init(|| {
            let files = |folder: &str| {
                fs::read_dir(self.project.path(folder)).into_iter().flatten().flatten()
            };
            let names = files("crew/tasks")
                .chain(files("crew/tasks/completed"))
                .filter_map(|file| file.file_name().into_string().ok());
            let tasks = names
                .filter_map(|name| Some(name.strip_suffix(".md")?.rsplit('_').next()?.to_owned()));
            let notes: String = files("crew/memory")
                .filter_map(|file| self.project.read_text(file.path()).ok()?)
                .collect();
            tasks.chain(crate::notes::lesson_ids(&notes).map(str::to_owned)).collect()
        })
    }
}

impl Sessions {
    pub(super) fn link(&self, session: i64, digest: &mut Digest, said: &str) -> Result<()> {
        let claims = Vec::from_iter(ClaimId::all_in(said).map(|(id, _)| id.to_string()));
        for cited in self.linker.cited(said).into_iter().chain(claims.iter().map(String::as_str)) {
            self.db
                .execute("INSERT OR IGNORE INTO links VALUES (?, ?)", params![cited, session])
                .in_db(FILE)?;
            digest.links.extend((digest.links.len() < MAX_ON_PAGE).then(|| cited.to_owned()));
        }
        Ok(())
    }

    /// A pattern that was added since applies to earlier conversations too.
    pub(super) fn relink(&self) -> Result<()> {
        let Some(pattern) = self.linker.pattern.as_ref().map(Regex::as_str) else { return Ok(()) };
        let applied = self.db.query_row("SELECT value FROM facts WHERE name = 'ids'", [], |row| {
            row.get::<_, String>(0)
        });
        if applied.optional().in_db(FILE)?.as_deref() == Some(pattern) {
            return Ok(());
        }
        self.locked(|| {
            for mut session in self.select("", [])? {
                let before = session.digest.links.len();
                for message in self.messages(&session, 0)? {
                    self.link(session.number, &mut session.digest, &message.text)?;
                }
                if session.digest.links.len() > before && !self.project.is_read_only() {
                    self.store(&mut session)?;
                }
            }
            self.db.execute("REPLACE INTO facts VALUES ('ids', ?)", [pattern]).map(drop).in_db(FILE)
        })
    }
}
