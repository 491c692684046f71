//! `[notify]`: where word goes when a run needs an answer, pauses or ends.

use serde::Deserialize;

use crate::pattern;

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Notify {
    /// Shell text, which gets the event as JSON on its standard input.
    pub command: Option<String>,
    /// It gets the event by POST.
    pub url: Option<String>,
}

impl Notify {
    pub(super) fn mistake(&self) -> Option<&'static str> {
        if self.command.as_ref().is_some_and(|it| it.trim().is_empty() || it.contains('\0')) {
            return Some("`notify.command` must be a shell command. Leave it out to have none");
        }
        let is_address = |url: &String| pattern!(r"^(?i:https?)://[^\s/?#]\S*$").is_match(url);
        (!self.url.iter().all(is_address))
            .then_some("`notify.url` must be a whole address, such as https://ntfy.sh/my-topic")
    }

    pub(super) fn sensitive(&self) -> impl Iterator<Item = String> {
        let runs = |command| format!("run {command:?} to notify you, outside the sandbox");
        let posts = |url| format!("send requests, questions and results to {url:?}");
        self.command.iter().map(runs).chain(self.url.iter().map(posts))
    }
}

#[cfg(test)]
mod tests {
    use crate::config::Config;

    #[test]
    fn mistakes_are_named() {
        for (line, expected) in [
            ("command = ' '", "must be a shell command"),
            ("command = ['say', 'done']", "expected a string"),
            ("url = 'ntfy.sh/topic'", "must be a whole address"),
            ("url = 'https://ntfy.sh/my topic'", "must be a whole address"),
            ("url = 'file:///tmp/x'", "must be a whole address"),
        ] {
            let message = Config::parse(&format!("[notify]\n{line}")).unwrap_err().message;
            assert!(message.contains(expected), "{message}");
        }
    }
}
