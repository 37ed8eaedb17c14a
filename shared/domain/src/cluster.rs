//! What a cluster knows of itself: who is at work, and what has been set aside.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::id::RunId;
use crate::message::Role;

/// The address at which coordinators take each [`Notice`].
pub const NOTICES: &str = "notices";
/// How often a service says that it is there.
pub const ROLL_CALL: Duration = Duration::from_secs(3);

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Notice {
    Present(Member),
    Left(Member),
    SetAside(SetAside),
}

/// One service in one process.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Member {
    pub name: String,
    pub role: String,
    pub version: String,
    /// Jobs in hand, or a coordinator's runs.
    pub busy: usize,
    pub slots: Option<usize>,
    pub is_draining: bool,
}

/// A message that cannot be read, or a job that its workers do not survive. Its body is not kept:
/// it may hold a test task.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SetAside {
    pub role: String,
    pub run: Option<RunId>,
    pub cause: String,
    /// Seconds since 1970.
    pub at: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Roster {
    pub members: Vec<Member>,
    /// The latest first.
    pub set_aside: Vec<SetAside>,
}

/// The jobs that one role owes to one run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Queue {
    pub role: Role,
    /// Issued, and not yet taken by a worker.
    pub waiting: usize,
    pub in_hand: usize,
}
