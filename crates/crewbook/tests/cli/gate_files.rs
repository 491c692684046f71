//! The files that a gate writes for the owner.

use crate::lab::*;

#[test]
fn a_gate_writes_no_formula_and_rounds_no_number() {
    let id = "12345678901234567890123";
    for (source, list) in [
        ("items.json", format!(r#"[{{"name": "=1+1", "id": {id}}}]"#)),
        ("items.csv", format!("name,id\n=1+1,{id}\n")),
    ] {
        let mut lab = Lab::new();
        lab.workflow(&format!(
            "1. Writer writes `{source}`.\n2. Owner reviews `{source}` and appends to `kept.csv`."
        ));
        lab.write("kept.csv", "name,id\n=MINE(),1\n");
        lab.replies([write(source, &list)]);
        lab.crewbook(&["workflow", "run", "flow"]).exits(3).says(id);
        lab.crewbook(&["approve", &lab.waiting("gate")]).exits(0);
        lab.crewbook(&["resume"]).exits(0);
        let kept = lab.read("kept.csv").replace('"', "");
        assert_eq!(kept, format!("name,id\n=MINE(),1\n'=1+1,{id}\n"));
    }
}
