//! `cargo bench -p crewbook-local`: the built-in model and Ollama, on the same GGUF file.
//!
//! `CREWBOOK_TEST_OLLAMA` names the `ollama` program, which is started here with a scratch home.

#![allow(
    clippy::unwrap_used,
    clippy::print_stdout,
    reason = "a benchmark prints, and fails by panicking"
)]

use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::OnceLock;
use std::time::{Duration, Instant};
use std::{env, fs};

use crewbook_folder::spec::ModelSpec;
use crewbook_local::Local;
use crewbook_local::store::Store;
use crewbook_model::{Api, Endpoint, Message, Model, Request};
use rustix::process::{Pid, Signal, kill_process};

const TEMPLATE: &str = "{{ range .Messages }}<|im_start|>{{ .Role }}\n{{ .Content \
                        }}<|im_end|>\n{{ end }}<|im_start|>assistant\n";
const SENTENCE: &str =
    "The ferry crosses the river every morning, and brings bread, letters and news to the island. ";

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let cache = env::var_os("XDG_CACHE_HOME")
        .map_or_else(|| env::home_dir().unwrap().join(".cache"), PathBuf::from);
    let store = Store {
        cache: cache.join("crewbook/models"),
        hub: env::var("HF_ENDPOINT").ok(),
        token: None,
    };
    let gguf = store.fetch(ModelSpec::BUILT_IN, &|_| {}).await.unwrap();

    let local = Local::load(&gguf).await.unwrap();
    let ours = speeds(&local).await;
    // Nearly a full window, for the most memory that a run can take.
    call(&local, "full", 198).await;
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let peak = status
        .split_once("VmHWM:")
        .and_then(|(_, rest)| rest.split_whitespace().next()?.parse::<f64>().ok());
    drop(local);
    let theirs = with_ollama(&gguf).await;

    println!("| tokens a second | built in | Ollama | ratio |\n|---|---|---|---|");
    for (what, (ours, theirs)) in ["prompt", "generation"].iter().zip(ours.iter().zip(theirs)) {
        println!("| {what} | {ours:.1} | {theirs:.1} | {:.2} |", ours / theirs);
    }
    println!(
        "Peak resident memory, with a full window: {:.2} GB",
        peak.unwrap_or(f64::NAN) * 1024.0 / 1e9
    );
}

/// The medians of three calls, after one to warm up. Each prompt starts differently, so none is cached.
async fn speeds(model: &dyn Model) -> [f64; 2] {
    call(model, "warm", 1).await;
    let calls = [
        call(model, "first", 25).await,
        call(model, "second", 25).await,
        call(model, "third", 25).await,
    ];
    [0, 1].map(|figure| {
        let mut samples = calls.map(|call| call[figure]);
        samples.sort_by(f64::total_cmp);
        samples[1]
    })
}

/// Tokens a second up to the reply's first piece, and from there on.
async fn call(model: &dyn Model, system: &str, sentences: usize) -> [f64; 2] {
    let messages = [Message::User(format!(
        "{}\nWrite a long story about this ferry.",
        SENTENCE.repeat(sentences)
    ))];
    let request = Request {
        system,
        messages: &messages,
        max_output: 64,
        context: 4096,
        ..Request::default()
    };
    let (start, first) = (Instant::now(), OnceLock::new());
    let usage = model.complete(&request, &|_| _ = first.set(Instant::now())).await.unwrap().usage;
    let first = *first.get().unwrap();
    [
        usage.input as f64 / (first - start).as_secs_f64(),
        (usage.output as f64 - 1.0) / first.elapsed().as_secs_f64(),
    ]
}

async fn with_ollama(gguf: &Path) -> [f64; 2] {
    let (home, address) = (
        tempfile::tempdir().unwrap(),
        TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap(),
    );
    let ollama = |arguments: &[&str]| {
        let mut command =
            Command::new(env::var("CREWBOOK_TEST_OLLAMA").unwrap_or_else(|_| "ollama".to_owned()));
        command.env_clear().env("PATH", env::var("PATH").unwrap()).env("HOME", home.path());
        command.env("OLLAMA_HOST", address.to_string()).env("OLLAMA_NO_CLOUD", "1");
        command
            .args(arguments)
            .current_dir(home.path())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap()
    };
    let mut server = ollama(&["serve"]);
    while TcpStream::connect(address).is_err() && server.try_wait().unwrap().is_none() {
        std::thread::sleep(Duration::from_millis(50));
    }
    // Left to itself, Ollama takes one thread for each physical core.
    let threads = rayon::current_num_threads();
    let modelfile = format!(
        "FROM {}\nTEMPLATE \"\"\"{TEMPLATE}\"\"\"\nPARAMETER temperature 0\nPARAMETER num_thread \
         {threads}\n",
        gguf.display()
    );
    fs::write(home.path().join("Modelfile"), modelfile).unwrap();
    assert!(ollama(&["create", "peer"]).wait().unwrap().success());

    let endpoint = Endpoint { base_url: Some(address.to_string()), ..Endpoint::default() };
    let speeds = speeds(&Api::new("ollama:peer".parse().unwrap(), endpoint).unwrap()).await;
    kill_process(Pid::from_child(&server), Signal::TERM).unwrap();
    server.wait().unwrap();
    speeds
}
