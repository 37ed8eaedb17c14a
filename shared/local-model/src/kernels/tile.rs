//! The unit of matrix multiplication: 8-bit weights times 16-bit inputs.
//!
//! Without dot-product instructions, 16-bit inputs multiply as fast as 8-bit ones do, and their
//! range leaves room for the outliers that small models have in their activations.

use super::{LANES, Lanes};

/// How many consecutive inputs' weights share a scale.
pub const DEPTH: usize = 64;

// A block's integer sum must be exact.
const _: () = assert!(DEPTH * (i8::MAX as usize) * (i16::MAX as usize) <= i32::MAX as usize);

pub type Inputs = [i16; DEPTH];

/// The weights from `DEPTH` inputs to `LANES` outputs. A panel is the run of blocks that covers
/// all inputs of those outputs.
#[derive(Clone)]
#[repr(C, align(64))]
pub struct Block {
    /// Indexed by pair of inputs, output, and input within the pair. Each output keeps to its own
    /// vector lane, so no sum ever has to cross lanes.
    pub weights: [[[i8; 2]; LANES]; DEPTH / 2],
    pub scales: Lanes,
}

impl Block {
    pub const ZERO: Block = Block { weights: [[[0; 2]; LANES]; DEPTH / 2], scales: [0.0; LANES] };
}

/// Multiplies a few rows of inputs by one panel, in plain Rust.
pub fn multiply<const ROWS: usize>(panel: &[Block], rows: [&[Inputs]; ROWS]) -> [Lanes; ROWS] {
    rows.map(|row| {
        let mut totals = [0.0; LANES];
        for (block, inputs) in panel.iter().zip(row) {
            let sums = block_sums(block, inputs);
            for lane in 0..LANES {
                totals[lane] += sums[lane] as f32 * block.scales[lane];
            }
        }
        totals
    })
}

#[inline(always)]
fn block_sums(block: &Block, inputs: &Inputs) -> [i32; LANES] {
    let mut sums = [0; LANES];
    for (weights, &[x, y]) in block.weights.iter().zip(inputs.as_chunks().0) {
        for lane in 0..LANES {
            let [a, b] = weights[lane];
            sums[lane] += i32::from(a) * i32::from(x) + i32::from(b) * i32::from(y);
        }
    }
    sums
}
