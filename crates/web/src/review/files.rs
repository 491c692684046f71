//! A branch's changes by file, a page at a time, with the comments on their lines.

use crewbook_app::Crewbook;
use crewbook_app::review::{ChangedFile, Line, MAX_CHANGED_LINES, Patch, Place, Review};
use crewbook_folder::{Id, Result, text};
use maud::{Markup, html};
use serde::Deserialize;

use crate::form;

const LINES_A_PAGE: usize = 1500;
const FILES_A_PAGE: usize = 40;
/// How many files the list at the top names. The pages go on past them.
const FILES_LISTED: usize = 1000;
/// A longer list starts folded.
const SHORT_LIST: usize = 12;

/// Which part of a review is shown.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct View {
    /// The id in its address.
    #[serde(skip)]
    pub(super) page: Option<Id>,
    /// The first file, and how many of its lines are on earlier pages.
    pub(super) file: usize,
    pub(super) from: usize,
    /// The line that has the form for a comment.
    pub(super) on: Option<String>,
}

impl View {
    pub(super) fn address(&self) -> String {
        self.starting_at(self.file, self.from)
    }

    fn starting_at(&self, file: usize, from: usize) -> String {
        let page = self.page.map(|id| id.to_string()).unwrap_or_default();
        match (file, from) {
            (0, 0) => format!("review/{page}"),
            _ => format!("review/{page}?file={file}&from={from}"),
        }
    }

    fn commenting_on(&self, line: &str) -> String {
        let address = self.address();
        let joint = if address.contains('?') { '&' } else { '?' };
        format!("{address}{joint}on={line}#new-comment")
    }

    /// Lets a form come back here.
    fn fields(&self) -> Markup {
        html! {
            input type="hidden" name="page" value=[self.page];
            input type="hidden" name="file" value=(self.file);
            input type="hidden" name="from" value=(self.from);
        }
    }
}

/// As much of one file as is on the page.
struct Shown<'a> {
    at: usize,
    file: &'a ChangedFile,
    patch: Patch,
}

pub(super) fn changes(crewbook: &Crewbook, review: &Review, view: &View) -> Result<Markup> {
    let files = crewbook.changed_files_of(&review.branch)?;
    let (mut shown, mut room, mut next) = (Vec::new(), LINES_A_PAGE, None);
    for (at, file) in files.iter().enumerate().skip(view.file) {
        if room == 0 || shown.len() == FILES_A_PAGE {
            next = next.or(Some((at, 0)));
            break;
        }
        let mut patch = crewbook.patch(&review.branch, file)?;
        let from = if at == view.file { view.from.min(patch.lines.len()) } else { 0 };
        patch.lines.drain(..from);
        next = (patch.lines.len() > room).then_some((at, from + room));
        patch.lines.truncate(room);
        room -= patch.lines.len();
        shown.push(Shown { at, file, patch });
    }
    Ok(html! {
        (list(&files, &shown, view))
        p.small.dim #how { @if review.card.waits() { "Press a line's number to comment on it." } }
        @if (view.file, view.from) != (0, 0) {
            p #earlier {
                "This page starts partway through. "
                a href=(view.starting_at(0, 0)) { "Go to the first" }
            }
        }
        // A new version's lines are not the old one's.
        div id={ "changes-" (review.card.item.id) } {
            @for each in &shown { (each.section(review, view)) }
        }
        @if let Some((file, from)) = next {
            p.notice #more {
                "A page holds " (LINES_A_PAGE) " lines or " (FILES_A_PAGE) " files, and there is more. "
                a href={ (view.starting_at(file, from)) "#file-" (file) } { "Next page" }
            }
        }
    })
}

fn list(files: &[ChangedFile], shown: &[Shown], view: &View) -> Markup {
    let counts = files.iter().filter_map(|file| file.counts);
    let total = counts.fold((0, 0), |sum, (added, removed)| (sum.0 + added, sum.1 + removed));
    let address = |at: usize| {
        let starts_here = shown.iter().any(|it| it.at == at) && (at != view.file || view.from == 0);
        if starts_here { view.address() } else { view.starting_at(at, 0) }
    };
    html! {
        details.card.changed #changed open[files.len() <= SHORT_LIST] {
            summary { strong { (text::count(files.len(), "file")) " changed" } " " (tally(Some(total))) }
            ul {
                @for (at, file) in files.iter().enumerate().take(FILES_LISTED) {
                    li { a href={ (address(at)) "#file-" (at) } { code { (file.path) } } (tally(file.counts)) }
                }
            }
            @if files.len() > FILES_LISTED {
                p.dim { "These are the first " (FILES_LISTED) ". Next page leads on to the rest." }
            }
        }
    }
}

fn tally(counts: Option<(usize, usize)>) -> Markup {
    html! {
        span.tally {
            @if let Some((added, removed)) = counts {
                span.plus { "+" (added) } " " span.minus { "−" (removed) }
            } @else { "binary" }
        }
    }
}

impl Shown<'_> {
    fn section(&self, review: &Review, view: &View) -> Markup {
        let Self { at, file, patch } = self;
        html! {
            details.patch id={ "file-" (at) } open {
                summary {
                    code { (file.path) }
                    @if patch.is_new { span.badge.done { "new" } }
                    @if patch.is_deleted { span.badge.blocked { "deleted" } }
                    @if let Some(old) = &file.renamed_from { span.small.dim { "was " code { (old) } } }
                    @if let Some(mode) = &patch.mode { span.badge.waiting { (kind_of(mode)) } }
                    (tally(file.counts))
                }
                @if file.is_too_large() {
                    p.warn { "Over " (MAX_CHANGED_LINES) " lines change, which is too many to show." }
                } @else if file.counts.is_none() {
                    p.dim { "It is not text, so its changes cannot be shown." }
                } @else if patch.lines.is_empty() {
                    p.dim { "No line changes." }
                }
                @for line in &patch.lines {
                    @match line.place() {
                        Some(place) => (self.line(line, place, review, view)),
                        None => div.hunk { "⋯ " (line.text) },
                    }
                }
            }
        }
    }

    fn line(&self, line: &Line, place: Place, review: &Review, view: &View) -> Markup {
        let (key, path) = (format!("{}-{}", self.at, place.key()), &self.file.path);
        let (offer, is_open) = (review.card.item.id, review.card.waits());
        // With the offer in it, the form does not open again on the next version.
        let on = format!("{offer}-{key}");
        let comments = review.comments.iter().filter(|it| it.file == *path && it.place == place);
        let (kind, sign) = match (line.old, line.new) {
            (None, _) => ("line plus", "+"),
            (_, None) => ("line minus", "−"),
            _ => ("line", ""),
        };
        let numbers = html! {
            // The style sheet draws them, so that copied code has none.
            span data-number=[line.old] {}
            span data-number=[line.new] {}
        };
        html! {
            div class=(kind) id={ "line-" (key) } {
                @if is_open {
                    a.numbers href=(view.commenting_on(&on)) aria-label={ "Comment on " (place) } { (numbers) }
                } @else {
                    span.numbers { (numbers) }
                }
                span.sign { (sign) }
                code { (line.text) }
            }
            @for comment in comments {
                form.comment id={ "comment-" (comment.id) } method="post"
                    action=(form::action(&format!("review/{offer}/comments/{}/remove", comment.id))) {
                    (view.fields())
                    p.said { (comment.words) }
                    @if is_open { button { "Remove" } }
                }
            }
            @if is_open && view.on.as_ref() == Some(&on) {
                form.comment.new #commenting method="post"
                    action=(form::action(&format!("review/{offer}/comments"))) {
                    (view.fields())
                    input type="hidden" name="path" value=(path);
                    input type="hidden" name="line" value=(place.key());
                    label.field {
                        "Your comment on " (place)
                        textarea #new-comment name="words" rows="3" required {}
                    }
                    div.row {
                        button.primary { "Add comment" }
                        a href={ (view.address()) "#line-" (key) } { "Cancel" }
                    }
                }
            }
        }
    }
}

/// Git's `mode` for a file, in a word or two.
fn kind_of(mode: &str) -> &'static str {
    match mode {
        "100755" => "executable",
        "120000" => "symbolic link",
        "160000" => "submodule",
        _ => "no longer executable",
    }
}
