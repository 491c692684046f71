//! The audit, and statistics.

use crate::lab::*;
use crate::{history, process, row};

pub(crate) fn audit() {
    let millis = |profiles: usize| {
        let lab = Lab::new();
        let (profile, workflow) =
            (lab.read(".claude/agents/coder.md"), lab.read("crew/workflows/research-brief.md"));
        let body = "- Read `crew/charter.md` and keep to it, then hand the result to the \
                    `reviewer` agent.\n- Work with care.\n"
            .repeat(40);
        (0..profiles).for_each(|number| {
            lab.write(
                format!(".claude/agents/{number}.md"),
                profile.replace("name: coder", &format!("name: a{number}")) + &body,
            )
        });
        (0..profiles / 4)
            .for_each(|number| lab.write(format!("crew/workflows/{number}.md"), &workflow));
        process(lab.command(&["audit"]))
    };
    let usual = millis(200);
    row("`audit`, 200 profiles and 50 workflows", usual, "a quarter of that", millis(50), "ms");
    row("`audit`, four times that", millis(800), "200 and 50", usual, "ms");
}

pub(crate) fn stats() {
    let lab = history(10_000);
    let mut grep = lab.program("grep");
    grep.args(["-rc", "signal", "crew/tasks"]);
    row(
        "`agents stats`, 10,000 episodes",
        process(lab.command(&["agents", "stats"])),
        "`grep` over the task files",
        process(grep),
        "ms",
    );
}
