//! `aim` under `[search]`: what a run tries to better.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{AGENT, Settings, require};
use crate::Problem;
use crate::expense::Gauge;
use crate::id::Digest;
use crate::money::Usd;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Aim {
    #[default]
    Score,
    Cost,
    Time,
}

impl Aim {
    pub fn is_score(&self) -> bool {
        *self == Self::Score
    }
}

impl Settings {
    /// What the run tries to save, unless its aim is the score.
    pub fn gauge(&self) -> Option<Gauge> {
        match self.search.aim {
            Aim::Score => None,
            Aim::Time => Some(Gauge::Seconds),
            Aim::Cost if self.pays_for_tokens() || self.only_calls_cost() => Some(Gauge::Usd),
            Aim::Cost => Some(Gauge::Tokens),
        }
    }

    /// A digest of all that shapes an expense, beside the rollout itself. Two expenses can be
    /// compared only if they share it.
    pub fn gauge_behaviour(&self) -> Option<Digest> {
        let (gauge, model) = (self.gauge()?, &self.models[AGENT]);
        let prices = [
            model.usd_per_call,
            model.usd_per_million_input,
            model.usd_per_million_cached_input,
            model.usd_per_million_output,
        ];
        Some(Digest::of(&(gauge, (gauge == Gauge::Usd).then_some(prices))))
    }

    fn pays_for_tokens(&self) -> bool {
        let model = &self.models[AGENT];
        let prices = [model.usd_per_million_input, model.usd_per_million_output];
        prices.into_iter().flatten().any(|price| price > Usd::ZERO)
    }

    /// Whether fewer tokens would leave the bill as it is.
    pub fn only_calls_cost(&self) -> bool {
        let pays_for_calls = self.models[AGENT].usd_per_call.is_some_and(|price| price > Usd::ZERO);
        !self.agent_counts_tokens() || pays_for_calls && !self.pays_for_tokens()
    }

    /// A command prints its reply, and nothing of what it used.
    pub fn agent_counts_tokens(&self) -> bool {
        let model = &self.models[AGENT];
        model.command.is_none() || model.preset.is_some()
    }

    pub(super) fn check_aim(&self) -> Result<(), Problem> {
        let aim = self.search.aim;
        require(
            aim != Aim::Time || self.runner.is_none(),
            "`aim` is \"time\", and a runner does not tell the agent's time from its scoring",
            "use `aim = \"cost\"`, or run the agent by `command` under [agent]",
        )?;
        let has_call_price = self.models[AGENT].usd_per_call.is_some_and(|price| price > Usd::ZERO);
        require(
            aim != Aim::Cost || self.agent_counts_tokens() || has_call_price,
            "`aim` is \"cost\", and the agent's model is a command, which reports no tokens",
            "set `usd_per_call` under [models.agent] to save calls, or use `aim = \"time\"`",
        )
    }
}
