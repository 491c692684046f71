//! What the audit found.

use std::collections::HashMap;
use std::sync::Arc;

use axum::Router;
use axum::extract::{Query, State};
use axum::response::Response;
use axum::routing::get;
use maud::html;

use crate::Site;
use crate::form::{self, Done, Sent};
use crate::markdown::marked;
use crate::page::{Section, page};
use crate::widgets::empty;

const MAX_FINDINGS: usize = 200;

pub(crate) fn routes() -> Router<Arc<Site>> {
    Router::new().route("/audit", get(audit).post(run_audit))
}

async fn audit(
    State(site): State<Arc<Site>>,
    Query(query): Query<HashMap<String, String>>,
) -> Response {
    page(&site, Section::Audit, move |crewbook| {
        let findings = crewbook.open_findings()?;
        let advice = if query.contains_key("ran") {
            "The team keeps to its rules."
        } else {
            "The audit holds the team against its rules. It calls no model, and costs nothing."
        };
        Ok(html! {
            div.row {
                h1 { "Audit" }
                form method="post" action=(form::action("audit")) { button.primary { "Run the audit" } }
            }
            @if findings.is_empty() {
                (empty("No finding is open", advice))
            }
            @for finding in findings.iter().take(MAX_FINDINGS) {
                form.card method="post" action=(form::action("audit")) {
                    p.small.dim {
                        span class={ "badge " (finding.severity) } { (finding.severity) }
                        " " (finding.rule) " · " (finding.file) ":" (finding.line)
                    }
                    p { strong { (marked(&finding.message)) } }
                    p.dim { (marked(&finding.remedy)) }
                    details id={ "waive-" (finding.id) } {
                        summary { "Waive" }
                        div.row {
                            input type="text" name="reason" required aria-label="Why"
                                placeholder="Why it is acceptable";
                            button name="waive" value=(finding.id) { "Waive it" }
                        }
                    }
                }
            }
            @if findings.len() > MAX_FINDINGS {
                p.dim {
                    "and " (findings.len() - MAX_FINDINGS) " more, which "
                    code { "crewbook audit --all" }
                    " lists"
                }
            }
        })
    }).await
}

async fn run_audit(State(site): State<Arc<Site>>, sent: Sent) -> Response {
    let audited = crewbook_app::audit::audit(&site.project, &site.machine).await;
    site.act(sent, |site, fields| {
        let findings = audited?.findings;
        if let Some(finding) = findings.iter().find(|it| it.id.as_str() == fields.text("waive")) {
            site.open()?.waive(finding, &fields.text("reason"))?;
        }
        Ok(Done::at("audit?ran"))
    })
    .await
}
