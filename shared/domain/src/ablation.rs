//! What each part of a harness is worth, and the harness without those that are worth nothing.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::harness::FilePath;
use crate::id::HarnessId;
use crate::run::TestResult;
use crate::task::Split;
use crate::verdict::Conclusion;

/// A part of the difference between a base and a full harness.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum HarnessPart {
    /// `number` is the one that its run gave it.
    Patch {
        number: usize,
        summary: String,
        before: HarnessId,
        after: HarnessId,
    },
    File {
        path: FilePath,
    },
}

impl fmt::Display for HarnessPart {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Patch { number, .. } => write!(f, "patch {number}"),
            Self::File { path } => path.fmt(f),
        }
    }
}

/// What a part adds to a harness that lacks it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "state", rename_all = "snake_case")]
pub enum Credit {
    Measured {
        /// The harness that was made for this.
        variant: HarnessId,
        /// Its `baseline` lacks the part, and its `evolved` has it.
        #[serde(flatten)]
        conclusion: Box<Conclusion>,
    },
    /// Another patch rewrote its lines, or it rewrote another's.
    Inseparable,
    DoesNotLoad {
        why: String,
    },
    NeverAnswers,
    /// The base does not work, so there is nothing to set the part alone against.
    NoBase,
}

impl Credit {
    pub fn conclusion(&self) -> Option<&Conclusion> {
        match self {
            Self::Measured { conclusion, .. } => Some(conclusion),
            _ => None,
        }
    }

    fn is_of(&self, harness: HarnessId) -> bool {
        matches!(self, Self::Measured { variant, .. } if *variant == harness)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PartCredit {
    #[serde(flatten)]
    pub part: HarnessPart,
    /// The full harness against the same without the part.
    pub left_out: Credit,
    /// The base with only this part against the base.
    pub alone: Credit,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Pruning {
    pub harness: HarnessId,
    pub dropped: Vec<HarnessPart>,
    /// From the full harness to the pruned one, in rollouts that had no say in what was dropped.
    pub check: TestResult,
    /// Whether it did worse in the check, so that the full harness stays.
    pub is_withdrawn: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Ablation {
    pub split: Split,
    pub tasks: usize,
    pub repeats: u32,
    /// The full harness's mean score.
    pub score: f64,
    /// The full harness against the base.
    pub whole: Credit,
    pub parts: Vec<PartCredit>,
    /// `None` if no part could go.
    pub pruning: Option<Pruning>,
}

impl Ablation {
    /// `None` if the full harness stays.
    pub fn pruned(&self) -> Option<HarnessId> {
        let standing = self.pruning.as_ref().filter(|pruning| !pruning.is_withdrawn);
        standing.map(|pruning| pruning.harness)
    }

    /// What a variant is, for a column's head.
    pub fn name(&self, harness: HarnessId) -> Option<String> {
        let by_part = |PartCredit { part, left_out, alone }: &PartCredit| {
            let without = left_out.is_of(harness).then(|| format!("Without {part}"));
            without.or_else(|| alone.is_of(harness).then(|| format!("Only {part}")))
        };
        match harness {
            _ if self.whole.is_of(harness) => Some("Base".to_owned()),
            _ if self.pruned() == Some(harness) => Some("Pruned".to_owned()),
            _ => self.parts.iter().find_map(by_part),
        }
    }
}
