use std::fs;
use std::path::Path;

/// Each crate, and the others that it may use besides `folder`.
const ARROWS: &[(&str, &str)] = &[
    ("plans", "team audit workplace gate proof translation"),
    ("audit", "gate"),
    ("crewbook", "app web gate hosts memory proof"),
    ("web", "app proof quotations"),
    (
        "app",
        "clients plans audit team codemap memory runner local model workplace gate hosts scripted proof quotations fleet",
    ),
    ("clients", "team runner memory workplace gate hosts proof"),
    ("local", "model"),
    ("team", "memory codemap workplace gate hosts proof bibliography quotations"),
    ("memory", "codemap hosts"),
    ("codemap", ""),
    ("runner", "model workplace gate hosts typeset bibliography"),
    ("hosts", ""),
    ("model", ""),
    ("fleet", "workplace gate"),
    ("workplace", "gate"),
    ("proof", ""),
    ("quotations", "documents"),
    ("bibliography", "quotations"),
    ("gate", ""),
    ("folder", "documents"),
    ("documents", ""),
    ("translation", ""),
    ("typeset", ""),
    ("scripted", ""),
];

#[test]
fn each_crate_uses_only_those_below_it() {
    let crates = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
    assert_eq!(fs::read_dir(crates).unwrap().count(), ARROWS.len());
    for (name, allowed) in ARROWS {
        let manifest = fs::read_to_string(crates.join(name).join("Cargo.toml")).unwrap();
        let shipped = manifest.split("[dev-dependencies]").next().unwrap();
        for used in shipped
            .lines()
            .filter_map(|line| line.strip_prefix("crewbook-")?.split(['.', ' ']).next())
        {
            assert!(
                used == "folder" || allowed.split(' ').any(|allowed| allowed == used),
                "{name} uses {used}"
            );
        }
    }
}
