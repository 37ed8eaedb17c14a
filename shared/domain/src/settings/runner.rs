//! `[runner]`: an evaluation that the user already has.

use std::path::PathBuf;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Command, check_command, require};
use crate::Problem;
use crate::harness::FilePath;
use crate::id::RunId;
use crate::money::Usd;

/// An evaluation that you already have. It stands in for both the agent and the scorer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RunnerSettings {
    /// The program and its arguments. It starts in a copy of the project that holds the candidate
    /// harness, with your own access.
    pub command: Vec<String>,
    /// Environment variables that it gets.
    #[serde(default)]
    pub env: Vec<String>,
    /// Its own time in one rollout. Waiting for the model does not count.
    #[serde(default = "an_hour")]
    pub timeout_seconds: u32,
    /// Model calls through the gateway in one rollout.
    #[serde(default = "many_calls")]
    pub max_calls: u32,
    /// How many of it run at once.
    #[serde(default = "a_few")]
    pub concurrency: u32,
    /// What one run of it costs, beyond its calls through the gateway.
    #[serde(default)]
    pub usd_per_call: Usd,
    /// The rest is filled in from the project. This is its real path.
    #[serde(default)]
    #[schemars(skip)]
    pub folder: PathBuf,
    /// `None` if the harness lies outside the project.
    #[schemars(skip)]
    pub harness: Option<HarnessPlace>,
    /// All that it reads can change unseen, so its results hold for this run alone.
    #[schemars(skip)]
    pub run: Option<RunId>,
}

/// Where a project keeps its own harness.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HarnessPlace {
    /// From the project's folder. It is empty if they are the same.
    pub folder: PathBuf,
    /// What evolves there, and so what a candidate may have deleted.
    pub files: Vec<FilePath>,
}

fn an_hour() -> u32 {
    3_600
}

fn many_calls() -> u32 {
    500
}

fn a_few() -> u32 {
    4
}

impl RunnerSettings {
    pub fn command(&self) -> Command {
        let timeout = Duration::from_secs(self.timeout_seconds.into());
        Command { argv: self.command.clone(), env: self.env.clone(), timeout, confinement: None }
    }

    pub(super) fn check(&self) -> Result<(), Problem> {
        check_command(&self.command(), None, false)?;
        require(
            self.timeout_seconds > 0 && self.max_calls > 0 && self.concurrency > 0,
            "a limit is 0",
            "set `timeout_seconds`, `max_calls` and `concurrency` to 1 or more, or leave them out",
        )
    }
}
