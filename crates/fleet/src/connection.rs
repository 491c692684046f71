//! The way to the Temporal server: its address, its TLS, and the failures of a call.

use std::fmt::Display;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crewbook_folder::{Context, Error, Result, text};
use crewbook_workplace::Machine;
use temporalio_client::errors::ClientConnectError;
use temporalio_client::tonic::{Code, Status};
use temporalio_client::{
    ClientKeepAliveOptions, ClientTlsOptions, Connection, ConnectionOptions, RetryOptions,
    TlsOptions,
};
use url::Url;

use crate::Unreachable;

const USUAL_PORT: u16 = 7233;
/// How long the server may take over anything but a long poll.
pub(crate) const PATIENCE: Duration = Duration::from_secs(5);

/// Where home and its machines meet.
#[derive(Debug, Clone, Default)]
pub struct Address {
    /// `host:port`, with `https://` before it for TLS.
    pub temporal: String,
    pub store: String,
    pub namespace: Option<String>,
    pub tls: Option<Tls>,
}

/// PEM files.
#[derive(Debug, Clone, Default)]
pub struct Tls {
    /// Who signed the server's certificate, if the system does not know them.
    pub ca: Option<PathBuf>,
    pub certificate: Option<PathBuf>,
    pub key: Option<PathBuf>,
}

/// One namespace of a Temporal server. The connection mends itself after a break.
#[derive(Clone)]
pub(crate) struct Server {
    pub(crate) connection: Connection,
    pub(crate) namespace: String,
    address: String,
}

impl Server {
    pub(crate) async fn connect(address: &Address, machine: &Machine) -> Result<Self> {
        let api_key = machine.variable("TEMPORAL_API_KEY");
        let files = address.tls.clone().unwrap_or_default();
        let has_files = files.ca.is_some() || files.certificate.is_some() || files.key.is_some();
        let target = target(&address.temporal, has_files || api_key.is_some())?;
        let tls = (target.scheme() == "https").then(|| files.read()).transpose()?;
        // A link that is cut sends no word, and only a ping finds it out.
        let pings =
            ClientKeepAliveOptions::builder().interval(PATIENCE * 3).timeout(PATIENCE).build();
        let options = ConnectionOptions::new(target)
            .identity("crewbook")
            .maybe_tls_options(tls)
            .maybe_api_key(api_key)
            .connect_timeout(PATIENCE)
            .keep_alive(Some(pings))
            .dns_load_balancing(None)
            .retry_options(RetryOptions::no_retries())
            .build();
        let name = &address.temporal;
        let connection =
            match tokio::time::timeout(PATIENCE * 2, Connection::connect(options)).await {
                Ok(Ok(connection)) => connection,
                Ok(Err(ClientConnectError::SystemInfoCallError(status))) => {
                    return Err(failure(name, &status));
                }
                Ok(Err(error)) if is_tls_fault(&error) => {
                    return Err(Error::failed(format!(
                        "TLS with Temporal at {name} failed: {}",
                        root_cause(&error)
                    ))
                    .hint("Check that the server speaks TLS, and `ca`, `certificate` and `key`."));
                }
                Ok(Err(error)) => return Err(unreachable(name, root_cause(&error))),
                Err(_) => return Err(unreachable(name, "it does not answer")),
            };
        let namespace = address.namespace.clone().unwrap_or_else(|| "default".to_owned());
        Ok(Self { connection, namespace, address: name.clone() })
    }

    pub(crate) fn failure(&self, status: &Status) -> Error {
        failure(&self.address, status)
    }
}

impl Tls {
    fn read(&self) -> Result<TlsOptions> {
        let client = match (&self.certificate, &self.key) {
            (Some(certificate), Some(key)) => Some(
                ClientTlsOptions::builder()
                    .client_cert(read_pem(certificate)?)
                    .client_private_key(read_pem(key)?)
                    .build(),
            ),
            (None, None) => None,
            _ => {
                return Err(Error::usage("a certificate for Temporal goes together with its key")
                    .hint("Give both `certificate` and `key`, or neither."));
            }
        };
        Ok(TlsOptions::builder()
            .maybe_server_root_ca_cert(self.ca.as_deref().map(read_pem).transpose()?)
            .maybe_client_tls_options(client)
            .build())
    }
}

fn read_pem(path: &Path) -> Result<Vec<u8>> {
    let pem = std::fs::read(path).cannot(format_args!("read {}", path.display()))?;
    if !String::from_utf8_lossy(&pem).contains("-----BEGIN ") {
        return Err(Error::usage(format!("{} holds no certificate or key", path.display()))
            .hint("Give a file in the PEM format."));
    }
    Ok(pem)
}

fn target(address: &str, needs_tls: bool) -> Result<Url> {
    let wrong = || {
        Error::usage(format!(
            "`{}` is not the address of a Temporal server",
            text::headline(address, 100)
        ))
        .hint("Write it as HOST:PORT, or as https://HOST:PORT for TLS.")
    };
    let (scheme, place) = address.split_once("://").unwrap_or(("http", address));
    let scheme = match scheme {
        "http" if !needs_tls => "http",
        "http" | "https" => "https",
        _ => return Err(wrong()),
    };
    let place = place.trim_end_matches('/');
    let has_port = place.rsplit_once(':').is_some_and(|(_, port)| !port.ends_with(']'));
    let port = if has_port { String::new() } else { format!(":{USUAL_PORT}") };
    let is_plain = !place.contains(['/', '@', '?', '#']);
    Url::parse(&format!("{scheme}://{place}{port}")).ok().filter(|_| is_plain).ok_or_else(wrong)
}

/// Only what waiting could mend is [`Unreachable`].
fn failure(address: &str, status: &Status) -> Error {
    let said = text::headline(status.message(), 300);
    let hint = match status.code() {
        Code::Unauthenticated | Code::PermissionDenied => {
            "Check TEMPORAL_API_KEY or the certificate, and the namespace."
        }
        Code::NotFound => "Check the namespace.",
        Code::Unimplemented | Code::InvalidArgument | Code::FailedPrecondition => {
            "Crewbook needs Temporal 1.31 or later, with standalone activities turned on."
        }
        _ => {
            let cause = std::error::Error::source(status);
            return unreachable(address, cause.map_or(said, root_cause));
        }
    };
    Error::failed(format!("Temporal at {address} refused: {said}")).hint(hint)
}

fn unreachable(address: &str, why: impl Display) -> Error {
    Error::failed(format!("cannot reach Temporal at {address}: {why}"))
        .hint("Check that the server runs, its address, and whether it expects TLS.")
        .caused_by(Unreachable::Server)
}

/// Rustls reports a handshake that cannot succeed as invalid data.
fn is_tls_fault(error: &(dyn std::error::Error + 'static)) -> bool {
    let is_invalid = |error: &io::Error| {
        let inner = error.get_ref();
        error.kind() == io::ErrorKind::InvalidData || inner.is_some_and(|inner| is_tls_fault(inner))
    };
    error.downcast_ref().is_some_and(is_invalid) || error.source().is_some_and(is_tls_fault)
}

fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_gets_its_scheme_and_port() {
        for (address, needs_tls, expected) in [
            ("box", false, Some("http://box:7233/")),
            ("[::1]", false, Some("http://[::1]:7233/")),
            ("https://box:9/", false, Some("https://box:9/")),
            ("http://box:9", true, Some("https://box:9/")),
            ("", false, None),
            ("box:port", false, None),
            ("ftp://box", false, None),
            ("me:secret@box:9", false, None),
        ] {
            let found = target(address, needs_tls).ok();
            assert_eq!(found.as_ref().map(Url::as_str), expected, "{address}");
        }
    }
}
