//! Episodes, and the arithmetic over them.

use std::collections::BTreeMap;

use crewbook_folder::journal::Kind;
use crewbook_folder::price::Spend;
use crewbook_folder::run::{Run, Status};
use crewbook_folder::spec::ModelSpec;
use crewbook_folder::{Hash, Id, text};
use jiff::Timestamp;
use serde::Serialize;

/// How many scores make a rolling mean, and how many episodes a comparison needs on each side.
const WINDOW: usize = 5;
const SCORE_DROP: f64 = 0.5;
const SUCCESS_DROP: f64 = 0.2;

/// A task that an agent finished.
#[derive(Debug, Serialize)]
pub struct Episode<'a> {
    pub id: Id,
    pub agent: &'a str,
    pub department: Option<&'a str>,
    pub model: &'a ModelSpec,
    pub started: Timestamp,
    pub seconds: f64,
    pub status: Status,
    pub score: Option<f64>,
    pub critique: &'a str,
    pub title: &'a str,
    pub summary: &'a str,
    pub blockers: &'a [String],
    pub tokens: u64,
    pub dollars: Option<f64>,
    /// The hashes of what it worked by, and the playbook's rules that were in force.
    pub profile: Option<Hash>,
    pub playbook: Option<Hash>,
    pub rules: &'a [u32],
    #[serde(skip)]
    spend: Spend,
}

#[derive(Debug, Default, Serialize)]
pub struct Tally {
    pub episodes: usize,
    /// The share that ended done.
    pub success: f64,
    pub scored: usize,
    /// The mean of those.
    pub score: Option<f64>,
    pub tokens: u64,
    pub dollars: Option<f64>,
    pub seconds: f64,
}

#[derive(Debug, Serialize)]
pub struct Row {
    pub name: String,
    #[serde(flatten)]
    pub tally: Tally,
}

#[derive(Debug, Serialize)]
pub struct Effect {
    pub playbook: String,
    pub number: u32,
    pub rule: String,
    pub before: Tally,
    pub after: Tally,
    pub verdict: Trend,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Trend {
    TooFew,
    Fell,
    Same,
    Rose,
}

impl<'a> Episode<'a> {
    /// Oldest first.
    pub fn all(runs: &[&'a Run]) -> Vec<Self> {
        let tasks = runs
            .iter()
            .flat_map(|run| &run.tasks)
            .filter(|task| matches!(task.order.kind, Kind::Agent | Kind::Subagent));
        let episodes = tasks.filter_map(|task| {
            let (signal, playbook) = (
                task.signal.as_ref()?,
                task.basis.as_ref().and_then(|basis| basis.playbook.as_ref()),
            );
            Some(Self {
                id: task.id,
                agent: &task.order.agent,
                department: task.order.post.as_ref().map(|post| post.department.as_str()),
                model: task.model.as_ref()?,
                started: task.created,
                seconds: signal.timestamp.duration_since(task.created).as_secs_f64(),
                status: task.status,
                score: task.score,
                critique: &task.critique,
                title: &task.order.title,
                summary: &signal.payload.summary,
                blockers: &signal.payload.blockers,
                tokens: task.spend.tokens,
                dollars: task.spend.dollars(),
                profile: task.basis.as_ref().map(|basis| basis.profile),
                playbook: playbook.map(|(hash, _)| *hash),
                rules: playbook.map_or(&[], |(_, rules)| rules),
                spend: task.spend,
            })
        });
        episodes.collect()
    }

    pub fn works_by(&self, playbook: &str) -> bool {
        self.department
            .map_or_else(|| text::slug(self.agent) == playbook, |department| department == playbook)
    }
}

impl Tally {
    pub fn of(episodes: &[&Episode]) -> Self {
        let (scores, mut spend): (Vec<f64>, _) =
            (episodes.iter().filter_map(|episode| episode.score).collect(), Spend::default());
        episodes.iter().for_each(|episode| spend += episode.spend);
        Self {
            episodes: episodes.len(),
            success: episodes.iter().filter(|episode| episode.status == Status::Done).count()
                as f64
                / episodes.len().max(1) as f64,
            scored: scores.len(),
            score: (!scores.is_empty()).then(|| mean(&scores)),
            tokens: spend.tokens,
            dollars: spend.dollars(),
            seconds: episodes.iter().map(|episode| episode.seconds).sum(),
        }
    }
}

impl std::fmt::Display for Tally {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:.0}% done of {}", 100.0 * self.success, self.episodes)?;
        self.score.iter().try_for_each(|score| write!(f, ", score {score:.2} of {}", self.scored))
    }
}

pub fn by(episodes: &[Episode], key: impl Fn(&Episode) -> String) -> Vec<Row> {
    let mut groups: BTreeMap<String, Vec<&Episode>> = BTreeMap::new();
    episodes.iter().for_each(|episode| groups.entry(key(episode)).or_default().push(episode));
    groups.into_iter().map(|(name, episodes)| Row { name, tally: Tally::of(&episodes) }).collect()
}

impl Effect {
    /// `episodes` are those of the playbook's agents.
    pub fn of(playbook: &str, (number, rule): (u32, String), episodes: &[&Episode]) -> Self {
        let (after, before): (Vec<&Episode>, Vec<&Episode>) =
            episodes.iter().partition(|episode| episode.rules.contains(&number));
        let (before, after) = (Tally::of(&before), Tally::of(&after));
        let scores =
            after.score.zip(before.score).filter(|_| before.scored.min(after.scored) >= WINDOW);
        let changes = [
            scores.map_or(0.0, |(after, before)| (after - before) / SCORE_DROP),
            (after.success - before.success) / SUCCESS_DROP,
        ];
        let verdict = match changes.into_iter().find(|change| change.abs() >= 1.0 - 1e-9) {
            _ if before.episodes.min(after.episodes) < WINDOW => Trend::TooFew,
            Some(change) if change < 0.0 => Trend::Fell,
            Some(_) => Trend::Rose,
            None => Trend::Same,
        };
        Self { playbook: playbook.to_owned(), number, rule, before, after, verdict }
    }
}

/// Why the latest of an agent's scores are a worry, if they are.
pub fn flag(scores: &[f64], reject: f64) -> Option<String> {
    if scores.last_chunk::<3>().is_some_and(|last| last.iter().all(|score| *score < reject)) {
        return Some(format!("Three scores in a row were under {reject}"));
    }
    let (earlier, latest) = scores.last_chunk::<{ 2 * WINDOW }>()?.split_at(WINDOW);
    (mean(earlier) - mean(latest) >= SCORE_DROP - 1e-9).then(|| {
        format!("The mean of {WINDOW} scores fell from {:.2} to {:.2}", mean(earlier), mean(latest))
    })
}

fn mean(scores: &[f64]) -> f64 {
    scores.iter().sum::<f64>() / scores.len() as f64
}

#[cfg(test)]
mod tests {
    #[test]
    fn low_or_falling_scores_raise_a_flag() {
        let flags = [
            &[4.0, 2.4, 2.4, 2.4][..],
            &[2.4, 2.5, 2.4],
            &[[4.5; 5], [4.0; 5]].concat(),
            &[[4.4; 5], [4.0; 5]].concat(),
        ]
        .map(|scores| super::flag(scores, 2.5).is_some());
        assert_eq!(flags, [true, false, true, false]);
    }
}
