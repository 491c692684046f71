//! The owner's own thread in a client has no tier. It is only asked to confirm what would change the
//! team's rules or speak for the owner.

use crewbook_folder::Protection;

use crate::Place;
use crate::shell::Script;

/// Why a write needs confirming, if it does.
pub fn confirms_write(place: &Place) -> Option<String> {
    let Place::Inside(path) = place else { return None };
    match path.protection()? {
        Protection::Governed => Some(format!("{path} is one of the team's governed files")),
        Protection::Records => Some(format!("{path} is one of Crewbook's own records")),
        Protection::Git => None,
    }
}

/// Why a command needs confirming, as far as its text shows.
pub fn confirms_command(script: &Script) -> Option<String> {
    let speaks = script.speaks_for_owner().then(|| "it decides something in your name".to_owned());
    speaks.or_else(|| script.written().find_map(confirms_write))
}
