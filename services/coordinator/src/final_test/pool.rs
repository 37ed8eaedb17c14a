//! Which test tasks a final test uses, and how often each is run.

use std::collections::BTreeMap;

use evolve_domain::Problem;
use evolve_domain::expense::{Expense, Noise};
use evolve_domain::goal::SavingForecast;
use evolve_domain::id::{Digest, HarnessId, InputId, TaskId};
use evolve_domain::run::{Openings, Stop, TestPlan};
use evolve_domain::settings::Settings;
use evolve_domain::task::Task;
use evolve_domain::verdict::{self, saving};

use super::bar::Bar;

/// More units than this add cost, and little certainty.
const MOST_UNITS: usize = 2_000;
/// A unit counts once however large it is, so a large group is sampled.
const MOST_TASKS_A_UNIT: usize = 10;
/// With fewer unopened units than this, reusing them all gives the stronger test.
const ENOUGH_UNOPENED_UNITS: usize = 30;

/// In pairs of rollouts: one of the original, one of the finalist.
#[derive(Clone, Copy)]
pub struct TestSize {
    pub fewest_pairs: u64,
    pub wanted_pairs: u64,
    /// The most of each cap that is kept for it, unless the smallest test needs more.
    pub share: f64,
}

impl TestSize {
    /// Enough to show `gain` nineteen times in twenty, and to say roughly how large it is.
    pub fn pairs_for(self, gain: f64) -> u64 {
        /// The spread of a pair's difference, with room for a search that overrates its gain.
        const SPREAD: f64 = 0.75;
        const STANDARD_ERRORS: f64 = 3.3;
        const FEWEST_FOR_AN_INTERVAL: u64 = 60;
        let enough = (STANDARD_ERRORS * SPREAD / gain.max(0.0)).powi(2) as u64;
        enough.max(FEWEST_FOR_AN_INTERVAL).clamp(self.fewest_pairs, self.wanted_pairs)
    }
}

pub struct TestPool {
    /// In a seeded order, so that any first part is a fair sample.
    units: Vec<Vec<(TaskId, InputId)>>,
    opening: u32,
    bar: Bar,
    can_repeat: bool,
}

impl TestPool {
    pub fn new<'a>(
        tasks: impl IntoIterator<Item = &'a Task>,
        openings: &Openings,
        settings: &Settings,
    ) -> Result<Self, Problem> {
        let mut units: BTreeMap<Digest, Vec<(TaskId, InputId)>> = BTreeMap::new();
        for task in tasks {
            units
                .entry(Digest::of(&(settings.search.seed, task.unit)))
                .or_default()
                .push((task.id, task.input.id()));
        }
        let opened = |unit: &Vec<(TaskId, InputId)>| {
            unit.iter().filter_map(|(_, input)| openings.get(input)).copied().max().unwrap_or(0)
        };
        let mut units: Vec<_> = units.into_values().collect();
        let bar = Bar::of(settings);
        let unopened = units.iter().filter(|unit| opened(unit) == 0).count();
        if unopened >= ENOUGH_UNOPENED_UNITS.max(bar.fewest_units(1)) {
            units.retain(|unit| opened(unit) == 0);
        }
        units.truncate(MOST_UNITS);
        let opening = units.iter().map(opened).max().unwrap_or(0).saturating_add(1);
        units.iter_mut().for_each(|unit| unit.truncate(MOST_TASKS_A_UNIT));

        if units.len() < bar.fewest_units(opening) {
            return Err(bar.out_of_reach(units.len(), opening));
        }
        Ok(Self { units, opening, bar, can_repeat: !settings.agent_is_deterministic() })
    }

    /// Sizes a test of a saving by the noise that the agent has shown.
    pub fn given(mut self, seen: Option<Noise>) -> Self {
        if let Bar::AsGood { noise } = &mut self.bar {
            *noise = seen.map(|seen| seen.score);
        }
        self
    }

    pub fn size(&self) -> TestSize {
        let tasks = self.units.concat().len();
        TestSize {
            fewest_pairs: self.units[..self.fewest_units()].concat().len() as u64,
            wanted_pairs: (tasks * self.repeats(self.units.len(), u64::MAX)) as u64,
            share: self.bar.share_of_budget(),
        }
    }

    /// How many units `pairs` would test, and about the smallest gain that those could show.
    pub fn reach(&self, pairs: u64) -> (usize, f64) {
        let units = self.units_within(pairs).max(self.fewest_units());
        (units, verdict::expected_detectable_gain(units, self.opening))
    }

    /// What the user should know before paying for a search.
    pub fn outlook(&self, pairs: u64) -> String {
        let (units, gain) = self.reach(pairs);
        let gain = 100.0 * gain;
        let reuse =
            if self.opening > 1 { "; they were opened before, so its bar is higher" } else { "" };
        match self.bar {
            Bar::Gain => format!(
                "The final test can show a gain of about {gain:.0} points or more on {units} distinct tasks{reuse}"
            ),
            Bar::AsGood { .. } => format!(
                "The final test has {units} distinct tasks to show that a harness is at most 2 points \
                 worse. That takes {} if no score changes, and about {} if one in twenty does{reuse}",
                self.fewest_units(),
                saving::units_needed(0.05, self.opening)
            ),
        }
    }

    /// What `pairs` could show of a saving on this baseline.
    pub fn forecast(self, pairs: u64, baseline: &Expense) -> SavingForecast {
        let noise = baseline.noise.unwrap_or_default();
        let pool = self.given(Some(noise));
        let units = pool.reach(pairs).0;
        let repeats = pool.repeats(units, pairs);
        let detectable = saving::detectable(noise.expense, units * repeats, pool.opening);
        SavingForecast {
            detectable_share: (baseline.mean > 0.0).then(|| detectable / baseline.mean),
            units,
            repeats,
            units_needed: saving::units_needed(noise.score / repeats as f64, pool.opening),
        }
    }

    /// The largest test within `pairs`, if that is enough for a verdict.
    pub fn plan(&self, finalist: HarnessId, pairs: u64, stop: Stop) -> Option<TestPlan> {
        let units = self.units_within(pairs);
        let (tasks, inputs): (Vec<_>, Vec<_>) = self.units[..units].concat().into_iter().unzip();
        (units >= self.fewest_units()).then(|| {
            let repeats = self.repeats(units, pairs) as u32;
            TestPlan { finalist, tasks, repeats, opening: self.opening, inputs, stop: Some(stop) }
        })
    }

    fn units_within(&self, pairs: u64) -> usize {
        let left = self.units.iter().scan(pairs, |left, unit| {
            *left = left.checked_sub(unit.len() as u64)?;
            Some(())
        });
        left.count()
    }

    fn fewest_units(&self) -> usize {
        self.bar.fewest_units(self.opening)
    }

    /// For the first `units`, within `pairs`.
    fn repeats(&self, units: usize, pairs: u64) -> usize {
        let tasks = self.units[..units].iter().map(Vec::len).sum();
        let wanted = if self.can_repeat { self.bar.repeats(units, tasks, self.opening) } else { 1 };
        (pairs as usize / tasks).clamp(1, wanted)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_large_expected_gain_shrinks_the_test() {
        let size = TestSize { fewest_pairs: 5, wanted_pairs: 200, share: 0.25 };
        let pairs = [-0.3, 0.0, 0.1, 0.25, 0.9].map(|gain| size.pairs_for(gain));
        assert_eq!(pairs, [200, 200, 200, 98, 60]);
    }
}
