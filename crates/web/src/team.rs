//! Who is on the team, and what each may do.

use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::response::Response;
use axum::routing::get;
use crewbook_folder::text;
use maud::html;

use crate::Site;
use crate::page::{Section, page};

pub(crate) fn routes() -> Router<Arc<Site>> {
    Router::new().route("/team", get(team))
}

async fn team(State(site): State<Arc<Site>>) -> Response {
    page(&site, Section::Team, |crewbook| {
        let mut team = crewbook_app::team(crewbook.project())?;
        team.agents.sort_by(|a, b| a.department.cmp(&b.department));
        Ok(html! {
            h1 { "Team" }
            @for problem in &team.problems {
                p.card.trouble { strong { (problem.file) } " did not load: " (problem.message) }
            }
            @for group in team.agents.chunk_by(|a, b| a.department == b.department) {
                @if let Some(department) = &group[0].department { h2 { (department) } }
                div.grid {
                    @for agent in group {
                        article.card {
                            p { strong { (agent.name) } " " span.badge { (agent.tier) } }
                            p { (text::headline(&agent.description, 200)) }
                            p.small.dim {
                                (text::list(agent.tools.iter().flatten().chain(&agent.model)))
                            }
                        }
                    }
                }
            }
            p.dim {
                "To add someone, ask on the board for a hire, or put a profile in "
                code { ".claude/agents/" }
                "."
            }
        })
    })
    .await
}
