//! Which hosts a list such as `sandbox.domains` lets a command reach.

use std::net::IpAddr;

/// Whether any of `patterns` covers `host`. `pypi.org` is that host alone, `*.example.com` is every
/// host below that one, and either covers any port unless it ends in one, as `db:8080` and
/// `[::1]:8080` do. With no `port`, only a pattern for any port counts.
pub fn allows(patterns: &[String], host: &str, port: Option<u16>) -> bool {
    let host = normal(host);
    let is_name = host.parse::<IpAddr>().is_err();
    patterns.iter().any(|pattern| {
        let (name, only_port) = split(pattern);
        let name = normal(name);
        let covers = match name.strip_prefix('*') {
            Some(end) => is_name && end.starts_with('.') && host.ends_with(end) && host != end,
            None => !host.is_empty() && host == name,
        };
        covers && (only_port.is_none() || only_port == port)
    })
}

/// The host and the port of `host`, `host:8080`, `::1` or `[::1]:8080`.
pub fn split(address: &str) -> (&str, Option<u16>) {
    let with_port = address.rsplit_once(':').and_then(|(host, port)| {
        let is_whole = !host.contains(':') || host.ends_with(']');
        Some((host, Some(port.parse().ok().filter(|_| is_whole)?)))
    });
    with_port.unwrap_or((address, None))
}

/// One spelling for each host.
fn normal(host: &str) -> String {
    let bare = host.strip_prefix('[').and_then(|host| host.strip_suffix(']')).unwrap_or(host);
    match bare.parse::<IpAddr>() {
        Ok(address) => address.to_string(),
        Err(_) => host.strip_suffix('.').unwrap_or(host).to_ascii_lowercase(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_covers_its_own_hosts_and_no_others() {
        for (pattern, host, port, expected) in [
            ("pypi.org", "pypi.org", Some(443), true),
            ("PyPI.org.", "pypi.ORG", None, true),
            ("pypi.org", "pypi.org.", Some(80), true),
            ("pypi.org", "test.pypi.org", Some(443), false),
            ("pypi.org", "pypi.org.example.com", Some(443), false),
            ("*.example.com", "a.b.example.com", Some(443), true),
            ("*.example.com", "example.com", Some(443), false),
            ("*.example.com", "myexample.com", Some(443), false),
            ("*.example.com:8080", "a.example.com", Some(443), false),
            ("db:8080", "db", Some(8080), true),
            ("db:8080", "db", Some(8081), false),
            ("db:8080", "db", None, false),
            ("db:99999", "db", Some(80), false),
            ("192.0.2.1", "192.0.2.1", Some(80), true),
            ("*.2.1", "192.0.2.1", Some(80), false),
            ("::1", "[0:0:0:0:0:0:0:1]", Some(80), true),
            ("[::1]:8080", "::1", Some(8080), true),
            ("[::1]:8080", "::1", Some(80), false),
            ("*", "example.com", Some(80), false),
            ("", "", None, false),
        ] {
            assert_eq!(allows(&[pattern.to_owned()], host, port), expected, "{pattern} {host}");
        }
    }
}
