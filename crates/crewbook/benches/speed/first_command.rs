//! What the first command that can write costs in a large repository, in time and on the disk.

use std::fs;
use std::io::{BufWriter, Write};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::Stdio;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crate::lab::*;
use crate::{middle, row};

const FILES: usize = 200_000;
const ROUNDS: usize = 5;

pub(crate) fn measure() {
    let mut lab = Lab::new();
    let committed = commit_files(&lab);
    let (mut ours, mut theirs, mut stored) = (Vec::new(), Vec::new(), 0);
    for round in 0..ROUNDS {
        for records in ["crew/.local", "crew/.cache"] {
            let _ = fs::remove_dir_all(lab.path(records));
        }
        let start = Instant::now();
        lab.git(&["status", "--porcelain"]);
        theirs.push(start.elapsed());
        ours.push(first_command(&mut lab, &format!("src/0/m0/file{round}.rs")));
        stored = bytes_on_disk(&lab.path("crew"));
        lab.crewbook(&["undo"]).exits(0);
        assert_eq!(lab.git(&["status", "--porcelain", "src"]), "");
    }
    let what = "the first writing command, 200,000 committed files";
    row(what, middle(ours), "`git status`", middle(theirs), "ms");
    let megabytes = |bytes: u64| bytes as f64 / 1e6;
    row("what `crew/` then takes", megabytes(stored), "those files", megabytes(committed), "MB");
}

/// From the reply that asks for the command to the request that has its result.
fn first_command(lab: &mut Lab, file: &str) -> Duration {
    let arrivals = Arc::new(Mutex::new(Vec::new()));
    let (seen, command) = (Arc::clone(&arrivals), bash(&format!("echo more >> {file}")));
    lab.script(move |request| {
        seen.lock().unwrap().push(Instant::now());
        nth(request, std::slice::from_ref(&command))
    });
    lab.run_as("coder").exits(0).says(file);
    let arrivals = arrivals.lock().unwrap();
    arrivals[1] - arrivals[0]
}

/// Checks out a packed commit of files of about 4 KB, no two alike, and gives their size.
fn commit_files(lab: &Lab) -> u64 {
    lab.write(".gitignore", "/build/\n*.log\n*.o\n.DS_Store\n");
    lab.commit();
    let (branch, start) = (lab.git(&["symbolic-ref", "HEAD"]), lab.git(&["rev-parse", "HEAD"]));
    let mut import = lab.program("git");
    import.args(["-c", "core.compression=1", "fast-import", "--quiet"]).stdin(Stdio::piped());
    let mut import = import.spawn().unwrap();
    let (mut input, mut size) = (BufWriter::new(import.stdin.take().unwrap()), 0);
    writeln!(input, "commit {branch}\ncommitter a <a@example.com> 0 +0000\ndata 0\nfrom {start}")
        .unwrap();
    for number in 0..FILES {
        let path = format!("src/{}/m{}/file{number}.rs", number / 5000, number / 100);
        let content = format!("// This is a line of file number {number:06}\n").repeat(100);
        writeln!(input, "M 100644 inline {path}\ndata {}\n{content}", content.len()).unwrap();
        size += content.len() as u64;
    }
    drop(input);
    Ran::from(import).exits(0);
    lab.git(&["reset", "-q", "--hard"]);
    // Until the index is a second newer than the files, `git status` reads them and is slow.
    assert!(lab.program("sync").status().unwrap().success());
    std::thread::sleep(Duration::from_millis(1100));
    lab.git(&["status"]);
    size
}

fn bytes_on_disk(path: &Path) -> u64 {
    let inside = fs::read_dir(path).into_iter().flatten().flatten();
    path.symlink_metadata().unwrap().blocks() * 512
        + inside.map(|entry| bytes_on_disk(&entry.path())).sum::<u64>()
}
