//! The AVX2 kernels, and the only unsafe code of the crate.

#![allow(unsafe_code, reason = "instructions detected at run time have no safe entry")]

use std::arch::x86_64::*;
use std::mem::transmute;

use super::Lanes;
use super::tile::{Block, DEPTH, Inputs};

/// How far ahead weights are fetched. They are read once a step and outgrow every cache.
const PREFETCH_BYTES: usize = 4096;

/// Proof that this CPU has AVX2.
#[derive(Clone, Copy, Debug)]
pub struct Avx2(());

impl Avx2 {
    pub fn detect() -> Option<Avx2> {
        is_x86_feature_detected!("avx2").then_some(Avx2(()))
    }

    #[inline(always)]
    pub(super) fn vectorize<T>(self, work: impl FnOnce() -> T) -> T {
        // SAFETY: `self` exists only where AVX2 was detected.
        unsafe { vectorize(work) }
    }

    #[inline(always)]
    pub(super) fn multiply_tile<const ROWS: usize>(
        self,
        panel: &[Block],
        rows: [&[Inputs]; ROWS],
    ) -> [Lanes; ROWS] {
        // SAFETY: `self` exists only where AVX2 was detected.
        unsafe { multiply_tile(panel, rows) }
    }

    #[inline(always)]
    pub(super) fn add_scaled<const SUMS: usize>(
        self,
        sums: &mut [Lanes; SUMS],
        factors: [&[f32]; SUMS],
        vectors: &[Lanes],
    ) {
        // SAFETY: `self` exists only where AVX2 was detected.
        unsafe { add_scaled(sums, factors, vectors) }
    }
}

#[target_feature(enable = "avx2")]
fn vectorize<T>(work: impl FnOnce() -> T) -> T {
    work()
}

#[target_feature(enable = "avx2")]
fn multiply_tile<const ROWS: usize>(panel: &[Block], rows: [&[Inputs]; ROWS]) -> [Lanes; ROWS] {
    let mut totals = [[_mm256_setzero_ps(); 2]; ROWS];
    for (index, block) in panel.iter().enumerate() {
        // Looked up here, to keep bounds checks out of the inner loop.
        let rows: [&Inputs; ROWS] = std::array::from_fn(|row| &rows[row][index]);
        let mut sums = [[_mm256_setzero_si256(); 2]; ROWS];
        for pair in 0..DEPTH / 2 {
            let weights = &block.weights[pair];
            _mm_prefetch::<_MM_HINT_T0>(weights.as_ptr().cast::<i8>().wrapping_add(PREFETCH_BYTES));
            // SAFETY: plain numbers of the same size, for which every bit pattern is valid.
            let [low, high] = unsafe { transmute::<[[i8; 2]; 16], [__m128i; 2]>(*weights) };
            let (low, high) = (_mm256_cvtepi8_epi16(low), _mm256_cvtepi8_epi16(high));
            for (sum, row) in sums.iter_mut().zip(rows) {
                let inputs = row.as_chunks::<2>().0[pair];
                // SAFETY: as above.
                let inputs = _mm256_set1_epi32(unsafe { transmute::<[i16; 2], i32>(inputs) });
                sum[0] = _mm256_add_epi32(sum[0], _mm256_madd_epi16(low, inputs));
                sum[1] = _mm256_add_epi32(sum[1], _mm256_madd_epi16(high, inputs));
            }
        }
        let scales = to_registers(block.scales);
        for (total, sum) in totals.iter_mut().zip(sums) {
            for half in 0..2 {
                let scaled = _mm256_mul_ps(_mm256_cvtepi32_ps(sum[half]), scales[half]);
                total[half] = _mm256_add_ps(total[half], scaled);
            }
        }
    }
    totals.map(from_registers)
}

#[target_feature(enable = "avx2")]
fn add_scaled<const SUMS: usize>(
    sums: &mut [Lanes; SUMS],
    factors: [&[f32]; SUMS],
    vectors: &[Lanes],
) {
    // Checked once, so that the loop needs no checks.
    for factors in factors {
        assert!(factors.len() >= vectors.len());
    }
    let mut registers = [[_mm256_setzero_ps(); 2]; SUMS];
    for (registers, sum) in registers.iter_mut().zip(&*sums) {
        *registers = to_registers(*sum);
    }
    for (index, vector) in vectors.iter().enumerate() {
        let [low, high] = to_registers(*vector);
        for (sum, factors) in registers.iter_mut().zip(factors) {
            let factor = _mm256_set1_ps(factors[index]);
            sum[0] = _mm256_add_ps(sum[0], _mm256_mul_ps(factor, low));
            sum[1] = _mm256_add_ps(sum[1], _mm256_mul_ps(factor, high));
        }
    }
    for (sum, registers) in sums.iter_mut().zip(registers) {
        *sum = from_registers(registers);
    }
}

#[inline(always)]
fn to_registers(lanes: Lanes) -> [__m256; 2] {
    // SAFETY: both are sixteen floats.
    unsafe { transmute(lanes) }
}

#[inline(always)]
fn from_registers(registers: [__m256; 2]) -> Lanes {
    // SAFETY: both are sixteen floats.
    unsafe { transmute(registers) }
}
