//! `--model local`, against a scripted hub. Most of these use a tiny model with random weights.

use std::collections::HashMap;
use std::fs;
use std::sync::atomic::{AtomicBool, Ordering};

use crewbook_scripted::{ReceivedRequest, Reply, Server, done, http, say};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::lab::*;
use crate::real_model::summarises_through_the_team;
use crate::small_models::first_allowed;

const RUN: [&str; 6] = ["run", "--model", "local:test/tiny", "--agent", "auditor", "Say hello"];
const SMALLEST: &str = "local:HuggingFaceTB/SmolLM2-135M-Instruct";
const INDEX: &str = "model.safetensors.index.json";
const TWO_SENTENCES: &str = "Summarise notes.txt in two sentences in summary.md.";

type Files = HashMap<&'static str, Vec<u8>>;

fn tiny(architecture: &str) -> Files {
    let config = json!({
        "model_type": architecture, "hidden_size": 64, "intermediate_size": 32, "max_position_embeddings": 8192,
        "num_attention_heads": 2, "num_key_value_heads": 1, "num_hidden_layers": 1, "rms_norm_eps": 1e-5, "rope_theta": 10000,
    });
    // A byte-level vocabulary writes a line end and a space as the last two.
    let letters = ('!'..='~').chain(['Ċ', 'Ġ']).map(String::from);
    let vocab: HashMap<String, usize> = letters.zip(2..).collect();
    let tokenizer = json!({
        "added_tokens": [{ "id": 0, "content": "<|im_start|>" }, { "id": 1, "content": "<|im_end|>" }],
        "pre_tokenizer": { "pretokenizers": [{ "type": "Digits" }, { "type": "ByteLevel" }] },
        "model": { "vocab": vocab, "merges": [] },
    });
    [
        ("config.json", config.to_string().into()),
        ("tokenizer.json", tokenizer.to_string().into()),
        ("model.safetensors", weights(&tensors(98, 1))),
    ]
    .into()
}

/// SmolLM3 in small: four layers, of which the last has no positions, in two files.
fn tiny_split() -> Files {
    let mut files = tiny("smollm3");
    let [mut config, mut tokenizer]: [Value; 2] =
        ["config.json", "tokenizer.json"].map(|name| serde_json::from_slice(&files[name]).unwrap());
    config["num_hidden_layers"] = 4.into();
    config["no_rope_layers"] = json!([1, 1, 1, 0]);
    let words = concat!(
        r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}",
        r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+",
    );
    tokenizer["pre_tokenizer"]["pretokenizers"][0] =
        json!({ "type": "Split", "pattern": { "Regex": words } });
    let thought = [(98, "<think>"), (99, "</think>")]
        .map(|(id, content)| json!({ "id": id, "content": content, "special": false }));
    tokenizer["added_tokens"].as_array_mut().unwrap().extend(thought);

    let (tensors, mut index) = (tensors(100, 4), json!({}));
    for (part, tensors) in ["a.safetensors", "b.safetensors"].into_iter().zip(tensors.chunks(20)) {
        tensors.iter().for_each(|(name, _)| index["weight_map"][name] = part.into());
        files.insert(part, weights(tensors));
    }
    files.remove("model.safetensors");
    files.insert("config.json", config.to_string().into());
    files.insert("tokenizer.json", tokenizer.to_string().into());
    files.insert(INDEX, index.to_string().into());
    files
}

fn tensors(vocabulary: usize, layers: usize) -> Vec<(String, Vec<usize>)> {
    let layer: [(&str, &[usize]); 9] = [
        ("input_layernorm", &[64]),
        ("post_attention_layernorm", &[64]),
        ("self_attn.q_proj", &[64, 64]),
        ("self_attn.k_proj", &[32, 64]),
        ("self_attn.v_proj", &[32, 64]),
        ("self_attn.o_proj", &[64, 64]),
        ("mlp.gate_proj", &[32, 64]),
        ("mlp.up_proj", &[32, 64]),
        ("mlp.down_proj", &[64, 32]),
    ];
    let layers = (0..layers)
        .flat_map(|at| layer.map(|(name, shape)| (format!("layers.{at}.{name}"), shape.to_vec())));
    let ends = [("embed_tokens".to_owned(), vec![vocabulary, 64]), ("norm".to_owned(), vec![64])];
    let all = ends.into_iter().chain(layers);
    all.map(|(name, shape)| (format!("model.{name}.weight"), shape)).collect()
}

fn weights(tensors: &[(String, Vec<usize>)]) -> Vec<u8> {
    let (mut index, mut data, mut dice) = (json!({}), Vec::new(), fastrand::Rng::with_seed(5));
    for (name, shape) in tensors {
        let start = data.len();
        data.extend((0..shape.iter().product()).flat_map(|_| (dice.f32() - 0.5).to_le_bytes()));
        index[name] =
            json!({ "dtype": "F32", "shape": shape, "data_offsets": [start, data.len()] });
    }
    let index = index.to_string();
    [&(index.len() as u64).to_le_bytes(), index.as_bytes(), &data].concat()
}

/// The file, or its first `most` bytes from the range that was asked for.
fn serve(files: &Files, request: &ReceivedRequest, most: usize) -> Reply {
    let Some(file) = files.get(request.path.rsplit('/').next().unwrap()) else {
        return http(404, "");
    };
    let from = request
        .header("range")
        .map_or(0, |range| range.trim_matches(|c: char| !c.is_ascii_digit()).parse().unwrap());
    let rest = &file[from..];
    http(if from > 0 { 206 } else { 200 }, &rest[..rest.len().min(most)])
        .header("content-length", &rest.len().to_string())
}

fn with_hub(script: impl Fn(&ReceivedRequest) -> Reply + Send + Sync + 'static) -> (Lab, Server) {
    let (mut lab, hub) = (Lab::new(), Server::start(script).unwrap());
    lab.variables.insert("HF_ENDPOINT", hub.url());
    (lab, hub)
}

fn cached(lab: &Lab) -> Vec<std::path::PathBuf> {
    lab.files(lab.home().join(".cache/crewbook/models").to_str().unwrap()).into_keys().collect()
}

#[test]
fn a_cut_download_resumes_and_the_model_then_works_offline() {
    let (files, outage) = (tiny("llama"), std::sync::Arc::new(AtomicBool::new(true)));
    let down = outage.clone();
    let (mut lab, hub) = with_hub(move |request| match request.header("range") {
        Some(_) if down.load(Ordering::Relaxed) => http(503, ""),
        _ => serve(&files, request, 40_000),
    });
    lab.crewbook(&RUN).exits(3).says("Downloading test/tiny, once: 1 MB").says("503");
    outage.store(false, Ordering::Relaxed);

    // Whatever the weights, the schema leaves the model nothing to write but a valid call.
    let resumed = lab.crewbook(&["resume"]);
    assert_eq!(resumed.stderr.matches("good for trying Crewbook").count(), 1);
    assert_eq!(lab.events("finished").len(), 1, "{resumed:?}");
    assert_eq!(lab.task_of("auditor")["turns"], 1);
    assert!(hub.requests().iter().any(|request| request.header("range") == Some("bytes=80000-")));

    let [model] = &cached(&lab)[..] else { panic!("{:?}", cached(&lab)) };
    let before = hub.requests().len();
    lab.crewbook(&RUN);
    lab.variables.remove("HF_ENDPOINT");
    lab.crewbook(&["run", "--model", model.to_str().unwrap(), "--agent", "auditor", "Say hello"]);
    assert_eq!((lab.events("finished").len(), hub.requests().len()), (3, before));

    let mut bytes = fs::read(model).unwrap();
    bytes.truncate(bytes.len() - 100);
    lab.write("cut.gguf", &bytes);
    lab.crewbook(&["run", "--model", "cut.gguf", "Go"]).exits(3).says("is damaged");
    fs::write(model, bytes).unwrap();
    lab.crewbook(&RUN).exits(3).says("was corrupt, and has been removed");
    assert!(cached(&lab).is_empty());
}

#[test]
fn split_weights_of_smollm3_become_one_file_that_runs() {
    let files = tiny_split();
    let (lab, _hub) = with_hub(move |request| serve(&files, request, usize::MAX));
    // Random weights may never close a string, so one reply is all that is asked of them.
    let ran = lab.crewbook(&[&RUN[..], &["--limit", "turns=1"]].concat());
    let spent = lab.events("spent");
    assert!(spent.iter().any(|call| call["usage"]["output"].as_u64() > Some(0)), "{ran:?}");
    assert_eq!(cached(&lab).len(), 1);
}

#[test]
fn split_weights_with_a_bad_index_or_other_positions_are_refused() {
    let config = json!({ "model_type": "smollm3", "no_rope_layers": [0, 1] });
    for (name, content, expected) in [
        (INDEX, json!({ "weight_map": { "a": "../a.safetensors" } }), "404"),
        (INDEX, json!({ "weight_map": { "a": "c.safetensors" } }), "c.safetensors answered 404"),
        ("config.json", config, "positions in another way"),
    ] {
        let mut files = tiny_split();
        files.insert(name, content.to_string().into());
        let (lab, _hub) = with_hub(move |request| serve(&files, request, usize::MAX));
        lab.crewbook(&RUN).exits(3).says(expected);
        assert!(cached(&lab).is_empty());
    }
}

#[test]
fn a_stated_length_is_checked_for_any_model() {
    let mut lab = Lab::new();
    lab.write("notes.txt", "The roof leaks.\n");
    let drafts = ["The roof leaks.", "The roof leaks. It needs work."];
    lab.replies(drafts.iter().flat_map(|draft| [write("summary.md", draft), done("Written.")]));
    lab.crewbook(&["run", "--agent", "writer", TWO_SENTENCES]).exits(0);
    assert_has(&lab.results()[1], "summary.md has 1 sentence, and the brief asks for 2");
    assert_has(&lab.read("summary.md"), drafts[1]);
}

#[test]
fn a_small_model_on_a_server_gets_one_more_try_at_a_stated_length() {
    for (second, status) in [("It leaks. It needs work.", "done"), ("Still one.", "needs-review")] {
        let mut lab = Lab::new();
        lab.write("notes.txt", "The roof leaks.\n");
        lab.script(move |request| match request.body.get("format") {
            Some(schema) => say(&first_allowed(schema).to_string()),
            None if request.news().contains("has 1 sentence") => say(second),
            None => say("It leaks."),
        });
        lab.crewbook(&["run", "--model", "ollama:tiny:1.7b", TWO_SENTENCES]);
        assert_eq!(lab.task_of("orchestrator")["status"], status);
        assert_eq!(lab.read("summary.md").trim(), second);
    }
}

#[test]
fn what_goes_wrong_is_named_and_leaves_nothing_in_the_cache() {
    let (other, llama) = (tiny("mamba"), tiny("llama"));
    let huge = |size: u64| {
        move |_: &ReceivedRequest| http(200, "").header("content-length", &size.to_string())
    };
    let cases = [
        (with_hub(|_| http(403, "")), "local", "403 Forbidden. The model may be gated"),
        (with_hub(|_| http(200, &"x".repeat(861))), SMALLEST, "is corrupt, and has been removed"),
        (
            with_hub(move |request| serve(&other, request, usize::MAX)),
            RUN[2],
            "its architecture is \"mamba\"",
        ),
        (
            with_hub(move |request| {
                serve(&llama, request, usize::MAX).header("etag", &"0".repeat(64))
            }),
            RUN[2],
            "is corrupt",
        ),
        (with_hub(huge(1 << 58)), RUN[2], "the model needs"),
        (with_hub(|_| http(200, "")), "local:../x", "neither a repository nor a GGUF file"),
    ];
    for ((lab, _hub), model, expected) in cases {
        fs::create_dir_all(lab.home().join(".cache/crewbook/models")).unwrap();
        let ran = lab.crewbook(&["run", "--model", model, "Go"]).exits(3);
        // A small machine refuses the default model before it asks for it.
        if !(model == "local" && ran.stdout.contains("the model needs")) {
            ran.says(expected);
        }
        assert!(cached(&lab).is_empty(), "{expected}");
    }
}

#[test]
fn no_network_and_too_little_memory_or_disk_are_found_before_any_download() {
    let (mut lab, hub) = with_hub(|_| http(500, ""));
    let under = |lab: &Lab, program: &str, options: &[&str], setup: &str| {
        let script = format!(
            "{setup} && exec \"$0\" run --model local:HuggingFaceTB/SmolLM2-360M-Instruct Go"
        );
        Ran::from(lab.program(program).args(options).args(["-c", &script, BINARY]).spawn().unwrap())
    };
    if cfg!(target_os = "linux") {
        under(&lab, "sh", &[], "ulimit -d 400000").exits(3).says("of memory, and");
    }
    if have("a mount namespace", lab.can_mount()) {
        under(
            &lab,
            "unshare",
            &["-rm", "sh"],
            "mkdir -p ~/.cache && mount -t tmpfs -o size=9m none ~/.cache",
        )
        .exits(3)
        .says("of disk in");
    }
    assert!(hub.requests().is_empty());

    // A port that is held, and on which nothing listens.
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    lab.variables.insert("HF_ENDPOINT", format!("http://{}", closed.local_addr().unwrap()));
    lab.crewbook(&["run", "--model", SMALLEST, "Go"]).exits(3).says("Check your connection");
}

#[test]
fn ctrl_c_pauses_a_download() {
    let files = tiny("llama");
    let (lab, hub) = with_hub(move |request| serve(&files, request, 40_000).stalled());
    let child = lab.spawn(&RUN);
    wait_until("the weights are asked for", || hub.requests().len() == 9);
    kill_process(Pid::from_child(&child), Signal::INT).unwrap();
    Ran::from(child).exits(3).says("Interrupted");
}

#[test]
fn the_smallest_real_model_summarises_a_file_through_the_team() {
    let folder = std::env::var("CREWBOOK_TEST_MODEL").unwrap_or_default();
    if !have("SmolLM2, which .ci/install provides", !folder.is_empty()) {
        return;
    }
    let files = ["config.json", "tokenizer.json", "model.safetensors"]
        .map(|name| (name, fs::read(format!("{folder}/{name}")).unwrap()))
        .into();
    let (lab, _hub) = with_hub(move |request| serve(&files, request, usize::MAX));
    summarises_through_the_team(&lab, SMALLEST);
    assert!(
        lab.events("spent").iter().any(|call| call["usage"]["cache_read"].as_u64() > Some(200))
    );

    // Left to itself, so small a model keeps to no length.
    let request = "Describe minutes.txt in three words in words.md.";
    lab.crewbook(&["run", "--model", SMALLEST, "--agent", "writer", request]).exits(0);
    assert_eq!(lab.read("words.md").split_whitespace().count(), 3);
}
