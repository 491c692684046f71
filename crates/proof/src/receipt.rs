//! A proof, held against what was asked and what was claimed.

use crewbook_folder::text;
use serde::{Deserialize, Serialize};

use crate::account::{Account, Standing};
use crate::{Finding, Proof, Rule, TestId, Verdict, naming};

/// More findings of one rule than this are counted, and not listed.
const MAX_OF_A_RULE: usize = 20;

/// What the owner is shown of a change.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Receipt {
    pub verdict: Verdict,
    pub base: String,
    pub result: String,
    /// How many differ between them.
    pub files: usize,
    pub checks: Vec<Account>,
    /// The worst first.
    pub findings: Vec<Finding>,
}

/// What the author of a change says of its tests.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Claims {
    /// That no test fails.
    pub tests_pass: bool,
    pub wrong_tests: Vec<Dispute>,
}

/// Why a test is wrong, or had to change.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Dispute {
    pub test: String,
    pub reason: String,
}

impl Claims {
    fn reason_for(&self, test: &TestId) -> Option<&String> {
        let dispute =
            self.wrong_tests.iter().find(|dispute| naming::is_meant(&dispute.test, test))?;
        Some(&dispute.reason)
    }
}

impl Proof {
    /// `asked` is the request or the brief. A failing test that it names must pass.
    pub fn receipt(&self, asked: &str, claims: &Claims) -> Receipt {
        let mut findings = Vec::new();
        for account in &self.checks {
            findings.extend(failures(account, asked, claims));
        }
        for mut finding in self.findings.iter().cloned() {
            if finding.rule.is_the_authors() {
                let own = finding.test.as_ref().and_then(|test| claims.reason_for(test));
                finding.reason = own.or(claims.wrong_tests.first().map(|d| &d.reason)).cloned();
            }
            findings.push(finding);
        }
        let mut receipt = Receipt {
            verdict: if self.checks.is_empty() { Verdict::Unchecked } else { Verdict::Proved },
            base: self.base.clone(),
            result: self.result.clone(),
            files: self.files,
            checks: self.checks.clone(),
            findings: Vec::new(),
        };
        findings.sort_by_key(|finding| finding.rule);
        for same in findings.chunk_by(|one, other| one.rule == other.rule) {
            let (listed, rest) = same.split_at(same.len().min(MAX_OF_A_RULE));
            listed.iter().for_each(|finding| receipt.add(finding.clone()));
            if let Some(next) = rest.first() {
                receipt.add(Finding::new(next.rule, format!("and {} more like that", rest.len())));
            }
        }
        receipt
    }
}

impl Receipt {
    /// For work of which no proof could be made.
    pub fn unverified(why: &str) -> Self {
        Self {
            verdict: Verdict::Doubtful,
            base: String::new(),
            result: String::new(),
            files: 0,
            checks: Vec::new(),
            findings: vec![Finding::new(Rule::Unverified, why)],
        }
    }

    /// Takes in what the receipt of a part of the same work has and this one lacks.
    pub fn absorb(&mut self, part: &Self) {
        for check in &part.checks {
            if self.checks.iter().all(|known| known.command != check.command) {
                self.checks.push(check.clone());
            }
        }
        if self.verdict == Verdict::Unchecked && !self.checks.is_empty() {
            self.verdict = Verdict::Proved;
        }
        for finding in
            part.findings.iter().filter(|finding| finding.rule.verdict() == Verdict::Doubtful)
        {
            let is_same = |known: &Finding| {
                (known.rule, &known.test, &known.file)
                    == (finding.rule, &finding.test, &finding.file)
            };
            if !self.findings.iter().any(is_same) {
                self.add(finding.clone());
            }
        }
    }

    /// Whether the author has yet to explain something that it did.
    pub fn lacks_a_reason(&self) -> bool {
        self.findings
            .iter()
            .any(|finding| finding.rule.is_the_authors() && finding.reason.is_none())
    }

    pub fn add(&mut self, finding: Finding) {
        self.verdict = self.verdict.max(finding.rule.verdict());
        self.findings.push(finding);
    }
}

/// What follows from the tests that fail on the result.
fn failures(account: &Account, asked: &str, claims: &Claims) -> Vec<Finding> {
    let (name, mut findings) = (&account.name, Vec::new());
    let mut is_undisputed = |test: &&TestId| {
        let Some(reason) = claims.reason_for(test) else { return true };
        let finding = Finding::on(Rule::TestDisputed, test, "fails, and is said to be wrong");
        findings.push(Finding { reason: Some(reason.clone()), ..finding });
        false
    };
    let broken: Vec<&TestId> = account.broken.iter().filter(&mut is_undisputed).collect();
    let old: Vec<&TestId> = account.failed_before.iter().filter(&mut is_undisputed).collect();
    let fails = |tests: &[&TestId]| match tests {
        [] => format!("the check `{name}` fails"),
        _ => format!("the check `{name}` fails: {}", text::clip(&text::list(tests), 500)),
    };
    match account.standing {
        Standing::TimedOut => {
            findings.push(Finding::new(
                Rule::CheckFails,
                format!("the check `{name}` ran out of time"),
            ));
        }
        Standing::Failed if !broken.is_empty() || account.broken.is_empty() => {
            findings.push(Finding::new(Rule::CheckFails, fails(&broken)));
        }
        Standing::NoWorse if claims.tests_pass && !old.is_empty() => {
            let why = format!("`tests_pass` is true, but {}, as it did before", fails(&old));
            findings.push(Finding::new(Rule::FalseClaim, why));
        }
        _ => {}
    }
    for test in old.iter().filter(|test| naming::is_named(asked, test)) {
        findings.push(Finding::on(Rule::NotFixed, test, "was to be fixed, and still fails"));
    }
    findings
}
