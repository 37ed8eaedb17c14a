//! Runs that only measure: `eval`, `compare`, `ablate` and `check`.

pub mod ablate;
mod check;
pub mod checks;
mod decoy;
mod expense;
mod plan;
mod transfer;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use evolve_domain::goal::{Evaluation, Goal, Measurement};
use evolve_domain::message::Interruption;
use evolve_domain::money::Usd;
use evolve_domain::rollout::{Outcome, Purpose, Rollout};
use evolve_domain::run::TestPlan;
use evolve_domain::score::mean;
use evolve_domain::task::Split;
use evolve_domain::trajectory::Ending;
use evolve_domain::verdict;

use self::plan::plan;
use crate::final_test::paired;
use crate::search::futility;
use crate::session::Session;

pub async fn measure(session: &Arc<Session>, goal: Goal) -> Result<Measurement, Interruption> {
    match goal {
        Goal::Evolve => unreachable!("a search is no measurement"),
        Goal::Check { sample, decoy } => check::check(session, sample, decoy).await,
        Goal::WriteChecks { sample, anchors } => checks::write(session, sample, anchors).await,
        Goal::Eval { sample, fresh } => {
            let plan = plan(session, sample, session.original(), 1).await?;
            Ok(Measurement::Eval(evaluate(session, sample.split, &plan, fresh).await?))
        }
        Goal::Compare { sample, rival } => {
            if let Some(fault) = session.find_fault(session.original(), rival).await? {
                return Err(fault.at("the second harness").into());
            }
            let plan = plan(session, sample, rival, 2).await?;
            session.begin_stage("comparing");
            Ok(Measurement::Compare {
                split: sample.split,
                result: paired::compare(session, &plan, 0).await?,
            })
        }
        Goal::Transfer { sample, rival, models } => {
            transfer::compare(session, sample, rival, &models).await
        }
        Goal::Ablate { sample, base, parts } => {
            Ok(Measurement::Ablate(Box::new(ablate::ablate(session, sample, base, parts).await?)))
        }
    }
}

async fn evaluate(
    session: &Session,
    split: Split,
    plan: &TestPlan,
    fresh: bool,
) -> Result<Evaluation, Interruption> {
    session.begin_stage(&format!("running the {} tasks", split.as_str()));
    let purpose = match fresh || split == Split::Test {
        true => Purpose::Test { run: session.run().clone(), opening: 0 },
        false => Purpose::Search,
    };
    let rollout = |task, repeat| Rollout::new(plan.finalist, task, purpose.clone(), repeat);
    let mut rollouts: Vec<_> = (0..plan.repeats)
        .flat_map(|repeat| plan.tasks.iter().map(move |&task| rollout(task, repeat)))
        .collect();
    // In this order each commit touches few pages of the store's indexes, however large they are.
    rollouts.sort_by_cached_key(|rollout| rollout.key(&session.settings));
    let outcomes = session.rollouts(&rollouts, 0).await?;
    if futility::are_mute(&outcomes) {
        return Err(session.void_mute(&outcomes).await?.into());
    }

    let mut units = BTreeMap::<_, Vec<f64>>::new();
    let mut by_task = BTreeMap::<_, Vec<f64>>::new();
    for (rollout, outcome) in rollouts.iter().zip(&outcomes) {
        units.entry(session.tasks[&rollout.task].unit).or_default().push(outcome.score.get());
        by_task.entry(rollout.task).or_default().push(outcome.score.get());
    }
    let score = mean(units.values().map(|scores| mean(scores.iter().copied())));
    let changes =
        |scores: &Vec<f64>| f64::from(u8::from(scores.iter().any(|score| *score != scores[0])));
    Ok(Evaluation {
        split,
        tasks: plan.tasks.len(),
        repeats: plan.repeats,
        score,
        interval: verdict::score_interval(score, units.len()),
        metrics: mean_metrics(&outcomes),
        noise: (plan.repeats > 1).then(|| mean(by_task.values().map(changes))),
        mishaps: mishaps(&outcomes),
        usd_per_rollout: outcomes
            .iter()
            .map(|outcome| outcome.usd)
            .sum::<Usd>()
            .scaled(1.0 / outcomes.len() as f64),
        expense: session
            .settings
            .gauge()
            .map(|gauge| expense::summarise(gauge, &outcomes, plan.tasks.len())),
    })
}

fn mean_metrics(outcomes: &[Outcome]) -> BTreeMap<String, f64> {
    let names: BTreeSet<_> = outcomes.iter().flat_map(|outcome| outcome.metrics.keys()).collect();
    let mean_of = |name: &String| {
        mean(outcomes.iter().filter_map(|outcome| outcome.metrics.get(name).copied()))
    };
    names.into_iter().map(|name| (name.clone(), mean_of(name))).collect()
}

fn mishaps(outcomes: &[Outcome]) -> BTreeMap<String, usize> {
    let mut counts = BTreeMap::new();
    for outcome in outcomes.iter().filter(|outcome| outcome.ending != Ending::Answered) {
        *counts.entry(outcome.ending.describe().to_owned()).or_default() += 1;
    }
    counts
}
