//! Conversations: importing, keeping a run's, having a model extend their pages, and forgetting one.

use std::fmt::Write;
use std::path::PathBuf;

use crewbook_folder::question::Reply;
use crewbook_folder::run::Run;
use crewbook_folder::spec::ModelSpec;
use crewbook_folder::{Error, Id, Project, Result, blobs, redact, text};
use crewbook_hosts::Client;
use crewbook_hosts::transcript::{Record, Voice};
use crewbook_memory::search::{Index, Kind, Progress};
use crewbook_memory::sessions::{Message, Session, Sessions, history};
use crewbook_runner::worker;
use crewbook_team::{errand, lessons};
use serde::Serialize;
use serde_json::{Value, json};

use crate::consult::{Adviser, lessons_in};
use crate::memory::origin_of;
use crate::{Activity, Crewbook, Observer};

/// A long message is cut when it is kept.
const CLAIMS_A_MESSAGE: usize = 100;

#[derive(Debug, Default, Serialize)]
pub struct Imported {
    pub files: usize,
    /// Those that had something new.
    pub sessions: usize,
    pub messages: usize,
    pub bytes_read: u64,
    /// Files and lines that were skipped.
    pub warnings: Vec<String>,
    /// How many files could not be read at all.
    pub failed: usize,
}

impl Crewbook {
    /// With no paths, this project's history on this machine.
    pub fn import(&self, paths: &[PathBuf], observer: &Observer) -> Result<Imported> {
        if let Some(missing) = paths.iter().find(|path| !path.exists()) {
            return Err(Error::usage(format!("{} does not exist", missing.display()))
                .hint("Name transcripts, or folders of them."));
        }
        let [claude, codex] =
            Client::ALL.map(|client| crewbook_clients::own_folder(&self.machine, client));
        let files: Vec<PathBuf> = match paths {
            [] => history::of_project(self.project(), &claude, &codex),
            paths => paths
                .iter()
                .flat_map(
                    |path| if path.is_dir() { history::below(path) } else { vec![path.clone()] },
                )
                .collect(),
        };
        let (sessions, mut imported) =
            (self.opened.sessions()?, Imported { files: files.len(), ..Imported::default() });
        for (done, file) in (1..).zip(&files) {
            match sessions.capture(file, None, None) {
                Ok(captured) => {
                    imported.sessions += usize::from(captured.messages > 0);
                    imported.messages += captured.messages;
                    imported.bytes_read += captured.bytes_read;
                    imported.warnings.extend(captured.warnings);
                }
                Err(error) if error.kind == crewbook_folder::ErrorKind::DiskFull => {
                    return Err(error);
                }
                Err(error) => {
                    imported.failed += 1;
                    imported.warnings.push(error.message);
                }
            }
            observer(Activity::Counting { what: "transcripts read", done, total: files.len() });
        }
        let progress =
            |Progress { what, done, total }| observer(Activity::Counting { what, done, total });
        Index::fresh(self.project(), Some(&sessions), &[Kind::Sessions], &progress)
            .map(|_| imported)
    }

    /// Oldest first.
    pub fn sessions(&self, citing: Option<&str>) -> Result<Vec<Session>> {
        let Some(sessions) = Sessions::find(self.project(), &self.opened.config.memory)? else {
            return Ok(Vec::new());
        };
        citing.map_or_else(|| sessions.all(), |id| sessions.citing(id))
    }

    pub fn session(&self, name: &str) -> Result<(Session, Vec<Message>)> {
        let kept = Sessions::find(self.project(), &self.opened.config.memory)?;
        let sessions = kept.map_or_else(|| self.opened.sessions(), Ok)?;
        let session = sessions.get(name)?;
        sessions.messages(&session, 0).map(|messages| (session, messages))
    }

    /// Also withdraws the candidates that came from it.
    pub fn forget(&self, name: &str) -> Result<Session> {
        let sessions = self.opened.sessions()?;
        let session = sessions.get(name)?;
        for subagent in sessions.disown_subagents(&session)? {
            self.forget(subagent.id.as_str())?;
        }
        sessions.forget(&session)?;
        let origins = [origin_of(session.id), crewbook_team::proposals::origin_in(session.id)];
        for item in self.inbox()? {
            if item.subject.proposal().is_some_and(|proposal| {
                proposal.lesson().is_some_and(|lesson| origins.contains(&lesson.origin))
            }) {
                self.withdraw(item.id)?;
            }
        }
        let tasks = self.opened.with_run(session.id, |run| {
            Ok(run.tasks.iter().map(|task| task.id).collect::<Vec<_>>())
        });
        for task in tasks.into_iter().flatten() {
            let _ =
                std::fs::remove_file(self.project().local(format!("conversations/{task}.jsonl")));
        }
        Ok(session)
    }

    pub(crate) fn keep_run(&self, id: Id) -> Result<()> {
        if !self.opened.config.memory.capture {
            return Ok(());
        }
        let run = self.opened.with_run(id, |run| Ok(run.clone()))?;
        let sessions = self.opened.sessions()?;
        // A worker's own transcript would say the same again, among Crewbook's briefings.
        run.tasks
            .iter()
            .filter_map(|task| worker::session_of(self.project(), task.id))
            .try_for_each(|session| sessions.ignore(&session))?;
        let order = &run.root().order;
        sessions.keep_run(id, &redact(&order.file), &order.agent, said_in(self.project(), &run))
    }

    /// Has a model extend a conversation's page, or else those of the latest few, from what is new.
    pub async fn save(
        &self,
        name: Option<&str>,
        latest: usize,
        model: Option<ModelSpec>,
        observer: &Observer,
    ) -> Result<Vec<Session>> {
        if !self.opened.untrusted_settings()?.is_empty() {
            return Err(Error::failed("the settings in crew/crew.toml are not yet trusted")
                .hint("`crewbook doctor` lists them, and the next run asks."));
        }
        let due: Vec<Session> = {
            let sessions = self.opened.sessions()?;
            sessions.catch_up()?;
            let mut chosen = name.map_or_else(
                || sessions.all(),
                |name| sessions.get(name).map(|session| vec![session]),
            )?;
            chosen.drain(..chosen.len().saturating_sub(latest));
            chosen.retain(|session| {
                sessions
                    .messages(session, session.digest.written.up_to)
                    .is_ok_and(|new| !new.is_empty())
            });
            chosen
        };
        let Some(first) = due.first() else { return Ok(due) };
        // Whoever held the conversation in a client has that client.
        let its_own = || first.digest.client.parse().ok();
        let usual = model.or(self.usual_model()?).or_else(its_own);
        let (adviser, mut saved) = (self.adviser(usual.as_ref(), observer).await?, Vec::new());
        let run = errand::record(
            &self.opened,
            &format!("Summarise {}", text::count(due.len(), "conversation")),
        )?;
        for session in due {
            let id = session.id.to_string();
            while self.extend(&id, &adviser, run).await? {}
            saved.push(self.opened.sessions()?.get(&id)?);
        }
        self.opened.tidy().map(|()| saved)
    }

    /// One call's worth. False if there was nothing new.
    async fn extend(&self, id: &str, adviser: &Adviser, run: Id) -> Result<bool> {
        let session = self.opened.sessions()?.get(id)?;
        let (written, room) =
            (&session.digest.written, (adviser.engine.traits.context / 3).min(40_000));
        let mut prompt = format!(
            "The page so far: {}\n\nThe new part:",
            json!({ "summary": written.summary, "topics": written.topics })
        );
        let (mut up_to, mut used) = (None, 0);
        for message in self.opened.sessions()?.messages(&session, written.up_to)? {
            let said = text::within_tokens(&message.text, (room / 4).min(1000));
            used += text::tokens(said) + 4;
            if used > room {
                break;
            }
            let _ = write!(prompt, "\n{}: {said}", message.role);
            up_to = Some(message.id);
        }
        let Some(up_to) = up_to else { return Ok(false) };
        let reply =
            self.consult(adviser, run, include_str!("../assets/summarise.md"), &prompt).await?;
        let clean = |said: &Value, limit| {
            Some(text::headline(&redact(said.as_str()?), limit)).filter(|said| !said.is_empty())
        };
        let list = |field: &str| {
            reply[field]
                .as_array()
                .into_iter()
                .flatten()
                .filter_map(|said| clean(said, 200))
                .take(20)
                .collect::<Vec<_>>()
        };
        let summary = clean(&reply["summary"], 2000).ok_or_else(|| {
            Error::failed("the model gave no summary")
                .hint("Try again, or choose another with --model.")
        })?;
        self.opened.sessions()?.revise(&session, |digest| {
            let written = &mut digest.written;
            (written.summary, written.up_to) = (summary, up_to);
            written.milestones.extend(list("milestones"));
            let new: Vec<String> = list("topics")
                .into_iter()
                .filter(|topic| !written.topics.contains(topic))
                .collect();
            written.topics.extend(new);
            digest.corrections.clear();
        })?;
        lessons::offer_candidates(
            &self.opened,
            lessons_in(&reply),
            &origin_of(session.id),
            lessons::MAX_CANDIDATES,
            &mut || Ok(run),
        )
        .map(|_| true)
    }
}

/// A run as a conversation, from the journal, so that it is the same on every runner.
fn said_in(project: &Project, run: &Run) -> Vec<Record> {
    let blob = |hash| blobs::get_text(project, hash).unwrap_or_default();
    let mut records = Vec::new();
    for task in &run.tasks {
        let mut said = vec![(
            if task.id == run.id { Voice::Owner } else { Voice::Brief },
            blob(task.order.brief),
        )];
        said.extend(task.sources.iter().map(|source| (Voice::Read, source.name.clone())));
        for command in &task.commands {
            said.push((Voice::Command, command.text.clone()));
            said.extend(
                command
                    .outcome
                    .filter(|(ok, _)| !ok)
                    .map(|(_, output)| (Voice::Error, blob(output))),
            );
        }
        for asked in run.inquiries.iter().filter(|asked| asked.task == task.id) {
            if let Some(Reply::Text(reply) | Reply::Rejected { reason: reply }) =
                asked.answer.as_ref().map(|answer| &answer.reply)
                && asked.question.subject.proposal().is_none()
            {
                said.extend([
                    (Voice::Agent, asked.question.subject.title()),
                    (Voice::Owner, reply.clone()),
                ]);
            }
        }
        said.extend(
            run.changes(&[task.id])
                .into_iter()
                .map(|change| (Voice::Changed, change.path.to_string())),
        );
        for claims in crewbook_team::claims::of_task(task).chunks(CLAIMS_A_MESSAGE) {
            said.push((Voice::Agent, format!("Claims: {}", text::list(claims))));
        }
        records.push(Record { at: Some(task.created), said, ..Record::default() });
    }
    let mut signals: Vec<_> = run.tasks.iter().filter_map(|task| task.signal.as_ref()).collect();
    signals.sort_by_key(|signal| signal.timestamp);
    records.extend(signals.into_iter().map(|signal| Record {
        at: Some(signal.timestamp),
        said: vec![(Voice::Agent, signal.payload.summary.clone())],
        ..Record::default()
    }));
    records
}
