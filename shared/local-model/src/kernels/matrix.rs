//! A weight matrix in 8 bits, and its product with a batch of rows on all cores.

use rayon::prelude::*;

use super::tile::{Block, DEPTH, Inputs};
use super::{Cpu, LANES, ROUNDER};

/// As many rows as have their sums fit in AVX2's registers.
const TILE_ROWS: usize = 4;

pub struct Matrix {
    inputs: usize,
    outputs: usize,
    /// Panel after panel, padded with zeros in both directions.
    blocks: Vec<Block>,
}

/// One row of inputs in 16 bits.
struct QuantizedRow {
    values: Vec<Inputs>,
    scale: f32,
}

impl Matrix {
    /// `weights` has a row of `inputs` values for each output.
    pub fn quantize(weights: &[f32], inputs: usize) -> Matrix {
        let outputs = weights.len() / inputs;
        let panel_length = inputs.div_ceil(DEPTH);
        let mut blocks = vec![Block::ZERO; outputs.div_ceil(LANES) * panel_length];
        blocks.par_chunks_mut(panel_length).zip(weights.par_chunks(LANES * inputs)).for_each(
            |(panel, rows)| {
                for (lane, row) in rows.chunks(inputs).enumerate() {
                    for (block, values) in panel.iter_mut().zip(row.chunks(DEPTH)) {
                        let mut levels = [0; DEPTH];
                        block.scales[lane] = quantize(values, i8::MAX.into(), &mut levels);
                        for (pair, levels) in block.weights.iter_mut().zip(levels.chunks(2)) {
                            pair[lane] = [levels[0] as i8, levels[1] as i8];
                        }
                    }
                }
            },
        );
        Matrix { inputs, outputs, blocks }
    }

    /// The weights of one output.
    pub fn row(&self, output: usize) -> impl Iterator<Item = f32> {
        let lane = output % LANES;
        let panel = &self.blocks[output / LANES * self.panel_length()..][..self.panel_length()];
        let weights = panel.iter().flat_map(move |block| {
            let levels = block.weights.iter().flat_map(move |pair| pair[lane]);
            levels.map(move |level| f32::from(level) * block.scales[lane])
        });
        weights.take(self.inputs)
    }

    /// Gives a row of outputs for each row of inputs.
    pub fn multiply(&self, cpu: Cpu, rows: &[f32]) -> Vec<f32> {
        if rows.is_empty() {
            return Vec::new();
        }
        let rows: Vec<QuantizedRow> = rows
            .par_chunks(self.inputs)
            .with_min_len(super::rowwise::ROWS_PER_TASK)
            .map(|row| QuantizedRow::new(cpu, row))
            .collect();
        let mut product = vec![0.0; rows.len() * self.outputs];
        // Threads divide the weights, not the rows, so that each weight leaves memory once.
        cells_by_panel(&mut product, self.outputs)
            .par_chunks_mut(rows.len())
            .zip(self.blocks.par_chunks(self.panel_length()))
            .for_each(|(cells, panel)| {
                for (rows, cells) in rows.chunks(TILE_ROWS).zip(cells.chunks_mut(TILE_ROWS)) {
                    match rows.len() {
                        1 => fill_tile::<1>(cpu, panel, rows, cells),
                        2 => fill_tile::<2>(cpu, panel, rows, cells),
                        3 => fill_tile::<3>(cpu, panel, rows, cells),
                        _ => fill_tile::<TILE_ROWS>(cpu, panel, rows, cells),
                    }
                }
            });
        product
    }

    fn panel_length(&self) -> usize {
        self.inputs.div_ceil(DEPTH)
    }
}

impl QuantizedRow {
    fn new(cpu: Cpu, row: &[f32]) -> QuantizedRow {
        let mut values = vec![[0; DEPTH]; row.len().div_ceil(DEPTH)];
        let scale = cpu.vectorize(
            #[inline(always)]
            || quantize(row, i16::MAX, values.as_flattened_mut()),
        );
        QuantizedRow { values, scale }
    }
}

/// Rounds `values` to `levels` within `±top`, and returns the size of one level.
#[inline(always)]
fn quantize(values: &[f32], top: i16, levels: &mut [i16]) -> f32 {
    // Magnitudes are ordered as their bits are, and an integer maximum vectorises.
    let largest = values.iter().fold(0, |largest, value| value.abs().to_bits().max(largest));
    let largest = f32::from_bits(largest);
    let factor = f32::from(top) / largest;
    if factor.is_finite() {
        for (level, value) in levels.iter_mut().zip(values) {
            *level = (value * factor + ROUNDER).to_bits() as i16;
        }
    }
    largest / f32::from(top)
}

/// Cuts `product` into the pieces that each panel writes: all rows of one panel, then the next's.
fn cells_by_panel(product: &mut [f32], outputs: usize) -> Vec<&mut [f32]> {
    let mut rows: Vec<_> = product.chunks_mut(outputs).map(|row| row.chunks_mut(LANES)).collect();
    let panels = outputs.div_ceil(LANES);
    let mut cells = Vec::with_capacity(panels * rows.len());
    for _ in 0..panels {
        cells.extend(rows.iter_mut().filter_map(Iterator::next));
    }
    cells
}

#[inline(always)]
fn fill_tile<const ROWS: usize>(
    cpu: Cpu,
    panel: &[Block],
    rows: &[QuantizedRow],
    cells: &mut [&mut [f32]],
) {
    let totals = cpu.multiply_tile::<ROWS>(panel, std::array::from_fn(|row| &*rows[row].values));
    for ((cell, row), totals) in cells.iter_mut().zip(rows).zip(totals) {
        let outputs = totals.map(|total| total * row.scale);
        // All but a ragged last panel take the copy of fixed length, which needs no call.
        match cell.first_chunk_mut() {
            Some(whole) => *whole = outputs,
            None => cell.copy_from_slice(&outputs[..cell.len()]),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::{assert_close, noise};
    use super::*;

    /// Inputs, outputs and rows: whole and ragged blocks, panels and tiles.
    const SHAPES: [(usize, usize, usize); 5] =
        [(1, 1, 1), (64, 16, 4), (70, 19, 6), (200, 33, 7), (576, 48, 9)];

    #[test]
    fn weights_are_kept_to_half_a_level() {
        for (inputs, outputs, _) in SHAPES {
            let weights = noise(1, inputs * outputs);
            let matrix = Matrix::quantize(&weights, inputs);
            let kept: Vec<f32> = (0..outputs).flat_map(|output| matrix.row(output)).collect();
            assert_close(&kept, &weights, 0.501 / 127.0);
        }
    }

    #[test]
    fn products_match_scalar_arithmetic() {
        for (inputs, outputs, count) in SHAPES {
            let matrix = Matrix::quantize(&noise(1, inputs * outputs), inputs);
            let rows = noise(2, inputs * count);
            let mut expected = Vec::new();
            for row in rows.chunks(inputs) {
                for output in 0..outputs {
                    expected.push(matrix.row(output).zip(row).map(|(w, x)| w * x).sum());
                }
            }
            assert_close(&matrix.multiply(Cpu::detect(), &rows), &expected, 1e-3);
        }
    }

    #[test]
    fn a_row_has_the_same_bits_in_any_batch_on_any_cpu() {
        for (inputs, outputs, count) in SHAPES {
            let matrix = Matrix::quantize(&noise(1, inputs * outputs), inputs);
            let rows = noise(2, inputs * count);
            let alone = rows.chunks(inputs).flat_map(|row| matrix.multiply(Cpu::Baseline, row));
            assert_eq!(matrix.multiply(Cpu::detect(), &rows), alone.collect::<Vec<_>>());
        }
    }

    #[test]
    fn extreme_rows_neither_overflow_nor_divide_by_zero() {
        let matrix = Matrix::quantize(&[-1.0; 1024], 1024);
        let rows = [[-1.0; 1024], [1.0; 1024], [0.0; 1024]];
        let product = matrix.multiply(Cpu::detect(), rows.as_flattened());
        assert_close(&product, &[1024.0, -1024.0, 0.0], 0.01);
    }
}
