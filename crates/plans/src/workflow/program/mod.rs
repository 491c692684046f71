//! A step with the line `Translate into:`, of which Crewbook itself does all but the wording.
//!
//! It cuts the document into parts, takes each through the usual rounds of work, check and review,
//! and writes the translation, the bilingual table and the memory in one transaction.

mod part;

use std::collections::BTreeMap;

use crewbook_folder::step::Step as StepName;
use crewbook_folder::workflow::{Failure, Step, Workflow, is_open};
use crewbook_folder::{Error, Hash, Result, blobs, pattern, text};
use crewbook_translation::{Document, Format, Glossary, Language, Memory, Worksheet};
use serde::Serialize;
use serde::de::DeserializeOwned;

use self::part::Part;
use super::Pass;
use crate::rounds::{Fault, Judged, Round, passed};
use crate::stage::{Halt, Pending, so_far};

const FOLDER: &str = "crew/projects/translation";
/// The values that a translation may be given, though its page does not name them.
const OPTIONAL: [&str; 3] = ["GLOSSARY", "MEMORY", "SOURCE_LANGUAGE"];

/// What a step says of its translation.
pub(super) struct Translation<'a> {
    step: &'a Step,
    into: &'a str,
    format: Format,
    source: &'a str,
    output: &'a str,
}

fn target_language(step: &Step) -> Option<&str> {
    let line =
        pattern!(r"(?im)^[-* ]*Translate into\**:\** *(\S.*?)\.? *$").captures(&step.text)?;
    Some(line.get(1)?.as_str()).filter(|_| !step.gate)
}

pub fn optional_values(workflow: &Workflow) -> impl Iterator<Item = String> {
    let translates = workflow.steps.iter().any(|step| target_language(step).is_some());
    OPTIONAL.into_iter().filter(move |_| translates).map(str::to_owned)
}

/// Gives each translating step the optional values, as lines of its own.
pub(super) fn give_values(
    workflow: &mut Workflow,
    values: &BTreeMap<String, String>,
) -> Result<()> {
    for step in workflow.steps.iter_mut().filter(|step| target_language(step).is_some()) {
        for (key, value) in OPTIONAL.iter().filter_map(|key| Some((key, values.get(*key)?))) {
            if Translation::of(step).is_none() && !step.reads.iter().any(|path| is_open(path)) {
                return Err(Error::usage(format!("{key} is only for a translation by segments"))
                    .hint("Translate a .docx into a .docx, or a .md into a .md."));
            }
            step.text.extend((!value.is_empty()).then(|| format!("\n{key}={value}")));
        }
    }
    Ok(())
}

impl<'a> Translation<'a> {
    /// `None` also if the output cannot keep the source's formatting. The agent then does it all.
    pub(super) fn of(step: &'a Step) -> Option<Self> {
        let (source, output) = (step.reads.first()?, &step.writes.first()?.path);
        let format = Format::named(source).filter(|it| Format::named(output) == Some(*it))?;
        Some(Self { step, into: target_language(step)?, format, source, output })
    }

    fn value(&self, key: &str) -> Option<&'a str> {
        self.step.text.lines().rev().find_map(|line| line.strip_prefix(key)?.strip_prefix('='))
    }

    fn memory(&self) -> String {
        self.value("MEMORY").map_or_else(|| format!("{FOLDER}/memory.tmx"), str::to_owned)
    }
}

impl Pass<'_> {
    /// Gives the step's summary.
    pub(super) fn translate(&self, job: &Translation, round: Round) -> Pending<Judged<String>> {
        let name = round.step("translated");
        if let Some(judged) = self.stage.noted(&name)? {
            return Ok(judged);
        }
        let (source, mut sheet) = passed!(self.kept(&round.step("worksheet"), || {
            let missing = |error: Error| {
                let why = format!("{}. {}", error.message, error.hint.unwrap_or_default());
                Fault::new(Failure::MissingInput, why.trim_end())
            };
            Ok(self.worksheet(job, round).map_err(missing))
        })?);
        let document = || Document::open(job.format, self.blob(source)?);

        let mut results = Vec::new();
        for (number, part) in (1..).zip(sheet.parts()) {
            // As with the items of `For each:`, their tasks are no runaway spawns.
            let name = StepName::named(round.name).item(number);
            // Only a repair, whose agent knows the file, finds one there.
            let file =
                format!("{FOLDER}/drafts/{}/{}.segments", self.stage.task, text::slug(&name));
            let (step, guidance) = (job.step, round.fault);
            let mut part =
                Part { pass: self, step, guidance, number, part, file, sheet: &mut sheet };
            results.push(so_far(part.settle(Round::first(&name), &document))?);
        }
        let results = results.into_iter().collect::<Option<Vec<_>>>().ok_or(Halt::Waiting)?;
        let faults = Vec::from_iter(results.into_iter().filter_map(Result::err));
        let is_flaw =
            |it: &&Fault| matches!(it.failure, Failure::FailedCheck | Failure::FailedReview);
        let breakdown = faults.iter().find(|fault| !is_flaw(fault));

        // What was approved is kept even if another part broke down, and is not paid for again.
        let (memory, stored) = sheet.remember(&self.memory(job)?);
        let mut writes = Vec::new();
        if stored > 0 {
            writes.push(self.writing(&job.memory(), &memory)?);
        }
        let table = format!("{}.bilingual.md", job.output);
        if breakdown.is_none() {
            writes.push(self.writing(job.output, &sheet.assemble(&document()?)?)?);
            writes.push(self.writing(&table, sheet.table(job.output).as_bytes())?);
        }
        let said = format!("{} {stored} added to the memory. See {table}.", sheet.summary());
        let judged = match (breakdown, faults.first()) {
            (Some(fault), _) => Err(fault.clone()),
            (None, Some(fault)) => {
                let all = Vec::from_iter(faults.iter().map(|fault| fault.why.as_str()));
                Err(Fault::new(fault.failure, format!("{said}\n{}", all.join("\n"))))
            }
            (None, None) => Ok(said),
        };
        self.stage.note(&name, &judged, writes)?;
        Ok(judged)
    }

    /// With the source as it is now, so that a later edit changes nothing.
    fn worksheet(&self, job: &Translation, round: Round) -> Result<(Hash, Worksheet)> {
        let project = self.stage.project();
        if project.locate(job.source) == project.locate(job.output) {
            return Err(Error::failed(format!("the translation would replace {}", job.source))
                .hint("Give it a file of its own."));
        }
        let bytes = self.input(job.source)?;
        let source = blobs::put(project, &bytes)?;
        let document = Document::open(job.format, bytes).map_err(within(job.source))?;
        let from =
            job.value("SOURCE_LANGUAGE").map_or_else(|| document.language(), Language::named);
        let (into, usual) = (Language::named(job.into), format!("{FOLDER}/glossary.csv"));
        let glossary = match job
            .value("GLOSSARY")
            .or(project.path(&usual).exists().then_some(&usual))
        {
            Some(path) => Glossary::read(&self.input(path)?, &from, &into).map_err(within(path))?,
            None => Glossary::default(),
        };
        if project.locate(job.memory()).is_none_or(|path| path.protection().is_some()) {
            return Err(Error::failed(format!("no step may write {}", job.memory())));
        }
        let mut sheet = Worksheet::new(&document, (from, into), &glossary, &self.memory(job)?)
            .map_err(within(job.source))?;
        // What the owner has sent back may be about any segment, so a match is then only offered.
        if round.fault.is_none_or(|fault| fault.failure == Failure::FailedAgent) {
            sheet.reuse(&document);
        }
        Ok((source, sheet))
    }

    fn memory(&self, job: &Translation) -> Result<Memory> {
        let path = job.memory();
        let bytes = self.stage.project().path(&path).exists().then(|| self.input(&path));
        Memory::read(&bytes.transpose()?.unwrap_or_default()).map_err(within(&path))
    }

    fn input(&self, path: &str) -> Result<Vec<u8>> {
        self.bytes_of(path).ok_or_else(|| {
            Error::failed(format!("{path} is no file of at most 20 MB in the project"))
        })
    }

    /// As `Stage::once`, for what is too large for the journal itself.
    fn kept<T: Serialize + DeserializeOwned>(
        &self,
        name: &str,
        work: impl FnOnce() -> Result<T>,
    ) -> Pending<T> {
        let hash = self.stage.once(name, || {
            let json = serde_json::json!(work()?).to_string();
            Ok(blobs::put(self.stage.project(), json.as_bytes())?)
        })?;
        Ok(serde_json::from_slice(&self.blob(hash)?).map_err(|_| gone())?)
    }

    fn blob(&self, hash: Hash) -> Result<Vec<u8>> {
        blobs::get(self.stage.project(), hash).ok_or_else(gone)
    }
}

fn gone() -> Error {
    Error::failed("the translation's segments are gone from crew/.local")
        .hint("Start the workflow anew.")
}

fn within(path: &str) -> impl Fn(Error) -> Error {
    move |mut error| {
        error.message = format!("{path}: {}", error.message);
        error
    }
}
