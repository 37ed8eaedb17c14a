//! Repeat numbers. A loop counts from 0, and each stage that needs a fresh rollout has a range of
//! its own above those.

use evolve_domain::candidate::Candidate;

/// More evidence for a diagnosis.
pub const RERUN: u32 = 1 << 21;
/// The second round of `screen-confirm`.
pub const AFRESH: u32 = 1 << 22;
/// A fall in a guarded metric.
pub const CONFIRMATION: u32 = 1 << 24;
/// A parent that is timed beside a candidate.
pub const TIMED: u32 = 1 << 30;

/// One under which neither this patch nor its parent has run. There are 16 rounds.
pub fn fresh(candidate: &Candidate, round: u32) -> u32 {
    2 * CONFIRMATION + candidate.harness.0.seed() as u32 % CONFIRMATION / 16 * 16 + round
}
