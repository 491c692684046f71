//! Commands and checks reach what the project needs, and no more.

use std::io::{BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use crewbook_scripted::{Reply, call};
use serde_json::json;

use crate::lab::*;

/// A web server of the owner's, which counts its visitors.
struct Site {
    address: SocketAddr,
    visits: Arc<AtomicUsize>,
}

impl Site {
    fn at(host: &str, page: impl Fn(SocketAddr, &str) -> Vec<u8> + Send + 'static) -> Self {
        let listener = TcpListener::bind((host, 0)).unwrap();
        let site = Self { address: listener.local_addr().unwrap(), visits: Arc::default() };
        let (address, visits) = (site.address, Arc::clone(&site.visits));
        std::thread::spawn(move || {
            for mut visitor in listener.incoming().flatten() {
                visits.fetch_add(1, Ordering::SeqCst);
                let lines = BufReader::new(&visitor).lines().map_while(Result::ok);
                let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
                let Some(path) = head.first().and_then(|line| line.split(' ').nth(1)) else {
                    continue;
                };
                let body = page(address, path);
                let head = format!(
                    "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: {}\r\n\r\n",
                    body.len()
                );
                let _ = visitor.write_all(&[head.as_bytes(), &body].concat());
            }
        });
        site
    }

    fn saying(host: &str, text: &'static str) -> Self {
        Self::at(host, move |_, _| text.into())
    }

    fn visits(&self) -> usize {
        self.visits.load(Ordering::SeqCst)
    }
}

fn levels(programs: &[&str]) -> Vec<Lab> {
    let present = programs.iter().all(|program| have(program, on_path(program)));
    let levels = ["bubblewrap", "landlock"].iter().filter(|_| present && cfg!(target_os = "linux"));
    levels.filter_map(|level| Lab::new().with_sandbox(level)).collect()
}

fn bubblewrap(programs: &[&str]) -> Option<Lab> {
    let present = programs.iter().all(|program| have(program, on_path(program)));
    Lab::new().with_sandbox("bubblewrap").filter(|_| present)
}

fn with_check(lab: &Lab, script: &str) {
    lab.write("crew/crew.toml", "[[checks]]\nname = \"unit\"\ncommand = \"bash check.sh\"\n");
    lab.write("check.sh", script);
}

fn in_background(command: &str) -> Reply {
    call("Bash", json!({ "command": command, "run_in_background": true }))
}

/// The check hides why it failed, so only the sandbox can tell.
fn needing_a_server() -> Option<(Lab, Site)> {
    let (lab, site) = (bubblewrap(&[])?, Site::saying("127.0.0.1", ""));
    let connect = format!("echo > /dev/tcp/127.0.0.1/{}", site.address.port());
    with_check(
        &lab,
        &format!("({connect}) 2>/dev/null && ! test -e broken || ! echo 'test db ... FAILED'"),
    );
    Some((lab, site))
}

#[test]
fn a_check_that_the_sandbox_fails_stops_the_run_and_goes_on_after_a_yes() {
    for (file, exit) in [("fine", 0), ("broken", 1)] {
        let Some((mut lab, site)) = needing_a_server() else { return };
        lab.replies([write(file, "x")]);
        lab.run_as("coder").exits(3).says(&format!("ports = [{}]", site.address.port()));
        assert_eq!((site.visits(), lab.path(file).exists()), (0, false));
        lab.crewbook(&["approve", &lab.waiting("permission")]).exits(0);
        lab.crewbook(&["resume"]).exits(exit);
    }
}

#[test]
fn without_a_yes_the_run_cannot_end_done() {
    let Some((mut lab, site)) = needing_a_server() else { return };
    lab.replies([write("fine", "x")]);
    lab.run_as("coder").exits(3);
    lab.crewbook(&["reject", &lab.waiting("permission")]).exits(0);
    lab.crewbook(&["resume"]).exits(3).says("cannot run in the sandbox");
    assert_eq!((&lab.task_of("coder")["status"], site.visits()), (&json!("needs-review"), 0));
}

#[test]
fn a_refusal_that_the_owner_would_meet_too_is_no_obstacle() {
    let Some(mut lab) = bubblewrap(&[]) else { return };
    with_check(&lab, "echo > /dev/tcp/127.0.0.1/1 || ! echo 'test db ... FAILED'");
    lab.replies([write("fine", "x")]);
    lab.run_as("coder").exits(0).says("failed before");
}

#[test]
fn a_check_that_misses_one_of_the_owners_variables_asks_for_it() {
    let Some(mut lab) = Lab::confined() else { return };
    with_check(&lab, "set -u; test \"$DATABASE_URL\" = made-up");
    lab.variables.insert("DATABASE_URL", "made-up".into());
    lab.replies([write("a", "x")]);
    lab.run_as("coder").exits(3).says("env = [\"DATABASE_URL\"]");
    lab.crewbook(&["approve", "--always", &lab.waiting("permission")]).exits(0);
    lab.crewbook(&["resume"]).exits(0);
    lab.replies([write("b", "x")]);
    lab.run_as("coder").exits(0);
}

#[test]
fn only_the_listed_ports_open_and_only_once_trusted() {
    for mut lab in levels(&["curl"]) {
        let [open, closed] = ["heron", "egret"].map(|text| Site::saying("127.0.0.1", text));
        lab.write("crew/crew.toml", format!("[sandbox]\nports = [{}]", open.address.port()));
        let visit = format!("curl -s localhost:{} {}; true", open.address.port(), closed.address);
        lab.write("visit.sh", visit);
        lab.replies([bash("sh visit.sh")]);
        lab.crewbook(&["run", "--auto", "--agent", "coder", "Go"]).exits(3).says("connect to port");
        lab.crewbook(&["resume", "--trust"]).exits(0);
        assert_eq!((&lab.results()[0][..], closed.visits()), ("heron", 0));
    }
}

#[test]
fn a_refused_connection_names_the_sandbox() {
    let Some(mut lab) = bubblewrap(&[]) else { return };
    lab.write("visit.sh", "echo > /dev/tcp/127.0.0.1/1");
    lab.replies([bash("bash visit.sh")]);
    lab.run_as("coder").exits(0);
    assert_has(&lab.results()[0], "The sandbox has a localhost of its own");
}

#[test]
fn the_proxy_asks_for_one_host_and_opens_no_other() {
    for mut lab in levels(&["curl"]) {
        let [first, second] = [("127.0.0.2", "heron"), ("127.0.0.3", "egret")]
            .map(|(host, text)| Site::saying(host, text));
        lab.write("first.sh", format!("curl -fsS --proxytunnel http://{}", first.address));
        let second_ways = format!("curl -sS {0}; curl -sS --noproxy '*' {0}; true", second.address);
        lab.write("second.sh", second_ways);
        let online = |command| call("Bash", json!({ "command": command, "network": true }));
        lab.replies([online("sh first.sh"), bash("sh second.sh"), bash("sh first.sh")]);
        lab.run_as("coder").exits(3).says(&format!("connect to {}", first.address));
        assert_eq!(first.visits(), 0);
        lab.crewbook(&["approve", &lab.waiting("permission")]).exits(0);
        lab.crewbook(&["resume"]).exits(0);
        let results = lab.results();
        assert_eq!((&results[0][..], &results[2][..], second.visits()), ("heron", "heron", 0));
        assert_has(&results[1], "sandbox does not allow");
    }
}

#[test]
fn the_owners_own_proxy_is_the_way_out() {
    let Some(mut lab) = bubblewrap(&["curl"]) else { return };
    let onward = Site::at("127.0.0.1", |_, target| target.into());
    lab.variables.insert("HTTP_PROXY", format!("http://{}", onward.address));
    lab.write("crew/crew.toml", "[sandbox]\ndomains = [\"*.example.test\"]");
    lab.write("visit.sh", "curl -s http://a.example.test/page; curl -fs http://other.test; true");
    lab.replies([bash("sh visit.sh")]);
    lab.run_as("coder").exits(0);
    assert_eq!((&lab.results()[0][..], onward.visits()), ("http://a.example.test/page", 1));
}

#[test]
fn real_npm_installs_from_an_allowed_registry_and_from_no_other() {
    let Some(mut lab) = bubblewrap(&["npm", "tar"]) else { return };
    let source = lab.home().join("source");
    lab.write(source.join("package/package.json"), r#"{"name":"heron","version":"1.0.0"}"#);
    let tar = lab.program("tar").current_dir(source).args(["cz", "package"]).output().unwrap();
    let [allowed, other] = ["127.0.0.2", "127.0.0.3"].map(|host| {
        let archive = tar.stdout.clone();
        Site::at(host, move |address, path| {
            let dist = json!({ "tarball": format!("http://{address}/heron.tgz") });
            let version = json!({ "name": "heron", "version": "1.0.0", "dist": dist });
            let index = json!({
                "name": "heron",
                "dist-tags": { "latest": "1.0.0" },
                "versions": { "1.0.0": version },
            });
            if path == "/heron.tgz" { archive.clone() } else { index.to_string().into() }
        })
    });
    lab.write("package.json", "{}");
    lab.write("crew/crew.toml", format!("[sandbox]\ndomains = [\"{}\"]", allowed.address));
    for (name, site) in [("other.sh", &other), ("allowed.sh", &allowed)] {
        lab.write(name, format!("npm install --no-audit --registry http://{} heron", site.address));
    }
    lab.replies([bash("sh other.sh"), bash("sh allowed.sh")]);
    lab.run_as("coder").exits(3).says(&format!("connect to {}", other.address));
    lab.crewbook(&["reject", &lab.waiting("rerun")]).exits(0);
    lab.crewbook(&["resume"]).exits(0);
    assert!(lab.path("node_modules/heron/package.json").exists(), "{:?}", lab.results());
    assert_eq!(other.visits(), 0);
}

#[test]
fn a_background_server_serves_its_task_and_ends_with_it() {
    let Some(mut lab) = bubblewrap(&["python3", "curl"]) else { return };
    lab.write(".gitignore", "build/\n");
    lab.write("build/old", "");
    lab.write("serve.sh", "touch build/new watched; exec python3 -u -m http.server 8123");
    lab.write(
        "visit.sh",
        "curl -fs --retry 50 --retry-delay 1 --retry-connrefused localhost:8123/page",
    );
    lab.replies([
        in_background("sh serve.sh"),
        write("page", "heron"),
        bash("sh visit.sh"),
        in_background("sh serve.sh"),
        bash("sh visit.sh; cat $TMPDIR/background-*.log"),
        in_background("exit 4"),
    ]);
    lab.run_as("coder").exits(0);
    let results = lab.results();
    assert_has(&results[0], "It runs until your task ends");
    assert_eq!((&results[2][..], &results[5][..]), ("heron", "[exit code 4]"));
    assert_eq!(results[4].matches("GET /page").count(), 2, "{}", results[4]);
    assert!(lab.path("build/new").exists() && !lab.path("watched").exists());
    lab.assert_no_process_is_left();
}

#[test]
fn colour_codes_do_not_reach_the_model() {
    let Some(mut lab) = Lab::confined() else { return };
    lab.replies([bash(r"printf '\033[1;31mred\033[0m\t\033]8;;http://a\033\\link\n'")]);
    lab.run_as("coder").exits(0);
    assert_eq!(lab.results()[0], "red\tlink");
}

#[test]
fn real_postgres_on_loopback_decides_a_check() {
    let Some(mut lab) = bubblewrap(&["psql", "postgres", "initdb"]) else { return };
    let database = Postgres::start();
    let query = format!("psql -h 127.0.0.1 -p {} -U postgres -Atf sum.sql", database.port);
    with_check(&lab, &format!("test \"$({query})\" = 3 || ! echo 'test sum ... FAILED'"));
    lab.write("sum.sql", "select 1 + 2");
    lab.commit();
    let setting = format!("ports = [{}]", database.port);
    lab.crewbook(&["doctor", "--checks"]).exits(1).says("not yet trusted");
    lab.crewbook(&["doctor", "--checks", "--trust"]).exits(1).says(&setting);

    lab.append("crew/crew.toml", format!("[sandbox]\n{setting}"));
    lab.replies([rewrite("sum.sql", "select 2 + 1")]);
    lab.run_as("coder").exits(0);
    lab.crewbook(&["doctor", "--checks"]).exits(0);
    lab.replies([rewrite("sum.sql", "select 2 + 2")]);
    lab.run_as("coder").exits(1).says("the check `unit` fails: sum");
}

struct Postgres {
    port: u16,
    server: std::process::Child,
    _folder: tempfile::TempDir,
}

impl Postgres {
    fn start() -> Self {
        use std::os::unix::fs::{MetadataExt, chown};
        use std::os::unix::process::CommandExt;
        use std::process::{Command, Stdio};
        const NOBODY: u32 = 65534;
        let folder = tempfile::tempdir().unwrap();
        // PostgreSQL refuses to run as root.
        let is_root = folder.path().metadata().unwrap().uid() == 0;
        let program = |name: &str| {
            let mut command = Command::new(name);
            if is_root {
                chown(folder.path(), Some(NOBODY), Some(NOBODY)).unwrap();
                command.uid(NOBODY).gid(NOBODY);
            }
            command.current_dir(folder.path()).stdout(Stdio::null()).stderr(Stdio::null());
            command
        };
        let made = program("initdb").args(["-D", "data", "-U", "postgres", "--no-sync"]).status();
        assert!(made.unwrap().success());
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let address = ["-h", "127.0.0.1", "-p", &port.to_string()];
        let server =
            program("postgres").args(["-D", "data", "-k", ""]).args(address).spawn().unwrap();
        wait_until("PostgreSQL is ready", || {
            program("pg_isready").args(address).status().unwrap().success()
        });
        Self { port, server, _folder: folder }
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        let id = self.server.id().to_string();
        let _ = std::process::Command::new("kill").args(["-INT", &id]).status();
        let _ = self.server.wait();
    }
}
