//! Home's side: sends an errand out, and sees it through to one result.
//!
//! Each try at an errand is an activity whose id is the errand's name and the try's number. The
//! server starts no id twice, so a home that was killed walks the same tries again, reads how each
//! ended, and arrives at the one that is running or done.

mod attempt;
mod landing;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use crewbook_folder::{Error, Hash, Result, text};
use crewbook_gate::sandbox::Level;
use crewbook_workplace::process::Finished;
use crewbook_workplace::{Job, Machine, Refused};
use tokio::sync::RwLock;

use self::attempt::Attempt;
use crate::activity::{Ending, Offer, Standing};
use crate::connection::{Address, Server};
use crate::files::Sender;
use crate::order::{self, Bounds, Folder, Order, Reply, Report};
use crate::roll::{self, Member};
use crate::{Store, Unreachable};

/// How long an errand lies in the queue of a machine that no longer polls it.
const OWN_QUEUE: Duration = Duration::from_secs(2);
/// How many tries may be lost to their machines' faults.
const MISHAPS: usize = 5;
/// How long it is taken for granted that a machine that was seen is still there.
const TRUST: Duration = Duration::from_secs(5);
const SETTLING: Duration = Duration::from_secs(2);

/// The machines that have joined, as a place to run commands.
pub struct Fleet {
    server: Server,
    store: Store,
    sender: Sender,
    weakest: Level,
    memory: Mutex<Memory>,
    /// Held for reading while an activity may still have to be withdrawn.
    unsettled: Arc<RwLock<()>>,
}

#[derive(Default)]
struct Memory {
    /// Who last ran an errand of each affinity.
    hosts: HashMap<String, Member>,
    /// When a fit machine was last heard of.
    last_sign: Option<Instant>,
}

/// One command for some machine.
#[derive(Clone, Copy)]
pub struct Errand<'a> {
    /// The same name gives the first result again, so it must be unique in the whole namespace.
    pub name: &'a str,
    pub job: &'a Job,
    /// Errands that agree on this share a replica of the tree, and so prefer one machine.
    pub affinity: &'a str,
    /// Runs once in each replica, with the network.
    pub setup: Option<&'a str>,
    /// Whether it may run again when nobody knows how far it came.
    pub is_repeatable: bool,
}

/// How an errand ended. Its changes are in the job's tree and temporary folder by now.
#[derive(Debug)]
pub struct Returned {
    pub finished: Finished,
    pub refused: Refused,
    pub machine: String,
}

/// What is worth telling of an errand that takes its time. `Display` says it in a few words.
#[derive(Debug, Clone, PartialEq)]
pub enum Progress {
    /// Every fit machine is busy.
    Queued,
    Running {
        machine: String,
    },
    /// Its machine died, left or failed, and it goes to another.
    Lost {
        machine: String,
    },
    /// The server or the store is away, and the errand waits for it.
    Interrupted {
        why: String,
    },
}

impl std::fmt::Display for Progress {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Queued => write!(f, "waits for a free machine"),
            Self::Running { machine } => write!(f, "runs on {machine}"),
            Self::Lost { machine } => write!(f, "lost {machine}, and runs again"),
            Self::Interrupted { why } => write!(f, "waits: {why}"),
        }
    }
}

type Tell<'a> = &'a (dyn Fn(Progress) + Sync);

impl Fleet {
    /// No errand goes to a machine whose sandbox is weaker than `weakest`.
    pub async fn connect(address: &Address, machine: &Machine, weakest: Level) -> Result<Self> {
        let store = Store::open(&address.store, machine)?;
        Ok(Self {
            server: Server::connect(address, machine).await?,
            sender: Sender::new(store.clone()),
            store,
            weakest,
            memory: Mutex::default(),
            unsettled: Arc::default(),
        })
    }

    /// All who have joined, fit or not, by name.
    pub async fn members(&self) -> Result<Vec<Member>> {
        self.server.members().await
    }

    /// Runs the errand on some machine, and brings its changes home.
    ///
    /// Dropping the future ends the command, and frees its name. After an [`Unreachable`] error the
    /// errand may be asked for again. If it is not repeatable, this call has not begun it.
    pub async fn run(&self, errand: Errand<'_>, tell: Tell<'_>) -> Result<Returned> {
        let name = Hash::of(errand.name);
        let id = |number: usize| format!("crewbook-{name}-{number}");
        let (mut number, mut mishaps, mut sent) = (0, 0, None);
        let mut host = self.memory().hosts.remove(errand.affinity);
        loop {
            let id = id(number);
            number += 1;
            if let Err(error) = self.require_machine().await
                && self.server.standing(&id).await?.is_none()
            {
                return Err(error);
            }
            let order = match sent {
                Some(order) => order,
                None => *sent.insert(self.send(&errand).await?),
            };
            let (queue, expiry) = match host.take() {
                Some(host) => (host.own_queue(), Some(OWN_QUEUE)),
                None => (roll::shared_queue(self.weakest), None),
            };
            let offer = Offer { id, queue, order, expiry };
            let attempt = Attempt { fleet: self, offer: &offer, errand: &errand, tell };
            let (ending, is_new) = attempt.make().await?;

            let (has_begun, fault) = match ending {
                Ending::Withdrawn | Ending::Replied(Reply::Busy) => continue,
                Ending::Replied(Reply::Done(report)) => {
                    return attempt.persist(|| self.collect(&errand, report)).await;
                }
                // The owner may have mended the cause since.
                Ending::Replied(Reply::SetupFailed(_)) if !is_new => continue,
                Ending::Replied(Reply::SetupFailed(finished)) => {
                    let finished = order::get(&self.store, finished).await?;
                    return Err(setup_failure(&attempt.taker().await?.0, &finished));
                }
                Ending::Replied(Reply::Failed { why, is_the_store, has_begun }) => {
                    (Some(has_begun), Fault { why: text::headline(&why, 500), is_the_store })
                }
                Ending::Replied(Reply::Left { has_begun }) => {
                    (Some(has_begun), Fault::of_machine("it was stopped"))
                }
                Ending::Silence => (None, Fault::of_machine("it stopped answering")),
            };
            let (machine, may_have_begun) = attempt.taker().await?;
            if has_begun.unwrap_or(may_have_begun) && !errand.is_repeatable {
                return Ok(fault.unrepeated(machine));
            }
            // The polls that a dead machine left open each swallow a try, which is nobody's fault.
            let was_swallowed = has_begun.is_none() && !may_have_begun;
            mishaps += usize::from(is_new && !was_swallowed);
            if mishaps == MISHAPS {
                return Err(fault.last_straw(&machine));
            }
            tell(Progress::Lost { machine });
        }
    }

    /// Waits briefly until the errands that were dropped are cancelled. Call it before exiting.
    pub async fn settle(&self) {
        let _ = tokio::time::timeout(SETTLING, self.unsettled.write()).await;
    }

    async fn send(&self, errand: &Errand<'_>) -> Result<Hash> {
        let Job { script, confinement, limit, kept_bytes, wants_hosts, .. } = errand.job;
        let (tree, temp) = tokio::try_join!(
            self.sender.send(&confinement.project, &confinement.hidden),
            self.sender.send_all(&confinement.temp),
        )?;
        let cache = confinement.cache.as_ref().unwrap_or(&confinement.project);
        let order = Order {
            script: script.clone(),
            setup: errand.setup.map(str::to_owned),
            limit: *limit,
            kept_bytes: *kept_bytes,
            wants_hosts: *wants_hosts,
            weakest: self.weakest,
            is_repeatable: errand.is_repeatable,
            bounds: Bounds::of(confinement),
            tree: Folder { at_home: confinement.project.clone(), content: tree },
            temp: Folder { at_home: confinement.temp.clone(), content: temp },
            replica: Hash::of(errand.affinity),
            cache: Hash::of(cache.as_os_str().as_encoded_bytes()),
        };
        order::put(&self.store, &order).await
    }

    async fn collect(&self, errand: &Errand<'_>, report: Hash) -> Result<Returned> {
        let report: Report = order::get(&self.store, report).await?;
        if !report.member.is_well_named() || !report.member.meets(self.weakest) {
            return Err(Error::failed(format!(
                "the result from {} is refused: its sandbox is {}, and the weakest allowed is {}",
                text::headline(&report.member.name, 64).escape_debug(),
                report.member.sandbox,
                self.weakest
            ))
            .hint("`crewbook machine list` shows who has joined."));
        }
        let forbidden = landing::land(&self.store, &report, &errand.job.confinement).await?;
        let Report { member, mut finished, refused, .. } = report;
        finished.output.retain(|c| !c.is_control() || c.is_ascii_whitespace());
        // A sandbox would have failed the command, and the task could have gone on.
        if let Some(path) = forbidden {
            finished.code = finished.code.map(|code| code.max(1));
            finished.output += &format!(
                "\n[The command changed {path:?}, which it may not, so none of its changes were kept.]"
            );
        }
        let machine = member.name.clone();
        self.memory().hosts.insert(errand.affinity.to_owned(), member);
        Ok(Returned { finished, refused, machine })
    }

    async fn require_machine(&self) -> Result<()> {
        if self.memory().last_sign.is_some_and(|sign| sign.elapsed() < TRUST) {
            return Ok(());
        }
        let members = self.members().await?;
        if members.iter().any(|member| member.meets(self.weakest)) {
            self.memory().last_sign = Some(Instant::now());
            return Ok(());
        }
        let error = if members.is_empty() {
            Error::failed("no machine has joined").hint("Run `crewbook machine join` on one.")
        } else {
            Error::failed(format!("no machine has a sandbox as strong as {}", self.weakest)).hint(
                "`crewbook machine list` shows what they have, and `machines.sandbox` allows less.",
            )
        };
        Err(error.caused_by(Unreachable::Machine))
    }

    fn memory(&self) -> MutexGuard<'_, Memory> {
        self.memory.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Why a machine gave no result.
struct Fault {
    why: String,
    is_the_store: bool,
}

impl Fault {
    fn of_machine(why: &str) -> Self {
        Self { why: why.to_owned(), is_the_store: false }
    }

    fn unrepeated(&self, machine: String) -> Returned {
        let output = format!(
            "[The machine {machine} was lost while it ran this command: {}. No file here was \
             changed. The command could reach the network and may have done part of its work, so \
             it was not run again.]",
            self.why.trim_end_matches('.')
        );
        let finished = Finished { code: Some(-1), output };
        Returned { finished, refused: Refused::default(), machine }
    }

    fn last_straw(&self, machine: &str) -> Error {
        let error = Error::failed(format!(
            "no machine could run the command in {MISHAPS} tries. The last was {machine}: {}",
            self.why
        ))
        .hint("See what `crewbook machine join` has printed there.");
        if self.is_the_store { error.caused_by(Unreachable::Store) } else { error }
    }
}

fn setup_failure(machine: &str, finished: &Finished) -> Error {
    let how = finished
        .code
        .map_or("ran out of time".to_owned(), |code| format!("failed with exit code {code}"));
    Error::failed(format!("`worktrees.setup` {how} on {machine}:\n{}", finished.excerpt(2000)))
        .hint(
            "Change `worktrees.setup` in crew/crew.toml, or install what it needs on that machine.",
        )
}

impl Standing {
    fn machine(&self) -> Option<String> {
        match self {
            Self::Taken { identity, .. } => {
                Member::from_identity(identity).map(|member| member.name)
            }
            Self::Queued => None,
        }
    }
}
