//! A machine's side: takes errands from its queues while it has a free slot.
//!
//! All of it is one future on the caller's thread, since bubblewrap dies with the thread that
//! started it.

mod paths;
mod replicas;
mod work;

use std::cell::Cell;
use std::pin::pin;
use std::time::Duration;

use crewbook_folder::{Error, Hash, Result, text};
use crewbook_workplace::{Machine, Workplace};
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::sync::{Semaphore, SemaphorePermit, watch};
use tokio::time::{Instant, sleep, timeout, timeout_at};

use self::replicas::Replicas;
use self::work::Runner;
use crate::activity::{LONG_POLL, SILENCE, Task};
use crate::connection::{Address, PATIENCE, Server};
use crate::order::{self, Order, Reply};
use crate::roll::Member;
use crate::{Store, Unreachable};

const MOST_SLOTS: usize = 1024;
/// Between heartbeats, and so how soon a cancelled command ends.
const PULSE: Duration = Duration::from_secs(1);
/// How long an errand waits for the machine that has its replica, before any other may have it.
const LOYALTY: Duration = Duration::from_millis(500);

/// Works for the fleet until `stop`. `tell` gets a line for each thing that its operator should know.
pub async fn join(
    address: &Address,
    machine: &Machine,
    name: Option<&str>,
    slots: usize,
    tell: impl Fn(&str),
    stop: impl Future<Output = ()>,
) -> Result<()> {
    let mut stop = pin!(stop);
    let worker = tokio::select! {
        worker = Worker::new(address, machine, name, slots, &tell) => worker?,
        () = &mut stop => return Ok(()),
    };
    worker.serve(stop).await;
    worker.server.leave(&worker.runner.member).await;
    Ok(())
}

struct Worker<'a> {
    server: Server,
    runner: Runner,
    identity: String,
    slots: Semaphore,
    is_stopping: watch::Sender<bool>,
    tell: &'a dyn Fn(&str),
}

struct Queue {
    name: String,
    is_own: bool,
}

impl<'a> Worker<'a> {
    async fn new(
        address: &Address,
        machine: &Machine,
        name: Option<&str>,
        slots: usize,
        tell: &'a dyn Fn(&str),
    ) -> Result<Self> {
        if !(1..=MOST_SLOTS).contains(&slots) {
            return Err(Error::usage(format!("a machine cannot have {slots} slots"))
                .hint(format!("Give --slots a number from 1 to {MOST_SLOTS}.")));
        }
        let (sandbox, _) = machine.probe(&Default::default());
        let member = Member {
            name: name.map_or_else(|| usual_name(machine), str::to_owned),
            platform: format!("{}-{}", std::env::consts::OS, std::env::consts::ARCH),
            sandbox: sandbox.level,
            slots,
        };
        if !member.is_well_named() {
            return Err(Error::usage(format!("{:?} cannot name a machine", text::clip(&member.name, 80)))
                .hint("Give --name up to 64 letters, digits, dots, dashes and underscores, beginning with a letter or a digit."));
        }
        let store = Store::open(&address.store, machine)?;
        let replicas = Replicas::open(machine, &member, store.clone())?;
        let server = Server::connect(address, machine).await?;
        server.members().await?;
        reach(&store).await?;
        let (identity, secrets) = (member.identity(), work::secrets(address, machine, &replicas));
        let (machine, workplace) = (machine.clone(), Workplace::new(sandbox));
        Ok(Self {
            server,
            runner: Runner { member, machine, workplace, store, replicas, secrets },
            identity,
            slots: Semaphore::new(slots),
            is_stopping: watch::Sender::new(false),
            tell,
        })
    }

    async fn serve(&self, stop: impl Future<Output = ()>) {
        let member = &self.runner.member;
        let shared = member.shared_queues().map(|name| Queue { name, is_own: false });
        let queues = shared.chain([Queue { name: member.own_queue(), is_own: true }]);
        let mut running = FuturesUnordered::new();
        let working = async {
            let mut polls = FuturesUnordered::from_iter(queues.map(|queue| self.listen(queue)));
            loop {
                tokio::select! {
                    Some((queue, task, slot)) = polls.next() => {
                        running.push(self.handle(task, slot));
                        polls.push(self.listen(queue));
                    }
                    Some(()) = running.next() => {}
                }
            }
        };
        tokio::select! {
            _ = async { tokio::join!(working, self.attend(), self.announce(), self.runner.replicas.keep_pruned()) } => {}
            () = stop => {}
        }
        // Each command ends now, and home is told, so that it need not wait for the silence.
        self.is_stopping.send_replace(true);
        let _ = timeout(PATIENCE, running.count()).await;
    }

    /// Stays on the roll, and says when the server goes and comes.
    async fn attend(&self) {
        let mut failures = 0_u32;
        loop {
            let answer = self.server.attend(&self.runner.member).await;
            // A server that is well also closes a connection now and then, so one failure is no news.
            match (&answer, failures) {
                (Err(error), 1) => (self.tell)(&format!("Waiting: {}.", error.message)),
                (Ok(()), 2..) => (self.tell)("Temporal answers again."),
                _ => {}
            }
            failures = if answer.is_ok() { 0 } else { failures.saturating_add(1) };
            if failures > 1 {
                sleep(PULSE / 2).await;
            }
        }
    }

    /// Says that it has joined, once home could see that too.
    async fn announce(&self) {
        let member = &self.runner.member;
        while !self.server.members().await.is_ok_and(|members| members.contains(member)) {
            sleep(PULSE / 10).await;
        }
        let Member { name, platform, sandbox, slots } = member;
        let plural = if *slots == 1 { "" } else { "s" };
        (self.tell)(&format!(
            "{name} joined: {platform}, sandbox {sandbox}, {slots} slot{plural}."
        ));
    }

    /// Waits for the queue's next task, and gives a slot with it if there is one.
    ///
    /// A poll cannot be taken back without the risk of losing a task. So several queues may answer
    /// for the last slot, and the tasks that get none are handed back.
    async fn listen(&self, queue: Queue) -> (Queue, Task, Option<SemaphorePermit<'_>>) {
        loop {
            if !queue.is_own {
                drop(self.slots.acquire().await);
            }
            match self.server.take(&queue.name, &self.identity, LONG_POLL).await {
                Ok(Some(task)) => {
                    let wait = if queue.is_own { LOYALTY } else { LOYALTY / 20 };
                    let slot = timeout(wait, self.slots.acquire()).await;
                    return (queue, task, slot.ok().and_then(Result::ok));
                }
                Ok(None) => {}
                Err(_) => sleep(PULSE / 2).await,
            }
        }
    }

    async fn handle(&self, task: Task, slot: Option<SemaphorePermit<'_>>) {
        if slot.is_none() {
            return self.reply(&task, &Reply::Busy).await;
        }
        let has_begun = Cell::new(false);
        let mut is_stopping = self.is_stopping.subscribe();
        let reply = tokio::select! {
            reply = self.work(&task, &has_begun) => reply,
            _ = is_stopping.wait_for(|is| *is) => Ok(Reply::Left { has_begun: has_begun.get() }),
            why = self.until_unwanted(&task) => {
                return (self.tell)(&format!("Ended a command, because {why}."));
            }
        };
        match reply {
            Ok(reply) => self.reply(&task, &reply).await,
            Err(error) => {
                (self.tell)(&format!("Could not run a command: {error}"));
                let is_the_store = matches!(Unreachable::of(&error), Some(Unreachable::Store));
                let why = text::headline(&error.message, 500);
                let has_begun = has_begun.get();
                self.reply(&task, &Reply::Failed { why, is_the_store, has_begun }).await;
                // The slot stays taken, so that a broken machine does not draw all the work.
                sleep(PULSE).await;
                while is_the_store && self.runner.store.check().await.is_err() {
                    sleep(PULSE).await;
                }
            }
        }
    }

    async fn work(&self, task: &Task, has_begun: &Cell<bool>) -> Result<Reply> {
        let order = task.order.ok_or_else(|| Error::failed("the task is not Crewbook's"))?;
        let order: Order = order::get(&self.runner.store, order).await?;
        if !self.runner.member.meets(order.weakest) {
            return Err(Error::failed(format!("the command needs the sandbox {}", order.weakest)));
        }
        // Home runs again whatever has had no heartbeat, so one must arrive first.
        if !order.is_repeatable && !self.server.heartbeat(task).await? {
            return Ok(Reply::Left { has_begun: false });
        }
        self.runner.carry_out(&order, has_begun).await
    }

    /// Sends heartbeats. It gives up no later than the server does, so that a command never runs
    /// here and elsewhere at once.
    async fn until_unwanted(&self, task: &Task) -> &'static str {
        let mut heard = Instant::now();
        loop {
            sleep(PULSE).await;
            let sent = Instant::now();
            match timeout_at(heard + SILENCE, self.server.heartbeat(task)).await {
                Ok(Ok(true)) => heard = sent,
                Ok(Ok(false)) => return "it is no longer wanted",
                Ok(Err(_)) if heard.elapsed() + PULSE < SILENCE => {}
                Ok(Err(_)) | Err(_) => return "Temporal cannot be reached",
            }
        }
    }

    async fn reply(&self, task: &Task, reply: &Reply) {
        let since = Instant::now();
        while let Err(error) = self.server.reply(task, &self.identity, reply).await {
            if since.elapsed() > SILENCE {
                return (self.tell)(&format!("Could not hand in a result: {error}"));
            }
            sleep(PULSE / 2).await;
        }
    }
}

/// Gives a store that has only just started a few more tries.
async fn reach(store: &Store) -> Result<()> {
    let since = Instant::now();
    loop {
        match store.check().await {
            Err(error) if Unreachable::of(&error).is_some() && since.elapsed() < SILENCE => {
                sleep(PULSE).await;
            }
            checked => return checked,
        }
    }
}

/// The host's name, and a mark of this installation, since clones of one image share their name.
fn usual_name(machine: &Machine) -> String {
    let mut uname = std::process::Command::new("uname");
    uname.arg("-n").env_clear().envs(machine.variable("PATH").map(|path| ("PATH", path)));
    let host = uname.output().map(|said| said.stdout).unwrap_or_default();
    let host = String::from_utf8_lossy(&host);
    let host = host.split(|c: char| !c.is_ascii_alphanumeric() && c != '-').next();
    let host = host.filter(|host| !host.is_empty()).unwrap_or("machine");

    let file = machine.cache.join("fleet-mark");
    let mark = std::fs::read(&file).ok().and_then(Hash::from_hex).unwrap_or_else(|| {
        let mark = Hash::secret().unwrap_or_else(|_| Hash::of(host));
        // If it cannot be kept, the next start only has another name.
        let _ = std::fs::create_dir_all(&machine.cache)
            .and_then(|()| std::fs::write(&file, mark.to_string()));
        mark
    });
    format!("{host:.50}-{mark:.4}")
}
