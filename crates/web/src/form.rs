//! What every form shares: it acts once however often it is sent, and its answer suits the sender.
//!
//! The page's script asks for JSON, and stays where it is when the action fails. A browser without
//! script is redirected, or gets a page that holds the error.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex, PoisonError};

use axum::extract::rejection::FormRejection;
use axum::extract::{FromRequest, FromRequestParts, Query, Request};
use axum::http::HeaderMap;
use axum::http::header::ACCEPT;
use axum::response::{IntoResponse, Redirect, Response};
use axum::{Form, Json};
use crewbook_folder::{Error, Hash, Result};
use serde::Serialize;
use tokio::sync::OnceCell;

use crate::Site;
use crate::page::{harmless, status_of, trouble};
use crate::widgets::problem;

/// The parameter that tells one showing of a form from the next. `patch.js` knows it too.
const ONCE: &str = "once";
/// How many sent forms are remembered.
const REMEMBERED: usize = 256;

/// A form's address, with a key that makes a second sending a repeat.
pub(crate) fn action(address: &str) -> String {
    let joint = if address.contains('?') { '&' } else { '?' };
    format!("{address}{joint}{ONCE}={:x}", fastrand::u64(..))
}

/// What was typed, and the parameters of the form's address.
pub(crate) struct Fields(Vec<(String, String)>);

impl Fields {
    pub(crate) fn text(&self, name: &str) -> String {
        self.iter()
            .find(|(each, _)| *each == name)
            .map(|(_, text)| text.to_owned())
            .unwrap_or_default()
    }

    /// `None` if the field is missing or blank.
    pub(crate) fn words(&self, name: &str) -> Option<String> {
        Some(self.text(name).trim().to_owned()).filter(|words| !words.is_empty())
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.iter().any(|(each, _)| each == name)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, text)| (name.as_str(), text.as_str()))
    }
}

/// A form as it arrived.
pub(crate) struct Sent {
    fields: Fields,
    headers: HeaderMap,
    /// The same for each sending of the same words from one showing of the form.
    key: Option<Hash>,
}

impl FromRequest<Arc<Site>> for Sent {
    type Rejection = Response;

    async fn from_request(request: Request, site: &Arc<Site>) -> Result<Self, Response> {
        let (mut parts, body) = request.into_parts();
        let mut query = Query::<HashMap<String, String>>::from_request_parts(&mut parts, site)
            .await
            .map_err(IntoResponse::into_response)?;
        let (headers, address) = (parts.headers.clone(), parts.uri.to_string());
        let typed: Vec<(String, String)> =
            match Form::from_request(Request::from_parts(parts, body), site).await {
                Ok(Form(typed)) => typed,
                // A lone button needs no body.
                Err(FormRejection::InvalidFormContentType(_)) => Vec::new(),
                Err(rejection) => {
                    let error = Error::usage(format!("the form was not read: {rejection}"))
                        .hint("A form holds 2 MB. Put longer text in a file, under Files.");
                    return Err(site.reply(&headers, Err(error)));
                }
            };
        let key = query.remove(ONCE).map(|_| Hash::of(format!("{address} {typed:?}")));
        // A browser ends every line of a field with CRLF.
        let typed = typed.into_iter().map(|(name, text)| (name, text.replace("\r\n", "\n")));
        Ok(Self { fields: Fields(typed.chain(query.0).collect()), headers, key })
    }
}

/// What came of an action.
#[derive(Debug, Clone, Serialize)]
pub(crate) struct Done {
    page: String,
    stays: bool,
    said: Option<String>,
}

impl Done {
    /// Goes to this page.
    pub(crate) fn at(page: impl Into<String>) -> Self {
        Self { page: page.into(), stays: false, said: None }
    }

    /// Stays on the form's page, which a browser without script finds at this address.
    pub(crate) fn here(page: impl Into<String>) -> Self {
        Self { stays: true, ..Self::at(page) }
    }

    pub(crate) fn saying(self, confirmation: impl Into<String>) -> Self {
        Self { said: Some(confirmation.into()), ..self }
    }
}

/// The latest forms, each with what came of it. One that failed has nothing, and may be tried again.
#[derive(Default)]
pub(crate) struct Recent(Mutex<VecDeque<(Hash, Arc<OnceCell<Done>>)>>);

impl Recent {
    fn outcome_of(&self, key: Hash) -> Arc<OnceCell<Done>> {
        let mut recent = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, outcome)) = recent.iter().find(|(each, _)| *each == key) {
            return Arc::clone(outcome);
        }
        let outcome = Arc::default();
        recent.push_front((key, Arc::clone(&outcome)));
        recent.truncate(REMEMBERED);
        outcome
    }
}

impl Site {
    /// Does what a form asks, unless that is done already.
    pub(crate) async fn act(
        self: &Arc<Self>,
        Sent { fields, headers, key }: Sent,
        work: impl FnOnce(&Self, &Fields) -> Result<Done> + Send + 'static,
    ) -> Response {
        let outcome = key.map(|key| self.recent.outcome_of(key)).unwrap_or_default();
        let site = Arc::clone(self);
        // A task of its own, since a browser hangs up on the first sending when it makes a second.
        let acting = tokio::spawn(async move {
            outcome.get_or_try_init(|| site.aside(move |site| work(site, &fields))).await.cloned()
        });
        self.reply(
            &headers,
            acting.await.unwrap_or_else(|error| Err(Error::failed(error.to_string()))),
        )
    }

    pub(crate) fn reply(&self, headers: &HeaderMap, outcome: Result<Done>) -> Response {
        self.changed();
        let is_script = headers.get(ACCEPT).is_some_and(|kind| kind == "application/json");
        match (outcome, is_script) {
            (Ok(done), true) => Json(done).into_response(),
            (Ok(done), false) => {
                Redirect::to(&format!("{}{}", self.base, done.page)).into_response()
            }
            (Err(error), true) => (status_of(&error), harmless(problem(&error))).into_response(),
            (Err(error), false) => trouble(self, &error),
        }
    }
}
