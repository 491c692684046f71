//! Crewbook's own sentences, as the dashboard shows them.
//!
//! A sentence is written once for every front end, and marks its next step as a command. Where the
//! dashboard has a button or a page for that command, the mark is drawn as that control's name.

use crewbook_folder::text::{self, Mark};
use maud::{Markup, html};

use crate::markdown::span;

/// Each command, and the control that does the same. The first that fits is taken.
const CONTROLS: [(&str, &str); 22] = [
    ("agents", "Team"),
    ("answer", "Answer"),
    ("approve", "Approve"),
    ("audit waive", "Waive"),
    ("audit", "Audit"),
    ("brain list", "Search"),
    ("inbox", "Inbox"),
    ("log", "Timeline"),
    ("memory remove", "Remove"),
    ("memory", "Memory"),
    ("reject", "Reject"),
    ("resume", "Resume"),
    ("run --continue", "Follow up"),
    ("run", "Start"),
    ("sessions", "Search"),
    ("tasks cancel", "Cancel"),
    ("tasks diff", "Changes"),
    ("tasks", "Board"),
    ("tell", "Tell"),
    ("undo", "Undo"),
    ("verify", "Quotations"),
    ("workflow", "Workflows"),
];

/// For Crewbook's words alone. A command that an agent wants to run is shown as it is.
pub(crate) fn message(sentences: &str) -> Markup {
    html! {
        @for each in text::marked(sentences) {
            @match control(each.inner).filter(|_| each.mark == Mark::Code) {
                Some(name) => b.control { (name) },
                None => (span(&each)),
            }
        }
    }
}

fn control(code: &str) -> Option<&'static str> {
    let words: Vec<&str> = code.strip_prefix("crewbook ")?.split_whitespace().collect();
    let begins = |command: &str| words.starts_with(&Vec::from_iter(command.split(' ')));
    CONTROLS.into_iter().find(|(command, _)| begins(command)).map(|(_, name)| name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_is_shown_as_its_control_and_other_code_as_it_is() {
        let said = "Stop `make <all>` with `crewbook tasks cancel k3`, or see `crewbook doctor`.";
        assert_eq!(
            message(said).into_string(),
            "Stop <code>make &lt;all&gt;</code> with <b class=\"control\">Cancel</b>, or see \
             <code>crewbook doctor</code>."
        );
    }
}
