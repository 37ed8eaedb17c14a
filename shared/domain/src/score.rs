//! A trajectory's score.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A number from 0 to 1, and so never NaN.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, PartialOrd, Serialize, Deserialize, JsonSchema,
)]
#[serde(try_from = "f64")]
#[schemars(inline, extend("minimum" = 0, "maximum" = 1))]
pub struct Fraction(f64);

impl Fraction {
    pub const ONE: Self = Self(1.0);

    pub fn get(self) -> f64 {
        self.0
    }
}

impl TryFrom<f64> for Fraction {
    type Error = String;

    fn try_from(value: f64) -> Result<Self, String> {
        if (0.0..=1.0).contains(&value) {
            Ok(Self(value))
        } else {
            Err(format!("{value} is not a number from 0 to 1"))
        }
    }
}

impl From<bool> for Fraction {
    fn from(passed: bool) -> Self {
        Self(f64::from(u8::from(passed)))
    }
}

/// Named figures beside a score, on any scale. Where one is guarded, higher is better.
pub type Metrics = BTreeMap<String, f64>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Score {
    pub value: Fraction,
    /// Why, in words that the optimizer can act on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub feedback: Option<String>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub metrics: Metrics,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub checks: Vec<Check>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Check {
    pub name: String,
    pub passed: bool,
}

/// A score as a scorer command or a runner prints it.
#[derive(Deserialize)]
#[serde(expecting = "an object with a `score`")]
pub struct PrintedScore {
    score: Fraction,
    feedback: Option<String>,
    #[serde(default)]
    metrics: Metrics,
    #[serde(default)]
    checks: Vec<Check>,
}

impl From<PrintedScore> for Score {
    fn from(PrintedScore { score, feedback, metrics, checks }: PrintedScore) -> Self {
        const LONGEST_FEEDBACK: usize = 16_000;
        let feedback =
            feedback.map(|feedback| crate::text::shorten(&feedback, LONGEST_FEEDBACK).into_owned());
        Self { value: score, feedback, metrics, checks }
    }
}

impl Score {
    pub fn pass() -> Self {
        Self { value: Fraction::ONE, ..Self::default() }
    }

    pub fn fail(feedback: impl Into<String>) -> Self {
        Self { feedback: Some(feedback.into()), ..Self::default() }
    }
}

/// The share of `checks` that passed.
pub fn share_passed(checks: &[Check]) -> Fraction {
    Fraction(mean(checks.iter().map(|check| Fraction::from(check.passed).0)))
}

/// The mean of `values`, or 0 if there are none.
pub fn mean(values: impl IntoIterator<Item = f64>) -> f64 {
    let (sum, count) = values.into_iter().fold((0.0, 0u32), |(s, n), value| (s + value, n + 1));
    sum / f64::from(count.max(1))
}
