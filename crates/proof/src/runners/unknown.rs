//! The last resort, for a runner that gave no report.

/// More than this many cannot usefully be compared.
const MAX_TESTS: usize = 2000;

/// The names of the failed tests in the output of a well-known test runner, in order of name.
pub fn failed_tests(output: &str) -> Vec<String> {
    // A runner that stopped early names only some of its failures.
    if ["error: could not compile", "[build failed]", "Interrupted: "]
        .iter()
        .any(|sign| output.contains(sign))
    {
        return Vec::new();
    }
    let mut tests: Vec<String> =
        output.lines().filter_map(|line| failed_test(line.trim())).map(str::to_owned).collect();
    tests.sort();
    tests.dedup();
    if tests.len() > MAX_TESTS { Vec::new() } else { tests }
}

fn failed_test(line: &str) -> Option<&str> {
    let before = |text: &'_ str, end: &str| text.find(end).unwrap_or(text.len());
    let after = |starts: &[&str]| starts.iter().find_map(|start| line.strip_prefix(start));
    let name = if let Some(rest) =
        line.strip_prefix("test ").and_then(|rest| rest.strip_suffix(" ... FAILED"))
    {
        // Cargo. A documentation test's line number moves with every edit.
        &rest[..before(rest, " (line ")]
    } else if let Some(rest) =
        after(&["FAILED ", "ERROR "]).filter(|rest| rest.contains("::") || rest.contains(".py"))
    {
        // pytest
        &rest[..before(rest, " - ")]
    } else if let Some(rest) = after(&["FAIL: ", "ERROR: "])
        .filter(|rest| rest.split_once(" (").is_some_and(|(name, _)| !name.contains(' ')))
    {
        // unittest
        rest
    } else if let Some(rest) = after(&["not ok "]).filter(|rest| !rest.contains("# TODO")) {
        // TAP, where a test's number moves too
        rest.trim_start_matches(|c: char| c.is_ascii_digit() || c == ' ' || c == '-')
    } else if let Some(rest) = after(&["● ", "FAIL  "]).filter(|rest| !rest.starts_with("Console"))
    {
        // Jest and Vitest
        rest
    } else {
        // Go and Node, which add the time taken
        let rest = after(&["--- FAIL: ", "✖ "]).filter(|rest| *rest != "failing tests:")?;
        &rest[..rest.rfind(" (").unwrap_or(rest.len())]
    };
    Some(name.trim()).filter(|name| !name.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_runner_is_understood() {
        for (output, expected) in [
            (
                "test a::ok ... ok\ntest a::bad ... FAILED\ntest result: FAILED. 1 passed",
                &["a::bad"][..],
            ),
            ("FAILED test_a.py::test_x[1] - assert 1 == 2\n1 failed", &["test_a.py::test_x[1]"]),
            ("FAIL: test_x (m.T.test_x)\nFAILED (failures=1)", &["test_x (m.T.test_x)"]),
            ("ERROR: setUpClass (m.T)\nERROR: could not log (twice)", &["setUpClass (m.T)"]),
            ("ok 1 - adds\n    not ok 2 - subtracts", &["subtracts"]),
            ("✖ subtracts (1.2ms)\n✖ failing tests:\n✖ subtracts (1.2ms)", &["subtracts"]),
            ("  ● sums › subtracts", &["sums › subtracts"]),
            ("--- FAIL: TestX (0.00s)\nFAIL", &["TestX"]),
            ("ERROR test_a.py\n!!! Interrupted: 1 error during collection !!!", &[]),
        ] {
            assert_eq!(failed_tests(output), expected);
        }
    }
}
