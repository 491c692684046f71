//! Claude Code's own rules for a command. They no longer match once a hook has wrapped it, so the hook
//! has to hold the command against them itself.

use std::path::Path;

use serde_json::Value;

use crate::worker::items;

/// What `acceptEdits` lets a command do unasked.
const FILE_COMMANDS: [&str; 7] = ["mkdir", "touch", "rm", "rmdir", "mv", "cp", "sed"];

pub struct Permissions {
    /// One for each settings file.
    pub settings: Vec<Value>,
    pub accepts_edits: bool,
}

/// One simple command of a script.
pub struct Part {
    pub words: Vec<String>,
    /// Its words without wrappers, and without the program's folder.
    pub canonical: String,
    pub only_reads: bool,
    /// The files that it names or writes to.
    pub files: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Leave {
    Allowed,
    Unsaid,
    Asked,
    Denied,
}

impl Permissions {
    /// The strictest for any part.
    pub fn of(&self, parts: &[Part]) -> Leave {
        parts.iter().map(|part| self.of_part(part)).max().unwrap_or(Leave::Allowed)
    }

    /// The patterns of the commands that run unasked.
    pub fn allowed_commands(&self) -> impl Iterator<Item = &str> {
        self.patterns("allow", "Bash")
    }

    fn of_part(&self, part: &Part) -> Leave {
        let typed = part.words.join(" ");
        let restricts = |kind: &str| {
            let names = |tool| {
                self.patterns(kind, tool)
                    .any(|pattern| part.files.iter().any(|file| names_file(pattern, file)))
            };
            let runs = self
                .patterns(kind, "Bash")
                .any(|pattern| matches(pattern, &typed) || matches(pattern, &part.canonical));
            runs || names("Read") || (!part.only_reads && (names("Edit") || names("Write")))
        };
        let edits = self.accepts_edits
            && part.words.first().is_some_and(|program| FILE_COMMANDS.contains(&program.as_str()));
        if restricts("deny") {
            Leave::Denied
        } else if restricts("ask") {
            Leave::Asked
        } else if part.only_reads
            || edits
            || self.patterns("allow", "Bash").any(|pattern| matches(pattern, &typed))
        {
            Leave::Allowed
        } else {
            Leave::Unsaid
        }
    }

    fn patterns<'a>(&'a self, kind: &'a str, tool: &'a str) -> impl Iterator<Item = &'a str> {
        let rules =
            self.settings.iter().flat_map(move |settings| items(&settings["permissions"][kind]));
        rules.filter_map(move |rule| match rule.as_str()?.strip_prefix(tool)? {
            "" if tool == "Bash" => Some("*"),
            pattern => pattern.strip_prefix('(')?.strip_suffix(')'),
        })
    }
}

/// `make:*` and `make *` both match `make` alone too.
fn matches(pattern: &str, command: &str) -> bool {
    match pattern.strip_suffix(":*").or(pattern.strip_suffix(" *")) {
        Some(start) => fits(&format!("{start} *"), &format!("{command} ")),
        None => fits(pattern, command),
    }
}

/// By the end of the file's path or of a folder's above it, which errs towards matching.
fn names_file(pattern: &str, file: &str) -> bool {
    let pattern = pattern
        .trim_start_matches('~')
        .trim_start_matches("./")
        .trim_start_matches('/')
        .trim_start_matches("**/");
    let pattern = format!(
        "*/{}",
        pattern.trim_end_matches("/**").trim_end_matches('/').replace("/**/", "*/")
    );
    Path::new(file).ancestors().any(|path| fits(&pattern, &format!("/{}", path.display())))
}

/// A star stands for anything.
fn fits(pattern: &str, text: &str) -> bool {
    let Some((first, rest)) = pattern.split_once('*') else { return pattern == text };
    let (middle, last) = rest.rsplit_once('*').unwrap_or(("", rest));
    let between = text.strip_prefix(first).and_then(|text| text.strip_suffix(last));
    between
        .and_then(|text| {
            middle.split('*').try_fold(text, |text, piece| Some(text.split_once(piece)?.1))
        })
        .is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_gets_the_leave_that_the_client_would_give_it() {
        let settings = serde_json::json!({ "permissions": {
            "allow": ["Bash(npm test:*)", "Bash(make)", "Bash(python3 t*)", "Bash(git * main)"],
            "ask": ["Bash(* --force)"],
            "deny": ["Bash(rm -r *)", "Read(./secrets/**)", "Read(**/.env.*)", "Edit(src/a.rs)"],
        }});
        let permissions = Permissions { settings: vec![settings], accepts_edits: true };
        for (leave, commands) in [
            (
                Leave::Allowed,
                &[
                    "npm test",
                    "npm test x",
                    "python3 t.py",
                    "git merge main",
                    "touch b",
                    "cat src/a.rs",
                ][..],
            ),
            (Leave::Unsaid, &["npm tests", "make clean"]),
            (Leave::Asked, &["npm test --force"]),
            (
                Leave::Denied,
                &["rm -r x", "cat ./secrets/a/b", "cat sub/.env.local", "touch src/a.rs"],
            ),
        ] {
            for command in commands {
                let words: Vec<String> = command.split(' ').map(Into::into).collect();
                let part = Part {
                    canonical: words.join(" "),
                    only_reads: words[0] == "cat",
                    files: words[1..].into(),
                    words,
                };
                assert_eq!(permissions.of(&[part]), leave, "{command}");
            }
        }
    }
}
