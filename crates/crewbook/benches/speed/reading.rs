//! The memory that `Read` and `Grep` take for a large file.

use std::sync::{Arc, Barrier};

use crewbook_scripted::{Reply, call, done};
use serde_json::json;

use crate::lab::*;
use crate::{peak_megabytes, row};

pub(crate) fn measure() {
    for (tool, reply) in [
        ("Grep", call("Grep", json!({ "pattern": "^last,", "path": "sales.csv" }))),
        ("Read", read("sales.csv")),
    ] {
        let what = format!("peak memory, `{tool}` on 90 MB");
        row(&what, peak(reply.clone(), 90), "on 1 MB", peak(reply, 1), "MB");
    }
}

fn peak(reply: Reply, megabytes: usize) -> f64 {
    let mut lab = Lab::new();
    let line = "2026-01-31,Kraków,widgets,1042,17.50\n";
    lab.write("sales.csv", line.repeat((megabytes << 20) / line.len()) + "last,row\n");
    let answered = Arc::new(Barrier::new(2));
    let measured = Arc::clone(&answered);
    lab.script(move |request| {
        if request.turn() == 0 {
            return reply.clone();
        }
        (0..2).for_each(|_| _ = measured.wait());
        done("Done.")
    });
    let child = lab.spawn(&["run", "--agent", "researcher", "Go"]);
    answered.wait();
    let peak = peak_megabytes(child.id());
    answered.wait();
    Ran::from(child).exits(0);
    assert_has(&lab.results()[0], "sales.csv");
    peak
}
