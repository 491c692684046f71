//! Who has joined, and which queues each one serves.
//!
//! Temporal remembers who polled a queue, and when. So every machine keeps polling one that never
//! has work, under an identity that describes it.

use std::collections::BTreeMap;
use std::time::Duration;

use crewbook_folder::{Hash, Result};
use crewbook_gate::sandbox::Level;
use serde::{Deserialize, Serialize};
use temporalio_client::grpc::WorkflowService;
use temporalio_common::protos::temporal::api::enums::v1::{DescribeTaskQueueMode, TaskQueueType};
use temporalio_common::protos::temporal::api::taskqueue::v1::TaskQueueVersionSelection;
use temporalio_common::protos::temporal::api::workflowservice::v1::DescribeTaskQueueRequest;

use crate::activity::{call, queue};
use crate::connection::{PATIENCE, Server};

/// It changes with the form of an order, so that different versions do not meet.
const QUEUES: &str = "crewbook-1";
/// The length of one poll of the roll.
const ROUND: Duration = Duration::from_secs(5);
/// A machine that has not polled for so long is gone.
const ABSENCE: Duration = Duration::from_secs(12);
/// Long enough for a poll to be noted.
const KNOCK: Duration = Duration::from_millis(300);

/// A machine that has joined.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Member {
    pub name: String,
    pub platform: String,
    pub sandbox: Level,
    pub slots: usize,
}

impl Member {
    /// Whether its sandbox is as strong as `weakest`.
    pub fn meets(&self, weakest: Level) -> bool {
        strength(self.sandbox) >= strength(weakest)
    }

    pub(crate) fn identity(&self) -> String {
        serde_json::to_string(self).unwrap_or_default()
    }

    pub(crate) fn from_identity(identity: &str) -> Option<Self> {
        serde_json::from_str(identity).ok().filter(Self::is_well_named)
    }

    /// Its words reach terminals, receipts and paths.
    pub(crate) fn is_well_named(&self) -> bool {
        [&self.name, &self.platform].into_iter().all(|word| {
            word.len() <= 64
                && word.starts_with(|c: char| c.is_ascii_alphanumeric())
                && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        })
    }

    /// The level is in the name, so that a machine that comes back weaker does not find its old work.
    pub(crate) fn own_queue(&self) -> String {
        format!("{QUEUES}-{}-on-{}", self.sandbox, self.name)
    }

    pub(crate) fn shared_queues(&self) -> impl Iterator<Item = String> {
        let levels = [Level::Bubblewrap, Level::Landlock, Level::None];
        levels.into_iter().filter(|level| self.meets(*level)).map(shared_queue)
    }
}

/// For work that needs this sandbox or a stronger one.
pub(crate) fn shared_queue(weakest: Level) -> String {
    format!("{QUEUES}-strength-{}", strength(weakest))
}

/// Bubblewrap and Seatbelt are each the strongest that their system has.
fn strength(level: Level) -> u8 {
    match level {
        Level::Bubblewrap | Level::Seatbelt => 2,
        Level::Landlock => 1,
        Level::None => 0,
    }
}

fn roll() -> String {
    format!("{QUEUES}-roll")
}

/// Someone's last poll, in time since 1970 by the server's clock.
struct Sighting {
    identity: String,
    at: Duration,
}

impl Server {
    /// By name.
    pub(crate) async fn members(&self) -> Result<Vec<Member>> {
        let mut sightings = self.sightings().await?;
        let mut now = std::time::UNIX_EPOCH.elapsed().unwrap_or_default();
        if latest(&sightings).any(|(_, at)| at.abs_diff(now) > ABSENCE) {
            // It may be our clock that is off. A poll of our own shows the server's.
            let clock = format!("clock-{}", Hash::of(now.as_nanos().to_le_bytes()).short());
            self.knock(&clock).await;
            sightings = self.sightings().await?;
            now = sightings.iter().find(|seen| seen.identity == clock).map_or(now, |seen| seen.at);
        }
        let present = latest(&sightings).filter(|(_, at)| now.saturating_sub(*at) <= ABSENCE);
        Ok(present.map(|(member, _)| member).collect())
    }

    /// Keeps `member` on the roll for one round.
    pub(crate) async fn attend(&self, member: &Member) -> Result<()> {
        self.take(&roll(), &member.identity(), ROUND).await.map(drop)
    }

    /// Takes `member` off the roll, by a last poll with no slots.
    pub(crate) async fn leave(&self, member: &Member) {
        // The end of a poll is noted too, so those that were dropped must be over first.
        tokio::time::sleep(KNOCK).await;
        self.knock(&Member { slots: 0, ..member.clone() }.identity()).await;
    }

    async fn knock(&self, identity: &str) {
        let _ = tokio::time::timeout(KNOCK, self.take(&roll(), identity, ROUND)).await;
    }

    /// The plain answer is fresh, but covers one of the queue's partitions. The other covers all,
    /// but may be some seconds old, and not every server gives it.
    #[expect(deprecated, reason = "nothing else lists the pollers of every partition")]
    async fn sightings(&self) -> Result<Vec<Sighting>> {
        let plain = DescribeTaskQueueRequest {
            namespace: self.namespace.clone(),
            task_queue: queue(&roll()),
            task_queue_type: TaskQueueType::Activity.into(),
            ..Default::default()
        };
        let whole = DescribeTaskQueueRequest {
            api_mode: DescribeTaskQueueMode::Enhanced.into(),
            versions: Some(TaskQueueVersionSelection { unversioned: true, ..Default::default() }),
            task_queue_types: vec![TaskQueueType::Activity.into()],
            report_pollers: true,
            ..plain.clone()
        };
        let ask = |request| {
            call(request, PATIENCE, |r| async { self.api().describe_task_queue(r).await })
        };
        let (plain, whole) = tokio::join!(ask(plain), ask(whole));
        let mut pollers = plain.map_err(|status| self.failure(&status))?.pollers;
        for version in whole.unwrap_or_default().versions_info.into_values() {
            pollers.extend(version.types_info.into_values().flat_map(|kind| kind.pollers));
        }
        let sightings = pollers.into_iter().filter_map(|poller| {
            let at = poller.last_access_time?;
            let at = Duration::new(at.seconds.try_into().ok()?, at.nanos.try_into().ok()?);
            Some(Sighting { identity: poller.identity, at })
        });
        Ok(sightings.collect())
    }
}

/// What each machine last said of itself, unless that was to leave.
fn latest(sightings: &[Sighting]) -> impl Iterator<Item = (Member, Duration)> {
    let mut seen = Vec::from_iter(
        sightings.iter().filter_map(|seen| Some((Member::from_identity(&seen.identity)?, seen.at))),
    );
    seen.sort_by_key(|(_, at)| *at);
    let by_name = BTreeMap::from_iter(seen.into_iter().map(|seen| (seen.0.name.clone(), seen)));
    by_name.into_values().filter(|(member, _)| member.slots > 0)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn member(name: &str, sandbox: Level, slots: usize) -> Member {
        Member { name: name.to_owned(), platform: "linux-x86_64".to_owned(), sandbox, slots }
    }

    #[test]
    fn a_machine_serves_no_queue_above_its_sandbox() {
        let queues = Vec::from_iter(member("a", Level::Landlock, 1).shared_queues());
        assert_eq!(queues, [Level::Landlock, Level::None].map(shared_queue));
    }

    #[test]
    fn a_machines_last_word_counts() {
        let said = [("a", 2, 9), ("a", 1, 5), ("b", 1, 5), ("b", 0, 6), ("\u{1b}[2J", 1, 9)];
        let sightings = said.map(|(name, slots, at)| Sighting {
            identity: member(name, Level::None, slots).identity(),
            at: Duration::from_secs(at),
        });
        let members = Vec::from_iter(latest(&sightings).map(|(member, _)| member));
        assert_eq!(members, [member("a", Level::None, 2)]);
    }
}
