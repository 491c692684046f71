//! Which files git's `HEAD` holds byte for byte, found without reading them.
//!
//! The index says from which state of a file git made each object. That is not enough: git may have
//! converted the file on the way. Line ends change the size, which is compared. Files with a filter,
//! an encoding or `ident` are not vouched for, and neither is anything that is not understood.

use std::str::FromStr;
use std::thread;

use super::{ObjectId, Stat, nanos};
use crate::git::Git;
use crate::{Project, RelPath};

const UNCONVERTED: &str = ":(attr:!filter !working-tree-encoding !ident)";

/// The commit that is checked out. What it reaches is safe from `git gc`, unlike what is only staged.
pub(super) struct Head {
    git: Git,
    pub(super) commit: ObjectId,
    /// When the index was written.
    indexed: Option<i64>,
}

/// The files of a commit, in order of path.
#[derive(Default)]
pub(super) struct Committed(Vec<Entry>);

pub(super) struct Entry {
    path: Box<[u8]>,
    pub(super) id: ObjectId,
    size: u64,
    /// The state in which the file has exactly this content.
    stat: Option<Stat>,
}

impl Head {
    pub(super) fn of(project: &Project) -> Option<Self> {
        project.root().ancestors().find(|folder| folder.join(".git").exists())?;
        let git = Git::inherited(project.root()).for_stored_objects();
        let said = git.run(&["rev-parse", "HEAD", "--git-path", "index"]).ok()?;
        let (commit, index) = said.split_once('\n')?;
        let indexed = Stat::at(&project.path(index)).map(|index| index.modified);
        Some(Self { git, commit: ObjectId::from_hex(commit.as_bytes())?, indexed })
    }

    /// Empty if git cannot tell.
    pub(super) fn files(&self) -> Committed {
        let list = |arguments: &[&str]| self.git.bytes(arguments).unwrap_or_default();
        let (tree, index) = thread::scope(|scope| {
            let index = thread::Builder::new().spawn_scoped(scope, || {
                list(&["ls-files", "-z", "--stage", "--debug", "--", UNCONVERTED])
            });
            let tree = list(&["ls-tree", "-r", "-l", "-z", &self.commit.to_string()]);
            let tree = Vec::from_iter(tree.split(|byte| *byte == 0).filter_map(tree_entry));
            (tree, index.ok().and_then(|index| index.join().ok()).unwrap_or_default())
        });
        let mut committed = Committed(tree);
        let (mut entries, mut rest) = (committed.0.iter_mut().peekable(), index.as_slice());
        while let Some((path, id, stat)) = index_entry(&mut rest) {
            while entries.next_if(|entry| *entry.path < *path).is_some() {}
            if let Some(entry) = entries.next_if(|entry| *entry.path == *path)
                && (entry.id, entry.size) == (id, stat.size)
                && self.indexed.is_some_and(|indexed| stat.was_settled_at(indexed))
            {
                entry.stat = Some(stat);
            }
        }
        committed
    }
}

impl Committed {
    pub(super) fn get(&self, path: &RelPath) -> Option<&Entry> {
        let at = self.0.binary_search_by(|entry| (*entry.path).cmp(path.as_str().as_bytes()));
        self.0.get(at.ok()?)
    }

    /// As [`Self::get`], and quicker, for paths that come in order.
    pub(super) fn in_order<'a>(&'a self) -> impl FnMut(&RelPath) -> Option<&'a Entry> {
        let mut entries = self.0.iter().peekable();
        move |path| {
            let path = path.as_str().as_bytes();
            while entries.next_if(|entry| *entry.path < *path).is_some() {}
            entries.next_if(|entry| *entry.path == *path)
        }
    }
}

impl Entry {
    /// Whether a file in this state has exactly this content. The index has 32 bits of an inode.
    pub(super) fn vouches_for(&self, stat: Stat) -> bool {
        self.stat == Some(Stat { inode: stat.inode & u64::from(u32::MAX), ..stat })
    }
}

/// `MODE blob ID SIZE\tPATH`. An object that a partial clone lacks has no number for its size.
fn tree_entry(mut line: &[u8]) -> Option<Entry> {
    line = line.strip_prefix(b"100")?;
    until(&mut line, b' ')?;
    line = line.strip_prefix(b"blob ")?;
    let id = ObjectId::from_hex(until(&mut line, b' ')?)?;
    let size = field(&mut line, "", b'\t')?;
    Some(Entry { path: line.into(), id, size, stat: None })
}

/// `MODE ID STAGE\tPATH\0`, and five lines of labelled numbers. Git does not promise that form. If
/// it changes, files are read and compared, which is only slower.
fn index_entry<'a>(rest: &mut &'a [u8]) -> Option<(&'a [u8], ObjectId, Stat)> {
    until(rest, b' ')?;
    let id = ObjectId::from_hex(until(rest, b' ')?)?;
    until(rest, b'\t')?;
    let path = until(rest, 0)?;
    let changed = nanos(field(rest, "  ctime: ", b':')?, field(rest, "", b'\n')?);
    let modified = nanos(field(rest, "  mtime: ", b':')?, field(rest, "", b'\n')?);
    until(rest, b'\t')?;
    let inode = field(rest, "ino: ", b'\n')?;
    until(rest, b'\n')?;
    let size = field(rest, "  size: ", b'\t')?;
    until(rest, b'\n')?;
    Some((path, id, Stat { size, inode, modified, changed }))
}

/// Takes what comes before `end`, and drops that.
fn until<'a>(rest: &mut &'a [u8], end: u8) -> Option<&'a [u8]> {
    let (taken, left) = rest.split_at(rest.iter().position(|byte| *byte == end)?);
    *rest = &left[1..];
    Some(taken)
}

/// Takes a label, and the number from there to `end`.
fn field<N: FromStr>(rest: &mut &[u8], label: &str, end: u8) -> Option<N> {
    *rest = rest.strip_prefix(label.as_bytes())?.trim_ascii_start();
    str::from_utf8(until(rest, end)?).ok()?.parse().ok()
}
