//! The real OpenCode and Gemini CLI, as `.ci/install` fetches them. They run only in a network
//! namespace that has nothing but loopback.

mod drill;
mod gemini;
mod opencode;
mod runs;

use std::fs;
use std::path::PathBuf;

use crewbook_scripted::{ReceivedRequest, Reply};
use serde_json::json;

use crate::lab::*;

pub(crate) const CLIENTS: [&str; 2] = ["opencode", "gemini"];

/// The folder with the pinned `node_modules`.
pub(crate) fn packages() -> Option<PathBuf> {
    let folder = std::env::var_os("CREWBOOK_TEST_ACP").map(PathBuf::from);
    have("OpenCode and Gemini CLI from npm, in CREWBOOK_TEST_ACP", folder.is_some())
        .then_some(folder)?
}

/// Does `test` in a network namespace, if the clients are there.
pub(crate) fn isolated(test: impl FnOnce()) {
    if packages().is_some() {
        crate::clients::isolated(test);
    }
}

/// Does `test` with each client as the run's model.
pub(crate) fn on_each(test: impl Fn(Lab, &str)) {
    if packages().is_some() {
        crate::clients::in_turn(&CLIENTS, |client| test(with_clients(client), client));
    }
}

/// The starter team, with both clients on the `PATH`. Give it its script with [`script`].
pub(crate) fn with_clients(model: &str) -> Lab {
    let mut lab = Lab::new();
    let programs = packages().unwrap().join("node_modules/.bin");
    let path = format!("{}:{}", programs.display(), lab.variables["PATH"]);
    lab.variables.remove("ANTHROPIC_API_KEY");
    lab.variables.extend([
        ("PATH", path),
        ("CREWBOOK_MODEL", model.to_owned()),
        ("GEMINI_API_KEY", "dummy-key".to_owned()),
    ]);
    let settings = json!({
        "security": { "auth": { "selectedType": "gemini-api-key" } },
        "model": { "name": "gemini-2.5-pro" },
    });
    fs::create_dir_all(lab.home().join(".gemini")).unwrap();
    fs::write(lab.home().join(".gemini/settings.json"), settings.to_string()).unwrap();
    lab
}

/// As [`Lab::script`], and points both clients at it.
pub(crate) fn script(
    lab: &mut Lab,
    script: impl Fn(&ReceivedRequest) -> Reply + Send + Sync + 'static,
) {
    lab.script(script);
    let url = lab.variables["OPENAI_BASE_URL"].clone();
    let provider = json!({
        "npm": "@ai-sdk/openai-compatible",
        "options": { "baseURL": format!("{url}/v1"), "apiKey": "dummy-key" },
        "models": { "scripted": {} },
    });
    let config = json!({ "provider": { "lab": provider }, "model": "lab/scripted" });
    lab.variables
        .extend([("OPENCODE_CONFIG_CONTENT", config.to_string()), ("GOOGLE_GEMINI_BASE_URL", url)]);
}

/// Every agent gives these replies in order, and then finishes.
pub(crate) fn replies(lab: &mut Lab, replies: impl IntoIterator<Item = Reply>) {
    let replies: Vec<Reply> = replies.into_iter().collect();
    script(lab, move |request| nth(request, &replies));
}

/// Waits until no client, relay or command of this lab's is left.
pub(crate) fn assert_all_have_ended(lab: &Lab) {
    let is_client = |entry: fs::DirEntry| {
        fs::read_link(entry.path().join("cwd")).is_ok_and(|cwd| cwd.starts_with(lab.home()))
    };
    wait_until("the client has ended", || {
        !fs::read_dir("/proc").into_iter().flatten().flatten().any(is_client)
    });
    lab.assert_no_process_is_left();
}
