//! Why a model call gave no reply. Most providers tell their faults apart only in words, so this
//! is where those words are read.

use std::time::Duration;

use crewbook_folder::delay::Outage;
use crewbook_folder::price::Usage;
use crewbook_folder::{pattern, redact, text};
use jiff::Timestamp;
use reqwest::header::HeaderMap;
use serde_json::Value;

use crate::lifting;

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
    /// Together the waits outlast a quota for each minute.
    pub fn delay(&self, failures: u32) -> Option<Duration> {
        const LONGEST_WAIT: Duration = Duration::from_secs(300);
        let backoff = Duration::from_millis(500) * 3_u32.pow(failures.saturating_sub(1).min(4));
        let jittered = backoff.mul_f64(1.0 + fastrand::f64() / 8.0);
        match self.kind {
            FaultKind::Transient { wait } if failures < 6 => {
                Some(wait.unwrap_or(jittered)).filter(|wait| *wait <= LONGEST_WAIT)
            }
            FaultKind::Unreachable if failures < 3 => Some(jittered),
            _ => None,
        }
    }

    /// `None` unless the model is down or limited.
    pub fn outage(&self) -> Option<Outage> {
        match self.kind {
            FaultKind::Transient { wait: Some(wait) } => {
                Some(Timestamp::now().checked_add(wait).map_or(Outage::Indefinite, Outage::Until))
            }
            FaultKind::Transient { wait: None } | FaultKind::Unreachable => {
                Some(Outage::Indefinite)
            }
            FaultKind::SpendLimit => Some(Outage::NoCredit),
            _ => None,
        }
    }

    /// An error that arrived inside a stream, after HTTP 200.
    pub(crate) fn from_event(event: &Value) -> Self {
        let (body, error) = (event.to_string(), event.get("error").unwrap_or(event));
        let status = match (error["code"].as_u64(), error["type"].as_str()) {
            (Some(status @ 400..600), _) => status as u16,
            (_, Some("invalid_request_error")) => 400,
            (_, Some("authentication_error" | "permission_error")) => 401,
            (_, Some("rate_limit_error")) => 429,
            _ => 500,
        };
        let Refusal { fault, words, .. } = Refusal::of(status, &HeaderMap::new(), &body);
        Self::new(fault.kind, shown(&words))
    }
}

/// A request that was turned away, with what the server said of it.
pub(crate) struct Refusal {
    pub(crate) fault: Fault,
    pub(crate) status: Option<u16>,
    pub(crate) words: String,
}

impl From<Fault> for Refusal {
    fn from(fault: Fault) -> Self {
        Self { fault, status: None, words: String::new() }
    }
}

impl From<Refusal> for Fault {
    fn from(refusal: Refusal) -> Self {
        refusal.fault
    }
}

impl Refusal {
    pub(crate) fn of(status: u16, headers: &HeaderMap, body: &str) -> Self {
        let json: Value = serde_json::from_str(body).unwrap_or_default();
        // Gemini puts its error in a list.
        let json = json.get(0).unwrap_or(&json);
        let error = json.get("error").unwrap_or(json);
        let words = Some(words_in(error)).filter(|words| !words.is_empty());
        let words = words.unwrap_or_else(|| body.to_owned());
        let wait = lifting::requested_wait(headers, error, &words, status);

        // A server that validates its input repeats it, and the agent's text must not be judged.
        let codes = ["code", "type", "status", "details"].map(|name| error[name].to_string());
        let signs = format!("{words} {}", codes.concat()).to_lowercase();
        let should_retry = headers.get("x-should-retry").map(|said| said == "true");
        let kind = match (status, should_retry) {
            _ if is_spent(&signs) && wait.is_some() => FaultKind::Transient { wait },
            _ if is_spent(&signs) || status == 402 => FaultKind::SpendLimit,
            (413, _) if is_rate(&signs) => FaultKind::Transient { wait },
            (413, _) => FaultKind::Overflow,
            (..429 | 430.., _) if is_overflow(&signs) => FaultKind::Overflow,
            (_, Some(false)) if wait.is_none() => FaultKind::Fatal,
            (_, Some(true)) | (408 | 409 | 429 | 498.., _) => FaultKind::Transient { wait },
            // Groq's model wrote a call that Groq could not parse.
            _ if error["code"] == "tool_use_failed" => FaultKind::Transient { wait },
            (401 | 403, _) => FaultKind::Unauthorised,
            (404, _) => FaultKind::UnknownModel,
            _ => FaultKind::Fatal,
        };
        let asked =
            wait.map(|wait| format!(" (it asks to wait {} s)", wait.as_secs())).unwrap_or_default();
        let fault = Fault::new(kind, format!("HTTP {status}: {}{asked}", shown(&words)));
        Self { fault, status: Some(status), words }
    }
}

fn shown(words: &str) -> String {
    text::headline(&redact(words), 600)
}

/// All that an error says for a person to read, however deeply its server nests that.
fn words_in(error: &Value) -> String {
    let joined = |parts: Vec<String>, by| {
        parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(by)
    };
    match error {
        Value::String(words) => words.clone(),
        Value::Array(errors) => joined(errors.iter().map(words_in).collect(), "; "),
        Value::Object(_) => {
            let steps = error["loc"].as_array().into_iter().flatten();
            let place = steps.map(|step| step.as_str().map_or(step.to_string(), str::to_owned));
            let said =
                [&error["message"], &error["msg"], &error["detail"], &error["metadata"]["raw"]];
            let said = joined(said.map(words_in).into(), ": ");
            let named = error["param"].as_str().filter(|name| !said.contains(name));
            joined(vec![joined(place.collect(), "."), named.unwrap_or_default().into(), said], ": ")
        }
        _ => String::new(),
    }
}

fn is_spent(signs: &str) -> bool {
    pattern!(
        r"spend[ _]limit|insufficient[ _](quota|balance|credits)|usage limits|credit balance",
        r"|exceeded_current_quota|arrearage"
    )
    .is_match(signs)
}

fn is_rate(signs: &str) -> bool {
    pattern!(r"rate[ _]limit|per (minute|hour|day)|\btpm\b").is_match(signs)
}

/// Something about the input, with a word for excess before or after it.
fn is_overflow(signs: &str) -> bool {
    let is_about_input = pattern!(
        r"context[ _](length|size|window|limit)|request_too_large|range of input length",
        r"|\b(prompt|input|messages?|conversation|request)\b[^.]{0,60}\b(too (long|large)|exceed|longer than)",
        r"|too many (input |prompt |total )?tokens|maximum (prompt|input|model|sequence) length",
        r"|token limit|reduce the length of|max_new_tokens` must be"
    );
    is_about_input.is_match(signs) && !is_rate(signs) && !signs.contains("string_above_max_length")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn refused(status: u16, body: &Value) -> Fault {
        Refusal::of(status, &HeaderMap::new(), &body.to_string()).fault
    }

    #[test]
    fn an_overflow_is_known_in_many_wordings_and_keeps_its_words() {
        for words in [
            "prompt is too long: 210000 tokens > 200000 maximum",
            "The input token count (1200000) exceeds the maximum number of tokens allowed (1048576).",
            "Range of input length should be [1, 30720]",
            "Your request exceeded model token limit: 262144",
            "Prompt contains 140000 tokens, too large for model with 131072 maximum context length",
            "Please reduce the length of the messages or completion.",
            "This model's maximum prompt length is 131072 but the request contains 140000 tokens.",
            "The decoder prompt (length 9000) is longer than the maximum model length of 8192.",
            "Input is too long for requested model.",
            "too many tokens: total number of tokens in the prompt cannot exceed 4081",
        ] {
            let fault = refused(400, &json!([{ "error": { "message": words } }]));
            assert_eq!(fault.kind, FaultKind::Overflow, "{words}");
            assert_eq!(fault.message, format!("HTTP 400: {words}"));
        }
    }

    #[test]
    fn other_limits_are_no_overflow() {
        let minute =
            json!({ "error": { "message": "Request too large on tokens per minute (TPM)" } });
        assert_eq!(refused(413, &minute).kind, FaultKind::Transient { wait: None });
        let echo =
            json!({ "detail": [{ "loc": ["body", 0], "msg": "No", "input": "context window" }] });
        let fault = refused(422, &echo);
        assert_eq!(
            (fault.kind, fault.message.as_str()),
            (FaultKind::Fatal, "HTTP 422: body.0: No")
        );
    }

    #[test]
    fn a_gateway_passes_on_its_providers_words() {
        let body =
            json!({ "error": { "message": "Provider error", "metadata": { "raw": "Bad role" } } });
        assert_eq!(refused(400, &body).message, "HTTP 400: Provider error: Bad role");
    }

    #[test]
    fn the_retries_outlast_a_minute() {
        let waited: Duration = (1..).map_while(|tries| Fault::transient("").delay(tries)).sum();
        assert!((60..70).contains(&waited.as_secs()), "{waited:?}");
    }
}
