//! A run's spending against its caps. Arithmetic only.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use evolve_domain::Problem;
use evolve_domain::id::{HarnessId, JobKey, RolloutKey};
use evolve_domain::message::{Interruption, Reserve};
use evolve_domain::money::{Usage, Usd};
use evolve_domain::run::{AccountSpend, Spent};
use evolve_domain::settings::{Budget, OPTIMIZER, PROPOSER_COMMAND, Settings};
use evolve_store::Books;
use serde::{Deserialize, Serialize};

use super::pace::Pace;
use super::quota::Quota;
use super::{Costs, Prices};
use crate::final_test::TestSize;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Means {
    /// `None` while no cap can be put in rollouts.
    pub rollouts: Option<u64>,
    /// What a proposal costs, if both are priced.
    pub rollouts_a_proposal: Option<f64>,
}

pub struct Ledger {
    budget: Budget,
    prices: Prices,
    accounts: BTreeMap<String, AccountSpend>,
    pub rollouts: Quota<RolloutKey>,
    pub proposals: Quota<JobKey>,
    pub costs: Costs,
    /// The test that the search must leave money for. `None` once the search is over.
    pub test_to_come: Option<TestSize>,
    /// What the search believes that it has gained, which sizes that test.
    pub expected_gain: f64,
    /// The most by which a rollout's reservation has passed its cost. The last call of the final
    /// test needs this much more than it will spend.
    headroom: Usd,
    /// The reservations of calls that are being made, which may yet cost less.
    in_flight: Usd,
    pub pace: Pace,
    earlier_time: Duration,
    /// `None` while the clock is stopped.
    since: Option<Instant>,
}

impl Ledger {
    pub fn new(settings: &Settings, books: Books, earlier: &Spent) -> Self {
        Self {
            budget: settings.budget,
            prices: Prices::of(settings),
            accounts: books.accounts,
            rollouts: Quota::new(books.rollouts),
            proposals: Quota::new(books.proposals),
            costs: Costs::default(),
            test_to_come: None,
            expected_gain: 0.0,
            headroom: Usd::ZERO,
            in_flight: Usd::ZERO,
            pace: Pace::default(),
            earlier_time: Duration::try_from_secs_f64(earlier.seconds).unwrap_or_default(),
            since: Some(Instant::now()),
        }
    }

    pub fn spent(&self) -> Spent {
        Spent {
            rollouts: self.rollouts.paid(),
            proposals: self.proposals.paid(),
            usd: self.usd(),
            seconds: self.elapsed().as_secs_f64(),
            accounts: self.accounts.clone(),
        }
    }

    /// What is settled, and the worst case of the calls whose cost will never be known.
    fn usd(&self) -> Usd {
        self.accounts.values().map(|account| account.usd).sum::<Usd>() - self.in_flight
    }

    /// Whether a call may be sent now, or must wait for calls in flight to cost less than their worst.
    pub fn admits(&self, call: &Reserve) -> Result<bool, Interruption> {
        if self.is_out_of_time() {
            return Err(Interruption::OverBudget);
        }
        let Some(limit) = self.usd_limit().filter(|_| call.worst > Usd::ZERO) else {
            return Ok(true);
        };
        if self.usd() + call.worst <= limit {
            return Ok(self.usd() + self.in_flight + call.worst <= limit);
        }
        // To call this "no gain" would hide that the search never began.
        if self.proposals.paid() == 0 && self.prices.has_token_prices && call.worst > self.usd() {
            let (account, worst, left) = (&call.account, call.worst, limit - self.usd());
            return Err(Problem::new(
                format!(
                    "one call of the {account} could cost {worst}, and the search has {left} left"
                ),
                "raise `usd` under [budget], or lower that model's `max_output_tokens`",
            )
            .into());
        }
        Err(Interruption::OverBudget)
    }

    /// What may be spent in all, for now.
    fn usd_limit(&self) -> Option<Usd> {
        let cap = self.budget.usd?;
        let Some(test) = self.test_to_come else { return Some(cap) };
        let share = cap.scaled(test.share);
        let kept = self.prices.rollout(&self.costs, None).map_or(share, |rollout| {
            let cost =
                |pairs: u64| (rollout * (2 * pairs)).scaled(self.prices.margin()) + self.headroom;
            share.clamp(cost(test.fewest_pairs), cost(test.pairs_for(self.expected_gain)))
        });
        Some(cap - kept)
    }

    fn rollout_limit(&self) -> Option<u64> {
        let cap = self.budget.rollout_cap()?;
        let kept = self.test_to_come.map(|test| {
            let wanted = test.pairs_for(self.expected_gain);
            ((cap as f64 * test.share) as u64).clamp(2 * test.fewest_pairs, 2 * wanted)
        });
        Some(cap.saturating_sub(kept.unwrap_or(0)))
    }

    /// About how many pairs of rollouts are kept for the final test.
    pub fn pairs_set_aside(&self) -> u64 {
        let by_count =
            self.budget.rollout_cap().zip(self.rollout_limit()).map(|(cap, limit)| cap - limit);
        let kept = self.budget.usd.zip(self.usd_limit()).map(|(cap, limit)| cap - limit);
        let by_usd =
            kept.and_then(|kept| kept.nanos().checked_div(self.prices.declared_rollout.nanos()));
        by_usd
            .map(i64::unsigned_abs)
            .into_iter()
            .chain(by_count)
            .min()
            .map_or(u64::MAX, |rollouts| rollouts / 2)
    }

    pub fn time_left(&self) -> Option<Duration> {
        let share = self.test_to_come.map_or(1.0, |test| 1.0 - test.share);
        Some(self.budget.time_cap()?.mul_f64(share).saturating_sub(self.elapsed()))
    }

    pub fn is_out_of_time(&self) -> bool {
        self.time_left().is_some_and(|left| left.is_zero())
    }

    pub fn has_time_for(&self, rollouts: u64) -> bool {
        self.rollouts_in_time().is_none_or(|most| rollouts <= most)
    }

    /// At the pace so far.
    fn rollouts_in_time(&self) -> Option<u64> {
        Some((self.time_left()?.as_secs_f64() / self.pace.seconds_a_rollout()?) as u64)
    }

    fn elapsed(&self) -> Duration {
        self.earlier_time + self.since.map(|since| since.elapsed()).unwrap_or_default()
    }

    pub fn run_clock(&mut self, is_running: bool) {
        self.earlier_time = self.elapsed();
        self.since = is_running.then(Instant::now);
    }

    /// Whether so many more rollouts and proposals are likely to fit. The counts are exact; dollars
    /// are held to their cap call by call.
    pub fn affords(&self, rollouts: u64, proposals: u64) -> bool {
        // The final test was sized by its own two harnesses, and is never refused by a guess.
        let rollout =
            self.prices.rollout(&self.costs, None).filter(|_| self.test_to_come.is_some());
        let likely =
            rollout.unwrap_or_default() * rollouts + self.prices.declared_proposal * proposals;
        (rollouts, proposals) == (0, 0)
            || !self.is_out_of_time()
                && self
                    .rollout_limit()
                    .is_none_or(|limit| self.rollouts.taken() + rollouts <= limit)
                && (proposals == 0
                    || self.proposals.taken() + proposals <= self.budget.proposal_cap())
                && self.usd_limit().is_none_or(|limit| self.usd() + likely <= limit)
    }

    pub fn means(&self) -> Means {
        let rollout = self.prices.rollout(&self.costs, None).unwrap_or_default().nanos();
        let by_usd =
            self.usd_limit().and_then(|limit| (limit - self.usd()).nanos().checked_div(rollout));
        let by_count =
            self.rollout_limit().map(|limit| limit.saturating_sub(self.rollouts.taken()));
        let by_time = self.rollouts_in_time();
        let proposing: Usd = [OPTIMIZER, PROPOSER_COMMAND]
            .iter()
            .filter_map(|name| Some(self.accounts.get(*name)?.usd))
            .sum();
        let proposal = proposing
            .scaled(1.0 / self.proposals.taken().max(1) as f64)
            .max(self.prices.declared_proposal);
        Means {
            rollouts: by_usd
                .map(i64::unsigned_abs)
                .into_iter()
                .chain(by_count)
                .chain(by_time)
                .min(),
            rollouts_a_proposal: (rollout > 0 && proposal > Usd::ZERO)
                .then(|| proposal.nanos() as f64 / rollout as f64),
        }
    }

    /// How many pairs of rollouts, one of each harness, what is left can be trusted to pay for.
    pub fn pairs_left(&self, harnesses: [HarnessId; 2]) -> u64 {
        let cost = |harness| {
            let known = self.prices.rollout(&self.costs, Some(harness));
            known.or(self.prices.rollout(&self.costs, None)).unwrap_or_default()
        };
        let pair = harnesses.map(cost).into_iter().sum::<Usd>().scaled(self.prices.margin());
        let by_usd = self
            .budget
            .usd
            .and_then(|cap| (cap - self.usd() - self.headroom).nanos().checked_div(pair.nanos()));
        let by_count =
            self.budget.rollout_cap().map(|cap| cap.saturating_sub(self.rollouts.taken()) / 2);
        // A pair is two rollouts, and a third is the margin.
        let by_time = self.rollouts_in_time().map(|rollouts| rollouts / 3);
        by_usd
            .map(i64::unsigned_abs)
            .into_iter()
            .chain(by_count)
            .chain(by_time)
            .min()
            .unwrap_or(u64::MAX)
    }

    /// The time until the nearest cap, at the pace so far.
    pub fn seconds_left(&self) -> Option<f64> {
        let elapsed = self.elapsed().as_secs_f64();
        let used = [
            self.budget.rollout_cap().map(|cap| self.rollouts.paid() as f64 / cap as f64),
            self.budget.usd.map(|cap| self.usd().dollars() / cap.dollars()),
            self.budget.time_cap().map(|cap| elapsed / cap.as_secs_f64()),
        ];
        let most = used.into_iter().flatten().fold(0.0, f64::max).min(1.0);
        (most > 0.005).then(|| elapsed * (1.0 - most) / most)
    }

    pub fn reserve(&mut self, call: &Reserve) {
        let account = self.accounts.entry(call.account.clone()).or_default();
        account.calls += 1;
        account.usd += call.worst;
        self.in_flight += call.worst;
    }

    /// The call is over, or its worker is lost. It costs its worst until it is settled.
    pub fn land(&mut self, call: &Reserve) {
        self.in_flight -= call.worst;
    }

    pub fn settle(&mut self, call: &Reserve, usage: Usage) {
        let account = self.accounts.entry(call.account.clone()).or_default();
        account.usd = account.usd - call.worst + usage.usd;
        account.input_tokens += usage.input_tokens;
        account.output_tokens += usage.output_tokens;
        if self.prices.by_tokens.contains(&call.account) {
            self.headroom = self.headroom.max(call.worst - usage.usd);
        }
    }
}
