//! The variables that a command sees. They are chosen from a list, so that no key slips through.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::{Confinement, Level};

/// Set for every command, so that Crewbook can tell when an agent starts it.
pub const INSIDE: &str = "CREWBOOK_AGENT";

const PASSED: &str = "PATH HOME USER LOGNAME LANG LC_ALL LC_CTYPE TZ CC CXX CFLAGS PKG_CONFIG_PATH \
    LD_LIBRARY_PATH CARGO_HOME RUSTUP_HOME RUSTUP_TOOLCHAIN RUSTFLAGS VIRTUAL_ENV CONDA_PREFIX \
    PYENV_ROOT PYENV_VERSION PYTHONPATH NVM_DIR NODE_PATH JAVA_HOME GOPATH GOROOT GOMODCACHE \
    SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS REQUESTS_CA_BUNDLE CURL_CA_BUNDLE PIP_CERT";
const PASSED_WITH_NETWORK: &str = "HTTP_PROXY HTTPS_PROXY NO_PROXY http_proxy https_proxy no_proxy";

/// The owner's environment.
#[derive(Debug, Clone, Default)]
pub struct Variables {
    pub all: BTreeMap<String, String>,
    /// More names to pass on, from the project's settings.
    pub also_passed: Vec<String>,
}

impl Variables {
    pub(super) fn for_command(
        &self,
        level: Level,
        confinement: &Confinement,
    ) -> BTreeMap<String, String> {
        let for_network = PASSED_WITH_NETWORK.split_whitespace().filter(|_| confinement.network);
        let names = PASSED
            .split_whitespace()
            .chain(for_network)
            .chain(self.also_passed.iter().chain(&confinement.variables).map(String::as_str));
        let passed = names.filter_map(|name| self.all.get_key_value(name));
        let mut variables: BTreeMap<String, String> =
            passed.map(|(k, v)| (k.clone(), v.clone())).collect();
        let mut set = |name: &str, value: &str| variables.insert(name.to_owned(), value.to_owned());

        let temp = if level == Level::Bubblewrap {
            "/tmp".into()
        } else {
            confinement.temp.to_string_lossy()
        };
        set("PATH", self.path());
        set("TMPDIR", &temp);
        set("XDG_CACHE_HOME", &format!("{temp}/cache"));
        set("npm_config_cache", &format!("{temp}/npm"));
        set("npm_config_update_notifier", "false");
        // Python would take an edit within the same second for its cached self.
        set("PYTHONDONTWRITEBYTECODE", "1");
        set("GIT_OPTIONAL_LOCKS", "0");
        set("TERM", "dumb");
        set("NO_COLOR", "1");
        set("CI", "true");
        set(INSIDE, "1");
        if !confinement.is_online() {
            set("CARGO_NET_OFFLINE", "true");
        }
        // An editable install points at the owner's checkout, which is not what is being tested.
        if confinement.is_tree {
            let (tree, own) = (
                confinement.project.display(),
                self.all.get("PYTHONPATH").map(|own| format!(":{own}")),
            );
            set("CARGO_TARGET_DIR", &format!("{tree}/target"));
            set("PYTHONPATH", &format!("{tree}/src:{tree}{}", own.unwrap_or_default()));
        }
        if confinement.read_only {
            set("CARGO_TARGET_DIR", &format!("{temp}/target"));
            set("PYTEST_ADDOPTS", "-p no:cacheprovider");
        }
        variables
    }

    fn path(&self) -> &str {
        self.all.get("PATH").map_or("/usr/local/bin:/usr/bin:/bin", String::as_str)
    }

    /// A program on the `PATH`, but not one that an agent could have put in the project.
    pub fn find(&self, program: &str, project: &Path) -> Option<PathBuf> {
        let folders = self.path().split(':').map(Path::new);
        let folders = folders.filter(|folder| folder.is_absolute() && !folder.starts_with(project));
        folders.map(|folder| folder.join(program)).find(|path| path.is_file())
    }

    /// Where programs and their libraries may be installed.
    pub(super) fn toolchains(&self) -> impl Iterator<Item = PathBuf> {
        let homes = ["CARGO_HOME", "RUSTUP_HOME", "VIRTUAL_ENV", "CONDA_PREFIX"]
            .map(|name| self.all.get(name));
        self.path()
            .split(':')
            .chain(homes.into_iter().flatten().map(String::as_str))
            .map(PathBuf::from)
    }

    /// Cargo unpacks crates that it has already fetched, and cannot be told to do that elsewhere.
    pub(super) fn toolchain_caches(&self, network: bool) -> Vec<PathBuf> {
        let cargo = self.all.get("CARGO_HOME").map(PathBuf::from);
        let cargo =
            cargo.or_else(|| self.all.get("HOME").map(|home| Path::new(home).join(".cargo")));
        let folders: &[&str] = if network { &["registry", "git"] } else { &["registry/src"] };
        cargo
            .iter()
            .flat_map(|cargo| folders.iter().filter_map(|f| cargo.join(f).canonicalize().ok()))
            .collect()
    }
}
