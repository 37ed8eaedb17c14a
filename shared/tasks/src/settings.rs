//! The `[tasks]` table of evolve.toml.

use std::path::{Path, PathBuf};

use evolve_domain::Problem;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::wording::IN_SETTINGS;

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TaskSettings {
    path: Option<PathBuf>,
    train: Option<PathBuf>,
    validation: Option<PathBuf>,
    test: Option<PathBuf>,
    shares: Option<Weights>,
    pub(crate) input: Option<String>,
    pub(crate) template: Option<String>,
    pub(crate) expected: Option<String>,
    pub(crate) group: Option<String>,
    pub(crate) list: Option<String>,
    pub(crate) sheet: Option<String>,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Weights {
    train: f64,
    validation: f64,
    test: f64,
}

/// Arrays are in the order of `Split::ALL`.
pub(crate) enum Source<'a> {
    OneFile { path: &'a Path, shares: [f64; 3] },
    ThreeFiles([&'a Path; 3]),
}

impl TaskSettings {
    /// The task files as they were written: relative to evolve.toml.
    pub fn files(&self) -> Vec<&Path> {
        let paths = [&self.path, &self.train, &self.validation, &self.test];
        paths.into_iter().filter_map(Option::as_deref).collect()
    }

    pub(crate) fn source(&self) -> Result<Source<'_>, Problem> {
        let complaint = match (&self.path, &self.train, &self.validation, &self.test) {
            (Some(path), None, None, None) => {
                let shares = self.shares.unwrap_or(Weights::DEFAULT).fractions()?;
                return Ok(Source::OneFile { path, shares });
            }
            (None, Some(_), Some(_), Some(_)) if self.shares.is_some() => {
                return Err(Problem::new(
                    "[tasks] has `shares`, but its three files are already split",
                    format!("remove `shares` {IN_SETTINGS}"),
                ));
            }
            (None, Some(train), Some(validation), Some(test)) => {
                return Ok(Source::ThreeFiles([train, validation, test]));
            }
            (None, None, None, None) => "names no file",
            (Some(_), ..) => "has both `path` and a file for a split",
            (None, None, ..) => "has no `train` file",
            (None, _, None, _) => "has no `validation` file",
            (None, ..) => "has no `test` file",
        };
        Err(Problem::new(
            format!("[tasks] {complaint}"),
            format!("set either `path`, or all of `train`, `validation` and `test` {IN_SETTINGS}"),
        ))
    }
}

impl Weights {
    const DEFAULT: Self = Self { train: 50.0, validation: 20.0, test: 30.0 };

    fn fractions(self) -> Result<[f64; 3], Problem> {
        let weights = [self.train, self.validation, self.test];
        let total: f64 = weights.iter().sum();
        if total.is_finite() && weights.iter().all(|&weight| weight > 0.0) {
            return Ok(weights.map(|weight| weight / total));
        }
        Err(Problem::new(
            "each of the `shares` under [tasks] must be a number above zero",
            "write them like `shares = { train = 50, validation = 20, test = 30 }`",
        ))
    }
}
