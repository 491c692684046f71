//! Our requests, as the providers' SDKs and servers that others wrote judge them.

use std::io::Write;
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::Stdio;

use crewbook_folder::document::Picture;
use crewbook_scripted::{done, http, say};
use serde_json::{Value, json};

use crate::lab::*;
use crate::providers::on_wire;
use crate::real_model::{self, Service};

/// A program of the Python environment that has the SDKs and LiteLLM.
fn from_pypi(program: &str) -> Option<PathBuf> {
    let folder = std::env::var_os("CREWBOOK_TEST_PROVIDERS").map(PathBuf::from);
    have("the providers' SDKs and LiteLLM, which .ci/install provides", folder.is_some());
    Some(folder?.join("bin").join(program))
}

fn free_address() -> SocketAddr {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap()
}

/// Its requests have thinking, prose, parallel calls, a failure, an image and a reminder.
fn varied_task(lab: &mut Lab) -> Vec<crewbook_scripted::Reply> {
    lab.profile("clerk", "effort: high");
    lab.write("card.png", Picture::swatch([0, 0, 0]));
    let first = say("Looking.").thinking("Hmm.", "sealed");
    let first = first.and("Read", json!({ "file_path": "card.png" })).and("Read", json!({}));
    vec![first, write("a.txt", "Łódź\n"), say("That is all."), done("Done.")]
}

#[test]
fn each_kind_of_request_has_the_types_of_its_sdk() {
    let Some(python) = from_pypi("python") else { return };
    let mut sent = Vec::new();
    for (sdk, model) in [
        ("anthropic", "anthropic:scripted"),
        ("anthropic", "anthropic:claude-haiku-4-5"),
        ("chat", "openai:chat"),
        ("responses", "openai:responses"),
        ("mistral", "openai:mistral"),
        ("ollama", "ollama:scripted"),
    ] {
        let mut lab = on_wire(model);
        let replies = varied_task(&mut lab);
        let refusal = |request: &crewbook_scripted::ReceivedRequest| {
            let body = request.body.to_string();
            let roles: Vec<&Value> =
                request.body["messages"].as_array()?.iter().map(|it| &it["role"]).collect();
            let is_misordered = roles.windows(2).any(|pair| pair == ["tool", "user"]);
            let extra = ["max_completion_tokens", "stream_options", "reasoning_content"];
            let words = extra.into_iter().find(|name| body.contains(name));
            words.or(is_misordered.then_some("No user message may follow a tool message"))
        };
        let refusal = move |request: &_| refusal(request).filter(|_| sdk == "mistral");
        lab.script(move |request| {
            refusal(request).map_or(nth(request, &replies), |it| http(400, it))
        });
        lab.run_as("clerk").exits(0);
        // A guided model's request has a schema in place of tools.
        lab.write(
            "crew/crew.toml",
            format!(
                "[models.'{model}']\nsmall = true\n{}",
                if sdk == "responses" { "api = 'responses'" } else { "" }
            ),
        );
        lab.crewbook(&["run", "--limit", "turns=1", "Summarise a.txt in b.md."]);
        let taken = lab.requests().into_iter().filter(|request| refusal(request).is_none());
        sent.extend(taken.map(|request| json!([sdk, request.body])));
    }
    assert_eq!(sent.len(), 6 * 5);

    let mut validator = Lab::empty().program(python.to_str().unwrap());
    let validator = validator.current_dir("/").args(["-c", include_str!("../sdks/validate.py")]);
    let mut child = validator.stdin(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(json!(sent).to_string().as_bytes()).unwrap();
    let beyond_the_sdks = json!([
        // The server sent it.
        "chat.messages.reasoning_content",
        // Ollama's server has these, and its Python client does not.
        "ollama.shift",
        "ollama.tools.function.parameters.properties.debrief.properties",
        "ollama.tools.function.parameters.properties.debrief.required",
        "ollama.truncate",
    ]);
    assert_eq!(Ran::from(child).exits(0).json(), beyond_the_sdks);
}

#[test]
fn a_task_goes_through_litellms_proxy_on_each_api() {
    let Some(litellm) = from_pypi("litellm") else { return };
    let mut lab = on_wire("openai:chat");
    let replies = varied_task(&mut lab);
    lab.replies(replies);
    let (address, behind) = (free_address(), &lab.variables["ANTHROPIC_BASE_URL"]);
    let route = |name| {
        let to = json!({ "model": "anthropic/claude-sonnet-5-5", "api_base": behind, "api_key": "dummy" });
        json!({ "model_name": name, "litellm_params": to })
    };
    let routes = ["chat", "responses", "messages"].map(route);
    lab.write("../litellm.yaml", json!({ "model_list": routes }).to_string());
    let mut proxy = lab.program(litellm.to_str().unwrap());
    proxy.args([
        "--config",
        "../litellm.yaml",
        "--host",
        "127.0.0.1",
        "--port",
        &address.port().to_string(),
    ]);
    proxy.envs([("LITELLM_LOCAL_MODEL_COST_MAP", "True"), ("LITELLM_MASTER_KEY", "sk-dummy")]);
    let _proxy = Service::start(proxy, || TcpStream::connect(address).is_ok());

    for name in ["OPENAI", "ANTHROPIC"].map(|it| format!("{it}_BASE_URL")) {
        *lab.variables.get_mut(name.as_str()).unwrap() = format!("http://{address}");
    }
    lab.variables
        .extend(["OPENAI_API_KEY", "ANTHROPIC_API_KEY"].map(|name| (name, "sk-dummy".into())));
    let mut arrived = Vec::new();
    for model in ["openai:chat", "openai:responses", "anthropic:messages"] {
        let _ = std::fs::remove_file(lab.path("a.txt"));
        let report = lab
            .crewbook(&["run", "--json", "--model", model, "--agent", "clerk", "Go"])
            .exits(0)
            .json();
        assert_eq!(
            (lab.read("a.txt").as_str(), &report["turns"]),
            ("Łódź\n", &json!(4)),
            "{model}"
        );
        let last = lab.requests().pop().unwrap().body.to_string();
        arrived.push(["iVBORw0KGgo", "sealed"].map(|kept| last.contains(kept)));
    }
    assert_eq!(arrived, [[true; 2]; 3], "the image and the signature of the thinking");
}

#[test]
fn a_task_goes_through_llama_cpps_server() {
    let programs = std::env::var("CREWBOOK_TEST_LLAMA").unwrap_or_default();
    if !have("llama.cpp, which .ci/install provides", !programs.is_empty()) {
        return;
    }
    let Some((mut lab, ollama)) = real_model::in_ollama() else { return };
    drop(ollama);
    // Ollama has converted the weights to GGUF.
    let blobs = std::fs::read_dir(lab.home().join(".ollama/models/blobs")).unwrap().flatten();
    let is_gguf = |path: &PathBuf| std::fs::read(path).unwrap().starts_with(b"GGUF");
    let weights = blobs.map(|blob| blob.path()).find(is_gguf).unwrap();
    // At eight bits they run four times as fast.
    let (small, address) = (lab.home().join("small.gguf"), free_address());
    let mut quantise = lab.program(&format!("{programs}/llama-quantize"));
    Ran::from(quantise.arg(weights).arg(&small).arg("Q8_0").spawn().unwrap()).exits(0);
    let mut server = lab.program(&format!("{programs}/llama-server"));
    server.arg("--model").arg(small).args(["--port", &address.port().to_string()]);
    server.args(["--ctx-size", "8192", "--parallel", "1", "--threads", "1", "--temp", "0"]);
    let is_ready = || {
        TcpStream::connect(address).is_ok()
            && fetch(&format!("http://{address}/health"), &["GET"]).starts_with("HTTP/1.1 200")
    };
    let _server = Service::start(server, is_ready);
    lab.variables.insert("OPENAI_BASE_URL", format!("http://{address}/v1"));

    lab.append(
        "crew/crew.toml",
        "[models.'openai:SmolLM2-135M']\nprice = { input = 0, output = 0 }\n",
    );
    real_model::summarises_through_the_team(&lab, "openai:SmolLM2-135M");
    assert!(lab.events("spent").iter().all(|spent| spent["usage"]["estimated"].is_null()));

    // Unguided, it is offered the tools themselves, and the server words its own overflow.
    let ran = lab.crewbook(&["run", "--model", "openai:large", &"many words ".repeat(5000)]);
    ran.exits(3).says("does not fit the window").says("exceeds the available context size");
}
