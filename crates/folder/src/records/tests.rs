use std::fs;
use std::path::Path;

use crate::pattern;

const LAYERS: &str = "step picks delay signal finding proposal question remark fact note pause \
                      legacy run caveat handoff updates task_file views journal";

/// The code of a module and of those inside it, without their tests.
fn source(path: &Path) -> String {
    match fs::read_dir(path) {
        Ok(entries) => entries.map(|entry| source(&entry.unwrap().path())).collect(),
        Err(_) if path.ends_with("tests.rs") => String::new(),
        Err(_) => fs::read_to_string(path.with_extension("rs")).unwrap(),
    }
}

#[test]
fn a_module_uses_only_those_before_it() {
    let layers = Vec::from_iter(LAYERS.split(' '));
    for (at, name) in layers.iter().enumerate() {
        let code = source(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src/records").join(name));
        for path in pattern!(r"\b(?:crate|super)::(?:records::)?(\{[^}]*|\w+)").captures_iter(&code)
        {
            let mut used = path[1].split(|c: char| !c.is_alphanumeric() && c != '_');
            assert_eq!(used.find(|used| layers[at + 1..].contains(used)), None, "in {name}");
        }
    }
}
