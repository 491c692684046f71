//! Where commands and checks run, and what they run on.
//!
//! The seam is [`Workplace::run`]: a [`Job`] goes in, which names a tree, a command and its
//! confinement, and [`Ran`] comes out, with the output and the changes. Both are plain data, so the
//! other side need not be this machine. A job that may write is given a [`Watch`] on its tree, which
//! only the holder of that tree's [`WriteLock`] can begin. [`git`] makes the trees that are not the
//! owner's checkout, a [`Mirror`] is a copy with some files swapped, and an [`Obstacle`]
//! says when a failure is the sandbox's doing.
//!
//! This crate knows no journal, and does not decide who may run what.

mod background;
mod copy;
pub mod git;
mod job;
mod kind;
mod lock;
mod machine;
mod mirror;
mod network;
mod obstacle;
pub mod process;

use std::time::Duration;

use crewbook_folder::{Context, Error, Id, Result, text};
use crewbook_gate::sandbox::Sandbox;

use self::background::Servers;
pub use self::background::Started;
pub use self::job::{Job, Ran, Refused};
pub use self::lock::{CutOff, Launch, Watch, WriteLock};
pub use self::machine::Machine;
pub use self::mirror::{Installs, Mirror, Unwatched};
use self::network::Gateway;
pub use self::obstacle::Obstacle;
use self::process::{KEPT_BYTES, Process};

/// How long a sandbox that failed to start is given to say why.
const LAST_WORDS: Duration = Duration::from_secs(2);

/// This machine, as a place to run commands.
pub struct Workplace {
    sandbox: Sandbox,
    servers: Servers,
}

impl Workplace {
    pub fn new(sandbox: Sandbox) -> Self {
        Self { sandbox, servers: Servers::default() }
    }

    pub fn sandbox(&self) -> &Sandbox {
        &self.sandbox
    }

    /// Runs the job to its end. Dropping the future ends all that it started.
    ///
    /// Call it on a thread that lasts: bubblewrap dies with the thread that started it.
    pub async fn run(&self, job: &Job, watch: Option<&Watch<'_>>) -> Result<Ran> {
        let (process, gateway) = self.launch(job).await?;
        let mut finished =
            process.finish(job.limit, job.kept_bytes).await.cannot("read the command's output")?;
        obstacle::explain_file_size(job, &mut finished);
        let changes = match watch {
            Some(watch) => watch.changes().await?,
            None => Vec::new(),
        };
        Ok(Ran { finished, changes, refused: gateway.refused() })
    }

    /// Ends what was started in the background for each task that `is_over`.
    pub fn dismiss(&self, is_over: impl Fn(Id) -> bool) {
        self.servers.end(|task, _| is_over(task));
    }

    async fn launch(&self, job: &Job) -> Result<(Process, Gateway)> {
        let command = self.sandbox.controlled(&job.script, &job.confinement);
        let (process, control) =
            command.and_then(Process::controlled).cannot("set up the sandbox")?;
        match Gateway::open(control, job, &self.sandbox, &self.servers).await {
            Ok(gateway) => Ok((process, gateway)),
            Err(cause) => {
                let said =
                    process.finish(LAST_WORDS, KEPT_BYTES).await.map(|finished| finished.output);
                let said = text::headline(&said.unwrap_or_default(), 300);
                Err(Error::failed(format!("the sandbox did not start: {cause}. {said}"))
                    .hint("`crewbook doctor` says what works on this machine."))
            }
        }
    }
}
