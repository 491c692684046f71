//! What a citation leads to. `scan` finds the citations in a paragraph, and [`Citer`] reads each.

pub(crate) mod pages;
mod scan;
mod works;

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;

pub(crate) use self::scan::{Citation, Form, mask};
use self::works::Works;
use crate::words::{self, is_in};
use crate::{Library, Opened, PageRange, Work, pattern};

/// A word with one of these endings is a file's name even if there is no such file.
const DOCUMENTS: &str = "pdf docx odt epub txt text md markdown rst tex html htm";
const OTHER_FILES: &str =
    "csv tsv json jsonl yaml yml toml xml css log rs py ts tsx go java c h cpp sh sql ini";
/// How many words a file's name may have.
const MAX_WORDS: usize = 12;

static ADDRESS: LazyLock<Regex> = pattern!(r#"https?://(?:[^\s<>()\[\]"”]|\([^\s()]*\))+"#);
static KEY: LazyLock<Regex> =
    pattern!(r"(?:^|[\s\[(;-])(@(?:\{([^{}\s]+)\}|(\w+(?:[:.#$%&+?~/-]\w+)*)))");
static FILE_END: LazyLock<Regex> = pattern!(r"[\w)\]]\.([A-Za-z][A-Za-z0-9]{0,7})\b");
static NUMBERS: LazyLock<Regex> = pattern!(r"^\d{1,3}(?:\s*[,–-]\s*\d{1,3})*\b");
static PART_END: LazyLock<Regex> = pattern!(r";|\d{4}[a-z]?(,)\s+\p{Lu}\p{Ll}{2,}[^;\d]*\d{4}");
static NAME_AND_NUMBER: LazyLock<Regex> =
    pattern!(r"\p{Lu}[\p{L}'’-]+.*(?:\b\d{1,4}[a-z]?\b|n\.d\.)");

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Target<'a> {
    Work(&'a Work),
    File(String),
    Address(String),
    UnknownKey(String),
    UnknownWork,
    /// Ibid., or a page alone: what was cited or named before.
    Same,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Cited<'a> {
    pub(crate) target: Target<'a>,
    pub(crate) pages: Vec<PageRange>,
}

pub(crate) struct Citer<'a> {
    pub(crate) library: &'a dyn Library,
    pub(crate) works: Works<'a>,
    /// The document's notes, and the entries of its reference list, by label.
    pub(crate) notes: HashMap<String, String>,
    pub(crate) entries: HashMap<String, String>,
}

impl<'a> Citer<'a> {
    pub(crate) fn new(library: &'a dyn Library) -> Self {
        let works = Works::new(library.works());
        Self { library, works, notes: HashMap::new(), entries: HashMap::new() }
    }

    /// `text` is meant as a citation: it stands in brackets, in a note, after a dash or in a cell.
    pub(crate) fn read(&self, text: &str) -> Vec<Cited<'a>> {
        let text = words::one_line(text);
        let (mut cited, mut from) = (Vec::<Cited>::new(), 0);
        let ends = PART_END.captures_iter(&text).filter_map(|end| end.get(1).or(end.get(0)));
        for end in ends.map(|end| end.start()).chain([text.len()]) {
            let part = self.read_part(text[from..end].trim());
            match (&part[..], cited.last_mut()) {
                ([Cited { target: Target::Same, pages }], Some(last)) => {
                    last.pages.extend(pages.clone())
                }
                _ => cited.extend(part),
            }
            from = end + 1;
        }
        cited
    }

    fn read_part(&self, text: &str) -> Vec<Cited<'a>> {
        if let Some(work) = self.works.by_key(text.split([',', ' ']).next().unwrap_or("")) {
            let rest = &text[work.key.len()..];
            if !pages::YEAR.is_match(rest) {
                return with_pages([Target::Work(work)], pages::any(rest));
            }
        }
        let keys = self.keys(text);
        if !keys.is_empty() {
            return keys;
        }
        let addresses = ADDRESS.find_iter(text).map(|url| address(url.as_str()));
        let rest = ADDRESS.replace_all(text, "").replace("%20", " ");
        let mut places = Vec::from_iter(addresses);
        let mut files = self.files(&rest);
        // A link's text may look like a file's name.
        if !places.is_empty() || files.iter().any(|(_, name)| self.exists(name)) {
            files.retain(|(_, name)| self.exists(name));
        }
        let has_files = !files.is_empty();
        places.extend(files.into_iter().map(|(_, name)| Target::File(name)));
        let works = if has_files { Vec::new() } else { self.works.fitting(&rest) };
        let works = Vec::from_iter(works.into_iter().map(Target::Work));
        if !places.is_empty() && works.is_empty() {
            return with_pages(places, pages::named(text));
        }
        let pages = pages::any(rest.trim_end_matches([' ', '.', ',']));
        if !works.is_empty() {
            return with_pages(works, pages);
        }
        let bare = pages::without_named(&words::OWN_TRANSLATION.replace(text, ""));
        let has_no_name = !bare.contains(char::is_uppercase) && words::split(&bare).count() <= 4;
        let is_page = has_no_name
            && (!pages::named(text).is_empty()
                || (!pages.is_empty() && text.starts_with(char::is_numeric)));
        if words::IBID.is_match(text) || is_page {
            return with_pages([Target::Same], pages);
        }
        let is_inside = words::folded(text).iter().take(2).any(|word| {
            is_in("figure fig table section chapter appendix equation eq step line", word)
        });
        let is_work = NAME_AND_NUMBER.is_match(text) && !is_inside;
        with_pages(is_work.then_some(Target::UnknownWork), pages)
    }

    fn keys(&self, text: &str) -> Vec<Cited<'a>> {
        let keys = KEY.captures_iter(text).flat_map(|found| {
            let rest = &text[found.get(0).map_or(0, |all| all.end())..];
            let pages = pages::any(rest.trim_matches([']', '[', ' ', ')', '.']));
            let key = found.get(2).or(found.get(3)).map_or("", |key| key.as_str());
            let is_bracketed = [format!("[{}", &found[1]), format!("[-{}", &found[1])]
                .iter()
                .any(|start| text.contains(start) && !text.contains("]("));
            let is_meant = found.get(2).is_some() || is_bracketed || !pages::named(rest).is_empty();
            with_pages(self.key(key, is_meant), pages)
        });
        keys.collect()
    }

    /// Unless it `is_meant` as a key, an unknown one needs a year to tell it from a person's handle.
    fn key(&self, key: &str, is_meant: bool) -> Vec<Target<'a>> {
        static DATED: LazyLock<Regex> = pattern!(r"\p{L}[_:-]?(?:1[5-9]|20)\d\d");
        static NO_KEY: LazyLock<Regex> =
            pattern!(r"(?i)^(?:fig|tbl|tab|sec|eq|lst|thm)[:-]|^[\w-]+/");
        if let Some(work) = self.works.by_key(key) {
            return vec![Target::Work(work)];
        }
        if self.entries.contains_key(key) {
            return self.entry(key);
        }
        let is_key = is_meant || (DATED.is_match(key) && !self.library.works().is_empty());
        Vec::from_iter(
            (is_key && !NO_KEY.is_match(key)).then(|| Target::UnknownKey(key.to_owned())),
        )
    }

    /// The pages in a reference list are those of the whole work.
    fn entry(&self, label: &str) -> Vec<Target<'a>> {
        let entry =
            self.entries.get(label).map(|entry| entry.replace(';', ",")).unwrap_or_default();
        let cited = self.read_part(&words::one_line(&entry)).into_iter().map(|cited| cited.target);
        let targets = Vec::from_iter(cited.filter(|target| *target != Target::Same));
        if targets.is_empty() { vec![Target::UnknownWork] } else { targets }
    }

    /// `4, p. 7` or `2, 4–6`.
    fn numbered(&self, text: &str) -> Option<Vec<Cited<'a>>> {
        let numbers = NUMBERS.find(text)?;
        let rest = &text[numbers.end()..];
        if !rest.is_empty() && !rest.starts_with([',', ':', ';']) {
            return None;
        }
        let labels = numbers.as_str().split(',').flat_map(|range| {
            let mut ends = range.split(['–', '-']).filter_map(|end| end.trim().parse::<u16>().ok());
            let first = ends.next().unwrap_or(0);
            first..=ends.next().unwrap_or(first)
        });
        let targets = labels.take(30).flat_map(|label| self.entry(&label.to_string()));
        Some(with_pages(targets, pages::any(rest)))
    }

    fn exists(&self, name: &str) -> bool {
        !matches!(self.library.file(name), Opened::Absent)
    }

    /// The names of files, and where each starts. One with spaces is found if it exists.
    fn files(&self, text: &str) -> Vec<(usize, String)> {
        let is_edge = |c: char| c.is_whitespace() || "\"'`“”‘’()[]<>,;:!?*|\u{1}".contains(c);
        let names = FILE_END.captures_iter(text).filter_map(|found| {
            let end = found.get(0)?.end();
            let is_whole = !text[end..]
                .trim_start_matches('.')
                .starts_with(|c: char| c.is_alphanumeric() || c == '/');
            let from = text.floor_char_boundary(end.saturating_sub(250));
            let edges =
                text[from..end].rmatch_indices(is_edge).map(|(at, edge)| from + at + edge.len());
            let starts = edges.chain([from]).filter(|at| !text[*at..].starts_with(is_edge));
            let name = |at: usize| (at, text[at..end].trim_start_matches("./").to_owned());
            let names = Vec::from_iter(starts.take(MAX_WORDS).map(name));
            let shortest = names.first().filter(|(_, name)| is_whole && !name.contains('@'))?;
            let extension = found[1].to_lowercase();
            let is_known = is_in(DOCUMENTS, &extension) || is_in(OTHER_FILES, &extension);
            if !is_known && extension.len() < 2 {
                return None;
            }
            let existing = names.iter().rev().find(|(_, name)| self.exists(name));
            // Not the abbreviations "a.c." and "s.c.".
            let is_name = is_known
                && !shortest.1.starts_with('.')
                && (shortest.1.len() > 3 || !text[end..].starts_with('.'));
            existing.or(is_name.then_some(shortest)).cloned()
        });
        names.collect()
    }
}

impl Target<'_> {
    /// Something that is read and quoted, as code and settings seldom are.
    pub(crate) fn is_document(&self) -> bool {
        match self {
            Self::File(name) => {
                name.rsplit_once('.').is_some_and(|(_, end)| is_in(DOCUMENTS, &end.to_lowercase()))
            }
            _ => true,
        }
    }

    pub(crate) fn is_place(&self) -> bool {
        matches!(self, Self::File(_) | Self::Address(_))
    }
}

fn address<'a>(url: &str) -> Target<'a> {
    let bare = url.split('#').next().unwrap_or(url).trim_end_matches(['/', ',', '.', ';', ':']);
    Target::Address(bare.to_owned())
}

fn with_pages<'a>(
    targets: impl IntoIterator<Item = Target<'a>>,
    pages: Vec<PageRange>,
) -> Vec<Cited<'a>> {
    targets.into_iter().map(|target| Cited { target, pages: pages.clone() }).collect()
}
