//! Workflows and waves.

use std::time::Instant;

use crate::lab::*;
use crate::row;

/// A chain of steps on a model that finishes at once, so that all the time is Crewbook's.
pub(crate) fn workflows() {
    let a_step = |count: usize| {
        let lab = Lab::new();
        lab.workflow(
            &(1..=count)
                .map(|number| format!("{number}. Writer thinks about part {number}.\n"))
                .collect::<String>(),
        );
        let start = Instant::now();
        lab.crewbook(&[
            "workflow",
            "run",
            "flow",
            "--limit",
            "spawns=1000",
            "--limit",
            "turns=2000",
        ])
        .exits(0);
        start.elapsed().as_secs_f64() * 1000.0 / count as f64
    };
    row("a step of 1,000", a_step(1000), "a step of 100", a_step(100), "ms");
}

/// `mine-papers` on a model that answers at once. Each file is read, and gives five claims.
pub(crate) fn claims() {
    let a_file = |count: usize| {
        let lab = Lab::with_papers(count);
        let start = Instant::now();
        lab.crewbook(&MINE_PAPERS).exits(0);
        let time = start.elapsed().as_secs_f64() * 1000.0;
        assert_eq!(lab.claim_ids().len(), count * CLAIMS_A_PAPER);
        [time, lab.stored_bytes() as f64 / 1024.0].map(|total| total / count as f64)
    };
    let median = |count: usize| {
        let mut runs = [(); 3].map(|()| a_file(count));
        runs.sort_by(|one, other| one[0].total_cmp(&other[0]));
        runs[1]
    };
    let (few, many) = (median(30), median(300));
    row("`mine-papers`, a file of 300", many[0], "a file of 30", few[0], "ms");
    row("its stored copies, a file of 300", many[1], "a file of 30", few[1], "KB");
}

/// Independent tasks, on a model that takes two seconds a call.
pub(crate) fn waves() {
    let seconds = |count: usize| {
        let mut lab = Lab::new();
        lab.write("crew/crew.toml", "parallel = 8\n");
        lab.commit();
        let tasks: Vec<_> = (0..count)
            .map(|id| serde_json::json!({ "id": id, "brief": format!("{id}.txt") }))
            .collect();
        lab.write("../plan.json", serde_json::json!({ "tasks": tasks }).to_string());
        lab.script(|request| {
            std::thread::sleep(std::time::Duration::from_secs(2));
            nth(
                request,
                &Vec::from_iter(
                    (request.agent() == "coder").then(|| write(&request.task()[..5], "x")),
                ),
            )
        });
        let start = Instant::now();
        lab.crewbook(&["run", "--plan", "../plan.json"]).exits(0);
        start.elapsed().as_secs_f64()
    };
    row("a plan of eight tasks", seconds(8), "of one", seconds(1), "s");
}
