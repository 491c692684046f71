//! A receipt in words: for a terminal, an agent or a pull request.

use std::fmt::{self, Write};

use crewbook_folder::text;

use crate::account::{Account, Standing};
use crate::{Finding, Receipt, TestId, Verdict};

/// How many tests a line names before it only counts.
const NAMED: usize = 3;

impl Receipt {
    /// What stands beside the verdict.
    pub fn scope(&self) -> String {
        if self.base.is_empty() {
            return "nothing was compared".to_owned();
        }
        let files = text::count(self.files, "file");
        let mut scope = format!("{files} changed, from {} to {}", self.base, self.result);
        if self.verdict == Verdict::Unchecked {
            scope += ". No check covers the change";
        }
        scope
    }

    /// For a pull request. Whatever came from the project stays inside code spans and blocks.
    pub fn markdown(&self) -> String {
        let mark = ["✅", "➖", "⚠️", "❌"][self.verdict as usize];
        let mut page =
            format!("### {mark} Crewbook: {}\n\n{}\n", self.verdict, span(&self.scope()));
        if !self.checks.is_empty() {
            page += "\n| Check | Result | Tests | Fixed | Added | Broken | Gone | Skipped |\n";
            page += "|---|---|--:|--:|--:|--:|--:|--:|\n";
        }
        for check in &self.checks {
            let Account { tests, fixed, added, broken, gone, skipped, .. } = check;
            let counts =
                [*tests, fixed.len(), added.len(), broken.len(), gone.len(), skipped.len()];
            let command = span(&check.command).replace('|', "\\|");
            let counts = counts.map(|count| count.to_string()).join(" | ");
            let mut result = check.standing.word().to_owned();
            if let Some(machine) = &check.machine {
                result += &format!(" on {}", span(machine).replace('|', "\\|"));
            }
            let _ = writeln!(page, "| {command} | {result} | {counts} |");
        }
        let mut lines = self.checks.iter().flat_map(Account::movements).peekable();
        if lines.peek().is_some() {
            page += &block("text", &lines.collect::<Vec<_>>().join("\n"));
        }
        for finding in &self.findings {
            let rule = serde_json::json!(finding.rule);
            let _ = writeln!(
                page,
                "\n**{}**: {}",
                rule.as_str().unwrap_or_default(),
                span(&finding.to_string())
            );
            let evidence = finding.evidence();
            if !evidence.is_empty() {
                page += &block("diff", &evidence.join("\n"));
            }
        }
        page
    }
}

impl fmt::Display for Receipt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} · {}", self.verdict, self.scope())?;
        for check in &self.checks {
            write!(f, "\n  {check}")?;
        }
        for finding in &self.findings {
            write!(f, "\n  {} {finding}", finding.mark())?;
            finding.evidence().iter().try_for_each(|line| write!(f, "\n      {line}"))?;
        }
        Ok(())
    }
}

impl Finding {
    pub fn mark(&self) -> char {
        if self.rule.verdict() == Verdict::Failed { '✗' } else { '?' }
    }

    /// The old and the new lines as in a diff, and then the author's reason.
    pub fn evidence(&self) -> Vec<String> {
        let old = self.old.iter().map(|line| format!("- {line}"));
        let new = self.new.iter().map(|line| format!("+ {line}"));
        let reason =
            self.reason.iter().map(|why| format!("The agent says: {}", text::headline(why, 500)));
        old.chain(new).chain(reason).collect()
    }
}

impl Standing {
    fn word(&self) -> &'static str {
        match self {
            Self::Passed => "passed",
            Self::NoWorse => "no worse",
            Self::Failed => "failed",
            Self::TimedOut => "ran out of time",
            Self::Unverified(_) => "unverified",
        }
    }
}

impl Account {
    /// How it stands, in a few words.
    pub fn headline(&self) -> String {
        let how = match (&self.standing, self.failed_before.len()) {
            (Standing::NoWorse, count) => {
                format!("the same {count} failed before ({})", some(self.failed_before.iter()))
            }
            (standing, _) => standing.word().to_owned(),
        };
        format!("check `{}`: {how}{}", self.name, self.whereabouts())
    }

    fn whereabouts(&self) -> String {
        let name = self.machine.iter().map(|name| text::headline(name, 64));
        name.map(|name| format!(" · on {name}")).collect()
    }

    /// What became of its tests, a phrase for each way.
    pub fn movements(&self) -> Vec<String> {
        let mut phrases = Vec::new();
        let lists = [
            ("fixed", &self.fixed),
            ("broken", &self.broken),
            ("gone", &self.gone),
            ("skipped", &self.skipped),
        ];
        for (what, tests) in lists.into_iter().filter(|(_, tests)| !tests.is_empty()) {
            phrases.push(format!("{} {what} ({})", tests.len(), some(tests.iter())));
        }
        let kinds = [
            (Some(true), ["fails on the old code", "fail on the old code"]),
            (Some(false), ["passes on the old code too", "pass on the old code too"]),
            (None, ["was not tried on the old code", "were not tried on the old code"]),
        ];
        for (fails, [one, several]) in kinds {
            let tests = self.added.iter().filter(|added| added.fails_on_old_code == fails);
            let tests = Vec::from_iter(tests.map(|added| &added.id));
            if !tests.is_empty() {
                let how = if tests.len() == 1 { one } else { several };
                phrases.push(format!(
                    "{} added that {how} ({})",
                    tests.len(),
                    some(tests.into_iter())
                ));
            }
        }
        if !self.renamed.is_empty() {
            phrases.push(format!("{} renamed or moved", self.renamed.len()));
        }
        phrases
    }
}

/// In one line.
impl fmt::Display for Account {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} · {}", self.headline(), text::headline(&self.command, 120))?;
        let mut phrases = self.movements();
        if self.tests > self.broken.len() + self.failed_before.len() {
            phrases.insert(0, text::count(self.tests, "test"));
        }
        if phrases.is_empty() { Ok(()) } else { write!(f, " · {}", phrases.join(", ")) }
    }
}

fn some<'a>(tests: impl ExactSizeIterator<Item = &'a TestId>) -> String {
    let more = if tests.len() > NAMED { ", …" } else { "" };
    let name = |test: &TestId| match test.is_suite() {
        true => test.to_string(),
        false => text::headline(&test.name, 60),
    };
    text::list(tests.take(NAMED).map(name)) + more
}

fn span(text: &str) -> String {
    let (text, ticks) = (text::headline(text, 1000), fence(text, 1));
    format!("{ticks} {} {ticks}", text::harmless(&text))
}

fn block(language: &str, text: &str) -> String {
    let ticks = fence(text, 3);
    format!("\n{ticks}{language}\n{}\n{ticks}\n", text::harmless(text))
}

/// More backticks than `text` has in a row.
fn fence(text: &str, least: usize) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(least.max(longest + 1))
}
