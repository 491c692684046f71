//! `crew/rubrics/NAME.toml`: what work is scored on.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Error, Project, Result, text};

pub const FOLDER: &str = "crew/rubrics";
/// For an agent with no department, or a department with no rubric.
const USUAL: &str = include_str!("../../assets/rubric.toml");

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rubric {
    pub criteria: Vec<Criterion>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Criterion {
    pub name: String,
    /// Relative to the others.
    pub weight: f64,
    #[serde(default)]
    pub about: String,
}

impl Rubric {
    pub fn file(name: &str) -> String {
        format!("{FOLDER}/{}.toml", text::slug(name))
    }

    pub fn load(project: &Project, name: &str) -> Result<Self> {
        let file = Self::file(name);
        Self::parse(project.read_text(&file)?.as_deref().unwrap_or(USUAL)).map_err(|why| {
            Error::failed(format!("{file}: {why}"))
                .hint("Correct the file, then go on with `crewbook resume`.")
        })
    }

    pub fn parse(page: &str) -> Result<Self, String> {
        let rubric: Self = toml::from_str(page).map_err(|error| {
            let line = text::line_of(page, error.span());
            format!("line {line}: {}{}", error.message(), text::paste_note(page, line))
        })?;
        for (at, Criterion { name, weight, .. }) in rubric.criteria.iter().enumerate() {
            if !(weight.is_finite() && *weight > 0.0) {
                return Err(format!("the weight of `{name}` must be above zero"));
            } else if rubric.criteria[..at]
                .iter()
                .any(|earlier| text::slug(&earlier.name) == text::slug(name))
            {
                return Err(format!("two criteria are named `{name}`"));
            }
        }
        if rubric.criteria.is_empty() {
            Err("it needs at least one [[criteria]]".to_owned())
        } else {
            Ok(rubric)
        }
    }

    pub fn render(&self) -> String {
        toml::to_string(self).unwrap_or_default()
    }

    /// The weighted mean of a score for each criterion.
    pub fn score(&self, scores: &Value) -> Result<f64, String> {
        let mut sum = 0.0;
        for Criterion { name, weight, .. } in &self.criteria {
            let given = scores
                .as_object()
                .into_iter()
                .flatten()
                .find(|(key, _)| text::slug(key) == text::slug(name));
            sum += weight
                * given
                    .and_then(|(_, score)| score.as_f64())
                    .filter(|score| (1.0..=5.0).contains(score))
                    .ok_or(format!("the score for `{name}` must be a number from 1 to 5"))?;
        }
        // So that 4.0 is not missed by a rounding error.
        Ok((sum / self.criteria.iter().map(|criterion| criterion.weight).sum::<f64>() * 1e6)
            .round()
            / 1e6)
    }
}
