//! `crewbook hook`. It runs before every tool call, so it starts no runtime and loads no model.

use std::io::{self, Read, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use crewbook_app::hosted::Hook;
use crewbook_folder::{Error, Project, Result};
use crewbook_hosts::hook::{Event, MAX_PAYLOAD_BYTES, Payload, Printed};
use crewbook_hosts::install::Mode;
use crewbook_hosts::worker::LINE;
use crewbook_hosts::{Client, json};

/// Short of the time limit in the client's settings, at which an older client would run the tool.
const DEADLINE: Duration = Duration::from_secs(25);

/// In a worker, the task that started it decides.
pub(crate) fn relay(client: Client) -> ExitCode {
    let payload = payload();
    let answer = crewbook_app::relay::hook(&std::env::var(LINE).unwrap_or_default(), &payload);
    print(&answer.unwrap_or_else(|error| Printed::failure(client, &payload, &error.to_string())))
        .into()
}

pub(crate) fn answer(
    client: Client,
    mode: Mode,
    never_block: bool,
    directory: Option<PathBuf>,
) -> ExitCode {
    let failure = move |payload: &[u8], why: &str| {
        if mode.observe || never_block {
            Printed { stderr: why.to_owned(), ..Printed::default() }
        } else {
            Printed::failure(client, payload, why)
        }
    };
    let bytes = Arc::new(OnceLock::<Vec<u8>>::new());
    let so_far = Arc::clone(&bytes);
    let _ = std::thread::Builder::new().stack_size(256 << 10).spawn(move || {
        std::thread::sleep(DEADLINE);
        let event = so_far.get().and_then(|bytes| Event::named_in(bytes));
        std::thread::sleep(Duration::from_secs(event.map_or(0, |event| event.seconds() - 30)));
        std::process::exit(
            print(&failure(so_far.get().map_or(&[], Vec::as_slice), "it took too long")).into(),
        );
    });
    let bytes = bytes.get_or_init(payload);
    print(
        &judge(client, mode, directory, bytes)
            .unwrap_or_else(|error| failure(bytes, &error.to_string())),
    )
    .into()
}

fn judge(client: Client, mode: Mode, directory: Option<PathBuf>, bytes: &[u8]) -> Result<Printed> {
    if bytes.len() as u64 == MAX_PAYLOAD_BYTES {
        return Err(Error::failed(format!("its input is over {} MB", MAX_PAYLOAD_BYTES >> 20)));
    }
    let payload: Payload = json::parse(bytes)
        .map_err(|error| Error::failed(format!("its input is not understood: {error}")))?;
    let machine = crate::commands::machine()?;
    // A client that was started from another inherits that one's variable.
    let variable = client.describe().hooks.project_variable;
    let started_in = variable.and_then(|name| machine.variable(name)).map(PathBuf::from);
    let folder = directory.or(started_in).or(payload.cwd.clone().filter(|cwd| cwd.is_dir()));
    let project = Project::around(&folder.unwrap_or_else(|| ".".into()))?;
    let answer =
        Hook { project: &project, host: &machine, client, mode, payload: &payload }.answer()?;
    Ok(answer.printed(client, payload.event))
}

fn payload() -> Vec<u8> {
    let mut payload = Vec::new();
    let _ = io::stdin().take(MAX_PAYLOAD_BYTES).read_to_end(&mut payload);
    payload
}

fn print(printed: &Printed) -> u8 {
    let _ = io::stdout().write_all(printed.stdout.as_bytes()).and_then(|()| io::stdout().flush());
    let _ = io::stderr().write_all(printed.stderr.as_bytes());
    printed.code
}
