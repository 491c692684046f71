//! A stand-in for GitHub: its REST API on a Unix socket for the real `gh`, and a bare repository.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard};

use serde_json::{Value, json};

use crate::lab::*;

pub(crate) const TOKEN: &str = "dummy-forge-login";
pub(crate) const SHOP: &str = "https://github.com/acme/shop";
const API: &str = "/repos/acme/shop";

pub(crate) struct GitHub {
    state: Arc<Mutex<State>>,
    pub(crate) bare: PathBuf,
}

#[derive(Default)]
pub(crate) struct State {
    /// By the path below the repository's. A list is served in pages, and a string as a log.
    pub(crate) answers: BTreeMap<String, Value>,
    /// Each request's method and target.
    pub(crate) requests: Vec<String>,
    /// As they were posted. Unlike GitHub, it would take the same one twice.
    pub(crate) pulls: Vec<Value>,
    /// It opens a pull request, and never says so.
    pub(crate) stalls: bool,
}

impl GitHub {
    /// Commits the project, and makes it a clone of `acme/shop`.
    pub(crate) fn hosting(lab: &mut Lab) -> Option<Self> {
        let gh = std::env::var("CREWBOOK_TEST_GH").ok();
        have("gh, in CREWBOOK_TEST_GH", gh.is_some());
        lab.stand_in("gh", &format!("exec '{}' \"$@\"", gh?));
        let socket = lab.home().join("github.sock");
        lab.write(
            lab.home().join(".config/gh/config.yml"),
            format!("version: \"1\"\nhttp_unix_socket: {}\n", socket.display()),
        );
        lab.variables.insert("GH_TOKEN", TOKEN.to_owned());
        lab.variables.insert("GH_TELEMETRY", "false".to_owned());
        // So that a mistake in a test cannot take git to the real host.
        lab.variables.insert("GIT_ALLOW_PROTOCOL", "file".to_owned());

        lab.git(&["init", "-qb", "trunk"]);
        lab.git(&["config", "user.name", "Owner"]);
        lab.git(&["config", "user.email", "owner@example.com"]);
        lab.commit();
        let github = Self { state: Arc::default(), bare: Self::remote(lab, "origin", SHOP) };
        github.answer("", json!({ "full_name": "acme/shop", "default_branch": "trunk" }));
        let (listener, state) = (UnixListener::bind(socket).unwrap(), Arc::clone(&github.state));
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let state = Arc::clone(&state);
                std::thread::spawn(move || serve(&stream, &state));
            }
        });
        Some(github)
    }

    /// Adds a remote whose `url` leads to a new bare repository.
    pub(crate) fn remote(lab: &Lab, name: &str, url: &str) -> PathBuf {
        let bare = lab.home().join(format!("{:x}.git", fastrand::u64(..)));
        lab.git(&["init", "-q", "--bare", "-b", "trunk", bare.to_str().unwrap()]);
        lab.git(&["config", &format!("url.{}.insteadOf", bare.display()), url]);
        lab.git(&["remote", "add", name, url]);
        lab.git(&["push", "-q", name, "trunk"]);
        bare
    }

    pub(crate) fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub(crate) fn answer(&self, path: &str, answer: Value) {
        self.state().answers.insert(path.to_owned(), answer);
    }

    pub(crate) fn issue(&self, number: u64, title: &str, body: &str, comments: &[Value]) {
        let mut issue = comment(body);
        (issue["title"], issue["state"]) = (title.into(), "open".into());
        self.answer(&format!("/issues/{number}"), issue);
        self.answer(&format!("/issues/{number}/comments"), json!(comments));
    }

    /// With no review and no check.
    pub(crate) fn pull(&self, number: u64, repository: &str, branch: &str, commit: &str) {
        self.issue(number, "Greet in full", "Closes #7.", &[]);
        self.state().answers.get_mut(&format!("/issues/{number}")).unwrap()["pull_request"] =
            json!({});
        let repo = json!({ "full_name": repository, "default_branch": "trunk" });
        let head = json!({ "ref": branch, "sha": commit, "repo": repo });
        self.answer(&format!("/pulls/{number}"), json!({ "head": head }));
        self.answer(&format!("/pulls/{number}/reviews"), json!([]));
        self.answer(&format!("/pulls/{number}/comments"), json!([]));
        self.answer(&format!("/commits/{commit}/check-runs"), json!({ "check_runs": [] }));
        self.answer(&format!("/commits/{commit}/status"), json!({ "statuses": [] }));
    }

    /// Git, in the bare repository.
    #[track_caller]
    pub(crate) fn git(&self, lab: &Lab, arguments: &[&str]) -> String {
        lab.git(&[&["-C", self.bare.to_str().unwrap()], arguments].concat())
    }

    pub(crate) fn refs(&self, lab: &Lab) -> String {
        self.git(lab, &["for-each-ref", "--format=%(refname:short)"])
    }
}

pub(crate) fn comment(body: &str) -> Value {
    json!({ "user": { "login": "visitor" }, "author_association": "NONE", "body": body })
}

fn serve(mut stream: &UnixStream, state: &Mutex<State>) -> std::io::Result<()> {
    let mut reader = BufReader::new(stream);
    let head = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let head = Vec::from_iter(head);
    let header = |name: &str| {
        let pairs = head.iter().filter_map(|line| line.split_once(": "));
        pairs.into_iter().find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|(_, it)| it)
    };
    let mut body = Vec::new();
    if header("transfer-encoding").is_some() {
        // JSON holds no line break, so every other line is a chunk.
        let lines = reader.by_ref().lines().map_while(Result::ok);
        let lines = lines.take_while(|line| !line.is_empty()).skip(1).step_by(2);
        body = String::from_iter(lines).into_bytes();
    } else {
        let length = header("content-length").map_or(0, |length| length.parse().unwrap());
        reader.by_ref().take(length).read_to_end(&mut body)?;
    }
    let request = head[0].trim_end_matches(" HTTP/1.1");
    let mut state = state.lock().unwrap();
    state.requests.push(request.to_owned());
    let (status, more, answer) = match header("authorization") {
        Some(login) if login.ends_with(TOKEN) => state.respond(request, &body),
        _ => (401, String::new(), json!({ "message": "Bad credentials", "status": "401" })),
    };
    if status == 201 && state.stalls {
        drop(state);
        return reader.read_to_end(&mut body).map(drop);
    }
    let (kind, answer) = match answer {
        Value::String(log) => ("text/plain", log),
        json => ("application/json; charset=utf-8", json.to_string()),
    };
    write!(
        stream,
        "HTTP/1.1 {status} Stand-in\r\nconnection: close\r\ncontent-type: {kind}\r\n{more}\
         content-length: {}\r\n\r\n{answer}",
        answer.len()
    )
}

impl State {
    /// The status, any more headers, and the body.
    fn respond(&mut self, request: &str, body: &[u8]) -> (u16, String, Value) {
        let (method, target) = request.split_once(' ').unwrap();
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        let query = query.replace("%3A", ":").replace("%2F", "/");
        let query = BTreeMap::from_iter(query.split('&').filter_map(|pair| pair.split_once('=')));
        let opened = |at: usize| {
            let url = format!("{SHOP}/pull/{}", at + 8);
            json!({ "html_url": url, "state": "open", "head": { "sha": "" } })
        };
        let path = path.strip_prefix(API).unwrap_or("elsewhere");
        match (method, path, self.answers.get(path)) {
            ("POST", "/pulls", _) => {
                self.pulls.push(serde_json::from_slice(body).unwrap());
                (201, String::new(), opened(self.pulls.len() - 1))
            }
            ("DELETE", ..) => (200, String::new(), json!([])),
            ("GET", "/pulls", _) => {
                let same =
                    (0..self.pulls.len()).filter(|at| self.pulls[*at]["head"] == query["head"]);
                (200, String::new(), same.map(opened).collect())
            }
            ("GET", _, Some(Value::Array(all))) => {
                let number = |name, usual| query.get(name).map_or(usual, |it| it.parse().unwrap());
                let (size, page): (usize, usize) = (number("per_page", 30), number("page", 1));
                let next = format!("{API}{path}?per_page={size}&page={}", page + 1);
                let link = format!("link: <https://api.github.com{next}>; rel=\"next\"\r\n");
                let shown = all.iter().skip((page - 1) * size).take(size).cloned().collect();
                (200, if all.len() > page * size { link } else { String::new() }, shown)
            }
            ("GET", _, Some(Value::String(_))) if !query.contains_key("signed") => {
                (302, format!("location: {API}{path}?signed=1\r\n"), json!(""))
            }
            ("GET", _, Some(answer)) => (200, String::new(), answer.clone()),
            _ => (404, String::new(), json!({ "message": "Not Found", "status": "404" })),
        }
    }
}
