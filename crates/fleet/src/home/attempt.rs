//! One try at an errand: offered, awaited through outages, and withdrawn if nobody waits for it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crewbook_folder::{Context, Error, Result};
use tokio::sync::oneshot;
use tokio::time::sleep;

use super::{Errand, Fleet, Progress, Tell};
use crate::Unreachable;
use crate::activity::{Ending, Offer, SILENCE, Standing};

/// How often an errand that takes its time is looked after.
const GLANCE: Duration = Duration::from_secs(1);
/// How long a repeatable errand waits for the server or the store before it says that they are away.
const OUTAGE: Duration = Duration::from_secs(15);
/// In how many glances in a row no machine must be found. They need a moment after a server's restart.
const MISSES: usize = 5;

pub(super) struct Attempt<'a> {
    pub(super) fleet: &'a Fleet,
    pub(super) offer: &'a Offer,
    pub(super) errand: &'a Errand<'a>,
    pub(super) tell: Tell<'a>,
}

/// Withdraws the activity when dropped, unless it was released.
struct Leash(oneshot::Sender<()>);

impl Leash {
    fn release(self) {
        let _ = self.0.send(());
    }
}

impl Attempt<'_> {
    /// Gives how it ended, and whether it was this call that started it.
    pub(super) async fn make(&self) -> Result<(Ending, bool)> {
        let (leash, is_new) = self.persist(|| self.start()).await?;
        let ending = tokio::select! {
            ending = self.ending() => ending,
            error = self.until_deserted() => return Err(error),
        };
        // After an outage it is left to run, for whoever asks by its name again.
        leash.release();
        Ok((ending?, is_new))
    }

    /// The name of the machine that took it, and whether that may have begun the command.
    pub(super) async fn taker(&self) -> Result<(String, bool)> {
        let standing = self.persist(|| self.fleet.server.standing(&self.offer.id)).await?;
        let machine = standing.as_ref().and_then(Standing::machine);
        let never_began = matches!(standing, Some(Standing::Taken { has_begun: false, .. }));
        Ok((machine.unwrap_or_else(|| "a machine".to_owned()), !never_began))
    }

    /// Tries `step` again while what it needs is away. An errand that is not repeatable never
    /// gives up, since its caller might then run it a second time at home.
    pub(super) async fn persist<T, F>(&self, step: impl Fn() -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let mut since = None;
        loop {
            let error = match step().await {
                Err(error) if Unreachable::of(&error).is_some() => error,
                done => return done,
            };
            let since = since.get_or_insert_with(|| {
                (self.tell)(Progress::Interrupted { why: error.message.clone() });
                Instant::now()
            });
            if self.errand.is_repeatable && since.elapsed() > OUTAGE {
                return Err(error);
            }
            sleep(GLANCE / 2).await;
        }
    }

    /// A task of its own makes the offer, so that a withdrawal can never overtake it.
    async fn start(&self) -> Result<(Leash, bool)> {
        let (server, offer) = (self.fleet.server.clone(), self.offer.clone());
        let unsettled = Arc::clone(&self.fleet.unsettled).read_owned().await;
        let ((answer, answered), (leash, released)) = (oneshot::channel(), oneshot::channel());
        tokio::spawn(async move {
            let _unsettled = unsettled;
            let _ = answer.send(server.offer(&offer).await);
            if released.await.is_err() {
                // Any longer, and the machine has given the command up or the name is in use again.
                let since = Instant::now();
                while let Err(error) = server.withdraw(&offer.id).await
                    && Unreachable::of(&error).is_some()
                    && since.elapsed() < SILENCE
                {
                    sleep(GLANCE / 2).await;
                }
            }
        });
        let leash = Leash(leash);
        match answered.await.map_err(std::io::Error::other).cannot("send the command")? {
            Ok(is_new) => Ok((leash, is_new)),
            Err(error) => {
                leash.release();
                Err(error)
            }
        }
    }

    async fn ending(&self) -> Result<Ending> {
        loop {
            if let Some(ending) = self.persist(|| self.fleet.server.ending(&self.offer.id)).await? {
                return Ok(ending);
            }
        }
    }

    /// Tells how it stands, and returns only if it lies in a queue that no machine serves.
    async fn until_deserted(&self) -> Error {
        let (mut misses, mut is_told) = (0, false);
        loop {
            sleep(GLANCE).await;
            match self.fleet.server.standing(&self.offer.id).await {
                Ok(Some(Standing::Queued)) => {}
                Ok(Some(taken)) => {
                    if let Some(machine) = taken.machine() {
                        (self.tell)(Progress::Running { machine });
                    }
                    return std::future::pending().await;
                }
                Ok(None) | Err(_) => continue,
            }
            match self.fleet.require_machine().await {
                Err(error) if matches!(Unreachable::of(&error), Some(Unreachable::Machine)) => {
                    misses += 1;
                    if misses == MISSES {
                        return error;
                    }
                }
                _ => misses = 0,
            }
            if !std::mem::replace(&mut is_told, true) {
                (self.tell)(Progress::Queued);
            }
        }
    }
}
