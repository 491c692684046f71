//! From a coder's draft to the one commit that a task leaves on the branch.

use crewbook_folder::Result;
use crewbook_folder::journal::{CheckResult, Kind};
use crewbook_folder::run::{Run, Task};
use crewbook_folder::step::Step;
use crewbook_folder::workflow::Failure;
use serde::{Deserialize, Serialize};

use super::{Stint, Waves, message};
use crate::coding::message_of;
use crate::rounds::{Fault, Judged, Round};
use crate::stage::Pending;

/// A task's work, in a commit of Crewbook's own.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Draft {
    pub(super) commit: String,
    /// For the owner's commit.
    pub(super) message: String,
}

impl Waves<'_> {
    /// The agents' tasks that have built the task of this name, in order.
    pub(super) fn builders<'r>(&self, run: &'r Run, name: &str) -> Vec<&'r Task> {
        let build = format!("{name}/build");
        let builds = |task: &&Task| {
            task.order.kind == Kind::Agent
                && !task.order.terms.read_only
                && task.order.step.as_ref().is_some_and(|step| Step::named(step).is_part_of(&build))
        };
        run.children(self.stage.task).filter(builds).collect()
    }

    /// With the message that the coder has given. One who only settles a merge has no say in it.
    pub(super) fn draft(&self, stint: &Stint, commit: String) -> Result<Draft> {
        let message = self
            .stage
            .look(|run| Ok(message_of(&self.builders(run, stint.name), &stint.task.brief)))?;
        Ok(Draft { commit, message })
    }

    /// The draft as the repository's hooks leave it.
    pub(super) fn pass_hooks(
        &self,
        round: Round,
        stint: &Stint,
        draft: &Draft,
    ) -> Pending<Judged<Draft>> {
        let (stage, Stint { site, parents, .. }, name) = (self.stage, stint, round.step("hooks"));
        stage.once(&name, || {
            // An earlier release, which ran no hooks, may have taken this round further.
            let is_past =
                stage.look(|run| Ok(run.child(stage.task, &round.step("proof")).is_some()))?;
            if is_past
                || !self.repository.has_hooks()
                || self.repository.changed(parents[0], &draft.commit)?.is_empty()
            {
                return Ok(Ok(draft.clone()));
            }
            let check = site.tree.hooks(parents[0], &draft.message)?;
            let (result, output) = stage.check(&name, &check, &site.terms)?;
            if result != CheckResult::Passed {
                let why = format!(
                    "The repository's commit hooks do not pass. If the message is at fault, give \
                     another as `commit` when you finish. It was:\n{}\n\n{output}",
                    draft.message
                );
                return Ok(Err(Fault::new(Failure::FailedCheck, why)));
            }
            let said = site.tree.take_message().unwrap_or_else(|| draft.message.clone());
            let commit = site.tree.commit(parents, &message(stint.task, stint.merge.is_some()))?;
            Ok(Ok(Draft { commit, message: said }))
        })
    }

    /// Puts the draft's files on the branch, as one commit of the owner's on top of `tip`.
    pub(super) fn land(&self, name: &str, tip: &str, draft: &Draft) -> Pending<()> {
        let (repository, branch) = (self.repository, &self.start.name);
        // An earlier release put the draft itself there.
        if repository.contains(&repository.tip(branch)?, &draft.commit) {
            return Ok(());
        }
        let commit: String = self.stage.once(&format!("{name}/landed"), || {
            Ok(repository.commit_as_owner(&draft.commit, tip, &draft.message)?)
        })?;
        Ok(repository.advance(branch, tip, &commit)?)
    }
}
