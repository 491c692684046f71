//! Results, laid out for a person.

mod audit;
mod drill;
mod fleet;
mod host;
mod learning;
mod log;
mod memory;
mod receipt;
mod run;
mod setup;
mod workflow;

pub(crate) use self::audit::{audit, matrix};
pub(crate) use self::drill::drill;
pub(crate) use self::fleet::machines;
pub(crate) use self::host::{health, losses, touched};
pub(crate) use self::learning::{chart, stats};
pub(crate) use self::log::{log, verification};
pub(crate) use self::memory::{hits, imported, session, sessions, stale};
pub(crate) use self::receipt::{quotations, receipt};
pub(crate) use self::run::{
    answer, closing, cost, diff, duration, inbox, item, report, task, tasks, undone, unfinished,
};
pub(crate) use self::setup::{added, check_trials, diagnosis, model_trial, team};
pub(crate) use self::workflow::{mermaid, rehearsal, workflow, workflows};
