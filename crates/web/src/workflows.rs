//! The workflows, and the form that starts one.

use std::sync::Arc;

use axum::Router;
use axum::extract::{Path, State};
use axum::response::Response;
use axum::routing::get;
use crewbook_app::Crewbook;
use crewbook_app::workflows::{self, Purpose, REDO, Start, Value};
use crewbook_folder::workflow::{Severity, Step, WorkflowFile};
use crewbook_folder::{Result, text};
use maud::{Markup, html};

use crate::documents::{drop_form_for, encoded};
use crate::form::{self, Done, Sent};
use crate::markdown::{self, Sought, marked};
use crate::page::{Section, page};
use crate::widgets::empty;
use crate::{Site, models};

/// Starts the name of each field that holds one of the workflow's values.
const VALUE: &str = "value:";
const MAX_SUGGESTIONS: usize = 200;

pub(crate) fn routes() -> Router<Arc<Site>> {
    Router::new().route("/workflows", get(list)).route("/workflows/{name}", get(show).post(start))
}

async fn list(State(site): State<Arc<Site>>) -> Response {
    page(&site, Section::Workflows, |crewbook| {
        let all = crewbook.workflows()?;
        Ok(html! {
            h1 { "Workflows" }
            p.dim.lede { "A workflow is a job that the team does in the same steps each time. Choose one, and fill in its form." }
            @if all.is_empty() {
                (empty("No workflows yet", "Ask for one on the board, and say what its steps should be."))
            }
            div.grid { @for file in &all { (card(file)) } }
        })
    })
    .await
}

fn card(file: &WorkflowFile) -> Markup {
    let workflow = &file.workflow;
    html! {
        a.card.workflow id={ "workflow-" (encoded(&workflow.name)) } href=(address(file)) {
            strong { (title(file)) }
            p.dim { (marked(&workflow.purpose)) }
            p.small.dim {
                (text::count(workflow.steps.len(), "step")) " "
                @if !file.is_sound() { span.badge.blocked { "Cannot start" } }
            }
        }
    }
}

async fn show(State(site): State<Arc<Site>>, Path(name): Path<String>) -> Response {
    let offered = models::offered(&site).await;
    page(&site, Section::Workflows, move |crewbook| {
        let file = workflows::check(crewbook.project(), &name)?;
        let (workflow, values) = (&file.workflow, workflows::values_of(&file.workflow));
        Ok(html! {
            p.trail { a href="workflows" { "Workflows" } }
            h1 { (title(&file)) }
            p.dim.lede { (marked(&workflow.purpose)) }
            (problems(&file))
            div.halves {
                @if file.is_sound() {
                    div {
                        form.card.values id="start" method="post" action=(form::action(&address(&file))) {
                            @for value in &values { (field(value)) }
                            (suggestions(crewbook)?)
                            @if workflow.steps.iter().any(|step| step.each().is_some()) {
                                label.check {
                                    input type="checkbox" name={ (VALUE) (REDO) } value="all";
                                    "Also redo what has not changed since an earlier run"
                                }
                            }
                            (models::field(crewbook, offered.as_deref())?)
                            div.row { button.primary { "Start" } }
                        }
                        @if values.iter().any(|value| value.purpose == Purpose::Input) { (drop_form_for("")) }
                    }
                }
                section.card {
                    h2 { "Steps" }
                    ol.steps { @for each in &workflow.steps { (step(each)) } }
                    p.small { a href={ "file?path=" (encoded(&file.file)) } { "Read its whole page" } }
                }
            }
        })
    })
    .await
}

async fn start(State(site): State<Arc<Site>>, Path(name): Path<String>, sent: Sent) -> Response {
    site.act(sent, move |site, fields| {
        let given = fields.iter().filter_map(|(field, _)| {
            Some((field.strip_prefix(VALUE)?.to_owned(), fields.words(field)?))
        });
        let start = Start { name: &name, values: given.collect(), step: None };
        let crewbook = site.open_with_model_of(fields)?;
        let run_lock = crewbook.start_workflow(start, site.flags.clone())?;
        Ok(Done::at(site.drive(crewbook, run_lock)).saying("Started."))
    })
    .await
}

fn address(file: &WorkflowFile) -> String {
    format!("workflows/{}", encoded(&file.workflow.name))
}

fn title(WorkflowFile { workflow, .. }: &WorkflowFile) -> &str {
    if workflow.title.is_empty() { &workflow.name } else { &workflow.title }
}

fn problems(file: &WorkflowFile) -> Markup {
    let of = |severity| {
        let found = file.problems.iter().filter(move |problem| problem.severity == severity);
        html! { ul { @for problem in found { li { "Line " (problem.line) ": " (marked(&problem.message)) } } } }
    };
    let warnings = file.problems.iter().filter(|it| it.severity == Severity::Warning).count();
    html! {
        @if !file.is_sound() {
            div.notice.bad { strong { "It cannot start until its page is put right." } (of(Severity::Error)) }
        }
        @if warnings > 0 {
            details.notice.warning id="warnings" {
                summary { "Its page has " (text::count(warnings, "warning")) }
                (of(Severity::Warning))
            }
        }
    }
}

fn field(Value { key, purpose, is_required }: &Value) -> Markup {
    let (initial, rest) = key.split_at(key.ceil_char_boundary(1));
    let example = match purpose {
        Purpose::Input => "A file or a folder in the project",
        Purpose::Output => "A name such as result.docx, .pdf or .md",
        Purpose::Words => "",
    };
    html! {
        label.field {
            span { (initial) (rest.to_lowercase().replace('_', " ")) @if !is_required { span.dim { " (optional)" } } }
            input type="text" name={ (VALUE) (key) } required[*is_required] pattern=r".*\S.*" placeholder=(example)
                list=[(*purpose == Purpose::Input).then_some("project-files")] autocomplete="off";
        }
    }
}

fn suggestions(crewbook: &Crewbook) -> Result<Markup> {
    Ok(html! {
        datalist id="project-files" {
            @for entry in crewbook.list_folder("")?.iter().take(MAX_SUGGESTIONS) { option value=(entry.path) {} }
        }
    })
}

fn step(step: &Step) -> Markup {
    html! {
        li value=(step.number) {
            strong { (step.title) } " "
            @if step.gate { span.badge.waiting { "You" } } @else { span.badge { (step.role) } }
            div.small.dim.verbatim { (markdown::file(&step.text, &Sought::Nothing)) }
            @if let Some(review) = &step.review { p.small { "Reviewed by " (review.role) } }
            @if let Some(check) = &step.check { p.small { "Checked with " code { (check) } } }
        }
    }
}
