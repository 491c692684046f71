//! All that passes between a sandbox and the world: open ports, the proxy, and the task's own
//! background servers.

mod proxy;
mod tables;

use std::collections::BTreeSet;
use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use crewbook_folder::Id;
use crewbook_gate::sandbox::control::{self, Order, Table, loopback};
use crewbook_gate::sandbox::{Level, Sandbox};
use tokio::io::{AsyncWriteExt, Interest};
use tokio::net::{TcpListener, TcpStream, UnixStream};
use tokio::task::JoinSet;

use self::proxy::Proxy;
pub(crate) use self::tables::served_here;
use crate::background::Servers;
use crate::{Job, Refused};

/// How often a command is given the ports that its task's servers have opened since.
const LOOK_AGAIN: Duration = Duration::from_millis(25);

/// Carries one command's connections, until it is dropped.
pub(crate) struct Gateway {
    pub(crate) inside: Arc<Inside>,
    counters: Option<File>,
    _carriers: JoinSet<()>,
}

/// A sandbox's loopback, which its supervisor reaches for us.
pub(crate) struct Inside {
    control: tokio::sync::Mutex<UnixStream>,
    /// The ports on which Crewbook listens there, and not the command.
    lent: Mutex<BTreeSet<u16>>,
    refused: Mutex<Refused>,
}

impl Gateway {
    /// Opens what the job may reach, and then lets its command start.
    pub(crate) async fn open(
        control: UnixStream,
        job: &Job,
        sandbox: &Sandbox,
        servers: &Servers,
    ) -> io::Result<Self> {
        let inside = Arc::new(Inside {
            control: control.into(),
            lent: Mutex::default(),
            refused: Mutex::default(),
        });
        let (mut carriers, mut counters, mut proxy) = (JoinSet::new(), None, None);
        if is_apart(job, sandbox) {
            counters = inside.open(Table::Counters).await?;
            for port in job.confinement.open_ports() {
                let connect = move || async move { TcpStream::connect(&loopback(port)[..]).await };
                if !inside.forward(port, &mut carriers, connect).await? {
                    return Err(io::Error::other(format!(
                        "port {port} cannot be opened in it, as none below 1024 can"
                    )));
                }
            }
            if job.wants_ports {
                inside.stand_in(&mut carriers).await?;
            }
        }
        let is_filtered = sandbox.level != Level::None && !job.confinement.network;
        if is_filtered && (job.wants_hosts || !job.confinement.domains.is_empty()) {
            let listener = inside.listen(loopback(0)[0]).await?;
            let listener = listener.ok_or_else(|| io::Error::other("its proxy has no port"))?;
            proxy = Some(listener.local_addr()?.port());
            let filter = Arc::new(Proxy::new(job, &sandbox.variables, Arc::clone(&inside)));
            carriers.spawn(serve(listener, move |client| Arc::clone(&filter).carry(client)));
        }
        if let Some(task) = job.task.filter(|_| is_apart(job, sandbox)) {
            let mut bridges = Bridges {
                inside: Arc::clone(&inside),
                servers: servers.clone(),
                task,
                carriers: JoinSet::new(),
            };
            bridges.extend().await?;
            carriers.spawn(bridges.keep_up());
        }
        inside.ask(Order::Start { proxy }).await?;
        Ok(Self { inside, counters, _carriers: carriers })
    }

    pub(crate) fn refused(&self) -> Refused {
        let loopback = self.counters.as_ref().is_some_and(tables::has_failed_attempts);
        Refused { loopback, ..lock(&self.inside.refused).clone() }
    }
}

/// Whether the job has a network of its own. At the other levels it shares this machine's.
pub(crate) fn is_apart(job: &Job, sandbox: &Sandbox) -> bool {
    sandbox.level == Level::Bubblewrap && !job.confinement.network
}

impl Inside {
    async fn ask(&self, order: Order) -> io::Result<Option<OwnedFd>> {
        let mut control = self.control.lock().await;
        control.write_all(format!("{}\n", serde_json::json!(order)).as_bytes()).await?;
        control.async_io(Interest::READABLE, || control::receive(&*control)).await
    }

    pub(crate) async fn open(&self, table: Table) -> io::Result<Option<File>> {
        Ok(self.ask(Order::Open(table)).await?.map(File::from))
    }

    /// The ports that the command itself serves, by the sandbox's own `tables`.
    pub(crate) fn served(&self, tables: &[File]) -> BTreeSet<u16> {
        &tables::listening(tables) - &lock(&self.lent)
    }

    /// `None` if the address is taken, or not to be had.
    async fn listen(&self, address: std::net::SocketAddr) -> io::Result<Option<TcpListener>> {
        let Some(socket) = self.ask(Order::Listen(address)).await? else { return Ok(None) };
        let listener = std::net::TcpListener::from(socket);
        lock(&self.lent).insert(listener.local_addr()?.port());
        listener.set_nonblocking(true)?;
        TcpListener::from_std(listener).map(Some)
    }

    async fn connect(self: Arc<Self>, port: u16) -> io::Result<TcpStream> {
        // In a task of its own, as an order that lost its asker would leave its answer to the next.
        let socket = tokio::spawn(async move { self.ask(Order::Connect(port)).await }).await??;
        let stream = std::net::TcpStream::from(socket.ok_or(io::ErrorKind::ConnectionRefused)?);
        stream.set_nonblocking(true)?;
        TcpStream::from_std(stream)
    }

    /// Joins each connection to `port` inside to one that `connect` makes. False if none can come.
    async fn forward<F>(
        &self,
        port: u16,
        carriers: &mut JoinSet<()>,
        connect: impl Fn() -> F + Clone + Send + 'static,
    ) -> io::Result<bool>
    where
        F: Future<Output = io::Result<TcpStream>> + Send + 'static,
    {
        let before = carriers.len();
        for address in loopback(port) {
            let (Some(listener), connect) = (self.listen(address).await?, connect.clone()) else {
                continue;
            };
            carriers.spawn(serve(listener, move |client| {
                let server = connect();
                async move { join(client, server.await?).await }
            }));
        }
        Ok(carriers.len() > before)
    }

    /// Notes each connection to a port that this machine serves, and lets none through.
    async fn stand_in(self: &Arc<Self>, carriers: &mut JoinSet<()>) -> io::Result<()> {
        for port in served_here() {
            let inside = Arc::clone(self);
            let note = move || {
                lock(&inside.refused).ports.insert(port);
                std::future::ready(Err(io::ErrorKind::ConnectionRefused.into()))
            };
            self.forward(port, carriers, note).await?;
        }
        Ok(())
    }
}

/// Leads from one command's loopback to those of its task's background servers.
struct Bridges {
    inside: Arc<Inside>,
    servers: Servers,
    task: Id,
    carriers: JoinSet<()>,
}

impl Bridges {
    async fn keep_up(mut self) {
        while self.extend().await.is_ok() {
            tokio::time::sleep(LOOK_AGAIN).await;
        }
    }

    async fn extend(&mut self) -> io::Result<()> {
        for (port, server) in self.servers.ports(self.task) {
            if Arc::ptr_eq(&server, &self.inside) || lock(&self.inside.lent).contains(&port) {
                continue;
            }
            let (servers, task) = (self.servers.clone(), self.task);
            // Looked up each time, since the server may have been started again.
            let connect = move || {
                let server = servers.ports(task).remove(&port);
                async move { server.ok_or(io::ErrorKind::ConnectionRefused)?.connect(port).await }
            };
            self.inside.forward(port, &mut self.carriers, connect).await?;
        }
        Ok(())
    }
}

/// Dropping it ends every connection that it has taken.
async fn serve<F>(listener: TcpListener, carry: impl Fn(TcpStream) -> F)
where
    F: Future<Output = io::Result<()>> + Send + 'static,
{
    let mut connections = JoinSet::new();
    while let Ok((client, _)) = listener.accept().await {
        while connections.try_join_next().is_some() {}
        connections.spawn(carry(client));
    }
}

async fn join(mut client: TcpStream, mut server: TcpStream) -> io::Result<()> {
    // A database's small messages must not wait here for more.
    client.set_nodelay(true).and(server.set_nodelay(true))?;
    tokio::io::copy_bidirectional(&mut client, &mut server).await.map(drop)
}

pub(crate) fn lock<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}
