//! The `crewbook` command.

mod cli;
mod commands;
mod completion;
mod editor;
mod hook;
mod keyboard;
mod live;
mod output;
mod prompt;
mod prose;
mod render;
mod typing;

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use crewbook_folder::document::{self, Extractor};
use crewbook_gate::sandbox;

use crate::cli::{Cli, Command, HookArgs};
use crate::output::Output;

/// What a script can tell from the exit code.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Exit {
    Done = 0,
    Failed = 1,
    Usage = 2,
    /// Paused, or waiting for the owner.
    Waiting = 3,
}

fn main() -> ExitCode {
    let arguments: Vec<OsString> = std::env::args_os().collect();
    // Every command of an agent comes through here, so it skips all other start-up.
    if let [_, first, orders, program, rest @ ..] = &arguments[..]
        && first == sandbox::SUPERVISE
    {
        return sandbox::supervise(&orders.to_string_lossy(), program, rest).map_or_else(
            |error| {
                output::note(format_args!("crewbook: the sandbox did not start: {error}"));
                ExitCode::from(126)
            },
            ExitCode::from,
        );
    }

    if let [_, only] = &arguments[..]
        && only == document::EXTRACT
    {
        let served = document::serve(std::io::stdin(), std::io::stdout());
        return served.map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS);
    }
    if let Ok(program) = std::env::current_exe() {
        let path = std::env::var_os("PATH").unwrap_or_default();
        Extractor { program, path, tesseract_data: std::env::var_os("TESSDATA_PREFIX") }.install();
    }

    // A hook comes before every tool call, and building every command's parser is a tenth of its time.
    if let [_, rest @ ..] = &arguments[..]
        && rest.first().is_some_and(|first| first == "hook")
        && let Ok(call) = HookArgs::try_parse_from(rest)
    {
        return answer_hook(call, None);
    }
    let cli = Cli::try_parse_from(&arguments).unwrap_or_else(|mistake| {
        // To a client, exit code 2 would block whatever the event is.
        if mistake.use_stderr() && arguments.get(1).is_some_and(|first| first == "hook") {
            let _ = mistake.print();
            std::process::exit(Exit::Failed as i32);
        }
        let json = mistake.use_stderr() && arguments.iter().any(|argument| argument == "--json");
        Output { json }
            .show(&serde_json::json!({ "error": mistake.to_string(), "hint": null }), |_, _| {});
        mistake.exit()
    });
    if let Some(Command::Hook(call)) = cli.command {
        return answer_hook(call, cli.directory);
    }
    let output = Output { json: cli.json };
    ExitCode::from(
        commands::dispatch(cli, output).unwrap_or_else(|error| output.error(&error)) as u8
    )
}

fn answer_hook(
    HookArgs { host, worker, never_block, mode }: HookArgs,
    directory: Option<PathBuf>,
) -> ExitCode {
    if worker { hook::relay(host) } else { hook::answer(host, mode.into(), never_block, directory) }
}
