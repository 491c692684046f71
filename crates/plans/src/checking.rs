//! The checks and proofs that a plan has run, each as a task of its own.

use std::collections::BTreeMap;

use crewbook_folder::config::Check;
use crewbook_folder::journal::{CheckResult, Kind, Order, Terms};
use crewbook_folder::workflow::Failure;
use crewbook_folder::{Id, Result, blobs, text};
use crewbook_proof::{Claims, Demand, Receipt, Verdict, is_code};
use crewbook_team::checks::{self, Obligation, Proved, Work};
use crewbook_team::errand;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::rounds::{Fault, Judged};
use crate::stage::{Ended, Pending, Stage};

/// The note in which a check's task keeps how it fared.
pub const CHECK_RESULT: &str = "result";
/// The note that has the last receipt of each part of the work.
const PARTS: &str = "receipts";

/// What a task of the kind `check` is to do.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
pub enum CheckOrder {
    Prove(Obligation),
    /// Run it, and keep the result for proofs whose base has the files of this git tree.
    Baseline {
        check: Check,
        tree: String,
    },
    Run(Check),
}

impl Stage {
    /// How the command fared, and its output if it failed.
    pub(crate) fn check(
        &self,
        name: &str,
        check: &Check,
        terms: &Terms,
    ) -> Pending<(CheckResult, String)> {
        self.result_of(self.check_task(name, terms, || Ok(CheckOrder::Run(check.clone())))?)
    }

    /// As [`Self::check`], in a worktree that holds the git tree `tree`.
    pub(crate) fn baseline(
        &self,
        name: &str,
        check: &Check,
        terms: &Terms,
        tree: String,
    ) -> Pending<(CheckResult, String)> {
        let order = || Ok(CheckOrder::Baseline { check: check.clone(), tree });
        self.result_of(self.check_task(name, terms, order)?)
    }

    fn result_of(&self, ended: Ended) -> Pending<(CheckResult, String)> {
        let noted = self.look(|run| Ok(run.task(ended.id)?.notes.get(CHECK_RESULT).cloned()))?;
        let result = noted.and_then(|result| serde_json::from_value(result).ok());
        Ok((result.unwrap_or(CheckResult::Failed { tests: Vec::new() }), ended.account()))
    }

    /// The receipt, and the fault if the proof failed.
    pub(crate) fn prove(
        &self,
        name: &str,
        terms: &Terms,
        asked: &str,
        owed: impl FnOnce() -> Result<(Vec<Demand>, Work)>,
    ) -> Pending<(Option<Receipt>, Judged<()>)> {
        let ended = self.check_task(name, terms, || {
            let ((demands, work), claims) = (owed()?, self.claims()?);
            Ok(CheckOrder::Prove(Obligation { demands, work, asked: asked.to_owned(), claims }))
        })?;
        let receipt = ended.standing.as_ref().map(|standing| standing.receipt.clone());
        Ok(match &receipt {
            Some(sound) if sound.verdict != Verdict::Failed => (receipt, Ok(())),
            _ => (receipt, Err(Fault::new(Failure::FailedCheck, ended.account()))),
        })
    }

    /// Holds the work in the owner's files to `commands`, which were set for one `part` of it.
    pub(crate) fn prove_part(
        &self,
        name: &str,
        part: &str,
        commands: &[String],
        terms: &Terms,
    ) -> Pending<Judged<()>> {
        if commands.is_empty() {
            return Ok(Ok(()));
        }
        let demands = commands.iter().map(|command| Demand::Pass(Check::new(part, command)));
        let (receipt, judged) =
            self.prove(name, terms, "", || Ok((demands.collect(), Work::InPlace)))?;
        self.keep_part(name, part, receipt)?;
        Ok(judged)
    }

    /// Keeps the receipt of the proof `name` for that of the whole, in place of the part's last.
    pub(crate) fn keep_part(
        &self,
        name: &str,
        part: &str,
        receipt: Option<Receipt>,
    ) -> Pending<()> {
        self.once(&format!("{name}/kept"), || {
            let mut parts: BTreeMap<String, Option<Receipt>> =
                self.noted(PARTS)?.unwrap_or_default();
            parts.insert(
                part.to_owned(),
                receipt.filter(|receipt| receipt.verdict != Verdict::Failed),
            );
            Ok(self.note(PARTS, &parts, Vec::new())?)
        })
    }

    /// `whole`, with what only the parts' receipts show.
    pub(crate) fn with_parts(&self, mut whole: Option<Receipt>) -> Result<Option<Receipt>> {
        let parts: BTreeMap<String, Option<Receipt>> = self.noted(PARTS)?.unwrap_or_default();
        for part in parts.into_values().flatten() {
            match &mut whole {
                Some(whole) => whole.absorb(&part),
                None => whole = Some(part),
            }
        }
        Ok(whole)
    }

    /// The receipt of all that the run has changed in the owner's files. `None` if it owes none.
    pub(crate) fn prove_in_place(&self, asked: &str) -> Pending<Option<Receipt>> {
        let whole = self.once("last proof", || {
            let (changes, last) =
                self.look(|run| Ok((checks::changes_in_place(run), Proved::current(run))))?;
            let changed = Vec::from_iter(changes.iter().map(|change| &change.path));
            let demands = checks::demands(&self.opened.config.checks, &changed);
            if demands.is_empty() && !changed.into_iter().any(is_code) {
                return Ok(None);
            }
            match last.filter(|last| last.meets(&demands)) {
                Some(last) => Ok(Some(last.proof.receipt(asked, &self.claims()?))),
                None => Ok(self
                    .prove("last proof", &Terms::default(), asked, || Ok((demands, Work::InPlace)))?
                    .0),
            }
        })?;
        Ok(self.with_parts(whole)?)
    }

    fn claims(&self) -> Result<Claims> {
        let wrong_tests = self.look(|run| Ok(checks::disputes(run, &Claims::default())))?;
        Ok(Claims { wrong_tests, ..Claims::default() })
    }

    fn check_task(
        &self,
        name: &str,
        terms: &Terms,
        order: impl FnOnce() -> Result<CheckOrder>,
    ) -> Pending<Ended> {
        self.child(name, || {
            let (id, what) = (Id::random(), order()?);
            let title = match &what {
                CheckOrder::Prove(owed) if owed.demands.is_empty() => {
                    "Look over the change".to_owned()
                }
                CheckOrder::Prove(owed) => {
                    text::list(owed.demands.iter().map(|demand| &demand.check().command))
                }
                CheckOrder::Baseline { check, .. } | CheckOrder::Run(check) => {
                    check.command.clone()
                }
            };
            let spec = Some(blobs::put(self.project(), json!(what).to_string().as_bytes())?);
            let order = errand::bare_order(self.project(), Kind::Check, id, "check", &title)?;
            Ok((id, Order { terms: Terms { spec, ..terms.clone() }, ..order }))
        })
    }
}
