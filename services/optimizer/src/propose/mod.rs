//! The three proposers. Each turns a brief into an edited copy of the parent.

pub mod brief;
mod command;
mod economies;
mod layers;
mod mechanisms;
mod model;
mod passages;
mod past;
mod trim;

use evolve_domain::candidate::Candidate;
use evolve_domain::harness::Harness;
use evolve_domain::message::{Interruption, Proposal, Propose};
use evolve_domain::patch;
use evolve_domain::settings::Proposer;
use evolve_domain::text::shorten;

use self::brief::Brief;
use crate::Context;

struct Draft {
    harness: Harness,
    summary: String,
    /// The causes that it is meant to fix.
    fixes: Vec<String>,
}

/// The proposal, and the harness that it names.
pub async fn propose(
    job: &Propose,
    context: &Context<'_>,
) -> Result<(Proposal, Option<Harness>), Interruption> {
    let brief = Brief::gather(job, context).await?;
    let draft = match context.settings.proposer() {
        Proposer::Model => model::draft(&brief, context).await?,
        Proposer::Command(command) => command::draft(&brief, &command, context).await?,
        Proposer::Mechanisms => match known_remedy(&brief, context).await? {
            Some(draft) => Ok(draft),
            None => return Ok((Proposal::Exhausted, None)),
        },
    };
    Ok(match draft {
        Err(why) => (Proposal::Unusable(why), None),
        Ok(draft) if draft.harness.id() == job.parent => {
            (Proposal::Unusable("it changed nothing".to_owned()), None)
        }
        Ok(Draft { mut harness, summary, fixes }) => {
            if job.trims_leaks {
                let evidence = brief.evidence(usize::MAX, context).await?;
                let shown: Vec<_> =
                    evidence.into_iter().flatten().map(|evidence| evidence.failed.task).collect();
                harness = trim::without_leaks(&brief.parent, harness, &shown, &brief.train);
            }
            let gist = patch::gist(&brief.parent, &harness);
            let summary = summary.split_whitespace().collect::<Vec<_>>().join(" ");
            let summary = shorten(&summary, 300).into_owned();
            let candidate = Candidate {
                harness: harness.id(),
                parents: vec![job.parent],
                summary,
                fixes,
                gist,
                undoes: None,
            };
            (Proposal::Candidate(candidate), Some(harness))
        }
    })
}

async fn known_remedy(
    brief: &Brief<'_>,
    context: &Context<'_>,
) -> Result<Option<Draft>, Interruption> {
    if brief.settings.search.aim.is_score() {
        let (pressing, other) = layers::drafts(brief, context).await?;
        return Ok(pressing.or_else(|| mechanisms::draft(brief)).or(other));
    }
    Ok(economies::draft(
        brief,
        &brief.evidence(usize::MAX, context).await?.into_iter().flatten().collect::<Vec<_>>(),
    ))
}
