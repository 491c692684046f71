//! Looking for secrets in what is about to leave the machine.

use crewbook_folder::git::Git;
use crewbook_folder::{Result, pattern, redact};

pub(super) fn is_in(text: &str) -> bool {
    redact(text) != text
}

/// Where the commits of `range` add one, even if a later commit takes it out again.
pub(super) fn in_commits(git: &Git, range: &[&str]) -> Result<Vec<String>> {
    let log = ["log", "--no-show-signature", "--no-notes", "--no-color", "--encoding=UTF-8"];
    let messages = git.names(&[&log[..], &["-z", "--format=%h %B"], range].concat())?;
    let messages = messages.iter().filter_map(|entry| entry.split_once(' '));
    let in_messages = messages.filter(|(_, message)| is_in(message));
    let mut found: Vec<String> =
        in_messages.map(|(commit, _)| format!("the message of commit {commit}")).collect();

    // Neither the owner's settings nor a `.gitattributes` may leave anything out.
    let patch = "--format=commit=%h --patch --root --text --unified=0 --no-ext-diff --no-textconv \
                 --no-relative --diff-merges=first-parent --dst-prefix=b/ --output-indicator-new=>";
    let patch = Vec::from_iter(patch.split_whitespace());
    found.extend(in_patches(&git.run(&[&log[..], &patch, range].concat())?));
    Ok(found)
}

fn in_patches(log: &str) -> Vec<String> {
    let (mut found, mut commit, mut file, mut number) = (Vec::new(), "", "", 0_u64);
    for line in log.lines() {
        if let Some(added) = line.strip_prefix('>') {
            // Without its zeros, UTF-16 reads as ASCII.
            if is_in(&added.replace('\0', "")) {
                found.push(format!("{file}:{number} in commit {commit}"));
            }
            number += 1;
        } else if let Some(id) = line.strip_prefix("commit=") {
            commit = id;
        } else if let Some(name) = line.strip_prefix("+++ ") {
            let name = name.trim_end().trim_matches('"');
            file = name.strip_prefix("b/").unwrap_or(name);
        } else if let Some(hunk) = pattern!(r"^@@ \S+ \+([0-9]+)").captures(line) {
            number = hunk[1].parse().unwrap_or_default();
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_added_lines_count() {
        let key = format!("ghp_{}", "aB3".repeat(12));
        let wide: String = key.chars().flat_map(|c| [c, '\0']).collect();
        let log = format!(
            "commit=1\n+++ b/a b.py\t\n@@ -1 +4,2 @@ {key}\n-{key}\n>token = read()\n>++ {key}\n\
             commit=2\n+++ b/c\n@@ -0,0 +1 @@\n>{wide}"
        );
        assert_eq!(in_patches(&log), ["a b.py:5 in commit 1", "c:1 in commit 2"]);
    }
}
