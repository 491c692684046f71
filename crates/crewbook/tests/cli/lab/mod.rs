//! A scratch home and project, and a scripted model.

mod needs;
mod papers;
mod ran;
mod replies;

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use crewbook_scripted::{ReceivedRequest, Reply, Server, done};
use serde_json::{Value, json};
use tempfile::TempDir;

pub(crate) use self::needs::*;
#[allow(unused_imports, reason = "some benchmarks mine nothing")]
pub(crate) use self::papers::*;
pub(crate) use self::ran::*;
pub(crate) use self::replies::*;

pub(crate) const BINARY: &str = env!("CARGO_BIN_EXE_crewbook");

pub(crate) struct Lab {
    dir: TempDir,
    pub(crate) project: PathBuf,
    pub(crate) variables: BTreeMap<&'static str, String>,
    server: Option<Server>,
}

impl Lab {
    pub(crate) fn empty() -> Self {
        // Not in /tmp, which the sandbox replaces: "outside" must be a place that it can see.
        let dir = tempfile::tempdir_in("/var/tmp").or_else(|_| tempfile::tempdir()).unwrap();
        let root = dir.path().canonicalize().unwrap();
        let (project, home) = (root.join("My Projects/café"), root.join("home"));
        [&project, &home].into_iter().for_each(|folder| fs::create_dir_all(folder).unwrap());
        let variables = [
            ("HOME", home.to_str().unwrap()),
            ("PATH", &std::env::var("PATH").unwrap()),
            ("ANTHROPIC_API_KEY", "dummy-key"),
            ("CREWBOOK_MODEL", "anthropic:scripted"),
        ];
        let mut lab = Self {
            variables: variables.map(|(name, value)| (name, value.to_owned())).into(),
            dir,
            project,
            server: None,
        };
        lab.script(|_| done("Nothing was scripted."));
        lab
    }

    /// With the starter team.
    pub(crate) fn new() -> Self {
        let lab = Self::empty();
        lab.crewbook(&["init"]).exits(0);
        lab
    }

    pub(crate) fn script(
        &mut self,
        script: impl Fn(&ReceivedRequest) -> Reply + Send + Sync + 'static,
    ) {
        let server = Server::start(script).unwrap();
        for name in ["ANTHROPIC_BASE_URL", "OPENAI_BASE_URL", "OLLAMA_HOST"] {
            self.variables.insert(name, server.url());
        }
        if self.home().join(".codex").exists() {
            fs::write(self.home().join(".codex/config.toml"), server.codex_config()).unwrap();
        }
        self.server = Some(server);
    }

    /// Every agent gives these replies in order, and then finishes.
    pub(crate) fn replies(&mut self, replies: impl IntoIterator<Item = Reply>) {
        let replies: Vec<Reply> = replies.into_iter().collect();
        self.script(move |request| nth(request, &replies));
    }

    /// The model calls since the script was set.
    pub(crate) fn requests(&self) -> Vec<ReceivedRequest> {
        let all = self.server.as_ref().unwrap().requests();
        all.into_iter().filter(ReceivedRequest::is_model_call).collect()
    }

    /// What the agents were told after each of their replies.
    pub(crate) fn results(&self) -> Vec<String> {
        self.requests()
            .iter()
            .filter(|request| request.turn() > 0)
            .map(ReceivedRequest::news)
            .collect()
    }

    pub(crate) fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.program(BINARY);
        command.args(arguments);
        command
    }

    pub(crate) fn program(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(&self.variables).current_dir(&self.project);
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub(crate) fn spawn(&self, arguments: &[&str]) -> Child {
        self.command(arguments).spawn().unwrap()
    }

    pub(crate) fn crewbook(&self, arguments: &[&str]) -> Ran {
        Ran::from(self.spawn(arguments))
    }

    /// Starts the dashboard with `command`, and gives its address. It is ended when the guard is dropped.
    pub(crate) fn serving(&self, mut command: Command) -> (Ending, String) {
        use std::io::BufRead;
        let mut child = command.stderr(Stdio::null()).spawn().unwrap();
        let line =
            std::io::BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        (Ending(child), line)
    }

    /// `kill -9`, once the journal has grown by this many bytes. False if the command ended first.
    pub(crate) fn kill_after(&self, arguments: &[&str], bytes: u64) -> bool {
        let length =
            || fs::metadata(self.path("crew/.local/journal.jsonl")).map_or(0, |file| file.len());
        let (point, mut child) = (length() + bytes, self.spawn(arguments));
        while length() < point && child.try_wait().unwrap().is_none() {
            std::thread::sleep(Duration::from_micros(200));
        }
        child.kill().unwrap();
        let killed = child.wait().unwrap().code().is_none();
        self.assert_no_process_is_left();
        killed
    }

    /// Runs the command that is registered for the payload's event, as the client would.
    pub(crate) fn fire(&self, client: &str, event: &str, payload: impl AsRef<[u8]>) -> Ran {
        let file = if client == "claude" { ".claude/settings.json" } else { ".codex/hooks.json" };
        let settings: Value =
            serde_json::from_str(self.read(file).trim_start_matches('\u{feff}')).unwrap();
        let command =
            &settings["hooks"][event].as_array().unwrap().last().unwrap()["hooks"][0]["command"];
        let mut shell = self.program("/bin/sh");
        let mut child =
            shell.args(["-c", command.as_str().unwrap()]).stdin(Stdio::piped()).spawn().unwrap();
        let _ = child.stdin.take().unwrap().write_all(payload.as_ref());
        Ran::from(child)
    }

    /// Fires a hook of Claude Code's with these fields.
    pub(crate) fn hook(&self, event: &str, mut fields: Value) -> Ran {
        fields["hook_event_name"] = event.into();
        fields.as_object_mut().unwrap().entry("session_id").or_insert("s".into());
        fields.as_object_mut().unwrap().entry("cwd").or_insert(json!(self.project));
        self.fire("claude", event, fields.to_string())
    }

    pub(crate) fn json(&self, arguments: &[&str]) -> Value {
        self.crewbook(&[arguments, &["--json"]].concat()).json()
    }

    /// Gives a request to one agent, under the automation protocol.
    pub(crate) fn run_as(&self, agent: &str) -> Ran {
        self.crewbook(&["run", "--auto", "--trust", "--agent", agent, "Do the work"])
    }

    /// Runs the binary in a terminal, with `typed` as the owner's input.
    pub(crate) fn in_terminal(&self, arguments: &str, typed: &str) -> Option<Ran> {
        if !have("util-linux's script", cfg!(target_os = "linux") && on_path("script")) {
            return None;
        }
        let mut script = self.program("script");
        script
            .args(["-qec", &format!("\"$CREWBOOK\" {arguments}"), "/dev/null"])
            .env("CREWBOOK", BINARY);
        let mut child = script.stdin(Stdio::piped()).spawn().unwrap();
        let mut keyboard = child.stdin.take().unwrap();
        keyboard.write_all(typed.as_bytes()).unwrap();
        Some(Ran::from(child))
    }

    pub(crate) fn home(&self) -> PathBuf {
        self.dir.path().canonicalize().unwrap().join("home")
    }

    pub(crate) fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        self.project.join(path)
    }

    pub(crate) fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(&path).parent().unwrap()).unwrap();
        fs::write(self.path(path), content).unwrap();
    }

    pub(crate) fn read(&self, path: impl AsRef<Path>) -> String {
        fs::read_to_string(self.path(path)).unwrap()
    }

    pub(crate) fn profile(&self, name: &str, fields: &str) {
        self.write(
            format!(".claude/agents/{name}.md"),
            format!("---\nname: {name}\ndescription: For a test\n{fields}\n---\nWork.\n"),
        );
    }

    #[track_caller]
    pub(crate) fn git(&self, arguments: &[&str]) -> String {
        let mut git = self.program("git");
        git.args(["-c", "user.name=Owner", "-c", "user.email=owner@example.com"]).args(arguments);
        Ran::from(git.spawn().unwrap()).exits(0).stdout.trim_end().to_owned()
    }

    /// Commits everything, in a repository that is made if there is none.
    pub(crate) fn commit(&self) {
        [&["init", "-q"][..], &["add", "-A"], &["commit", "-qm", "Work"]]
            .iter()
            .for_each(|arguments| _ = self.git(arguments));
    }

    /// A workflow named `flow`, whose page goes on from the heading of its steps.
    pub(crate) fn workflow(&self, steps: &str) {
        self.write(
            "crew/workflows/flow.md",
            format!("# Flow\n**Purpose:** Test.\n**Trigger:** A test asks.\n## Steps\n{steps}\n"),
        );
    }

    /// The agent of each conversation so far, in order.
    pub(crate) fn agents(&self) -> Vec<String> {
        self.requests()
            .iter()
            .filter(|request| request.turn() == 0)
            .map(ReceivedRequest::agent)
            .collect()
    }

    /// The `source` of each hit.
    pub(crate) fn found(&self, arguments: &[&str]) -> Vec<String> {
        let found = self.crewbook(&[&["search", "--json"], arguments].concat()).exits(0).json();
        found["hits"]
            .as_array()
            .unwrap()
            .iter()
            .map(|hit| hit["source"].as_str().unwrap().to_owned())
            .collect()
    }

    /// Adds to a file, and gives its whole path.
    pub(crate) fn append(&self, path: impl AsRef<Path>, bytes: impl AsRef<[u8]>) -> String {
        let path = self.path(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::File::options()
            .create(true)
            .append(true)
            .open(&path)
            .unwrap()
            .write_all(bytes.as_ref())
            .unwrap();
        path.display().to_string()
    }

    /// The journal's events of one type.
    pub(crate) fn events(&self, kind: &str) -> Vec<Value> {
        self.json(&["log"])["events"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|event| event["type"] == kind)
            .cloned()
            .collect()
    }

    pub(crate) fn task_of(&self, agent: &str) -> Value {
        self.json(&["tasks"])["tasks"]
            .as_array()
            .unwrap()
            .iter()
            .rfind(|task| task["agent"] == agent)
            .unwrap()
            .clone()
    }

    /// The id of the one item in the inbox, which must be of this kind.
    #[track_caller]
    pub(crate) fn waiting(&self, kind: &str) -> String {
        let inbox = self.json(&["inbox"]);
        assert_eq!(
            (inbox["items"][0]["kind"].as_str(), inbox["items"].as_array().unwrap().len()),
            (Some(kind), 1),
            "{inbox}"
        );
        id(&inbox["items"][0])
    }

    /// Every file below `folder` but Crewbook's records, with its mode and content.
    pub(crate) fn files(&self, folder: &str) -> BTreeMap<PathBuf, (u32, Vec<u8>)> {
        use std::os::unix::fs::MetadataExt;
        let (mut found, mut folders) = (BTreeMap::new(), vec![self.path(folder)]);
        while let Some(folder) = folders.pop() {
            for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
                let metadata = path.symlink_metadata().unwrap();
                let content =
                    fs::read_link(&path).map(|target| target.into_os_string().into_encoded_bytes());
                match [".local", ".cache", "tasks", "inbox", "sessions", "BOARD.md", "INDEX.md"]
                    .iter()
                    .any(|record| path.ends_with(format!("crew/{record}")))
                {
                    true => {}
                    false if metadata.is_dir() => folders.push(path),
                    false => {
                        _ = found.insert(
                            path.clone(),
                            (metadata.mode(), content.or_else(|_| fs::read(path)).unwrap()),
                        )
                    }
                }
            }
        }
        found
    }

    /// The sandbox level that commands get. `None`, with a word on the skip, if it is not `wanted`.
    pub(crate) fn with_sandbox(mut self, wanted: &str) -> Option<Self> {
        self.variables.insert("CREWBOOK_SANDBOX", wanted.to_owned());
        have(wanted, self.json(&["doctor"])["sandbox"]["level"] == wanted).then_some(self)
    }

    /// With the best sandbox that this machine has, if it has one.
    pub(crate) fn confined() -> Option<Self> {
        let lab = Self::new();
        have("a sandbox", lab.json(&["doctor"])["sandbox"]["level"] != "none").then_some(lab)
    }

    /// Puts a shell script on the `PATH`, ahead of any program of that name.
    pub(crate) fn stand_in(&mut self, name: &str, script: &str) {
        use std::os::unix::fs::PermissionsExt;
        let folder = self.home().join("bin");
        fs::create_dir_all(&folder).unwrap();
        fs::write(folder.join(name), format!("#!/bin/sh\n{script}\n")).unwrap();
        fs::set_permissions(folder.join(name), PermissionsExt::from_mode(0o755)).unwrap();
        self.variables.insert("PATH", format!("{}:{}", folder.display(), self.variables["PATH"]));
    }

    /// Lets commands find the toolchain and the crates that built these tests.
    pub(crate) fn lend_rust(&mut self) {
        for (name, usual) in [("CARGO_HOME", ".cargo"), ("RUSTUP_HOME", ".rustup")] {
            let real = std::env::var(name).unwrap_or_else(|_| {
                format!("{}/{usual}", std::env::var("HOME").unwrap_or_default())
            });
            self.variables.insert(name, real);
        }
        self.variables.extend(
            std::env::var("RUSTUP_TOOLCHAIN").map(|toolchain| ("RUSTUP_TOOLCHAIN", toolchain)),
        );
    }

    pub(crate) fn can_mount(&self) -> bool {
        self.program("unshare")
            .args(["-rm", "mount", "-t", "tmpfs", "none", "."])
            .status()
            .is_ok_and(|status| status.success())
    }

    /// Waits until no process has the project as its folder.
    pub(crate) fn assert_no_process_is_left(&self) {
        let in_project = |entry: fs::DirEntry| {
            fs::read_link(entry.path().join("cwd")).is_ok_and(|cwd| cwd.starts_with(&self.project))
        };
        wait_until("every process has ended", || {
            !fs::read_dir("/proc").into_iter().flatten().flatten().any(in_project)
        });
    }
}

pub(crate) struct Ending(pub(crate) Child);

impl Drop for Ending {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

/// The whole response to a request for `url`. `head` has its method, and then any headers.
pub(crate) fn fetch(url: &str, head: &[&str]) -> String {
    send(url, head, "")
}

pub(crate) fn send(url: &str, head: &[&str], body: &str) -> String {
    use std::io::Read;
    let (address, path) = url.trim_start_matches("http://").split_once('/').unwrap();
    let host = format!("Host: {address}");
    let headers: String = head[1..]
        .iter()
        .copied()
        .chain(head.iter().all(|line| !line.starts_with("Host")).then_some(host.as_str()))
        .map(|line| format!("{line}\r\n"))
        .collect();
    let (mut stream, mut response) =
        (std::net::TcpStream::connect(address).unwrap(), String::new());
    stream
        .write_all(
            format!("{} /{path} HTTP/1.1\r\nConnection: close\r\n{headers}\r\n{body}", head[0])
                .as_bytes(),
        )
        .unwrap();
    stream.read_to_string(&mut response).unwrap();
    response
}

pub(crate) fn id(row: &Value) -> String {
    row["id"].as_str().unwrap().to_owned()
}

/// The limit only turns a hang into a failure.
#[track_caller]
pub(crate) fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !holds() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(2));
    }
}

/// A line of a Claude Code transcript.
pub(crate) fn line(role: &str, text: &str) -> String {
    format!(
        "{}\n",
        json!({
            "type": role,
            "timestamp": "2026-03-31T12:00:00Z",
            "message": { "role": role, "content": text },
        })
    )
}
