//! The steps between matrix products, which cost little unless they are left scalar.

use rayon::prelude::*;

use super::{Cpu, LANES, ROUNDER};

/// Fewer rows than this take less time than handing them to another thread.
pub const ROWS_PER_TASK: usize = 8;

/// Scales each row to a root mean square of one, then by `gains`.
pub fn rms_norm(cpu: Cpu, rows: &[f32], gains: &[f32], epsilon: f32) -> Vec<f32> {
    map_rows(
        cpu,
        rows,
        gains.len(),
        gains.len(),
        #[inline(always)]
        |row, normed| {
            let mean_square = sum_by(row, |value| value * value) / row.len() as f32;
            let scale = (mean_square + epsilon).sqrt().recip();
            for ((normed, value), gain) in normed.iter_mut().zip(row).zip(gains) {
                *normed = value * scale * gain;
            }
        },
    )
}

/// Each row holds `width` gates and then `width` values, and gives `silu(gate) * value`.
pub fn swiglu(cpu: Cpu, rows: &[f32], width: usize) -> Vec<f32> {
    map_rows(
        cpu,
        rows,
        2 * width,
        width,
        #[inline(always)]
        |row, gated| {
            let (gates, values) = row.split_at(width);
            for ((gated, &gate), value) in gated.iter_mut().zip(gates).zip(values) {
                *gated = gate / (1.0 + exp(-gate)) * value;
            }
        },
    )
}

pub fn add(totals: &mut [f32], terms: &[f32]) {
    for (total, term) in totals.iter_mut().zip(terms) {
        *total += term;
    }
}

/// Turns each value in a head's first half, with its partner in the second, by the angle that
/// `turns` gives as sine and cosine.
pub fn rotate(head: &mut [f32], turns: &[(f32, f32)]) {
    let (first, second) = head.split_at_mut(turns.len());
    for ((x, y), (sin, cos)) in first.iter_mut().zip(second).zip(turns) {
        (*x, *y) = (*x * cos - *y * sin, *x * sin + *y * cos);
    }
}

/// Replaces `scores` by the softmax of `scale` times them.
#[inline(always)]
pub(super) fn softmax(scores: &mut [f32], scale: f32) {
    let larger = |a: f32, b: f32| if a > b { a } else { b };
    let largest = fold_lanes(scores, f32::NEG_INFINITY, larger).into_iter().fold(f32::MIN, larger);
    for score in scores.iter_mut() {
        *score = exp((*score - largest) * scale);
    }
    let share = sum_by(scores, |weight| weight).recip();
    for score in scores {
        *score *= share;
    }
}

fn map_rows(
    cpu: Cpu,
    rows: &[f32],
    width: usize,
    mapped_width: usize,
    map: impl Fn(&[f32], &mut [f32]) + Sync,
) -> Vec<f32> {
    let mut mapped = vec![0.0; rows.len() / width * mapped_width];
    rows.par_chunks(width)
        .zip(mapped.par_chunks_mut(mapped_width))
        .with_min_len(ROWS_PER_TASK)
        .for_each(|(row, mapped)| {
            cpu.vectorize(
                #[inline(always)]
                || map(row, mapped),
            )
        });
    mapped
}

#[inline(always)]
fn sum_by(values: &[f32], term: impl Fn(f32) -> f32) -> f32 {
    fold_lanes(values, 0.0, |sum, value| sum + term(value)).iter().sum()
}

/// The compiler may not reorder a fold over floats, so the lanes are spelt out.
#[inline(always)]
fn fold_lanes(values: &[f32], start: f32, fold: impl Fn(f32, f32) -> f32) -> [f32; LANES] {
    let mut lanes = [start; LANES];
    let (chunks, rest) = values.as_chunks::<LANES>();
    for chunk in chunks {
        for lane in 0..LANES {
            lanes[lane] = fold(lanes[lane], chunk[lane]);
        }
    }
    for (lane, &value) in lanes.iter_mut().zip(rest) {
        *lane = fold(*lane, value);
    }
    lanes
}

/// `e^x` as a power of two times a short series, which vectorises where the C library's cannot.
/// The clamp keeps later products clear of subnormal numbers, which are very slow.
#[inline(always)]
fn exp(x: f32) -> f32 {
    use std::f32::consts::{LN_2, LOG2_E};
    let x = x.clamp(-50.0, 50.0);
    let rounded = x * LOG2_E + ROUNDER;
    let r = x - (rounded - ROUNDER) * LN_2;
    let tail = 1.0 / 6.0 + r * (1.0 / 24.0 + r * (1.0 / 120.0 + r * (1.0 / 720.0)));
    let series = 1.0 + r * (1.0 + r * (0.5 + r * tail));
    series * f32::from_bits(rounded.to_bits().wrapping_add(127) << 23)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exp_matches_the_standard_library() {
        for step in -5000..=5000 {
            let x = step as f32 / 100.0;
            assert!((exp(x) / x.exp() - 1.0).abs() < 1e-5, "at {x}");
        }
    }

    #[test]
    fn swiglu_saturates_at_huge_gates() {
        let gated = swiglu(Cpu::detect(), &[-1e4, 0.0, 1e4, 2.0, 2.0, 2.0], 3);
        super::super::assert_close(&gated, &[0.0, 0.0, 2e4], 1e-6);
    }
}
