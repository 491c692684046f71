//! The audit's findings, and the owner's waivers.

use std::sync::Arc;

use axum::Router;
use axum::extract::{Path, Query, State};
use axum::response::Response;
use axum::routing::{get, post};
use crewbook_app::audit::{AuditRecord, audit};
use crewbook_folder::finding::{Finding, Severity, Waiver};
use crewbook_folder::{Error, Id, Project, text};
use maud::{Markup, html};
use tokio::runtime::Handle;

use crate::Site;
use crate::form::{self, Done, Sent};
use crate::markdown::marked;
use crate::page::{Section, page};
use crate::paging::Paging;
use crate::widgets::{button, clock, empty};

const FINDINGS_A_PAGE: usize = 50;

pub(crate) fn routes() -> Router<Arc<Site>> {
    Router::new()
        .route("/audit", get(show).post(run_or_waive))
        .route("/audit/waiver/{id}/take-back", post(take_back))
}

async fn show(State(site): State<Arc<Site>>, Query(paging): Query<Paging>) -> Response {
    page(&site, Section::Audit, move |crewbook| {
        let record = crewbook.audit_record()?;
        let (findings, has_more) = paging.of(&record.findings, FINDINGS_A_PAGE);
        Ok(html! {
            div.row { h1 { "Audit" } form method="post" action=(form::action("audit")) { button.primary { "Run the audit" } } }
            div #verdict { (verdict(&record)) }
            @for group in findings.chunk_by(|a, b| a.severity == b.severity) {
                @let severity = group[0].severity;
                @let (title, meaning) = explained(severity);
                section id={ "findings-" (severity) } {
                    h2 { (title) span.dim { (meaning) } }
                    @for finding in group { (card(finding)) }
                }
            }
            (paging.links("audit?", "More findings", has_more))
            @if !record.waivers.is_empty() {
                section #waivers {
                    h2 { "Waived" span.dim { "You have accepted these." } }
                    @for each in &record.waivers { (waiver(each)) }
                }
            }
        })
    })
    .await
}

fn verdict(record: &AuditRecord) -> Markup {
    let Some(last) = &record.last else {
        return empty(
            "The team has not been audited yet",
            "The audit holds the team against its rules. It calls no model, and costs nothing.",
        );
    };
    let worst = record.findings.first().map(|finding| finding.severity);
    let is_warning = worst == Some(Severity::Amber) || (worst.is_none() && last.is_outdated);
    html! {
        div.notice.good[record.is_clean()].warning[is_warning].bad[worst == Some(Severity::Red)] {
            p {
                strong {
                    @if record.is_clean() {
                        "The team keeps to its rules."
                    } @else {
                        (text::count(record.findings.len(), "open finding"))
                        @if !record.waivers.is_empty() { ", and " (record.waivers.len()) " waived" }
                        "."
                    }
                }
            }
            p {
                "The last audit ran on "
                time datetime=(last.at) { (clock(last.at, "%-d %b %Y at %H:%M")) }
                ". " (text::count(last.clean, "check")) " found nothing."
                @if last.is_outdated { " The team's files have changed since, so press Run the audit." }
            }
        }
    }
}

fn explained(severity: Severity) -> (&'static str, &'static str) {
    match severity {
        Severity::Red => ("Red", "An agent or a workflow with one of these is stopped."),
        Severity::Amber => ("Amber", "These need your attention, and stop nothing."),
        Severity::Green => ("Green", "These are recommendations."),
    }
}

fn card(finding: &Finding) -> Markup {
    html! {
        article.card id={ "finding-" (finding.id) } {
            p.small.dim {
                span class={ "badge " (finding.severity) } { (finding.severity) }
                " " (finding.rule) " · " (finding.file)
                @if finding.file != Project::JOURNAL { ", line " (finding.line) }
            }
            p { strong { (marked(&finding.message)) } }
            p.dim { (marked(remedy(finding))) }
            details id={ "waive-" (finding.id) } {
                summary { "Waive" }
                form.row method="post" action=(form::action("audit")) {
                    input type="text" name="reason" required aria-label="Why it is acceptable"
                        placeholder="Why it is acceptable";
                    button name="waive" value=(finding.id) { "Waive it" }
                }
            }
        }
    }
}

/// For these rules, a finding's own remedy is a command.
fn remedy(finding: &Finding) -> &str {
    match finding.rule.as_str() {
        "refusals" => {
            "Each run's page shows its refusals. The profile may ask for what it may not do."
        }
        "workflow" => "Correct the workflow's file, or ask the sysadmin to on the Board.",
        "hooks-off" => {
            "Until this is mended, your own coding client may not keep to the team's rules."
        }
        "auditor-independence" if finding.file == Project::AGENTS => {
            "Ask on the Board for an auditor to be hired."
        }
        _ => &finding.remedy,
    }
}

fn waiver(waiver: &Waiver) -> Markup {
    html! {
        article.card.record id={ "waiver-" (waiver.id) } {
            div {
                p { strong { @if waiver.finding.is_empty() { "Finding " (waiver.id) } @else { (marked(&waiver.finding)) } } }
                p.dim { "Your reason: " (waiver.reason) }
            }
            (button(&format!("audit/waiver/{}/take-back", waiver.id), "Take back"))
        }
    }
}

/// A waiver is of what an audit finds now, so both begin with one.
async fn run_or_waive(State(site): State<Arc<Site>>, sent: Sent) -> Response {
    site.act(sent, |site, fields| {
        let audited = Handle::current().block_on(audit(&site.project, &site.machine))?;
        let Some(id) = fields.words("waive") else {
            return Ok(Done::here("audit").saying("The audit has run."));
        };
        let finding = audited.findings.iter().find(|finding| finding.id.as_str() == id);
        let finding = finding.ok_or_else(|| {
            Error::failed("this finding is no longer open, so there is nothing to waive")
        })?;
        site.open()?.waive(finding, &fields.text("reason"))?;
        Ok(Done::here("audit").saying("The finding is waived."))
    })
    .await
}

async fn take_back(State(site): State<Arc<Site>>, Path(id): Path<Id>, sent: Sent) -> Response {
    site.act(sent, move |site, _| {
        Handle::current().block_on(site.open()?.take_back_waiver(id))?;
        Ok(Done::here("audit").saying("The waiver is taken back, and the audit has run again."))
    })
    .await
}
