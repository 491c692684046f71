//! Plans on a real repository with real tests.

use crewbook_scripted::{ReceivedRequest, Reply, done, finish};
use serde_json::{Value, json};

use crate::clients::*;
use crate::lab::*;

const RUN: [&str; 6] = ["run", "--auto", "--trust", "--plan", "../plan.json", "Build it"];
const TASKS: [(&str, &[&str]); 8] = [
    ("a", &[]),
    ("b", &[]),
    ("c", &[]),
    // These two start together, so that neither can be merged before the other has begun.
    ("d", &["a", "b"]),
    ("e", &["a", "b"]),
    ("f", &["c"]),
    ("g", &["d", "e"]),
    ("h", &["f"]),
];

/// The reviewer turns `b` down once, `d` and `e` both add to one list, and `c` claims what is not so.
fn team(request: &ReceivedRequest) -> Reply {
    let task = request.task();
    let name = task.split("Make part ").nth(1).map_or("", |rest| &rest[..1]);
    // Claude Code replaces no file that it has not read.
    let put = |path: &str, content: &str| vec![read(path), write(path, content)];
    let part = |value: &str| put(&format!("parts/{name}.sh"), &format!("echo {value}\n"));
    let own_line = put("list.txt", &format!("start\n{name}\n"));
    let replies = match request.agent().as_str() {
        "reviewer" if name == "b" && !task.contains("+# tidy") => {
            vec![finish("needs-review", "Tidy it.")]
        }
        "coder" if task.contains("drops the other") => put("list.txt", "start\nd\ne\n"),
        "coder" if task.contains("There is a conflict") => own_line,
        "coder" if name == "c" && !task.contains("failed check") => {
            [part("wrong"), vec![done("All tests pass.")]].concat()
        }
        "coder" if task.contains("Tidy it.") => put("parts/b.sh", "echo b\n# tidy\n"),
        "coder" if "de".contains(name) => [part(name), own_line].concat(),
        "coder" => part(name),
        _ => Vec::new(),
    };
    nth(request, &replies)
}

fn plan(lab: &Lab, tasks: &[(&str, &[&str])]) {
    let task = |(id, after): &(&str, &[&str])| {
        json!({
            "id": id,
            "brief": format!("Make part {id}"),
            "after": after,
            "check": format!("sh test.sh {id}"),
        })
    };
    lab.write(
        "../plan.json",
        json!({ "tasks": tasks.iter().map(task).collect::<Vec<_>>() }).to_string(),
    );
}

fn furnish(lab: &mut Lab, tasks: &[(&str, &[&str])]) {
    lab.write("test.sh", "for part; do test \"$(sh parts/$part.sh)\" = $part || exit 1; done\n");
    lab.write("list.txt", "start\n");
    plan(lab, tasks);
    lab.script(team);
}

fn repository(tasks: &[(&str, &[&str])]) -> Option<Lab> {
    let mut lab = Lab::confined()?;
    furnish(&mut lab, tasks);
    lab.commit();
    Some(lab)
}

#[track_caller]
fn accept_whole(lab: &Lab, report: &Value) {
    let summary = report["summary"].as_str().unwrap();
    for said in [
        "8 of 8 tasks",
        "b: merged, repaired after a failed review",
        "c: merged, repaired after a failed check",
        "settled a conflict in list.txt",
    ] {
        assert_has(summary, said);
    }
    assert!(!lab.path("parts").exists());
    assert_eq!(lab.git(&["worktree", "list"]).lines().count(), 1);
    assert_eq!(lab.git(&["branch", "--list", "crewbook/*"]).trim(), report["branch"]);
    lab.crewbook(&["approve", &lab.waiting("branch")]).exits(0);
    assert!(
        lab.program("sh").arg("test.sh").args(TASKS.map(|task| task.0)).status().unwrap().success()
    );
    assert_eq!(
        [lab.read("list.txt"), lab.read("parts/b.sh")],
        ["start\nd\ne\n", "echo b\n# tidy\n"]
    );
    assert_eq!(lab.git(&["log", "--merges"]), "");
    assert_eq!(lab.git(&["rev-list", "--count", "HEAD"]), "9");
}

#[test]
fn three_waves_end_green_through_a_rejection_a_conflict_and_a_false_claim() {
    let Some(lab) = repository(&TASKS) else { return };
    accept_whole(&lab, &lab.crewbook(&[&RUN[..], &["--json"]].concat()).exits(0).json());
    let reviews: Vec<ReceivedRequest> =
        lab.requests().into_iter().filter(|request| request.agent() == "reviewer").collect();
    assert_eq!(reviews.len(), 10);
    assert!(reviews.iter().all(
        |review| review.task().contains("diff --git") && !review.task().contains("echo wrong")
    ));
    assert!(!lab.git(&["log", "-p"]).contains("<<<<<<<"));
}

#[test]
fn the_same_plan_killed_at_seeded_points_ends_the_same() {
    let mut dice = fastrand::Rng::with_seed(10);
    for _ in 0..if std::env::var_os("CREWBOOK_TEST_KILLS").is_some() { 4 } else { 1 } {
        let Some(lab) = repository(&TASKS) else { return };
        lab.kill_after(&RUN, 3000);
        while lab.kill_after(&["resume"], dice.u64(5000..40_000)) {}
        accept_whole(&lab, &lab.crewbook(&["resume", "--json"]).exits(0).json());
    }
}

#[test]
fn the_same_plan_with_claude_code_as_the_coder() {
    isolated(|| {
        let mut lab = with_clients("anthropic:scripted");
        furnish(&mut lab, &TASKS);
        lab.profile("coder", "tier: restricted\nmodel: claude");
        lab.commit();
        accept_whole(&lab, &lab.crewbook(&[&RUN[..], &["--json"]].concat()).exits(0).json());
    });
}

#[test]
fn a_bad_plan_is_refused_before_any_spend() {
    let lab = Lab::new();
    for (tasks, said) in [
        (
            r#"[{"id": 1, "brief": "x", "after": [2]}, {"id": 2, "brief": "y", "after": 1}]"#,
            "cycle, which holds up 1, 2",
        ),
        (r#"[{"id": "a", "brief": "x", "after": ["z"]}]"#, "unknown id `z`"),
        (r#"[{"id": "a", "brief": "x"}, {"id": "a", "brief": "y"}]"#, "two tasks"),
        (r#"[{"id": "a", "brief": "x", "depends_on": []}]"#, "unknown field `depends_on`"),
        (r#"[{"id": "a", "brief": "x", "files": ["../x"]}]"#, "no agent may write ../x"),
        ("[{]", "line 1 column"),
    ] {
        lab.write("../plan.json", format!("\u{feff}{{\"tasks\": {tasks}}}"));
        lab.crewbook(&RUN).exits(2).says(said);
    }
    assert!(lab.requests().is_empty() && lab.events("created").is_empty());
}

#[test]
fn a_dirty_checkout_and_a_base_that_moves_lose_nothing() {
    let Some(lab) = repository(&[("d", &[])]) else { return };
    lab.write("list.txt", "mine\n");
    lab.write("staged.txt", "staged\n");
    lab.git(&["add", "staged.txt"]);
    let index = std::fs::read(lab.path(".git/index")).unwrap();
    lab.crewbook(&[&RUN[..], &["--limit", "turns=1"]].concat()).exits(3);
    assert_eq!(std::fs::read(lab.path(".git/index")).unwrap(), index);
    lab.git(&["commit", "-qm", "Meanwhile"]);
    lab.crewbook(&["resume", "--limit", "turns=50"])
        .exits(0)
        .says("without your uncommitted changes");

    let branch = lab.waiting("branch");
    lab.crewbook(&["approve", &branch]).exits(1).says("would be overwritten");
    lab.git(&["commit", "-qam", "Mine"]);
    lab.crewbook(&["approve", &branch]).exits(1).says("conflict with it in list.txt");
    assert_eq!(lab.read("list.txt"), "mine\n");
    lab.git(&["revert", "--no-edit", "HEAD"]);
    lab.crewbook(&["approve", &branch]).exits(0);
    assert_eq!([lab.read("list.txt"), lab.read("staged.txt")], ["start\nd\n", "staged\n"]);
}

#[test]
fn after_one_repair_the_owner_decides_and_unmerged_work_is_kept() {
    let Some(mut lab) = repository(&[("a", &[]), ("b", &[]), ("f", &["b"])]) else { return };
    lab.script(|request| {
        if request.agent() == "reviewer" && request.task().contains("part b") {
            finish("blocked", "No.")
        } else {
            team(request)
        }
    });
    let branch = lab.crewbook(&[&RUN[..], &["--json"]].concat()).exits(3).json()["branch"]
        .as_str()
        .unwrap()
        .to_owned();
    assert_eq!(lab.agents().iter().filter(|agent| *agent == "reviewer").count(), 3);
    std::fs::remove_dir_all(lab.home().join(".cache/crewbook/worktrees")).unwrap();
    lab.crewbook(&["reject", &lab.waiting("blocker")]).exits(0);
    lab.crewbook(&["resume"]).exits(1).says("1 of 3 tasks").says("f: not started, as it needs b");
    assert_eq!(lab.git(&["show", &format!("{branch}-2-b:parts/b.sh")]), "echo b");
    lab.crewbook(&["undo"]).exits(0).says("`git revert`");
}

#[test]
fn without_a_commit_the_tasks_run_in_place() {
    for has_git in [false, true] {
        let Some(mut lab) = Lab::confined() else { return };
        furnish(&mut lab, &[("b", &[]), ("c", &[])]);
        has_git.then(|| lab.git(&["init", "-q"]));
        lab.crewbook(&RUN).exits(0).says("one at a time, in place");
        assert_eq!(
            lab.agents(),
            ["coder", "reviewer", "coder", "reviewer", "coder", "coder", "reviewer", "validator"]
        );
        assert_eq!(lab.read("parts/c.sh"), "echo c\n");
    }
}

#[test]
fn a_worktree_has_the_packages_and_a_warm_build_but_commits_neither() {
    let Some(mut lab) = repository(&[]) else { return };
    lab.write("Cargo.toml", "");
    lab.commit();
    lab.write("node_modules/@x/y/index.js", "installed");
    let check = "grep -q installed node_modules/@x/y/index.js && touch node_modules/@x/y/new && \
                 mkdir -p target/debug && echo >> target/debug/builds";
    let tasks = json!([{ "id": "a", "brief": "Make part a", "check": check }, { "id": "f", "brief": "Make part f", "after": "a", "check": "test -s target/debug/builds" }]);
    lab.write("../plan.json", json!({ "tasks": tasks }).to_string());
    lab.crewbook(&RUN).exits(0).says("Files: parts/a.sh, parts/f.sh\n");
    assert!(!lab.path("node_modules/@x/y/new").exists());

    lab.append(
        "crew/crew.toml",
        "[worktrees]\nsetup = 'mkdir node_modules && echo \"*\" > node_modules/.gitignore'\n",
    );
    lab.write(
        "../plan.json",
        json!({
            "tasks": [{
                "id": "a",
                "brief": "Make part a",
                "check": "test -d node_modules -a ! -e node_modules/@x",
            }],
        })
        .to_string(),
    );
    lab.script(team);
    lab.crewbook(&RUN).exits(0);
}

#[test]
fn the_projects_tests_need_only_be_no_worse_and_ignored_files_do_not_count() {
    let Some(mut lab) = repository(&[("a", &[])]) else { return };
    lab.append("crew/crew.toml", "[[checks]]\nname = 'old'\ncommand = 'false'\n");
    lab.git(&["branch", "crewbook"]);
    lab.crewbook(&RUN).exits(3).says("check `old`: unverified");
    lab.write(".gitignore", "parts/\n");
    lab.commit();
    lab.crewbook(&RUN).exits(3).says("Git ignores parts/a.sh");
    lab.script(|request| nth(request, &[bash("mkdir parts; echo echo a > parts/a.sh")]));
    lab.crewbook(&RUN).exits(3).says("A check fails on the whole");
}

#[test]
fn work_under_way_survives_the_loss_of_its_worktree() {
    let Some(lab) = repository(&[("a", &[])]) else { return };
    lab.crewbook(&[&RUN[..], &["--limit", "turns=2"]].concat()).exits(3);
    std::fs::remove_dir_all(lab.home().join(".cache/crewbook/worktrees")).unwrap();
    let branch =
        lab.crewbook(&["resume", "--limit", "turns=50", "--json"]).exits(0).json()["branch"]
            .clone();
    lab.git(&["checkout", "-q", branch.as_str().unwrap()]);
    assert_eq!((lab.read("parts/a.sh").as_str(), lab.agents().len()), ("echo a\n", 3));
    lab.crewbook(&["approve", &lab.waiting("branch")]).exits(1).says("checked out");
}

#[test]
fn a_planned_file_that_git_ignores_is_not_thrown_away() {
    let Some(mut lab) = repository(&[]) else { return };
    lab.write(".gitignore", "build/\n");
    lab.commit();
    let task = json!({ "id": "a", "brief": "Make it", "files": ["build/gen.py"] });
    lab.write("../plan.json", json!({ "tasks": [task] }).to_string());
    lab.replies([bash("mkdir -p build; echo code > build/gen.py")]);
    lab.crewbook(&RUN).exits(3).says("Git ignores build/gen.py");
    lab.crewbook(&["tasks", "cancel", &id(&lab.task_of("lane:full"))])
        .exits(0)
        .says("git worktree list");
}

#[test]
fn a_branch_is_not_merged_into_a_rebase_and_needs_no_signature() {
    let Some(lab) = repository(&[("a", &[]), ("f", &[])]) else { return };
    lab.git(&["config", "merge.verifySignatures", "true"]);
    lab.git(&["branch", "-m", "trunk"]);
    lab.crewbook(&RUN).exits(0);
    std::fs::create_dir(lab.path(".git/rebase-merge")).unwrap();
    lab.crewbook(&["approve", &lab.waiting("branch")]).exits(1).says("a rebase");
    std::fs::remove_dir(lab.path(".git/rebase-merge")).unwrap();
    lab.crewbook(&["approve", &lab.waiting("branch")]).exits(0).says("on trunk");
}

#[test]
fn a_merge_waits_for_another_runs_command_and_is_no_part_of_its_undo() {
    let Some(mut lab) = repository(&[("a", &[])]) else { return };
    lab.crewbook(&RUN).exits(0);
    let branch = lab.waiting("branch");
    lab.replies([bash("touch started; sleep 1")]);
    let other = lab.spawn(&["run", "--auto", "--agent", "coder", "Wait"]);
    wait_until("its command runs", || lab.path("started").exists());
    lab.crewbook(&["approve", &branch]).exits(0);
    Ran::from(other).exits(0);
    lab.crewbook(&["undo", &id(&lab.task_of("coder"))]).exits(0);
    assert!(lab.path("parts/a.sh").exists() && !lab.path("started").exists());
}
