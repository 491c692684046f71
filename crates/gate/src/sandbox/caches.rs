//! Where a command's tools find what the owner installed, and where they keep what they build.
//!
//! The owner's caches are read-only to commands. What tools write goes to a folder that Crewbook
//! keeps for the project, so a command cannot spoil what the owner's own builds use.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use super::{Confinement, Variables};

/// The variable that names each store of installed things, and its place in the user's cache folder.
const INSTALLED: [(&str, &str); 10] = [
    ("PLAYWRIGHT_BROWSERS_PATH", "ms-playwright"),
    ("CYPRESS_CACHE_FOLDER", "Cypress"),
    ("PUPPETEER_CACHE_DIR", "puppeteer"),
    ("COREPACK_HOME", "node/corepack"),
    ("electron_config_cache", "electron"),
    ("npm_config_devdir", "node-gyp"),
    ("POETRY_VIRTUALENVS_PATH", "pypoetry/virtualenvs"),
    ("PRE_COMMIT_HOME", "pre-commit"),
    ("HF_HUB_CACHE", "huggingface/hub"),
    ("TORCH_HOME", "torch"),
];

/// The variable that names each cache that a tool writes to, and its place in the project's.
const WRITTEN: [(&str, &str); 11] = [
    ("XDG_CACHE_HOME", "cache"),
    ("npm_config_cache", "npm"),
    ("YARN_CACHE_FOLDER", "yarn"),
    ("PIP_CACHE_DIR", "pip"),
    ("UV_CACHE_DIR", "uv"),
    ("GOCACHE", "go-build"),
    ("GOMODCACHE", "go/pkg/mod"),
    // On macOS these pay no heed to `XDG_CACHE_HOME`.
    ("GOLANGCI_LINT_CACHE", "cache/golangci-lint"),
    ("STATICCHECK_CACHE", "cache/staticcheck"),
    ("CLANG_MODULE_CACHE_PATH", "cache/clang/ModuleCache"),
    // Apple's `git`, `cc` and `python3` start through xcrun, which notes in this file where they are.
    ("xcrun_db", "xcrun_db"),
];

const GO_PROXY: &str = "https://proxy.golang.org,direct";

/// The store that pnpm uses in worktrees, given the project's folder for build caches.
pub fn pnpm_store(caches: &Path) -> PathBuf {
    caches.join("pnpm")
}

impl Variables {
    /// `temp` is the command's temporary folder, as it sees it.
    pub(super) fn caches(&self, confinement: &Confinement, temp: &Path) -> BTreeMap<&str, String> {
        let caches = confinement.cache.as_deref().unwrap_or(temp);
        let mut places: BTreeMap<&str, PathBuf> = self.installed().collect();
        places.extend(WRITTEN.map(|(name, folder)| (name, caches.join(folder))));
        // Yarn's later versions keep a project's packages in that folder.
        if confinement.project.join(".yarnrc.yml").exists() {
            places.remove("YARN_CACHE_FOLDER");
        }
        // pnpm adds only to packages from the same store. npm warns of a setting that it does not know.
        if confinement.project.ancestors().any(|folder| folder.join("pnpm-lock.yaml").exists()) {
            let owners = self.owners_pnpm_store().filter(|_| !confinement.is_tree);
            let store = owners.unwrap_or_else(|| pnpm_store(caches));
            places.extend(
                ["npm_config_store_dir", "pnpm_config_store_dir"].map(|n| (n, store.clone())),
            );
        }
        if confinement.is_tree && (!confinement.read_only || confinement.build_folder().is_some()) {
            places.insert("CARGO_TARGET_DIR", confinement.project.join("target"));
        } else if confinement.read_only {
            // Cargo goes by files' times, so only the checkout may use the folder that lasts.
            let folder = if confinement.is_tree { temp } else { caches };
            places.insert("CARGO_TARGET_DIR", folder.join("target"));
        }
        if confinement.is_online() {
            // Go notes there what it learns from the checksum database.
            places.insert("GOPATH", caches.join("go"));
        }

        let mut variables: BTreeMap<&str, String> =
            places.into_iter().map(|(name, path)| (name, path.display().to_string())).collect();
        variables.extend(self.go_modules(confinement.is_online()));
        // Git LFS stores each file that it compares, and the repository is read-only.
        if self.find("git-lfs", &confinement.project).is_some() {
            variables.extend([
                ("GIT_CONFIG_COUNT", "1".to_owned()),
                ("GIT_CONFIG_KEY_0", "lfs.storage".to_owned()),
                ("GIT_CONFIG_VALUE_0", temp.join("lfs").display().to_string()),
            ]);
        }
        variables
    }

    /// The owner's stores of browsers, models and the like.
    pub(super) fn installed(&self) -> impl Iterator<Item = (&'static str, PathBuf)> {
        let usual = [self.folder("XDG_CACHE_HOME", ".cache"), self.in_home("Library/Caches")];
        INSTALLED.into_iter().filter_map(move |(name, place)| {
            let moved = self.all.get("HF_HOME").filter(|_| name == "HF_HUB_CACHE");
            let moved = moved.map(|home| Path::new(home).join("hub"));
            let usual = usual.iter().flatten().map(|folder| folder.join(place));
            let found = || moved.into_iter().chain(usual).find(|folder| folder.is_dir());
            Some((name, self.all.get(name).map(PathBuf::from).or_else(found)?))
        })
    }

    fn owners_pnpm_store(&self) -> Option<PathBuf> {
        let homes = [
            self.all.get("PNPM_HOME").map(PathBuf::from),
            self.folder("XDG_DATA_HOME", ".local/share").map(|data| data.join("pnpm")),
            self.in_home("Library/pnpm"),
        ];
        homes.into_iter().flatten().map(|home| home.join("store")).find(|store| store.is_dir())
    }

    /// Go has one module cache, and must write to it. The owner's serves it as a proxy.
    fn go_modules(&self, is_online: bool) -> Vec<(&'static str, String)> {
        let flags = self.go_setting("GOFLAGS").unwrap_or_default();
        // Without the flag, the cache could not be deleted.
        let mut variables = vec![("GOFLAGS", format!("-modcacherw {flags}").trim().to_owned())];
        let Some(owners) = self.owners_go_modules() else { return variables };
        let escaped = ['%', ' ', ',', '|', '#', '?']
            .iter()
            .fold(owners.display().to_string(), |path, sign| {
                path.replace(*sign, &format!("%{:02X}", u32::from(*sign)))
            });
        let proxies = self.go_setting("GOPROXY").filter(|list| self.may_pass("GOPROXY", list));
        let proxies = proxies.as_deref().unwrap_or(GO_PROXY);
        // A real proxy comes first where it can be reached, as only it knows the latest versions.
        let (first, rest) = proxies.split_once([',', '|']).unwrap_or((proxies, "off"));
        variables.push(if is_online && first.contains("://") {
            ("GOPROXY", format!("{first}|file://{escaped},{rest}"))
        } else {
            ("GOPROXY", format!("file://{escaped},{proxies}"))
        });
        variables.extend((!is_online).then(|| ("GONOPROXY", "none".to_owned())));
        variables
    }

    pub(super) fn owners_go_modules(&self) -> Option<PathBuf> {
        let cache = self.go_setting("GOMODCACHE").map(PathBuf::from).or_else(|| {
            let path = self.go_setting("GOPATH");
            let first = path.as_deref().and_then(|path| path.split(':').next()).map(PathBuf::from);
            Some(first.or_else(|| self.in_home("go"))?.join("pkg/mod"))
        });
        Some(cache?.join("cache/download")).filter(|folder| folder.is_dir())
    }

    /// From the environment, or from what `go env -w` saved.
    fn go_setting(&self, name: &str) -> Option<String> {
        self.all.get(name).filter(|value| !value.is_empty()).cloned().or_else(|| {
            let folders = [
                self.folder("XDG_CONFIG_HOME", ".config"),
                self.in_home("Library/Application Support"),
            ];
            let mut files = folders.into_iter().flatten().map(|folder| folder.join("go/env"));
            let saved = files.find_map(|file| fs::read_to_string(file).ok())?;
            saved
                .lines()
                .find_map(|line| Some(line.strip_prefix(name)?.strip_prefix('=')?.to_owned()))
        })
    }

    /// Cargo unpacks crates that it has already fetched, and cannot be told to do that elsewhere.
    pub(super) fn toolchain_caches(&self, network: bool) -> Vec<PathBuf> {
        let folders: &[&str] = if network { &["registry", "git"] } else { &["registry/src"] };
        self.folder("CARGO_HOME", ".cargo")
            .iter()
            .flat_map(|cargo| folders.iter().filter_map(|f| cargo.join(f).canonicalize().ok()))
            .collect()
    }

    /// The folder that a variable names, or else its `usual` place in the home folder.
    fn folder(&self, name: &str, usual: &str) -> Option<PathBuf> {
        let named = self.all.get(name).map(PathBuf::from).filter(|path| path.is_absolute());
        named.or_else(|| self.in_home(usual))
    }

    fn in_home(&self, path: &str) -> Option<PathBuf> {
        self.all.get("HOME").map(|home| Path::new(home).join(path))
    }
}

impl Confinement {
    /// Cargo's folder in a worktree. A read-only command may build there, where the coder has.
    pub(super) fn build_folder(&self) -> Option<PathBuf> {
        let target = self.project.join("target");
        let is_ours = || {
            self.project.join("Cargo.toml").is_file()
                && target.canonicalize().is_ok_and(|real| real == target)
                && fs::read(target.join(".gitignore")).is_ok_and(|rules| rules == b"*\n")
        };
        (self.is_tree && self.read_only && is_ours()).then_some(target)
    }
}
