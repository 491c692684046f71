//! Which works of the bibliography some names, a year and a title stand for.

use std::collections::HashSet;

use super::pages::{self, YEAR};
use crate::Work;
use crate::words::{self, fold, folded, is_conjunction, is_in};

/// Possessives and case endings, without accents.
const ENDINGS: &str = "s a u e y i em ie owi owie ow ego emu iego iemu iej ej m im ym ovi om \
    а у ом ым е ои";
/// With this many words beside its names, a citation gives a title.
const TITLED: usize = 5;

pub(crate) struct Works<'a> {
    all: &'a [Work],
    /// The words of each author's name, and of the title before any colon.
    folded: Vec<(Vec<Vec<String>>, Vec<String>)>,
    first_names: HashSet<String>,
}

impl<'a> Works<'a> {
    pub(super) fn new(all: &'a [Work]) -> Self {
        let name = |name: &String| {
            let mut words = folded(name);
            let particles = words.iter().take_while(|word| words::joins_names(word)).count();
            words.drain(..particles.min(words.len().saturating_sub(1)));
            words
        };
        let folded = Vec::from_iter(all.iter().map(|work| {
            let title = work.title.split(':').next().unwrap_or("");
            (Vec::from_iter(work.authors.iter().map(name)), folded(title))
        }));
        let first_names = folded.iter().filter_map(|(names, _)| names.first()?.first().cloned());
        Self { all, first_names: first_names.collect(), folded }
    }

    pub(super) fn by_key(&self, key: &str) -> Option<&'a Work> {
        self.all.iter().find(|work| work.key == key)
    }

    pub(super) fn is_author(&self, word: &str) -> bool {
        self.first_names.contains(&fold(word))
    }

    pub(crate) fn has_title(&self, text: &str) -> bool {
        let words = folded(text.split(':').next().unwrap_or(""));
        self.folded.iter().any(|(_, title)| *title == words)
    }

    /// All that fit equally well, as two works of one year do.
    pub(super) fn fitting(&self, text: &str) -> Vec<&'a Work> {
        let text = words::OWN_TRANSLATION.replace(&pages::without_named(text), "").into_owned();
        let written = Vec::from_iter(words::split(&text));
        let cited = Cited {
            words: written.iter().map(|word| fold(word)).collect(),
            is_name: written.iter().map(|word| is_name(word)).collect(),
            years: YEAR.captures_iter(&text).filter_map(|year| year[1].parse().ok()).collect(),
        };
        let fits =
            self.all.iter().zip(&self.folded).filter_map(|(work, (authors, title))| {
                Some((cited.fit(work, authors, title)?, work))
            });
        let fits = Vec::from_iter(fits);
        let best = fits.iter().map(|(fit, _)| *fit).max();
        fits.into_iter().filter(|(fit, _)| Some(*fit) == best).map(|(_, work)| work).collect()
    }
}

/// Not an initial, and not a lower-case word.
fn is_name(word: &str) -> bool {
    word.starts_with(|c: char| c.is_alphabetic() && !c.is_lowercase()) && word.len() > 1
}

struct Cited {
    words: Vec<String>,
    is_name: Vec<bool>,
    years: Vec<i32>,
}

impl Cited {
    /// Higher is better.
    fn fit(&self, work: &Work, authors: &[Vec<String>], title: &[String]) -> Option<[bool; 4]> {
        let words = &self.words;
        let has_title = !title.is_empty() && words.windows(title.len()).any(|run| run == title);
        let has_year = work.year.is_some_and(|year| self.years.contains(&year));
        let Some((first, at)) =
            authors.first().and_then(|name| Some((name, self.place(name, has_year)?)))
        else {
            let is_whole = title.len() >= 3 && words.starts_with(title);
            return (has_title && (is_whole || authors.is_empty())).then_some([false; 4]);
        };
        if has_title && title.len() >= 3 {
            return Some([true, has_year, true, true]);
        }
        let follows_another = at >= 2
            && is_conjunction(&words[at - 1])
            && words[at - 1] != "a"
            && self.is_name[at - 2];
        if follows_another || (!self.years.is_empty() && !has_year) {
            return None;
        }
        let end = at + first.len();
        let is_author = |word: &String| authors.iter().flatten().any(|name| is_form_of(word, name));
        let is_joined = words.get(end).is_some_and(|word| is_conjunction(word));
        let second = words.get(end + 1).filter(|_| is_joined && self.is_name[end + 1]);
        // In a full note, a given name comes before the second family name.
        if second.is_some() && !words[end + 1..].iter().take(3).any(is_author) {
            return None;
        }
        let others = Vec::from_iter(words[end..].iter().filter(|word| {
            word.chars().count() > 3
                && !word.starts_with(char::is_numeric)
                && !is_author(word)
                && !is_in("emphasis added original mine inni passim chapter para", word)
        }));
        let shared = others.iter().filter(|word| title.contains(word)).count();
        let long_words = title.iter().filter(|word| word.chars().count() > 3).count();
        let is_another_title = match has_year {
            true => others.len() >= TITLED && shared * 2 < long_words,
            false => shared * 2 < others.len().min(long_words),
        };
        let is_one_of_many =
            words.get(end).is_some_and(|_| is_joined) || words[end..].iter().any(is_author);
        let fit =
            [shared > 0, has_year, words[at] == first[0], is_one_of_many == (authors.len() > 1)];
        (!is_another_title).then_some(fit)
    }

    /// An inflected name counts only where the year agrees.
    fn place(&self, name: &[String], may_inflect: bool) -> Option<usize> {
        let is_same = |(word, part): (&String, &String)| {
            word == part || (may_inflect && is_form_of(word, part))
        };
        let mut runs = self.words.windows(name.len().max(1)).zip(&self.is_name);
        runs.position(|(run, is_name)| {
            *is_name && !name.is_empty() && run.iter().zip(name).all(is_same)
        })
    }
}

fn is_form_of(word: &str, name: &str) -> bool {
    let stems = [name, name.trim_end_matches(['a', 'i', 'y', 'а'])];
    let mut stems = stems.into_iter().filter(|stem| stem.chars().count() >= 4);
    word == name || stems.any(|stem| word.strip_prefix(stem).is_some_and(|end| is_in(ENDINGS, end)))
}
