//! Proposed harnesses, and what the gates made of them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::id::{Digest, HarnessId};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Candidate {
    pub harness: HarnessId,
    /// The patch is the difference from the first. A merge has several.
    pub parents: Vec<HarnessId>,
    /// The proposer's own account of the patch.
    pub summary: String,
    /// The causes that it is meant to fix.
    pub fixes: Vec<String>,
    /// See [`crate::patch::gist`].
    pub gist: Digest,
    /// The place, among its run's attempts, of the one that it reverses. No proposer made such a patch.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub undoes: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Gate {
    Quality,
    Performance,
    /// A person, in review mode.
    Review,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Decision {
    pub gate: Gate,
    pub accepted: bool,
    pub reason: String,
    /// A reviewer's own words, which the proposer is to heed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub comment: Option<String>,
}

impl Decision {
    pub fn accept(gate: Gate, reason: impl Into<String>) -> Self {
        Self { gate, accepted: true, reason: reason.into(), comment: None }
    }

    pub fn reject(gate: Gate, reason: impl Into<String>) -> Self {
        Self { gate, accepted: false, reason: reason.into(), comment: None }
    }
}

/// A candidate with the last word on it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Attempt {
    pub candidate: Candidate,
    pub decision: Decision,
}
