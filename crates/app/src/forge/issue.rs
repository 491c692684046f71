//! Reading an issue or a pull request, and starting the run that works on it.

use crewbook_folder::{Error, Id, Project, Result, text};
use crewbook_team::attachments::Attachments;
use crewbook_workplace::Machine;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::address::{self, Address};
use super::gh::{Gh, Lack};
use super::page::{self, Comment};
use super::remotes::Remotes;
use super::{Head, SOURCE, Source};
use crate::{Crewbook, Flags, Lane, Origin, Route, RunLock, RunRequest};

/// How many failed checks have their logs fetched.
const LOGS: usize = 8;

/// An issue or a pull request, as it has just been read.
pub struct Issue {
    source: Source,
    /// All that strangers wrote.
    page: String,
    /// Where a pull request's branch stands.
    origin: Option<Origin>,
    comments: usize,
    failed_checks: usize,
}

#[derive(Deserialize)]
struct Opening {
    title: String,
    state: String,
    pull_request: Option<IgnoredAny>,
    #[serde(flatten)]
    post: Comment,
}

#[derive(Deserialize)]
struct Repository {
    full_name: String,
    default_branch: String,
}

#[derive(Deserialize)]
struct Pull {
    head: PullHead,
}

#[derive(Deserialize)]
struct PullHead {
    #[serde(rename = "ref")]
    branch: String,
    /// `None` if the fork was deleted.
    repo: Option<Repository>,
}

#[derive(Deserialize)]
struct CheckRuns {
    check_runs: Vec<CheckRun>,
}

#[derive(Deserialize)]
struct CheckRun {
    /// On GitHub Actions, this is the job's id too.
    id: u64,
    name: String,
    conclusion: Option<String>,
    app: Option<App>,
    output: Option<CheckOutput>,
}

#[derive(Deserialize)]
struct App {
    slug: Option<String>,
}

#[derive(Deserialize)]
struct CheckOutput {
    title: Option<String>,
    summary: Option<String>,
    text: Option<String>,
}

/// How services report that do not use checks.
#[derive(Deserialize)]
struct Statuses {
    statuses: Vec<CommitStatus>,
}

#[derive(Deserialize)]
struct CommitStatus {
    context: String,
    state: String,
    description: Option<String>,
}

impl Issue {
    /// `typed` is a number or a URL. For a pull request, this also fetches its branch.
    pub async fn read(typed: &str, project: &Project, machine: &Machine) -> Result<Self> {
        let (named, number) = address::reference(typed)?;
        // An agent may not use the owner's login.
        machine.owner()?;
        let remotes = Remotes::of(project, machine)?;
        let remote = match &named {
            None => remotes.main()?,
            Some(address) => remotes.at(address).ok_or_else(|| not_a_remote(address))?,
        };
        let address = remote.address.clone().ok_or_else(|| Lack::Host.error())?;
        let gh = Gh::at(&address, project, machine).await?;
        let opening: Opening = gh.get(&format!("/issues/{number}")).await.map_err(|error| {
            Error { message: format!("cannot read #{number}: {}", error.message), ..error }
        })?;
        if opening.state != "open" {
            return Err(Error::failed(format!("#{number} of {address} is closed"))
                .hint("Reopen it, or say what you want done without --issue."));
        }
        let repository: Repository = gh.get("").await?;
        let comments: Vec<Comment> = gh.list(&format!("/issues/{number}/comments")).await?;
        let mut issue = Self {
            source: Source {
                remote: remote.name.clone(),
                address: address.clone(),
                number,
                title: text::headline(&text::harmless(&page::visible(&opening.title)), 200),
                default_branch: repository.default_branch.clone(),
                head: None,
            },
            page: String::new(),
            origin: None,
            comments: comments.len(),
            failed_checks: 0,
        };
        issue.page = format!("# {}\n", issue.source.title);
        if opening.pull_request.is_some() {
            issue.read_pull(&gh, &remotes, &repository).await?;
        }
        issue.page += &page::description(&opening.post);
        issue.page += &page::thread("Comments", &comments);
        Ok(issue)
    }

    async fn read_pull(&mut self, gh: &Gh<'_>, remotes: &Remotes, base: &Repository) -> Result<()> {
        let Source { number, address, .. } = &self.source;
        let Pull { head: PullHead { branch, repo } } = gh.get(&format!("/pulls/{number}")).await?;
        let gone = || Error::failed(format!("the repository that #{number} came from is gone"));
        let repo = repo.ok_or_else(gone)?;
        // A remote may have a name that the repository has since given up.
        let remote = if repo.full_name == base.full_name {
            remotes.named(&self.source.remote)?
        } else {
            let fork = Address::of_remote(&format!("https://{}/{}", address.host, repo.full_name));
            let fork = fork.ok_or_else(gone)?;
            remotes.at(&fork).ok_or_else(|| not_a_remote(&fork))?
        };
        if super::submit::is_protected(&branch, Some(&repo.default_branch)) {
            return Err(super::submit::never_to(&branch));
        }
        let commit = remotes.fetch(remote, &branch)?;

        let failures = failed_checks(gh, &commit).await?;
        let mut reviews: Vec<Comment> = gh.list(&format!("/pulls/{number}/reviews")).await?;
        reviews.retain(Comment::is_standing_review);
        let on_lines: Vec<Comment> = gh.list(&format!("/pulls/{number}/comments")).await?;
        self.page += &page::section("Failed checks", &failures);
        self.page += &page::thread("Reviews", &reviews);
        self.page += &page::thread("Review comments", &on_lines);
        self.failed_checks = failures.len();
        self.comments += reviews.len() + on_lines.len();
        self.source.head = Some(Head { remote: remote.name.clone(), branch: branch.clone() });
        self.origin = Some(Origin { commit, branch: Some(branch) });
        Ok(())
    }

    /// What was read, for the owner.
    pub fn headline(&self) -> String {
        let mut found = vec![text::count(self.comments, "comment")];
        found.extend(self.origin.as_ref().map(|_| text::count(self.failed_checks, "failed check")));
        format!("Read {}, with {}: {}", self.name(), found.join(" and "), self.source.title)
    }

    fn name(&self) -> String {
        let kind = if self.origin.is_some() { "pull request" } else { "issue" };
        format!("{kind} #{} of {}", self.source.number, self.source.address)
    }

    /// It counts as the owner's, so it has not one word of the issue's, nor its title.
    fn request(&self, words: &str) -> String {
        let request = match self.origin {
            None => format!("Resolve {}.", self.name()),
            Some(_) => {
                format!("Repair {}: fix its failed checks and meet its reviews.", self.name())
            }
        };
        format!("{request}\n\n{words}").trim_end().to_owned()
    }
}

fn not_a_remote(address: &Address) -> Error {
    Error::failed(format!("{} is not a remote of this repository", address.url())).hint(format!(
        "Run this in a clone of it. Or, if you trust its code, add it with `git remote add {} {}`.",
        address.owner,
        address.url()
    ))
}

async fn failed_checks(gh: &Gh<'_>, commit: &str) -> Result<Vec<String>> {
    let pages: Vec<CheckRuns> = gh.pages(&format!("/commits/{commit}/check-runs")).await?;
    let mut failures = Vec::new();
    for check in pages.into_iter().flat_map(|page| page.check_runs) {
        let Some(how @ ("failure" | "timed_out")) = check.conclusion.as_deref() else { continue };
        let output = check.output.into_iter().flat_map(|it| [it.title, it.summary, it.text]);
        let mut said = text::clip(&Vec::from_iter(output.flatten()).join("\n"), 3000).into_owned();
        let is_job = check.app.and_then(|app| app.slug).as_deref() == Some("github-actions");
        if is_job && failures.len() < LOGS {
            // Logs expire, and the check's name is still worth having.
            said += &match gh.log_of(check.id).await {
                Ok(log) => format!("\nThe end of its log:\n{}", page::end_of_log(&log)),
                Err(error) => format!("\nIts log could not be read: {}", error.message),
            };
        }
        failures.push(page::check(&check.name, how, &said));
    }
    let pages: Vec<Statuses> = gh.pages(&format!("/commits/{commit}/status")).await?;
    for status in pages.into_iter().flat_map(|page| page.statuses) {
        if matches!(status.state.as_str(), "failure" | "error") {
            let said = status.description.unwrap_or_default();
            failures.push(page::check(&status.context, &status.state, &said));
        }
    }
    Ok(failures)
}

impl Crewbook {
    /// Starts the work on a branch. `request` has what the owner typed besides, which may be nothing.
    pub fn take_issue(
        &self,
        issue: &Issue,
        request: &RunRequest,
        lane: Option<Lane>,
        flags: Flags,
    ) -> Result<RunLock> {
        let Issue { source, page, origin, comments, failed_checks } = issue;
        if origin.is_some() && comments + failed_checks == 0 && request.text.trim().is_empty() {
            return Err(Error::failed(format!(
                "{} has no failed check and no comment",
                issue.name()
            ))
            .hint("If something else should change, say what after the number."));
        }
        self.project().require_writable()?;
        let quoted = Attachments::quoting(&self.opened, &issue.name(), page)?;
        let request = RunRequest { text: issue.request(&request.text), ..request.clone() };
        let route = Route::Branch { lane, plan: None, from: origin.as_ref() };
        let run_lock = self.take_request(&request, route, flags)?;
        self.set_source(run_lock.run, source, &quoted).map(|()| run_lock)
    }

    /// For a run that goes on from the branch of `earlier`, and so must go to the same place.
    pub(crate) fn hand_on_issue(&self, earlier: Id, run: Id) -> Result<()> {
        let (source, quoted) = self.opened.with_run(earlier, |earlier| {
            Ok((earlier.root().note(&SOURCE), Attachments::quoted_in(earlier)))
        })?;
        source.map_or(Ok(()), |source| self.set_source(run, &source, &quoted))
    }

    fn set_source(&self, run: Id, source: &Source, quoted: &Attachments) -> Result<()> {
        self.attach(run, quoted)?;
        self.opened.with_journal(|journal| journal.commit(run, vec![SOURCE.fact(source).on(run)]))
    }
}
