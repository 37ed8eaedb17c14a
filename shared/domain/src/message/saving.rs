//! What the gate is asked, and answers, when the aim is cost or time.

use serde::{Deserialize, Serialize};

use crate::candidate::Decision;

/// A figure before a patch, and with it.
pub type Pair = [f64; 2];

/// The evidence so far.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct CheckSaving {
    /// Expenses on the tasks that the proposer was shown, against the parent's.
    pub dearest: Vec<Pair>,
    /// The first tasks of a random sample.
    pub tried: Vec<TriedTask>,
    pub sample_size: usize,
    /// Whether a second rollout can score otherwise than the first.
    pub can_rerun: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TriedTask {
    /// Against the parent's.
    pub expense: Pair,
    /// Against the original's, so that small losses cannot pile up from patch to patch.
    pub score: Pair,
    pub reruns: Vec<Pair>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SavingRuling {
    /// With the share of the parent's expense that the patch was seen to save.
    Decided(Decision, f64),
    /// Try the sample up to this length, and ask again.
    Extend(usize),
    /// Score both sides once more on the tasks at these places, and ask again.
    Rerun(Vec<usize>),
}
