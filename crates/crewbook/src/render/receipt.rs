use anstyle::Style;
use crewbook_app::quotations::Verified;
use crewbook_proof::{Receipt, Verdict};

use crate::output::{BAD, DIM, GOOD, PLAIN, Printout, WARN};

pub(crate) fn receipt(out: &mut Printout, receipt: &Receipt) {
    out.put(style(receipt.verdict).bold(), receipt.verdict);
    out.line(DIM, format_args!(" · {}", receipt.scope()));
    if receipt.verdict == Verdict::Unchecked {
        out.line(DIM, "  To have it proved, add a check under [[checks]] in crew/crew.toml.");
    }
    for check in &receipt.checks {
        out.line(PLAIN, format_args!("  {check}"));
    }
    for finding in &receipt.findings {
        out.put(style(finding.rule.verdict()), format_args!("  {} ", finding.mark()));
        out.line(PLAIN, finding);
        let styles = finding.old.iter().map(|_| BAD).chain(finding.new.iter().map(|_| GOOD));
        for (line, style) in finding.evidence().iter().zip(styles.chain([PLAIN])) {
            out.line(style, format_args!("      {line}"));
        }
    }
}

pub(crate) fn quotations(out: &mut Printout, verified: &Verified) {
    for finding in &verified.findings {
        match finding.rule.verdict() {
            Verdict::Failed => out.put(BAD, "✗ "),
            Verdict::Unchecked | Verdict::Doubtful => out.put(WARN, "? "),
            Verdict::Proved => out.put(DIM, "• "),
        };
        out.line(PLAIN, finding);
    }
    if !verified.findings.is_empty() {
        out.end();
    }
    out.put(style(verified.verdict).bold(), verified.verdict);
    match verified.counts.total() {
        0 => out.line(DIM, " · no quotation was recognised"),
        _ => out.line(DIM, format_args!(" · {}", verified.counts)),
    };
}

fn style(verdict: Verdict) -> Style {
    match verdict {
        Verdict::Proved => GOOD,
        Verdict::Unchecked | Verdict::Doubtful => WARN,
        Verdict::Failed => BAD,
    }
}
