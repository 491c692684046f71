//! Which of a project's files are bibliographies.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Read;
use std::path::Path;

use crewbook_folder::change::MAX_KEPT_BYTES;
use crewbook_folder::{Project, RelPath, text};
use ignore::WalkBuilder;

/// Sources are often kept out of git, so this near the top an ignored file counts too.
const IGNORED_DEPTH: usize = 2;
const DEPTH: usize = 6;
const MOST_NAMES: usize = 20_000;
const MOST_JSON_FILES: usize = 500;
const OPENING_BYTES: u64 = 16 << 10;

#[derive(Clone, Copy)]
pub(crate) enum Kind {
    BibTex,
    CslJson,
}

/// Those nearest the top come first, so that their keys win.
pub(crate) fn bibliographies(
    project: &Project,
    readable: &impl Fn(&RelPath) -> bool,
) -> Vec<(RelPath, Kind)> {
    let walk = |depth, heeds_git| {
        WalkBuilder::new(project.root())
            .standard_filters(false)
            .hidden(true)
            .git_ignore(heeds_git)
            .require_git(false)
            .max_depth(Some(depth))
            .filter_entry(|entry| entry.file_name() != "node_modules")
            .build()
            .flatten()
            .take(MOST_NAMES)
    };
    let mut named = BTreeMap::new();
    for entry in walk(IGNORED_DEPTH, false).chain(walk(DEPTH, true)) {
        let extension = entry.path().extension().unwrap_or_default().to_ascii_lowercase();
        let kind = match extension.to_str() {
            Some("bib" | "bibtex" | "biblatex") => Kind::BibTex,
            Some("json") => Kind::CslJson,
            _ => continue,
        };
        named.insert((entry.depth(), entry.into_path()), kind);
    }
    let mut json_files = 0;
    let is_wanted = |(file, kind): &(RelPath, Kind)| {
        let full = project.path(file);
        readable(file)
            && full.is_file()
            && match kind {
                Kind::BibTex => true,
                Kind::CslJson => {
                    json_files += 1;
                    json_files <= MOST_JSON_FILES && opens_as_csl(&full)
                }
            }
    };
    let relative = |((_, path), kind): (&(usize, std::path::PathBuf), &Kind)| {
        Some((project.relative(path)?, *kind))
    };
    named.iter().filter_map(relative).filter(is_wanted).collect()
}

fn opens_as_csl(file: &Path) -> bool {
    let mut bytes = Vec::new();
    if File::open(file).and_then(|file| file.take(OPENING_BYTES).read_to_end(&mut bytes)).is_err() {
        return false;
    }
    // What is looked for is ASCII, so this reads UTF-16 too, and drops a byte order mark.
    let opening = String::from_iter(
        bytes.iter().filter(|it| it.is_ascii_graphic()).map(|it| char::from(*it)),
    );
    let has = |field: &str| opening.contains(&format!("\"{field}\":"));
    // A list after a comment or a code fence is taken too, so that its fault is reported.
    !opening.starts_with('{')
        && opening.contains("[{")
        && (has("id") || has("citation-key"))
        && has("title")
        && (["date-parts", "container-title", "citation-key"].into_iter().any(has)
            || has("author") && (has("family") || has("literal")))
}

pub(crate) fn read(
    project: &Project,
    file: &RelPath,
    readable: &impl Fn(&RelPath) -> bool,
) -> Result<String, String> {
    // In a cloned folder, a link could lead to any file of the owner's.
    let real = project.locate(file).filter(readable);
    let full =
        project.path(real.ok_or("it is a link that leads out of the project. Put a copy here")?);
    if full.metadata().is_ok_and(|file| file.len() > MAX_KEPT_BYTES) {
        return Err(
            "it is over the limit of 20 MB. Export only the collection that you need".into()
        );
    }
    let bytes = fs::read(full).map_err(|error| format!("it cannot be read: {error}"))?;
    let text = text::decode(&bytes).ok_or("it is not a text file")?;
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}
