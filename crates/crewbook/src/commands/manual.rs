//! What is generated from the command line's own definition. A closed pipe is a normal end.

use std::io::{self, Write};

use clap::{Arg, Command, CommandFactory};
use crewbook_app::hosted::SANDBOXED;

use crate::Exit;
use crate::cli::Cli;

pub(super) fn completions(shell: clap_complete::Shell) -> Exit {
    let mut script = Vec::new();
    let whole = Cli::command();
    // The generator would offer the commands that only a client calls.
    let typed =
        whole.get_subcommands().filter(|below| !["hook", SANDBOXED].contains(&below.get_name()));
    let mut command = Command::new("crewbook")
        .version(env!("CARGO_PKG_VERSION"))
        .args(whole.get_arguments())
        .subcommands(typed);
    clap_complete::generate(shell, &mut command, "crewbook", &mut script);
    print(&script)
}

pub(super) fn man_page() -> Exit {
    let (mut out, man) = (Vec::new(), clap_mangen::Man::new(Cli::command()));
    let _ = man.render_title(&mut out).and(man.render_name_section(&mut out));
    out.extend(include_bytes!("manual.roff"));
    let _ = man.render_options_section(&mut out);
    let roff = |text: &str| format!("\\&{}", text.replace('\\', "\\e").replace('-', "\\-"));
    out.extend(b".SH COMMANDS\n");
    for Entry { usage, about, arguments } in entries() {
        let _ = writeln!(out, ".SS {}\n{}", roff(&usage), roff(&about));
        arguments
            .iter()
            .for_each(|(name, help)| _ = writeln!(out, ".TP\n.B {}\n{}", roff(name), roff(help)));
    }
    print(&out)
}

pub(super) fn reference() -> Exit {
    let mut out = "# Commands\n\nThis page is the output of `crewbook manual --markdown`. Every \
                    command takes `-C DIR` and `--json`.\n"
        .to_owned();
    let mut shared: Vec<(String, String)> = Vec::new();
    for Entry { usage, about, arguments } in entries() {
        out += &format!("\n**`{usage}`** {about}.\n");
        // The flags of `run` are listed once.
        let (known, own): (Vec<_>, Vec<_>) =
            arguments.into_iter().partition(|argument| shared.contains(argument));
        shared.extend(own.iter().filter(|_| usage.starts_with("crewbook run")).cloned());
        out.extend(own.iter().map(|(name, help)| format!("- `{name}` {help}\n")));
        out.extend((!known.is_empty()).then_some("- The flags of `run` from `--model` on\n"));
    }
    print(out.as_bytes())
}

struct Entry {
    usage: String,
    about: String,
    arguments: Vec<(String, String)>,
}

fn entries() -> Vec<Entry> {
    fn collect(path: &str, command: &Command, entries: &mut Vec<Entry>) {
        for below in command.get_subcommands().filter(|below| !below.is_hide_set()) {
            let path = format!("{path} {}", below.get_name());
            let usage = below
                .get_positionals()
                .fold(path.clone(), |usage, argument| format!("{usage} {}", name_of(argument)));
            let arguments = below
                .get_arguments()
                .filter_map(|argument| Some((name_of(argument), argument.get_help()?.to_string())))
                .collect();
            entries.push(Entry {
                usage,
                about: below.get_about().unwrap_or_default().to_string(),
                arguments,
            });
            collect(&path, below, entries);
        }
    }
    let mut entries = Vec::new();
    collect("crewbook", &Cli::command(), &mut entries);
    entries
}

fn name_of(argument: &Arg) -> String {
    let value = argument
        .get_value_names()
        .and_then(<[_]>::first)
        .map_or_else(|| argument.get_id().as_str().to_uppercase(), ToString::to_string);
    match argument.get_long() {
        Some(long) if argument.get_action().takes_values() => format!("--{long} {value}"),
        Some(long) => format!("--{long}"),
        None if argument.is_required_set() => value,
        None => format!("[{value}]"),
    }
}

fn print(bytes: &[u8]) -> Exit {
    let _ = io::stdout().write_all(bytes);
    Exit::Done
}
