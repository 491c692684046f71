//! What there is to say of a document's quotations, one sentence at a time.

use std::fmt;

use crewbook_folder::text;
use crewbook_proof::Verdict;
use crewbook_quotations::{Checked, MissingNumbers, Obstacle, Outcome, Report, UnknownKey};
use serde::Serialize;

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Finding {
    pub rule: Rule,
    /// `None` for a summary, and for the bibliography.
    pub file: Option<String>,
    pub line: Option<usize>,
    pub message: String,
}

/// The worst first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Rule {
    Refused,
    UnknownKey,
    /// An id that leads to no claim, or to several.
    UnknownClaim,
    /// The document itself does not open.
    Unreadable,
    /// The claim is stale, or its own quotation could not be checked.
    DoubtfulClaim,
    NotChecked,
    OwnTranslation,
    Caution,
    Omission,
    MissingNumber,
    Bibliography,
}

impl Rule {
    /// What is only advice leaves a document proved.
    pub fn verdict(self) -> Verdict {
        match self {
            Self::Refused | Self::UnknownKey | Self::UnknownClaim | Self::Unreadable => {
                Verdict::Failed
            }
            Self::DoubtfulClaim | Self::NotChecked | Self::OwnTranslation => Verdict::Doubtful,
            Self::Caution | Self::Omission | Self::MissingNumber | Self::Bibliography => {
                Verdict::Proved
            }
        }
    }
}

impl Finding {
    /// In the order of their lines.
    pub fn all_of(file: Option<&str>, report: &Report) -> Vec<Self> {
        let at = |line, (rule, message)| Self {
            rule,
            file: file.map(str::to_owned),
            line: Some(line),
            message,
        };
        let mut all = Vec::new();
        for quotation in &report.quotations {
            all.extend(remarks(quotation).into_iter().map(|remark| at(quotation.line, remark)));
        }
        for UnknownKey { line, key, nearest } in &report.unknown_keys {
            let guess = nearest.as_ref().map(|known| format!(". Did you mean `{known}`?"));
            let message =
                format!("no bibliography has the key `{key}`{}", guess.unwrap_or_default());
            all.push(at(*line, (Rule::UnknownKey, message)));
        }
        for MissingNumbers { line, sentence, source, numbers } in &report.advice {
            let (sentence, numbers) = (text::headline(sentence, 80), text::list(numbers));
            let message =
                format!("\"{sentence}\" has {numbers}, which the cited part of {source} does not");
            all.push(at(*line, (Rule::MissingNumber, message)));
        }
        all.sort_by_key(|finding| finding.line);
        all
    }

    pub fn of_bibliography(message: String) -> Self {
        Self { rule: Rule::Bibliography, file: None, line: None, message }
    }
}

fn remarks(quotation: &Checked) -> Vec<(Rule, String)> {
    let rule = match &quotation.outcome {
        Outcome::Refused { .. } => Rule::Refused,
        Outcome::NotChecked { reason: Obstacle::OwnTranslation, .. } => Rule::OwnTranslation,
        Outcome::NotChecked { .. } => Rule::NotChecked,
        Outcome::Found(found) => {
            let subject = format!("the quotation \"{}\"", text::headline(&quotation.words, 80));
            let omissions = found.omissions.iter();
            let omissions =
                omissions.map(|omission| (Rule::Omission, format!("{subject} {omission}")));
            let cautions = found.cautions.iter();
            let cautions = cautions
                .map(|caution| (Rule::Caution, format!("{subject} is found, but {caution}")));
            return cautions.chain(omissions).collect();
        }
    };
    vec![(rule, quotation.to_string())]
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let (Some(file), Some(line)) = (&self.file, self.line) {
            write!(f, "{file}:{line}: ")?;
        }
        f.write_str(&self.message)
    }
}
