//! One owner's way through every section.

use crewbook_scripted::{call, done, say};
use serde_json::json;

use super::{HOSTILE, in_browser};
use crate::lab::*;

#[test]
fn the_owner_works_in_a_real_browser() {
    in_browser(|| {
        let mut lab = Lab::new();
        lab.write("minutes.txt", "The roof was repaired. Fines are abolished.");
        lab.append(
            "crew/crew.toml",
            "[models.'anthropic:scripted']\nprice = { input = 3, output = 15 }\n",
        );
        let propose = |file: &str| {
            call(
                "propose_change",
                json!({
                    "file_path": file,
                    "content": "# House style\n\nUse British spelling.\n",
                    "reason": "You corrected the spelling twice.",
                }),
            )
        };
        lab.script(move |request| {
            let task = request.task();
            let reply = match request.agent().as_str() {
                "sysadmin" => nth(
                    request,
                    &[
                        propose("AGENTS.md"),
                        propose("CLAUDE.md"),
                        propose("CLAUDE.local.md"),
                        done("Proposed a house style."),
                    ],
                ),
                "orchestrator" if task.contains("The summary is in summary.md.") => {
                    say("You are welcome.")
                }
                "orchestrator" => nth(
                    request,
                    &[
                        delegate(&[("writer", "Summarise minutes.txt", &["summary.md"])]),
                        say("The summary is in summary.md."),
                    ],
                ),
                "writer" => nth(
                    request,
                    &[
                        read("minutes.txt"),
                        write("CLAUDE.md", "x"),
                        call("ask_owner", json!({ "question": "Who will read it?" })),
                        write("summary.md", "The roof is repaired.\n"),
                        done("Wrote two sentences."),
                    ],
                ),
                "researcher" if task.contains("Step 1") => nth(
                    request,
                    &[write(
                        "crew/projects/research-brief/findings.md",
                        "| Finding | Quotation | Source |\n|-|-|-|\n| Roof done | roof was \
                         repaired | minutes.txt |\n| No fines | abolished | minutes.txt |",
                    )],
                ),
                "researcher" => {
                    nth(request, &[progress(60, "Compare the quotes"), say("…").stalled()])
                }
                _ => done(HOSTILE),
            };
            reply.using(6000, 400)
        });
        lab.crewbook(&["run", "--agent", "sysadmin", "Set a house style"]).exits(0);
        lab.crewbook(&[
            "workflow",
            "run",
            "research-brief",
            "SOURCE_FILE=minutes.txt",
            "QUESTION=What changed?",
            "OUTPUT_FILE=brief.md",
        ])
        .exits(3);
        lab.browse("tour", "tour");

        assert_eq!([lab.read("AGENTS.md"), lab.read("CLAUDE.local.md")], ["# Mine\n", "By hand."]);
        assert!(!lab.path("CLAUDE.md").exists() && lab.path("summary.md").exists());
        assert_has(&lab.read("crew/projects/research-brief/rejected.md"), "No fines");
        assert!(
            lab.events("answered").iter().all(|event| event["answer"]["channel"] == "dashboard")
        );
    });
}
