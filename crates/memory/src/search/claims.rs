//! Each claim of the project's base is a source of its own, among the team's memory.

use crewbook_folder::claims::{Base, ClaimId, Entry, FILE};
use crewbook_folder::{Hash, Project, RelPath, redact};

use super::Hit;
use super::files::File;

/// A claim's stamp is its text, so an append leaves the others indexed.
pub(super) fn list(project: &Project) -> Vec<File> {
    let modified = project.path(FILE).metadata().and_then(|file| file.modified()).ok();
    let (Some(Ok(modified)), Ok(base), Ok(path)) =
        (modified.map(TryInto::try_into), Base::load(project), RelPath::try_from(FILE.to_owned()))
    else {
        return Vec::new();
    };
    let mut entries = base.entries;
    entries.sort_by_key(|entry| entry.id);
    entries.dedup_by_key(|entry| entry.id);
    let file = |Entry { id, claim, .. }| {
        let text = format!("{id}: {} “{}” {}", claim.statement, claim.quotation, claim.place());
        let stamp = Hash::of(&text).to_string();
        File { path: path.clone(), stamp, modified, claim: Some((id.to_string(), text)) }
    };
    entries.into_iter().map(file).collect()
}

pub(super) fn passages(id: &str, text: &str) -> Vec<(String, String)> {
    vec![(id.to_owned(), redact(text).into())]
}

/// Says where each claim is from, and whether it is stale now, which no index can know.
pub(super) fn place(project: &Project, hits: &mut [Hit]) {
    let mut claims = hits.iter_mut().filter(|hit| hit.source == FILE).peekable();
    let Some(Ok(base)) = claims.peek().map(|_| Base::load(project)) else { return };
    for hit in claims {
        let entry = ClaimId::all_in(&hit.id).find_map(|(id, _)| base.with_id(id).next());
        let Some(Entry { id, claim, .. }) = entry else { continue };
        let from = (!claim.source.is_empty()).then(|| format!(" from {}", claim.place()));
        let doubt = base.doubt(claim).map(|doubt| format!(", {doubt}"));
        hit.place = format!("{id}{}{}", from.unwrap_or_default(), doubt.unwrap_or_default());
    }
}
