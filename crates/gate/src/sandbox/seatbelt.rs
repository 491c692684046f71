use std::ffi::OsString;
use std::path::Path;

use super::Confinement;

/// In a Seatbelt profile the last matching rule wins. Paths go in as parameters, so that none is
/// ever read as part of the profile.
pub(super) fn arguments(confinement: &Confinement) -> Vec<OsString> {
    let mut profile =
        "(version 1)(allow default)(deny file-write*)(deny appleevent-send)(deny lsopen)\
        (allow file-write* (literal \"/dev/null\") (subpath \"/dev/fd\"))"
            .to_owned();
    if !confinement.network {
        profile.push_str(
            "(deny network*)(allow network-bind network-inbound (local ip \"localhost:*\"))\
             (allow network-outbound (remote ip \"localhost:*\"))",
        );
    }
    let mut arguments: Vec<OsString> = vec!["/usr/bin/sandbox-exec".into()];
    let mut rule = |what: &str, path: &Path| {
        let name = format!("P{}", arguments.len());
        profile.push_str(&format!("({what} (subpath (param \"{name}\")))"));
        let mut definition = OsString::from(format!("-D{name}="));
        definition.push(path);
        arguments.push(definition);
    };

    for path in confinement.writable.iter().chain([&confinement.temp]) {
        rule("allow file-write*", path);
    }
    rule(
        if confinement.read_only { "deny file-write*" } else { "allow file-write*" },
        &confinement.project,
    );
    confinement.spared.iter().for_each(|path| rule("allow file-write*", path));
    let (outer, inner) = confinement.protected_around_deliverables();
    outer.into_iter().for_each(|path| rule("deny file-write*", path));
    confinement.deliverables().iter().for_each(|path| rule("allow file-write*", path));
    inner.into_iter().for_each(|path| rule("deny file-write*", path));
    confinement.hidden.iter().for_each(|path| rule("deny file-read* file-write*", path));
    arguments.extend(["-p".into(), profile.into()]);
    arguments
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_stays_out_of_the_profile() {
        let project = "/p\"))(allow default".into();
        let arguments = arguments(&Confinement { project, ..Confinement::default() });
        assert!(arguments.contains(&"-DP2=/p\"))(allow default".into()));
        assert!(!arguments.last().unwrap().to_string_lossy().contains("/p\""));
    }
}
