//! How many of pandoc's words our reading of each `.docx` in a folder has, and whether each file
//! survives editing.
//!
//! `cargo bench -p crewbook-documents --bench word -- FOLDER`

#![allow(clippy::print_stdout)]

use std::collections::{BTreeMap, HashMap};
use std::error::Error;
use std::process::Command;

use crewbook_documents::docx::{self, Passage, Revision};

fn main() -> Result<(), Box<dyn Error>> {
    let folder = std::env::args().skip(1).find(|argument| !argument.starts_with("--"));
    let Some(folder) = folder else {
        println!("Skipped: name a folder of .docx files.");
        return Ok(());
    };
    let mut paths: Vec<_> = std::fs::read_dir(folder)?.flatten().map(|it| it.path()).collect();
    paths.retain(|path| path.extension().is_some_and(|it| it.eq_ignore_ascii_case("docx")));
    paths.sort();
    let (mut files, mut wanted, mut missed, mut edits, mut faults) = (0, 0, 0, 0, 0);
    for path in paths {
        let (name, bytes) = (path.display(), std::fs::read(&path)?);
        let peer =
            Command::new("pandoc").args(["-t", "plain", "--wrap=none"]).arg(&path).output()?;
        let text = docx::text(&bytes).inspect_err(|why| println!("{name}: {why}"));
        let text = text.unwrap_or_default();
        if peer.status.success() {
            let theirs = String::from_utf8_lossy(&peer.stdout);
            let lacking = lacking(&theirs, &text);
            files += 1;
            wanted += words(&theirs).count();
            missed += lacking.len();
            if !lacking.is_empty() {
                println!("{name}: lacks {}", lacking.join(" "));
            }
        } else {
            println!("{name}: pandoc cannot read it");
        }
        for outcome in edit_checks(&bytes, &text) {
            edits += 1;
            if let Err(fault) = outcome {
                faults += 1;
                println!("{name}: {fault}");
            }
        }
    }
    let share = 100.0 * (wanted - missed) as f64 / wanted.max(1) as f64;
    println!("{files} files: {} of {wanted} words, {share:.2}%", wanted - missed);
    println!("{} of {edits} edits read back as asked", edits - faults);
    Ok(())
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty())
}

/// Each word counts as often as it occurs.
fn lacking<'t>(theirs: &'t str, ours: &str) -> Vec<&'t str> {
    let mut have: HashMap<&str, isize> = HashMap::new();
    words(ours).for_each(|word| *have.entry(word).or_default() += 1);
    let is_lacking = |word: &&str| {
        have.get_mut(*word).is_none_or(|count| {
            *count -= 1;
            *count < 0
        })
    };
    words(theirs).filter(is_lacking).collect()
}

/// Changes one word in each of the first paragraphs, plainly and tracked, and then every segment.
fn edit_checks(bytes: &[u8], text: &str) -> Vec<Result<(), Box<dyn Error>>> {
    let segments = docx::segments(bytes).unwrap_or_default();
    let is_apt = |word: &&str| word.len() > 3 && text.matches(*word).count() == 1;
    let chosen = segments.iter().filter_map(|segment| words(&segment.text).find(is_apt));
    let chosen = chosen.filter(|old| words(text).any(|word| word == *old));
    let change = |old: &str, revision: Option<Revision>| -> Result<(), Box<dyn Error>> {
        let edited = docx::edit(bytes, Passage { old, new: "Zażółć", everywhere: false }, revision);
        let now = docx::text(&edited.map_err(|why| format!("{old}: {why}"))?)?;
        let holds = match revision {
            Some(_) => now.contains(&format!("{{--{old}--}}{{++Zażółć")),
            None => now == text.replace(old, "Zażółć"),
        };
        if holds { Ok(()) } else { Err(format!("changing {old} gave other text").into()) }
    };
    let revision = Some(Revision { author: "Bench", date: "2026-01-01T00:00:00Z" });
    let mut checks: Vec<_> =
        chosen.take(10).flat_map(|old| [change(old, None), change(old, revision)]).collect();
    let replace_all = || -> Result<(), Box<dyn Error>> {
        let marked: BTreeMap<_, _> =
            segments.iter().map(|it| (it.id, format!("{}¤", it.text))).collect();
        let now = docx::text(&docx::replace_segments(bytes, &marked)?)?;
        let same = words(&now.replace('¤', "")).eq(words(text));
        let holds = same && now.matches('¤').count() == marked.len();
        if holds { Ok(()) } else { Err("replacing each segment gave other text".into()) }
    };
    checks.extend((!segments.is_empty()).then(replace_all));
    checks
}
