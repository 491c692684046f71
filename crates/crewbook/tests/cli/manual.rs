//! The manual, and the archive that it ships in.

use std::fs;
use std::net::TcpStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};

use crewbook_scripted::{done, say};
use rustix::process::{Pid, Signal, kill_process_group};

use crate::lab::*;

fn top() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

fn pages() -> Vec<(PathBuf, String)> {
    let files = fs::read_dir(top().join("docs"))
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .chain([top().join("README.md")]);
    files
        .filter(|file| file.extension().unwrap() == "md")
        .map(|file| (file.clone(), fs::read_to_string(file).unwrap()))
        .collect()
}

fn blocks<'a>(page: &'a str, language: &'a str) -> impl Iterator<Item = &'a str> {
    page.split("```")
        .skip(1)
        .step_by(2)
        .filter_map(move |block| block.strip_prefix(language)?.strip_prefix('\n'))
}

#[test]
fn the_reference_is_current() {
    let printed = Lab::empty().crewbook(&["manual", "--markdown"]).stdout;
    assert!(
        fs::read_to_string(top().join("docs/commands.md")).unwrap() == printed,
        "run `crewbook manual --markdown > docs/commands.md`"
    );
}

#[test]
fn every_link_leads_somewhere_and_every_example_loads() {
    for (file, page) in pages() {
        let links = page.split("](").skip(1).filter_map(|rest| rest.split([')', '#']).next());
        links.filter(|link| !link.contains("://")).for_each(|link| {
            assert!(file.with_file_name(link).exists(), "{}: {link}", file.display())
        });
        let lab = Lab::new();
        lab.write(".claude/skills/house-style/SKILL.md", "Be brief.");
        for settings in blocks(&page, "toml") {
            lab.write("crew/crew.toml", settings);
            lab.crewbook(&["agents"]).exits(0);
        }
        for workflow in blocks(&page, "markdown").filter(|block| block.contains("## Steps")) {
            lab.write("crew/workflows/flow.md", workflow);
            lab.crewbook(&["workflow", "check", "flow"]).exits(0);
        }
    }
}

/// Each page's commands run in order, in a project of their own. `ID` is the first item in the inbox.
#[test]
fn the_commands_that_the_manual_shows_work() {
    let mut count = 0;
    for (file, page) in pages() {
        let Some(mut lab) = Lab::confined() else { return };
        lab.stand_in("crewbook", &format!("exec '{BINARY}' \"$@\""));
        lab.write("minutes.txt", "The roof was repaired.");
        lab.write("papers/one.txt", "Consensus is hard.");
        lab.write("request.txt", "Write a brief.");
        lab.write("plan.json", blocks(&page, "json").next().unwrap_or_default());
        lab.commit();
        lab.script(|request| {
            let task = request.task();
            let outputs = task
                .lines()
                .filter_map(|line| line.strip_prefix("Output: `")?.split('`').next())
                .chain(["notes/week.md"].into_iter().filter(|path| task.contains(path)));
            let table = "| Finding | Quotation | Source |\n|-|-|-|\n| a | b | c |\n| d | e | f \
                         |\n| g | h | i |\n";
            match request.agent().as_str() {
                "orchestrator" if task.contains("Write a brief.") => {
                    nth(request, &[delegate(&[("writer", "Output: `brief.md`", &["brief.md"])])])
                }
                "orchestrator" => say("Done."),
                "reviewer" | "validator" => done("Good."),
                _ => nth(request, &outputs.map(|path| write(path, table)).collect::<Vec<_>>()),
            }
        });
        // Those that name a model or wait for a person have tests of their own.
        let commands = blocks(&page, "sh").flat_map(str::lines).filter(|line| {
            line.starts_with("crewbook ")
                && !["--model", "serve", "drill", "crewbook  "]
                    .iter()
                    .any(|word| line.contains(word))
        });
        for command in commands {
            let first =
                lab.json(&["inbox"])["items"][0]["id"].as_str().unwrap_or_default().to_owned();
            let ran = Ran::from(
                lab.program("sh")
                    .args(["-c", &command.replace(" ID", &format!(" {first}"))])
                    .spawn()
                    .unwrap(),
            );
            let waits = command.starts_with("crewbook workflow run research-brief");
            assert_eq!(
                ran.code,
                if waits { 3 } else { 0 },
                "{}: {command}\n{ran:?}",
                file.display()
            );
            count += 1;
        }
    }
    assert!(count > 15);
}

/// Lays out what `dist` is told to pack, in a folder with a space in its name.
fn unpacked_archive(lab: &mut Lab) -> PathBuf {
    let folder = lab.home().join("My downloads");
    fs::create_dir(&folder).unwrap();
    let settings: toml::Table =
        fs::read_to_string(top().join("dist-workspace.toml")).unwrap().parse().unwrap();
    for included in settings["dist"]["include"].as_array().unwrap() {
        let path = top().join(included.as_str().unwrap());
        if !path.is_dir() {
            fs::copy(&path, folder.join(path.file_name().unwrap())).unwrap();
        }
    }
    // Not the binary itself, which takes long to copy.
    lab.stand_in("built", &format!("exec '{BINARY}' \"$@\""));
    fs::rename(lab.home().join("bin/built"), folder.join("crewbook")).unwrap();
    folder
}

fn assert_opens_the_dashboard(lab: &mut Lab, launcher: &Path) {
    lab.stand_in(
        if cfg!(target_os = "macos") { "open" } else { "xdg-open" },
        "cp \"$1\" \"$HOME/opened\"",
    );
    let mut window = lab.program(launcher.to_str().unwrap());
    window.process_group(0);
    let (server, url) = lab.serving(window);
    wait_until("the browser is opened", || {
        fs::read_to_string(lab.home().join("opened")).is_ok_and(|page| page.contains(&url))
    });
    // As when the terminal's window is closed.
    kill_process_group(Pid::from_child(&server.0), Signal::HUP).unwrap();
    let address = url.split('/').nth(2).unwrap();
    wait_until("the dashboard stops", || TcpStream::connect(address).is_err());
    assert!(lab.home().join("Crewbook/crew").is_dir());
}

#[test]
fn the_archive_installs_and_runs_the_main_job_elsewhere() {
    let mut lab = Lab::empty();
    let installer = unpacked_archive(&mut lab).join("install");
    Ran::from(lab.program(installer.to_str().unwrap()).spawn().unwrap()).exits(0);
    let installed = lab.home().join(".local");
    assert_has(
        &fs::read_to_string(installed.join("share/man/man1/crewbook.1")).unwrap(),
        "crewbook workflow run",
    );
    assert_has(
        &fs::read_to_string(installed.join("share/bash-completion/completions/crewbook")).unwrap(),
        "--lane",
    );
    assert!(
        lab.program(installed.join("bin/crewbook").to_str().unwrap())
            .args(["run", "Go"])
            .status()
            .unwrap()
            .success()
    );
    assert_opens_the_dashboard(&mut lab, &installed.join("bin/crewbook-dashboard"));
}

#[test]
fn a_double_click_in_the_archive_opens_a_terminal_and_the_dashboard() {
    let mut lab = Lab::empty();
    let launcher = unpacked_archive(&mut lab).join("Open Crewbook.command");
    lab.stand_in("xdg-terminal-exec", "touch \"$HOME/terminal\"; exec \"$@\"");
    assert_opens_the_dashboard(&mut lab, &launcher);
    assert!(lab.home().join("terminal").exists());
}

#[test]
fn a_closed_pipe_is_a_quiet_end_and_help_fits_a_screen() {
    let lab = Lab::new();
    for arguments in [&["agents"][..], &["completions", "zsh"], &["manual"], &["audit", "--json"]] {
        let mut child = lab.spawn(arguments);
        drop(child.stdout.take());
        assert_eq!(Ran::from(child).exits(0).stderr, "");
    }
    let help = lab.crewbook(&["--help"]).stdout;
    assert!(help.lines().count() <= 40);
    let reference = lab.crewbook(&["manual", "--markdown"]).stdout;
    reference
        .split("**`crewbook ")
        .skip(1)
        .for_each(|entry| assert_has(&help, entry.split([' ', '`']).next().unwrap()));
}
