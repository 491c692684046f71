use crewbook_proof::{Receipt, Verdict};

use crate::output::{BAD, DIM, GOOD, PLAIN, Printout, WARN};

pub(crate) fn receipt(out: &mut Printout, receipt: &Receipt) {
    let style = |verdict| match verdict {
        Verdict::Proved => GOOD,
        Verdict::Unchecked | Verdict::Doubtful => WARN,
        Verdict::Failed => BAD,
    };
    out.put(style(receipt.verdict).bold(), receipt.verdict);
    out.line(DIM, format_args!(" · {}", receipt.scope()));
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
