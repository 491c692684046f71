//! The repository's remotes, and the calls to git that reach them.

use crewbook_folder::git::Git;
use crewbook_folder::{Error, Project, Result, redact, text};
use crewbook_workplace::Machine;

use super::address::{Address, without_login};

/// The owner may have started Crewbook from a hook, which points git at one index.
const PLACING: [&str; 5] =
    ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX", "GIT_COMMON_DIR"];

pub(super) struct Remotes {
    /// With the owner's variables, which say how to log in. It starts no hook.
    pub(super) git: Git,
    all: Vec<Remote>,
}

#[derive(Debug, Clone)]
pub(super) struct Remote {
    pub(super) name: String,
    pub(super) address: Option<Address>,
}

impl Remotes {
    pub(super) fn of(project: &Project, machine: &Machine) -> Result<Self> {
        let variables = machine.tether().variables;
        let program = variables.find("git", project.root());
        let program = program.ok_or_else(|| Error::failed("git is not installed"))?;
        let mut git = Git::isolated(&program, project.root());
        for (name, value) in &variables.all {
            if !PLACING.contains(&name.as_str()) {
                git = git.with_variable(name, value);
            }
        }
        // Git looks for ssh and credential helpers there, and an agent can write to the project.
        if let Some(path) = variables.all.get("PATH") {
            let is_safe = |folder: &&str| {
                folder.starts_with('/') && !std::path::Path::new(folder).starts_with(project.root())
            };
            git = git
                .with_variable("PATH", Vec::from_iter(path.split(':').filter(is_safe)).join(":"));
        }
        // What is looked at must be what is sent.
        let git = git.with_variable("GIT_NO_REPLACE_OBJECTS", "1");
        let names = git.run(&["remote"]).map_err(|error| {
            error.hint("Issues and pull requests need a clone of their repository.")
        })?;
        let remote = |name: &str| {
            // `url.….insteadOf` may spell a forge's name out, or lead from it to a mirror.
            let (used, written) = (
                git.run(&["remote", "get-url", "--", name]),
                git.run(&["config", "--get", &format!("remote.{name}.url")]),
            );
            let address = [used, written].iter().flatten().find_map(|url| Address::of_remote(url));
            Remote { name: name.to_owned(), address }
        };
        let all = names.lines().map(remote).collect();
        Ok(Self { git, all })
    }

    pub(super) fn named(&self, name: &str) -> Result<&Remote> {
        let found = self.all.iter().find(|remote| remote.name == name);
        found.ok_or_else(|| {
            Error::failed(format!("the remote {name} is gone")).hint("Add it again.")
        })
    }

    pub(super) fn at(&self, address: &Address) -> Option<&Remote> {
        self.all.iter().find(|remote| remote.address.as_ref().is_some_and(|own| own.is(address)))
    }

    /// Where issues are and pull requests go, as `gh` would choose it.
    pub(super) fn main(&self) -> Result<&Remote> {
        let is_chosen = |remote: &&Remote| {
            self.setting(&format!("remote.{}.gh-resolved", remote.name)).as_deref() == Some("base")
        };
        self.all.iter().find(is_chosen).map_or_else(|| self.first_of(&["upstream", "origin"]), Ok)
    }

    /// Where new branches go, which may be the owner's fork.
    pub(super) fn own(&self) -> Result<&Remote> {
        let chosen = self.setting("remote.pushDefault").unwrap_or_default();
        self.first_of(&[&chosen, "origin"]).or_else(|_| self.main())
    }

    fn first_of(&self, names: &[&str]) -> Result<&Remote> {
        match (names.iter().find_map(|name| self.named(name).ok()), &self.all[..]) {
            (Some(remote), _) | (None, [remote]) => Ok(remote),
            (None, []) => Err(Error::failed("the repository has no remote")
                .hint("Add one with `git remote add origin URL`.")),
            (None, _) => Err(Error::failed("there are several remotes, and none is called origin")
                .hint("Choose one with `gh repo set-default`.")),
        }
    }

    fn setting(&self, name: &str) -> Option<String> {
        self.git.run(&["config", "--get", name]).ok()
    }

    /// Every place that a push goes to.
    pub(super) fn push_urls(&self, remote: &Remote) -> Result<Vec<String>> {
        let urls = self.git.run(&["remote", "get-url", "--push", "--all", "--", &remote.name])?;
        Ok(urls.lines().map(str::to_owned).collect())
    }

    /// The remote's branch that `name` stands for, as of the last fetch.
    pub(super) fn branch_behind(&self, remote: &Remote, name: &str) -> Option<String> {
        let full = self.git.run(&["rev-parse", "--symbolic-full-name", name]).ok()?;
        full.strip_prefix(&format!("refs/remotes/{}/", remote.name)).map(str::to_owned)
    }

    /// Gives the branch's commit.
    pub(super) fn fetch(&self, remote: &Remote, branch: &str) -> Result<String> {
        let (theirs, ours) =
            (format!("refs/heads/{branch}"), format!("refs/remotes/{}/{branch}", remote.name));
        self.require_branch_name(branch)?;
        let refspec = format!("+{theirs}:{ours}");
        let fetch = ["fetch", "--quiet", "--no-tags", "--no-recurse-submodules", "--"];
        self.reach(&[&fetch[..], &[&remote.name, &refspec]].concat())?;
        self.git.run(&["rev-parse", "--verify", &format!("{ours}^{{commit}}")])
    }

    /// The default branch at `url`, and all of its branches.
    pub(super) fn branches_at(&self, url: &str) -> Result<(Option<String>, Vec<String>)> {
        let listing = self.reach(&["ls-remote", "--symref", "--", url, "HEAD", "refs/heads/*"])?;
        let lines = || listing.lines().filter_map(|line| line.split_once('\t'));
        let head = lines().filter(|(_, name)| *name == "HEAD");
        let default = head.filter_map(|(to, _)| to.strip_prefix("ref: refs/heads/")).next();
        let branches = lines().filter_map(|(_, name)| name.strip_prefix("refs/heads/"));
        Ok((default.map(str::to_owned), branches.map(str::to_owned).collect()))
    }

    /// One commit to one branch, without force, whatever the owner's settings would add.
    pub(super) fn push(&self, remote: &Remote, commit: &str, branch: &str) -> Result<()> {
        let refspec = format!("{commit}:refs/heads/{branch}");
        let push = ["push", "--quiet", "--no-follow-tags", "--recurse-submodules=no", "--"];
        self.reach(&[&push[..], &[&remote.name, &refspec]].concat()).map(drop)
    }

    /// A name from elsewhere becomes part of a refspec.
    pub(super) fn require_branch_name(&self, branch: &str) -> Result<()> {
        let is_sound = self.git.run(&["check-ref-format", &format!("refs/heads/{branch}")]).is_ok();
        if is_sound && !branch.starts_with('-') {
            return Ok(());
        }
        Err(Error::failed(format!("`{}` is not a branch's name", text::headline(branch, 100))))
    }

    fn reach(&self, arguments: &[&str]) -> Result<String> {
        let git = self.git.clone().with_setting("advice.pushUpdateRejected=false".to_owned());
        git.run(arguments).map_err(|error| Error::failed(redact(&without_login(&error.message))))
    }
}
