//! A workflow's step that runs for each file or row.

use crewbook_scripted::{ReceivedRequest, Reply, finish, say};

use crate::lab::*;

const RUN: [&str; 3] = ["workflow", "run", "flow"];
const NOTES: &str = "1. **Note.** Researcher reads `[FILE]` and writes `notes/[FILE_NAME].md`.
   - For each: `papers/*.txt`
2. **Sum.** Writer reads `notes/[FILE_NAME].md` and writes `sum.md`.";

fn named(request: &ReceivedRequest, label: &str) -> Vec<String> {
    let path = |line: &str| Some(line.strip_prefix(label)?.split('`').nth(1)?.to_owned());
    request.task().lines().filter_map(path).collect()
}

/// Each output gets the names of the inputs. A task for a file named "bad" is blocked.
fn work(request: &ReceivedRequest) -> Reply {
    let inputs = named(request, "Input:").join(" ");
    if inputs.contains("bad") {
        return finish("blocked", "It cannot be read.");
    }
    let deliver = |path: &String| rewrite(path, &format!("From {inputs}"));
    nth(request, &Vec::from_iter(named(request, "Output:").iter().map(deliver)))
}

fn lab(steps: &str, files: &[&str]) -> Lab {
    let mut lab = Lab::new();
    lab.workflow(steps);
    files.iter().for_each(|file| lab.write(format!("papers/{file}"), "Owls."));
    lab.script(work);
    lab
}

/// The inputs of the researcher's tasks since the last call, sorted.
fn noted(lab: &Lab, seen: &mut usize) -> Vec<String> {
    let requests = lab.requests();
    let fresh = requests[std::mem::replace(seen, requests.len())..].iter();
    let first = fresh.filter(|request| request.turn() == 0 && request.agent() == "researcher");
    let mut inputs = Vec::from_iter(first.flat_map(|request| named(request, "Input:")));
    inputs.sort();
    inputs
}

fn brief_of(lab: &Lab, agent: &str) -> String {
    lab.requests().iter().rfind(|request| request.agent() == agent).unwrap().task()
}

#[test]
fn a_bad_file_stops_no_other_and_is_named() {
    let lab = lab(NOTES, &["a.txt", "bad.txt", "c.TXT", ".hidden.txt", "d.pdf"]);
    lab.crewbook(&[&RUN[..], &["--dry-run"]].concat())
        .says("makes 3 tasks for 3 files")
        .says("Output: `notes/a.md`");
    let ran = lab
        .crewbook(&RUN)
        .says("Step 1 (Note): 2 of 3 files done, 1 failed")
        .says("papers/bad.txt: failed agent: It cannot be read.")
        .says("Step 1 (Note): 3 of 3, 1 failed");
    assert!(ran.stderr.find("makes 3 tasks").unwrap() < ran.stderr.find("1 of 3").unwrap());
    assert_eq!(lab.task_of("workflow:flow")["status"], "needs-review");
    assert_eq!(lab.read("sum.md"), "From notes/*.md");
    assert_has(&brief_of(&lab, "writer"), "- papers/c.TXT: notes/c.md");
    assert_has(&brief_of(&lab, "writer"), "are missing:\n- papers/bad.txt");
}

#[test]
fn the_step_fails_if_every_file_does_or_there_is_none() {
    let lab = lab(NOTES, &[]);
    lab.crewbook(&RUN).exits(1).says("no file matches papers/*.txt").says("Nothing was started");
    lab.write("papers/bad.txt", "x");
    lab.crewbook(&RUN).exits(1).says("0 of 1 file done, 1 failed, so stop");
    assert_eq!(lab.agents(), ["researcher"]);
}

#[test]
fn the_owner_is_asked_once_and_another_try_takes_only_the_failed() {
    let steps = NOTES.replace("txt`\n", "txt`\n   - On error: ask the owner\n");
    let (lab, mut seen) = (lab(&steps, &["a.txt", "bad.txt", "bad2.txt"]), 0);
    lab.crewbook(&RUN).exits(3);
    assert_eq!(noted(&lab, &mut seen).len(), 3);
    lab.crewbook(&["answer", &lab.waiting("blocker"), "Try harder."]).exits(0);
    lab.crewbook(&["resume"]).exits(3);
    assert_eq!(noted(&lab, &mut seen), ["papers/bad.txt", "papers/bad2.txt"]);
    lab.crewbook(&["approve", &lab.waiting("blocker")]).exits(0);
    lab.crewbook(&["resume"]).exits(0).says("2 failed");
}

#[test]
fn a_second_run_does_only_what_is_new_changed_or_gone() {
    let (lab, mut seen) = (lab(NOTES, &["a.txt", "b.txt", "c.txt", "d.txt"]), 0);
    lab.crewbook(&RUN).exits(0);
    assert_eq!(noted(&lab, &mut seen).len(), 4);
    lab.crewbook(&RUN).exits(0).says("4 unchanged");
    assert!(noted(&lab, &mut seen).is_empty());

    lab.write("papers/a.txt", "Owls.");
    lab.write("papers/b.txt", "Bats.");
    lab.write("papers/e.txt", "Owls.");
    std::fs::remove_file(lab.path("notes/c.md")).unwrap();
    lab.crewbook(&RUN).exits(0).says("3 of 3 files done, 2 unchanged");
    assert_eq!(noted(&lab, &mut seen), ["papers/b.txt", "papers/c.txt", "papers/e.txt"]);
    assert_has(&brief_of(&lab, "writer"), "notes/d.md");

    lab.crewbook(&["undo"]).exits(0);
    lab.crewbook(&RUN).exits(0);
    assert_eq!(noted(&lab, &mut seen), ["papers/b.txt", "papers/c.txt", "papers/e.txt"]);
    lab.crewbook(&[&RUN[..], &["--all"]].concat()).exits(0);
    assert_eq!(noted(&lab, &mut seen).len(), 5);
    lab.workflow(&NOTES.replace("and writes `notes", "closely and writes `notes"));
    lab.crewbook(&RUN).exits(0);
    assert_eq!(noted(&lab, &mut seen).len(), 5);
}

#[test]
fn awkward_names_get_outputs_of_their_own() {
    let files =
        ["a.txt", "my paper [FILE] (2).txt", "x/b.txt", "y/B.txt", "st*r.txt", "CLAUDE.txt"];
    let lab = lab(&NOTES.replace("*.txt", "**/*"), &files);
    lab.crewbook(&RUN).says("5 of 6 files done").says("may not write notes/CLAUDE.md");
    lab.write("papers/a.csv", "Owls.");
    lab.crewbook(&RUN).says("5 unchanged");
    for (note, file) in [
        ("a", "a.txt"),
        ("papers-a-csv", "a.csv"),
        ("my paper [FILE] (2)", files[1]),
        ("papers-x-b-txt", "x/b.txt"),
        ("papers-y-B-txt", "y/B.txt"),
        ("st-r", "st*r.txt"),
    ] {
        assert_eq!(lab.read(format!("notes/{note}.md")), format!("From papers/{file}"));
    }
}

#[test]
fn outputs_beside_their_files_are_no_new_files() {
    let steps = "1. Researcher writes `papers/[FILE_NAME]-short.txt`.\n   - For each: `[FOLDER]`";
    let lab = lab(steps, &["a.txt"]);
    lab.crewbook(&["workflow", "list"]).says("flow FOLDER=…\n");
    (0..2).for_each(|_| _ = lab.crewbook(&[&RUN[..], &["FOLDER=papers"]].concat()).exits(0));
    assert_eq!(noted(&lab, &mut 0), ["papers/a.txt"]);
}

#[test]
fn a_step_runs_for_each_row_of_a_list() {
    let steps = "1. Writer writes about [ROW_BIRD] in [ROW_HOME_TOWN] to `out/[ROW_BIRD].md`.
   - For each: row of `birds.csv`";
    let lab = lab(steps, &[]);
    lab.write("birds.csv", "\u{feff}Bird;Home town\r\nBarn owl;Łódź\r\n;\r\n../Wren;Oslo\r\n");
    lab.crewbook(&RUN).exits(0).says("2 of 2 rows done");
    assert!(lab.path("out/barn-owl.md").exists() && lab.path("out/wren.md").exists());
    assert!(lab.requests().iter().any(|request| request.task().contains("about Barn owl in Łódź")));
    lab.append("birds.csv", "Tit;Rome\r\n");
    lab.crewbook(&RUN).exits(0).says("1 of 1 row done, 2 unchanged");
    lab.write("birds.csv", "Bird,Town\nOwl,Rome\n");
    lab.crewbook(&RUN).exits(1).says("no column for [ROW_HOME_TOWN]");
}

#[test]
fn the_files_may_be_made_by_an_earlier_step() {
    let steps = format!("0. Coder writes `papers/new.txt`.\n{NOTES}");
    let lab = lab(&steps, &[]);
    lab.crewbook(&RUN).exits(0);
    assert_eq!(lab.read("notes/new.md"), "From papers/new.txt");
}

#[test]
fn many_files_pass_the_default_limits_and_kills_and_each_is_done_once() {
    let files = Vec::from_iter((0..160).map(|number| format!("{number}.txt")));
    let lab = lab(NOTES, &Vec::from_iter(files.iter().map(String::as_str)));
    assert!(lab.kill_after(&RUN, 150_000));
    (1..4).for_each(|times| assert!(lab.kill_after(&["resume"], times * 61_000)));
    lab.crewbook(&["resume"]).exits(0).says("160 of 160 files done").says("160 of 160\n");
    assert_eq!(lab.events("created").len(), 162);
    assert!(lab.requests().len() > 300);
}

#[test]
fn a_limit_that_the_owner_set_still_holds() {
    for limit in ["spawns=2", "turns=3"] {
        let lab = lab(NOTES, &["a.txt", "b.txt", "c.txt"]);
        lab.crewbook(&[&RUN[..], &["--limit", limit]].concat()).exits(3).says(limit);
        lab.crewbook(&["resume", "--limit", &format!("{limit}0")]).exits(0);
    }
}

#[test]
fn the_rest_of_the_orchestrators_brief_reaches_every_step() {
    let mut lab = lab(NOTES, &["a.txt"]);
    lab.script(|request| match request.agent().as_str() {
        "orchestrator" => nth(
            request,
            &[delegate(&[("workflow:flow", "REDO=all\nWrite in Polish.", &[])]), say("Ran it.")],
        ),
        _ => work(request),
    });
    lab.crewbook(&["run", "Go"]).exits(0);
    for agent in ["researcher", "writer"] {
        assert_has(&brief_of(&lab, agent), "for every step:\nWrite in Polish.");
    }
}
