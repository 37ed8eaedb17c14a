//! Which test tasks a final test uses, and how often each is run.

use std::collections::BTreeMap;

use evolve_domain::Problem;
use evolve_domain::id::{Digest, HarnessId, InputId, TaskId};
use evolve_domain::run::{Openings, Stop, TestPlan};
use evolve_domain::settings::Settings;
use evolve_domain::task::Task;
use evolve_domain::verdict;

/// More units than this add cost, and little certainty.
const MOST_UNITS: usize = 2_000;
/// A unit counts once however large it is, so a large group is sampled.
const MOST_TASKS_A_UNIT: usize = 10;
/// With fewer unopened units than this, reusing them all gives the stronger test.
const ENOUGH_UNOPENED_UNITS: usize = 30;
/// A small test is repeated, up to about this many pairs, to average out a noisy agent.
const PAIRS_WORTH_REPEATING_FOR: usize = 200;
const MOST_REPEATS: usize = 4;

/// In pairs of rollouts: one of the original, one of the finalist.
#[derive(Clone, Copy)]
pub struct TestSize {
    pub fewest_pairs: u64,
    pub wanted_pairs: u64,
}

pub struct TestPool {
    /// In a seeded order, so that any first part is a fair sample.
    units: Vec<Vec<(TaskId, InputId)>>,
    opening: u32,
    most_repeats: usize,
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
        if units.iter().filter(|unit| opened(unit) == 0).count() >= ENOUGH_UNOPENED_UNITS {
            units.retain(|unit| opened(unit) == 0);
        }
        units.truncate(MOST_UNITS);
        let opening = units.iter().map(opened).max().unwrap_or(0).saturating_add(1);
        units.iter_mut().for_each(|unit| unit.truncate(MOST_TASKS_A_UNIT));

        let fewest = verdict::fewest_units(opening);
        if units.len() < fewest {
            let used = if opening > 1 {
                format!(" that {} final tests have used", opening - 1)
            } else {
                String::new()
            };
            return Err(Problem::new(
                format!(
                    "{} distinct test tasks{used} cannot show a gain: that takes {fewest}",
                    units.len()
                ),
                "add tasks, or set `test = \"none\"` under [tasks] to search on all of them and end `unproven`",
            ));
        }
        let most_repeats = if settings.agent_is_deterministic() { 1 } else { MOST_REPEATS };
        Ok(Self { units, opening, most_repeats })
    }

    pub fn size(&self) -> TestSize {
        let tasks = self.units.concat().len();
        TestSize {
            fewest_pairs: self.units[..verdict::fewest_units(self.opening)].concat().len() as u64,
            wanted_pairs: (tasks * self.repeats(tasks, usize::MAX)) as u64,
        }
    }

    /// How many units `pairs` would test, and about the smallest gain that those could show.
    pub fn reach(&self, pairs: u64) -> (usize, f64) {
        let units = self.units_within(pairs).max(verdict::fewest_units(self.opening));
        (units, verdict::expected_detectable_gain(units, self.opening))
    }

    /// What the user should know before paying for a search.
    pub fn outlook(&self, pairs: u64) -> String {
        let (units, gain) = self.reach(pairs);
        let gain = 100.0 * gain;
        let reuse =
            if self.opening > 1 { "; they were opened before, so its bar is higher" } else { "" };
        format!(
            "The final test can show a gain of about {gain:.0} points or more on {units} distinct tasks{reuse}"
        )
    }

    /// The largest test within `pairs`, if that is enough for a verdict.
    pub fn plan(&self, finalist: HarnessId, pairs: u64, stop: Stop) -> Option<TestPlan> {
        let units = self.units_within(pairs);
        let (tasks, inputs): (Vec<_>, Vec<_>) = self.units[..units].concat().into_iter().unzip();
        (units >= verdict::fewest_units(self.opening)).then(|| {
            let repeats = self.repeats(tasks.len(), pairs as usize) as u32;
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

    fn repeats(&self, tasks: usize, pairs: usize) -> usize {
        (PAIRS_WORTH_REPEATING_FOR.min(pairs) / tasks).clamp(1, self.most_repeats)
    }
}
