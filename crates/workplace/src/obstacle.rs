//! Tells a failure that is the sandbox's doing from one that is the project's.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use crewbook_folder::ceilings::Resource;
use crewbook_folder::question::Grant;
use crewbook_folder::{pattern, text};
use crewbook_gate::PathResolver;
use crewbook_gate::sandbox::{Level, Stoppage, diagnose, hosts};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::network::served_here;
use crate::process::Finished;
use crate::{Job, Ran, Workplace};

/// What the sandbox seems to have kept from a command. Much of this is read from the command's own
/// output, so it only ever leads to a question for the owner.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Obstacle {
    /// What shows it, in one line.
    pub evidence: String,
    /// What would mend it. With none, nothing can be opened for it.
    pub grants: Vec<Grant>,
}

impl Obstacle {
    fn new(evidence: &str, grants: impl IntoIterator<Item = Grant>) -> Self {
        Self { evidence: text::headline(evidence, 300), grants: grants.into_iter().collect() }
    }

    /// The lines under `[sandbox]` that would mend it for good.
    pub fn settings(&self) -> Vec<String> {
        let mut lists = BTreeMap::<&str, Vec<Value>>::new();
        for grant in &self.grants {
            let (key, value) = match grant {
                Grant::Port(port) => ("ports", json!(port)),
                Grant::Domain(host) => ("domains", json!(host)),
                Grant::Write(folder) => ("writable", json!(folder)),
                Grant::Variable(name) => ("env", json!(name)),
                _ => continue,
            };
            lists.entry(key).or_default().push(value);
        }
        lists.into_iter().map(|(key, values)| format!("{key} = {}", json!(values))).collect()
    }
}

/// The cause, and the setting that mends it.
impl fmt::Display for Obstacle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.", self.evidence.trim_end_matches('.'))?;
        match (&self.settings()[..], &self.grants[..]) {
            ([], []) => f.write_str(" The sandbox keeps .git, crew/ and governed files read-only."),
            ([], _) => f.write_str(" No narrower permission than the whole network serves it."),
            (settings, _) => {
                write!(
                    f,
                    " `{}` under [sandbox] in crew/crew.toml mends it.",
                    settings.join("` and `")
                )
            }
        }
    }
}

impl Workplace {
    /// Whether running the job again with [`Job::wants_ports`] could show why it failed.
    pub fn may_want_ports(&self, job: &Job, ran: &Ran) -> bool {
        ran.finished.code != Some(0) && ran.refused.loopback && !closed_ports(job).is_empty()
    }

    /// `None` if the job passed, or nothing says that the sandbox failed it.
    pub fn obstacle(&self, job: &Job, ran: &Ran, resolver: &PathResolver) -> Option<Obstacle> {
        if ran.finished.code == Some(0) || self.sandbox.level == Level::None {
            return None;
        }
        let (output, refused) = (ran.finished.output.as_str(), &ran.refused);
        if !refused.hosts.is_empty() {
            let evidence = format!("the sandbox turned away {}", text::list(&refused.hosts));
            return Some(Obstacle::new(
                &evidence,
                refused.hosts.iter().cloned().map(Grant::Domain),
            ));
        }
        if !refused.ports.is_empty() {
            let evidence = format!(
                "it connects to port {} of this machine, which the sandbox keeps closed",
                text::list(&refused.ports)
            );
            return Some(Obstacle::new(&evidence, refused.ports.iter().copied().map(Grant::Port)));
        }
        let stoppage = diagnose(output, resolver);
        let network = || self.network(job, ran, stoppage.as_ref());
        let write = || match &stoppage {
            Some((Stoppage::Write(folder), line))
                if !job.confinement.writable.iter().any(|open| folder.starts_with(open)) =>
            {
                Some(Obstacle::new(line, [Grant::Write(folder.display().to_string())]))
            }
            _ => None,
        };
        let read_only = || {
            let line = line_with(output, pattern!(r"(?i)read-only file system|\bEROFS\b"))?;
            Some(Obstacle::new(line, []))
        };
        write().or_else(network).or_else(|| self.variables(job, output)).or_else(read_only)
    }

    fn network(
        &self,
        job: &Job,
        ran: &Ran,
        stoppage: Option<&(Stoppage, &str)>,
    ) -> Option<Obstacle> {
        if job.confinement.network {
            return None;
        }
        let output = &ran.finished.output;
        let unreachable = match stoppage {
            Some((Stoppage::Network, line)) => Some(*line),
            // Where Landlock opens some ports, this is its answer for the others.
            _ if self.sandbox.level == Level::Landlock => line_with(
                output,
                pattern!(
                    r"(?i)(?:connect|bind|listen|dial|urlopen|socket|/dev/tcp).*",
                    r"(?:permission denied|\bEACCES\b)|\[Errno 13\] Permission denied\W*$"
                ),
            ),
            _ if self.sandbox.level == Level::Seatbelt => stopped_by_seatbelt(output),
            _ => None,
        };
        // The stand-ins have seen every port that was tried, so the output can add none.
        if !job.wants_ports && (ran.refused.loopback || unreachable.is_some()) {
            let ports = &named_ports(output) & &closed_ports(job);
            if !ports.is_empty() {
                let refusal = line_with(output, pattern!(r"(?i)refused|failed to connect"));
                let evidence = refusal.or(unreachable).unwrap_or("a connection was refused");
                return Some(Obstacle::new(evidence, ports.into_iter().map(Grant::Port)));
            }
        }
        let line = unreachable?;
        let host = named_host(line).or_else(|| named_host(output));
        // A host that is allowed and still out of reach is wanted by a program that uses no proxy.
        let host = host.filter(|host| !hosts::allows(&job.confinement.domains, host, Some(443)));
        Some(Obstacle::new(line, [host.map_or(Grant::Network(job.script.clone()), Grant::Domain)]))
    }

    /// The owner's variables that the output misses by name.
    fn variables(&self, job: &Job, output: &str) -> Option<Obstacle> {
        let withheld = self.sandbox.withheld_variables(&job.confinement);
        let misses = pattern!(
            r"(?i)KeyError|not set|unset|unbound|missing|required|undefined|not defined|not found",
            r"|must be set|NotPresent|is empty"
        );
        output.lines().rev().filter(|line| misses.is_match(line)).find_map(|line| {
            let names = pattern!(r"\b[A-Z][A-Z0-9]*_[A-Z0-9_]+\b|\bPG[A-Z]+\b").find_iter(line);
            let name = names.map(|name| name.as_str()).find(|name| withheld.contains(name))?;
            Some(Obstacle::new(line, [Grant::Variable(name.to_owned())]))
        })
    }
}

/// Names the limit on file size, if the command seems to have reached it. Only the process that
/// writes hears of that, by a signal or an error.
pub(crate) fn explain_file_size(job: &Job, finished: &mut Finished) {
    const SIGXFSZ: i32 = 25;
    let Some(ceilings) = job.confinement.ceilings else { return };
    let ceiling = ceilings.of(Resource::FileSize);
    let complaint = pattern!(r"(?i)file size limit exceeded|file too large|\b(?:EFBIG|SIGXFSZ)\b");
    let notice = match finished.code {
        Some(0) => return,
        Some(code) if code == 128 + SIGXFSZ => ceiling.notice(),
        // A program may say the same of an upload that it refuses.
        _ if complaint.is_match(&finished.output) => ceiling.suspicion(),
        _ => return,
    };
    finished.output += &format!("\n{notice}");
}

/// The line that tells of a connection which Seatbelt refused. It leaves the loopback open, so a
/// failure there is the project's own.
fn stopped_by_seatbelt(output: &str) -> Option<&str> {
    let refusal = pattern!(
        r"(?i)\b(?:connect(?:ion)?|bind|listen|dial|urlopen|sendto|SocketException|dev/tcp)\b.*",
        r"(?:operation not permitted|\bEPERM\b)|\[Errno 1\] Operation not permitted\W*$",
        r"|failed to connect to .*(?:couldn't|could not) connect to server"
    );
    let is_local = pattern!(r"localhost|127\.0\.0\.1|[\[ ]::1\b|\bunix\b|\.sock\b");
    output.lines().rev().find(|line| refusal.is_match(line) && !is_local.is_match(line))
}

fn line_with<'a>(output: &'a str, sign: &crewbook_folder::Regex) -> Option<&'a str> {
    output.lines().rev().find(|line| sign.is_match(line))
}

/// The ports that this machine serves and that the job may not use.
fn closed_ports(job: &Job) -> BTreeSet<u16> {
    &served_here() - &BTreeSet::from_iter(job.confinement.open_ports())
}

/// The ports that stand beside a name for this machine.
fn named_ports(output: &str) -> BTreeSet<u16> {
    let address =
        pattern!(r#"(?:localhost|127\.0\.0\.1|::1)[\]'")]*(?:[:/]|,? (?:port[ =])?)(\d+)"#);
    address.captures_iter(output).filter_map(|found| found[1].parse().ok()).collect()
}

/// The host whose name could not be looked up.
fn named_host(output: &str) -> Option<String> {
    let host = pattern!(
        r"(?:resolve host(?:name)?:? |EAI_AGAIN |ENOTFOUND |lookup |host='|UnknownHostException: ",
        r"|(?:error sending request for url \(|failed to download from `)https?://)",
        r"((?:[a-zA-Z0-9-]+\.)+[a-zA-Z]{2,})\b"
    );
    Some(host.captures_iter(output).last()?[1].to_lowercase())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ports_are_read_only_beside_this_machines_name() {
        for (output, ports) in [
            (r#"connection to server at "localhost" (127.0.0.1), port 5432 failed"#, &[5432][..]),
            ("connect ECONNREFUSED ::1:6379\ndial tcp [::1]:8080: refused", &[6379, 8080]),
            ("HTTPConnectionPool(host='localhost', port=9200)", &[9200]),
            ("Failed to connect to 127.0.0.1 port 3000 after 0 ms", &[3000]),
            ("Connect call failed ('127.0.0.1', 5672)", &[5672]),
            ("[Errno 111] Connection refused, at line 5432", &[]),
        ] {
            assert_eq!(Vec::from_iter(named_ports(output)), ports, "{output}");
        }
    }

    #[test]
    fn macos_words_a_refused_connection_in_its_own_way() {
        for (line, is_the_sandbox) in [
            ("dial tcp 192.0.2.1:443: connect: operation not permitted", true),
            ("Error: connect EPERM 192.0.2.1:443 - Local (0.0.0.0:0)", true),
            ("Error: listen EPERM: operation not permitted 0.0.0.0:3000", true),
            ("PermissionError: [Errno 1] Operation not permitted", true),
            ("bash: /dev/tcp/192.0.2.1/80: Operation not permitted", true),
            ("Failed to connect to 192.0.2.1 port 80 after 1 ms: Couldn't connect to server", true),
            (
                "Failed to connect to localhost port 80 after 1 ms: Couldn't connect to server",
                false,
            ),
            ("dial unix /var/run/docker.sock: connect: operation not permitted", false),
            ("ConnectionRefusedError: [Errno 61] Connection refused", false),
            ("PermissionError: [Errno 1] Operation not permitted: 'crew/crew.toml'", false),
        ] {
            assert_eq!(stopped_by_seatbelt(line).is_some(), is_the_sandbox, "{line}");
        }
    }

    #[test]
    fn the_host_is_the_one_that_was_looked_up() {
        for (output, host) in [
            ("curl: (6) Could not resolve host: Example.org", Some("example.org")),
            (
                "getaddrinfo EAI_AGAIN api.example.org\nSee https://docs.example.com",
                Some("api.example.org"),
            ),
            ("dial tcp: lookup a.example.org on 10.0.0.1:53: no route", Some("a.example.org")),
            ("HTTPSConnectionPool(host='example.org', port=443)", Some("example.org")),
            ("[Errno -3] Temporary failure in name resolution in app.py", None),
        ] {
            assert_eq!(named_host(output).as_deref(), host, "{output}");
        }
    }
}
