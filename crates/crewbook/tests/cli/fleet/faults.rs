//! One plan on three machines that share no folder, while each part of the fleet fails in turn.

use std::fs;

use serde_json::{Value, json};

use super::rig::*;
use crate::lab::*;

const RUN: [&str; 7] = ["run", "--auto", "--trust", "--json", "--plan", "../plan.json", "Build it"];
const MACHINES: [&str; 3] = ["one", "two", "three"];
const TASKS: std::ops::RangeInclusive<usize> = 1..=12;
/// A command in the second wave, and a check in the third.
const COMMAND: &str = "sh part.sh 6 first";
const CHECK: &str = "sh part.sh 10 check";

/// It appends before it can be held, so a command that is cut off has already changed its tree.
const PART: &str = r#"mkdir -p parts
test $2 = check || echo $2 >> parts/$1.txt
held=
while test -e "$RIG/sh part.sh $1 $2"; do held=', held'; sleep 0.2; done
echo "ran $1 $2 on $(cat "$RIG/name" 2>/dev/null || echo home)$held."
test $2 != check || test "$(cat parts/$1.txt | xargs)" = 'first second'
"#;

/// Three waves of four tasks. Each coder appends to its file with two commands.
fn furnish(lab: &mut Lab, rig: &str) {
    lab.write("part.sh", PART.replace("$RIG", rig));
    let task = |id: usize| {
        json!({
            "id": id,
            "brief": format!("Make part {id}."),
            "after": Vec::from_iter((id > 4).then(|| id - 4)),
            "check": format!("sh part.sh {id} check"),
        })
    };
    lab.write("../plan.json", json!({ "tasks": Vec::from_iter(TASKS.map(task)) }).to_string());
    lab.script(|request| {
        let task = request.task();
        let id = task.split("Make part ").nth(1).and_then(|rest| rest.split('.').next());
        let commands = id
            .filter(|_| request.agent() == "coder")
            .map(|id| ["first", "second"].map(|word| bash(&format!("sh part.sh {id} {word}"))));
        nth(request, &Vec::from_iter(commands.into_iter().flatten()))
    });
    lab.commit();
}

struct Fleet {
    rig: Rig,
    lab: Lab,
}

fn on_a_fleet(test: impl FnOnce(Fleet)) {
    isolated(|| {
        let Some(mut lab) = Lab::confined() else { return };
        let mut rig = Rig::full(&mut lab);
        for name in MACHINES {
            rig.join(name, 2);
            fs::write(rig.path(name).join("name"), name).unwrap();
        }
        lab.write("crew/crew.toml", rig.settings());
        furnish(&mut lab, rig.path("").to_str().unwrap());
        test(Fleet { rig, lab });
    });
}

impl Fleet {
    /// Makes a command wait, on whichever machine it runs.
    fn hold(&self, command: &str) {
        MACHINES.iter().for_each(|name| fs::write(self.rig.path(name).join(command), "").unwrap());
    }

    fn release(&self, command: &str) {
        MACHINES
            .iter()
            .for_each(|name| fs::remove_file(self.rig.path(name).join(command)).unwrap());
    }

    /// Starts the plan. Its output goes to files, since nobody reads a pipe meanwhile.
    fn start(&self) -> Process {
        let file = |name| fs::File::create(self.lab.home().join(name)).unwrap();
        Process(self.lab.command(&RUN).stdout(file("out")).stderr(file("err")).spawn().unwrap())
    }

    fn output(&self, home: &mut Process) -> Ran {
        let code = home.0.wait().unwrap().code().unwrap_or(-1);
        let [stdout, stderr] =
            ["out", "err"].map(|name| fs::read_to_string(self.lab.home().join(name)).unwrap());
        Ran { code, stdout, stderr }
    }

    /// Waits for a machine to run the command, other than the one that is named.
    fn machine_of(&self, home: &mut Process, command: &str, other_than: &str) -> String {
        let mut found = None;
        eventually(&format!("a machine runs `{command}`"), || {
            assert!(home.0.try_wait().unwrap().is_none(), "{:?}", self.output(home));
            found = self.rig.running(command).into_iter().find(|name| name != other_than);
            found.is_some()
        });
        found.unwrap()
    }

    /// What the coder was told of `COMMAND`, from the machine's name on.
    fn told(&self) -> String {
        let results = self.lab.results().concat();
        results.split("ran 6 first on ").nth(1).unwrap().split('.').next().unwrap().to_owned()
    }

    /// Nothing was lost or doubled, no command ran at home, and no process is left.
    #[track_caller]
    fn assert_whole(&self, ran: Ran) -> String {
        let change = change_of(&self.lab, &ran.exits(0).json());
        assert!(!self.lab.results().concat().contains(" on home"));
        self.rig.assert_no_process_is_left();
        change
    }
}

/// The diff of a run that did each task once, with no repair.
#[track_caller]
fn change_of(lab: &Lab, report: &Value) -> String {
    let (summary, branch) =
        (report["summary"].as_str().unwrap(), report["branch"].as_str().unwrap());
    assert!(summary.contains("12 of 12 tasks") && !summary.contains("repaired"), "{summary}");
    for id in TASKS {
        assert_eq!(lab.git(&["show", &format!("{branch}:parts/{id}.txt")]), "first\nsecond");
    }
    assert_eq!(lab.git(&["diff", "--name-only", "HEAD", branch]).lines().count(), 12);
    assert_eq!(lab.git(&["rev-list", "--count", &format!("HEAD..{branch}")]), "12");
    lab.git(&["diff", "--full-index", "HEAD", branch])
}

#[test]
fn twelve_tasks_on_three_machines_give_the_same_tree_as_at_home() {
    on_a_fleet(|fleet| {
        let change = fleet.assert_whole(fleet.lab.crewbook(&RUN));
        let results = fleet.lab.results().concat();
        MACHINES.iter().for_each(|name| assert_has(&results, &format!(" on {name}.")));
        assert!(!objects().is_empty());

        let mut alone = Lab::new();
        furnish(&mut alone, "/nowhere");
        assert_eq!(change, change_of(&alone, &alone.crewbook(&RUN).exits(0).json()));
    });
}

#[test]
fn a_killed_machines_command_and_check_run_again_elsewhere() {
    on_a_fleet(|mut fleet| {
        [COMMAND, CHECK].iter().for_each(|command| fleet.hold(command));
        let mut home = fleet.start();
        let killed = [COMMAND, CHECK].map(|command| {
            let name = fleet.machine_of(&mut home, command, "");
            fleet.rig.kill(&name);
            fleet.release(command);
            name
        });
        fleet.assert_whole(fleet.output(&mut home));
        assert!(!fleet.told().starts_with(&killed[0]));
    });
}

#[test]
fn resume_collects_what_a_machine_finished_while_home_was_dead() {
    on_a_fleet(|fleet| {
        fleet.hold(COMMAND);
        let mut home = fleet.start();
        let name = fleet.machine_of(&mut home, COMMAND, "");
        drop(home);
        fleet.release(COMMAND);
        fleet.rig.assert_no_process_is_left();
        fleet.assert_whole(fleet.lab.crewbook(&["resume", "--json"]));
        // A second run of the command would not have been held.
        assert_eq!(fleet.told(), format!("{name}, held"));
    });
}

#[test]
fn the_plan_outlives_a_restart_of_the_server() {
    on_a_fleet(|mut fleet| {
        fleet.hold(COMMAND);
        let mut home = fleet.start();
        let name = fleet.machine_of(&mut home, COMMAND, "");
        fleet.rig.kill_server();
        fleet.release(COMMAND);
        eventually("the command ends", || !fleet.rig.running(COMMAND).contains(&name));
        fleet.rig.start_server();
        fleet.assert_whole(fleet.output(&mut home));
    });
}

#[test]
fn a_machine_that_was_cut_off_stops_its_command_and_doubles_nothing() {
    on_a_fleet(|fleet| {
        fleet.hold(COMMAND);
        let mut home = fleet.start();
        let cut_off = fleet.machine_of(&mut home, COMMAND, "");
        fleet.rig.cut(&cut_off);
        let other = fleet.machine_of(&mut home, COMMAND, &cut_off);
        fleet.rig.restore(&cut_off);
        eventually("the first try is stopped", || !fleet.rig.running(COMMAND).contains(&cut_off));
        fleet.release(COMMAND);
        fleet.assert_whole(fleet.output(&mut home));
        assert_eq!(fleet.told(), format!("{other}, held"));
        eventually("all three are listed", || {
            fleet.lab.json(&["machine", "list"])["machines"].as_array().unwrap().len() == 3
        });
    });
}

#[test]
fn cancelling_ends_the_process_on_its_machine() {
    on_a_fleet(|fleet| {
        let first = "sh part.sh 1 first";
        fleet.hold(first);
        let mut home = fleet.start();
        fleet.machine_of(&mut home, first, "");
        let tasks = fleet.lab.json(&["tasks"]);
        let run = tasks["tasks"].as_array().unwrap().iter().find(|task| task["parent"].is_null());
        fleet.lab.crewbook(&["tasks", "cancel", &id(run.unwrap())]).exits(0);
        assert_ne!(fleet.output(&mut home).code, 0);
        // It is still held, so only the cancellation can end it.
        fleet.rig.assert_no_process_is_left();
    });
}
