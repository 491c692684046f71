//! Creating tasks, and handing their signals back.

use crewbook_folder::journal::{Fact, Kind, Order, Terms};
use crewbook_folder::profile::Tier;
use crewbook_folder::run::{Run, Status, Task};
use crewbook_folder::step::Step;
use crewbook_folder::task_file::TaskFile;
use crewbook_folder::{Error, ErrorKind, Hash, Id, RelPath, Result, blobs, text};
use crewbook_gate::input;
use crewbook_gate::{Action, Agent, Outcome, Place, Refusal, Scope, Tool, Verdict, decide};
use serde_json::{Value, json};

use super::TeamTools;
use crate::assignment::Call;
use crate::follow_up::{self, Start};
use crate::tools::parse;
use crate::{Claim, OpenProject, budget, mentions, notes};

pub const MAX_BRIEF_BYTES: usize = 100_000;
const MAX_OUTPUTS: usize = 100;

/// A new task for `agent`, or why it could not do it. Nothing is committed yet.
pub fn order(
    opened: &OpenProject,
    agent: &Agent,
    brief: &str,
    outputs: &[String],
) -> Result<(Id, Order)> {
    if brief.trim().is_empty() {
        return Err(Error::usage("there is nothing to do").hint("Say what you want done."));
    }
    if brief.len() > MAX_BRIEF_BYTES || outputs.len() > MAX_OUTPUTS {
        return Err(Error::usage(format!(
            "a task has at most {MAX_BRIEF_BYTES} bytes of text and {MAX_OUTPUTS} outputs"
        ))
        .hint("Put long text in a file, and name the file."));
    }
    if let Some(profile) = opened.roster().get(&agent.name) {
        opened.require_cleared(&profile.file)?;
    }
    let mut outputs =
        outputs.iter().map(|path| output(opened, agent, path)).collect::<Result<Vec<_>>>()?;
    outputs.sort();
    outputs.dedup();
    let claims = match (agent.can_write(), outputs.is_empty()) {
        (true, true) if agent.tier != Tier::ReadMostly => vec![RelPath::default()],
        (true, _) => outputs.clone(),
        (false, _) => Vec::new(),
    };
    let id = Id::random();
    let order = Order {
        kind: Kind::Agent,
        agent: agent.name.clone(),
        parent: None,
        step: None,
        title: TaskFile::title(brief),
        brief: blobs::put(opened.project(), brief.as_bytes())?,
        file: TaskFile::name(&agent.name, brief, id),
        outputs,
        claims,
        after: Vec::new(),
        terms: Terms::default(),
        post: agent.post(),
    };
    Ok((id, order))
}

/// An output that the agent could not write would only end in a blocked task.
fn output(opened: &OpenProject, agent: &Agent, typed: &str) -> Result<RelPath> {
    let refuse = |why: &str| {
        Err(Error::usage(format!("`{}` cannot be an output: {why}", text::headline(typed, 200))))
    };
    let place = opened.resolver().place(typed.trim());
    let Place::Inside(path) = &place else { return refuse("it is outside the project") };
    if path.is_root() || typed.len() > 4096 || typed.contains(['*', '\n']) {
        return refuse("it is not one file's name");
    }
    if path.protection().is_some() {
        return refuse("no agent may write there");
    }
    if let Some(import) = opened.instructions().imports().iter().find(|import| import.is(path)) {
        return refuse(&format!("{}, so no agent may change it", import.reason()));
    }
    if may_produce(agent, path) {
        return Ok(path.clone());
    }
    refuse(&format!("{} may not write it", agent.name)).map_err(|error: Error| {
        error.hint("Choose another agent, or ask for the result in its summary.")
    })
}

/// Whether the agent could write `path` as an output, or have it written.
pub fn may_produce(agent: &Agent, path: &RelPath) -> bool {
    let scope = Scope { outputs: std::slice::from_ref(path), ..Scope::default() };
    let writes = |tool| {
        decide(agent, &scope, &Action::Write(tool, Place::Inside(path.clone()))) == Verdict::Allow
    };
    path.protection().is_none()
        && (agent.has(Tool::Delegate)
            || [Tool::Write, Tool::Edit, Tool::Bash].into_iter().any(writes))
}

impl TeamTools<'_> {
    pub fn delegate(&self, step: &str, input: &Value) -> Result<Outcome> {
        let input::Delegate { agent, brief, outputs, .. } = match parse(Tool::Delegate, input) {
            Ok(input) => input,
            Err(outcome) => return Ok(outcome),
        };
        let call = Call { step, tool: Tool::Delegate.name(), target: &agent };
        self.with_journal(|journal| {
            let run = journal.run(self.run)?;
            if let Some(child) = run.child(self.task, step) {
                return Ok(result_of(child));
            }
            let member = match self.opened().roster().require(&agent) {
                Ok(profile) => Agent::from(profile),
                Err(error) => return self.refuse(journal, call, &refusal("unknown-agent", error)),
            };
            if let Verdict::Deny(refusal) =
                self.permissions().decide(run, &Action::Delegate(&member), &[], false)?
            {
                return self.refuse(journal, call, &refusal);
            }
            let (id, order) = match order(self.opened(), &member, &brief, &outputs) {
                Err(error) if error.kind != ErrorKind::DiskFull => {
                    let rule = if error.kind == ErrorKind::Usage { "brief" } else { "red-finding" };
                    return self.refuse(journal, call, &refusal(rule, error));
                }
                other => other?,
            };
            if let Some(twin) = twin(run, self.task, &order, Hash::of(&brief)) {
                return Ok(result_of(twin));
            }
            let is_cycle = |child: &&Task| {
                child.status == Status::Blocked
                    && child.order.agent == member.name
                    && child.order.outputs == order.outputs
                    && is_called_for(child)
            };
            let cycles = self
                .agent
                .post()
                .map_or(0, |_| setbacks(run, self.task).into_iter().filter(is_cycle).count());
            if cycles > self.opened().config.departments.cycles {
                let refusal = Refusal::new(
                    "escalation",
                    format!(
                        "{} has been blocked on this {}",
                        member.name,
                        text::count(cycles, "time")
                    ),
                    "Finish as blocked, with the reason and a way out. The orchestrator takes it \
                     from there.",
                );
                return self.refuse(journal, call, &refusal);
            }
            let limits = self.limits(run);
            if let Some(kind) = budget::refuses_child(run, &limits, self.task) {
                return Err(budget::reached(kind, &limits, self.run));
            }
            // A brief that names a file which a sibling is yet to write comes after that sibling.
            let feeds = |sibling: &&Task| {
                let mut made =
                    sibling.order.outputs.iter().filter(|path| !order.outputs.contains(path));
                !sibling.status.is_over() && made.any(|path| mentions::names(&brief, path.as_str()))
            };
            let after = run.children(self.task).filter(feeds).map(|sibling| sibling.id).collect();
            let terms = run.task(self.task)?.order.terms.clone();
            let order = Order {
                parent: Some(self.task),
                step: Some(step.to_owned()),
                after,
                terms,
                ..order
            };
            let project = self.opened().project();
            let events =
                follow_up::new_task(project, journal, self.run, (id, order), Start::FollowUp)?;
            journal.commit(self.run, events).map(|()| Outcome::Waiting)
        })
    }

    /// Notes it if the call wants an agent with no memory of earlier turns, be it through a lane.
    pub fn heed_fresh(&self, step: &str, input: &Value) -> Result<()> {
        let key = notes::afresh_at(step);
        let is_news = parse(Tool::Delegate, input).is_ok_and(|call: input::Delegate| call.fresh)
            && self.with_run(|run| Ok(run.task(self.task)?.note(&key).is_none()))?;
        if is_news { self.record(key.fact(&true)) } else { Ok(()) }
    }

    /// The orchestrator's answer, if this call was `final` and all of its work, and that work is done.
    /// No model call is then spent on saying it again.
    pub fn final_answer(&self, step: &str, input: &Value) -> Result<Option<Claim>> {
        if !parse(Tool::Delegate, input).is_ok_and(|call: input::Delegate| call.is_final) {
            return Ok(None);
        }
        self.with_run(|run| {
            let is_all =
                run.children(self.task).count() == 1 && setbacks(run, self.task).is_empty();
            let child = run.child(self.task, step).filter(|_| is_all);
            Ok(child.and_then(|child| self.completion().claim_in(child.summary())))
        })
    }

    /// As [`Self::delegate`], to a plan. `draw` makes its task.
    pub fn delegate_to_plan(
        &self,
        step: &str,
        name: &str,
        draw: impl FnOnce() -> Result<(Id, Order)>,
    ) -> Result<Outcome> {
        if let Some(result) = self.with_run(|run| Ok(run.child(self.task, step).map(result_of)))? {
            return Ok(result);
        }
        let drawn = match self.agent.tier {
            Tier::Orchestrator => draw(),
            _ => Err(Error::usage(format!("only the orchestrator starts {name}"))
                .hint("Choose an agent from your roster.")),
        };
        self.with_journal(|journal| {
            let (id, order) = match drawn {
                Err(error) if error.kind != ErrorKind::DiskFull => {
                    let call = Call { step, tool: Tool::Delegate.name(), target: name };
                    return self.refuse(journal, call, &refusal("plan", error));
                }
                other => other?,
            };
            if let Some(twin) = twin(journal.run(self.run)?, self.task, &order, order.brief) {
                return Ok(result_of(twin));
            }
            let order = Order { parent: Some(self.task), step: Some(step.to_owned()), ..order };
            journal.commit(self.run, vec![Fact::Created(order).on(id)]).map(|()| Outcome::Waiting)
        })
    }
}

/// Whether its parent asked for it. Crewbook adds further attempts and reviews under that step's name.
fn is_called_for(child: &Task) -> bool {
    child.order.step.as_ref().is_none_or(|step| !Step::named(step).is_part())
}

fn refusal(rule: &'static str, error: Error) -> Refusal {
    Refusal::new(rule, error.message, error.hint.unwrap_or_else(|| "Correct the call.".to_owned()))
}

/// The same task, delegated before. An agent that lost its conversation asks for it again. It counts
/// while it is under way, or is done and no other task has changed a file since.
fn twin<'a>(run: &'a Run, parent: Id, order: &Order, brief: Hash) -> Option<&'a Task> {
    let same = |child: &&Task| {
        child.order.agent == order.agent
            && child.order.brief == brief
            && child.order.outputs == order.outputs
    };
    let twin = run.children(parent).filter(same).last()?;
    let came_later =
        |by: Id| run.task(by).map_or(true, |task| Some(task.span.0) > twin.span.1 || by == parent);
    let overtaken = run.edits.iter().any(|edit| came_later(edit.by));
    (!twin.status.is_over() || (twin.status == Status::Done && !overtaken)).then_some(twin)
}

fn result_of(child: &Task) -> Outcome {
    match (&child.signal, child.status) {
        (Some(signal), _) => Outcome::Done(json!(signal).to_string()),
        (None, Status::Cancelled) => Outcome::Done(format!(
            "The owner cancelled task {}. Do not delegate it again.",
            child.id
        )),
        (None, _) => Outcome::Waiting,
    }
}

/// The children that did not end done, and that no later one made up for. That takes ending done
/// with the same outputs or, where there are none, at what looks like the same job.
pub fn setbacks(run: &Run, parent: Id) -> Vec<&Task> {
    let verdict = |child: &Task| run.task(parent).ok()?.note(&notes::verdict_on(child.id));
    let stands = |child: &Task| verdict(child).unwrap_or(child.status == Status::Done);
    let same_job = |child: &Task, other: &Task| {
        let [asked, done] = [child, other].map(|task| mentions::stems(&task.order.title));
        let shared = asked.iter().filter(|stem| done.contains(stem)).count();
        child.order.agent == other.order.agent || shared * 2 >= asked.len() || child.model.is_none()
    };
    let made_good = |child: &Task| {
        let later = || {
            run.children(parent).filter(|other| {
                stands(other) && is_called_for(other) && Some(other.span.0) > child.span.1
            })
        };
        match &child.order.outputs[..] {
            [] => later().any(|other| same_job(child, other)),
            outputs => {
                outputs.iter().all(|path| later().any(|other| other.order.outputs.contains(path)))
            }
        }
    };
    run.children(parent).filter(|child| !stands(child) && !made_good(child)).collect()
}
