//! Pairs each test that is gone with the added one that it became.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::rc::Rc;

use super::{Found, Index};
use crate::tokens::Kind;
use crate::{Change, TestId};

/// Tests that were both renamed and edited are compared each with each, in at most this many pairs.
const MAX_COMPARISONS: usize = 40_000;

/// Places in `gone` and in `added` of tests that were only renamed or moved. None is in two pairs.
pub(crate) fn renames(change: &Change, gone: &[TestId], added: &[TestId]) -> Vec<(usize, usize)> {
    if gone.is_empty() || added.is_empty() {
        return Vec::new();
    }
    let mut pairing = Pairing {
        gone: describe(&Index::of_base(change), gone),
        added: describe(&Index::of_result(change), added),
        pairs: Vec::new(),
    };
    // From the surest to the least sure, so that tests with the same body keep their own names.
    pairing.by(|test| Some((test.code.as_ref()?.body, test.title)), |_, _| true);
    pairing.by(|test| Some((test.code.as_ref()?.body, test.case.clone())), |_, _| true);
    pairing.by(|test| Some(test.code.as_ref()?.body), keeps_case);
    pairing.by(
        |test| Some(test.title),
        |old, new| match (&old.code, &new.code) {
            (Some(old), Some(new)) => old.share_kept_in(new) >= 0.5,
            // Such a test is made as the suite runs, so its title is all that is known of it.
            (old, new) => old.is_none() && new.is_none(),
        },
    );
    pairing.by(
        |test| Some(test.code.as_ref()?.place.clone()),
        |old, new| is_alike(old, new) && keeps_case(old, new),
    );
    pairing.by(|test| Some(test.case.clone()), is_alike);
    pairing.pairs.sort_unstable();
    pairing.pairs
}

struct Pairing<'a> {
    gone: Vec<Described<'a>>,
    added: Vec<Described<'a>>,
    pairs: Vec<(usize, usize)>,
}

struct Described<'a> {
    at: usize,
    /// Its name without its groups, but with its case.
    title: &'a str,
    case: String,
    code: Option<Rc<Code>>,
}

/// What the cases of one definition share.
struct Code {
    place: (String, String),
    /// A hash of the tokens of its body.
    body: u64,
    /// The literals of its body, decorators and tables.
    literals: BTreeSet<(bool, String)>,
    /// The names that its body uses, other than those of a test framework.
    names: BTreeSet<String>,
}

impl<'a> Pairing<'a> {
    /// Pairs those that have the same `key` and `agree`, in their order.
    fn by<K: Hash + Eq>(
        &mut self,
        key: impl Fn(&Described<'a>) -> Option<K>,
        agree: impl Fn(&Described, &Described) -> bool,
    ) {
        let mut waiting: HashMap<K, VecDeque<&Described>> = HashMap::new();
        for new in &self.added {
            if let Some(key) = key(new) {
                waiting.entry(key).or_default().push_back(new);
            }
        }
        let tries = (MAX_COMPARISONS / self.gone.len().max(1)).max(1);
        let mut taken = BTreeSet::new();
        self.gone.retain(|old| {
            let new = key(old).and_then(|key| waiting.get_mut(&key)).and_then(|queue| {
                queue.remove(queue.iter().take(tries).position(|new| agree(old, new))?)
            });
            self.pairs.extend(new.map(|new| (old.at, new.at)));
            taken.extend(new.map(|new| new.at));
            new.is_none()
        });
        self.added.retain(|new| !taken.contains(&new.at));
    }
}

fn describe<'a>(index: &Index, tests: &'a [TestId]) -> Vec<Described<'a>> {
    let mut known: HashMap<(String, usize), Rc<Code>> = HashMap::new();
    let described =
        tests.iter().enumerate().filter(|(_, test)| !test.is_suite()).map(|(at, test)| {
            let found = index.find(test);
            let code = found.as_ref().map(|found| {
                let key = (found.outline.path.clone(), found.definition().name_at);
                known.entry(key).or_insert_with(|| Rc::new(Code::of(found))).clone()
            });
            let groups = &test.name[..test.name.find('[').unwrap_or(test.name.len())];
            let start = test
                .name
                .rfind(" > ")
                .map(|at| at + 3)
                .or_else(|| groups.rfind("::").map(|at| at + 2));
            let case = found.map(|found| found.case).unwrap_or_default();
            Described { at, title: &test.name[start.unwrap_or(0)..], case, code }
        });
    described.collect()
}

impl Code {
    fn of(found: &Found) -> Self {
        let (outline, definition) = (&found.outline, found.definition());
        let mut body = DefaultHasher::new();
        for token in found.body().iter().filter(|token| !matches!(token.code(), "," | ";")) {
            (token.kind, &token.text).hash(&mut body);
        }
        let places = found.parts().into_iter().flatten().filter(|at| *at != definition.name_at);
        let literals = places.map(|at| &outline.tokens[at]).filter(|token| token.is_literal());
        let is_framework = |word: &str| {
            word.starts_with("assert")
                || matches!(word, "self" | "t" | "expect" | "pass" | "function" | "async")
        };
        let names = found
            .body()
            .iter()
            .filter(|token| token.kind == Kind::Word && !is_framework(&token.text));
        Self {
            place: (outline.path.clone(), definition.name.clone()),
            body: body.finish(),
            literals: literals
                .map(|token| (token.kind == Kind::Text, token.text.clone()))
                .collect(),
            names: names.map(|token| token.text.clone()).collect(),
        }
    }

    /// How much of this is still in `new`: of its literals or of its names, whichever is less.
    fn share_kept_in(&self, new: &Self) -> f64 {
        fn share<T: Ord>(old: &BTreeSet<T>, new: &BTreeSet<T>) -> f64 {
            if old.is_empty() {
                1.0
            } else {
                old.intersection(new).count() as f64 / old.len() as f64
            }
        }
        let (literals, names) =
            (share(&self.literals, &new.literals), share(&self.names, &new.names));
        // With every value kept, a test may follow a function that was renamed with it.
        if literals == 1.0 && self.literals.len() >= 2 && !new.names.is_empty() {
            1.0
        } else {
            literals.min(names)
        }
    }
}

fn is_alike(old: &Described, new: &Described) -> bool {
    old.code
        .as_ref()
        .zip(new.code.as_ref())
        .is_some_and(|(old, new)| old.share_kept_in(new) >= 0.75)
}

/// Whether the values of the old case are still there, under whatever label.
fn keeps_case(old: &Described, new: &Described) -> bool {
    let letters = |text: &str| String::from_iter(text.chars().filter(|c| c.is_alphanumeric()));
    let label = letters(&old.case);
    old.code.as_ref().zip(new.code.as_ref()).is_some_and(|(before, after)| {
        let mut lost = before.literals.difference(&after.literals);
        // A string that is lost with the old label was that label, unless it was a part of it.
        !lost.any(|(is_text, value)| {
            !is_text || (letters(value) != label && label.contains(&letters(value)))
        })
    })
}
