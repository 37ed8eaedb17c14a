//! What paths and queries hold. The API and the pages take the same.

use evolve_domain::id::{Digest, HarnessId, RolloutKey, RunId};
use evolve_domain::task::Split;
use evolve_store::RunCursor;
use evolve_views::Change;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::coordinator::LISTED_RUNS;

#[derive(Deserialize, JsonSchema)]
pub struct OfRun {
    pub run: RunId,
}

#[derive(Deserialize, JsonSchema)]
pub struct OfPatch {
    pub run: RunId,
    #[schemars(range(min = 1, max = u32::MAX))]
    pub number: u32,
}

#[derive(Deserialize, JsonSchema)]
pub struct OfRollout {
    pub run: RunId,
    pub rollout: RolloutKey,
}

#[derive(Deserialize, JsonSchema)]
pub struct OfReview {
    pub run: RunId,
    /// The `id` of the patch that waits.
    pub id: Digest,
}

#[derive(Deserialize, JsonSchema)]
pub struct OfHarness {
    pub id: HarnessId,
}

/// How many items a page has at most.
#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "u32")]
#[schemars(extend("minimum" = 1, "maximum" = LISTED_RUNS))]
pub struct Limit(pub u32);

impl Default for Limit {
    fn default() -> Self {
        Self(25)
    }
}

impl TryFrom<u32> for Limit {
    type Error = String;

    fn try_from(limit: u32) -> Result<Self, String> {
        let is_in_range = (1..=LISTED_RUNS).contains(&limit);
        is_in_range.then_some(Self(limit)).ok_or(format!("it must be from 1 to {LISTED_RUNS}"))
    }
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Paging {
    /// The `next` of the page before.
    #[schemars(range(max = u32::MAX))]
    pub cursor: u32,
    pub limit: Limit,
}

#[derive(Deserialize, JsonSchema)]
pub struct RunPaging {
    /// The `next` of the page before.
    pub cursor: Option<RunPlace>,
    #[serde(default)]
    pub limit: Limit,
}

/// A place in the list of runs, in words.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
#[schemars(inline, extend("pattern" = "^[0-9]{1,18}-[0-9a-zA-Z]{1,32}$"))]
pub struct RunPlace(pub RunCursor);

impl From<RunPlace> for String {
    fn from(RunPlace(RunCursor { created_ms, run }): RunPlace) -> Self {
        format!("{created_ms}-{run}")
    }
}

impl TryFrom<String> for RunPlace {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let is_time = |it: &str| it.len() <= 18 && it.bytes().all(|byte| byte.is_ascii_digit());
        let parts = text.split_once('-').filter(|(time, _)| is_time(time));
        let cursor = parts.and_then(|(time, run)| {
            Some(RunCursor { created_ms: time.parse().ok()?, run: run.parse().ok()? })
        });
        cursor.map(Self).ok_or("it is not the `next` of a page of runs")
    }
}

#[derive(Deserialize, JsonSchema)]
pub struct RolloutPaging {
    /// The `next` of the page before.
    pub cursor: Option<RolloutKey>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Before {
    /// Seconds since 1970.
    #[schemars(range(max = u64::MAX))]
    pub before: u64,
}

#[derive(Deserialize, JsonSchema)]
pub struct WhichSplit {
    /// By default train, or the one that a measurement runs.
    pub split: Option<Split>,
}

#[derive(Deserialize, JsonSchema)]
pub struct WhichChange {
    #[serde(default)]
    pub change: Change,
}

#[derive(Deserialize, JsonSchema)]
pub struct Beside {
    /// Another rollout of the same task.
    pub beside: Option<RolloutKey>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Since {
    /// The harness to compare with.
    pub from: HarnessId,
}

#[derive(Deserialize, JsonSchema)]
pub struct WhichFile {
    pub path: String,
}
