//! Whether a conflict was settled, and not merely dropped.

/// The file as it would be with only the first side of each conflict, and with only the second.
fn sides(marked: &str) -> Option<[String; 2]> {
    let (mut sides, mut within, mut found) = ([String::new(), String::new()], None, false);
    for line in marked.lines() {
        match within {
            None if line.starts_with("<<<<<<< ") => (within, found) = (Some(0), true),
            Some(0) if line.trim_end() == "=======" => within = Some(1),
            Some(1) if line.starts_with(">>>>>>> ") => within = None,
            Some(side) => sides[side].extend([line, "\n"]),
            None => sides.iter_mut().for_each(|side| side.extend([line, "\n"])),
        }
    }
    found.then_some(sides)
}

/// What is wrong with `resolved`, for a file that the merge left as `marked`.
pub(super) fn flaw(marked: &str, resolved: &str) -> Option<&'static str> {
    let Some([ours, theirs]) = sides(marked) else {
        return Some("was removed by one side, or is not text, so only the owner can choose");
    };
    if resolved.lines().any(|line| line.starts_with("<<<<<<< ") || line.starts_with(">>>>>>> ")) {
        return Some("still has conflict markers");
    }
    // One side may hold all of the other already.
    let drops = |kept: &str, other: &str| {
        kept.split_whitespace().eq(resolved.split_whitespace())
            && other.lines().any(|line| !kept.contains(line.trim()))
    };
    (drops(&ours, &theirs) || drops(&theirs, &ours) || resolved.trim().is_empty())
        .then_some("keeps one side of the conflict and drops the other")
}

#[cfg(test)]
mod tests {
    #[test]
    fn both_sides_must_survive() {
        let marked = "a\n<<<<<<< HEAD\nb\n=======\nc\n>>>>>>> 12ab\n";
        let flawed = ["a\nb\nc\n", "a\nb and c\n", "a\n  b", "a\nc\n", "", marked]
            .map(|resolved| super::flaw(marked, resolved).is_some());
        assert_eq!(flawed, [false, false, true, true, true, true]);
    }
}
