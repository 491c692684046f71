use crewbook_folder::price::Usage;
use crewbook_folder::profile::Effort;
use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Debug, Clone, Copy, Default)]
pub struct Request<'a> {
    pub system: &'a str,
    pub messages: &'a [Message],
    pub tools: &'a [ToolSpec],
    /// A JSON schema that the reply's text must follow.
    pub schema: Option<&'a Value>,
    pub max_output: u64,
    pub context: u64,
    pub effort: Option<Effort>,
    pub images: &'a [Image],
}

impl Request<'_> {
    /// Each result of the message at this position, with its images.
    pub(crate) fn results<'a>(
        &'a self,
        at: usize,
        results: &'a [CallResult],
    ) -> impl Iterator<Item = (&'a CallResult, Vec<&'a Image>)> {
        results.iter().enumerate().map(move |(result, said)| {
            let images = self.images.iter();
            (said, images.filter(|image| (image.message, image.result) == (at, result)).collect())
        })
    }
}

/// An image that belongs to a call's result.
#[derive(Debug, Clone, PartialEq)]
pub struct Image {
    /// The positions of the message in its conversation, and of the result in that message.
    pub message: usize,
    pub result: usize,
    pub media_type: String,
    pub base64: String,
}

impl Image {
    pub(crate) fn url(&self) -> String {
        format!("data:{};base64,{}", self.media_type, self.base64)
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ToolSpec {
    pub name: String,
    pub description: String,
    pub schema: Value,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Message {
    User(String),
    Assistant(Vec<Block>),
    /// One for each call of the message before, in order.
    Results(Vec<CallResult>),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Block {
    Text(String),
    Call(Call),
    /// Thinking and the like, which goes back to its provider exactly as it came.
    Opaque(Value),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Call {
    pub id: String,
    pub name: String,
    /// An object, or else whatever the model sent in place of one.
    pub input: Value,
}

impl Call {
    pub(crate) fn from_text(id: String, name: String, arguments: &str) -> Self {
        let arguments = if arguments.trim().is_empty() { "{}" } else { arguments };
        let input = serde_json::from_str(arguments).unwrap_or_else(|_| arguments.into());
        let id = if id.is_empty() { format!("call_{}", crewbook_folder::Id::random()) } else { id };
        Self { id, name, input }
    }

    /// The input as history can carry it: providers reject anything but an object.
    pub(crate) fn object(&self) -> Value {
        Value::Object(self.input.as_object().cloned().unwrap_or_default())
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CallResult {
    pub id: String,
    pub name: String,
    pub text: String,
    pub is_error: bool,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Reply {
    pub blocks: Vec<Block>,
    pub stop: Stop,
    pub usage: Usage,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Stop {
    #[default]
    Ended,
    /// It was cut at `max_output`.
    Length,
    /// The provider wants the reply sent back, to go on with it.
    Paused,
    Refused,
}

impl Block {
    pub fn text_of(blocks: &[Block]) -> String {
        let texts = blocks.iter().filter_map(|block| match block {
            Block::Text(text) => Some(text.as_str()),
            _ => None,
        });
        texts.collect()
    }

    pub fn calls_of(blocks: &[Block]) -> impl Iterator<Item = &Call> {
        blocks.iter().filter_map(|block| match block {
            Block::Call(call) => Some(call),
            _ => None,
        })
    }
}
