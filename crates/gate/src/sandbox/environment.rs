//! The variables that a command sees. They are chosen from a list, so that no key slips through.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::{Confinement, Level};

/// Set for every command, so that Crewbook can tell when an agent starts it.
pub const INSIDE: &str = "CREWBOOK_AGENT";

const PASSED: &str = "PATH HOME USER LOGNAME SHELL TERM COLORTERM NO_COLOR CI LANG LANGUAGE LC_ALL \
    LC_CTYPE LC_COLLATE LC_MESSAGES LC_MONETARY LC_NUMERIC LC_TIME TZ XDG_CONFIG_HOME XDG_DATA_HOME \
    CC CXX CFLAGS CXXFLAGS CPPFLAGS LDFLAGS PKG_CONFIG_PATH LD_LIBRARY_PATH CARGO_HOME \
    CARGO_BUILD_JOBS CARGO_INCREMENTAL RUSTUP_HOME RUSTUP_TOOLCHAIN RUSTFLAGS RUSTDOCFLAGS \
    RUST_BACKTRACE VIRTUAL_ENV CONDA_PREFIX PYENV_ROOT PYENV_VERSION PYTHONPATH PYTHONHASHSEED \
    PYTHONUTF8 PYTHONWARNINGS PYTEST_ADDOPTS NVM_DIR NODE_PATH NODE_ENV NODE_OPTIONS PNPM_HOME \
    VOLTA_HOME JAVA_HOME GOPATH GOROOT GOTOOLCHAIN GOEXPERIMENT GOPRIVATE GONOSUMDB GOSUMDB \
    CGO_ENABLED SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS REQUESTS_CA_BUNDLE CURL_CA_BUNDLE \
    PIP_CERT CARGO_HTTP_CAINFO DEVELOPER_DIR SDKROOT MACOSX_DEPLOYMENT_TARGET";
/// Addresses of mirrors, which are passed unless they hold a login.
const MIRRORS: &str = "npm_config_registry NPM_CONFIG_REGISTRY PIP_INDEX_URL UV_INDEX_URL \
    UV_DEFAULT_INDEX GOPROXY";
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
        let mirrors = MIRRORS.split_whitespace().filter_map(|name| self.all.get_key_value(name));
        let mirrors = mirrors.filter(|(name, address)| self.may_pass(name, address));
        let mut variables: BTreeMap<String, String> =
            passed.chain(mirrors).map(|(k, v)| (k.clone(), v.clone())).collect();
        let mut set = |name: &str, value: &str| variables.insert(name.to_owned(), value.to_owned());

        let temp = if level == Level::Bubblewrap {
            "/tmp".into()
        } else {
            confinement.temp.to_string_lossy()
        };
        set("PATH", self.path());
        set("TMPDIR", &temp);
        for (name, value) in self.caches(confinement, Path::new(&*temp)) {
            set(name, &value);
        }
        set("npm_config_update_notifier", "false");
        // Python would take an edit within the same second for its cached self.
        set("PYTHONDONTWRITEBYTECODE", "1");
        set("GIT_OPTIONAL_LOCKS", "0");
        // .NET would map its code through a file of 2 TB, and die of the limit on file size.
        set("DOTNET_EnableWriteXorExecute", "0");
        set(INSIDE, "1");
        if !confinement.is_online() {
            set("CARGO_NET_OFFLINE", "true");
        }
        if confinement.read_only {
            let own = self.all.get("PYTEST_ADDOPTS").map_or("", String::as_str);
            set("PYTEST_ADDOPTS", format!("-p no:cacheprovider {own}").trim_end());
        }
        confinement.redirect(&mut variables);
        variables
    }

    /// An address with a login is passed only if the project's settings name its variable.
    pub(super) fn may_pass(&self, name: &str, address: &str) -> bool {
        !address.contains('@') || self.also_passed.iter().any(|passed| passed == name)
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
            .chain(self.installed().map(|(_, folder)| folder).filter(|folder| folder.is_absolute()))
            .chain(self.owners_go_modules())
    }
}
