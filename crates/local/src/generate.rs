//! One reply: read what is new in the prompt, then choose tokens that its schema or pattern allows.

use std::fs::File;
use std::io::BufReader;
use std::path::Path;
use std::sync::Arc;

use candle_core::quantized::gguf_file::Content;
use crewbook_folder::price::Usage;
use crewbook_folder::{Context as _, Error, Result};
use crewbook_model::{Block, Fault, FaultKind, Message, Reply, Request, Stop};
use llguidance::api::TopLevelGrammar;
use llguidance::toktrie::TokEnv;
use llguidance::{Matcher, ParserFactory};
use serde_json::{Value, json};
use tokio::sync::mpsc::UnboundedSender;

use crate::llama::{Context, Family, Llama, field};
use crate::vocabulary::Vocabulary;
use crate::{room, unusable};

/// How many tokens of a prompt are read at a time, and so how soon an interruption is noticed.
const BATCH: usize = 96;
/// A run of this many tokens may be written twice, and not a third time.
const LOOP: usize = 12;

/// A request that can move to another thread.
pub(crate) struct Job {
    messages: Vec<(&'static str, String)>,
    schema: Option<Value>,
    /// A regular expression for the whole reply. A schema goes before it.
    pub(crate) pattern: Option<String>,
    max_output: usize,
    context: usize,
}

impl From<&Request<'_>> for Job {
    fn from(request: &Request) -> Self {
        let message = |message: &Message| match message {
            Message::User(text) => ("user", text.clone()),
            Message::Assistant(blocks) => ("assistant", Block::text_of(blocks)),
            Message::Results(results) => {
                ("user", results.iter().map(|result| result.text.as_str()).collect())
            }
        };
        let messages = [("system", request.system.to_owned())]
            .into_iter()
            .chain(request.messages.iter().map(message))
            .collect();
        Self {
            messages,
            schema: request.schema.cloned(),
            pattern: None,
            max_output: request.max_output as usize,
            context: request.context as usize,
        }
    }
}

pub(crate) struct Generator {
    llama: Llama,
    vocabulary: Arc<Vocabulary>,
    grammars: ParserFactory,
    /// What was read for earlier calls, the latest last. Together they fit one window.
    contexts: Vec<Context>,
}

impl Generator {
    pub(crate) fn load(path: &Path) -> Result<Self> {
        let mut file = File::open(path).cannot(format_args!("open {}", path.display()))?;
        let damaged = |why: candle_core::Error| {
            let why = unusable(why).message;
            Error::failed(format!("{} is damaged, or is not a GGUF file ({why})", path.display()))
                .hint("Download it again.")
        };
        let gguf = Content::read(&mut BufReader::new(&mut file)).map_err(damaged)?;
        let architecture = field(&gguf, "general.architecture")
            .and_then(|name| name.to_string())
            .map_err(damaged)?;
        let family = Family::named(architecture)
            .ok_or_else(|| unusable(format_args!("its architecture is {architecture}")))?;
        let vocabulary = Arc::new(Vocabulary::load(&gguf, family).map_err(unusable)?);
        room::require_memory(file.metadata().map_or(0, |file| file.len()))?;
        let llama = Llama::load(&gguf, &mut file, family, vocabulary.size()).map_err(|why| {
            if why.to_string().contains("remaining in file") { damaged(why) } else { unusable(why) }
        })?;
        let mut grammars =
            ParserFactory::new_simple(&(Arc::clone(&vocabulary) as TokEnv)).map_err(unusable)?;
        grammars.quiet();
        Ok(Self { llama, vocabulary, grammars, contexts: Vec::new() })
    }

    pub(crate) fn longest_context(&self) -> usize {
        self.llama.longest_context
    }

    /// Stops early once nobody listens to `pieces`.
    pub(crate) fn reply(
        &mut self,
        job: &Job,
        pieces: &UnboundedSender<String>,
    ) -> Result<Reply, Fault> {
        let prompt = self.vocabulary.prompt(&job.messages);
        let window = job.context.min(self.llama.longest_context);
        if prompt.len() + job.max_output > window {
            return Err(Fault::new(
                FaultKind::Overflow,
                format!("the prompt has {} tokens", prompt.len()),
            ));
        }
        let mut context = self.context_for(&prompt, window - job.max_output);
        let cached = context.tokens.len();
        // Inside the pool, handing work to its threads is several times quicker.
        let (tokens, stop) =
            rayon::scope(|_| self.write(job, &mut context, &prompt[cached..], pieces))
                .map_err(|why| Fault::fatal(why.to_string().lines().next().unwrap_or_default()))?;
        self.contexts.push(context);

        let text = String::from_utf8_lossy(&self.vocabulary.bytes(&tokens)).into_owned();
        let usage = Usage {
            input: (prompt.len() - cached) as u64,
            cache_read: cached as u64,
            output: tokens.len() as u64,
            ..Usage::default()
        };
        Ok(Reply { blocks: vec![Block::Text(text)], stop, usage })
    }

    /// The context that this prompt continues, cut back to what they share, or else a new one.
    fn context_for(&mut self, prompt: &[u32], room: usize) -> Context {
        // The last token is always read anew, since the reply follows from it.
        let shared = |context: &Context| {
            context
                .tokens
                .iter()
                .zip(&prompt[..prompt.len() - 1])
                .take_while(|(a, b)| a == b)
                .count()
        };
        let best = self.contexts.iter().enumerate().max_by_key(|(_, context)| shared(context));
        let best = best
            .filter(|(_, context)| shared(context) * 4 >= context.tokens.len())
            .map(|(at, _)| at);
        let mut context = best.map_or_else(|| self.llama.context(), |at| self.contexts.remove(at));
        context.truncate(shared(&context));
        while !self.contexts.is_empty()
            && prompt.len() + self.contexts.iter().map(|c| c.tokens.len()).sum::<usize>() > room
        {
            self.contexts.remove(0);
        }
        context
    }

    fn write(
        &self,
        job: &Job,
        context: &mut Context,
        prompt: &[u32],
        pieces: &UnboundedSender<String>,
    ) -> candle_core::Result<(Vec<u32>, Stop)> {
        let schema = job.schema.clone().map(|mut schema| {
            schema["x-guidance"] = json!({
                "whitespace_flexible": false,
                "item_separator": ", ",
                "key_separator": ": ",
            });
            TopLevelGrammar::from_json_schema(schema)
        });
        let mut grammar = schema
            .or_else(|| job.pattern.as_deref().map(TopLevelGrammar::from_regex))
            .map(|grammar| Matcher::new(self.grammars.create_parser(grammar)));
        let (mut unread, mut written, mut shown) = (prompt.to_vec(), Vec::new(), 0);
        loop {
            // What the schema dictates needs no choosing, and is read along with the rest.
            let forced = grammar.as_mut().map(Matcher::consume_ff_tokens).unwrap_or_default();
            unread.extend(&forced);
            written.extend(forced);
            // A character may be spread over several tokens.
            if let Ok(piece) = String::from_utf8(self.vocabulary.bytes(&written[shown..]))
                && !piece.is_empty()
            {
                shown = written.len();
                let _ = pieces.send(piece);
            }
            if grammar.as_ref().is_some_and(|grammar| grammar.is_stopped() && !grammar.is_error())
                && written.len() <= job.max_output
            {
                return Ok((written, Stop::Ended));
            }
            if written.len() >= job.max_output {
                written.truncate(job.max_output);
                return Ok((written, Stop::Length));
            }

            let mut state = Vec::new();
            for batch in unread.chunks(BATCH) {
                if pieces.is_closed() {
                    return Ok((written, Stop::Length));
                }
                state = self.llama.read(context, batch)?;
            }
            let allowed = grammar
                .as_mut()
                .map(Matcher::compute_mask)
                .transpose()
                .map_err(candle_core::Error::msg)?;
            let looping = looping(&written);
            let candidates = (0_u32..)
                .zip(self.llama.scores(&state)?)
                .filter(|(token, _)| allowed.as_ref().is_none_or(|set| set.is_allowed(*token)));
            let worth = |(token, score): &(u32, f32)| {
                if Some(*token) == looping { f32::MIN } else { *score }
            };
            let token = candidates
                .max_by(|a, b| worth(a).total_cmp(&worth(b)))
                .map_or(self.vocabulary.message_end, |(token, _)| token);
            if token == self.vocabulary.message_end {
                return Ok((written, Stop::Ended));
            }
            grammar
                .iter_mut()
                .try_for_each(|grammar| grammar.consume_token(token))
                .map_err(candle_core::Error::msg)?;
            unread = vec![token];
            written.push(token);
        }
    }
}

/// The token that would go round a loop again. Always taking the likeliest token invites loops.
fn looping(written: &[u32]) -> Option<u32> {
    let tail = written.last_chunk::<LOOP>()?;
    let mut followers =
        written.windows(LOOP + 1).filter(|run| run.starts_with(tail)).map(|run| run[LOOP]);
    let latest = followers.next_back()?;
    followers.any(|earlier| earlier == latest).then_some(latest)
}
