//! JUnit XML, from the files that a check's `report` names.

use std::collections::BTreeMap;
use std::fs::{Metadata, OpenOptions};
use std::io::{self, Read};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use crewbook_folder::{PathSet, text};
use ignore::WalkBuilder;
use quick_xml::escape::resolve_predefined_entity;
use quick_xml::events::{BytesStart, Event};
use rustix::fs::OFlags;

use super::{MAX_BYTES, failed, test};
use crate::{Outcome, Test};

#[derive(Debug)]
pub(super) struct Reports {
    root: PathBuf,
    glob: String,
    paths: PathSet,
    /// Those that were there before the run.
    stale: BTreeMap<PathBuf, Stamp>,
}

/// Differs once a file has been written again, even with the same bytes and time of modification.
type Stamp = (u64, u64, i64, i64);

#[derive(Debug, thiserror::Error)]
enum Unreadable {
    #[error("{0}")]
    Io(#[from] io::Error),
    #[error("it is not well-formed XML ({0})")]
    Xml(#[from] quick_xml::Error),
    #[error("it is not text")]
    Binary,
    #[error("it is cut short")]
    Truncated,
    #[error("it has no <testsuite>")]
    Foreign,
    #[error("the reports come to more than {} MB", MAX_BYTES >> 20)]
    TooLarge,
}

impl Reports {
    pub(super) fn at(root: &Path, glob: &str) -> io::Result<Self> {
        let glob = glob.trim_start_matches("./").to_owned();
        let paths = PathSet::new(&[format!("./{glob}")]).map_err(io::Error::other)?;
        let mut reports = Self { root: root.to_owned(), glob, paths, stale: BTreeMap::new() };
        reports.stale = reports.find();
        Ok(reports)
    }

    pub(super) fn read(self) -> Vec<Test> {
        let mut fresh = self.find();
        fresh.retain(|path, stamp| self.stale.get(path) != Some(stamp));
        if fresh.is_empty() {
            let stale = if self.stale.is_empty() { "" } else { " What is there is from before." };
            let glob = &self.glob;
            return vec![failed(glob, "", &format!("The check wrote no report at {glob}.{stale}"))];
        }
        let mut allowance = MAX_BYTES;
        let tests = fresh.keys().flat_map(|path| {
            read(&self.root.join(path), &mut allowance).unwrap_or_else(|why| {
                let message = format!("The report {} cannot be read: {why}.", path.display());
                vec![failed(&self.glob, "", &message)]
            })
        });
        tests.collect()
    }

    /// Of a whole folder, only the XML counts.
    fn is_report(&self, path: &Path) -> bool {
        let is_in_folder = path.parent().is_some_and(|folder| self.paths.matches(folder));
        self.paths.matches(path) && (!is_in_folder || path.extension().is_some_and(|e| e == "xml"))
    }

    /// Follows no link, and enters only the folders that the glob's plain start allows.
    fn find(&self) -> BTreeMap<PathBuf, Stamp> {
        let parts =
            self.glob.split('/').take_while(|part| !part.contains(['*', '?', '[', '{', '\\']));
        let start = self.root.join(parts.collect::<PathBuf>());
        let mut walk = WalkBuilder::new(&self.root);
        walk.standard_filters(false).filter_entry(move |entry| {
            let is_foreign = [".git", "node_modules"].iter().any(|name| entry.file_name() == *name);
            start.starts_with(entry.path()) || entry.path().starts_with(&start) && !is_foreign
        });
        let files =
            walk.build().flatten().filter(|entry| entry.file_type().is_some_and(|t| t.is_file()));
        files
            .filter_map(|entry| {
                let path = entry.path().strip_prefix(&self.root).ok();
                let path = path.filter(|path| self.is_report(path))?;
                Some((path.to_owned(), stamp(&entry.metadata().ok()?)))
            })
            .collect()
    }
}

fn stamp(file: &Metadata) -> Stamp {
    (file.ino(), file.len(), file.ctime(), file.ctime_nsec())
}

fn read(path: &Path, allowance: &mut u64) -> Result<Vec<Test>, Unreadable> {
    let flags = (OFlags::NOFOLLOW | OFlags::NONBLOCK).bits().cast_signed();
    let mut file = OpenOptions::new().read(true).custom_flags(flags).open(path)?.take(*allowance);
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes)?;
    *allowance = file.limit();
    if *allowance == 0 {
        return Err(Unreadable::TooLarge);
    }
    parse(&text::decode(&bytes).ok_or(Unreadable::Binary)?)
}

fn parse(xml: &str) -> Result<Vec<Test>, Unreadable> {
    let mut reader = quick_xml::Reader::from_str(xml);
    reader.config_mut().expand_empty_elements = true;
    let mut tests = Vec::new();
    let mut suites: Vec<String> = Vec::new();
    let mut case: Option<Test> = None;
    let (mut depth, mut has_suite) = (0_usize, false);
    loop {
        match reader.read_event()? {
            Event::Start(tag) => {
                let suite = suites.last().map_or("", String::as_str);
                match (tag.local_name().as_ref(), &mut case) {
                    ("testsuites", _) => has_suite = true,
                    ("testsuite", _) => {
                        has_suite = true;
                        suites.push(attribute(&tag, "name").unwrap_or_default());
                    }
                    ("testcase", _) => case = Some(test_case(&tag, suite)),
                    ("skipped", Some(case)) if case.outcome == Outcome::Passed => {
                        case.outcome = Outcome::Skipped;
                    }
                    ("failure" | "error", case) => {
                        let message = gist(&tag, &mut reader)?;
                        match case {
                            Some(case) if case.outcome == Outcome::Failed => {}
                            Some(case) => (case.outcome, case.message) = (Outcome::Failed, message),
                            None => tests.push(failed(suite, "", &message)),
                        }
                        continue;
                    }
                    _ => {}
                }
                depth += 1;
            }
            Event::End(tag) => {
                depth = depth.saturating_sub(1);
                match tag.local_name().as_ref() {
                    "testsuite" => _ = suites.pop(),
                    "testcase" => tests.extend(case.take()),
                    _ => {}
                }
            }
            Event::Eof if depth > 0 => return Err(Unreadable::Truncated),
            Event::Eof if !has_suite => return Err(Unreadable::Foreign),
            Event::Eof => return Ok(tests),
            _ => {}
        }
    }
}

fn test_case(tag: &BytesStart<'_>, suite: &str) -> Test {
    let name = attribute(tag, "name").unwrap_or_else(|| "(no name)".to_owned());
    let class = attribute(tag, "classname").filter(|class| *class != name);
    let is_run = attribute(tag, "status").is_none_or(|s| !matches!(&*s, "notrun" | "disabled"));
    let outcome = if is_run { Outcome::Passed } else { Outcome::Skipped };
    match (attribute(tag, "file"), class) {
        (Some(file), Some(class)) if class != file => {
            test(&file, &format!("{class} > {name}"), outcome)
        }
        (Some(suite), _) | (None, Some(suite)) => test(&suite, &name, outcome),
        (None, None) => test(&format!("{suite:.500}"), &name, outcome),
    }
}

/// Reads a failure to its end: its `message`, then its text up to the stack.
fn gist(tag: &BytesStart<'_>, reader: &mut quick_xml::Reader<&[u8]>) -> Result<String, Unreadable> {
    let mut body = String::new();
    loop {
        match reader.read_event()? {
            Event::Text(text) => body += &text,
            Event::CData(text) => body += &text,
            Event::GeneralRef(name) => match name.resolve_char_ref() {
                Ok(Some(character)) => body.push(character),
                _ => body += resolve_predefined_entity(&name).unwrap_or_default(),
            },
            Event::End(end) if end.name() == tag.name() => break,
            Event::Eof => return Err(Unreadable::Truncated),
            _ => {}
        }
    }
    let message = attribute(tag, "message").filter(|message| !body.contains(message.as_str()));
    let lines = body.trim().lines().take_while(|line| !line.trim_start().starts_with("at "));
    Ok(message.as_deref().into_iter().chain(lines).collect::<Vec<_>>().join("\n"))
}

fn attribute(tag: &BytesStart<'_>, name: &str) -> Option<String> {
    let found = tag.try_get_attribute(name).ok()??;
    let value = quick_xml::escape::unescape(&found.value).unwrap_or(found.value.as_ref().into());
    Some(value.trim().to_owned()).filter(|value| !value.is_empty())
}
