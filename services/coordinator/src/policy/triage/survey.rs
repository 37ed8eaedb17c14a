//! What the ledger says as a whole: which causes cost how much, and which tasks can tell.

use std::collections::{BTreeMap, BTreeSet};

use evolve_domain::score::mean;
use evolve_domain::trial::{Group, Rate, Tally, Witness};

use super::ledger::{Cause, Ledger, Record, signature};
use super::looks::Looks;

/// Before any evidence: most tasks nearly always pass or nearly always fail.
const FAILURE_RATES: Rate = Rate([0.3, 0.12, 0.08, 0.07, 0.08, 0.12, 0.23]);
/// And a failure that was seen once often comes again.
const RECURRENCE_RATES: Rate = Rate([0.15, 0.05, 0.07, 0.1, 0.13, 0.2, 0.3]);
/// What one run of a deterministic agent counts as.
const CERTAIN: f64 = 12.0;
const WEIGHT_IN_TASKS: f64 = 10.0;
const MOST_WITNESSES_A_GROUP: usize = 60;
/// Tasks whose rates are this close take turns as witnesses.
const JITTER: f64 = 0.05;
/// A target that loses less than this, beside the worst, tells too little.
const LEAST_STEADINESS: f64 = 0.6;

pub struct Survey<'a> {
    ledger: &'a Ledger,
    failure_rates: Rate,
    recurrence_rates: Rate,
    /// The tasks that have shown each cause.
    members: BTreeMap<Cause, BTreeSet<usize>>,
    pub looks: Looks,
    known: f64,
    can_repeat: bool,
}

impl<'a> Survey<'a> {
    /// Failures with a signature of their own are taken together, and so are all if `as_one`.
    pub fn of(ledger: &'a Ledger, can_repeat: bool, as_one: bool) -> Self {
        let mut signed: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
        for (task, record) in ledger.known() {
            record
                .sightings
                .iter()
                .filter_map(signature)
                .for_each(|signature| _ = signed.entry(signature).or_default().insert(task));
        }
        let looks = Looks::of(&signed);
        let failing: BTreeSet<_> = signed.values().flatten().copied().collect();
        let is_telling = |tasks: &BTreeSet<usize>| !as_one && tasks.len() > 1;
        let mut members: BTreeMap<_, _> = signed
            .into_iter()
            .filter(|(_, tasks)| is_telling(tasks))
            .map(|(signature, tasks)| (Cause::Known(signature), tasks))
            .collect();
        let explained: BTreeSet<_> = members.values().flatten().copied().collect();
        members.extend(
            Some((Cause::Unknown, &failing - &explained)).filter(|(_, tasks)| !tasks.is_empty()),
        );

        let tallies: Vec<_> =
            ledger.known().map(|(_, record)| record.tally(Cause::Unknown)).collect();
        let recurrences =
            members.iter().flat_map(|(&cause, tasks)| tasks.iter().map(move |&task| (cause, task)));
        let recurrences: Vec<_> =
            recurrences.map(|(cause, task)| since_first(&ledger.records[task], cause)).collect();
        Self {
            ledger,
            failure_rates: FAILURE_RATES.fitted_to(&tallies, WEIGHT_IN_TASKS),
            recurrence_rates: RECURRENCE_RATES.fitted_to(&recurrences, WEIGHT_IN_TASKS),
            members,
            looks,
            known: tallies.len().max(1) as f64,
            can_repeat,
        }
    }

    pub fn score(&self) -> f64 {
        let of = |(_, record): (usize, &Record)| {
            mean(record.sightings.iter().map(|sighting| sighting.score))
        };
        mean(self.ledger.known().map(of))
    }

    pub fn causes(&self) -> impl Iterator<Item = Cause> {
        self.members.keys().copied()
    }

    /// The mean score that is lost to it.
    pub fn cost(&self, cause: Cause) -> f64 {
        self.targets(cause).iter().map(|target| self.loss(cause, target)).sum::<f64>() / self.known
    }

    fn loss(&self, cause: Cause, &(task, rate): &(usize, Rate)) -> f64 {
        rate.mean() * self.ledger.records[task].depth(cause)
    }

    /// The tasks that show it, those that lose most to it first.
    pub fn targets(&self, cause: Cause) -> Vec<(usize, Rate)> {
        let rate = |&task: &usize| {
            let again = self.ledger.records[task].recurrences(cause);
            let again = if self.can_repeat { again } else { again.with(CERTAIN, CERTAIN) };
            (task, self.recurrence_rates.after(again))
        };
        let mut targets: Vec<_> =
            self.members.get(&cause).into_iter().flatten().map(rate).collect();
        targets.sort_by(|a, b| self.loss(cause, b).total_cmp(&self.loss(cause, a)));
        targets
    }

    fn rate(&self, record: &Record) -> Rate {
        let Tally { bad, runs } = record.tally(Cause::Unknown);
        self.failure_rates.after(if self.can_repeat {
            Tally { bad, runs }
        } else {
            Tally { bad: CERTAIN * bad / runs, runs: CERTAIN }
        })
    }

    /// The tasks on which to try a patch for `cause`. `order` breaks ties, so that not every patch
    /// meets the same ones.
    pub fn witnesses(&self, cause: Cause, order: impl Fn(usize) -> f64) -> Vec<(usize, Witness)> {
        let witness = |group| {
            move |(task, rate)| {
                (task, Witness { group, rate, tally: Tally::default(), oddity: 1.0 })
            }
        };
        let mut targets = self.targets(cause);
        let most = targets.first().map_or(0.0, |target| self.loss(cause, target));
        targets.retain(|target| self.loss(cause, target) >= LEAST_STEADINESS * most);
        let chosen: BTreeSet<_> = targets.iter().map(|(task, _)| *task).collect();
        // Under graded scores every task may show the cause a little, and some must watch for harm.
        let is_other = |(task, record): &(usize, &Record)| {
            self.members.get(&cause).is_none_or(|members| !members.contains(task))
                || record.depth(cause) < 0.5 && !chosen.contains(task)
        };
        let rated =
            self.ledger.known().filter(is_other).map(|(task, record)| (task, self.rate(record)));
        let (mut failing, mut passing): (Vec<_>, Vec<_>) =
            rated.partition(|(_, rate)| rate.mean() > 0.5);
        let key = |(task, rate): &(usize, Rate)| (rate.mean() - 0.5).abs() + JITTER * order(*task);
        failing.sort_by(|a, b| key(b).total_cmp(&key(a)));
        passing.sort_by(|a, b| key(b).total_cmp(&key(a)));
        let groups =
            [(Group::Target, targets), (Group::Failing, failing), (Group::Passing, passing)];
        groups
            .into_iter()
            .flat_map(|(group, tasks)| {
                tasks.into_iter().take(MOST_WITNESSES_A_GROUP).map(witness(group))
            })
            .collect()
    }
}

/// A task's runs but the first that showed the cause, which is why it is looked at.
fn since_first(record: &Record, cause: Cause) -> Tally {
    let later = record
        .sightings
        .iter()
        .map(|sighting| cause.recurs(record.depth(cause), sighting))
        .skip_while(|&bad| bad == 0.0)
        .skip(1);
    later.fold(Tally::default(), |tally, bad| tally.with(bad, 1.0))
}
