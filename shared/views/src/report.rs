//! All that a run's report says.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Cluster, Comparison, Diff, Overview, PatchDetail};

/// Each list is bounded, and the overview and the comparisons give the true counts.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Report {
    pub overview: Overview,
    /// From the original to the best candidate.
    pub diff: Diff,
    pub kept: Vec<PatchDetail>,
    /// Those that are not kept, without their failures.
    pub others: Vec<PatchDetail>,
    /// The tasks that were broken, that were fixed and that still fail, if there is a best candidate.
    pub comparisons: Vec<Comparison>,
    pub clusters: Vec<Cluster>,
    pub clusters_in_all: usize,
}
