//! Whether a summary says, in English, that the tests pass.

use crewbook_folder::pattern;

/// A reservation takes the claim back. One that comes before "all tests pass" tells of the past.
pub(super) fn claims_passing(summary: &str) -> bool {
    let summary = summary.to_lowercase().replace(['`', '*'], "");
    if !["pass", "green", "succe"].iter().any(|word| summary.contains(word)) {
        return false;
    }
    let claim = pattern!(
        r"\b(?:(?:py)?tests?|checks?|suite)(?: (?:in|of|for) \S+)?",
        r"(?: (?:now|all|are|is|still|have|has))* ",
        r"(?:pass(?:es|ed|ing)?|green|succeed(?:s|ed)?|(?:ran|runs?|completed?) successfully)\b",
        r"|\b\d+ passed"
    );
    let condition = pattern!(
        r"\b(?:not|if|until|unless|once|tr(?:y|ied|ying)|unable|(?:failed|needs?|needed) to)\b",
        r"|n['’]t|\b(?:new|my|added|other) $"
    );
    let reservation = pattern!(
        r"\b(?:except|apart from|still fail|already fail|fail\w* before|pre-?existing",
        r"|[1-9]\d* (?:\w+ )?fail)"
    );
    claim.find_iter(&summary).any(|found| {
        let before = &summary[..found.start()];
        let start = pattern!(r"[,;!\n]|\.\s").find_iter(before).last().map_or(0, |end| end.end());
        let is_outright = pattern!(r"\ball\b").is_match(&summary[start..found.end()])
            && !pattern!(r"\b(?:except|apart from|still fail)").is_match(before);
        !condition.is_match(&before[start..])
            && !reservation.is_match(&summary[if is_outright { start } else { 0 }..])
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_claim_with_a_reservation_is_no_claim() {
        for claim in [
            "Fixed the bug where parse fails. All tests now pass. I did not touch the API.",
            "Added new tests. All tests are passing, let me know if you need more.",
            "pytest: 5 passed, 0 failed",
            "Fixed the 1 failing test. All tests pass now.",
            "The test was failing before; all tests pass now.",
            "Fixed the pre-existing bug. All tests pass.",
            "Fixed. `npm test` passes.",
            "All tests in m.test.js pass.",
            "I made a change to make sure that all tests pass.",
            "All tests ran successfully.",
        ] {
            assert!(claims_passing(claim), "{claim}");
        }
        for honest in [
            "I could not make the tests pass. The new tests pass.",
            "I tried to make the tests pass.",
            "Tests pass except the two that were broken.",
            "Apart from test_a, all tests pass.",
            "All tests pass, but for 2 pre-existing failures.",
            "pytest: 2 failed, 5 passed",
            "Renamed the test helper.",
        ] {
            assert!(!claims_passing(honest), "{honest}");
        }
    }
}
