//! `Edit` on a Word document.

use crewbook_folder::docx::{self, Passage, Revision};
use crewbook_folder::{Error, Result};
use crewbook_gate::input;

/// The file's new bytes. A tracked change carries the name of the `agent`.
pub(super) fn edit(input: &input::Edit, old: &[u8], agent: &str) -> Result<Vec<u8>> {
    let input::Edit { replacement, tracked, .. } = input;
    if !old.starts_with(b"PK\x03\x04") {
        if *tracked {
            return Err(
                Error::failed("only a .docx has tracked changes").hint("Leave out tracked.")
            );
        }
        return replacement.apply(old);
    }
    let passage = Passage {
        old: &replacement.old_string,
        new: &replacement.new_string,
        everywhere: replacement.replace_all,
    };
    let author = format!("Crewbook ({agent})");
    let date = jiff::Timestamp::now().strftime("%Y-%m-%dT%H:%M:%SZ").to_string();
    let revision = tracked.then_some(Revision { author: &author, date: &date });
    docx::edit(old, passage, revision)
        .map_err(|why| Error::failed(why.to_string()).hint(why.hint()))
}
