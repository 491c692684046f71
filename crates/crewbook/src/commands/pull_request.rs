//! `run --issue` and `approve --pr`.

use crewbook_app::forge::{Issue, Submission};
use crewbook_app::{Flags, Lane, RunRequest};
use crewbook_folder::question::Channel;
use crewbook_folder::{Error, Id, Result, text};
use serde_json::{Value, json};

use super::Context;
use super::run::{attach_aloud, note_automation, standard_input};
use crate::output::{self, BOLD, DIM, GOOD, PLAIN, Printout, WARN};
use crate::prompt::{self, Interrupts};
use crate::{Exit, editor};

/// How many commits are listed. `--json` has them all.
const COMMITS_SHOWN: usize = 30;

impl Context {
    pub(super) async fn run_issue(
        &self,
        typed: &str,
        mut request: RunRequest,
        lane: Option<Lane>,
        flags: Flags,
    ) -> Result<Exit> {
        let issue = Issue::read(typed, &self.project, &self.machine).await?;
        output::note(issue.headline());
        let crewbook = self.open_or_init()?;
        let files = attach_aloud(&crewbook, &request.text)?;
        if request.text == "-" {
            request.text = standard_input()?;
        }
        note_automation(&request.text);
        let run_lock = crewbook.take_issue(&issue, &request, lane, flags)?;
        crewbook.attach(run_lock.run, &files)?;
        self.see_through(&crewbook, run_lock).await
    }

    pub(super) fn show_submission(&self, id: Id) -> Result<Exit> {
        let submission = self.open()?.submission(id)?;
        submission.require_no_secret()?;
        self.done(&with_hash(&submission), |out, _| {
            show(out, &submission);
            let (id, hash) = (submission.id, submission.hash().to_string());
            out.end().line(
                PLAIN,
                format_args!(
                    "Nothing was sent. `crewbook approve {id} --pr --hash {hash:.12}` does."
                ),
            );
        })
    }

    pub(super) async fn submit(&self, id: Id, hash: Option<&str>, edit: bool) -> Result<Exit> {
        let crewbook = self.open()?;
        let mut submission = crewbook.submission(id)?;
        if edit && submission.existing.is_some() {
            return Err(Error::usage("a push to an open pull request has no text to edit"));
        } else if edit {
            let text = submission.text();
            let edited = editor::edit(&self.machine, "pull-request.md", text.as_bytes())?;
            submission = submission.reworded(&edited)?;
        }
        submission.require_no_secret()?;
        let mut out = Printout::default();
        show(&mut out, &submission);
        out.end().note();

        let (mut owner, asks) = (Interrupts::listen()?, prompt::is_terminal() && hash.is_none());
        if asks && !owner.confirm("Send this?").await {
            output::note("Nothing was sent.");
            return Ok(Exit::Waiting);
        }
        let channel = if asks { Channel::Terminal } else { Channel::Command };
        let submitted = tokio::select! {
            submitted = crewbook.submit(&submission, hash, channel) => submitted?,
            () = owner.next() => {
                output::note("Stopped. Approve again to finish: that opens no second pull request.");
                return Ok(Exit::Waiting);
            }
        };
        let mut result = with_hash(&submission);
        (result["url"], result["next"]) = (json!(submitted.url), json!(submitted.next));
        self.done(&result, |out, _| {
            let Submission { branch, remote, .. } = &submission;
            out.line(PLAIN, format_args!("Pushed {branch} to {remote}."));
            submitted.url.iter().for_each(|url| _ = out.line(GOOD, url));
            submitted.next.iter().for_each(|next| _ = out.line(WARN, next));
        })
    }
}

fn with_hash(submission: &Submission) -> Value {
    let mut fields = json!(submission);
    fields["hash"] = json!(submission.hash());
    fields
}

fn show(out: &mut Printout, submission: &Submission) {
    let Submission { remote, urls, branch, commits, repository, base, existing, .. } = submission;
    let mut row = |label: &str, value: &str| {
        out.put(DIM, format_args!("{label:<9}")).line(PLAIN, value);
    };
    row("Remote", &format!("{remote} ({})", text::list(urls)));
    row("Branch", branch);
    let (earlier, shown) = commits.split_at(commits.len().saturating_sub(COMMITS_SHOWN));
    let earlier = (!earlier.is_empty()).then(|| text::count(earlier.len(), "earlier commit"));
    for (at, commit) in earlier.iter().chain(shown).enumerate() {
        row(if at == 0 { "Commits" } else { "" }, commit);
    }
    if let Some(url) = existing {
        return row("Adds to", url);
    }
    let base = base.as_deref().unwrap_or("the default branch");
    row("Into", &format!("{base} of {}", repository.as_ref().unwrap_or(remote)));
    out.end().line(BOLD, &submission.title).end().line(PLAIN, &submission.body);
}
