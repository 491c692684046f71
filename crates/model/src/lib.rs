//! Messages, and clients for the model APIs.
//!
//! A [`Model`] takes a [`Request`], which has the [`Message`]s so far and the [`ToolSpec`]s on
//! offer. It gives a [`Reply`] of [`Block`]s, some of which are [`Call`]s, or a [`Fault`] whose
//! [`FaultKind`] says what went wrong. Its [`Traits`] are what a loop must know of it. [`Api`] is
//! the model behind an [`Endpoint`]. A conversation is stored in one form, and converted to a
//! provider's only at the call. A server that refuses part of that form is asked again without it.
//!
//! This crate knows no tasks, and runs no tools.

mod adjust;
mod anthropic;
mod api;
mod chat;
mod fault;
mod http;
mod lifting;
mod message;
mod ollama;
mod responses;
mod schema;
mod stream;

use std::pin::Pin;
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use anthropic::SEARCH_OUTPUT;
pub use api::{Api, Endpoint};
pub use fault::{Fault, FaultKind};
pub use http::{client_builder, describe};
pub use lifting::lifts_at;
pub use message::{Block, Call, CallResult, Image, Message, Reply, Request, Stop, ToolSpec};
pub use schema::portable_schema;

pub type Pending<'a, T> = Pin<Box<dyn Future<Output = Result<T, Fault>> + Send + 'a>>;

/// Called with each piece of a reply as it arrives, and with none at any other sign of life.
pub type OnText<'a> = &'a (dyn Fn(&str) + Sync);

pub trait Model: Send + Sync {
    /// One attempt. Retrying is the caller's business, since each attempt must pass the budget.
    fn complete<'a>(&'a self, request: &'a Request<'a>, on_text: OnText<'a>) -> Pending<'a, Reply>;

    /// As `complete`, with the reply's whole text held to a regular expression if the model can do that.
    fn complete_matching<'a>(
        &'a self,
        request: &'a Request<'a>,
        _pattern: &'a str,
        on_text: OnText<'a>,
    ) -> Pending<'a, Reply> {
        self.complete(request, on_text)
    }

    /// The provider's own web search. The reply's text lists the results.
    fn search<'a>(&'a self, _query: &'a str) -> Pending<'a, Reply> {
        Box::pin(async { Err(Fault::fatal("this model has no web search")) })
    }

    /// Whether it can be shown images, as far as is known.
    fn sees(&self) -> bool {
        false
    }

    /// How long a call may stay silent before it is given up.
    fn patience(&self) -> Option<Duration> {
        None
    }
}

/// What the loop needs to know about a model.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Traits {
    /// The context window, in tokens.
    pub context: u64,
    pub max_output: u64,
    /// It needs short prompts and one constrained call a turn.
    pub small: bool,
    /// It can be asked to think.
    pub thinks: bool,
}

#[cfg(test)]
mod tests;
