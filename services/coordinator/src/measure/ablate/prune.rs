//! Drops parts one at a time. Two parts that cover for each other both seem idle, so each drop is
//! tried on top of the earlier ones, and always against the full harness.

use evolve_domain::ablation::{HarnessPart, PartCredit, Pruning};
use evolve_domain::harness::Harness;
use evolve_domain::message::Interruption;
use evolve_domain::run::TestPlan;
use evolve_domain::verdict::Conclusion;

use super::bench::Bench;
use super::part::Part;
use crate::final_test::paired;

/// A small check proves little, so a fall of more than this withdraws the pruning even unproved.
const LARGEST_FALL: f64 = 0.05;

/// The first drop has been run as a variant, and the check at the end has two sides.
pub fn most_harnesses(parts: usize) -> usize {
    parts - 1 + 2
}

pub async fn prune(
    bench: &mut Bench<'_>,
    full: &Harness,
    parts: &[Part],
    credits: &[PartCredit],
) -> Result<Option<Pruning>, Interruption> {
    let session = bench.session;
    let guard = &session.settings.scorer.guard;
    session.begin_stage("pruning");
    let (mut pruned, mut taken) = (full.clone(), Vec::new());
    for at in order(credits, guard) {
        let lesser = parts[at].taken_from(&pruned);
        let variant = bench.prepare(lesser.clone()).await?;
        bench.run().await?;
        let credit = bench.lacking(variant).await?;
        let is_no_loss = credit.conclusion().is_some_and(|it| adds_nothing(it, guard));
        if let Some(lesser) = lesser.filter(|_| is_no_loss) {
            pruned = lesser;
            taken.push(at);
        }
    }
    if pruned.id() == full.id() {
        return Ok(None);
    }

    session.begin_stage("checking the pruned harness");
    let plan = TestPlan { finalist: pruned.id(), ..bench.plan.clone() };
    let check = paired::compare(session, &plan, 1).await?;
    let dropped = (parts.iter().enumerate())
        .filter(|(at, part)| taken.contains(at) || part.is_gone_from(&pruned))
        .map(|(_, part)| part.name.clone())
        .collect();
    let is_withdrawn = check.is_proved_worse() || check.conclusion.gain < -LARGEST_FALL;
    Ok(Some(Pruning { harness: pruned.id(), dropped, check, is_withdrawn }))
}

/// The parts that may be idle. Patches come first and the latest first, as one may build on an
/// earlier. Of the files, those that do least alone come first, so the better of two twins stays.
fn order(credits: &[PartCredit], guard: &[String]) -> Vec<usize> {
    let may_be_idle =
        |&at: &usize| credits[at].left_out.conclusion().is_none_or(|it| adds_nothing(it, guard));
    let is_patch = |&at: &usize| matches!(credits[at].part, HarnessPart::Patch { .. });
    let (patches, mut files): (Vec<_>, Vec<_>) =
        (0..credits.len()).rev().filter(may_be_idle).partition(is_patch);
    let alone = |at: usize| credits[at].alone.conclusion().map_or(0.0, |it| it.gain);
    files.sort_by(|&a, &b| alone(a).total_cmp(&alone(b)));
    [patches, files].concat()
}

/// By the means, and not by a test: on few tasks, no loss could be proved of any part.
fn adds_nothing(credit: &Conclusion, guard: &[String]) -> bool {
    let mut guarded = guard.iter().filter_map(|name| credit.metrics.get(name));
    credit.gain <= 0.0
        && guarded.all(|metric| metric.evolved <= metric.baseline)
        && credit.saving.is_none_or(|saving| saving.evolved >= saving.baseline)
}
