//! A run's figures in words.

use std::time::Duration;

use evolve_domain::run::{State, Status, Stop, TestResult};
use evolve_domain::verdict::Verdict;
use indicatif::HumanCount;

/// The verdict, and then what qualifies it, a line each.
pub fn summary(status: &Status) -> Vec<String> {
    let mut lines = match &status.state {
        State::Running => vec![format!("Running: {}", status.progress.stage)],
        State::Paused { cause } => vec![format!("Paused: {}", cause.message)],
        State::Finished { stop, test: None } => {
            vec![format!(
                "Not improved: the search found nothing worth testing, and stopped because {}",
                stop.describe()
            )]
        }
        State::Finished { test: Some(test), .. } => test_lines(test),
    };
    let proposals = status.budget.proposal_cap();
    if matches!(status.state, State::Finished { stop: Stop::Budget, .. })
        && status.spent.proposals >= proposals
    {
        lines.push(format!("The cap that it met is `proposals = {proposals}`"));
    }
    let (kept, tried) = (status.kept().len(), status.findings.attempts.len());
    let patches = if tried == 1 { "patch" } else { "patches" };
    lines.push(format!(
        "{kept} of {tried} {patches} kept · {} · {}",
        spend(status),
        duration(status.spent.seconds)
    ));
    lines
}

fn test_lines(test: &TestResult) -> Vec<String> {
    let result = &test.conclusion;
    let [low, high] = result.interval;
    let mut lines = vec![format!(
        "{}: {:.0}% → {:.0}% on {} held-out tasks ({} points, {}% interval {} to {})",
        verdict(result.verdict),
        100.0 * result.baseline,
        100.0 * result.evolved,
        HumanCount(test.tasks as u64),
        points(result.gain),
        (1e4 * result.confidence).floor() / 100.0,
        points(low),
        points(high),
    )];
    if result.verdict == Verdict::Inconclusive {
        let gain = 100.0 * result.detectable_gain;
        lines.push(format!("This test could show only a gain of about {gain:.0} points or more; more tasks, or the budget to run them, would sharpen it"));
    }
    if test.test_reused {
        lines.push("An earlier run had opened these test tasks, so the bar was higher; add tasks for a fresh test".to_owned());
    }
    lines
}

pub fn verdict(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Improved => "Improved",
        Verdict::NotImproved => "Not improved",
        Verdict::Inconclusive => "Inconclusive",
        Verdict::Unproven => "Unproven",
    }
}

/// Near zero the sign is the news, so it keeps a decimal.
pub fn points(share: f64) -> String {
    match 100.0 * share {
        0.0 => "0".to_owned(),
        points if points.abs() < 0.1 => format!("{:+.1}", 0.1_f64.copysign(points)),
        points if points.abs() < 1.0 => format!("{points:+.1}"),
        points => format!("{points:+.0}"),
    }
}

pub fn spend(status: &Status) -> String {
    let (spent, budget) = (&status.spent, &status.budget);
    let cap =
        budget.rollout_cap().map(|cap| format!(" of {}", HumanCount(cap))).unwrap_or_default();
    let rollouts = format!("{}{cap} rollouts", HumanCount(spent.rollouts));
    match budget.usd {
        Some(cap) => format!("{rollouts} · {} of {cap}", spent.usd),
        None if spent.usd.nanos() > 0 => format!("{rollouts} · {}", spent.usd),
        None => rollouts,
    }
}

pub fn duration(seconds: f64) -> String {
    humantime::format_duration(Duration::from_secs(seconds.round() as u64)).to_string()
}
