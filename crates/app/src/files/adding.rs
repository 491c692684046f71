//! Files that the owner drops into the project.

use std::fs::{self, Permissions};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;

use crewbook_folder::{Context, Error, RelPath, Result};

use super::below;
use crate::Crewbook;

/// The most that may be added at once.
pub const MAX_UPLOAD_BYTES: usize = 100 << 20;
/// Leaves room for a number within what disks allow.
const MAX_NAME_BYTES: usize = 240;

#[derive(Debug, Clone)]
pub struct NewFile {
    pub name: String,
    pub bytes: Vec<u8>,
}

/// Where a file went.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Added {
    New(RelPath),
    /// Another file has its name, and stays as it is.
    Renamed {
        taken: RelPath,
        to: RelPath,
    },
    /// The project has these very bytes there.
    AlreadyThere(RelPath),
}

/// The refusal of more than [`MAX_UPLOAD_BYTES`].
pub fn too_large() -> Error {
    Error::usage(format!("that is over the limit of {} MB", MAX_UPLOAD_BYTES >> 20))
        .hint("Nothing was added. Add fewer files at once, or copy them into the project's folder.")
}

impl Crewbook {
    /// Puts each file in `folder`, which is made if need be.
    /// Nothing is overwritten, and one name that is refused keeps them all out.
    pub async fn add_files(self, folder: String, files: Vec<NewFile>) -> Result<Vec<Added>> {
        self.project().require_writable()?;
        // A file that came during an agent's command would count as its work, and go with its undo.
        let _access = self.write_access().await?;
        let adding = tokio::task::spawn_blocking(move || self.add_all(&folder, &files));
        adding.await.cannot("add the files")?
    }

    /// Whether files may be added to this folder at all.
    pub fn takes_files(&self, folder: &str) -> bool {
        self.shown(folder).is_ok_and(|folder| !is_reserved(&folder))
    }

    fn add_all(&self, folder: &str, files: &[NewFile]) -> Result<Vec<Added>> {
        let folder = self.shown(folder)?;
        let paths = files.iter().map(|file| self.path_to_add(&folder, &file.name));
        let paths: Vec<RelPath> = paths.collect::<Result<_>>()?;
        fs::create_dir_all(self.project().path(&folder))
            .cannot(format_args!("make the folder {folder}"))?;
        paths
            .into_iter()
            .zip(files)
            .map(|(path, file)| self.add(&folder, path, &file.bytes))
            .collect()
    }

    /// The path for a file of this name, unless that is one which no upload may write.
    fn path_to_add(&self, folder: &RelPath, name: &str) -> Result<RelPath> {
        let refuse = |why: &str, instead: &str| {
            Err(Error::usage(format!("{name} {why}")).hint(format!("Nothing was added. {instead}")))
        };
        let is_odd = |c: char| c.is_control() || matches!(c, '/' | '\\');
        if name.is_empty() || name.len() > MAX_NAME_BYTES || name.contains(is_odd) {
            return refuse("is not a plain name for a file", "Rename it.");
        }
        let path = below(folder, name)?;
        let instructions = self.opened.instructions();
        let is_governed = |path: &RelPath| is_reserved(path) || instructions.depend_on(path);
        if is_governed(&path) || is_governed(&self.shown(path.as_str())?) {
            return refuse(
                "would be among the team's rules and records",
                "Give it another name, or choose another folder.",
            );
        }
        if path.as_str().split('/').any(|part| part.starts_with('.')) {
            return refuse("would be a hidden file", "Use a name that has no dot in front.");
        }
        Ok(path)
    }

    fn add(&self, folder: &RelPath, wanted: RelPath, bytes: &[u8]) -> Result<Added> {
        let (project, mut path, mut number) = (self.project(), wanted.clone(), 1);
        while let Ok(found) = project.path(&path).symlink_metadata() {
            let is_alike = found.is_file() && found.len() == bytes.len() as u64;
            if is_alike && fs::read(project.path(&path)).is_ok_and(|there| there == bytes) {
                return Ok(Added::AlreadyThere(path));
            }
            number += 1;
            path = self.path_to_add(folder, &numbered(wanted.name(), number))?;
        }
        let save = || -> std::io::Result<()> {
            let mut draft = tempfile::Builder::new()
                .permissions(Permissions::from_mode(0o666))
                .tempfile_in(project.path(folder))?;
            draft.write_all(bytes)?;
            draft.persist_noclobber(project.path(&path))?.sync_all()
        };
        save().cannot(format_args!("save {path}"))?;
        Ok(if path == wanted {
            Added::New(path)
        } else {
            Added::Renamed { taken: wanted, to: path }
        })
    }
}

/// All of `crew/` is the team's, its deliverables too.
fn is_reserved(path: &RelPath) -> bool {
    let top = path.as_str().split('/').next().unwrap_or_default();
    path.protection().is_some() || top.eq_ignore_ascii_case("crew")
}

/// `paper.pdf` as `paper-2.pdf`.
fn numbered(name: &str, number: usize) -> String {
    match name.rsplit_once('.') {
        Some((stem, extension)) => format!("{stem}-{number}.{extension}"),
        None => format!("{name}-{number}"),
    }
}
