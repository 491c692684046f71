//! What a run left, to read on its page.

use crewbook_app::files::{Output, Reading};
use crewbook_app::{Crewbook, Report};
use crewbook_folder::{RelPath, Result};
use maud::{Markup, html};

use super::folder::kind;
use super::{Address, Reader, encoded};

/// How many are read in place. The others are links.
const MAX_IN_PLACE: usize = 10;
const MAX_LISTED: usize = 500;

pub(crate) fn outputs(crewbook: &Crewbook, report: &Report) -> Result<Markup> {
    let mut all = crewbook.outputs(report.task)?;
    // What the owner asked for comes before the notes that agents left each other, and code last.
    all.sort_by_key(|output| (!Reading::suits(&output.path), output.path.is_deliverable()));
    let (in_place, others) = all.split_at(all.len().min(MAX_IN_PLACE));
    Ok(html! {
        @if !all.is_empty() {
            section.outputs id="outputs" {
                h2 { "Files" }
                @for (at, output) in in_place.iter().enumerate() {
                    (card(crewbook, report, output, at == 0 && Reading::suits(&output.path))?)
                }
                @if !others.is_empty() {
                    details.card id="more-outputs" {
                        summary { (others.len()) " more" }
                        ul.files {
                            @for Output { path, .. } in others.iter().take(MAX_LISTED) {
                                @let address = Address::of(path, Some(report.task));
                                li {
                                    (kind(path.name()))
                                    a.name href=(address.at("file")) { (path) }
                                    (address.download_link())
                                }
                            }
                        }
                        @if others.len() > MAX_LISTED { p { "The rest are in " a href="files" { "Files" } "." } }
                    }
                }
            }
        }
    })
}

fn card(crewbook: &Crewbook, report: &Report, output: &Output, is_open: bool) -> Result<Markup> {
    let (path, copy) = (&output.path, crewbook.copy_of(output));
    let address = Address::of(path, Some(report.task));
    Ok(html! {
        div.card.output id={ "output-" (encoded(path.as_str())) } {
            details open[is_open] {
                summary { (kind(path.name())) strong { (path) } }
                @match &copy {
                    Ok(copy) => {
                        @if !crewbook.is_current(copy) {
                            p.small.dim { "As this run left it. " (since(crewbook, path)) }
                        }
                        (Reader::opening(crewbook, copy, &address, report.quotations.is_some()).show()?)
                    }
                    Err(_) => p.dim {
                        "No copy was kept of it as this run left it, as with a huge or an ignored file. "
                        a href=(Address::of(path, None).at("file")) { "Open it as it is now" } "."
                    },
                }
            }
            @if copy.is_ok() { (address.download_link()) }
        }
    })
}

/// What has become of a file that is no longer as its run left it.
pub(super) fn since(crewbook: &Crewbook, path: &RelPath) -> Markup {
    html! {
        @if crewbook.has_file(path.as_str()) {
            "It has changed since. " a href=(Address::of(path, None).at("file")) { "Open it as it is now" } "."
        } @else {
            "It is no longer in the project."
        }
    }
}
