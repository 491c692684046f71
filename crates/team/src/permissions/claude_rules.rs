//! The rules for commands in the owner's Claude Code settings, which count in Crewbook's runs too.

use std::path::Path;

use crewbook_folder::Project;
use crewbook_folder::question::Grant;
use crewbook_gate::shell::{Ruling, Script};
use crewbook_hosts::permissions::{Leave, Part, Permissions};
use crewbook_hosts::settings;

#[derive(Default)]
pub(crate) struct ClaudeRules(Vec<File>);

struct File {
    permissions: Permissions,
    /// What its allow rules need, if it is the project's and so may come from a stranger.
    trust: Option<Grant>,
}

impl ClaudeRules {
    /// `own` is the client's folder in the owner's home. A file that the client could not read
    /// counts for nothing here either.
    pub(crate) fn load(project: &Project, own: &Path) -> Self {
        let read = |path: &Path| {
            let settings = settings::parse("", &project.read_text(path).ok()??).ok()?;
            Some(Permissions { settings: vec![settings], accepts_edits: false })
        };
        let [user, shared, local, _managed] = settings::claude_files(project.root(), own);
        let user = read(&user).map(|permissions| File { permissions, trust: None });
        let projects = [shared, local].into_iter().filter_map(|path| {
            let (permissions, file) = (read(&path)?, project.relative(&path)?.to_string());
            let allow = permissions.allowed_commands().map(str::to_owned).collect();
            Some(File { permissions, trust: Some(Grant::Rules { file, allow }) })
        });
        Self(user.into_iter().chain(projects).collect())
    }

    /// The grants that make the project's allow rules count, as they are now.
    pub(crate) fn trust(&self) -> impl Iterator<Item = &Grant> {
        let allowing = self.0.iter().filter(|f| f.permissions.allowed_commands().next().is_some());
        allowing.filter_map(|file| file.trust.as_ref())
    }

    /// One for each part of the script.
    pub(crate) fn rulings(&self, script: &Script) -> Vec<Ruling> {
        let part =
            |(words, canonical, only_reads, files)| Part { words, canonical, only_reads, files };
        script.parts().map(|fields| self.ruling(&[part(fields)])).collect()
    }

    fn ruling(&self, part: &[Part]) -> Ruling {
        let saying = |leave| self.0.iter().filter(move |file| file.permissions.of(part) == leave);
        if saying(Leave::Denied).next().is_some() {
            Ruling::Deny
        } else if saying(Leave::Asked).next().is_some() {
            Ruling::Ask
        } else {
            let trust = saying(Leave::Allowed).map(|file| file.trust.clone());
            trust.collect::<Option<_>>().map_or(Ruling::Allow, Ruling::AllowWith)
        }
    }
}
