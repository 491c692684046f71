//! What a server has refused, and how a request is put so that it is taken.

use std::collections::BTreeSet;

use crewbook_folder::pattern;
use serde_json::{Map, Value};

use crate::FaultKind;
use crate::chat::{ATTACHMENTS, Dialect};
use crate::fault::Refusal;
use crate::http::{items, text};

/// What a request can do without, besides what was attached to earlier replies.
const OPTIONAL: [&str; 9] = [
    "stream_options",
    "reasoning_effort",
    "effort",
    "think",
    "thinking",
    "include",
    "store",
    "strict",
    "cache_control",
];
const LIMITS: [&str; 3] = ["max_completion_tokens", "max_output_tokens", "max_tokens"];

#[derive(Clone, Default)]
pub(crate) struct Adjustments {
    dropped: BTreeSet<&'static str>,
    /// MCP tools whose schemas it refuses.
    dropped_tools: BTreeSet<String>,
    /// It knows the limit on a reply only as `max_tokens`.
    has_older_limit: bool,
    longest_reply: Option<u64>,
    /// It knows no effort above `high`.
    has_fewer_efforts: bool,
    has_images_in_results: bool,
    pub(crate) is_blind: bool,
}

impl Adjustments {
    pub(crate) fn dialect(&self) -> Dialect {
        if self.has_images_in_results { Dialect::Mistral } else { Dialect::OpenAi }
    }

    pub(crate) fn apply(&self, body: &mut Value) {
        for name in &self.dropped {
            remove(body, name);
        }
        if let Some(tools) = body["tools"].as_array_mut() {
            tools.retain(|tool| !self.dropped_tools.contains(name_of(tool)));
        }
        if let Some(effort) = high_effort(body).filter(|_| self.has_fewer_efforts) {
            *effort = "high".into();
        }
        let Some(fields) = body.as_object_mut() else { return };
        fields.retain(|_, value| {
            !value.is_null() && value.as_object().is_none_or(|it| !it.is_empty())
        });
        for (_, limit) in fields.iter_mut().filter(|(name, _)| LIMITS.contains(&name.as_str())) {
            *limit = limit.as_u64().into_iter().chain(self.longest_reply).min().into();
        }
        if self.has_older_limit
            && let Some(limit) = fields.remove("max_completion_tokens")
        {
            fields.insert("max_tokens".to_owned(), limit);
        }
    }

    /// Makes one change that the refusal of `sent` calls for. False if it calls for none.
    pub(crate) fn learn(&mut self, refusal: &Refusal, mut sent: Value, has_images: bool) -> bool {
        let Refusal { fault, status, words } = refusal;
        if fault.kind == FaultKind::Overflow || !matches!(status, Some(400 | 404 | 422 | 500)) {
            return false;
        }
        if has_images && !self.is_blind && self.learn_of_images(words) {
            return true;
        }
        if matches!(status, Some(404 | 500)) {
            return false;
        }
        if let Some(tool) = refused_tool(words, items(&sent["tools"])) {
            return self.dropped_tools.insert(tool.to_owned());
        }
        if words.contains("effort") && high_effort(&mut sent).is_some() {
            self.has_fewer_efforts = true;
            return true;
        }
        words.split(|c: char| !c.is_alphanumeric() && c != '_').any(|word| {
            match OPTIONAL.into_iter().chain(ATTACHMENTS).find(|name| *name == word) {
                Some(name) => remove(&mut sent, name) && self.dropped.insert(name),
                None => LIMITS.contains(&word) && self.learn_of_limit(words, &sent),
            }
        })
    }

    fn learn_of_images(&mut self, words: &str) -> bool {
        if !self.has_images_in_results
            && pattern!(r"(?i)\buser\b.*\btool\b|\btool\b.*\buser\b").is_match(words)
        {
            self.has_images_in_results = true;
            return true;
        }
        self.is_blind = pattern!(r"(?i)image|vision|multi-?modal|content.{0,20}must be a string")
            .is_match(words);
        self.is_blind
    }

    /// A lower number in the refusal is the server's own limit. Without one, the name is the fault.
    fn learn_of_limit(&mut self, words: &str, sent: &Value) -> bool {
        let Some(asked) = LIMITS.iter().find_map(|name| sent[name].as_u64()) else { return false };
        let numbers = pattern!(r"\b\d{4,}\b").find_iter(words);
        let numbers = numbers.filter_map(|number| number.as_str().parse::<u64>().ok());
        match numbers.filter(|number| *number < asked).max() {
            Some(longest) => self.longest_reply = Some(longest),
            None if sent["max_completion_tokens"].is_u64() => self.has_older_limit = true,
            None => return false,
        }
        true
    }
}

fn name_of(tool: &Value) -> &str {
    text(tool.get("name").unwrap_or(&tool["function"]["name"]))
}

/// Servers name a tool, or its position. Crewbook's own tools are never left out.
fn refused_tool<'a>(words: &str, tools: &'a [Value]) -> Option<&'a str> {
    let named = |word| tools.iter().map(name_of).find(|name| *name == word);
    let named = pattern!(r"mcp__[\w-]+").find_iter(words).find_map(|word| named(word.as_str()));
    let positions = pattern!(r"(?:tools|function_declarations)[.\[](\d+)").captures_iter(words);
    let placed = || tools.get(positions.last()?[1].parse::<usize>().ok()?).map(name_of);
    named.or_else(placed).filter(|name| name.starts_with("mcp__"))
}

fn high_effort(body: &mut Value) -> Option<&mut Value> {
    let places = ["/reasoning_effort", "/reasoning/effort", "/output_config/effort"];
    let is_high = |effort: &Value| effort == "xhigh" || effort == "max";
    let place = places.into_iter().find(|place| body.pointer(place).is_some_and(is_high))?;
    body.pointer_mut(place)
}

/// Takes a field out wherever a request can have it, and never out of a schema or a call's input.
fn remove(body: &mut Value, name: &str) -> bool {
    let Some(fields) = body.as_object_mut() else { return false };
    let mut was_there = fields.shift_remove(name).is_some();
    let holds_it = |place: &str| match place {
        "output_config" | "reasoning" | "messages" | "tool_calls" | "tools" => true,
        "system" | "content" => name == "cache_control",
        _ => false,
    };
    for holder in holders(fields, holds_it) {
        was_there |= remove(holder, name);
    }
    was_there
}

fn holders(
    fields: &mut Map<String, Value>,
    is_wanted: impl Fn(&str) -> bool,
) -> impl Iterator<Item = &mut Value> {
    fields.iter_mut().filter(move |(place, _)| is_wanted(place)).flat_map(
        |(_, value)| match value {
            Value::Array(each) => each.as_mut_slice(),
            one => std::slice::from_mut(one),
        },
    )
}
