//! What only home has, and so keeps a job there.

use std::path::{Path, PathBuf};

use crewbook_folder::config::Config;
use crewbook_folder::pattern;
use crewbook_workplace::Job;

/// Whether it needs home's ports, folders, variables or git. `user` is the owner's home folder.
pub(super) fn needs_home(job: &Job, user: &Path) -> bool {
    let confinement = &job.confinement;
    let is_usual = |folder: &PathBuf| {
        let mut trees = confinement.checkout.iter().chain([&confinement.project]);
        folder == user || trees.any(|tree| tree.starts_with(folder))
    };
    job.wants_ports
        || !confinement.open_ports().is_empty()
        || !confinement.variables.is_empty()
        || !confinement.writable.is_empty()
        || !confinement.readable.iter().all(is_usual)
        || names_git(&job.script)
}

/// No repository travels.
fn names_git(script: &str) -> bool {
    pattern!(r"\bgit\b").is_match(script)
}

/// The settings that give every command something of home's.
pub(super) fn settings_for_home(config: &Config) -> Vec<&'static str> {
    let (settings, setup) = (&config.sandbox, config.worktrees.setup.as_deref());
    let all = [
        ("`sandbox.ports`", settings.ports.is_empty()),
        ("`sandbox.writable`", settings.writable.is_empty()),
        ("`sandbox.env`", settings.env.is_empty()),
        ("git in `worktrees.setup`", !setup.is_some_and(names_git)),
    ];
    all.into_iter().filter(|(_, is_free)| !is_free).map(|(name, _)| name).collect()
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use crewbook_folder::question::Grant;
    use crewbook_gate::sandbox::Confinement;

    use super::*;

    #[test]
    fn only_what_home_alone_has_keeps_a_job_there() {
        for (script, grant, expected) in [
            ("cat .gitignore; make digits", None, false),
            ("npm ci", Some(Grant::Domain("example.org".into())), false),
            ("make && git status", None, true),
            ("make", Some(Grant::Port(5432)), true),
            ("make", Some(Grant::Domain("localhost:4873".into())), true),
            ("make", Some(Grant::Variable("DATABASE_URL".into())), true),
            ("make", Some(Grant::Read("/me/data".into())), true),
            ("make", Some(Grant::Write("/me/out".into())), true),
        ] {
            let mut confinement = Confinement {
                project: "/me/trees/a".into(),
                checkout: Some("/code/app".into()),
                readable: vec!["/me".into(), "/code".into()],
                ..Confinement::default()
            };
            confinement.open(grant.as_slice());
            let job = Job::new(script, confinement, Duration::MAX);
            assert_eq!(needs_home(&job, "/me".as_ref()), expected, "{script} {grant:?}");
        }
    }
}
