//! Text to tokens and back, from the vocabulary in a GGUF file.

use candle_core::quantized::gguf_file::{Content, Value};
use candle_core::{Error, Result, bail};
use llguidance::toktrie::{TokRxInfo, TokTrie, TokenizerEnv};
use tokenizers::models::bpe::BPE;
use tokenizers::pre_tokenizers::byte_level::ByteLevel;
use tokenizers::pre_tokenizers::digits::Digits;
use tokenizers::pre_tokenizers::sequence::Sequence;
use tokenizers::pre_tokenizers::split::{Split, SplitPattern};
use tokenizers::{SplitDelimiterBehavior, Tokenizer};

use crate::llama::{Family, field};

/// GGUF's type for a token that marks structure.
pub(crate) const CONTROL: i32 = 3;

/// How Llama 3's tokenizer, which SmolLM3 has, finds the words of a text.
pub(crate) const LLAMA_3_WORDS: &str = concat!(
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}",
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+",
);

/// What SmolLM3 expects before its instructions when it is not to think.
const NO_THINKING: &str = "## Metadata\n\nKnowledge Cutoff Date: June 2025\nReasoning Mode: \
                           /no_think\n\n## Custom Instructions\n\n";

pub(crate) struct Vocabulary {
    /// It knows no control token, so no text can end a message or start one.
    tokenizer: Tokenizer,
    trie: TokTrie,
    message_start: u32,
    pub(crate) message_end: u32,
    /// The tokens around a thought, if the model has SmolLM3's template.
    thought: Option<[u32; 2]>,
}

impl Vocabulary {
    pub(crate) fn load(gguf: &Content, family: Family) -> Result<Self> {
        let kind = field(gguf, "tokenizer.ggml.pre")
            .and_then(Value::to_string)
            .map_or("of no known kind", String::as_str);
        let splitters = match kind {
            "smollm" => vec![Digits::new(true).into(), ByteLevel::new(false, true, true).into()],
            "llama-bpe" | "smaug-bpe" => {
                let words = SplitPattern::Regex(LLAMA_3_WORDS.to_owned());
                let words = Split::new(words, SplitDelimiterBehavior::Isolated, false);
                vec![words.map_err(Error::msg)?.into(), ByteLevel::new(false, true, false).into()]
            }
            _ => bail!("its tokenizer is {kind}"),
        };
        let strings = |key| {
            field(gguf, key)?.to_vec()?.iter().map(Value::to_string).collect::<Result<Vec<_>>>()
        };
        let (words, kinds) = (
            strings("tokenizer.ggml.tokens")?,
            field(gguf, "tokenizer.ggml.token_type")?.to_vec()?,
        );
        let id = |word: &str| words.iter().position(|known| *known == word).map(|at| at as u32);
        let (Some(message_start), Some(message_end)) = (id("<|im_start|>"), id("<|im_end|>"))
        else {
            bail!("it is not a ChatML model");
        };
        let thought = id("<think>").zip(id("</think>")).filter(|_| family == Family::SmolLm3);

        let merges =
            strings("tokenizer.ggml.merges")?.into_iter().filter_map(|merge| merge.split_once(' '));
        let merges = merges.map(|(left, right)| (left.to_owned(), right.to_owned())).collect();
        let ids: tokenizers::models::bpe::Vocab =
            words.iter().zip(0..).map(|(word, id)| ((*word).clone(), id)).collect();
        let pairs = BPE::builder().vocab_and_merges(ids, merges).ignore_merges(kind != "smollm");
        let mut tokenizer = Tokenizer::new(pairs.build().map_err(Error::msg)?);
        tokenizer.with_pre_tokenizer(Some(Sequence::new(splitters)));

        let bytes = |(at, word): (usize, &&String)| match kinds.get(at).map(Value::to_i32) {
            Some(Ok(CONTROL)) => [&[TokTrie::SPECIAL_TOKEN_MARKER], word.as_bytes()].concat(),
            _ => word.chars().map(byte_of).collect(),
        };
        let trie = TokTrie::from(
            &TokRxInfo::new(words.len() as u32, message_end),
            &Vec::from_iter(words.iter().enumerate().map(bytes)),
        );
        Ok(Self { tokenizer, trie, message_start, message_end, thought: thought.map(Into::into) })
    }

    pub(crate) fn size(&self) -> usize {
        self.trie.vocab_size()
    }

    /// A conversation in ChatML, up to where the model's reply starts.
    pub(crate) fn prompt(&self, messages: &[(&str, String)]) -> Vec<u32> {
        let mut tokens = Vec::new();
        for (role, text) in messages {
            if *role == "system" && self.thought.is_some() {
                // SmolLM3's template leaves this message open.
                tokens.extend(self.opened(role, &format!("{NO_THINKING}{}\n\n", text.trim_end())));
                continue;
            }
            tokens.extend(self.opened(role, text));
            tokens.push(self.message_end);
            tokens.extend(self.encode("\n"));
        }
        tokens.extend(self.opened("assistant", ""));
        tokens
    }

    /// A message without its end. An empty thought keeps the model from starting one.
    fn opened(&self, role: &str, text: &str) -> Vec<u32> {
        let mut tokens = vec![self.message_start];
        match self.thought.filter(|_| role == "assistant") {
            Some([start, end]) => {
                tokens.extend(self.encode("assistant\n"));
                tokens.push(start);
                tokens.extend(self.encode("\n\n"));
                tokens.push(end);
                tokens.extend(self.encode(&format!("\n{text}")));
            }
            None => tokens.extend(self.encode(&format!("{role}\n{text}"))),
        }
        tokens
    }

    pub(crate) fn bytes(&self, tokens: &[u32]) -> Vec<u8> {
        self.trie.decode_ext(tokens, false)
    }

    fn encode(&self, text: &str) -> Vec<u32> {
        self.tokenizer
            .encode_fast(text, false)
            .map(|encoding| encoding.get_ids().to_vec())
            .unwrap_or_default()
    }
}

impl TokenizerEnv for Vocabulary {
    fn tok_trie(&self) -> &TokTrie {
        &self.trie
    }

    fn tokenize_bytes(&self, bytes: &[u8]) -> Vec<u32> {
        self.trie.tokenize_with_greedy_fallback(bytes, |text| self.encode(text))
    }
}

/// Byte-level vocabularies write the bytes that do not print as the characters from U+0100 on.
fn byte_of(character: char) -> u8 {
    let unprintable =
        || (0..=u8::MAX).filter(|byte| !matches!(byte, 0x21..=0x7e | 0xa1..=0xac | 0xae..));
    u8::try_from(character)
        .ok()
        .or_else(|| unprintable().nth(character as usize - 0x100))
        .unwrap_or(b'?')
}
