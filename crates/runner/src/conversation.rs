//! A task's conversation, saved step by step. It only ever grows, as providers require.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use crewbook_folder::document::Picture;
use crewbook_folder::spec::ModelSpec;
use crewbook_folder::{Context, Hash, Id, Project, Result, blobs, text};
use crewbook_model::{Block, Call, CallResult, Image, Message, ToolSpec};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::stuck::{Move, REMEMBERED};
use crate::{Job, Opening};

/// Stands in for a reply that reached the length limit, and says what to do about it.
const CUT_OFF: [&str; 2] = [
    "[cut off]",
    "Your reply reached the length limit, and none of its calls ran. Work in smaller steps.",
];

pub(crate) struct Conversation {
    project: Project,
    path: PathBuf,
    pub(crate) header: Header,
    pub(crate) messages: Vec<Message>,
    pub(crate) images: Vec<Image>,
    /// The last reply, until it has been dealt with.
    pub(crate) pending: Option<Pending>,
    /// A high estimate of the next request's size.
    pub(crate) tokens: u64,
    /// The positions of the messages that stand in for replies that were cut off.
    cut_off: Vec<usize>,
    /// The position of this task's first message. Those before it are its predecessors'.
    start: usize,
    /// By a call's id, the fields that read on from where its result ends.
    rests: HashMap<String, Value>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Header {
    pub(crate) model: ModelSpec,
    pub(crate) small: bool,
    pub(crate) opening: Opening,
    pub(crate) tools: Vec<ToolSpec>,
    /// How often the task has outgrown its window.
    pub(crate) restarts: u32,
}

pub(crate) struct Pending {
    /// With a call's position, this names its step.
    pub(crate) key: Id,
    pub(crate) text: String,
    pub(crate) calls: Vec<(Call, Option<CallResult>)>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Record {
    /// `counted` is the provider's count of the conversation up to here.
    Reply {
        key: Id,
        blocks: Vec<Block>,
        counted: u64,
    },
    Result {
        call: usize,
        text: String,
        is_error: bool,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        rest: Option<Value>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        images: Vec<StoredImage>,
    },
    Told(String),
    /// The task is over, and another goes on from here.
    NextTask(String),
    CutOff,
}

#[derive(Serialize, Deserialize)]
struct StoredImage {
    blob: Hash,
    media_type: String,
    tokens: u64,
}

impl Conversation {
    pub(crate) fn path(project: &Project, task: Id) -> PathBuf {
        project.local(format!("conversations/{task}.jsonl"))
    }

    /// The saved conversation, unless it is gone or damaged.
    pub(crate) fn resume(project: &Project, task: Id) -> Option<Self> {
        let path = Self::path(project, task);
        let bytes = fs::read(&path).ok().filter(|_| !path.is_symlink())?;
        let whole = bytes.iter().rposition(|byte| *byte == b'\n')?;
        let mut lines = bytes[..whole].split(|byte| *byte == b'\n');
        let header: Header = serde_json::from_slice(lines.next()?).ok()?;
        let mut conversation = Self::new(project, path, header);
        for line in lines {
            conversation.apply(serde_json::from_slice(line).ok()?);
        }
        // A last line that was cut off never happened.
        File::options()
            .write(true)
            .open(&conversation.path)
            .ok()?
            .set_len(whole as u64 + 1)
            .ok()?;
        Some(conversation)
    }

    pub(crate) fn begin(project: &Project, task: Id, header: Header) -> Result<Self> {
        let path = Self::path(project, task);
        project.replace(&path, &line(&header)?).cannot("save the conversation")?;
        Ok(Self::new(project, path, header))
    }

    /// Moves it to `task`, which `briefing` describes. `None` if another task has taken it meanwhile.
    pub(crate) fn pass_to(mut self, task: Id, briefing: String) -> Result<Option<Self>> {
        let Ok(mut saved) = fs::read(&self.path) else { return Ok(None) };
        let (record, path) = (Record::NextTask(briefing), Self::path(&self.project, task));
        saved.extend(line(&record)?);
        self.project.replace(&path, &saved).cannot("save the conversation")?;
        fs::remove_file(std::mem::replace(&mut self.path, path)).cannot("move the conversation")?;
        self.apply(record);
        Ok(Some(self))
    }

    /// One model cannot go on with another's, which holds reasoning that only that one takes.
    pub(crate) fn suits(&self, job: &Job) -> bool {
        self.header.model == job.model && self.header.small == job.traits.small
    }

    fn new(project: &Project, path: PathBuf, header: Header) -> Self {
        let Opening { system, task } = &header.opening;
        let tools = serde_json::json!(header.tools).to_string();
        let tokens = [system, task, &tools].into_iter().map(|part| text::tokens(part)).sum();
        Self {
            project: project.clone(),
            path,
            images: Vec::new(),
            messages: vec![Message::User(task.clone())],
            header,
            pending: None,
            tokens,
            cut_off: Vec::new(),
            start: 0,
            rests: HashMap::new(),
        }
    }

    pub(crate) fn add_reply(&mut self, blocks: Vec<Block>, counted: u64) -> Result<()> {
        self.add(Record::Reply { key: Id::random(), blocks, counted })
    }

    pub(crate) fn add_result(
        &mut self,
        call: usize,
        text: String,
        is_error: bool,
        rest: Option<Value>,
        pictures: &[Picture],
    ) -> Result<()> {
        let store = |picture: &Picture| {
            let blob = blobs::put(&self.project, &picture.bytes)?;
            Ok(StoredImage {
                blob,
                media_type: picture.media_type.into(),
                tokens: picture.tokens(),
            })
        };
        let images = pictures.iter().map(store).collect::<Result<_>>()?;
        self.add(Record::Result { call, text, is_error, rest, images })
    }

    pub(crate) fn add_cut_off(&mut self) -> Result<()> {
        self.add(Record::CutOff)
    }

    pub(crate) fn tell(&mut self, text: impl Into<String>) -> Result<()> {
        self.add(Record::Told(text.into()))
    }

    fn add(&mut self, record: Record) -> Result<()> {
        let line = line(&record)?;
        let append = || {
            let mut file = File::options().append(true).open(&self.path)?;
            file.write_all(&line)?;
            // A reply's steps are about to enter the journal, so it must outlast a power cut too.
            if matches!(record, Record::Reply { .. }) { file.sync_data() } else { Ok(()) }
        };
        append().cannot("save the conversation")?;
        self.apply(record);
        Ok(())
    }

    fn apply(&mut self, record: Record) {
        match record {
            Record::Reply { key, blocks, counted } => {
                let estimate = self
                    .tokens
                    .saturating_add(text::tokens(&serde_json::json!(blocks).to_string()));
                // A count far below the estimate has left out what the server had cached.
                self.tokens = if counted >= estimate / 2 { counted } else { estimate };
                let calls = Block::calls_of(&blocks).map(|call| (call.clone(), None)).collect();
                self.pending = Some(Pending { key, text: Block::text_of(&blocks), calls });
                self.messages.push(Message::Assistant(blocks));
            }
            Record::Result { call, mut text, is_error, rest, images } => {
                for image in images {
                    if !self.attach(call, image) {
                        text.push_str("\n[The image is no longer kept.]");
                    }
                }
                self.tokens = self.tokens.saturating_add(text::tokens(&text) + 10);
                if let Some((call, slot)) =
                    self.pending.as_mut().and_then(|p| p.calls.get_mut(call))
                {
                    self.rests.extend(rest.map(|rest| (call.id.clone(), rest)));
                    *slot = Some(CallResult {
                        id: call.id.clone(),
                        name: call.name.clone(),
                        text,
                        is_error,
                    });
                }
                if let Some(answered) =
                    self.pending.take_if(|p| p.calls.iter().all(|(_, r)| r.is_some()))
                {
                    self.messages.push(Message::Results(
                        answered.calls.into_iter().filter_map(|(_, r)| r).collect(),
                    ));
                }
            }
            Record::Told(text) => {
                self.tokens = self.tokens.saturating_add(text::tokens(&text));
                self.pending = None;
                self.messages.push(Message::User(text));
            }
            Record::NextTask(text) => {
                let calls =
                    self.pending.iter().flat_map(|pending| pending.calls.iter().enumerate());
                let open =
                    Vec::from_iter(calls.filter(|(_, (_, r))| r.is_none()).map(|(at, _)| at));
                // The first is the `finish` that ended the task.
                for (nth, call) in open.into_iter().enumerate() {
                    let text = if nth == 0 { "That task is over." } else { "Not run." }.to_owned();
                    let (is_error, rest, images) = (false, None, Vec::new());
                    self.apply(Record::Result { call, text, is_error, rest, images });
                }
                self.start = self.messages.len();
                self.apply(Record::Told(text));
            }
            Record::CutOff => {
                let [stand_in, advice] = CUT_OFF.map(str::to_owned);
                self.cut_off.push(self.messages.len());
                self.messages.push(Message::Assistant(vec![Block::Text(stand_in)]));
                self.apply(Record::Told(advice));
            }
        }
    }

    /// Adds an image to a result of the pending reply. False if its blob is gone.
    fn attach(&mut self, result: usize, image: StoredImage) -> bool {
        let Some(bytes) = blobs::get(&self.project, image.blob) else { return false };
        let (message, base64) = (self.messages.len(), BASE64_STANDARD.encode(bytes));
        self.tokens = self.tokens.saturating_add(image.tokens);
        self.images.push(Image { message, result, media_type: image.media_type, base64 });
        true
    }

    pub(crate) fn was_told(&self, text: &str) -> bool {
        self.messages.iter().any(|message| matches!(message, Message::User(told) if told == text))
    }

    /// Each whole reply in this task, the latest first.
    pub(crate) fn replies(&self) -> impl Iterator<Item = &Vec<Block>> {
        self.messages.iter().enumerate().skip(self.start).rev().filter_map(|(at, message)| {
            match message {
                Message::Assistant(blocks) if !self.cut_off.contains(&at) => Some(blocks),
                _ => None,
            }
        })
    }

    /// The latest first.
    pub(crate) fn moves(&self) -> Vec<Move> {
        let made = |blocks: &Vec<Block>| {
            let calls: Vec<_> = Block::calls_of(blocks)
                .map(|call| (call.name.clone(), call.input.clone()))
                .collect();
            if calls.is_empty() { Move::Words(Block::text_of(blocks)) } else { Move::Calls(calls) }
        };
        self.replies().take(REMEMBERED).map(made).collect()
    }

    /// The fields that read on from where `result` ends, if it is part of a longer text.
    pub(crate) fn rest_of(&self, result: &CallResult) -> Option<&Value> {
        self.rests.get(&result.id)
    }

    /// Each answered call of this task with its result, in order.
    pub(crate) fn exchanges(&self) -> Vec<(&Call, &CallResult)> {
        let pairs = self.messages[self.start..].windows(2).filter_map(|pair| match pair {
            [Message::Assistant(blocks), Message::Results(results)] => {
                Some(Block::calls_of(blocks).zip(results))
            }
            _ => None,
        });
        pairs.flatten().collect()
    }
}

fn line(value: &impl Serialize) -> Result<Vec<u8>> {
    let mut line = serde_json::to_vec(value).cannot("encode the conversation")?;
    line.push(b'\n');
    Ok(line)
}
