//! `[machines]` in the settings.

use std::path::PathBuf;

use serde::Deserialize;

use crate::pattern;

/// The fleet that the commands and checks of worktree tasks go to.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Machines {
    /// The Temporal server, as `host:port`.
    pub temporal: String,
    /// Where files travel through: `s3://bucket/prefix` or `file:///folder`.
    pub store: String,
    pub namespace: Option<String>,
    /// PEM files, for TLS.
    pub ca: Option<PathBuf>,
    pub certificate: Option<PathBuf>,
    pub key: Option<PathBuf>,
    #[serde(default)]
    pub sandbox: WeakestSandbox,
    #[serde(default)]
    pub otherwise: Otherwise,
    #[serde(default)]
    pub last_check: LastCheck,
}

/// A machine with a weaker one gets no work.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum WeakestSandbox {
    #[default]
    Bubblewrap,
    Seatbelt,
    Landlock,
    None,
}

/// What a task does while the fleet is out of reach.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Otherwise {
    #[default]
    Wait,
    Home,
}

/// Where the proof of a whole branch runs.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LastCheck {
    #[default]
    Anywhere,
    Home,
}

impl Machines {
    /// With the defaults for the rest.
    pub fn new(temporal: String, store: String) -> Self {
        Self {
            temporal,
            store,
            namespace: None,
            ca: None,
            certificate: None,
            key: None,
            sandbox: WeakestSandbox::default(),
            otherwise: Otherwise::default(),
            last_check: LastCheck::default(),
        }
    }

    /// `prefix` is what the owner wrote before each name: `machines.` or `--`.
    pub fn mistake(&self, prefix: &str) -> Option<String> {
        let server = pattern!(r"^(?:https?://)?(?:[\w.-]+|\[[0-9a-fA-F:.]+\])(?::(\d+))?/?$");
        let is_port = |port: regex::Match| matches!(port.as_str().parse::<u16>(), Ok(1..));
        if !server.captures(&self.temporal).is_some_and(|found| found.get(1).is_none_or(is_port)) {
            return Some(format!(
                "`{prefix}temporal` must be a host and a port, such as `localhost:7233`"
            ));
        }
        if !pattern!(r"^(?:s3://[\w.-]+(?:/\S*)?|file:///.+)$").is_match(&self.store) {
            return Some(format!(
                "`{prefix}store` must be `s3://BUCKET/PREFIX`, or `file:///FOLDER` for a folder \
                 that all machines share"
            ));
        }
        if self.namespace.as_ref().is_some_and(|name| name.trim().is_empty()) {
            return Some(format!("`{prefix}namespace` is empty"));
        }
        (self.certificate.is_some() != self.key.is_some())
            .then(|| format!("`{prefix}certificate` and `{prefix}key` go together"))
    }

    pub(super) fn sensitive(&self) -> Vec<String> {
        let Self { temporal, store, .. } = self;
        let namespace = self.namespace.as_deref().unwrap_or("default");
        let mut lines = vec![
            format!("run commands and checks on the machines at {temporal:?}, in {namespace:?}"),
            format!("send the project's files to {store:?}"),
        ];
        let files = [&self.ca, &self.certificate, &self.key].into_iter().flatten();
        lines.extend(files.map(|file| format!("use {file:?} to reach those machines")));
        lines.extend(match self.sandbox {
            WeakestSandbox::Bubblewrap | WeakestSandbox::Seatbelt => None,
            WeakestSandbox::Landlock => Some("use machines that have only Landlock".to_owned()),
            WeakestSandbox::None => Some("use machines that have no sandbox".to_owned()),
        });
        lines
    }
}

#[cfg(test)]
mod tests {
    use crate::config::Config;

    const SOUND: &str = "temporal = 'localhost:7233'\nstore = 's3://crew/files'";

    #[test]
    fn mistakes_are_named() {
        for (table, expected) in [
            ("store = 's3://crew'", "missing field `temporal`"),
            ("temporal = 'a b'\nstore = 's3://crew'", "`machines.temporal` must be a host"),
            ("temporal = 'a:70000'\nstore = 's3://crew'", "`machines.temporal` must be a host"),
            ("temporal = 'a:1'\nstore = '/mnt/crew'", "`machines.store` must be"),
            ("temporal = 'a:1'\nstore = 's3://me:secret@crew'", "`machines.store` must be"),
            (&format!("{SOUND}\nkey = 'k.pem'"), "`machines.certificate` and `machines.key`"),
            (&format!("{SOUND}\notherwise = 'fail'"), "expected `wait` or `home`"),
        ] {
            let message = Config::parse(&format!("[machines]\n{table}")).unwrap_err().message;
            assert!(message.contains(expected), "{message}");
        }
    }

    #[test]
    fn a_fleet_needs_trust_and_so_does_a_weaker_sandbox() {
        let lines =
            |more| Config::parse(&format!("[machines]\n{SOUND}\n{more}")).unwrap().sensitive();
        assert_eq!(lines("last_check = 'home'").len(), 2);
        assert_eq!(lines("sandbox = 'none'")[2], "use machines that have no sandbox");
    }
}
