//! `brief`: what kind of thing a query is, where to look, and the one thing to do next.

use std::collections::HashSet;
use std::fmt;

use crewbook_codemap::{CodeMap, GitState, Site, is_aside};
use crewbook_folder::handoff::Handoff;
use crewbook_folder::{Result, pattern, text};
use serde::Serialize;

use crate::brain::{Brain, Match, Signature, State};

const MAX_FILES: usize = 15;
/// Beside a definition, a few uses show how it is used, and more only cost tokens.
const MAX_USES: usize = 4;

#[derive(Debug, Serialize)]
pub struct Capsule {
    pub class: Class,
    pub verdict: Verdict,
    pub hits: Vec<Hit>,
    /// How many more files there are.
    pub more: usize,
    pub git: Option<GitState>,
    pub handoff: Option<Handoff>,
    pub next: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Class {
    Error,
    Symbol,
    Module,
    Route,
    Ambiguous,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Apply,
    Related,
    Open,
    Investigate,
}

#[derive(Debug, Serialize)]
pub struct Hit {
    /// `brain`, `definition`, `reference`, `module`, `route`, `frame` or `text`.
    pub kind: &'static str,
    pub id: String,
    pub file: String,
    pub line: usize,
    pub text: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub state: Option<State>,
}

impl Hit {
    fn at(kind: &'static str, Site { name, file, line, .. }: Site) -> Self {
        Self { kind, id: name, file, line, text: String::new(), state: None }
    }
}

impl From<&Match> for Hit {
    fn from(Match { entry, .. }: &Match) -> Self {
        let parts = [
            ("", &entry.problem),
            (" Cause: ", &entry.root_cause),
            (" Solution: ", &entry.solution),
            (" Did not work: ", &entry.failed_approaches),
            (" Note: ", &entry.note),
        ];
        let text = parts
            .iter()
            .filter(|(_, part)| !part.is_empty())
            .map(|(label, part)| format!("{label}{}", text::headline(part, 500)))
            .collect();
        Self {
            kind: "brain",
            id: entry.id.clone(),
            file: Brain::file_of(&entry.id),
            line: 1,
            text,
            state: Some(entry.state),
        }
    }
}

pub struct Router<'a> {
    pub map: &'a CodeMap,
    pub brain: &'a Brain<'a>,
    pub readable: &'a dyn Fn(&str) -> bool,
}

impl Router<'_> {
    pub fn brief(&self, query: &str) -> Result<Capsule> {
        let (class, mut places) = self.locate(query.trim())?;
        let mut seen = HashSet::new();
        places.retain(|hit| {
            (self.readable)(&hit.file) && seen.insert((hit.file.clone(), hit.line, hit.id.clone()))
        });
        let defined = places.iter().filter(|hit| hit.kind == "definition").count();
        let shown = if defined > 0 { MAX_FILES.min(defined + MAX_USES) } else { MAX_FILES };
        let more = places.drain(shown.min(places.len())..).len();
        places
            .iter_mut()
            .filter(|hit| hit.text.is_empty())
            .for_each(|hit| hit.text = self.map.line_at(&hit.file, hit.line).unwrap_or_default());
        places.retain(|hit| {
            hit.kind != "reference" || hit.text.contains(&hit.id) || hit.text.ends_with('…')
        });

        let mut memories = self.brain.consult(query);
        memories.retain(|found| (self.readable)(&Brain::file_of(&found.entry.id)));
        let is_about_code = matches!(class, Class::Symbol | Class::Module | Class::Route);
        let (verdict, next) = match (memories.first(), places.first()) {
            (Some(best), _) if best.applies() => (
                Verdict::Apply,
                format!("Apply the solution of {}, then run the check.", best.entry.id),
            ),
            (Some(best), place) if !is_about_code || place.is_none() => (
                Verdict::Related,
                format!(
                    "Read {}, and confirm that it fits before you use it.",
                    Brain::file_of(&best.entry.id)
                ),
            ),
            (_, Some(place)) if class == Class::Error => (
                Verdict::Investigate,
                format!(
                    "This error is not known. Find its cause, starting at {}:{}.",
                    place.file, place.line
                ),
            ),
            (_, Some(place)) => (Verdict::Open, format!("Open {}:{}.", place.file, place.line)),
            (_, None) if class == Class::Error => (
                Verdict::Investigate,
                "This error is not known. Reproduce it, and find its cause.".to_owned(),
            ),
            (_, None) => (
                Verdict::Investigate,
                "Nothing is known of this. Search the text for it.".to_owned(),
            ),
        };
        let at =
            if matches!(verdict, Verdict::Apply | Verdict::Related) { 0 } else { places.len() };
        places.splice(at..at, memories.iter().map(Hit::from));
        Ok(Capsule {
            class,
            verdict,
            hits: places,
            more,
            git: self.map.git()?,
            handoff: None,
            next,
        })
    }

    fn locate(&self, query: &str) -> Result<(Class, Vec<Hit>)> {
        let word = query.trim_matches(['`', '"', '\'']).trim_end_matches("()");
        if !word.is_empty()
            && word.chars().all(|c| c.is_alphanumeric() || "_$.:#/-".contains(c))
            && !word.starts_with('/')
            && !word.split_once('/').is_some_and(|(host, _)| host.contains(':'))
        {
            let (symbols, modules) = (self.symbol(word)?, self.module(word)?);
            // `shop.cart` is that file or package, and not some other `cart`.
            let is_defined = symbols.first().is_some_and(|first| first.kind == "definition")
                && (modules.is_empty() || !word.contains('.'));
            return Ok(match (is_defined, modules.is_empty(), symbols.is_empty()) {
                (true, ..) => (Class::Symbol, symbols),
                (_, false, _) => (Class::Module, modules),
                (.., false) => (Class::Symbol, symbols),
                _ if word.ends_with("Error") || word.ends_with("Exception") => {
                    (Class::Error, Vec::new())
                }
                _ if word.contains('/') => (Class::Module, Vec::new()),
                _ => (
                    if looks_like_code(word) { Class::Symbol } else { Class::Ambiguous },
                    Vec::new(),
                ),
            });
        }
        if let Some(request) = pattern!(
            r"^(?:([A-Za-z]{3,7}) +)?(?:https?://[^/ ]+|[A-Za-z0-9.-]+:[0-9]+)?",
            r"(/[^?# ]*)[^ ]*(?: HTTP/[0-9.]+)?$"
        )
        .captures(query)
        {
            return Ok((
                Class::Route,
                self.route(
                    request.get(1).map(|method| method.as_str().to_uppercase()),
                    &request[2],
                )?,
            ));
        }
        let signature = Signature::of(query);
        // "Improve the error handling" is a request, and no error.
        if signature.is_error
            && (query.contains([':', '\n'])
                || query.contains(|c: char| c.is_ascii_digit())
                || !signature.frames.is_empty())
        {
            let frame = |frame: &crate::brain::Frame| {
                let file = frame
                    .tails()
                    .find_map(|tail| self.map.paths().find(|path| ends_with_parts(path, tail)))?;
                Some(Hit {
                    kind: "frame",
                    id: file.to_owned(),
                    file: file.to_owned(),
                    line: frame.line.max(1),
                    text: String::new(),
                    state: None,
                })
            };
            let frames: Vec<Hit> =
                signature.frames.iter().take(MAX_FILES).filter_map(frame).collect();
            let has_stack = !signature.frames.is_empty();
            let mut hits = if has_stack { frames } else { self.origins(query) };
            if hits.is_empty() && !has_stack {
                hits = self.definitions_in(query)?;
            }
            return Ok((Class::Error, hits));
        }
        let mut hits = self.symbol(query)?;
        hits.extend(self.definitions_in(query)?);
        Ok((Class::Ambiguous, if hits.is_empty() { self.origins(query) } else { hits }))
    }

    /// Where the code that a sentence names is defined.
    fn definitions_in(&self, sentence: &str) -> Result<Vec<Hit>> {
        let mut hits = Vec::new();
        for name in names_in(sentence) {
            hits.extend(
                self.symbol(name)?.into_iter().filter(|hit| hit.kind == "definition").take(3),
            );
        }
        Ok(hits)
    }

    /// Where a message may have been written.
    fn origins(&self, message: &str) -> Vec<Hit> {
        let mut sites = self.map.origins(message);
        sites.sort_by_key(|site| (site.file.ends_with(".md"), is_aside(&site.file)));
        sites.into_iter().map(|site| Hit::at("text", site)).collect()
    }

    /// Its definitions, the likeliest first, and then its uses.
    fn symbol(&self, word: &str) -> Result<Vec<Hit>> {
        let mut parts: Vec<&str> = if word.contains(' ') {
            vec![word]
        } else {
            word.split(['.', ':', '#']).filter(|part| !part.is_empty()).collect()
        };
        let name = parts.pop().unwrap_or(word);
        let (mut defined, mut used) = (self.map.definitions(name)?, self.map.references(name)?);
        let is_elsewhere = |site: &Site| {
            parts.last().is_some_and(|outer| {
                site.within != *outer && !site.file.split(['/', '.']).any(|part| part == *outer)
            })
        };
        let has_exact = defined.iter().any(|site| site.name == name);
        defined.retain(|site| site.name == name || !has_exact);
        defined.sort_by_cached_key(|site| {
            (
                is_elsewhere(site),
                site.kind == "heading",
                site.kind == "value" && !site.within.is_empty(),
                is_aside(&site.file),
                site.file.clone(),
                site.line,
            )
        });
        used.retain(|site| parts.is_empty() || !defined.is_empty() || !is_elsewhere(site));
        used.sort_by_cached_key(|site| (is_aside(&site.file), site.file.clone()));
        let defined = defined.into_iter().map(|site| Hit::at("definition", site));
        Ok(defined.chain(used.into_iter().map(|site| Hit::at("reference", site))).collect())
    }

    /// A file or a folder, by its path or its dotted name.
    fn module(&self, word: &str) -> Result<Vec<Hit>> {
        let (word, dotted) = (
            word.trim_start_matches("./").trim_end_matches('/'),
            word.trim_start_matches("crate::").replace("::", "/").replace('.', "/"),
        );
        let rank = |path: &str| {
            let (stem, folder) = (
                path.rsplit_once('.').map_or(path, |(stem, _)| stem),
                path.rsplit_once('/').map_or("", |(folder, _)| folder),
            );
            let is_inside = ends_with_parts(folder, word) || ends_with_parts(folder, &dotted);
            [
                ends_with_parts(path, word),
                ends_with_parts(stem, &dotted),
                is_inside
                    && ["/__init__", "/mod", "/index", "/lib"]
                        .iter()
                        .any(|head| stem.ends_with(head)),
                is_inside,
            ]
            .iter()
            .position(|fits| *fits)
        };
        let mut files: Vec<(usize, usize, &str)> =
            self.map.paths().filter_map(|path| Some((rank(path)?, path.len(), path))).collect();
        files.sort_unstable();
        let hit = |(at, (_, _, file)): (usize, (usize, usize, &str))| {
            let outline = if at < MAX_FILES { self.map.outline(file)? } else { Vec::new() };
            let text = text::clip(
                &text::list(outline.iter().map(|site| &site.name)),
                if at == 0 { 400 } else { 80 },
            )
            .into_owned();
            Ok(Hit {
                kind: "module",
                id: file.to_owned(),
                file: file.to_owned(),
                line: 1,
                text,
                state: None,
            })
        };
        files.into_iter().enumerate().map(hit).collect()
    }

    fn route(&self, method: Option<String>, path: &str) -> Result<Vec<Hit>> {
        let mut found: Vec<_> = self
            .map
            .routes()?
            .into_iter()
            .filter_map(|route| Some((route.fit(path)?, route)))
            .collect();
        let takes = |route: &crewbook_codemap::Route| {
            method.as_ref().is_none_or(|method| route.method == *method || route.method == "ANY")
        };
        found.sort_by_key(|(fit, route)| {
            (is_aside(&route.file), std::cmp::Reverse((takes(route), *fit)))
        });
        let hit = |(_, route): (usize, crewbook_codemap::Route)| {
            let id = format!("{} {}", route.method, route.path);
            Hit {
                kind: "route",
                text: id.clone(),
                id,
                file: route.file,
                line: route.line,
                state: None,
            }
        };
        Ok(found.into_iter().map(hit).collect())
    }
}

fn ends_with_parts(path: &str, end: &str) -> bool {
    path.strip_suffix(end).is_some_and(|start| start.is_empty() || start.ends_with('/'))
}

fn looks_like_code(word: &str) -> bool {
    word.trim_matches('_').contains('_')
        || word.contains("::")
        || word
            .chars()
            .zip(word.chars().skip(1))
            .any(|(one, next)| one.is_lowercase() && next.is_uppercase())
}

/// The words of a sentence that are written as code is, or are called as a function is.
pub fn names_in(sentence: &str) -> impl Iterator<Item = &str> {
    let words = sentence.split(|c: char| c.is_whitespace() || ",;()?!\"'".contains(c));
    let names = words
        .filter(|word| word.starts_with('`') || looks_like_code(word))
        .map(|word| word.trim_matches(['`', '.', ':']));
    // "file(s)" is no call.
    let called = pattern!(r"(\w+)\((e?s\))?").captures_iter(sentence);
    let called = called.filter(|call| call.get(2).is_none()).filter_map(|call| call.get(1));
    let mut seen = HashSet::new();
    names
        .chain(called.map(|name| name.as_str()))
        .filter(|name| {
            !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "_:".contains(c))
        })
        .filter(move |name| seen.insert(*name))
        .take(8)
}

impl fmt::Display for Hit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.state {
            Some(state) => write!(f, "{} ({state}): {}", self.file, self.text),
            None => write!(
                f,
                "{}{}:{}: {}",
                if self.kind == "reference" { "used at " } else { "" },
                self.file,
                self.line,
                self.text
            ),
        }
    }
}

impl fmt::Display for Capsule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let word = |value: serde_json::Value| value.as_str().unwrap_or_default().to_owned();
        writeln!(
            f,
            "{} · {}",
            word(serde_json::json!(self.class)),
            word(serde_json::json!(self.verdict))
        )?;
        self.hits.iter().try_for_each(|hit| writeln!(f, "{hit}"))?;
        if self.more > 0 {
            writeln!(f, "and {} more", self.more)?;
        }
        if let Some(GitState { branch, commit, changed, changes }) = &self.git {
            writeln!(f, "git: {branch} {commit:.7}, {changes} changed {}", text::list(changed))?;
        }
        self.handoff.iter().try_for_each(|handoff| writeln!(f, "{handoff}"))?;
        write!(f, "next: {}", self.next)
    }
}
