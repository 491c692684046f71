//! A request, and its streamed answer as JSON values.

use std::error::Error;
use std::time::Duration;

use reqwest::{ClientBuilder, RequestBuilder, Response};
use serde_json::Value;
use tokio::time::timeout;

use crate::fault::Refusal;
use crate::{Fault, FaultKind};

/// Far above any real reply.
const MAX_REPLY_BYTES: usize = 64 << 20;
const MAX_ERROR_BYTES: usize = 64 << 10;

/// A client for one address. It follows no redirect, since that could carry a key elsewhere or
/// get round the gate.
pub fn client_builder(url: &reqwest::Url) -> ClientBuilder {
    let mut builder = reqwest::Client::builder()
        .user_agent(concat!("crewbook/", env!("CARGO_PKG_VERSION")))
        .redirect(reqwest::redirect::Policy::none())
        .connect_timeout(Duration::from_secs(15));
    if url.scheme() == "http" {
        // Loading the system's certificates is slow, and fails on a machine that has none.
        builder = builder.tls_certs_only([]);
    }
    if matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]")) {
        builder = builder.no_proxy();
    }
    builder
}

/// The innermost cause, which is the one that a person can act on.
pub fn describe(error: &reqwest::Error) -> String {
    let causes = std::iter::successors(Some(error as &dyn Error), |&cause| cause.source());
    causes.last().map(ToString::to_string).unwrap_or_default()
}

/// Server-sent events or JSON lines: every provider puts one JSON value on a line.
pub(crate) struct Events {
    response: Response,
    stall: Duration,
    buffer: Vec<u8>,
    /// How much of the buffer is known to hold no line end.
    scanned: usize,
    received: usize,
}

/// What OpenAI's `data: [DONE]` is read as.
pub(crate) const DONE: &str = "[DONE]";

impl Events {
    /// `stall` bounds every silence, the one before the first byte too.
    pub(crate) async fn open(request: RequestBuilder, stall: Duration) -> Result<Self, Refusal> {
        let response = timeout(stall, request.send()).await.map_err(|_| stalled(stall))?;
        let response = response.map_err(|error| {
            let url = error.url().map(|url| url.origin().ascii_serialization()).unwrap_or_default();
            if error.is_connect() {
                Fault::new(
                    FaultKind::Unreachable,
                    format!("cannot reach {url}: {}", describe(&error)),
                )
            } else if error.is_builder() {
                Fault::new(FaultKind::Unauthorised, "the key has characters that no key has")
            } else {
                Fault::transient(format!("the connection to {url} broke: {}", describe(&error)))
            }
        })?;
        let mut events = Self { response, stall, buffer: Vec::new(), scanned: 0, received: 0 };
        let status = events.response.status();
        let kind = events.response.headers().get(reqwest::header::CONTENT_TYPE);
        if status.is_success() && kind.is_some_and(|kind| kind.as_bytes().starts_with(b"text/html"))
        {
            return Err(Fault::new(
                FaultKind::UnknownModel,
                format!("{} is a web page, not a model's API", events.response.url()),
            )
            .into());
        }
        if status.is_success() {
            return Ok(events);
        }
        while events.received < MAX_ERROR_BYTES && events.fill().await.unwrap_or(false) {}
        let body = String::from_utf8_lossy(&events.buffer);
        Err(Refusal::of(status.as_u16(), events.response.headers(), &body))
    }

    /// The whole body, for an answer that is not streamed.
    pub(crate) async fn whole(mut self) -> Result<Value, Fault> {
        while self.fill().await? {}
        serde_json::from_slice(&self.buffer).map_err(|_| Fault::fatal("the answer is not JSON"))
    }

    /// The next value. Callers stop at the provider's end event, so the stream's end is a fault.
    pub(crate) async fn next(&mut self) -> Result<Value, Fault> {
        loop {
            let end = match self.buffer[self.scanned..].iter().position(|byte| *byte == b'\n') {
                Some(at) => self.scanned + at + 1,
                None => {
                    self.scanned = self.buffer.len();
                    if self.fill().await? {
                        continue;
                    }
                    self.buffer.len()
                }
            };
            if end == 0 {
                return Err(Fault::transient("the reply was cut off"));
            }
            let line: Vec<u8> = self.buffer.drain(..end).collect();
            self.scanned = 0;
            if let Some(value) = value_of(&String::from_utf8_lossy(&line))? {
                return Ok(value);
            }
        }
    }

    async fn fill(&mut self) -> Result<bool, Fault> {
        let chunk =
            timeout(self.stall, self.response.chunk()).await.map_err(|_| stalled(self.stall))?;
        let chunk = chunk.map_err(|error| {
            Fault::transient(format!("the reply was cut off: {}", describe(&error)))
        })?;
        let Some(chunk) = chunk else { return Ok(false) };
        self.received += chunk.len();
        if self.received > MAX_REPLY_BYTES {
            return Err(Fault::fatal("the reply is over the limit of 64 MB"));
        }
        self.buffer.extend_from_slice(&chunk);
        Ok(true)
    }
}

fn value_of(line: &str) -> Result<Option<Value>, Fault> {
    let data = match line.strip_prefix("data:").map(str::trim) {
        Some(DONE) => return Ok(Some(DONE.into())),
        Some("") => return Ok(None),
        Some(data) => data,
        None if line.starts_with('{') => line,
        None => return Ok(None),
    };
    let value: Value =
        serde_json::from_str(data).map_err(|_| Fault::transient("the reply was garbled"))?;
    if value["error"].is_null() { Ok(Some(value)) } else { Err(Fault::from_event(&value)) }
}

fn stalled(stall: Duration) -> Fault {
    Fault::transient(format!("the reply stalled for {} s", stall.as_secs()))
}

pub(crate) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub(crate) fn number(value: &Value) -> u64 {
    value.as_u64().unwrap_or_default()
}

pub(crate) fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
