//! `workflow`.

use crewbook_app::workflows::{self, Start};
use crewbook_folder::{Result, workflow};
use serde_json::json;

use super::{Context, block_on};
use crate::cli::WorkflowAction;
use crate::output::PLAIN;
use crate::{Exit, render};

impl Context {
    pub(super) fn workflow(&self, action: WorkflowAction) -> Result<Exit> {
        match action {
            WorkflowAction::List => {
                let pages = self
                    .find()?
                    .map(|crewbook| crewbook.workflows())
                    .transpose()?
                    .unwrap_or_default();
                let row = |page: &workflow::WorkflowFile| {
                    let found = &page.workflow;
                    json!({
                        "name": found.name,
                        "file": page.file,
                        "purpose": found.purpose,
                        "trigger": found.trigger,
                        "values": found.placeholders(),
                        "runs": page.is_sound(),
                    })
                };
                self.done(
                    &json!({ "workflows": pages.iter().map(row).collect::<Vec<_>>() }),
                    |out, _| render::workflows(out, &pages),
                )
            }
            WorkflowAction::Check { workflow } => {
                let page = workflows::check(&self.project, &self.here(workflow))?;
                self.output.show(&page, render::workflow);
                Ok(if page.is_sound() { Exit::Done } else { Exit::Failed })
            }
            WorkflowAction::Graph { workflow } => {
                let graph = render::mermaid(
                    &workflows::check(&self.project, &self.here(workflow))?.workflow,
                );
                self.done(&json!({ "mermaid": graph }), |out, _| _ = out.put(PLAIN, &graph))
            }
            WorkflowAction::New { name } => {
                let crewbook = self.open_or_init()?;
                let file = workflow::create(&self.project, &name)?;
                crewbook.workflows()?;
                self.done(&json!({ "file": file }), |out, _| {
                    _ = out.line(
                        PLAIN,
                        format_args!("Edit {file}, then run `crewbook workflow check {file}`."),
                    )
                })
            }
            WorkflowAction::Run { workflow, values, dry_run, step, all, flags } => {
                let mut values = workflows::values(&values)?;
                values.extend(all.then(|| (workflows::REDO.to_owned(), "all".to_owned())));
                let start = Start { values, name: &self.here(workflow), step };
                let crewbook = self.open_or_init()?;
                if dry_run {
                    return self.done(&crewbook.rehearse(start)?, render::rehearsal);
                }
                block_on(async {
                    self.see_through(&crewbook, crewbook.start_workflow(start, flags.into())?).await
                })
            }
        }
    }

    /// A file that is not in the project may be named from where the owner is.
    pub(super) fn here(&self, typed: String) -> String {
        let found = std::path::absolute(&typed)
            .ok()
            .filter(|path| path.is_file() && !self.project.path(&typed).is_file());
        found.map_or(typed, |path| path.display().to_string())
    }
}
