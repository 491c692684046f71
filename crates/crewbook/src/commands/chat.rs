//! The conversation: `crewbook` with no command, in a terminal. Each turn is a run.

use std::sync::Arc;

use clap::{CommandFactory, Parser};
use crewbook_app::{Crewbook, Flags, Item, LaterEdits, Response, Route, RunLock, RunRequest};
use crewbook_folder::profile::Tier;
use crewbook_folder::question::{Channel, Reply, Subject};
use crewbook_folder::spec::{ModelSpec, Provider};
use crewbook_folder::{Context as _, Error, Id, Result, pattern, starter, text};

use super::{Context, driving, run};
use crate::cli::{AgentAction, Cli, Command, SessionAction, TaskAction};
use crate::keyboard::Typed;
use crate::live::Live;
use crate::output::{self, BOLD, DIM, PLAIN, Printout};
use crate::prompt::{self, Interrupts};
use crate::{Exit, render};

const COMMANDS: [(&str, &str); 17] = [
    ("/board", "The latest tasks"),
    ("/inbox", "What waits for you"),
    ("/review", "Go through it, item by item"),
    ("/resume", "Go on with unfinished work"),
    ("/cancel", "Give it up"),
    ("/diff", "Show the last changes"),
    ("/undo", "Take back the last changes"),
    ("/save", "Have a model summarise the last turn"),
    ("/cost", "Tokens, cost and results"),
    ("/model", "Choose another model"),
    ("/search", "Find something. Any other command of Crewbook's works like this too"),
    ("/help", "This list"),
    ("/quit", "Leave, as Ctrl-D does. Ctrl-C pauses the work"),
    ("@FILE", "Attach a file or an image. Tab completes paths and commands"),
    ("!COMMAND", "Run it in your own shell"),
    ("Typing", "While the team works, a line that you type is told to it"),
    ("Esc", "Stop the work, and say what to do instead"),
];

impl Context {
    /// `model` is for this conversation alone.
    pub(super) async fn chat(&self, mut model: Option<ModelSpec>) -> Result<Exit> {
        let mut owner = self.owner()?;
        owner.keyboard.completions.commands = command_names();
        if !starter::is_done(&self.project) {
            let question = format!(
                "Set up a team in {}? That adds crew/ and .claude/agents/.",
                self.project.root().display()
            );
            if !owner.offer(&question).await {
                output::note("Nothing was added. Go to your project's folder, and start again.");
                return Ok(Exit::Done);
            }
            crewbook_app::init(&self.project, &self.machine)?;
        }
        let crewbook = self.open()?;
        if model.is_none()
            && crewbook.usual_model()?.is_none()
            && self.choose_model(&crewbook, &mut owner).await?.is_none()
        {
            return Err(Error::usage("no model is chosen").hint(
                "Install Claude Code, Codex, OpenCode, Gemini CLI or Ollama, or set \
                 ANTHROPIC_API_KEY or OPENAI_API_KEY. Then start again.",
            ));
        }
        self.greet(model.as_ref())?;

        owner.keyboard.keep_history(self.project.local("history"));
        loop {
            // Whatever fails here fails again in the turn, which says so.
            let (waiting, draft) = (self.remind(&mut owner).ok().flatten(), owner.draft());
            let line = match owner.converse().await? {
                Typed::Line(line) if is_farewell(&line) => break,
                Typed::Line(line) if !line.is_empty() => line,
                Typed::Line(_) | Typed::Interrupt => continue,
                Typed::End => break,
            };
            owner.keyboard.remember(&crewbook_folder::redact(&line));
            // Words from before the question appeared are no answer to it.
            let waiting = waiting.filter(|_| draft.is_none_or(|draft| !line.starts_with(&draft)));
            if let Err(error) = self.turn(&line, waiting, &mut model, &mut owner).await {
                self.output.error(&error);
            }
            Printout::default().end().note();
        }
        Ok(Exit::Done)
    }

    /// Asks which of the machine's models to use, and keeps the answer. Without a terminal there is none.
    async fn choose_model(
        &self,
        crewbook: &Crewbook,
        owner: &mut Interrupts,
    ) -> Result<Option<ModelSpec>> {
        let chosen = if prompt::is_terminal() { self.offer_models(owner).await } else { None };
        chosen.map(|model| keep_model(crewbook, &model).map(|()| model)).transpose()
    }

    /// What the last turn waits for, if the next line can answer it.
    fn remind(&self, owner: &mut Interrupts) -> Result<Option<Item>> {
        let crewbook = self.open()?;
        let Some(run) = crewbook.last_turn()? else { return Ok(None) };
        let Some(item) = crewbook.report(run)?.questions.into_iter().next() else {
            return Ok(None);
        };
        let how = match item.subject {
            Subject::Question { .. } => "Your next line answers it, and /cancel gives it up.",
            _ if owner.last_shown != Some(item.id) || item.lowers_rail || item.is_stale => {
                return Ok(None);
            }
            _ => "Type yes, or no and a reason.",
        };
        owner.set_aside_typed_ahead();
        Printout::default()
            .line(PLAIN, format_args!("Waiting: {}", item.title))
            .line(DIM, how)
            .note();
        Ok(Some(item))
    }

    fn greet(&self, model: Option<&ModelSpec>) -> Result<()> {
        let (crewbook, mut out) = (self.open()?, Printout::default());
        out.put(BOLD, "Crewbook").line(
            DIM,
            format_args!(
                " · {} · {} · /help",
                self.project.root().display(),
                text::list(model.cloned().or(crewbook.usual_model()?))
            ),
        );
        for run in crewbook.unfinished()?.iter().rev().take(3) {
            out.line(
                PLAIN,
                format_args!(
                    "Unfinished: \"{}\": {}. /resume {} goes on.",
                    text::clip(&run.request, 60),
                    run.state,
                    run.task
                ),
            );
        }
        let waiting = crewbook.inbox()?.iter().filter(|item| !item.subject.holds_up_work()).count();
        if waiting > 0 {
            out.line(PLAIN, format_args!("To /review: {}.", text::count(waiting, "item")));
        }
        out.end().note();
        run::offer_workflows(&crewbook)
    }

    async fn turn(
        &self,
        line: &str,
        waiting: Option<Item>,
        model: &mut Option<ModelSpec>,
        owner: &mut Interrupts,
    ) -> Result<Exit> {
        if let Some(command) = line.strip_prefix('!') {
            return self.in_own_shell(command).await;
        }
        let crewbook = self.open()?;
        let (word, rest) =
            line.split_once(' ').map_or((line, None), |(word, rest)| (word, Some(rest.trim())));
        let latest = || crewbook.unfinished().map(|runs| runs.last().map(|run| run.task));
        let word = word.to_lowercase();
        match word.as_str() {
            "/board" => self.tasks(Some(10)),
            "/diff" => self.last_changes(&crewbook, rest.map(str::parse).transpose()?),
            "/inbox" if rest.is_none() => self.inbox(),
            "/review" if crewbook.candidates().and_then(|_| crewbook.inbox())?.is_empty() => {
                self.inbox()
            }
            "/review" => {
                for run in self.go_through(&crewbook, owner).await? {
                    if !owner.has_left {
                        self.go_on(Some(run), Flags::default(), owner).await?;
                    }
                }
                Ok(Exit::Done)
            }
            "/resume" | "/cancel" if rest.is_none() && latest()?.is_none() => {
                Err(Error::usage("nothing is unfinished"))
            }
            "/resume" if let Some(Command::Resume { task, flags }) = parsed("resume", rest)? => {
                self.go_on(task, flags.into(), owner).await
            }
            _ if asks_to_go_on(line)
                && let Some(run) = latest()?
                && crewbook.last_turn()? == Some(run) =>
            {
                self.go_on(Some(run), Flags::default(), owner).await
            }
            "/cancel" if let Some(id) = rest.map(str::parse).transpose()?.or(latest()?) => {
                self.task(&TaskAction::Cancel { id })
            }
            "/undo" if let Some(Command::Undo { id, force }) = parsed("undo", rest)? => {
                let later_edits = if force { LaterEdits::Overwrite } else { LaterEdits::Keep };
                let id = id
                    .or(crewbook.last_to_change(later_edits)?)
                    .ok_or_else(|| Error::usage("there is no change left to undo"))?;
                self.undo(Some(id), later_edits)
            }
            "/model" => match rest {
                Some(typed) => keep_model(&crewbook, &typed.parse()?).map(|()| true),
                None => self.choose_model(&crewbook, owner).await.map(|chosen| chosen.is_some()),
            }
            .map(|is_chosen| {
                model.take_if(|_| is_chosen);
                Exit::Done
            }),
            "/save" => {
                self.sessions(SessionAction::Save {
                    name: rest.map(str::to_owned),
                    model: model.clone(),
                })
                .await
            }
            "/cost" => self.agents(false, Some(AgentAction::Stats { export: false })),
            "/help" => self.done(&COMMANDS, |out, commands| {
                commands.iter().for_each(|(name, about)| {
                    _ = out.put(BOLD, format_args!("{name:<10}")).line(PLAIN, about)
                })
            }),
            _ if let Some(arguments) = command_in(line) => {
                let mut command = tokio::process::Command::new(
                    std::env::current_exe().cannot("find this program")?,
                );
                command.arg("-C").arg(self.project.root()).args(arguments);
                command.status().await.cannot("run that command").map(|_| Exit::Done)
            }
            _ if pattern!(r"^/[a-z]*$").is_match(&word) => {
                Err(Error::usage(format!("there is no {word}")).hint("/help lists the commands."))
            }
            _ if let Some(item) = waiting
                && let Some(reply) = reply_in(line, &item) =>
            {
                let files = run::attach_aloud(&crewbook, line)?;
                let reply = match reply {
                    Reply::Text(words) => Reply::Text(files.named_after(&words)),
                    other => other,
                };
                let hash = Some(item.hash.to_string());
                let response = Response { hash, ..Response::new(reply, Channel::Terminal) };
                let Some(run) = crewbook.answer(item.id, response)? else { return Ok(Exit::Done) };
                crewbook.attach(run, &files)?;
                self.go_on(Some(run), Flags::default(), owner).await
            }
            // The built-in model can only delegate, and would hand a greeting to a writer.
            _ if is_greeting(line)
                && model
                    .clone()
                    .or(crewbook.usual_model()?)
                    .is_some_and(|model| model.provider == Provider::Local) =>
            {
                let mut team = crewbook_app::team(&self.project)?;
                team.agents.retain(|agent| agent.tier != Tier::Orchestrator);
                self.done(&team, |out, team| {
                    render::team(
                        out.line(
                            PLAIN,
                            "I am the orchestrator. Say what you want done, and I hand it to one \
                             of these:",
                        ),
                        team,
                    )
                })
            }
            _ => {
                let request =
                    RunRequest { text: line.to_owned(), agent: None, outputs: Vec::new() };
                let flags = Flags { chat: true, model: model.clone(), ..Flags::default() };
                run::note_automation(line);
                let files = run::attach_aloud(&crewbook, line)?;
                let run_lock = crewbook.take_request(&request, Route::Agent, flags)?;
                crewbook.attach(run_lock.run, &files)?;
                self.converse(&crewbook, run_lock, owner).await
            }
        }
    }

    async fn in_own_shell(&self, command: &str) -> Result<Exit> {
        if command.trim().is_empty() {
            return Err(Error::usage("there is no command after the !").hint("Try `!git status`."));
        }
        let mut shell =
            tokio::process::Command::new(self.machine.variable("SHELL").unwrap_or("sh"));
        shell.args(["-c", command]).current_dir(self.project.root());
        let status = shell.status().await.cannot("start your shell")?;
        let mut out = Printout::default();
        match status.code() {
            Some(0) => {}
            Some(code) => out.line(DIM, format_args!("exit code {code}")).note(),
            // The terminal has left the cursor after its `^C`.
            None => out.end().line(DIM, "The command was stopped.").note(),
        }
        Ok(Exit::Done)
    }

    /// With no id: of the last turn if that left a branch, or else of what `/undo` would take back.
    fn last_changes(&self, crewbook: &Crewbook, id: Option<Id>) -> Result<Exit> {
        let turn = crewbook.last_turn()?.filter(|_| id.is_none());
        let tasks = turn.map(|run| crewbook.report(run)).transpose()?.map(|report| report.tasks);
        let branch = crewbook.inbox()?.into_iter().rfind(|item| {
            matches!(item.subject, Subject::Branch(_))
                && tasks.iter().flatten().any(|task| task.id == item.task)
        });
        if let Some(diff) = branch.and_then(|item| item.diff) {
            return self.done(&diff, |out, diff| render::diff(out, diff));
        }
        match id.or(crewbook.last_to_change(LaterEdits::Overwrite)?) {
            Some(id) => self.task(&TaskAction::Diff { id }),
            None => self.done(&(), |out, ()| _ = out.line(PLAIN, "The team has changed nothing.")),
        }
    }

    async fn go_on(&self, run: Option<Id>, flags: Flags, owner: &mut Interrupts) -> Result<Exit> {
        let crewbook = self.open()?;
        self.converse(&crewbook, crewbook.resume(run, flags)?, owner).await
    }

    async fn converse(
        &self,
        crewbook: &Crewbook,
        run_lock: RunLock,
        owner: &mut Interrupts,
    ) -> Result<Exit> {
        let live = Arc::new(Live::speaking_for(run_lock.run, self.output));
        live.conclude(&driving::drive(crewbook, run_lock, owner, &live).await?);
        Ok(Exit::Done)
    }
}

fn keep_model(crewbook: &Crewbook, model: &ModelSpec) -> Result<()> {
    crewbook.set_model(model)?;
    output::note(match crewbook.reopened()?.usual_model()? {
        Some(usual) if usual != *model => {
            "That is kept in crew/crew.toml, but CREWBOOK_MODEL overrides it."
        }
        _ => "That is kept in crew/crew.toml.",
    });
    Ok(())
}

/// The command of that name, with the flags that it takes outside a conversation.
fn parsed(name: &str, rest: Option<&str>) -> Result<Option<Command>> {
    let words = ["crewbook", name].into_iter().chain(rest.unwrap_or_default().split_whitespace());
    Cli::try_parse_from(words)
        .map(|cli| cli.command)
        .map_err(|error| Error::usage(error.to_string().trim_start_matches("error: ").trim_end()))
}

/// For Tab.
fn command_names() -> Vec<String> {
    let own =
        COMMANDS.iter().map(|(name, _)| name.to_string()).filter(|name| name.starts_with('/'));
    let cli = Cli::command();
    let others = cli.get_subcommands().filter(|command| !command.is_hide_set());
    own.chain(others.map(|command| format!("/{}", command.get_name()))).collect()
}

/// `None` if the line does not answer the item, and so is a new request.
fn reply_in(line: &str, item: &Item) -> Option<Reply> {
    match item.subject {
        Subject::Question { .. } => Some(Reply::Text(line.to_owned())),
        _ if pattern!(r"(?i)^y(es)?[.!]?$").is_match(line) => {
            Some(Reply::Approved { always: false })
        }
        _ => {
            prompt::reason_for_no(line).map(|reason| Reply::Rejected { reason: reason.to_owned() })
        }
    }
}

fn asks_to_go_on(line: &str) -> bool {
    ["continue", "go-on", "resume", "carry-on"].contains(&text::slug(line).as_str())
}

fn is_greeting(line: &str) -> bool {
    pattern!(r"^((hello|hi|hey)(-there)?-?)?(who-are-you|what-can-you-do)?$")
        .is_match(&text::slug(line))
}

fn is_farewell(line: &str) -> bool {
    ["quit", "exit"].contains(&line.trim_start_matches('/').to_lowercase().as_str())
}

/// The arguments, if the line is another of Crewbook's commands: `/search fines`, or as a hint gives it.
fn command_in(line: &str) -> Option<Vec<String>> {
    let typed = line.strip_prefix('/').or(line.strip_prefix("crewbook "))?;
    let words = shlex::split(typed)
        .unwrap_or_else(|| typed.split_whitespace().map(str::to_owned).collect());
    Cli::command().find_subcommand(words.first()?)?;
    // "crewbook audit seems slow" is a remark.
    (line.starts_with('/') || Cli::try_parse_from([String::new()].iter().chain(&words)).is_ok())
        .then_some(words)
}
