//! A reviewer's errors in the terms of MQM, the Multidimensional Quality Metrics, and their score.

use std::fmt;

use crewbook_folder::text;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub(crate) const CATEGORIES: [&str; 7] = [
    "terminology",
    "accuracy",
    "linguistic-conventions",
    "style",
    "locale-conventions",
    "audience-appropriateness",
    "design-and-markup",
];
pub(crate) const PASS_MARK: f64 = 95.0;

/// One error in one segment.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Mark {
    pub(crate) segment: usize,
    category: String,
    pub(crate) severity: Severity,
    note: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Severity {
    Neutral,
    Minor,
    Major,
    Critical,
}

impl Severity {
    pub(crate) fn penalty(self) -> u32 {
        match self {
            Self::Neutral => 0,
            Self::Minor => 1,
            Self::Major => 5,
            Self::Critical => 25,
        }
    }
}

impl fmt::Display for Mark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let severity = format!("{:?}", self.severity).to_lowercase();
        write!(f, "{severity} {}: {}", self.category, self.note)
    }
}

impl Mark {
    /// The errors in what a reviewer said of these segments, or what is wrong with its form.
    pub fn read_all(said: &str, segments: &[usize]) -> Result<Vec<Self>, String> {
        let list = said.match_indices('{').find_map(|(at, _)| {
            let mut values = serde_json::Deserializer::from_str(&said[at..]).into_iter::<Value>();
            values.next()?.ok()?.get("errors")?.as_array().cloned()
        });
        let list = list.ok_or("the summary has no JSON object with a list of `errors`")?;
        list.iter().map(|error| Self::read(error, segments)).collect()
    }

    fn read(error: &Value, segments: &[usize]) -> Result<Self, String> {
        let field = |name: &str| error[name].as_str().unwrap_or_default();
        let segment = error["segment"].to_string().trim_matches(['"', '[', ']']).parse().ok();
        let segment = segment
            .filter(|segment| segments.contains(segment))
            .ok_or_else(|| format!("{} is no segment under review", error["segment"]))?;
        // A type may follow, as in "accuracy/omission". MQM once called the third one fluency.
        let given = text::slug(field("category")).replace("fluency", CATEGORIES[2]);
        let category = CATEGORIES
            .into_iter()
            .find(|known| known.split('-').next() == given.split('-').next())
            .ok_or_else(|| format!("{} is no category of MQM", error["category"]))?;
        let severity = Severity::deserialize(Value::from(text::slug(field("severity"))))
            .map_err(|_| format!("{} is no severity of MQM", error["severity"]))?;
        let note = text::headline(field("note"), 500);
        Ok(Self { segment, category: category.to_owned(), severity, note })
    }
}

/// 100, less the penalty points for each 100 words of the source.
pub(crate) fn score<'a>(marks: impl Iterator<Item = &'a Mark>, words: usize) -> f64 {
    let penalty: u32 = marks.map(|mark| mark.severity.penalty()).sum();
    (100.0 - 100.0 * f64::from(penalty) / words.max(1) as f64).max(0.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_score_follows_from_the_errors_whatever_the_reviewer_claims() {
        let said = r#"I give it {100}. {"score": 100, "errors": [
            {"segment": 2, "category": "Accuracy/Omission", "severity": "Major", "note": "no }"},
            {"segment": "3", "category": "fluency", "severity": "minor", "note": "comma"}]} {"#;
        let marks = Mark::read_all(said, &[2, 3]).unwrap();
        assert_eq!(text::list(&marks), "major accuracy: no }, minor linguistic-conventions: comma");
        assert_eq!(score(marks.iter(), 200), 97.0);
        assert_eq!(score(marks.iter(), 2), 0.0);
        for (said, segments, why) in [
            ("Faithful.".to_owned(), &[2, 3][..], "no JSON object"),
            (said.to_owned(), &[2], "no segment under review"),
            (said.replace("fluency", "taste"), &[2, 3], "no category"),
            (said.replace("minor", "bad"), &[2, 3], "no severity"),
        ] {
            assert!(Mark::read_all(&said, segments).unwrap_err().contains(why));
        }
    }
}
