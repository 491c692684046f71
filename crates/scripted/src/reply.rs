use serde_json::{Value, json};

/// What the server answers: a model's reply in the request's format, or any HTTP response.
#[derive(Debug, Clone)]
pub struct Reply {
    pub(crate) status: u16,
    pub(crate) headers: Vec<(String, String)>,
    pub(crate) body: Option<Vec<u8>>,
    pub(crate) thinking: Option<(String, String)>,
    pub(crate) text: String,
    /// Names and arguments.
    pub(crate) calls: Vec<(String, String)>,
    /// Input and output tokens.
    pub(crate) usage: (u64, u64),
    pub(crate) ending: Ending,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Ending {
    Whole,
    Length,
    Refusal,
    Cut,
    Stalled,
}

pub fn say(text: &str) -> Reply {
    Reply {
        status: 200,
        headers: Vec::new(),
        body: None,
        thinking: None,
        text: text.to_owned(),
        calls: Vec::new(),
        usage: (100, 10),
        ending: Ending::Whole,
    }
}

pub fn call(tool: &str, input: Value) -> Reply {
    say("").and(tool, input)
}

/// A call of `finish` with a whole debrief.
pub fn finish(signal: &str, summary: &str) -> Reply {
    let debrief = json!({ "task": "t", "discovered": "d", "patterns": "p", "next_time": "n" });
    call("finish", json!({ "signal": signal, "summary": summary, "debrief": debrief }))
}

pub fn done(summary: &str) -> Reply {
    finish("done", summary)
}

pub fn http(status: u16, body: &(impl AsRef<[u8]> + ?Sized)) -> Reply {
    Reply { status, body: Some(body.as_ref().to_vec()), ..say("") }
}

impl Reply {
    /// Adds a call. A string is sent as it is, and so can be invalid JSON.
    #[must_use]
    pub fn and(mut self, tool: &str, input: Value) -> Self {
        self.calls.push((
            tool.to_owned(),
            input.as_str().map_or_else(|| input.to_string(), str::to_owned),
        ));
        self
    }

    #[must_use]
    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.to_owned(), value.to_owned()));
        self
    }

    #[must_use]
    pub fn thinking(self, text: &str, signature: &str) -> Self {
        Self { thinking: Some((text.to_owned(), signature.to_owned())), ..self }
    }

    #[must_use]
    pub fn using(self, input: u64, output: u64) -> Self {
        Self { usage: (input, output), ..self }
    }

    /// It stops at the output limit.
    #[must_use]
    pub fn too_long(self) -> Self {
        Self { ending: Ending::Length, ..self }
    }

    #[must_use]
    pub fn refused(self) -> Self {
        Self { ending: Ending::Refusal, ..self }
    }

    /// The connection closes before the end event.
    #[must_use]
    pub fn cut(self) -> Self {
        Self { ending: Ending::Cut, ..self }
    }

    /// The end event never comes, and the connection stays open.
    #[must_use]
    pub fn stalled(self) -> Self {
        Self { ending: Ending::Stalled, ..self }
    }
}
