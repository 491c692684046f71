//! Help for small models, which invent paths and claim success.
//!
//! Each turn offers only the calls that make sense next, as a schema that the reply must follow.
//! Whatever comes back passes the same gate and checks as any other model's call.

use crewbook_folder::{Id, RelPath, Result, text};
use crewbook_gate::{Outlook, Tool};
use crewbook_model::{Block, Call, CallResult, Message, Reply};
use serde_json::{Map, Value, json};

use crate::conversation::Conversation;
use crate::{Desk, Stretch, tools};

/// The most file names that an enum lists.
const MAX_FILES: usize = 40;

/// What the model may do this turn.
pub(crate) struct Menu {
    instruction: String,
    choices: Vec<Choice>,
}

struct Choice {
    tool: Tool,
    /// The schemas of the fields that the model fills.
    fields: Value,
    /// The fields that are already known.
    given: Value,
}

impl Choice {
    fn new(tool: Tool, fields: Value) -> Self {
        Self { tool, fields, given: json!({}) }
    }

    fn finish(signals: &[&str]) -> Self {
        let note = words(60);
        let debrief = object(
            &json!({ "task": note, "discovered": note, "patterns": note, "next_time": note }),
        );
        Self::new(
            Tool::Finish,
            json!({ "signal": { "enum": signals }, "summary": words(300), "debrief": debrief }),
        )
    }
}

fn words(longest: usize) -> Value {
    json!({ "type": "string", "minLength": 3, "maxLength": longest })
}

fn object(fields: &Value) -> Value {
    let names: Vec<&String> = fields.as_object().into_iter().flat_map(Map::keys).collect();
    json!({ "type": "object", "properties": fields, "required": names, "additionalProperties": false })
}

impl<D: Desk> Stretch<'_, D> {
    pub(crate) fn menu(&self, conversation: &Conversation) -> Result<Menu> {
        let outlook = self.desk.outlook()?;
        if !self.job.tools.iter().any(|tool| matches!(tool, Tool::Read | Tool::Write | Tool::Edit))
            && self.job.tools.contains(&Tool::Delegate)
        {
            return Ok(leading(&outlook));
        }
        let files = || {
            let readable = self.desk.readable(Tool::Read);
            let all = tools::list_files(&self.map.project, &RelPath::default());
            all.filter(|path| path.protection().is_none() && readable(path))
                .take(MAX_FILES + 1)
                .collect()
        };
        Ok(working(&outlook, &self.job.tools, &conversation.exchanges(), files))
    }
}

/// A small model retells a request badly, so it only chooses who gets it.
fn leading(outlook: &Outlook) -> Menu {
    let unsettled = outlook.delegated == 0 || outlook.setback || !outlook.unwritten.is_empty();
    if unsettled && outlook.delegated < 2 && !outlook.agents.is_empty() {
        let given = json!({ "brief": outlook.brief, "outputs": outlook.outputs });
        let choice = Choice {
            tool: Tool::Delegate,
            fields: json!({ "agent": { "enum": outlook.agents } }),
            given,
        };
        return Menu {
            instruction: "Choose the agent for this request.".to_owned(),
            choices: vec![choice],
        };
    }
    let signal = if unsettled { "blocked" } else { "done" };
    Menu {
        instruction: "Finish, with one sentence on what happened.".to_owned(),
        choices: vec![Choice::finish(&[signal])],
    }
}

fn working(
    outlook: &Outlook,
    tools: &[Tool],
    exchanges: &[(&Call, &CallResult)],
    files: impl FnOnce() -> Vec<RelPath>,
) -> Menu {
    let has = |tool| tools.contains(&tool);
    let only = |instruction: String, choice| Menu { instruction, choices: vec![choice] };
    let last_read = |path: &RelPath| {
        exchanges.iter().rfind(|(call, _)| {
            call.name == Tool::Read.name() && call.input["file_path"] == path.as_str()
        })
    };

    for input in outlook.inputs.iter().filter(|_| has(Tool::Read)) {
        let given = match last_read(input) {
            None => json!({}),
            Some((_, result)) if result.is_error => {
                return only(
                    format!("{input} cannot be read. Finish as blocked, and say so."),
                    Choice::finish(&["blocked"]),
                );
            }
            Some((_, result)) => match tools::continuation(&result.text) {
                Some(rest) => rest,
                None => continue,
            },
        };
        let fields = json!({ "file_path": { "enum": [input] } });
        return only(format!("Read {input}."), Choice { tool: Tool::Read, fields, given });
    }

    let mut choices = Vec::new();
    if outlook.inputs.is_empty() && exchanges.len() < 4 && has(Tool::Read) {
        let unread: Vec<RelPath> = files()
            .into_iter()
            .filter(|path| last_read(path).is_none() && !outlook.outputs.contains(path))
            .collect();
        if unread.len() > MAX_FILES {
            choices.push(Choice::new(Tool::Read, json!({ "file_path": words(200) })));
            choices.extend(
                has(Tool::Grep).then(|| Choice::new(Tool::Grep, json!({ "pattern": words(60) }))),
            );
        } else if !unread.is_empty()
            && (outlook.outputs.is_empty() || !outlook.unwritten.is_empty())
        {
            choices.push(Choice::new(Tool::Read, json!({ "file_path": { "enum": unread } })));
        }
    }
    let failed = exchanges.last().is_some_and(|(_, result)| result.is_error);
    let brief = text::clip(&outlook.brief, 600);
    let instruction = match outlook.unwritten.first() {
        Some(output) if has(Tool::Write) => {
            let content = json!({ "type": "string", "minLength": 1 });
            choices.push(Choice::new(
                Tool::Write,
                json!({ "file_path": { "enum": [output] }, "content": content }),
            ));
            choices.extend(failed.then(|| Choice::finish(&["blocked"])));
            format!("{brief}\nWrite {output} now. Its content is the result alone.")
        }
        Some(output) => {
            choices.push(Choice::finish(&["blocked"]));
            format!("You cannot write {output}. Finish as blocked, and say so.")
        }
        None if outlook.outputs.is_empty() => {
            // Only Edit: a whole file in the hands of a small model is too often replaced by junk.
            let edited = exchanges
                .iter()
                .any(|(call, result)| call.name == Tool::Edit.name() && !result.is_error);
            if has(Tool::Edit) && !outlook.inputs.is_empty() && !edited {
                let fields = json!({ "file_path": { "enum": outlook.inputs }, "old_string": words(400), "new_string": words(400) });
                choices.push(Choice::new(Tool::Edit, fields));
            }
            // Nothing can check this work, and a failed last step is no ground for "done".
            choices.push(Choice::finish(if failed { &["blocked"] } else { &["done", "blocked"] }));
            format!("{brief}\nWhen you have the answer, finish, and give it as the summary.")
        }
        None => {
            choices.push(Choice::finish(if failed { &["needs-review"] } else { &["done"] }));
            "Finish, with one sentence on what you did.".to_owned()
        }
    };
    Menu { instruction, choices }
}

impl Menu {
    pub(crate) fn schema(&self) -> Value {
        let schema = |choice: &Choice| {
            let mut fields =
                Map::from_iter([("tool".to_owned(), json!({ "enum": [choice.tool.name()] }))]);
            fields.extend(choice.fields.as_object().cloned().unwrap_or_default());
            object(&fields.into())
        };
        match self.choices.as_slice() {
            [only] => schema(only),
            several => json!({ "anyOf": several.iter().map(schema).collect::<Value>() }),
        }
    }

    pub(crate) fn tokens(&self) -> u64 {
        text::tokens(&self.instruction)
    }

    /// The conversation as plain text, since the model may have no template for tools.
    pub(crate) fn messages(&self, conversation: &[Message]) -> Vec<Message> {
        let plain = |message: &Message| match message {
            Message::Assistant(blocks) => {
                Message::Assistant(vec![Block::Text(Block::text_of(blocks))])
            }
            Message::Results(results) => {
                Message::User(results.iter().map(|result| result.text.as_str()).collect())
            }
            Message::User(_) => message.clone(),
        };
        let mut messages: Vec<Message> = conversation.iter().map(plain).collect();
        if let Some(Message::User(last)) = messages.last_mut() {
            last.extend(["\n\n", &self.instruction]);
        }
        messages
    }

    /// The reply with its one call, if it has one.
    pub(crate) fn interpret(&self, reply: Reply) -> Reply {
        let said = Block::text_of(&reply.blocks);
        let from_text = || {
            let mut input: Map<String, Value> = serde_json::from_str(said.trim()).ok()?;
            let name = input.shift_remove("tool")?.as_str()?.to_owned();
            let choice = self.choices.iter().find(|choice| choice.tool.name() == name);
            input.extend(
                choice.and_then(|choice| choice.given.as_object().cloned()).unwrap_or_default(),
            );
            Some(Call { id: Id::random().into(), name, input: input.into() })
        };
        let call = Block::calls_of(&reply.blocks).next().cloned().or_else(from_text);
        Reply {
            blocks: [Block::Text(said.clone())].into_iter().chain(call.map(Block::Call)).collect(),
            ..reply
        }
    }
}
