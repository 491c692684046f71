//! Attention over the tokens so far, whose keys and values are kept as bytes to save memory.

use candle_core::{Device, Result, Tensor};
use rayon::prelude::*;

use crate::matrix::Block;

/// From this many queries on, it pays to unpack the cache and multiply whole matrices.
const BATCH: usize = 12;
const LANES: usize = 8;

/// The keys and values of one layer, a pair for each head that has its own.
#[derive(Clone)]
pub(crate) struct Memory {
    heads: Vec<[Vec<Block>; 2]>,
    head_size: usize,
}

impl Memory {
    pub(crate) fn new(heads: usize, head_size: usize) -> Self {
        Self { heads: vec![Default::default(); heads], head_size }
    }

    pub(crate) fn truncate(&mut self, tokens: usize) {
        self.heads
            .iter_mut()
            .flatten()
            .for_each(|blocks| blocks.truncate(tokens * self.head_size / Block::LENGTH));
    }

    /// Adds some tokens, and gives what each of their queries finds among the tokens up to its own.
    pub(crate) fn attend(
        &mut self,
        queries: &[f32],
        keys: &[f32],
        values: &[f32],
    ) -> Result<Vec<f32>> {
        let (size, own_heads) = (self.head_size, self.heads.len());
        for (at, new) in keys.chunks(size).zip(values.chunks(size)).enumerate() {
            for (blocks, new) in self.heads[at % own_heads].iter_mut().zip(<[_; 2]>::from(new)) {
                // Doubling would waste hundreds of megabytes over all heads.
                blocks.reserve_exact(if blocks.len() == blocks.capacity() { 512 } else { 0 });
                blocks.extend(Block::all(new));
            }
        }
        let count = keys.len() / size / own_heads;
        let heads = queries.len() / size / count;
        let of_head = |head: usize| {
            let [keys, values] = &self.heads[head / (heads / own_heads)];
            let scale = (size as f32).sqrt().recip();
            let queries: Vec<f32> = queries
                .chunks(size)
                .skip(head)
                .step_by(heads)
                .flatten()
                .map(|q| q * scale)
                .collect();
            if count < BATCH {
                Ok(one_by_one(&queries, keys, values, size))
            } else {
                together(&queries, keys, values, size)
            }
        };
        let found: Vec<Vec<f32>> =
            (0..heads).into_par_iter().map(of_head).collect::<Result<_>>()?;
        Ok((0..count)
            .flat_map(|token| found.iter().flat_map(move |head| &head[token * size..][..size]))
            .copied()
            .collect())
    }
}

fn one_by_one(queries: &[f32], keys: &[Block], values: &[Block], size: usize) -> Vec<f32> {
    let (count, blocks) = (queries.len() / size, size / Block::LENGTH);
    let mut found = vec![0.0; queries.len()];
    for (at, (query, found)) in queries.chunks(size).zip(found.chunks_mut(size)).enumerate() {
        let seen = keys.len() / blocks - (count - 1 - at);
        let query = query.as_chunks::<{ Block::LENGTH }>().0;
        let score = |key: &[Block]| key.iter().zip(query).map(|(key, query)| dot(key, query)).sum();
        let mut weights: Vec<f32> = keys.chunks(blocks).take(seen).map(score).collect();
        softmax(&mut weights);
        for (value, weight) in values.chunks(blocks).zip(weights) {
            for (found, block) in found.as_chunks_mut::<{ Block::LENGTH }>().0.iter_mut().zip(value)
            {
                let factor = weight * block.scale;
                found
                    .iter_mut()
                    .zip(block.values)
                    .for_each(|(sum, value)| *sum += factor * f32::from(value));
            }
        }
    }
    found
}

fn together(queries: &[f32], keys: &[Block], values: &[Block], size: usize) -> Result<Vec<f32>> {
    let (count, seen) = (queries.len() / size, keys.len() * Block::LENGTH / size);
    let unpack = |blocks: &[Block]| {
        let unpacked: Vec<[f32; Block::LENGTH]> =
            blocks.iter().map(|block| block.values.map(|v| f32::from(v) * block.scale)).collect();
        Tensor::from_vec(unpacked.into_flattened(), (seen, size), &Device::Cpu)
    };
    let queries = Tensor::from_slice(queries, (count, size), &Device::Cpu)?;
    let mut weights: Vec<f32> = queries.matmul(&unpack(keys)?.t()?)?.flatten_all()?.to_vec1()?;
    for (at, row) in weights.chunks_mut(seen).enumerate() {
        let (past, future) = row.split_at_mut(seen - (count - 1 - at));
        softmax(past);
        future.fill(0.0);
    }
    Tensor::from_vec(weights, (count, seen), &Device::Cpu)?
        .matmul(&unpack(values)?)?
        .flatten_all()?
        .to_vec1()
}

/// Separate lanes let the compiler use vector instructions for a sum of floats.
fn dot(block: &Block, query: &[f32; Block::LENGTH]) -> f32 {
    let mut lanes = [0.0; LANES];
    for (values, query) in
        block.values.as_chunks::<LANES>().0.iter().zip(query.as_chunks::<LANES>().0)
    {
        (0..LANES).for_each(|lane| lanes[lane] += f32::from(values[lane]) * query[lane]);
    }
    lanes.iter().sum::<f32>() * block.scale
}

fn softmax(scores: &mut [f32]) {
    let highest = scores.iter().copied().fold(f32::MIN, f32::max);
    // Numbers so small that they count for nothing would be slow to compute with.
    scores.iter_mut().for_each(|score| {
        *score = if *score - highest < -30.0 { 0.0 } else { (*score - highest).exp() }
    });
    let inverse = scores.iter().sum::<f32>().recip();
    scores.iter_mut().for_each(|score| *score *= inverse);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_batch_finds_what_its_tokens_find_one_at_a_time() {
        let mut dice = fastrand::Rng::with_seed(5);
        let (count, size) = (BATCH + 1, 64);
        let [queries, keys, values] = [4, 2, 2]
            .map(|heads| Vec::from_iter((0..count * heads * size).map(|_| dice.f32() * 4.0 - 2.0)));
        let batch = Memory::new(2, size).attend(&queries, &keys, &values).unwrap();

        let mut memory = Memory::new(2, size);
        let tokens =
            queries.chunks(4 * size).zip(keys.chunks(2 * size)).zip(values.chunks(2 * size));
        let single: Vec<f32> = tokens
            .flat_map(|((query, key), value)| memory.attend(query, key, value).unwrap())
            .collect();
        assert!(
            batch.len() == single.len()
                && batch.iter().zip(&single).all(|(a, b)| (a - b).abs() < 1e-4)
        );
        // The first token can see only itself.
        assert!(
            batch[..size].iter().zip(&values).all(|(found, value)| (found - value).abs() < 0.01)
        );
    }
}
