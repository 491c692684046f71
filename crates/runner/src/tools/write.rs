//! `Write` and `Edit`.

use std::fs;

use crewbook_folder::change::{Change, MAX_KEPT_BYTES};
use crewbook_folder::text::Decoded;
use crewbook_folder::{Context, Error, Project, RelPath, Result};
use crewbook_gate::Action;
use serde::Deserialize;

use super::{Attempt, Worked};
use crate::{Desk, Toolbox};

#[derive(Deserialize)]
struct WriteInput {
    file_path: String,
    content: String,
}

#[derive(Deserialize)]
struct EditInput {
    file_path: String,
    old_string: String,
    new_string: String,
    #[serde(default)]
    replace_all: bool,
}

impl<D: Desk> Toolbox<'_, D> {
    pub(super) async fn write(&self, attempt: &Attempt<'_>) -> Worked {
        let WriteInput { file_path, mut content } = attempt.input()?;
        let path = self.enter(attempt, &file_path, Action::Write)?;
        if self.job.traits.small && !content.is_empty() && !content.ends_with('\n') {
            content.push('\n');
        }
        self.change(attempt, &path, |_| Ok(content.into_bytes())).await
    }

    pub(super) async fn edit(&self, attempt: &Attempt<'_>) -> Worked {
        let input: EditInput = attempt.input()?;
        let path = self.enter(attempt, &input.file_path, Action::Write)?;
        self.change(attempt, &path, |old| {
            edited(
                old.ok_or_else(|| {
                    Error::failed(format!("{path} does not exist")).hint("Create it with Write.")
                })?,
                &input,
            )
        })
        .await
    }

    async fn change(
        &self,
        attempt: &Attempt<'_>,
        path: &RelPath,
        content: impl FnOnce(Option<&[u8]>) -> Result<Vec<u8>> + Send,
    ) -> Worked {
        let project = &self.map.project;
        let change = || {
            let bytes = content(present(project, path)?.as_deref())?;
            if bytes.len() as u64 > MAX_KEPT_BYTES {
                return Err(Error::failed("a file that you write may have at most 20 MB"));
            }
            Change::writing(project, path.clone(), &bytes)
        };
        Ok((self.desk.write(attempt.step, attempt.tool, path, change).await?, None))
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

/// Every byte outside the edit stays as it was: the encoding, its mark and the line ends.
fn edited(old: &[u8], input: &EditInput) -> Result<Vec<u8>> {
    let file = Decoded::new(old).filter(|file| {
        file.encode(&file.text).as_deref() == Some(old) && !old.starts_with(b"%PDF-")
    });
    let file = file.ok_or_else(|| Error::failed("Edit changes only plain text files"))?;
    // Read shows `\n` whatever the file has, so the file's usual line end is tried first.
    let with = |end: &str| {
        [&input.old_string, &input.new_string]
            .map(|text| text.replace("\r\n", "\n").replace('\n', end))
    };
    let mostly_crlf = file.text.matches("\r\n").count() * 2 > file.text.matches('\n').count();
    let [usual, other] = if mostly_crlf { ["\r\n", "\n"] } else { ["\n", "\r\n"] }.map(with);
    let [from, to] = if file.text.contains(&usual[0]) { usual } else { other };
    match file.text.matches(&from).count() {
        _ if from.is_empty() || from == to => {
            Err(Error::failed("old_string must not be empty, or the same as new_string"))
        }
        0 => Err(Error::failed("old_string does not occur in the file")
            .hint("Read it, and copy the text exactly.")),
        times @ 2.. if !input.replace_all => {
            Err(Error::failed(format!("old_string occurs {times} times"))
                .hint("Include more of the text around it, or set replace_all."))
        }
        times if times.saturating_mul(to.len()) as u64 > MAX_KEPT_BYTES => {
            Err(Error::failed("the result would be over 20 MB"))
        }
        _ => file.encode(&file.text.replace(&from, &to)).ok_or_else(|| {
            Error::failed("new_string has characters that the file's encoding lacks")
                .hint("Rewrite the file with Write.")
        }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_edit_keeps_the_bytes_around_it() {
        for (old, from, to, expected) in [
            (&b"\xef\xbb\xbfa\r\nb\r\nc"[..], "a\nb", "x\ny", &b"\xef\xbb\xbfx\r\ny\r\nc"[..]),
            (b"a\r\nb\r\n", "b", "x\ny", b"a\r\nx\r\ny\r\n"),
            (b"a\r\nb\r\n", "\nb", "", b"a\r\n"),
            (b"a\nb\nc\r\n", "a\nb", "x\ny", b"x\ny\nc\r\n"),
            (b"caf\xe9 a", "café", "thé", b"th\xe9 a"),
        ] {
            let input = EditInput {
                file_path: String::new(),
                old_string: from.into(),
                new_string: to.into(),
                replace_all: false,
            };
            assert_eq!(edited(old, &input).unwrap(), expected);
        }
    }
}
