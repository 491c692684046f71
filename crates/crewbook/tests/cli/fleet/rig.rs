//! The real servers, and machines that join them, all in a network that reaches nothing else.
//!
//! ```text
//! isolated(|| {
//!     let Some(mut lab) = Lab::confined() else { return };
//!     let mut rig = Rig::light(&mut lab);
//!     rig.join("one", 2);
//!     lab.write("crew/crew.toml", rig.settings());
//! });
//! ```

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, thread};

use tempfile::TempDir;

use crate::lab::*;

const INSIDE: &str = "CREWBOOK_TEST_ISOLATED";
/// Home's address on the bridge, where the servers listen.
const HUB: &str = "10.29.0.1";
const BUCKET: &str = "http://10.29.0.1:8333/crew";
const S3: [(&str, &str); 3] = [
    ("AWS_ACCESS_KEY_ID", "dummy"),
    ("AWS_SECRET_ACCESS_KEY", "dummy-secret"),
    ("AWS_ENDPOINT_URL", "http://10.29.0.1:8333"),
];

/// Runs the calling test again, with a network and a list of processes of its own. Whatever it
/// starts ends with it.
pub(crate) fn isolated(test: impl FnOnce()) {
    if is_isolated() {
        return test();
    }
    let Some(mut again) = this_program_isolated() else { return };
    let ran = again.args(["--exact", thread::current().name().unwrap()]).output().unwrap();
    let said = String::from_utf8_lossy(&[ran.stdout, ran.stderr].concat()).into_owned();
    assert!(ran.status.success() && said.contains("1 passed"), "{said}");
}

pub(crate) fn is_isolated() -> bool {
    env::var_os(INSIDE).is_some()
}

/// `None`, with a word on the skip, if this machine lacks the servers or the namespaces.
pub(crate) fn this_program_isolated() -> Option<Command> {
    let isolate = |program: &Path| {
        let mut unshare = Command::new("unshare");
        unshare.args((!rustix::process::geteuid().is_root()).then_some("--map-root-user"));
        unshare.args(["--net", "--pid", "--mount-proc", "--kill-child"]);
        // The shell stays, as the first process, to collect orphans.
        unshare.args(["sh", "-c", "ip link set lo up && \"$@\"; exit $?", "sh"]).arg(program);
        unshare.env(INSIDE, "1").env("PATH", path());
        unshare
    };
    let is_installed = env::var_os("CREWBOOK_TEST_FLEET").is_some();
    let can_isolate = || isolate(Path::new("true")).output().is_ok_and(|ran| ran.status.success());
    (have("`temporal` and `weed`, in CREWBOOK_TEST_FLEET", is_installed)
        && have("`ip` and network namespaces", can_isolate()))
    .then(|| isolate(&env::current_exe().unwrap()))
}

pub(crate) struct Rig {
    /// What `join` gives for `--temporal`, and `settings` too.
    pub(crate) temporal: String,
    pub(crate) store: String,
    /// What each machine is started with.
    pub(crate) variables: BTreeMap<&'static str, String>,
    machines: BTreeMap<String, Process>,
    /// The S3 server, and what keeps each machine's namespaces.
    helpers: Vec<Process>,
    server: Option<Process>,
    /// Home's folder, if machines are kept from it and from each other.
    hidden: Option<PathBuf>,
    dir: TempDir,
}

impl Rig {
    /// Temporal on loopback, and a folder as the store. No machine has joined yet.
    pub(crate) fn light(lab: &mut Lab) -> Self {
        let mut rig = Self::new(lab, "127.0.0.1");
        fs::create_dir(rig.path("store")).unwrap();
        rig.store = format!("file://{}", rig.path("store").display());
        rig.start_server();
        rig
    }

    /// Temporal and S3 on a bridge. Each machine gets a network and folders of its own.
    pub(crate) fn full(lab: &mut Lab) -> Self {
        let mut rig = Self::new(lab, HUB);
        shell(&format!(
            "ip link add name hub type bridge && ip address add {HUB}/24 dev hub && \
             ip link set dev hub up"
        ));
        rig.hidden = lab.home().parent().map(Path::to_owned);
        for variables in [&mut rig.variables, &mut lab.variables] {
            variables.extend(S3.map(|(name, value)| (name, value.to_owned())));
        }
        // Its parts talk through sockets with fixed names in /tmp, where two servers would mix.
        let mut weed = rig.program("weed", "mount -t tmpfs none /tmp");
        weed.args(["mini", "-webdav=false", "-admin.ui=false", "-s3.port.iceberg=0"]);
        weed.args([format!("-ip={HUB}"), format!("-dir={}", rig.path("weed").display())]);
        rig.helpers.push(rig.logged("weed", weed));
        rig.start_server();
        eventually("the bucket is made", || s3(&["-X", "PUT", BUCKET]).is_some());
        // SeaweedFS answers some seconds before it can keep an object.
        let probe = format!("{BUCKET}/probe");
        eventually("the store works", || s3(&["-X", "PUT", "-d", "probe", &probe]).is_some());
        rig.store = "s3://crew/fleet".to_owned();
        rig
    }

    fn new(lab: &Lab, host: &str) -> Self {
        assert!(is_isolated(), "a rig belongs inside `isolated`");
        Self {
            temporal: format!("http://{host}:7233"),
            store: String::new(),
            variables: [("PATH", lab.variables["PATH"].clone())].into(),
            machines: BTreeMap::new(),
            helpers: Vec::new(),
            server: None,
            hidden: None,
            // Not in /tmp, which the sandbox replaces.
            dir: tempfile::tempdir_in("/var/tmp").unwrap(),
        }
    }

    /// The table for `crew.toml`. More of its keys can follow.
    pub(crate) fn settings(&self) -> String {
        format!("[machines]\ntemporal = \"{}\"\nstore = \"{}\"\n", self.temporal, self.store)
    }

    /// Below it, each machine has a folder of its name. In a full rig, a machine sees its own
    /// folder in the place of the whole rig's.
    pub(crate) fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        self.dir.path().join(path)
    }

    /// It keeps its records in a file, so it can be killed and started again.
    pub(crate) fn start_server(&mut self) {
        let mut temporal = self.program("temporal", "true");
        temporal.args(["server", "start-dev", "--headless", "--ip", "0.0.0.0", "--db-filename"]);
        temporal.arg(self.path("temporal/records.db"));
        let server = self.logged("temporal", temporal);
        self.server = Some(self.once_it_says("Server:", "temporal", server));
    }

    pub(crate) fn kill_server(&mut self) {
        self.server = None;
    }

    pub(crate) fn join(&mut self, name: &str, slots: usize) {
        self.join_with(name, &["--slots", &slots.to_string()]);
    }

    /// Returns once the machine takes work.
    pub(crate) fn join_with(&mut self, name: &str, flags: &[&str]) {
        let command = self.joining(name, flags);
        let machine = self.once_it_says("joined", name, self.logged(name, command));
        self.machines.insert(name.to_owned(), machine);
    }

    /// The command that makes a machine of this name join.
    pub(crate) fn joining(&mut self, name: &str, flags: &[&str]) -> Command {
        for folder in ["home", "tmp"] {
            fs::create_dir_all(self.path(name).join(folder)).unwrap();
        }
        let (mut command, folder) = match self.hidden.clone() {
            None => (Command::new(BINARY), self.path(name)),
            Some(hidden) => {
                let mut enter = Command::new("nsenter");
                let target = self.wire(name, &hidden).to_string();
                enter.args(["--net", "--mount", "--target", &target, BINARY]);
                (enter, self.dir.path().to_owned())
            }
        };
        command.env_clear().envs(&self.variables).current_dir(self.path(name));
        command.env("HOME", folder.join("home")).env("TMPDIR", folder.join("tmp"));
        command.args(["machine", "join", "--temporal", &self.temporal, "--store", &self.store]);
        command.args(["--name", name]).args(flags);
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    /// Makes a machine's namespaces and its link to the bridge. Gives the process that keeps them.
    fn wire(&mut self, name: &str, hidden: &Path) -> u32 {
        let script = "mount -t tmpfs none \"$1\" && mount --bind \"$2\" \"$3\" && echo ready && \
                      exec sleep infinity";
        let mut unshare = Command::new("unshare");
        unshare.args(["--net", "--mount", "sh", "-c", script, "sh"]).current_dir("/");
        unshare.args([hidden, &self.path(name), self.dir.path()]).stdout(Stdio::piped());
        let mut keeper = Process(unshare.spawn().unwrap());
        let said = BufReader::new(keeper.0.stdout.take().unwrap()).lines().next();
        assert_eq!(said.unwrap().unwrap(), "ready");
        let (id, number) = (keeper.0.id(), self.helpers.len() + 1);
        self.helpers.push(keeper);
        shell(&format!(
            "ip link add name to-{name} type veth peer name eth0 netns {id} && \
             ip link set dev to-{name} master hub up && \
             nsenter --net --target {id} sh -c 'ip link set dev lo up && \
             ip address add 10.29.0.{number}/24 dev eth0 && ip link set dev eth0 up'"
        ));
        id
    }

    /// `kill -9`.
    pub(crate) fn kill(&mut self, name: &str) {
        self.machines.remove(name).unwrap();
    }

    /// Packets are lost, and neither end is told.
    pub(crate) fn cut(&self, name: &str) {
        shell(&format!("ip link set dev to-{name} nomaster"));
    }

    pub(crate) fn restore(&self, name: &str) {
        shell(&format!("ip link set dev to-{name} master hub"));
    }

    /// The machines on which a process has just these words as its command line.
    pub(crate) fn running(&self, words: &str) -> Vec<String> {
        let all = processes();
        let runs_it = |machine: &Process| {
            all.iter().filter(|(_, seen)| seen.words == words).any(|(id, _)| {
                std::iter::successors(Some(*id), |id| Some(all.get(id)?.parent))
                    .any(|id| id == machine.0.id())
            })
        };
        let machines = self.machines.iter().filter(|(_, machine)| runs_it(machine));
        machines.map(|(name, _)| name.clone()).collect()
    }

    /// Waits until nothing runs but the test, the servers and the idle machines.
    pub(crate) fn assert_no_process_is_left(&self) {
        let ours = self.machines.values().chain(&self.helpers).chain(&self.server);
        let ours: Vec<u32> = ours.map(|own| own.0.id()).chain([1, std::process::id()]).collect();
        let left = || processes().into_iter().filter(|(id, _)| !ours.contains(id));
        if !comes_to_hold(|| left().next().is_none()) {
            panic!("still running: {:?}", Vec::from_iter(left().map(|(_, seen)| seen.words)));
        }
    }

    /// What a machine or a server has printed.
    pub(crate) fn log(&self, name: &str) -> String {
        fs::read_to_string(self.path(format!("{name}.log"))).unwrap_or_default()
    }

    /// A server, with mounts of its own, which `before` may change.
    fn program(&self, name: &str, before: &str) -> Command {
        fs::create_dir_all(self.path(name)).unwrap();
        let folder = PathBuf::from(env::var_os("CREWBOOK_TEST_FLEET").unwrap());
        let mut command = Command::new("unshare");
        command.args(["--mount", "sh", "-c", &format!("{before} && exec \"$@\""), "sh"]);
        command.arg(folder.join(name));
        command.env_clear().envs(&self.variables).current_dir(self.path(name));
        command.env("HOME", self.path(name)).env("TMPDIR", self.path(name));
        command
    }

    fn logged(&self, name: &str, mut command: Command) -> Process {
        let log = File::create(self.path(format!("{name}.log"))).unwrap();
        Process(command.stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap())
    }

    fn once_it_says(&self, word: &str, name: &str, mut process: Process) -> Process {
        eventually(&format!("{name} says `{word}`"), || {
            assert!(process.0.try_wait().unwrap().is_none(), "{name} ended: {}", self.log(name));
            self.log(name).contains(word)
        });
        process
    }
}

impl Drop for Rig {
    #[expect(clippy::print_stderr, reason = "what the machines said explains a failure")]
    fn drop(&mut self) {
        if thread::panicking() {
            self.machines.keys().for_each(|name| eprintln!("{name} said:\n{}", self.log(name)));
        }
    }
}

/// Killed when it is dropped.
pub(crate) struct Process(pub(crate) Child);

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

/// As `wait_until`, for what takes longer to come about and costs more to ask.
#[track_caller]
pub(crate) fn eventually(what: &str, holds: impl FnMut() -> bool) {
    assert!(comes_to_hold(holds), "gave up waiting until {what}");
}

/// The limit only turns a hang into a failure.
fn comes_to_hold(mut holds: impl FnMut() -> bool) -> bool {
    let deadline = Instant::now() + Duration::from_secs(180);
    while !holds() {
        if Instant::now() > deadline {
            return false;
        }
        thread::sleep(Duration::from_millis(100));
    }
    true
}

/// The body of a full rig's answer to a signed request, if that succeeds.
fn s3(arguments: &[&str]) -> Option<String> {
    let mut curl = Command::new("curl");
    curl.args(["-qsf", "--noproxy", "*", "--aws-sigv4", "aws:amz:us-east-1:s3"]);
    curl.args(["-u", "dummy:dummy-secret", "-H", "x-amz-content-sha256: UNSIGNED-PAYLOAD"]);
    let ran = curl.args(arguments).output().unwrap();
    ran.status.success().then(|| String::from_utf8(ran.stdout).unwrap())
}

/// The size of each object in a full rig's bucket.
pub(crate) fn objects() -> BTreeMap<String, u64> {
    let mut found = BTreeMap::new();
    let mut last = String::new();
    loop {
        let page = s3(&[&format!("{BUCKET}?marker={}", last.replace('/', "%2F"))]).unwrap();
        for entry in page.split("<Contents>").skip(1) {
            let field = |tag| entry.split_once(tag).unwrap().1.split('<').next().unwrap();
            last = field("<Key>").to_owned();
            found.insert(last.clone(), field("<Size>").parse().unwrap());
        }
        if !page.contains("<IsTruncated>true") {
            return found;
        }
    }
}

struct Seen {
    parent: u32,
    words: String,
}

/// Those that live, of the test's own list.
fn processes() -> BTreeMap<u32, Seen> {
    let seen = |entry: fs::DirEntry| {
        let id = entry.file_name().to_str()?.parse().ok()?;
        let read = |file| fs::read_to_string(entry.path().join(file)).ok();
        let parent = read("stat")?.rsplit_once(") ")?.1.split(' ').nth(1)?.parse().ok()?;
        let words = read("cmdline")?.trim_end_matches('\0').replace('\0', " ");
        (!words.is_empty()).then_some((id, Seen { parent, words }))
    };
    fs::read_dir("/proc").unwrap().flatten().filter_map(seen).collect()
}

#[track_caller]
fn shell(script: &str) {
    let ran = Command::new("sh").args(["-c", script]).output().unwrap();
    assert!(ran.status.success(), "{script}: {}", String::from_utf8_lossy(&ran.stderr));
}

/// With the folders where `ip` is.
fn path() -> String {
    format!("{}:/usr/sbin:/sbin", env::var("PATH").unwrap())
}
