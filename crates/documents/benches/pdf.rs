//! `cargo bench -p crewbook-documents --bench pdf -- FOLDER [TEXTS…]`: the PDFs in a folder, read by
//! Crewbook and by `pdftotext`. Each of `TEXTS` is a folder with another reader's `NAME.txt` for each
//! `NAME.pdf`, and is scored the same way. Given one PDF, it prints what was read and what was missed.

#![allow(
    clippy::unwrap_used,
    clippy::print_stdout,
    reason = "a benchmark prints, and fails by panicking"
)]

use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use crewbook_documents::page::{Page, Reliability};
use crewbook_documents::pdf;
use unicode_normalization::UnicodeNormalization;

#[path = "../src/pdf/tests/sample.rs"]
mod sample;

/// A paper with fewer agreed runs is a scan, or nonsense to `pdftotext`, and has no score.
const FEWEST_RUNS: usize = 100;

fn main() {
    let paths = std::env::args().skip(1).filter(|argument| argument != "--bench");
    match &paths.map(PathBuf::from).collect::<Vec<_>>()[..] {
        [] => {}
        [file] if file.is_file() => return show(file),
        [folder, others @ ..] => papers(folder, others),
    }
    growth();
}

fn papers(folder: &Path, others: &[PathBuf]) {
    let files = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let files: BTreeSet<PathBuf> = files
        .filter(|path| path.extension().is_some_and(|it| it.eq_ignore_ascii_case("pdf")))
        .collect();
    let mut scores = vec![Vec::new(); 1 + others.len()];
    let (mut ours, mut theirs, mut silent, mut all, mut garbled) = (0.0, 0.0, 0, 0, 0);
    for file in &files {
        let (pages, time) = timed(|| pdf::read(&fs::read(file).unwrap()).unwrap_or_default());
        let (agreed, peer) = agreed(file);
        (ours, theirs) = (ours + time, theirs + peer);
        let marked = pages.iter().filter(|page| page.reliability == Reliability::Garbled).count();
        (all, garbled) = (all + pages.len(), garbled + marked);
        let name = Path::new(file.file_name().unwrap());
        let share =
            |text: &str| runs(text).intersection(&agreed).count() as f64 / agreed.len() as f64;
        let score = (agreed.len() >= FEWEST_RUNS).then(|| share(&whole(&pages)));
        let shown = score.map_or("none ".to_owned(), |score| format!("{score:.3}"));
        println!("{shown}  {marked:3} of {:3} pages garbled  {}", pages.len(), name.display());
        let Some(score) = score else { continue };
        silent += usize::from(score < 0.9 && marked == 0);
        scores[0].push(score);
        for (other, scores) in others.iter().zip(&mut scores[1..]) {
            let text = fs::read_to_string(other.join(name.with_extension("txt")));
            scores.push(share(&text.unwrap_or_default()));
        }
    }
    let readers = [Path::new("Crewbook")].into_iter().chain(others.iter().map(PathBuf::as_path));
    for (reader, mut scores) in readers.zip(scores).filter(|entry| !entry.1.is_empty()) {
        scores.sort_by(f64::total_cmp);
        let (count, low) = (scores.len(), scores.partition_point(|score| *score < 0.9));
        let median = f64::midpoint(scores[(count - 1) / 2], scores[count / 2]);
        let (reader, lowest) = (reader.display(), scores[0]);
        println!("{reader}: median {median:.3}, lowest {lowest:.3}, {low} of {count} under 0.90");
    }
    println!("under 0.90 with no warning: {silent}; garbled: {garbled} of {all} pages");
    println!("time: {ours:.2} s, pdftotext {theirs:.2} s, ratio {:.2}", ours / theirs);
}

fn growth() {
    let lines: String = (0..50)
        .map(|row| sample::text(72, 720 - 12 * row, 10, "Herons wait in shallow water for a fish"))
        .collect();
    let [small, large] = [200, 2000].map(|count| {
        let bytes = sample::document(&vec![lines.clone(); count], "", "", &[]);
        (0..3).map(|_| timed(|| pdf::read(&bytes).unwrap()).1).fold(f64::MAX, f64::min)
    });
    println!("200 pages: {small:.2} s, 2,000 pages: {large:.2} s, ratio {:.1}", large / small);
}

fn show(file: &Path) {
    let pages = pdf::read(&fs::read(file).unwrap()).unwrap();
    for Page { label, body, footnotes, margins, reliability } in &pages {
        println!("== {label:?} {reliability:?} {margins:?}\n{body}\n-- notes\n{footnotes}");
    }
    let found = runs(&whole(&pages));
    agreed(file).0.difference(&found).for_each(|run| println!("missed: {run}"));
}

fn whole(pages: &[Page]) -> String {
    let parts: [fn(&Page) -> &str; 3] = [|it| &it.body, |it| &it.footnotes, |it| &it.margins];
    parts.iter().flat_map(|part| pages.iter().map(part)).collect::<Vec<_>>().join("\n")
}

/// The runs that both of `pdftotext`'s modes give, and the time of its usual mode.
fn agreed(file: &Path) -> (HashSet<String>, f64) {
    let text = |mode: &[&str]| {
        let output = Command::new("pdftotext").args(mode).arg(file).arg("-").output().unwrap();
        String::from_utf8_lossy(&output.stdout).into_owned()
    };
    let (usual, time) = timed(|| text(&[]));
    (&runs(&usual) & &runs(&text(&["-raw"])), time)
}

/// Runs of five words, whatever their case, punctuation and hyphens.
fn runs(text: &str) -> HashSet<String> {
    let text = text.nfkc().filter(|letter| *letter != '-').collect::<String>().to_lowercase();
    let words: Vec<&str> =
        text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    words.windows(5).map(|run| run.join(" ")).collect()
}

fn timed<T>(work: impl FnOnce() -> T) -> (T, f64) {
    let start = Instant::now();
    (work(), start.elapsed().as_secs_f64())
}
