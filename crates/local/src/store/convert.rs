//! Hugging Face's files as one GGUF file in Q8_0, which Ollama and llama.cpp can run too.

use std::collections::{BTreeMap, HashMap};
use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use candle_core::quantized::gguf_file::{self, Value};
use candle_core::quantized::{GgmlDType, QTensor};
use candle_core::{Device, Tensor};
use crewbook_folder::{Context, Result};
use half::{bf16, f16};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::FILES;
use crate::llama::Family;
use crate::unusable;
use crate::vocabulary::{CONTROL, LLAMA_3_WORDS};

pub(super) const OUTPUT: &str = "converted";

/// GGUF's types for the tokens that are text.
const ORDINARY: i32 = 1;
const USER_DEFINED: i32 = 4;

/// The parts of a tensor's name, and what GGUF calls them.
const NAMES: [(&str, &str); 13] = [
    ("model.embed_tokens", "token_embd"),
    ("model.norm", "output_norm"),
    ("lm_head", "output"),
    ("model.layers", "blk"),
    ("input_layernorm", "attn_norm"),
    ("post_attention_layernorm", "ffn_norm"),
    ("self_attn.q_proj", "attn_q"),
    ("self_attn.k_proj", "attn_k"),
    ("self_attn.v_proj", "attn_v"),
    ("self_attn.o_proj", "attn_output"),
    ("mlp.gate_proj", "ffn_gate"),
    ("mlp.up_proj", "ffn_up"),
    ("mlp.down_proj", "ffn_down"),
];

#[derive(Deserialize)]
struct Config {
    model_type: String,
    hidden_size: u32,
    intermediate_size: u32,
    max_position_embeddings: u32,
    num_attention_heads: std::num::NonZeroU32,
    num_key_value_heads: u32,
    num_hidden_layers: u32,
    rms_norm_eps: f32,
    rope_theta: f32,
}

#[derive(Deserialize)]
struct Tokenizer {
    added_tokens: Vec<Added>,
    pre_tokenizer: serde_json::Value,
    model: Bpe,
}

#[derive(Deserialize)]
struct Added {
    id: u32,
    content: String,
    special: Option<bool>,
}

#[derive(Deserialize)]
struct Bpe {
    vocab: HashMap<String, u32>,
    merges: Vec<Merge>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Merge {
    Joined(String),
    Pair([String; 2]),
}

#[derive(Deserialize)]
struct Stored {
    dtype: String,
    shape: Vec<usize>,
    data_offsets: [u64; 2],
}

fn json<T: DeserializeOwned>(folder: &Path, name: &str) -> Result<T> {
    let bytes = fs::read(folder.join(name)).cannot(format_args!("read {name}"))?;
    serde_json::from_slice(&bytes).map_err(|error| unusable(format_args!("{name}: {error}")))
}

/// Refuses a model that could not be run, before its weights are downloaded.
pub(super) fn check(folder: &Path) -> Result<()> {
    let [config, tokenizer]: [serde_json::Value; 2] =
        [json(folder, FILES[0])?, json(folder, FILES[1])?];
    let family = config["model_type"].as_str().and_then(Family::named);
    let Some(family) = family.filter(|_| config["rope_scaling"].is_null()) else {
        return Err(unusable(format_args!(
            "its architecture is {}, or it has scaled positions",
            config["model_type"]
        )));
    };
    // GGUF has no field for these, so they must be as the family has them.
    let mut layers = config["no_rope_layers"].as_array().into_iter().flatten().enumerate();
    if layers.any(|(at, rotates)| (*rotates == 1) != family.rotates(at))
        || config["use_sliding_window"] == true
    {
        return Err(unusable("its layers treat positions in another way"));
    }
    splitter(&tokenizer["pre_tokenizer"]).map(drop)
}

/// GGUF's name for the way in which text is split into words.
fn splitter(pre_tokenizer: &serde_json::Value) -> Result<&'static str> {
    let steps = &pre_tokenizer["pretokenizers"];
    match (steps[0]["type"].as_str(), steps[1]["type"].as_str()) {
        (Some("Digits"), Some("ByteLevel")) => Ok("smollm"),
        (Some("Split"), Some("ByteLevel")) if steps[0]["pattern"]["Regex"] == LLAMA_3_WORDS => {
            Ok("llama-bpe")
        }
        _ => Err(unusable("its tokenizer is of another kind")),
    }
}

/// Converts the files in `folder`, and gives the path of the result there.
pub(super) fn to_gguf(folder: &Path, weights: &[PathBuf]) -> Result<PathBuf> {
    let config: Config = json(folder, FILES[0])?;
    let head_size = (config.hidden_size / config.num_attention_heads) as usize;
    let parts = weights.iter().map(|part| tensors(part, head_size)).collect::<Result<Vec<_>>>()?;
    let header = header(&config, json(folder, FILES[1])?)?;

    let path = folder.join(OUTPUT);
    let mut file = BufWriter::new(File::create(&path).cannot("save the model")?);
    let header: Vec<(&str, &Value)> =
        header.iter().map(|(key, value)| (key.as_str(), value)).collect();
    let tensors: Vec<(&str, &QTensor)> =
        parts.iter().flatten().map(|(name, tensor)| (name.as_str(), tensor)).collect();
    gguf_file::write(&mut file, &header, &tensors)
        .map_err(std::io::Error::other)
        .cannot("save the model")?;
    file.flush().and_then(|()| file.get_ref().sync_all()).cannot("save the model")?;
    Ok(path)
}

fn header(
    config: &Config,
    Tokenizer { added_tokens, pre_tokenizer, model }: Tokenizer,
) -> Result<Vec<(String, Value)>> {
    let mut words: BTreeMap<u32, String> =
        model.vocab.into_iter().map(|(word, id)| (id, word)).collect();
    words.extend(added_tokens.iter().map(|added| (added.id, added.content.clone())));
    let kind = |id: &u32| {
        Value::I32(match added_tokens.iter().find(|added| added.id == *id) {
            None => ORDINARY,
            Some(Added { special: Some(false), .. }) => USER_DEFINED,
            Some(_) => CONTROL,
        })
    };
    let id = |word: &str| {
        Value::U32(
            added_tokens.iter().find(|added| added.content == word).map_or(0, |added| added.id),
        )
    };
    let merge = |merge| match merge {
        Merge::Joined(merge) => Value::String(merge),
        Merge::Pair(pair) => Value::String(pair.join(" ")),
    };
    let text = |text: &str| Value::String(text.to_owned());
    let shape = [
        ("block_count", Value::U32(config.num_hidden_layers)),
        ("context_length", Value::U32(config.max_position_embeddings)),
        ("embedding_length", Value::U32(config.hidden_size)),
        ("feed_forward_length", Value::U32(config.intermediate_size)),
        ("attention.head_count", Value::U32(config.num_attention_heads.get())),
        ("attention.head_count_kv", Value::U32(config.num_key_value_heads)),
        ("attention.layer_norm_rms_epsilon", Value::F32(config.rms_norm_eps)),
        ("rope.dimension_count", Value::U32(config.hidden_size / config.num_attention_heads)),
        ("rope.freq_base", Value::F32(config.rope_theta)),
    ];
    let rest = [
        ("general.architecture", text(&config.model_type)),
        ("general.file_type", Value::U32(7)),
        ("tokenizer.ggml.model", text("gpt2")),
        ("tokenizer.ggml.pre", text(splitter(&pre_tokenizer)?)),
        ("tokenizer.ggml.token_type", Value::Array(words.keys().map(kind).collect())),
        ("tokenizer.ggml.tokens", Value::Array(words.into_values().map(Value::String).collect())),
        ("tokenizer.ggml.merges", Value::Array(model.merges.into_iter().map(merge).collect())),
        ("tokenizer.ggml.bos_token_id", id("<|im_start|>")),
        ("tokenizer.ggml.eos_token_id", id("<|im_end|>")),
        ("tokenizer.ggml.add_bos_token", Value::Bool(false)),
    ];
    let shape = shape.map(|(key, value)| (format!("{}.{key}", config.model_type), value));
    Ok(rest.into_iter().map(|(key, value)| (key.to_owned(), value)).chain(shape).collect())
}

/// Read one at a time, so that the unquantised model is never in memory.
fn tensors(safetensors: &Path, head_size: usize) -> Result<Vec<(String, QTensor)>> {
    let file = File::open(safetensors).cannot("read the download")?;
    let length = file.metadata().cannot("read the download")?.len();
    let read = |start: u64, end: u64| {
        let mut bytes = vec![
            0;
            if start <= end && end <= length {
                (end - start) as usize
            } else {
                return Err(unusable("its weights are cut short"));
            }
        ];
        file.read_exact_at(&mut bytes, start).cannot("read the download").map(|()| bytes)
    };
    let data = read(0, 8)?.try_into().map_or(0, u64::from_le_bytes).saturating_add(8);
    let mut index: BTreeMap<String, serde_json::Value> =
        serde_json::from_slice(&read(8, data)?).map_err(unusable)?;
    index.remove("__metadata__");

    let convert = |(name, stored): (String, serde_json::Value)| {
        let Stored { dtype, shape, data_offsets: [start, end] } =
            serde_json::from_value(stored).map_err(unusable)?;
        let name = NAMES.iter().fold(name, |name, (theirs, ours)| name.replace(theirs, ours));
        let mut values =
            floats(&dtype, &read(data.saturating_add(start), data.saturating_add(end))?)?;
        if let (true, &[_, columns @ (1..)]) =
            (name.contains("attn_q.") || name.contains("attn_k."), &shape[..])
        {
            values = paired(&values, head_size, columns);
        }
        let dtype = if shape.len() == 1 { GgmlDType::F32 } else { GgmlDType::Q8_0 };
        let tensor = Tensor::from_vec(values, shape, &Device::Cpu)
            .and_then(|tensor| QTensor::quantize(&tensor, dtype));
        Ok((name, tensor.map_err(unusable)?))
    };
    index.into_iter().map(convert).collect()
}

fn floats(dtype: &str, bytes: &[u8]) -> Result<Vec<f32>> {
    match dtype {
        "BF16" => Ok(bytes
            .as_chunks()
            .0
            .iter()
            .map(|value| bf16::from_le_bytes(*value).to_f32())
            .collect()),
        "F16" => Ok(bytes
            .as_chunks()
            .0
            .iter()
            .map(|value| f16::from_le_bytes(*value).to_f32())
            .collect()),
        "F32" => Ok(bytes.as_chunks().0.iter().map(|value| f32::from_le_bytes(*value)).collect()),
        other => Err(unusable(format_args!("its weights are {other}"))),
    }
}

/// Positions turn pairs of rows. Hugging Face keeps a pair half a head apart, and GGUF side by side.
fn paired(values: &[f32], head_size: usize, columns: usize) -> Vec<f32> {
    let mut rows = Vec::with_capacity(values.len());
    for head in values.chunks(head_size.max(1) * columns) {
        let (first, second) = head.split_at(head.len() / 2);
        first
            .chunks(columns)
            .zip(second.chunks(columns))
            .flat_map(<[_; 2]>::from)
            .for_each(|row| rows.extend_from_slice(row));
    }
    rows
}
