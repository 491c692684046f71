//! Work in the owner's own folder, where `undo` takes it back.

use crewbook_folder::change::Change;
use crewbook_folder::journal::Terms;
use crewbook_folder::signal::Ending;
use crewbook_folder::step::Step;
use crewbook_folder::{Result, text};
use crewbook_team::follow_up::Start;
use crewbook_team::undo;

use super::lineup::{CLOSED, Lineup, Slot};
use super::revise::work_on;
use super::{CodingRequest, SMALL, repairs, review_of};
use crate::rounds::{Judged, Round, Settled, passed, rounds};
use crate::stage::{Job, Pending, Stage, Verdict};

pub(super) fn small(stage: &Stage, request: &CodingRequest) -> Pending<Verdict> {
    let job = request.job(&Terms::default());
    let first = stage.agent_from(Start::FollowUp, "small/first", || Ok(job.clone()))?;
    let files = stage.once("files", || Ok(changes(stage, "small")?.len()))?;
    if !first.stands() || files <= SMALL {
        let review_notes = first.payload.review_notes.clone();
        let mut verdict = Verdict::from(first);
        verdict.payload.review_notes = review_notes;
        return Ok(verdict);
    }
    let mut lines = vec![
        first.payload.summary,
        format!(
            "\nIt changed {files} files, so it moved up to the full lane's review and validation."
        ),
    ];
    let reviewed = stage.escalating(
        Round::first("small"),
        "The change",
        |_| true,
        |round| {
            rounds(round, repairs, |round| {
                if round.fault.is_some() {
                    attempt(stage, round, "small", &job, &[])
                } else {
                    review(stage, round, "small", &job)
                }
            })
        },
    )?;
    if let Settled::Failed(fault) = reviewed {
        lines.push(format!("It was given up, and `crewbook undo` takes it back: {}", fault.why));
        return verdict(stage, request, Ending::Blocked, &lines);
    }
    conclude(stage, request, "", lines)
}

pub(super) fn one_at_a_time(
    stage: &Stage,
    request: &CodingRequest,
    plan: &Lineup,
    why: &str,
) -> Pending<Verdict> {
    let mut lines = vec![format!("{why}, so the tasks ran one at a time, in place.")];
    for slot in &plan.dropped {
        let editors = stage.look(|run| {
            let work = work_on(run, run.task(stage.task)?, slot).map(|task| task.id);
            Ok(Vec::from_iter(work.filter(|task| !undo::changes_of(run, *task).is_empty())))
        })?;
        let left = editors
            .iter()
            .rev()
            .map(|task| format!(". `crewbook undo {task}` takes back its edits"));
        lines.push(format!("- {}: {}{}", slot.task.id, plan.fate(slot), String::from_iter(left)));
    }
    for slot in &plan.tasks {
        let (task, name) = (&slot.task, slot.name_in_place());
        let job = Job {
            title: format!("{}: {}", task.id, task.brief),
            brief: task.brief(),
            ..request.job(&Terms::default())
        };
        let build = |round: Round| {
            rounds(round, repairs, |round| attempt(stage, round, &name, &job, &task.check))
        };
        match stage.escalating(
            Round::first(&name),
            &format!("Task {}", task.id),
            |_| true,
            build,
        )? {
            Settled::Passed(()) => lines.push(format!("- {}: done", task.id)),
            Settled::Overruled(fault) => {
                lines.push(format!("- {}: accepted by you after a {}", task.id, fault.failure))
            }
            Settled::Failed(fault) => {
                lines.push(format!(
                    "- {}: given up, and with it the rest: {}",
                    task.id,
                    text::headline(&fault.why, 300)
                ));
                return verdict(stage, request, Ending::Blocked, &lines);
            }
        }
        plan.commit_to(stage, &Slot::taken_in(&name), &true)?;
    }
    plan.commit_to(stage, CLOSED, &true)?;
    conclude(stage, request, &plan.to_string(), lines)
}

/// The project's own checks have had their say when the coder finished.
fn attempt(
    stage: &Stage,
    round: Round,
    name: &str,
    job: &Job,
    checks: &[String],
) -> Pending<Judged<()>> {
    passed!(stage.work(round, || Ok(job.clone()))?);
    passed!(stage.prove_part(&round.step("proof"), name, checks, &job.terms)?);
    review(stage, round, name, job)
}

fn review(stage: &Stage, round: Round, name: &str, job: &Job) -> Pending<Judged<()>> {
    Ok(stage
        .review(round, || {
            review_of(stage, job, &undo::diff(stage.project(), &changes(stage, name)?))
        })?
        .map(drop))
}

fn conclude(
    stage: &Stage,
    request: &CodingRequest,
    plan: &str,
    mut lines: Vec<String>,
) -> Pending<Verdict> {
    let diff =
        || stage.look(|run| Ok(undo::diff(stage.project(), &undo::changes_of(run, stage.task))));
    let fault = request.validate(stage, plan, &Terms::default(), diff)?.err();
    lines.push(fault.as_ref().map_or("The validator passed it.".to_owned(), |fault| {
        format!("The validator did not pass it: {}", fault.why)
    }));
    verdict(
        stage,
        request,
        if fault.is_none() { Ending::Done } else { Ending::NeedsReview },
        &lines,
    )
}

fn verdict(
    stage: &Stage,
    request: &CodingRequest,
    ending: Ending,
    lines: &[String],
) -> Pending<Verdict> {
    Ok(Verdict::new(ending, lines.join("\n")).with(stage.prove_in_place(&request.text)?))
}

/// What was changed under this name, in every round.
fn changes(stage: &Stage, name: &str) -> Result<Vec<Change>> {
    stage.look(|run| {
        let named = run.children(stage.task).filter(|child| {
            child.order.step.as_ref().is_some_and(|step| Step::named(step).is_part_of(name))
        });
        Ok(run.changes(
            &named
                .flat_map(|child| run.subtree(child.id))
                .map(|(_, task)| task.id)
                .collect::<Vec<_>>(),
        ))
    })
}
