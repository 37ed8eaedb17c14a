//! What a test of a given size can and cannot see.

use statrs::distribution::{ContinuousCDF, Normal};
use statrs::function::beta::inv_beta_reg;

use super::{mean, sign_flip};

const POWER: f64 = 0.8;

/// How the units' differences scatter.
pub struct Noise {
    variance: f64,
    /// The typical size of a difference that is not zero.
    step: f64,
}

impl Noise {
    /// The two harnesses disagree on about one task in five.
    pub const TYPICAL_PASS_FAIL: Self = Self { variance: 0.2, step: 1.0 };

    pub fn of(differences: &[f64]) -> Self {
        let gain = mean(differences);
        let sum = |term: &dyn Fn(f64) -> f64| differences.iter().copied().map(term).sum::<f64>();
        let moved = sum(&f64::abs);
        Self {
            variance: sum(&|value| (value - gain).powi(2)) / (differences.len().max(2) - 1) as f64,
            // Ties alone show no scale, so assume the coarsest.
            step: if moved > 0.0 { sum(&|value| value * value) / moved } else { 1.0 },
        }
    }

    /// An approximation from two needs: a gain must stand out from the variance, and even with no
    /// variance it must touch enough units for a clean sweep to count. It is 1 if no gain would do.
    pub fn detectable_gain(&self, units: usize, alpha: f64) -> f64 {
        let wins = sign_flip::fewest_wins(alpha);
        if units < wins {
            return 1.0;
        }
        let to_stand_out = standard_errors_to_show(alpha) * (self.variance / units as f64).sqrt();
        let share_to_sweep = inv_beta_reg(wins as f64, (units - wins + 1) as f64, POWER);
        to_stand_out.hypot(self.step * share_to_sweep).min(1.0)
    }
}

/// How far from its bar a true mean must lie to be told from it four times in five.
pub fn standard_errors_to_show(alpha: f64) -> f64 {
    let normal = Normal::standard();
    normal.inverse_cdf(POWER) - normal.inverse_cdf(alpha)
}

/// The share of tasks that a sample of `units` misses altogether with chance `alpha`.
pub fn missed_regression_rate(units: usize, alpha: f64) -> f64 {
    1.0 - alpha.powf(1.0 / units as f64)
}
