//! What a rollout can be expected to cost.

use std::collections::BTreeMap;

use evolve_domain::id::HarnessId;
use evolve_domain::money::Usd;
use evolve_domain::settings::{AGENT, JUDGE, ScorerKind, Settings};

/// What the settings say.
#[derive(Clone)]
pub struct Prices {
    /// The least that a scored rollout costs.
    pub declared_rollout: Usd,
    pub declared_proposal: Usd,
    /// The accounts that a scored rollout is charged to by its tokens.
    pub by_tokens: Vec<String>,
    pub has_token_prices: bool,
}

/// What each harness's scored rollouts have cost: their sum, and their number.
#[derive(Clone, Default)]
pub struct Costs(BTreeMap<HarnessId, (Usd, u32)>);

impl Prices {
    pub fn of(settings: &Settings) -> Self {
        let judge = settings.model(JUDGE).filter(|_| settings.scorer.kind == ScorerKind::Judge);
        let models = || settings.model(AGENT).into_iter().chain(judge);
        let per_call = models()
            .filter_map(|(_, model)| model.usd_per_call)
            .chain(settings.scorer.usd_per_call)
            .chain(settings.runner.as_ref().map(|runner| runner.usd_per_call));
        let by_tokens = models().filter(|(_, model)| model.is_priced_by_tokens());
        Self {
            declared_rollout: per_call.sum(),
            has_token_prices: settings.models.values().any(|model| model.is_priced_by_tokens()),
            declared_proposal: settings.proposer.usd_per_call.unwrap_or_default(),
            by_tokens: by_tokens.map(|(name, _)| name.to_owned()).collect(),
        }
    }

    /// The mean cost of a harness's rollout, or of the dearest harness's. `None` until it is known.
    pub fn rollout(&self, costs: &Costs, harness: Option<HarnessId>) -> Option<Usd> {
        let mean = |&(sum, count): &(Usd, u32)| sum.scaled(1.0 / f64::from(count));
        let seen = match harness {
            Some(harness) => costs.0.get(&harness).map(mean),
            None => costs.0.values().map(mean).max(),
        };
        seen.or(self.by_tokens.is_empty().then_some(Usd::ZERO))
            .map(|seen| seen.max(self.declared_rollout))
    }

    /// The factor by which a final test's cost is padded, since one that runs dry has no verdict.
    pub fn margin(&self) -> f64 {
        if self.by_tokens.is_empty() { 1.02 } else { 1.25 }
    }
}

impl Costs {
    pub fn record(&mut self, harness: HarnessId, usd: Usd) {
        let (sum, count) = self.0.entry(harness).or_default();
        *sum += usd;
        *count += 1;
    }
}
