//! The arithmetic.
//!
//! Every kernel treats each row alone, adds in a fixed order and never fuses a multiplication
//! with an addition. So a row's result has the same bits in any batch, with any number of threads
//! and with any instruction set.

pub mod attention;
#[cfg(target_arch = "x86_64")]
mod avx2;
mod cpu;
mod matrix;
pub mod rowwise;
mod tile;

pub use cpu::Cpu;
pub use matrix::Matrix;

/// How many values the kernels handle side by side: two AVX2 registers, or four of NEON.
pub const LANES: usize = 16;

pub type Lanes = [f32; LANES];

/// Adding this to a small float leaves the nearest integer in the low bits of the sum. Unlike
/// `round` and `as`, that vectorises on every target.
const ROUNDER: f32 = 12_582_912.0;

#[cfg(test)]
pub fn noise(seed: u64, count: usize) -> Vec<f32> {
    use rand::{RngExt, SeedableRng};
    let mut rng = rand_chacha::ChaCha8Rng::seed_from_u64(seed);
    (0..count).map(|_| rng.random_range(-1.0..1.0)).collect()
}

#[cfg(test)]
#[track_caller]
pub fn assert_close(actual: &[f32], expected: &[f32], tolerance: f32) {
    assert_eq!(actual.len(), expected.len());
    for (index, (a, e)) in actual.iter().zip(expected).enumerate() {
        assert!((a - e).abs() <= tolerance, "at {index}: {a}, not {e}");
    }
}
