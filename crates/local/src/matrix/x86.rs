//! Q8_0 products with AVX2 or AVX-512, chosen when the program runs.

use std::arch::x86_64::*;

use bytemuck::{Pod, Zeroable, cast, cast_slice, pod_read_unaligned};
use candle_core::Result;
use candle_core::quantized::{GgmlDType, QTensor};
use half::f16;
use rayon::prelude::*;

use super::Block;

/// How many rows a tile has: one for each 32-bit lane of the widest register.
const ROWS: usize = 16;
/// A GGUF block is a half-precision scale and then its values.
const GGUF_BLOCK: usize = 2 + Block::LENGTH;

/// One block of each of sixteen rows. Four values of a row sit side by side, so that one instruction
/// multiplies four inputs into all the rows, and no sum has to cross lanes.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Tile {
    values: [[[i8; 4]; ROWS]; Block::LENGTH / 4],
    scales: [u16; ROWS],
}

/// An input block, with the sum that the AVX-512 kernel corrects by.
struct Input {
    quads: [i32; Block::LENGTH / 4],
    scale: f32,
    sum: i32,
}

#[derive(Debug, Clone, Copy)]
enum Kernel {
    Avx2,
    Avx512,
}

impl Kernel {
    /// The only source of a `Kernel`. The best comes first.
    fn available() -> impl Iterator<Item = Self> {
        let avx2 = is_x86_feature_detected!("avx2")
            && is_x86_feature_detected!("fma")
            && is_x86_feature_detected!("f16c");
        let avx512 = is_x86_feature_detected!("avx512f") && is_x86_feature_detected!("avx512vnni");
        [avx512.then_some(Self::Avx512), avx2.then_some(Self::Avx2)].into_iter().flatten()
    }

    /// The products of one strip of tiles with `N` inputs.
    #[expect(unsafe_code, reason = "calling a function that needs CPU features")]
    fn strip<const N: usize>(self, tiles: &[Tile], inputs: &[Input]) -> [[f32; ROWS]; N] {
        // SAFETY: `available` has seen that this CPU has the features that the kernel enables.
        unsafe {
            match self {
                Self::Avx2 => avx2(tiles, inputs),
                Self::Avx512 => avx512(tiles, inputs),
            }
        }
    }
}

pub(crate) struct Tiled {
    /// Strip by strip: all the tiles of sixteen rows, then those of the next sixteen.
    tiles: Vec<Tile>,
    blocks: usize,
    kernel: Kernel,
}

impl Tiled {
    /// `None` for another quantisation or shape, or an older CPU.
    pub(super) fn new(weights: &QTensor) -> Result<Option<Self>> {
        let (rows, columns) = weights.shape().dims2()?;
        let fits =
            weights.dtype() == GgmlDType::Q8_0 && rows % ROWS == 0 && columns % Block::LENGTH == 0;
        let Some(kernel) = Kernel::available().next().filter(|_| fits) else { return Ok(None) };
        let (data, blocks) = (weights.data()?, columns / Block::LENGTH);
        let gguf = data.as_chunks::<GGUF_BLOCK>().0;
        let tile = |at: usize| {
            let mut tile = Tile::zeroed();
            for row in 0..ROWS {
                let (scale, values) =
                    gguf[(at / blocks * ROWS + row) * blocks + at % blocks].split_at(2);
                tile.scales[row] = pod_read_unaligned(scale);
                tile.values
                    .iter_mut()
                    .zip(cast_slice(values))
                    .for_each(|(quads, quad)| quads[row] = *quad);
            }
            tile
        };
        Ok(Some(Self {
            tiles: (0..rows / ROWS * blocks).into_par_iter().map(tile).collect(),
            blocks,
            kernel,
        }))
    }

    pub(super) fn apply(&self, inputs: &[f32]) -> Vec<f32> {
        let input = |Block { values, scale }| Input {
            quads: cast(values),
            scale,
            sum: values.iter().map(|&v| i32::from(v)).sum(),
        };
        let inputs: Vec<Input> = Block::all(inputs).map(input).collect();
        let (count, strips) = (inputs.len() / self.blocks, self.tiles.len() / self.blocks);

        // A strip stays in the cache while every input passes it.
        let mut by_strip = vec![[0.0; ROWS]; strips * count];
        by_strip
            .par_chunks_mut(count)
            .zip(self.tiles.par_chunks(self.blocks))
            .with_min_len(4)
            .for_each(|(outputs, tiles)| {
                let mut done = 0;
                while done < count {
                    let (outputs, inputs) = (&mut outputs[done..], &inputs[done * self.blocks..]);
                    done += match (self.kernel, outputs.len()) {
                        (Kernel::Avx512, 8..) => self.fill::<8>(outputs, tiles, inputs),
                        (_, 4..) => self.fill::<4>(outputs, tiles, inputs),
                        (_, 2..) => self.fill::<2>(outputs, tiles, inputs),
                        _ => self.fill::<1>(outputs, tiles, inputs),
                    };
                }
            });
        let mut outputs = Vec::with_capacity(by_strip.len() * ROWS);
        for input in 0..count {
            by_strip[input..]
                .iter()
                .step_by(count)
                .for_each(|rows| outputs.extend_from_slice(rows));
        }
        outputs
    }

    fn fill<const N: usize>(
        &self,
        outputs: &mut [[f32; ROWS]],
        tiles: &[Tile],
        inputs: &[Input],
    ) -> usize {
        outputs[..N].copy_from_slice(&self.kernel.strip::<N>(tiles, inputs));
        N
    }

    pub(super) fn row(&self, row: usize) -> Vec<f32> {
        let values = |tile: &Tile| {
            let scale = f16::from_bits(tile.scales[row % ROWS]).to_f32();
            tile.values.map(|quads| quads[row % ROWS].map(|value| f32::from(value) * scale))
        };
        self.tiles
            .chunks(self.blocks)
            .nth(row / ROWS)
            .into_iter()
            .flatten()
            .flat_map(values)
            .flatten()
            .collect()
    }
}

#[target_feature(enable = "avx512f,avx512vnni")]
fn avx512<const N: usize>(tiles: &[Tile], inputs: &[Input]) -> [[f32; ROWS]; N] {
    let inputs: [&[Input]; N] = std::array::from_fn(|n| &inputs[n * tiles.len()..][..tiles.len()]);
    let mut totals = [_mm512_setzero_ps(); N];
    for (at, tile) in tiles.iter().enumerate() {
        // The instruction wants unsigned weights. So each gets 128 more, which the sums start without.
        let mut sums = [_mm512_setzero_si512(); N];
        for n in 0..N {
            sums[n] = _mm512_set1_epi32(inputs[n][at].sum * -128);
        }
        for (quad, weights) in tile.values.iter().enumerate() {
            let weights = _mm512_xor_si512(cast(*weights), _mm512_set1_epi8(i8::MIN));
            for n in 0..N {
                sums[n] = _mm512_dpbusd_epi32(
                    sums[n],
                    weights,
                    _mm512_set1_epi32(inputs[n][at].quads[quad]),
                );
            }
        }
        let scales = _mm512_cvtph_ps(cast(tile.scales));
        for n in 0..N {
            let scales = _mm512_mul_ps(scales, _mm512_set1_ps(inputs[n][at].scale));
            totals[n] = _mm512_fmadd_ps(_mm512_cvtepi32_ps(sums[n]), scales, totals[n]);
        }
    }
    totals.map(cast)
}

#[target_feature(enable = "avx2,fma,f16c")]
fn avx2<const N: usize>(tiles: &[Tile], inputs: &[Input]) -> [[f32; ROWS]; N] {
    let inputs: [&[Input]; N] = std::array::from_fn(|n| &inputs[n * tiles.len()..][..tiles.len()]);
    let mut halves = [[_mm256_setzero_ps(); N]; 2];
    for (at, tile) in tiles.iter().enumerate() {
        for (half, totals) in halves.iter_mut().enumerate() {
            let mut sums = [_mm256_setzero_si256(); N];
            for (quad, weights) in tile.values.iter().enumerate() {
                // The instruction wants unsigned weights, so their signs move to the inputs.
                let weights = cast::<_, [__m256i; 2]>(*weights)[half];
                let sizes = _mm256_abs_epi8(weights);
                for n in 0..N {
                    let signed =
                        _mm256_sign_epi8(_mm256_set1_epi32(inputs[n][at].quads[quad]), weights);
                    let products = _mm256_madd_epi16(
                        _mm256_maddubs_epi16(sizes, signed),
                        _mm256_set1_epi16(1),
                    );
                    sums[n] = _mm256_add_epi32(sums[n], products);
                }
            }
            let scales = _mm256_cvtph_ps(cast::<_, [__m128i; 2]>(tile.scales)[half]);
            for n in 0..N {
                let scales = _mm256_mul_ps(scales, _mm256_set1_ps(inputs[n][at].scale));
                totals[n] = _mm256_fmadd_ps(_mm256_cvtepi32_ps(sums[n]), scales, totals[n]);
            }
        }
    }
    std::array::from_fn(|n| cast([halves[0][n], halves[1][n]]))
}

#[cfg(test)]
mod tests {
    use candle_core::{Device, Tensor};

    use super::*;

    #[test]
    fn every_kernel_of_this_cpu_agrees_with_plain_arithmetic() {
        let mut dice = fastrand::Rng::with_seed(5);
        let mut random = |length| Vec::from_iter((0..length).map(|_| dice.f32() * 2.0 - 1.0));
        let (rows, columns, count) = (48, 96, 15);
        let weights =
            Tensor::from_vec(random(rows * columns), (rows, columns), &Device::Cpu).unwrap();
        let weights = QTensor::quantize(&weights, GgmlDType::Q8_0).unwrap();
        let plain: Vec<Vec<f32>> = weights.dequantize(&Device::Cpu).unwrap().to_vec2().unwrap();
        let inputs = random(count * columns);

        for kernel in Kernel::available() {
            let tiled = Tiled { kernel, ..Tiled::new(&weights).unwrap().unwrap() };
            assert_eq!(tiled.row(21), plain[21]);
            for (at, output) in tiled.apply(&inputs).into_iter().enumerate() {
                let exact: f32 = plain[at % rows]
                    .iter()
                    .zip(&inputs[at / rows * columns..])
                    .map(|(w, x)| w * x)
                    .sum();
                assert!(
                    (output - exact).abs() < 0.06,
                    "{kernel:?} at {at}: {output} is not {exact}"
                );
            }
        }
    }
}
