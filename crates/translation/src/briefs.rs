//! What the translator and the reviewer are told.

use std::collections::BTreeSet;

use crewbook_folder::text;

use crate::Worksheet;
use crate::mqm::CATEGORIES;
use crate::tagged::on_one_line;
use crate::worksheet::Row;

/// For each list of aids, so that none can crowd the segments out of a brief.
const MAX_AID_CHARACTERS: usize = 15_000;

impl Worksheet {
    /// `file` is where the translator writes its lines.
    pub fn translators_brief(&self, asked: &[usize], file: &str) -> String {
        let lines = |line: &dyn Fn(&Row) -> Option<String>| {
            let lines =
                self.among(asked).filter_map(|(n, row)| Some(format!("[{n}] {}", line(row)?)));
            Vec::from_iter(lines.map(|line| on_one_line(&line)))
        };
        let offers = lines(&|row| {
            let offer = row.offer.as_ref()?;
            Some(format!("{}%: {} = {}", offer.percent, offer.source, offer.target))
        });
        let repairs = lines(&|row| {
            let complaints = Some(row.complaints()).filter(|it| !it.is_empty())?;
            let had = Some(&row.draft.text).filter(|text| !text.is_empty());
            let had = had.map(|text| format!(". You had: {text}")).unwrap_or_default();
            Some(complaints.join("; ") + &had)
        });
        let noted = Vec::from_iter(self.among(asked).filter(|(_, row)| !row.note.is_empty()));
        let notes = Vec::from_iter(noted.chunk_by(|a, b| a.1.note == b.1.note).map(|alike| {
            format!("{}: {}", text::list(alike.iter().map(|(number, _)| number)), alike[0].1.note)
        }));
        self.filled(include_str!("../assets/translate.md")).replace("{file}", file)
            + &section("The segments", &lines(&|row| Some(row.source.clone())))
            + &aid("These were sent back, and only these need a line now", &repairs)
            + &aid("The glossary", &self.terms(asked))
            + &aid("Approved translations of like segments. Mind how they differ", &offers)
            + &aid("Where they stand", &notes)
    }

    pub fn reviewers_brief(&self, asked: &[usize]) -> String {
        let pairs = self.among(asked).map(|(number, row)| {
            let [source, target] = [&row.source, &row.draft.text].map(|text| on_one_line(text));
            format!("[{number}] {source}\n  = {target}")
        });
        self.filled(include_str!("../assets/review.md"))
            .replace("{categories}", &text::list(CATEGORIES))
            + &section("The segments", &Vec::from_iter(pairs))
            + &aid("The glossary", &self.terms(asked))
    }

    fn filled(&self, template: &str) -> String {
        template.trim_end().replace("{from}", &self.from.name).replace("{into}", &self.into.name)
    }

    fn terms(&self, asked: &[usize]) -> Vec<String> {
        let terms = BTreeSet::from_iter(self.among(asked).flat_map(|(_, row)| &row.terms));
        terms.into_iter().map(|term| format!("- {term}")).collect()
    }
}

fn section(title: &str, lines: &[String]) -> String {
    if lines.is_empty() { String::new() } else { format!("\n\n{title}:\n{}", lines.join("\n")) }
}

fn aid(title: &str, lines: &[String]) -> String {
    text::clip(&section(title, lines), MAX_AID_CHARACTERS).into_owned()
}
