//! The proof of any change in a git repository. It needs no team, and writes nothing in the checkout.

use crewbook_folder::config::{self, Check, Config};
use crewbook_folder::question::Grant;
use crewbook_folder::{Error, Project, RelPath, Result, detect, text};
use crewbook_gate::sandbox::Level;
use crewbook_proof::{Change, Claims, Content, Demand, Finding, Receipt, Rule, Variant, is_code};
use crewbook_team::checks;
use crewbook_workplace::git::Repository;
use crewbook_workplace::{Installs, Workplace};

use super::aside::Aside;
use super::{Bench, change};
use crate::Machine;

/// The branches that work usually goes into.
const TRUNKS: [&str; 5] = ["origin/HEAD", "origin/main", "origin/master", "main", "master"];

/// What to verify.
#[derive(Debug, Clone, Default)]
pub struct Verification {
    /// What the change started from. With none, it is the last commit if there are uncommitted
    /// changes, and otherwise where the branch left the trunk.
    pub base: Option<String>,
    /// Commands to run in place of the project's checks.
    pub checks: Vec<String>,
    /// Lets the base's `[sandbox]` settings count, whoever wrote them.
    pub trust: bool,
    /// What the change was to do. A failing test that it names must pass.
    pub asked: String,
    pub claims: Claims,
}

/// `announce` is told of each slow step.
pub async fn verify(
    project: &Project,
    machine: &Machine,
    wanted: &Verification,
    announce: &(dyn Fn(&str) + Sync),
) -> Result<Receipt> {
    let workshop = machine.workshop();
    let repository = Repository::find(&workshop, project).ok_or_else(|| {
        Error::usage(format!("{} is not in a git repository", project.root().display()))
            .hint("`verify` compares your files with a commit. Run it in a repository, or name one with -C.")
    })?;
    let head = repository.commit_of("HEAD").ok_or_else(|| {
        Error::usage("the repository has no commit to compare with")
            .hint("Commit the files as they were first.")
    })?;
    let uncommitted = repository.uncommitted()?;
    let base = base_of(&repository, wanted.base.as_deref(), &head, uncommitted.is_empty())?;
    let result_tree = if uncommitted.is_empty() { Some(repository.tree_of(&head)?) } else { None };
    let result =
        if uncommitted.is_empty() { format!("{head:.8}") } else { "your files".to_owned() };
    let paths = [repository.changed(&base, &head)?, uncommitted].concat();
    let mut change = change::from_commit(&repository, project, &base, paths, &result)?;
    if let Some(moment) = repository.time_of(&base) {
        change::add_ignored(&mut change, project, moment, Installs::Expected);
    }

    let settings = Settings::read(&repository, project, machine, &base, wanted.trust)?;
    let workplace = Workplace::new(machine.probe(&settings.config.sandbox).0);
    if workplace.sandbox().level == Level::None {
        announce("No sandbox works here, so the checks run with your own rights.");
    }
    let bench =
        Bench { project, machine, config: &settings.config, workplace: &workplace, task: None };
    let (checks, doubt) = match &wanted.checks[..] {
        [] => settings.checks(bench, &change).await?,
        commands => (
            commands
                .iter()
                .map(|command| Check::new(&text::headline(command, 30), command))
                .collect(),
            None,
        ),
    };
    let mut demands =
        checks::demands(&checks, &Vec::from_iter(change.files.iter().map(|file| &file.path)));
    if demands.is_empty() {
        demands = checks.into_iter().map(Demand::NoWorse).collect();
    }
    let (base, grants) = (repository.tree_of(&base)?, Some(&settings.grants[..]));
    let proof = Aside { bench, tree: project, base, result: result_tree, grants, announce }
        .prove(&change, &demands)
        .await?;
    for (command, output) in &proof.failures {
        announce(&format!("$ {command}\n{output}\n"));
    }
    let mut receipt = proof.receipt(&wanted.asked, &wanted.claims);
    doubt.into_iter().for_each(|doubt| receipt.add(doubt));
    Ok(receipt)
}

fn base_of(
    repository: &Repository,
    typed: Option<&str>,
    head: &str,
    is_clean: bool,
) -> Result<String> {
    let Some(typed) = typed else {
        let trunk = TRUNKS.iter().filter(|_| is_clean).find_map(|name| repository.commit_of(name));
        return Ok(trunk
            .and_then(|trunk| repository.fork_point(&trunk, head))
            .unwrap_or(head.to_owned()));
    };
    let named = (!typed.starts_with('-')).then(|| repository.commit_of(typed)).flatten();
    let named = named.ok_or_else(|| {
        Error::usage(format!("`{typed}` names no commit here")).hint(
            "Name a branch or a commit. A shallow clone may need `git fetch --unshallow` first.",
        )
    })?;
    // What the base has gained since is no part of this change.
    Ok(repository.fork_point(&named, head).unwrap_or(named))
}

/// What a change is judged by. Nothing that the change itself says can loosen it.
struct Settings {
    config: Config,
    /// The checks that `crew.toml` has now.
    latest: Vec<Check>,
    is_latest_trusted: bool,
    grants: Vec<Grant>,
}

impl Settings {
    fn read(
        repository: &Repository,
        project: &Project,
        machine: &Machine,
        base: &str,
        trust: bool,
    ) -> Result<Self> {
        let path = RelPath::try_from(Project::CONFIG.to_owned())?;
        let at_base = match repository.contents(base, &[path])?.pop() {
            Some(Content::File { bytes, .. }) => {
                Some(Config::parse(&text::decode(&bytes).unwrap_or_default())?)
            }
            _ => None,
        };
        let latest = Config::load(project)?;
        // Asking for the owner's agreements would create the records that they are filed under.
        let agreements = match project.local("id").exists() {
            true => machine.owner()?.agreements(project)?,
            false => Vec::new(),
        };
        let is_trusted =
            |config: &Config| agreements.contains(&Config::agreement(&config.sensitive()));
        let is_latest_trusted = is_trusted(&latest);

        let mut config = at_base.unwrap_or_default();
        if is_latest_trusted {
            let hidden = [&config.sandbox.hidden[..], &latest.sandbox.hidden].concat();
            config.sandbox = config::Sandbox { hidden, ..latest.sandbox };
        } else if !trust && !is_trusted(&config) {
            config.sandbox =
                config::Sandbox { hidden: config.sandbox.hidden, ..Default::default() };
        }
        let grants = crewbook_team::standing_grants_in(&agreements);
        Ok(Self { config, latest: latest.checks, is_latest_trusted, grants })
    }

    /// The base's checks, or else those that its files suggest. Gives a doubt about them too.
    async fn checks(
        &self,
        bench: Bench<'_>,
        change: &Change,
    ) -> Result<(Vec<Check>, Option<Finding>)> {
        let changed = |why: String| {
            Some(Finding {
                file: Some(Project::CONFIG.to_owned()),
                ..Finding::new(Rule::ChecksChanged, why)
            })
        };
        if !self.config.checks.is_empty() {
            let altered = self.config.checks.iter().find(|check| !self.latest.contains(check));
            let doubt = altered.and_then(|Check { name, .. }| {
                changed(format!(
                    "the change alters or drops the check `{name}`, and was judged by it as it was"
                ))
            });
            return Ok((self.config.checks.clone(), doubt));
        }
        if self.is_latest_trusted && !self.latest.is_empty() {
            return Ok((self.latest.clone(), None));
        }
        Ok(match (detected(bench, change).await?, &self.latest[..]) {
            (found, _) if !found.is_empty() => (found, None),
            (none, []) => {
                let why = "no check was found, so nothing is proved: name your tests' command with --check";
                (none, Some(Finding::new(Rule::Unverified, why)))
            }
            (_, latest) => (
                latest.to_vec(),
                changed("the change brings the only checks that there are".to_owned()),
            ),
        })
    }
}

async fn detected(bench: Bench<'_>, change: &Change) -> Result<Vec<Check>> {
    let is_an_edit_of_code = |file: &crewbook_proof::Changed| {
        is_code(&file.path) && ![&file.before, &file.after].contains(&&Content::Absent)
    };
    if change.files.iter().all(is_an_edit_of_code) {
        return Ok(detect::checks(bench.project));
    }
    // Only what could decide the matter goes back, so that no build is spoilt for it.
    let others = change.files.iter().filter(|file| !is_an_edit_of_code(file));
    let files = others.map(|file| (file.path.clone(), file.before.clone())).collect();
    let mirror = bench.mirror(bench.project, &Variant { files, only: Vec::new() }, 1).await?;
    let found = detect::checks(&bench.project.in_tree(&mirror.root())?);
    // A project's first tests have none before them to loosen.
    Ok(if found.is_empty() { detect::checks(bench.project) } else { found })
}
