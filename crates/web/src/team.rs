//! Who is on the team, and what each may do.

use std::sync::Arc;

use axum::Router;
use axum::extract::{Path, State};
use axum::response::Response;
use axum::routing::{get, post};
use crewbook_app::AgentRow;
use crewbook_folder::profile::Tier;
use crewbook_folder::question::Grant;
use crewbook_folder::roster::Problem;
use crewbook_folder::{Id, text};
use maud::{Markup, html};

use crate::Site;
use crate::form::{Done, Sent};
use crate::markdown::marked;
use crate::page::{Section, page};
use crate::widgets::button;

pub(crate) fn routes() -> Router<Arc<Site>> {
    Router::new()
        .route("/team", get(show))
        .route("/team/permission/{id}/take-back", post(take_back))
}

async fn show(State(site): State<Arc<Site>>) -> Response {
    page(&site, Section::Team, |crewbook| {
        let mut team = crewbook_app::team(crewbook.project())?;
        team.agents.sort_by(|a, b| a.department.cmp(&b.department));
        Ok(html! {
            h1 { "Team" }
            p.dim { "To add someone, ask on the Board for a hire, or put a profile in " code { ".claude/agents/" } "." }
            div #faults {
                @for problem in &team.problems { p.notice.bad { (fault("Did not load", problem)) } }
                @for warning in &team.warnings { p.notice.warning { (fault("Warning", warning)) } }
            }
            @for group in team.agents.chunk_by(|a, b| a.department == b.department) {
                @if let Some(department) = &group[0].department { h2 { (department) } }
                div.grid.members { @for agent in group { (member(agent)) } }
            }
            (permissions(&crewbook.standing_permissions()?))
            section.card #tiers {
                h2 { "What each tier may do" }
                p.dim { "A tier is the most that an agent may do, and its profile can narrow that. No agent can change the team's rules without your approval." }
                dl.tiers { @for tier in Tier::ALL { dt { span.badge { (tier) } } dd { (may_do(tier)) } } }
            }
        })
    })
    .await
}

fn fault(label: &str, Problem { file, message, .. }: &Problem) -> Markup {
    html! { strong { (label) ": " } (file) ": " (marked(message)) }
}

fn member(agent: &AgentRow) -> Markup {
    html! {
        article.card id={ "agent-" (agent.name) } {
            p { strong { (agent.name) } " " span.badge title=(may_do(agent.tier)) { (agent.tier) } }
            p { (text::headline(&agent.description, 200)) }
            @if let Some(tools) = &agent.tools {
                p.small.dim { "Tools: " @if tools.is_empty() { "none" } @else { (text::list(tools)) } }
            }
            @if let Some(model) = &agent.model { p.small.dim { "Model: " (model) } }
        }
    }
}

fn may_do(tier: Tier) -> &'static str {
    match tier {
        Tier::Orchestrator => {
            "Hands work to the others. It reads only the team's memory and the board, and changes nothing itself."
        }
        Tier::Full => {
            "Reads and changes files, runs commands and uses the web. It may also hand work to others."
        }
        Tier::Standard => "Reads and changes files, runs commands and uses the web.",
        Tier::Restricted => {
            "Reads and changes files, and runs commands. It cannot search or fetch the web."
        }
        Tier::ReadMostly => {
            "Reads files, and writes only the outputs that its task names. Its commands cannot change the project, and it cannot use the web."
        }
        Tier::Auditor => "Reads files and reports to you. It changes nothing, and runs nothing.",
    }
}

fn permissions(standing: &[(Id, Grant)]) -> Markup {
    html! {
        section.card #permissions {
            h2 { "Standing permissions" }
            @if standing.is_empty() {
                p.dim { "There are none. What you allow with Always in the Inbox is listed here." }
            } @else {
                p.dim { "Agents do these without asking you. Take one back, and they ask again, also in a run that is working now." }
                ul.records {
                    @for (id, grant) in standing {
                        li id={ "permission-" (id) } {
                            div.said { "May " (allowed(grant)) }
                            (button(&format!("team/permission/{id}/take-back"), "Take back"))
                        }
                    }
                }
            }
        }
    }
}

/// A command's own backticks and asterisks are no Markdown.
fn allowed(grant: &Grant) -> Markup {
    html! {
        @match grant {
            Grant::Command(words) => { "run commands that start with " code { (words) } }
            Grant::Script(script) => { "run exactly " code { (script) } }
            Grant::Network(words) => { "use the whole network in commands that start with " code { (words) } }
            other => (other),
        }
    }
}

async fn take_back(State(site): State<Arc<Site>>, Path(id): Path<Id>, sent: Sent) -> Response {
    site.act(sent, move |site, _| {
        site.open()?.take_back_permission(id)?;
        Ok(Done::here("team").saying("Taken back. Agents will ask you again."))
    })
    .await
}
