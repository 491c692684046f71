//! Tells when an agent is getting nowhere, whichever runner it is on.

use std::collections::HashSet;
use std::fmt;

use crewbook_folder::text;
use serde_json::Value;

use crate::tools;

/// How many replies in a row may call no tool.
const MAX_IDLE: usize = 3;
/// How many replies in a row may be the same. Twice as many may take turns between two.
const MAX_REPEATS: usize = 5;
/// How many of the latest moves are looked at.
pub(crate) const REMEMBERED: usize = 2 * MAX_REPEATS;
pub(crate) const MAX_RESTARTS: u32 = 20;

/// What an agent did with one reply.
#[derive(Clone)]
pub(crate) enum Move {
    Calls(Vec<(String, Value)>),
    Words(String),
}

#[derive(Debug, PartialEq)]
pub(crate) enum Stuck {
    Idle {
        last_words: String,
    },
    Repeating {
        tool: String,
        target: String,
    },
    /// Its conversation has had to begin again too often.
    Outgrown,
}

impl Stuck {
    /// `moves` come the latest first.
    pub(crate) fn after(moves: &[Move]) -> Option<Self> {
        let said = moves.iter().map_while(|made| match made {
            Move::Words(said) => Some(said),
            Move::Calls(_) => None,
        });
        if said.clone().count() >= MAX_IDLE {
            let last_words = said.into_iter().find(|said| !said.trim().is_empty());
            return Some(Self::Idle { last_words: last_words.cloned().unwrap_or_default() });
        }
        let goes_in_circles = repeats(moves, MAX_REPEATS)
            || different(moves, REMEMBERED).is_some_and(|different| different <= 2);
        let (tool, input) =
            moves.iter().flat_map(Move::calls).next().filter(|_| goes_in_circles)?;
        Some(Self::Repeating { tool: tool.clone(), target: tools::target(input) })
    }
}

impl Move {
    fn calls(&self) -> &[(String, Value)] {
        match self {
            Self::Calls(calls) => calls,
            Self::Words(_) => &[],
        }
    }
}

/// Whether the latest move was made this many `times` in a row.
pub(crate) fn repeats(moves: &[Move], times: usize) -> bool {
    different(moves, times) == Some(1)
}

/// How many of the `last` differ. `None` if there are not yet that many.
fn different(moves: &[Move], last: usize) -> Option<usize> {
    Some(moves.get(..last)?.iter().map(Move::calls).collect::<HashSet<_>>().len())
}

impl fmt::Display for Stuck {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Idle { last_words } => {
                write!(f, "The agent replied {MAX_IDLE} times in a row without a tool call.")?;
                if last_words.is_empty() {
                    return Ok(());
                }
                write!(f, " Its last words: {}", text::clip(last_words, 2000))
            }
            Self::Repeating { tool, target } => {
                write!(f, "The agent kept repeating the same call: {tool} {target}")
            }
            Self::Outgrown => write!(
                f,
                "The task outgrew the model's window {MAX_RESTARTS} times. Split it into smaller \
                 tasks."
            ),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// A dot is a reply with no call, and a letter reads the file of that name. The latest is first.
    fn after(moves: &str) -> Option<Stuck> {
        let made = |letter| match letter {
            '.' => Move::Words("Hm.".to_owned()),
            file => Move::Calls(vec![("Read".to_owned(), json!({ "file_path": file }))]),
        };
        Stuck::after(&moves.chars().map(made).collect::<Vec<_>>())
    }

    #[test]
    fn a_call_between_idle_replies_starts_the_count_again() {
        assert_eq!(after("..a..b..c"), None);
        assert_eq!(after("...a"), Some(Stuck::Idle { last_words: "Hm.".to_owned() }));
    }

    #[test]
    fn one_call_or_two_in_turn_are_a_circle() {
        let circle = Some(Stuck::Repeating { tool: "Read".to_owned(), target: "a".to_owned() });
        assert_eq!((after("aaaab"), after("abababab")), (None, None));
        assert_eq!(after("aaaaab"), circle);
        assert_eq!(after("ababababab"), circle);
    }
}
