//! Carries a run out: asks the scheduler, starts stretches, and records how each ends.

mod detours;
mod tallies;
mod wishes;

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};
use std::fs;
use std::pin::pin;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use crewbook_folder::journal::{Fact, Kind, Options, Order};
use crewbook_folder::limits::LimitKind;
use crewbook_folder::pause::Pause;
use crewbook_folder::profile::Tier;
use crewbook_folder::run::Status;
use crewbook_folder::signal::{Ending, Payload};
use crewbook_folder::{Error, Id, Result, servers, text};
use crewbook_gate::Tool;
use crewbook_plans::{CheckOrder, Conductor};
use crewbook_runner::{Job, Rest, Toolbox};
use crewbook_team::schedule::{self, Move};
use crewbook_team::watch::WriteAccess;
use crewbook_team::{Assignment, budget, edits};
use jiff::Timestamp;
use tokio::sync::Notify;
use tokio::task::{AbortHandle, JoinSet};

use crate::active::ActiveTask;
use crate::alerts::Alerts;
use crate::budget::RunBudget;
use crate::desk::TeamDesk;
use crate::models;
use crate::outages::Outages;
use crate::runs::lock_name;
use crate::steering::{PAUSE, TRY_NOW};
use crate::{Activity, Crewbook, Observer, Report, RunLock, Update};

/// How often the driver looks for what other processes have appended, and refreshes the board.
const TICK: Duration = Duration::from_millis(200);
/// Saving the index takes longer as a run grows, so the driver rests this many times as long before the
/// next. A task then costs the same in a large run, and a crash only leaves more entries to replay.
const REST_AFTER_SAVING: u32 = 50;

impl Crewbook {
    /// Drives the run until it ends, pauses or waits for the owner, or until `interrupt` completes.
    ///
    /// Use a current-thread runtime: a sandboxed command dies with the thread that started it.
    pub async fn drive(
        &self,
        run_lock: &RunLock,
        observer: Observer,
        interrupt: impl Future<Output = ()>,
    ) -> Result<Report> {
        let (run, mut interrupt) = (run_lock.run, pin!(interrupt));
        if !self.opened.with_run(run, |run| Ok(run.status().is_over()))? {
            let mut driver = Driver {
                crewbook: self,
                run,
                options: &run_lock.options,
                observer: Arc::clone(&observer),
                stretches: JoinSet::new(),
                running: HashMap::new(),
                plans: HashMap::new(),
                tallies: HashMap::new(),
                outages: Outages::default(),
                tried_now: self.last_asked(run, &TRY_NOW)?,
                hurried: HashSet::new(),
                settled: Arc::default(),
                alerts: Alerts::new(self, &observer),
            };
            let earlier_pause = self.last_asked(run, &PAUSE)?;
            let outcome = if self.begin_driving(run_lock)? {
                tokio::select! {
                    biased;
                    () = &mut interrupt => Ok(Stop::Interrupted),
                    outcome = driver.work() => outcome,
                    asked = self.until_asked_to_pause(run, earlier_pause) => {
                        asked.map(|()| Stop::Paused)
                    }
                }
            } else {
                Ok(Stop::Idle)
            };
            let pause = outcome.clone().map_or_else(|error| Some(error.into()), Stop::pause);
            let rested = driver.rest(pause).await;
            // If the run's records are gone, that is the cause of whatever else went wrong.
            self.opened.with_run(run, |_| Ok(()))?;
            let was_interrupted = matches!(outcome, Ok(Stop::Interrupted | Stop::Paused));
            let stop = outcome.and_then(|stop| rested.map(|()| stop));
            let (report, mut alerts) = (self.report(run)?, driver.alerts);
            self.publish(Update::Rested(&report));
            // Whoever interrupts a run is there to see it pause.
            if !was_interrupted {
                alerts.announce_rest(&report);
            }
            let remembering = async {
                let Ok(stop) = &stop else { return };
                let was_cut_short = !matches!(stop, Stop::Idle);
                // The work is done whether or not it can be remembered.
                if let Err(error) = self.remember_run(run_lock, was_cut_short, &observer).await {
                    observer(Activity::Notice(&error.to_string()));
                }
            };
            if was_interrupted {
                remembering.await;
            } else {
                tokio::select! {
                    biased;
                    _ = async { tokio::join!(remembering, alerts.delivered()) } => {}
                    () = &mut interrupt => {}
                }
            }
            stop?;
        }
        self.clean_up(run)?;
        self.report(run)
    }

    async fn remember_run(
        &self,
        run_lock: &RunLock,
        was_cut_short: bool,
        observer: &Observer,
    ) -> Result<()> {
        self.keep_run(run_lock.run)?;
        let status = self.opened.with_run(run_lock.run, |run| Ok(run.status()))?;
        if was_cut_short || !status.is_over() || status == Status::Cancelled {
            return Ok(());
        }
        self.curate(run_lock.run, &run_lock.options, observer).await?;
        if self.opened.config.memory.summarise {
            self.publish(Update::Remembering { what: "summarising the conversation" });
            self.save(None, 3, run_lock.options.model.clone(), observer).await?;
        }
        Ok(())
    }

    /// Removes what only unfinished tasks need, and refreshes the board.
    pub(crate) fn clean_up(&self, run: Id) -> Result<()> {
        self.opened.with_run(run, |run| {
            self.dismiss(|id| run.task(id).is_ok_and(|task| task.status != Status::Waiting));
            for task in run.tasks.iter().filter(|task| task.status.is_over()) {
                let _ = fs::remove_dir_all(self.machine.temp(task.id));
            }
            if run.status().is_over() {
                let _ = fs::remove_file(self.project().local("locks").join(lock_name(run.id)));
            }
            Ok(())
        })?;
        self.opened.tidy()
    }
}

/// Why a driver lets go of its run.
#[derive(Clone)]
enum Stop {
    /// Nothing is running, and nothing can start.
    Idle,
    Interrupted,
    /// The owner asked for that, perhaps from another process.
    Paused,
    OutOfTime(Error),
}

impl Stop {
    /// Why whatever is still running is paused.
    fn pause(self) -> Option<Pause> {
        match self {
            Self::Idle => None,
            Self::Interrupted => Some(Pause::new("Interrupted. Go on with `crewbook resume`.")),
            Self::Paused => Some(Pause::new("You paused it.")),
            Self::OutOfTime(limit) => Some(limit.into()),
        }
    }
}

struct Driver<'a> {
    crewbook: &'a Crewbook,
    run: Id,
    options: &'a Options,
    observer: Observer,
    stretches: JoinSet<Result<Rest>>,
    running: HashMap<Id, AbortHandle>,
    plans: HashMap<Id, Arc<Mutex<Conductor>>>,
    /// How many items of each batch were last shown as over.
    tallies: HashMap<(Id, String), usize>,
    outages: Outages,
    /// The owner's last wish to try at once that has been dealt with.
    tried_now: Option<u64>,
    /// The tasks whose stretches are being ended for that, to start again.
    hurried: HashSet<Id>,
    /// Signalled when a model call is settled, for those that wait on the budget.
    settled: Arc<Notify>,
    alerts: Alerts,
}

impl Driver<'_> {
    /// May be dropped wherever it waits.
    async fn work(&mut self) -> Result<Stop> {
        let opened = &self.crewbook.opened;
        // Settles what a command or an edit left when the last process died.
        WriteAccess::try_take(opened)?;
        edits::close_abandoned(opened, self.run)?;
        self.warn_of_fallbacks();

        let (mut tidied, mut next_save) = (0, Instant::now());
        let mut tick = tokio::time::interval_at(tokio::time::Instant::now() + TICK, TICK);
        tick.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        loop {
            self.schedule().await?;
            tokio::select! {
                biased;
                ended = self.stretches.join_next_with_id() => match ended {
                    Some(Ok((id, outcome))) => self.stopped(id, outcome)?,
                    Some(Err(error)) => {
                        let why = format!("the task failed inside Crewbook: {error}");
                        self.stopped(error.id(), Err(Error::failed(why)))?;
                    }
                    None => if !self.wait_for_a_model().await? {
                        return Ok(Stop::Idle);
                    },
                },
                _ = tick.tick() => {
                    if let Some(limit) = self.watch()? {
                        return Ok(Stop::OutOfTime(limit));
                    }
                    self.wake_the_due()?;
                    self.try_now_if_asked()?;
                    self.show_spend()?;
                    let seq = opened.with_journal(|journal| Ok(journal.seq()))?;
                    if std::mem::replace(&mut tidied, seq) != seq {
                        let start = Instant::now();
                        if start >= next_save {
                            opened.tidy()?;
                            next_save = start + start.elapsed() * REST_AFTER_SAVING;
                        } else {
                            opened.refresh_board()?;
                        }
                        self.alerts.announce_questions(self.run)?;
                    }
                }
            }
        }
    }

    async fn schedule(&mut self) -> Result<()> {
        let opened = &self.crewbook.opened;
        loop {
            let moves = opened.with_run(self.run, |run| Ok(schedule::next(run, &opened.config)))?;
            if moves.is_empty() {
                return Ok(());
            }
            for step in moves {
                match step {
                    Move::Start(task) => {
                        if let Err(error) = self.start(task).await {
                            self.pause(task, error)?;
                        }
                    }
                    Move::Block { task, after } => opened.with_journal(|journal| {
                        let run = journal.run(self.run)?;
                        let why = match run.task(after)?.status {
                            Status::Done => "is yet to be scored".to_owned(),
                            status => format!("ended {status}"),
                        };
                        let summary = format!(
                            "Not started: it needs the output of task {after}, which {why}."
                        );
                        let payload = Payload {
                            blockers: vec![summary.clone()],
                            summary,
                            ..Payload::default()
                        };
                        let event = crewbook_team::finished(
                            run,
                            run.task(task)?,
                            Ending::Blocked,
                            payload,
                            None,
                        );
                        journal.commit(self.run, vec![event])
                    })?,
                }
            }
        }
    }

    async fn start(&mut self, task: Id) -> Result<()> {
        let opened = &self.crewbook.opened;
        let (order, again) = opened.with_run(self.run, |run| {
            run.task(task).map(|task| (task.order.clone(), task.model.is_some()))
        })?;
        match order.kind {
            Kind::Plan => return self.advance(task),
            Kind::Check => return self.start_check(task, &order),
            Kind::Agent | Kind::Subagent | Kind::Program => {}
        }
        let profile = opened.roster().require(&order.agent)?;
        let model = models::for_profile(profile, self.options.model.as_ref(), &opened.config)
            .ok_or_else(models::none_chosen)?;
        let (model, ways) = self.route(task, model)?;
        let engine =
            self.crewbook.engine(&model, self.options.model.as_ref(), &self.observer).await?;

        let crewbook = self.crewbook.at_work(&order.terms)?;
        let mut assignment = Assignment::new(&crewbook.opened, self.run, task, profile);
        assignment.agent.keep_to(&order.terms);
        let offers = |tool: &Tool| match tool {
            Tool::Read => assignment.agent.tier != Tier::Orchestrator,
            Tool::Skill => !opened.skills_for_agents().is_empty(),
            Tool::Write | Tool::Edit => order.terms.duty.is_none(),
            Tool::WebSearch => engine.search.is_some(),
            _ => true,
        };
        let tools = Tool::ALL
            .into_iter()
            .filter(|tool| assignment.agent.has(*tool))
            .filter(offers)
            .collect();
        let servers = servers::load(opened.project()).unwrap_or_else(|error| {
            if task == self.run && !again {
                (self.observer)(Activity::Notice(&error.to_string()));
            }
            Vec::new()
        });
        let mut job = Job {
            task,
            model: model.clone(),
            traits: engine.traits,
            effort: profile.effort,
            tools,
            search: engine.search.clone(),
            servers: if engine.traits.small { Vec::new() } else { servers },
        };

        let facts = [Fact::Started { model: model.clone() }]
            .into_iter()
            .chain((!again).then(|| Fact::Briefed(assignment.briefer().basis())))
            .chain((!again).then(|| assignment.briefer().rules_in_force()).transpose()?);
        let events = facts.map(|fact| fact.on(task)).collect();
        opened.with_journal(|journal| journal.commit(self.run, events))?;
        (self.observer)(Activity::Started {
            task,
            agent: &order.agent,
            title: &order.title,
            again,
        });

        let budget = RunBudget {
            opened: Arc::clone(opened),
            run: self.run,
            task,
            model,
            tariff: engine.tariff.into(),
            settled: Arc::clone(&self.settled),
        };
        let active = ActiveTask { crewbook, assignment, observer: Arc::clone(&self.observer) };
        let desk = TeamDesk { active, budget, ways };
        let stretch = self.stretches.spawn(async move {
            let ActiveTask { crewbook, assignment, .. } = &desk.active;
            crewbook.await_accepted_rules().await?;
            if job.traits.small && !assignment.completion().declare_outputs()? {
                return Ok(Rest::Finished);
            }
            let Some(servers) = assignment.permissions().trusted_servers(job.servers)? else {
                return Ok(Rest::Waiting);
            };
            job.servers = servers;
            let tether = crewbook.machine.tether();
            engine.runner.run(Toolbox::new(&job, crewbook.opened.resolver(), &desk, &tether)).await
        });
        self.running.insert(task, stretch);
        Ok(())
    }

    /// A plan's pass may call git, so it is kept off the thread that all agents share.
    fn advance(&mut self, task: Id) -> Result<()> {
        let conductor = match self.plans.entry(task) {
            Entry::Occupied(known) => Arc::clone(known.get()),
            Entry::Vacant(place) => Arc::clone(
                place.insert(Arc::new(
                    Conductor::new(
                        &self.crewbook.opened,
                        self.crewbook.machine.workshop(),
                        self.run,
                        task,
                    )?
                    .into(),
                )),
            ),
        };
        self.commit(task, Fact::Woken)?;
        let pass = move || {
            conductor
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .advance()
                .map(|()| Rest::Waiting)
        };
        self.running.insert(task, self.stretches.spawn_blocking(pass));
        Ok(())
    }

    fn start_check(&mut self, task: Id, order: &Order) -> Result<()> {
        let crewbook = self.crewbook.at_work(&order.terms)?;
        let opened = &crewbook.opened;
        let check: CheckOrder = crewbook_plans::spec_of(opened, self.run, task)?;
        let assignment = Assignment::of_check(opened, self.run, task);
        let active = ActiveTask { crewbook, assignment, observer: Arc::clone(&self.observer) };
        self.commit(task, Fact::Woken)?;
        let title = match &check {
            CheckOrder::Run(check) => check.name.clone(),
            CheckOrder::Baseline { check, .. } => format!("{}, before the change", check.name),
            CheckOrder::Prove(owed) if owed.demands.is_empty() => order.title.clone(),
            CheckOrder::Prove(owed) => text::list(owed.demands.iter().map(|it| &it.check().name)),
        };
        (self.observer)(Activity::Started {
            task,
            agent: &order.agent,
            title: &title,
            again: false,
        });
        self.running
            .insert(task, self.stretches.spawn(async move { active.check_alone(&check).await }));
        Ok(())
    }

    fn stopped(&mut self, stretch: tokio::task::Id, outcome: Result<Rest>) -> Result<()> {
        let Some((task, _)) = self.running.extract_if(|_, handle| handle.id() == stretch).next()
        else {
            return Ok(());
        };
        if self.plans.contains_key(&task) {
            self.show_tallies(task)?;
        }
        let (opened, run) = (&self.crewbook.opened, self.run);
        edits::close_abandoned(opened, task)?;
        let status = || opened.with_run(run, |run| Ok(run.task(task)?.status));
        let was_hurried = self.hurried.remove(&task);
        match outcome {
            _ if status()?.is_over() => {}
            Err(_) if was_hurried => self.start_again(task)?,
            Ok(Rest::Waiting | Rest::Finished) => self.commit(task, Fact::Waiting)?,
            Err(error) => self.failed(task, error)?,
        }
        if status()? != Status::Waiting {
            self.crewbook.dismiss(|other| other == task);
        }
        self.settled.notify_waiters();
        (self.observer)(Activity::Stopped { task, status: status()? });
        Ok(())
    }

    fn show_spend(&self) -> Result<()> {
        let (spend, minutes) = self
            .crewbook
            .opened
            .with_run(self.run, |run| Ok((run.spend(), run.minutes(Timestamp::now()))))?;
        let (run, cost) = (self.run, &spend.into());
        self.crewbook.publish(Update::Spent { run, cost, seconds: minutes * 60.0 });
        Ok(())
    }

    /// Stops the tasks that another process has cancelled. Gives the time limit, if it is reached.
    fn watch(&mut self) -> Result<Option<Error>> {
        let opened = &self.crewbook.opened;
        opened.take_notices().iter().for_each(|notice| (self.observer)(Activity::Notice(notice)));
        opened.with_run(self.run, |run| {
            let cancelled =
                |task: &Id| run.task(*task).is_ok_and(|task| task.status == Status::Cancelled);
            self.running
                .iter()
                .filter(|(task, _)| cancelled(task))
                .for_each(|(_, stretch)| stretch.abort());
            let limits = budget::limits(&opened.config, run);
            let over = run.minutes(Timestamp::now()) >= limits.get(LimitKind::Minutes);
            Ok(over.then(|| budget::reached(LimitKind::Minutes, &limits, run.id)))
        })
    }

    /// Ends every stretch and its processes, and lets go of the run.
    async fn rest(&mut self, pause: Option<Pause>) -> Result<()> {
        self.stretches.shutdown().await;
        self.crewbook.fleet.settle().await;
        let opened = &self.crewbook.opened;
        WriteAccess::try_take(opened)?;
        edits::close_abandoned(opened, self.run)?;
        opened.with_journal(|journal| {
            let run = journal.run(self.run)?;
            let cut_short = run
                .tasks
                .iter()
                .filter(|task| matches!(task.status, Status::Running | Status::Queued));
            let events =
                cut_short.flat_map(|task| pause.iter().flat_map(|pause| pause.events(task.id)));
            let events = events.chain([Fact::Rested.on(self.run)]).collect();
            journal.commit(self.run, events)
        })
    }

    fn pause(&self, task: Id, error: Error) -> Result<()> {
        let events = Pause::from(error).events(task);
        self.crewbook.opened.with_journal(|journal| journal.commit(self.run, events))
    }

    fn commit(&self, task: Id, fact: Fact) -> Result<()> {
        self.crewbook.opened.with_journal(|journal| journal.commit(self.run, vec![fact.on(task)]))
    }
}
