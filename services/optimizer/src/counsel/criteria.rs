//! Criteria of behaviour: mined from runs whose scores are known, and applied to runs whose scores
//! are hidden.

use evolve_domain::message::{ApplyCriteria, Conduct, Interruption, MineCriteria};
use evolve_worker::Prompt;
use serde::Deserialize;
use serde_json::json;

use super::{consult, within};
use crate::Context;
use crate::evidence::Evidence;

const MINE: Prompt =
    Prompt { template: include_str!("../../prompts/mine_criteria.md"), reply_tokens: 4_096 };
const APPLY: Prompt =
    Prompt { template: include_str!("../../prompts/apply_criteria.md"), reply_tokens: 4_096 };

const MOST_NEW: usize = 6;
const LONGEST_CRITERION: usize = 300;
const FAILURES_SHOWN: usize = 8;
const PASSES_SHOWN: usize = 3;

#[derive(Deserialize)]
struct Mined {
    criteria: Vec<String>,
}

#[derive(Deserialize)]
struct Marked {
    marks: Vec<Conduct>,
}

pub async fn mine(job: &MineCriteria, context: &Context<'_>) -> Result<Vec<String>, Interruption> {
    let mut failures = Vec::new();
    // Each cluster's first failure, and then each one's second.
    let members = (0..FAILURES_SHOWN)
        .flat_map(|turn| job.clusters.iter().filter_map(move |cluster| cluster.members.get(turn)));
    for member in members.take(FAILURES_SHOWN).collect::<Vec<_>>() {
        failures.push(Evidence::load(member.failure, &[], context).await?);
    }
    let passes = context.runs(&job.passes[..job.passes.len().min(PASSES_SHOWN)]).await?;
    let fill = |room: usize| {
        let each = room / (failures.len() + passes.len()).max(1);
        json!({
            "most": MOST_NEW,
            "known": job.known.join("\n"),
            "failures": failures.iter().map(|it| it.describe(each)).collect::<Vec<_>>(),
            "passes": passes.iter().map(|it| it.transcript(each, None)).collect::<Vec<_>>(),
        })
    };
    let read = |reply: Mined| {
        let one_line = |text: String| text.split_whitespace().collect::<Vec<_>>().join(" ");
        let new = reply.criteria.into_iter().take(MOST_NEW);
        new.map(|criterion| within(one_line(criterion), LONGEST_CRITERION)).collect()
    };
    Ok(consult("criteria", &MINE, context, fill, read).await?.unwrap_or_default())
}

/// A mark for each criterion, or none at all.
pub async fn apply(
    job: &ApplyCriteria,
    context: &Context<'_>,
) -> Result<Vec<Conduct>, Interruption> {
    let run = context.rollout(job.rollout).await?.trajectory.without_instructions();
    let numbered = job.criteria.iter().zip(1..).map(|(text, number)| format!("{number}. {text}"));
    let criteria = numbered.collect::<Vec<_>>().join("\n");
    let count = job.criteria.len();
    let fill =
        |room| json!({ "criteria": criteria, "count": count, "run": run.transcript(room, None) });
    let read = |reply: Marked| match reply.marks.len() {
        given if given == count => Ok(reply.marks),
        given => Err(format!("it has {given} marks, and there are {count} criteria")),
    };
    Ok(consult("marks", &APPLY, context, fill, read).await?.unwrap_or_default())
}
