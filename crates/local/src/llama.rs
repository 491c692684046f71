//! The Llama architecture and SmolLM3's variant of it, read from a GGUF file.

use std::fs::File;

use candle_core::quantized::QTensor;
use candle_core::quantized::gguf_file::{Content, Value};
use candle_core::{Device, Result, bail};
use rayon::prelude::*;

use crate::attention::Memory;
use crate::matrix::{Block, Matrix};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Family {
    Llama,
    SmolLm3,
}

impl Family {
    pub(crate) fn named(name: &str) -> Option<Self> {
        [Self::Llama, Self::SmolLm3].into_iter().find(|family| family.name() == name)
    }

    /// Hugging Face and GGUF agree on it.
    fn name(self) -> &'static str {
        match self {
            Self::Llama => "llama",
            Self::SmolLm3 => "smollm3",
        }
    }

    /// Whether this layer has rotary positions. Every fourth of SmolLM3's has none.
    pub(crate) fn rotates(self, layer: usize) -> bool {
        self == Self::Llama || layer % 4 != 3
    }
}

pub(crate) struct Llama {
    embedding: Matrix,
    /// With none, the embedding serves.
    output: Option<Matrix>,
    output_norm: Vec<f32>,
    layers: Vec<Layer>,
    width: usize,
    head_size: usize,
    key_heads: usize,
    epsilon: f32,
    rope_base: f32,
    pub(crate) longest_context: usize,
}

struct Layer {
    rotates: bool,
    attention_norm: Vec<f32>,
    query: Matrix,
    key: Matrix,
    value: Matrix,
    attention_output: Matrix,
    feed_norm: Vec<f32>,
    gate: Matrix,
    up: Matrix,
    down: Matrix,
}

/// The tokens that a model has read, and what it remembers of them.
pub(crate) struct Context {
    pub(crate) tokens: Vec<u32>,
    layers: Vec<Memory>,
}

impl Context {
    pub(crate) fn truncate(&mut self, tokens: usize) {
        self.tokens.truncate(tokens);
        self.layers.iter_mut().for_each(|layer| layer.truncate(tokens));
    }
}

pub(crate) fn field<'a>(gguf: &'a Content, key: &str) -> Result<&'a Value> {
    gguf.metadata.get(key).ok_or_else(|| candle_core::Error::msg(format!("its header lacks {key}")))
}

impl Llama {
    /// Every shape is checked here, so that no later step can meet a wrong one.
    pub(crate) fn load(
        gguf: &Content,
        file: &mut File,
        family: Family,
        vocabulary: usize,
    ) -> Result<Self> {
        let setting = |key: &str| field(gguf, &format!("{}.{key}", family.name()));
        let number = |key: &str| setting(key)?.to_u32().map(|number| number as usize);
        let (width, inner, heads) = (
            number("embedding_length")?,
            number("feed_forward_length")?,
            number("attention.head_count")?,
        );
        let (key_heads, head_size) =
            (number("attention.head_count_kv").unwrap_or(heads), width / heads.max(1));
        if [inner, key_heads, head_size].contains(&0)
            || head_size % Block::LENGTH != 0
            || head_size * heads != width
            || heads % key_heads.max(1) != 0
        {
            bail!("its attention heads have a shape that is not supported");
        }
        if gguf
            .tensor_infos
            .keys()
            .any(|name| name.starts_with("rope_freqs") || name.ends_with(".bias"))
        {
            bail!("it has scaled positions or biases");
        }

        let mut reader = Reader { gguf, file };
        let keys = key_heads * head_size;
        let layer = |at: usize| {
            let name = |part: &str| format!("blk.{at}.{part}");
            Ok(Layer {
                rotates: family.rotates(at),
                attention_norm: reader.vector(&name("attn_norm"), width)?,
                query: reader.matrix(&name("attn_q"), width, width)?,
                key: reader.matrix(&name("attn_k"), keys, width)?,
                value: reader.matrix(&name("attn_v"), keys, width)?,
                attention_output: reader.matrix(&name("attn_output"), width, width)?,
                feed_norm: reader.vector(&name("ffn_norm"), width)?,
                gate: reader.matrix(&name("ffn_gate"), inner, width)?,
                up: reader.matrix(&name("ffn_up"), inner, width)?,
                down: reader.matrix(&name("ffn_down"), width, inner)?,
            })
        };
        Ok(Self {
            layers: (0..number("block_count")?).map(layer).collect::<Result<_>>()?,
            embedding: reader.matrix("token_embd", vocabulary, width)?,
            output: if gguf.tensor_infos.contains_key("output.weight") {
                Some(reader.matrix("output", vocabulary, width)?)
            } else {
                None
            },
            output_norm: reader.vector("output_norm", width)?,
            width,
            head_size,
            key_heads,
            epsilon: setting("attention.layer_norm_rms_epsilon")?.to_f32()?,
            rope_base: setting("rope.freq_base").and_then(Value::to_f32).unwrap_or(10_000.0),
            longest_context: number("context_length")?,
        })
    }

    pub(crate) fn context(&self) -> Context {
        Context {
            tokens: Vec::new(),
            layers: vec![Memory::new(self.key_heads, self.head_size); self.layers.len()],
        }
    }

    /// Reads `tokens`, of which there is at least one. Gives the state from which the next follows.
    pub(crate) fn read(&self, context: &mut Context, tokens: &[u32]) -> Result<Vec<f32>> {
        let mut states = tokens
            .iter()
            .map(|token| self.embedding.row(*token))
            .collect::<Result<Vec<_>>>()?
            .concat();
        let turns = self.turns(context.tokens.len(), tokens.len());
        for (layer, memory) in self.layers.iter().zip(&mut context.layers) {
            let normal = self.normalised(&states, &layer.attention_norm);
            let placed = |vectors| if layer.rotates { rotated(vectors, &turns) } else { vectors };
            let [queries, keys] =
                [&layer.query, &layer.key].map(|matrix| matrix.apply(&normal).map(placed));
            let found = memory.attend(&queries?, &keys?, &layer.value.apply(&normal)?)?;
            add(&mut states, &layer.attention_output.apply(&found)?);

            let normal = self.normalised(&states, &layer.feed_norm);
            let (gates, mut inner) = (layer.gate.apply(&normal)?, layer.up.apply(&normal)?);
            inner
                .par_iter_mut()
                .zip(gates)
                .with_min_len(4096)
                .for_each(|(value, gate)| *value *= gate / (1.0 + (-gate).exp()));
            add(&mut states, &layer.down.apply(&inner)?);
        }
        context.tokens.extend_from_slice(tokens);
        Ok(states.split_off(states.len() - self.width))
    }

    /// A score for each token that could follow `state`.
    pub(crate) fn scores(&self, state: &[f32]) -> Result<Vec<f32>> {
        self.output
            .as_ref()
            .unwrap_or(&self.embedding)
            .apply(&self.normalised(state, &self.output_norm))
    }

    fn normalised(&self, states: &[f32], weights: &[f32]) -> Vec<f32> {
        let mut normal = Vec::with_capacity(states.len());
        for state in states.chunks(self.width) {
            let scale = (state.iter().map(|x| x * x).sum::<f32>() / self.width as f32
                + self.epsilon)
                .sqrt()
                .recip();
            normal.extend(state.iter().zip(weights).map(|(x, weight)| x * scale * weight));
        }
        normal
    }

    /// For each position, the sine and cosine that turn each pair of a head.
    fn turns(&self, first: usize, count: usize) -> Vec<Vec<(f32, f32)>> {
        let speed = |pair: usize| self.rope_base.powf(-2.0 * pair as f32 / self.head_size as f32);
        let at = |position: usize| {
            (0..self.head_size / 2).map(|pair| (position as f32 * speed(pair)).sin_cos()).collect()
        };
        (first..first + count).map(at).collect()
    }
}

fn rotated(mut vectors: Vec<f32>, turns: &[Vec<(f32, f32)>]) -> Vec<f32> {
    let width = vectors.len() / turns.len();
    for (vector, turns) in vectors.chunks_mut(width).zip(turns) {
        for ([x, y], (sin, cos)) in vector.as_chunks_mut().0.iter_mut().zip(turns.iter().cycle()) {
            (*x, *y) = (*x * cos - *y * sin, *x * sin + *y * cos);
        }
    }
    vectors
}

fn add(states: &mut [f32], changes: &[f32]) {
    states.iter_mut().zip(changes).for_each(|(state, change)| *state += change);
}

struct Reader<'a> {
    gguf: &'a Content,
    file: &'a mut File,
}

impl Reader<'_> {
    fn tensor(&mut self, name: &str, shape: &[usize]) -> Result<QTensor> {
        let name = format!("{name}.weight");
        if self.gguf.tensor_infos.get(&name).is_none_or(|info| info.shape.dims() != shape) {
            bail!("it has no {name} of the shape {shape:?}");
        }
        self.gguf.tensor(self.file, &name, &Device::Cpu)
    }

    fn matrix(&mut self, name: &str, rows: usize, columns: usize) -> Result<Matrix> {
        Matrix::new(self.tensor(name, &[rows, columns])?)
    }

    fn vector(&mut self, name: &str, length: usize) -> Result<Vec<f32>> {
        self.tensor(name, &[length])?.dequantize(&Device::Cpu)?.to_vec1()
    }
}
