use std::fs;
use std::process::Child;

use crewbook_scripted::{done, say};
use rustix::process::{Pid, Signal, kill_process};

use crate::lab::*;

fn stop(child: Child, signal: Signal) -> Ran {
    kill_process(Pid::from_child(&child), signal).unwrap();
    Ran::from(child)
}

/// A run whose researcher has saved its progress and then been stopped in mid-call.
pub(crate) fn interrupted(signal: Signal) -> (Lab, Ran) {
    let mut lab = Lab::new();
    lab.script(|request| match request.agent().as_str() {
        "orchestrator" => delegate(&[("researcher", "Study bees", &["a.md"])]),
        _ => nth(
            request,
            &[write("a.md", "half"), progress(60, "count the wasps"), say("…").stalled()],
        ),
    });
    let child = lab.spawn(&["run", "Go"]);
    wait_until("the fourth call", || lab.requests().len() == 4);
    let ran = stop(child, signal);
    lab.script(|_| done("Finished."));
    (lab, ran)
}

#[test]
fn after_any_interruption_the_work_is_named_and_goes_on_from_its_conversation() {
    for (signal, code) in [(Signal::INT, 3), (Signal::TERM, 3), (Signal::KILL, -1)] {
        let (lab, ran) = interrupted(signal);
        ran.exits(code);
        assert_eq!(lab.task_of("researcher")["status"], "paused");
        for start in [&[][..], &["tasks"], &["run", "Something else"]] {
            lab.crewbook(start).exits(0).says("the researcher is at 60%");
        }
        lab.crewbook(&["resume"]).exits(0);
        assert_eq!(Vec::from_iter(lab.requests().iter().map(|request| request.turn())), [0, 2, 1]);
    }
}

#[test]
fn in_a_terminal_the_next_run_offers_to_go_on() {
    let (lab, _) = interrupted(Signal::KILL);
    let Some(ran) = lab.in_terminal("run Next", "y\n") else { return };
    ran.exits(0).says("Go on with it first?");
    assert_eq!(lab.task_of("researcher")["status"], "done");
}

#[test]
fn with_no_conversation_or_another_model_an_agent_goes_on_from_its_task_file() {
    for arguments in [&["resume"][..], &["resume", "--model", "openai:other"]] {
        let (mut lab, _) = interrupted(Signal::KILL);
        if arguments.len() == 1 {
            fs::remove_dir_all(lab.path("crew/.local/conversations")).unwrap();
        }
        // An orchestrator that has forgotten everything delegates again.
        lab.script(|request| match request.agent().as_str() {
            "orchestrator" => nth(request, &[delegate(&[("researcher", "Study bees", &["a.md"])])]),
            _ => done("Finished."),
        });
        lab.crewbook(arguments).exits(0);
        assert_has(&lab.requests()[0].task(), "Your next step:\ncount the wasps");
        assert_has(&lab.requests()[1].task(), "researcher (done)");
        assert_eq!(lab.events("created").len(), 2);
    }
}

#[test]
fn a_command_that_was_cut_off_is_reported_and_not_run_again() {
    for (signal, model) in [
        (Signal::INT, "anthropic:scripted"),
        (Signal::KILL, "anthropic:scripted"),
        (Signal::KILL, "openai:other"),
    ] {
        let Some(mut lab) = Lab::confined() else { return };
        lab.replies([bash("setsid sleep 600 & echo once >> log.txt; sleep 600")]);
        let child = lab.spawn(&["run", "--auto", "--agent", "coder", "Go"]);
        wait_until("the command has begun", || {
            fs::read(lab.path("log.txt")).is_ok_and(|log| !log.is_empty())
        });
        stop(child, signal);
        lab.assert_no_process_is_left();

        lab.crewbook(&["resume", "--model", model]).exits(0).says("log.txt");
        assert_has(&lab.results()[0], "its outcome is unknown");
        assert_eq!(lab.read("log.txt"), "once\n");
    }
}

#[test]
fn no_command_outlives_a_kill_at_any_level() {
    for level in ["landlock", "none"].into_iter().filter(|_| cfg!(target_os = "linux")) {
        let Some(mut lab) = Lab::new().with_sandbox(level) else { continue };
        lab.write("crew/crew.toml", "[shell]\nallow = [\"sh slow.sh\"]");
        lab.write("slow.sh", "setsid sleep 600 & touch begun; sleep 600");
        lab.replies([bash("sh slow.sh")]);
        let child = lab.spawn(&["run", "--trust", "--agent", "coder", "Go"]);
        wait_until("the command has begun", || lab.path("begun").exists());
        stop(child, Signal::KILL);
        lab.assert_no_process_is_left();
    }
}

#[test]
fn cancel_stops_a_subtree_and_its_processes() {
    let Some(mut lab) = Lab::confined() else { return };
    lab.profile("lead", "tier: full");
    lab.script(|request| match request.agent().as_str() {
        "orchestrator" => {
            nth(request, &[delegate(&[("lead", "Lead", &[])]), say("It was cancelled.")])
        }
        "lead" => delegate(&[("coder", "Build", &[]), ("writer", "Write", &[])]),
        _ => bash("touch begun; sleep 600"),
    });
    let child = lab.spawn(&["run", "--auto", "Go"]);
    wait_until("the command has begun", || lab.path("begun").exists());
    lab.crewbook(&["resume"]).exits(1).says("another Crewbook process");

    lab.crewbook(&["tasks", "cancel", &id(&lab.task_of("lead"))]).exits(0);
    Ran::from(child).exits(1).says("begun");
    lab.assert_no_process_is_left();
    assert_eq!(
        ["lead", "coder", "writer"].map(|agent| lab.task_of(agent)["status"].clone()),
        ["cancelled"; 3]
    );
    assert_has(lab.results().last().unwrap(), "The owner cancelled");
}

#[test]
fn an_edit_to_the_task_file_reaches_an_agent_that_has_its_conversation() {
    let (lab, _) = interrupted(Signal::INT);
    let file = lab.task_of("researcher")["file"].as_str().unwrap().to_owned();
    lab.write(&file, lab.read(&file).replace("Study bees", "Study ants"));
    lab.crewbook(&["resume"]).exits(0);
    assert_has(&lab.results()[0], "Your brief is now:\nStudy ants");
}
