use crewbook_proof::{Receipt, Verdict};

use crate::output::{BAD, DIM, GOOD, PLAIN, Page, WARN};

pub(crate) fn receipt(page: &mut Page, receipt: &Receipt) {
    let style = |verdict| match verdict {
        Verdict::Proved => GOOD,
        Verdict::Unchecked | Verdict::Doubtful => WARN,
        Verdict::Failed => BAD,
    };
    page.put(style(receipt.verdict).bold(), receipt.verdict);
    page.line(DIM, format_args!(" · {}", receipt.scope()));
    for check in &receipt.checks {
        page.line(PLAIN, format_args!("  {check}"));
    }
    for finding in &receipt.findings {
        page.put(style(finding.rule.verdict()), format_args!("  {} ", finding.mark()));
        page.line(PLAIN, finding);
        let styles = finding.old.iter().map(|_| BAD).chain(finding.new.iter().map(|_| GOOD));
        for (line, style) in finding.evidence().iter().zip(styles.chain([PLAIN])) {
            page.line(style, format_args!("      {line}"));
        }
    }
}
