//! What the ledger says as a whole: which causes cost how much, and which tasks can tell.

use std::collections::{BTreeMap, BTreeSet};

use evolve_domain::id::Digest;
use evolve_domain::score::mean;
use evolve_domain::trial::{Group, Harm, Rate, Tally, Witness};

use super::blame::{Blame, Case};
use super::causes::{self, CERTAIN, Members, Target};
use super::ledger::{Cause, Entry, Ledger, losses};

const MOST_WITNESSES_A_GROUP: usize = 60;
/// Tasks whose rates are this close take turns as witnesses.
const JITTER: f64 = 0.05;
/// A target that loses less than this, beside the worst, tells too little.
const LEAST_STEADINESS: f64 = 0.65;

#[derive(Default)]
pub struct Survey {
    pub blame: Blame,
    pub causes: BTreeMap<Cause, Members>,
    /// The best harness's mean score.
    pub score: f64,
    /// How often a task that fails again does so with another signature.
    pub disguise: f64,
    /// Each task's failure rate under the best harness.
    rates: BTreeMap<usize, Rate>,
}

impl Survey {
    /// The next survey. All failures are taken together if `as_one`.
    pub fn renewed(&self, ledger: &Ledger, habit: Harm, can_repeat: bool, as_one: bool) -> Self {
        let blame = Blame::of(ledger, habit, &self.blame);
        let entries = ledger.known().map(|(task, _)| (task, blame.own(ledger, task))).collect();
        let causes = causes::find(ledger, &blame, &entries, can_repeat, as_one);
        let rate = |(&task, case): (&usize, &Case)| {
            let Tally { bad, runs } = losses(entries[&task].iter().copied());
            let weight = if can_repeat || runs == 0.0 { 0.0 } else { CERTAIN / runs };
            let own = case.rate.after(Tally { bad: weight * bad, runs: weight * runs });
            (task, own.mixed_with(Rate::BROKEN, case.risk(|patch| ledger.in_force.has(patch))))
        };
        let rates: BTreeMap<_, _> = blame.tasks.iter().map(rate).collect();
        let score = 1.0 - mean(rates.values().map(|rate| rate.mean()));
        Self { causes, score, disguise: disguise(&entries), rates, blame }
    }

    pub fn cost(&self, cause: Cause) -> f64 {
        self.causes.get(&cause).map_or(0.0, |members| members.cost)
    }

    pub fn is_wide(&self, cause: Cause) -> bool {
        self.causes.get(&cause).is_some_and(|members| members.is_wide)
    }

    pub fn targets(&self, cause: Cause) -> &[Target] {
        self.causes.get(&cause).map_or(&[], |members| &members.targets)
    }

    /// The tasks on which to try a patch for `cause`, of which the proposer saw `shown`. `turn`
    /// breaks ties, so that not every patch meets the same ones.
    pub fn witnesses(&self, cause: Cause, shown: &[usize], turn: u32) -> Vec<(usize, Witness)> {
        let is_favoured = |task| self.is_wide(cause) && shown.contains(&task);
        let all = self.targets(cause);
        let least = all.first().map_or(0.0, |worst| LEAST_STEADINESS * worst.loss);
        let (mut targets, weak): (Vec<_>, Vec<_>) =
            all.iter().partition(|target| target.loss >= least || is_favoured(target.task));
        targets.sort_by_key(|target| !is_favoured(target.task));

        // Under graded scores every task may show the cause a little, and some must watch for harm.
        let involved = targets.iter().chain(weak.iter().filter(|target| target.depth >= 0.5));
        let involved: BTreeSet<_> = involved.map(|target| target.task).collect();
        let others = self.rates.iter().map(|(&task, &rate)| (task, rate));
        let mut others: Vec<_> = others.filter(|(task, _)| !involved.contains(task)).collect();
        others.sort_by_cached_key(|(task, rate)| {
            let jitter = JITTER * Digest::of(&(turn, task)).seed() as f64 / u64::MAX as f64;
            std::cmp::Reverse(((rate.mean() - 0.5).abs() + jitter).to_bits())
        });
        let (failing, passing) = others.into_iter().partition(|(_, rate)| rate.mean() > 0.5);

        let targets = targets.iter().map(|target| (target.task, target.rate)).collect();
        let of_group = |(group, tasks): (Group, Vec<(usize, Rate)>)| {
            tasks.into_iter().take(MOST_WITNESSES_A_GROUP).map(move |(task, rate)| {
                let is_favoured = is_favoured(task);
                (task, Witness { group, is_favoured, rate, tally: Tally::default() })
            })
        };
        [(Group::Target, targets), (Group::Failing, failing), (Group::Passing, passing)]
            .into_iter()
            .flat_map(of_group)
            .collect()
    }
}

fn disguise(entries: &BTreeMap<usize, Vec<&Entry>>) -> f64 {
    const ASSUMED: Tally = Tally { bad: 0.5, runs: 3.0 };
    let changes = entries.values().flat_map(|entries| {
        let signatures = entries.iter().filter_map(|entry| entry.signature);
        signatures.clone().zip(signatures.skip(1)).map(|(one, next)| f64::from(one != next))
    });
    let Tally { bad, runs } = changes.collect::<Tally>().with(ASSUMED.bad, ASSUMED.runs);
    bad / runs
}
