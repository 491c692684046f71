//! The files that are searched, and their passages.

use std::cell::LazyCell;
use std::os::unix::fs::MetadataExt;

use crewbook_folder::document::{self, Document};
use crewbook_folder::front_matter::field_and_body;
use crewbook_folder::{Project, RelPath, Result, redact};
use jiff::Timestamp;

use super::Kind;

const TEXTS: &str = "md markdown mdx txt text rst adoc org tex";
/// About the length of a passage, in bytes.
const PASSAGE: usize = 700;
/// The rest of a longer document is not indexed.
const MAX_PASSAGES: usize = 20_000;

pub(super) struct File {
    pub(super) path: RelPath,
    /// Changes when the file does, or the way that its text is extracted.
    pub(super) stamp: String,
    pub(super) modified: Timestamp,
    /// The id and the text of the one claim in the file that this stands for.
    pub(super) claim: Option<(String, String)>,
}

impl File {
    pub(super) fn key(&self) -> &str {
        self.claim.as_ref().map_or(self.path.as_str(), |(id, _)| id)
    }
}

/// Hidden and ignored files are left out, and so are links, which could lead anywhere.
pub(super) fn list(project: &Project, kind: Kind) -> Vec<File> {
    let top = match kind {
        Kind::Sessions => return Vec::new(),
        Kind::Tasks => "crew/tasks",
        Kind::Memory => "crew/memory",
        Kind::Projects => "crew/projects",
        Kind::Documents => "",
    };
    let (mut walk, crew) = (ignore::WalkBuilder::new(project.path(top)), project.path("crew"));
    if kind == Kind::Memory {
        walk.add(project.path("crew/brain")).add(project.path("crew/playbooks"));
    }
    walk.standard_filters(kind == Kind::Documents)
        .hidden(true)
        .parents(false)
        .require_git(false)
        .git_global(false);
    walk.filter_entry(move |entry| entry.path() != crew && entry.file_name() != "node_modules");
    let edition = LazyCell::new(|| document::edition(project));
    let file = |entry: ignore::DirEntry| {
        let (path, extension) = (project.relative(entry.path())?, entry.path().extension()?);
        let edition = match TEXTS.split(' ').any(|known| extension.eq_ignore_ascii_case(known)) {
            true => "",
            false => Document::is_named_like_one(&path).then(|| edition.as_str())?,
        };
        let metadata = entry.metadata().ok()?;
        Some(File {
            path,
            stamp: format!(
                "{} {}.{}{edition}",
                metadata.len(),
                metadata.ctime(),
                metadata.ctime_nsec()
            ),
            modified: metadata.modified().ok()?.try_into().ok()?,
            claim: None,
        })
    };
    let is_linked = project.path(top).is_symlink();
    walk.build()
        .flatten()
        .filter(|entry| !is_linked && entry.file_type().is_some_and(|kind| kind.is_file()))
        .filter_map(file)
        .chain((kind == Kind::Memory).then(|| super::claims::list(project)).into_iter().flatten())
        .collect()
}

/// Each with its line or page.
pub(super) fn passages(
    project: &Project,
    kind: Kind,
    path: &RelPath,
) -> Result<Vec<(String, String)>> {
    let mut passages = Vec::new();
    match Document::open(project, path)? {
        Document::Text(text) => {
            let text = if kind == Kind::Tasks { prose_of_task(&text) } else { text };
            let (text, mut line) = (redact(&text), 1);
            for piece in pieces(&text).take(MAX_PASSAGES) {
                let blank =
                    piece.chars().take_while(|c| c.is_whitespace()).filter(|c| *c == '\n').count();
                passages.push((format!("line {}", line + blank), piece.trim().to_owned()));
                line += piece.matches('\n').count();
            }
        }
        Document::Pages(pages) => {
            for (number, page) in (1..).zip(&pages) {
                passages.extend(
                    pieces(&redact(page))
                        .map(|piece| (format!("page {number}"), piece.trim().to_owned())),
                );
            }
        }
    }
    passages.retain(|(_, text)| !text.is_empty());
    passages.truncate(MAX_PASSAGES);
    Ok(passages)
}

/// Blanks the lines that every task file has, and keeps the others where they are.
fn prose_of_task(page: &str) -> String {
    let body = field_and_body(page, "id").1;
    let skipped = page.find(body).map_or(0, |start| page[..start].matches('\n').count());
    let mut in_signal = false;
    let prose = body.lines().map(|line| {
        in_signal = if line.starts_with("## ") { line == "## Signal" } else { in_signal };
        let value = line.trim().trim_start_matches("\"summary\": ").trim_end_matches(',');
        match line.split_once(":** ") {
            _ if in_signal => {
                serde_json::from_str::<String>(value).unwrap_or_default().replace('\n', " ")
            }
            _ if line.starts_with("## ")
                || (line.starts_with("# ")
                    && body.starts_with(line)
                    && body.contains("## Brief")) =>
            {
                String::new()
            }
            Some((label, said)) if label.starts_with("- **") => said.to_owned(),
            _ => line.to_owned(),
        }
    });
    "\n".repeat(skipped) + &prose.collect::<Vec<_>>().join("\n")
}

/// Cuts `text` at the best break that is near the length of a passage.
pub(super) fn pieces(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let head = &text[..text.floor_char_boundary(PASSAGE)];
        let after = |mark: &&str| {
            head.rfind(mark).map(|at| at + mark.len()).filter(|end| *end > PASSAGE / 2)
        };
        let end = if head.len() == text.len() {
            None
        } else {
            ["\n\n", ". ", "。", "\n", " "].iter().find_map(after)
        };
        let piece;
        (piece, text) = text.split_at(end.unwrap_or(head.len()));
        (!piece.is_empty()).then_some(piece)
    })
}

/// The agent that a file is about, and its id.
pub(super) fn identify(kind: Kind, path: &RelPath) -> (Option<String>, String) {
    let stem = path.name().trim_end_matches(".md");
    match (kind, &stem.split('_').collect::<Vec<_>>()[..]) {
        (Kind::Tasks, [_, agent, .., id]) => (Some((*agent).to_owned()), (*id).to_owned()),
        (Kind::Memory, _) => (Some(stem.to_owned()), path.to_string()),
        _ => (None, path.to_string()),
    }
}
