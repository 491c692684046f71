//! Which of a task's words are held to their sources, and what that means for its claim.

use std::collections::HashSet;

use crewbook_folder::caveat::{Caveat, UNVERIFIED_QUOTATIONS};
use crewbook_folder::change::{Change, Version};
use crewbook_folder::run::Source;
use crewbook_folder::{RelPath, Result, text};
use crewbook_gate::Place;
use crewbook_proof::{Verdict, is_code};
use crewbook_quotations::{Checked, Obstacle, Outcome, Refusal, Report};

use super::Findings;
use super::claims::{self, Citations};
use crate::claims::handoff;
use crate::quotations::{Finding, Reader, Sources, Tally, text_at, text_of};
use crate::{Assignment, follow_up, notes};

const PROSE: &str = "md markdown qmd rmd txt rst docx odt pdf tex";
/// These may as well be a program's settings or pages.
const DATA: &str = "html htm yaml yml json jsonl csv tsv";
const TEST_FOLDERS: &str =
    "test tests __tests__ spec fixtures testdata test_data snapshots __snapshots__";
const MAX_OBJECTIONS: usize = 10;
/// Of each rule. `verify` has the rest.
const MAX_NOTES: usize = 3;

/// How much of what stands in quotation marks is taken for a quotation.
#[derive(Clone, Copy, PartialEq)]
enum Scrutiny {
    Everything,
    /// Beside code, quoted strings are mostly messages and labels.
    WhatNamesASource,
}

/// What the journal knows of the task.
struct Work {
    /// Its own, and those of a failed try at its outputs.
    changes: Vec<Change>,
    outputs: Vec<RelPath>,
    changed_in_run: Vec<RelPath>,
    /// In this run, or in an earlier turn that it follows up on.
    read: Vec<Source>,
}

/// Checks the summary, and the quotations that the task or a failed try added to its documents.
pub(super) fn check(assignment: &Assignment, summary: &str, findings: &mut Findings) -> Result<()> {
    let Work { changes, outputs, changed_in_run, read } = Work::of(assignment)?;
    let (resolver, reader) = (assignment.opened().resolver(), Reader::Agent(&assignment.agent));
    let (project, sources) = (&resolver.project, Sources::new(resolver, reader, read));
    let sources = sources.with_claims_of(assignment.opened().project());
    let is_tree = assignment.opened().is_tree();
    let mut citations = Citations::default();
    citations.add(&sources, None, summary, String::new);

    let mut said = sources.check(None, summary);
    if is_tree || changed_in_run.iter().any(is_code) {
        keep_cited(&mut said, &sources);
        // There a path in brackets says where a message turns up, and is no source for it.
        said.quotations.retain(|quotation| !cites_code_or_nothing(quotation));
    }
    // A summary names titles and terms, and the words that an edit took out of a file.
    said.quotations.retain(|quotation| {
        let source = quotation.source.as_deref();
        !matches!(obstacle(quotation), Some(Obstacle::NoCitation))
            && !changed_in_run.iter().any(|path| Some(path.as_str()) == source)
    });
    let mut reports = vec![(None, said)];
    let written = changes.iter().map(|change| &change.path).chain(&outputs);
    reports.extend(claims::handed_in(project, &sources, written.filter(|_| !is_tree), findings));

    let is_coding = is_tree || changes.iter().any(|change| is_code(&change.path));
    for Change { path, before, after } in &changes {
        let is_declared = outputs.iter().any(|output| output.contains(path));
        let (Some(scrutiny), Some(after)) = (scrutiny(path, is_declared, is_coding), after) else {
            continue;
        };
        let file = project.path(path);
        let kept = |version: Version| Some(text_of(project, path.name(), &version.bytes(project)?));
        let text = match kept(*after) {
            Some(text) => text.map_err(str::to_owned),
            // The journal keeps no copy of a huge or an ignored file.
            None if resolver.place(path) == Place::Inside(path.clone()) => text_at(project, &file),
            None => continue,
        };
        if let Ok(text) = &text {
            let old = || before.and_then(kept).and_then(Result::ok).unwrap_or_default();
            citations.add(&sources, Some(path.as_str()), text, old);
        }
        if handoff::is_one(path) && !is_tree {
            continue;
        }
        match text.map(|text| sources.check(Some(&file), &text)) {
            Ok(mut report) => {
                if let Some(Ok(old)) = before.filter(|_| report != Report::default()).and_then(kept)
                {
                    keep_new(&mut report, &sources.check(Some(&file), &old));
                }
                if scrutiny == Scrutiny::WhatNamesASource {
                    keep_cited(&mut report, &sources);
                }
                reports.push((Some(path.as_str()), report));
            }
            Err(why) if scrutiny == Scrutiny::Everything => {
                findings.notes.push(format!("no quotation in {path} was checked, as {why}"));
            }
            Err(_) => {}
        }
    }
    if !reader.sees_passages() {
        reports.iter_mut().for_each(|(_, report)| hide_passages(report));
    }
    citations.record(findings);
    judge(&reports, citations.findings, &sources, findings);
    Ok(())
}

impl Work {
    fn of(assignment: &Assignment) -> Result<Self> {
        let turns = assignment
            .opened()
            .with_journal(|journal| follow_up::turns_before(journal, assignment.run))?;
        let earlier =
            turns.into_iter().rev().flat_map(|run| run.tasks).flat_map(|task| task.sources);
        let earlier = Vec::from_iter(earlier);
        assignment.with_run(|run| {
            let own = run.changes(&[assignment.task]);
            let outputs = run.task(assignment.task)?.order.outputs.clone();
            let mut changes =
                run.changes(&[super::proof::unaccepted(run), vec![assignment.task]].concat());
            changes.retain(|Change { path, .. }| {
                own.iter().any(|change| change.path == *path)
                    || outputs.iter().any(|output| output.contains(path))
            });
            let edits = run.edits.iter().filter(|edit| edit.is_work());
            let changed_in_run =
                edits.flat_map(|edit| &edit.changes).map(|change| change.path.clone()).collect();
            let read = run.tasks.iter().flat_map(|task| task.sources.clone());
            let read = earlier.into_iter().chain(read).collect();
            Ok(Self { changes, outputs, changed_in_run, read })
        })
    }
}

/// `None` for a file that holds no quotations.
fn scrutiny(path: &RelPath, is_declared: bool, is_coding: bool) -> Option<Scrutiny> {
    let is_in =
        |list: &str, word: &str| list.split(' ').any(|known| known.eq_ignore_ascii_case(word));
    let (_, extension) = path.name().rsplit_once('.')?;
    let is_prose = is_in(PROSE, extension);
    let is_test_data = path.as_str().split('/').any(|part| is_in(TEST_FOLDERS, part));
    match is_coding {
        _ if !is_prose && !is_in(DATA, extension) => None,
        _ if path.is_deliverable() => Some(Scrutiny::Everything),
        true if is_test_data || !(is_prose || is_declared) => None,
        false if is_prose || is_declared => Some(Scrutiny::Everything),
        _ => Some(Scrutiny::WhatNamesASource),
    }
}

fn obstacle(quotation: &Checked) -> Option<&Obstacle> {
    match &quotation.outcome {
        Outcome::NotChecked { reason, .. } => Some(reason),
        _ => None,
    }
}

fn cites_code_or_nothing(quotation: &Checked) -> bool {
    let path = quotation.source.clone().and_then(|source| RelPath::try_from(source).ok());
    path.is_some_and(|path| is_code(&path))
        || matches!(quotation.outcome, Outcome::Refused { reason: Refusal::NoSuchFile(_), .. })
}

/// With no bibliography, `@name` is a decorator, a package or a person.
fn keep_cited(report: &mut Report, sources: &Sources) {
    let has_keys = || !sources.works().is_empty();
    report.quotations.retain(|quotation| match &quotation.outcome {
        Outcome::NotChecked { reason: Obstacle::NoCitation | Obstacle::UnknownWork, .. } => false,
        Outcome::Refused { reason: Refusal::UnknownKey(_), .. } => has_keys(),
        _ => true,
    });
    report.unknown_keys.retain(|_| has_keys());
    report.advice.clear();
}

/// What the file had before is not the task's to answer for.
fn keep_new(report: &mut Report, old: &Report) {
    let identity =
        |q: &Checked| (q.words.clone(), q.citation.clone(), q.source.clone(), q.pages.clone());
    let known: HashSet<_> = old.quotations.iter().map(identity).collect();
    report.quotations.retain(|quotation| !known.contains(&identity(quotation)));
    report.unknown_keys.retain(|new| old.unknown_keys.iter().all(|old| old.key != new.key));
    report.advice.retain(|new| old.advice.iter().all(|old| old.sentence != new.sentence));
}

fn hide_passages(report: &mut Report) {
    for quotation in &mut report.quotations {
        if let Outcome::Refused { nearest, .. } | Outcome::NotChecked { nearest, .. } =
            &mut quotation.outcome
        {
            *nearest = None;
        }
    }
}

fn judge(
    reports: &[(Option<&str>, Report)],
    mut all: Vec<Finding>,
    sources: &Sources,
    findings: &mut Findings,
) {
    all.extend(reports.iter().flat_map(|(file, report)| Finding::all_of(*file, report)));
    let tally: Tally = reports.iter().map(|(_, report)| Tally::of(report)).sum();
    if tally.total() > 0 {
        findings.notes.push(tally.to_string());
        findings.facts.push(notes::QUOTATIONS.fact(&tally));
    }
    let quotations = reports.iter().flat_map(|(_, report)| &report.quotations);
    let count = quotations.filter(|q| obstacle(q) == Some(&Obstacle::NotFetched)).count();
    if count > 0 {
        findings.notes.push(Caveat::UnverifiedQuotations { count }.to_string());
        findings.facts.push(UNVERIFIED_QUOTATIONS.fact(&count));
    }
    // A broken entry matters when it may be why a citation led nowhere.
    if all.iter().any(|finding| finding.rule.verdict() != Verdict::Proved) {
        all.extend(sources.problems().into_iter().map(Finding::of_bibliography));
    }
    all.sort_by_key(|finding| finding.rule);
    let mut unsaid: Vec<&Finding> = Vec::new();
    for same in all.chunk_by(|one, other| one.rule == other.rule) {
        let refuses = same.iter().any(|finding| finding.rule.verdict() == Verdict::Failed);
        let (list, most, length) = match refuses {
            true => (&mut findings.objections, MAX_OBJECTIONS, 1200),
            false => (&mut findings.notes, MAX_NOTES, 300),
        };
        list.extend(
            same.iter().take(most).map(|finding| text::headline(&finding.to_string(), length)),
        );
        unsaid.extend(same.iter().skip(most));
    }
    if reports.iter().any(|(_, report)| !report.unknown_keys.is_empty()) {
        findings.objections.push(crewbook_bibliography::HOW_TO_RECORD.to_owned());
    }
    if !unsaid.is_empty() {
        let file = unsaid.iter().find_map(|finding| finding.file.as_ref());
        let hint = file.map(|file| format!(", which `crewbook verify {file}` lists"));
        let more = text::count(unsaid.len(), "more remark");
        findings.notes.push(format!("{more} on quotations{}", hint.unwrap_or_default()));
    }
}
