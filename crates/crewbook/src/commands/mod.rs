//! Each command calls one operation of the app and shows its result.

mod chat;
mod clients;
mod code;
mod driving;
mod follow_up;
mod inbox;
mod machine;
mod manual;
mod memory;
mod pull_request;
mod run;
mod serve;
mod sessions;
mod steer;
mod team;
mod verify;
mod workflow;

use std::collections::BTreeMap;
use std::env;
use std::sync::Arc;

use clap::CommandFactory;
use crewbook_app::{Crewbook, LaterEdits, Machine, Response, RunRequest};
use crewbook_folder::journal::{Fact, Journal};
use crewbook_folder::question::{Channel, Reply};
use crewbook_folder::spec::ModelSpec;
use crewbook_folder::{Context as _, Error, Id, Project, Result, starter};
use serde_json::json;

use crate::cli::{
    self, BrainAction, Cli, Command, HostAction, InboxAction, MachineAction, MemoryAction,
    SessionAction, TaskAction, WorkflowAction,
};
use crate::live::Live;
use crate::output::{self, Output, PLAIN};
use crate::prompt::{self, Interrupts};
use crate::{Exit, render};

/// What every command starts from.
struct Context {
    project: Project,
    machine: Machine,
    output: Output,
}

pub(crate) fn dispatch(cli: Cli, output: Output) -> Result<Exit> {
    if cli.model.is_some() && cli.command.is_some() {
        return Err(Error::usage("before a command, --model has no meaning")
            .hint("Put it after the command: crewbook run --model SPEC \"…\""));
    }
    let here = || env::current_dir().cannot("find the current folder");
    let project = match (&cli.directory, &cli.command) {
        (Some(directory), _) => Project::at(directory)?,
        (None, Some(Command::Init)) => Project::at(&here()?)?,
        (None, Some(Command::Verify(_))) => Project::around_or_repository(&here()?)?,
        (None, command) => {
            let project = Project::around(&here()?)?;
            if matches!(command, Some(Command::Run { .. })) && project.root() != here()? {
                output::note(format_args!(
                    "The team is in {}, and paths start there.",
                    project.root().display()
                ));
            }
            project
        }
    };
    let context = Context { project, machine: machine()?, output };
    // Also a command that needs no journal must not see half of a change.
    Journal::is_unsettled(&context.project).then(|| context.find().ok());
    let by_command = |reply| Response::new(reply, Channel::Command);
    let Some(command) = cli.command else {
        return if prompt::is_terminal() && !output.json {
            block_on(context.chat(cli.model.map(cli::from_here)))
        } else {
            context.welcome()
        };
    };
    match command {
        Command::Run { request, agent, output, flags, follows: true, .. } => {
            block_on(context.follow_up(&request, agent, output, flags.into()))
        }
        Command::Run { issue: Some(issue), request, agent, output, lane, flags, .. } => {
            let request = RunRequest { text: request.join(" "), agent, outputs: output };
            block_on(context.run_issue(&issue, request, lane, flags.into()))
        }
        Command::Run { request, agent, output, lane, plan, branch, flags, .. } => {
            let plan = plan.map(|file| context.read_named(file)).transpose()?;
            let lane = lane.or(plan.as_ref().map(|_| crewbook_app::Lane::Full));
            let plan = plan.as_deref();
            let route = match lane {
                _ if branch => crewbook_app::Route::Branch { lane, plan, from: None },
                Some(lane) => crewbook_app::Route::Lane(lane, plan),
                None => crewbook_app::Route::Agent,
            };
            block_on(context.run(
                RunRequest { text: request.join(" "), agent, outputs: output },
                route,
                flags.into(),
            ))
        }
        Command::Workflow { action } => context.workflow(action.unwrap_or(WorkflowAction::List)),
        Command::Resume { task, flags } => block_on(context.resume(task, flags.into())),
        Command::Tell { id, text } => context.tell(id, text.join(" ")),
        Command::Tasks { action: Some(action), .. } => context.task(&action),
        Command::Tasks { last, all, .. } => {
            context.tasks(last.or((!all && !output.json).then_some(10)))
        }
        Command::Undo { id, force } => {
            context.undo(id, if force { LaterEdits::Overwrite } else { LaterEdits::Keep })
        }
        Command::Inbox { action: None } => context.inbox(),
        Command::Inbox { action: Some(InboxAction::Review) } => {
            block_on(async { context.review(&mut Interrupts::listen()?).await })
        }
        Command::Search(search) => block_on(context.search(&search.into())),
        Command::Sessions { action } => {
            block_on(context.sessions(action.unwrap_or(SessionAction::List { cites: None })))
        }
        Command::Memory { action } => {
            block_on(context.memory(action.unwrap_or(MemoryAction::Show { agent: None })))
        }
        Command::Approve { id, dry_run: true, .. } => context.show_submission(id),
        Command::Approve { id, hash, edit, pr: true, .. } => {
            block_on(context.submit(id, hash.as_deref(), edit))
        }
        Command::Approve { id, hash, edit, only, lower_rail, always, .. } => {
            let edited =
                if edit { Some(context.edit_held(id)?) } else { context.choose(id, &only)? };
            context.answer(
                id,
                Response {
                    hash,
                    edited,
                    lowers_rail: lower_rail,
                    ..by_command(Reply::Approved { always })
                },
            )
        }
        Command::Reject { id, reason } => {
            context.answer(id, by_command(Reply::Rejected { reason: reason.unwrap_or_default() }))
        }
        Command::Answer { id, text } => context.answer(id, by_command(Reply::Text(text.join(" ")))),
        Command::Brief { query } => context.brief(&query.join(" ")),
        Command::Brain { action } => context.brain(action.unwrap_or(BrainAction::List)),
        Command::Index { action } => context.index(action),
        Command::Serve { port, open, flags } => {
            block_on(context.serve(port.unwrap_or(0), open, flags.into()))
        }
        Command::Completions { shell } => Ok(manual::completions(shell)),
        Command::Manual { markdown } => {
            Ok(if markdown { manual::reference() } else { manual::man_page() })
        }
        Command::Verify(arguments) if !arguments.files.is_empty() => {
            context.verify_documents(arguments)
        }
        Command::Verify(arguments) => block_on(context.verify_change(arguments)),
        Command::Machine { action } => {
            block_on(context.fleet(action.unwrap_or(MachineAction::List { trust: false })))
        }
        Command::Init => context.init(),
        Command::Agents { tree, action } => context.agents(tree, action),
        Command::Audit(arguments) => block_on(context.audit(arguments)),
        Command::Log { verify: true, .. } => context.verify(),
        Command::Log { task, last, .. } => {
            context.log(task, last.or((!output.json).then_some(200)))
        }
        Command::Drill { runner } => block_on(context.drill(&runner)),
        Command::Mcp { worker: Some(server) } => context.relay_mcp(&server),
        Command::Mcp { worker: None } => block_on(context.serve_mcp()),
        Command::Sandboxed { session, agent, worktree, command } => {
            block_on(context.sandboxed(session, agent, worktree.as_deref(), &command))
        }
        Command::Host { action: HostAction::Install { host, mode, dry_run } } => {
            block_on(context.install(host, mode.into(), dry_run))
        }
        Command::Host { action: HostAction::Uninstall { host } } => context.uninstall(host),
        Command::Hook(_) => Err(Error::usage("a hook is answered before any command")),
        Command::Doctor { checks: true, trust, .. } => block_on(context.try_checks(trust)),
        Command::Doctor { model: Some(model), trust, .. } => {
            block_on(context.try_model(model, trust))
        }
        Command::Doctor { .. } => context.done(
            &block_on(crewbook_app::checkup(&context.project, &context.machine))?,
            render::diagnosis,
        ),
    }
}

pub(crate) fn machine() -> Result<Machine> {
    let pair = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
        Some((name.into_string().ok()?, value.into_string().ok()?))
    };
    let variables: BTreeMap<String, String> = env::vars_os().filter_map(pair).collect();
    let home = env::home_dir()
        .ok_or_else(|| Error::failed("there is no home folder").hint("Set HOME."))?;
    let home = std::path::absolute(home).cannot("find the home folder")?;
    Machine::new(variables, home, env::current_exe().cannot("find the crewbook program")?)
}

fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime =
        tokio::runtime::Builder::new_current_thread().enable_all().max_blocking_threads(8).build();
    let runtime = runtime.cannot("start")?;
    let outcome = runtime.block_on(work);
    // A thread may still be waiting for a line from the owner.
    runtime.shutdown_background();
    outcome
}

impl Context {
    /// `None` in a folder that has no team.
    fn find(&self) -> Result<Option<Crewbook>> {
        Ok(Crewbook::find(&self.project, &self.machine)?.inspect(note_repairs))
    }

    fn open(&self) -> Result<Crewbook> {
        Crewbook::open(&self.project, &self.machine).inspect(note_repairs)
    }

    /// Sets the team up first, if the folder has none.
    fn open_or_init(&self) -> Result<Crewbook> {
        if !starter::is_done(&self.project) {
            let mut out = output::Printout::default();
            render::added(&mut out, &crewbook_app::init(&self.project, &self.machine)?);
            out.end().note();
        }
        self.open()
    }

    /// A small text file that the owner has named.
    fn read_named(&self, file: String) -> Result<String> {
        let found = self.project.read_text(self.here(file.clone()))?;
        found.ok_or_else(|| Error::usage(format!("{file} does not exist")))
    }

    fn done<T: serde::Serialize>(
        &self,
        result: &T,
        render: impl FnOnce(&mut output::Printout, &T),
    ) -> Result<Exit> {
        self.output.show(result, render);
        Ok(Exit::Done)
    }

    fn welcome(&self) -> Result<Exit> {
        let unfinished =
            self.find()?.map(|crewbook| crewbook.unfinished()).transpose()?.unwrap_or_default();
        self.done(&json!({ "unfinished": unfinished }), |out, _| {
            out.put(PLAIN, Cli::command().render_help());
            unfinished.iter().for_each(|run| render::unfinished(out.end(), run));
        })
    }

    fn init(&self) -> Result<Exit> {
        let added = crewbook_app::init(&self.project, &self.machine)?;
        self.done(&json!({ "added": added }), |out, _| render::added(out, &added))
    }

    async fn try_checks(&self, trust: bool) -> Result<Exit> {
        let (crewbook, mut interrupts) = (self.open_or_init()?, Interrupts::listen()?);
        let trials = tokio::select! {
            trials = crewbook.try_checks(trust, |check| output::note(format_args!("Trying `{check}`."))) => trials?,
            () = interrupts.next() => return Ok(Exit::Waiting),
        };
        self.output.show(&trials, render::check_trials);
        let is_sound = trials.checks.iter().all(|trial| trial.problem.is_none());
        Ok(if is_sound { Exit::Done } else { Exit::Failed })
    }

    async fn try_model(&self, model: ModelSpec, trust: bool) -> Result<Exit> {
        let (live, mut interrupts) = (Arc::<Live>::default(), Interrupts::listen()?);
        let trial =
            crewbook_app::try_model(&self.project, &self.machine, model, trust, live.observer());
        let trial = tokio::select! {
            trial = trial => Some(trial),
            () = interrupts.next() => None,
        };
        live.clear();
        let Some(trial) = trial.transpose()? else { return Ok(Exit::Waiting) };
        self.output.show(&trial, render::model_trial);
        Ok(if trial.tools { Exit::Done } else { Exit::Failed })
    }

    fn tasks(&self, last: Option<usize>) -> Result<Exit> {
        let Some(crewbook) = self.find()? else {
            return self.done(&Default::default(), render::tasks);
        };
        let list = crewbook.tasks(last.unwrap_or(usize::MAX))?;
        self.output.show(&list, render::tasks);
        if !self.output.json
            && last.is_some_and(|last| {
                list.tasks.iter().filter(|task| task.depth == 0).count() >= last
            })
        {
            output::note("`crewbook tasks --all` lists earlier runs too.");
        }
        run::note_unfinished(&crewbook.unfinished()?);
        // The process is about to end, and freeing thousands of runs takes a tenth of its time.
        std::mem::forget((crewbook, list));
        Ok(Exit::Done)
    }

    fn task(&self, action: &TaskAction) -> Result<Exit> {
        let crewbook = self.open()?;
        match *action {
            TaskAction::Show { id } => self.done(&crewbook.task(id)?, render::task),
            TaskAction::Diff { id } => {
                self.done(&crewbook.diff(id)?, |out, diff| render::diff(out, &diff.diff))
            }
            TaskAction::Commit { id, ref message } => block_on(async {
                self.done(&crewbook.commit(id, message.as_deref()).await?, |out, made| {
                    let files = crewbook_folder::text::count(made.files.len(), "file");
                    let subject = made.message.lines().next().unwrap_or_default();
                    out.line(
                        PLAIN,
                        format_args!("Committed {files} as {:.8}: {subject}", made.commit),
                    );
                })
            }),
            TaskAction::Plan(ref arguments) => self.plan(arguments),
            TaskAction::Cancel { id } => {
                let (cancelled, branch) = (crewbook.cancel(id)?, crewbook.report(id)?.branch);
                self.done(&cancelled, |out, list| {
                    render::tasks(out, list);
                    if let Some(branch) = branch {
                        out.line(
                            PLAIN,
                            format_args!(
                                "What was merged is on {branch}. `git worktree list` shows where \
                                 the rest is."
                            ),
                        );
                    }
                })
            }
        }
    }

    fn undo(&self, id: Option<Id>, later_edits: LaterEdits) -> Result<Exit> {
        let undone = self.open()?.undo(id, later_edits)?;
        self.output.show(&undone, render::undone);
        Ok(if undone.skipped.is_empty() { Exit::Done } else { Exit::Failed })
    }

    fn log(&self, task: Option<Id>, last: Option<usize>) -> Result<Exit> {
        let wanted = |fact: &Fact| self.output.json || fact.in_words().is_some();
        let page = self
            .find()?
            .map(|crewbook| crewbook.log(task, last.unwrap_or(usize::MAX), wanted))
            .transpose()?;
        self.done(&page.unwrap_or_default(), render::log)
    }

    fn verify(&self) -> Result<Exit> {
        let verification = self.open()?.verify()?;
        self.output.show(&verification, render::verification);
        Ok(if verification.damage.is_none() { Exit::Done } else { Exit::Failed })
    }
}

fn note_repairs(crewbook: &Crewbook) {
    crewbook.take_notices().iter().for_each(output::note);
}
