//! Commands and checks on other machines, with the real Temporal server.

mod faults;
mod rig;
mod rules;
mod tls;
