//! `run` and `resume`.

use std::io::Read;
use std::sync::Arc;

use crewbook_app::{Attachments, Crewbook, Flags, Route, RunLock, RunRequest, Unfinished};
use crewbook_folder::run::Status;
use crewbook_folder::spec::ModelSpec;
use crewbook_folder::{Context as _, Error, Id, Result, text};

use super::Context;
use super::driving::drive;
use crate::live::Live;
use crate::output::{self, DIM, Printout, WARN};
use crate::prompt::{self, Interrupts};
use crate::{Exit, render};

impl Context {
    pub(super) async fn run(
        &self,
        mut request: RunRequest,
        route: Route<'_>,
        mut flags: Flags,
    ) -> Result<Exit> {
        // What comes by a pipe may be anyone's text, and attaches nothing.
        let typed = request.text.clone();
        if request.text == "-" {
            request.text = standard_input()?;
        }
        let has_plan =
            matches!(route, Route::Lane(_, Some(_)) | Route::Branch { plan: Some(_), .. });
        if request.text.trim().is_empty() && !has_plan {
            return Err(Error::usage("the request is empty")
                .hint("Say what you want done: crewbook run \"…\""));
        }
        note_automation(&request.text);
        let (crewbook, mut owner) = (self.open_or_init()?, self.owner()?);
        if crewbook.is_sweep_due() {
            output::note("Old records are due for `crewbook memory sweep`.");
        }
        for problem in crewbook.problems().iter().take(5) {
            Printout::default()
                .line(
                    WARN,
                    format_args!("{} is not on the team: {}", problem.file, problem.message),
                )
                .note();
        }

        offer_workflows(&crewbook)?;
        let unfinished = crewbook.unfinished()?;
        note_unfinished(&unfinished);
        if let Some(earlier) = unfinished.last().filter(|_| prompt::is_terminal()) {
            let Some(answer) = owner.ask("Go on with it first? [y/N]").await else {
                return Ok(Exit::Waiting);
            };
            if answer.to_lowercase().starts_with('y') {
                let report = drive(
                    &crewbook,
                    crewbook.resume(Some(earlier.task), Flags::default())?,
                    &mut owner,
                    &Arc::default(),
                )
                .await?;
                let mut out = Printout::default();
                render::report(&mut out, &report);
                out.end().note();
                if !report.status.is_over() {
                    output::note("Your new request was not started.");
                    return Ok(Exit::Waiting);
                }
            }
        }

        if flags.model.is_none() && prompt::is_terminal() && crewbook.lacks_model(&request)? {
            flags.model = self.offer_models(&mut owner).await;
        }
        let files = attach_aloud(&crewbook, &typed)?;
        let run_lock = crewbook.take_request(&request, route, flags)?;
        crewbook.attach(run_lock.run, &files)?;
        self.conclude(&crewbook, run_lock, &mut owner).await
    }

    /// Asks which of this machine's models to use, if it has any.
    pub(super) async fn offer_models(&self, owner: &mut Interrupts) -> Option<ModelSpec> {
        let found = crewbook_app::found_models(&self.machine, &self.project).await;
        if found.is_empty() {
            return None;
        }
        owner.choose(&found, &crewbook_app::check_clients(&self.machine, &self.project).await).await
    }

    pub(super) async fn resume(&self, task: Option<Id>, flags: Flags) -> Result<Exit> {
        let (crewbook, mut owner) = (self.open()?, self.owner()?);
        let unfinished = crewbook.unfinished()?;
        let run_lock = crewbook.resume(task, flags)?;
        if let Some(run) = unfinished.iter().find(|run| run.task == run_lock.run) {
            output::note(format_args!("Resuming {}: {}.", run.task, run.state));
        }
        self.conclude(&crewbook, run_lock, &mut owner).await
    }

    pub(super) async fn see_through(&self, crewbook: &Crewbook, run_lock: RunLock) -> Result<Exit> {
        self.conclude(crewbook, run_lock, &mut self.owner()?).await
    }

    /// With Tab set for this project's paths.
    pub(super) fn owner(&self) -> Result<Interrupts> {
        let mut owner = Interrupts::listen()?;
        owner.keyboard.completions.root = self.project.root().to_owned();
        owner.keyboard.completions.home = std::env::home_dir().unwrap_or_default();
        Ok(owner)
    }

    async fn conclude(
        &self,
        crewbook: &Crewbook,
        run_lock: RunLock,
        owner: &mut Interrupts,
    ) -> Result<Exit> {
        let live = Arc::new(Live::answering(self.output));
        let report = drive(crewbook, run_lock, owner, &live).await?;
        live.conclude(&report);
        if report.status == Status::Done && !self.output.json && crewbook.can_commit(report.task) {
            output::note(format_args!(
                "`crewbook tasks commit {}` commits just these files.",
                report.task
            ));
        }
        Ok(report.status.into())
    }
}

impl From<Status> for Exit {
    fn from(status: Status) -> Self {
        match status {
            Status::Done => Self::Done,
            Status::Blocked | Status::Cancelled => Self::Failed,
            _ => Self::Waiting,
        }
    }
}

pub(super) fn note_automation(request: &str) {
    if crewbook_app::asks_for_automation(request) {
        let notice = "Your words turn automation on: what the sandbox confines runs unasked.";
        Printout::default().line(WARN, notice).note();
    }
}

/// Takes the files that `words` name with `@`, and says which.
pub(super) fn attach(crewbook: &Crewbook, words: &str, out: &mut Printout) -> Result<Attachments> {
    let found = crewbook.attachments_in(words)?;
    for file in &found.files {
        out.line(DIM, format_args!("  Attached {}.", file.name));
    }
    for name in &found.missing {
        out.line(WARN, format_args!("  There is no file {name}, so it is not attached."));
    }
    Ok(found)
}

pub(super) fn attach_aloud(crewbook: &Crewbook, words: &str) -> Result<Attachments> {
    let mut out = Printout::default();
    attach(crewbook, words, &mut out).inspect(|_| out.note())
}

pub(super) fn offer_workflows(crewbook: &Crewbook) -> Result<()> {
    for file in crewbook.workflows()?.iter().filter(|file| file.workflow.starts_with_a_session()) {
        output::note(format_args!(
            "A workflow is due at start-up: `crewbook workflow run {}`.",
            file.workflow.name
        ));
    }
    Ok(())
}

pub(super) fn note_unfinished(runs: &[Unfinished]) {
    let mut out = Printout::default();
    runs[runs.len().saturating_sub(3)..].iter().for_each(|run| render::unfinished(&mut out, run));
    out.note();
}

pub(super) fn standard_input() -> Result<String> {
    // More than any request may hold, so that the refusal comes from the one place that knows the limit.
    const ENOUGH: u64 = 1 << 20;
    let mut bytes = Vec::new();
    std::io::stdin().take(ENOUGH).read_to_end(&mut bytes).cannot("read the request")?;
    text::decode(&bytes).ok_or_else(|| Error::usage("the request on standard input is not text"))
}
