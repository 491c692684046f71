//! Ends the processes that have detached themselves from a command on macOS.
//!
//! No process there can adopt orphans. But none can leave its sandbox, and Seatbelt lets a signal
//! reach only those in the sender's. So the supervisor signals every id, and the kernel picks.

use std::collections::HashSet;

use rustix::io::Errno;
use rustix::process::{self, Pid, Signal};

use super::Level;

/// macOS gives out no higher id.
const LAST_ID: i32 = 99_999;

/// Proof that this process's signals stay inside its sandbox.
pub(super) struct Fence(());

impl Fence {
    /// Without a fence a sweep would end all of the owner's programs, so the profile is not taken on
    /// trust. The parent is Crewbook, which is the same user's: only the sandbox can refuse that signal.
    pub(super) fn find(level: Level) -> Option<Self> {
        if !cfg!(target_os = "macos") || level != Level::Seatbelt {
            return None;
        }
        let parent = process::getppid().filter(|parent| !parent.is_init())?;
        (process::test_kill_process(parent) == Err(Errno::PERM)).then_some(Self(()))
    }

    pub(super) fn end_all_inside(&self) {
        sweep(process::getpid(), |pid| process::kill_process(pid, Signal::KILL).is_ok());
    }
}

/// Goes round until it reaches nothing new, since a process may fork before its turn.
fn sweep(me: Pid, mut end: impl FnMut(Pid) -> bool) {
    // A process that has ended takes signals until its parent collects it.
    let mut ended = HashSet::new();
    loop {
        let before = ended.len();
        let others = (2..=LAST_ID).filter_map(Pid::from_raw).filter(|pid| *pid != me);
        ended.extend(others.filter(|pid| end(*pid)));
        if ended.len() == before {
            return;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sweep_catches_a_late_fork_and_spares_the_sweeper() {
        let (me, zombie) = (50, 60);
        let mut alive = HashSet::from([me, 700, LAST_ID]);
        sweep(Pid::from_raw(me).unwrap(), |pid| {
            let id = pid.as_raw_nonzero().get();
            let was_alive = alive.remove(&id);
            alive.extend((was_alive && id == 700).then_some(300));
            was_alive || id == zombie
        });
        assert_eq!(alive, HashSet::from([me]));
    }

    #[test]
    fn there_is_no_fence_outside_a_sandbox() {
        assert!(Level::ALL.into_iter().all(|level| Fence::find(level).is_none()));
    }
}
