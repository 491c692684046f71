//! How a host that commands may reach is written.

use std::net::Ipv6Addr;
use std::num::NonZeroU16;

use crate::{pattern, text};

/// Whether `address` is one host's name or IP address, with or without a port.
pub fn is_host(address: &str) -> bool {
    let form = pattern!(
        r"^(?:\[([0-9A-Fa-f:.]+)\]|[0-9A-Za-z_-]+(?:\.[0-9A-Za-z_-]+)*\.?)",
        r"(?::([0-9]+))?$"
    );
    let is_ipv6 = |text: &str| text.parse::<Ipv6Addr>().is_ok();
    let is_sound = form.captures(address).is_some_and(|parts| {
        parts.get(1).is_none_or(|ip| is_ipv6(ip.as_str()))
            && parts.get(2).is_none_or(|port| port.as_str().parse::<NonZeroU16>().is_ok())
    });
    address.len() <= 260 && (is_sound || is_ipv6(address))
}

/// The host, with its port if it has one, of each URL in `text`, beside the URL's scheme.
pub fn in_urls(text: &str) -> impl Iterator<Item = (&str, &str)> {
    let url = pattern!(r#"([A-Za-z][A-Za-z0-9+]*)://(?:[^/?#\s"']*@)?([^/?#\s"'),;]*)"#);
    let parts = url.captures_iter(text).map(|url| url.extract().1);
    parts.map(|[scheme, host]| (scheme, host)).filter(|(_, host)| is_host(host))
}

/// Why `entry` cannot be in `sandbox.domains`, and what to write.
pub(crate) fn mistake(entry: &str) -> Option<String> {
    if is_host(entry.strip_prefix("*.").unwrap_or(entry)) {
        return None;
    }
    let trimmed = entry.trim();
    let before_path = trimmed.split('/').next().filter(|host| is_host(host));
    let is_range = pattern!(r"^[0-9.]+/[0-9]+$").is_match(trimmed);
    let advice = match in_urls(trimmed).next().map(|(_, host)| host).or(before_path) {
        Some(host) if !is_range => format!("Write the host alone: {host:?}"),
        _ if trimmed == "*" => "Name each host, as no setting opens the whole network".to_owned(),
        _ => "Write one host an entry, in ASCII, as in \"pypi.org\", \"*.example.com\" or \
              \"db:8080\", with a port from 1 to 65535"
            .to_owned(),
    };
    Some(format!(
        "`sandbox.domains` has {:?}, which is not a host. {advice}",
        text::clip(entry, 100)
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_is_a_host_or_gets_advice() {
        for entry in ["pypi.org", "PyPI.org.", "*.example.com", "db:8080", "::1", "[::1]:80"] {
            assert_eq!(mistake(entry), None, "{entry}");
        }
        for (entry, advice) in [
            ("https://pypi.org/simple", "the host alone: \"pypi.org\""),
            ("pypi.org/simple", "the host alone: \"pypi.org\""),
            ("pypi.org\u{a0}", "the host alone: \"pypi.org\""),
            ("*", "Name each host"),
            ("192.0.2.0/24", "one host an entry"),
            ("a.org, b.org", "one host an entry"),
            ("db:0", "from 1 to 65535"),
            ("db:70000", "from 1 to 65535"),
            ("a.*.com", "one host an entry"),
            ("", "one host an entry"),
        ] {
            assert!(mistake(entry).unwrap().contains(advice), "{entry}");
        }
    }
}
