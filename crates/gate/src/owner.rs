//! The owner's own thread in a client has no tier. It is only asked to confirm what would change the
//! team's rules or speak for the owner.

use crewbook_folder::Protection;
use crewbook_folder::instructions::Import;

use crate::Place;
pub use crate::deprecated::owner::*;
use crate::shell::Script;

/// Whether the owner is asked before their own call goes ahead.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Confirmation {
    NotNeeded,
    Needed { why: String },
}

pub fn judge_writes<'a>(places: impl IntoIterator<Item = &'a Place>) -> Confirmation {
    for place in places {
        let Place::Inside(path) = place else { continue };
        let why = match path.protection() {
            Some(Protection::Governed) => format!("{path} is one of the team's governed files"),
            Some(Protection::Records) => format!("{path} is one of Crewbook's own records"),
            Some(Protection::Git) | None => continue,
        };
        return Confirmation::Needed { why };
    }
    Confirmation::NotNeeded
}

/// For what is governed by way of a link, and not by its name.
pub fn judge_links(places: &[Place], imports: &[Import]) -> Confirmation {
    for place in places {
        let Place::Inside(path) = place else { continue };
        if let Some(import) = imports.iter().find(|import| import.is(path)) {
            return Confirmation::Needed {
                why: format!("{path} is governed, as {}", import.reason()),
            };
        }
    }
    Confirmation::NotNeeded
}

/// It sees only what the command's text shows.
pub fn judge_command(script: &Script) -> Confirmation {
    if script.speaks_for_owner() {
        return Confirmation::Needed { why: "it decides something in your name".to_owned() };
    }
    judge_writes(script.written())
}
