//! The jobs by which checks are written and tried.

use serde::{Deserialize, Serialize};

use crate::checks::{Case, Fault, WrittenCheck};
use crate::diagnosis::Cluster;
use crate::id::RolloutKey;

/// It names train rollouts only: no anchor reaches the model.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WriteCheck {
    pub cluster: Cluster,
    pub passes: Vec<RolloutKey>,
    /// An earlier try, and why it was not admitted.
    pub revise: Option<(WrittenCheck, String)>,
}

/// The error is why the model gave no check.
pub type Drafted = Result<WrittenCheck, String>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RunChecks {
    pub checks: Vec<WrittenCheck>,
    pub cases: Vec<Case>,
}

/// Each case's faults, or why the checks do not run.
pub type Checked = Result<Vec<Vec<Fault>>, String>;
