//! `tell` and `tasks plan`.

use crewbook_app::PlanChange;
use crewbook_folder::{Error, Id, Result, text};
use serde_json::json;

use super::{Context, run};
use crate::cli::PlanArgs;
use crate::output::{self, BOLD, DIM, PLAIN};
use crate::{Exit, editor};

impl Context {
    pub(super) fn tell(&self, id: Id, words: String) -> Result<Exit> {
        let words = if words == "-" { run::standard_input()? } else { words };
        let crewbook = self.open()?;
        let files = run::attach_aloud(&crewbook, &words)?;
        self.done(&crewbook.tell_with(id, &words, &files)?, |out, told| {
            match &told.to[..] {
                [] => out.put(PLAIN, "Kept for the agents that start next."),
                agents => out.put(PLAIN, format_args!("Told {}.", text::list(agents))),
            };
            if let Some(run) = told.resume {
                out.put(PLAIN, format_args!(" `crewbook resume {run}` goes on."));
            }
            out.end();
        })
    }

    pub(super) fn plan(&self, arguments: &PlanArgs) -> Result<Exit> {
        let (crewbook, PlanArgs { id, drop, set, edit, file }) = (self.open()?, arguments);
        let change = if let Some(file) = file {
            Some(PlanChange::Replace(self.read_named(file.clone())?))
        } else if *edit {
            let plan = format!("{:#}\n", json!(crewbook.plan(*id)?.plan));
            let edited = editor::edit(&self.machine, "plan.json", plan.as_bytes())?;
            let edited = text::decode(&edited).ok_or_else(|| Error::usage("the plan is not text"));
            Some(PlanChange::Replace(edited?))
        } else {
            let pairs = set.as_chunks().0.iter().cloned().map(|[id, brief]| (id, brief));
            (drop.len() + set.len() > 0)
                .then(|| PlanChange::Tasks { drop: drop.clone(), set: pairs.collect() })
        };
        if let Some(change) = change {
            let changed = crewbook.change_plan(*id, &change).inspect_err(|_| {
                if let (true, PlanChange::Replace(edited)) = (edit, &change) {
                    output::note(format_args!("Your edit was not used. It was:\n{edited}"));
                }
            });
            output::note(match changed? {
                Some(run) => format!("The plan is changed. `crewbook resume {run}` goes on."),
                None => "The plan is changed.".to_owned(),
            });
        }
        self.done(&crewbook.plan(*id)?, |out, plan| {
            for task in &plan.tasks {
                out.put(DIM, format_args!("{:<13}", task.state))
                    .put(BOLD, &task.id)
                    .line(PLAIN, format_args!("  {}", text::headline(&task.brief, 56)));
            }
        })
    }
}
