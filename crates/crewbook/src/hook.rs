//! `crewbook hook`. It runs before every tool call, so it starts no runtime and loads no model.

use std::io::{self, Read, Write};
use std::process::ExitCode;

use crewbook_app::relay;
use crewbook_hosts::Client;
use crewbook_hosts::hook::{MAX_PAYLOAD_BYTES, Printed};
use crewbook_hosts::worker::LINE;

pub(crate) fn answer(client: Client, worker: bool) -> ExitCode {
    let mut payload = Vec::new();
    let _ = io::stdin().take(MAX_PAYLOAD_BYTES).read_to_end(&mut payload);
    let printed = if worker {
        relay::hook(&std::env::var(LINE).unwrap_or_default(), &payload)
            .unwrap_or_else(|error| Printed::failure(client, &payload, &error.to_string()))
    } else {
        Printed::default()
    };
    let _ = io::stdout().write_all(printed.stdout.as_bytes());
    let _ = io::stderr().write_all(printed.stderr.as_bytes());
    ExitCode::from(printed.code)
}
