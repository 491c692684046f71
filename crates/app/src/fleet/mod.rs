//! The fleet: other machines, which run the commands and checks of worktree tasks.
//!
//! `dispatch` decides where each job runs, and sees it through. `link` is all that knows the
//! `fleet` crate, and a build without that feature has a stand-in that says how to get it.

mod dispatch;
#[cfg_attr(not(feature = "fleet"), path = "no_link.rs")]
mod link;
mod needs;

use std::sync::atomic::AtomicBool;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use crewbook_folder::config::Machines;
use crewbook_folder::{Error, Result};
use crewbook_gate::sandbox::Level;
use crewbook_workplace::Job;
use jiff::{SignedDuration, Timestamp};
use serde::Serialize;
use tokio::sync::OnceCell;

pub(crate) use self::dispatch::{Done, Purpose};
use self::link::Link;
use crate::{Crewbook, Machine};

/// A command may last a day, and its files must outlast it.
const KEPT_IN_STORE: SignedDuration = SignedDuration::from_hours(48);

/// A machine that has joined.
#[derive(Debug, Serialize)]
pub struct Member {
    pub name: String,
    pub platform: String,
    pub sandbox: Level,
    pub slots: usize,
    /// Whether its sandbox is strong enough for this project's work.
    pub is_fit: bool,
}

/// Whether the fleet can take work.
#[derive(Debug, Serialize)]
pub struct FleetCheck {
    pub temporal: String,
    pub machines: Vec<Member>,
    pub problem: Option<String>,
    /// The settings that keep every command at home.
    pub kept_home_by: Vec<&'static str>,
}

/// What a sweep removed from the store.
#[derive(Debug, Serialize)]
pub struct Swept {
    pub objects: u64,
    pub bytes: u64,
}

/// What the tasks of one process share.
#[derive(Default)]
pub(crate) struct Contact {
    link: OnceCell<Link>,
    /// When the fleet was last found out of reach, unless it has done a job since.
    missed: Mutex<Option<Instant>>,
    has_explained_settings: AtomicBool,
}

impl Contact {
    fn missed(&self) -> MutexGuard<'_, Option<Instant>> {
        self.missed.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Lets the cancelling of dropped jobs reach their machines.
    pub(crate) async fn settle(&self) {
        if let Some(link) = self.link.get() {
            link.settle().await;
        }
    }
}

/// A job on its way out.
#[cfg_attr(not(feature = "fleet"), expect(dead_code, reason = "only the link reads it"))]
struct Errand<'a> {
    /// The same name gives the first result again.
    name: &'a str,
    job: &'a Job,
    setup: Option<&'a str>,
    is_repeatable: bool,
}

/// What is heard of an errand that takes its time.
#[cfg_attr(not(feature = "fleet"), expect(dead_code, reason = "only the link makes it"))]
enum News {
    Moving(String),
    /// The server or the store is away, for this reason.
    Stalled(String),
}

/// Makes this machine work for a fleet until `stop`. `tell` gets what its operator should know.
pub async fn join(
    fleet: &Machines,
    machine: &Machine,
    name: Option<&str>,
    slots: usize,
    tell: impl Fn(&str),
    stop: impl Future<Output = ()>,
) -> Result<()> {
    if let Some(mistake) = fleet.mistake("--") {
        return Err(Error::usage(mistake));
    }
    link::join(fleet, machine, name, slots, tell, stop).await
}

impl Crewbook {
    /// Who has joined the project's fleet.
    pub async fn machines(&self) -> Result<Vec<Member>> {
        self.link().await?.members().await
    }

    /// `None` if the project has no fleet.
    pub(crate) async fn check_fleet(&self) -> Option<FleetCheck> {
        let config = &self.opened.config;
        let temporal = config.machines.as_ref()?.temporal.clone();
        let reached = async {
            let machines = self.machines().await?;
            link::check_store(&self.trusted_fleet()?, &self.machine).await.map(|()| machines)
        };
        let (machines, problem) = match reached.await {
            Ok(machines) if machines.iter().any(|member| member.is_fit) => (machines, None),
            Ok(machines) => {
                let problem = "no fit machine has joined. Run `crewbook machine join` on one.";
                (machines, Some(problem.to_owned()))
            }
            Err(error) => (Vec::new(), Some(error.to_string())),
        };
        let kept_home_by = needs::settings_for_home(config);
        Some(FleetCheck { temporal, machines, problem, kept_home_by })
    }

    pub fn has_fleet(&self) -> bool {
        self.opened.config.machines.is_some()
    }

    /// Removes from the fleet's store what no command under way can need.
    pub async fn sweep_store(&self) -> Result<Swept> {
        link::sweep(&self.trusted_fleet()?, &self.machine, Timestamp::now() - KEPT_IN_STORE).await
    }

    async fn link(&self) -> Result<&Link> {
        let connect = async || Link::connect(&self.trusted_fleet()?, &self.machine).await;
        self.fleet.link.get_or_try_init(connect).await
    }

    /// The settings, with their paths resolved. A stranger's must not lead the owner's keys anywhere.
    fn trusted_fleet(&self) -> Result<Machines> {
        let mut fleet = self.opened.config.machines.clone().ok_or_else(|| {
            Error::failed("this project has no fleet")
                .hint("Add [machines] to crew/crew.toml, with `temporal` and `store`.")
        })?;
        if !self.opened.untrusted_settings()?.is_empty() {
            return Err(Error::failed("you have not yet trusted the settings in crew/crew.toml")
                .hint("`crewbook doctor` lists them, and `crewbook machine list --trust` accepts them."));
        }
        for file in [&mut fleet.ca, &mut fleet.certificate, &mut fleet.key].into_iter().flatten() {
            *file = self.opened.resolver().resolve(self.project().root(), file);
        }
        Ok(fleet)
    }

    /// As [`Self::machines`], after accepting the project's settings.
    pub async fn trust_and_list_machines(&self) -> Result<Vec<Member>> {
        self.trust_if(true)?;
        self.machines().await
    }
}
