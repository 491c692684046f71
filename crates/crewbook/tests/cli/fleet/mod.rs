//! Commands and checks on other machines, with the real Temporal server.

mod faults;
mod merging;
mod rig;
mod rules;
mod tls;
