//! How workflows' pages are read.

use serde_json::{Value, json};

use crate::lab::*;

fn check(lab: &Lab) -> Value {
    lab.json(&["workflow", "check", "crew/workflows/flow.md"])
}

#[test]
fn what_is_ambiguous_is_an_error_with_its_line() {
    let lab = Lab::new();
    for (steps, line, said) in [
        ("1. Summarise it in `a.md`.", 5, "does not start with who does it"),
        ("1. Writer and Coder write `a.md`.", 5, "names both Writer and Coder"),
        ("1. Poet writes `a.md`.", 5, "no agent is named `Poet`"),
        ("1. The Orchestrator writes `a.md`.", 5, "does no work"),
        ("1. Auditor writes `a.md`.", 5, "does not let it write a.md"),
        ("1. Writer handles `a.md`.", 5, "whether it reads or writes a.md"),
        ("1. Writer writes `~/a.md`.", 5, "outside the project"),
        ("1. Writer loads /none and writes `a.md`.", 5, "loads /none"),
        (
            "1. Writer writes `a.md`.\n2. Coder writes `./A.md`.\n   - Parallel: with step 1",
            6,
            "run in parallel, and both write",
        ),
        ("1. Writer writes `a.md`.\n   - Repeat: until done", 6, "needs a bound"),
        ("1. Writer writes `a.md`.\n   - If: it looks fine", 6, "is not a condition"),
        ("1. Writer writes `a.md`.\n   - Chek: `true`", 6, "did you mean `check`"),
        ("1. Writer writes `a.md`.\n   - On error: continue or stop", 6, "could mean"),
        ("1. Writer writes `a.md`.\n   - On error: skip to step 7", 5, "there is none"),
        (
            "1. Writer writes `a.md`.\n3. Coder writes `b.md`.\n2. Coder writes `c.md`.",
            7,
            "out of order",
        ),
        (
            "1. Writer writes `a.md`.\n## Handoffs\n- `x/a.md`\n- `y/a.md`",
            5,
            "could be any of x/a.md, y/a.md",
        ),
        (
            "1. Writer writes `a.md`.\n## Errors\n- Agent fails: stop\n- Agent error: continue",
            8,
            "another response",
        ),
        (
            "1. Writer writes `a.md`.\n   - Owner approves it first.",
            5,
            "has lines for owner, writer",
        ),
        (
            "1. Writer writes `a.md`.\n2. Coder writes `b.md` if step 1 fails.",
            6,
            "put it on an `If:` line",
        ),
        (
            "1. Writer writes `a.md` and `b.md`.\n2. Owner reviews `a.md` and `b.md`, and writes \
             `c.md`.",
            6,
            "which of a.md, b.md",
        ),
        (
            "1. Writer writes `a.md`.\n2. Coder writes `v.md`.\n   If any citation fails, go\n   back \
             to step 1.",
            7,
            "Repeat: from step 1 until `v.md` does not contain",
        ),
        ("1. Writer writes `a.md`.\n2. Coder writes `b.md`. Otherwise redo step 1.", 6, "Repeat:"),
        (
            "1. Writer writes `a.md`.\n2. Coder writes `b.md`. W razie błędu wróć do kroku 1.",
            6,
            "Repeat:",
        ),
        ("1. Writer writes `a.md`.\n## Notes\nOn a wrong date, return to step 1.", 7, "Repeat:"),
        ("1. Writer writes `a.md`. If it is short, skip to step 3.", 5, "On error: skip to step 3"),
        ("1. Writer writes `a.md`. Skip this step on Mondays.", 5, "If: `a.md`"),
        ("1. Writer writes `a.md`. If a source is missing, stop.", 5, "On error: stop"),
        ("1. Writer writes `a.md`. If it fails, retry twice.", 5, "On error: retry 2 times"),
        ("1. Writer writes `a.md` and waits for the owner.", 5, "Owner reviews"),
        ("1. Writer lists the errors in `a.md`.", 5, "Writes: `a.md`"),
        ("1. Writer writes `a.md`.\n   - For each: `in/*`", 5, "Writes: `a/[FILE_NAME].md`"),
        ("1. Writer writes `a.md`.\n   - For each: paper we have", 6, "For each: `papers/*.pdf`"),
        ("1. Owner reviews `[FILE]`.\n   - For each: `in/*`", 5, "gather them first"),
        ("1. Writer thinks.\n   - For each: `in/*`\n2. Coder reads `[FILE]`.", 7, "no `For each:`"),
        ("Nothing.", 4, "no numbered steps"),
    ] {
        lab.workflow(steps);
        let found = lab.crewbook(&["workflow", "check", "flow", "--json"]).exits(1).json();
        let errors: Vec<&Value> = found["problems"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|problem| problem["severity"] == "error")
            .collect();
        assert_has(errors[0]["message"].as_str().unwrap(), said);
        assert_eq!((errors.len(), &errors[0]["line"]), (1, &json!(line)), "{errors:?}");
    }
}

#[test]
fn a_page_reads_the_same_however_it_is_saved() {
    let lab = Lab::new();
    let (head, steps) = (
        "# Flow\n**Purpose:** Test.\n",
        "## 2. Step Sequence\n1. **Do.** Writer writes `a.md`.\n2. Owner reviews `a.md`.\n   - \
         If: `a.md` contains \"x\"\n",
    );
    let rest = "## 3. Handoff Specifications\n- `Owner's Inbox/a.md`\n## 4. Error Handling\n| a | \
                b |\n|---|---|\n| Agent fails | Retry once |\n";
    let understood = |bytes: &[u8]| {
        lab.write("crew/workflows/flow.md", bytes);
        let mut steps = check(&lab)["steps"].clone();
        steps.as_array_mut().unwrap().iter_mut().for_each(|step| step["line"] = 0.into());
        steps
    };
    let page = [head, steps, rest].concat();
    let clean = understood(page.as_bytes());
    assert_eq!(
        (&clean[1]["gate"], &clean[1]["reads"]),
        (&json!(true), &json!(["Owner's Inbox/a.md"]))
    );
    for variant in [
        [head, rest, steps].concat(),
        page.replace("Step Sequence", "STEP SEQUENCE").replace("Error Handling", "error handling"),
        format!("\u{feff}{}", page.replace('\n', "  \r\n")),
        page.replace('\'', "’").replace("\"x\"", "“x”"),
    ] {
        assert_eq!(understood(variant.as_bytes()), clean, "{variant}");
    }
    assert_eq!(
        understood(
            &format!("\u{feff}{page}")
                .encode_utf16()
                .flat_map(u16::to_le_bytes)
                .collect::<Vec<_>>()
        ),
        clean
    );
}

#[test]
fn a_new_workflow_is_clean_listed_and_drawn() {
    let lab = Lab::new();
    lab.crewbook(&["workflow", "new", "Flow"]).exits(0);
    lab.crewbook(&["workflow", "new", "flow"]).exits(1).says("already exists");
    assert_eq!(check(&lab)["problems"], json!([]));
    lab.crewbook(&["workflow", "list"]).says("flow OUTPUT_FILE=… SOURCE_FILE=…");
    lab.workflow("1. **A \"<b>\".** Writer writes `a.md`.\n2. Owner reviews `a.md`.");
    assert_eq!(
        lab.crewbook(&["workflow", "graph", "flow"]).stdout,
        "flowchart TD\n    s1[\"1. A #34;#60;b#62;#34; (Writer)\"]\n    s2{\"2. (Owner)\"}\n    \
         s1 --> s2\n"
    );
}

#[test]
fn steps_may_be_headings_with_inputs_and_outputs() {
    let lab = Lab::new();
    lab.write(
        "crew/workflows/flow.md",
        "# F\n## Step 1: Draft\nThe writer does it.\n- Input: `a.md`\n- Output: `b.md`, a \
         list\n## Errors\n| Scenario | Action | Who |\n|-|-|-|\n| Agent fails | Retry twice | Us |",
    );
    let step = &check(&lab)["steps"][0];
    assert_eq!(
        json!([
            step["role"],
            step["reads"],
            step["writes"][0]["path"],
            step["responses"]["failed-agent"]["retries"]
        ]),
        json!(["writer", ["a.md"], "b.md", 2])
    );
}

#[test]
fn clear_prose_is_carried_out_and_advice_to_the_agent_is_left_alone() {
    let lab = Lab::new();
    lab.workflow(
        "1. Writer writes `a.md`. Do not go back to step 1. Skip the preface, and stop at page 9.
2. Coder writes `b.md`, in parallel with step 1. Quote \"go to step 7\" as it is.
3. Researcher checks `a.md`. Reports in `v.md`.
   If `v.md` contains \"FAILS\", go back to step 1, at most 2 times.",
    );
    let steps = &lab.crewbook(&["workflow", "check", "flow", "--json"]).exits(0).json()["steps"];
    assert_eq!(
        json!([steps[1]["after"], steps[2]["reads"], steps[2]["writes"][0]["path"]]),
        json!([[], ["a.md"], "v.md"])
    );
    let until = json!({ "not": { "contains": { "path": "v.md", "text": "FAILS" } } });
    assert_eq!(steps[2]["repeat"], json!({ "from": 1, "until": until, "rounds": 3 }));
}

#[test]
fn keyed_lines_are_enough_for_a_page_in_another_language() {
    let lab = Lab::new();
    let first = "Badacz czyta [FILE] i dopisuje wnioski do `wnioski.md`.
   - Role: Researcher
   - For each: `prace/*.pdf`
   - Appends: `wyniki/wnioski.md`";
    let second = "Właściciel to zatwierdza, a w razie błędu wraca do kroku 1.
   - Role: Owner
   - Reads: `wyniki/wnioski.md`
   - Repeat: from step 1, at most 2 rounds";
    for page in [
        format!(
            "# Przegląd\n## 1. Cel\n1. Wiedzieć.\n## 2. Kroki\n1. {first}\n2. {second}\n## Uwagi\n1. Nic."
        ),
        format!("# Przegląd\n1. {first}\n2. {second}"),
        format!("# Przegląd\n## Kroki\n### Krok 1: Czytanie\n{first}\n### Krok 2: Zgoda\n{second}"),
    ] {
        lab.write("crew/workflows/flow.md", &page);
        let found = lab.crewbook(&["workflow", "check", "flow", "--json"]).exits(0).json();
        let [first, second] = &found["steps"].as_array().unwrap()[..] else { panic!("{found}") };
        let output = &first["writes"][0];
        assert_eq!(
            json!([first["reads"], output["path"], output["appends"], second["gate"]]),
            json!([["[FILE]"], "wyniki/wnioski.md", true, true]),
            "{page}"
        );
        lab.crewbook(&["workflow", "check", "flow"]).says("file of `prace/*.pdf`");
    }
}
