//! Works out where each part of a script reads and writes.

use std::fs;
use std::path::{Path, PathBuf};

use crewbook_folder::PathSet;

use super::parse::{Part, Word, parse};
use super::programs::{self, Effect};
use super::runners::{self, Runner};
use crate::sandbox::Level;
use crate::{PathResolver, Place};

/// Shell text, with what each of its parts would do.
#[derive(Debug, Clone)]
pub struct Script {
    pub text: String,
    /// The agent asked for the network, whatever the parts suggest.
    pub wants_network: bool,
    /// The hosts that the agent says it needs.
    pub hosts: Vec<String>,
    pub(super) steps: Result<Vec<Step>, String>,
}

#[derive(Debug, Clone)]
pub(super) struct Step {
    pub(super) words: Vec<Word>,
    pub(super) effect: Effect,
    /// Whether its words alone say what it does: no variable is set, and no target is computed.
    pub(super) plain: bool,
    /// Only those outside the project.
    pub(super) reads: Vec<Place>,
    pub(super) writes: Vec<Place>,
    /// Whether the shell itself writes a file for it.
    pub(super) redirects: bool,
    /// The test runners that it stands for.
    pub(super) runners: Vec<Runner>,
    /// The paths in it, as written.
    named: Vec<String>,
}

impl Step {
    pub(super) fn only_reads(&self) -> bool {
        matches!(self.effect, Effect::Prints | Effect::Reads)
            && self.plain
            && self.writes.is_empty()
    }
}

impl Script {
    pub fn survey(text: &str, resolver: &PathResolver, level: Level) -> Self {
        Self::survey_from(resolver.project.root(), text, resolver, level)
    }

    /// For a script that starts in `folder`.
    pub fn survey_from(folder: &Path, text: &str, resolver: &PathResolver, level: Level) -> Self {
        let mut surveyor =
            Surveyor { resolver, level, folders: vec![folder.to_owned()], outer: Vec::new() };
        let steps =
            parse(text).map(|parts| parts.into_iter().map(|part| surveyor.step(part)).collect());
        Self { text: text.to_owned(), wants_network: false, hosts: Vec::new(), steps }
    }

    /// Each simple command: its words, those as rules see them, whether it only reads, and what it names.
    pub fn parts(&self) -> impl Iterator<Item = (Vec<String>, String, bool, Vec<String>)> {
        self.steps.iter().flatten().map(|step| {
            let words = step.words.iter().map(|word| word.text.clone()).collect();
            (
                words,
                programs::canonical(&step.words).join(" "),
                step.only_reads(),
                step.named.clone(),
            )
        })
    }

    /// The places that its text shows it to write.
    pub fn written(&self) -> impl Iterator<Item = &Place> {
        self.steps.iter().flatten().flat_map(|step| &step.writes)
    }

    /// Whether it has Crewbook approve, answer, trust or loosen something.
    pub(crate) fn speaks_for_owner(&self) -> bool {
        const WORDS: [&str; 19] = [
            "--switch-off",
            "waive",
            "retire",
            "score",
            "verify",
            "supersede",
            "serve",
            "forget",
            "--yes",
            "approve",
            "reject",
            "answer",
            "tell",
            "review",
            "add",
            "install",
            "uninstall",
            "--trust",
            "--auto",
        ];
        let speaks = |words: &[&str]| {
            words.iter().any(|word| WORDS.contains(word) || word.starts_with("--limit"))
        };
        match &self.steps {
            Ok(steps) => {
                steps.iter().any(|step| match programs::canonical(&step.words).split_first() {
                    Some((&"crewbook", ["tasks", words @ ..])) if words.contains(&"plan") => true,
                    Some((&"crewbook", [verb, ..]))
                        if ["search", "brief", "log", "tasks"].contains(verb) =>
                    {
                        false
                    }
                    // Only `brain verify` is the owner's word.
                    Some((&"crewbook", ["verify", words @ ..] | words)) => {
                        speaks(words) || step.words.iter().any(|word| word.dynamic)
                    }
                    _ => false,
                })
            }
            Err(_) => {
                self.text.contains("crewbook")
                    && speaks(&self.text.split_whitespace().collect::<Vec<_>>())
            }
        }
    }

    /// Whether it can run with the project mounted read-only.
    pub fn only_reads(&self) -> bool {
        self.steps.as_ref().is_ok_and(|steps| steps.iter().all(Step::only_reads))
    }
}

struct Surveyor<'a> {
    resolver: &'a PathResolver,
    level: Level,
    /// Every folder that the script could be in by now, the likeliest last.
    folders: Vec<PathBuf>,
    /// The subshells that are open, each with the folders to go back to after it.
    outer: Vec<(usize, Vec<PathBuf>)>,
}

impl Surveyor<'_> {
    /// Programs, libraries and devices that any command may name.
    const PUBLIC: [&'static str; 4] = ["/usr", "/bin", "/lib", "/lib64"];
    const DEVICES: [&'static str; 7] = [
        "/dev/null",
        "/dev/stdin",
        "/dev/stdout",
        "/dev/stderr",
        "/dev/zero",
        "/dev/urandom",
        "/dev/fd",
    ];
    const MAX_FOLDERS: usize = 32;

    fn step(&mut self, part: Part) -> Step {
        let Part { words, reads, writes, opaque, shells } = part;
        self.enter(&shells);
        let effect = programs::effect(&words);
        let is_socket =
            |word: &Word| word.text.starts_with("/dev/tcp/") || word.text.starts_with("/dev/udp/");
        let paths = programs::paths(&words).into_iter().filter(|_| effect != Effect::Prints);
        let mentioned = paths.chain(&reads).chain(&writes).map(|word| word.text.clone()).collect();
        let mut plain =
            !opaque && !reads.iter().chain(&writes).any(|w| w.dynamic || w.glob || is_socket(w));
        // Where a glob leads is not known, which matters if nothing else confines the command.
        plain &=
            self.level != Level::None || effect == Effect::Prints || !words.iter().any(|w| w.glob);

        let arguments = programs::paths(&words).into_iter().filter(|_| effect != Effect::Prints);
        let spares_targets = programs::spares_link_targets(&words);
        let named = programs::written(&words).into_iter().map(|word| (word, spares_targets));
        let written: Vec<(&Word, bool)> =
            named.chain(writes.iter().map(|word| (word, false))).collect();
        let read = arguments.chain(&reads).filter(|word| !written.iter().any(|(w, _)| w == word));
        let mut outside: Vec<Place> = read.flat_map(|word| self.read(word)).collect();
        let redirects = writes.iter().any(|word| self.write(word, false).is_some());
        let here = self.folders.last().map_or(self.resolver.project.root(), PathBuf::as_path);
        let runners = runners::started_by(&words, here, &self.resolver.project);
        let writes = written.iter().filter(|(w, _)| !is_socket(w)).flat_map(|(w, spare)| {
            self.write(w, *spare).into_iter().chain(self.protected_matches(w))
        });
        let writes = writes.collect();

        if programs::canonical(&words).first() == Some(&"cd") {
            let target =
                words.iter().skip(1).find(|word| word.text == "-" || !word.text.starts_with('-'));
            plain &= self.change_folder(target.map_or("~", |word| &word.text), &mut outside);
        }
        Step { words, effect, plain, reads: outside, writes, redirects, runners, named: mentioned }
    }

    fn enter(&mut self, shells: &[usize]) {
        let shared =
            self.outer.iter().zip(shells).take_while(|((open, _), shell)| open == *shell).count();
        if let Some((_, folders)) = self.outer.drain(shared..).next() {
            self.folders = folders;
        }
        self.outer.extend(shells[shared..].iter().map(|shell| (*shell, self.folders.clone())));
    }

    /// False if it is not certain where the script then is.
    fn change_folder(&mut self, target: &str, outside: &mut Vec<Place>) -> bool {
        let entered: Vec<PathBuf> = self
            .folders
            .iter()
            .map(|folder| self.resolver.resolve(folder, target.as_ref()))
            .collect();
        // The folder may be one that the script is about to make.
        let confined = self.level != Level::None;
        for folder in entered.into_iter().filter(|folder| confined || folder.is_dir()) {
            let place = self.resolver.classify(folder.clone());
            if !matches!(place, Place::Inside(_)) && !self.is_scratch(target) {
                outside.push(place);
            }
            // A `cd` may fail or be skipped. Where no sandbox backs the judgement, both cases count.
            self.folders.retain(|known| !confined && *known != folder);
            self.folders.push(folder);
        }
        let certain = self.folders.len() <= Self::MAX_FOLDERS && target != "-";
        self.folders.drain(..self.folders.len().saturating_sub(Self::MAX_FOLDERS));
        // Bash takes `link/..` to be the link's own folder, and not its target's.
        certain && (confined || !target.contains(".."))
    }

    /// What `rm -r *` and the like would take with them.
    fn protected_matches(&self, word: &Word) -> Vec<Place> {
        let (folder, pattern) = word.text.split_at(fixed_folder(&word.text).len());
        let (Some(here), true, Ok(glob)) =
            (self.folders.last(), word.glob, PathSet::new(&[format!("/{pattern}")]))
        else {
            return Vec::new();
        };
        let entries = fs::read_dir(self.resolver.resolve(here, folder.as_ref()))
            .into_iter()
            .flatten()
            .flatten();
        let matches = entries.filter(|entry| {
            let name = entry.file_name();
            glob.matches(&name)
                && (pattern.starts_with('.') || !name.as_encoded_bytes().starts_with(b"."))
        });
        let places = matches.map(|entry| self.resolver.classify(entry.path()));
        places
            .filter(|place| matches!(place, Place::Inside(path) if path.protection().is_some()))
            .collect()
    }

    /// The places outside the project that an argument could name.
    fn read(&self, word: &Word) -> Vec<Place> {
        // `--file=PATH` and `-fPATH` name paths too.
        let text = match word.text.strip_prefix('-') {
            Some(option) => match option.split_once('=') {
                Some((_, value)) => value,
                None => option.strip_prefix('f').unwrap_or_default(),
            },
            None => &word.text,
        };
        let text = if word.glob || word.dynamic { fixed_folder(text) } else { text };
        if text.is_empty() || text.len() > 4096 || self.is_scratch(text) {
            return Vec::new();
        }
        let places = self
            .folders
            .iter()
            .map(|folder| self.resolver.classify(self.resolver.resolve(folder, text.as_ref())));
        let matters = |place: &Place| match place {
            Place::Inside(_) => false,
            Place::Secret(_) => true,
            Place::Outside(path) => {
                path.exists() && !Self::PUBLIC.iter().any(|public| path.starts_with(public))
            }
        };
        places.filter(matters).collect()
    }

    fn write(&self, word: &Word, spare_target: bool) -> Option<Place> {
        let text = if word.glob || word.dynamic { fixed_folder(&word.text) } else { &word.text };
        if text.is_empty() || self.is_scratch(text) {
            return None;
        }
        let (folder, path) = (self.folders.last()?, Path::new(text));
        let resolved = match (path.parent(), path.file_name()) {
            (Some(parent), Some(name)) if spare_target && text != "~" && !text.ends_with('/') => {
                self.resolver.resolve(folder, parent).join(name)
            }
            _ => self.resolver.resolve(folder, path),
        };
        let in_private_tmp = !resolved.starts_with(self.resolver.project.root())
            && self.is_scratch(&folder.join(path).to_string_lossy());
        Some(self.resolver.classify(resolved)).filter(|_| !in_private_tmp)
    }

    /// A device, or a name in the task's private `/tmp` that means nothing in the real one.
    fn is_scratch(&self, text: &str) -> bool {
        let path = Path::new(text);
        let private = |rest: &Path| {
            rest.iter().next().is_none_or(|top| !Path::new("/tmp").join(top).exists())
        };
        !text.contains("..")
            && (Self::DEVICES.iter().any(|device| path.starts_with(device))
                || (self.level == Level::Bubblewrap
                    && path.strip_prefix("/tmp").is_ok_and(private)))
    }
}

/// The folders of a pattern, up to the first that is not spelt out.
fn fixed_folder(pattern: &str) -> &str {
    let fixed = pattern.split(['*', '?', '[', '{', '$', '`']).next().unwrap_or_default();
    fixed.rfind('/').map_or("", |slash| &fixed[..=slash])
}
