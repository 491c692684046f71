use std::fs;

use crewbook_scripted::call;
use serde_json::json;

use crate::lab::*;

#[test]
fn no_query_is_syntax_and_each_finds_its_text() {
    let lab = Lab::new();
    let queries = [
        "don't use agents",
        "2026-04-09",
        "TODO: fix",
        "atomic_write_json",
        "atomic write json",
        "用户",
        "用户登录",
        "authflow",
        "--force",
    ];
    let text = "I don't use agents since 2026-04-09. TODO: fix atomic_write_json --force \
                修复用户登录authflow问题";
    lab.append("../t/a.jsonl", line("user", text));
    lab.append("../t/b.jsonl", line("user", "something else"));
    lab.crewbook(&["sessions", "import", "../t"]).exits(0);
    for query in queries {
        assert_eq!(lab.found(&["--in", "sessions", "--", query]), ["a.jsonl"], "{query}");
    }
    for query in ["", "\"", "* AND (", "x' OR 1=1 --", "NEAR(", "😀", &"word ".repeat(5000)] {
        assert_eq!(lab.found(&[query]), [""; 0]);
    }
    let hit = &lab.json(&["search", "writing"])["hits"][0];
    let [start, end] =
        ["start", "end"].map(|side| hit["highlights"][0][side].as_u64().unwrap() as usize);
    assert_eq!(&hit["snippet"].as_str().unwrap()[start..end], "write");
}

#[test]
fn every_kind_is_searched_and_filtered_and_the_index_keeps_up() {
    let mut lab = Lab::new();
    lab.write("docs/a.md", "A heron stood.\n");
    lab.write("crew/projects/p/b.md", "heron");
    lab.write(".gitignore", "ignored.md\n");
    lab.write("keys/c.md", "heron");
    lab.append("crew/crew.toml", "[sandbox]\nhidden = [\"keys\"]\n");
    lab.write("ignored.md", "heron");
    lab.write("broken.pdf", "%PDF-junk");
    lab.crewbook(&["memory", "add", "writer", "Spell heron right"]).exits(0);
    lab.replies([]);
    lab.crewbook(&["run", "--agent", "coder", "Count each heron"]).exits(0);
    let all = lab.json(&["search", "heron"]);
    assert_has(all["notes"][0].as_str().unwrap(), "broken.pdf is unreadable");
    let mut kinds: Vec<&str> =
        all["hits"].as_array().unwrap().iter().map(|hit| hit["kind"].as_str().unwrap()).collect();
    kinds.sort_unstable();
    assert_eq!(kinds, ["documents", "memory", "projects", "sessions", "tasks"]);
    assert_eq!(lab.found(&["heron", "--agent", "Writer"]), ["crew/memory/writer.md"]);
    assert_eq!(
        [
            lab.found(&["heron", "--until", "2020-01-01"]).len(),
            lab.found(&["heron", "--since", "2020-01-01", "--limit", "2"]).len()
        ],
        [0, 2]
    );

    lab.write("docs/a.md", "An egret stood.\n");
    assert_eq!([lab.found(&["heron", "--in", "docs"]).len(), lab.found(&["egret"]).len()], [0, 1]);
    fs::rename(lab.path("docs/a.md"), lab.path("moved.md")).unwrap();
    assert_eq!(lab.found(&["egret"]), ["moved.md"]);
    lab.write("crew/.cache/search-2.db", "junk");
    assert_eq!(lab.found(&["egret"]), ["moved.md"]);
}

#[test]
fn an_agent_searches_only_what_it_may_read() {
    let mut lab = Lab::new();
    lab.profile("narrow", "tools: Read(open/**)");
    ["open/a.md", "closed/b.md"].iter().for_each(|path| lab.write(path, "heron"));
    lab.replies([call("search", json!({ "query": "heron" }))]);
    lab.run_as("orchestrator").exits(0);
    lab.run_as("narrow").exits(0);
    assert_eq!(
        lab.results()
            .iter()
            .map(|result| ["open/a.md", "closed/b.md"].map(|path| result.contains(path)))
            .collect::<Vec<_>>(),
        [[true, true], [true, false]]
    );
}

#[test]
fn an_agent_searches_by_date() {
    let mut lab = Lab::new();
    lab.write("a.md", "heron");
    lab.replies(
        [("since", "2020-01-01"), ("until", "2020-01-01"), ("since", "last week")]
            .map(|(field, day)| call("search", json!({ "query": "heron", field: day }))),
    );
    lab.run_as("writer").exits(0);
    for (result, expected) in lab.results().iter().zip(["a.md", "Nothing was found", "YYYY-MM-DD"])
    {
        assert_has(result, expected);
    }
}

#[test]
fn polish_is_found_in_any_inflection_and_a_flag_is_no_date() {
    let lab = Lab::new();
    lab.write("pl.md", "W Łodzi podpisano umowę o badaniach nad tłumaczeniem raportów.");
    lab.write("en.md", "The contract was signed in a hurry.");
    for query in ["Lodzi", "Łódź", "umowa", "badanie", "tlumaczenia", "w raporcie", "RAPORTY"] {
        assert_eq!(lab.found(&[query]), ["pl.md"], "{query}");
    }
    let hit = &lab.json(&["search", "umowy"])["hits"][0];
    assert_eq!(hit["highlights"].as_array().unwrap().len(), 1);

    let said = json!({ "type": "user", "timestamp": "2026-03-10T12:00:00Z", "message": { "content": "Hello" } });
    lab.append("../t/a.jsonl", format!("{said}\n"));
    lab.crewbook(&["sessions", "import", "../t"]).exits(0);
    assert_eq!(lab.found(&["--in", "sessions", "w marcu"]), ["a.jsonl"]);
    assert_eq!(lab.found(&["--in", "sessions", "march=native"]), [""; 0]);
}

#[test]
fn without_its_model_search_says_so_and_answers_by_keyword() {
    let mut lab = Lab::new();
    let hub = crewbook_scripted::Server::start(|_| crewbook_scripted::http(404, "")).unwrap();
    lab.variables.insert("HF_ENDPOINT", hub.url());
    lab.write("a.md", "heron");
    lab.crewbook(&["search", "--semantic", "--rerank", "heron"])
        .exits(0)
        .says("--semantic has no model")
        .says("a.md");
}

#[cfg(feature = "local")]
#[test]
fn the_real_models_find_by_meaning_and_embed_each_text_once() {
    let models = std::env::var_os("CREWBOOK_TEST_ENCODERS").map(std::path::PathBuf::from);
    have("the search models, in CREWBOOK_TEST_ENCODERS", models.is_some());
    let Some(models) = models else { return };
    let mut lab = Lab::new();
    let hub = crewbook_scripted::Server::start(move |request| {
        let parts: Vec<&str> = request.path.split('/').collect();
        crewbook_scripted::http(200, &fs::read(models.join(parts[2]).join(parts[5])).unwrap())
    })
    .unwrap();
    lab.variables.insert("HF_ENDPOINT", hub.url());
    for (file, text) in [
        ("a.md", "The invoice is overdue."),
        ("b.md", "My puppy barks at the postman."),
        ("c.md", "Rain is forecast."),
    ] {
        lab.write(file, text);
    }
    assert_eq!(lab.found(&["noisy dog"]), [""; 0]);
    assert_eq!(lab.found(&["--semantic", "noisy dog"])[0], "b.md");
    let vectors = fs::read(lab.path("crew/.cache/vectors-1.db")).unwrap();
    assert_eq!(lab.found(&["--semantic", "--rerank", "which bill is unpaid"])[0], "a.md");
    assert_eq!(
        (fs::read(lab.path("crew/.cache/vectors-1.db")).unwrap(), hub.requests().len()),
        (vectors, 6)
    );
    lab.replies([call("search", json!({ "query": "noisy dog", "in": "documents" }))]);
    lab.run_as("writer").exits(0);
    assert_has(&lab.results()[0], "no orders.\ndocuments b.md");
}
