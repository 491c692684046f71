use std::collections::{BTreeSet, HashMap};

use anstyle::Style;
use crewbook_app::audit::Audited;
use crewbook_folder::finding::Severity;
use crewbook_folder::text;

use crate::output::{BAD, BOLD, DIM, GOOD, PLAIN, Printout, WARN};

/// How many findings of one rule are listed.
const SHOWN: usize = 3;

fn style_of(severity: Severity) -> Style {
    [BAD, WARN, GOOD][severity as usize]
}

pub(crate) fn audit(out: &mut Printout, audited: &Audited, all: bool) {
    for group in audited.findings.chunk_by(|a, b| (a.severity, &a.rule) == (b.severity, &b.rule)) {
        let Some(first) = group.first() else { continue };
        out.put(style_of(first.severity).bold(), first.severity)
            .put(BOLD, format_args!(" {}", first.rule))
            .line(DIM, format_args!(" · {}", group.len()));
        let shown = if all { group.len() } else { SHOWN };
        for finding in group.iter().take(shown) {
            out.put(DIM, format_args!("  {} {}:{}  ", finding.id, finding.file, finding.line))
                .line(PLAIN, &finding.message);
            if finding.remedy != first.remedy || finding.basis.is_some() {
                out.line(PLAIN, format_args!("    {}", finding.remedy));
            }
        }
        if group.len() > shown {
            out.line(DIM, format_args!("  and {} more, which --all lists", group.len() - shown));
        }
        out.line(
            PLAIN,
            format_args!("  {}", if first.basis.is_some() { "" } else { &first.remedy }),
        )
        .end();
    }
    let count =
        |severity| audited.findings.iter().filter(|finding| finding.severity == severity).count();
    let counts = [Severity::Red, Severity::Amber, Severity::Green]
        .map(|severity| format!("{} {}", count(severity), severity.to_string().to_lowercase()));
    out.line(
        PLAIN,
        format_args!(
            "{}. {} clean, {} waived.",
            text::list(counts),
            text::count(audited.clean, "check"),
            audited.waived
        ),
    );
}

pub(crate) fn matrix(out: &mut Printout, audited: &Audited) {
    let rules: BTreeSet<&str> = audited.matrix.values().flatten().copied().collect();
    let worst: HashMap<(&str, &str), Severity> = audited
        .findings
        .iter()
        .rev()
        .map(|finding| ((finding.file.as_str(), finding.rule.as_str()), finding.severity))
        .collect();
    out.line(DIM, "✓ clean, · does not apply, R red, A amber, G green").end();
    for (at, rule) in rules.iter().enumerate() {
        out.put(DIM, "│ ".repeat(at)).line(BOLD, rule);
    }
    for (file, applied) in &audited.matrix {
        for rule in &rules {
            match worst.get(&(file.as_str(), *rule)) {
                Some(severity) => out.put(style_of(*severity), format_args!("{severity:.1} ")),
                None => out.put(DIM, if applied.contains(rule) { "✓ " } else { "· " }),
            };
        }
        out.line(PLAIN, file);
    }
}
