//! Help for small models, which invent paths and claim success.
//!
//! Each turn offers only the calls that make sense next, as a schema that the reply must follow.
//! Whatever comes back passes the same gate and checks as any other model's call.

mod draft;

use crewbook_folder::run::Status;
use crewbook_folder::{Id, RelPath, Result, text};
use crewbook_gate::{Outlook, Tool};
use crewbook_model::{Block, Call, CallResult, Message, Reply};
use serde_json::{Map, Value, json};

use self::draft::Draft;
use crate::conversation::Conversation;
use crate::{Desk, Mould, Stretch, tools};

/// The most file names that an enum lists.
const MAX_FILES: usize = 40;

/// The most that a menu adds to a request.
pub(crate) const MENU_TOKENS: u64 = 300;

/// What the model may do this turn.
pub(crate) struct Menu(Offer);

enum Offer {
    Calls { instruction: String, choices: Vec<Choice> },
    Draft(Draft),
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
        let (outlook, tools) = (self.desk.outlook()?, &self.job.tools[..]);
        let works = tools.iter().any(|tool| matches!(tool, Tool::Read | Tool::Write | Tool::Edit));
        if !works && tools.contains(&Tool::Delegate) {
            return Ok(Menu(leading(&outlook)));
        }
        let mould = outlook.outputs.first().map(|output| self.desk.mould(output)).transpose()?;
        let (mould, exchanges) = (mould.unwrap_or_default(), conversation.exchanges());
        let work = Work { outlook: &outlook, mould, tools, conversation, exchanges };
        // Nobody may replace a file unread.
        let in_the_way = outlook.unwritten.first().filter(|output| {
            work.last_read(output).is_none()
                && !outlook.inputs.contains(output)
                && self.resolver.project.path(output).metadata().is_ok_and(|file| file.len() > 0)
        });
        if let Some(output) = in_the_way.filter(|_| tools.contains(&Tool::Read)) {
            let choice = Choice::new(Tool::Read, json!({ "file_path": { "enum": [output] } }));
            return Ok(Menu(only(format!("Read {output}."), choice)));
        }
        // A small model cannot keep notes over a full window, so it works from the part that fits.
        let has_room = conversation.tokens + 2 * self.job.part_tokens() < self.job.room();
        let is_written = !outlook.outputs.is_empty() && outlook.unwritten.is_empty();
        if is_written || !tools.contains(&Tool::Read) || (!has_room && !work.exchanges.is_empty()) {
            return Ok(Menu(work.onward(Vec::new())));
        }
        let files = || {
            let readable = self.desk.readable(Tool::Read);
            let all = tools::list_files(&self.resolver.project, &RelPath::default());
            all.filter(|path| path.protection().is_none() && readable(path))
                .take(MAX_FILES + 1)
                .collect()
        };
        Ok(Menu(work.next_input().unwrap_or_else(|| work.onward(work.looking_around(files)))))
    }
}

fn only(instruction: impl Into<String>, choice: Choice) -> Offer {
    Offer::Calls { instruction: instruction.into(), choices: vec![choice] }
}

/// A small model retells a request badly, so it only chooses who gets it.
fn leading(outlook: &Outlook) -> Offer {
    let signal = match outlook.setback {
        None if outlook.delegated > 0 && outlook.unwritten.is_empty() => "done",
        Some(Status::NeedsReview) => "needs-review",
        Some(Status::Cancelled) => "blocked",
        _ if outlook.delegated < 2 && !outlook.agents.is_empty() => {
            let given = json!({ "brief": outlook.brief, "outputs": outlook.outputs });
            let choice = Choice {
                tool: Tool::Delegate,
                fields: json!({ "agent": { "enum": outlook.agents } }),
                given,
            };
            return only("Choose the agent for this request.", choice);
        }
        _ => "blocked",
    };
    only("Finish, with one sentence on what happened.", Choice::finish(&[signal]))
}

/// A specialist's task, and what it has done about it.
struct Work<'a> {
    outlook: &'a Outlook,
    /// A brief states one only for a task with a single output.
    mould: Mould,
    tools: &'a [Tool],
    conversation: &'a Conversation,
    exchanges: Vec<(&'a Call, &'a CallResult)>,
}

impl Work<'_> {
    fn last_read(&self, path: &RelPath) -> Option<&CallResult> {
        let reads = |call: &Call| {
            call.name == Tool::Read.name() && call.input["file_path"] == path.as_str()
        };
        self.exchanges.iter().rfind(|(call, _)| reads(call)).map(|(_, result)| *result)
    }

    /// The files that the brief names come first, each to its end.
    fn next_input(&self) -> Option<Offer> {
        self.outlook.inputs.iter().find_map(|input| {
            let given = match self.last_read(input) {
                None => json!({}),
                Some(result) if result.is_error => {
                    return Some(only(
                        format!("{input} cannot be read. Finish as blocked, and say so."),
                        Choice::finish(&["blocked"]),
                    ));
                }
                Some(result) => self.conversation.rest_of(result)?.clone(),
            };
            let fields = json!({ "file_path": { "enum": [input] } });
            Some(only(format!("Read {input}."), Choice { tool: Tool::Read, fields, given }))
        })
    }

    /// With no file named, the model may look at a few.
    fn looking_around(&self, files: impl FnOnce() -> Vec<RelPath>) -> Vec<Choice> {
        if !self.outlook.inputs.is_empty() || self.exchanges.len() >= 4 {
            return Vec::new();
        }
        let mut unread = files();
        unread
            .retain(|path| self.last_read(path).is_none() && !self.outlook.outputs.contains(path));
        match unread.len() {
            0 => Vec::new(),
            1..=MAX_FILES => {
                vec![Choice::new(Tool::Read, json!({ "file_path": { "enum": unread } }))]
            }
            _ => {
                let search = self
                    .tools
                    .contains(&Tool::Grep)
                    .then(|| Choice::new(Tool::Grep, json!({ "pattern": words(60) })));
                [Choice::new(Tool::Read, json!({ "file_path": words(200) }))]
                    .into_iter()
                    .chain(search)
                    .collect()
            }
        }
    }

    fn draft(&self, output: &RelPath) -> Draft {
        // Shown what it is to replace, it would copy that.
        let mut sources = self.exchanges.clone();
        sources.retain(|(call, _)| {
            self.outlook.inputs.contains(output) || call.input["file_path"] != output.as_str()
        });
        Draft::new(&self.outlook.brief, output, &sources, &self.mould)
    }

    /// An output of the wrong length or form gets one more try.
    fn redraft(&self) -> Option<Draft> {
        let (output, misfit) = (self.outlook.outputs.first()?, self.mould.misfit.as_ref()?);
        let mut writes = self.exchanges.iter().filter(|(call, _)| call.name == Tool::Write.name());
        let (Some((first, _)), None) = (writes.next(), writes.next()) else { return None };
        Some(self.draft(output).correcting(first.input["content"].as_str()?, misfit))
    }

    /// The outputs, and then the end. `choices` are offered besides.
    fn onward(&self, mut choices: Vec<Choice>) -> Offer {
        if let Some(draft) = self.redraft() {
            return Offer::Draft(draft);
        }
        let Outlook { inputs, outputs, unwritten, .. } = self.outlook;
        let failed = self.exchanges.last().is_some_and(|(_, result)| result.is_error);
        // Only the owner can say whether part of a source was enough.
        let at_best = if failed || self.outlook.partly_read { "needs-review" } else { "done" };
        let brief = text::clip(&self.outlook.brief, 600);
        let instruction = match unwritten.first() {
            Some(output) if !self.tools.contains(&Tool::Write) => {
                return only(
                    format!("You cannot write {output}. Finish as blocked, and say so."),
                    Choice::finish(&["blocked"]),
                );
            }
            Some(output) if choices.is_empty() && !failed => {
                return Offer::Draft(self.draft(output));
            }
            Some(output) => {
                let content = json!({ "type": "string", "minLength": 1 });
                choices.push(Choice::new(
                    Tool::Write,
                    json!({ "file_path": { "enum": [output] }, "content": content }),
                ));
                choices.extend(failed.then(|| Choice::finish(&["blocked"])));
                format!("{brief}\nThe content of {output} is the result alone.")
            }
            None if outputs.is_empty() => {
                // Only Edit: a whole file in the hands of a small model is too often replaced by junk.
                let edited = self
                    .exchanges
                    .iter()
                    .any(|(call, result)| call.name == Tool::Edit.name() && !result.is_error);
                if self.tools.contains(&Tool::Edit) && !inputs.is_empty() && !edited {
                    let fields = json!({
                        "file_path": { "enum": inputs },
                        "old_string": words(400),
                        "new_string": words(400),
                    });
                    choices.push(Choice::new(Tool::Edit, fields));
                }
                choices.push(Choice::finish(&[at_best, "blocked"]));
                format!("{brief}\nWhen you have the answer, finish, and give it as the summary.")
            }
            None => {
                return only(
                    "Finish, with one sentence on what you did.",
                    Choice::finish(&[at_best]),
                );
            }
        };
        Offer::Calls { instruction, choices }
    }
}

impl Menu {
    pub(crate) fn schema(&self) -> Option<Value> {
        let choices = match &self.0 {
            Offer::Calls { choices, .. } => choices,
            Offer::Draft(draft) => return draft.schema.clone(),
        };
        let schema = |choice: &Choice| {
            let mut fields =
                Map::from_iter([("tool".to_owned(), json!({ "enum": [choice.tool.name()] }))]);
            fields.extend(choice.fields.as_object().cloned().unwrap_or_default());
            object(&fields.into())
        };
        Some(match choices.as_slice() {
            [only] => schema(only),
            several => json!({ "anyOf": several.iter().map(schema).collect::<Value>() }),
        })
    }

    pub(crate) fn pattern(&self) -> Option<&str> {
        let Offer::Draft(draft) = &self.0 else { return None };
        draft.pattern.as_deref()
    }

    /// The conversation as plain text, since the model may have no template for tools.
    pub(crate) fn messages(&self, conversation: &[Message]) -> Vec<Message> {
        let instruction = match &self.0 {
            Offer::Calls { instruction, .. } => instruction,
            Offer::Draft(draft) => return draft.messages(),
        };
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
            last.extend(["\n\n", instruction]);
        }
        messages
    }

    /// The reply with its one call, if it has one.
    pub(crate) fn interpret(&self, reply: Reply) -> Reply {
        let said = Block::text_of(&reply.blocks);
        let written = || {
            let mut input: Map<String, Value> = serde_json::from_str(said.trim()).ok()?;
            let tool = Tool::named(input.shift_remove("tool")?.as_str()?)?;
            if let Offer::Calls { choices, .. } = &self.0 {
                let given = choices
                    .iter()
                    .find(|choice| choice.tool == tool)
                    .and_then(|choice| choice.given.as_object());
                input.extend(given.cloned().unwrap_or_default());
            }
            Some((tool, input.into()))
        };
        let drafted = || match &self.0 {
            Offer::Draft(draft) => Some((Tool::Write, draft.input(&said)?)),
            Offer::Calls { .. } => None,
        };
        let call = Block::calls_of(&reply.blocks).next().cloned().or_else(|| {
            let (tool, input): (Tool, Value) = written().or_else(drafted)?;
            Some(Call { id: Id::random().into(), name: tool.name().to_owned(), input })
        });
        Reply {
            blocks: [Block::Text(said.clone())].into_iter().chain(call.map(Block::Call)).collect(),
            ..reply
        }
    }
}
