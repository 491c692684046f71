//! Carries out one order: the files, the setup, the command, and the report.

use std::cell::Cell;
use std::fs;
use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use crewbook_folder::config::Config;
use crewbook_folder::{Context, Hash, Project, Result};
use crewbook_gate::sandbox::{Confinement, Level};
use crewbook_workplace::process::Finished;
use crewbook_workplace::{Job, Machine, Ran, Workplace};

use super::paths::Translation;
use super::replicas::{Replicas, Workspace};
use crate::Store;
use crate::connection::Address;
use crate::order::{self, Bounds, Order, Reply, Report};
use crate::roll::Member;

const SETUP_LIMIT: Duration = Duration::from_secs(1800);
/// The variables that name a file with the store's keys.
const KEY_FILES: [&str; 4] = [
    "AWS_SHARED_CREDENTIALS_FILE",
    "AWS_CONFIG_FILE",
    "AWS_WEB_IDENTITY_TOKEN_FILE",
    "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE",
];

pub(super) struct Runner {
    pub(super) member: Member,
    pub(super) machine: Machine,
    pub(super) workplace: Workplace,
    pub(super) store: Store,
    pub(super) replicas: Replicas,
    /// Hidden from commands, besides the secrets that any machine has.
    pub(super) secrets: Vec<PathBuf>,
}

/// What would let a command act as the machine, or read other projects' files.
pub(super) fn secrets(address: &Address, machine: &Machine, replicas: &Replicas) -> Vec<PathBuf> {
    let key = address.tls.as_ref().and_then(|tls| tls.key.clone());
    let folder = url::Url::parse(&address.store).ok().filter(|url| url.scheme() == "file");
    let named = KEY_FILES.iter().filter_map(|name| machine.variable(name)).map(PathBuf::from);
    let all = named.chain(key).chain(folder.and_then(|url| url.to_file_path().ok()));
    all.chain([replicas.seen()]).filter_map(|path| path.canonicalize().ok()).collect()
}

impl Runner {
    pub(super) async fn carry_out(&self, order: &Order, has_begun: &Cell<bool>) -> Result<Reply> {
        let mut workspace = self.replicas.lease(order.replica)?;
        let (tree, temp) = (workspace.tree_path(), workspace.temp_path());
        let outward =
            Translation::new([(&order.tree.at_home, &tree), (&order.temp.at_home, &temp)]);
        let homeward = outward.reversed();

        // Only bubblewrap makes sure that no process outlives its command.
        match self.member.sandbox {
            Level::Bubblewrap => workspace.tree.move_on(order.tree.content).await?,
            _ => workspace.tree.become_(order.tree.content).await?,
        }
        if let Some(mut failed) = self.set_up(order, &mut workspace, &outward).await? {
            failed.output = homeward.text(&failed.output);
            return Ok(Reply::SetupFailed(order::put(&self.store, &failed).await?));
        }
        workspace.temp.become_(order.temp.content).await?;
        outward.files(&temp).await?;

        let confinement = self.confinement(order, &workspace)?;
        let job = Job {
            kept_bytes: order.kept_bytes,
            wants_hosts: order.wants_hosts,
            ..Job::new(&outward.text(&order.script), confinement, order.limit)
        };
        has_begun.set(true);
        let Ran { mut finished, refused, .. } = self.workplace.run(&job, None).await?;

        finished.output = homeward.text(&finished.output);
        homeward.files(&temp).await?;
        let Workspace { tree: replica, temp: scratch, .. } = &mut *workspace;
        let (tree_changes, temp_changes) = tokio::try_join!(
            replica.amended_changes(move |file| homeward.file(file)),
            scratch.changes(),
        )?;
        let member = self.member.clone();
        let report = Report { member, finished, refused, tree_changes, temp_changes };
        Ok(Reply::Done(order::put(&self.store, &report).await?))
    }

    /// Runs the order's setup unless this replica has had it, and gives its result if it failed.
    async fn set_up(
        &self,
        order: &Order,
        workspace: &mut Workspace,
        outward: &Translation,
    ) -> Result<Option<Finished>> {
        let Some(setup) = &order.setup else { return Ok(None) };
        let (record, done) = (workspace.setup_record(), Hash::of(setup).to_string());
        if fs::read_to_string(&record).is_ok_and(|known| known == done) {
            return Ok(None);
        }
        let confinement =
            Confinement { network: true, read_only: false, ..self.confinement(order, workspace)? };
        let job = Job::new(&outward.text(setup), confinement, SETUP_LIMIT);
        let finished = self.workplace.run(&job, None).await?.finished;
        if finished.code != Some(0) {
            return Ok(Some(finished));
        }
        // Only what git ignores stays, or the setup's work would pass for the command's.
        workspace.tree.become_(order.tree.content).await?;
        fs::write(&record, done).cannot(format_args!("write {}", record.display()))?;
        Ok(None)
    }

    /// The order's bounds around this replica, with this machine's secrets hidden.
    fn confinement(&self, order: &Order, workspace: &Workspace) -> Result<Confinement> {
        let (tree, bounds) = (workspace.tree_path(), &order.bounds);
        let config = Config { hide_dotenv: false, ..Config::default() };
        let resolver = self.machine.resolver(&Project::at(&tree)?, &config);
        let mut confinement = Confinement {
            read_only: bounds.read_only,
            is_tree: bounds.is_tree,
            network: bounds.network,
            domains: bounds.domains.clone(),
            ceilings: bounds.ceilings,
            cache: Some(self.replicas.build_cache(order.cache)?),
            ..Confinement::new(&resolver, &workspace.temp_path())
        };
        confinement.hidden.extend(self.secrets.iter().filter(|s| !tree.starts_with(s)).cloned());
        let inside = |path: &PathBuf| inside(&tree, path);
        confinement
            .protected
            .extend(bounds.protected.iter().filter_map(inside).filter(|p| p.exists()));
        confinement.protected.sort();
        confinement.protected.dedup();
        confinement.spared.extend(bounds.spared.iter().filter_map(inside));
        // A folder that is empty or ignored did not travel, and could not be made from inside.
        for folder in confinement.spared.iter().filter(|folder| !folder.exists()) {
            fs::create_dir_all(folder).cannot(format_args!("create {}", folder.display()))?;
        }
        let rules = inside(&Path::new(Bounds::BUILD_FOLDER).join(".gitignore"));
        if let Some(rules) = rules.filter(|rules| bounds.has_build_folder && !rules.exists()) {
            fs::create_dir_all(tree.join(Bounds::BUILD_FOLDER))
                .and_then(|()| fs::write(&rules, Bounds::IGNORE_ALL))
                .cannot(format_args!("write {}", rules.display()))?;
        }
        Ok(confinement)
    }
}

/// `relative` below `tree`, unless it leaves that or passes a link, which a mount would follow.
fn inside(tree: &Path, relative: &Path) -> Option<PathBuf> {
    relative.components().try_fold(tree.to_owned(), |path, part| match part {
        Component::Normal(name) => Some(path.join(name)).filter(|path| !path.is_symlink()),
        _ => None,
    })
}
