//! The repository's commit hooks. They run an agent's code, so they run in the sandbox, as a check.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use crewbook_folder::change::Content;
use crewbook_folder::config::Check;
use crewbook_folder::{Context, Error, Result, text};

use super::{Repository, Tree};

const NAMES: [&str; 3] = ["pre-commit", "prepare-commit-msg", "commit-msg"];
/// Where the script leaves the message, in the project's folder of the worktree.
const MESSAGE: &str = ".crewbook-message";

impl Repository<'_> {
    pub fn has_hooks(&self) -> bool {
        let folder = self.hooks_folder();
        let runs = |hook: fs::Metadata| hook.is_file() && hook.permissions().mode() & 0o100 != 0;
        NAMES.iter().any(|name| fs::metadata(folder.join(name)).is_ok_and(runs))
    }

    /// A relative `core.hooksPath` leads into the checkout, so that no coder's edit turns a hook off.
    fn hooks_folder(&self) -> PathBuf {
        let all = ["config", "-z", "--type=path", "--get-all", "core.hooksPath"];
        let mut values = self.git_in(&self.top).names(&all).unwrap_or_default();
        // The last is Crewbook's own, which turns hooks off.
        values.pop();
        values.pop().map_or_else(|| self.common.join("hooks"), |folder| self.top.join(folder))
    }
}

impl Tree<'_> {
    /// The check that runs the hooks as if the tree's last commit were being made now, on top of
    /// `parent`. Once it has passed, the tree has the files as the hooks have staged them, and
    /// [`Self::take_message`] must be called before the next commit.
    pub fn hooks(&self, parent: &str, message: &str) -> Result<Check> {
        // No command can write there.
        let script = self.records().join("commit-hooks");
        let settings = [
            ("hooks", self.repository.hooks_folder().display().to_string()),
            ("parent", parent.to_owned()),
            ("message", message.to_owned()),
            ("result", MESSAGE.to_owned()),
        ];
        let mut text = String::new();
        for (name, value) in settings {
            text += &format!("{name}={}\n", quoted(&value)?);
        }
        text += include_str!("hooks.sh");
        // A plan asks again while the script runs.
        if !fs::read_to_string(&script).is_ok_and(|known| known == text) {
            fs::write(&script, text).cannot("prepare the commit hooks")?;
        }
        Ok(Check::new("commit hooks", &format!("sh {}", quoted(&script.to_string_lossy())?)))
    }

    /// The message as the hooks have left it.
    pub fn take_message(&self) -> Option<String> {
        let file = self.project_folder().join(MESSAGE);
        // Of a link, this gives no text.
        let content = Content::at(&file);
        let _ = fs::remove_file(file);
        let message = text::harmless(&text::clip(content.text().trim(), 20_000)).into_owned();
        Some(message).filter(|message| !message.is_empty())
    }
}

fn quoted(word: &str) -> Result<String> {
    let quoted = shlex::try_quote(word).map_err(|error| Error::failed(error.to_string()))?;
    Ok(quoted.into_owned())
}
