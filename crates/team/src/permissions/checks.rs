//! What the owner has opened for the project's checks.

use crewbook_folder::Result;
use crewbook_folder::config::Check;
use crewbook_folder::question::{Decision, Grant, Subject};
use crewbook_folder::run::Inquiry;
use crewbook_folder::step::Step;
use crewbook_workplace::Obstacle;

use super::{Clearance, Consent, Permissions, approved};
use crate::assignment::Call;

impl Permissions<'_> {
    /// What the owner has opened for this check. An agent's install does not change how it runs.
    pub fn opened_for_check(&self, check: &Check) -> Result<Vec<Grant>> {
        let is_meant = |grant: &Grant| grant.covers_check(check);
        let mut grants = self.opened().standing_grants()?;
        grants.retain(is_meant);
        let asked = self.with_run(|run| Ok(approved(run, |step| step.is_check())))?;
        grants.extend(
            asked.into_iter().filter(|grant| is_meant(grant) || matches!(grant, Grant::Write(_))),
        );
        Ok(grants)
    }

    /// Whether the owner lets the check have what the sandbox kept from it. Where nothing can be
    /// opened, it is whether the work goes on without the check.
    pub fn ask_about_obstacle(&self, check: &Check, obstacle: &Obstacle) -> Result<Consent> {
        let said: Vec<_> =
            obstacle.grants.iter().map(|grant| self.consent_to(grant)).collect::<Result<_>>()?;
        if !said.is_empty() && !said.contains(&Consent::Pending) {
            return Ok(if said.contains(&Consent::Refused) {
                Consent::Refused
            } else {
                Consent::Given
            });
        }
        let subject = if obstacle.grants.is_empty() {
            Subject::Decision(Decision {
                label: "check".to_owned(),
                title: format!("The check `{}` cannot run in the sandbox", check.name),
                text: format!(
                    "{obstacle}\n\nApprove to go on, and the work ends as needs-review. To mend the \
                     check first, change it in crew/crew.toml before you approve."
                ),
                ..Decision::default()
            })
        } else {
            Subject::Permission {
                action: format!("Check: {}", check.command),
                reason: format!(
                    "the check `{}` fails because of the sandbox: {obstacle} Without it, the run \
                     cannot end done.",
                    check.name
                ),
                grants: obstacle.grants.clone(),
            }
        };
        let step = Step::of_check(&check.name);
        // The evidence may differ from run to run, so the question is known by its step.
        let is_same = |asked: &Inquiry| {
            asked.question.step == *step
                && asked.question.subject.grants() == obstacle.grants
                && (asked.answer.is_some() || asked.task == self.task)
        };
        let ask = self.asking(&step, subject);
        let answer = self.with_journal(|journal| ask.once_unless(journal, is_same))?;
        Ok(Consent::of(answer.as_ref().map(|answer| &answer.reply)))
    }

    /// Asks for what a check needs beyond the owner's trust in its command.
    pub fn clear_check(&self, check: &Check, grant: Grant, reason: &str) -> Result<Clearance> {
        if self.consent_to(&grant)? == Consent::Given {
            return Ok(Clearance::Allowed);
        }
        let call =
            Call { step: &Step::of_check(&check.name), tool: "Check", target: &check.command };
        self.with_journal(|journal| {
            self.ask_permission(journal, call, reason.to_owned(), vec![grant])
        })
    }

    /// What the owner has said of this grant for the run's checks.
    pub fn consent_to(&self, grant: &Grant) -> Result<Consent> {
        if self.opened().standing_grants()?.contains(grant) {
            return Ok(Consent::Given);
        }
        self.with_run(|run| {
            let mut answered = run.inquiries.iter().filter(|asked| {
                asked.answer.is_some() && Step::named(&asked.question.step).is_check()
            });
            let last = answered.rfind(|asked| asked.question.subject.grants().contains(grant));
            Ok(Consent::of(last.and_then(Inquiry::reply)))
        })
    }
}
