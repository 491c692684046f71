//! The real Claude Code and Codex, as `.ci/install` fetches them. They run only in a network namespace
//! that has nothing but loopback.

use std::io::Write;
use std::path::PathBuf;
use std::process::Command;

use crate::lab::*;

pub(crate) const CLIENTS: [&str; 2] = ["claude", "codex"];

/// The folder with the pinned `node_modules`.
pub(crate) fn packages() -> Option<PathBuf> {
    let folder = std::env::var_os("CREWBOOK_TEST_CLIENTS").map(PathBuf::from);
    have("the clients from npm, in CREWBOOK_TEST_CLIENTS", folder.is_some()).then_some(folder)?
}

/// Runs the calling test again in a namespace, and does `test` there.
pub(crate) fn isolated(test: impl FnOnce()) {
    const INSIDE: &str = "CREWBOOK_TEST_ISOLATED";
    if std::env::var_os(INSIDE).is_some() {
        return test();
    }
    if packages().is_none() {
        return;
    }
    let output = Command::new("unshare")
        .arg(if rustix::process::geteuid().is_root() { "-n" } else { "-rn" })
        .args(["sh", "-c", "PATH=$PATH:/usr/sbin:/sbin ip link set lo up && exec \"$@\"", "sh"])
        .arg(std::env::current_exe().unwrap())
        .args(["--exact", std::thread::current().name().unwrap()])
        .env(INSIDE, "1")
        .output()
        .unwrap();
    let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success() && said.contains("1 passed"), "{said}");
}

/// Does `test` with each client as the run's model.
pub(crate) fn on_each_client(test: impl Fn(Lab, &str)) {
    in_turn(&CLIENTS, |client| test(with_clients(client), client));
}

/// Does `test` for each of `clients`, with no network but loopback.
pub(crate) fn in_turn(clients: &[&str], test: impl Fn(&str)) {
    isolated(|| {
        for client in clients {
            // Shown if the test fails.
            _ = writeln!(std::io::stderr(), "on {client}");
            test(client);
        }
    });
}

/// The starter team, with both clients on the `PATH`.
pub(crate) fn with_clients(model: &str) -> Lab {
    let mut lab = Lab::new();
    let path = format!(
        "{}:{}",
        packages().unwrap().join("node_modules/.bin").display(),
        lab.variables["PATH"]
    );
    lab.variables.extend([
        ("PATH", path),
        ("CREWBOOK_MODEL", model.to_owned()),
        ("OPENAI_API_KEY", "dummy-key".to_owned()),
        ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1".to_owned()),
        ("CLAUDE_CODE_MAX_RETRIES", "0".to_owned()),
    ]);
    std::fs::create_dir(lab.home().join(".codex")).unwrap();
    lab.replies([]);
    lab
}

/// Has `before` run whenever the client is started, with the client's arguments to change.
pub(crate) fn wrap(lab: &mut Lab, client: &str, before: &str) {
    let real = packages().unwrap().join("node_modules/.bin").join(client);
    lab.stand_in(client, &format!("{before}\nexec '{}' \"$@\"", real.display()));
}

/// Runs the client itself, as its owner would.
pub(crate) fn in_client(lab: &Lab, client: &str, prompt: &str) -> Ran {
    let trusted =
        format!("projects={{{}={{trust_level=\"trusted\"}}}}", serde_json::json!(lab.project));
    let arguments: &[&str] = match client {
        "claude" => &[
            "-p",
            prompt,
            "--permission-mode",
            "acceptEdits",
            "--allowedTools",
            "Bash,WebFetch,mcp__crewbook",
        ],
        // These are the only hooks in the scratch home and project.
        _ => &[
            "exec",
            "--skip-git-repo-check",
            "--dangerously-bypass-hook-trust",
            "-s",
            "workspace-write",
            "-c",
            &trusted,
            prompt,
        ],
    };
    Ran::from(lab.program(client).args(arguments).spawn().unwrap()).exits(0)
}
