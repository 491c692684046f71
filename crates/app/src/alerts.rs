//! Word to an owner who has walked away: a run needs an answer, has paused or has ended.
//!
//! It goes one way only. Nothing that a command or a server gives back is acted on.

use std::collections::HashSet;
use std::io::Write;
use std::sync::Arc;
use std::time::Duration;

use crewbook_folder::run::Status;
use crewbook_folder::{Context, Error, Id, Result, redact, text};
use crewbook_gate::sandbox::Input;
use crewbook_workplace::{Machine, process};
use futures_util::future::OptionFuture;
use serde::Serialize;
use serde_json::json;
use tokio::task::JoinSet;

use crate::{Activity, Crewbook, Observer, Report, Update};

/// How long a command or a server gets.
const PATIENCE: Duration = Duration::from_secs(5);
/// Twice this must fit in the 4,096 bytes that ntfy takes.
const SUMMARY_CHARS: usize = 300;

/// What `notify.command` reads. Its texts are redacted, and each is one harmless line.
#[derive(Debug, Clone, Serialize)]
pub struct Alert {
    pub event: Occasion,
    /// The run.
    pub task: Id,
    pub status: Status,
    /// The project's folder.
    pub project: String,
    /// Such as "Crewbook in shop: needs your answer".
    pub title: String,
    pub request: String,
    /// The question, the reason for the pause, or the result.
    pub summary: String,
    /// The inbox's items that hold the work up.
    pub questions: Vec<Id>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Occasion {
    Question,
    Paused,
    Ended,
}

impl Alert {
    fn new(event: Occasion, report: &Report) -> Self {
        let line = |words: &str, limit| text::headline(&text::harmless(&redact(words)), limit);
        let (state, summary) = match (event, report.questions.last()) {
            (Occasion::Question, Some(asked)) => ("needs your answer".to_owned(), &asked.title),
            _ => (report.status.to_string(), &report.summary),
        };
        let folder = report.project.rsplit('/').next().unwrap_or_default();
        Self {
            event,
            task: report.task,
            status: report.status,
            project: report.project.clone(),
            title: format!("Crewbook in {}: {state}", line(folder, 40)),
            request: report.tasks.first().map(|root| line(&root.title, 80)).unwrap_or_default(),
            summary: line(summary, SUMMARY_CHARS),
            questions: report.questions.iter().map(|item| item.id).collect(),
        }
    }

    /// Runs in the home folder: in the project, it could load code that an agent wrote.
    async fn pipe_to(&self, script: &str, machine: &Machine) -> Result<()> {
        let run = async {
            let mut event = tempfile::NamedTempFile::new()?;
            writeln!(event, "{}", json!(self))?;
            let input = Input::File(event.path().to_owned());
            let mut shell = machine.tether().command("/bin/sh", &machine.home, input)?;
            shell.args(["-c", script]);
            process::run(shell, PATIENCE).await
        };
        let finished = run.await.cannot("start it")?;
        match finished.code {
            Some(0) => Ok(()),
            Some(code) => {
                let said = text::headline(&redact(&finished.output), 200);
                Err(Error::failed(format!("it exited with code {code}. {said}").trim_end()))
            }
            None => Err(Error::failed(format!("it was stopped after {} s", PATIENCE.as_secs()))),
        }
    }

    /// Slack shows the body's `text`. The headers tell ntfy which of its fields to show.
    async fn post_to(&self, url: &str) -> Result<()> {
        let message = format!("{}\n{} · {}", self.summary, self.request, self.task);
        // In Slack, `<!channel>` would call everyone, and a link's preview would fetch it.
        let text = format!("{}\n{message}", self.title);
        let body = json!({
            "text": text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;"),
            "mrkdwn": false,
            "unfurl_links": false,
            "unfurl_media": false,
            "title": self.title,
            "message": message,
            "event": self.event,
            "task": self.task,
            "status": self.status,
        });
        let url = reqwest::Url::parse(url).map_err(|error| Error::failed(error.to_string()))?;
        let send = async {
            let client = crewbook_model::client_builder(&url).timeout(PATIENCE).build()?;
            let request = client.post(url).json(&body).header("X-Template", "yes");
            request.header("X-Title", "{{.title}}").header("X-Message", "{{.message}}").send().await
        };
        // A webhook's address is its password.
        let failed = |error: reqwest::Error| crewbook_model::describe(&error.without_url());
        match send.await.map_err(failed).map_err(Error::failed)?.status() {
            status if status.is_success() => Ok(()),
            status => Err(Error::failed(format!("the server answered {status}"))),
        }
    }
}

/// The alerts of one drive. They are delivered beside the work, and are given up when this is dropped.
pub(crate) struct Alerts {
    crewbook: Crewbook,
    observer: Observer,
    /// The questions that the owner has had word of.
    announced: HashSet<Id>,
    deliveries: JoinSet<()>,
}

impl Alerts {
    pub(crate) fn new(crewbook: &Crewbook, observer: &Observer) -> Self {
        Self {
            crewbook: crewbook.clone(),
            observer: Arc::clone(observer),
            announced: HashSet::new(),
            deliveries: JoinSet::new(),
        }
    }

    /// A question should not wait unseen until the other tasks have run out of work.
    pub(crate) fn announce_questions(&mut self, run: Id) -> Result<()> {
        let has_news = self.crewbook.opened.with_run(run, |run| {
            let mut asked = run.blocking_inquiries();
            Ok(asked.any(|asked| !self.announced.contains(&asked.question.id)))
        })?;
        if has_news {
            self.raise(Occasion::Question, &self.crewbook.report(run)?);
        }
        Ok(())
    }

    pub(crate) fn announce_rest(&mut self, report: &Report) {
        let occasion = match report.status {
            status if status.is_over() => Occasion::Ended,
            Status::Waiting if !report.questions.is_empty() => Occasion::Question,
            _ => Occasion::Paused,
        };
        self.raise(occasion, report);
    }

    /// Takes [`PATIENCE`] at most.
    pub(crate) async fn delivered(self) {
        self.deliveries.join_all().await;
    }

    fn raise(&mut self, occasion: Occasion, report: &Report) {
        let alert = Alert::new(occasion, report);
        self.crewbook.publish(Update::Alert(&alert));
        let known = self.announced.len();
        self.announced.extend(&alert.questions);
        let is_news = occasion != Occasion::Question || self.announced.len() > known;
        if is_news && self.crewbook.opened.untrusted_settings().is_ok_and(|it| it.is_empty()) {
            let delivery = deliver(self.crewbook.clone(), alert, Arc::clone(&self.observer));
            self.deliveries.spawn(delivery);
        }
    }
}

async fn deliver(crewbook: Crewbook, alert: Alert, observer: Observer) {
    let notify = &crewbook.opened.config.notify;
    let piping = notify.command.as_ref().map(|script| alert.pipe_to(script, &crewbook.machine));
    let posting = notify.url.as_ref().map(|url| alert.post_to(url));
    let (piped, posted) = tokio::join!(OptionFuture::from(piping), OptionFuture::from(posting));
    for (setting, outcome) in [("command", piped), ("url", posted)] {
        if let Some(Err(error)) = outcome {
            observer(Activity::Notice(&format!("`notify.{setting}` failed: {error}")));
        }
    }
}
