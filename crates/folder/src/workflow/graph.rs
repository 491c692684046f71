//! The order of the steps, and what that order rules out.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::{Condition, Step, Then, Workflow, WorkflowFile};
use crate::text;

/// Each node after those that it names, and otherwise in the order given. An error holds the nodes
/// that are in or behind a cycle.
pub fn order(after: &[Vec<usize>]) -> Result<Vec<usize>, Vec<usize>> {
    let mut waits: Vec<usize> = after.iter().map(Vec::len).collect();
    let mut followers = vec![Vec::new(); after.len()];
    for (node, earlier) in after.iter().enumerate() {
        earlier.iter().for_each(|earlier| followers[*earlier].push(node));
    }
    let mut ready: BTreeSet<usize> = (0..after.len()).filter(|node| waits[*node] == 0).collect();
    let mut sorted = Vec::new();
    while let Some(node) = ready.pop_first() {
        sorted.push(node);
        for &follower in &followers[node] {
            waits[follower] -= 1;
            ready.extend((waits[follower] == 0).then_some(follower));
        }
    }
    if sorted.len() == after.len() {
        Ok(sorted)
    } else {
        Err((0..after.len()).filter(|node| waits[*node] > 0).collect())
    }
}

impl Workflow {
    /// The places of the steps in [`Self::steps`], in an order that they can run in.
    pub fn order(&self) -> Result<Vec<usize>, Vec<usize>> {
        let places =
            |step: &Step| step.after.iter().filter_map(|number| self.index(*number)).collect();
        order(&self.steps.iter().map(places).collect::<Vec<_>>())
    }

    /// Whether `later` waits for `earlier`, directly or not.
    pub fn precedes(&self, earlier: usize, later: &Step) -> bool {
        let (mut open, mut seen) = (later.after.clone(), HashSet::new());
        while let Some(number) = open.pop() {
            if number == earlier {
                return true;
            }
            open.extend(
                self.step(number)
                    .filter(|_| seen.insert(number))
                    .into_iter()
                    .flat_map(|step| &step.after),
            );
        }
        false
    }

    /// What a gate decides on: those of its inputs that a step makes, or else all of them.
    pub fn subjects_of<'a>(&self, gate: &'a Step) -> Vec<&'a String> {
        let is_made = |path: &&String| {
            self.steps.iter().flat_map(|step| &step.writes).any(|output| output.path == **path)
        };
        Some(gate.reads.iter().filter(is_made).collect::<Vec<_>>())
            .filter(|made| !made.is_empty())
            .unwrap_or_else(|| gate.reads.iter().collect())
    }

    /// The steps that a loop does again, before the one that closes it.
    pub fn body<'a>(&'a self, closing: &'a Step) -> impl Iterator<Item = &'a Step> {
        let from = closing.repeat.as_ref().map_or(closing.number, |repeat| repeat.from);
        self.steps.iter().filter(move |step| {
            (from..closing.number).contains(&step.number) && self.precedes(step.number, closing)
        })
    }
}

pub(super) fn check(page: &mut WorkflowFile) {
    let (workflow, mut errors) = (&page.workflow, Vec::new());
    for step in &workflow.steps {
        if step.gate && !step.writes.is_empty() && workflow.subjects_of(step).len() > 1 {
            errors.push((
                step.line,
                format!(
                    "step {} does not say which of {} its output is made from: give each a gate",
                    step.number,
                    text::list(workflow.subjects_of(step))
                ),
            ));
        }
        let until = step.repeat.iter().flat_map(|repeat| &repeat.until);
        let looked_at: Vec<usize> = step
            .condition
            .iter()
            .chain(until)
            .filter_map(Condition::step)
            .chain(step.repeat.as_ref().map(|repeat| repeat.from))
            .collect();
        let targets = step.responses.values().filter_map(|response| {
            if let Then::SkipTo(target) = response.then { Some(target) } else { None }
        });
        for number in step.after.iter().chain(&looked_at).copied().chain(targets) {
            let is_own = number == step.number
                && step.condition.as_ref().and_then(Condition::step) != Some(number);
            if workflow.step(number).is_none() {
                errors.push((
                    step.line,
                    format!("step {} names step {number}, and there is none", step.number),
                ));
            } else if looked_at.contains(&number) && !is_own && !workflow.precedes(number, step) {
                errors.push((
                    step.line,
                    format!(
                        "step {} depends on step {number}, but does not come after it",
                        step.number
                    ),
                ));
            }
        }
    }
    match workflow.order() {
        Ok(sorted) => errors.extend(races(workflow, &sorted)),
        Err(stuck) => {
            let cycle: Vec<&Step> = stuck
                .iter()
                .map(|at| &workflow.steps[*at])
                .filter(|step| workflow.precedes(step.number, step))
                .collect();
            let numbers = text::list(cycle.iter().map(|step| step.number));
            errors.push((
                cycle.first().map_or(1, |step| step.line),
                format!("there is a cycle, in which steps wait for each other: {numbers}"),
            ));
        }
    }
    errors.into_iter().for_each(|(line, message)| page.error(line, "handoffs", message));
}

/// Steps that may run at once, where one writes what the other reads or writes.
fn races(workflow: &Workflow, sorted: &[usize]) -> Vec<(usize, String)> {
    // For each file: its last writer, and its readers since.
    let mut users: BTreeMap<String, (Option<usize>, Vec<usize>)> = BTreeMap::new();
    let mut found = Vec::new();
    for step in sorted.iter().map(|at| &workflow.steps[*at]) {
        let uses = step
            .reads
            .iter()
            .map(|path| (path, false))
            .chain(step.writes.iter().map(|output| (&output.path, true)));
        for (path, writes) in uses {
            let (writer, readers) =
                users.entry(path.replace("[FILE_NAME]", "*").to_lowercase()).or_default();
            let earlier = writer.iter().chain(readers.iter().filter(|_| writes));
            for other in
                earlier.filter(|other| **other != step.number && !workflow.precedes(**other, step))
            {
                let clash = if writes && Some(*other) == *writer {
                    "both write"
                } else {
                    "one writes and one reads"
                };
                found.push((
                    step.line,
                    format!(
                        "steps {other} and {} run in parallel, and {clash} {path}",
                        step.number
                    ),
                ));
            }
            if writes {
                (*writer, *readers) = (Some(step.number), Vec::new());
            } else {
                readers.push(step.number);
            }
        }
    }
    found
}
