use std::collections::BTreeMap;
use std::fs;

use tempfile::TempDir;

use super::*;

const SETTINGS: &str = ".config/opencode/opencode.json";

fn home(files: &[(&str, &str)]) -> (TempDir, BTreeMap<String, String>) {
    let home = TempDir::new().unwrap();
    for (name, text) in files {
        let file = home.path().join(name);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, text).unwrap();
    }
    let variables = [("HOME", home.path().to_str().unwrap()), ("TEAM", "blue")];
    let variables = variables.map(|(name, value)| (name.to_owned(), value.to_owned())).into();
    (home, variables)
}

fn config_for(files: &[(&str, &str)], model: Option<&str>) -> Result<Value> {
    let (home, variables) = home(files);
    let (folder, variables) = (home.path(), &variables);
    let (empty, scratch, lasting) = (folder, folder, folder);
    let launch = Launch {
        empty,
        scratch,
        lasting,
        program: folder,
        task: "",
        system: "",
        model,
        tools: &[],
        variables,
        secret: "",
    };
    config(&launch, &OwnSettings::of(variables))
}

#[test]
fn the_chosen_provider_is_merged_and_filled_in() {
    let first = r#"{"model": "a/b/c", "agent": {"x": {"prompt": "{file:gone}"}},
        "provider": {"a": {"options": {"apiKey": "{file:key}", "team": "red"}}}}"#;
    let second = r#"{"provider": {"a": {"options": {"team": "{env:TEAM}", "b": "{file:~/b}"}}}, // Mine.
        }"#;
    let files = [
        (SETTINGS, first),
        (".config/opencode/opencode.jsonc", second),
        (".config/opencode/key", "k\"ey\n"),
        ("b", "{env:TEAM}"),
    ];
    let options = json!({ "apiKey": "k\"ey", "team": "blue", "b": "{env:TEAM}" });
    assert_eq!(
        config_for(&files, None).unwrap()["provider"],
        json!({ "a": { "options": options, "whitelist": ["b/c"] } })
    );
}

#[test]
fn the_model_is_the_runs_or_the_settings_or_the_last_used() {
    let last = r#"{"recent": [{"providerID": "a", "modelID": "last"}]}"#;
    let files = [(".local/state/opencode/model.json", last), (SETTINGS, r#"{"model": "a/set"}"#)];
    let model = |files, given| config_for(files, given).map(|config| config["model"].clone());
    assert_eq!(model(&files, Some("a/given")).unwrap(), "a/given");
    assert_eq!(model(&files, None).unwrap(), "a/set");
    assert_eq!(model(&files[..1], None).unwrap(), "a/last");
    assert!(model(&[], None).unwrap_err().to_string().contains("no model is chosen"));
    assert!(model(&[], Some("bare")).unwrap_err().to_string().contains("names no provider"));
    assert!(model(&[(SETTINGS, "{")], None).unwrap_err().to_string().contains(SETTINGS));
}

#[test]
fn settings_that_cannot_be_switched_off_are_refused() {
    let refusal = |file, text| {
        let (root, variables) = home(&[(file, text)]);
        OwnSettings::of(&variables).refuse_overrides(root.path()).err().map(|it| it.to_string())
    };
    assert_eq!(refusal("etc/opencode/opencode.json", r#"{"share": "disabled"}"#), None);
    for (file, text, reason) in [
        ("etc/opencode/opencode.jsonc", r#"{"permission": "allow"}"#, "`permission` in"),
        ("Library/Managed Preferences/ai.opencode.managed.plist", "", "plist beats"),
        (".local/share/opencode/auth.json", r#"{"corp": {"type": "wellknown"}}"#, "login at corp"),
    ] {
        assert!(refusal(file, text).unwrap().contains(reason), "{file}");
    }
}
