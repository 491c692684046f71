//! The frame around every page.

use std::sync::Arc;

use axum::http::StatusCode;
use axum::response::{Html, IntoResponse, Response};
use crewbook_app::Crewbook;
use crewbook_folder::{Error, ErrorKind, Result, text};
use maud::{DOCTYPE, Markup, html};

use crate::Site;
use crate::widgets::problem;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Section {
    Board,
    Inbox,
    Files,
    Workflows,
    Team,
    Memory,
    Audit,
    Costs,
    Model,
    Search,
}

impl Section {
    /// Search has a box of its own.
    const LINKED: [Self; 9] = [
        Self::Board,
        Self::Inbox,
        Self::Files,
        Self::Workflows,
        Self::Team,
        Self::Memory,
        Self::Audit,
        Self::Costs,
        Self::Model,
    ];

    fn name(self) -> String {
        format!("{self:?}")
    }
}

/// What goes inside the frame.
pub(crate) struct Content {
    markup: Markup,
    refreshed_from: Option<String>,
}

impl Content {
    pub(crate) fn new(markup: Markup) -> Self {
        Self { markup, refreshed_from: None }
    }

    /// Live updates fetch this address, as it was when the page was opened, and not the page's own.
    pub(crate) fn refreshed_from(self, address: impl Into<String>) -> Self {
        Self { refreshed_from: Some(address.into()), ..self }
    }
}

impl From<Markup> for Content {
    fn from(markup: Markup) -> Self {
        Self::new(markup)
    }
}

pub(crate) async fn page<C: Into<Content>>(
    site: &Arc<Site>,
    section: Section,
    content: impl FnOnce(&Crewbook) -> Result<C> + Send + 'static,
) -> Response {
    // Taken first, so that what happens while the page is made is fetched again.
    let pulse = site.pulse();
    let made = site.aside(move |site| {
        let crewbook = site.open()?;
        let (content, waiting) = (content(&crewbook)?.into(), crewbook.inbox()?.len());
        Ok(Frame { section: Some(section), pulse: Some(pulse), waiting }.around(site, &content))
    });
    made.await.map_or_else(|error| trouble(site, &error), IntoResponse::into_response)
}

/// A page that is only an error.
pub(crate) fn trouble(site: &Site, error: &Error) -> Response {
    let content = html! {
        h1 { "Something went wrong" }
        (problem(error))
        p { a href="board" { "Back to the board" } }
    };
    (status_of(error), Frame::default().around(site, &content.into())).into_response()
}

pub(crate) fn status_of(error: &Error) -> StatusCode {
    if error.kind == ErrorKind::Usage { StatusCode::BAD_REQUEST } else { StatusCode::CONFLICT }
}

/// Without the characters that could reorder or hide what the owner reads.
pub(crate) fn harmless(markup: Markup) -> Html<String> {
    Html(text::harmless(&markup.into_string()).into_owned())
}

#[derive(Default)]
struct Frame {
    section: Option<Section>,
    /// A page without one is not kept up to date.
    pulse: Option<String>,
    waiting: usize,
}

impl Frame {
    fn around(&self, site: &Site, content: &Content) -> Html<String> {
        let project = site.project.root().file_name().unwrap_or_default().display();
        harmless(html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    base href=(site.base);
                    title {
                        @if self.waiting > 0 { "(" (self.waiting) ") " }
                        (self.section.map_or("Crewbook".to_owned(), Section::name)) " · " (project)
                    }
                    link rel="icon" href="data:,";
                    link rel="stylesheet" href="style.css";
                    script type="module" src="live.js" {}
                }
                body data-pulse=[&self.pulse] data-refresh=[&content.refreshed_from] {
                    header.site {
                        p.brand { "Crewbook" span.dim { (project) } }
                        (self.navigation())
                        @if self.section != Some(Section::Search) {
                            form.find action="search" role="search" aria-label="The whole project" {
                                input type="search" name="q" aria-label="Search the project" placeholder="Search";
                            }
                        } @else { div.find {} }
                    }
                    main { (content.markup) }
                    div.toasts {
                        p id="confirmation" role="status" {}
                        p.offline role="alert" hidden {
                            "Crewbook has stopped, and its work is paused. Start it again to go on."
                        }
                    }
                }
            }
        })
    }

    fn navigation(&self) -> Markup {
        html! {
            nav id="sections" aria-label="Sections" {
                @for each in Section::LINKED {
                    a href=(each.name().to_lowercase()) aria-current=[(Some(each) == self.section).then_some("page")] {
                        (each.name())
                        // Always there, so that the links after it stay in their places.
                        @if each == Section::Inbox {
                            span.count { @if self.waiting > 0 { (self.waiting) } }
                        }
                    }
                }
            }
        }
    }
}
