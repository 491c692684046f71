//! The profile that macOS's `sandbox-exec` is given: `seatbelt.sb`, and then one command's own rules.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::Confinement;
use crate::spelling;

const BASE: &str = include_str!("seatbelt.sb");

/// Go, and whatever else uses the system's TLS, has this service verify certificates.
const CERTIFICATES: &str = r#"(allow mach-lookup (global-name "com.apple.trustd.agent"))
"#;

/// Every address, and the means to look names up. Other programs' Unix sockets stay shut.
const WHOLE_NETWORK: &str = r#"(allow network-bind network-inbound (local ip "*:*"))
(allow network-outbound (remote ip "*:*") (literal "/private/var/run/mDNSResponder"))
(allow system-socket (require-all (socket-domain AF_SYSTEM) (socket-protocol 2)))
(allow mach-lookup
  (global-name "com.apple.SystemConfiguration.DNSConfiguration")
  (global-name "com.apple.SystemConfiguration.configd")
  (global-name "com.apple.networkd"))
"#;

pub(super) fn arguments(confinement: &Confinement) -> Vec<OsString> {
    let Profile { text, paths } = Profile::of(confinement);
    let definitions = paths.iter().enumerate().map(|(number, path)| {
        let mut definition = OsString::from(format!("-DP{number}="));
        definition.push(path);
        definition
    });
    let program = OsString::from("/usr/bin/sandbox-exec");
    [program].into_iter().chain(definitions).chain(["-p".into(), text.into()]).collect()
}

/// Paths go in as parameters, so that none is ever read as part of the text.
struct Profile {
    text: String,
    paths: Vec<PathBuf>,
}

impl Profile {
    fn of(confinement: &Confinement) -> Self {
        let Confinement { project, temp, protected, hidden, .. } = confinement;
        let mut profile = Self { text: BASE.to_owned(), paths: Vec::new() };
        if confinement.is_online() {
            profile.text.push_str(CERTIFICATES);
        }
        if confinement.network {
            profile.text.push_str(WHOLE_NETWORK);
        }
        profile.below("allow network*", [temp]);

        let (open, close) = ("allow file-write*", "deny file-write*");
        profile.below(open, confinement.writable.iter().chain([temp]));
        profile.below(if confinement.read_only { close } else { open }, [project]);
        profile.below(open, &confinement.spared);
        let (outer, inner) = confinement.protected_around_deliverables();
        profile.below(close, outer);
        profile.below(open, &confinement.deliverables());
        profile.below(close, inner);
        profile.below("deny file-read* file-write*", hidden);

        // A rule goes by path, so renaming a folder above would take a file out from under it.
        let covered = protected.iter().chain(hidden).flat_map(|path| path.ancestors().skip(1));
        let tops = [project, temp].into_iter().chain(&confinement.cache).map(PathBuf::as_path);
        for folder in covered.chain(tops).collect::<BTreeSet<&Path>>() {
            profile.rule("deny file-write-unlink", "literal", folder);
        }
        profile
    }

    fn below<'a>(&mut self, action: &str, paths: impl IntoIterator<Item = &'a PathBuf>) {
        paths.into_iter().for_each(|path| self.rule(action, "subpath", path));
    }

    /// Seatbelt sees a file by the name that it has on the disk, whichever was used to open it.
    fn rule(&mut self, action: &str, filter: &str, path: &Path) {
        self.text += &format!("({action} ({filter} (param \"P{}\")))\n", self.paths.len());
        self.paths.push(spelling::on_disk(Path::new(""), path));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn confinement() -> Confinement {
        Confinement { project: "/o/p".into(), temp: "/t".into(), ..Confinement::default() }
    }

    /// The profile without its comments, and with each parameter's path in its place.
    fn rules(confinement: &Confinement) -> String {
        let Profile { text, paths } = Profile::of(confinement);
        let lines = text.lines().filter(|line| !line.trim_start().starts_with(';'));
        paths.iter().enumerate().fold(Vec::from_iter(lines).join("\n"), |text, (number, path)| {
            text.replace(&format!("(param \"P{number}\")"), &path.display().to_string())
        })
    }

    #[test]
    fn the_widest_profile_is_still_a_list_of_what_is_allowed() {
        let rules = rules(&Confinement { network: true, ..confinement() });
        assert!(rules.starts_with("(version 1)\n(deny default)\n"), "{rules}");
        assert_eq!(rules.matches('(').count(), rules.matches(')').count());
        assert_eq!(rules.matches('"').count() % 2, 0);
        let about_processes =
            rules.lines().filter(|line| line.contains("signal") || line.contains("process-info"));
        assert_eq!(
            Vec::from_iter(about_processes),
            ["(deny process-info*)", "(allow signal process-info* (target same-sandbox))"]
        );
        let unfiltered = ["default", "sysctl-read", "mach-lookup", "network*", "file-write*"];
        for operation in unfiltered {
            assert!(!rules.contains(&format!("(allow {operation})")), "{operation}");
        }
        for name in ["appleevent", "lsopen", "launchservices", "pasteboard", "SecurityServer"] {
            assert!(!rules.contains(name), "{name}");
        }
        let prefixes = rules.split("(sysctl-name-prefix \"").skip(1);
        for prefix in prefixes.filter_map(|rest| rest.split('"').next()) {
            assert!(!"kern.procargs2".starts_with(prefix), "{prefix}");
        }
    }

    #[test]
    fn the_network_opens_only_as_far_as_was_granted() {
        let opened = |confinement| {
            ["trustd", "mDNSResponder", "\"*:*\""].map(|sign| rules(&confinement).contains(sign))
        };
        assert_eq!(opened(confinement()), [false; 3]);
        let domains = vec!["example.org".into()];
        assert_eq!(opened(Confinement { domains, ..confinement() }), [true, false, false]);
        assert_eq!(opened(Confinement { network: true, ..confinement() }), [true; 3]);
    }

    #[test]
    fn what_is_closed_comes_after_what_is_open_and_cannot_be_moved() {
        let rules = rules(&Confinement {
            read_only: true,
            writable: vec!["/o".into()],
            spared: vec!["/o/p/web".into()],
            protected: vec!["/o/p/.git".into()],
            hidden: vec!["/o/p/web/.env".into()],
            ..confinement()
        });
        let own = rules.lines().skip_while(|line| !line.starts_with("(allow network* "));
        assert_eq!(
            Vec::from_iter(own),
            [
                "(allow network* (subpath /t))",
                "(allow file-write* (subpath /o))",
                "(allow file-write* (subpath /t))",
                "(deny file-write* (subpath /o/p))",
                "(allow file-write* (subpath /o/p/web))",
                "(deny file-write* (subpath /o/p/.git))",
                "(deny file-read* file-write* (subpath /o/p/web/.env))",
                "(deny file-write-unlink (literal /))",
                "(deny file-write-unlink (literal /o))",
                "(deny file-write-unlink (literal /o/p))",
                "(deny file-write-unlink (literal /o/p/web))",
                "(deny file-write-unlink (literal /t))",
            ]
        );
    }

    #[test]
    fn a_path_stays_out_of_the_profile() {
        let project = "/p\"))(allow default".into();
        let arguments = arguments(&Confinement { project, ..confinement() });
        assert!(arguments.contains(&"-DP2=/p\"))(allow default".into()));
        assert!(!arguments.last().unwrap().to_string_lossy().contains("(allow default"));
    }
}
