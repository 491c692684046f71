//! What happens in a run: live from its agents, and as the journal has it.

use crewbook_app::{Excerpt, LogPage};
use crewbook_folder::journal::Fact;
use crewbook_folder::{redact, text};
use maud::{Markup, html};

use crate::controls::message;
use crate::feed::{Deed, Download, Feed};
use crate::markdown::marked;
use crate::widgets::{badge, clock, line_of_diff};

pub(super) fn live(feed: &Feed) -> Markup {
    html! {
        div.card.stream id="live" data-follow tabindex="0" role="region" aria-label="Activity" {
            @if feed.dropped > 0 { p.small.dim { "The timeline has what came before." } }
            ol.feed {
                @for entry in &feed.entries {
                    li id={ "live-" (entry.number) } {
                        time.dim { (clock(entry.at, "%H:%M:%S")) }
                        strong { (entry.agent) }
                        div { (deed(&entry.deed)) }
                    }
                }
            }
        }
    }
}

fn deed(deed: &Deed) -> Markup {
    html! {
        @match deed {
            Deed::Started(what) => span.dim { (what) },
            Deed::Said(words) => p.said { (marked(redact(words).trim())) },
            Deed::Did(what) => span.step.verbatim { (redact(what)) },
            Deed::Edited(file) => {
                (file.change) " " code { (file.path) } " "
                span.small.dim { "+" (file.added) " −" (file.removed) }
                (excerpt(&file.diff, line_of_diff))
            }
            Deed::Outcome { verdict, is_good, output } => {
                span.refused[!is_good] { (verdict) }
                (excerpt(output, |_| ""))
            }
            Deed::Stopped(status) => (badge(*status)),
            Deed::Notice(notice) => span.warn { (message(&redact(notice))) },
        }
    }
}

fn excerpt(excerpt: &Excerpt, class: fn(&str) -> &'static str) -> Markup {
    html! {
        @if !excerpt.lines.is_empty() {
            pre.excerpt {
                @for line in &excerpt.lines { span class=(class(line)) { (line) "\n" } }
                @if excerpt.left_out > 0 {
                    span.dim { (text::count(excerpt.left_out, "line")) " left out" }
                }
            }
        }
    }
}

pub(crate) fn download(Download { bytes, total }: Download) -> Markup {
    let megabytes = |bytes: u64| bytes / 1_000_000;
    html! {
        p.fetching {
            "Fetching the built-in model: " (megabytes(bytes)) " of " (megabytes(total)) " MB"
            progress max=(total) value=(bytes) aria-label="Download" {}
        }
    }
}

pub(super) fn timeline(log: &LogPage) -> Markup {
    let lines = log.events.iter().filter_map(|line| Some((line, line.event.fact.in_words()?)));
    html! {
        div.card.stream id="timeline" data-follow tabindex="0" role="region" aria-label="Timeline" {
            @if log.omitted > 0 {
                p.small.dim { (text::count(log.omitted, "earlier event")) " left out." }
            }
            ol.feed {
                @for (at, (line, (verb, detail))) in lines.enumerate() {
                    @let is_refusal = matches!(line.event.fact, Fact::Refused { .. });
                    li.refused[is_refusal] id={ "event-" (log.omitted + at) } {
                        time.dim { (clock(line.at, "%H:%M:%S")) }
                        strong { (line.actor()) }
                        div {
                            span.verb { (verb) } " "
                            @let detail = text::headline(&detail, 400);
                            @match line.event.fact {
                                Fact::Paused { .. } => (message(&detail)),
                                _ => span.verbatim { (detail) },
                            }
                        }
                    }
                }
            }
        }
    }
}
