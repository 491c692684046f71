//! Works out where each part of a script reads and writes.

use std::path::{Path, PathBuf};

use super::parse::{Part, Word, parse};
use super::programs::{self, Effect};
use crate::sandbox::Level;
use crate::{Map, Place};

/// Shell text, with what each of its parts would do.
#[derive(Debug, Clone)]
pub struct Script {
    pub text: String,
    /// The agent asked for the network, whatever the parts suggest.
    pub wants_network: bool,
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
}

impl Step {
    pub(super) fn only_reads(&self) -> bool {
        matches!(self.effect, Effect::Prints | Effect::Reads)
            && self.plain
            && self.writes.is_empty()
    }
}

impl Script {
    pub fn survey(text: &str, map: &Map, level: Level) -> Self {
        let mut surveyor = Surveyor { map, level, folders: vec![map.project.root().to_owned()] };
        let steps =
            parse(text).map(|parts| parts.into_iter().map(|part| surveyor.step(part)).collect());
        Self { text: text.to_owned(), wants_network: false, steps }
    }

    /// Whether it can run with the project mounted read-only.
    pub fn only_reads(&self) -> bool {
        self.steps.as_ref().is_ok_and(|steps| steps.iter().all(Step::only_reads))
    }
}

struct Surveyor<'a> {
    map: &'a Map,
    level: Level,
    /// Every folder that the script could be in by now, the likeliest last.
    folders: Vec<PathBuf>,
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
        let Part { words, reads, writes, opaque } = part;
        let effect = programs::effect(&words);
        let is_socket =
            |word: &Word| word.text.starts_with("/dev/tcp/") || word.text.starts_with("/dev/udp/");
        let mut plain =
            !opaque && !reads.iter().chain(&writes).any(|w| w.dynamic || w.glob || is_socket(w));
        // Where a glob leads is not known, which matters if nothing else confines the command.
        plain &=
            self.level != Level::None || effect == Effect::Prints || !words.iter().any(|w| w.glob);

        let arguments = words.iter().skip(1).filter(|_| effect != Effect::Prints);
        let spares_targets = programs::spares_link_targets(&words);
        let named = programs::written(&words).into_iter().map(|word| (word, spares_targets));
        let written: Vec<(&Word, bool)> =
            named.chain(writes.iter().map(|word| (word, false))).collect();
        let read = arguments.chain(&reads).filter(|word| !written.iter().any(|(w, _)| w == word));
        let mut outside: Vec<Place> = read.flat_map(|word| self.read(word)).collect();
        let writes = written
            .iter()
            .filter(|(w, _)| !is_socket(w))
            .filter_map(|(w, spare)| self.write(w, *spare));
        let writes = writes.collect();

        if programs::canonical(&words).first() == Some(&"cd") {
            let target =
                words.iter().skip(1).find(|word| word.text == "-" || !word.text.starts_with('-'));
            let target = target.map_or("~", |word| &word.text);
            let entered: Vec<PathBuf> =
                self.folders.iter().map(|f| self.map.resolve(f, target.as_ref())).collect();
            for folder in entered.into_iter().filter(|folder| folder.is_dir()) {
                let place = self.map.classify(folder.clone());
                if !matches!(place, Place::Inside(_)) && !self.is_scratch(target) {
                    outside.push(place);
                }
                self.folders.retain(|known| *known != folder);
                self.folders.push(folder);
            }
            // Bash takes `link/..` to be the link's own folder, and not its target's.
            plain &= target != "-" && self.folders.len() <= Self::MAX_FOLDERS;
            plain &= self.level != Level::None || !target.contains("..");
            self.folders.drain(..self.folders.len().saturating_sub(Self::MAX_FOLDERS));
        }
        Step { words, effect, plain, reads: outside, writes }
    }

    /// The places outside the project that an argument could name.
    fn read(&self, word: &Word) -> Vec<Place> {
        // `--file=PATH` and `-fPATH` name paths too.
        let text = match word.text.strip_prefix('-') {
            Some(option) => match option.split_once('=') {
                Some((_, value)) => value,
                None => option.get(1..).unwrap_or_default(),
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
            .map(|folder| self.map.classify(self.map.resolve(folder, text.as_ref())));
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
                self.map.resolve(folder, parent).join(name)
            }
            _ => self.map.resolve(folder, path),
        };
        let in_private_tmp = self.level == Level::Bubblewrap && folder == Path::new("/tmp");
        Some(self.map.classify(resolved)).filter(|_| !in_private_tmp)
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
