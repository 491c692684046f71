//! An agent's memory file, `crew/memory/NAME.md`, and the record of what was already offered for one.

mod contradiction;
mod entry;

use std::collections::BTreeSet;
use std::fs;
use std::io::Write;

use crewbook_folder::proposal::{Lesson, Shelf};
use crewbook_folder::text::{self, Decoded};
use crewbook_folder::{Context, Error, Hash, Id, Project, Result};
use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use self::contradiction::Statement;
pub use self::contradiction::contradicted;
pub use self::entry::Entry;
use crate::language::Languages;
use crate::terms::{self, Wanted};

/// The memory that every agent gets.
pub const TEAM: &str = "team";

const OFFERED: &str = "offered";
const BULLETS: [&str; 3] = ["- ", "* ", "+ "];
const PROVENANCE: &str = " _(";
/// What stands before the id in an entry's provenance. Stored files have it, so it cannot change.
const ID_MARK: &str = "lesson ";

/// The file under the agent's exact name, if there is one, and else under its plain form.
pub fn file(project: &Project, agent: &str) -> String {
    let [exact, plain] =
        [agent.replace('/', "-"), text::slug(agent)].map(|name| format!("crew/memory/{name}.md"));
    if project.path(&exact).exists() { exact } else { plain }
}

/// The file's bytes with the lesson at the end of its section. Every other byte stays as it was.
pub fn with_lesson(old: Option<&[u8]>, lesson: &Lesson, id: Id, today: Date) -> Result<Vec<u8>> {
    let fresh = format!("# Memory of {}\n", lesson.agent);
    let unfit = |why| unfit(&format!("the memory file of {}", lesson.agent), why);
    let file = Decoded::new(old.unwrap_or(fresh.as_bytes())).ok_or_else(|| unfit("is not text"))?;
    let (page, end) = (&file.text, if file.text.contains("\r\n") { "\r\n" } else { "\n" });
    let entry =
        format!("- {}{PROVENANCE}{today}, {}, {ID_MARK}{id})_{end}", lesson.text, lesson.origin);

    let (mut offset, mut inside, mut place) = (0, false, None);
    for line in page.split_inclusive('\n') {
        offset += line.len();
        inside = if line.starts_with('#') { shelf_of(line) == Some(lesson.shelf) } else { inside };
        place = if inside && !line.trim().is_empty() { Some(offset) } else { place };
    }
    let (before, after) = page.split_at(place.unwrap_or(page.len()));
    let line_end = if before.is_empty() || before.ends_with('\n') { "" } else { end };
    let heading = if place.is_some() {
        String::new()
    } else {
        format!("{end}## {}{end}{end}", lesson.shelf.heading())
    };
    file.encode(&[before, line_end, &heading, &entry, after].concat())
        .ok_or_else(|| unfit("has an encoding that lacks a character of this lesson"))
}

fn unfit(file: &str, why: &str) -> Error {
    Error::failed(format!("{file} {why}")).hint("Save it as UTF-8, and try again.")
}

/// Whatever may be the id of a lesson in `page`.
pub(crate) fn lesson_ids(page: &str) -> impl Iterator<Item = &str> {
    page.split(ID_MARK).filter_map(|rest| rest.get(..8))
}

fn shelf_of(heading: &str) -> Option<Shelf> {
    let heading = text::slug(heading);
    Shelf::ALL.into_iter().find(|shelf| heading.starts_with(&text::slug(shelf.heading())))
}

/// Each item of a list, with what is indented below it, and each paragraph. Text under a heading of the
/// owner's own stays together, since its order may matter.
fn entries(page: &str) -> Vec<(Option<Shelf>, String)> {
    let (mut entries, mut shelf, mut is_own, mut was_blank) =
        (Vec::<(Option<Shelf>, String)>::new(), None, false, true);
    for line in page.lines() {
        let is_heading = line.starts_with("## ") || line.starts_with("# ");
        if is_heading {
            shelf = shelf_of(line);
            is_own = shelf.is_none() && line.starts_with("## ");
        }
        let is_item = BULLETS.iter().any(|bullet| line.starts_with(bullet));
        let begins =
            is_heading || (!is_own && (is_item || (was_blank && !line.starts_with([' ', '\t']))));
        match entries.last_mut() {
            _ if line.trim().is_empty() || (is_heading && !is_own) => {}
            Some((_, entry)) if !begins => entry.extend(["\n", line]),
            _ => entries.push((shelf, line.to_owned())),
        }
        was_blank = line.trim().is_empty() || is_heading;
    }
    entries
}

fn without_provenance(entry: &str) -> &str {
    entry.rsplit_once(PROVENANCE).filter(|_| entry.ends_with(")_")).map_or(entry, |(text, _)| text)
}

/// The entries, those that share the most with `brief` first. Among equals, instructions come before
/// lessons, and a later lesson before an earlier one.
pub fn most_relevant_first(page: &str, brief: &str) -> String {
    let entries = entries(page);
    let said = entries.iter().map(|(_, entry)| without_provenance(entry));
    let said: Vec<(&str, Languages)> = said.map(|text| (text, Languages::of(text))).collect();
    let languages = said.iter().fold(Languages::default(), |all, (_, own)| all.with(*own));
    let wanted = Wanted::new(&text::clip(brief, 4000), languages);
    let shared: Vec<BTreeSet<usize>> =
        said.iter().map(|(text, languages)| wanted.among(text, *languages)).collect();
    let mut holders = vec![0.0; wanted.len()];
    shared.iter().flatten().for_each(|word| holders[*word] += 1.0);
    let mut ranked: Vec<(f64, isize, &str)> = Vec::new();
    for (at, ((shelf, entry), shared)) in (0..).zip(entries.iter().zip(&shared)) {
        let order =
            if matches!(shelf, None | Some(Shelf::Instruction)) { at - isize::MAX } else { -at };
        ranked.push((
            shared.iter().fold(0.0, |sum, word| sum + 1.0 / holders[*word]),
            order,
            without_provenance(entry),
        ));
    }
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));
    ranked.into_iter().map(|(.., entry)| entry).collect::<Vec<_>>().join("\n")
}

/// What a text says, as numbers, so that the record of what was offered holds none of its words.
#[derive(Serialize, Deserialize)]
struct Marks {
    agent: String,
    terms: BTreeSet<u32>,
    /// Older records have neither of these.
    #[serde(default)]
    figures: Option<u32>,
    #[serde(default)]
    replaces: Option<Id>,
}

fn mark(text: impl AsRef<[u8]>) -> u32 {
    Hash::of(text).short() as u32
}

impl Marks {
    fn of(agent: &str, text: &str) -> Self {
        let Statement { figures, is_denial, .. } = Statement::of(text);
        // "Never" and "not" are common words, and turn a rule into its opposite.
        let telling = terms::telling(text).into_iter().filter(|term| term != "never");
        Self {
            agent: agent.to_owned(),
            terms: telling.chain(is_denial.then(|| "not".to_owned())).map(mark).collect(),
            figures: Some(mark(Vec::from_iter(figures).join(" "))),
            replaces: None,
        }
    }

    fn is_like(&self, other: &Self) -> bool {
        let (a, b) = (&self.terms, &other.terms);
        (a & b).len() * 5 >= (a | b).len() * 4
            && a.contains(&mark("not")) == b.contains(&mark("not"))
            && self.figures.zip(other.figures).is_none_or(|(a, b)| a == b)
    }
}

/// Whether the agent or the whole team already has this, or nearly this.
pub fn is_known(project: &Project, lesson: &Lesson) -> bool {
    let pages = [&lesson.agent, TEAM]
        .map(|agent| project.read_text(file(project, agent)).ok().flatten().unwrap_or_default());
    let wanted = Marks::of("", &lesson.text);
    pages
        .iter()
        .flat_map(|page| entries(page))
        .any(|(_, entry)| Marks::of("", without_provenance(&entry)).is_like(&wanted))
}

/// Whether the owner was asked about this before, for this agent or the whole team.
pub fn was_offered(project: &Project, lesson: &Lesson) -> bool {
    was_offered_for(project, lesson, None)
}

/// As [`was_offered`]. With an entry that it `replaces`, only an offer in place of that one counts.
pub fn was_offered_for(project: &Project, lesson: &Lesson, replaces: Option<Id>) -> bool {
    let record = fs::read_to_string(project.local(OFFERED)).unwrap_or_default();
    let wanted = Marks::of(&lesson.agent, &lesson.text);
    record.lines().filter_map(|line| serde_json::from_str::<Marks>(line).ok()).any(|offer| {
        (offer.agent == lesson.agent || offer.agent == TEAM || lesson.agent == TEAM)
            && (replaces.is_none() || offer.replaces == replaces)
            && offer.is_like(&wanted)
    })
}

pub fn note_offered(project: &Project, lesson: &Lesson) -> Result<()> {
    note_offered_for(project, lesson, None)
}

pub fn note_offered_for(project: &Project, lesson: &Lesson, replaces: Option<Id>) -> Result<()> {
    let marks = Marks { replaces, ..Marks::of(&lesson.agent, &lesson.text) };
    let line = format!("\n{}", serde_json::json!(marks));
    let file = fs::File::options().create(true).append(true).open(project.local(OFFERED));
    file.and_then(|mut file| file.write_all(line.as_bytes())).cannot("write to crew/.local")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn added(old: &str, shelf: Shelf) -> String {
        let lesson = Lesson { agent: "a".into(), shelf, text: "New".into(), origin: "here".into() };
        let bytes =
            with_lesson(Some(old.as_bytes()), &lesson, "00000000".parse().unwrap(), Date::ZERO)
                .unwrap();
        String::from_utf8(bytes).unwrap().replace(" _(0000-01-01, here, lesson 00000000)_", "")
    }

    #[test]
    fn a_lesson_joins_its_section_and_nothing_else_changes() {
        let old = "\u{feff}# Łódź\r\n## Lessons Learned\r\n- Old\r\n\r\n## Mine\r\nkept";
        assert_eq!(added(old, Shelf::Lesson), old.replace("Old\r\n", "Old\r\n- New\r\n"));
        assert_eq!(
            added(old, Shelf::Pattern),
            format!("{old}\r\n\r\n## Proven patterns\r\n\r\n- New\r\n")
        );
    }

    #[test]
    fn the_relevant_come_first_and_an_entry_stays_whole() {
        let page = "# M\n## Lessons\n- Old\n- Cite PDF pages _(x)_\n  - by number\n- New\n## \
                    Standing instructions\n- Be brief _(x)_\n## Steps\n- one\n- two";
        assert_eq!(
            most_relevant_first(page, "Summarise the PDFs"),
            "- Cite PDF pages _(x)_\n  - by number\n- Be brief\n## Steps\n- one\n- two\n- New\n- \
             Old"
        );
    }

    #[test]
    fn a_rewording_is_alike_and_an_opposite_is_not() {
        let alike = |a, b| Marks::of("", a).is_like(&Marks::of("", b));
        let due = "Send the whole annual harbour safety report to the city council's clerk by May";
        let [first, second] = [1, 2].map(|day| format!("{due} {day}"));
        assert!(!Marks::of("", &first).is_like(&Marks::of("", &second)));
        assert!(serde_json::from_str::<Marks>(r#"["team", [1]]"#).is_ok());
        assert!(alike("Use British spellings in the reports.", "use british spelling in reports"));
        assert!(!alike(
            "Run the slow database tests before each commit",
            "Don't run the slow database tests before each commit"
        ));
    }
}
