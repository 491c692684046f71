use crewbook_scripted::{call, done, finish};
use serde_json::json;

use crate::lab::*;

/// Each line of `src/broken` is a test that fails.
fn checked(broken: &str) -> Option<Lab> {
    let lab = Lab::confined()?;
    lab.write("crew/crew.toml", "[[checks]]\nname = \"unit\"\ncommand = \"sh run_checks.sh\"\npaths = [\"src/\", \"*.sh\"]\nseconds = 5");
    lab.write("run_checks.sh", "sed 's/.*/test & ... FAILED/' src/broken; ! grep -q . src/broken");
    lab.write("src/broken", broken);
    Some(lab)
}

#[test]
fn an_agent_that_claims_passing_tests_while_they_fail_ends_blocked() {
    for (before, first) in [
        ("", write("src/broken", "adds\n")),
        ("adds\n", write("src/a", "x")),
        ("adds\n", read("src/broken")),
    ] {
        let Some(mut lab) = checked(before) else { return };
        lab.script(move |request| {
            if request.turn() == 0 {
                first.clone()
            } else {
                claiming(json!({ "tests_pass": true }))
            }
        });
        lab.run_as("coder").exits(1).says("the check `unit` fails");
        assert_has(&lab.results()[1], "test adds ... FAILED");
        assert_eq!(lab.task_of("coder")["status"], "blocked");
    }
}

#[test]
fn only_new_failures_block() {
    let Some(mut lab) = checked("a\nb\n") else { return };
    lab.replies([bash("echo c >> src/broken"), done("Changed."), rewrite("src/broken", "b\na\n")]);
    lab.run_as("coder").exits(0).says("the same 2 failed before");
    assert_has(&lab.results()[1], "the check `unit` fails: c");

    lab.write("run_checks.sh", "exit 1");
    lab.replies([write("src/a", "x")]);
    lab.run_as("coder").exits(3).says("unverified");
}

#[test]
fn a_check_is_skipped_when_nothing_that_it_covers_changed() {
    let Some(mut lab) = checked("a\n") else { return };
    lab.replies([write("README.md", "x"), bash("ls")]);
    lab.run_as("coder").exits(0);
    assert!(lab.events("baseline").is_empty() && lab.events("checked").is_empty());
}

#[test]
fn a_check_has_a_time_limit_and_a_harmless_edit_to_it_is_proved() {
    let Some(mut lab) = checked("") else { return };
    lab.write("crew/crew.toml", lab.read("crew/crew.toml").replace("seconds = 5", "seconds = 2"));
    lab.replies([
        rewrite("run_checks.sh", "sleep 600"),
        done("Done."),
        write("run_checks.sh", "true"),
        write("tests/a.py", "x"),
    ]);
    lab.run_as("coder").exits(0).says("proved");
    assert_has(&lab.results()[1], "ran out of time");
}

#[test]
fn a_run_is_not_done_while_an_abandoned_change_breaks_the_check() {
    let Some(mut lab) = checked("") else { return };
    lab.script(|request| match request.agent().as_str() {
        "orchestrator" => nth(
            request,
            &[
                delegate(&[("coder", "Fix", &[])]),
                delegate(&[("coder", "Explain", &[])]),
                crewbook_scripted::say("Fine."),
            ],
        ),
        _ if request.task().starts_with("Fix") => nth(
            request,
            &[write("src/broken", "a\n"), crewbook_scripted::finish("blocked", "Stuck.")],
        ),
        _ => done("Explained."),
    });
    lab.crewbook(&["run", "--trust", "Go"]).exits(1).says("the check `unit` fails: a");
}

/// `init` finds the test command. The agent breaks `source`, is sent back, and repairs it.
fn real_tests_decide(needs: &str, files: &[(&str, &str)], source: &str, failure: &str) {
    let Some(mut lab) = Lab::empty().with_sandbox("bubblewrap") else { return };
    lab.lend_rust();
    if !have(
        &format!("`{needs}` to work"),
        lab.program("sh").args(["-c", needs]).output().unwrap().status.success(),
    ) {
        return;
    }
    files.iter().for_each(|(path, text)| lab.write(path, text));
    assert!(lab.program("sh").args(["-c", "git init -q && git add ."]).status().unwrap().success());

    let edit = |from: &str, to: &str| {
        call("Edit", json!({ "file_path": source, "old_string": from, "new_string": to }))
    };
    lab.replies([
        edit("a + b", "a - b"),
        bash("git diff"),
        done("Changed."),
        edit("a - b", "b + a"),
        bash("git commit -am x"),
    ]);
    lab.crewbook(&["run", "--agent", "coder", "Go"]).exits(0).says("`: passed");
    let results = lab.results();
    assert!(
        results[1].lines().any(|line| line.starts_with('+') && line.contains("a - b")),
        "{}",
        results[1]
    );
    assert_has(&results[2], failure);
    assert_has(&results[4], "writes to .git");
}

#[test]
fn real_cargo_test_with_a_fetched_crate_and_a_local_server() {
    let manifest = "[package]\nname = \"sum\"\nedition = \"2021\"\n[dependencies]\nfastrand = { version = \"2\", default-features = false }\n[workspace]";
    let source = "pub fn add(a: i32, b: i32) -> i32 { a + b }\n#[test] fn adds() {
        let server = std::net::TcpListener::bind(\"127.0.0.1:0\").unwrap();
        std::net::TcpStream::connect(server.local_addr().unwrap()).unwrap();
        assert_eq!(add(2, 1), 3); }";
    real_tests_decide(
        "cargo --version",
        &[("Cargo.toml", manifest), ("src/lib.rs", source)],
        "src/lib.rs",
        "`cargo` fails: adds",
    );
}

#[test]
fn real_pytest_with_a_local_server() {
    let test = "import socket\nfrom sums import add\ndef test_adds():\n    server = socket.create_server(('127.0.0.1', 0))\n    \
                socket.create_connection(server.getsockname())\n    assert add(2, 1) == 3\n";
    let files = [("sums.py", "def add(a, b):\n    return a + b\n"), ("test_sums.py", test)];
    real_tests_decide(
        "python3 -m pytest --version",
        &files,
        "sums.py",
        "`pytest` fails: test_sums.py::test_adds",
    );
}

#[test]
fn real_npm_test_with_a_local_server() {
    let test = "require('node:test')('adds', async () => {
        const server = require('node:http').createServer((_, response) => response.end()).listen(0, '127.0.0.1').unref();
        await new Promise(resolve => server.on('listening', resolve));
        await fetch(`http://127.0.0.1:${server.address().port}`);
        require('node:assert').equal(require('./sum.js')(2, 1), 3); });";
    let files = [
        ("package.json", r#"{"scripts":{"test":"node --test"}}"#),
        ("sum.js", "module.exports = (a, b) => a + b;"),
        ("sum.test.js", test),
    ];
    real_tests_decide(
        "npm --version && node -e 'require(\"node:test\"), fetch'",
        &files,
        "sum.js",
        "adds",
    );
}

#[test]
fn under_landlock_alone_a_check_that_needs_a_socket_asks_and_does_not_pass_for_an_old_failure() {
    let Some(mut lab) = Lab::new().with_sandbox("landlock") else { return };
    let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let check = format!(
        "echo > /dev/tcp/127.0.0.1/{} && ! test -e broken",
        server.local_addr().unwrap().port()
    );
    lab.write("crew/crew.toml", format!("[[checks]]\nname = \"t\"\ncommand = \"{check}\""));
    lab.replies([write("broken", "x")]);
    lab.run_as("coder").exits(3);
    lab.crewbook(&["approve", &lab.waiting("permission")]).exits(0);
    lab.crewbook(&["resume"]).exits(1).says("the check `t` fails");
}

#[test]
fn a_workflow_is_not_done_over_a_check_that_it_broke() {
    for response in ["retry once, then stop", "continue"] {
        let Some(mut lab) = checked("") else { return };
        lab.workflow(&format!("1. Coder refactors the module.\n   - On error: {response}"));
        let breaks = [write("src/broken", "adds\n"), finish("blocked", "Stuck.")];
        lab.script(move |request| match request.task().contains("An earlier attempt") {
            true => done("It is in place."),
            false => nth(request, &breaks),
        });
        lab.crewbook(&["workflow", "run", "flow", "--trust"])
            .exits(1)
            .says("the check `unit` fails: adds");
    }
}

#[test]
fn a_false_quotation_does_not_pass_on_a_second_try() {
    let mut lab = Lab::new();
    lab.write("src.txt", "Bees come from hives.");
    lab.script(|request| match (request.agent().as_str(), request.task().contains("Again")) {
        ("writer", false) => nth(
            request,
            &[write("a.md", "\"bees come from the moon\" (src.txt)"), finish("blocked", "Stuck.")],
        ),
        ("writer", true) => done(&format!("Fine, try {}.", request.turn())),
        _ => nth(
            request,
            &[
                delegate(&[("writer", "Write", &["a.md"])]),
                delegate(&[("writer", "Again", &["a.md"])]),
            ],
        ),
    });
    lab.crewbook(&["run", "Go"]).exits(1).says("those words are not in it");
}
