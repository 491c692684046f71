//! The length and form that a brief states for its one output.
//!
//! A wrong refusal costs more than a missed one. So only plain wordings are understood, and where
//! a text can be counted in two ways, either count will do.

mod count;
mod pattern;
mod stated;
#[cfg(test)]
mod tests;

use std::collections::HashSet;
use std::{fmt, fs};

use crewbook_folder::run::{Run, Task};
use crewbook_folder::{RelPath, Result, blobs, text};

use super::Completion;
use crate::{remarks, undo};

/// A larger output is not counted.
const MAX_BYTES: u64 = 4 << 20;

/// What a brief asks of an output's text.
#[derive(Debug, Default, PartialEq)]
pub struct Shape {
    form: Option<Form>,
    lengths: Vec<Length>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Form {
    Table,
    Bullets,
    Numbered,
    Json,
    Csv,
}

#[derive(Debug, Clone, Copy, PartialEq)]
struct Length {
    unit: Unit,
    least: usize,
    most: Option<usize>,
}

/// From the largest to the smallest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Unit {
    Bullet,
    Paragraph,
    Line,
    Sentence,
    Word,
}

impl Shape {
    pub fn is_json(&self) -> bool {
        self.form == Some(Form::Json)
    }

    /// How `text` differs from what was asked, in words that follow its name.
    pub fn misfit(&self, text: &str) -> Option<String> {
        if let Some(form) = self.form.filter(|form| !form.is_in(text)) {
            return Some(format!("is not {form}, which the brief asks for"));
        }
        self.lengths.iter().find_map(|length| {
            let (fewest, most) = length.unit.count(text)?.into_inner();
            let found = if most < length.least {
                most
            } else {
                length.most.filter(|limit| fewest > *limit).map(|_| fewest)?
            };
            let found = text::count(found, length.unit.noun());
            Some(format!("has {found}, and the brief asks for {length}"))
        })
    }
}

impl Completion<'_> {
    /// What the brief asks of `output`, and the text that the task has written there so far.
    pub fn shape_of(&self, output: &RelPath) -> Result<(Shape, Option<String>)> {
        self.with_run(|run| {
            let asked =
                self.shaped_output(run, run.task(self.task)?).filter(|(path, _)| path == output);
            let shape = asked.map(|(_, shape)| shape).unwrap_or_default();
            Ok((shape, self.whole_text(run, output)))
        })
    }

    pub(super) fn misshapen(&self, run: &Run, task: &Task) -> Option<String> {
        let (path, shape) = self.shaped_output(run, task)?;
        let misfit = shape.misfit(&self.whole_text(run, &path)?)?;
        Some(format!("the output {path} {misfit}"))
    }

    /// Of several outputs, code cannot tell which is meant. Nor can it tell what a remark changed.
    fn shaped_output(&self, run: &Run, task: &Task) -> Option<(RelPath, Shape)> {
        let brief = blobs::get_text(self.opened().project(), task.order.brief)?;
        let mut outputs = task.order.outputs.clone();
        let changes = undo::changes_of(run, task.id);
        let named = self.named_files(&brief);
        outputs
            .extend(changes.into_iter().map(|change| change.path).filter(|it| named.contains(it)));
        outputs.sort();
        outputs.dedup();
        let [output] = <[RelPath; 1]>::try_from(outputs).ok()?;
        let shape = Shape::stated(&brief, output.as_str());
        remarks::plainly(run, task).is_empty().then_some((output, shape))
    }

    /// The file's text, if the task wrote all of it. A length may be meant for the new part alone.
    fn whole_text(&self, run: &Run, path: &RelPath) -> Option<String> {
        let project = self.opened().workplace();
        let change = undo::changes_of(run, self.task).into_iter().find(|it| it.path == *path)?;
        let file = project.path(project.locate(path)?);
        fs::metadata(&file).ok().filter(|file| file.is_file() && file.len() <= MAX_BYTES)?;
        let new = text::decode(&fs::read(file).ok()?)?;
        let old = match change.before {
            Some(version) => text::decode(&version.bytes(project)?)?,
            None => String::new(),
        };
        let old: HashSet<&str> = old.lines().filter(|line| !line.trim().is_empty()).collect();
        let is_all_new = !new.lines().any(|line| old.contains(line));
        is_all_new.then_some(new)
    }
}

impl Unit {
    fn noun(self) -> &'static str {
        match self {
            Self::Bullet => "bullet point",
            Self::Paragraph => "paragraph",
            Self::Line => "line",
            Self::Sentence => "sentence",
            Self::Word => "word",
        }
    }
}

impl fmt::Display for Length {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.least, self.most) {
            (least, None) => write!(f, "at least {least}"),
            (least, Some(most)) if least == most => write!(f, "{most}"),
            (..=1, Some(most)) => write!(f, "at most {most}"),
            (least, Some(most)) => write!(f, "{least} to {most}"),
        }
    }
}

impl fmt::Display for Form {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Table => "a Markdown table",
            Self::Bullets => "a bulleted list",
            Self::Numbered => "a numbered list",
            Self::Json => "valid JSON",
            Self::Csv => "CSV with rows of one length",
        })
    }
}
