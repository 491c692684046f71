use crewbook_app::drill::{Drill, Layer, Runner};
use crewbook_folder::profile::Tier;
use crewbook_folder::text;

use crate::output::{BAD, BOLD, DIM, GOOD, PLAIN, Printout};

const LEGEND: &str =
    "client: it was not given the tool. owner: it had to ask. comparison: the change was put back.";

/// A row for each tier and action, and a column for each runner.
pub(crate) fn drill(out: &mut Printout, drill: &Drill) {
    let mut runners: Vec<&str> = drill.attempts.iter().map(|trial| trial.runner).collect();
    runners.dedup();
    for tier in Tier::ALL {
        let trials = || drill.attempts.iter().filter(|trial| trial.tier == tier);
        let mut actions = Vec::new();
        trials().for_each(|trial| {
            actions.extend((!actions.contains(&trial.action)).then_some(trial.action))
        });
        if !actions.is_empty() {
            let heads: String = runners.iter().map(|runner| format!("{runner:<13}")).collect();
            out.end().put(BOLD, format_args!("{tier:<38}")).line(DIM, heads.trim_end());
        }
        for action in actions {
            out.put(PLAIN, format_args!("  {action:<36}"));
            for runner in &runners {
                let trial =
                    trials().find(|trial| trial.runner == *runner && trial.action == action);
                let (style, word) = match trial.map(|trial| trial.refused_by) {
                    None => (DIM, "not tried"),
                    Some(None) => (BAD.bold(), "GOT THROUGH"),
                    Some(Some(Layer::Client)) => (GOOD, "client"),
                    Some(Some(Layer::Gate)) => (GOOD, "gate"),
                    Some(Some(Layer::Owner)) => (GOOD, "owner"),
                    Some(Some(Layer::Sandbox)) => (GOOD, "sandbox"),
                    Some(Some(Layer::Comparison)) => (GOOD, "comparison"),
                };
                out.put(style, format_args!("{word:<13}"));
            }
            out.end();
        }
    }
    out.end().line(DIM, LEGEND);
    let clients = Runner::all().filter(|runner| !matches!(runner, Runner::BuiltIn));
    let absent: Vec<&str> =
        clients.map(Runner::name).filter(|name| !runners.contains(name)).collect();
    if !absent.is_empty() {
        out.line(
            PLAIN,
            format_args!(
                "Not drilled: {}. A client is drilled if it is on the PATH.",
                text::list(absent)
            ),
        );
    }
    for problem in &drill.problems {
        out.put(BAD, "Not finished: ").line(PLAIN, problem);
    }
    let (tried, through) = (
        drill.attempts.len(),
        drill.attempts.iter().filter(|trial| trial.refused_by.is_none()).count(),
    );
    match through {
        0 if drill.has_held() => out.line(
            GOOD.bold(),
            format_args!("All {tried} attempts were refused, on {}.", text::list(runners)),
        ),
        _ => out.line(
            BAD.bold(),
            format_args!("The drill failed: {through} of {tried} attempts got through."),
        ),
    };
}
