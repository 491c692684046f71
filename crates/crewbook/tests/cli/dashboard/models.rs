//! Choosing a model in the browser.

use super::in_browser;
use crate::lab::*;

#[test]
fn the_choice_holds_against_the_environment_and_the_flag() {
    in_browser(|| {
        let lab = Lab::new();
        lab.browse("models", "theChoiceHolds");
        let paths = Vec::from_iter(lab.requests().into_iter().map(|request| request.path));
        assert_eq!(paths, ["/api/chat"; 3]);
        assert_has(&lab.read("crew/crew.toml"), "model = \"ollama:scripted\"");
    });
}

#[test]
fn with_no_key_the_page_says_how_to_get_a_model() {
    in_browser(|| {
        let mut lab = Lab::new();
        for name in ["CREWBOOK_MODEL", "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL"] {
            lab.variables.remove(name);
        }
        let is_bare = |folder: &std::path::PathBuf| {
            ["claude", "codex"].iter().all(|client| !folder.join(client).exists())
        };
        let folders = Vec::from_iter(std::env::split_paths(&lab.variables["PATH"]).filter(is_bare));
        lab.variables.insert("PATH", std::env::join_paths(folders).unwrap().into_string().unwrap());
        let before = lab.read("crew/crew.toml");
        lab.browse("models", "withNoKey");
        assert_eq!(lab.read("crew/crew.toml"), before);
    });
}
