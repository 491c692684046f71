//! Starting work from a form.

use super::in_browser;
use crate::lab::*;

#[test]
fn a_workflow_starts_from_a_form_of_its_values() {
    in_browser(|| {
        let mut lab = Lab::new();
        lab.write("minutes.txt", "The roof was repaired.");
        lab.workflow(
            "1. **Sum up.** Writer reads `[SOURCE_FILE]` and writes `[OUTPUT_FILE]` for [AUDIENCE].",
        );
        lab.write(
            "crew/workflows/broken one.md",
            "# Broken\n## Steps\n1. **Fly.** Pilot writes `a.md`.",
        );
        lab.replies([write("summary.md", "The roof is sound.\n")]);
        lab.browse("workflows", "fromAForm");

        assert_eq!(lab.agents(), ["writer"]);
        assert_has(&lab.requests()[0].task(), "for tenants & <owners>");
    });
}

#[test]
fn the_board_can_ask_for_a_branch() {
    in_browser(|| {
        let Some(mut lab) = Lab::confined() else { return };
        lab.commit();
        lab.replies([write("a.txt", "a\n")]);
        lab.browse("workflows", "onABranch");

        lab.waiting("branch");
        assert!(!lab.path("a.txt").exists());
    });
}
