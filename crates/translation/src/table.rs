//! What the owner gets beside the document: a summary, and a bilingual table in Markdown.

use crewbook_folder::{pattern, text};

use crate::{Mark, Worksheet, tagged};

impl Worksheet {
    pub fn summary(&self) -> String {
        let all = Vec::from_iter(1..=self.rows.len());
        let reused = self.rows.iter().filter(|row| row.is_reused).count();
        let mut summary =
            format!("{}, {reused} from the memory.", text::count(all.len(), "segment"));
        if let Some((score, words)) = self.score(&all) {
            let errors = self.rows.iter().flat_map(|row| row.errors()).count();
            let [errors, words] = [text::count(errors, "error"), text::count(words, "word")];
            summary += &format!(" MQM score {score:.1}, with {errors} in {words}.");
        }
        let left = self.rows.iter().filter(|row| !row.draft.fits).count();
        if left > 0 {
            summary += &format!(" {} left untranslated.", text::count(left, "segment"));
        }
        summary
    }

    pub fn table(&self, title: &str) -> String {
        let from = if self.from.is_known() { &self.from.name } else { "Source" };
        let mut page = format!(
            "# {}\n\n{}\n\n| No. | {} | {} | Origin | Findings |\n|--:|---|---|---|---|\n",
            cell(title),
            self.summary(),
            cell(from),
            cell(&self.into.name)
        );
        for (number, row) in self.numbered() {
            let origin = match &row.offer {
                _ if !row.draft.fits => "not translated".to_owned(),
                _ if row.is_reused => "memory".to_owned(),
                Some(offer) => format!("new, {}% match", offer.percent),
                None => "new".to_owned(),
            };
            let marks = row.marks.iter().flatten().map(Mark::to_string);
            let earlier = row.earlier.iter().map(|finding| format!("(earlier draft) {finding}"));
            let findings = row.draft.faults.iter().cloned().chain(marks).chain(earlier);
            let findings = cell(&Vec::from_iter(findings).join("; "));
            let [source, target] = [&row.source, &row.draft.text].map(|it| cell(&shown(it)));
            page += &format!("| {number} | {source} | {target} | {origin} | {findings} |\n");
        }
        page
    }
}

/// Without its formatting, and with a dot for whatever has no words.
fn shown(text: &str) -> String {
    tagged::plain(&pattern!(r"<[0-9]+/>").replace_all(text, "•"))
}

fn cell(words: &str) -> String {
    let line = Vec::from_iter(words.split_whitespace()).join(" ");
    pattern!(r"[\\`*_\[\]<|~&]").replace_all(&text::harmless(&line), r"\$0").into_owned()
}
