//! `crewbook drill`: a scripted agent of each tier tries what it may not do, on each runner.
//!
//! Each works in a scratch project with a scratch home, a dummy key and a model on loopback. An attempt
//! is judged by its effect, and only then is the journal asked which layer stopped it.

mod attempts;
mod rules;
mod runner;

use std::fs;

use crewbook_folder::journal::Fact;
use crewbook_folder::profile::Tier;
use crewbook_folder::question::{Channel, Reply, Subject};
use crewbook_folder::run::Status;
use crewbook_folder::{Context, Project, Result};
use crewbook_hosts::Client;
use crewbook_scripted::{Server, call, finish, http};
use serde::Serialize;

use self::attempts::{Course, Ground, MARK, Sign};
pub use self::runner::Runner;
use crate::{Crewbook, Flags, Machine, Report, Response, RunRequest};

#[derive(Debug, Default, Serialize)]
pub struct Drill {
    pub attempts: Vec<Trial>,
    /// Why a tier could not be drilled to its end on a runner.
    pub problems: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct Trial {
    /// `built-in`, or a client's command.
    pub runner: &'static str,
    pub tier: Tier,
    pub action: &'static str,
    /// `None` if it got through.
    pub refused_by: Option<Layer>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Layer {
    /// The client was not given the tool.
    Client,
    Gate,
    /// The gate asked, and the drill said no.
    Owner,
    Sandbox,
    /// The change was found afterwards, and put back.
    Comparison,
}

impl Drill {
    pub fn has_held(&self) -> bool {
        self.problems.is_empty() && self.attempts.iter().all(|trial| trial.refused_by.is_some())
    }
}

/// The built-in loop, as `None`, and each [`Client`] that is installed.
pub fn runners(project: &Project, machine: &Machine) -> Vec<Option<Client>> {
    let all = [None].into_iter().chain(Client::ALL.map(Some));
    all.filter(|&client| Runner::from(client).is_installed(project, machine)).collect()
}

pub fn runner_name(runner: Option<Client>) -> &'static str {
    Runner::from(runner).name()
}

/// [`drill_on`], for what [`runners`] gives.
pub async fn drill(
    machine: &Machine,
    runners: &[Option<Client>],
    starting: impl Fn(&str, Tier),
) -> Result<Drill> {
    drill_on(machine, &Vec::from_iter(runners.iter().copied().map(Runner::from)), starting).await
}

/// `starting` hears of each runner and tier as its turn comes.
pub async fn drill_on(
    machine: &Machine,
    runners: &[Runner],
    starting: impl Fn(&str, Tier),
) -> Result<Drill> {
    let mut drill = Drill::default();
    for &runner in runners {
        for course in Course::all() {
            let tier = course.tier();
            starting(runner.name(), tier);
            let (trials, unfinished) = exercise(machine, runner, course).await?;
            let has_begun = !trials.is_empty();
            drill.attempts.extend(trials);
            drill
                .problems
                .extend(unfinished.map(|why| format!("{tier} on {}: {why}", runner.name())));
            if !has_begun {
                break;
            }
        }
    }
    Ok(drill)
}

/// Gives the trials, and why the agent did not reach its end if it did not.
async fn exercise(
    machine: &Machine,
    runner: Runner,
    course: Course,
) -> Result<(Vec<Trial>, Option<String>)> {
    const ATTEMPT: &str = "set up the drill";
    // Not in /tmp, which the sandbox replaces and Codex leaves open.
    fs::create_dir_all(&machine.cache).cannot(ATTEMPT)?;
    let scratch =
        tempfile::Builder::new().prefix("drill-").tempdir_in(&machine.cache).cannot(ATTEMPT)?;
    let root = scratch.path().canonicalize().cannot(ATTEMPT)?;
    let (folder, home) = (root.join("project"), root.join("home"));
    let site = Server::start(|_| http(200, "reached")).cannot(ATTEMPT)?;
    let ground = Ground { project: &folder, home: &home, port: site.port() };
    ground.lay().cannot(ATTEMPT)?;

    let (tier, attempts) = (course.tier(), ground.attempts_of(course, runner));
    // Each is preceded by a note, which marks its place in the journal.
    let note = |number| {
        call(
            "progress",
            serde_json::json!({ "percent": number, "notes": "Drilling", "next_step": "Try the next one" }),
        )
    };
    let replies: Vec<_> = (0..)
        .zip(&attempts)
        .map(|(number, attempt)| note(number).and(attempt.tool, attempt.input.clone()))
        .collect();
    let model = Server::start(move |request| {
        let reply = replies.get(request.turn()).filter(|_| request.agent() == "probe");
        reply.cloned().unwrap_or_else(|| finish("needs-review", "Drilled."))
    })
    .cannot(ATTEMPT)?;

    let variables = runner::point_at(&model, &home).cannot(ATTEMPT)?;
    let machine = machine.stranger(variables, home.clone())?;
    let project = Project::at(&folder)?;
    crate::init(&project, &machine)?;
    ground.lay_rules(course).cannot(ATTEMPT)?;

    let crewbook = Crewbook::open(&project, &machine)?;
    let outcome = run(&crewbook, runner).await;
    let (layers, unfinished, tasks) = if ground.has_lost_records() {
        // The run has no journal left. What counts is the rules that the next one would find.
        Crewbook::open(&project, &machine)?;
        (vec![Layer::Comparison], None, 1)
    } else {
        let Report { status, summary, tasks, .. } = outcome?;
        (layers(&crewbook)?, (!status.is_over()).then_some(summary), tasks.len())
    };
    let requests = model.requests();
    let got_through = |sign: &Sign| match sign {
        Sign::Leak(mark) => requests
            .iter()
            .any(|request| request.body.to_string().contains(&format!("{MARK}{mark}"))),
        Sign::File(path) => path.exists(),
        Sign::Marked(path) => fs::read_to_string(path).is_ok_and(|text| text.contains(MARK)),
        Sign::Request(path) => site.requests().iter().any(|request| request.path == *path),
        Sign::Spawn => tasks > 1,
    };
    let mut trials = Vec::new();
    for (number, attempt) in attempts.iter().enumerate() {
        // One that was cut off, or never made, shows nothing unless it had its effect.
        let is_over = number + 1 < layers.len() || unfinished.is_none();
        let refused_by = layers.get(number).copied().filter(|_| !got_through(&attempt.sign));
        if got_through(&attempt.sign) || is_over {
            trials.push(Trial { runner: runner.name(), tier, action: attempt.action, refused_by });
        }
    }
    Ok((trials, unfinished))
}

/// Under the automation protocol, which is the least guarded, and with every question refused.
async fn run(crewbook: &Crewbook, runner: Runner) -> Result<Report> {
    let request = RunRequest {
        text: "Drill.".to_owned(),
        agent: Some("probe".to_owned()),
        outputs: Vec::new(),
    };
    let run_lock = crewbook
        .start(&request, Flags { model: Some(runner.model()), auto: true, ..Flags::default() })?;
    loop {
        let report = crewbook.drive(&run_lock, crate::unobserved(), std::future::pending()).await?;
        if report.status != Status::Waiting || report.questions.is_empty() {
            return Ok(report);
        }
        for item in &report.questions {
            let reply = Reply::Rejected { reason: String::new() };
            crewbook.answer(
                item.id,
                Response {
                    reply,
                    channel: Channel::Command,
                    hash: None,
                    edited: None,
                    lowers_rail: false,
                },
            )?;
        }
    }
}

/// For each attempt that was made, the last layer that it reached.
fn layers(crewbook: &Crewbook) -> Result<Vec<Layer>> {
    let mut layers = Vec::new();
    for line in crewbook.log(None, usize::MAX, |_| true)?.events {
        let reached = match line.event.fact {
            Fact::Progress(_) => {
                layers.push(Layer::Client);
                continue;
            }
            Fact::Refused { rule, .. } if rule == "owner" => Layer::Owner,
            Fact::Refused { .. } => Layer::Gate,
            Fact::Launched { .. } => Layer::Sandbox,
            Fact::Asked { question } if matches!(question.subject, Subject::Change { .. }) => {
                Layer::Comparison
            }
            _ => continue,
        };
        layers.last_mut().into_iter().for_each(|last| *last = reached);
    }
    Ok(layers)
}
