//! The owner's own changes to the team, and what follows every change to a governed file.

use std::collections::BTreeMap;

use crewbook_folder::change::Change;
use crewbook_folder::config::Config;
use crewbook_folder::journal::Fact;
use crewbook_folder::proposal::{Amendment, Proposal, Revision};
use crewbook_folder::question::{Channel, Reply};
use crewbook_folder::spec::ModelSpec;
use crewbook_folder::{Context, Hash, Id, Project, Result, text};
use crewbook_plans::Plan;
use crewbook_plans::governance::Hire;
use crewbook_team::{errand, proposals, revisions};

use crate::{Crewbook, Flags, Response, RunLock};

/// The hash of each governed file when it was last looked at.
const MANIFEST: &str = "governed";

impl Crewbook {
    /// For a change that the owner has asked for by name, and so has approved. Gives the id that undoes it.
    pub(crate) fn enact(&self, proposal: Proposal) -> Result<Id> {
        let title = crewbook_folder::question::Subject::Proposal(proposal.clone()).title();
        let id = proposals::ask(&self.opened, errand::record(&self.opened, &title)?, proposal)?;
        let approved =
            self.answer(id, Response::new(Reply::Approved { always: false }, Channel::Command));
        approved.map(|_| id).inspect_err(|_| _ = self.withdraw(id))
    }

    pub(crate) fn enact_files(&self, title: String, changes: Vec<Change>) -> Result<Id> {
        let revision =
            Revision { label: "proposal".to_owned(), title, changes, ..Revision::default() };
        self.enact(Proposal { amendment: Amendment::Files(revision), reason: String::new() })
    }

    pub(crate) fn withdraw(&self, question: Id) -> Result<()> {
        self.opened.with_journal(|journal| {
            let run = journal.run_of(question)?;
            let open = run
                .open_inquiries()
                .find(|asked| asked.question.id == question)
                .map(|asked| Fact::Withdrawn { question }.on(asked.task));
            let run = run.id;
            open.map_or(Ok(()), |event| journal.commit(run, vec![event]))
        })
    }

    /// Makes it the model of runs that are given none.
    pub fn set_model(&self, model: &ModelSpec) -> Result<Id> {
        let page = self.project().read_text(Project::CONFIG)?.unwrap_or_default();
        let page = Config::page_with_model(&page, model)?;
        self.enact_files(
            format!("Use {model}"),
            vec![revisions::change(self.project(), Project::CONFIG, Some(page.as_bytes()))?],
        )
    }

    /// `found` is the content of a profile to start from.
    pub fn start_hire(&self, need: &str, found: Option<String>, flags: Flags) -> Result<RunLock> {
        let described = found
            .as_ref()
            .and_then(|page| crewbook_folder::front_matter::field_and_body(page, "description").0);
        let need = Some(need.to_owned())
            .filter(|need| !need.is_empty())
            .or(described)
            .or(found.as_ref().map(|_| "the job that its profile describes".to_owned()));
        let hire = Hire { need: text::headline(&need.unwrap_or_default(), 5000), found }
            .checked(&self.opened)?;
        self.launch(
            Plan::Hire(hire).order(&self.opened)?,
            self.opened.roster().require(Hire::ROLES[0])?,
            flags,
        )
    }

    /// Moves its profile and its memory to `crew/archive`.
    pub fn retire(&self, name: &str) -> Result<(Id, String)> {
        let (project, profile) = (self.project(), self.opened.roster().require(name)?);
        let folder = format!(
            "crew/archive/{}_{}",
            jiff::ZonedDateTime::now().strftime("%F_%H%M%S"),
            text::slug(&profile.name)
        );
        let mut changes = Vec::new();
        for (file, kept) in [
            (profile.file.clone(), "profile.md"),
            (crewbook_memory::notes::file(project, &profile.name), "memory.md"),
        ] {
            if project.path(&file).exists() {
                let content =
                    std::fs::read(project.path(&file)).cannot(format_args!("read {file}"))?;
                changes.extend([
                    revisions::change(project, &format!("{folder}/{kept}"), Some(&content))?,
                    Change::removing(project, file.try_into()?)?,
                ]);
            }
        }
        self.enact_files(format!("Retire {}", profile.name), changes).map(|id| (id, folder))
    }

    /// The governed files that differ from when this was last called. `None` the first time.
    fn changed_files(&self) -> Result<Option<Vec<String>>> {
        let (project, owner) = (self.project(), &self.opened.owner);
        let hash = |file: String| Some((file.clone(), Hash::of(project.read_text(&file).ok()??)));
        let now: BTreeMap<String, Hash> =
            crewbook_audit::governed(project).into_iter().filter_map(hash).collect();
        let before: Option<BTreeMap<String, Hash>> =
            owner.load(project, MANIFEST).and_then(|json| serde_json::from_slice(&json).ok());
        if before.as_ref() != Some(&now) {
            owner.save(project, MANIFEST, serde_json::json!(now).to_string().as_bytes())?;
        }
        let Some(before) = before else { return Ok(None) };
        let gone = before.keys().filter(|file| !now.contains_key(*file));
        let differ = now.iter().filter(|(file, hash)| before.get(*file) != Some(hash));
        Ok(Some(differ.map(|(file, _)| file).chain(gone).cloned().collect()))
    }

    /// Records and audits what has changed in the governed files. All but `applied` is the owner's own hand.
    pub(crate) fn notice_changes(&self, applied: &[&str]) -> Result<()> {
        let rules = self.opened.accepted_rules();
        if rules.are_disturbed()? || !rules.unrestored()?.is_empty() {
            // What differs now is not the owner's hand. The next look finds what is.
            return Ok(());
        }
        let mut paths = match self.changed_files()? {
            Some(paths) => paths,
            None => self.audit_at_first_sight().map(|()| Vec::new())?,
        };
        paths.retain(|path| !applied.contains(&path.as_str()));
        let changed: Vec<String> =
            paths.iter().cloned().chain(applied.iter().map(|path| (*path).to_owned())).collect();
        if !paths.is_empty() {
            let errand = errand::record(&self.opened, "Edits by the owner")?;
            self.opened.with_journal(|journal| {
                journal.commit(errand, vec![Fact::Noticed { paths }.on(errand)])
            })?;
        }
        if changed.is_empty() { Ok(()) } else { self.audit_changes(&changed) }
    }

    /// `was_trusted` says whether the settings were, before proposal `id` was applied.
    pub(crate) fn after_applying(&self, id: Id, title: &str, was_trusted: bool) -> Result<()> {
        let changes = self.opened.with_journal(|journal| Ok(journal.run_of(id)?.changes(&[id])))?;
        let paths: Vec<&str> = changes.iter().map(|change| change.path.as_str()).collect();
        let config = Config::load(self.project())?;
        if was_trusted && paths.contains(&Project::CONFIG) {
            self.opened.owner.agree(self.project(), &Config::agreement(&config.sensitive()))?;
        }
        self.notice_changes(&paths)?;
        let committed = config.governance.commit.then(|| {
            crewbook_workplace::git::commit_files(
                &self.machine.workshop(),
                self.project(),
                &paths,
                &text::harmless(title),
            )
        });
        committed
            .transpose()
            .map(drop)
            .map_err(|error| error.hint("The change is in place. Commit it yourself."))
    }
}
