//! `Write` and `Edit`.

use std::fs;

use crewbook_folder::change::{Change, MAX_KEPT_BYTES};
use crewbook_folder::{Context, Error, Project, RelPath, Result, rewrite};
use crewbook_gate::{Action, input};

use super::typeset::{Promise, check_text};
use super::{Attempt, Worked};
use crate::{Desk, Toolbox};

impl<D: Desk> Toolbox<'_, D> {
    pub(super) async fn write(&self, attempt: &Attempt<'_>) -> Worked {
        let input::Write { file_path, mut content } = attempt.input()?;
        let path = self.enter(attempt, &file_path, Action::Write)?;
        if let Promise::Set(format) = Promise::of(&path) {
            return self.typeset(attempt, &path, format, content).await;
        }
        if self.job.traits.small && !content.is_empty() && !content.ends_with('\n') {
            content.push('\n');
        }
        self.change(attempt, &path, |old| {
            let old = old.unwrap_or_default();
            check_text(&path, old, &content).and_then(|()| rewrite(old, &content))
        })
        .await
    }

    pub(super) async fn edit(&self, attempt: &Attempt<'_>) -> Worked {
        let input: input::Edit = attempt.input()?;
        let path = self.enter(attempt, &input.file_path, Action::Write)?;
        self.change(attempt, &path, |old| {
            let old = old.ok_or_else(|| {
                Error::failed(format!("{path} does not exist")).hint("Create it with Write.")
            })?;
            super::word::edit(&input, old, &self.desk.agent().name)
        })
        .await
    }

    pub(super) async fn change(
        &self,
        attempt: &Attempt<'_>,
        path: &RelPath,
        content: impl FnOnce(Option<&[u8]>) -> Result<Vec<u8>> + Send,
    ) -> Worked {
        let project = &self.resolver.project;
        let change = || {
            let bytes = content(present(project, path)?.as_deref())?;
            if bytes.len() as u64 > MAX_KEPT_BYTES {
                return Err(Error::failed("a file that you write may have at most 20 MB"));
            }
            Change::writing(project, path.clone(), &bytes)
        };
        Ok(self.desk.write(attempt.step, attempt.tool, path, change).await?.into())
    }
}

/// What the file holds, if it exists and may be replaced.
fn present(project: &Project, path: &RelPath) -> Result<Option<Vec<u8>>> {
    let full = project.path(path);
    let Ok(metadata) = fs::metadata(&full) else { return Ok(None) };
    let refuse =
        |why: &str| Err(Error::failed(format!("{path} {why}")).hint("Choose another file."));
    if !metadata.is_file() {
        return refuse("is not an ordinary file");
    }
    if metadata.permissions().readonly() {
        return refuse("is marked read-only");
    }
    if metadata.len() > MAX_KEPT_BYTES {
        return refuse("is over 20 MB, too large to change in a way that can be undone");
    }
    fs::read(full).map(Some).cannot(format_args!("read {path}"))
}
