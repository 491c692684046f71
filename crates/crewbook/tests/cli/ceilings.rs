//! A command's limits on memory, processes and file size.

use crate::lab::*;

/// What the agent is told of each command, at every level of sandbox that this machine has.
fn told(settings: &str, commands: &[&str]) -> Vec<Vec<String>> {
    let labs =
        ["bubblewrap", "landlock"].into_iter().filter_map(|level| Lab::new().with_sandbox(level));
    let told = |mut lab: Lab| {
        lab.write("crew/crew.toml", format!("[sandbox]\n{settings}"));
        lab.replies(commands.iter().map(|command| bash(command)));
        lab.run_as("coder").exits(0);
        lab.assert_no_process_is_left();
        lab.results()
    };
    labs.map(told).collect()
}

#[test]
fn too_many_processes_end_the_command_even_if_they_detach() {
    let commands = [
        "for i in $(seq 30); do (setsid sleep 50 &); done; sleep 50",
        "for i in $(seq 30); do (true &); done; sleep 0.3; echo fine",
    ];
    for told in told("processes = 20", &commands) {
        assert_has(&told[0], "limit of 20 processes. The owner can raise `sandbox.processes`");
        assert_eq!(told[1].trim(), "fine");
    }
}

#[test]
fn a_file_cannot_grow_past_its_limit() {
    let commands = [
        "head -c 3000000 /dev/zero > big",
        "trap '' XFSZ; head -c 3000000 /dev/zero > big",
        "wc -c < big",
    ];
    for told in told("file_mb = 2", &commands) {
        assert_has(&told[0], "It reached its limit of 2 MB for one file");
        assert_has(&told[1], "It may have reached its limit of 2 MB for one file");
        assert_eq!(told[2].trim(), "2000000");
    }
}

#[test]
fn only_memory_that_is_in_use_counts_and_shared_pages_count_once() {
    let table = std::fs::read_to_string("/proc/meminfo").ok();
    let Some(table) = table.filter(|_| have("python3", on_path("python3"))) else { return };
    let kilobytes: f64 = table.split_whitespace().nth(1).unwrap().parse().unwrap();
    let python =
        |code: &str| format!("python3 -c 'import mmap, os, time; {code}; print(\"fine\")'");
    let commands = [
        python("a = b\"x\" * (300 << 20); time.sleep(50)"),
        python("a = mmap.mmap(-1, 1 << 40, mmap.MAP_PRIVATE, 0); time.sleep(0.3)"),
        python("a = b\"x\" * (60 << 20); os.fork(); os.fork(); time.sleep(0.3)"),
    ];
    let settings = format!("memory_percent = {}", 100.0 * 150_000.0 / kilobytes);
    for told in told(&settings, &commands.each_ref().map(String::as_str)) {
        assert_has(&told[0], "The owner can raise `sandbox.memory_percent`");
        told[1..]
            .iter()
            .for_each(|said| assert!(said.contains("fine") && !said.contains("limit"), "{said}"));
    }
}

#[test]
fn a_check_has_the_limits_too_and_raising_one_needs_trust() {
    let Some(mut lab) = Lab::confined() else { return };
    let check = "[[checks]]\nname = 'big'\ncommand = 'test ! -e a.txt || head -c 3000000 /dev/zero > $TMPDIR/b'";
    lab.write("crew/crew.toml", format!("[sandbox]\nfile_mb = 2\n{check}"));
    lab.replies([write("a.txt", "a")]);
    lab.run_as("coder");
    assert_has(&lab.results().concat(), "`sandbox.file_mb`");

    lab.write("crew/crew.toml", "[sandbox]\nfile_mb = 50_000");
    lab.crewbook(&["run", "Go"]).exits(3).says("let a command use 50000 MB for one file");
}
