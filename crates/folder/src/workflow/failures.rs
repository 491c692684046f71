//! The section on errors, as responses on the steps that it concerns.

use std::collections::BTreeMap;

use super::outline::{Outline, Section};
use super::{Failure, Response, Step, Then, WorkflowFile};
use crate::pattern;

/// A row holds for every step, or for the one that it names. A step's own line wins.
pub(super) fn read(page: &mut WorkflowFile, outline: &Outline) {
    let head = outline
        .within(Section::Errors)
        .find(|line| line.text.contains('|'))
        .map_or("", |line| line.text.trim().trim_matches('|'));
    let action = head
        .split('|')
        .position(|cell| pattern!(r"(?i)action|response").is_match(cell))
        .unwrap_or(1)
        .max(1);
    let mut rows: Vec<(usize, &str, &str)> = outline
        .rows(Section::Errors)
        .into_iter()
        .filter_map(|(line, cells)| Some((line, *cells.get(action - 1)?, *cells.get(action)?)))
        .collect();
    let listed = outline
        .within(Section::Errors)
        .filter(|line| line.text.trim_start().starts_with(['-', '*']) && !line.text.contains('|'));
    rows.extend(listed.filter_map(|line| {
        line.text.split_once([':', '→']).map(|(scenario, action)| {
            (line.number, scenario.trim_matches(['-', '*', ' ']), action.trim_matches(['*', ' ']))
        })
    }));

    let mut responses: BTreeMap<(Option<usize>, Failure), (usize, Response)> = BTreeMap::new();
    for (line, scenario, action) in rows {
        page.workflow.advice.push(format!("{scenario}: {action}"));
        let only = pattern!(r"(?i)\bstep (\d+)")
            .captures(scenario)
            .and_then(|found| found[1].parse().ok());
        for failure in Failure::named_in(scenario) {
            match Response::read(action) {
                Err(message) => page.error(line, "errors", message),
                Ok(None) => page.warn(
                    line,
                    "errors",
                    format!(
                        "this names no response that Crewbook can carry out, so on {failure} it \
                         will {}",
                        failure.usual_response()
                    ),
                ),
                Ok(Some(response)) => {
                    match responses.insert((only, failure), (line, response.clone())) {
                        Some((other, known))
                            if (known.retries, known.then) != (response.retries, response.then) =>
                        {
                            page.error(
                                line,
                                "errors",
                                format!(
                                    "line {other} gives another response to {failure}: name the \
                                     step that each is for"
                                ),
                            );
                        }
                        _ => {}
                    }
                }
            }
        }
    }
    for ((only, failure), (line, response)) in responses.into_iter().rev() {
        let goes_back =
            |step: &Step| matches!(response.then, Then::SkipTo(target) if target <= step.number);
        let concerns = |step: &Step| {
            only.is_none_or(|only| only == step.number)
                && step.gate == (failure == Failure::OwnerRejection)
                || (failure == Failure::MissingInput && only.is_none())
        };
        let mut steps = page.workflow.steps.iter().filter(|step| concerns(step)).peekable();
        if steps.peek().is_some() && steps.all(goes_back) {
            page.error(
                line,
                "errors",
                "going back would be a loop with no bound: use a `Repeat:` line under the step",
            );
        }
        for step in page.workflow.steps.iter_mut().filter(|step| concerns(step) && !goes_back(step))
        {
            step.responses.entry(failure).or_insert(response.clone());
        }
    }
}
