//! Writes a check for one cluster of failures.

use evolve_domain::Problem;
use evolve_domain::checks::WrittenCheck;
use evolve_domain::id::RolloutKey;
use evolve_domain::message::{Drafted, Interruption, WriteCheck};
use evolve_domain::text::{find_json, shorten};
use evolve_store::TrainRollout;
use evolve_worker::Prompt;
use serde_json::{Value, json};

use crate::Context;
use crate::diagnose::LONGEST_FINDING;

const CHECK: Prompt = Prompt { template: include_str!("../prompts/check.md"), reply_tokens: 8_192 };

/// Of the failures, and again of the passes.
const MOST_SHOWN: usize = 8;
const LONGEST_NAME: usize = 60;
/// More than this is not read by anyone.
const LONGEST_BODY: usize = 3_000;

pub async fn write(job: &WriteCheck, context: &Context<'_>) -> Result<Drafted, Interruption> {
    let model = context.model.as_ref().ok_or_else(|| {
        Problem::new("there is no model to write checks", "add [models.optimizer] to evolve.toml")
    })?;
    let failures: Vec<_> = job.cluster.members.iter().map(|it| it.failure.rollout).collect();
    let (failures, passes) = (load(&failures, context).await?, load(&job.passes, context).await?);
    let fill = |room: usize| {
        let each = room / (3 * (failures.len() + passes.len()).max(1));
        let show = |TrainRollout { task, trajectory, score }: &TrainRollout| {
            json!({
                "input": shorten(&task.input.text(), each),
                "output": shorten(&trajectory.output, each),
                "feedback": score.feedback.as_ref().map(|feedback| shorten(feedback, each / 2)),
            })
        };
        json!({
            "cause": job.cluster.cause,
            "failures": failures.iter().map(show).collect::<Value>(),
            "passes": passes.iter().map(show).collect::<Value>(),
            "revise": job.revise.as_ref().map(|(check, why)| json!({"body": check.body, "why": why})),
        })
    };
    Ok(CHECK.ask(model, context.claim, fill, read).await?.map_err(|why| why.to_string()))
}

async fn load(
    keys: &[RolloutKey],
    context: &Context<'_>,
) -> Result<Vec<TrainRollout>, Interruption> {
    let mut rollouts = Vec::new();
    for &key in keys.iter().take(MOST_SHOWN) {
        rollouts.push(context.store.rollout(&context.claim.run, context.settings, key).await?);
    }
    Ok(rollouts)
}

fn read(reply: &str) -> Result<WrittenCheck, String> {
    let (WrittenCheck { name, finds, body }, _) = find_json(reply)?;
    let is_plain = name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if !is_plain || name.len() > LONGEST_NAME {
        return Err("`name` must be a few words in snake_case".to_owned());
    }
    if body.len() > LONGEST_BODY {
        return Err(format!("`body` must be shorter than {LONGEST_BODY} bytes"));
    }
    // It becomes a comment, which any line break would end.
    let finds = finds.split_whitespace().collect::<Vec<_>>().join(" ");
    let finds = shorten(&finds, LONGEST_FINDING).into_owned();
    Ok(WrittenCheck { name, finds, body: body.trim_start_matches('\n').trim_end().to_owned() })
}
