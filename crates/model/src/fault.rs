use std::time::Duration;

use crewbook_folder::price::Usage;
use crewbook_folder::text;
use jiff::Timestamp;
use reqwest::header::HeaderMap;
use serde_json::Value;

/// Why a model call gave no reply.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
pub struct Fault {
    pub kind: FaultKind,
    pub message: String,
    /// What the provider had counted before the stream failed.
    pub usage: Usage,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FaultKind {
    /// Worth another attempt, after the wait that the provider named if it named one.
    Transient {
        wait: Option<Duration>,
    },
    /// Nothing listens at the endpoint.
    Unreachable,
    /// The conversation does not fit the model's window.
    Overflow,
    Unauthorised,
    SpendLimit,
    UnknownModel,
    Fatal,
}

impl Fault {
    pub fn new(kind: FaultKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), usage: Usage::default() }
    }

    pub fn fatal(message: impl Into<String>) -> Self {
        Self::new(FaultKind::Fatal, message)
    }

    pub(crate) fn transient(message: impl Into<String>) -> Self {
        Self::new(FaultKind::Transient { wait: None }, message)
    }

    /// How long to wait after this many failed attempts, or `None` if there is to be no other.
    pub fn delay(&self, failures: u32) -> Option<Duration> {
        const LONGEST_WAIT: Duration = Duration::from_secs(300);
        let backoff = Duration::from_millis(500 << failures.saturating_sub(1).min(4));
        let jittered = backoff.mul_f64(1.0 - fastrand::f64() / 4.0);
        match self.kind {
            FaultKind::Transient { wait } if failures < 6 => {
                Some(wait.unwrap_or(jittered)).filter(|wait| *wait <= LONGEST_WAIT)
            }
            FaultKind::Unreachable if failures < 3 => Some(jittered),
            _ => None,
        }
    }

    pub(crate) fn from_response(status: u16, headers: &HeaderMap, body: &str) -> Self {
        let header = |name: &str| headers.get(name)?.to_str().ok();
        let json: Value = serde_json::from_str(body).unwrap_or_default();
        let detail = detail(&json).unwrap_or(body);
        let wait = requested_wait(header("retry-after-ms"), header("retry-after"));
        let kind = match (header("x-should-retry"), permanent(status, body), status) {
            (_, Some(kind), _) => kind,
            (Some("false"), ..) => FaultKind::Fatal,
            (Some("true"), ..) | (_, _, 408 | 409 | 429 | 500..) => FaultKind::Transient { wait },
            (_, _, 401 | 403) => FaultKind::Unauthorised,
            (_, _, 404) => FaultKind::UnknownModel,
            _ => FaultKind::Fatal,
        };
        let asked =
            wait.map(|wait| format!(" (it asks to wait {} s)", wait.as_secs())).unwrap_or_default();
        Self::new(kind, format!("HTTP {status}: {}{asked}", text::headline(detail, 400)))
    }

    /// An error that arrived inside a stream, after HTTP 200.
    pub(crate) fn from_event(event: &Value) -> Self {
        let whole = event.to_string();
        let kind = permanent(400, &whole).unwrap_or(match event["error"]["type"].as_str() {
            Some("invalid_request_error") => FaultKind::Fatal,
            Some("authentication_error" | "permission_error") => FaultKind::Unauthorised,
            _ => FaultKind::Transient { wait: None },
        });
        Self::new(kind, text::headline(detail(event).unwrap_or(&whole), 400))
    }
}

fn detail(json: &Value) -> Option<&str> {
    json["error"]["message"].as_str().or(json["error"].as_str()).or(json["message"].as_str())
}

/// The faults that no retry can cure, which providers tell apart only in the body.
fn permanent(status: u16, body: &str) -> Option<FaultKind> {
    const SPENT: [&str; 5] = [
        "enforced_spend_limit_reached",
        "insufficient_quota",
        "usage limits",
        "spend limit",
        "credit balance",
    ];
    const OVERFLOW: [&str; 7] = [
        "prompt is too long",
        "context length",
        "context_length",
        "context size",
        "context window",
        "context limit",
        "request_too_large",
    ];
    let body = body.to_lowercase();
    let mentions = |signs: &[&str]| signs.iter().any(|sign| body.contains(sign));
    if status == 402 || mentions(&SPENT) {
        Some(FaultKind::SpendLimit)
    } else if status == 413 || (status != 429 && mentions(&OVERFLOW)) {
        Some(FaultKind::Overflow)
    } else {
        None
    }
}

fn requested_wait(millis: Option<&str>, after: Option<&str>) -> Option<Duration> {
    let seconds = |text: &str, scale: f64| {
        Duration::try_from_secs_f64(text.trim().parse::<f64>().ok()? / scale).ok()
    };
    let until = |date: &str| {
        let moment = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(date).ok()?;
        Some(moment.duration_since(Timestamp::now()).try_into().unwrap_or_default())
    };
    millis
        .and_then(|text| seconds(text, 1000.0))
        .or_else(|| seconds(after?, 1.0))
        .or_else(|| until(after?))
}
