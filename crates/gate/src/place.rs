use std::fmt;
use std::path::{Path, PathBuf};

use crewbook_folder::{Project, RelPath, dotenv, text};

/// Where a path really leads. The gate judges only these, so no link or `..` can mislead it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Place {
    Inside(RelPath),
    Outside(PathBuf),
    /// One of the owner's keys or credentials.
    Secret(PathBuf),
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Inside(path) => path.fmt(f),
            Self::Outside(path) | Self::Secret(path) => path.display().fmt(f),
        }
    }
}

/// Turns paths into places. This is the gate's only look at the disk.
#[derive(Debug, Clone)]
pub struct PathResolver {
    pub project: Project,
    pub home: PathBuf,
    /// Resolved paths that no agent may read.
    pub secrets: Vec<PathBuf>,
}

impl PathResolver {
    /// Among the secrets, this stands for every `.env` file. Unlike the others, checks may read those.
    pub const DOTENV_FILES: &str = "**/.env";

    /// Where credentials usually are, below the home folder. Shell profiles often export keys.
    const SECRETS: &str = ".ssh .gnupg .aws .azure .kube .docker .netrc .npmrc .pypirc .pgpass \
        .git-credentials .cargo/credentials .cargo/credentials.toml .config/gh .config/gcloud \
        .config/op .config/fish .config/google-chrome .config/chromium .mozilla .password-store \
        .local/share/keyrings .cache/huggingface/token .claude .claude.json .codex .ollama .env \
        .gemini .config/opencode .local/share/opencode .opencode/opencode.json .opencode/opencode.jsonc \
        .bashrc .bash_profile .bash_history .profile .zshrc .zshenv .zprofile .zsh_history \
        Library/Keychains";

    /// `also_secret` may hold paths that start with `~` or are relative to the project.
    pub fn new(project: &Project, home: &Path, also_secret: &[PathBuf]) -> Self {
        let mut resolver =
            Self { project: project.clone(), home: home.to_owned(), secrets: Vec::new() };
        let usual = Self::SECRETS.split_whitespace().map(|name| home.join(name));
        let all = usual
            .chain(also_secret.iter().cloned())
            .map(|path| resolver.resolve(project.root(), &path));
        // A project may itself lie in such a folder, and must stay usable.
        resolver.secrets = all.filter(|secret| !project.root().starts_with(secret)).collect();
        // Agents can read the project's records, so what is hidden must not be copied there.
        let mut inside = resolver.clone();
        inside.secrets.retain(|secret| secret.starts_with(project.root()));
        resolver.project = project.hiding(move |path| {
            !inside.secrets.is_empty() && matches!(inside.classify(path), Place::Secret(_))
        });
        resolver
    }

    /// A relative path is relative to the project.
    pub fn place(&self, path: impl AsRef<Path>) -> Place {
        let resolve = |path: &Path| self.resolve(self.project.root(), path);
        let typed = resolve(path.as_ref());
        if self.is_hidden_dotenv(&self.project.path(&path)) {
            return Place::Secret(typed);
        }
        let accented = path.as_ref().to_str().filter(|path| !path.is_ascii() && !typed.exists());
        let respelt = accented
            .into_iter()
            .flat_map(text::spellings)
            .map(|path| resolve(path.as_ref()))
            .find(|path| path.exists());
        self.classify(respelt.unwrap_or(typed))
    }

    /// The `.env` files to hide from an agent's commands, in its tree and in the owner's checkout.
    pub fn dotenv_files(&self) -> Vec<PathBuf> {
        let tops = [self.project.root()].into_iter().chain(self.project.home());
        tops.filter(|_| self.hides_dotenv()).flat_map(dotenv::find).collect()
    }

    fn is_hidden_dotenv(&self, path: &Path) -> bool {
        dotenv::is_one(path) && self.hides_dotenv()
    }

    fn hides_dotenv(&self) -> bool {
        self.secrets.iter().any(|secret| secret.ends_with(Self::DOTENV_FILES))
    }

    /// A loop of links leads to a path that is outside, and does not exist.
    pub fn resolve(&self, folder: &Path, path: &Path) -> PathBuf {
        let path =
            path.strip_prefix("~").map_or_else(|_| folder.join(path), |rest| self.home.join(rest));
        self.project.resolve(path).unwrap_or_else(|_| "/(a loop of links)".into())
    }

    /// For a path that is already resolved.
    pub fn classify(&self, resolved: PathBuf) -> Place {
        if self.secrets.iter().any(|secret| resolved.starts_with(secret))
            || self.is_hidden_dotenv(&resolved)
        {
            return Place::Secret(resolved);
        }
        self.project.relative(&resolved).map_or(Place::Outside(resolved), Place::Inside)
    }
}
