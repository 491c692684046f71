use crewbook_app::{Verification, verify};
use crewbook_folder::Result;
use crewbook_proof::Verdict;

use super::Context;
use crate::cli::VerifyArgs;
use crate::output::{self, PLAIN};
use crate::prompt::Interrupts;
use crate::{Exit, render};

impl Context {
    pub(super) async fn verify_change(&self, arguments: VerifyArgs) -> Result<Exit> {
        let VerifyArgs { base, check: checks, markdown, trust } = arguments;
        let wanted = Verification { base, checks, trust, ..Verification::default() };
        let (mut interrupts, announce) = (Interrupts::listen()?, |step: &str| output::note(step));
        let receipt = tokio::select! {
            receipt = verify(&self.project, &self.machine, &wanted, &announce) => receipt?,
            () = interrupts.next() => return Ok(Exit::Waiting),
        };
        self.output.show(&receipt, |out, receipt| match markdown {
            true => _ = out.put(PLAIN, receipt.markdown()),
            false => render::receipt(out, receipt),
        });
        Ok(match receipt.verdict {
            Verdict::Proved => Exit::Done,
            Verdict::Unchecked | Verdict::Doubtful => Exit::Waiting,
            Verdict::Failed => Exit::Failed,
        })
    }
}
