use std::fs;
use std::path::{Path, PathBuf};

use crewbook_app::quotations::{self, Verified};
use crewbook_app::{Verification, verify};
use crewbook_folder::{Context as _, Error, Result};
use crewbook_proof::Verdict;

use super::Context;
use crate::cli::VerifyArgs;
use crate::output::{self, PLAIN};
use crate::prompt::Interrupts;
use crate::{Exit, render};

impl Context {
    pub(super) async fn verify_change(&self, arguments: VerifyArgs) -> Result<Exit> {
        let VerifyArgs { base, check: checks, markdown, trust, .. } = arguments;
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
        Ok(exit(receipt.verdict))
    }

    pub(super) fn verify_documents(
        &self,
        VerifyArgs { files, html, .. }: VerifyArgs,
    ) -> Result<Exit> {
        // In a subfolder, `README.md` is the one that the owner sees there.
        let locate = |file: String| {
            let near = std::path::absolute(&file).ok();
            let near = near.filter(|near| near.starts_with(self.project.root()) && near.exists());
            near.unwrap_or_else(|| PathBuf::from(self.here(file)))
        };
        let files = Vec::from_iter(files.into_iter().map(locate));
        let verified = quotations::verify(&self.project, &self.machine, &files)?;
        if let Some(page) = &html {
            self.write_page(page, &verified)?;
        }
        self.output.show(&verified, render::quotations);
        html.iter().for_each(|page| output::note(format_args!("Wrote {}", page.display())));
        Ok(exit(verified.verdict))
    }

    fn write_page(&self, page: &Path, verified: &Verified) -> Result<()> {
        let is_html = page.extension().is_some_and(|extension| {
            ["html", "htm"].iter().any(|known| extension.eq_ignore_ascii_case(known))
        });
        let sources = verified.quotations.iter().filter_map(|q| q.checked.source.as_ref());
        let is_input = page.canonicalize().is_ok_and(|page| {
            verified.files.iter().chain(sources).any(|file| self.project.path(file) == page)
        });
        // `verify --html a.md b.md` must not cost the owner a draft.
        if is_input || (!is_html && page.is_file()) {
            return Err(Error::usage(format!("the page would replace {}", page.display()))
                .hint("Give it a name of its own: --html quotations.html"));
        }
        fs::write(page, crewbook_web::quotations::page(verified))
            .cannot(format_args!("write {}", page.display()))
    }
}

fn exit(verdict: Verdict) -> Exit {
    match verdict {
        Verdict::Proved => Exit::Done,
        Verdict::Unchecked | Verdict::Doubtful => Exit::Waiting,
        Verdict::Failed => Exit::Failed,
    }
}
