//! What a call costs.

use evolve_domain::money::{Usage, Usd};
use evolve_domain::settings::ModelSettings;

#[derive(Clone, Copy, Debug, Default)]
pub struct Tokens {
    /// Cached tokens included.
    pub input: u64,
    pub cached: u64,
    pub output: u64,
}

/// What is known of an attempt's bill.
#[derive(Clone, Copy, Debug)]
pub enum Charge {
    /// It never arrived, or was turned away.
    Nothing,
    /// It was served, with the tokens if they were reported.
    Call(Option<Tokens>),
    /// It may have been served.
    Unknown,
}

#[derive(Clone, Copy, Debug)]
pub struct Price {
    call: Usd,
    tokens: Option<PerMillion>,
}

#[derive(Clone, Copy, Debug)]
struct PerMillion {
    input: Usd,
    cached: Usd,
    output: Usd,
}

impl Price {
    pub fn per_call(call: Usd) -> Self {
        Self { call, tokens: None }
    }

    pub fn of(settings: &ModelSettings) -> Self {
        let input = settings.usd_per_million_input.unwrap_or_default();
        let tokens = settings.is_priced_by_tokens().then(|| PerMillion {
            input,
            cached: settings.usd_per_million_cached_input.unwrap_or(input),
            output: settings.usd_per_million_output.unwrap_or_default(),
        });
        Self { call: settings.usd_per_call.unwrap_or_default(), tokens }
    }

    /// The most that a call of up to `most` tokens can cost, whatever part of it is cached.
    pub fn worst(self, most: Tokens) -> Usd {
        let input_and_output = |price: PerMillion| {
            // Cached and fresh tokens are each rounded up.
            let rounding = Usd::from_nanos(i64::from(price.input.min(price.cached) > Usd::ZERO));
            price.input.max(price.cached).per_million(most.input)
                + price.output.per_million(most.output)
                + rounding
        };
        self.call + self.tokens.map_or(Usd::ZERO, input_and_output)
    }

    /// `None` if the cost cannot be known.
    pub fn usage(self, charge: Charge) -> Option<Usage> {
        let Tokens { input, cached, output } = match charge {
            Charge::Nothing => return Some(Usage::default()),
            Charge::Call(Some(tokens)) => tokens,
            Charge::Call(None) if self.tokens.is_none() => Tokens::default(),
            Charge::Call(None) | Charge::Unknown => return None,
        };
        let cached = cached.min(input);
        let for_tokens = self.tokens.map_or(Usd::ZERO, |price| {
            price.input.per_million(input - cached)
                + price.cached.per_million(cached)
                + price.output.per_million(output)
        });
        let usd = self.call + for_tokens;
        Some(Usage { input_tokens: input, cached_tokens: cached, output_tokens: output, usd })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_call_within_its_bounds_never_costs_more_than_was_reserved(
            nanos in prop::array::uniform4(prop_oneof![0..3i64, 0..100_000_000_000i64]),
            [input, cached, output, spare] in
                prop::array::uniform4(prop_oneof![0..3u64, 0..2_000_000u64]),
        ) {
            let [call, fresh, reused, written] = nanos.map(Usd::from_nanos);
            let tokens = Some(PerMillion { input: fresh, cached: reused, output: written });
            let price = Price { call, tokens };
            let usage = price.usage(Charge::Call(Some(Tokens { input, cached, output }))).unwrap();
            let reserved = price.worst(Tokens { input: input + spare, cached: 0, output });
            prop_assert!(usage.usd <= reserved);
        }
    }
}
