//! A file in the owner's own editor.

use std::fs;
use std::process::Command;

use crewbook_app::Machine;
use crewbook_folder::{Context, Error, Result};

use crate::prompt;

/// The content, as the editor leaves it.
pub(crate) fn edit(machine: &Machine, name: &str, content: &[u8]) -> Result<Vec<u8>> {
    let editor = ["VISUAL", "EDITOR"]
        .into_iter()
        .find_map(|name| machine.variable(name))
        .or(prompt::is_terminal().then_some("vi"))
        .ok_or_else(|| Error::usage("editing needs an editor").hint("Set EDITOR."))?;
    let folder = tempfile::tempdir().cannot("create a temporary folder")?;
    let path = folder.path().join(name);
    fs::write(&path, content).cannot("write a temporary file")?;
    // The variable may hold arguments. The file's name is passed beside it, and stays text.
    let status =
        Command::new("sh").args(["-c", &format!("{editor} \"$1\""), "sh"]).arg(&path).status();
    if !status.cannot("start the editor")?.success() {
        return Err(Error::failed("the editor failed, so nothing was changed"));
    }
    fs::read(path).cannot("read the edited file")
}
