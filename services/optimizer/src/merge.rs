//! Carries a patch over to a harness that has moved on since it was made.

use evolve_domain::candidate::Candidate;
use evolve_domain::harness::{Harness, is_prose};
use evolve_domain::message::{Interruption, Merge, Merged};
use evolve_domain::{merge, patch};

use crate::Context;

pub async fn merge(
    job: Merge,
    context: &Context<'_>,
) -> Result<Option<(Merged, Harness)>, Interruption> {
    let Merge { original, onto, candidate } = job;
    let read = |id| context.store.harness(id);
    let (original, base) = (read(original).await?, read(candidate.parents[0]).await?);
    let (ours, theirs) = (read(onto).await?, read(candidate.harness).await?);
    let is_sound = |merged: &Harness| {
        merge::lacks(&ours, &base, &theirs) && context.settings.room_to_grow(&original, merged) >= 0
    };
    let Some(merged) = merge::merge(&base, &ours, &theirs).filter(is_sound) else {
        return Ok(None);
    };
    let needs_retrial = patch::changes(&base, &theirs).iter().any(|change| {
        !is_prose(change.path.as_str()) && ours.files().get(change.path) != change.before
    });
    let candidate =
        Candidate { harness: merged.id(), parents: vec![onto, candidate.harness], ..candidate };
    Ok(Some((Merged { candidate, needs_retrial }, merged)))
}
