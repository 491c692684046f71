//! Ranking. A source is scored by BM25 twice, whole and by its best run of passages, and likewise by
//! meaning if there is an encoder. Each score is standardised over the sources, and they are added.

use std::collections::HashMap;

use crewbook_folder::{RelPath, Result, text};

use super::dates::Named;
use super::index::{FILE, Index, Source};
use super::meaning::Likeness;
use super::postings::{self, Posting};
use super::{Hit, Kind, Progress, Query, snippet};
use crate::terms::{self, Wanted};
use crewbook_folder::db::InDb;

/// How many passages make a window.
pub(super) const WINDOW: usize = 3;
const MAX_TERMS: usize = 64;
/// How many passages are read to see whether they hold the query word for word.
const MAX_PHRASE_READS: usize = 200;
const RERANKED: usize = 10;
/// Meaning is the weaker witness, so its two scores count as one.
const WEIGHTS: [f32; 4] = [1.0, 1.0, 0.5, 0.5];
/// In standard deviations.
const DATE_BONUS: f32 = 4.0;

#[derive(Default, Clone)]
struct Score {
    whole: f32,
    window: f32,
    meaning: Likeness,
    total: f32,
    matched: usize,
    /// The passage to show.
    best: u32,
    has_phrase: bool,
}

struct Term {
    postings: Vec<Posting>,
    /// Its rarity among sources, and among windows.
    weights: (f32, f32),
}

impl Index {
    /// One hit for each source, the best first.
    pub fn search(&self, query: &Query, progress: &dyn Fn(Progress)) -> Result<Vec<Hit>> {
        let mut sources = self.sources(query.kinds)?;
        sources.retain(|source| query.admits(source));
        let places: HashMap<u32, usize> =
            sources.iter().enumerate().map(|(at, source)| (source.number, at)).collect();
        let wanted = Wanted::new(query.text, postings::languages(&self.db).in_db(FILE)?);
        let passages: usize = sources.iter().map(|source| source.lengths.len()).sum();
        let mut lists = Vec::new();
        for word in wanted.words.iter().take(MAX_TERMS) {
            let postings = postings::of(&self.db, word).in_db(FILE)?;
            let runs = postings
                .chunk_by(|a, b| a.source == b.source)
                .filter(|run| places.contains_key(&run[0].source));
            let (holders, found) =
                runs.fold((0, 0), |(holders, found), run| (holders + 1, found + run.len()));
            lists.push(Term {
                weights: (
                    rarity(holders, sources.len()),
                    rarity(found * WINDOW, passages + WINDOW),
                ),
                postings,
            });
        }

        let (mut scores, complete) = by_keyword(&sources, &lists);
        if terms::all(query.text).len() > 1 {
            self.mark_phrases(query.text, &sources, &mut scores, complete)?;
        }
        if let Some(encoder) = query.encoder {
            for (score, likeness) in
                scores.iter_mut().zip(self.by_meaning(query.text, &sources, encoder, progress)?)
            {
                (score.meaning, score.best) =
                    (likeness, if score.whole > 0.0 { score.best } else { likeness.best.1 });
            }
        }
        let parts: [fn(&Score) -> f32; 4] = [
            |score| score.whole,
            |score| score.window,
            |score| score.meaning.mean,
            |score| score.meaning.best.0,
        ];
        let (spreads, named) =
            (parts.map(|part| spread(scores.iter().map(part))), Named::find(query.text));
        for (score, source) in scores.iter_mut().zip(&sources) {
            let date =
                named.as_ref().map_or(0.0, |named| DATE_BONUS * named.closeness(source.days));
            score.total = date
                + parts
                    .iter()
                    .zip(spreads)
                    .zip(WEIGHTS)
                    .map(|((part, spread), weight)| weight * part(score) / spread)
                    .sum::<f32>();
        }
        let mut ranked: Vec<(&Source, Score)> =
            sources.iter().zip(scores).filter(|(_, score)| score.total > 0.0).collect();
        ranked.sort_by(|(a, x), (b, y)| {
            y.has_phrase
                .cmp(&x.has_phrase)
                .then(y.total.total_cmp(&x.total))
                .then(b.days.cmp(&a.days))
        });
        if query.reranker.is_some() {
            let top = ranked.len().min(RERANKED);
            self.rerank(query, &mut ranked[..top])?;
        }

        let hit = |(source, score): (&Source, Score)| {
            let (place, passage) =
                self.passages(source.number, score.best..score.best + 1)?.pop().unwrap_or_default();
            let (snippet, highlights) = snippet::of(&passage, &wanted);
            let Source { kind, id, name, agent, days, .. } = source;
            Ok(Hit {
                kind: *kind,
                id: id.clone(),
                source: name.clone(),
                place,
                agent: agent.clone(),
                date: days.0,
                snippet,
                highlights,
                matched: score.matched,
            })
        };
        let mut hits = ranked.into_iter().take(query.limit).map(hit).collect::<Result<Vec<_>>>()?;
        super::claims::place(&self.project, &mut hits);
        Ok(hits)
    }

    /// `complete` lists the passages that have every term, each with its source's place in `sources`.
    fn mark_phrases(
        &self,
        query: &str,
        sources: &[Source],
        scores: &mut [Score],
        mut complete: Vec<(usize, u32)>,
    ) -> Result<()> {
        let phrase = snippet::bare(query);
        complete.sort_by(|a, b| scores[b.0].window.total_cmp(&scores[a.0].window));
        for (at, passage) in complete.into_iter().take(MAX_PHRASE_READS) {
            if !scores[at].has_phrase
                && self
                    .passages(sources[at].number, passage..passage + 1)?
                    .iter()
                    .any(|(_, text)| snippet::bare(text).contains(&phrase))
            {
                (scores[at].has_phrase, scores[at].best) = (true, passage);
            }
        }
        Ok(())
    }

    fn rerank(&self, query: &Query, ranked: &mut [(&Source, Score)]) -> Result<()> {
        let mut judged = Vec::new();
        for (source, score) in ranked.iter() {
            let around =
                self.passages(source.number, score.best.saturating_sub(1)..score.best + 2)?;
            let around = around.into_iter().map(|(_, text)| text).collect::<Vec<_>>().join("\n");
            judged.extend(
                query
                    .reranker
                    .map(|reranker| reranker.relevance(query.text, &around))
                    .transpose()?,
            );
        }
        let spreads =
            [spread(ranked.iter().map(|(_, score)| score.total)), spread(judged.iter().copied())];
        for ((_, score), relevance) in ranked.iter_mut().zip(judged) {
            score.total = score.total / spreads[0] + relevance / spreads[1];
        }
        ranked.sort_by(|(_, x), (_, y)| {
            y.has_phrase.cmp(&x.has_phrase).then(y.total.total_cmp(&x.total))
        });
        Ok(())
    }
}

impl Query<'_> {
    fn admits(&self, source: &Source) -> bool {
        let is_readable =
            || RelPath::try_from(source.name.clone()).is_ok_and(|path| (self.readable)(&path));
        !source.lengths.is_empty()
            && self.agent.is_none_or(|wanted| {
                source.agent.as_deref().is_some_and(|agent| text::slug(agent) == text::slug(wanted))
            })
            && self.since.is_none_or(|since| source.days.1 >= since)
            && self.until.is_none_or(|until| source.days.0 <= until)
            && (source.kind == Kind::Sessions || is_readable())
    }
}

/// Also gives the passages that have every term. Sources and postings are in the same order.
fn by_keyword(sources: &[Source], terms: &[Term]) -> (Vec<Score>, Vec<(usize, u32)>) {
    let words = |lengths: &[u16]| lengths.iter().map(|length| f32::from(*length)).sum::<f32>();
    let (all_words, passages) = sources
        .iter()
        .fold((1.0, 0), |(sum, count), s| (sum + words(&s.lengths), count + s.lengths.len()));
    let (usual_source, usual_window) =
        (all_words / sources.len() as f32, all_words * WINDOW as f32 / passages as f32);

    let (mut scores, mut complete) = (vec![Score::default(); sources.len()], Vec::new());
    let mut rests: Vec<&[Posting]> = terms.iter().map(|term| &term.postings[..]).collect();
    for (at, (source, score)) in sources.iter().zip(&mut scores).enumerate() {
        let size = source.lengths.len();
        // For each passage: the score of the window around it, its own weight, and how many terms it has.
        let mut tally: Vec<(f32, f32, usize)> = Vec::new();
        for (term, rest) in terms.iter().zip(&mut rests) {
            let here;
            *rest = &rest[rest.partition_point(|posting| posting.source < source.number)..];
            (here, *rest) =
                rest.split_at(rest.partition_point(|posting| posting.source == source.number));
            if here.is_empty() {
                continue;
            }
            tally.resize(size, (0.0, 0.0, 0));
            let mut counts = vec![0; size];
            for posting in here.iter().filter(|posting| (posting.passage as usize) < size) {
                let passage = posting.passage as usize;
                (tally[passage].1, tally[passage].2) =
                    (tally[passage].1 + term.weights.1, tally[passage].2 + 1);
                counts[around(passage, size)].iter_mut().for_each(|count| *count += posting.count);
            }
            for (middle, count) in counts.into_iter().enumerate().filter(|(_, count)| *count > 0) {
                tally[middle].0 += term.weights.1
                    * saturated(count, words(&source.lengths[around(middle, size)]) / usual_window);
            }
            score.whole += term.weights.0
                * saturated(
                    here.iter().map(|posting| posting.count).sum(),
                    words(&source.lengths) / usual_source,
                );
            score.matched += 1;
        }
        let best_window = (0..tally.len()).max_by(|a, b| tally[*a].0.total_cmp(&tally[*b].0));
        if let Some(middle) = best_window {
            score.window = tally[middle].0;
            score.best = around(middle, size)
                .max_by(|a, b| tally[*a].1.total_cmp(&tally[*b].1))
                .unwrap_or(middle) as u32;
        }
        complete.extend(
            (0..)
                .zip(&tally)
                .filter(|(_, (.., found))| *found == terms.len())
                .map(|(passage, _)| (at, passage)),
        );
    }
    (scores, complete)
}

fn around(middle: usize, size: usize) -> std::ops::Range<usize> {
    middle.saturating_sub(WINDOW / 2)..size.min(middle + WINDOW / 2 + 1)
}

fn rarity(holders: usize, all: usize) -> f32 {
    (1.0 + (all.saturating_sub(holders) as f32 + 0.5) / (holders as f32 + 0.5)).ln()
}

/// BM25's usual constants. `length` is relative to the average.
fn saturated(count: u32, length: f32) -> f32 {
    const K1: f32 = 1.2;
    const B: f32 = 0.75;
    count as f32 * (K1 + 1.0) / (count as f32 + K1 * (1.0 - B + B * length))
}

/// The standard deviation, or 1 where there is none.
fn spread(values: impl Iterator<Item = f32> + Clone) -> f32 {
    let count = values.clone().count() as f32;
    let mean = values.clone().sum::<f32>() / count;
    let spread = (values.map(|value| (value - mean).powi(2)).sum::<f32>() / count).sqrt();
    if spread > 1e-6 { spread } else { 1.0 }
}
