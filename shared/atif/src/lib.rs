//! Trajectories in Harbor's Agent Trajectory Interchange Format.

use evolve_domain::score::Score;
use evolve_domain::trajectory::{Step, Trajectory};
use serde_json::Value;

/// One ATIF document. `extra` is an object of facts that the format has no place for.
pub fn write(_id: &str, _trajectory: &Trajectory, _score: Option<&Score>, _extra: Value) -> Value {
    unimplemented!()
}

/// The steps of a document. The error says where it is not ATIF.
pub fn read(_document: &Value) -> Result<Vec<Step>, String> {
    unimplemented!()
}
