//! Why a document was not changed.

use std::fmt;

use crate::Unreadable;

#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Refusal {
    Unreadable(Unreadable),
    NoChange,
    NotFound,
    Ambiguous(usize),
    TooLong,
    /// The edit would remove this, which stands for something other than words.
    RemovesMark(String),
    /// The edit would add this, which would read as something that it is not.
    AddsMark(String),
    /// A line would come or go that is not a paragraph of its own.
    ChangesStructure,
    ControlCharacter(char),
    NoSuchSegment(usize),
    /// In this segment's new text, this tag is missing, repeated, unknown or out of place.
    BadTag(usize, String),
}

impl Refusal {
    /// What to do instead.
    pub fn hint(&self) -> &'static str {
        match self {
            Self::Unreadable(_) => "Edit changes only plain text and .docx files.",
            Self::NoChange => {
                "Change some words. Word itself counts list numbers, and accepts tracked changes."
            }
            Self::NotFound => "Read it, and copy the text exactly, with its marks.",
            Self::Ambiguous(_) => "Include more of the text around it, or set replace_all.",
            Self::TooLong => "Make the change in smaller edits.",
            Self::RemovesMark(_) => "Keep it in new_string, and change only the words around it.",
            Self::AddsMark(_) => "Write plain words, and leave each mark where it stands.",
            Self::ChangesStructure => "Change the words within the line, or ask the owner.",
            Self::ControlCharacter(_) => "Leave it out.",
            Self::NoSuchSegment(_) => "List the segments of this same file again.",
            Self::BadTag(..) => "Use each tag of the original once, nested as it was.",
        }
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unreadable(why) => why.fmt(f),
            Self::NoChange => f.write_str("the edit changes none of the document's words"),
            Self::NotFound => f.write_str("old_string does not occur in the file"),
            Self::Ambiguous(times) => write!(f, "old_string occurs {times} times"),
            Self::TooLong => f.write_str("one edit of a .docx may touch at most 1 MB of its text"),
            Self::RemovesMark(mark) => {
                write!(f, "`{mark}` stands for formatting or structure, which Edit cannot change")
            }
            Self::AddsMark(mark) => {
                write!(f, "Edit cannot add or move `{mark}`, which stands for more than words")
            }
            Self::ChangesStructure => {
                f.write_str("Edit cannot add or remove a table's row, a note or a comment")
            }
            Self::ControlCharacter(c) => write!(f, "a .docx cannot hold the character {c:?}"),
            Self::NoSuchSegment(id) => write!(f, "the document has no segment {id}"),
            Self::BadTag(id, tag) => {
                write!(f, "in segment {id}, {tag} is missing, repeated, unknown or out of place")
            }
        }
    }
}

impl std::error::Error for Refusal {}

impl From<Unreadable> for Refusal {
    fn from(why: Unreadable) -> Self {
        Self::Unreadable(why)
    }
}

pub(super) fn refuse_controls(text: &str) -> Result<(), Refusal> {
    let is_barred =
        |c: &char| (*c < ' ' && !matches!(c, '\t' | '\n')) || matches!(c, '\u{fffe}' | '\u{ffff}');
    text.chars().find(is_barred).map_or(Ok(()), |c| Err(Refusal::ControlCharacter(c)))
}
