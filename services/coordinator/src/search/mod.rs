//! The search: what a policy can do, and the driver that lets it survive a crash.
//!
//! A policy is ordinary async code, and may be concurrent. All that it learns comes through
//! effects. The driver hands it their results one at a time, in an order that it has first written
//! to the journal, so feeding the journal to a fresh copy of the policy rebuilds the same state.

mod arranging;
mod criteria;
mod diagnosis;
mod disagreement;
mod driver;
mod effect;
pub(crate) mod futility;
mod gate;
mod guards;
mod lessons;
mod machine;
mod no_change;
mod proposal;
mod protocol_shift;
mod repeats;
mod reruns;
mod review;
mod rollouts;
mod run;
mod savings;
mod sightings;
mod steering;

pub use self::diagnosis::{Diagnosed, Lead};
pub(crate) use self::driver::{forget_refusals, search};
pub use self::proposal::{OnRejection, Proposed};
pub use self::rollouts::Results;
pub use self::run::{Run, TrainTask};
pub use self::sightings::Sighting;

/// Scores that are closer than this differ only by rounding.
const ROUNDING: f64 = 1e-9;
