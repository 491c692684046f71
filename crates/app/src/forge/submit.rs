//! Pushing an approved branch, and opening its pull request.
//!
//! Each step can be repeated, and the item leaves the inbox last. So after a kill the owner approves
//! again, and gets the pull request that the first try opened.

use crewbook_folder::question::{Channel, Reply};
use crewbook_folder::{Error, Result};
use crewbook_team::inbox::{self, Response};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Submission;
use super::gh::{Gh, Lack};
use super::remotes::{Remote, Remotes};
use crate::Crewbook;

/// What came of a [`Submission`], whose branch is now pushed.
#[derive(Debug, Clone, Serialize)]
pub struct Submitted {
    /// The pull request.
    pub url: Option<String>,
    /// If there is none: why, and what the owner can do.
    pub next: Option<String>,
}

#[derive(Deserialize)]
struct Pull {
    html_url: String,
    state: String,
    head: PullHead,
}

#[derive(Deserialize)]
struct PullHead {
    sha: String,
}

impl Crewbook {
    /// `seen` is the start of the hash of what the owner saw: the submission, or its item.
    pub async fn submit(
        &self,
        submission: &Submission,
        seen: Option<&str>,
        channel: Channel,
    ) -> Result<Submitted> {
        let Submission { id, remote, branch, commit, existing, item_hash, .. } = submission;
        let names_it = |seen: &str| {
            let hashes = [submission.hash(), *item_hash];
            seen.len() >= 8 && hashes.iter().any(|hash| hash.to_string().starts_with(seen))
        };
        if !seen.is_none_or(names_it) {
            return Err(Error::failed(format!("{id} is not what that hash names"))
                .hint(format!("Look at it again with `crewbook approve {id} --pr --dry-run`.")));
        }
        submission.require_no_secret()?;
        self.project().require_writable()?;
        let _lock = self.project().try_lock(&format!("submit-{id}"))?.ok_or_else(|| {
            Error::failed(format!("another Crewbook process is sending {id}")).hint("Wait for it.")
        })?;
        if self.waiting(*id)?.is_none() {
            return Err(Error::failed(format!("{id} does not wait for an answer")));
        }

        let remotes = Remotes::of(self.project(), &self.machine)?;
        let remote = remotes.named(remote)?;
        let default = submission.require_welcome(&remotes, remote)?;
        remotes.push(remote, commit, branch).map_err(|error| {
            error.hint(match existing {
                Some(url) => format!(
                    "Nothing was forced. If the branch has moved on, start from where it is now \
                     with `crewbook run --issue {url}`."
                ),
                None => format!("Nothing was forced. Put that right, and approve {id} again."),
            })
        })?;

        let opened = match existing {
            Some(url) => Ok(url.clone()),
            None => self.open_pull(submission, remote, default).await,
        };
        let (submitted, is_settled) = match opened {
            Ok(url) => (Submitted { url: Some(url), next: None }, true),
            Err(error) => match Lack::behind(&error) {
                Some(lack) => {
                    let next = submission.by_hand(remote, lack, &error);
                    (Submitted { url: None, next: Some(next) }, lack == Lack::Host)
                }
                None => {
                    let again = format!("`crewbook approve {id} --pr` tries again.");
                    return Err(Error {
                        message: format!("{branch} is pushed, but {}", error.message),
                        hint: Some(format!("{} {again}", error.hint.unwrap_or_default())),
                        ..error
                    });
                }
            },
        };
        if is_settled {
            let response = Response::new(Reply::Approved { always: false }, channel);
            inbox::answer(&self.opened, *id, response, |_| Ok(()))?;
            self.opened.tidy()?;
        }
        Ok(submitted)
    }

    /// `default` is the default branch of `remote`.
    async fn open_pull(
        &self,
        submission: &Submission,
        remote: &Remote,
        default: Option<String>,
    ) -> Result<String> {
        let Submission { target, branch, commit, base, title, body, .. } = submission;
        let addresses = target.as_ref().zip(remote.address.as_ref());
        let (target, own) = addresses.ok_or_else(|| Lack::Host.error())?;
        let gh = Gh::at(target, self.project(), &self.machine).await?;
        let head = format!("{}:{branch}", own.owner);
        let earlier: Vec<Pull> = gh.pulls_from(&head).await?;
        let is_this = |pull: &Pull| pull.state == "open" || pull.head.sha == *commit;
        if let Some(pull) = earlier.into_iter().find(is_this) {
            return Ok(pull.html_url);
        }
        let base = match base.clone().or(default.filter(|_| own.is(target))) {
            Some(base) => json!(base),
            None => gh.get::<serde_json::Value>("").await?["default_branch"].clone(),
        };
        let request = json!({ "title": title, "body": body, "head": head, "base": base });
        Ok(gh.post::<Pull>("/pulls", &request).await?.html_url)
    }
}

impl Submission {
    /// Asks the remote itself, as the clone's idea of it may be old. Gives its default branch.
    fn require_welcome(&self, remotes: &Remotes, remote: &Remote) -> Result<Option<String>> {
        let mut first = None;
        for url in remotes.push_urls(remote)? {
            let (default, branches) = remotes.branches_at(&url).map_err(|error| {
                error.hint("Nothing was sent. Check your access to the remote.")
            })?;
            if is_protected(&self.branch, default.as_deref()) {
                return Err(never_to(&self.branch));
            }
            if branches.is_empty() {
                return Err(Error::failed(format!(
                    "{} has no branch yet, so this one would become its default",
                    remote.name
                ))
                .hint("Push your main branch first."));
            }
            if let Some(url) = self.existing.as_ref().filter(|_| !branches.contains(&self.branch)) {
                return Err(Error::failed(format!("{} is gone from {}", self.branch, remote.name))
                    .hint(format!("Nothing was sent. See whether {url} was merged or closed.")));
            }
            first = first.or(default);
        }
        Ok(first)
    }

    fn by_hand(&self, remote: &Remote, lack: Lack, error: &Error) -> String {
        let Self { id, branch, .. } = self;
        let addresses = self.target.as_ref().zip(remote.address.as_ref());
        let Some((target, own)) = addresses.filter(|_| lack != Lack::Host) else {
            return format!(
                "No pull request was opened, as {lack}. Open one from {branch} on your forge, with \
                 the title and the text above."
            );
        };
        let base = self.base.as_ref().map(|base| format!("{base}...")).unwrap_or_default();
        format!(
            "No pull request was opened, as {lack}. {} `crewbook approve {id} --pr` then opens it. \
             Or open it yourself at {}/compare/{base}{}:{branch}?expand=1",
            error.hint.as_deref().unwrap_or_default(),
            target.url(),
            own.owner
        )
    }
}

/// The usual names count too, since a remote need not say which is its default.
pub(super) fn is_protected(branch: &str, default: Option<&str>) -> bool {
    default == Some(branch) || ["main", "master"].contains(&branch)
}

pub(super) fn never_to(branch: &str) -> Error {
    Error::failed(format!("{branch} is a default branch, and Crewbook never pushes to one"))
        .hint("Nothing was sent. Make the pull request from another branch.")
}
