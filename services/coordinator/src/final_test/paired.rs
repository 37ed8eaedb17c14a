//! Two harnesses on the same tasks, in fresh rollouts.

use std::collections::{BTreeMap, BTreeSet};

use evolve_domain::id::UnitId;
use evolve_domain::message::{Conclude, Interruption};
use evolve_domain::rollout::{Outcome, Purpose, Rollout};
use evolve_domain::run::{TestPlan, TestResult};
use evolve_domain::score::mean;
use evolve_domain::settings::AGENT;
use evolve_domain::verdict::UnitScores;

use crate::search::futility;
use crate::session::Session;

/// Each unit's outcomes on two sides.
pub type Units<'a> = BTreeMap<UnitId, [Vec<&'a Outcome>; 2]>;

/// The original against the plan's finalist. `number` counts the run's earlier comparisons.
pub async fn compare(
    session: &Session,
    plan: &TestPlan,
    number: u32,
) -> Result<TestResult, Interruption> {
    compare_on(session, AGENT, plan, number).await
}

/// The same, on the model that has this name under `[models]`.
pub async fn compare_on(
    session: &Session,
    model: &str,
    plan: &TestPlan,
    number: u32,
) -> Result<TestResult, Interruption> {
    let stand_in = (model != AGENT).then(|| model.to_owned());
    // Each side has rollouts of its own even if the two harnesses are the same.
    let rollout = |side: usize, task, repeat: u32| {
        let purpose = Purpose::Test { run: session.run().clone(), opening: number };
        let harness = [session.original(), plan.finalist][side];
        let rollout = Rollout::new(harness, task, purpose, 2 * repeat + side as u32);
        Rollout { model: stand_in.clone(), ..rollout }
    };
    // They take turns, and take turns to go first, so that a drifting model favours neither.
    let mut rollouts = Vec::new();
    for repeat in 0..plan.repeats {
        for (index, &task) in plan.tasks.iter().enumerate() {
            let first = (index + repeat as usize) % 2;
            rollouts.extend([first, 1 - first].map(|side| rollout(side, task, repeat)));
        }
    }
    let outcomes = session.rollouts(&rollouts, 0).await?;
    if futility::are_mute(&outcomes) {
        return Err(session.void_mute(&outcomes).await?.into());
    }

    let mut units = Units::new();
    for (rollout, outcome) in rollouts.iter().zip(&outcomes) {
        units.entry(session.tasks[&rollout.task].unit).or_default()[rollout.repeat as usize % 2]
            .push(outcome);
    }
    let conclusion = session.ask(&evidence(&units, plan.opening)).await?;
    Ok(TestResult {
        tasks: plan.tasks.len(),
        repeats: plan.repeats,
        test_reused: plan.opening > 1,
        unanswered: [0, 1].map(|side| {
            units
                .values()
                .flat_map(|sides| &sides[side])
                .filter(|outcome| futility::is_mute(outcome))
                .count()
        }),
        conclusion,
    })
}

pub fn evidence(units: &Units, opening: u32) -> Conclude {
    let outcomes = units.values().flatten().flatten();
    let names: BTreeSet<_> = outcomes.flat_map(|outcome| outcome.metrics.keys()).collect();
    let of_metric = |name: &String| {
        (name.clone(), by_unit(units, |outcome| outcome.metrics.get(name).copied()))
    };
    Conclude {
        units: by_unit(units, |outcome| Some(outcome.score.get())),
        expenses: by_unit(units, |outcome| outcome.expense),
        metrics: names.into_iter().map(of_metric).collect(),
        opening,
    }
}

/// The mean of a figure on each side, for the units that have it on both.
fn by_unit(units: &Units, figure: impl Fn(&Outcome) -> Option<f64>) -> Vec<UnitScores> {
    let mean_of = |side: &[&Outcome]| {
        let figures: Vec<_> = side.iter().filter_map(|outcome| figure(outcome)).collect();
        (!figures.is_empty()).then(|| mean(figures))
    };
    let scores = |[baseline, evolved]: &[Vec<_>; 2]| {
        Some(UnitScores { baseline: mean_of(baseline)?, evolved: mean_of(evolved)? })
    };
    units.values().filter_map(scores).collect()
}
