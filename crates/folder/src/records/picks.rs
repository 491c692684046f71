//! The checklist in which the owner decides on a list item by item.

use crate::{Error, Result};

/// An item in the owner's words, and what the owner chose.
#[derive(Debug, Clone, PartialEq)]
pub struct Pick {
    pub text: String,
    pub choice: Choice,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Choice {
    Approved,
    /// With the reason, which may be empty.
    Rejected(String),
}

impl Pick {
    pub fn approved(text: &str) -> Self {
        Self { text: text.to_owned(), choice: Choice::Approved }
    }

    pub fn rejected(text: &str, why: &str) -> Self {
        Self { text: text.to_owned(), choice: Choice::Rejected(why.to_owned()) }
    }
}

/// The form in which items are chosen and edited.
pub fn checklist(picks: impl IntoIterator<Item = Pick>) -> String {
    let mut page = "Keep [x] to approve an item, and edit it as you like. Clear the x to reject \
                    it, and say why on a\nline below it that starts with \"Why:\".\n\n"
        .to_owned();
    for (number, Pick { text, choice }) in (1..).zip(picks) {
        page += &match choice {
            Choice::Approved => format!("- [x] {number}. {text}\n"),
            Choice::Rejected(why) if why.is_empty() => format!("- [ ] {number}. {text}\n"),
            Choice::Rejected(why) => format!("- [ ] {number}. {text}\n  Why: {why}\n"),
        };
    }
    page
}

/// The [`checklist`] of `items`, as the owner left it. An item that is gone is rejected.
pub fn read(items: &[String], checklist: &str) -> Result<Vec<Pick>> {
    let mut picks = Vec::from_iter(items.iter().map(|item| Pick::rejected(item, "")));
    let mut last = None;
    for (line, at) in checklist.lines().map(str::trim).zip(1..).filter(|(line, _)| !line.is_empty())
    {
        let unclear = || {
            Error::usage(format!("line {at} of the checklist is not an item"))
                .hint("Write `- [x] 1. text` or `- [ ] 1. text`. Nothing was approved.")
        };
        let boxed = line.trim_start_matches(['-', '*', ' ']).strip_prefix('[');
        if let Some((mark, rest)) = boxed.and_then(|rest| rest.split_once(']')) {
            let (number, item) = rest.split_once('.').ok_or_else(unclear)?;
            let index =
                number.trim().parse::<usize>().ok().and_then(|number| number.checked_sub(1));
            let index = index.filter(|index| *index < picks.len()).ok_or_else(unclear)?;
            picks[index] = if mark.trim().eq_ignore_ascii_case("x") {
                Pick::approved(item.trim())
            } else {
                Pick::rejected(item.trim(), "")
            };
            last = Some(index);
        } else if let Some(index) = last {
            let labelled =
                line.split_once(':').filter(|(label, _)| label.eq_ignore_ascii_case("why"));
            let (_, why) = labelled.ok_or_else(unclear)?;
            if let Choice::Rejected(reason) = &mut picks[index].choice {
                why.trim().clone_into(reason);
            }
        }
    }
    last.map(|_| picks).ok_or_else(|| {
        Error::usage("the checklist has no items")
            .hint("To turn them all down, use `crewbook reject`.")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_checklist_reads_back_and_a_lost_item_is_rejected() {
        let picks = [Pick::approved("a."), Pick::rejected("b", "stale"), Pick::rejected("c", "")];
        let items = ["a", "b", "c"].map(String::from);
        assert_eq!(read(&items, &checklist(picks[..2].to_vec())).unwrap(), picks);
    }
}
