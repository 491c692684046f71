//! What a change did to the project's tests.

use crewbook_folder::{redact, text};
use crewbook_proof::{Account, Finding, Receipt, Standing, Verdict};
use maud::{Markup, html};

use crate::markdown::marked;
use crate::widgets::line_of_diff;

pub(crate) fn receipt(receipt: &Receipt) -> Markup {
    html! {
        section.card.receipt id="receipt" {
            h2 { "Receipt " span class={ "badge " (tone(receipt.verdict)) } { (receipt.verdict) } }
            p.small.dim { (receipt.scope()) }
            ul.proofs {
                @for account in &receipt.checks { (check(account)) }
                @for found in &receipt.findings { (finding(found)) }
            }
        }
    }
}

fn tone(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Proved => "done",
        Verdict::Unchecked => "",
        Verdict::Doubtful => "needs-review",
        Verdict::Failed => "blocked",
    }
}

fn check(account: &Account) -> Markup {
    let verdict = match account.standing {
        Standing::Passed | Standing::NoWorse => Verdict::Proved,
        Standing::Failed | Standing::TimedOut => Verdict::Failed,
        Standing::Unverified(_) => Verdict::Doubtful,
    };
    html! {
        li class=(tone(verdict)) {
            p {
                strong { (marked(&account.headline())) }
                @if account.tests > 0 { span.dim { " · " (text::count(account.tests, "test")) } }
            }
            p.dim { code.verbatim { (text::headline(&redact(&account.command), 200)) } }
            @for movement in account.movements() { p.small { (movement) } }
        }
    }
}

fn finding(finding: &Finding) -> Markup {
    let evidence = finding.evidence();
    html! {
        li class=(tone(finding.rule.verdict())) {
            p { (marked(&redact(&finding.to_string()))) }
            @if !evidence.is_empty() {
                pre.excerpt {
                    @for line in &evidence { span class=(line_of_diff(line)) { (redact(line)) "\n" } }
                }
            }
        }
    }
}
