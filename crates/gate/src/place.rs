use std::fmt;
use std::path::{Path, PathBuf};

use crewbook_folder::{Project, RelPath, dotenv, text};

use crate::spelling;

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
        .config/op .config/fish .password-store \
        .local/share/keyrings .cache/huggingface/token .claude .claude.json .codex .ollama .env \
        .gemini .config/opencode .local/share/opencode .opencode/opencode.json .opencode/opencode.jsonc \
        .bashrc .bash_profile .bash_history .profile .zshrc .zshenv .zprofile .zsh_history \
        Library/Keychains";

    /// Browsers' profiles, which hold cookies and passwords, by the folder below home that they are in.
    const BROWSERS: [(&str, &[&str]); 6] = [
        ("", &[".mozilla"]),
        (
            ".config",
            &[
                "google-chrome",
                "chromium",
                "BraveSoftware",
                "microsoft-edge",
                "vivaldi",
                "opera",
                "mozilla",
            ],
        ),
        ("snap", &["firefox", "chromium", "brave", "opera", "vivaldi"]),
        (
            ".var/app",
            &[
                "org.mozilla.firefox",
                "org.chromium.Chromium",
                "com.google.Chrome",
                "com.brave.Browser",
            ],
        ),
        ("Library", &["Safari", "Cookies", "Containers/com.apple.Safari"]),
        (
            "Library/Application Support",
            &[
                "Google/Chrome",
                "Chromium",
                "Firefox",
                "BraveSoftware",
                "Arc",
                "Vivaldi",
                "com.operasoftware.Opera",
                "Microsoft Edge",
            ],
        ),
    ];

    /// `also_secret` may hold paths that start with `~` or are relative to the project.
    pub fn new(project: &Project, home: &Path, also_secret: &[PathBuf]) -> Self {
        let mut resolver =
            Self { project: project.clone(), home: home.to_owned(), secrets: Vec::new() };
        let usual = Self::SECRETS.split_whitespace().map(|name| home.join(name));
        let browsers = Self::BROWSERS
            .iter()
            .flat_map(|(folder, names)| names.iter().map(move |name| home.join(folder).join(name)));
        let all = usual
            .chain(browsers)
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

    /// The result has the disk's own spelling. A loop of links leads to a path that is outside, and does not exist.
    pub fn resolve(&self, folder: &Path, path: &Path) -> PathBuf {
        let path =
            path.strip_prefix("~").map_or_else(|_| folder.join(path), |rest| self.home.join(rest));
        let resolved = self.project.resolve(path).unwrap_or_else(|_| "/(a loop of links)".into());
        let root = self.project.root();
        spelling::on_disk(if resolved.starts_with(root) { root } else { &self.home }, &resolved)
    }

    /// For a path that is already resolved.
    pub fn classify(&self, resolved: PathBuf) -> Place {
        if self.secrets.iter().any(|secret| resolved.starts_with(secret))
            || self.is_hidden_dotenv(&resolved)
        {
            return Place::Secret(resolved);
        }
        self.project
            .relative(&resolved)
            .map_or(Place::Outside(resolved), |path| Place::Inside(self.undisguised(path)))
    }

    /// On a Mac, a new `AGENTſ.md` would be read as `AGENTS.md`. So it is judged as that.
    fn undisguised(&self, path: RelPath) -> RelPath {
        if path.as_str().is_ascii() || path.protection().is_some() {
            return path;
        }
        let folded = RelPath::try_from(spelling::folded(path.as_str())).ok();
        let is_new = || !self.project.path(&path).exists();
        folded.filter(|folded| folded.protection().is_some() && is_new()).unwrap_or(path)
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    fn resolver() -> (tempfile::TempDir, PathResolver) {
        let dir = tempfile::tempdir().unwrap();
        let home = dir.path().canonicalize().unwrap();
        for folder in ["project/private", ".ssh"] {
            fs::create_dir_all(home.join(folder)).unwrap();
        }
        let project = Project::at(&home.join("project")).unwrap();
        let hidden = ["private".into(), PathResolver::DOTENV_FILES.into()];
        (dir, PathResolver::new(&project, &home, &hidden))
    }

    #[test]
    fn browsers_profiles_are_secret() {
        let (_dir, resolver) = resolver();
        for path in [
            "~/.mozilla/firefox/a/logins.json",
            "~/snap/firefox/common/.mozilla/firefox/a/cookies.sqlite",
            "~/snap/chromium/common/chromium/Default/Cookies",
            "~/Library/Application Support/Google/Chrome/Default/Cookies",
            "~/Library/Application Support/Microsoft Edge/Default/Login Data",
            "~/Library/Safari/History.db",
        ] {
            assert!(matches!(resolver.place(path), Place::Secret(_)), "{path}");
        }
        for path in ["~/snap/go/current", "~/Library/Application Support/go/env"] {
            assert!(matches!(resolver.place(path), Place::Outside(_)), "{path}");
        }
    }

    #[test]
    fn a_secret_is_one_by_every_name_that_opens_it() {
        let (_dir, resolver) = resolver();
        fs::write(resolver.project.path(".env"), "").unwrap();
        let ignores_case = resolver.project.path(".ENV").exists();
        for path in [".ENV", "Private/a", "~/.SSH/id", "../PROJECT/private/a"] {
            assert_eq!(matches!(resolver.place(path), Place::Secret(_)), ignores_case, "{path}");
        }
    }

    #[test]
    fn a_rule_cannot_be_created_under_another_spelling() {
        let (_dir, resolver) = resolver();
        let is_protected = |path| matches!(resolver.place(path), Place::Inside(path) if path.protection().is_some());
        assert!(
            ["claude.md", "a/AGENTſ.md", ".Claude/x", ".mcp.jſon"].into_iter().all(is_protected)
        );
        assert_eq!(resolver.place("Straße.md").to_string(), "Straße.md");
    }
}
