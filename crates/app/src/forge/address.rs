//! The names of repositories and issues, as git and people write them.

use std::fmt;

use crewbook_folder::{Error, Result, pattern, text};
use serde::{Deserialize, Serialize};

/// A repository on a forge. Each part is safe in a URL's path and on a command line.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Address {
    pub(super) host: String,
    pub(super) owner: String,
    pub(super) name: String,
}

impl Address {
    /// `None` for a folder, and for a path that is not an owner and a name.
    pub(super) fn of_remote(url: &str) -> Option<Self> {
        let (_, [host, owner, name]) = pattern!(
            r"^(?:(?:https?|ssh|git)://(?:[^/]*@)?([A-Za-z0-9][A-Za-z0-9.-]*)(?::[0-9]+)?/",
            r"|(?:[^/@:]*@)?([A-Za-z0-9][A-Za-z0-9.-]*):/?)",
            r"([A-Za-z0-9_][A-Za-z0-9_.-]*)/([A-Za-z0-9_.-]+?)(?:\.git)?/?$"
        )
        .captures(url)?
        .extract();
        let host = match host.to_lowercase().as_str() {
            "ssh.github.com" | "www.github.com" => "github.com".to_owned(),
            other => other.to_owned(),
        };
        Some(Self { host, owner: owner.to_owned(), name: name.to_owned() })
    }

    pub(super) fn is(&self, other: &Self) -> bool {
        self.url().eq_ignore_ascii_case(&other.url())
    }

    pub(super) fn url(&self) -> String {
        format!("https://{}/{self}", self.host)
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.owner, self.name)
    }
}

/// The number that the owner typed, with its repository if they gave a URL.
pub(super) fn reference(typed: &str) -> Result<(Option<Address>, u64)> {
    let read = || {
        let found = pattern!(
            r"^(?:#?|(?:https?://)?(?<repository>[^/]+/[^/]+/[^/]+)/(?:issues|pull)/)",
            r"(?<number>[1-9][0-9]{0,15})(?<rest>[/?#].*)?$"
        )
        .captures(typed.trim())?;
        let address = match found.name("repository") {
            Some(path) => Some(Address::of_remote(&format!("https://{}", path.as_str()))?),
            None if found.name("rest").is_some() => return None,
            None => None,
        };
        Some((address, found["number"].parse().ok()?))
    };
    read().ok_or_else(|| {
        Error::usage(format!("`{}` names no issue or pull request", text::headline(typed, 100)))
            .hint("Give its number, or a URL such as https://github.com/OWNER/NAME/issues/7.")
    })
}

/// A remote's URL may hold a token.
pub(super) fn without_login(text: &str) -> String {
    pattern!(r"(https?://)[^/\s]*@").replace_all(text, "$1").into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_remote_is_read_in_each_of_gits_forms() {
        for url in [
            "https://github.com/acme/shop.js",
            "https://me:word@GitHub.com/acme/shop.js.git/",
            "git@github.com:acme/shop.js.git",
            "ssh://git@ssh.github.com:443/acme/shop.js.git",
        ] {
            let address = Address::of_remote(url).unwrap();
            assert_eq!(address.url(), "https://github.com/acme/shop.js", "{url}");
        }
        for url in ["/srv/acme/shop", "../a/b", "file:///a/b", "https://gitlab.com/a/b/c.git"] {
            assert!(Address::of_remote(url).is_none(), "{url}");
        }
        assert_eq!(without_login("to https://me:p@ss@host/a@b"), "to https://host/a@b");
    }

    #[test]
    fn an_issue_is_a_number_or_a_url() {
        for (typed, has_address) in [
            ("7", false),
            (" #7\n", false),
            ("https://github.com/acme/shop/issues/7#issuecomment-1", true),
            ("github.com/acme/shop/pull/7/files?w=1", true),
        ] {
            let (address, number) = reference(typed).unwrap();
            assert_eq!((address.is_some(), number), (has_address, 7), "{typed}");
        }
        for typed in ["", "0", "-7", "7/x", "7x", "https://github.com/acme/shop", &"9".repeat(30)] {
            assert!(reference(typed).is_err(), "{typed}");
        }
    }
}
