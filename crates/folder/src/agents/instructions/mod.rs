//! The owner's instruction files: `AGENTS.md`, `CLAUDE.md`, `.claude/rules/` and what they import.
//!
//! They are read from the project, from the folders below it, and from those above it as far as
//! the top of its repository. A cloned folder may come from a stranger, so nothing is read from
//! outside the repository or from a secret, by an import or by a link.
//!
//! What an import or any governed path leads to is governed too, and is listed as an [`Import`].

mod imports;
mod ties;

use std::borrow::Cow;
use std::collections::HashSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use self::ties::Tracer;
pub use self::ties::{Import, Tie};
use crate::front_matter::MarkdownFile;
use crate::roster::rule_files;
use crate::{PathSet, Project, Protection, RelPath, conflict};

const NAMES: [&str; 4] = ["AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md"];
const RULES: &str = ".claude/rules";
/// How many imports may lead to a file.
const MAX_HOPS: usize = 5;
/// For each file that imports, and what it imports in turn.
const MAX_IMPORTS: usize = 200;
const MAX_FOLDERS: usize = 50_000;

#[derive(Debug, Default)]
pub struct Instructions {
    /// The outermost first, and each before what it imports.
    files: Vec<Instruction>,
    imports: Vec<Import>,
    nested: Vec<RelPath>,
    outside: Vec<PathBuf>,
}

#[derive(Debug)]
pub struct Instruction {
    /// Relative to the project. For a file above it, this starts with `../`.
    pub name: String,
    pub text: String,
    /// The instruction file that imports this one, directly or through others.
    pub imported_by: Option<String>,
    reach: Reach,
}

/// The files that instructions are about.
#[derive(Debug, Clone, Default)]
struct Reach {
    folder: RelPath,
    /// A rule's `paths`, and where `folder` is as seen from the folder that they start at.
    only: Option<(PathSet, PathBuf)>,
}

impl Reach {
    fn is_everything(&self) -> bool {
        self.folder.is_root() && self.only.is_none()
    }

    fn covers(&self, path: &RelPath) -> bool {
        path.as_ref().strip_prefix(&self.folder).is_ok_and(|below| {
            self.only.as_ref().is_none_or(|(globs, start)| globs.matches(start.join(below)))
        })
    }
}

impl Instructions {
    /// `secrets` are resolved paths. A file that cannot be read as text is passed over.
    pub fn load(project: &Project, secrets: &[PathBuf]) -> Self {
        let root = project.root();
        let top = root.ancestors().find(|folder| folder.join(".git").exists()).unwrap_or(root);
        let tracer = Tracer::new(project, secrets);
        let mut loader = Loader { project, secrets, top, tracer, found: Self::default() };
        let above: Vec<&Path> =
            root.ancestors().skip(1).take_while(|folder| folder.starts_with(top)).collect();
        above.into_iter().rev().for_each(|folder| loader.folder(folder));
        folders(project).for_each(|folder| loader.folder(&folder));
        let Loader { mut tracer, found, .. } = loader;
        tracer.visit_top();
        tracer.find_hard_links();
        Self { imports: tracer.imports, outside: tracer.outside, ..found }
    }

    /// What the governed paths at the project's top link to, without the cost of a search.
    pub fn linked_from_top(project: &Project) -> Vec<Import> {
        let mut tracer = Tracer::new(project, &[]);
        tracer.visit_top();
        tracer.imports
    }

    /// The [`Self::imports`] by which to judge a tool's write to `path` in `tree`. A command may have
    /// made it a hard link since these were loaded, or have left rules where it hides them.
    pub fn imports_for(
        &self,
        tree: &Project,
        secrets: &[PathBuf],
        path: &RelPath,
    ) -> Cow<'_, [Import]> {
        let mut imports = Cow::Borrowed(self.imports());
        if tree.path(path).metadata().is_ok_and(|file| file.is_file() && file.nlink() > 1) {
            imports.to_mut().extend(Self::load(tree, secrets).imports);
        }
        if path.can_hide_folders()
            && let Some(hidden) = self.hidden_beside(tree, path)
        {
            let by = hidden.to_string();
            imports.to_mut().push(Import { path: path.clone(), by, tie: Tie::Hides });
        }
        imports
    }

    /// A governed path in the folder of `path`, at any depth, that is not in force.
    fn hidden_beside(&self, tree: &Project, path: &RelPath) -> Option<RelPath> {
        let mut walk = ignore::WalkBuilder::new(tree.path(path.as_ref().parent()?));
        walk.standard_filters(false).filter_entry(|entry| {
            let name = entry.file_name();
            name != ".git" && !crate::snapshot::GENERATED.iter().any(|known| name == *known)
        });
        let named = walk.build().flatten().filter(|e| governed_names().any(|n| e.file_name() == n));
        let mut found = named.filter_map(|entry| tree.relative(entry.path()));
        found.find(|found| !self.nested.iter().any(|known| known.contains(found)))
    }

    /// Those that hold for any work.
    pub fn general(&self) -> impl Iterator<Item = &Instruction> {
        self.files.iter().filter(|file| file.reach.is_everything())
    }

    /// Those that hold only for some files.
    pub fn local(&self) -> impl Iterator<Item = &Instruction> {
        self.files.iter().filter(|file| !file.reach.is_everything())
    }

    pub fn imports(&self) -> &[Import] {
        &self.imports
    }

    /// The paths below the project's top that are governed by name, and exist.
    pub fn nested(&self) -> &[RelPath] {
        &self.nested
    }

    /// What governed paths lead to outside the project.
    pub fn outside(&self) -> &[PathBuf] {
        &self.outside
    }

    /// Whether a file or a link at `path` would decide what is imported.
    pub fn depend_on(&self, path: &RelPath) -> bool {
        self.imports.iter().any(|import| path.contains(&import.path) || import.is(path))
    }
}

impl Instruction {
    pub fn is_about(&self, path: &RelPath) -> bool {
        self.reach.covers(path)
    }
}

/// What [`Instructions::nested`] would be if they were loaded now.
pub fn nested_in(project: &Project) -> Vec<RelPath> {
    let below = folders(project).filter(|folder| folder != project.root());
    below.flat_map(|folder| governed_in(&folder)).filter_map(|at| project.relative(&at)).collect()
}

fn governed_in(folder: &Path) -> Vec<PathBuf> {
    let paths = governed_names().map(|name| folder.join(name));
    paths.filter(|path| path.symlink_metadata().is_ok()).collect()
}

/// The project's folders, each before those in it. What is ignored or installed is not the owner's word.
fn folders(project: &Project) -> impl Iterator<Item = PathBuf> {
    let mut walk = ignore::WalkBuilder::new(project.root());
    walk.hidden(false).require_git(false).git_global(false).parents(false).ignore(false);
    let project = project.clone();
    walk.sort_by_file_name(Ord::cmp).filter_entry(move |entry| {
        let is_open = |path: RelPath| path.protection().is_none() || path.as_str() == "crew";
        entry.file_type().is_some_and(|kind| kind.is_dir())
            && !is_generated(entry.path())
            && project.relative(entry.path()).is_some_and(is_open)
    });
    walk.build().flatten().take(MAX_FOLDERS).map(ignore::DirEntry::into_path)
}

/// What a command does in such a folder is not compared, so no rule may come from there.
fn is_generated(folder: &Path) -> bool {
    crate::snapshot::GENERATED.iter().any(|name| folder.ends_with(name))
        || (folder.ends_with("target") && folder.join("CACHEDIR.TAG").exists())
}

struct Loader<'a> {
    project: &'a Project,
    secrets: &'a [PathBuf],
    /// Nothing outside it is read.
    top: &'a Path,
    tracer: Tracer<'a>,
    found: Instructions,
}

impl Loader<'_> {
    fn folder(&mut self, folder: &Path) {
        let reach = Reach { folder: self.project.relative(folder).unwrap_or_default(), only: None };
        let present = governed_in(folder);
        if present.is_empty() {
            return;
        }
        present.iter().for_each(|path| self.govern(path));
        let files = NAMES.iter().map(|name| folder.join(name));
        for file in files.filter(|file| file.symlink_metadata().is_ok()) {
            if let Some((real, text)) = self.read(&file, &self.name(&file)) {
                self.add(&file, real, &text, &reach);
            }
        }
        if !folder.join(RULES).is_dir() {
            return;
        }
        let Ok(there) = Project::at(folder) else { return };
        for file in rule_files(&there, RULES).into_iter().map(|rule| folder.join(rule)) {
            let Some((real, text)) = self.read(&file, &self.name(&file)) else { continue };
            let page = MarkdownFile::parse(&text).ok();
            // A rule whose `paths` cannot be understood is better told always than never.
            let globs = page
                .as_ref()
                .and_then(|page| page.field(&["paths"]).ok()??.list().ok())
                .filter(|globs| !globs.is_empty())
                .and_then(|globs| PathSet::with_plain_brackets(&globs).ok());
            let start = self.project.root().strip_prefix(folder).unwrap_or(Path::new(""));
            let reach = Reach { only: globs.map(|globs| (globs, start.into())), ..reach.clone() };
            self.add(&file, real, page.map_or(&text, |page| page.body), &reach);
        }
    }

    /// For a path that is governed by its name.
    fn govern(&mut self, path: &Path) {
        let name = self.name(path);
        self.tracer.visit(path, &name);
        let Some(inside) = self.project.relative(path).filter(|_| name.contains('/')) else {
            return;
        };
        for above in inside.as_ref().ancestors().skip(2).filter(|above| *above != Path::new("")) {
            self.tracer.tie(&self.project.path(above.join(".gitignore")), &name, Tie::Hides);
        }
        for build in path.ancestors().filter(|above| above.ends_with("target")) {
            self.tracer.tie(&build.join("CACHEDIR.TAG"), &name, Tie::Hides);
        }
        self.found.nested.push(inside);
    }

    /// Adds an instruction file, and all that it imports.
    fn add(&mut self, file: &Path, real: PathBuf, text: &str, reach: &Reach) {
        let (name, mut seen) = (self.name(file), HashSet::from([real.clone()]));
        let mut level = vec![(real, text.to_owned())];
        self.keep(name.clone(), text, None, reach);
        for _ in 0..MAX_HOPS {
            for (importer, text) in std::mem::take(&mut level) {
                let named = imports::named_in(&text);
                // The home folder is outside the repository, or else holds the owner's keys.
                for path in named.iter().filter(|path| !path.starts_with('~')) {
                    let path = importer.parent().unwrap_or(&importer).join(path);
                    if seen.len() <= MAX_IMPORTS
                        && let Some((real, text)) = self.read(&path, &name)
                        && seen.insert(real.clone())
                    {
                        self.keep(self.name(&real), &text, Some(&name), reach);
                        level.push((real, text));
                    }
                }
            }
        }
    }

    /// `CLAUDE.md` is often a link to `AGENTS.md`, or only points to it.
    fn keep(&mut self, name: String, text: &str, imported_by: Option<&String>, reach: &Reach) {
        let text = text.trim();
        let is_told = |known: &Instruction| {
            known.text == text
                && known.reach.only.is_none()
                && known.reach.folder.contains(&reach.folder)
        };
        if !["", "@AGENTS.md"].contains(&text) && !self.found.files.iter().any(is_told) {
            let (text, imported_by, reach) = (text.to_owned(), imported_by.cloned(), reach.clone());
            self.found.files.push(Instruction { name, text, imported_by, reach });
        }
    }

    /// Where `path` really leads, and its text. From here on it is governed, even if it is missing.
    fn read(&mut self, path: &Path, by: &str) -> Option<(PathBuf, String)> {
        let mut links = Vec::new();
        let real = self.project.trace(path, &mut links).ok()?;
        let is_allowed = !imports::is_private(real.strip_prefix(self.top).ok()?)
            && !self.secrets.iter().any(|secret| real.starts_with(secret))
            && !real.is_dir();
        if !is_allowed {
            return None;
        }
        for passed in links.iter().chain([&real]) {
            let protection = self.project.relative(passed).and_then(|path| path.protection());
            if protection != Some(Protection::Governed) {
                self.tracer.tie(passed, by, Tie::Imported);
            }
        }
        self.tracer.visit(&real, &self.name(&real));
        let text = conflict::undisputed(&self.project.read_text(&real).ok()??).into_owned();
        Some((real, text))
    }

    fn name(&self, path: &Path) -> String {
        let mut above = self.project.root().ancestors().enumerate();
        let found = above.find_map(|(up, folder)| Some((up, path.strip_prefix(folder).ok()?)));
        let (up, rest) = found.unwrap_or((0, path));
        format!("{}{}", "../".repeat(up), rest.display())
    }
}

/// What is governed in any folder.
fn governed_names() -> impl Iterator<Item = &'static str> {
    RelPath::INSTRUCTIONS.into_iter().chain(RelPath::CLIENT_SETTINGS)
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::symlink;

    use super::*;

    /// The project is `repo/app`, and `hidden.md` in it is a secret.
    fn load(files: &[(&str, &str)]) -> Instructions {
        let dir = tempfile::tempdir().unwrap();
        let root = dir.path().join("repo/app");
        fs::create_dir_all(&root).unwrap();
        for (path, text) in files.iter().chain(&[("../.git/config", "token")]) {
            fs::create_dir_all(root.join(path).parent().unwrap()).unwrap();
            match text.strip_prefix("-> ") {
                Some(target) => symlink(target, root.join(path)).unwrap(),
                None => fs::write(root.join(path), text).unwrap(),
            }
        }
        let project = Project::at(&root).unwrap();
        Instructions::load(&project, &[project.path("hidden.md")])
    }

    fn general(instructions: &Instructions) -> Vec<&str> {
        instructions.general().map(|file| file.name.as_str()).collect()
    }

    fn path(path: &str) -> RelPath {
        path.to_owned().try_into().unwrap()
    }

    #[test]
    fn imports_are_relative_to_their_file_and_end() {
        let found = load(&[
            ("../../AGENTS.md", "Beyond the repository"),
            ("../AGENTS.md", "Above"),
            ("CLAUDE.md", "@d/1.md"),
            ("d/1.md", "@2.md @../CLAUDE.md"),
            ("d/2.md", "@3.md @1.md"),
            ("d/3.md", "@4.md"),
            ("d/4.md", "@5.md"),
            ("d/5.md", "@6.md"),
            ("d/6.md", "Too deep"),
        ]);
        let expected = "../AGENTS.md CLAUDE.md d/1.md d/2.md d/3.md d/4.md d/5.md";
        assert_eq!(general(&found).join(" "), expected);
    }

    #[test]
    fn no_secret_is_read_by_an_import_or_a_link() {
        let found = load(&[
            ("AGENTS.md", "@.env @hidden.md @link.md @../../out.md @../.git/config @~/.ssh/id"),
            ("CLAUDE.md", "-> ../../out.md"),
            (".claude/rules/a.md", "-> ../../hidden.md"),
            ("link.md", "-> .env"),
            (".env", "KEY=1"),
            ("hidden.md", "Hidden"),
            ("../../out.md", "Outside"),
        ]);
        assert_eq!(general(&found), ["AGENTS.md"]);
    }

    #[test]
    fn what_is_imported_is_governed_with_the_links_that_lead_to_it() {
        let found = load(&[
            ("AGENTS.md", "-> real/rules.md"),
            ("real/rules.md", "Rule"),
            ("web/CLAUDE.md", "@../docs/a.md @later/b.md @../real"),
            ("docs", "-> real"),
            ("real/a.md", "Another"),
        ]);
        let governed: Vec<&str> = found.imports().iter().map(|i| i.path.as_str()).collect();
        assert_eq!(governed, ["real/rules.md", "docs", "real/a.md", "web/later/b.md"]);
        assert!(found.depend_on(&path("web/later")) && !found.depend_on(&path("real/c.md")));
    }

    #[test]
    fn whatever_a_governed_path_leads_to_is_governed() {
        let found = load(&[
            (".claude/agents", "-> ../hop"),
            ("hop", "-> team"),
            ("team/a.md", "-> ../far/a.md"),
            ("crew/memory", "-> ../notes/later"),
            ("crew/projects/p/link", "-> ../../../work"),
            (".git/hooks/pre-commit", "-> ../../scripts/hook"),
            (".mcp.json", "-> ring"),
            ("ring", "-> .mcp.json"),
            (".codex", "-> ../../dotfiles"),
            ("../../dotfiles/config.toml", "-> ../repo/app/back.toml"),
            ("a/b/.claude/skills", "-> ../skills"),
        ]);
        let governed = "hop team/new.md far/a.md notes notes/later/x.md scripts/hook ring \
                        back.toml a/b/skills/s/SKILL.md a/.gitignore";
        for file in governed.split_whitespace() {
            assert!(found.depend_on(&path(file)), "{file}");
        }
        for file in ["teams/a.md", "far/b.md", "notes/x.md", "work/a", "a/b/.gitignore"] {
            assert!(!found.depend_on(&path(file)), "{file}");
        }
        let found = load(&[(".claude/skills/own", "-> ../..")]);
        assert!(found.depend_on(&path("SKILL.md")) && !found.depend_on(&path("src/main.rs")));
    }

    #[test]
    fn local_instructions_hold_for_their_own_files() {
        let found = load(&[
            (".gitignore", "vendor\nCLAUDE.local.md\n"),
            ("vendor/AGENTS.md", "A stranger's"),
            ("web/CLAUDE.local.md", "Web"),
            ("../.claude/rules/up.md", "---\npaths: app/src/**\n---\nUp"),
            (".claude/rules/ts.md", "---\npaths:\n  - \"**/[id]/*.{ts,tsx}\"\n---\nTypes"),
        ]);
        for (file, expected) in [
            ("web/[id]/a.tsx", "Types Web"),
            ("src/a.rs", "Up"),
            ("webs/a.ts", ""),
            ("vendor/a.rs", ""),
        ] {
            let about = found.local().filter(|local| local.is_about(&path(file)));
            assert_eq!(Vec::from_iter(about.map(|local| &*local.text)).join(" "), expected);
        }
    }
}
