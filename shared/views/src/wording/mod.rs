//! A run's figures in words.

mod ablation;
mod checks;
mod explanation;
mod findings;
mod measurement;
mod saving;
mod transfer;

use std::time::{Duration, SystemTime};

use evolve_domain::goal::Goal;
use evolve_domain::run::{State, Status, Stop, TestResult};
use evolve_domain::verdict::{Conclusion, Verdict};
use indicatif::HumanCount;

pub use self::explanation::explanation;

/// The verdict, and then what qualifies it, a line each.
pub fn summary(status: &Status) -> Vec<String> {
    let mut lines = match &status.state {
        State::Running => vec![format!("Running: {}", status.progress.stage)],
        State::Paused { cause } => vec![format!("Paused: {}", cause.message)],
        State::Cancelled => vec!["Cancelled".to_owned()],
        State::Measured { result } => measurement::lines(result, status),
        State::Finished { .. } if status.verdict() == Some(Verdict::Unproven) => {
            vec![unproven(status)]
        }
        State::Finished { stop, test: None } => {
            vec![format!(
                "Not improved: the search found nothing worth testing, and stopped because {}",
                stop.describe()
            )]
        }
        State::Finished { test: Some(test), .. } => test_lines(test, "held-out"),
    };
    if status.verdict().is_some() {
        lines.extend(findings::lines(&status.findings));
    }
    let proposals = status.budget.proposal_cap();
    if matches!(status.state, State::Finished { stop: Stop::Budget, .. })
        && status.spent.proposals >= proposals
    {
        lines.push(format!("The cap that it met is `proposals = {proposals}`"));
    }
    let (kept, tried) = (status.kept().len(), status.tried());
    let patches = if tried == 1 { "patch" } else { "patches" };
    let method = status.method.as_ref().map(|method| format!("{method} · ")).unwrap_or_default();
    let searched = (status.goal == Goal::Evolve)
        .then(|| format!("{method}{kept} of {tried} {patches} kept · "));
    lines.push(format!(
        "{}{} · {}",
        searched.unwrap_or_default(),
        spend(status),
        duration(status.spent.seconds)
    ));
    lines
}

fn unproven(status: &Status) -> String {
    let score =
        |harness| status.findings.validation.iter().find(|(other, _)| Some(*other) == harness);
    let figures = score(Some(status.original)).zip(score(status.findings.best)).map(
        |((_, before), (_, after))| {
            format!(
                "{:.0}% → {:.0}% on the tasks that it was chosen by; ",
                100.0 * before,
                100.0 * after
            )
        },
    );
    let saved = status.findings.saving.map(|share| {
        format!("{} saved on the tasks that it was chosen by; ", saving::percent(share))
    });
    format!("Unproven: {}no task was held out to test it", saved.or(figures).unwrap_or_default())
}

/// `which` names the tasks.
fn test_lines(test: &TestResult, which: &str) -> Vec<String> {
    let result = &test.conclusion;
    let mut lines = match &result.saving {
        Some(saved) => saving::test_lines(test, saved, which),
        None => vec![gain_line(test, which)],
    };
    let [before, after] = test.unanswered;
    if before + after > 0 {
        lines.push(format!("Rollouts that gave no answer: {before} → {after}"));
    }
    lines.extend(result.metrics.iter().map(|(name, change)| {
        let fate =
            if change.blocks { ": it is guarded, so this fall blocks the change" } else { "" };
        format!("{name}: {} → {}{fate}", figure(change.baseline), figure(change.evolved))
    }));
    if result.verdict == Verdict::Inconclusive && result.saving.is_none() {
        let gain = 100.0 * result.detectable_gain;
        lines.push(format!("This test could show only a gain of about {gain:.0} points or more; more tasks, or the budget to run them, would sharpen it"));
    }
    if test.test_reused {
        lines.push("An earlier run had opened these test tasks, so the bar was higher; add tasks for a fresh test".to_owned());
    }
    lines
}

fn gain_line(test: &TestResult, which: &str) -> String {
    let result = &test.conclusion;
    let [low, high] = result.interval;
    format!(
        "{}: {:.0}% → {:.0}% on {} {which} tasks ({} points, {}% interval {} to {})",
        headline(result),
        100.0 * result.baseline,
        100.0 * result.evolved,
        HumanCount(test.tasks as u64),
        points(result.gain),
        level(result),
        points(low),
        points(high),
    )
}

fn headline(result: &Conclusion) -> &'static str {
    if result.is_worse { "Not improved, but worse" } else { verdict(result.verdict) }
}

/// The intervals' level, in percent.
fn level(result: &Conclusion) -> f64 {
    (1e4 * result.confidence).floor() / 100.0
}

/// What a test found, in a word or two.
pub fn gain(result: &Conclusion) -> String {
    let saved = result.saving.map(|saved| format!("{} saved", saving::percent(saved.share)));
    saved.unwrap_or_else(|| points(result.gain))
}

pub fn verdict(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Improved => "Improved",
        Verdict::NotImproved => "Not improved",
        Verdict::Inconclusive => "Inconclusive",
        Verdict::Unproven => "Unproven",
    }
}

/// A metric, which may be on any scale.
pub fn figure(value: f64) -> f64 {
    (value * 1e3).round() / 1e3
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

/// A time in seconds since 1970.
pub fn moment(seconds: u64) -> String {
    const YEAR_9999: u64 = 253_370_764_800;
    humantime::format_rfc3339_seconds(
        SystemTime::UNIX_EPOCH + Duration::from_secs(seconds.min(YEAR_9999)),
    )
    .to_string()
}
