//! `serve`.

use crewbook_scripted::{call, done, say};
use serde_json::json;

use crate::clients::*;
use crate::lab::*;

const HOSTILE: &str = "Done <script>document.title='owned'</script><img src=x \
                       onerror=\"document.title='owned'\">\u{1b}]0;owned\u{7}";

/// Where the board's form goes, and the headers that the owner's browser sends with it.
pub(crate) fn start_form(url: &str) -> (String, [String; 2]) {
    let ((bare, token), page) = (url.split_once("?token=").unwrap(), fetch(url, &["GET"]));
    let base = page.split("<base href=\"/").nth(1).unwrap().split('"').next().unwrap();
    let origin = format!("Origin: {}", bare.trim_end_matches('/'));
    (format!("{bare}{base}start"), [format!("Cookie: crewbook={token}"), origin])
}

#[test]
fn only_the_owners_browser_is_let_in() {
    let lab = Lab::new();
    let (_server, line) = lab.serving(lab.command(&["serve", "--json"]));
    let url = serde_json::from_str::<serde_json::Value>(&line).unwrap()["url"]
        .as_str()
        .unwrap()
        .to_owned();
    let (bare, token) = url.split_once("?token=").unwrap();
    let (start, [cookie, own]) = start_form(&url);
    for (url, head, status) in [
        (&*url, &["GET"][..], 200),
        (bare, &["GET"], 401),
        (&url[..url.len() - 1], &["GET"], 401),
        (&start.replace("/start", "/inbox"), &["GET"], 401),
        (&url, &["GET", "Origin: http://example.com"], 403),
        (&url, &["GET", "Host: example.com"], 403),
        (&start, &["POST", &cookie, "Origin: http://127.0.0.1:1"], 403),
        (&start, &["POST", &cookie], 403),
        (&start, &["POST", &own], 401),
    ] {
        assert_eq!(fetch(url, head)[9..12], status.to_string(), "{url} {head:?}");
    }
    let mut grep = lab.program("grep");
    assert_eq!(grep.args(["-rq", token, "."]).arg(lab.home()).status().unwrap().code(), Some(1));
}

#[test]
fn an_agents_text_is_harmless_in_the_terminal() {
    let mut lab = Lab::new();
    lab.replies([done(HOSTILE)]);
    let Some(ran) = lab.in_terminal("run --agent writer Go", "") else { return };
    assert!(!ran.says("<script>").stdout.contains("\u{1b}]0;"));
}

/// `CREWBOOK_TEST_SCREENSHOTS` names a folder for a picture of each page.
#[test]
fn the_owner_works_in_a_real_browser() {
    if !have("Chromium", on_path("chromium")) {
        return;
    }
    isolated(|| {
        let mut lab = Lab::new();
        lab.write("minutes.txt", "The roof was repaired. Fines are abolished.");
        lab.append(
            "crew/crew.toml",
            "[models.'anthropic:scripted']\nprice = { input = 3, output = 15 }\n",
        );
        let propose = |file: &str| {
            call(
                "propose_change",
                json!({
                    "file_path": file,
                    "content": "# House style\n\nUse British spelling.\n",
                    "reason": "You corrected the spelling twice.",
                }),
            )
        };
        lab.script(move |request| {
            let task = request.task();
            let reply = match request.agent().as_str() {
                "sysadmin" => nth(
                    request,
                    &[
                        propose("AGENTS.md"),
                        propose("CLAUDE.md"),
                        propose("CLAUDE.local.md"),
                        done("Proposed a house style."),
                    ],
                ),
                "orchestrator" if task.contains("The summary is in summary.md.") => {
                    say("You are welcome.")
                }
                "orchestrator" => nth(
                    request,
                    &[
                        delegate(&[("writer", "Summarise minutes.txt", &["summary.md"])]),
                        say("The summary is in summary.md."),
                    ],
                ),
                "writer" => nth(
                    request,
                    &[
                        read("minutes.txt"),
                        write("CLAUDE.md", "x"),
                        call("ask_owner", json!({ "question": "Who will read it?" })),
                        write("summary.md", "The roof is repaired.\n"),
                        done("Wrote two sentences."),
                    ],
                ),
                "researcher" if task.contains("Step 1") => nth(
                    request,
                    &[write(
                        "crew/projects/research-brief/findings.md",
                        "| Finding | Quotation | Source |\n|-|-|-|\n| Roof done | roof was \
                         repaired | minutes.txt |\n| No fines | abolished | minutes.txt |",
                    )],
                ),
                "researcher" => {
                    nth(request, &[progress(60, "Compare the quotes"), say("…").stalled()])
                }
                _ => done(HOSTILE),
            };
            reply.using(6000, 400)
        });
        lab.crewbook(&["run", "--agent", "sysadmin", "Set a house style"]).exits(0);
        lab.crewbook(&[
            "workflow",
            "run",
            "research-brief",
            "SOURCE_FILE=minutes.txt",
            "QUESTION=What changed?",
            "OUTPUT_FILE=brief.md",
        ])
        .exits(3);
        let (_server, url) = lab.serving(lab.command(&["serve"]));
        let mut node = lab.program("node");
        node.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/dashboard.cjs"))
            .args([&url, BINARY])
            .args(std::env::var_os("CREWBOOK_TEST_SCREENSHOTS"));
        Ran::from(node.env("NODE_PATH", packages().unwrap().join("node_modules")).spawn().unwrap())
            .exits(0);

        assert_eq!([lab.read("AGENTS.md"), lab.read("CLAUDE.local.md")], ["# Mine\n", "By hand."]);
        assert!(!lab.path("CLAUDE.md").exists() && lab.path("summary.md").exists());
        assert_has(&lab.read("crew/projects/research-brief/rejected.md"), "No fines");
        assert!(
            lab.events("answered").iter().all(|event| event["answer"]["channel"] == "dashboard")
        );
    });
}

#[test]
fn with_no_model_the_board_offers_those_that_are_found() {
    let mut lab = Lab::new();
    lab.variables.remove("CREWBOOK_MODEL");
    let (_server, url) = lab.serving(lab.command(&["serve"]));
    assert_has(&fetch(&url, &["GET"]), "<option value=\"anthropic:");

    let (start, [cookie, origin]) = start_form(&url);
    let form = "model=anthropic:scripted&request=Hello";
    let (kind, length) = (
        "Content-Type: application/x-www-form-urlencoded",
        format!("Content-Length: {}", form.len()),
    );
    assert_has(&send(&start, &["POST", &cookie, &origin, kind, &length], form), "303 See Other");
    assert_has(&lab.read("crew/crew.toml"), "model = \"anthropic:scripted\"");
    wait_until("the model is called", || !lab.requests().is_empty());
    assert!(!fetch(&url, &["GET"]).contains("<option value=\"anthropic:"));
}

/// Sends the form of an item in the inbox, as the owner's browser would.
fn answer(url: &str, item: &serde_json::Value, verb: &str) {
    let (start, [cookie, origin]) = start_form(url);
    let form = format!("do={verb}&text=Yes&hash={}", item["hash"].as_str().unwrap());
    let length = format!("Content-Length: {}", form.len());
    let head =
        ["POST", &cookie, &origin, "Content-Type: application/x-www-form-urlencoded", &length];
    let page = start.replace("/start", &format!("/inbox/{}", id(item)));
    assert_has(&send(&page, &head, &form), "303 See Other");
}

#[test]
fn only_an_answer_that_a_run_waits_for_resumes_it_and_with_its_own_flags() {
    let mut lab = Lab::new();
    lab.replies([
        call("propose", json!({ "text": "Cite pages", "agent": "team" })),
        call("ask_owner", json!({ "question": "Go on?" })),
        done("Gone on"),
    ]);
    lab.crewbook(&["run", "--agent", "writer", "Go"]).exits(3);
    let item = |kind: &str| {
        let items = lab.json(&["inbox"])["items"].as_array().unwrap().clone();
        items.into_iter().find(|item| item["kind"] == kind).unwrap()
    };
    let (_server, url) = lab.serving(lab.command(&["serve", "--auto"]));
    let driven = lab.events("driven").len();

    answer(&url, &item("memory"), "reject");
    // A run that was taken up would be locked by now, or already driven again.
    lab.crewbook(&["resume"]).exits(3);
    assert_eq!(lab.events("driven").len(), driven + 1);

    answer(&url, &item("question"), "answer");
    wait_until("the run ends", || lab.task_of("writer")["status"] == "done");
    assert!(lab.events("driven").iter().all(|event| event["options"]["auto"] != true));
}
