//! `cargo bench -p crewbook-quotations --bench papers -- FOLDER [--misses]`: sentences that `pdftotext`
//! reads in a folder's PDFs are quoted truly and falsely, and each quotation is checked.

#![allow(
    clippy::unwrap_used,
    clippy::print_stdout,
    reason = "a benchmark prints, and fails by panicking"
)]

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::rc::Rc;

use crewbook_documents::page::Page;
use crewbook_documents::pdf;
use crewbook_quotations::{Library, Opened, Outcome, Source, Syntax, Work, check};
use fastrand::Rng;
use regex::Regex;

const SEED: u64 = 1;
const SENTENCES_A_PAPER: usize = 40;
const STYLES: &[(Syntax, &str)] = &[
    (Syntax::Markdown, "“WORDS” (Hale & Roth, 2004, p. PAGE)."),
    (Syntax::Markdown, "Hale and Roth (2004) wrote that \"WORDS\" (p. PAGE)."),
    (Syntax::Markdown, "It is said that “WORDS” (Hale and Roth PAGE)."),
    (Syntax::Markdown, "‘WORDS’ (Hale and Roth 2004: PAGE)."),
    (
        Syntax::Markdown,
        "“WORDS”[^1]\n\n[^1]: Ann Hale and Ben Roth, “Otters in Winter,” *Rivers* 3 (2004): PAGE.",
    ),
    (Syntax::Markdown, "“WORDS”[^1]\n\n[^1]: Hale and Roth, “Otters,” PAGE."),
    (
        Syntax::Markdown,
        "So it is.[^1] “WORDS”[^2]\n\n[^1]: Hale and Roth, “Otters,” 1.\n[^2]: Ibid., PAGE.",
    ),
    (
        Syntax::Markdown,
        "“WORDS” [1, p. PAGE].\n\n## References\n\n[1] A. Hale and B. Roth, “Otters in winter,” Rivers, 2004.",
    ),
    (Syntax::Markdown, "> WORDS [@hale2004, p. PAGE]"),
    (Syntax::Markdown, "Jak piszą Hale i Roth (2004, s. PAGE), „WORDS”."),
    (Syntax::Markdown, "«WORDS» (paper.pdf, S. PAGE)"),
    (Syntax::Markdown, "| Words | Where |\n|-|-|\n| „WORDS” | paper.pdf, s. PAGE |"),
    (Syntax::Yaml, "- quotation: |\n    WORDS\n  source: paper.pdf\n  page: PAGE"),
    (Syntax::Csv, "quote,source,page\n\"WORDS\",@hale2004,PAGE"),
];

/// Every citation leads to one paper.
struct OnePaper {
    works: [Work; 1],
    source: Rc<Source>,
}

impl OnePaper {
    fn of(pages: &[Page]) -> Self {
        let work = Work {
            key: "hale2004".to_owned(),
            authors: vec!["Hale".to_owned(), "Roth".to_owned()],
            year: Some(2004),
            title: "Otters in winter".to_owned(),
            files: vec!["paper.pdf".to_owned()],
            url: None,
        };
        Self { works: [work], source: Rc::new(Source::of_pages(pages)) }
    }
}

impl Library for OnePaper {
    fn works(&self) -> &[Work] {
        &self.works
    }

    fn file(&self, name: &str) -> Opened {
        match name {
            "paper.pdf" => Opened::Source { name: name.to_owned(), source: self.source.clone() },
            _ => Opened::Absent,
        }
    }

    fn address(&self, _: &str) -> Opened {
        Opened::Absent
    }
}

fn main() {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    let Some(folder) = arguments.iter().find(|argument| !argument.starts_with("--")) else {
        return;
    };
    let shows_misses = arguments.iter().any(|argument| argument == "--misses");
    let files = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let mut counts: BTreeMap<(&str, &str), usize> = BTreeMap::new();
    let mut papers = 0;
    for file in BTreeSet::<PathBuf>::from_iter(files) {
        let pages = pdf::read(&fs::read(&file).unwrap()).unwrap_or_default();
        let library = OnePaper::of(&pages);
        let (mut sentences, mut rng) = (sentences(&file, pages.len()), Rng::with_seed(SEED));
        rng.shuffle(&mut sentences);
        papers += usize::from(!sentences.is_empty());
        for (page, sentence) in sentences.iter().take(SENTENCES_A_PAPER) {
            for (kind, quotation) in quotations(sentence, &mut rng) {
                let (syntax, style) = STYLES[rng.usize(..STYLES.len())];
                let text = style.replace("PAGE", &page.to_string()).replace("WORDS", &quotation);
                let report = check(&text, syntax, &library);
                let outcome = match report.quotations.first().map(|checked| &checked.outcome) {
                    Some(Outcome::Found(_)) => "found",
                    Some(Outcome::Refused { .. }) => "refused",
                    Some(Outcome::NotChecked { .. }) => "not checked",
                    None => "unmentioned",
                };
                *counts.entry((kind, outcome)).or_default() += 1;
                if shows_misses && outcome != if kind == "true" { "found" } else { "refused" } {
                    println!("{kind}, {outcome}, {}: {text:?}", file.display());
                    report.quotations.iter().for_each(|checked| println!("    {checked}"));
                }
            }
        }
    }
    println!("{papers} papers");
    for ((kind, outcome), count) in &counts {
        let all: usize =
            counts.iter().filter(|((of, _), _)| of == kind).map(|(_, count)| count).sum();
        println!(
            "{kind:16} {outcome:12} {count:5} of {all:5}  {:5.1}%",
            100.0 * *count as f64 / all as f64
        );
    }
}

/// The sentences of prose that both of `pdftotext`'s modes give, each with its page.
fn sentences(file: &Path, pages: usize) -> Vec<(usize, String)> {
    let read = |mode: &[&str]| {
        let output = Command::new("pdftotext").args(mode).arg(file).arg("-").output().unwrap();
        String::from_utf8_lossy(&output.stdout).into_owned()
    };
    let letters = |text: &str| String::from_iter(text.chars().filter(|c| c.is_alphanumeric()));
    let text = read(&[]);
    // Glyphs that `pdftotext` cannot name come out as control codes. A form feed among them is a lost
    // ligature, so neither the words nor the page numbers of such a paper would be true.
    if text.matches('\u{c}').count() != pages {
        return Vec::new();
    }
    let raw = letters(&read(&["-raw"]));
    let sentence =
        Regex::new(r#"\. (\p{Lu}\p{Ll}[^.?!"“”\f]*(?:\.\d[^.?!"“”\f]*)*\.)(?: |$)"#).unwrap();
    let mut found = Vec::new();
    for (page, number) in text.split('\u{c}').zip(1..) {
        for paragraph in page.split("\n\n") {
            let paragraph = Vec::from_iter(paragraph.split_whitespace()).join(" ");
            for text in sentence.captures_iter(&paragraph).map(|groups| groups[1].to_owned()) {
                let words = Vec::from_iter(text.split(' '));
                let plain = words.iter().filter(|word| word.len() > 1 && is_word(word)).count();
                if (8..=50).contains(&words.len())
                    && plain * 10 >= words.len() * 7
                    && !text.contains(char::is_control)
                    && raw.contains(&letters(&text))
                {
                    found.push((number, text));
                }
            }
        }
    }
    found
}

fn is_word(word: &str) -> bool {
    word.chars().all(char::is_alphabetic)
}

/// The sentence itself, and each false quotation that can be made of it.
fn quotations(sentence: &str, rng: &mut Rng) -> Vec<(&'static str, String)> {
    let words = Vec::from_iter(sentence.split(' '));
    let mut changed = |fits: &dyn Fn(&str) -> bool, change: &dyn Fn(&str) -> String| {
        let at = rng.choice(Vec::from_iter((1..words.len() - 1).filter(|at| fits(words[*at]))))?;
        Some(format!(
            "{} {} {}",
            words[..at].join(" "),
            change(words[at]),
            words[at + 1..].join(" ")
        ))
    };
    let is_negation = |word: &str| ["not", "no", "never", "cannot", "without"].contains(&word);
    let has_digit = |word: &str| word.contains(|c: char| c.is_ascii_digit());
    let next_digit =
        |c: char| c.to_digit(10).and_then(|digit| char::from_digit((digit + 1) % 10, 10));
    let other_number = |word: &str| word.chars().map(|c| next_digit(c).unwrap_or(c)).collect();
    let other_word = |word: &str| if word == "often" { "seldom" } else { "often" }.to_owned();
    [
        ("true", Some(sentence.to_owned())),
        ("changed word", changed(&is_word, &other_word)),
        ("dropped word", changed(&|word| is_word(word) && word.len() > 2, &|_| String::new())),
        ("changed number", changed(&has_digit, &other_number)),
        ("hidden negation", changed(&is_negation, &|_| "…".to_owned())),
        ("hidden negation", changed(&is_negation, &|_| "[always]".to_owned())),
    ]
    .into_iter()
    .filter_map(|(kind, quotation)| Some((kind, quotation?)))
    .collect()
}
