//! BERT, for embeddings and as a cross-encoder.

use std::collections::HashMap;
use std::path::Path;

use candle_core::{D, Device, Tensor};
use crewbook_folder::{Error, Result};
use rayon::prelude::*;
use serde::Deserialize;
use tokenizers::{EncodeInput, Tokenizer, TruncationParams};

const MAX_TOKENS: usize = 256;

type Computed<T = Tensor> = candle_core::Result<T>;

pub struct Bert {
    tokenizer: Tokenizer,
    weights: HashMap<String, Tensor>,
    shape: Shape,
}

#[derive(Deserialize)]
struct Shape {
    num_attention_heads: usize,
    num_hidden_layers: usize,
    layer_norm_eps: f64,
}

impl Bert {
    /// From a folder that [`crate::store::Store::fetch_encoder`] gave.
    pub fn load(folder: &Path) -> Result<Self> {
        let load = || -> std::result::Result<Self, Box<dyn std::error::Error + Send + Sync>> {
            let mut tokenizer = Tokenizer::from_file(folder.join("tokenizer.json"))?;
            tokenizer.with_padding(None).with_truncation(Some(TruncationParams {
                max_length: MAX_TOKENS,
                ..Default::default()
            }))?;
            let weights =
                candle_core::safetensors::load(folder.join("model.safetensors"), &Device::Cpu)?;
            let weights = weights
                .into_iter()
                .map(|(name, tensor)| (name.trim_start_matches("bert.").to_owned(), tensor))
                .collect();
            Ok(Self {
                tokenizer,
                weights,
                shape: serde_json::from_slice(&std::fs::read(folder.join("config.json"))?)?,
            })
        };
        load().map_err(|error| {
            failed(error).hint(format!("Delete {}, and it is downloaded again.", folder.display()))
        })
    }

    /// The mean of each text's token vectors, scaled to length 1.
    pub fn embed(&self, texts: &[&str]) -> Result<Vec<Vec<f32>>> {
        let embed = |text: &&str| {
            let mean = self.states((*text).into())?.mean(0)?;
            mean.broadcast_div(&mean.sqr()?.sum_all()?.sqrt()?)?.to_vec1()
        };
        texts.par_iter().map(embed).collect::<Computed<_>>().map_err(failed)
    }

    /// A cross-encoder's logit for how well `text` answers `query`.
    pub fn relevance(&self, query: &str, text: &str) -> Result<f32> {
        let judge = || {
            let pooled = self
                .linear("pooler.dense", &self.states((query, text).into())?.narrow(0, 0, 1)?)?
                .tanh()?;
            self.linear("classifier", &pooled)?.sum_all()?.to_scalar()
        };
        judge().map_err(failed)
    }

    /// A row for each token.
    fn states(&self, input: EncodeInput) -> Computed {
        let encoding = self.tokenizer.encode(input, true).map_err(candle_core::Error::msg)?;
        let look_up = |table: &str, ids: &[u32]| {
            self.weight(&format!("embeddings.{table}_embeddings.weight"))?
                .embedding(&Tensor::new(ids, &Device::Cpu)?)
        };
        let positions: Vec<u32> = (0..encoding.len() as u32).collect();
        let sum = (look_up("word", encoding.get_ids())?
            + look_up("token_type", encoding.get_type_ids())?
            + look_up("position", &positions)?)?;
        let mut states = self.normalised("embeddings", &sum)?;
        for layer in
            (0..self.shape.num_hidden_layers).map(|number| format!("encoder.layer.{number}"))
        {
            states = self.added(
                &format!("{layer}.attention.output"),
                &self.attended(&layer, &states)?,
                &states,
            )?;
            let widened =
                self.linear(&format!("{layer}.intermediate.dense"), &states)?.gelu_erf()?;
            states = self.added(&format!("{layer}.output"), &widened, &states)?;
        }
        Ok(states)
    }

    fn attended(&self, layer: &str, states: &Tensor) -> Computed {
        let ((tokens, width), heads) = (states.dims2()?, self.shape.num_attention_heads);
        let project = |name: &str| {
            self.linear(&format!("{layer}.attention.self.{name}"), states)?
                .reshape((tokens, heads, ()))?
                .transpose(0, 1)?
                .contiguous()
        };
        let scores =
            (project("query")? / ((width / heads) as f64).sqrt())?.matmul(&project("key")?.t()?)?;
        let weights = by_row(&scores, |row| {
            let most = row.iter().copied().fold(f32::MIN, f32::max);
            row.iter_mut().for_each(|score| *score = (*score - most).exp());
            let sum: f32 = row.iter().sum();
            row.iter_mut().for_each(|score| *score /= sum);
        })?;
        weights.matmul(&project("value")?)?.transpose(0, 1)?.reshape((tokens, width))
    }

    fn added(&self, block: &str, input: &Tensor, residual: &Tensor) -> Computed {
        self.normalised(block, &(self.linear(&format!("{block}.dense"), input)? + residual)?)
    }

    fn normalised(&self, block: &str, states: &Tensor) -> Computed {
        let part = |name: &str| self.weight(&format!("{block}.LayerNorm.{name}"))?.to_vec1::<f32>();
        let (scale, shift) = (part("weight")?, part("bias")?);
        by_row(states, |row| {
            let mean = row.iter().sum::<f32>() / row.len() as f32;
            let variance =
                row.iter().map(|value| (value - mean).powi(2)).sum::<f32>() / row.len() as f32;
            let spread = (variance + self.shape.layer_norm_eps as f32).sqrt();
            row.iter_mut().zip(scale.iter().zip(&shift)).for_each(|(value, (scale, shift))| {
                *value = (*value - mean) / spread * scale + shift
            });
        })
    }

    fn linear(&self, name: &str, input: &Tensor) -> Computed {
        input
            .matmul(&self.weight(&format!("{name}.weight"))?.t()?)?
            .broadcast_add(self.weight(&format!("{name}.bias"))?)
    }

    fn weight(&self, name: &str) -> Computed<&Tensor> {
        self.weights.get(name).ok_or_else(|| candle_core::Error::msg(format!("it has no {name}")))
    }
}

/// One pass over each row. As tensor operations, each step would be a pass and an allocation.
fn by_row(tensor: &Tensor, change: impl Fn(&mut [f32])) -> Computed {
    let mut values = tensor.flatten_all()?.to_vec1::<f32>()?;
    values.chunks_mut(tensor.dim(D::Minus1)?.max(1)).for_each(change);
    Tensor::from_vec(values, tensor.shape(), &Device::Cpu)
}

fn failed(why: impl std::fmt::Display) -> Error {
    Error::failed(format!(
        "the search model cannot be used: {}",
        why.to_string().lines().next().unwrap_or_default()
    ))
}
