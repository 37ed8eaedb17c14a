//! Chooses vector instructions at run time, so that a build needs no compiler flags to be fast.

#[cfg(target_arch = "x86_64")]
use super::avx2::Avx2;
use super::tile::{self, Block};
use super::{Lanes, attention};

#[derive(Clone, Copy, Debug)]
pub enum Cpu {
    /// Whatever the compiler makes of plain loops: SSE2 on x86-64, NEON on aarch64.
    Baseline,
    #[cfg(target_arch = "x86_64")]
    Avx2(Avx2),
}

impl Cpu {
    pub fn detect() -> Cpu {
        #[cfg(target_arch = "x86_64")]
        if let Some(avx2) = Avx2::detect() {
            return Cpu::Avx2(avx2);
        }
        Cpu::Baseline
    }

    /// Runs `work` with this CPU's instructions. Only inlined code gains, so the closure and all
    /// that it calls must be `#[inline(always)]`.
    #[inline(always)]
    pub(super) fn vectorize<T>(self, work: impl FnOnce() -> T) -> T {
        match self {
            Cpu::Baseline => work(),
            #[cfg(target_arch = "x86_64")]
            Cpu::Avx2(avx2) => avx2.vectorize(work),
        }
    }

    /// See [`tile::multiply`].
    #[inline(always)]
    pub(super) fn multiply_tile<const ROWS: usize>(
        self,
        panel: &[Block],
        rows: [&[tile::Inputs]; ROWS],
    ) -> [Lanes; ROWS] {
        match self {
            Cpu::Baseline => tile::multiply(panel, rows),
            #[cfg(target_arch = "x86_64")]
            Cpu::Avx2(avx2) => avx2.multiply_tile(panel, rows),
        }
    }

    /// See [`attention::add_scaled`].
    #[inline(always)]
    pub(super) fn add_scaled<const SUMS: usize>(
        self,
        sums: &mut [Lanes; SUMS],
        factors: [&[f32]; SUMS],
        vectors: &[Lanes],
    ) {
        match self {
            Cpu::Baseline => attention::add_scaled(sums, factors, vectors),
            #[cfg(target_arch = "x86_64")]
            Cpu::Avx2(avx2) => avx2.add_scaled(sums, factors, vectors),
        }
    }
}
