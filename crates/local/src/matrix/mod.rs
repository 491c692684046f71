//! A model's weight matrices, where nearly all of the time goes.
//!
//! Candle multiplies every quantisation. On x86 it is fast only with a second, repacked copy of the
//! weights, which doubles the memory. So Q8_0, the default, has a kernel here that keeps one copy.

#[cfg(target_arch = "x86_64")]
mod x86;

use candle_core::quantized::{QMatMul, QTensor};
use candle_core::{Device, Module, Result, Tensor};

pub(crate) enum Matrix {
    #[cfg(target_arch = "x86_64")]
    Tiled(x86::Tiled),
    Candle {
        weights: QMatMul,
        columns: usize,
    },
}

impl Matrix {
    pub(crate) fn new(weights: QTensor) -> Result<Self> {
        #[cfg(target_arch = "x86_64")]
        if let Some(tiled) = x86::Tiled::new(&weights)? {
            return Ok(Self::Tiled(tiled));
        }
        Ok(Self::Candle {
            columns: weights.shape().dims2()?.1,
            weights: QMatMul::from_qtensor(weights)?,
        })
    }

    /// One output vector for each input vector. Both are laid end to end.
    pub(crate) fn apply(&self, inputs: &[f32]) -> Result<Vec<f32>> {
        match self {
            #[cfg(target_arch = "x86_64")]
            Self::Tiled(tiled) => Ok(tiled.apply(inputs)),
            Self::Candle { weights, columns } => {
                let inputs =
                    Tensor::from_slice(inputs, (inputs.len() / columns, *columns), &Device::Cpu)?;
                weights.forward(&inputs)?.flatten_all()?.to_vec1()
            }
        }
    }

    /// A token's embedding.
    pub(crate) fn row(&self, row: u32) -> Result<Vec<f32>> {
        match self {
            #[cfg(target_arch = "x86_64")]
            Self::Tiled(tiled) => Ok(tiled.row(row as usize)),
            Self::Candle { weights, .. } => {
                weights.embedding(&Tensor::new(&[row], &Device::Cpu)?)?.flatten_all()?.to_vec1()
            }
        }
    }
}

/// 32 values as bytes, with one scale.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Block {
    pub(crate) values: [i8; Block::LENGTH],
    pub(crate) scale: f32,
}

impl Block {
    pub(crate) const LENGTH: usize = 32;

    /// The blocks of `values`, whose length is a multiple of [`Self::LENGTH`].
    pub(crate) fn all(values: &[f32]) -> impl Iterator<Item = Self> {
        // Adding 1.5 × 2²³ leaves the rounded integer in the low bits, in a way that vectorises.
        const ROUND: f32 = 12_582_912.0;
        values.as_chunks::<{ Self::LENGTH }>().0.iter().map(|values| {
            let largest =
                f32::from_bits(values.iter().map(|value| value.abs().to_bits()).max().unwrap_or(0));
            let inverse = if largest > 1e-30 { 127.0 / largest } else { 0.0 };
            Self {
                values: values.map(|value| (value * inverse + ROUND).to_bits() as i8),
                scale: largest / 127.0,
            }
        })
    }
}
