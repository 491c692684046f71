//! Which hosts a script needs. The proxy refuses any other, and the owner is then asked about it.

use std::net::IpAddr;

use crewbook_folder::domain;
use crewbook_folder::question::Grant;

use super::prefix;
use super::programs::{self, Effect, among, is_python};
use super::survey::{Script, Step};
use crate::sandbox::hosts;
use crate::{Refusal, Scope, Verdict};

/// Each installer's public registry.
const REGISTRIES: [(&str, &str); 10] = [
    ("npm pnpm bun", "registry.npmjs.org"),
    ("yarn", "registry.yarnpkg.com registry.npmjs.org"),
    ("pip pip3 pipx uv poetry", "pypi.org files.pythonhosted.org"),
    ("cargo", "index.crates.io static.crates.io"),
    ("rustup", "static.rust-lang.org"),
    ("go", "proxy.golang.org sum.golang.org"),
    ("gem bundle", "rubygems.org index.rubygems.org"),
    ("composer", "repo.packagist.org"),
    ("conda mamba micromamba", "conda.anaconda.org repo.anaconda.com"),
    ("gh", "api.github.com github.com"),
];
/// They put another registry in the public one's place.
const REGISTRY_OPTIONS: &str = "--registry --index-url -i --default-index";
/// They cannot use an HTTP proxy.
const DIRECT: &str = "ssh scp sftp nc ncat telnet ftp";

pub(super) fn judge(scope: &Scope, script: &Script) -> Result<Verdict, Refusal> {
    if let Some(host) = script.hosts.iter().find(|host| named(host).is_none()) {
        let reason = format!("{:?} is not a host", crewbook_folder::text::clip(host, 100));
        return Err(Refusal::new("hosts", reason, "Name each one, as in pypi.org or db:8080."));
    }
    let granted = scope.grants.iter().filter_map(|grant| match grant {
        Grant::Domain(host) => Some(host),
        _ => None,
    });
    let domains: Vec<String> = scope.domains.iter().chain(granted).cloned().collect();
    let is_open = |grant: &Grant| match grant {
        Grant::Domain(address) => {
            let (host, port) = hosts::split(address);
            hosts::allows(&domains, host, port)
        }
        Grant::Port(port) => scope.ports.contains(port),
        _ => false,
    };
    // With no sandbox, nothing would keep it to a host.
    let needs = if script.connects() && (!scope.confined || script.has_whole_network(scope.grants))
    {
        script.network_grants()
    } else {
        script.network_openings()
    };
    let needs = needs.into_iter().filter(|grant| !is_open(grant));
    Ok(needs
        .fold(Verdict::Allow, |all, grant| all.and(scope.require(grant, "it uses the network"))))
}

impl Script {
    /// Whether it is expected to reach another machine.
    pub fn connects(&self) -> bool {
        self.is_declared_online() || self.steps.iter().flatten().any(Step::connects)
    }

    /// The whole network is opened for a whole script, so each part that could use it needs a grant.
    pub fn network_grants(&self) -> Vec<Grant> {
        let steps = self.steps.iter().flatten().filter(|step| !step.only_reads());
        steps
            .map(|step| Grant::Network(prefix::narrow(step).unwrap_or_else(|| self.text.clone())))
            .collect()
    }

    /// Whether it connects, and `grants` give it the whole network.
    pub fn has_whole_network(&self, grants: &[Grant]) -> bool {
        let needs = self.network_grants();
        self.connects() && !needs.is_empty() && needs.iter().all(|need| grants.contains(need))
    }

    pub(super) fn network_openings(&self) -> Vec<Grant> {
        let steps = self.steps.as_deref().unwrap_or_default();
        if steps.iter().any(Step::cannot_use_proxy) {
            return self.network_grants();
        }
        let is_declared = self.is_declared_online();
        let online = steps.iter().filter(|s| s.connects() || (is_declared && !s.only_reads()));
        let addresses =
            online.flat_map(Step::hosts).chain(self.hosts.iter().filter_map(|h| named(h)));
        let grant = |address: &str| match hosts::split(address) {
            // The sandbox has a loopback of its own, which is meant unless the agent says otherwise.
            (host, port) if is_loopback(host) => port.filter(|_| is_declared).map(Grant::Port),
            _ => Some(Grant::Domain(address.to_ascii_lowercase())),
        };
        addresses.filter_map(grant).collect()
    }

    fn is_declared_online(&self) -> bool {
        self.wants_network || !self.hosts.is_empty()
    }
}

impl Step {
    fn connects(&self) -> bool {
        matches!(self.effect, Effect::Installs | Effect::Browses)
    }

    /// Each URL's scheme and host.
    fn urls(&self) -> impl Iterator<Item = (&str, &str)> {
        self.words.iter().flat_map(|word| domain::in_urls(&word.text))
    }

    fn cannot_use_proxy(&self) -> bool {
        let program = programs::canonical(&self.words).first().copied().unwrap_or_default();
        let is_web = |(scheme, _): (&str, &str)| scheme.starts_with("http");
        // A remote that is given by its name may be one for ssh.
        let may_be_ssh = self.urls().any(|(scheme, _)| scheme.ends_with("ssh"))
            || (program == "git" && !self.urls().any(is_web));
        self.connects() && (among(program, DIRECT) || may_be_ssh)
    }

    fn hosts(&self) -> Vec<&str> {
        let words = programs::canonical(&self.words);
        let program = words.first().map_or("", |name| if is_python(name) { "pip" } else { name });
        let names_registry = self.urls().next().is_some()
            && words.iter().any(|w| among(w.split('=').next().unwrap_or(w), REGISTRY_OPTIONS));
        let public = REGISTRIES
            .iter()
            .filter(|(programs, _)| self.connects() && !names_registry && among(program, programs))
            .flat_map(|(_, hosts)| hosts.split(' '));
        self.urls().map(|(_, host)| host).chain(public).collect()
    }
}

/// The host that an agent means, which it may have written as a URL.
fn named(text: &str) -> Option<&str> {
    let in_url = domain::in_urls(text).next().map(|(_, host)| host);
    in_url.or(Some(text.trim()).filter(|host| domain::is_host(host)))
}

fn is_loopback(host: &str) -> bool {
    let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
    host.trim_end_matches('.').eq_ignore_ascii_case("localhost")
        || address.is_ok_and(|address| address.is_loopback() || address.is_unspecified())
}
