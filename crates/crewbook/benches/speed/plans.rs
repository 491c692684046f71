//! Workflows.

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
