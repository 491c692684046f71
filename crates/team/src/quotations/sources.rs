//! From the name in a citation to the text of a file or of a fetched page.

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use crewbook_bibliography::Bibliography;
use crewbook_folder::claims::{Base, ClaimId};
use crewbook_folder::document::{Document, Extracted, Page};
use crewbook_folder::profile::Tier;
use crewbook_folder::{Project, RelPath, blobs, run, text};
use crewbook_gate::{Action, Agent, PathResolver, Place, Scope, Tool, Verdict, decide};
use crewbook_quotations::{Library, Opened, Report, Source, Syntax, Work};

use super::{Finding, MAX_TEXT_BYTES, TOO_LONG, extract, name_of, read};
use crate::claims::citing;

/// How many of a project's files are looked through for a name.
const MAX_FILES: usize = 200_000;

/// Who will be shown the passages.
#[derive(Clone, Copy)]
pub enum Reader<'a> {
    Owner,
    Agent(&'a Agent),
}

/// All that a project's documents can cite. Each source is opened once, when it is first cited.
pub struct Sources<'a> {
    resolver: &'a PathResolver,
    reader: Reader<'a>,
    /// What agents have read and fetched, the latest last.
    read: Vec<run::Source>,
    bibliography: OnceCell<Bibliography>,
    /// Whose claims are cited, and those claims.
    home: &'a Project,
    claims: OnceCell<Result<Base, String>>,
    files: OnceCell<Vec<PathBuf>>,
    opened: RefCell<HashMap<String, Opened>>,
}

/// The sources as one document sees them.
struct Citing<'a> {
    sources: &'a Sources<'a>,
    /// Resolved. `None` for a summary.
    file: Option<&'a Path>,
    /// The bibliography with the claims that the document cites, if it cites any.
    works: Option<Vec<Work>>,
}

impl Reader<'_> {
    /// An orchestrator passes on quotations from files that it cannot read. They are looked up all
    /// the same, but it is shown no passage.
    pub fn sees_passages(self) -> bool {
        !matches!(self, Self::Agent(agent) if agent.tier == Tier::Orchestrator || !agent.has(Tool::Read))
    }
}

impl<'a> Sources<'a> {
    pub fn new(resolver: &'a PathResolver, reader: Reader<'a>, read: Vec<run::Source>) -> Self {
        let (bibliography, claims, files, opened) = Default::default();
        Self {
            resolver,
            reader,
            read,
            bibliography,
            home: &resolver.project,
            claims,
            files,
            opened,
        }
    }

    /// For a worktree, which lacks the claims that are not committed.
    pub(crate) fn with_claims_of(self, home: &'a Project) -> Self {
        Self { home, ..self }
    }

    /// `file` is where `text` comes from. Any text of no known kind is read as Markdown.
    pub fn check(&self, file: Option<&Path>, text: &str) -> Report {
        let syntax = file.and_then(|file| Syntax::of(&name_of(file))).unwrap_or(Syntax::Markdown);
        let Some(Ok(base)) = ClaimId::all_in(text).next().map(|_| self.claims()) else {
            return crewbook_quotations::check(
                text,
                syntax,
                &Citing { sources: self, file, works: None },
            );
        };
        let works = Some([self.works(), &citing::works(base, text)].concat());
        crewbook_quotations::check(
            &citing::parted(text),
            syntax,
            &Citing { sources: self, file, works },
        )
    }

    /// What there is to say of the claims that `text` cites by id.
    pub fn check_claims(&self, file: &str, text: &str) -> Vec<Finding> {
        citing::cited(text)
            .into_iter()
            .filter_map(|cited| self.doubt_on(Some(file), cited))
            .collect()
    }

    pub(crate) fn doubt_on(&self, file: Option<&str>, cited: (usize, ClaimId)) -> Option<Finding> {
        citing::finding(self.claims(), file, cited)
    }

    fn claims(&self) -> Result<&Base, &str> {
        let load = || Base::load(self.home).map_err(|error| error.message);
        self.claims.get_or_init(load).as_ref().map_err(String::as_str)
    }

    /// The file that this name leads to, as it would in a citation.
    pub(crate) fn open(&self, name: &str) -> Opened {
        Citing { sources: self, file: None, works: None }.file(name)
    }

    /// What is wrong with the bibliographies.
    pub fn problems(&self) -> Vec<String> {
        let problems = self.bibliography.get().into_iter().flat_map(Bibliography::problems);
        problems.map(ToString::to_string).collect()
    }

    pub fn works(&self) -> &[Work] {
        let is_open = |path: &RelPath| matches!(self.resolver.place(path), Place::Inside(path) if self.may_read(&path));
        let load = || Bibliography::load_readable(&self.resolver.project, is_open);
        self.bibliography.get_or_init(load).works()
    }

    /// Papers are often kept out of git, so ignored files count.
    fn files(&self) -> &[PathBuf] {
        self.files.get_or_init(|| {
            let mut walk = ignore::WalkBuilder::new(self.resolver.project.root());
            walk.standard_filters(false).hidden(true).filter_entry(|entry| {
                entry.file_name() != "node_modules" && !entry.path().join("CACHEDIR.TAG").exists()
            });
            let entries = walk.build().flatten().take(MAX_FILES);
            entries.map(ignore::DirEntry::into_path).filter(|path| path.is_file()).collect()
        })
    }

    fn files_ending_in(&self, end: &str) -> Vec<&PathBuf> {
        let spellings = text::spellings(end);
        self.files().iter().filter(|file| spellings.iter().any(|end| file.ends_with(end))).collect()
    }

    fn may_read(&self, path: &RelPath) -> bool {
        let lower = path.as_str().to_lowercase();
        match self.reader {
            Reader::Agent(agent) if self.reader.sees_passages() => {
                let read = Action::Read(Tool::Read, Place::Inside(path.clone()));
                decide(agent, &Scope::default(), &read) == Verdict::Allow
            }
            _ => !lower.starts_with("crew/.local") && !lower.starts_with("crew/.cache"),
        }
    }

    fn once(&self, name: String, open: impl FnOnce() -> Result<Source, String>) -> Opened {
        let mut opened = self.opened.borrow_mut();
        let entry = opened.entry(name.clone()).or_insert_with(|| match open() {
            Ok(source) => Opened::Source { name, source: Rc::new(source) },
            Err(why) => Opened::Unreadable { name, why },
        });
        entry.clone()
    }

    fn load(&self, file: &Path) -> Result<Source, String> {
        Ok(match extract(&self.resolver.project, &name_of(file), &read(file)?)? {
            Extracted::Text(text) => Source::of_text(&text),
            Extracted::Pages(paged) => Source::of_pages(&paged.pages),
        })
    }
}

impl Citing<'_> {
    /// `None` if no file is there.
    fn at(&self, path: &Path, is_listed: bool) -> Option<Opened> {
        let sources = self.sources;
        let place = sources.resolver.place(path);
        let (name, (full, may_read)) = (
            place.to_string(),
            match place {
                Place::Inside(path) => {
                    (sources.resolver.project.path(&path), sources.may_read(&path))
                }
                Place::Outside(path) if matches!(sources.reader, Reader::Owner) => {
                    let is_beside = self.folder().is_some_and(|folder| path.starts_with(folder));
                    (is_listed || is_beside).then_some((path, true))?
                }
                Place::Outside(_) | Place::Secret(_) => return None,
            },
        );
        full.is_file().then(|| match (may_read, self.file == Some(full.as_path())) {
            (false, _) => unreadable(&name, "this agent may not read it"),
            (_, true) => unreadable(&name, "it is the document itself"),
            _ => sources.once(name, || sources.load(&full)),
        })
    }

    fn folder(&self) -> Option<&Path> {
        self.file?.parent()
    }

    /// The project's one file whose path has this end.
    fn by_end(&self, end: &str) -> Option<Opened> {
        match self.sources.files_ending_in(end)[..] {
            [] => None,
            [only] => self.at(only, false),
            _ => Some(unreadable(end, "several files have that name. Give its folder too")),
        }
    }
}

impl Library for Citing<'_> {
    fn works(&self) -> &[Work] {
        self.works.as_deref().unwrap_or_else(|| self.sources.works())
    }

    fn file(&self, name: &str) -> Opened {
        if name.is_empty() {
            return Opened::Absent;
        }
        let is_listed = self.works().iter().flat_map(|work| &work.files).any(|file| file == name);
        let read = self.sources.read.iter().rev().map(|source| PathBuf::from(&source.name));
        let mut paths = [PathBuf::from(name)]
            .into_iter()
            .chain(self.folder().map(|folder| folder.join(name)))
            .chain(read.filter(|path| path.ends_with(name)));
        let found = paths.find_map(|path| self.at(&path, is_listed)).or_else(|| {
            // A bibliography's paths may be those of another machine. The longest end decides.
            let slashed = name.replace('\\', "/");
            let ends = slashed.match_indices('/').map(|(at, _)| &slashed[at + 1..]);
            let ends = [&*slashed].into_iter().chain(ends.filter(|_| is_listed));
            ends.filter(|end| !end.is_empty()).find_map(|end| self.by_end(end))
        });
        found.unwrap_or_else(|| match self.sources.resolver.place(name) {
            Place::Outside(path) if is_listed && path.is_file() => {
                unreadable(name, "it is outside the project. Copy it in")
            }
            _ => Opened::Absent,
        })
    }

    fn address(&self, url: &str) -> Opened {
        let sources = self.sources;
        let mut fetches =
            sources.read.iter().rev().filter(|source| bare(&source.name) == bare(url));
        let Some(copy) = fetches.find_map(|source| source.copy) else {
            return Opened::Absent;
        };
        sources.once(bare(url).to_owned(), || {
            let json = blobs::get(&sources.resolver.project, copy).unwrap_or_default();
            if json.len() > MAX_TEXT_BYTES {
                return Err(TOO_LONG.to_owned());
            }
            match serde_json::from_slice(&json) {
                Ok(Document::Text(text)) => Ok(Source::of_text(&text)),
                Ok(Document::Pages(pages)) => {
                    let page = |body| Page { body, ..Page::default() };
                    Ok(Source::of_pages(&Vec::from_iter(pages.into_iter().map(page))))
                }
                Err(_) => Err("its copy is no longer kept".to_owned()),
            }
        })
    }
}

fn unreadable(name: &str, why: &str) -> Opened {
    Opened::Unreadable { name: name.to_owned(), why: why.to_owned() }
}

fn bare(url: &str) -> &str {
    url.split('#').next().unwrap_or(url).trim_end_matches(['/', ',', '.', ';'])
}
