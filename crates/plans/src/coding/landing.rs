//! Taking a finished branch into the owner's checkout, with no merge commit.

use crewbook_folder::note::NoteKey;
use crewbook_folder::question::Branch;
use crewbook_folder::{Error, Id, Result, text};
use crewbook_team::OpenProject;
use crewbook_workplace::git::{Repository, Tree, Workshop};

/// On a plan's task: the commands that its tasks had to pass.
pub const ACCEPTANCE: NoteKey<Vec<String>> = NoteKey::new("acceptance");

/// A branch that is ready to be merged. Nothing of the owner's has changed yet.
pub struct Landing<'a> {
    pub repository: Repository<'a>,
    branch: &'a Branch,
    /// The owner's last commit.
    pub head: String,
    /// The work on top of `head`, if the branch had to be rebased for that. No check has seen it.
    pub rebased: Option<String>,
}

/// The branch that [`accept`] merges into.
pub fn target(opened: &OpenProject, workshop: &Workshop) -> Option<String> {
    Repository::find(workshop, opened.project())?.branch()
}

/// Merges the branch into the owner's checkout, or changes nothing. To prove rebased work first,
/// use a [`Landing`].
pub fn accept(opened: &OpenProject, workshop: &Workshop, branch: &Branch) -> Result<()> {
    Landing::prepare(opened, workshop, branch)?.merge()
}

/// Why `branch` is not merged, and what the owner can do.
pub fn by_hand(branch: &Branch, why: &str) -> Error {
    Error::failed(why).hint(format!(
        "Nothing was changed. Put that right and approve again, or merge the branch {} yourself.",
        branch.name
    ))
}

impl<'a> Landing<'a> {
    pub fn prepare(
        opened: &'a OpenProject,
        workshop: &'a Workshop,
        branch: &'a Branch,
    ) -> Result<Self> {
        let (Branch { name, base, commit, .. }, refuse) =
            (branch, |why: &str| by_hand(branch, why));
        let repository = Repository::find(workshop, opened.project())
            .ok_or_else(|| refuse("the project is not in a git repository"))?;
        // A question may have come with the folder, and what it names goes on git's command line.
        let is_sound = [base, commit].iter().all(|id| id.chars().all(|c| c.is_ascii_hexdigit()));
        let head =
            repository.commit_of("HEAD").filter(|head| is_sound && repository.contains(head, base));
        let head = head.ok_or_else(|| {
            refuse("your checkout is not on the history that the work started from")
        })?;
        if repository.is_midway() {
            return Err(refuse("a rebase or a bisection is under way: finish it first"));
        }
        if repository.branch().as_ref() == Some(name) {
            return Err(refuse(
                "you have that branch checked out: switch to the one that it should go into",
            ));
        }
        if repository.tip(name).is_ok_and(|tip| tip != *commit && !repository.contains(&head, &tip))
        {
            return Err(refuse("the branch has changed since it was checked"));
        }
        let mut rebased = None;
        if !repository.contains(&head, commit) && !repository.contains(commit, &head) {
            let tree = Tree::scratch(&repository, format!("{}-accept", Id::random()));
            let rebase = tree.check_out(&head).and_then(|()| tree.rebase(commit, &head));
            tree.remove()?;
            let rebase = rebase?;
            if !rebase.conflicts.is_empty() {
                let files = text::list(rebase.conflicts);
                return Err(refuse(&format!(
                    "your commits since then conflict with it in {files}"
                )));
            }
            rebased = Some(rebase.commit);
        }
        Ok(Self { repository, branch, head, rebased })
    }

    pub fn merge(&self) -> Result<()> {
        let Self { repository, branch, head, rebased } = self;
        let Branch { name, commit, .. } = branch;
        if repository.commit_of("HEAD").as_ref() != Some(head) {
            return Err(by_hand(branch, "your checkout has moved on just now"));
        }
        if repository.contains(head, commit) {
            return Ok(());
        }
        let merged = rebased.as_ref().unwrap_or(commit);
        repository.fast_forward(merged).map_err(|error| by_hand(branch, &error.message))?;
        // So that git knows it to be merged. The work is in place whether or not this succeeds.
        let is_ours = name.starts_with(&repository.branch_for(""));
        if rebased.is_some() && is_ours && !repository.is_checked_out(name) {
            let _ = repository.advance(name, commit, merged);
        }
        Ok(())
    }
}
