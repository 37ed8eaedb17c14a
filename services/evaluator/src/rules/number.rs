//! Compares the last number in the answer with the last in the expected one.

use std::sync::LazyLock;

use evolve_domain::Problem;
use evolve_domain::score::Score;
use regex::{Captures, Regex};

use super::{pass_if, unusable};

/// A minus sign counts only where it cannot be a hyphen, and digits inside a word do not count.
static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?x)
        (?: (?-u:\B) (?<minus>[-−]) [$€£]? )?
        (?<digits> (?-u:\b) (?: [0-9]{1,3} (?:,[0-9]{3})+ (?-u:\b) | [0-9]+ ) (?:\.[0-9]+)? | (?-u:\B) \.[0-9]+ )
        (?: (?<exponent> [eE][-+]?[0-9]+ ) | / (?<divisor> [0-9]+ ) )?";
    Regex::new(pattern).expect("the pattern is valid")
});

pub fn score(expected: &str, output: &str, tolerance: Option<f64>) -> Result<Score, Problem> {
    let found = NUMBER.captures_iter(expected).last();
    let before = found.as_ref().map_or("", |found| &expected[..found.get_match().start()]);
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
    Ok(match NUMBER.captures_iter(output).last().as_ref().and_then(value) {
        None => Score::fail("the answer holds no number"),
        Some(given) => {
            let rounding = 4.0 * f64::EPSILON * wanted.abs().max(given.abs());
            let near = (given - wanted).abs() <= tolerance.unwrap_or(0.0) + rounding;
            pass_if(near, "the last number in the answer is not the expected one")
        }
    })
}

fn value(found: &Captures) -> Option<f64> {
    let part = |name| found.name(name).map(|part| part.as_str());
    let size: f64 =
        (found["digits"].replace(',', "") + part("exponent").unwrap_or("")).parse().ok()?;
    let size = size / part("divisor").unwrap_or("1").parse::<f64>().ok()?;
    size.is_finite().then_some(if part("minus").is_some() { -size } else { size })
}
