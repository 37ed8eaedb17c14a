//! Dollars and tokens.

use std::fmt;
use std::iter::Sum;
use std::ops::{Add, AddAssign, Mul, Sub, SubAssign};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A sum of money in whole nanodollars, so that a cap is kept exactly. It is never negative, and
/// is written as dollars.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(try_from = "f64", into = "f64")]
#[schemars(inline, description = "")]
pub struct Usd(i64);

impl Usd {
    pub const ZERO: Self = Self(0);

    pub fn from_nanos(nanos: i64) -> Self {
        Self(nanos.max(0))
    }

    pub fn nanos(self) -> i64 {
        self.0
    }

    pub fn dollars(self) -> f64 {
        self.0 as f64 / 1e9
    }

    /// The cost of `tokens`, where `self` is the price of a million. Rounds up.
    pub fn per_million(self, tokens: u64) -> Self {
        let nanos = (self.0 as u128 * u128::from(tokens)).div_ceil(1_000_000);
        Self(i64::try_from(nanos).unwrap_or(i64::MAX))
    }

    pub fn scaled(self, factor: f64) -> Self {
        Self::from_nanos((self.0 as f64 * factor).round() as i64)
    }
}

impl TryFrom<f64> for Usd {
    type Error = &'static str;

    fn try_from(dollars: f64) -> Result<Self, Self::Error> {
        if (0.0..=1e9).contains(&dollars) {
            Ok(Self((dollars * 1e9).round() as i64))
        } else {
            Err("dollars must be a number from 0 to 1,000,000,000")
        }
    }
}

impl From<Usd> for f64 {
    fn from(usd: Usd) -> f64 {
        usd.dollars()
    }
}

impl fmt::Display for Usd {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let places = if (1..10_000_000).contains(&self.0) { 4 } else { 2 };
        f.pad(&format!("${:.places$}", self.dollars()))
    }
}

impl Add for Usd {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl Sub for Usd {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self::from_nanos(self.0 - other.0)
    }
}

impl Mul<u64> for Usd {
    type Output = Self;

    fn mul(self, times: u64) -> Self {
        Self(self.0.saturating_mul(i64::try_from(times).unwrap_or(i64::MAX)))
    }
}

impl AddAssign for Usd {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl SubAssign for Usd {
    fn sub_assign(&mut self, other: Self) {
        *self = *self - other;
    }
}

impl Sum for Usd {
    fn sum<I: Iterator<Item = Self>>(sums: I) -> Self {
        sums.fold(Self::ZERO, Add::add)
    }
}

/// What calls to a model used.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Usage {
    /// Every token sent, cached ones included.
    pub input_tokens: u64,
    pub cached_tokens: u64,
    pub output_tokens: u64,
    pub usd: Usd,
}

impl Sum for Usage {
    fn sum<I: Iterator<Item = Self>>(usages: I) -> Self {
        usages.fold(Self::default(), |total, usage| Self {
            input_tokens: total.input_tokens.saturating_add(usage.input_tokens),
            cached_tokens: total.cached_tokens.saturating_add(usage.cached_tokens),
            output_tokens: total.output_tokens.saturating_add(usage.output_tokens),
            usd: total.usd + usage.usd,
        })
    }
}
