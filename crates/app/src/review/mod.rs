//! The owner's review of a branch: comments on its lines, and sending it back with them.
//!
//! Comments are a sealed note beside the offer to merge. Sending them back starts a run on the same
//! branch, which is proved like any other and whose offer takes the place of this one.

mod diff;

use crewbook_folder::note::{NoteKey, REVIEW};
use crewbook_folder::question::{Branch, Subject};
use crewbook_folder::run::{Inquiry, Run};
use crewbook_folder::{Error, Id, Result, blobs, text};
use crewbook_plans::coding::{ACCEPTANCE, Branching, Origin};
use crewbook_proof::Receipt;
use serde::{Deserialize, Serialize};
use serde_json::json;

pub use self::diff::{ChangedFile, Line, MAX_CHANGED_LINES, Patch, Place};
use crate::report::receipt_of;
use crate::{Card, Crewbook, Flags, Lane, RunLock, RunRequest};

const MAX_COMMENTS: usize = 40;
const MAX_COMMENT_BYTES: usize = 1500;
/// On a repair's first task: the comments that it was started for.
const ANSWERS: NoteKey<Vec<Comment>> = NoteKey::new("answers comments");

#[derive(Debug)]
pub struct Review {
    pub card: Card,
    pub branch: Branch,
    /// The account of the work.
    pub summary: String,
    pub receipt: Option<Receipt>,
    pub comments: Vec<Comment>,
    /// The run that it was sent back to. If it waits again, that run came to nothing.
    pub repair: Option<Id>,
    /// The comments that this version answers.
    pub earlier: Vec<Comment>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Comment {
    pub id: Id,
    pub file: String,
    pub place: Place,
    /// What the line says.
    pub line: String,
    pub words: String,
}

fn comments_on(offer: Id) -> NoteKey<Vec<Comment>> {
    NoteKey::about(REVIEW, offer)
}

/// On the task that offered a branch: the latest run that was to repair it.
fn repaired_by() -> NoteKey<Id> {
    NoteKey::about(REVIEW, "repair")
}

pub(crate) fn repair_of(run: &Run, asked: &Inquiry) -> Option<Id> {
    let is_branch = matches!(asked.question.subject, Subject::Branch(_));
    run.task(asked.task).ok().filter(|_| is_branch)?.note(&repaired_by())
}

impl Crewbook {
    /// Of the branch that this item, task or run offers. If a repair has taken its place, of that.
    pub fn review(&self, id: Id) -> Result<Option<Review>> {
        let (mut next, mut seen) = (Some(id), Vec::new());
        while let Some(id) = next.filter(|id| !seen.contains(id)) {
            seen.push(id);
            let offer;
            (offer, next) = self.opened.with_journal(|journal| {
                let run = journal.run_of(id)?;
                let is_meant = |task: Id| id == task || id == run.id;
                let offers = run.inquiries.iter().filter(|asked| {
                    matches!(asked.question.subject, Subject::Branch(_))
                        && (asked.question.id == id || is_meant(asked.task))
                });
                let offer = offers.max_by_key(|asked| asked.answer.is_none());
                let mut tasks = run.tasks.iter().rev().filter(|task| is_meant(task.id));
                Ok((
                    offer.map(|asked| asked.question.id),
                    tasks.find_map(|task| task.note(&repaired_by())),
                ))
            })?;
            if let Some(offer) = offer {
                return self.review_of(offer);
            }
        }
        Ok(None)
    }

    fn review_of(&self, offer: Id) -> Result<Option<Review>> {
        let Some(card) = self.card(offer)? else { return Ok(None) };
        let Subject::Branch(branch) = card.item.subject.clone() else { return Ok(None) };
        self.opened.with_run(card.run, |run| {
            let task = run.task(card.item.task)?;
            Ok(Some(Review {
                summary: task.summary().to_owned(),
                receipt: receipt_of(run, task.id),
                comments: task.note(&comments_on(offer)).unwrap_or_default(),
                repair: task.note(&repaired_by()),
                earlier: task.note(&ANSWERS).unwrap_or_default(),
                card,
                branch,
            }))
        })
    }

    /// Keeps a comment on a line of the branch that item `offer` is about, until that is sent back.
    pub fn comment(&self, offer: Id, file: &str, place: Place, words: &str) -> Result<Comment> {
        let (review, words) = (self.open_review(offer)?, words.trim());
        if words.is_empty() {
            return Err(Error::usage("the comment is empty").hint("Say what should change."));
        } else if words.len() > MAX_COMMENT_BYTES {
            return Err(Error::usage(format!("a comment has at most {MAX_COMMENT_BYTES} bytes"))
                .hint("Shorten it, or make it two."));
        }
        let files = self.changed_files_of(&review.branch)?;
        let changed = files.iter().find(|changed| changed.path == file);
        let patch = changed.map(|changed| self.patch(&review.branch, changed)).transpose()?;
        let mut lines = patch.into_iter().flat_map(|patch| patch.lines);
        let line = lines.find(|line| line.place() == Some(place)).ok_or_else(|| {
            Error::usage(format!("the changes to {file} have no {place}"))
                .hint("Choose a line by its number.")
        })?;
        let comment = Comment {
            id: Id::random(),
            file: file.to_owned(),
            place,
            line: text::clip(&line.text, 300).into_owned(),
            words: words.to_owned(),
        };
        self.change_comments(&review.card, |comments| {
            if comments.len() >= MAX_COMMENTS {
                return Err(Error::usage(format!("a review has at most {MAX_COMMENTS} comments"))
                    .hint("Send these back first, and go on when the branch returns."));
            }
            comments.push(comment.clone());
            Ok(())
        })?;
        Ok(comment)
    }

    pub fn remove_comment(&self, offer: Id, comment: Id) -> Result<()> {
        self.change_comments(&self.open_review(offer)?.card, |comments| {
            comments.retain(|other| other.id != comment);
            Ok(())
        })
    }

    fn open_review(&self, offer: Id) -> Result<Review> {
        self.project().require_writable()?;
        self.review_of(offer)?.filter(|review| review.card.waits()).ok_or_else(|| {
            Error::failed("this version of the branch no longer waits for your review")
        })
    }

    fn change_comments(
        &self,
        Card { run, item, .. }: &Card,
        change: impl FnOnce(&mut Vec<Comment>) -> Result<()>,
    ) -> Result<()> {
        self.opened.with_journal(|journal| {
            let key = comments_on(item.id);
            let mut comments = journal.run(*run)?.task(item.task)?.note(&key).unwrap_or_default();
            change(&mut comments)?;
            journal.commit(*run, vec![key.fact(&comments).on(item.task)])
        })
    }

    /// Starts the repair of a branch, for its comments and the owner's `words` on the whole.
    pub(crate) fn send_back(
        &self,
        card: &Card,
        branch: &Branch,
        words: &str,
        mut flags: Flags,
    ) -> Result<RunLock> {
        let (comments, task) = (self.open_review(card.item.id)?.comments, card.item.task);
        if comments.is_empty() && words.trim().is_empty() {
            return Err(Error::usage("there is nothing to send back")
                .hint("Comment on a line, or say what should change."));
        }
        let (asked, checks, options) = self.opened.with_run(card.run, |run| {
            if !run.own {
                return Err(Error::failed("that branch came with this folder")
                    .hint("Ask for the change in a new request."));
            }
            let task = run.task(task)?;
            let asked = blobs::get_text(self.project(), task.order.brief).unwrap_or_default();
            Ok((asked, task.note(&ACCEPTANCE).unwrap_or_default(), run.options.clone()))
        })?;
        // The repair is by the model that did the work.
        flags.model = options.model.or(flags.model);
        flags.project = options.project.or(flags.project);
        let branching = Branching {
            from: Some(Origin { commit: branch.commit.clone(), branch: Some(branch.name.clone()) }),
            base: Some(branch.base.clone()),
            ..Branching::of(&self.opened, card.run, task)?.unwrap_or_default()
        };
        let text = brief(branch, &asked, words, &comments);
        // Only a plan can hold the repair to the checks that the plan's tasks had to pass.
        let plan = (!checks.is_empty()).then(|| {
            json!({ "tasks": [{ "id": "repair", "brief": text, "check": checks }] }).to_string()
        });
        let lane = if plan.is_some() { Lane::Full } else { Lane::Small };
        let request = RunRequest { text, agent: None, outputs: branching.outputs.clone() };
        let (order, lead) = self.order_on_branch(&request, lane, plan.as_deref(), branching)?;
        let run_lock = self.launch_after(Some(task), order, lead, flags)?;
        let repair = run_lock.run;
        self.hand_on_issue(card.run, repair)?;
        self.opened.with_journal(|journal| {
            journal.commit(repair, vec![ANSWERS.fact(&comments).on(repair)])?;
            journal.commit(card.run, vec![repaired_by().fact(&repair).on(task)])
        })?;
        Ok(run_lock)
    }
}

fn brief(branch: &Branch, asked: &str, words: &str, comments: &[Comment]) -> String {
    let mut parts = vec![
        format!("Address the review of {}.", branch.name),
        "Its work is in your files. Do what the owner asks here, and keep the rest.".to_owned(),
    ];
    parts.extend(Some(words.trim().to_owned()).filter(|words| !words.is_empty()));
    parts.extend(comments.iter().map(|Comment { file, place, line, words, .. }| {
        format!("On {file:?}, {place}, which reads:\n> {line}\nThe owner says: {words}")
    }));
    parts.push(format!("The work was done for this request:\n{}", text::clip(asked, 8000)));
    parts.join("\n\n")
}
