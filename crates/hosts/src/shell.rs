//! Shell text for a client to run.

use std::path::Path;

/// `word` as one word, whatever it holds.
pub fn quote(word: impl AsRef<std::ffi::OsStr>) -> String {
    let word = word.as_ref().to_string_lossy();
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "/._-".contains(c);
    if !word.is_empty() && word.chars().all(is_plain) {
        word.into_owned()
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}

/// Clients run a tool whose hook is missing or crashes, and Codex also needs a reason on stderr.
/// This turns every such failure into a refusal.
pub fn failing_closed(command: &str) -> String {
    format!("{command} || {{ [ $? = 2 ] || echo 'The Crewbook hook failed.' >&2; exit 2; }}")
}

/// `command`, to be started in the project, so that it runs in `folder`.
pub fn within(folder: &Path, project: &Path, command: &str) -> String {
    let folder = match folder.strip_prefix(project) {
        Ok(below) if below.as_os_str().is_empty() => return command.to_owned(),
        Ok(below) => Path::new(".").join(below),
        Err(_) => folder.to_owned(),
    };
    format!("cd {} && {{\n{command}\n}}", quote(folder))
}
