//! How Crewbook reaches into a sandbox's own network.
//!
//! The supervisor opens sockets inside and hands them out over its standard input. So all that
//! crosses the wall passes through Crewbook, and there is no path by which a command could ask.

use std::fs::File;
use std::io::{self, BufRead, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, TcpStream};
use std::os::fd::{AsFd, OwnedFd};

use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags,
};
use serde::{Deserialize, Serialize};

/// One line of JSON to a supervisor, which answers each with a file descriptor or with none.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub enum Order {
    Listen(SocketAddr),
    /// To this port of the sandbox's loopback.
    Connect(u16),
    Open(Table),
    /// Starts the command. It is answered once that runs.
    Start {
        /// The port of the proxy that its variables are to name.
        proxy: Option<u16>,
    },
}

/// What Linux says of a network.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub enum Table {
    Tcp,
    Tcp6,
    Counters,
}

impl Table {
    /// Of the network that the caller is in.
    pub fn open(self) -> io::Result<File> {
        File::open(match self {
            Self::Tcp => "/proc/net/tcp",
            Self::Tcp6 => "/proc/net/tcp6",
            Self::Counters => "/proc/net/snmp",
        })
    }
}

/// Both addresses that `localhost` can mean.
pub fn loopback(port: u16) -> [SocketAddr; 2] {
    [(Ipv4Addr::LOCALHOST, port).into(), (Ipv6Addr::LOCALHOST, port).into()]
}

/// Carries orders out until the one to start, and gives its proxy. It fails when the input ends.
pub(super) fn obey() -> io::Result<Option<u16>> {
    for line in io::stdin().lock().lines() {
        let opened: io::Result<OwnedFd> = match serde_json::from_str(&line?)? {
            Order::Listen(address) => TcpListener::bind(address).map(Into::into),
            Order::Connect(port) => TcpStream::connect(&loopback(port)[..]).map(Into::into),
            Order::Open(table) => table.open().map(Into::into),
            Order::Start { proxy } => return Ok(proxy),
        };
        answer(opened.ok())?;
    }
    Err(io::ErrorKind::UnexpectedEof.into())
}

pub(super) fn answer(opened: Option<OwnedFd>) -> io::Result<()> {
    let descriptors = Vec::from_iter(opened.as_ref().map(AsFd::as_fd));
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = SendAncillaryBuffer::new(&mut space);
    if opened.is_some() {
        control.push(SendAncillaryMessage::ScmRights(&descriptors));
    }
    rustix::net::sendmsg(io::stdin(), &[IoSlice::new(b".")], &mut control, SendFlags::empty())?;
    Ok(())
}

/// Reads a supervisor's answer to one order.
pub fn receive(socket: impl AsFd) -> io::Result<Option<OwnedFd>> {
    #[cfg(target_os = "linux")]
    let flags = RecvFlags::CMSG_CLOEXEC;
    #[cfg(not(target_os = "linux"))]
    let flags = RecvFlags::empty();
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    let received =
        rustix::net::recvmsg(socket, &mut [IoSliceMut::new(&mut [0])], &mut control, flags)?;
    if received.bytes == 0 {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    Ok(control.drain().find_map(|message| match message {
        RecvAncillaryMessage::ScmRights(mut descriptors) => descriptors.next(),
        _ => None,
    }))
}
