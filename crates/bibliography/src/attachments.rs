//! The `file` field, which each reference manager writes in its own way.

use crewbook_folder::RelPath;
use percent_encoding::percent_decode_str;

use crate::bibtex;

/// The paths in a field, with forward slashes. Each is bare, or stands in `title:path:type`.
pub(crate) fn paths(field: &str) -> Vec<String> {
    // Mendeley's way to escape a drive's colon.
    let field = field.replace("$\\backslash$", "\\");
    split(&field, ';').into_iter().filter_map(|link| path(link.trim())).collect()
}

fn path(link: &str) -> Option<String> {
    let is_prefix = |part: &str, next: &str| {
        part.len() == 1 && next.starts_with(['/', '\\']) || next.starts_with("//")
    };
    let parts = split(link, ':');
    let path = match parts[..] {
        [_, prefix, rest, _, ..] if is_prefix(prefix, rest) => format!("{prefix}:{rest}"),
        [_, path, _, ..] | ["", path] => path.to_owned(),
        _ => link.to_owned(),
    };
    let path = unescaped(&path).replace('\\', "/");
    if let Some(address) = path.strip_prefix("file://") {
        return Some(percent_decode_str(address).decode_utf8_lossy().into_owned());
    }
    // Mendeley leaves out the first slash.
    let is_rootless =
        parts[0].is_empty() && ["Users/", "home/"].iter().any(|it| path.starts_with(it));
    let is_file = !path.is_empty() && !path.starts_with("http://") && !path.starts_with("https://");
    is_file.then(|| if is_rootless { format!("/{path}") } else { path })
}

/// At each `mark` that no backslash escapes.
fn split(text: &str, mark: char) -> Vec<&str> {
    let mut is_escaped = false;
    let is_mark = |letter: char| {
        let was_escaped = is_escaped;
        is_escaped = letter == '\\' && !was_escaped;
        letter == mark && !was_escaped
    };
    text.split(is_mark).collect()
}

fn unescaped(path: &str) -> String {
    let (mut plain, mut letters) = (String::new(), path.chars().peekable());
    // Mendeley writes accents as LaTeX does, and never uses a backslash between folders.
    let is_latex = path.contains("{\\") && path.contains('/');
    let escapable = if is_latex { ":;" } else { "\\:;_&%#${}" };
    while let Some(letter) = letters.next() {
        let escaped = letters.next_if(|next| letter == '\\' && escapable.contains(*next));
        plain.push(escaped.unwrap_or(letter));
    }
    if is_latex { bibtex::plain(&plain.replace("--", "-{}-")) } else { plain }
}

/// A relative path starts at the bibliography's own folder.
pub(crate) fn beside(bibliography: &RelPath, path: &str) -> String {
    let is_absolute = path.starts_with(['/', '~']) || path.get(1..3) == Some(":/");
    let path = path.trim_start_matches("./");
    match bibliography.as_str().rsplit_once('/') {
        Some((folder, _)) if !is_absolute => format!("{folder}/{path}"),
        _ => path.to_owned(),
    }
}
