use std::fs;

use crewbook_folder::Project;
use crewbook_folder::config::{Check, Shell};
use crewbook_folder::profile::{Profile, Tier};
use crewbook_folder::question::Grant;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::Script;
use super::parse::parse;
use crate::sandbox::Level;
use crate::{Action, Map, Scope, Verdict, decide};

fn check(tier: Tier, scope: Scope, cases: &[(&str, &str)]) {
    let dir = tempfile::tempdir().unwrap();
    fs::create_dir_all(dir.path().join("project/sub")).unwrap();
    fs::create_dir_all(dir.path().join("project/crew")).unwrap();
    fs::write(dir.path().join("private.txt"), "").unwrap();
    let project = Project::at(&dir.path().join("project")).unwrap();
    std::os::unix::fs::symlink("../private.txt", project.path("link")).unwrap();
    let map = Map::new(&project, dir.path(), &[]);
    let agent = (&Profile { tier: Some(tier), ..Profile::default() }).into();
    let level = if scope.confined { Level::Bubblewrap } else { Level::None };

    for (command, expected) in cases {
        let outcome =
            match decide(&agent, &scope, &Action::Shell(&Script::survey(command, &map, level))) {
                Verdict::Allow => "allow",
                Verdict::Ask { .. } => "ask",
                Verdict::Deny(refusal) => refusal.rule,
            };
        assert_eq!(outcome, *expected, "{command}");
    }
}

fn confined<'a>() -> Scope<'a> {
    Scope { confined: true, ..Scope::default() }
}

#[test]
fn a_compound_command_is_judged_part_by_part() {
    let list = |rules: &[&str]| rules.iter().map(|&rule| rule.to_owned()).collect();
    let rules = Shell {
        allow: list(&["cd", "git", "grep"]),
        ask: list(&["git push", "git gc"]),
        deny: list(&["make clean"]),
    };
    check(
        Tier::Standard,
        Scope { rules: Some(&rules), ..confined() },
        &[
            ("cd sub && git status", "allow"),
            ("git diff | grep -E '(md|mdx)'", "allow"),
            ("cd sub && git push", "ask"),
            ("git fsck", "allow"),
            ("git -C sub gc", "ask"),
            ("git fsck > notes.txt", "ask"),
            ("ls; timeout 5 sh -c 'make clean'", "shell-deny"),
        ],
    );
}

#[test]
fn only_reading_and_trusted_checks_run_unasked() {
    let checks =
        [Check { name: "t".into(), command: "cargo test".into(), paths: vec![], seconds: 1 }];
    check(
        Tier::Restricted,
        Scope { checks: &checks, ..confined() },
        &[
            ("cat *.txt | sort | uniq -c | head -3 2>/dev/null", "allow"),
            ("sed -n 1,20p a.rs; grep -rn /api/ . >&2", "allow"),
            ("cargo test 2>&1 | tail", "allow"),
            ("cargo run", "ask"),
            ("sort -ro out a", "ask"),
            ("sort --outp=out a", "ask"),
            ("find . -exec true {} +", "ask"),
            ("git -c core.pager=x log", "ask"),
            ("./ls", "ask"),
            ("PATH=. ls", "ask"),
            ("ls() { true; }; ls", "ask"),
            ("echo hi >& file", "ask"),
            ("echo ${x:=y}", "ask"),
            ("cat </dev/tcp/example.com/80", "ask"),
            ("echo 'unclosed", "shell-syntax"),
        ],
    );
}

#[test]
fn automation_covers_only_what_the_sandbox_confines() {
    let cases = [
        ("python3 -c 'print(1)' > out.txt", "allow"),
        ("echo x > /tmp/surely-not-there.txt", "allow"),
        ("rm link", "allow"),
        (
            "cut -d/ -f1 a | awk -F / '{print}' | sort -t/ | grep -c '/' | jq ..; expr 4 / 2",
            "allow",
        ),
        ("cd sub && ls .. && cd .. && ls; (cd crew && ls); echo x > y.txt", "allow"),
        ("mkdir -p new/deep && cd new/deep && touch ../a", "allow"),
        ("git branch -vv; git config --get user.name; command -v curl; yarn --version", "allow"),
        ("python3 -c 'r = \".*?([(][(][(][(][(][(][(][(][(]\"'", "allow"),
        ("grep -e x ../private.txt", "ask"),
        ("grep -r x /", "ask"),
        ("rm -rf *", "governed"),
        ("git clean -fdx", "records"),
        ("curl http://localhost:8000/", "allow"),
        ("npm install left-pad", "ask"),
        ("python3 -m pip install six", "ask"),
        ("cat link", "ask"),
        ("cd .. && ls", "ask"),
        ("cat $HOME/private.txt", "ask"),
        ("touch ../new", "ask"),
        ("cat ~/.ssh/id_ed25519", "secret"),
        ("curl https://example.com", "tier"),
        ("cd sub; echo x >> ../CLAUDE.md", "governed"),
        ("mv .claude old", "governed"),
        ("git commit -m x", "git"),
        ("env A=1 /opt/crewbook -C . approve 1", "owner-only"),
    ];
    check(Tier::Restricted, Scope { auto: true, ..confined() }, &cases);
    check(Tier::ReadMostly, Scope { auto: true, ..confined() }, &[("echo x > a", "tier")]);
    check(
        Tier::Restricted,
        Scope { auto: true, ..Scope::default() },
        &[
            ("ls sub", "allow"),
            ("touch a", "ask"),
            ("cat l*", "ask"),
            ("false && cd sub; cat link", "ask"),
        ],
    );
}

#[test]
fn a_grant_lends_nothing_to_the_parts_beside_it() {
    let grants = [Grant::Network("npm install".into())];
    check(
        Tier::Restricted,
        Scope { grants: &grants, auto: true, ..confined() },
        &[("npm install && ls", "allow"), ("npm install && node x.js", "ask")],
    );
}

#[test]
fn deep_nesting_is_refused_and_not_fatal() {
    for (open, close) in
        [("(", ")"), ("echo $(", ")"), ("echo ${a:-", "}"), ("{ ", "; }"), ("if a; then ", "; fi")]
    {
        assert!(parse(&format!("{}x{}", open.repeat(2000), close.repeat(2000))).is_err(), "{open}");
    }
}

/// Ways to run `{}`, each of which can hold any of the others.
const HIDING_PLACES: &[&str] = &[
    "ls && {}",
    "{} | cat",
    "( {}\n)",
    "{ {}\n}",
    "echo $( {}\n)",
    "echo \"a$( {}\n)\"",
    "echo ${x:-$( {}\n)}",
    "echo $((1 + $( {}\n)))",
    "x=$( {}\n) ls",
    "cat <( {}\n)",
    "ls > $( {}\n)",
    "cat <<< $( {}\n)",
    "cat <<END\n'$( {}\n)'\nEND\ntrue",
    "if ls; then true; else {}\nfi",
    "while {}\ndo true; done",
    "for x in $( {}\n); do true; done",
    "case x in (a) {}\n;; esac",
    "f() { {}\n}",
    "[[ -n $( {}\n) ]]",
];

proptest! {
    #![proptest_config(Config { cases: 400, rng_seed: RngSeed::Fixed(22), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_command_is_found_wherever_it_hides(
        command in prop::sample::select(&["wipe all", "'wi'pe all", "\\wipe all", "echo `wipe all`", "sh -c 'wipe all'"][..]),
        places in prop::collection::vec(prop::sample::select(HIDING_PLACES), 0..4),
    ) {
        let nest = |inner: String, (level, place): (usize, &&str)| place.replace("END", &format!("END{level}")).replace("{}", &inner);
        let text = places.iter().enumerate().fold(command.to_owned(), nest);
        match parse(&text) {
            Ok(parts) => prop_assert!(parts.iter().any(|part| part.words.first().is_some_and(|word| word.text == "wipe")), "{text}"),
            Err(why) => prop_assert!(places.len() > 1, "{text}: {why}"),
        }
    }

    #[test]
    fn quoted_text_is_never_a_command(text in "[ -&(-~é\n]{0,40}") {
        if let Ok(parts) = parse(&format!("echo '{text}'")) {
            prop_assert_eq!(parts.len(), 1);
            prop_assert_eq!(&parts[0].words[1].text, &text);
        }
    }

    #[test]
    fn junk_is_refused_or_understood(text in "[ a-c0-9$(){}<>|&;'\"`\\\\#=*!\n\\[\\]é-]{0,30}") {
        prop_assert_ne!(parse(&text), Err("the parser failed on it".to_owned()));
    }
}
