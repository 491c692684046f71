//! A glossary in CSV, and its terms in a segment and in the segment's translation.

use std::collections::HashMap;
use std::fmt;

use crewbook_folder::{Error, Result, pattern, text};
use serde::{Deserialize, Serialize};

use crate::Language;
use crate::inflection::Inflection;
use crate::tagged::words;

/// How far down the head may be, below a title.
const HEAD_ROWS: usize = 10;

#[derive(Debug, Default)]
pub struct Glossary {
    terms: Vec<Term>,
    /// The language that its head gives for the terms' sources.
    pub(crate) from: Option<Language>,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Term {
    pub(crate) source: String,
    /// Any one of them will do.
    pub(crate) targets: Vec<String>,
    pub(crate) note: String,
}

impl fmt::Display for Term {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} = {}", self.source, self.targets.join(" | "))?;
        if self.note.is_empty() { Ok(()) } else { write!(f, " ({})", self.note) }
    }
}

enum Column {
    Source,
    Target,
    Note,
    In(Language),
    Other,
}

impl Column {
    fn headed(cell: &str) -> Self {
        let name = pattern!(r"(?i)[ _]?\b(?:terms?|text)\b").replace_all(cell, "");
        let language = Language::named(&name);
        let is_language = language.is_known()
            && words(&name).count() <= 3
            // A column of ids is not Indonesian.
            && !cell.eq_ignore_ascii_case("id")
            && !cell.eq_ignore_ascii_case("no");
        match text::slug(cell).split('-').next().unwrap_or_default() {
            "note" | "notes" | "comment" | "comments" | "definition" | "context" => Self::Note,
            _ if is_language => Self::In(language),
            "source" | "term" | "original" | "from" => Self::Source,
            "target" | "translation" | "to" => Self::Target,
            _ => Self::Other,
        }
    }
}

impl Glossary {
    /// The head names the columns by language, or as source and target. With none, they are the first two.
    pub fn read(bytes: &[u8], from: &Language, into: &Language) -> Result<Self> {
        let page = text::decode(bytes).ok_or_else(|| {
            Error::failed("it is not text").hint("Save it from your spreadsheet as CSV.")
        })?;
        let rows = rows(&page);
        let head = rows.iter().take(HEAD_ROWS).enumerate().find_map(|(at, row)| {
            let columns = Vec::from_iter(row.iter().map(|cell| Column::headed(cell)));
            let named = columns.iter().filter(|it| !matches!(it, Column::Note | Column::Other));
            (named.count() > 1).then_some((at + 1, columns))
        });
        let first = rows.iter().filter_map(|row| row.iter().position(|it| !it.is_empty())).min();
        let (start, columns) = head.unwrap_or_else(|| {
            let empty = (0..first.unwrap_or(0)).map(|_| Column::Other);
            (0, empty.chain([Column::Source, Column::Target, Column::Note]).collect())
        });
        let (source, target) = pick(&columns, from, into)?;
        let note = columns.iter().position(|column| matches!(column, Column::Note));

        let (mut terms, mut places) = (Vec::<Term>::new(), HashMap::new());
        for row in &rows[start..] {
            let forms = |at: usize| {
                let forms = row.get(at).into_iter().flat_map(|cell| cell.split('|'));
                forms.map(str::trim).filter(|form| words(form).next().is_some()).map(str::to_owned)
            };
            for source in forms(source).filter(|_| forms(target).next().is_some()) {
                let at = *places.entry(source.clone()).or_insert(terms.len());
                if at == terms.len() {
                    let note = note.and_then(|at| row.get(at)).cloned().unwrap_or_default();
                    terms.push(Term { source, targets: Vec::new(), note });
                }
                terms[at].targets.extend(forms(target));
            }
        }
        if terms.is_empty() && start == 0 {
            return Err(Error::failed("no row has both a term and its translation")
                .hint("Put them in two columns, and save it as CSV."));
        }
        let from = match &columns[source] {
            Column::In(language) => Some(language.clone()),
            _ => None,
        };
        Ok(Self { terms, from })
    }

    /// Finds the terms in a segment's plain words. A longer term hides those within it.
    pub(crate) fn finder<'a>(&'a self, from: &'a Language) -> impl Fn(&str) -> Vec<Term> {
        let inflection = Inflection::of(from);
        let mut by_first_word: HashMap<String, Vec<usize>> = HashMap::new();
        let mut keys = Vec::new();
        for (at, term) in self.terms.iter().enumerate() {
            let own = Vec::from_iter(words(&term.source).map(|it| inflection.strict_keys(it)));
            for key in own.iter().take(1).flatten() {
                by_first_word.entry(key.clone()).or_default().push(at);
            }
            keys.push(own);
        }
        move |plain| {
            let written = Vec::from_iter(words(plain));
            let forms = Vec::from_iter(written.iter().map(|word| inflection.strict_keys(word)));
            let (mut found, mut covered) = (Vec::new(), 0);
            for start in 0..forms.len() {
                let is_here = |at: &&usize| {
                    let (term, keys) = (&self.terms[**at].source, &keys[**at]);
                    let shares =
                        |(a, b): (&Vec<String>, &Vec<String>)| a.iter().any(|key| b.contains(key));
                    // "IT" is a term, and "it" is not.
                    let is_acronym = pattern!(r"^\p{Lu}{2,4}$").is_match(term);
                    start + keys.len() <= forms.len()
                        && keys.iter().zip(&forms[start..]).all(shares)
                        && (!is_acronym || written[start].starts_with(term))
                };
                let candidates = forms[start].iter().filter_map(|key| by_first_word.get(key));
                let rank =
                    |at: &&usize| (keys[**at].len(), self.terms[**at].source == written[start]);
                if let Some(&at) = candidates.flatten().filter(is_here).max_by_key(rank)
                    && start + keys[at].len() > covered
                {
                    covered = start + keys[at].len();
                    found.push(self.terms[at].clone());
                }
            }
            found.sort();
            found.dedup();
            found
        }
    }
}

/// The columns of the sources and of the targets.
fn pick(columns: &[Column], from: &Language, into: &Language) -> Result<(usize, usize)> {
    let find = |is_it: &dyn Fn(&Column) -> bool| columns.iter().position(is_it);
    let of = |wanted: &Language| {
        find(&|it| matches!(it, Column::In(it) if it.tag.eq_ignore_ascii_case(&wanted.tag)))
            .or(find(&|it| matches!(it, Column::In(it) if it.code() == wanted.code())))
    };
    let lacks = |language: &Language| {
        Error::failed(format!("it has no column for {}", language.name))
            .hint("Head a column with that language's name, or give another glossary.")
    };
    let target =
        of(into).or(find(&|it| matches!(it, Column::Target))).ok_or_else(|| lacks(into))?;
    // The source's language may have been guessed, so a lone other column is taken for it.
    let others = Vec::from_iter(
        (0..columns.len()).filter(|at| *at != target && matches!(columns[*at], Column::In(_))),
    );
    let source = of(from).filter(|at| *at != target).or(find(&|it| matches!(it, Column::Source)));
    match (source, &others[..]) {
        (Some(source), _) | (None, &[source]) => Ok((source, target)),
        _ if from.is_known() => Err(lacks(from)),
        _ => Err(Error::failed("it is not clear which column has the document's language")
            .hint("Add SOURCE_LANGUAGE=…")),
    }
}

/// Cut at whichever of a spreadsheet's delimiters parts the most rows.
fn rows(page: &str) -> Vec<Vec<String>> {
    let cut = |delimiter: u8| {
        let mut reader = csv::ReaderBuilder::new();
        reader.has_headers(false).flexible(true).delimiter(delimiter);
        let rows = reader.from_reader(page.as_bytes()).into_records().flatten();
        let cells = |row: csv::StringRecord| {
            let cells = row.iter().map(|cell| Vec::from_iter(cell.split_whitespace()).join(" "));
            // After ", " a quoted cell keeps its quotes.
            Vec::from_iter(cells.map(|cell| cell.trim_matches('"').to_owned()))
        };
        Vec::from_iter(rows.map(cells).filter(|row| row.iter().any(|cell| !cell.is_empty())))
    };
    let parted = |rows: &Vec<Vec<String>>| rows.iter().filter(|row| row.len() > 1).count();
    [b',', b';', b'\t'].map(cut).into_iter().max_by_key(parted).unwrap_or_default()
}

impl Term {
    /// Its words may come in any form and order, with one other among them.
    pub(crate) fn is_used_in(&self, plain: &str, into: &Language) -> bool {
        let (inflection, plain) = (Inflection::of(into), plain.to_lowercase());
        let forms = Vec::from_iter(words(&plain).map(|word| (word, inflection.keys(word))));
        self.targets.iter().any(|target| {
            if into.is_one_of("zh ja th") {
                return plain.contains(&target.to_lowercase());
            }
            let wanted = Vec::from_iter(words(target).map(|word| inflection.keys(word)));
            forms.windows((wanted.len() + 1).min(forms.len()).max(1)).any(|near| {
                wanted
                    .iter()
                    .all(|term| near.iter().any(|(word, keys)| inflection.fits((word, keys), term)))
            })
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(page: impl AsRef<[u8]>) -> Result<Glossary> {
        Glossary::read(page.as_ref(), &Language::named("English"), &Language::named("Polish"))
    }

    #[test]
    fn it_is_read_as_spreadsheets_save_it() {
        let utf16 = "\u{feff}en\tpl\r\ncompany\tspółka\r\n".encode_utf16();
        for page in [
            "company,spółka".into(),
            "\u{feff}Source term,Target term\r\ncompany,spółka\r\n".into(),
            "sep=;\nEnglish;Polish\n company ;\"spółka\"\n;\nunsettled;\n".into(),
            "Terms, 2026;;\n\n;Polski;English\n;spółka;company\n".into(),
            "ID,German,EN-GB,pl_PL\n1,Firma,company,spółka\n".into(),
            utf16.flat_map(u16::to_le_bytes).collect::<Vec<u8>>(),
        ] {
            assert_eq!(text::list(read(&page).unwrap().terms), "company = spółka");
        }
    }

    #[test]
    fn what_is_no_glossary_for_the_pair_is_refused() {
        for (page, why) in [
            ("English,German\ncompany,Firma", "it has no column for Polish"),
            ("company\nlease", "no row has both a term and its translation"),
            ("", "no row has both a term and its translation"),
            ("PK\u{3}\u{4}\0\0", "it is not text"),
        ] {
            assert_eq!(read(page).unwrap_err().message, why);
        }
    }

    #[test]
    fn only_the_longest_term_is_demanded_and_only_in_its_own_forms() {
        let glossary = "lease agreement,umowa najmu\nagreement,porozumienie\nProvider,Dostawca\n\
                        IT,informatyka\nparty,strona";
        let (glossary, english) = (read(glossary).unwrap(), Language::named("en"));
        let terms = glossary.finder(&english)("Both parties' Lease Agreements, provided it holds");
        assert_eq!(text::list(&terms), "lease agreement = umowa najmu, party = strona");
        let is_used = |target| terms[0].is_used_in(target, &Language::named("pl"));
        assert!(is_used("Strony obu umów najmu"));
        assert!(!is_used("Umowa dzierżawy, a nie najmu") && !is_used(""));
    }
}
