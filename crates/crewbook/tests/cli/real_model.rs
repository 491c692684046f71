//! A real model. These assert on the protocol and the files, and not on its judgement.

use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use crate::lab::*;

const MINUTES: &str = "The garden club met in April. It agreed to plant lavender by the gate, and \
                       put off the new shed.\n";
const TEMPLATE: &str = "{{ range .Messages }}<|im_start|>{{ .Role }}\n{{ .Content \
                        }}<|im_end|>\n{{ end }}<|im_start|>assistant\n";

/// A server of someone else's, which ends with the test.
pub(crate) struct Service(Child);

impl Service {
    pub(crate) fn start(mut command: Command, is_ready: impl Fn() -> bool) -> Self {
        let mut service =
            Self(command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap());
        while !is_ready() {
            assert!(service.0.try_wait().unwrap().is_none(), "{command:?} has ended");
            std::thread::sleep(Duration::from_millis(50));
        }
        service
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        // Asked to stop, Ollama also ends the process that holds the model.
        let _ = rustix::process::kill_process(
            rustix::process::Pid::from_child(&self.0),
            rustix::process::Signal::TERM,
        );
        let _ = self.0.wait();
    }
}

pub(crate) fn summarises_through_the_team(lab: &Lab, model: &str) {
    lab.write("minutes.txt", MINUTES);
    let report = lab
        .crewbook(&[
            "run",
            "--json",
            "--model",
            model,
            "Summarise minutes.txt in a sentence in summary.md.",
        ])
        .exits(0)
        .json();

    assert_eq!(report["tasks"][0]["agent"], "orchestrator");
    assert_eq!(report["tasks"][1]["status"], "done");
    assert_eq!(report["files"], serde_json::json!([{ "path": "summary.md", "change": "created" }]));
    assert!(report["tokens"].as_u64().unwrap() > 500 && report["dollars"] == 0.0);
    assert!(!lab.read("summary.md").trim().is_empty());
    assert_eq!(lab.read("minutes.txt"), MINUTES);
    assert_eq!(lab.events("called")[0]["target"], "minutes.txt");
    lab.crewbook(&["log", "--verify"]).exits(0);
}

/// An empty project, and an Ollama that has the model `smol`.
pub(crate) fn in_ollama() -> Option<(Lab, Service)> {
    let [program, weights] = ["CREWBOOK_TEST_OLLAMA", "CREWBOOK_TEST_MODEL"]
        .map(|name| std::env::var(name).unwrap_or_default());
    if !have(
        "Ollama and SmolLM2, which .ci/install provides",
        !program.is_empty() && !weights.is_empty(),
    ) {
        return None;
    }
    let mut lab = Lab::empty();
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    lab.variables.extend([("OLLAMA_HOST", address.to_string()), ("OLLAMA_NO_CLOUD", "1".into())]);
    let mut serve = lab.program(&program);
    serve.arg("serve");
    let server = Service::start(serve, || TcpStream::connect(address).is_ok());
    lab.write(
        "../Modelfile",
        format!("FROM {weights}\nTEMPLATE \"\"\"{TEMPLATE}\"\"\"\nPARAMETER stop \"<|im_end|>\"\n"),
    );
    Ran::from(
        lab.program(&program).args(["create", "smol", "-f", "../Modelfile"]).spawn().unwrap(),
    )
    .exits(0);
    Some((lab, server))
}

#[test]
fn ollama_summarises_a_file_through_the_team() {
    let Some((lab, _server)) = in_ollama() else { return };
    summarises_through_the_team(&lab, "ollama:smol");

    // What does not fit is an error, and is not dropped without a word.
    lab.write("crew/crew.toml", "[models.\"ollama:smol\"]\ncontext = 2048");
    lab.crewbook(&["run", "--model", "ollama:smol", &"many words ".repeat(3000)])
        .exits(3)
        .says("does not fit the window");
    lab.crewbook(&["run", "--model", "ollama:absent", "Go"]).exits(3).says("ollama pull absent");
}
