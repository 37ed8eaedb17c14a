//! Which patch has broken which task. Every rollout is evidence on all the patches that it ran under,
//! so they share one search for harm.

use std::collections::BTreeMap;

use evolve_domain::id::{Digest, RolloutKey};
use evolve_domain::score::mean;
use evolve_domain::trial::{BROKEN_RATE, Harm, Rate, Tally};

use super::ledger::{Cause, Entry, Ledger, Record, losses};

/// Before any evidence: most tasks nearly always pass or nearly always fail.
const FAILURE_RATES: Rate = Rate([0.3, 0.12, 0.08, 0.07, 0.08, 0.12, 0.23]);
/// The chance that harm has a signature of its own, and as how many broken tasks that counts.
const LOUDNESS: f64 = 0.5;
const LOUDNESS_WEIGHT: f64 = 2.0;
/// Were it ever certain, harm that looks like any other failure would never be looked into.
const LOUDEST: f64 = 0.85;
/// A signature that came with a patch is so much more telling once two tasks have shown it.
const ODDITY_OF_A_PAIR: f64 = 3.0;
/// What a signature counts for, in the chance of a new one, once it has been patched.
const LEFT_OF_A_CURED_CAUSE: f64 = 0.25;
const PASSES: usize = 4;

#[derive(Default)]
pub struct Blame {
    /// By patch.
    pub harms: Vec<Harm>,
    pub tasks: BTreeMap<usize, Case>,
}

/// What is believed of one task.
pub struct Case {
    /// How often it fails if no patch has broken it.
    pub rate: Rate,
    /// For each patch, the chance that it breaks this task.
    pub broken_by: Vec<f64>,
    clues: Vec<Clue>,
}

/// How much likelier a task's record is if one patch has broken it than if none has.
struct Clue {
    patch: usize,
    /// If the harm has a signature of its own, and if it looks like any failure.
    loud: f64,
    silent: f64,
    /// The two together, less what other patches explain.
    ratio: f64,
}

/// The signatures that have never been seen without one patch, each with how unlikely it is by chance.
type Oddities = BTreeMap<Digest, f64>;

impl Blame {
    /// `habit` is what this proposer's patches do, by all evidence outside the ledger. The `earlier`
    /// blame keeps known harm from passing for noise.
    pub fn of(ledger: &Ledger, habit: Harm, earlier: &Self) -> Self {
        let tallies = ledger.known().map(|(task, _)| losses(earlier.own(ledger, task)));
        let rates = FAILURE_RATES.fitted_to(tallies.filter(|tally| tally.runs > 0.0));
        let oddities = oddities(ledger);
        let case = |(task, record)| (task, Case::of(ledger, record, rates, &oddities));
        let harms = vec![habit.normalised(); ledger.patches.len()];
        let mut blame = Self { harms, tasks: ledger.known().map(case).collect() };
        let mut loudness = LOUDNESS;
        for _ in 0..PASSES {
            loudness = blame.weigh(habit, loudness);
        }
        let means: Vec<_> = blame.harms.iter().map(|harm| harm.mean()).collect();
        for case in blame.tasks.values_mut() {
            case.broken_by.clone_from(&means);
            for clue in &case.clues {
                case.broken_by[clue.patch] = blame.harms[clue.patch].chance_of_a_break(clue.ratio);
            }
        }
        blame
    }

    /// One pass of belief propagation. Returns the loudness that it points to.
    fn weigh(&mut self, habit: Harm, loudness: f64) -> f64 {
        let all = self.harms.iter().fold(habit, |sum, harm| sum.plus(*harm));
        let mut next: Vec<_> = self.harms.iter().map(|own| all.minus(*own)).collect();
        let (mut loud, mut broken) = (LOUDNESS * LOUDNESS_WEIGHT, LOUDNESS_WEIGHT);
        for case in self.tasks.values_mut() {
            let alone = |clue: &Clue| loudness * clue.loud + (1.0 - loudness) * clue.silent;
            let claim = |clue: &Clue| match alone(clue) - 1.0 {
                excess if excess > 0.0 => excess * self.harms[clue.patch].mean_without(clue.ratio),
                _ => 0.0,
            };
            let claims: f64 = case.clues.iter().map(claim).sum();
            for clue in &mut case.clues {
                let (alone, claim) = (alone(clue), claim(clue));
                clue.ratio = alone.min(1.0) + (alone - 1.0).max(0.0) / (1.0 + claims - claim);
                next[clue.patch].take_in(clue.ratio);
                let share = claim / (1.0 + claims);
                broken += share;
                loud += share * loudness * clue.loud / alone.max(1.0);
            }
        }
        self.harms = next.into_iter().map(Harm::normalised).collect();
        (loud / broken).min(LOUDEST)
    }

    /// The failure that is most surely a patch's doing, if any is likely to be.
    pub fn victim(&self, ledger: &Ledger, patch: usize) -> Option<RolloutKey> {
        let failures = self.tasks.iter().filter_map(|(&task, case)| {
            let mut entries = ledger.records[task].entries.iter();
            let failure = entries.rfind(|entry| entry.has_failed() && entry.stack.has(patch))?;
            Some((case.broken_by[patch], failure.sighting.rollout))
                .filter(|(blame, _)| *blame > 0.5)
        });
        failures.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, rollout)| rollout)
    }

    /// What a patch would take if it broke every task.
    pub fn breakable_score(&self) -> f64 {
        BROKEN_RATE * (1.0 - mean(self.tasks.values().map(|case| case.rate.mean())))
    }

    /// The chance that a failure is the doing of a patch, and needs no patch of its own.
    pub fn guilt(&self, ledger: &Ledger, task: usize, entry: &Entry) -> f64 {
        let stays = |patch: usize| ledger.patches[patch].is_stuck && ledger.in_force.has(patch);
        let case = self.tasks.get(&task).filter(|_| entry.has_failed());
        case.map_or(0.0, |case| case.risk(|patch| entry.stack.has(patch) && !stays(patch)))
    }

    /// The outcomes that still stand, and that are the task's own doing.
    pub fn own<'a>(&self, ledger: &'a Ledger, task: usize) -> Vec<&'a Entry> {
        let record = &ledger.records[task];
        let is_own = |it: &&Entry| ledger.holds(record, it) && self.guilt(ledger, task, it) < 0.5;
        record.entries.iter().filter(is_own).collect()
    }
}

impl Case {
    fn of(ledger: &Ledger, record: &Record, rates: Rate, oddities: &[Oddities]) -> Self {
        let (entries, outdated): (Vec<_>, Vec<_>) =
            record.entries.iter().partition(|entry| ledger.holds(record, entry));
        // A target that its patch has not cured fails as it used to.
        let uncured = record.target_of.iter().map(|&at| 1.0 - ledger.patches[at].cure).product();
        let earlier = losses(outdated.into_iter().filter(|entry| entry.has_failed()));
        let prior = rates.mixed_with(rates.after(earlier), uncured);
        let all = losses(entries.iter().copied());
        let unbroken = prior.expect(|rate| all.likelihood(rate));

        let clue = |(patch, oddities): (usize, &Oddities)| {
            let (mut under, mut odd, mut oddity) = (Tally::default(), 0.0, 1.0_f64);
            for entry in entries.iter().filter(|entry| entry.stack.has(patch)) {
                under = under.with(entry.loss(), 1.0);
                if let Some(own) = entry.signature.and_then(|signature| oddities.get(&signature)) {
                    (odd, oddity) = (odd + entry.loss(), oddity.max(*own));
                }
            }
            // Failures that the harm does not account for must be the task's own.
            let passes = Tally { bad: 0.0, runs: under.runs - under.bad }.likelihood(BROKEN_RATE);
            let ratio = |harmed: f64| {
                if harmed == 0.0 {
                    return passes;
                }
                let rest = all.with(-harmed, -harmed);
                let of = |rate: f64| {
                    let harmed = Tally { bad: harmed, runs: harmed };
                    rest.likelihood(rate) * harmed.likelihood(rate + (1.0 - rate) * BROKEN_RATE)
                };
                passes * prior.expect(of) / unbroken
            };
            (under.runs > 0.0).then(|| Clue {
                patch,
                loud: ratio(odd) * oddity,
                silent: ratio(under.bad),
                ratio: 1.0,
            })
        };
        let clues = oddities.iter().enumerate().filter_map(clue).collect();
        Self { rate: prior.after(all), broken_by: Vec::new(), clues }
    }

    /// The chance that one of some patches breaks it.
    pub fn risk(&self, is_among: impl Fn(usize) -> bool) -> f64 {
        let chances = self.broken_by.iter().enumerate().filter(|(patch, _)| is_among(*patch));
        chances.map(|(_, chance)| chance).sum::<f64>().min(0.99)
    }
}

/// By patch. The chance of a new signature is Good and Turing's: the share of those seen only once.
fn oddities(ledger: &Ledger) -> Vec<Oddities> {
    let mut signed: BTreeMap<Digest, Vec<(usize, &Entry)>> = BTreeMap::new();
    for (task, record) in ledger.known() {
        for entry in &record.entries {
            entry
                .signature
                .into_iter()
                .for_each(|it| signed.entry(it).or_default().push((task, entry)));
        }
    }
    let weight = |&signature: &Digest| match ledger.is_patched(Cause::Known(signature)) {
        true => LEFT_OF_A_CURED_CAUSE,
        false => 1.0,
    };
    let weights: Vec<_> = signed.keys().map(weight).collect();
    let of_patch = |patch: usize| {
        // Patches for one cause tend to break things alike.
        let is_kin = |&at: &usize| {
            at == patch
                || !ledger.patches[at].is_wide
                    && ledger.patches[at].cause == ledger.patches[patch].cause
        };
        let kin: Vec<_> = (0..ledger.patches.len()).filter(is_kin).collect();
        let (mut own, mut lone, mut all) = (Vec::new(), 1.0, 1.0);
        for ((&signature, seen), weight) in signed.iter().zip(&weights) {
            let without = count_tasks(
                seen.iter().filter(|(_, entry)| !kin.iter().any(|&at| entry.stack.has(at))),
            );
            all += weight * without as f64;
            match without {
                0 => own.push((signature, count_tasks(seen.iter()))),
                1 => lone += weight,
                _ => {}
            }
        }
        let oddity = |tasks| all / lone * if tasks > 1 { ODDITY_OF_A_PAIR } else { 1.0 };
        own.into_iter().map(|(signature, tasks)| (signature, oddity(tasks))).collect()
    };
    (0..ledger.patches.len()).map(of_patch).collect()
}

/// Each task's entries stand together.
fn count_tasks<'a>(seen: impl Iterator<Item = &'a (usize, &'a Entry)>) -> usize {
    let mut last = None;
    seen.filter(|(task, _)| last.replace(*task) != Some(*task)).count()
}
