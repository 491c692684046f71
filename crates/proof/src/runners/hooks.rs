//! Puts the files that make runners report where a check's command finds them.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use crewbook_folder::pattern;

use super::go;
use crate::TestId;

/// Hidden, so that it outlives `rm -r $TMPDIR/*`. `setup.sh` names it too.
const FOLDER: &str = ".crewbook-report";

macro_rules! assets {
    ($($path:literal),* $(,)?) => { [$(($path, include_str!(concat!("../../assets/", $path)))),*] };
}

const ASSETS: &[(&str, &str)] = &assets![
    "setup.sh",
    "node/hook.cjs",
    "node/jest.cjs",
    "node/mocha.cjs",
    "node/node-test.cjs",
    "node/report.cjs",
    "node/vitest.cjs",
    "python/sitecustomize.py",
    "python/_crewbook/__init__.py",
    "python/_crewbook/for_pytest.py",
    "python/_crewbook/for_unittest.py",
    "python/_crewbook/report.py",
];
const SHIM: &str = include_str!("../../assets/shim.sh");

/// Returns the file that the hooks will append their events to.
pub(super) fn install(root: &Path, temp: &Path, only: &[TestId]) -> io::Result<File> {
    let folder = temp.join(FOLDER);
    fs::create_dir(&folder)?;
    let create = |path: &str, text: &str, mode| {
        let path = folder.join(path);
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        let mut file = OpenOptions::new().write(true).create_new(true).mode(mode).open(path)?;
        file.write_all(text.as_bytes())
    };
    for (path, text) in ASSETS {
        create(path, text, 0o600)?;
    }
    create("cargo/cargo", SHIM, 0o700)?;
    create("go/go", SHIM, 0o700)?;
    create("go/only", &go::selection(only), 0o600)?;
    let places: Vec<_> =
        only.iter().map(|id| (root.join(&id.suite).display().to_string(), &id.name)).collect();
    create("only.json", &serde_json::to_string(&places)?, 0o600)?;
    create("events", "", 0o600)?;
    File::open(folder.join("events"))
}

pub(super) fn script(command: &str) -> String {
    // A command that sets one of these afresh would drop the hook. It is mended only ahead of any
    // quotation, where the shell's reading is certain.
    let quote = command.find(['\'', '"', '`', '\\']).unwrap_or(command.len());
    let (plain, rest) = command.split_at(quote);
    let plain = pattern!(r"(?:^|[\s;&(])(PYTHONPATH|NODE_OPTIONS)=( )?").replace_all(
        plain,
        |found: &regex::Captures<'_>| match &found[1] {
            // An empty entry would stand for the current folder.
            _ if found.get(2).is_some() => found[0].to_owned(),
            "PYTHONPATH" => format!(r#"{}"$CREWBOOK_REPORT/python":"#, &found[0]),
            _ => format!(r#"{}"--require \"$CREWBOOK_REPORT/node/hook.cjs\" ""#, &found[0]),
        },
    );
    // On one line, so that the shell's messages count lines as the owner does.
    format!(r#". "$TMPDIR/{FOLDER}/setup.sh"; {plain}{rest}"#)
}
