use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Command;
use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use tempfile::TempDir;

use super::*;
use crate::blobs;

const COMMIT: &str = "git init -q; git add -A; git commit -qm work";
const PLENTY: Room = Room { bytes: u64::MAX, copies: u64::MAX, listed: usize::MAX, clones: false };

struct World {
    project: Project,
    owner: Owner,
    folder: TempDir,
}

impl World {
    fn after(script: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        fs::create_dir(folder.path().join("project")).unwrap();
        let project = Project::at(&folder.path().join("project")).unwrap();
        let world = Self { project, owner: Owner::open(folder.path()).unwrap(), folder };
        world.run(script);
        world
    }

    /// `settle` waits out a tick of the disk's clock, so that times can be relied on.
    fn run(&self, script: &str) {
        fs::write(self.folder.path().join("ignore"), "/crew\n").unwrap();
        let script = format!(
            "git() {{ command git -c user.name=a -c user.email=a@example.com \
                      -c core.excludesFile=$HOME/ignore \"$@\"; }}; settle() {{ sleep 0.03; }}
             {script}"
        );
        let mut shell = Command::new("sh");
        shell.env_clear().env("PATH", env!("PATH")).env("HOME", self.folder.path());
        let ran = shell.args(["-ec", &script]).current_dir(self.project.root()).output().unwrap();
        assert!(ran.status.success(), "{script}: {}", String::from_utf8_lossy(&ran.stderr));
        std::thread::sleep(Duration::from_millis(30));
    }

    fn take(&self) -> Snapshot {
        Snapshot::take(&self.project, &self.owner).unwrap()
    }

    fn changes_since(&self, before: &Snapshot) -> Vec<Change> {
        before.changes_to(&before.after(&self.project).unwrap())
    }

    fn is_copied(&self, content: &str) -> bool {
        blobs::get(&self.project, Hash::of(content)).is_some()
    }

    /// Runs `script` as a command, and gives what `path` held before it, as undo would find that.
    fn former(&self, path: &str, script: &str) -> Option<Vec<u8>> {
        let before = self.take();
        self.run(script);
        let changes = self.changes_since(&before);
        let change = changes.iter().find(|change| change.path.as_str() == path).unwrap();
        change.before?.bytes(&self.project)
    }
}

fn paths(changes: &[Change]) -> Vec<&str> {
    changes.iter().map(|change| change.path.as_str()).collect()
}

#[test]
fn changes_are_seen_and_reversed() {
    let dir = tempfile::tempdir().unwrap();
    let project = Project::at(dir.path()).unwrap();
    let write = |path: &str, text: &str| {
        crate::files::project::create_parent(&project.path(path)).unwrap();
        fs::write(project.path(path), text).unwrap();
    };
    write(".gitignore", "/build\n.env\nCLAUDE.local.md\n");
    write("sub/.gitignore", "/out\n");
    write("sub/lib/x", "one");
    for path in ["same-size", "gone", "run.sh", ".env", "build/x", "sub/out/x", "vendor/.git/index"]
    {
        write(path, "one\r\n");
    }
    let before = Snapshot::take(&project, &Owner::open(&project.local("owner")).unwrap()).unwrap();

    for path in ["same-size", ".env", "build/x", "sub/out/x", "sub/CLAUDE.local.md"] {
        write(path, "two\r\n");
    }
    write("vendor/.git/index", "two");
    write("vendor/.git/hooks/pre-commit", "two");
    fs::remove_file(project.path("gone")).unwrap();
    fs::set_permissions(project.path("run.sh"), Permissions::from_mode(0o755)).unwrap();
    symlink("run.sh", project.path("link")).unwrap();
    let changes = before.changes_to(&before.after(&project).unwrap());

    let seen: Vec<String> = changes.iter().map(|c| format!("{} {}", c.verb(), c.path)).collect();
    assert_eq!(
        seen,
        [
            "modified .env",
            "deleted gone",
            "created link",
            "modified run.sh",
            "modified same-size",
            "created sub/CLAUDE.local.md",
            "created vendor/.git/hooks/pre-commit",
        ]
    );
    for change in &changes[1..] {
        change.reversed().apply(&project).unwrap();
    }
    assert_eq!(before.changes_to(&before.after(&project).unwrap()), changes[..1]);

    // New rules neither hide a change, nor make an old file look new.
    write("sub/.gitignore", "lib/");
    write("sub/lib/x", "two");
    fs::set_permissions(project.path("sub/lib"), Permissions::from_mode(0o300)).unwrap();
    fs::remove_dir_all(project.path("build")).unwrap();
    let changes = before.changes_to(&before.after(&project).unwrap());
    assert_eq!(
        Vec::from_iter(changes.iter().map(|c| c.path.as_str())),
        [".env", "build", "sub/.gitignore", "sub/lib/x"]
    );
}

#[test]
fn what_git_holds_is_copied_only_when_it_changes() {
    for format in ["sha1", "sha256"] {
        let world = World::after(&format!(
            "git init -q --object-format={format}; mkdir d; echo a > a; echo b > 'd/é\tb'; echo c > c
             echo rule > AGENTS.md; settle; {COMMIT}; touch c; echo staged > s; git add s"
        ));
        let before = world.take();
        let copied = ["a\n", "b\n", "c\n", "rule\n", "staged\n"].map(|text| world.is_copied(text));
        assert_eq!(copied, [false, false, false, true, true]);

        world.run("rm -r d; chmod +x a; touch c");
        let changes = world.changes_since(&before);
        assert_eq!(paths(&changes), ["a", "d/é\tb"]);
        world.run("rm -rf .git");
        changes.iter().for_each(|change| change.reversed().apply(&world.project).unwrap());
        world.run("test ! -x a; grep -x a a; grep -x b d/*");
    }
}

#[test]
fn the_index_vouches_for_a_file_that_is_never_read() {
    let world = World::after(&format!("mkdir d; echo a > d/a; echo b > d/b; settle; {COMMIT}"));
    world.run("git update-index --index-version 4 --split-index; echo B > d/b");
    let inner = Project::at(&world.project.path("d")).unwrap();
    let committed = committed::Head::of(&inner).unwrap().files();
    let is_vouched = |name: &str| {
        let entry = committed.get(&RelPath::trusted(name)).unwrap();
        entry.vouches_for(Stat::at(&inner.path(name)).unwrap())
    };
    assert_eq!(["a", "b"].map(is_vouched), [true, false]);
}

#[test]
fn a_file_that_git_holds_in_another_form_keeps_its_own_bytes() {
    let rot13 = "git config filter.rot.clean 'tr a-z n-za-m'; echo 'f filter=rot' > .gitattributes";
    for (setting, content, later) in [
        ("git config core.autocrlf true", "a\r\nb\r\n", ""),
        ("git config core.autocrlf input", "a\r\nb\n", "git config core.autocrlf false"),
        ("echo '* text=auto' > .gitattributes", "a\r\nb\r\n", ""),
        ("echo 'f ident' > .gitattributes", "$Id: 1 $\n", ""),
        (rot13, "the same size\n", ""),
        ("", "old\n", "git update-index --assume-unchanged f; echo new > f"),
        ("", "old\n", "echo new > f; settle; git add f"),
    ] {
        let world = World::after(&format!("git init -q\n{setting}"));
        fs::write(world.project.path("f"), content).unwrap();
        world.run(&format!("settle; {COMMIT}\n{later}"));
        let bytes = fs::read(world.project.path("f")).ok();
        assert_eq!(world.former("f", "rm f"), bytes, "{setting} {later}");
    }
}

#[test]
fn a_file_is_copied_once_git_may_let_go_of_it() {
    let prune = "git reflog expire --expire=now --all; git gc -q --prune=now";
    let amend = format!("git rm -q --cached f; git commit -q --amend --allow-empty -m b; {prune}");
    for owners_step in ["rm -rf .git", &amend] {
        let world = World::after(&format!("echo precious > f; settle; {COMMIT}"));
        world.take();
        world.run(owners_step);
        assert_eq!(world.former("f", "rm f").unwrap(), b"precious\n");
    }
}

#[test]
fn pinned_objects_outlast_a_command_that_removes_the_repository() {
    for packing in ["", "git gc -q"] {
        let world = World::after(&format!("echo precious > f; settle; {COMMIT}\n{packing}"));
        world.take().pin(&world.project);
        assert_eq!(world.former("f", "rm -rf .git f").unwrap(), b"precious\n");
    }
    let unpinned = World::after(&format!("echo precious > f; settle; {COMMIT}"));
    assert_eq!(unpinned.former("f", "rm -rf .git f"), None);
}

#[test]
fn the_digest_does_not_depend_on_where_the_content_is() {
    let world = World::after("echo a > a; echo b > b; ln -s a link");
    let digest = |undone: &[Change]| world.take().digest(&world.project, undone);
    let copied = digest(&[]);
    world.run(COMMIT);
    let before = world.take();
    assert_eq!((digest(&[]), before.files.iter().filter_map(Seen::in_git).count()), (copied, 2));
    world.run("echo new > a; rm b; echo c > c");
    let changes = world.changes_since(&before);
    assert_ne!(digest(&[]), copied);
    assert_eq!(digest(&changes), copied);
}

#[test]
fn deleted_copies_are_made_again() {
    let blob = Hash::of("precious\n").to_string();
    let one = format!("rm crew/.local/blobs/{}/{}", &blob[..2], &blob[2..]);
    for deletion in ["rm -r crew/.local/blobs", &one] {
        let world = World::after("echo precious > f");
        world.take();
        // The last snapshot is now newer than every blob.
        world.run("settle; touch f");
        world.take();
        world.run(deletion);
        assert_eq!(world.former("f", "rm f").unwrap(), b"precious\n");
    }
}

#[test]
fn a_hidden_file_is_watched_and_has_no_copy() {
    let mut world =
        World::after(&format!("echo one > committed.key; settle; {COMMIT}; echo two > early.key"));
    world.take();
    assert!(world.is_copied("two\n"));
    world.project = world.project.hiding(|path| path.extension().is_some_and(|end| end == "key"));
    let before = world.take();
    world.run("echo three | tee committed.key early.key > new.key");
    assert_eq!(paths(&world.changes_since(&before)), ["committed.key", "early.key", "new.key"]);
    assert_eq!(["one\n", "two\n", "three\n"].map(|text| world.is_copied(text)), [false; 3]);
}

#[test]
fn without_room_the_rules_and_the_lightest_work_are_copied() {
    let world = World::after(
        "mkdir photos src; echo code > src/a; seq 9000 > AGENTS.md
         for n in 1 2 3; do seq $n 9000 | cat - AGENTS.md > photos/$n; done",
    );
    let take = |room| Snapshot::take_within(&world.project, &world.owner, room).unwrap();
    for room in [Room { bytes: 100_000, ..PLENTY }; 2] {
        let before = take(room);
        assert_eq!(before.shortage().unwrap().to_string(), "3 files (1 MB), mostly in photos/");
        assert_eq!(blobs::all(&world.project).count(), 2);
        assert_eq!(before.changes_to(&before.after_within(&world.project, room).unwrap()), []);
    }
    assert_eq!(take(PLENTY).shortage(), None);
    // A content that is there already takes no room.
    world.run("touch photos/*");
    assert_eq!(take(Room { bytes: 0, ..PLENTY }).shortage(), None);
}

#[test]
fn a_crowd_of_new_files_is_named_by_its_folder_until_that_is_ignored() {
    let world = World::after("mkdir out; echo old > out/old");
    let room = Room { copies: 10, listed: 10, ..PLENTY };
    let take = || Snapshot::take_within(&world.project, &world.owner, room).unwrap();
    let before = take();
    world.run("for n in $(seq 30); do echo $n > out/$n; done; rm out/old; touch new out/AGENTS.md");
    let changes = before.changes_to(&before.after_within(&world.project, room).unwrap());
    assert_eq!(paths(&changes), ["new", "out", "out/AGENTS.md", "out/old"]);
    assert_eq!((changes[1].after, world.is_copied("7\n")), (Some(Version::crowd()), false));

    assert_eq!(take().shortage().unwrap().folder.as_str(), "out");
    world.run("echo out > .gitignore");
    assert_eq!(take().shortage(), None);
}

#[test]
fn a_command_that_the_last_release_left_cut_off_is_judged() {
    let world = World::after("echo a > a; echo b > b");
    let Snapshot { began, files, outline, .. } = world.take();
    let stored = |seen: Seen| {
        let version = Version::capture(&world.project, &seen.path).unwrap().unwrap();
        (seen.path, seen.stat, version)
    };
    let stored: former::Stored = (began, files.into_iter().map(stored).collect(), outline);
    let bytes = postcard::to_stdvec(&stored).unwrap();
    world.owner.save(&world.project, former::FILE, &bytes).unwrap();
    fs::remove_file(world.project.local(FILE)).unwrap();
    world.run("touch a; rm b");
    let last = Snapshot::last(&world.project, &world.owner).unwrap();
    assert_eq!(paths(&world.changes_since(&last)), ["b"]);
    world.take();
    assert!(!world.project.local(former::FILE).exists());
}

fn steps() -> impl Strategy<Value = String> {
    let verbs = [
        "echo one > $f",
        "echo two > $f",
        "printf 'one\\r\\ntwo\\n' > $f",
        "rm -f $f",
        "chmod +x $f",
        "touch $f",
        "mv $f a",
        "git add $f",
        "git checkout -q $f",
        "settle; git add -A; git commit -qm work",
        "git config core.autocrlf input",
        "git reset -q --hard HEAD~",
        "rm -r crew/.local/blobs",
    ];
    let step = (prop::sample::select(verbs.to_vec()), prop::sample::select(vec!["a", "b", "c"]));
    let step = step.prop_map(|(verb, file)| format!("f={file}; {{ {verb}; }} || true\n"));
    prop::collection::vec(step, 0..6).prop_map(|steps| steps.concat())
}

proptest! {
    #![proptest_config(Config { cases: 12, rng_seed: RngSeed::Fixed(20), failure_persistence: None, ..Config::default() })]

    #[test]
    fn whatever_the_owner_did_with_git_a_command_is_reversed(history in prop::collection::vec(steps(), 1..4)) {
        let world = World::after(&format!("echo a > a; echo b > b; echo c > c; settle; {COMMIT}"));
        let files = || ["a", "b", "c"].map(|name| crate::change::Content::at(&world.project.path(name)));
        for owners_steps in history {
            world.take();
            world.run(&owners_steps);
            let (before, expected) = (world.take(), files());
            world.run("echo x >> a; rm -f b; echo x > c; chmod +x c");
            for change in world.changes_since(&before) {
                change.reversed().apply(&world.project).unwrap();
            }
            prop_assert_eq!(files(), expected);
        }
    }
}
