//! The quotations of any documents, looked up with no model and no team.

use std::path::PathBuf;

use crewbook_folder::config::Config;
use crewbook_folder::run::Source;
use crewbook_folder::{Context, Error, Project, Result};
use crewbook_proof::Verdict;
use crewbook_quotations::{Checked, Syntax};
pub use crewbook_team::quotations::{Finding, Rule, Tally};
use crewbook_team::quotations::{Reader, Sources, text_at, text_of};
use serde::Serialize;

use crate::files::FileCopy;
use crate::{Crewbook, Machine};

/// How many of the latest runs are looked through for the pages that they fetched.
const MAX_RUNS: usize = 200;

#[derive(Debug, Clone, Serialize)]
pub struct Verified {
    pub verdict: Verdict,
    pub files: Vec<String>,
    pub counts: Tally,
    /// By file and line.
    pub findings: Vec<Finding>,
    pub quotations: Vec<Quotation>,
}

#[derive(Debug, Clone, Serialize)]
pub struct Quotation {
    pub file: String,
    #[serde(flatten)]
    pub checked: Checked,
}

/// A relative path is relative to the project. A file that does not open is a finding, unless it is
/// the only one.
pub fn verify(project: &Project, machine: &Machine, files: &[PathBuf]) -> Result<Verified> {
    let team = Crewbook::find(project, machine)?;
    let read = team.as_ref().map(Crewbook::sources_read).transpose()?.unwrap_or_default();
    // Reading a document fills a cache, and a folder with no team must not gain a `crew/` by that.
    let scratch = tempfile::tempdir().cannot("make a temporary folder")?;
    let cached = match team {
        Some(_) => project.clone(),
        None => Project::at(scratch.path())?.in_tree(project.root())?,
    };
    let resolver = machine.resolver(&cached, &Config::load(project)?);
    let sources = Sources::new(&resolver, Reader::Owner, read);

    let (mut names, mut tallies) = (Vec::new(), Vec::new());
    let (mut findings, mut quotations) = (Vec::new(), Vec::new());
    for file in files {
        let full = resolver.resolve(project.root(), file);
        let name = project
            .relative(&full)
            .map_or_else(|| full.display().to_string(), |path| path.to_string());
        if names.contains(&name) {
            continue;
        }
        names.push(name.clone());
        match text_at(&cached, &full) {
            Ok(text) => {
                let report = sources.check(Some(&full), &text);
                tallies.push(Tally::of(&report));
                let mut found =
                    [Finding::all_of(Some(&name), &report), sources.check_claims(&name, &text)]
                        .concat();
                found.sort_by_key(|finding| finding.line);
                findings.extend(found);
                let checked = report.quotations.into_iter();
                quotations.extend(checked.map(|checked| Quotation { file: name.clone(), checked }));
            }
            Err(why) => {
                let message = format!("{name} is unreadable: {why}");
                if files.len() == 1 {
                    return Err(Error::usage(message).hint(
                        "Name a document. To prove a change to code, run `crewbook verify` with no file.",
                    ));
                }
                findings.push(Finding {
                    rule: Rule::Unreadable,
                    file: Some(name),
                    line: None,
                    message,
                });
            }
        }
    }
    findings.extend(sources.problems().into_iter().map(Finding::of_bibliography));
    let verdict =
        findings.iter().map(|finding| finding.rule.verdict()).max().unwrap_or(Verdict::Proved);
    Ok(Verified { verdict, files: names, counts: tallies.into_iter().sum(), findings, quotations })
}

impl Crewbook {
    /// The quotations in one version of a file, looked up in the sources as they are now.
    pub fn quotations_in(&self, FileCopy { path, bytes }: &FileCopy) -> Result<Vec<Checked>> {
        let may_quote = Syntax::of(path.name()).is_some();
        let Some(Ok(text)) = may_quote.then(|| text_of(self.project(), path.name(), bytes)) else {
            return Ok(Vec::new());
        };
        let sources = Sources::new(self.opened.resolver(), Reader::Owner, self.sources_read()?);
        Ok(sources.check(Some(&self.project().path(path)), &text).quotations)
    }

    /// What this owner's runs have read and fetched, the latest last.
    fn sources_read(&self) -> Result<Vec<Source>> {
        self.opened.with_journal(|journal| {
            let mut runs = journal.recent(MAX_RUNS)?;
            runs.sort_by_key(|run| run.root().created);
            let tasks = runs.into_iter().filter(|run| run.own).flat_map(|run| &run.tasks);
            Ok(tasks.flat_map(|task| task.sources.clone()).collect())
        })
    }
}
