//! `cargo bench --bench recall -- FILE [--semantic] [--rerank]`: recall on a file in LoCoMo's format,
//! through the real command line.

#![allow(
    clippy::unwrap_used,
    clippy::panic,
    clippy::print_stdout,
    reason = "a benchmark prints, and fails by panicking"
)]

#[expect(dead_code, reason = "shared with the tests")]
#[path = "../tests/cli/lab/mod.rs"]
mod lab;

use std::collections::BTreeSet;

use serde_json::{Value, json};

use self::lab::*;

fn main() {
    let arguments: Vec<String> =
        std::env::args().skip(1).filter(|word| word != "--bench").collect();
    let Some((file, flags)) = arguments.split_first() else {
        return skipped("the whole path of a LoCoMo file");
    };
    let samples: Vec<Value> = serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap();
    let (evidence, mut recalls) = (regex::Regex::new(r"D(\d+):").unwrap(), Vec::new());
    for sample in &samples {
        let lab = project_of(&sample["conversation"]);
        for question in sample["qa"].as_array().unwrap() {
            let wanted: BTreeSet<String> = evidence
                .captures_iter(&question["evidence"].to_string())
                .map(|found| format!("session_{}.jsonl", &found[1]))
                .collect();
            if !wanted.is_empty() {
                let words = flags.iter().map(String::as_str).chain([
                    "--in",
                    "sessions",
                    question["question"].as_str().unwrap(),
                ]);
                let found = lab.json(&["search"].into_iter().chain(words).collect::<Vec<_>>());
                assert_eq!(found["notes"], json!([]));
                let hits = |first| {
                    found["hits"]
                        .as_array()
                        .unwrap()
                        .iter()
                        .take(first)
                        .filter(|hit| wanted.contains(hit["source"].as_str().unwrap()))
                        .count()
                };
                recalls.push([5, 10].map(|first| hits(first) as f64 / wanted.len() as f64));
            }
        }
    }
    let [five, ten] = [0, 1].map(|at| {
        100.0 * recalls.iter().map(|recall| recall[at]).sum::<f64>() / recalls.len() as f64
    });
    println!("{} questions: recall@5 {five:.1}, recall@10 {ten:.1}", recalls.len());
}

/// Each session is one transcript, and each turn one message.
fn project_of(conversation: &Value) -> Lab {
    let mut lab = Lab::new();
    // The models are fetched once, into the user's own cache.
    let cache = std::env::var("XDG_CACHE_HOME")
        .unwrap_or_else(|_| format!("{}/.cache", std::env::var("HOME").unwrap()));
    lab.variables.insert("XDG_CACHE_HOME", cache);
    lab.variables.extend(
        ["HF_ENDPOINT", "HTTPS_PROXY", "SSL_CERT_FILE"]
            .into_iter()
            .filter_map(|name| Some((name, std::env::var(name).ok()?))),
    );
    for (name, turns) in conversation
        .as_object()
        .unwrap()
        .iter()
        .filter_map(|(name, turns)| Some((name, turns.as_array()?)))
    {
        let at = jiff::civil::DateTime::strptime(
            "%I:%M %p on %d %B, %Y",
            conversation[format!("{name}_date_time")].as_str().unwrap(),
        )
        .unwrap();
        for turn in turns {
            let role =
                if turn["speaker"] == conversation["speaker_a"] { "user" } else { "assistant" };
            let said = format!(
                "{}: {}",
                turn["speaker"].as_str().unwrap(),
                turn["text"].as_str().unwrap()
            );
            lab.append(
                format!("../t/{name}.jsonl"),
                format!(
                    "{}\n",
                    json!({
                        "type": role,
                        "timestamp": format!("{at}Z"),
                        "message": { "content": said },
                    })
                ),
            );
        }
    }
    lab.crewbook(&["sessions", "import", "../t"]).exits(0);
    lab
}
