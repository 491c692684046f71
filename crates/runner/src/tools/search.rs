//! `WebSearch`.

use crewbook_folder::text;
use crewbook_gate::{Outcome, input};
use crewbook_model::{Block, SEARCH_OUTPUT, Stop, client_builder};
use serde::Deserialize;
use url::Url;

use super::fetch::{TIME_LIMIT, body, failed};
use super::{Attempt, Halt, Worked, mistake};
use crate::{Desk, Search, Toolbox};

/// About what a provider's search puts into its own prompt, and what it writes.
const PROVIDER_TOKENS: (u64, u64) = (15_000, SEARCH_OUTPUT);

#[derive(Deserialize)]
struct Found {
    results: Vec<Hit>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Hit {
    title: String,
    url: String,
    content: Option<String>,
}

impl<D: Desk> Toolbox<'_, D> {
    pub(super) async fn search(&self, attempt: &Attempt<'_>) -> Worked {
        let input::WebSearch { query } = attempt.input()?;
        let query = text::clip(&query, 1000);
        self.desk.show(&format!("WebSearch {}", attempt.target));
        let results = match (&self.job.search, self.model) {
            (None, _) | (Some(Search::Provider), None) => {
                return Err(mistake(
                    "No web search is set up. Use WebFetch on an address that you know.",
                ));
            }
            (Some(Search::Searxng(base)), _) => searxng(base, &query).await?,
            (Some(Search::Provider), Some(model)) => {
                let (prompt, output) = PROVIDER_TOKENS;
                self.desk.admit(prompt, output..=output).await?;
                let reply = model.search(&query).await;
                self.desk.settle(reply.as_ref().ok().map(|reply| reply.usage))?;
                let reply =
                    reply.map_err(|fault| mistake(format!("The search failed: {fault}.")))?;
                let found = Block::text_of(&reply.blocks);
                if reply.stop != Stop::Ended && found.trim().is_empty() {
                    return Err(mistake("The search ended before it had results. Try it again."));
                }
                found
            }
        };
        let results = text::within_tokens(results.trim(), self.style().tokens);
        let results = if results.is_empty() { "Nothing was found." } else { results };
        Ok(Outcome::Done(results.to_owned()).into())
    }
}

async fn searxng(base: &str, query: &str) -> Result<String, Halt> {
    let url = format!("{}/search", base.trim_end_matches('/').trim_end_matches("/search"));
    let url = Url::parse(&url).map_err(|error| {
        mistake(format!("web.searxng in crew/crew.toml is not a URL: {error}."))
    })?;
    let client = client_builder(&url).timeout(TIME_LIMIT).build().map_err(failed)?;
    let response =
        client.get(url).query(&[("q", query), ("format", "json")]).send().await.map_err(failed)?;
    let no_json =
        || mistake("SearXNG gave no JSON. The owner must add `json` to its `search.formats`.");
    if response.status() == reqwest::StatusCode::FORBIDDEN {
        return Err(no_json());
    }
    let found: Found = serde_json::from_slice(&body(response).await?).map_err(|_| no_json())?;
    let show = |hit: &Hit| {
        format!(
            "{}\n{}\n{}\n\n",
            hit.title,
            hit.url,
            text::headline(hit.content.as_deref().unwrap_or_default(), 400)
        )
    };
    Ok(found.results.iter().take(10).map(show).collect())
}
