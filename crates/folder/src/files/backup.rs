use std::path::Path;

use crate::{Context, Project, Result};

/// Keeps a copy of what `file` holds before Crewbook changes it, and gives the copy's path.
pub fn backup(project: &Project, file: &str, bytes: &[u8]) -> Result<String> {
    let (folder, name) = file.rsplit_once('/').unwrap_or(("_root", file));
    let now = jiff::ZonedDateTime::now();
    let copy = format!(
        "crew/.local/backups/{}/{folder}/{name}.bak.{}",
        now.date(),
        now.strftime("%H%M%S%.6f")
    );
    project
        .replace(&project.path(Path::new(&copy)), bytes)
        .cannot(format_args!("back up {file}"))?;
    Ok(copy)
}
