//! Refuses, before anything is spent, a run that could not end in a sound verdict.

use std::collections::HashSet;

use evolve_domain::Problem;

use evolve_domain::goal::{Goal, Sample};
use evolve_domain::harness::Harness;
use evolve_domain::method;
use evolve_domain::run::{Openings, Status, Submission};
use evolve_domain::settings::{Aim, Settings};
use evolve_domain::task::Split;
use evolve_domain::transfer;

use crate::budget::Prices;
use crate::final_test::TestPool;
use crate::measure::{ablate, checks};

pub fn check(submission: &Submission, mut openings: Openings) -> Result<(), Problem> {
    let Submission { settings, harness, tasks, goal, .. } = submission;
    settings.check()?;
    settings.agent_files(harness)?;

    let mut earlier = HashSet::new();
    for (split, tasks) in tasks.iter() {
        if tasks.is_empty() && split == goal.sample().map_or(Split::Train, |sample| sample.split) {
            return Err(Problem::new(
                format!("the {} split is empty", split.as_str()),
                "add tasks",
            ));
        }
        if let Some(task) = tasks.iter().find(|task| earlier.contains(&task.unit)) {
            return Err(Problem::new(format!("{} is in two splits", task.place), "keep it in one"));
        }
        earlier.extend(tasks.iter().map(|task| task.unit));
    }

    if let Some(sample) = goal.sample() {
        check_sample(sample)?;
    }
    check_means(goal, settings)?;
    match goal {
        Goal::Evolve | Goal::Check { .. } => method::check_harness(settings, harness)?,
        Goal::WriteChecks { sample, anchors } => checks::admit(submission, sample, *anchors)?,
        Goal::Ablate { sample, parts, .. } => ablate::admit(sample, harness, parts)?,
        _ => {}
    }
    // A test of a saving needs so many tasks that `check` says so before it spends.
    let looks_ahead = matches!(goal, Goal::Check { .. }) && !settings.search.aim.is_score();
    if *goal != Goal::Evolve && !looks_ahead {
        return Ok(());
    }
    check_cost_can_fall(settings, harness)?;
    if tasks.test.is_empty() {
        return Ok(());
    }
    for (&input, &times) in &submission.openings {
        let known = openings.entry(input).or_default();
        *known = times.max(*known);
    }
    let fewest = 2 * TestPool::new(&tasks.test, &openings, settings)?.size().fewest_pairs;
    let least_usd = Prices::of(settings).declared_rollout * fewest;
    let budget = &settings.budget;
    if budget.rollout_cap().is_some_and(|cap| cap < fewest)
        || budget.usd.is_some_and(|cap| cap < least_usd)
    {
        return Err(Problem::new(
            format!("[budget] cannot pay for even the smallest final test, of {fewest} rollouts"),
            "raise it; a useful search takes a few hundred rollouts beside the test's",
        ));
    }
    Ok(())
}

/// Whether the settings have the models and the stages' needs for this goal.
fn check_means(goal: &Goal, settings: &Settings) -> Result<(), Problem> {
    if matches!(goal, Goal::Evolve | Goal::Check { .. }) {
        settings.check_stages().map_err(|problem| problem.at("[search]"))?;
    }
    transfer::settings_on(settings, &goal.models(settings)).map(drop)
}

fn check_cost_can_fall(settings: &Settings, harness: &Harness) -> Result<(), Problem> {
    let counts_calls = settings.search.aim == Aim::Cost && settings.only_calls_cost();
    match settings.agent_files(harness)? {
        Some(files) if counts_calls && files.rules.votes == 1 && !files.runs_code() => {
            Err(Problem::new(
                "[search]: `aim` is \"cost\", and the agent already makes one call a task, at a fixed price",
                "use `aim = \"time\"`, or give the model a `base_url` and prices for its tokens",
            ))
        }
        _ => Ok(()),
    }
}

fn check_sample(sample: &Sample) -> Result<(), Problem> {
    const MOST_REPEATS: u32 = 100;
    if (1..=MOST_REPEATS).contains(&sample.repeats) && sample.most_tasks != Some(0) {
        return Ok(());
    }
    Err(Problem::new(
        "the repeats or the number of tasks is out of range",
        format!("ask for 1 to {MOST_REPEATS} repeats of at least one task"),
    ))
}

/// Keeps what was worked out from the tasks and files when the run began.
pub fn carry_over(old: &Settings, mut new: Settings) -> Settings {
    if new.scorer.choices.is_empty() && new.scorer.kind == old.scorer.kind {
        new.scorer.choices.clone_from(&old.scorer.choices);
    }
    new.scorer.files = new.scorer.files.or(old.scorer.files);
    new.agent.support = old.agent.support;
    // `run --review` is not in evolve.toml.
    new.search.review |= old.search.review;
    if old.agent == Default::default() {
        new.agent.link.clear();
        (new.agent.project, new.agent.harness_path) = (None, None);
    }
    if let (Some(new), Some(old)) = (&mut new.runner, &old.runner) {
        new.run.clone_from(&old.run);
        new.harness.clone_from(&old.harness);
    }
    new
}

/// A run that never got past its set-up check has decided nothing, so anything in it may change.
pub fn check_change(status: &Status, old: &Settings, new: &Settings) -> Result<(), Problem> {
    new.check()?;
    check_means(&status.goal, new)?;
    let changed = old.basis().into_iter().zip(new.basis()).find(|(old, new)| old != new);
    match changed.filter(|_| status.has_begun()) {
        None => Ok(()),
        Some(((part, _), _)) => Err(Problem::new(
            format!("{part} has changed since run `{}` began", status.run),
            "change it back to resume, or start afresh with `harness-evolve run`, which reuses the rollouts that still apply",
        )),
    }
}
