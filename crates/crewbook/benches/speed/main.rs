//! `cargo bench --bench speed`: Crewbook's own costs, each beside a peer measured in the same run.

#![allow(
    clippy::unwrap_used,
    clippy::panic,
    clippy::print_stdout,
    reason = "a benchmark prints, and fails by panicking"
)]

mod code;
mod first_command;
mod governance;
mod hooks;
#[expect(dead_code, reason = "shared with the tests")]
#[path = "../../tests/cli/lab/mod.rs"]
mod lab;
mod plans;
mod reading;
mod sessions;
mod verify;
mod worktrees;

use std::fs::{self, File};
use std::io::Write;
use std::process::{Command, Stdio};
use std::sync::{Arc, Barrier, Mutex};
use std::time::{Duration, Instant};

use crewbook_folder::journal::{Fact, Journal, Kind, Order};
use crewbook_folder::owner::Owner;
use crewbook_folder::signal::{Ending, Payload, Signal};
use crewbook_folder::snapshot::Snapshot;
use crewbook_folder::task_file::TaskFile;
use crewbook_folder::{Id, Project, blobs, text};
use crewbook_gate::PathResolver;
use crewbook_gate::sandbox::{Confinement, Level, Probe, Sandbox, Variables};
use crewbook_scripted::done;

use self::lab::*;

fn main() {
    println!("| what | Crewbook | peer | its figure | ratio |\n|---|---|---|---|---|");
    // `cargo bench --bench speed -- hooks` runs one group.
    let wanted: Vec<String> =
        std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let groups: [(&str, fn()); _] = [
        ("turns", turns),
        ("memory", memory),
        ("reading", reading::measure),
        ("prompt", prompt),
        ("journals", journals),
        ("snapshots", snapshots),
        ("first-command", first_command::measure),
        ("sandboxes", sandboxes),
        ("hooks", hooks::measure),
        ("sessions", sessions::measure),
        ("workflows", plans::workflows),
        ("claims", plans::claims),
        ("waves", plans::waves),
        ("worktrees", worktrees::measure),
        ("verify", verify::measure),
        ("board", board),
        ("stats", governance::stats),
        ("map", code::map),
        ("verdicts", code::verdicts),
        ("audit", governance::audit),
    ];
    for (_, measure) in groups
        .iter()
        .filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|word| word == name))
    {
        measure();
    }
}

fn row(what: &str, ours: f64, peer: &str, theirs: f64, unit: &str) {
    println!("| {what} | {ours:.1} {unit} | {peer} | {theirs:.1} {unit} | {:.2} |", ours / theirs);
}

fn middle(mut samples: Vec<Duration>) -> f64 {
    samples.sort();
    samples[samples.len() / 2].as_secs_f64() * 1000.0
}

/// The median of 31 runs after a first, in milliseconds.
fn timed<T>(mut work: impl FnMut() -> T) -> f64 {
    let time = |_| {
        let start = Instant::now();
        work();
        start.elapsed()
    };
    middle((0..32).map(time).skip(1).collect())
}

fn process(mut command: Command) -> f64 {
    timed(|| {
        assert!(command.stdout(Stdio::null()).stderr(Stdio::null()).status().unwrap().success())
    })
}

/// From one request to the next, with a model that answers at once and a conversation that grows.
fn turns() {
    let mut lab = Lab::new();
    let arrivals = Arc::new(Mutex::new(Vec::new()));
    let seen = Arc::clone(&arrivals);
    lab.script(move |request| {
        seen.lock().unwrap().push(Instant::now());
        match request.turn() {
            100 => done("Done."),
            turn if turn % 2 == 0 => write(&format!("{turn}.txt"), &"A line of text.\n".repeat(60)),
            turn => read(&format!("{}.txt", turn - 1)),
        }
    });
    lab.run_as("writer").exits(0);
    let ours = middle(arrivals.lock().unwrap().windows(2).map(|pair| pair[1] - pair[0]).collect());
    let mut file = File::create(lab.path("appends")).unwrap();
    let append = timed(|| file.write_all(&[0; 400]).and_then(|()| file.sync_data()).unwrap());
    row("a model turn", ours, "one synced append", append, "ms");
}

fn peak_megabytes(process: u32) -> f64 {
    let status = fs::read_to_string(format!("/proc/{process}/status")).unwrap_or_default();
    let kilobytes = status
        .split_once("VmHWM:")
        .and_then(|(_, rest)| rest.split_whitespace().next()?.parse().ok());
    kilobytes.unwrap_or(f64::NAN) / 1024.0
}

fn memory() {
    let peak = |agents: usize| {
        let mut lab = Lab::new();
        lab.write("source.txt", "A line of text, for an agent to read.\n".repeat(600));
        let (together, last_turn) = (Barrier::new(agents), Arc::new(Barrier::new(2)));
        let measured = Arc::clone(&last_turn);
        lab.script(move |request| match (request.agent().as_str(), request.turn()) {
            ("orchestrator", 0) => {
                let names: Vec<String> = (0..agents).map(|number| format!("{number}.md")).collect();
                names.iter().fold(crewbook_scripted::say(""), |reply, name| {
                    reply.and(
                        "delegate",
                        serde_json::json!({ "agent": "writer", "brief": name, "outputs": [name] }),
                    )
                })
            }
            ("orchestrator", _) => {
                (0..2).for_each(|_| _ = measured.wait());
                done("Done.")
            }
            _ => {
                together.wait();
                nth(
                    request,
                    &[read("source.txt"), write(request.task().lines().next().unwrap(), "text")],
                )
            }
        });
        let child = lab.spawn(&["run", "Go"]);
        last_turn.wait();
        let peak = peak_megabytes(child.id());
        last_turn.wait();
        Ran::from(child).exits(0);
        peak
    };
    row("peak memory, 20 agents at once", peak(20), "one agent", peak(1), "MB");
}

fn prompt() {
    let size = |more: usize| {
        let lab = Lab::new();
        (0..more).for_each(|number| lab.profile(&format!("specialist-{number}"), ""));
        lab.crewbook(&["run", "Go"]).exits(0);
        text::tokens(&lab.requests()[0].body.to_string()) as f64
    };
    row("the orchestrator's request, 509 agents", size(500), "9 agents", size(0), "tokens");
}

/// A project with this many completed tasks, of 20 journal entries each.
fn history(tasks: usize) -> Lab {
    let lab = Lab::new();
    let project = Project::at(&lab.project).unwrap();
    let mut journal =
        Journal::open(&project, &Owner::open(&lab.home().join(".local/state/crewbook")).unwrap())
            .unwrap();
    let mut journal = journal.lock().unwrap();
    for number in 0..tasks {
        let (id, brief) = (
            Id::random(),
            format!("Summarise report number {number} for the owner, in two paragraphs"),
        );
        let order = Order {
            kind: Kind::Agent,
            agent: "writer".into(),
            parent: None,
            step: None,
            brief: blobs::put(&project, brief.as_bytes()).unwrap(),
            file: TaskFile::name("writer", &brief, id),
            outputs: vec![],
            claims: vec![],
            after: vec![],
            terms: Default::default(),
            post: None,
            title: brief,
        };
        let payload =
            Payload { summary: "The report is summarised. ".repeat(8), ..Payload::default() };
        let (agent_id, timestamp) = ("writer".into(), jiff::Timestamp::now());
        let signal = Signal {
            signal: Ending::Done,
            agent_id,
            task_id: id,
            parent_id: None,
            timestamp,
            payload,
        };
        let started = Fact::Started { model: "anthropic:scripted".parse().unwrap() };
        let calls = (0..17).map(|_| Fact::Called {
            tool: "Glob".into(),
            target: "**/*.md".into(),
            ok: true,
            read: None,
        });
        for fact in [Fact::Created(order), started]
            .into_iter()
            .chain(calls)
            .chain([Fact::Finished { signal, debrief: None }])
        {
            journal.commit(id, vec![fact.on(id)]).unwrap();
        }
    }
    lab
}

fn journals() {
    let (short, long) = (history(500), history(5000));
    let mut grep = long.program("grep");
    grep.args(["-r", "^status:", "crew/tasks"]);
    let grep = process(grep);
    for arguments in [&["tasks"][..], &["tasks", "--json"]] {
        let what = format!("`{}`, 5,000 tasks", arguments.join(" "));
        row(&what, process(long.command(arguments)), "`grep` over the task files", grep, "ms");
    }
    for arguments in [&["tasks"][..], &["run", "Go"]] {
        let what = format!("`{}`, 100,000 entries", arguments.join(" "));
        row(
            &what,
            process(long.command(arguments)),
            "10,000 entries",
            process(short.command(arguments)),
            "ms",
        );
    }
}

fn snapshots() {
    let lab = Lab::new();
    lab.write(".gitignore", "/build/\n*.log\n");
    (0..5000).for_each(|number| {
        lab.write(
            format!("src/{}/file{number}.rs", number / 25),
            format!("// {number}\n").repeat(100),
        )
    });
    (0..50_000).for_each(|number| lab.write(format!("build/{}/{number}.o", number / 100), ""));
    let commit = "git init -q && git add . && git -c user.name=a -c user.email=a@example.com \
                  commit -qm a && sleep 1 && git status";
    assert!(lab.program("sh").args(["-c", commit]).output().unwrap().status.success());

    let (project, owner) =
        (Project::at(&lab.project).unwrap(), Owner::open(&lab.home().join("state")).unwrap());
    let mut status = lab.program("git");
    status.args(["status", "--porcelain"]);
    let git = process(status);
    row(
        "a later snapshot, 5,000 files",
        timed(|| Snapshot::take(&project, &owner).unwrap()),
        "`git status`",
        git,
        "ms",
    );
    let edited = timed(|| {
        lab.write("src/0/file0.rs", Id::random().as_str());
        Snapshot::take(&project, &owner).unwrap()
    });
    row("the same, after an edit", edited, "`git status`", git, "ms");
}

fn sandboxes() {
    let lab = Lab::new();
    [".ssh/id", ".aws/credentials", ".bashrc", "temp/keep"]
        .iter()
        .for_each(|path| lab.write(lab.home().join(path), ""));
    let map = PathResolver::new(&Project::at(&lab.project).unwrap(), &lab.home(), &[]);
    let mut bare = lab.program("bash");
    bare.args(["-c", "true"]);
    let bare = process(bare);
    for level in [Level::Bubblewrap, Level::Landlock, Level::Seatbelt] {
        let sandbox = Sandbox { level, program: BINARY.into(), variables: Variables::default() };
        if Probe::run(&sandbox, &lab.home()).level == level {
            let confined = timed(|| {
                let mut command = sandbox
                    .command("true", &Confinement::new(&map, &lab.home().join("temp")))
                    .unwrap();
                let mut child = command.stdin(Stdio::piped()).spawn().unwrap();
                let _lifeline = child.stdin.take();
                assert!(child.wait().unwrap().success());
            });
            row(&format!("a command under {level}"), confined, "`bash -c true`", bare, "ms");
        }
    }
}

fn board() {
    let lab = history(5000);
    let (_server, url) = lab.serving(lab.command(&["serve"]));
    let millis = |query: &str| {
        timed(|| assert!(fetch(&format!("{url}{query}"), &["GET"]).starts_with("HTTP/1.1 200")))
    };
    let tasks = process(lab.command(&["tasks", "--json"]));
    row("the dashboard's board, 5,000 tasks", millis(""), "`tasks --json`", tasks, "ms");
    row("the same, with every one shown", millis("&runs=5000"), "`tasks --json`", tasks, "ms");
}
