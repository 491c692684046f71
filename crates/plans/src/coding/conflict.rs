//! Whether a conflict was settled, and not merely dropped.

use std::collections::HashSet;

/// A file that a merge left with conflict markers.
#[derive(Default)]
struct Marked {
    /// What git merged by itself.
    common: String,
    /// Both sides of each conflict.
    hunks: Vec<[String; 2]>,
    /// The file with only the first side of each, and with only the second.
    sides: [String; 2],
}

impl Marked {
    fn read(text: &str) -> Self {
        let (mut marked, mut within) = (Self::default(), None);
        for line in text.lines() {
            match (within, marked.hunks.last_mut()) {
                (None, _) if line.starts_with("<<<<<<< ") => {
                    marked.hunks.push(Default::default());
                    within = Some(0);
                }
                (Some(0), _) if line.trim_end() == "=======" => within = Some(1),
                (Some(1), _) if line.starts_with(">>>>>>> ") => within = None,
                (Some(side), Some(hunk)) => {
                    hunk[side].extend([line, "\n"]);
                    marked.sides[side].extend([line, "\n"]);
                }
                _ => {
                    marked.common.extend([line, "\n"]);
                    marked.sides.iter_mut().for_each(|side| side.extend([line, "\n"]));
                }
            }
        }
        marked
    }
}

/// What is wrong with `resolved`, for a file that the merge of `parents` left as `marked`.
pub(super) fn flaw(marked: &str, parents: &[String], resolved: &str) -> Option<&'static str> {
    let Marked { common, hunks, sides } = Marked::read(marked);
    if hunks.is_empty() {
        return Some(match (parents.iter().any(String::is_empty), resolved.is_empty()) {
            (true, true) => {
                "was changed by one side and removed by the other. It is now removed, \
                             and only the owner can confirm that"
            }
            (true, false) => {
                "was changed by one side and removed by the other. It is now kept, \
                              and only the owner can confirm that"
            }
            (false, _) => "is not text, so only the owner can choose",
        });
    }
    if resolved.lines().any(|line| line.starts_with("<<<<<<< ") || line.starts_with(">>>>>>> ")) {
        return Some("still has conflict markers");
    }
    let kept = words(resolved);
    // No word is left of those that only `part` has.
    let is_lost = |part: &str, other: &str| {
        let own = &words(part) - &words(other);
        !own.is_empty() && own.is_disjoint(&kept)
    };
    let drops = |(side, other): (usize, usize)| {
        // One side may hold all of the other already.
        let is_only_other = sides[other].split_whitespace().eq(resolved.split_whitespace())
            && sides[side].lines().any(|line| !sides[other].contains(line.trim()));
        is_only_other || hunks.iter().any(|hunk| is_lost(&hunk[side], &sides[other]))
    };
    (resolved.trim().is_empty()
        || [(0, 1), (1, 0)].into_iter().any(drops)
        || parents.iter().any(|parent| is_lost(&common, parent)))
    .then_some("keeps one side of the conflict and drops the other")
}

fn words(text: &str) -> HashSet<&str> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn both_sides_must_survive() {
        let marked = "a\n<<<<<<< HEAD\nb\n=======\nc\n>>>>>>> 12ab\nnew\n";
        let parents = ["a\nb\nold\n", "a\nc\nnew\n"].map(String::from);
        let flaw = |resolved| super::flaw(marked, &parents, resolved);
        for sound in ["a\nb\nc\nnew\n", "a\nb and c\nnew"] {
            assert_eq!(flaw(sound), None, "{sound}");
        }
        for flawed in
            ["a\n  b\nnew", "a\nc\nnew\n# merged", "a\nb\nold\n", "a\nb\nc\nold\n", "", marked]
        {
            assert!(flaw(flawed).is_some(), "{flawed}");
        }
    }
}
