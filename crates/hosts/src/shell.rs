//! Shell text for a client to run.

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
