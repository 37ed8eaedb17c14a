//! Runs an errand under its shift of protocol. Those of the built-in agent's prompt are its own
//! affair: see `built_in::shifts`.

use std::sync::Arc;

use evolve_domain::message::{Errand, Interruption};
use evolve_domain::protocol::Relocation;
use evolve_domain::trajectory::Trajectory;
use evolve_model::Meter;

use crate::{Agents, Rig};

pub async fn run(
    agents: &Agents,
    rig: &Rig,
    errand: &Errand,
    meter: Arc<dyn Meter>,
) -> Result<Trajectory, Interruption> {
    let relocation = errand.protocol.and_then(|shift| Relocation::of(shift, &errand.input));
    let moved =
        relocation.as_ref().map(|it| Errand { input: it.apply(&errand.input), ..errand.clone() });
    let trajectory = agents.run(rig, moved.as_ref().unwrap_or(errand), meter).await?;
    Ok(match relocation {
        Some(relocation) => relocation.undo(trajectory),
        None => trajectory,
    })
}
