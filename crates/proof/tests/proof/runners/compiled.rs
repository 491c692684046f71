use super::*;

fn go_test(body: &str) -> String {
    format!("package p\nimport (\"os\"; \"testing\")\nvar _ = os.Exit\n{body}\n")
}

#[test]
fn go_tells_packages_apart_and_prints_as_it_would() {
    if !have("command -v go") {
        return;
    }
    let sums = r#"func TestSum(t *testing.T) {
        t.Run("one", func(t *testing.T) { t.Log("unseen") })
        t.Run("two", func(t *testing.T) { t.Errorf("got 41, want 42") })
    }
    func TestLater(t *testing.T) { t.Skip() }"#;
    let project = Project::with(&[
        ("go.mod", "module m\ngo 1.21\n"),
        ("a/a_test.go", &go_test(sums)),
        ("b/b_test.go", &go_test("func TestSum(t *testing.T) {}")),
        ("empty/e.go", "package p"),
        ("panics/p_test.go", &go_test(r#"func TestP(t *testing.T) { panic("oh") }"#)),
        ("quits/q_test.go", &go_test("func TestQ(t *testing.T) { os.Exit(1) }")),
        ("unbuilt/u_test.go", &go_test("func TestU(t *testing.T) { missing() }")),
    ]);
    let ran = project.run("go test $(go list ./...)");
    ran.has(
        1,
        &[
            "FAIL m/a | TestSum",
            "pass m/a | TestSum/one",
            "FAIL m/a | TestSum/two",
            "skip m/a | TestLater",
            "pass m/b | TestSum",
            "FAIL m/panics | TestP",
            "FAIL m/panics |",
            "FAIL m/quits | TestQ",
            "FAIL m/quits |",
            "FAIL m/unbuilt |",
        ],
    );
    ran.says("TestSum/two", &["got 41, want 42"]).says("m/unbuilt", &["undefined: missing"]);
    ran.says("m/panics", &["panic: oh"]);

    project.run("go test -C b").has(0, &["pass m/b | TestSum"]);
    let cached = project.run("go test ./b");
    assert_eq!(cached.has(0, &["pass m/b | TestSum"]).reading.output, "ok  \tm/b\t(cached)\n");
    let untimed = |command| project.run(command).reading.output.replace(char::is_numeric, "");
    assert_eq!(untimed("go test ./a") + "FAIL\n", untimed("go test ./a | cat"));

    let only = [TestId::new("m/a", "TestLater")];
    project.check(&Check::new("tests", "go test ./a ./b"), &only).has(0, &["skip m/a | TestLater"]);
}

#[test]
fn cargo_tells_crates_apart_and_keeps_going() {
    let manifest = |name| format!("[package]\nname = '{name}'\nedition = '2021'");
    let sums = r#"
        /// ```
        /// assert!(true);
        /// ```
        pub fn add() {}
        #[test] fn same() { println!("test fake ... ok"); assert_eq!(20 + 21, 42); }
        #[test] #[ignore = "slow"] fn later() {}
        #[test] #[should_panic] fn panics() { panic!() }"#;
    let project = Project::with(&[
        ("Cargo.toml", "[workspace]\nmembers = ['a', 'b']\nresolver = '2'"),
        ("a/Cargo.toml", &manifest("a")),
        ("a/src/lib.rs", sums),
        ("a/tests/it.rs", "#[test] fn aborts() { std::process::abort() }"),
        ("b/Cargo.toml", &manifest("b")),
        ("b/src/lib.rs", "#[test] fn same() {}"),
        ("b/tests/it.rs", "#[test] fn quits() { std::process::exit(0) }"),
    ]);
    for command in ["cargo test", "cargo -q test -- --test-threads 1", "cargo t -- --show-output"] {
        let ran = project.run(command);
        ran.has(
            101,
            &[
                "FAIL a/src/lib.rs | same",
                "skip a/src/lib.rs | later",
                "pass a/src/lib.rs | panics",
                "FAIL a/tests/it.rs |",
                "pass b/src/lib.rs | same",
                "FAIL b/tests/it.rs |",
                "pass doc tests of a | a/src/lib.rs - add",
            ],
        );
        ran.says("same", &["left: 41", "right: 42"]).says("a/tests/it.rs", &["SIGABRT"]);
        let output = &ran.reading.output;
        assert!(!output.contains("{\"reason") && !output.contains("::crewbook"), "{output}");
        assert_eq!(output.contains("Running"), !command.contains("-q"), "{output}");
    }
    if have("command -v cargo-nextest") {
        let passed = ["pass a | panics", "pass b | same", "pass b::it | quits"];
        let ran = project.run("cargo nextest run");
        ran.has(100, &[&passed[..], &["FAIL a | same", "FAIL a::it | aborts"]].concat());
        ran.says("same", &["left: 41", "right: 42"]);
    }
    fs::write(project.root().join("b/src/lib.rs"), "pub fn f() { missing() }").unwrap();
    project.run("cargo test").has(101, &["FAIL b |"]).says("b", &["`missing`", "b/src/lib.rs"]);
}
