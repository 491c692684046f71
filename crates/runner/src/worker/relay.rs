//! The far end of a worker's line: what `crewbook hook` and `crewbook mcp` do inside a worker.

use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;

use crewbook_hosts::hook::Printed;

/// Has the task answer a hook's payload.
pub fn hook(address: &str, payload: &[u8]) -> io::Result<Printed> {
    let mut stream = connect(address, "hook")?;
    stream.write_all(payload)?;
    stream.shutdown(Shutdown::Write)?;
    let mut answer = Vec::new();
    stream.read_to_end(&mut answer)?;
    Ok(serde_json::from_slice(&answer)?)
}

/// Joins a client to the task's MCP server of this name, until either leaves.
pub fn mcp(
    address: &str,
    server: &str,
    mut input: impl Read + Send + 'static,
    mut output: impl Write,
) -> io::Result<()> {
    let mut stream = connect(address, &format!("mcp {server}"))?;
    let mut requests = stream.try_clone()?;
    std::thread::spawn(move || {
        pump(&mut input, &mut requests).and(requests.shutdown(Shutdown::Both))
    });
    pump(&mut stream, &mut output)
}

fn connect(address: &str, caller: &str) -> io::Result<UnixStream> {
    let (secret, socket) =
        address.split_once(' ').ok_or_else(|| io::Error::other("no task is listening"))?;
    let mut stream = UnixStream::connect(socket)?;
    stream.write_all(format!("{secret} {caller}\n").as_bytes())?;
    Ok(stream)
}

/// Unlike `io::copy`, it holds nothing back.
fn pump(from: &mut impl Read, to: &mut impl Write) -> io::Result<()> {
    let mut buffer = [0; 16 << 10];
    while let length @ 1.. = from.read(&mut buffer)? {
        to.write_all(&buffer[..length])?;
        to.flush()?;
    }
    Ok(())
}
