//! Released names for what has moved.

use crewbook_folder::{Project, Result};
use crewbook_workplace::git;

#[deprecated = "use `crewbook_workplace::git::Workshop`"]
pub type Workshop = git::Workshop;

#[deprecated = "use `crewbook_workplace::git::commit_files`"]
pub fn commit_files(
    workshop: &git::Workshop,
    project: &Project,
    paths: &[&str],
    message: &str,
) -> Result<()> {
    git::commit_files(workshop, project, paths, message)
}

pub(crate) mod coding {
    #[deprecated = "use `CodingRequest`"]
    pub type Request = crate::coding::CodingRequest;
}

pub(crate) mod administrator {
    #[deprecated = "use `AdminRequest`"]
    pub type Request = crate::governance::administrator::AdminRequest;
}
