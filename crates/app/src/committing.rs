//! Committing what a run changed in the owner's own files, and nothing else.

use std::collections::HashMap;

use crewbook_folder::change::{Change, Content};
use crewbook_folder::journal::Kind;
use crewbook_folder::{Error, Id, RelPath, Result, blobs, text};
use crewbook_gate::sandbox::Level;
use crewbook_plans::coding::{credited, message_of};
use crewbook_team::undo;
use crewbook_workplace::Workplace;
use crewbook_workplace::git::{Repository, Tree};
use serde::Serialize;

use crate::Crewbook;
use crate::proving::{Bench, Scratch, Setting};

#[derive(Debug, Serialize)]
pub struct Committed {
    pub commit: String,
    pub message: String,
    pub files: Vec<RelPath>,
}

impl Crewbook {
    /// Whether [`Self::commit`] has something to commit, which is the task's work alone.
    pub fn can_commit(&self, id: Id) -> bool {
        let (workshop, changes) = (self.machine.workshop(), self.finished_changes(id));
        let Some(changes) = changes.ok().filter(|changes| !changes.is_empty()) else {
            return false;
        };
        Repository::find(&workshop, self.project()).is_some_and(|repository| {
            let head = repository.commit_of("HEAD");
            head.is_some_and(|head| self.to_commit(&repository, &head, changes).is_ok())
        })
    }

    /// Commits what task `id` and those below it changed, with the agent's message if none is given.
    pub async fn commit(&self, id: Id, message: Option<&str>) -> Result<Committed> {
        let (workshop, changes) = (self.machine.workshop(), self.finished_changes(id)?);
        let no_history = || {
            Error::failed("the project is not in a git repository with a commit")
                .hint("Make the first commit yourself.")
        };
        let repository = Repository::find(&workshop, self.project()).ok_or_else(no_history)?;
        let head = repository.commit_of("HEAD").ok_or_else(no_history)?;
        let changes = self.to_commit(&repository, &head, changes)?;
        let message = self.message_for(id, message)?;
        let (draft, message) = self.draft(&repository, &head, &changes, message).await?;
        let commit = repository.commit_as_owner(&draft, &head, &message)?;
        let files = Vec::from_iter(changes.into_iter().map(|change| change.path));
        repository.adopt(&head, &commit, &Vec::from_iter(files.iter().map(RelPath::as_str)))?;
        Ok(Committed { commit, message, files })
    }

    fn finished_changes(&self, id: Id) -> Result<Vec<Change>> {
        self.opened.with_journal(|journal| {
            let run = journal.run_of(id)?;
            if run.own && run.task(id)?.status.is_over() {
                return Ok(undo::changes_of(run, id));
            }
            Err(Error::failed(format!("task {id} has not ended, or came with this folder"))
                .hint("`crewbook tasks` shows how far each has come."))
        })
    }

    /// Those that git has yet to commit. It refuses them all if one is mixed with anyone else's change.
    fn to_commit(
        &self,
        repository: &Repository,
        head: &str,
        mut changes: Vec<Change>,
    ) -> Result<Vec<Change>> {
        let pending = HashMap::<_, _>::from_iter(repository.pending()?);
        changes.retain(|change| pending.contains_key(change.path.as_str()));
        if changes.is_empty() {
            return Err(Error::failed("that task has left nothing in your files to commit")
                .hint("`crewbook tasks diff ID` shows what it changed."));
        }
        let paths = Vec::from_iter(changes.iter().map(|change| change.path.clone()));
        let mut mixed = Vec::new();
        for (change, committed) in changes.iter().zip(repository.contents(head, &paths)?) {
            let is_its_own = committed != Content::Unknown
                && committed == Content::of(change.before, self.project())
                && change.after.is_none_or(|after| after.blob().is_some())
                && change.reversed().is_current(self.project())?;
            if !is_its_own || pending.get(change.path.as_str()) == Some(&true) {
                mixed.push(&change.path);
            }
        }
        if mixed.is_empty() {
            return Ok(changes);
        }
        Err(Error::failed(format!(
            "the task's change to {} is mixed with another, is staged, or was not kept",
            text::clip(&text::list(mixed), 600)
        ))
        .hint("Nothing was committed. Choose what to commit with `git add --patch`."))
    }

    fn message_for(&self, id: Id, typed: Option<&str>) -> Result<String> {
        self.opened.with_journal(|journal| {
            let run = journal.run_of(id)?;
            let mut tasks = Vec::from_iter(run.subtree(id).into_iter().map(|(_, task)| task));
            tasks.retain(|task| {
                task.order.kind == Kind::Agent && run.edits.iter().any(|edit| edit.by == task.id)
            });
            let brief = blobs::get(self.project(), run.task(id)?.order.brief).unwrap_or_default();
            Ok(match typed.filter(|typed| !typed.trim().is_empty()) {
                Some(typed) => credited(typed, tasks.first().map_or("", |task| &task.order.agent)),
                None => message_of(&tasks, &String::from_utf8_lossy(&brief)),
            })
        })
    }

    /// Commits the changes in a worktree, where the hooks see none of the owner's other changes.
    /// Gives that commit, and the message as the hooks have left it.
    async fn draft(
        &self,
        repository: &Repository<'_>,
        head: &str,
        changes: &[Change],
        message: String,
    ) -> Result<(String, String)> {
        let (opened, project) = (&self.opened, self.project());
        let put_in = |tree: &Tree| {
            let copy = project.in_tree(&tree.project_folder())?;
            changes.iter().try_for_each(|change| change.apply(&copy))?;
            tree.commit(&[head], &message)
        };
        if !repository.has_hooks() {
            let scratch = Scratch(Tree::scratch(repository, format!("{}-commit", Id::random())));
            scratch.0.check_out(head)?;
            return Ok((put_in(&scratch.0)?, message));
        }
        let refuse = |why: &str| {
            Error::failed(why)
                .hint("Nothing was committed. Put that right, or use `git commit` yourself.")
        };
        let workplace = Workplace::new(self.machine.probe(&opened.config.sandbox).0);
        if workplace.sandbox().level == Level::None || !opened.untrusted_settings()?.is_empty() {
            return Err(refuse(
                "the commit hooks need a sandbox, with settings that you have trusted",
            ));
        }
        let bench = Bench {
            project,
            machine: &self.machine,
            config: &opened.config,
            workplace: &workplace,
            task: None,
        };
        let scratch = Scratch::of(bench, repository, head).await?;
        let tree = &scratch.0;
        tree.restore(head)?;
        let (draft, check) = (put_in(tree)?, tree.hooks(head, &message)?);
        let mut grants = opened.standing_grants()?;
        grants.retain(|grant| grant.covers_check(&check));
        let copy = project.in_tree(&tree.project_folder())?;
        let trial = bench.run(&check, &Setting::new(&copy, &grants)).await?;
        if !trial.has_passed() {
            return Err(refuse(&format!("the commit hooks do not pass:\n{}", trial.output)));
        }
        let message = tree.take_message().unwrap_or(message);
        match &repository.changed(&draft, &tree.commit(&[head], &message)?)?[..] {
            [] => Ok((draft, message)),
            files => Err(refuse(&format!("the commit hooks would change {}", text::list(files)))),
        }
    }
}
