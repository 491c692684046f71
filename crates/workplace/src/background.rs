//! Commands that go on running for the length of a task, such as a dev server.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{Read, Write};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crewbook_folder::{Context, Error, Id, Result};
use crewbook_gate::sandbox::control::Table;
use tokio::io::AsyncReadExt;
use tokio::task::JoinHandle;

use crate::network::{self, Gateway, Inside, lock};
use crate::process::{self, Finished, Process};
use crate::{Job, Ran, Workplace};

const MAX_FOR_A_TASK: usize = 8;
/// How long a server is given to open a port, or to fail.
const PATIENCE: Duration = Duration::from_secs(5);
const MAX_LOG_BYTES: usize = 50 << 20;

/// How a background command stands after its first moments.
pub enum Started {
    Running {
        ports: Vec<u16>,
        /// The name of the file in the task's temporary folder that its output goes to.
        log: String,
        output: String,
    },
    Ended(Ran),
}

/// Every task's background commands. Clones share them.
#[derive(Clone, Default)]
pub(crate) struct Servers(Arc<Mutex<Vec<Server>>>);

struct Server {
    task: Id,
    script: String,
    gateway: Gateway,
    tables: Vec<File>,
    process: process::Running,
    logger: JoinHandle<()>,
}

impl Drop for Server {
    fn drop(&mut self) {
        self.logger.abort();
    }
}

impl Workplace {
    /// Starts a job that runs until `task` is [dismissed](Self::dismiss). It takes the place of the
    /// same command, if that runs. Nothing watches it, so its confinement must keep it from
    /// writing to watched files.
    pub async fn start(&self, task: Id, job: &Job) -> Result<Started> {
        self.servers.end(|other, script| other == task && script == job.script);
        if lock(&self.servers.0).iter().filter(|s| s.task == task && s.is_running()).count()
            >= MAX_FOR_A_TASK
        {
            return Err(Error::usage(format!(
                "a task has at most {MAX_FOR_A_TASK} commands in the background"
            )));
        }
        let mut name = tempfile::Builder::new();
        let log = name.prefix("background-").suffix(".log").tempfile_in(&job.confinement.temp);
        let (log, path) = log.and_then(|log| Ok(log.keep()?)).cannot("create a log")?;
        // Opened before the command could put something else under that name.
        let start = File::open(&path).cannot("read a log")?;
        let (Process { output, running }, gateway) = self.launch(job).await?;
        let mut tables = Vec::new();
        if network::is_apart(job, &self.sandbox) {
            for table in [Table::Tcp, Table::Tcp6] {
                // A command that has ended already has none.
                tables.extend(gateway.inside.open(table).await.ok().flatten());
            }
        }
        let mut server = Server {
            task,
            script: job.script.clone(),
            gateway,
            tables,
            process: running,
            logger: tokio::spawn(keep_log(output, log)),
        };

        let deadline = Instant::now() + PATIENCE.min(job.limit);
        while server.is_running() && server.ports().is_empty() && Instant::now() < deadline {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        let mut output = Vec::new();
        start.take(64 << 10).read_to_end(&mut output).cannot("read a log")?;
        let output = process::plain(&output);
        if !server.is_running() {
            let code = server.process.stop();
            let finished = Finished { code: Some(code.unwrap_or(-1)), output };
            let refused = server.gateway.refused();
            return Ok(Started::Ended(Ran { finished, changes: Vec::new(), refused }));
        }
        let log = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let ports = server.ports();
        lock(&self.servers.0).push(server);
        Ok(Started::Running { ports, log, output })
    }

    /// Whether something that was started in the background for `task` still runs.
    pub fn serves(&self, task: Id) -> bool {
        lock(&self.servers.0).iter().any(|server| server.task == task && server.is_running())
    }
}

impl Server {
    fn is_running(&self) -> bool {
        !self.logger.is_finished()
    }

    fn ports(&self) -> Vec<u16> {
        self.gateway.inside.served(&self.tables).into_iter().collect()
    }
}

impl Servers {
    /// The ports that the task's commands serve, each with the way to it.
    pub(crate) fn ports(&self, task: Id) -> BTreeMap<u16, Arc<Inside>> {
        let mut ports = BTreeMap::new();
        for server in lock(&self.0).iter().filter(|server| server.task == task) {
            let inside = &server.gateway.inside;
            ports.extend(server.ports().into_iter().map(|port| (port, Arc::clone(inside))));
        }
        ports
    }

    /// `is_meant` is given each one's task and command.
    pub(crate) fn end(&self, is_meant: impl Fn(Id, &str) -> bool) {
        lock(&self.0).retain(|server| !is_meant(server.task, &server.script));
    }
}

/// Reads on past the log's limit, so that the command is never held up.
async fn keep_log(mut output: tokio::net::unix::pipe::Receiver, mut log: File) {
    let (mut buffer, mut room) = (vec![0; 16 << 10], MAX_LOG_BYTES);
    while let Ok(length @ 1..) = output.read(&mut buffer).await {
        let _ = log.write_all(&buffer[..length.min(room)]);
        room = room.saturating_sub(length);
    }
}
