//! All that `approve --pr` would send, and where. Putting it together reaches no other machine.

use crewbook_folder::journal::Kind;
use crewbook_folder::question::{Branch, Subject};
use crewbook_folder::run::{Run, Status};
use crewbook_folder::{Error, Hash, Id, Result, pattern, text};
use serde::Serialize;

use super::address::{Address, without_login};
use super::remotes::{Remote, Remotes};
use super::submit::{is_protected, never_to};
use super::{SOURCE, Source, markdown, secrets};
use crate::Crewbook;
use crate::report::receipt_of;

/// GitHub takes 65,536 characters, and escaping makes a summary longer.
const SUMMARY_CHARS: usize = 6000;
const RECEIPT_CHARS: usize = 30_000;
const TITLE_CHARS: usize = 200;

#[derive(Debug, Clone, Serialize)]
pub struct Submission {
    /// The branch's item in the inbox.
    pub id: Id,
    pub remote: String,
    /// Where a push to that remote goes.
    pub urls: Vec<String>,
    /// Its name on the remote.
    pub branch: String,
    pub commit: String,
    /// Each that the remote lacks, oldest first, with its subject. The owner's own are among them.
    pub commits: Vec<String>,
    /// The repository that gets the pull request, if it is on a forge.
    pub repository: Option<String>,
    /// The branch that it asks to be merged into. `None` is the repository's default.
    pub base: Option<String>,
    /// The pull request that the push adds to. Then no text is sent.
    pub existing: Option<String>,
    pub title: String,
    pub body: String,
    #[serde(skip)]
    pub(super) item_hash: Hash,
    #[serde(skip)]
    pub(super) target: Option<Address>,
    #[serde(skip)]
    secrets: Vec<String>,
}

/// What the journal says of a branch that waits.
struct Work {
    id: Id,
    hash: Hash,
    branch: Branch,
    source: Option<Source>,
    is_whole: bool,
    account: String,
}

impl Submission {
    /// Names exactly this, for `approve --pr --hash`.
    pub fn hash(&self) -> Hash {
        // A push empties that list, and the same hash must serve for a second try.
        Hash::of(serde_json::json!(Self { commits: Vec::new(), ..self.clone() }).to_string())
    }

    /// The title and the body, for an editor.
    pub fn text(&self) -> String {
        format!("{}\n\n{}\n", self.title, self.body)
    }

    /// With the owner's own version of [`Self::text`].
    pub fn reworded(self, edited: &[u8]) -> Result<Self> {
        let edited = text::decode(edited).unwrap_or_default();
        let edited = edited.trim();
        let (title, body) = edited.split_once('\n').unwrap_or((edited, ""));
        if title.is_empty() {
            return Err(Error::usage("the text is empty, so nothing was sent")
                .hint("Its first line is the title."));
        }
        Ok(Self { title: title.trim().to_owned(), body: body.trim().to_owned(), ..self })
    }

    /// Fails if a commit or the text has what looks like one.
    pub fn require_no_secret(&self) -> Result<()> {
        let (places, hint) = if !self.secrets.is_empty() {
            let hint = format!(
                "Nothing was sent. If it is one, reject {} and have the work done again without \
                 it. If it is not, push with `git push {} {:.12}:refs/heads/{}` and approve again.",
                self.id, self.remote, self.commit, self.branch
            );
            (text::clip(&text::list(&self.secrets), 600).into_owned(), hint)
        } else if secrets::is_in(&self.text()) {
            let hint = format!(
                "Nothing was sent. Take it out with `crewbook approve {} --pr --edit`.",
                self.id
            );
            ("the pull request's text".to_owned(), hint)
        } else {
            return Ok(());
        };
        Err(Error::failed(format!("there is what looks like a secret in {places}")).hint(hint))
    }
}

impl Crewbook {
    /// `id` is a branch's item in the inbox, or its run.
    pub fn submission(&self, id: Id) -> Result<Submission> {
        let work = self.opened.with_journal(|journal| Work::in_run(journal.run_of(id)?, id))?;
        let Work { branch: Branch { name, base: start, commit, .. }, source, .. } = &work;
        let remotes = Remotes::of(self.project(), &self.machine)?;
        let head = source.as_ref().and_then(|source| source.head.as_ref());
        let main =
            source.as_ref().map_or_else(|| remotes.main(), |it| remotes.named(&it.remote))?;
        let (own, branch) = match head {
            Some(head) => (remotes.named(&head.remote)?, &head.branch),
            None => (remotes.own()?, name),
        };
        // Between two forges there are no pull requests.
        let host = |remote: &Remote| remote.address.as_ref().map(|address| address.host.clone());
        let is_fork = host(own).is_some() && host(own) == host(main);
        let main = if is_fork { main } else { own };

        remotes.require_branch_name(branch)?;
        let default = remotes.branch_behind(main, &format!("refs/remotes/{}/HEAD", main.name));
        let noted = source.as_ref().filter(|source| source.remote == main.name);
        let default = noted.map(|source| source.default_branch.clone()).or(default);
        if is_protected(branch, default.as_deref()) {
            return Err(never_to(branch));
        }

        let known = [own, main].map(|remote| format!("--remotes={}", remote.name));
        let range = [commit, "--not", &known[0], &known[1], "--"];
        let log = ["log", "--no-show-signature", "--no-color", "--reverse", "-z"];
        let commits = remotes.git.names(&[&log[..], &["--format=%h %s"], &range].concat())?;
        let made = format!("{start}..{commit}");
        let subjects = remotes.git.names(&[&log[..], &["--format=%s", &made, "--"]].concat())?;
        let title = match (&subjects[..], source) {
            ([_, _, ..] | [], Some(source)) => &source.title,
            ([first, ..], _) => first,
            ([], None) => name,
        };

        let existing = source.as_ref().filter(|_| head.is_some());
        let existing = existing.map(|it| format!("{}/pull/{}", it.address.url(), it.number));
        let is_new = existing.is_none();
        let title = text::headline(&text::harmless(title), TITLE_CHARS);
        Ok(Submission {
            id: work.id,
            remote: own.name.clone(),
            urls: remotes.push_urls(own)?.iter().map(|url| without_login(url)).collect(),
            branch: branch.clone(),
            commit: commit.clone(),
            commits,
            repository: main.address.as_ref().map(Address::url),
            base: nearest_base(&remotes, main, default, commit).filter(|_| is_new),
            existing,
            title: if is_new { title } else { String::new() },
            body: if is_new { work.body(main.address.as_ref()) } else { String::new() },
            item_hash: work.hash,
            target: main.address.clone(),
            secrets: secrets::in_commits(&remotes.git, &range)?,
        })
    }
}

/// The default branch, unless the work grew from the one that the checkout follows.
fn nearest_base(
    remotes: &Remotes,
    remote: &Remote,
    default: Option<String>,
    commit: &str,
) -> Option<String> {
    let distance = |branch: &String| {
        let range = format!("refs/remotes/{}/{branch}..{commit}", remote.name);
        let count = remotes.git.run(&["rev-list", "--count", &range, "--"]);
        count.ok().and_then(|count| count.parse().ok()).unwrap_or(u64::MAX)
    };
    let followed = remotes.branch_behind(remote, "@{upstream}");
    // A branch that has the work already cannot be asked to take it.
    default.into_iter().chain(followed.filter(|branch| distance(branch) > 0)).min_by_key(distance)
}

impl Work {
    fn in_run(run: &Run, id: Id) -> Result<Self> {
        if !run.own {
            return Err(Error::failed(format!(
                "run {} came with this folder: you did not start it here",
                run.id
            ))
            .hint("If you want its branch sent, use `git push` yourself."));
        }
        let named = run.open_inquiries().filter(|asked| [run.id, asked.question.id].contains(&id));
        let mut branches = named.filter_map(|asked| match &asked.question.subject {
            Subject::Branch(branch) => Some((asked, branch)),
            _ => None,
        });
        let (Some((asked, branch)), None) = (branches.next(), branches.next()) else {
            return Err(Error::failed(format!("{id} does not name one branch that waits for you"))
                .hint(
                    "`crewbook inbox` lists what waits, and `crewbook run --branch` makes one.",
                ));
        };
        if ![&branch.base, &branch.commit]
            .iter()
            .all(|id| pattern!("^[0-9a-f]{40,64}$").is_match(id))
        {
            return Err(Error::failed(format!("{id} names no commit")));
        }
        let plan = run.task(asked.task)?;
        let writers = run.children(plan.id).filter(|task| {
            task.order.kind == Kind::Agent
                && !task.order.terms.read_only
                && matches!(task.status, Status::Done | Status::NeedsReview)
        });
        let is_whole = !matches!(plan.status, Status::Blocked | Status::Cancelled);
        let mut summaries: Vec<&str> = writers.map(|task| task.summary().trim()).collect();
        summaries.dedup();
        // Only the plan knows which work was left out, and what the validator holds against it.
        if !is_whole {
            summaries.clear();
        }
        if summaries.is_empty() || plan.status != Status::Done {
            summaries.retain(|own| !plan.summary().contains(own));
            summaries.push(plan.summary().trim());
        }
        summaries.dedup();
        let summary = markdown::inert(&text::clip(&summaries.join("\n\n"), SUMMARY_CHARS));
        let receipt = receipt_of(run, plan.id).map(|it| it.markdown()).unwrap_or_default();
        Ok(Self {
            id: asked.question.id,
            hash: asked.question.hash(),
            branch: branch.clone(),
            source: run.root().note(&SOURCE),
            is_whole,
            account: format!("{summary}\n\n{}", text::clip(&receipt, RECEIPT_CHARS)),
        })
    }

    fn body(&self, target: Option<&Address>) -> String {
        let link = self.source.as_ref().map(|Source { address, number, .. }| {
            let verb = if self.is_whole { "Closes" } else { "Part of" };
            match target.is_some_and(|target| target.is(address)) {
                true => format!("{verb} #{number}.\n\n"),
                false => format!("{verb} {}/issues/{number}\n\n", address.url()),
            }
        });
        format!("{}{}", link.unwrap_or_default(), self.account.trim())
    }
}
