//! Picks from logits.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

/// Each request has its own, so that its draws do not depend on other requests.
pub struct Sampler {
    temperature: f32,
    rng: ChaCha8Rng,
}

impl Sampler {
    pub fn new(temperature: f32, seed: u64) -> Sampler {
        Sampler { temperature, rng: ChaCha8Rng::seed_from_u64(seed) }
    }

    pub(super) fn pick(&mut self, logits: &[f32]) -> usize {
        let largest = logits.iter().copied().fold(f32::NEG_INFINITY, f32::max);
        let best = logits.iter().position(|&logit| logit == largest).unwrap_or(0);
        if self.temperature == 0.0 {
            return best;
        }
        let mut total = 0.0;
        let cumulative: Vec<f64> = logits
            .iter()
            .map(|logit| {
                total += f64::from(((logit - largest) / self.temperature).exp());
                total
            })
            .collect();
        let draw = self.rng.random::<f64>() * total;
        cumulative.iter().position(|&sum| sum > draw).unwrap_or(best)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn draws_follow_the_tempered_softmax() {
        let logits = [0.0, 3f32.ln()];
        for (temperature, expected) in [(0.0, 1.0), (0.5, 0.9), (1.0, 0.75)] {
            let mut sampler = Sampler::new(temperature, 1);
            let share = (0..10_000).map(|_| sampler.pick(&logits)).sum::<usize>() as f64 / 1e4;
            assert!((share - expected).abs() < 0.015, "{share} at {temperature}");
        }
    }
}
