use super::*;

const SUMS: &str = r#"
describe("sums", () => {
  it("is wrong", () => assert.strictEqual(20 + 21, 42));
  it("twice", () => {});
  it("twice", () => assert.ok(!process.env.CREWBOOK_REPORT && !/hook/.test(process.env.NODE_OPTIONS)));
  it.skip("later", () => {});
});
"#;
const EXPECTED: [&str; 5] = [
    "FAIL test/sums.test.js | sums > is wrong",
    "pass test/sums.test.js | sums > twice",
    "pass test/sums.test.js | sums > twice",
    "skip test/sums.test.js | sums > later",
    "FAIL test/broken.test.js |",
];

/// A package with these files beside a suite of sums and one that cannot start.
fn package(imports: &str, files: &[(&str, &str)]) -> Option<Project> {
    have(r#"test -d "$CREWBOOK_TEST_RUNNERS/node_modules" && command -v npm"#).then(|| {
        let sums = format!("const assert = require('node:assert');{imports}{SUMS}");
        let own = [
            ("package.json", "{}"),
            ("test/sums.test.js", &sums),
            ("test/broken.test.js", "throw new Error('no database');"),
        ];
        let project = Project::with(&[&own, files].concat());
        let modules =
            Path::new(&std::env::var("CREWBOOK_TEST_RUNNERS").unwrap()).join("node_modules");
        std::os::unix::fs::symlink(modules, project.root().join("node_modules")).unwrap();
        project
    })
}

#[test]
fn jest_reports_through_a_script_that_sets_node_options() {
    let manifest = r#"{"scripts": {"test": "NODE_OPTIONS=--no-warnings jest --bail -i"}}"#;
    let Some(project) = package("", &[("package.json", manifest)]) else { return };
    let ran = project.run("npm test");
    ran.has(1, &EXPECTED).says("sums > is wrong", &["41", "42"]);
    ran.says("test/broken.test.js", &["no database"]);
}

#[test]
fn vitest_reports_and_keeps_its_own_reporters() {
    let config = "export default { test: { globals: true, bail: 1, reporters: ['tap-flat'] } };";
    let Some(project) = package("", &[("vitest.config.mjs", config)]) else { return };
    let ran = project.run("node_modules/.bin/vitest run");
    ran.has(1, &EXPECTED).says("sums > is wrong", &["41", "42"]);
    assert!(ran.reading.output.contains("TAP version"), "{}", ran.reading.output);
}

#[test]
fn mocha_reports_and_fails_as_a_suite_when_it_ends_early() {
    let quits = ("quits.js", "it('quits', () => process.exit(0));");
    let Some(project) = package("", &[quits]) else { return };
    let mocha = |rest| project.run(&format!("node_modules/.bin/mocha {rest}"));
    mocha("--bail test/sums.test.js").has(1, &EXPECTED[..4]).says("sums > is wrong", &["41", "42"]);
    mocha("--parallel -j 2 test/sums.test.js").has(1, &EXPECTED[..4]);
    mocha("").has(1, &["FAIL . |"]);
    mocha("quits.js").has(0, &["FAIL quits.js |"]);
}

#[test]
fn node_reports_whichever_reporter_the_command_names() {
    let files = [
        ("test/plain.js", "require('node:assert').ok(true);"),
        ("test/quits.js", "require('node:test')('quits', () => process.exit(0));"),
    ];
    let imports = "const { describe, it } = require('node:test');";
    let Some(project) = package(imports, &files) else { return };
    let more = ["pass test/plain.js | plain.js", "FAIL test/quits.js |"];
    project
        .run("node --test --test-reporter=dot")
        .has(1, &[&EXPECTED[..], &more].concat())
        .says("sums > is wrong", &["41", "42"])
        .says("test/broken.test.js", &["no database"]);
}
