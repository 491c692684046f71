//! A tool call that a model has written into its text, where no server looks for one.
//!
//! It could be an example or a quotation. So the first is only pointed out, and later ones are made.

use crewbook_folder::{Id, pattern};
use crewbook_model::{Block, Call, ToolSpec};
use serde::Deserialize;
use serde_json::{Map, Value};

pub(super) const NOT_MADE: &str = "You wrote a call as text, so it was not made. If you meant it, \
                                   make that call now. If not, reply again without it.";

/// Each place that may start a call is parsed, so their number is bounded.
const MAX_STARTS: usize = 20;

#[derive(Deserialize)]
struct Written {
    name: String,
    #[serde(alias = "parameters")]
    arguments: Map<String, Value>,
}

/// The first call of one of `tools` in `text`, and where it starts.
pub(super) fn find(text: &str, tools: &[ToolSpec]) -> Option<(Call, usize)> {
    let starts = pattern!(r#"\{\s*"name"\s*:"#).find_iter(text).map(|found| found.start());
    starts.take(MAX_STARTS).find_map(|start| {
        let mut values = serde_json::Deserializer::from_str(&text[start..]).into_iter();
        let Written { name, arguments } = values.next()?.ok()?;
        tools.iter().find(|tool| tool.name == name)?;
        let call = Call { id: Id::random().into(), name, input: arguments.into() };
        Some((call, start))
    })
}

/// The reply with its written call made a real one. What follows it was written without its result.
pub(super) fn made_real(mut blocks: Vec<Block>, tools: &[ToolSpec]) -> Vec<Block> {
    let text = Block::text_of(&blocks);
    let written = find(&text, tools).filter(|_| Block::calls_of(&blocks).next().is_none());
    let Some((call, start)) = written else { return blocks };
    let lead = pattern!(r"(?:```\w*|<tool_call>)\s*$").replace(&text[..start], "");
    let lead = Some(lead.trim()).filter(|lead| !lead.is_empty());
    blocks.retain(|block| !matches!(block, Block::Text(_)));
    blocks.extend(lead.map(|lead| Block::Text(lead.to_owned())));
    blocks.push(Block::Call(call));
    blocks
}
