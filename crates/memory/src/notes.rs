//! An agent's memory file, `crew/memory/NAME.md`, and the record of what was already offered for one.

use std::collections::BTreeSet;
use std::fs;
use std::io::Write;

use crewbook_folder::proposal::{Lesson, Shelf};
use crewbook_folder::text::{self, Decoded};
use crewbook_folder::{Context, Error, Hash, Id, Project, Result};
use jiff::civil::Date;

use crate::terms;

/// The memory that every agent gets.
pub const TEAM: &str = "team";

const OFFERED: &str = "offered";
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
    let unfit = |why: &str| {
        Error::failed(format!("the memory file of {} {why}", lesson.agent))
            .hint("Save it as UTF-8, and try again.")
    };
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
        let is_item = ["- ", "* ", "+ "].iter().any(|bullet| line.starts_with(bullet));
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
    let (entries, wanted) = (entries(page), terms::telling(&text::clip(brief, 4000)));
    let shared: Vec<BTreeSet<String>> =
        entries.iter().map(|(_, entry)| &terms::all(without_provenance(entry)) & &wanted).collect();
    let weight =
        |term: &String| 1.0 / shared.iter().filter(|terms| terms.contains(term)).count() as f64;
    let weights: std::collections::HashMap<&String, f64> =
        wanted.iter().map(|term| (term, weight(term))).collect();
    let mut ranked: Vec<(f64, isize, &str)> = Vec::new();
    for (at, ((shelf, entry), shared)) in (0..).zip(entries.iter().zip(&shared)) {
        let order =
            if matches!(shelf, None | Some(Shelf::Instruction)) { at - isize::MAX } else { -at };
        ranked.push((
            shared
                .iter()
                .filter_map(|term| weights.get(term))
                .fold(0.0, |sum, weight| sum + weight),
            order,
            without_provenance(entry),
        ));
    }
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));
    ranked.into_iter().map(|(.., entry)| entry).collect::<Vec<_>>().join("\n")
}

/// A text's terms as numbers, so that the record of what was offered holds none of its words.
fn marks(text: &str) -> BTreeSet<u32> {
    // "Never" and "not" are common words, and turn a rule into its opposite.
    let negations = terms::all(text)
        .into_iter()
        .filter(|term| ["not", "no", "t", "never"].contains(&term.as_str()));
    let telling = terms::telling(text).into_iter().filter(|term| term != "never");
    telling
        .chain(negations.map(|_| "not".to_owned()))
        .map(|term| Hash::of(term).short() as u32)
        .collect()
}

fn are_alike(a: &BTreeSet<u32>, b: &BTreeSet<u32>) -> bool {
    (a & b).len() * 5 >= (a | b).len() * 4
        && a.contains(&(Hash::of("not").short() as u32))
            == b.contains(&(Hash::of("not").short() as u32))
}

/// Whether the agent or the whole team already has this, or nearly this.
pub fn is_known(project: &Project, lesson: &Lesson) -> bool {
    let pages = [&lesson.agent, TEAM]
        .map(|agent| project.read_text(file(project, agent)).ok().flatten().unwrap_or_default());
    let wanted = marks(&lesson.text);
    pages
        .iter()
        .flat_map(|page| entries(page))
        .any(|(_, entry)| are_alike(&marks(without_provenance(&entry)), &wanted))
}

/// Whether the owner was asked about this before, for this agent or the whole team.
pub fn was_offered(project: &Project, lesson: &Lesson) -> bool {
    let (record, wanted) =
        (fs::read_to_string(project.local(OFFERED)).unwrap_or_default(), marks(&lesson.text));
    let mut offers = record
        .lines()
        .filter_map(|line| serde_json::from_str::<(String, BTreeSet<u32>)>(line).ok());
    offers.any(|(agent, marks)| {
        (agent == lesson.agent || agent == TEAM || lesson.agent == TEAM)
            && are_alike(&marks, &wanted)
    })
}

pub fn note_offered(project: &Project, lesson: &Lesson) -> Result<()> {
    let line = format!("\n{}", serde_json::json!([lesson.agent, marks(&lesson.text)]));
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
        let alike = |a, b| are_alike(&marks(a), &marks(b));
        assert!(alike("Use British spellings in the reports.", "use british spelling in reports"));
        assert!(!alike(
            "Run the slow database tests before each commit",
            "Don't run the slow database tests before each commit"
        ));
    }
}
