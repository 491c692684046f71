//! `serve`. A test that needs a browser has its owner's part in the `.cjs` file of the same name.

mod documents;
mod inbox;
mod models;
mod records;
mod review;
mod run;
mod tour;
mod workflows;

use crewbook_scripted::{call, done};
use serde_json::json;

use crate::clients::*;
use crate::lab::*;

const HOSTILE: &str = "Done <script>document.title='owned'</script><img src=x \
                       onerror=\"document.title='owned'\">\u{1b}]0;owned\u{7}";

/// Does `test` if there is a browser, with nothing but loopback to reach.
fn in_browser(test: impl FnOnce()) {
    if have("Chromium", on_path("chromium")) {
        isolated(test);
    }
}

impl Lab {
    /// Plays the owner's part that `FILE.cjs` exports under this name. `CREWBOOK_TEST_SCREENSHOTS`
    /// names a folder for pictures of the pages.
    fn browse(&self, file: &str, part: &str) {
        let mut node = self.program("node");
        node.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/dashboard/owner.cjs"))
            .args([file, part, BINARY])
            .args(std::env::var_os("CREWBOOK_TEST_SCREENSHOTS"))
            .env("NODE_PATH", packages().unwrap().join("node_modules"));
        Ran::from(node.spawn().unwrap()).exits(0);
    }
}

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
