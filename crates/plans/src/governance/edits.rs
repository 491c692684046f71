//! What the owner is about to approve is held to the rules that the proposal was, as it then stands.

use crewbook_folder::change::Change;
use crewbook_folder::playbook::Playbook;
use crewbook_folder::profile::Profile;
use crewbook_folder::proposal::{Amendment, Proposal};
use crewbook_folder::question::Subject;
use crewbook_folder::{Error, ErrorKind, Project, Protection, Result, text};
use crewbook_team::{OpenProject, revisions};

use super::{administrator, hire, rails};
use crate::coding::Blueprint;

/// Refuses what could not have been proposed. Gives the safety rails that `subject` lowers, as the
/// owner has `edited` it.
pub fn vet(opened: &OpenProject, subject: &Subject, edited: Option<&[u8]>) -> Result<Vec<String>> {
    let typed = edited.map(|edited| text::decode(edited).unwrap_or_default());
    match (subject, typed) {
        (Subject::Decision(decision), Some(plan)) if decision.label == Blueprint::LABEL => {
            Blueprint::parse(&plan)?;
        }
        (Subject::Proposal(Proposal { amendment: Amendment::Rule(rule), .. }), Some(typed)) => {
            let known = Playbook::load(opened.project(), &rule.playbook).map(|it| it.rules());
            let mut known = known.into_iter().flatten();
            if let Some((number, _)) = known.find(|(_, it)| text::slug(it) == text::slug(&typed)) {
                return Err(unusable(&format!("rule {number} already says that")));
            }
        }
        _ => {}
    }
    vet_files(opened, subject, edited)
}

fn vet_files(
    opened: &OpenProject,
    subject: &Subject,
    edited: Option<&[u8]>,
) -> Result<Vec<String>> {
    let revision = subject.proposal().and_then(Proposal::revision);
    let (proposed, mut lowered) = match (subject, revision) {
        (_, Some(revision)) => (&revision.changes, revision.rails.clone()),
        (Subject::Change { changes, .. }, _) if edited.is_some() => (changes, Vec::new()),
        _ => return Ok(Vec::new()),
    };
    let refusal = |error| Error { kind: ErrorKind::Failed, ..error }.hint("Nothing was changed.");
    let changes = revisions::as_edited(opened.project(), proposed, edited)?;
    for (proposed, change) in proposed.iter().zip(&changes) {
        // One that is stale is refused as such when it is applied.
        if change.path.protection() != Some(Protection::Governed)
            || !change.is_current(opened.project())?
        {
            continue;
        }
        let [old, offered, new] = [change.before, proposed.after, change.after]
            .map(|version| revisions::text_of(opened.project(), version));
        keeps_the_team(opened, change, &old, &new).map_err(refusal)?;
        if change == proposed {
            continue;
        }
        revisions::validate(opened, std::slice::from_ref(change)).map_err(refusal)?;
        if revision.is_none() {
            // Nothing more was asked of a command's change.
            continue;
        }
        // A fault that the file or the proposal already had is not the edit's.
        let on_top = Change { before: proposed.after, ..change.clone() };
        administrator::conflicts(opened, change, [&old, &new])
            .or_else(|_| administrator::conflicts(opened, &on_top, [&offered, &new]))
            .map_err(|why| refusal(unusable(&why.reason)))?;
        let [before, after] = [&offered, &new]
            .map(|page| rails::lowered(opened.team(), change.path.as_str(), &old, page));
        lowered.retain(|rail| !before.contains(rail));
        lowered.extend(after);
    }
    Ok(lowered)
}

/// Of two profiles with one name, only one is on the team.
fn keeps_the_team(opened: &OpenProject, change: &Change, old: &str, new: &str) -> Result<()> {
    let file = change.path.as_str();
    let [before, after] = [old, new].map(|page| Profile::parse(file, page).ok());
    match (before, after.filter(|_| file.starts_with(Project::AGENTS))) {
        (Some(before), Some(after)) if before.name != after.name => Err(unusable(&format!(
            "`{}` would leave the team, since a new name is a new agent",
            text::headline(&before.name, 100)
        ))),
        (_, Some(_)) if change.before.is_none() => {
            hire::unused(opened, new).map(drop).map_err(|why| unusable(&why))
        }
        _ => Ok(()),
    }
}

fn unusable(why: &str) -> Error {
    Error::failed(format!("that version cannot be approved: {why}"))
}
