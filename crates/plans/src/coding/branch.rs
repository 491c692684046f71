//! A request whose work must go on a branch, whatever its lane.

use crewbook_folder::journal::Order;
use crewbook_folder::task_file::TaskFile;
use crewbook_folder::{Error, Id, Result, blobs};
use crewbook_team::OpenProject;
use crewbook_workplace::git::{Repository, Workshop};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::plan::Item;
use super::{Blueprint, CodingRequest, Lane};
use crate::{Plan, spec_of};

/// What such a request has besides its [`CodingRequest`], with which it is stored.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Branching {
    /// Who does the work, with no review, in place of the lane's team.
    pub agent: Option<String>,
    /// Files that must exist before the work is done.
    pub outputs: Vec<String>,
    /// With none, it starts from the owner's last commit.
    pub from: Option<Origin>,
    /// Where earlier work began that `from` holds and that is not merged. It is offered with this.
    pub base: Option<String>,
}

/// Where work on a branch starts.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Origin {
    pub commit: String,
    /// The branch to go on with. If it is at another commit or is checked out, the work gets its own.
    pub branch: Option<String>,
}

#[derive(Deserialize)]
struct Stored {
    coding: Extra,
}

#[derive(Deserialize)]
struct Extra {
    branching: Option<Branching>,
}

impl Branching {
    /// Of the plan that `task` carries out, if that is such a request.
    pub fn of(opened: &OpenProject, run: Id, task: Id) -> Result<Option<Self>> {
        spec_of(opened, run, task).map(|stored: Stored| stored.coding.branching)
    }

    /// A new task for it. What cannot work is refused, before any spend.
    pub fn order(
        mut self,
        opened: &OpenProject,
        workshop: &Workshop,
        request: CodingRequest,
    ) -> Result<(Id, Order)> {
        let request = match &self.agent {
            Some(agent) => {
                let agent = opened.roster().require(agent)?.into();
                crewbook_team::order(opened, &agent, &request.text, &self.outputs)
                    .map(|_| request)?
            }
            None => request.checked(opened)?,
        };
        let wanted = self.from.as_ref().map_or("HEAD", |from| &from.commit);
        let repository = Repository::find(workshop, opened.project());
        let commit = repository
            .as_ref()
            .filter(|_| !wanted.starts_with('-'))
            .and_then(|found| found.commit_of(wanted).filter(|commit| found.has(commit, "")));
        let commit = commit.ok_or_else(|| {
            Error::usage("there is no git commit to branch from")
                .hint("Commit the project first, or have the work done in place.")
        })?;
        if let Some(from) = &mut self.from {
            from.commit = commit;
        }
        let is_full = request.lane == Lane::Full;
        let plan = Plan::Coding(request);
        let (id, mut order) = plan.order(opened)?;
        let mut spec = json!(plan);
        spec["coding"]["branching"] = json!(self);
        order.terms.spec = Some(blobs::put(opened.project(), spec.to_string().as_bytes())?);
        if !is_full {
            order.agent = "lane:branch".to_owned();
            order.file = TaskFile::name(&order.agent, &order.title, id);
        }
        Ok((id, order))
    }
}

impl Blueprint {
    /// The plan of a request that needs no planning.
    pub(super) fn of_one(brief: &str) -> Self {
        let task = Item { id: "change".to_owned(), brief: brief.to_owned(), ..Item::default() };
        Self { tasks: vec![task] }
    }
}
