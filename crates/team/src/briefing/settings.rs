//! What the administrator is told of the settings: the manual's own list, so that the two cannot differ.

pub(super) fn reference() -> String {
    let page = include_str!("../../../../docs/configuration.md");
    let examples = page.split("```toml\n").skip(1).filter_map(|rest| rest.split("```").next());
    let all = examples.max_by_key(|example| example.len()).unwrap_or_default();
    let unpadded = |line: &str| line.split_whitespace().collect::<Vec<_>>().join(" ");
    all.lines().map(unpadded).collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    use crewbook_folder::config::Config;

    /// The error for an unknown key lists the known ones.
    #[test]
    fn no_setting_is_left_out() {
        let reference = super::reference();
        let tables = reference.lines().filter(|line| line.starts_with('['));
        for table in tables.chain([""]) {
            let error = Config::parse(&format!("{table}\nunheard_of = 1")).err();
            let message = error.map(|error| error.message).unwrap_or_default();
            let known = message.split_once("unknown field").unwrap_or_default().1;
            for key in known.split('`').skip(3).step_by(2).filter(|key| *key != "summarize") {
                assert!(reference.contains(key), "docs/configuration.md lacks `{key}`");
            }
        }
    }
}
