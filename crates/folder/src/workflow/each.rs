//! `For each:`, which runs a step once for each file of a pattern or each row of a list.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

use globset::GlobBuilder;
use ignore::WalkBuilder;

use super::{Output, Step, WorkflowFile, prose};
use crate::{Error, Project, RelPath, Result, pattern, plain_brackets};

/// What a step is run for.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Each {
    /// Of a pattern or a folder.
    File(String),
    /// Of the list in this file.
    Row(String),
}

impl Each {
    pub const MAX_ITEMS: usize = 5000;
    pub(super) const FORMS: &str =
        "write ``For each: `papers/*.pdf` `` or ``For each: row of `list.csv` ``";

    /// From what follows the line's key.
    pub(super) fn read(words: &str) -> Option<Self> {
        let found = pattern!(
            r"(?i)^(?:(?:(?<row>row|item|entry|line)|file)s?\s+(?:(?:of|in)\s+)?)?",
            r"(?:`(?<quoted>[^`]+)`\.?|(?<bare>[^`\s]*[*./\[][^`\s]*))$"
        )
        .captures(words.trim())?;
        let source = found.name("quoted").or(found.name("bare"))?.as_str();
        let source = source.trim().trim_start_matches("./").to_owned();
        let is_list = pattern!(r"(?i)^[^*?{]+\.(csv|tsv|json|ya?ml|md|txt)$").is_match(&source);
        Some(if is_list || found.name("row").is_some() {
            Self::Row(source)
        } else {
            Self::File(source)
        })
    }

    pub fn source(&self) -> &str {
        let (Self::File(source) | Self::Row(source)) = self;
        source
    }

    /// What one item is called.
    pub fn noun(&self) -> &'static str {
        if matches!(self, Self::File(_)) { "file" } else { "row" }
    }

    /// Whether each item gives this placeholder its value.
    pub(super) fn binds(&self, name: &str) -> bool {
        let is_cell = name == "ROW" || name.starts_with("ROW_");
        ["FILE", "FILE_NAME"].contains(&name) || (is_cell && matches!(self, Self::Row(_)))
    }

    /// Whether `text` differs from item to item.
    pub fn varies(&self, text: &str) -> bool {
        prose::placeholders(text).any(|name| self.binds(name))
    }

    /// The pattern that `path` has for all the items.
    pub fn widened(&self, path: &str) -> String {
        let bound = prose::placeholders(path).filter(|name| self.binds(name));
        prose::fill(path, &bound.map(|name| (name.to_owned(), "*".to_owned())).collect())
    }
}

impl fmt::Display for Each {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of `{}`", self.noun(), self.source())
    }
}

impl Step {
    /// The `For each:` line stays in [`Self::text`], as its first.
    pub fn each(&self) -> Option<Each> {
        let (line, _) = self.text.strip_prefix("For each: ")?.split_once("`\n")?;
        let (noun, source) = line.split_once(" of `")?;
        Some(if noun == "row" { Each::Row(source.into()) } else { Each::File(source.into()) })
    }

    pub(super) fn set_each(&mut self, each: &Each) {
        self.text = format!("For each: {each}\n{}", self.text);
    }

    /// The placeholders that its items give values to.
    pub fn item_placeholders(&self) -> Vec<String> {
        let (each, mut names) = (self.each(), Vec::new());
        self.clone().each_text(|text, _| {
            names.extend(prose::placeholders(text).map(str::to_owned));
        });
        names.retain(|name| each.as_ref().is_some_and(|each| each.binds(name)));
        names
    }

    /// The ordinary step that does one item. `heading` replaces the `For each:` line, and
    /// `in_outputs` are the values in the form that a file's name can take.
    pub fn for_item(
        &self,
        heading: &str,
        values: &BTreeMap<String, String>,
        in_outputs: &BTreeMap<String, String>,
    ) -> Self {
        let mut step = self.clone();
        step.text = self.text.split_once("`\n").map_or("", |(_, text)| text).to_owned();
        for Output { path, .. } in &self.writes {
            let named = |text: &str| text.replace(path, &named_by_output(path));
            step.each_text(|text, _| *text = named(text));
        }
        let renamed = in_outputs.iter().map(|(name, value)| (format!("OUT_{name}"), value.clone()));
        step.fill(&values.clone().into_iter().chain(renamed).collect());
        for (output, Output { format, .. }) in step.writes.iter_mut().zip(&self.writes) {
            output.format = prose::fill(format, in_outputs);
        }
        step.title = prose::fill(&self.title, values);
        step.text = format!("{heading}\n{}", step.text);
        step
    }
}

/// `path` with placeholders of its own, so that it reads the same wherever the step names it.
fn named_by_output(path: &str) -> String {
    pattern!(r"\[(FILE|ROW(?:_[A-Z0-9_]+)?)\]").replace_all(path, "[OUT_$1]").into_owned()
}

/// The files that `pattern` names, in order. Letter case is ignored, and so are hidden files.
pub fn files_matching(project: &Project, pattern: &str) -> Result<Vec<String>> {
    let pattern = pattern.trim_start_matches("./").trim_end_matches('/');
    if project.path(pattern).is_file() {
        return Ok(vec![pattern.to_owned()]);
    }
    // A folder's own name may have any character in it.
    let is_folder = |start: &&Path| project.path(start).is_dir();
    let base = Path::new(pattern).ancestors().find(is_folder).unwrap_or(Path::new(""));
    let rest = Path::new(pattern).strip_prefix(base).ok().and_then(Path::to_str);
    let rest = rest.filter(|rest| !rest.is_empty()).unwrap_or("*");
    let inside = project
        .locate(base)
        .ok_or_else(|| Error::usage(format!("{pattern} is outside the project")))?;
    let glob = GlobBuilder::new(&plain_brackets(rest))
        .literal_separator(true)
        .case_insensitive(true)
        .build()
        .map_err(|error| Error::usage(format!("{pattern} is not a pattern: {}", error.kind())))?
        .compile_matcher();
    let is_teams =
        |path: &str| RelPath::try_from(path.to_owned()).is_ok_and(|it| it.protection().is_some());
    let (root, mut files) = (project.path(&inside), Vec::new());
    let walk = WalkBuilder::new(&root)
        .standard_filters(false)
        .hidden(true)
        .max_depth((!rest.contains("**")).then(|| rest.split('/').count()))
        .build();
    for entry in walk.flatten() {
        let Ok(below) = entry.path().strip_prefix(&root) else { continue };
        let path = base.join(below).to_string_lossy().into_owned();
        // Word keeps a `~$` file beside each document that is open.
        if glob.is_match(below)
            && !entry.path().is_dir()
            && !entry.file_name().to_string_lossy().starts_with("~$")
            && (inside.protection().is_some() || !is_teams(&path))
        {
            files.push(path);
        }
        if files.len() > Each::MAX_ITEMS {
            return Err(Error::usage(format!("{pattern} has over {} files", Each::MAX_ITEMS))
                .hint("Narrow the pattern, and run the workflow for each part."));
        }
    }
    files.sort();
    Ok(files)
}

/// A later step that names an item's output means those of all the items.
pub(super) fn gather(page: &mut WorkflowFile) {
    let mut made: Vec<(String, String)> = Vec::new();
    for step in &mut page.workflow.steps {
        match step.each() {
            Some(each) => made.extend(
                (step.writes.iter().filter(|output| output.path != "[FILE]"))
                    .map(|output| (output.path.clone(), each.widened(&output.path))),
            ),
            None => {
                for (one, all) in &made {
                    let name = |path: &str| path.rsplit('/').next().unwrap_or(path).to_owned();
                    for read in step.reads.iter_mut().filter(|read| *read == one) {
                        read.clone_from(all);
                        step.text = step.text.replace(one, all).replace(&name(one), &name(all));
                    }
                }
            }
        }
    }
}

/// Before any value is filled in.
pub(super) fn check(page: &mut WorkflowFile) {
    let has_each = page.workflow.steps.iter().any(|step| step.each().is_some());
    let mut errors = Vec::new();
    for step in page.workflow.steps.iter().filter(|_| has_each) {
        let mut refuse =
            |why: String| errors.push((step.line, format!("step {} {why}", step.number)));
        let Some(each) = step.each() else {
            let mut uses_item = false;
            let any = Each::File(String::new());
            step.clone().each_text(|text, _| uses_item |= any.varies(text));
            if uses_item {
                refuse(
                    "has [FILE] or [FILE_NAME], but no `For each:` line: add one, or gather with a \
                     pattern such as `notes/*.md`"
                        .to_owned(),
                );
            }
            continue;
        };
        let noun = each.noun();
        if step.gate {
            refuse(format!("is the owner's, and cannot run for each {noun}: gather them first"));
        }
        if step.repeat.is_some() {
            refuse(format!(
                "runs for each {noun}, and takes no `Repeat:`: write `Review: Reviewer, at most 2 \
                 rounds`"
            ));
        }
        let mut condition = step.condition.clone();
        let mut settled_once = condition.iter_mut().flat_map(|condition| condition.texts());
        if each.varies(each.source()) || settled_once.any(|text| each.varies(text)) {
            refuse(format!(
                "has one {noun}'s value in its `For each:` or `If:` line, which holds for them all"
            ));
        }
        for output in step.writes.iter().filter(|it| !it.appends && !each.varies(&it.path)) {
            let path = Path::new(&output.path);
            let example = match path.extension() {
                Some(ending) => {
                    format!(
                        "{}/[FILE_NAME].{}",
                        path.with_extension("").display(),
                        ending.display()
                    )
                }
                None => format!("{}/[FILE_NAME].md", output.path),
            };
            refuse(format!(
                "would write over {} for each {noun}: write ``Writes: `{example}` `` or \
                 ``Appends: `{}` ``",
                output.path, output.path
            ));
        }
    }
    errors.into_iter().for_each(|(line, message)| page.error(line, "handoffs", message));
}
