//! What a test needs of the machine, and what it says when that is missing.

use std::io::Write;
use std::path::{Path, PathBuf};

pub(crate) fn on_path(program: &str) -> bool {
    std::env::split_paths(&std::env::var_os("PATH").unwrap())
        .any(|folder| folder.join(program).is_file())
}

/// Says that a test is skipped for lack of something. CI allows no such skip.
pub(crate) fn have(what: &str, present: bool) -> bool {
    if !present {
        assert!(std::env::var_os("CREWBOOK_TEST_NO_SKIP").is_none(), "this test needs {what}");
        skipped(what);
    }
    present
}

/// Written past the test harness, which would hide it.
pub(crate) fn skipped(what: &str) {
    let test = std::thread::current().name().unwrap_or("a test").to_owned();
    let _ = writeln!(std::io::stderr(), "SKIPPED {test}: it needs {what}");
}

/// A folder of public files, which are not part of this repository.
pub(crate) fn corpus(name: &str) -> Option<PathBuf> {
    let folder =
        std::env::var_os("CREWBOOK_TEST_CORPUS").map(|corpus| Path::new(&corpus).join(name));
    if folder.is_none() {
        skipped(&format!("public {name}, in CREWBOOK_TEST_CORPUS"));
    }
    folder
}
