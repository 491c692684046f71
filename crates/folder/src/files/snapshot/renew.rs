//! The snapshot before a command. Whatever it takes over from the last one must still be there.

use std::collections::HashSet;
use std::thread;

use rayon::prelude::*;

use super::committed::{Committed, Head};
use super::copying::Copier;
use super::walk::{Found, Tracked, Walk};
use super::{Kept, ObjectId, Room, Seen, Snapshot, Stat, now};
use crate::change::Version;
use crate::{Hash, Project, RelPath, Result, blobs};

/// With this much to copy, git is asked what it holds although `HEAD` has not moved.
const WORTH_ASKING_BYTES: u64 = 4 << 20;
/// Having looked for this many copies, it is quicker to save the snapshot than to look again.
const WORTH_SAVING: usize = 1000;

impl Snapshot {
    /// The project as it is now, and whether that is worth saving in place of `self`.
    pub(super) fn renew(&self, project: &Project, room: Room) -> Result<(Self, bool)> {
        let began = now();
        let ask_git = || {
            let head = Head::of(project)?;
            let files = (Some(head.commit) != self.commit).then(|| head.files());
            Some((head, files))
        };
        let ((found, outline), git) = thread::scope(|scope| {
            let git = thread::Builder::new().spawn_scoped(scope, ask_git);
            let tracked = Tracked::now(project, &self.outline.tracked);
            let walked = Walk { project, tracked, before: None }.run();
            (walked, git.ok().and_then(|git| git.join().ok()?))
        });
        let commit = git.as_ref().map(|(head, _)| head.commit);

        let still_serves = |kept, file: &Found| match kept {
            Kept::As(Version::Unkept { .. }, _) => file.is_never_kept(),
            Kept::As(Version::File { .. }, id) => {
                id.is_some() && ObjectId::is_sha256(id) == ObjectId::is_sha256(commit)
            }
            Kept::As(Version::Link { .. }, _) | Kept::InGit(_) => true,
            Kept::Wanted => !file.is_never_kept(),
        };
        let (mut files, fresh) = self.carry_over(found, still_serves);
        let looked_for = self.want_missing_copies(project, &mut files);
        let wanted = files.iter().filter(|seen| seen.kept == Kept::Wanted);
        let is_much = wanted.map(Room::taken_by).sum::<u64>() > WORTH_ASKING_BYTES;
        let committed = match git {
            Some((head, files)) => files.or_else(|| is_much.then(|| head.files())),
            None => Some(Committed::default()),
        };
        if let Some(committed) = &committed {
            rest_on_git(&mut files, committed);
        }
        self.forget_hidden(project, &mut files);

        let was_left_out = |at: &usize| {
            fresh.binary_search(at).is_err()
                && self.find(&files[*at].path).is_some_and(|seen| seen.kept == Kept::Wanted)
        };
        let wanted = (0..files.len()).filter(|at| files[*at].kept == Kept::Wanted);
        let (left_out, due): (Vec<usize>, Vec<usize>) = wanted.partition(was_left_out);
        let in_git = |path: &RelPath| Some(committed.as_ref()?.get(path)?.id);
        Copier { project, commit, in_git: &in_git, room }.copy(&mut files, &due, &left_out)?;

        let is_news = !fresh.is_empty()
            || self.began == 0
            || looked_for > WORTH_SAVING
            || (self.commit, &self.outline, &self.files) != (commit, &outline, &files);
        Ok((Self { began, files, outline, commit, ..Self::default() }, is_news))
    }

    /// The owner may delete blobs at any time. Gives the number that had to be looked for: nothing
    /// has left a folder of blobs that is as it was when `self` was taken.
    fn want_missing_copies(&self, project: &Project, files: &mut [Seen]) -> usize {
        let is_as_it_was = |folder: &std::path::Path| {
            Stat::at(folder).is_some_and(|stat| stat.was_settled_at(self.began))
        };
        let is_same_store = is_as_it_was(&blobs::top(project));
        let untouched = Vec::from_iter(
            (0..=u8::MAX).map(|first| is_same_store && is_as_it_was(&blobs::shelf(project, first))),
        );
        let look = |seen: &mut Seen| {
            let blob = seen.blob().filter(|blob| !untouched[usize::from(blob.first_byte())])?;
            if !blobs::has(project, blob, seen.stat.size) {
                seen.kept = Kept::Wanted;
            }
            Some(())
        };
        files.par_iter_mut().filter_map(look).count()
    }

    /// A hidden file gets no copy, and loses the one that it got before it was hidden.
    fn forget_hidden(&self, project: &Project, files: &mut [Seen]) {
        let forget = |seen: &mut Seen| {
            let is_copied = matches!(seen.kept, Kept::Wanted | Kept::As(Version::File { .. }, _));
            if !is_copied || !project.hides(&seen.path) {
                return None;
            }
            seen.kept = Kept::As(seen.stat.unkept(), None);
            self.find(&seen.path).filter(|earlier| earlier.stat.size > 0)?.blob()
        };
        let mut exposed: HashSet<Hash> = files.par_iter_mut().filter_map(forget).collect();
        if !exposed.is_empty() {
            files.iter().filter_map(Seen::blob).for_each(|shared| _ = exposed.remove(&shared));
            exposed.into_iter().for_each(|blob| blobs::remove(project, blob));
        }
    }
}

/// Leaves to git what the commit holds, and takes back what it no longer does.
fn rest_on_git(files: &mut [Seen], committed: &Committed) {
    let mut entry_of = committed.in_order();
    for seen in files {
        let entry = entry_of(&seen.path).filter(|entry| match seen.kept {
            Kept::Wanted => entry.vouches_for(seen.stat),
            _ => seen.id() == Some(entry.id),
        });
        match entry.filter(|_| seen.may_rest_on_git()) {
            Some(entry) => seen.kept = Kept::InGit(entry.id),
            None if seen.in_git().is_some() => seen.kept = Kept::Wanted,
            None => {}
        }
    }
}
