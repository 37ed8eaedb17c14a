//! Groups failures into causes, and works out what each costs.

use std::collections::{BTreeMap, BTreeSet};

use evolve_domain::id::Digest;
use evolve_domain::score::mean;
use evolve_domain::trial::{Rate, Tally};

use super::blame::Blame;
use super::ledger::{Cause, Entry, Ledger};

/// What one run of a deterministic agent counts as.
pub const CERTAIN: f64 = 3.0;
/// Before any evidence: a failure that was seen once often comes again.
const RECURRENCE_RATES: Rate = Rate([0.15, 0.05, 0.07, 0.1, 0.13, 0.2, 0.3]);
/// A signature that one task alone has shown names a cause only if so many others are shared.
const FEWEST_SHARED_SIGNATURES: usize = 4;
const LEAST_SHARE_OF_SHARED_SIGNATURES: f64 = 0.3;
/// Failures that are each unlike any other are unlikely to share a cure.
const UNITY_OF_THE_UNKNOWN: f64 = 0.25;
/// The causes that look largest have been lucky in the sample, by about so many tasks.
const LUCK: f64 = 0.4;
const FLUKES: f64 = 1.6;
const MOST_FLUKES: f64 = 0.8;
/// Of all failing tasks.
const SHARE_OF_A_WIDE_CAUSE: f64 = 0.7;

/// The tasks that show one cause.
pub struct Members {
    /// Those that lose most to it first.
    pub targets: Vec<Target>,
    /// The mean score that is lost to it.
    pub cost: f64,
    /// How much of that one patch could hope to gain.
    pub unity: f64,
    /// It takes in most failures, so it may well be several causes that look alike.
    pub is_wide: bool,
}

pub struct Target {
    pub task: usize,
    /// How often the cause comes again, the score that it then takes, and what it takes on average.
    pub rate: Rate,
    pub depth: f64,
    pub loss: f64,
    /// Whether it is known to come again under the best harness.
    pub is_sure: bool,
}

/// From each task's own outcomes.
pub fn find(
    ledger: &Ledger,
    blame: &Blame,
    entries: &BTreeMap<usize, Vec<&Entry>>,
    can_repeat: bool,
    as_one: bool,
) -> BTreeMap<Cause, Members> {
    let groups = group(ledger, entries, as_one);
    let sequels = groups.iter().flat_map(|(&cause, tasks)| {
        tasks.iter().map(move |task| {
            let (_, runs) = recurrences(cause, &entries[task]);
            runs.skip_while(|&bad| bad == 0.0).skip(1).collect()
        })
    });
    let rates = RECURRENCE_RATES.fitted_to(sequels);
    // Flukes fall evenly on all signatures, so they make up most of a small cause.
    let flukes = FLUKES * rates.flukes() * mean(groups.values().map(|tasks| tasks.len() as f64));
    let failing = groups.values().flatten().collect::<BTreeSet<_>>().len() as f64;

    let target = |cause: Cause, rates: Rate, task: usize| {
        let entries = &entries[&task];
        let (depth, runs) = recurrences(cause, entries);
        // The run that it was found by tells nothing of the next.
        let again = runs.collect::<Tally>().with(-1.0, -1.0);
        let again = if can_repeat { again } else { again.with(CERTAIN, CERTAIN) };
        let last = &entries[entries.len() - 1].stack;
        let untried = ledger.patches.iter().enumerate().filter(|&(at, patch)| {
            patch.cause == cause && ledger.in_force.has(at) && !last.has(at)
        });
        let uncured: f64 = untried.map(|(_, patch)| 1.0 - patch.cure).product();
        let rate = Rate::CURED.mixed_with(rates.after(again), uncured);
        let failures = entries.iter().filter(|entry| cause.is_failure_of(entry));
        let guilt = failures.map(|entry| blame.guilt(ledger, task, entry)).fold(1.0, f64::min);
        let loss = rate.mean() * depth * (1.0 - guilt);
        Target { task, rate, depth, loss, is_sure: again.bad > 0.0 && uncured == 1.0 }
    };
    let members = |(&cause, tasks): (&Cause, &BTreeSet<usize>)| {
        let (count, is_known) = (tasks.len() as f64, cause != Cause::Unknown);
        let own =
            if is_known { rates.with_flukes((flukes / count).min(MOST_FLUKES)) } else { rates };
        let mut targets: Vec<_> = tasks.iter().map(|&task| target(cause, own, task)).collect();
        targets.sort_by(|a, b| b.loss.total_cmp(&a.loss));
        let seen = targets.iter().map(|target| target.loss).sum::<f64>() / entries.len() as f64;
        // The less often a cause comes again, the more tasks have it and have not shown it yet.
        let cost = seen * (1.0 - LUCK / count) / rates.mean().sqrt();
        let unity = if is_known || groups.len() == 1 { 1.0 } else { UNITY_OF_THE_UNKNOWN };
        let is_wide = !is_known || count > SHARE_OF_A_WIDE_CAUSE * failing;
        (cause, Members { targets, cost, unity, is_wide })
    };
    groups.iter().map(members).collect()
}

/// The tasks that show each cause.
fn group(
    ledger: &Ledger,
    entries: &BTreeMap<usize, Vec<&Entry>>,
    as_one: bool,
) -> BTreeMap<Cause, BTreeSet<usize>> {
    let mut ever: BTreeMap<Digest, BTreeSet<usize>> = BTreeMap::new();
    for (task, record) in ledger.known() {
        for signature in record.entries.iter().filter_map(|entry| entry.signature) {
            ever.entry(signature).or_default().insert(task);
        }
    }
    let shared = ever.values().filter(|tasks| tasks.len() > 1).count();
    let loners_tell = shared >= FEWEST_SHARED_SIGNATURES
        && shared as f64 >= LEAST_SHARE_OF_SHARED_SIGNATURES * ever.len() as f64;
    let is_telling = |signature: &Digest| !as_one && (loners_tell || ever[signature].len() > 1);

    let mut groups: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
    for (&task, entries) in entries {
        let signatures = entries.iter().filter_map(|entry| entry.signature);
        let mut causes: Vec<_> = signatures.filter(is_telling).map(Cause::Known).collect();
        if causes.is_empty() && entries.iter().any(|entry| entry.has_failed()) {
            causes.push(Cause::Unknown);
        }
        causes.into_iter().for_each(|cause| _ = groups.entry(cause).or_default().insert(task));
    }
    groups
}

/// The score that a task lost when it first showed `cause`, and whether each run lost as much to it.
fn recurrences<'a>(cause: Cause, entries: &'a [&Entry]) -> (f64, impl Iterator<Item = f64> + 'a) {
    let first = entries.iter().find(|entry| cause.is_failure_of(entry));
    let depth = first.map_or(1.0, |entry| entry.loss());
    (depth, entries.iter().map(move |entry| cause.recurs(depth, entry)))
}
