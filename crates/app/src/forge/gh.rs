//! GitHub's REST API, through `gh api`. The login stays with `gh`, and Crewbook never reads it.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crewbook_folder::{Context, Error, Project, Result, redact, text};
use crewbook_gate::sandbox::Input;
use crewbook_workplace::Machine;
use crewbook_workplace::process::Companion;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::io::AsyncReadExt;

use super::Address;

const PATIENCE: Duration = Duration::from_secs(120);
const MAX_ANSWER_BYTES: u64 = 64 << 20;
/// As `gh help exit-codes` has it.
const NEEDS_LOGIN: i32 = 4;

/// Why `gh` cannot be used. It is the cause of an [`Error`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Lack {
    Program,
    Login,
    /// The host is not GitHub, as far as `gh` knows.
    Host,
}

impl std::error::Error for Lack {}

impl std::fmt::Display for Lack {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(match self {
            Self::Program => "gh is not installed",
            Self::Login => "gh is not logged in",
            Self::Host => "the remote is not on a GitHub host that gh knows",
        })
    }
}

impl Lack {
    pub(super) fn behind(error: &Error) -> Option<Self> {
        error.cause.as_deref()?.downcast_ref().copied()
    }

    pub(super) fn error(self) -> Error {
        Error::failed(self.to_string()).caused_by(self).hint(match self {
            Self::Program => "Install it from https://cli.github.com, and run `gh auth login`.",
            Self::Login => "Run `gh auth login`, or set GH_TOKEN.",
            Self::Host => "For GitHub Enterprise, run `gh auth login --hostname HOST`.",
        })
    }
}

/// One repository's part of the API.
pub(super) struct Gh<'a> {
    machine: &'a Machine,
    program: PathBuf,
    address: &'a Address,
}

impl<'a> Gh<'a> {
    /// It sends nothing.
    pub(super) async fn at(
        address: &'a Address,
        project: &Project,
        machine: &'a Machine,
    ) -> Result<Self> {
        let host = address.host.as_str();
        let is_github = host == "github.com"
            || host.ends_with(".ghe.com")
            || machine.variable("GH_HOST").is_some_and(|own| own.eq_ignore_ascii_case(host));
        let Some(program) = machine.tether().variables.find("gh", project.root()) else {
            return Err(if is_github { Lack::Program } else { Lack::Host }.error());
        };
        let gh = Self { machine, program, address };
        // `gh` would offer GH_ENTERPRISE_TOKEN to any host that it is pointed at.
        if !is_github && gh.run(&["config", "get", "user", "--host", host], None).await.is_err() {
            return Err(Lack::Host.error());
        }
        Ok(gh)
    }

    /// `path` follows the repository's own.
    pub(super) async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        serde_json::from_slice(&self.api(path, &[], None).await?).map_err(unreadable)
    }

    pub(super) async fn pages<T: DeserializeOwned>(&self, path: &str) -> Result<Vec<T>> {
        let pages = self.api(&format!("{path}?per_page=100"), &["--paginate"], None).await?;
        let pages = serde_json::Deserializer::from_slice(&pages).into_iter();
        pages.map(|page| page.map_err(unreadable)).collect()
    }

    pub(super) async fn list<T: DeserializeOwned>(&self, path: &str) -> Result<Vec<T>> {
        Ok(self.pages::<Vec<T>>(path).await?.into_iter().flatten().collect())
    }

    /// The open and the closed pull requests from `head`, which is `OWNER:BRANCH`.
    pub(super) async fn pulls_from<T: DeserializeOwned>(&self, head: &str) -> Result<Vec<T>> {
        let query = ["--method", "GET", "-f", "state=all", "-f", &format!("head={head}")];
        serde_json::from_slice(&self.api("/pulls", &query, None).await?).map_err(unreadable)
    }

    pub(super) async fn post<T: DeserializeOwned>(&self, path: &str, body: &Value) -> Result<T> {
        let mut file = tempfile::NamedTempFile::new().cannot("create a temporary file")?;
        file.write_all(body.to_string().as_bytes()).cannot("write a temporary file")?;
        let answer = self.api(path, &["--method", "POST", "--input", "-"], Some(file.path()));
        serde_json::from_slice(&answer.await?).map_err(unreadable)
    }

    /// With its colour codes.
    pub(super) async fn log_of(&self, job: u64) -> Result<String> {
        let path = format!("/actions/jobs/{job}/logs");
        // A recent `gh` prints a coloured log only with this flag, and an older one lacks it.
        let log = match self.api(&path, &["--allow-escape-sequences"], None).await {
            Err(_) => self.api(&path, &[], None).await?,
            Ok(log) => log,
        };
        Ok(String::from_utf8_lossy(&log).into_owned())
    }

    async fn api(&self, path: &str, flags: &[&str], body: Option<&Path>) -> Result<Vec<u8>> {
        let endpoint = format!("repos/{}{path}", self.address);
        self.run(&[&["api", "--hostname", &self.address.host, &endpoint], flags].concat(), body)
            .await
    }

    /// In the home folder, so that it starts nothing that an agent wrote.
    async fn run(&self, arguments: &[&str], input: Option<&Path>) -> Result<Vec<u8>> {
        let input = input.map_or(Input::Empty, |file| Input::File(file.to_owned()));
        let tether = self.machine.tether();
        let mut command =
            tether.command(&self.program, &self.machine.home, input).cannot("run gh")?;
        for colouring in ["GH_FORCE_TTY", "CLICOLOR_FORCE", "GH_DEBUG", "DEBUG"] {
            command.env_remove(colouring);
        }
        command.args(arguments).env("GH_NO_UPDATE_NOTIFIER", "1").env("GH_TELEMETRY", "false");
        let (gh, output) = Companion::start(command).cannot("run gh")?;
        let (mut output, mut answer) = (output.take(MAX_ANSWER_BYTES), Vec::new());
        let Ok(read) = tokio::time::timeout(PATIENCE, output.read_to_end(&mut answer)).await else {
            return Err(Error::failed(format!("gh did not end in {} s", PATIENCE.as_secs()))
                .hint("Check your connection, and try again."));
        };
        if read.cannot("read gh's answer")? as u64 == MAX_ANSWER_BYTES {
            return Err(Error::failed("GitHub's answer is over 64 MB"));
        }
        let (code, said) = gh.end();
        if code == Some(0) {
            return Ok(answer);
        }
        let refusal: Value = serde_json::from_slice(&answer).unwrap_or_default();
        if code == Some(NEEDS_LOGIN) || refusal["status"] == "401" {
            return Err(Lack::Login.error());
        }
        let reasons = refusal["errors"].as_array().into_iter().flatten();
        let reasons = reasons.map(|it| it["message"].as_str().map_or(it.to_string(), Into::into));
        let said = format!("{} {}", said.trim_start_matches("gh: "), text::list(reasons));
        Err(Error::failed(format!(
            "gh failed on {}: {}",
            self.address,
            text::headline(&redact(&said), 500)
        ))
        .hint("`gh auth status` shows whether your login reaches that repository."))
    }
}

fn unreadable(error: serde_json::Error) -> Error {
    Error::failed(format!("cannot read GitHub's answer: {error}"))
}
