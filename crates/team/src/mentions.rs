//! The files and the subjects that a piece of prose names.

use crewbook_folder::{Project, text};
use crewbook_memory::terms;

/// A word with one of these endings is a file's name even if there is no such file.
const EXTENSIONS: &str = "md markdown txt text rst tex csv tsv json jsonl yaml yml toml xml html \
                          css log pdf docx xlsx pptx odt ods epub rtf ipynb \
                          rs py ts tsx go java c h cpp sh sql ini";
/// How many words a name with spaces may have.
const MAX_WORDS: usize = 6;

/// Whether `text` has `path` as a whole name, and not as part of a longer one.
pub fn names(text: &str, path: &str) -> bool {
    let joins = |c: char| c.is_alphanumeric() || matches!(c, '_' | '-' | '/');
    text.match_indices(path).any(|(at, _)| {
        let (before, after) = (text[..at].trim_end_matches("./"), &text[at + path.len()..]);
        !before.ends_with(joins) && !after.trim_start_matches('.').starts_with(joins)
    })
}

/// The names in order, as written. A name with spaces is found if it exists or is in quotes.
pub fn files(text: &str, project: &Project) -> Vec<String> {
    const QUOTES: [char; 7] = ['"', '\'', '`', '“', '”', '‘', '’'];
    let edge = |c: char| QUOTES.contains(&c) || "()[]<>,;:!?*".contains(c);
    let text = text.replace("](", "] (");
    let words: Vec<&str> = text.split_whitespace().take(5000).collect();
    let exists = |name: &str| project.locate(name).is_some_and(|path| project.path(path).is_file());
    let clean = |words: &[&str]| {
        let name = words.join(" ");
        let name = name.trim_start_matches(edge).trim_start_matches("./");
        name.split(['#', ':'])
            .next()
            .unwrap_or(name)
            .trim_end_matches(|c| edge(c) || c == '.')
            .to_owned()
    };

    let mut found: Vec<String> = Vec::new();
    for (at, word) in
        words.iter().enumerate().filter(|(_, word)| !word.contains("://") && !word.contains('@'))
    {
        let name = clean(&[word]);
        let Some((_, extension)) = name.rsplit_once('.') else { continue };
        let mut spans = (at.saturating_sub(MAX_WORDS - 1)..=at).map(|start| &words[start..=at]);
        let quoted = |span: &&[&str]| {
            span[0].starts_with(QUOTES) && word.trim_end_matches(['.', ',']).ends_with(QUOTES)
        };
        let known =
            EXTENSIONS.split_whitespace().any(|known| known.eq_ignore_ascii_case(extension));
        let name = match spans.clone().map(clean).find(|name| exists(name)) {
            Some(existing) => existing,
            None if known && !name.starts_with('.') => spans.rfind(quoted).map_or(name, clean),
            None => continue,
        };
        if !found.contains(&name) {
            found.push(name);
        }
    }
    found
}

/// What `text` would be found by in a search, without the shortest words.
pub(crate) fn stems(text: &str) -> Vec<String> {
    terms::all(&text::clip(text, 2000)).into_iter().filter(|term| term.len() > 2).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_told_from_other_words_with_dots() {
        let dir = tempfile::tempdir().unwrap();
        std::fs::write(dir.path().join("café notes.dat"), "").unwrap();
        let text = "In Node.js v1.2, e.g. see https://a.org/b.md: turn café notes.dat into \
                    (out/a.md), then \"my list.txt\".";
        assert_eq!(
            files(text, &Project::at(dir.path()).unwrap()),
            ["café notes.dat", "out/a.md", "my list.txt"]
        );
    }

    #[test]
    fn a_job_meets_its_role() {
        assert_eq!(stems("Translate it"), stems("a translator"));
    }

    #[test]
    fn a_name_is_not_part_of_another() {
        assert!(names("Read ./a.md.", "a.md"));
        assert!(!names("Read data.md, x/a.md and a.md.bak", "a.md"));
    }
}
