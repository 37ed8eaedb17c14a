//! Compares the last number in the answer with the last in the expected one.

use std::sync::LazyLock;

use evolve_domain::Problem;
use evolve_domain::score::Score;
use evolve_domain::text;
use regex::{Match, Regex};

use super::{pass_if, unusable};

static NUMBER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(text::NUMBER).expect("the pattern is valid"));

pub fn score(expected: &str, output: &str, tolerance: Option<f64>) -> Result<Score, Problem> {
    let found = NUMBER.find_iter(expected).last();
    let before = found.as_ref().map_or("", |found| &expected[..found.start()]);
    if before.strip_suffix(',').is_some_and(|rest| rest.ends_with(|c: char| c.is_ascii_digit())) {
        return Err(unusable(
            expected,
            "has a comma that may be a decimal sign",
            "write it with a point",
        ));
    }
    let Some(wanted) = found.as_ref().and_then(value) else {
        return Err(unusable(expected, "holds no number", "correct it"));
    };
    Ok(match NUMBER.find_iter(output).last().as_ref().and_then(value) {
        None => Score::fail("the answer holds no number"),
        Some(given) => {
            let rounding = 4.0 * f64::EPSILON * wanted.abs().max(given.abs());
            let near = (given - wanted).abs() <= tolerance.unwrap_or(0.0) + rounding;
            pass_if(near, "the last number in the answer is not the expected one")
        }
    })
}

fn value(found: &Match) -> Option<f64> {
    let plain = found.as_str().replace([',', '$', '€', '£'], "").replace('−', "-");
    let (dividend, divisor) = plain.split_once('/').unwrap_or((&plain, "1"));
    Some(dividend.parse::<f64>().ok()? / divisor.parse::<f64>().ok()?)
        .filter(|value| value.is_finite())
}
