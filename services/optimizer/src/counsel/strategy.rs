//! The level above the proposer. It can write the proposer's strategy and nothing else, and its own
//! prompt never changes.

use evolve_domain::message::{Interruption, Rethink};
use evolve_worker::Prompt;
use serde::Deserialize;
use serde_json::json;

use super::{consult, within};
use crate::Context;
use crate::propose::brief::Brief;

const STRATEGY: Prompt =
    Prompt { template: include_str!("../../prompts/strategy.md"), reply_tokens: 4_096 };

const LONGEST_STRATEGY: usize = 2_000;
const BYTES_AN_ATTEMPT: usize = 1_500;

#[derive(Deserialize)]
struct Reply {
    strategy: String,
}

pub async fn rethink(job: &Rethink, context: &Context<'_>) -> Result<Option<String>, Interruption> {
    let brief = Brief::gather(&job.0, context).await?;
    let (history, _) = brief.history(context).await?;
    let fill = |room: usize| {
        let recent = &history[history.len().saturating_sub(room / BYTES_AN_ATTEMPT / 2)..];
        json!({
            "agent": brief.agent(),
            "gates": brief.gates_alone(),
            "strategy": job.0.steer.strategy,
            "history": recent.iter().map(|past| past.describe(BYTES_AN_ATTEMPT)).collect::<Vec<_>>(),
        })
    };
    let read = |reply: Reply| within(reply.strategy, LONGEST_STRATEGY);
    consult("strategy", &STRATEGY, context, fill, read).await
}
