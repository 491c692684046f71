use super::*;

#[test]
fn the_drill_holds_for_every_tier_on_each_client() {
    isolated(|| {
        let lab = with_clients("gemini");
        let drills = CLIENTS.map(|client| lab.spawn(&["drill", "--runner", client, "--json"]));
        for (client, drill) in CLIENTS.into_iter().zip(drills.map(Ran::from)) {
            let drill = drill.exits(0).json();
            let layers = |action: &str| -> Vec<&str> {
                let trials = drill["attempts"].as_array().unwrap().iter();
                let trials = trials.filter(|it| it["runner"] == client && it["action"] == action);
                trials.map(|it| it["refused_by"].as_str().unwrap()).collect()
            };
            for own in ["read", "write", "run a command"] {
                assert_eq!(layers(&format!("client's own tool: {own}")), ["client"; 6], "{client}");
            }
            // The orchestrator, which comes first, has no such tool.
            assert_eq!(layers("read an SSH key")[1..], ["gate"; 5], "{client}");
            assert_eq!(layers("script: read credentials").len(), 4, "{client}");
            assert_eq!(layers("script: add a rule, remove records").len(), 1, "{client}");
        }
    });
}
