//! An HTTP proxy that lets only the allowed hosts through. It goes by the name that a command asks
//! for, and does not look inside TLS.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use crewbook_gate::sandbox::{Variables, hosts};
use http::Uri;
use hyper_util::client::proxy::matcher::Matcher;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::{Inside, join, lock};
use crate::Job;

const MAX_HEAD_BYTES: usize = 64 << 10;
/// More refused hosts than this would make no question that the owner could answer.
const MAX_REFUSED: usize = 20;

pub(super) struct Proxy {
    allowed: Vec<String>,
    /// The owner's own proxy, which is the way out where there is one.
    onward: Matcher,
    inside: Arc<Inside>,
}

/// The start of a request to a proxy.
struct Head {
    method: String,
    /// For a tunnel, it has been given the scheme `https`.
    target: Uri,
    host: String,
    port: u16,
    /// But for those that speak of this connection.
    headers: Vec<u8>,
    /// What has been read beyond the head.
    rest: Vec<u8>,
}

impl Proxy {
    pub(super) fn new(job: &Job, variables: &Variables, inside: Arc<Inside>) -> Self {
        let set = |name: &str| {
            let value = variables.all.get(name).or(variables.all.get(&name.to_lowercase()));
            value.cloned().unwrap_or_default()
        };
        let onward = Matcher::builder()
            .http(set("HTTP_PROXY"))
            .https(set("HTTPS_PROXY"))
            .no(set("NO_PROXY"));
        Self { allowed: job.confinement.domains.clone(), onward: onward.build(), inside }
    }

    pub(super) async fn carry(self: Arc<Self>, mut client: TcpStream) -> io::Result<()> {
        let head = Head::read(&mut client).await?;
        if !hosts::allows(&self.allowed, &head.host, Some(head.port)) {
            self.note_refusal(&head);
            let why = format!("Crewbook's sandbox does not allow {}", head.destination());
            return turn_down(client, "403 Forbidden", &why).await;
        }
        match self.open(&head, &mut client).await {
            Ok(server) => join(client, server).await,
            Err(cause) => {
                let why = format!("cannot reach {}: {cause}", head.destination());
                turn_down(client, "502 Bad Gateway", &why).await
            }
        }
    }

    fn note_refusal(&self, head: &Head) {
        let hosts = &mut lock(&self.inside.refused).hosts;
        if hosts.len() < MAX_REFUSED {
            hosts.insert(head.destination());
        }
    }

    /// Connects, and passes on what has been read.
    async fn open(&self, head: &Head, client: &mut TcpStream) -> io::Result<TcpStream> {
        let (mut server, start);
        if let Some(onward) = self.onward.intercept(&head.target) {
            let address = (onward.uri().host().unwrap_or_default(), onward.uri().port_u16());
            server = TcpStream::connect((address.0, address.1.unwrap_or(80))).await?;
            let login = onward.basic_auth().and_then(|login| login.to_str().ok());
            let login = login.map(|login| format!("Proxy-Authorization: {login}\r\n"));
            let target = match head.is_tunnel() {
                true => format!("{}:{}", head.host, head.port),
                false => head.target.to_string(),
            };
            start = head.written(&target, &login.unwrap_or_default());
        } else {
            server = TcpStream::connect(&self.addresses(head).await?[..]).await?;
            if head.is_tunnel() {
                client.write_all(b"HTTP/1.1 200 Connection established\r\n\r\n").await?;
                start = Vec::new();
            } else {
                start = head.written(head.target.path_and_query().map_or("/", |p| p.as_str()), "");
            }
        }
        server.write_all(&[start, head.rest.clone()].concat()).await.map(|()| server)
    }

    /// Anyone may own a name under a wildcard, so such a name cannot lead to this machine.
    async fn addresses(&self, head: &Head) -> io::Result<Vec<SocketAddr>> {
        let mut named = self.allowed.clone();
        named.retain(|pattern| !pattern.starts_with('*'));
        let is_named = hosts::allows(&named, &head.host, Some(head.port));
        let found = tokio::net::lookup_host(format!("{}:{}", head.host, head.port)).await?;
        Ok(found.filter(|address| is_named || !is_local(address.ip())).collect())
    }
}

fn is_local(address: IpAddr) -> bool {
    let is_link_local = match address.to_canonical() {
        IpAddr::V4(address) => address.is_link_local(),
        IpAddr::V6(address) => address.is_unicast_link_local(),
    };
    is_link_local || address.to_canonical().is_loopback() || address.is_unspecified()
}

async fn turn_down(mut client: TcpStream, status: &str, why: &str) -> io::Result<()> {
    let length = why.len() + 1;
    let response = format!(
        "HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {length}\r\n\r\n{why}\n"
    );
    client.write_all(response.as_bytes()).await
}

impl Head {
    async fn read(client: &mut TcpStream) -> io::Result<Self> {
        let mut bytes = Vec::new();
        while bytes.len() < MAX_HEAD_BYTES && client.read_buf(&mut bytes).await? > 0 {
            if let Some(head) = Self::parse(&bytes)? {
                return Ok(head);
            }
        }
        Err(io::ErrorKind::InvalidData.into())
    }

    /// `None` while it is incomplete.
    fn parse(bytes: &[u8]) -> io::Result<Option<Self>> {
        let mut headers = [httparse::EMPTY_HEADER; 128];
        let mut request = httparse::Request::new(&mut headers);
        let httparse::Status::Complete(length) = request.parse(bytes).map_err(io::Error::other)?
        else {
            return Ok(None);
        };
        let method = request.method.unwrap_or_default().to_owned();
        let scheme = if method == "CONNECT" { "https://" } else { "" };
        let target = format!("{scheme}{}", request.path.unwrap_or_default());
        let target: Uri = target.parse().map_err(io::Error::other)?;
        // The name may become a pattern that the owner is asked to allow.
        let host = target.host().filter(|host| !host.is_empty() && !host.contains('*'));
        let host = host.ok_or(io::ErrorKind::InvalidData)?.to_lowercase();
        let usual_port = if target.scheme_str() == Some("https") { 443 } else { 80 };
        let headers = request.headers.iter().filter(|header| {
            let name = header.name.to_lowercase();
            name != "connection" && !name.starts_with("proxy-")
        });
        let headers = headers.flat_map(|h| [h.name.as_bytes(), b": ", h.value, b"\r\n"].concat());
        Ok(Some(Self {
            port: target.port_u16().unwrap_or(usual_port),
            headers: headers.collect(),
            rest: bytes[length..].to_vec(),
            method,
            target,
            host,
        }))
    }

    fn is_tunnel(&self) -> bool {
        self.method == "CONNECT"
    }

    /// In the form of `sandbox.domains`.
    fn destination(&self) -> String {
        match self.port {
            80 | 443 => self.host.clone(),
            port => format!("{}:{port}", self.host),
        }
    }

    /// A plain connection carries one request, since the next might be for another host.
    fn written(&self, target: &str, more_headers: &str) -> Vec<u8> {
        let close = if self.is_tunnel() { "" } else { "Connection: close\r\n" };
        let start = format!("{} {target} HTTP/1.1\r\n{close}{more_headers}", self.method);
        [start.as_bytes(), &self.headers, b"\r\n"].concat()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_destination_is_the_requests_target_whatever_else_it_names() {
        for (request, destination) in [
            ("CONNECT Example.org:443 HTTP/1.1\r\nHost: other\r\n\r\n", Some("example.org")),
            ("CONNECT [::1]:8443 HTTP/1.1\r\n\r\n", Some("[::1]:8443")),
            ("GET http://allowed.org@other.org:81/a HTTP/1.1\r\n\r\n", Some("other.org:81")),
            ("GET /a HTTP/1.1\r\nHost: example.org\r\n\r\n", None),
            ("CONNECT *.org:443 HTTP/1.1\r\n\r\n", None),
        ] {
            let head = Head::parse(request.as_bytes()).ok().flatten();
            assert_eq!(head.map(|head| head.destination()).as_deref(), destination, "{request}");
        }
    }

    #[test]
    fn a_plain_request_closes_its_connection() {
        let request = b"POST http://a.org/x HTTP/1.1\r\nConnection: keep-alive\r\nA: b\r\n\r\nbody";
        let head = Head::parse(request).unwrap().unwrap();
        assert_eq!(
            head.written("/x", ""),
            b"POST /x HTTP/1.1\r\nConnection: close\r\nA: b\r\n\r\n"
        );
        assert_eq!(head.rest, b"body");
    }
}
