//! Text to tokens and back, from the vocabulary in a GGUF file.

use candle_core::quantized::gguf_file::{Content, Value};
use candle_core::{Error, Result, bail};
use llguidance::toktrie::{TokRxInfo, TokTrie, TokenizerEnv};
use tokenizers::Tokenizer;
use tokenizers::models::bpe::BPE;
use tokenizers::pre_tokenizers::byte_level::ByteLevel;
use tokenizers::pre_tokenizers::digits::Digits;
use tokenizers::pre_tokenizers::sequence::Sequence;

use crate::llama::field;

/// GGUF's type for a token that marks structure.
pub(crate) const CONTROL: i32 = 3;

pub(crate) struct Vocabulary {
    /// It knows no control token, so no text can end a message or start one.
    tokenizer: Tokenizer,
    trie: TokTrie,
    message_start: u32,
    pub(crate) message_end: u32,
}

impl Vocabulary {
    pub(crate) fn load(gguf: &Content) -> Result<Self> {
        let kind = field(gguf, "tokenizer.ggml.pre")
            .and_then(Value::to_string)
            .map_or("of no known kind", String::as_str);
        if kind != "smollm" {
            bail!("its tokenizer is {kind}");
        }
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

        let merges =
            strings("tokenizer.ggml.merges")?.into_iter().filter_map(|merge| merge.split_once(' '));
        let merges = merges.map(|(left, right)| (left.to_owned(), right.to_owned())).collect();
        let ids: tokenizers::models::bpe::Vocab =
            words.iter().zip(0..).map(|(word, id)| ((*word).clone(), id)).collect();
        let mut tokenizer = Tokenizer::new(
            BPE::builder().vocab_and_merges(ids, merges).build().map_err(Error::msg)?,
        );
        tokenizer.with_pre_tokenizer(Some(Sequence::new(vec![
            Digits::new(true).into(),
            ByteLevel::new(false, true, true).into(),
        ])));

        let bytes = |(at, word): (usize, &&String)| match kinds.get(at).map(Value::to_i32) {
            Some(Ok(CONTROL)) => [&[TokTrie::SPECIAL_TOKEN_MARKER], word.as_bytes()].concat(),
            _ => word.chars().map(byte_of).collect(),
        };
        let trie = TokTrie::from(
            &TokRxInfo::new(words.len() as u32, message_end),
            &Vec::from_iter(words.iter().enumerate().map(bytes)),
        );
        Ok(Self { tokenizer, trie, message_start, message_end })
    }

    pub(crate) fn size(&self) -> usize {
        self.trie.vocab_size()
    }

    /// A conversation in ChatML, up to where the model's reply starts.
    pub(crate) fn prompt(&self, messages: &[(&str, String)]) -> Vec<u32> {
        let mut tokens = Vec::new();
        for (role, text) in messages {
            tokens.push(self.message_start);
            tokens.extend(self.encode(&format!("{role}\n{text}")));
            tokens.push(self.message_end);
            tokens.extend(self.encode("\n"));
        }
        tokens.push(self.message_start);
        tokens.extend(self.encode("assistant\n"));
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
