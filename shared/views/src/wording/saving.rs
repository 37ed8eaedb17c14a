//! Savings of cost or time in words.

use evolve_domain::expense::Expense;
use evolve_domain::goal::SavingForecast;
use evolve_domain::run::TestResult;
use evolve_domain::verdict::Verdict;
use evolve_domain::verdict::saving::Saving;
use indicatif::HumanCount;

/// The saving, the score beside it, and what keeps them from `improved`. `which` names the tasks.
pub fn test_lines(test: &TestResult, saving: &Saving, which: &str) -> Vec<String> {
    let (result, gauge) = (&test.conclusion, saving.measured_in);
    let level = super::level(result);
    let [least, most] = saving.interval.map(percent);
    // The margin is too narrow for whole points.
    let [gain, low, high] =
        [result.gain, result.interval[0], result.interval[1]].map(|gain| 100.0 * gain);
    let mut lines = vec![
        format!(
            "{}: {} → {} a task on {} {which} tasks ({} saved, {level}% interval {least} to {most})",
            super::headline(result),
            gauge.amount(saving.baseline),
            gauge.amount(saving.evolved),
            HumanCount(test.tasks as u64),
            percent(saving.share),
        ),
        format!(
            "Score: {:.0}% → {:.0}% ({gain:+.1} points, {level}% interval {low:+.1} to {high:+.1})",
            100.0 * result.baseline,
            100.0 * result.evolved,
        ),
    ];
    if !saving.is_cheaper {
        lines.push(format!("It was not shown to be {}", gauge.comparative()));
    }
    if !saving.is_as_good && result.verdict == Verdict::Inconclusive {
        let remedy = match saving.units_needed > result.units {
            true => format!("about {} distinct tasks", HumanCount(saving.units_needed as u64)),
            false => "more tasks".to_owned(),
        };
        lines.push(format!(
            "A loss of more than 2 points was not ruled out; if there is none, {remedy} would show it"
        ));
    }
    lines
}

pub fn expense_line(Expense { measured_in: gauge, mean, interval, .. }: &Expense) -> String {
    let [mean, low, high] = [*mean, interval[0], interval[1]].map(|amount| gauge.amount(amount));
    format!("The agent takes {mean} a task (90% interval {low} to {high})")
}

pub fn forecast_lines(forecast: &SavingForecast) -> Vec<String> {
    let SavingForecast { detectable_share, units, repeats, units_needed } = *forecast;
    let Some(share) = detectable_share else {
        return vec!["No cost was recorded, so a run would find nothing to save".to_owned()];
    };
    let advice = match units < units_needed {
        true => ". Expect `inconclusive`: add tasks, raise the budget, or lower the temperature",
        false => "",
    };
    vec![
        format!("Smallest saving that the final test can show: about {}", percent(share.max(0.01))),
        format!(
            "To show that it is at most 2 points worse takes about {} distinct tasks run {repeats}×, \
             and the test has {}{advice}",
            HumanCount(units_needed as u64),
            HumanCount(units as u64),
        ),
    ]
}

/// Near zero the sign is the news, so it keeps a decimal.
pub fn percent(share: f64) -> String {
    format!("{}%", super::points(share).trim_start_matches('+'))
}
