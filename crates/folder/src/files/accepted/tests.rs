use std::process::Command;

use super::*;

struct Ground {
    dir: tempfile::TempDir,
    project: Project,
    rules: AcceptedRules,
}

/// All of the project, with each file's kind, mode, number of names and content.
const DESCRIBE: &str = "find . ! -type d ! -path './crew/.local/*' | sort | while read -r file; do \
    ls -ld \"$file\" | awk '{print $1, $2, $NF}'; cat \"$file\" 2>&1 || true; done";

impl Ground {
    fn new() -> Self {
        let dir = tempfile::tempdir().unwrap();
        fs::create_dir(dir.path().join("project")).unwrap();
        let project = Project::at(&dir.path().join("project")).unwrap();
        let rules = AcceptedRules::of(&project, &dir.path().join("state"));
        let ground = Self { dir, project, rules };
        ground.sh("mkdir -p crew/memory crew/projects .claude team docs web .git/hooks
            for file in crew/charter.md team/a.md docs/rules.md web/AGENTS.md memo .git/config
            do echo owner > $file; done
            ln -s docs/rules.md CLAUDE.md; ln -s ../team .claude/agents; ln memo crew/memory/a.md");
        ground
    }

    fn sh(&self, script: &str) -> String {
        let mut shell = Command::new("sh");
        let output = shell.args(["-ec", script]).current_dir(self.project.root()).output().unwrap();
        assert!(output.status.success(), "{script}: {output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    fn guard(&self) -> Guard {
        self.rules.guard(&Instructions::load(&self.project, &[]), &[]).unwrap()
    }

    /// Ends the guard as a kill does, long ago.
    fn cut_off_earlier(&self, guard: Guard) {
        drop(guard);
        thread::sleep(Duration::from_millis(50));
        let beat = Timestamp::now().as_nanosecond() - GRACE;
        self.rules.lock().unwrap().0.write_all_at(&beat.to_le_bytes(), 0).unwrap();
        thread::sleep(Duration::from_millis(50));
    }
}

#[test]
fn whatever_a_command_does_to_the_rules_is_put_back_even_after_a_kill() {
    for command in [
        "echo agent > CLAUDE.md; echo agent > memo",
        "rm CLAUDE.md .claude/agents; echo agent > CLAUDE.md; mkdir .claude/agents",
        "rm -r crew/charter.md .claude team web",
        "echo agent > AGENTS.md; chmod a-w .",
        "mkdir -p team/new; echo agent > team/new/b.md; chmod 0 team/new team",
        "mkdir -p a/.claude/rules; echo agent > a/.claude/rules/b.md; chmod a-w a/.claude/rules",
        "echo agent > crew/projects/AGENTS.md; echo agent > .git/hooks/pre-commit",
        "rm crew/charter.md; mkdir crew/charter.md; echo agent > crew/charter.md/a",
        "rm crew/charter.md; mkfifo crew/charter.md",
        "rm -r docs; ln -s web docs",
        "rm -r crew/memory",
        "chmod 0 crew/charter.md; echo web > web/../.gitignore",
    ] {
        let ground = Ground::new();
        let (before, guard) = (ground.sh(DESCRIBE), ground.guard());
        ground.sh(command);
        assert!(ground.rules.are_disturbed().unwrap() || command.contains("a/.claude"));
        drop(guard);
        ground.rules.require().unwrap();
        assert_eq!(ground.sh(DESCRIBE), before, "{command}");

        assert!(!ground.rules.unreported().unwrap().is_empty(), "{command}");
        ground.rules.reported(&[]).unwrap();
        assert!(!ground.rules.file.exists(), "{command}");
        ground.sh("chmod -R u+rwx .");
    }
}

#[test]
fn a_name_that_a_command_gives_to_a_rule_no_longer_leads_to_it() {
    let ground = Ground::new();
    let guard = ground.guard();
    ground.sh("ln crew/charter.md alias");
    guard.conclude(&[]).unwrap();
    assert_eq!(ground.sh("echo agent > alias; cat crew/charter.md"), "owner\n");

    let shielded = [RelPath::trusted("crew")];
    let guard = ground.rules.guard(&Instructions::load(&ground.project, &[]), &shielded).unwrap();
    ground.sh("mv memo moved");
    guard.conclude(&[]).unwrap();
    let script = "echo agent > moved; echo later >> memo; cat crew/memory/a.md";
    assert_eq!(ground.sh(script), "owner\nlater\n");
}

#[test]
fn an_edit_after_a_kill_is_the_owners_but_a_new_mode_is_no_edit() {
    let ground = Ground::new();
    let guard = ground.guard();
    ground.sh("echo agent | tee crew/charter.md team/a.md");
    ground.cut_off_earlier(guard);
    ground.sh("echo later | tee team/a.md AGENTS.md; chmod 600 crew/charter.md");
    ground.rules.require().unwrap();
    assert_eq!(ground.sh("cat crew/charter.md team/a.md AGENTS.md"), "owner\nlater\nlater\n");
}

#[test]
fn the_record_moves_with_the_folder() {
    let ground = Ground::new();
    let (guard, moved) = (ground.guard(), ground.dir.path().join("moved"));
    if ground.project.root().metadata().unwrap().created().is_ok() {
        ground.sh("echo agent > crew/charter.md; mv ../project ../moved");
        drop(guard);
        let (project, state) = (Project::at(&moved).unwrap(), ground.dir.path().join("state"));
        AcceptedRules::of(&project, &state).require().unwrap();
        assert_eq!(project.read_text(Project::CHARTER).unwrap().unwrap(), "owner\n");
    }
}

// Other systems refuse a name that is not text.
#[cfg(target_os = "linux")]
#[test]
fn a_restore_that_fails_stops_all_work_until_it_succeeds_or_the_owner_steps_in() {
    let charter = RelPath::trusted(Project::CHARTER);
    for (remedy, expected) in [
        ("rm crew/charter.md/*", "owner\n"),
        ("rm -r crew/charter.md; echo later > crew/charter.md", "later\n"),
        ("", ""),
    ] {
        let ground = Ground::new();
        let guard = ground.guard();
        ground
            .sh(r#"cd crew; rm charter.md; mkdir charter.md; touch "charter.md/$(printf '\377')""#);
        guard.conclude(&[]).unwrap();
        assert_eq!(ground.rules.unrestored().unwrap()[0].path, charter);
        assert!(ground.rules.require().is_err());
        assert!(ground.rules.guard(&Instructions::default(), &[]).is_err());

        match remedy {
            "" => ground.rules.accept(std::slice::from_ref(&charter)).unwrap(),
            remedy => drop(ground.sh(remedy)),
        }
        ground.rules.require().unwrap();
        assert_eq!(ground.sh("cat crew/charter.md || true"), expected);
    }
}
