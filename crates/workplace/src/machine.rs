use std::collections::BTreeMap;
use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use crewbook_folder::config::{self, Config};
use crewbook_folder::owner::Owner;
use crewbook_folder::{Context, Error, Id, Project, Result, text};
use crewbook_gate::PathResolver;
use crewbook_gate::sandbox::{
    self, Confinement, Level, Probe, ProcessFindings, Sandbox, Tether, Variables,
};

use crate::git::Workshop;

/// The variables that move a program's login from its usual place, each with the path below it.
const MOVED_LOGINS: [(&str, &str); 7] = [
    ("GH_CONFIG_DIR", ""),
    ("XDG_CONFIG_HOME", "gh"),
    ("XDG_CONFIG_HOME", "opencode"),
    ("XDG_DATA_HOME", "opencode"),
    ("OPENCODE_CONFIG", ""),
    ("OPENCODE_CONFIG_DIR", ""),
    ("GEMINI_CLI_HOME", ".gemini"),
];

/// The machine and the user that Crewbook runs for, as the front end found them.
#[derive(Clone)]
pub struct Machine {
    variables: BTreeMap<String, String>,
    pub home: PathBuf,
    /// What the owner trusts.
    pub state: PathBuf,
    pub cache: PathBuf,
    pub program: PathBuf,
    /// The strongest sandbox to try.
    level: Level,
}

impl Machine {
    /// `program` is this executable, which commands are run under.
    pub fn new(
        variables: BTreeMap<String, String>,
        home: PathBuf,
        program: PathBuf,
    ) -> Result<Self> {
        let folder = |name: &str, usual: &str| {
            let set = variables.get(name).map(Path::new).filter(|path| path.is_absolute());
            set.map_or_else(|| home.join(usual), Path::to_owned).join("crewbook")
        };
        let (state, cache) =
            (folder("XDG_STATE_HOME", ".local/state"), folder("XDG_CACHE_HOME", ".cache"));
        let level = match variables.get("CREWBOOK_SANDBOX").filter(|name| !name.is_empty()) {
            None => Level::Bubblewrap,
            Some(name) => Level::ALL
                .into_iter()
                .find(|level| level.to_string() == *name)
                .ok_or_else(|| {
                    Error::usage(format!("CREWBOOK_SANDBOX is `{name}`"))
                        .hint(format!("Unset it, or use one of {}.", text::list(Level::ALL)))
                })?,
        };
        Ok(Self { variables, home, state, cache, program, level })
    }

    /// An empty variable counts as unset.
    pub fn variable(&self, name: &str) -> Option<&str> {
        self.variables.get(name).map(|value| value.trim()).filter(|value| !value.is_empty())
    }

    pub fn owner(&self) -> Result<Owner> {
        // A courtesy. What stops an agent that unsets this is that it cannot read the owner's key.
        if self.variable(sandbox::INSIDE).is_some() {
            return Err(Error::failed("an agent cannot act as the owner").hint("Use ask_owner."));
        }
        Owner::open(&self.state)
    }

    /// Where the built-in models are kept.
    pub fn models(&self) -> PathBuf {
        self.cache.join("models")
    }

    /// A task's own temporary folder.
    pub fn temp(&self, task: Id) -> PathBuf {
        self.cache.join("tmp").join(task.as_str())
    }

    /// What a command of `task` may touch by the project's settings, in the tree of `resolver`.
    pub fn confinement(
        &self,
        project: &Project,
        resolver: &PathResolver,
        settings: &config::Sandbox,
        task: Id,
    ) -> Result<Confinement> {
        let made = |folder: PathBuf| {
            let created = DirBuilder::new().recursive(true).mode(0o700).create(&folder);
            let made = created.and_then(|()| folder.canonicalize());
            made.cannot(format_args!("create {}", folder.display()))
        };
        let mut confinement = Confinement::new(resolver, &made(self.temp(task))?);
        confinement.cache = Some(made(self.workshop().build_caches(project))?);
        confinement.ceilings = Some(crewbook_gate::sandbox::ceilings(settings));
        confinement.ports.clone_from(&settings.ports);
        confinement.domains.clone_from(&settings.domains);
        for folder in &settings.writable {
            let folder = resolver.resolve(project.root(), folder.as_ref());
            // A cache that does not exist yet could not be mounted, or created from inside.
            let _ = std::fs::create_dir_all(&folder);
            confinement.writable.push(folder);
        }
        Ok(confinement)
    }

    pub fn resolver(&self, project: &Project, config: &Config) -> PathResolver {
        let mut hidden: Vec<PathBuf> = config.sandbox.hidden.iter().map(Into::into).collect();
        hidden.push(self.state.clone());
        hidden.extend(config.machines.as_ref().and_then(|fleet| fleet.key.clone()));
        let moved = |&(name, below)| {
            let mut path = PathBuf::from(self.variable(name)?);
            path.extend(Path::new::<str>(below));
            Some(path)
        };
        hidden.extend(MOVED_LOGINS.iter().filter_map(moved));
        // Gemini CLI can sign in with this file, but the project's own checks may need it too.
        let google = "GOOGLE_APPLICATION_CREDENTIALS";
        if !config.sandbox.env.iter().any(|passed| passed == google) {
            hidden.extend(self.variable(google).map(PathBuf::from));
        }
        hidden.extend(config.hide_dotenv.then(|| PathResolver::DOTENV_FILES.into()));
        PathResolver::new(project, &self.home, &hidden)
    }

    /// For a worktree of `project`. What is hidden in the checkout stays hidden from there.
    pub fn resolver_of_tree(
        &self,
        project: &Project,
        tree: &Project,
        config: &Config,
    ) -> PathResolver {
        let mut resolver = self.resolver(tree, config);
        let at_home = self.resolver(project, config).secrets.into_iter();
        resolver.secrets.extend(at_home.filter(|secret| secret.starts_with(project.root())));
        resolver
    }

    /// Writes a file where agents cannot read it.
    pub fn private_file(&self, name: &str, content: &str) -> Result<PathBuf> {
        let path = self.state.join(name);
        self.owner()
            .and_then(|_| {
                std::fs::write(&path, content).cannot(format_args!("write {}", path.display()))
            })
            .map(|()| path)
    }

    pub fn workshop(&self) -> Workshop {
        Workshop { folder: self.cache.join("worktrees"), variables: self.tether().variables }
    }

    pub fn tether(&self) -> Tether {
        let variables = Variables { all: self.variables.clone(), also_passed: Vec::new() };
        Tether { program: self.program.clone(), variables }
    }

    /// The same machine, for a user who has only these variables and this home folder.
    pub fn stranger(&self, mut variables: BTreeMap<String, String>, home: PathBuf) -> Result<Self> {
        for name in ["PATH", "CREWBOOK_SANDBOX"] {
            variables
                .extend(self.variables.get(name).map(|value| (name.to_owned(), value.clone())));
        }
        variables.insert("HOME".to_owned(), home.display().to_string());
        Self::new(variables, home, self.program.clone())
    }

    /// The strongest sandbox that works here, and what it was found to stop.
    pub fn probe(&self, settings: &config::Sandbox) -> (Sandbox, Probe) {
        let variables =
            Variables { all: self.variables.clone(), also_passed: settings.env.clone() };
        let sandbox = Sandbox { level: self.level, program: self.program.clone(), variables };
        let probe = Probe::run(&sandbox, &self.cache.join("tmp"));
        (Sandbox { level: probe.level, ..sandbox }, probe)
    }

    /// What a sandbox of that level keeps a command from doing to the owner's other processes.
    pub fn probe_processes(&self, level: Level) -> ProcessFindings {
        let Tether { program, variables } = self.tether();
        ProcessFindings::probe(&Sandbox { level, program, variables }, &self.cache.join("tmp"))
    }
}
