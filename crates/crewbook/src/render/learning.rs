use std::collections::BTreeMap;

use crewbook_app::learning::{Row, Stats, Trend};
use crewbook_app::{AgentRow, Team};
use crewbook_folder::profile::Tier;
use crewbook_folder::text;

use crate::output::{BAD, BOLD, DIM, GOOD, PLAIN, Printout, WARN};

pub(crate) fn chart(out: &mut Printout, team: &Team) {
    let mut departments: BTreeMap<Option<&String>, Vec<&AgentRow>> = BTreeMap::new();
    team.agents
        .iter()
        .filter(|agent| agent.tier != Tier::Orchestrator)
        .for_each(|agent| departments.entry(agent.department.as_ref()).or_default().push(agent));
    let flat = departments.remove(&None).unwrap_or_default();
    let branch = |is_last: bool| if is_last { "└── " } else { "├── " };
    out.line(BOLD, "orchestrator");
    let count = departments.len();
    for (at, (name, agents)) in departments.into_iter().enumerate() {
        let (heads, members): (Vec<&AgentRow>, Vec<&AgentRow>) =
            agents.into_iter().partition(|agent| agent.tier == Tier::Full);
        let (is_last, heads) =
            (at + 1 == count && flat.is_empty(), text::list(heads.iter().map(|head| &head.name)));
        out.put(DIM, branch(is_last))
            .put(BOLD, if heads.is_empty() { "no head" } else { &heads })
            .line(DIM, format_args!("  {}", text::list(name)));
        for (at, member) in members.iter().enumerate() {
            out.put(DIM, if is_last { "    " } else { "│   " })
                .put(DIM, branch(at + 1 == members.len()))
                .line(PLAIN, &member.name);
        }
    }
    flat.iter().enumerate().for_each(|(at, agent)| {
        _ = out.put(DIM, branch(at + 1 == flat.len())).line(PLAIN, &agent.name)
    });
}

pub(crate) fn stats(out: &mut Printout, stats: &Stats) {
    out.line(
        PLAIN,
        format_args!("In all, with unfinished work: {}", super::run::cost(&stats.total)),
    )
    .end();
    if stats.agents.is_empty() {
        out.line(PLAIN, "No task has finished yet.");
        return;
    }
    let weeks = &stats.weeks[stats.weeks.len().saturating_sub(12)..];
    let width = [&stats.agents, &stats.models]
        .into_iter()
        .flatten()
        .map(|row| row.name.chars().count())
        .max()
        .unwrap_or(0)
        .max(8);
    for (heading, rows) in [("agent", &stats.agents[..]), ("model", &stats.models), ("week", weeks)]
    {
        out.line(
            BOLD,
            format_args!("{heading:<width$}  episodes  done  score      tokens     cost  s/task"),
        );
        for Row { name, tally } in rows {
            let (score, cost) = (
                tally.score.map_or("-".to_owned(), |score| format!("{score:.2}")),
                tally.dollars.map_or("unknown".to_owned(), |dollars| format!("${dollars:.2}")),
            );
            out.line(
                PLAIN,
                format_args!(
                    "{name:<width$}  {:>8}  {:>3.0}%  {score:>5}  {:>10}  {cost:>7}  {:>6.0}",
                    tally.episodes,
                    100.0 * tally.success,
                    tally.tokens,
                    tally.seconds / tally.episodes as f64
                ),
            );
        }
        out.end();
    }
    for effect in &stats.rules {
        out.put(BOLD, format_args!("{}, rule {}: ", effect.playbook, effect.number))
            .line(PLAIN, &effect.rule);
        out.put(PLAIN, format_args!("  before: {}\n  after:  {}\n  ", effect.before, effect.after));
        match effect.verdict {
            Trend::TooFew => out.line(DIM, "There are too few to tell."),
            Trend::Same => out.line(DIM, "Results are about the same."),
            Trend::Rose => {
                out.line(GOOD, "Results rose, though other things may have changed too.")
            }
            Trend::Fell => out.line(BAD, "Results fell, so its withdrawal has been proposed."),
        };
    }
    stats.flags.iter().for_each(|flag| _ = out.line(WARN, flag));
}
