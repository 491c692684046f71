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
use crate::{Action, PathResolver, Scope, Verdict, decide};

fn check(tier: Tier, scope: Scope, cases: &[(&str, &str)]) {
    for (command, expected) in cases {
        let outcome = match verdict(tier, scope, command, |_| {}) {
            Verdict::Allow => "allow",
            Verdict::Ask { .. } => "ask",
            Verdict::Deny(refusal) => refusal.rule,
        };
        assert_eq!(outcome, *expected, "{command}");
    }
}

/// What the owner is asked for, in the question's words.
fn needs(verdict: Verdict) -> String {
    match verdict {
        Verdict::Allow => String::new(),
        Verdict::Ask { grants, .. } => {
            grants.iter().map(ToString::to_string).collect::<Vec<_>>().join("; ")
        }
        Verdict::Deny(refusal) => refusal.rule.to_owned(),
    }
}

fn verdict(tier: Tier, scope: Scope, command: &str, adjust: impl Fn(&mut Script)) -> Verdict {
    let dir = tempfile::tempdir().unwrap();
    fs::create_dir_all(dir.path().join("project/sub")).unwrap();
    fs::create_dir_all(dir.path().join("project/crew")).unwrap();
    fs::write(dir.path().join("private.txt"), "").unwrap();
    let project = Project::at(&dir.path().join("project")).unwrap();
    std::os::unix::fs::symlink("../private.txt", project.path("link")).unwrap();
    let resolver = PathResolver::new(&project, dir.path(), &[]);
    let agent = (&Profile { tier: Some(tier), ..Profile::default() }).into();
    let level = if scope.confined { Level::Bubblewrap } else { Level::None };
    let scripts = r#"{"scripts": {"test": "npm run test-ci", "test-ci": "nyc mocha", "e": "ava"}}"#;
    fs::write(project.path("package.json"), scripts).unwrap();
    fs::write(project.path("sub/package.json"), r#"{"scripts": {"test": "vitest"}}"#).unwrap();

    let mut script = Script::survey(command, &resolver, level);
    adjust(&mut script);
    decide(&agent, &scope, &Action::Shell(&script))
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
    let checks = [Check::new("t", "cargo test")];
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
fn a_trusted_checks_runner_takes_other_arguments_in_a_sandbox() {
    let cases: [(&str, &[&str], &[&str]); 4] = [
        (
            ".venv/bin/python -m pytest -q",
            &[
                ".venv/bin/python -m pytest tests/test_x.py -k y 2>&1 | tail -5",
                "cd sub && timeout 60 python3.12 -m pytest",
                "source .venv/bin/activate && pytest -x",
                "uv run --frozen pytest",
            ],
            &[
                "python -c pytest",
                "python pytest",
                "python -m pip list",
                "./pytest",
                "pytest > out.txt",
                "pytest ../private.txt",
                "pytest; touch a",
                "uv run --with x pytest",
                "npm test",
            ],
        ),
        (
            "pnpm --recursive --no-bail run test",
            &[
                "npm test -- x",
                "pnpm --filter a test",
                "npx mocha test/a.js",
                "node_modules/.bin/mocha",
                "cd sub && pnpm vitest run",
            ],
            &["npm run deploy", "npx ava", "npx -p other mocha", "pnpm dlx mocha", "node x.js"],
        ),
        ("go test ./...", &["go test ./x -run Y"], &["go run .", "cargo test"]),
        ("cargo test --workspace", &["cargo -q test -p x"], &["cargo run test", "cargo $X test"]),
    ];
    for (command, allowed, asked) in cases {
        let checks = [Check::new("t", command)];
        let all = |commands: &[&'static str], outcome| -> Vec<_> {
            commands.iter().map(|command| (*command, outcome)).collect()
        };
        let scope = Scope { checks: &checks, ..confined() };
        check(Tier::Restricted, scope, &[all(allowed, "allow"), all(asked, "ask")].concat());
        check(Tier::Restricted, Scope { confined: false, ..scope }, &all(allowed, "ask"));
    }
}

#[test]
fn always_is_offered_for_a_wider_prefix_in_a_sandbox() {
    for (command, inside, outside) in [
        (".venv/bin/python -c 'print(1)'", Some(".venv/bin/python -c"), None),
        ("python3 - <<'END'\nprint(1)\nEND", Some("python3 -"), None),
        ("pytest -x", Some("pytest"), None),
        ("node a.js", Some("node"), Some("node a.js")),
        ("npx tsc --noEmit", Some("npx tsc"), Some("npx tsc")),
        ("make lint", Some("make lint"), Some("make lint")),
        ("rm -r sub", None, None),
        ("find . -delete", None, None),
        ("node a.js > out.txt", None, None),
    ] {
        for (confined, prefix) in [(true, inside), (false, outside)] {
            let grant = prefix.map_or(Grant::Script(command.into()), |p| Grant::Command(p.into()));
            let scope = Scope { confined, ..Scope::default() };
            assert_eq!(needs(verdict(Tier::Restricted, scope, command, |_| {})), grant.to_string());
        }
    }
}

#[test]
fn a_grant_allows_what_it_says_and_a_wide_one_only_in_a_sandbox() {
    let grants = [
        Grant::Command("node a.js".into()),
        Grant::Script("python3 -c 1".into()),
        Grant::Command("ruff".into()),
    ];
    let rules = Shell { ask: vec!["ruff clean".into()], ..Shell::default() };
    let scope = Scope { grants: &grants, rules: Some(&rules), ..confined() };
    check(
        Tier::Restricted,
        scope,
        &[
            ("node a.js 2", "allow"),
            ("node b.js", "ask"),
            ("python3 -c 1", "allow"),
            ("python3 -c 2", "ask"),
            ("ruff check", "allow"),
            ("ruff clean", "ask"),
        ],
    );
    check(Tier::Restricted, Scope { confined: false, ..scope }, &[("ruff check", "ask")]);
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
fn a_request_for_the_network_names_its_hosts() {
    let auto = Scope { auto: true, ..confined() };
    for (command, expected) in [
        ("npm install x", "connect to registry.npmjs.org"),
        ("python3 -m pip install x", "connect to files.pythonhosted.org; connect to pypi.org"),
        ("pip install -i https://me:pw@Example.org:8443/simple x", "connect to example.org:8443"),
        ("npm i --registry=http://localhost:4873 x", ""),
        ("curl -i https://example.com/a@b | jq .", "connect to example.com"),
        ("curl https://$HOST/", ""),
        ("echo https://example.com; node x.js https://example.com", ""),
        ("git clone https://example.com/a.git", "connect to example.com"),
        ("git fetch origin", "use the whole network in `git fetch …`"),
        ("ssh example.com ls", "use the whole network in `ssh example.com …`"),
    ] {
        assert_eq!(needs(verdict(Tier::Standard, auto, command, |_| {})), expected, "{command}");
    }
    for (command, hosts, expected) in [
        ("node x.js", &[][..], ""),
        ("curl http://localhost:8000/", &[], "connect to port 8000 of this machine"),
        ("node -e 'fetch(\"https://example.com\")'", &[], "connect to example.com"),
        ("node x.js", &["https://example.com/a"], "connect to example.com"),
        ("node x.js", &["[::1]:5432"], "connect to port 5432 of this machine"),
        ("node x.js", &["*"], "hosts"),
    ] {
        let declare = |script: &mut Script| {
            script.wants_network = true;
            script.hosts = hosts.iter().map(|&host| host.to_owned()).collect();
        };
        assert_eq!(needs(verdict(Tier::Standard, auto, command, declare)), expected, "{command}");
    }
}

#[test]
fn an_allowed_host_needs_no_question_where_a_sandbox_keeps_to_it() {
    let domains = ["*.npmjs.org".to_owned(), "example.com:8080".to_owned()];
    let scope = Scope { domains: &domains, ..confined() };
    let asked = |scope, command| needs(verdict(Tier::Standard, scope, command, |_| {}));
    assert_eq!(asked(scope, "npm ci"), "run `npm ci …`");
    let auto = Scope { auto: true, ..scope };
    assert_eq!(asked(auto, "npm ci && curl http://example.com:8080"), "");
    assert_eq!(asked(auto, "curl http://example.com"), "connect to example.com");
    assert_eq!(
        asked(Scope { confined: false, ..auto }, "npm ci"),
        "run `npm ci …`; use the whole network in `npm ci …`"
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
