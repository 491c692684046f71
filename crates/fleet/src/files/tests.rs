use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::{self, File, Permissions};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use crewbook_folder::Hash;
use crewbook_folder::git::Git;
use crewbook_workplace::Machine;
use jiff::{SignedDuration, Timestamp};
use tempfile::TempDir;

use super::ignoring::Rules;
use super::tree::{Entry, Index, PART_BYTES, encode};
use super::walk::Stat;
use super::{Replica, Sender, bring_home};
use crate::{Store, Unreachable};

/// Home and one machine, which share nothing but the store's folder.
struct Pair {
    top: TempDir,
    home: PathBuf,
    away: PathBuf,
    store: Store,
    sender: Sender,
    replica: Replica,
}

impl Pair {
    fn new() -> Self {
        let top = tempfile::tempdir().unwrap();
        let [home, away, seen] = ["home", "away", "seen"].map(|name| top.path().join(name));
        fs::create_dir(&home).unwrap();
        let store = shared(&top);
        let replica = Replica::open(shared(&top), away.clone(), seen);
        Self { sender: Sender::new(store.clone()), replica, store, home, away, top }
    }

    async fn send(&mut self) -> Hash {
        let tree = self.sender.send(&self.home, &[self.home.join("secret")]).await.unwrap();
        self.replica.become_(tree).await.unwrap();
        tree
    }

    async fn fetch(&mut self) {
        let changes = self.replica.changes().await.unwrap();
        for _ in 0..2 {
            bring_home(&self.store, changes, &self.home, |_| true).await.unwrap();
        }
    }

    fn objects(&self) -> Vec<PathBuf> {
        let objects = fs::read_dir(self.top.path().join("store/objects")).unwrap();
        objects.map(|object| object.unwrap().path()).collect()
    }

    /// Changes as no replica would make them. Every file holds `x`.
    async fn forge(&self, entries: &[(&str, Entry)]) -> Hash {
        let listed = Vec::from_iter(entries.iter().map(|(path, entry)| (OsStr::new(path), entry)));
        let mut page = encode(&listed).unwrap();
        page.extend(entries.iter().filter_map(|(_, entry)| entry.small().map(|_| b'x')));
        let pages = vec![self.store.put(page).await.unwrap()];
        let index = encode(&Index::First { pages, rules: Rules::default() }).unwrap();
        self.store.put(index).await.unwrap()
    }
}

fn machine(variables: &[(&str, &str)]) -> Machine {
    let variables = variables.iter().map(|(name, value)| (name.to_string(), value.to_string()));
    Machine::new(variables.collect(), "/nowhere".into(), "/nowhere".into()).unwrap()
}

fn shared(top: &TempDir) -> Store {
    Store::open(&format!("file://{}/store", top.path().display()), &machine(&[])).unwrap()
}

fn write(root: &Path, path: impl AsRef<Path>, content: impl AsRef<[u8]>) {
    let file = root.join(path);
    fs::create_dir_all(file.parent().unwrap()).unwrap();
    fs::write(file, content).unwrap();
}

fn git(root: &Path, line: &str) {
    let line = format!("-c user.name=A -c user.email=a@b -c protocol.file.allow=always {line}");
    Git::inherited(root).run(&Vec::from_iter(line.split(' '))).unwrap();
}

/// All that is in `root`, by a walk that shares nothing with the one under test.
fn picture(root: &Path) -> BTreeMap<PathBuf, (u32, Hash)> {
    let entries = ignore::WalkBuilder::new(root).standard_filters(false).build().skip(1);
    let describe = |path: PathBuf| {
        let content = match fs::read_link(&path) {
            Ok(target) => target.into_os_string().into_encoded_bytes(),
            Err(_) => fs::read(&path).unwrap_or_default(),
        };
        let mode = path.symlink_metadata().unwrap().mode();
        (path.strip_prefix(root).unwrap().to_owned(), (mode, Hash::of(content)))
    };
    entries.map(|entry| describe(entry.unwrap().into_path())).collect()
}

fn files(root: &Path) -> String {
    let files = picture(root).into_keys().filter(|path| !root.join(path).is_dir());
    Vec::from_iter(files.map(|path| path.display().to_string())).join(" ")
}

/// Few names, so that one thing often takes another's place.
fn edit_at_random(root: &Path, random: &mut fastrand::Rng) {
    let mut names: Vec<&[u8]> = vec![b"a", b"a.b", b"-x *\n\\", "é".as_bytes()];
    names.extend(cfg!(target_os = "linux").then_some(&b"\xff"[..]));
    for _ in 0..random.usize(..20) {
        let mut path = root.to_owned();
        for _ in 0..random.usize(1..4) {
            if !path.symlink_metadata().is_ok_and(|found| found.is_dir()) {
                let _ = fs::remove_file(&path);
                fs::create_dir(&path).unwrap();
            }
            path.push(OsStr::from_bytes(names[random.usize(..names.len())]));
        }
        let kind = random.u8(..7);
        if kind > 1 || path.is_symlink() {
            let _ = fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path));
        }
        let mode = Permissions::from_mode([0o700, 0o755, 0o775][random.usize(..3)]);
        let _ = match kind {
            0 => fs::set_permissions(&path, mode),
            1..=3 => {
                fs::write(&path, vec![random.u8(..); [0, 1, 16_384, 16_385][random.usize(..4)]])
            }
            4 => symlink(["a", "..", "/nowhere"][random.usize(..3)], &path),
            5 => fs::create_dir(&path),
            _ => Ok(()),
        };
    }
}

#[tokio::test]
async fn any_edits_on_either_side_give_equal_trees() {
    for seed in 0..25 {
        let (mut pair, mut random) = (Pair::new(), fastrand::Rng::with_seed(seed));
        for round in 0..4 {
            edit_at_random(&pair.home, &mut random);
            pair.send().await;
            assert_eq!(picture(&pair.away), picture(&pair.home), "seed {seed}, round {round}");
            edit_at_random(&pair.away, &mut random);
            pair.fetch().await;
            assert_eq!(picture(&pair.home), picture(&pair.away), "seed {seed}, round {round}");
            // As by a command that was cut off.
            edit_at_random(&pair.away, &mut random);
        }
    }
}

#[tokio::test]
async fn an_empty_git_folder_above_is_no_repository() {
    let mut pair = Pair::new();
    fs::create_dir(pair.top.path().join(".git")).unwrap();
    write(&pair.home, "a", "1");
    pair.send().await;
    assert_eq!(files(&pair.away), "a");
}

#[tokio::test]
async fn only_what_changed_is_stored() {
    let mut pair = Pair::new();
    (0..2000).for_each(|n| write(&pair.home, format!("{}/{n}", n % 40), n.to_string()));
    let mut large = vec![7; PART_BYTES as usize + 1];
    write(&pair.home, "large", &large);
    let (tree, before) = (pair.send().await, pair.objects().len());
    assert!(before < 100, "{before}");

    assert_eq!(Sender::new(shared(&pair.top)).send(&pair.home, &[]).await.unwrap(), tree);
    pair.fetch().await;
    assert_eq!(pair.objects().len(), before);
    write(&pair.home, "3/3", "new");
    pair.send().await;
    assert_eq!(pair.objects().len(), before + 2, "a page and the index");
    large.push(8);
    write(&pair.away, "large", &large);
    pair.fetch().await;
    assert_eq!(pair.objects().len(), before + 5, "the last part, a page and the index");
    assert_eq!(picture(&pair.home), picture(&pair.away));
}

#[tokio::test]
async fn a_rewrite_that_keeps_the_size_and_the_time_is_seen() {
    let mut pair = Pair::new();
    for digit in 0..10 {
        write(&pair.home, "a", digit.to_string());
        File::open(pair.home.join("a")).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
        // Now and then the file is old enough for its hash to be remembered.
        let stat = Stat::from(&pair.home.join("a").metadata().unwrap());
        while digit % 4 == 0 && !stat.is_settled(std::time::SystemTime::now()) {
            std::thread::yield_now();
        }
        pair.send().await;
        assert_eq!(picture(&pair.away), picture(&pair.home));
    }
}

#[tokio::test]
async fn what_git_tracks_is_sent_and_what_is_hidden_or_ignored_is_not() {
    let (mut pair, library) = (Pair::new(), tempfile::tempdir().unwrap());
    write(library.path(), "lib.log", "");
    ["init", "add -f .", "commit -m a"].iter().for_each(|line| git(library.path(), line));
    for path in ["out/kept", "out/built", "a.log", "secret/key", "own", "src/.env", "src/a"] {
        write(&pair.home, path, "");
    }
    write(&pair.home, ".gitignore", "out/\n*.log\n");
    let submodule = format!("submodule add {} lib", library.path().display());
    ["init", "add -f out/kept", &submodule].iter().for_each(|line| git(&pair.home, line));
    write(&pair.home, ".git/info/exclude", "own\n");

    let hidden = ["secret", "**/.env"].map(|path| pair.home.join(path));
    pair.replica.become_(pair.sender.send(&pair.home, &hidden).await.unwrap()).await.unwrap();
    assert_eq!(files(&pair.away), ".gitignore .gitmodules lib/lib.log out/kept src/a");

    ["out/kept", "out/built", "own"].iter().for_each(|path| write(&pair.away, path, "new"));
    pair.fetch().await;
    let sizes =
        ["out/kept", "out/built", "own"].map(|it| fs::read(pair.home.join(it)).unwrap().len());
    assert_eq!(sizes, [3, 0, 0]);

    fs::remove_file(pair.home.join("out/kept")).unwrap();
    pair.replica =
        Replica::open(shared(&pair.top), pair.away.clone(), pair.top.path().join("seen"));
    pair.send().await;
    assert_eq!(files(&pair.away.join("out")), "built");
}

#[tokio::test]
async fn a_project_inside_a_worktree_heeds_the_rules_above_it() {
    let mut pair = Pair::new();
    write(&pair.home, ".gitignore", "/app/out\n*.log\n");
    write(&pair.home, "app/kept.log", "");
    ["init", "add -f .", "commit -m a", "worktree add ../tree"]
        .iter()
        .for_each(|it| git(&pair.home, it));
    pair.home = pair.top.path().join("tree/app");
    ["out/a", "src/out", "new.log"].iter().for_each(|path| write(&pair.home, path, ""));
    pair.send().await;
    assert_eq!(files(&pair.away), "kept.log src/out");

    git(&pair.home, "add -f new.log");
    pair.send().await;
    assert_eq!(files(&pair.away), "kept.log new.log src/out");
    write(&pair.away, "out/b", "");
    pair.fetch().await;
    assert_eq!(files(&pair.home.join("out")), "a");
}

#[tokio::test]
async fn build_output_outlasts_a_command_that_was_cut_off() {
    let mut pair = Pair::new();
    write(&pair.home, ".gitignore", "out\n");
    pair.send().await;
    for path in ["out/a", "old/out/a", "old/stray", "node_modules/a", "stray"] {
        write(&pair.away, path, "");
    }
    write(&pair.away, "env/.gitignore", "*");
    write(&pair.away, ".gitignore", "stray\n");
    File::create(pair.away.join("huge")).unwrap().set_len(3 << 30).unwrap();
    let refusal = pair.replica.changes().await.unwrap_err().message;
    assert!(refusal.contains("huge") && refusal.contains("2 GiB"), "{refusal}");

    pair.send().await;
    assert_eq!(files(&pair.away), ".gitignore env/.gitignore node_modules/a old/out/a out/a");
    pair.fetch().await;
    assert_eq!(picture(&pair.home).len(), 1);
}

#[tokio::test]
async fn a_whole_folder_ignores_nothing_and_its_links_stay_within_it() {
    let mut pair = Pair::new();
    write(&pair.home, ".gitignore", "*");
    symlink(pair.home.join(".gitignore"), pair.home.join("link")).unwrap();
    pair.replica =
        Replica::whole(shared(&pair.top), pair.away.clone(), pair.top.path().join("seen"));
    pair.replica.become_(pair.sender.send_all(&pair.home).await.unwrap()).await.unwrap();
    assert_eq!(fs::read_link(pair.away.join("link")).unwrap(), pair.away.join(".gitignore"));
    write(&pair.away, "node_modules/a", "");
    pair.fetch().await;
    assert_eq!(files(&pair.home), ".gitignore link node_modules/a");
}

#[tokio::test]
async fn a_refused_change_is_named_and_nothing_is_written() {
    let (pair, outside) = (Pair::new(), tempfile::tempdir().unwrap());
    write(outside.path(), "theirs", "");
    write(&pair.home, "full/unsent", "");
    symlink(outside.path(), pair.home.join("door")).unwrap();
    let sized = |mode, size, parts| Entry::File { mode, size, parts };
    let file = || sized(0o644, 1, vec![Hash::of("x")]);
    let link = Entry::Link { target: outside.path().into(), is_from_root: false };
    let (absolute, long) = (format!("{}/new", outside.path().display()), "n".repeat(256));
    let short = pair.store.put(b"short".to_vec()).await.unwrap();
    let paths = ["../new", "a/../../new", &absolute, "a//b", "a\0", &long, "door/new", "governed"];
    let gits = [".git/config", "a/.GiT/config", ".g\u{200c}it"];
    let mut cases =
        Vec::from_iter(paths.into_iter().chain(gits).map(|it| (it, vec![(it, file())])));
    cases.extend([
        ("door/theirs", vec![("door/theirs", Entry::Gone)]),
        ("new/a", vec![("new", link), ("new/a", file())]),
        ("governed", vec![("governed/a", file())]),
        ("full/unsent", vec![("full", file())]),
        ("twice", vec![("twice", file()), ("twice", file())]),
        ("setuid", vec![("setuid", sized(0o4755, 0, vec![]))]),
        ("false", vec![("false", sized(0o644, 1, vec![Hash::of("y")]))]),
        ("short", vec![("short", sized(0o644, 20_000, vec![short]))]),
        ("huge", vec![("huge", sized(0o644, 1024 * PART_BYTES, vec![short; 1024]))]),
    ]);
    let before = (picture(&pair.home), picture(outside.path()));
    for (named, mut entries) in cases {
        entries.insert(0, ("!harmless", file()));
        let may_write = |path: &Path| path != pair.home.join("governed");
        let outcome =
            bring_home(&pair.store, pair.forge(&entries).await, &pair.home, may_write).await;
        let message = outcome.unwrap_err().message;
        assert!(message.starts_with(&format!("{:?}", OsStr::new(named))), "{message}");
        assert_eq!((picture(&pair.home), picture(outside.path())), before, "{named}");
    }
}

#[tokio::test]
async fn a_damaged_object_is_refused_in_the_store_and_replaced_in_a_cache() {
    let mut pair = Pair::new();
    let large = [1; 20_000];
    write(&pair.home, "a", large);
    pair.send().await;
    write(pair.top.path(), format!("seen/{}", Hash::of(large)), "damaged");
    fs::remove_file(pair.away.join("a")).unwrap();
    pair.send().await;
    assert_eq!(picture(&pair.away), picture(&pair.home));

    write(&pair.away, "b", "");
    write(&pair.away, "c", large);
    let changes = pair.replica.changes().await.unwrap();
    write(pair.top.path(), format!("store/objects/{}", Hash::of(large)), [2; 20_000]);
    let error = bring_home(&pair.store, changes, &pair.home, |_| true).await.unwrap_err();
    assert!(error.message.contains("does not match its hash"), "{error}");
    assert_eq!(files(&pair.home), "a");
}

#[tokio::test]
async fn what_was_swept_is_stored_again_and_what_is_in_use_is_spared() {
    let mut pair = Pair::new();
    write(&pair.home, "a", [1; 20_000]);
    pair.send().await;
    write(&pair.away, "b", [2; 20_000]);
    pair.replica.changes().await.unwrap();
    write(pair.top.path(), "store/objects/not-ours", "");
    let (sweeper, hours) = (shared(&pair.top), SignedDuration::from_hours);
    assert_eq!(sweeper.sweep(Timestamp::now() + hours(1)).await.unwrap().objects, 6);
    assert_eq!(pair.objects().len(), 1);

    let tree = pair.sender.send(&pair.home, &[]).await.unwrap();
    assert!(sweeper.get(tree).await.is_ok() && sweeper.get(Hash::of([1; 20_000])).await.is_ok());
    pair.fetch().await;
    assert_eq!(files(&pair.home), "a b");

    let tree = pair.send().await;
    for object in pair.objects() {
        File::open(object).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    }
    Sender::new(shared(&pair.top)).send(&pair.home, &[]).await.unwrap();
    assert!(sweeper.sweep(Timestamp::now() - hours(48)).await.unwrap().objects > 0);
    let fresh = pair.top.path().join("fresh");
    Replica::open(sweeper, fresh.clone(), pair.top.path().join("empty"))
        .become_(tree)
        .await
        .unwrap();
    assert_eq!(files(&fresh), "a b");
}

#[tokio::test]
async fn a_store_that_cannot_be_used_says_why() {
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let endpoint = format!("http://{closed}");
    let all = [
        ("AWS_ENDPOINT_URL", endpoint.as_str()),
        ("AWS_ACCESS_KEY_ID", "dummy"),
        ("AWS_SECRET_ACCESS_KEY", "dummy"),
    ];
    let why = |url, variables| Store::open(url, &machine(variables)).err().unwrap().message;
    assert_eq!(why("s3://bucket", &all[..2]), "there are no keys for the store");
    assert_eq!(why("/a/folder", &all), "`/a/folder` is not the address of a store");

    let error = Store::open("s3://bucket/a", &machine(&all)).unwrap().check().await.unwrap_err();
    assert!(matches!(error.cause.unwrap().downcast_ref(), Some(Unreachable::Store)));
}

#[tokio::test]
async fn a_replica_that_moves_on_without_a_walk_still_holds_just_the_tree() {
    let mut pair = Pair::new();
    write(&pair.home, "src/kept", "1");
    let tree = pair.send().await;
    for (path, text) in [("src/kept", "2"), ("src/new", "3"), ("src/.gitignore", "hidden")] {
        write(&pair.away, path, text);
        write(&pair.away, "src/hidden", "4");
        pair.replica.changes().await.unwrap();
        pair.replica.move_on(tree).await.unwrap();
        assert_eq!(picture(&pair.away), picture(&pair.home), "{path}");
    }
    pair.replica.changes().await.unwrap();
    fs::rename(&pair.away, pair.top.path().join("gone")).unwrap();
    pair.replica.move_on(tree).await.unwrap();
    assert_eq!(picture(&pair.away), picture(&pair.home));
}
