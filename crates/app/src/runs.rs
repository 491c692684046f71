//! Starting a run, and taking up one that stopped.

use std::fs::{self, File};
use std::time::Duration;

use crewbook_folder::config::Config;
use crewbook_folder::journal::{Fact, Kind, Options, Order};
use crewbook_folder::limits::Limits;
use crewbook_folder::profile::Profile;
use crewbook_folder::question::{Question, Subject};
use crewbook_folder::run::{Run, Status};
use crewbook_folder::servers::{self, Server};
use crewbook_folder::spec::ModelSpec;
use crewbook_folder::{Context, Error, Id, Result, text};
use crewbook_team::follow_up;

use crate::{Crewbook, models};

#[derive(Debug, Clone)]
pub struct RunRequest {
    pub text: String,
    /// With none, the orchestrator.
    pub agent: Option<String>,
    /// Files that must exist before the request is done.
    pub outputs: Vec<String>,
}

/// The owner's own word on how to run. A resumed run keeps whatever is not given again.
#[derive(Debug, Clone, Default)]
pub struct Flags {
    pub model: Option<ModelSpec>,
    pub auto: bool,
    pub trust: bool,
    pub limits: Limits,
    /// A name for a folder in `crew/projects`.
    pub project: Option<String>,
    /// The orchestrator is reminded of the turns before this one.
    pub chat: bool,
    /// The run goes on by itself when a usage limit lifts.
    pub wait: bool,
}

/// The sole right to drive one run.
pub struct RunLock {
    pub run: Id,
    pub(crate) options: Options,
    _lock: File,
}

#[derive(Debug, Clone, serde::Serialize)]
pub struct Unfinished {
    pub task: Id,
    pub request: String,
    /// Such as "the researcher is at 60%".
    pub state: String,
}

impl Crewbook {
    /// Whether [`Self::start`] would need to be given a model.
    pub fn lacks_model(&self, request: &RunRequest) -> Result<bool> {
        let configured = self.usual_model()?;
        Ok(models::for_profile(self.lead(request)?, configured.as_ref(), &self.opened.config)
            .is_none())
    }

    /// The model of a run that is given none.
    pub fn usual_model(&self) -> Result<Option<ModelSpec>> {
        match &self.chosen_model {
            Some(model) => Ok(Some(model.clone())),
            None => models::configured(&self.machine, &self.opened.config),
        }
    }

    pub(crate) fn lead(&self, request: &RunRequest) -> Result<&Profile> {
        self.opened.roster().require(request.agent.as_deref().unwrap_or(Profile::ORCHESTRATOR))
    }

    /// Journals a new run. Nothing is spent until it is driven.
    pub fn start(&self, request: &RunRequest, flags: Flags) -> Result<RunLock> {
        self.project().require_writable()?;
        self.notice_changes(&[])?;
        let lead = self.lead(request)?;
        let order =
            crewbook_team::order(&self.opened, &lead.into(), &request.text, &request.outputs)?;
        self.launch(order, lead, flags)
    }

    /// `lead` is the first agent that will need a model.
    pub(crate) fn launch(
        &self,
        order: (Id, Order),
        lead: &Profile,
        flags: Flags,
    ) -> Result<RunLock> {
        let earlier = if flags.chat { self.last_turn()? } else { None };
        self.launch_after(earlier, order, lead, flags)
    }

    /// As [`Self::launch`], for the turn after the run or the task `earlier`.
    pub(crate) fn launch_after(
        &self,
        earlier: Option<Id>,
        (run, order): (Id, Order),
        lead: &Profile,
        flags: Flags,
    ) -> Result<RunLock> {
        self.opened.require_accepted_rules()?;
        self.notice_changes(&[])?;
        let config = &self.opened.config;
        let model = flags.model.map_or_else(|| self.usual_model(), |model| Ok(Some(model)))?;
        let first =
            models::for_profile(lead, model.as_ref(), config).ok_or_else(models::none_chosen)?;
        models::check(&first, &self.machine, self.project(), config)?;
        let options = Options {
            model: model.or(Some(first)),
            auto: flags.auto,
            limits: flags.limits,
            project: self.enter_project(flags.project)?,
            chat: flags.chat,
            wait: flags.wait,
        };
        let run_lock = RunLock { run, options: options.clone(), _lock: self.take_run(run)? };
        self.trust_if(flags.trust)?;
        // The options are journalled at once, so that `resume` has them after the earliest crash.
        self.opened.with_journal(|journal| {
            let mut events = follow_up::new_run(self.project(), journal, (run, order), earlier);
            events.extend([Fact::Driven { options }, Fact::Rested].map(|fact| fact.on(run)));
            journal.commit(run, events).map(|()| run_lock)
        })
    }

    /// Takes up the run that has this task or question. With no id, the latest that is unfinished.
    pub fn resume(&self, id: Option<Id>, flags: Flags) -> Result<RunLock> {
        let run = self.opened.with_journal(|journal| match id {
            Some(id) => Ok(journal.run_of(id)?.id),
            None => latest(&journal.recent(10)?),
        })?;
        if self.opened.with_run(run, |run| Ok(run.is_in_client()))? {
            return Err(Error::failed(format!(
                "a subagent in your own client is working on task {run}"
            ))
            .hint(format!(
                "If that client has crashed, close the task with `crewbook tasks cancel {run}`."
            )));
        }
        let lock = self.take_run(run)?;
        self.opened.require_accepted_rules()?;
        self.notice_changes(&[])?;
        let kept = self.opened.with_run(run, |run| Ok(run.options.clone()))?;
        let model = match flags.model.or(kept.model) {
            None => self.usual_model()?,
            model => model,
        };
        self.trust_if(flags.trust)?;
        if flags.trust {
            self.trust_workflows_of(run)?;
        }
        let options = Options {
            model,
            auto: kept.auto || flags.auto,
            limits: kept.limits.with(&flags.limits),
            project: self.enter_project(flags.project)?.or(kept.project),
            chat: kept.chat,
            wait: kept.wait || flags.wait,
        };
        Ok(RunLock { run, options, _lock: lock })
    }

    /// This owner's runs that stopped before their end and that no process drives, oldest first.
    pub fn unfinished(&self) -> Result<Vec<Unfinished>> {
        self.opened.with_journal(|journal| {
            let runs = journal
                .recent(0)?
                .into_iter()
                .filter(|run| run.own && !run.status().is_over() && !self.is_driven(run));
            Ok(runs
                .map(|run| Unfinished {
                    task: run.id,
                    request: run.root().order.title.clone(),
                    state: describe(run),
                })
                .collect())
        })
    }

    pub(crate) fn is_driven(&self, run: &Run) -> bool {
        let may_be = run.driven_at.is_some() || run.options.wait;
        run.is_in_client() || (may_be && !run.status().is_over() && self.is_locked(run))
    }

    /// Whether it is driven, or has just been started and is about to be.
    pub(crate) fn is_taken(&self, run: &Run) -> bool {
        self.is_driven(run) || (run.root().status == Status::Queued && self.is_locked(run))
    }

    fn is_locked(&self, run: &Run) -> bool {
        matches!(self.project().try_lock(&lock_name(run.id)), Ok(None))
    }

    pub(crate) fn take_run(&self, run: Id) -> Result<File> {
        // Another process may hold it for an instant, just to see whether it is free.
        for _ in 0..20 {
            match self.project().try_lock(&lock_name(run))? {
                Some(lock) => return Ok(lock),
                None => std::thread::sleep(Duration::from_millis(10)),
            }
        }
        Err(Error::failed(format!("another Crewbook process is working on run {run}"))
            .hint(format!("Wait for it, or stop it with `crewbook tasks cancel {run}`.")))
    }

    /// Creates the project if it is new, and gives its folder's name.
    fn enter_project(&self, typed: Option<String>) -> Result<Option<String>> {
        let Some(typed) = typed else { return Ok(None) };
        let (projects, plain) = (self.project().path("crew/projects"), text::slug(&typed));
        if plain.is_empty() || plain.len() > 100 || typed.contains('/') {
            return Err(Error::usage(format!(
                "`{}` is not a name for a project",
                text::headline(&typed, 100)
            ))
            .hint("Use a few words, such as --project thesis."));
        }
        let mut known = fs::read_dir(&projects)
            .into_iter()
            .flatten()
            .flatten()
            .filter(|entry| entry.path().is_dir())
            .filter_map(|entry| entry.file_name().into_string().ok());
        if let Some(name) = known.find(|name| text::slug(name) == plain) {
            return Ok(Some(name));
        }
        let create = fs::create_dir_all(projects.join(&plain)).and_then(|()| {
            fs::write(
                projects.join(&plain).join("context.md"),
                format!("# {}\n", text::headline(&typed, 100)),
            )
        });
        create.cannot(format_args!("create crew/projects/{plain}")).map(|()| Some(plain))
    }

    pub(crate) fn trust_if(&self, trust: bool) -> Result<()> {
        if !trust {
            return Ok(());
        }
        self.opened.trust_claude_rules()?;
        let servers = servers::load(self.project()).unwrap_or_default();
        let servers = servers.iter().map(|server| Server::agreement(&server.definition()));
        let mut agreements = servers.chain([Config::agreement(&self.opened.config.sensitive())]);
        agreements.try_for_each(|agreement| self.opened.owner.agree(self.project(), &agreement))
    }

    /// Journals that this process drives the run, and withdraws the questions that the owner has
    /// since settled in another way. False if the run must first wait for its settings to be trusted.
    pub(crate) fn begin_driving(&self, run_lock: &RunLock) -> Result<bool> {
        let (settings, standing) =
            (self.opened.untrusted_settings()?, self.opened.standing_grants()?);
        let agreements = self.opened.owner.agreements(self.project())?;
        let trusted = settings.is_empty();
        let trust = Subject::Trust { settings };
        self.opened.with_journal(|journal| {
            let run = journal.run(run_lock.run)?;
            let newly_automatic = run_lock.options.auto && !run.options.auto;
            let is_moot = |subject: &Subject| match subject {
                Subject::Trust { .. } => *subject != trust,
                Subject::Server { definition, .. } => {
                    agreements.contains(&Server::agreement(definition))
                }
                // The gate asks again if it still must.
                Subject::Permission { grants, .. } => {
                    newly_automatic || grants.iter().all(|grant| standing.contains(grant))
                }
                _ => false,
            };
            let mut events = vec![Fact::Driven { options: run_lock.options.clone() }.on(run.id)];
            let moot = run.open_inquiries().filter(|asked| is_moot(&asked.question.subject));
            events.extend(
                moot.map(|asked| Fact::Withdrawn { question: asked.question.id }.on(asked.task)),
            );
            if !trusted {
                if !run.open_inquiries().any(|asked| asked.question.subject == trust) {
                    let question =
                        Question { id: Id::random(), step: String::new(), subject: trust };
                    events.push(Fact::Asked { question }.on(run.id));
                }
                events.push(Fact::Waiting.on(run.id));
            }
            journal.commit(run_lock.run, events).map(|()| trusted)
        })
    }
}

pub(crate) fn lock_name(run: Id) -> String {
    format!("run-{run}")
}

/// If every run is over, the last is only reported again.
fn latest(runs: &[&Run]) -> Result<Id> {
    let unfinished =
        || runs.iter().rev().filter(|run| !run.status().is_over() && !run.is_in_client());
    match (
        unfinished().find(|run| run.own),
        unfinished().next(),
        runs.iter().rfind(|run| !run.is_errand()),
    ) {
        (Some(run), ..) | (None, None, Some(run)) => Ok(run.id),
        (None, Some(foreign), _) => Err(Error::failed(format!(
            "run {} came with this folder: you did not start it here",
            foreign.id
        ))
        .hint(format!(
            "Read it with `crewbook tasks show {0}`. `crewbook resume {0}` takes it up.",
            foreign.id
        ))),
        (None, None, None) => {
            Err(Error::failed("there is nothing to resume")
                .hint("Start with `crewbook run \"…\"`."))
        }
    }
}

fn describe(run: &Run) -> String {
    let open = run.tasks.iter().filter(|task| !task.status.is_over());
    let working = open.filter(|task| run.children(task.id).all(|child| child.status.is_over()));
    let state = |task: &crewbook_folder::run::Task| {
        let asks = run.blocking_inquiries().any(|asked| asked.task == task.id);
        match (&task.progress, task.status) {
            _ if asks && task.order.kind == Kind::Plan => {
                format!("{} waits for your decision", task.order.agent)
            }
            _ if asks => format!("the {} waits for your answer", task.order.agent),
            (Some(progress), _) => format!("the {} is at {}%", task.order.agent, progress.percent),
            (None, Status::Queued) if task.model.is_none() => {
                format!("the {} has not started", task.order.agent)
            }
            (None, _) if task.order.kind == Kind::Plan => "it has steps left".to_owned(),
            (None, _) => format!("the {} has not finished", task.order.agent),
        }
    };
    text::list(working.take(5).map(state))
}
