//! `[documents]` in the settings.

use std::fs;

use serde::Deserialize;

use crate::change::MAX_KEPT_BYTES;
use crate::{Context, Error, Project, RelPath, Result};

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Documents {
    /// The .docx whose styles, page set-up, headers and footers a written document takes.
    pub reference: Option<RelPath>,
    /// A built-in style's name, or the path of a .csl file.
    pub citation_style: Option<String>,
    /// The language of citations, such as `de` or `en-GB`.
    pub citation_locale: Option<String>,
}

impl Documents {
    pub fn read_reference(&self, project: &Project) -> Result<Option<Vec<u8>>> {
        let Some(path) = &self.reference else { return Ok(None) };
        // The settings may be a stranger's, so a link must not lead to the owner's other files.
        let is_inside = |full: &std::path::PathBuf| {
            project.root().canonicalize().is_ok_and(|root| full.starts_with(root))
        };
        let full = project.path(path).canonicalize().ok().filter(is_inside).filter(|full| {
            full.metadata().is_ok_and(|file| file.is_file() && file.len() <= MAX_KEPT_BYTES)
        });
        let full = full.ok_or_else(|| {
            Error::failed(format!(
                "the reference document {path} is not a file of at most 20 MB in the project"
            ))
            .hint(format!("The owner must correct [documents] in {}.", Project::CONFIG))
        })?;
        fs::read(full).map(Some).cannot(format_args!("read {path}"))
    }
}
