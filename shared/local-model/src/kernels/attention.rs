//! Attention over keys and values that are stored in pages of `LANES` tokens.
//!
//! One head's part of a page is its keys and then its values, `head_size` vectors each. A vector of
//! keys holds one dimension of every token; a vector of values holds `LANES` dimensions of one
//! token. Both products then scale whole vectors and add them up.

use super::rowwise::softmax;
use super::{Cpu, LANES, Lanes};

/// How many queries share one pass over the keys and values.
const QUERIES_PER_PASS: usize = 4;

/// Writes the key and value of the page's token number `slot`.
pub fn store(page: &mut [Lanes], slot: usize, key: &[f32], value: &[f32]) {
    let (keys, values) = page.split_at_mut(key.len());
    for (tokens, &component) in keys.iter_mut().zip(key) {
        tokens[slot] = component;
    }
    for (tokens, chunk) in values.chunks_mut(LANES).zip(value.as_chunks().0) {
        tokens[slot] = *chunk;
    }
}

/// Lets each of `queries` attend to the first `visible` tokens of `pages`.
pub fn attend(cpu: Cpu, queries: &[f32], pages: &[&[Lanes]], visible: usize, mixed: &mut [f32]) {
    let pages = &pages[..visible.div_ceil(LANES)];
    let head_size = pages[0].len() / 2;
    let pass = QUERIES_PER_PASS * head_size;
    for (queries, mixed) in queries.chunks(pass).zip(mixed.chunks_mut(pass)) {
        match queries.len() / head_size {
            1 => attend_together::<1>(cpu, queries, pages, visible, mixed),
            2 => attend_together::<2>(cpu, queries, pages, visible, mixed),
            3 => attend_together::<3>(cpu, queries, pages, visible, mixed),
            _ => attend_together::<QUERIES_PER_PASS>(cpu, queries, pages, visible, mixed),
        }
    }
}

fn attend_together<const QUERIES: usize>(
    cpu: Cpu,
    queries: &[f32],
    pages: &[&[Lanes]],
    visible: usize,
    mixed: &mut [f32],
) {
    let head_size = queries.len() / QUERIES;
    let span = pages.len() * LANES;
    let mut weights = vec![0.0; QUERIES * span];

    for (index, page) in pages.iter().enumerate() {
        let mut scores = [[0.0; LANES]; QUERIES];
        let factors = std::array::from_fn(|query| &queries[query * head_size..]);
        cpu.add_scaled(&mut scores, factors, &page[..head_size]);
        for (query, scores) in scores.iter().enumerate() {
            weights[query * span + index * LANES..][..LANES].copy_from_slice(scores);
        }
    }

    let scale = (head_size as f32).sqrt().recip();
    for weights in weights.chunks_mut(span) {
        cpu.vectorize(
            #[inline(always)]
            || softmax(&mut weights[..visible], scale),
        );
    }

    for start in (0..head_size).step_by(LANES) {
        let mut sums = [[0.0; LANES]; QUERIES];
        for (index, page) in pages.iter().enumerate() {
            let tokens = LANES.min(visible - index * LANES);
            let factors = std::array::from_fn(|query| &weights[query * span + index * LANES..]);
            cpu.add_scaled(&mut sums, factors, &page[head_size + start..][..tokens]);
        }
        for (query, sums) in sums.iter().enumerate() {
            mixed[query * head_size + start..][..LANES].copy_from_slice(sums);
        }
    }
}

/// Adds to each sum all of `vectors`, each times that sum's factor for it, in plain Rust.
#[inline(always)]
pub(super) fn add_scaled<const SUMS: usize>(
    sums: &mut [Lanes; SUMS],
    factors: [&[f32]; SUMS],
    vectors: &[Lanes],
) {
    for (sum, factors) in sums.iter_mut().zip(factors) {
        for (vector, factor) in vectors.iter().zip(factors) {
            for lane in 0..LANES {
                sum[lane] += factor * vector[lane];
            }
        }
    }
}
