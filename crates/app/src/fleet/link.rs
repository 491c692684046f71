//! The way to the `fleet` crate.

use crewbook_fleet::{self as fleet, Address, Fleet, Progress, Returned, Store, Tls, Unreachable};
use crewbook_folder::config::{Machines, WeakestSandbox};
use crewbook_folder::{Error, Result};
use crewbook_gate::sandbox::Level;
use crewbook_workplace::Ran;
use jiff::Timestamp;

use super::{Done, Errand, Member, News, Swept};
use crate::Machine;

pub(super) struct Link {
    fleet: Fleet,
    weakest: Level,
}

impl Link {
    pub(super) async fn connect(settings: &Machines, machine: &Machine) -> Result<Self> {
        let weakest = match settings.sandbox {
            WeakestSandbox::Bubblewrap => Level::Bubblewrap,
            WeakestSandbox::Seatbelt => Level::Seatbelt,
            WeakestSandbox::Landlock => Level::Landlock,
            WeakestSandbox::None => Level::None,
        };
        Ok(Self { fleet: Fleet::connect(&address(settings), machine, weakest).await?, weakest })
    }

    pub(super) async fn members(&self) -> Result<Vec<Member>> {
        let members = self.fleet.members().await?.into_iter().map(|member| {
            let is_fit = member.meets(self.weakest);
            let fleet::Member { name, platform, sandbox, slots, .. } = member;
            Member { name, platform, sandbox, slots, is_fit }
        });
        Ok(members.collect())
    }

    /// Its changes are in the tree afterwards, for the caller's watch to find.
    pub(super) async fn run(
        &self,
        errand: &Errand<'_>,
        hear: &(impl Fn(News) + Sync),
    ) -> Result<Done> {
        let &Errand { name, job, setup, is_repeatable } = errand;
        let affinity = &job.confinement.project.to_string_lossy();
        let tell = |progress| match progress {
            Progress::Interrupted { why } => hear(News::Stalled(why)),
            progress => hear(News::Moving(progress.to_string())),
        };
        let errand = fleet::Errand { name, job, affinity, setup, is_repeatable };
        let Returned { finished, refused, machine } = self.fleet.run(errand, &tell).await?;
        Ok(Done { ran: Ran { finished, refused, changes: Vec::new() }, machine: Some(machine) })
    }

    pub(super) async fn settle(&self) {
        self.fleet.settle().await;
    }
}

/// Whether it failed for want of a server, a store or a machine.
pub(super) fn is_outage(error: &Error) -> bool {
    Unreachable::of(error).is_some()
}

pub(super) async fn check_store(settings: &Machines, machine: &Machine) -> Result<()> {
    Store::open(&settings.store, machine)?.check().await
}

pub(super) async fn sweep(
    settings: &Machines,
    machine: &Machine,
    before: Timestamp,
) -> Result<Swept> {
    let swept = Store::open(&settings.store, machine)?.sweep(before).await?;
    Ok(Swept { objects: swept.objects, bytes: swept.bytes })
}

pub(super) async fn join(
    settings: &Machines,
    machine: &Machine,
    name: Option<&str>,
    slots: usize,
    tell: impl Fn(&str),
    stop: impl Future<Output = ()>,
) -> Result<()> {
    fleet::join(&address(settings), machine, name, slots, tell, stop).await
}

fn address(settings: &Machines) -> Address {
    let Machines { temporal, store, namespace, ca, certificate, key, .. } = settings.clone();
    let tls = (ca.is_some() || key.is_some()).then_some(Tls { ca, certificate, key });
    Address { temporal, store, namespace, tls }
}
