//! Whether a person's words name a test.

use crewbook_folder::pattern;

use crate::TestId;

/// Whether a request names the test. A name that is a plain word or two could be there by chance,
/// so it counts only in quotes or beside the word "test".
pub(crate) fn is_named(request: &str, test: &TestId) -> bool {
    names_of(test).into_iter().any(|name| {
        let is_distinct = pattern!(r"_|::|\p{Ll}\p{Lu}|\S+ \S+ \S+").is_match(name);
        request.match_indices(name).any(|(at, _)| {
            let (before, after) = (&request[..at], &request[at + name.len()..]);
            let is_of_a_word = |c: char| c.is_alphanumeric() || c == '_';
            let is_marked = pattern!(r#"(?i)(?:["'`“‘]|\btest:? )$"#).is_match(before)
                || pattern!(r"(?i)^ (?:test\b|fails\b|is failing\b)").is_match(after);
            // `test_dates.py` and `test_dates::test_leap` name a file and a module.
            let goes_on =
                after.starts_with(is_of_a_word) || pattern!(r"^(?:\.\w|::|\[)").is_match(after);
            !before.ends_with(is_of_a_word) && !goes_on && (is_distinct || is_marked)
        })
    })
}

/// Whether `typed`, which is meant as one test's name, is this one's.
pub(crate) fn is_meant(typed: &str, test: &TestId) -> bool {
    let typed = typed.trim();
    typed == test.to_string() || names_of(test).contains(&typed) || is_named(typed, test)
}

/// Whether a request seems to name some test, so that the checks must run even if nothing changed.
pub fn may_name_a_test(request: &str) -> bool {
    pattern!(r"\btest_\w+\b(?:[^.]|\.\W|\.?$)|\bTest\p{Lu}\w+|\btests::\w+").is_match(request)
}

/// The whole name, and its last part with and without its parameters.
fn names_of(test: &TestId) -> Vec<&str> {
    let name = test.name.as_str();
    let bare = name.split('[').next().unwrap_or(name);
    let start = pattern!(r"::| > |^\w+\.").find_iter(bare).last().map_or(0, |part| part.end());
    // Go's subtests follow their test after a slash.
    let parent = name.split_once('/').map(|(test, _)| test).filter(|test| test.starts_with("Test"));
    let mut names = vec![name, &name[start..], &bare[start..]];
    names.extend(parent);
    names.retain(|name| !name.is_empty());
    names
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_test_is_named_by_its_own_name_and_not_by_chance() {
        for (request, name, expected) in [
            ("test_century fails. Fix it.", "test_century", true),
            ("Fix tests/a.py::TestDays::test_century.", "TestDays::test_century", true),
            ("Fix test_size", "test_size[999-1 kB]", true),
            ("Fix test_size[1]", "test_size[2]", false),
            ("Fix test_century_two", "test_century", false),
            ("Add a test to test_dates.py", "test_dates", false),
            ("Make TestComma pass", "TestComma/negative", true),
            ("“sets the max age” is red", "cors > sets the max age", true),
            ("Change how it adds numbers", "tests::adds", false),
            ("The test adds is red", "tests::adds", true),
            ("`adds` is red", "adds", true),
            ("Fix it", "", false),
        ] {
            assert_eq!(is_named(request, &TestId::new("s", name)), expected, "{request}");
        }
    }

    #[test]
    fn a_file_of_tests_is_not_taken_for_a_test() {
        assert!(may_name_a_test("test_century fails") && may_name_a_test("Fix test_century."));
        assert!(!may_name_a_test("Explain test_dates.py and the latest_release"));
    }
}
