//! `Glob` and `Grep`.

use std::path::Path;

use crewbook_folder::document::{Document, Reader};
use crewbook_folder::{PathSet, Project, Protection, RelPath, plain_brackets, text};
use crewbook_gate::input::{Glob, Grep, Paging};
use crewbook_gate::{Action, Outcome};
use globset::GlobBuilder;
use regex::RegexBuilder;

use super::matches::Search;
use super::{Attempt, Worked, blocking, mistake, parts};
use crate::{Desk, Toolbox};

const DEFAULT_RESULTS: usize = 200;

/// The files at or below `top`, in order. Ignored files, git's and Crewbook's records are left
/// out unless `top` names them. A link counts only if it leads to a file in the project.
pub(crate) fn list_files(
    project: &Project,
    top: &RelPath,
) -> impl Iterator<Item = RelPath> + use<> {
    let is_record =
        |path: &RelPath| matches!(path.protection(), Some(Protection::Git | Protection::Records));
    let (in_records, for_filter, project) = (is_record(top), project.clone(), project.clone());
    let mut walk = ignore::WalkBuilder::new(project.path(top));
    walk.hidden(false).require_git(false).git_global(false).sort_by_file_name(Ord::cmp);
    // The rules of a folder around the project say nothing about it.
    walk.parents(!top.is_root());
    walk.filter_entry(move |entry| {
        let generated =
            ["node_modules", "__pycache__", ".venv"].iter().any(|name| entry.file_name() == *name);
        !generated
            && (in_records
                || for_filter.relative(entry.path()).is_some_and(|path| !is_record(&path)))
    });
    walk.build().flatten().filter_map(move |entry| {
        let path = if entry.path_is_symlink() {
            project.locate(entry.path())
        } else {
            project.relative(entry.path())
        };
        path.filter(|_| {
            entry.file_type().is_some_and(|kind| kind.is_file()) || entry.path().is_file()
        })
    })
}

/// Says that a file is missing, and which one may have been meant.
pub(super) fn no_such_file(
    project: &Project,
    path: &RelPath,
    readable: impl Fn(&RelPath) -> bool,
) -> String {
    let files: Vec<RelPath> =
        list_files(project, &RelPath::default()).take(5000).filter(readable).collect();
    let same_name = files.iter().find(|file| text::slug(file.name()) == text::slug(path.name()));
    match same_name
        .map(RelPath::as_str)
        .or_else(|| text::nearest(path.as_str(), files.iter().map(RelPath::as_str)))
    {
        Some(meant) => format!("{path} does not exist. Did you mean {meant}?"),
        None => format!("{path} does not exist. Glob lists the files that do."),
    }
}

impl<D: Desk> Toolbox<'_, D> {
    pub(super) async fn glob(&self, attempt: &Attempt<'_>) -> Worked {
        let input: Glob = attempt.input()?;
        // The folders that a pattern spells out pass the gate like a path.
        let fixed = input.pattern.split(['*', '?', '[', '{']).next().unwrap_or_default();
        let (folder, pattern) =
            input.pattern.split_at(fixed.rfind('/').map_or(0, |slash| slash + 1));
        let folder = Path::new(input.path.as_deref().unwrap_or(".")).join(folder);
        let top = self.enter(attempt, &folder.to_string_lossy(), Action::Read)?;
        let glob =
            GlobBuilder::new(&plain_brackets(if pattern.is_empty() { "*" } else { pattern }))
                .literal_separator(true)
                .build();
        let glob = glob.map_err(mistake)?.compile_matcher();

        let (project, readable, tokens) =
            (self.resolver.project.clone(), self.desk.readable(attempt.tool), self.style().tokens);
        let text = blocking(move || {
            let matches = |path: &RelPath| {
                glob.is_match(path.as_ref().strip_prefix(&top).unwrap_or(path.as_ref()))
            };
            let found = list_files(&project, &top).filter(|path| matches(path) && readable(path));
            Ok(page(found.map(|path| path.to_string()), input.paging, tokens))
        });
        Ok(Outcome::Done(text.await?).into())
    }

    pub(super) async fn grep(&self, attempt: &Attempt<'_>) -> Worked {
        let input: Grep = attempt.input()?;
        let top = self.enter(attempt, input.path.as_deref().unwrap_or("."), Action::Read)?;
        let regex = RegexBuilder::new(&input.pattern)
            .case_insensitive(input.ignore_case)
            .build()
            .map_err(mistake)?;
        let only = input
            .glob
            .as_ref()
            .map(|glob| PathSet::with_plain_brackets(&[glob]))
            .transpose()
            .map_err(mistake)?;
        let pages = parts::pages(input.pages.as_ref()).map_err(mistake)?;

        let (project, readable, tokens) =
            (self.resolver.project.clone(), self.desk.readable(attempt.tool), self.style().tokens);
        let text = blocking(move || {
            if !project.path(&top).exists() {
                return Err(mistake(no_such_file(&project, &top, readable)));
            }
            let wanted = |path: &RelPath| {
                let below = path.as_ref().strip_prefix(&top).unwrap_or(path.as_ref());
                only.as_ref().is_none_or(|only| only.matches(path) || only.matches(below))
                    && readable(path)
            };
            let search = Search { regex: &regex, pages: &pages, input: &input };
            let mut caveats = Vec::new();
            let found = list_files(&project, &top).filter(wanted).filter_map(|path| {
                match Reader::open(&project, &path, pages.clone()) {
                    Ok(reader) => {
                        if let Reader::Pages(paged) = &reader {
                            caveats.extend(super::pages::caveats(&path, paged, &pages));
                        }
                        Some(search.results(path, search.lines(reader)))
                    }
                    Err(error) => {
                        if Document::is_named_like_one(&path) || path == top {
                            caveats.push(format!("not searched: {}", error.message));
                        }
                        None
                    }
                }
            });
            let mut text = page(found.flatten(), input.paging, tokens);
            text.extend(caveats.iter().take(20).map(|caveat| format!("\n[{caveat}]")));
            Ok(text)
        });
        Ok(Outcome::Done(text.await?).into())
    }
}

/// The results that fit, and how to get more.
fn page(results: impl Iterator<Item = String>, paging: Paging, mut tokens: u64) -> String {
    let limit = paging.head_limit.filter(|limit| *limit > 0).unwrap_or(DEFAULT_RESULTS);
    let mut shown = Vec::new();
    for result in results.skip(paging.offset) {
        if shown.len() == limit || tokens == 0 {
            let offset = paging.offset + shown.len();
            shown
                .push(format!("[there is more: narrow the search, or go on with offset {offset}]"));
            break;
        }
        tokens = tokens.saturating_sub(text::tokens(&result) + 1);
        shown.push(result);
    }
    if shown.is_empty() { "Nothing matches.".to_owned() } else { shown.join("\n") }
}
