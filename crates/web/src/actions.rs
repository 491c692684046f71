//! What the forms do.

use std::collections::HashMap;
use std::sync::Arc;

use axum::Form;
use axum::extract::{Path, Query, State};
use axum::response::{IntoResponse, Redirect, Response};
use crewbook_app::{Crewbook, Flags, LaterEdits, Route, RunLock, RunRequest};
use crewbook_folder::limits::Limit;
use crewbook_folder::picks::{self, Pick};
use crewbook_folder::question::{Channel, Reply, Subject};
use crewbook_folder::{Error, Id, Result, text};

use crate::{Site, pages};

type Fields = HashMap<String, String>;

/// A browser ends every line of a field with CRLF.
fn field(fields: &Fields, name: &str) -> String {
    fields.get(name).map(|value| value.replace("\r\n", "\n")).unwrap_or_default()
}

impl Site {
    /// Goes to the page that `outcome` names, or says what went wrong.
    fn then(&self, outcome: Result<String>) -> Response {
        outcome.map_or_else(
            |error| pages::trouble(self, &error),
            |page| Redirect::to(&format!("{}{page}", self.base)).into_response(),
        )
    }

    fn drive(&self, crewbook: Crewbook, run_lock: RunLock) -> String {
        let page = format!("run/{}", run_lock.run);
        let _ = self.runs.send((crewbook, run_lock));
        page
    }

    fn resume(&self, run: Id, limit: Option<Limit>) -> Result<String> {
        let crewbook = self.open()?;
        let run_lock = crewbook.go_on(run, limit, &self.flags)?;
        Ok(self.drive(crewbook, run_lock))
    }
}

pub(crate) async fn start(State(site): State<Arc<Site>>, Form(fields): Form<Fields>) -> Response {
    site.then(site.open().and_then(|mut crewbook| {
        if let Some(model) = fields.get("model") {
            crewbook.set_model(&model.parse()?)?;
            crewbook = crewbook.reopened()?;
        }
        let request = RunRequest {
            text: field(&fields, "request"),
            agent: Some(field(&fields, "agent")).filter(|agent| !agent.is_empty()),
            outputs: Vec::new(),
        };
        let flags = Flags {
            auto: site.flags.auto || fields.contains_key("auto"),
            chat: request.agent.is_none(),
            ..site.flags.clone()
        };
        let run_lock = crewbook.take_request(&request, Route::Agent, flags)?;
        Ok(site.drive(crewbook, run_lock))
    }))
}

pub(crate) async fn steer(
    State(site): State<Arc<Site>>,
    Path((run, verb)): Path<(Id, String)>,
    Query(query): Query<Fields>,
) -> Response {
    // These wait for a command to end, which the thread that drives it must be free to see.
    let aside = async |work: fn(Crewbook, Id) -> Result<()>| {
        let crewbook = site.open()?;
        let page = format!("run/{}", crewbook.report(run)?.task);
        tokio::task::spawn_blocking(move || work(crewbook, run))
            .await
            .unwrap_or_else(|_| Err(Error::failed("it did not finish")))
            .map(|()| page)
    };
    let undo =
        |crewbook: Crewbook, run| match &crewbook.undo(Some(run), LaterEdits::Keep)?.skipped[..] {
            [] => Ok(()),
            skipped => Err(Error::failed(format!(
                "These were left as they are: {}",
                text::list(skipped.iter().map(|file| format!("{} ({})", file.path, file.reason)))
            ))
            .hint("The rest was undone.")),
        };
    let outcome = match verb.as_str() {
        "resume" => query
            .get("limit")
            .map(|limit| limit.parse())
            .transpose()
            .and_then(|limit| site.resume(run, limit)),
        "cancel" => aside(|crewbook, run| crewbook.cancel(run).map(drop)).await,
        "undo" => aside(undo).await,
        _ => Err(Error::usage("there is no such action")),
    };
    site.then(outcome)
}

pub(crate) async fn audit(State(site): State<Arc<Site>>, Form(fields): Form<Fields>) -> Response {
    let audited = crewbook_app::audit::audit(&site.project, &site.machine).await;
    site.then(audited.and_then(|audited| {
        let waived =
            audited.findings.iter().find(|finding| finding.id.as_str() == field(&fields, "waive"));
        if let Some(finding) = waived {
            site.open()?.waive(finding, &field(&fields, "reason"))?;
        }
        Ok("audit?ran".to_owned())
    }))
}

pub(crate) async fn answer(
    State(site): State<Arc<Site>>,
    Path(id): Path<Id>,
    Form(fields): Form<Fields>,
) -> Response {
    let shared = Arc::clone(&site);
    // Approving a branch may run the tests, and the runs must go on meanwhile.
    let answering = tokio::task::spawn_blocking(move || {
        let (site, crewbook) = (&shared, shared.open()?);
        let verb = field(&fields, "do");
        let reply = match verb.as_str() {
            "approve" | "always" => Reply::Approved { always: verb == "always" },
            "reject" => Reply::Rejected { reason: field(&fields, "text") },
            "answer" => Reply::Text(field(&fields, "text")),
            _ => return Err(Error::usage("there is no such action")),
        };
        let edited = if matches!(reply, Reply::Approved { .. }) {
            edit(&crewbook, id, &fields)?
        } else {
            None
        };
        let response = crewbook_app::Response {
            reply,
            channel: Channel::Dashboard,
            hash: Some(field(&fields, "hash")),
            edited,
            lowers_rail: fields.contains_key("rail"),
        };
        if let Some((crewbook, run_lock)) = crewbook.answer_and_go_on(id, response, &site.flags)? {
            site.drive(crewbook, run_lock);
        }
        Ok("inbox".to_owned())
    });
    site.then(answering.await.unwrap_or_else(|error| Err(Error::failed(error.to_string()))))
}

/// What the owner has made of the item, if anything.
fn edit(crewbook: &Crewbook, id: Id, fields: &Fields) -> Result<Option<Vec<u8>>> {
    if fields.contains_key("edited") {
        let (Ok((_, saved)), typed) = (crewbook.editable(id), field(fields, "edited")) else {
            return Ok(None);
        };
        if text::decode(&saved).is_some_and(|shown| text::harmless(&shown) == typed) {
            return Ok(None);
        }
        let as_saved = text::Decoded::new(&saved).and_then(|saved| {
            saved.encode(
                &typed.replace('\n', if saved.text.contains("\r\n") { "\r\n" } else { "\n" }),
            )
        });
        return Ok(Some(as_saved.unwrap_or(typed.into_bytes())));
    }
    let Some(Subject::Decision(decision)) = crewbook.waiting(id)?.map(|item| item.subject) else {
        return Ok(None);
    };
    let (why, items): (_, Vec<String>) = (
        field(fields, "text").replace('\n', " "),
        (0..decision.items.len())
            .map(|at| field(fields, &format!("item{at}")).replace('\n', " "))
            .collect(),
    );
    let picks = items.iter().enumerate().map(|(at, item)| {
        if fields.contains_key(&format!("keep{at}")) {
            Pick::approved(item)
        } else {
            Pick::rejected(item, &why)
        }
    });
    Ok((!items.is_empty()).then(|| picks::checklist(picks).into_bytes()))
}
