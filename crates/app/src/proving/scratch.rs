//! Checks on a commit that no task works on.

use crewbook_folder::config::Check;
use crewbook_folder::question::Grant;
use crewbook_folder::{Context, Error, Id, Result};
use crewbook_workplace::git::{Furnishing, Repository, Tree};

use super::{Bench, Setting};

/// A worktree as a plan's task would get it, which is removed when this is dropped.
pub(crate) struct Scratch<'a>(pub(crate) Tree<'a>);

impl<'a> Scratch<'a> {
    pub(crate) async fn of(
        bench: Bench<'_>,
        repository: &'a Repository<'a>,
        commit: &str,
    ) -> Result<Self> {
        let scratch = Self(Tree::scratch(repository, format!("{}-trial", Id::random())));
        let hidden = &bench.machine.resolver(bench.project, bench.config).secrets;
        let setup = &bench.config.worktrees.setup;
        scratch.0.create(commit, &Furnishing { hidden, packages: setup.is_none() })?;
        if let Some(command) = setup {
            let tree = bench.project.in_tree(&scratch.0.project_folder())?;
            let network = [Grant::Network(command.clone())];
            let trial =
                bench.run(&Check::new("setup", command), &Setting::new(&tree, &network)).await?;
            if !trial.has_passed() {
                let output = &trial.output;
                return Err(Error::failed(format!("the set-up of a worktree failed: {output}"))
                    .hint("Change `worktrees.setup` in crew/crew.toml."));
            }
        }
        Ok(scratch)
    }
}

impl Drop for Scratch<'_> {
    fn drop(&mut self) {
        let _ = self.0.remove();
    }
}

/// Waits for `work`, in an operation that is not async. It gets a thread and a runtime of its own,
/// which last as long as its commands do, because the caller may be inside a runtime already.
pub(crate) fn wait_for<T: Send>(work: impl AsyncFnOnce() -> Result<T> + Send) -> Result<T> {
    let run = || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        runtime.cannot("run the checks")?.block_on(work())
    };
    std::thread::scope(|scope| {
        let thread =
            std::thread::Builder::new().spawn_scoped(scope, run).cannot("run the checks")?;
        thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}
