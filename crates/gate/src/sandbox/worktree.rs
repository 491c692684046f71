//! Turns the owner's environment, which leads into the checkout, towards a worktree.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::Confinement;

const SITE: &str = include_str!("sitecustomize.py");
/// The variables that list folders, of which some may be in the checkout.
const FOLDERS: [&str; 5] = ["PATH", "VIRTUAL_ENV", "PYTHONPATH", "NODE_PATH", "LD_LIBRARY_PATH"];

impl Confinement {
    /// The top of the owner's checkout and that of the worktree, if the project is in one.
    fn tops(&self) -> Option<(&Path, &Path)> {
        let mut pairs = self.checkout.as_deref()?.ancestors().zip(self.project.ancestors());
        pairs.find(|(checkout, _)| checkout.join(".git").exists())
    }

    /// Beside the temporary folder, where no command can change it.
    fn python_folder(&self) -> PathBuf {
        self.temp.with_file_name("python")
    }

    /// Writes the module that [`Self::redirect`] points Python at, and gives its folder.
    pub(super) fn prepare_python(&self) -> io::Result<Option<PathBuf>> {
        if self.checkout.is_none() {
            return Ok(None);
        }
        let folder = self.python_folder();
        let module = folder.join("sitecustomize.py");
        if !fs::read(&module).is_ok_and(|known| known == SITE.as_bytes()) {
            fs::create_dir_all(&folder)?;
            let mut draft = tempfile::NamedTempFile::new_in(&folder)?;
            draft.write_all(SITE.as_bytes())?;
            draft.persist(module)?;
        }
        Ok(Some(folder))
    }

    pub(super) fn redirect(&self, variables: &mut BTreeMap<String, String>) {
        let Some((checkout, tree)) = self.tops() else { return };
        let moved = |folder: &str| {
            let copy = Path::new(folder).strip_prefix(checkout).map(|inside| tree.join(inside));
            let copy = copy.ok().filter(|copy| copy.exists());
            copy.map_or_else(|| folder.to_owned(), |copy| copy.display().to_string())
        };
        for (_, list) in variables.iter_mut().filter(|(name, _)| FOLDERS.contains(&name.as_str())) {
            *list = Vec::from_iter(list.split(':').map(moved)).join(":");
        }
        // Poetry names an environment after the project's path, but takes one that is active.
        if self.project.join("poetry.lock").exists()
            && !self.project.join(".venv").exists()
            && let Some(folder) = variables.get("POETRY_VIRTUALENVS_PATH")
            && let Some(found) = environment_of(checkout, Path::new(folder))
        {
            variables.entry("VIRTUAL_ENV".to_owned()).or_insert(found.display().to_string());
        }
        let own = variables.get("PYTHONPATH").map(|own| format!(":{own}")).unwrap_or_default();
        variables.extend([
            ("PYTHONPATH".to_owned(), format!("{}{own}", self.python_folder().display())),
            ("CREWBOOK_CHECKOUT".to_owned(), checkout.display().to_string()),
            ("CREWBOOK_WORKTREE".to_owned(), tree.display().to_string()),
        ]);
    }
}

/// The Python environment in `folder` that has an editable install of the checkout.
fn environment_of(checkout: &Path, folder: &Path) -> Option<PathBuf> {
    let entries =
        |folder: &Path| fs::read_dir(folder).into_iter().flatten().flatten().map(|e| e.path());
    entries(folder).find(|environment| {
        entries(&environment.join("lib"))
            .flat_map(|python| entries(&python.join("site-packages")))
            .filter(|file| file.extension().is_some_and(|extension| extension == "pth"))
            .filter_map(|file| fs::read_to_string(file).ok())
            .any(|paths| paths.lines().any(|path| Path::new(path).starts_with(checkout)))
    })
}
