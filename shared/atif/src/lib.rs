//! Trajectories in Harbor's Agent Trajectory Interchange Format (ATIF).
//!
//! The format refuses keys that it does not know, so all that it has no place for goes in `extra`.

mod document;
mod read;
mod write;

pub use self::read::read;
pub use self::write::write;
