//! The results of the runs that only measure, in words.

use evolve_domain::goal::{Evaluation, Forecast, Measurement};
use evolve_domain::money::Usd;
use evolve_domain::run::Status;
use indicatif::HumanCount;

use super::{ablation, duration, figure, saving, test_lines, transfer};

pub fn lines(result: &Measurement, status: &Status) -> Vec<String> {
    match result {
        Measurement::Checks(result) => super::checks::lines(result),
        Measurement::Eval(evaluation) => evaluation_lines("Score", evaluation),
        Measurement::Compare { split, result } => test_lines(result, split.as_str()),
        Measurement::Transfer { split, models } => transfer::lines(*split, models),
        Measurement::Ablate(result) => ablation::lines(result),
        Measurement::Check { baseline, forecast } => {
            let mut lines = evaluation_lines("Baseline", baseline);
            match &forecast.saving {
                Some(forecast) => lines.extend(saving::forecast_lines(forecast)),
                None => lines.push(reach(baseline, forecast)),
            }
            lines.extend(costs(baseline, forecast, status));
            lines
        }
    }
}

fn evaluation_lines(title: &str, evaluation: &Evaluation) -> Vec<String> {
    let Evaluation { split, tasks, repeats, score, interval: [low, high], .. } = evaluation;
    let [score, low, high] = [score, low, high].map(|share| (100.0 * share).round());
    let tasks = HumanCount(*tasks as u64);
    let mut lines = vec![format!(
        "{title}: {score}% on {tasks} {} tasks (90% interval {low}% to {high}%)",
        split.as_str()
    )];
    lines.extend(evaluation.expense.as_ref().map(saving::expense_line));
    lines.extend(
        evaluation.metrics.iter().map(|(name, value)| format!("{name}: {}", figure(*value))),
    );
    lines.extend(evaluation.noise.map(|share| {
        format!(
            "Noise: over {repeats} runs each, {:.0}% of the tasks changed their score",
            100.0 * share
        )
    }));
    lines.extend(
        evaluation
            .mishaps
            .iter()
            .map(|(what, count)| format!("In {count} of the rollouts, {what}")),
    );
    lines
}

fn reach(baseline: &Evaluation, forecast: &Forecast) -> String {
    let Some(gain) = forecast.detectable_gain else {
        return "No task is held out, so a run can prove nothing".to_owned();
    };
    let advice = match gain > 1.0 - baseline.score {
        true => ". That is more than is left to gain: add tasks, and harder ones",
        false => "",
    };
    format!("Smallest gain that the final test can show: about {:.0} points{advice}", 100.0 * gain)
}

fn costs(baseline: &Evaluation, forecast: &Forecast, status: &Status) -> Vec<String> {
    let (each, budget) = (baseline.usd_per_rollout, &status.budget);
    let patch = forecast.usd_per_proposal.unwrap_or_default();
    let by_usd =
        budget.usd.and_then(|cap| cap.nanos().checked_div(each.nanos())).map(i64::unsigned_abs);
    let rollouts = budget.rollout_cap().into_iter().chain(by_usd).min();

    let mut lines = vec![match each + patch == Usd::ZERO {
        true => "Cost: nothing is priced, so only rollouts and time are capped".to_owned(),
        false => format!("Cost: {each} a rollout, and {patch} for a patch on one failure"),
    }];
    lines.extend(rollouts.map(|rollouts| {
        let most = each * rollouts + patch * budget.proposal_cap();
        let most = budget.usd.map_or(most, |cap| cap.min(most));
        let usd = (most > Usd::ZERO).then(|| format!(", about {most} at most"));
        let time = forecast.seconds_per_rollout.map(|each| {
            let patches = forecast
                .seconds_per_proposal
                .map(|each| format!(", plus {} a patch", duration(each.ceil())));
            format!(
                ", in about {}{}",
                duration((each * rollouts as f64).ceil()),
                patches.unwrap_or_default()
            )
        });
        format!(
            "A run on this budget: up to {} rollouts{}{}",
            HumanCount(rollouts),
            usd.unwrap_or_default(),
            time.unwrap_or_default()
        )
    }));
    lines
}
