//! `run` and `resume`.

use std::io::Read;
use std::sync::Arc;

use crewbook_app::{Crewbook, Flags, Lane, Report, Route, RunLock, RunRequest, Unfinished};
use crewbook_folder::run::Status;
use crewbook_folder::{Context as _, Error, Id, Result, text};

use super::{Context, note_repairs};
use crate::live::Live;
use crate::output::{self, Printout, WARN};
use crate::prompt::{self, Interrupts};
use crate::{Exit, render};

impl Context {
    pub(super) async fn run(
        &self,
        mut request: RunRequest,
        lane: Option<Lane>,
        plan: Option<&str>,
        mut flags: Flags,
    ) -> Result<Exit> {
        if request.text == "-" {
            request.text = standard_input()?;
        }
        if request.text.trim().is_empty() && plan.is_none() {
            return Err(Error::usage("the request is empty")
                .hint("Say what you want done: crewbook run \"…\""));
        }
        let (crewbook, mut owner) = (self.open_or_init()?, Interrupts::listen()?);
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
            let found = crewbook_app::found_models(&self.machine, &self.project).await;
            flags.model = if found.is_empty() { None } else { owner.choose(&found).await };
        }
        let route = lane.map_or(Route::Agent, |lane| Route::Lane(lane, plan));
        let run_lock = crewbook.take_request(&request, route, flags)?;
        self.conclude(&crewbook, run_lock, &mut owner).await
    }

    pub(super) async fn resume(&self, task: Option<Id>, flags: Flags) -> Result<Exit> {
        let (crewbook, mut owner) = (self.open()?, Interrupts::listen()?);
        let unfinished = crewbook.unfinished()?;
        let run_lock = crewbook.resume(task, flags)?;
        if let Some(run) = unfinished.iter().find(|run| run.task == run_lock.run) {
            output::note(format_args!("Resuming {}: {}.", run.task, run.state));
        }
        self.conclude(&crewbook, run_lock, &mut owner).await
    }

    pub(super) async fn see_through(&self, crewbook: &Crewbook, run_lock: RunLock) -> Result<Exit> {
        self.conclude(crewbook, run_lock, &mut Interrupts::listen()?).await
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

/// In a terminal, questions are asked once nothing else can go on, so nothing is billed meanwhile.
pub(super) async fn drive(
    crewbook: &Crewbook,
    run_lock: RunLock,
    owner: &mut Interrupts,
    live: &Arc<Live>,
) -> Result<Report> {
    let mut crewbook = crewbook.followed_by(live.follower());
    loop {
        let mut interrupted = false;
        let interrupt = async {
            owner.next().await;
            interrupted = true;
        };
        let report = crewbook.drive(&run_lock, live.observer(), interrupt).await;
        live.clear();
        note_repairs(&crewbook);
        let report = report?;
        if interrupted || report.questions.is_empty() || !prompt::is_terminal() {
            return Ok(report);
        }
        for item in &report.questions {
            let Some(response) = owner.decide(&crewbook, item).await else {
                return crewbook.report(run_lock.run);
            };
            crewbook.answer(item.id, response)?;
        }
        // An answer may have hired someone.
        crewbook = crewbook.reopened()?;
    }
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
